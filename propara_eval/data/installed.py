"""The tasks and data sets that are installed: ours, and those of other packages."""

from collections.abc import Iterator
from functools import cache
from importlib import import_module

from ..core.console import notify
from ..core.errors import InputError, quote
from ..core.gold import Conventions
from .task import DataSet, Task

# An entry point of this group is a `Task`, or a `DataSet` for a task that is installed.
GROUP = "propara_eval.tasks"
DEFAULT_GOLD = "propara"

# Ours are no entry points, since looking for those would take a tenth of the time of `score`.
_BUILT_IN = ("location", "presence", "openpi", "boxes")


def find_task(name: str) -> Task:
    if name in _BUILT_IN:
        built_in: Task = import_module(f"{GROUP}.{name}.task").TASK
        return built_in
    for task in all_tasks():
        if task.name == name:
            return task
    raise InputError(
        f"The task {quote(name)} is not installed. Install its package, or upgrade propara-eval."
    )


def all_tasks() -> Iterator[Task]:
    """Loads each only when the caller gets to it."""
    yield from map(find_task, _BUILT_IN)
    yield from (each for each in _from_other_packages() if isinstance(each, Task))


def task_names() -> list[str]:
    return [task.name for task in all_tasks()]


def installed_datasets() -> Iterator[DataSet]:
    yield from (dataset for task in all_tasks() for dataset in task.datasets)
    yield from (each for each in _from_other_packages() if isinstance(each, DataSet))


def module_of(task: str) -> str:
    """The module that defines the task. It is loaded by this."""
    found = find_task(task)
    return f"{GROUP}.{task}.task" if task in _BUILT_IN else _from_other_packages()[found]


@cache
def _from_other_packages() -> dict[Task | DataSet, str]:
    """Each with its module. A faulty one is left out, so that it cannot break the others."""
    from importlib.metadata import entry_points

    loaded = []
    for point in sorted(entry_points(group=GROUP), key=lambda point: point.value):
        try:
            loaded.append((point.load(), point))
        except Exception as error:
            notify(f"{point.value} is left out: {type(error).__name__}: {error}")
    accepted: dict[Task | DataSet, str] = {}
    # Tasks come first, since a data set may be for any of them.
    for value, point in sorted(loaded, key=lambda pair: not isinstance(pair[0], Task)):
        if fault := _fault_in(value, [*map(find_task, _BUILT_IN), *accepted]):
            notify(f"{point.value} is left out: {fault}.")
        else:
            accepted[value] = point.module
    return accepted


def _fault_in(value: object, earlier: list[Task | DataSet]) -> str | None:
    if not isinstance(value, Task | DataSet):
        return "it is neither a Task nor a DataSet"
    if taken := set(_names_in(value)) & {name for each in earlier for name in _names_in(each)}:
        kind, name = min(taken)
        return f"there is already a {kind} {quote(name)}. Rename it"
    if isinstance(value, Task):
        others = (each.name for each in value.datasets if each.task != value.name)
        return next((f"its data set {quote(name)} names another task" for name in others), None)
    if not any(isinstance(each, Task) and each.name == value.task for each in earlier):
        return f"its task {quote(value.task)} is not installed"
    if value.conventions != Conventions():
        return "it shares the conventions of the task's own data sets. Leave out its own"
    return None


def _names_in(value: Task | DataSet) -> Iterator[tuple[str, str]]:
    """Each of these must be unique, or a score or a file could be taken for another's."""
    if isinstance(value, DataSet):
        yield "data set", value.name.casefold()
        return
    yield "task", value.name
    yield from (("data set", each.name.casefold()) for each in value.datasets)
    yield from (("data set", name) for name in value.importers)
    yield from (("family of metrics", each.name) for each in value.families)
    yield from (("format", each.name) for each in value.formats if not each.holds_text)
