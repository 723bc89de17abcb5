"""Dependencies point one way, the core names no task, and scoring stays light."""

import ast
import re
import subprocess
import sys
from graphlib import TopologicalSorter
from importlib.util import resolve_name

import pytest
from helpers import SAMPLE
from support.source import FILES

from propara_eval.data.installed import all_tasks, find_task

# A part may import only itself and the parts before it.
LAYERS = [
    "core", "questions", "data", "plugin", "tasks", "scoring", "runs", "predictors", "render",
    "systems", "boards", "api", "cli", "__main__",
]  # fmt: skip
# The commands and functions that serve one task.
FOR_A_TASK = {
    "cli.audit", "cli.cluster", "cli.official", "cli.probe", "cli.track",
    "api.tracking",
}  # fmt: skip
HEAVY = {"torch", "transformers", "accelerate", "peft", "bitsandbytes", "vllm", "sklearn", "openai"}
TASKS_FOLDER = "propara_eval.tasks"
TASK_MAP = "propara_eval.data.installed"
PROMPTING = "propara_eval.predictors.prompting"
# Its kind of question is called "changes", as a family of the location task is.
OPENPI_QUESTIONS = "propara_eval.tasks.openpi.prompting"
PARTS = {name: name.split(".")[1] for name in FILES if name != "propara_eval"}
CORE = [
    name
    for name, part in PARTS.items()
    if part not in ("tasks", "predictors") and name.partition(".")[2] not in FOR_A_TASK
]


def imports(name):
    """The modules that it imports anywhere: in functions and for type checking too."""
    package = name if FILES[name].name == "__init__.py" else name.rpartition(".")[0]
    for node in ast.walk(ast.parse(FILES[name].read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            for alias in node.names:
                yield f"{module}.{alias.name}" if f"{module}.{alias.name}" in FILES else module


def texts(name):
    """Its string literals, apart from docstrings."""
    nodes = list(ast.walk(ast.parse(FILES[name].read_text())))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    constants = (node for node in nodes if isinstance(node, ast.Constant))
    return [n.value for n in constants if isinstance(n.value, str) and n not in docstrings]


def names_of(task):
    """The words by which code could single a task out. `sample` and `document` mean much else."""
    named = [task, *task.datasets, *task.families]
    words = {each.name for each in named} | set(task.importers)
    return words - {"sample", "document"}


def test_there_is_no_import_cycle():
    graph = {name: set(imports(name)) & FILES.keys() for name in FILES}
    # This raises a CycleError that lists the modules, if there is one.
    assert set(TopologicalSorter(graph).static_order()) == FILES.keys()


@pytest.mark.parametrize("part", LAYERS)
def test_a_part_imports_only_those_before_it(part):
    # Predictors are found through entry points, so nothing else imports them.
    allowed = {part, *LAYERS[: LAYERS.index(part)]} - ({"predictors"} - {part})
    for name in (name for name in PARTS if PARTS[name] == part):
        for imported in imports(name):
            assert PARTS.get(imported, part) in allowed, (name, imported)
            assert part == "predictors" or imported != "propara_eval", name


def test_every_part_has_a_layer():
    assert set(PARTS.values()) == set(LAYERS)


def test_no_module_reads_the_private_names_of_another():
    of_named_tuples = {"_asdict", "_fields", "_make", "_replace"}
    for name, path in FILES.items():
        text = path.read_text()
        own = set(re.findall(r"(?:def |self\.|^\s*)(_\w+)", text, re.MULTILINE)) | of_named_tuples
        for node in ast.walk(ast.parse(text)):
            used = node.name if isinstance(node, ast.alias) else getattr(node, "attr", "")
            assert not re.match("_[^_]", used) or used in own, (name, used)


def test_the_core_imports_no_task_and_no_large_library():
    for name in CORE:
        for imported in imports(name):
            assert imported.partition(".")[0] not in HEAVY, (name, imported)
            assert PARTS.get(imported) != "tasks", (name, imported)


@pytest.mark.parametrize("task", list(all_tasks()), ids=lambda task: task.name)
def test_nothing_outside_a_tasks_folders_names_it(task):
    """A predictor may, since it says which tasks it serves. The prompting machinery may not."""
    folder = f"{TASKS_FOLDER}.{task.name}"
    outside = [
        name
        for name in FILES
        if name in CORE or name.startswith((TASKS_FOLDER, PROMPTING))
        if name not in (TASK_MAP, OPENPI_QUESTIONS) and not name.startswith(folder)
    ]
    a_name = re.compile(rf"({'|'.join(map(re.escape, names_of(task)))})(\.[\w.]*)?")
    assert len(outside) > len(CORE)
    for name in outside:
        assert not [imported for imported in imports(name) if imported.startswith(folder)], name
        assert not list(filter(a_name.fullmatch, texts(name))), name


def test_every_task_is_under_its_own_name():
    assert all(find_task(task.name) is task for task in all_tasks())


def modules_loaded_by(*arguments):
    code = """
import atexit, sys
atexit.register(lambda: print(*sys.modules, file=sys.stderr))
from propara_eval.cli import main
main()
"""
    command = [sys.executable, "-c", code, *arguments]
    return set(subprocess.run(command, capture_output=True, text=True, check=True).stderr.split())


def test_scoring_loads_no_large_library_and_no_other_task():
    loaded = modules_loaded_by("score", SAMPLE, "--gold", "sample")
    assert "propara_eval.scoring.scores" in loaded
    large = {"numpy", "pandas", "httpx2", "nltk", "jinja2", "openpyxl", "pydantic"}
    large.add("annotated_types")
    assert not loaded & (HEAVY | large | {"propara_eval.tasks.presence"})
    assert not [
        name
        for name in loaded
        if re.search("prompting|explanation|conversion|overlays|audit", name)
    ]


def test_listing_the_predictors_loads_no_torch():
    loaded = modules_loaded_by("predictors")
    assert "propara_eval.predictors.tracker" in loaded
    assert not loaded & HEAVY
