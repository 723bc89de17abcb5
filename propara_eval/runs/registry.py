"""Finding a predictor by entry point or `module:Class`, and what its class and code declare."""

import ast
import hashlib
import inspect
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any

from ..core.errors import InputError, listing, quote, unknown_name
from ..data.task import TASKS
from .protocol import Declarations, NeedsFamilies, NeedsTask, Predictor, StoresSettings
from .settings import Setting, resolve_settings, settings_of

# The group of entry points, and the package of the built-in predictors.
GROUP = "propara_eval.predictors"


@dataclass(frozen=True)
class PredictorType:
    name: str
    factory: Any

    @property
    def tasks(self) -> tuple[str, ...]:
        tasks = getattr(self.factory, "tasks", ())
        return (tasks,) if isinstance(tasks, str) else tuple(sorted(tasks))

    @property
    def summary(self) -> str:
        return (self.factory.__doc__ or "").strip().partition("\n")[0]

    @property
    def learns(self) -> bool:
        return callable(getattr(self.factory, "fit", None))

    @property
    def settings(self) -> dict[str, Setting]:
        return settings_of(self.factory)

    @property
    def declared(self) -> Declarations:
        return Declarations.of(self.factory)

    @property
    def version(self) -> str:
        declared = self.declared.version
        # A setting or a method that happens to be called `version` is not the predictor's version.
        is_declared = "version" not in self.settings and isinstance(declared, int | float | str)
        return str(declared) if is_declared else "1"

    @property
    def operational(self) -> frozenset[str]:
        return frozenset(self.declared.operational)

    def resolve(self, given: Mapping[str, object]) -> dict[str, Any]:
        """Every setting's value: the one given, or else its checkpoint's, or else its default."""
        checkpoint = given.get("checkpoint")
        if checkpoint and issubclass(self.factory, StoresSettings):
            given = {**self.factory.stored_settings(Path(str(checkpoint))), **given}
        return resolve_settings(self.settings, given)

    def build(self, settings: Mapping[str, Any], task: str, families: Sequence[str]) -> Predictor:
        predictor: Predictor = self.factory(**settings)
        if isinstance(predictor, NeedsTask):
            predictor.set_task(task)
        if isinstance(predictor, NeedsFamilies):
            predictor.set_families(families)
        return predictor


def predictor_names() -> list[str]:
    return sorted(entry_points(group=GROUP).names)


def find_predictor(name: str) -> PredictorType:
    if ":" in name:
        target = name
        if "" not in sys.path:
            sys.path.append("")  # The current folder is where a user's own module usually is.
    else:
        targets = {point.value for point in entry_points(group=GROUP, name=name)}
        if not targets:
            raise unknown_name("predictor", name, predictor_names(), "Or give module:Class.")
        if len(targets) > 1:
            raise InputError(
                f"Several predictors are called {name}. Give one of {listing(sorted(targets))}."
            )
        (target,) = targets
    if not EntryPoint.pattern.match(target) or target.startswith("."):
        raise InputError(f"{quote(name)} names no predictor. Write it as module:Class.")
    try:
        factory = EntryPoint(name, target, GROUP).load()
    except (ImportError, AttributeError) as error:
        raise InputError(
            f"Cannot load the predictor {name}: {error}. Check module:Class, and that the module "
            "is installed or in the current folder."
        ) from None
    found = PredictorType(name, factory)
    is_predictor = inspect.isclass(factory) and callable(getattr(factory, "predict", None))
    if not (is_predictor and found.tasks and set(found.tasks) <= TASKS.keys()):
        raise InputError(
            f"{name} is not a predictor. It needs to be a class with a method predict(documents), "
            f"and an attribute tasks that lists one or more of {listing(map(quote, TASKS))}."
        )
    return found


def code_hash(factory: type) -> str:
    """Hash the class's module, and the modules that it imports from the same package or folder."""
    file = getattr(sys.modules.get(factory.__module__), "__file__", None)
    sources: dict[Path, bytes] = {}
    if file and file.endswith(".py"):
        path = Path(file).resolve()
        depth = factory.__module__.count(".")
        root = path.parents[depth + 1 if path.name == "__init__.py" else depth]
        # In site-packages, the other packages under `root` are libraries, which are not hashed.
        is_installed = root.name.endswith("-packages") or factory.__module__.startswith(GROUP)
        only_package = factory.__module__.partition(".")[0] if is_installed else None
        waiting = [path]
        while waiting:
            path = waiting.pop()
            if path not in sources and path.is_file():
                sources[path] = path.read_bytes().replace(b"\r\n", b"\n")
                waiting += _imported(path, ast.parse(sources[path]), root, only_package)
    return hashlib.sha256(b"".join(sorted(sources.values()))).hexdigest()[:12]


def _imported(path: Path, tree: ast.Module, root: Path, only_package: str | None) -> Iterator[Path]:
    """Yield every file that the module's imports could refer to, whether or not it exists."""
    for node in ast.walk(tree):
        if not isinstance(node, ast.Import | ast.ImportFrom):
            continue
        level, module = getattr(node, "level", 0), getattr(node, "module", None) or ""
        for name in (module, *(f"{module}.{alias.name}" for alias in node.names)):
            parts = [part for part in name.split(".") if part]
            if not parts:
                continue
            is_authors_package = only_package in (None, parts[0]) and parts[0] != "propara_eval"
            if level or is_authors_package:  # A relative import has a level above 0.
                base = path.parents[min(level, len(path.parents)) - 1] if level else root
                yield base.joinpath(*parts, "__init__.py")
                yield base.joinpath(*parts).with_suffix(".py")
