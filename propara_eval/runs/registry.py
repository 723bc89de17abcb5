"""Finding a predictor by entry point or `module:Class`, and what its class and code declare."""

import inspect
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any

from ..core.errors import InputError, listing, quote, unknown_name
from ..data.installed import task_names
from .protocol import Context, Declarations, Predictor, StoresSettings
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

    def learns(self, given: Mapping[str, object]) -> bool:
        """With these settings, and its defaults for the rest."""
        if (name := self.declared.learns_if) and name in given:
            return bool(self.settings[name].parse(given[name]))
        has_fit = callable(getattr(self.factory, "fit", None))
        return has_fit and (name is None or bool(self.settings[name].default))

    @cached_property
    def settings(self) -> dict[str, Setting]:
        return settings_of(self.factory)

    @cached_property
    def path_settings(self) -> list[str]:
        return [name for name, setting in self.settings.items() if setting.is_path]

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

    def build(self, settings: Mapping[str, Any], context: Context) -> Predictor:
        predictor: Predictor = self.factory(**settings)
        prepare(predictor, context)
        return predictor


def prepare(predictor: Any, context: Context) -> None:
    # A class may have a `prepare` for a purpose of its own, so the parameter's name must say so.
    hook = getattr(predictor, "prepare", None)
    if callable(hook) and list(inspect.signature(hook).parameters) == ["context"]:
        hook(context)
    if hasattr(predictor, "set_task"):
        predictor.set_task(context.task)
    if hasattr(predictor, "set_families"):
        predictor.set_families(context.families)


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
    if not (is_predictor and found.tasks and set(found.tasks) <= set(task_names())):
        raise InputError(
            f"{name} is not a predictor. It needs to be a class with a method predict(documents), "
            f"and an attribute tasks that lists one or more of {listing(map(quote, task_names()))}."
        )
    return found
