"""A predictor's typed settings: read from its constructor, and overridden from text."""

import inspect
from collections.abc import Iterable, Mapping
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin

from annotated_types import Interval
from pydantic import FiniteFloat, TypeAdapter, ValidationError

from ..core.errors import InputError, quote, unknown_name

REQUIRED = inspect.Parameter.empty
SHARE = Interval(ge=0, le=1)


class Setting(NamedTuple):
    name: str
    type: Any
    default: Any
    help: str
    # Such as `Gt(0)`. In the annotation, they follow the help.
    limits: tuple[Any, ...] = ()

    @property
    def type_name(self) -> str:
        return " | ".join(
            "none" if option is NoneType else getattr(option, "__name__", str(option))
            for option in _options(self.type)
        )

    @property
    def is_path(self) -> bool:
        return Path in _options(self.type)

    def parse(self, value: object) -> Any:
        """Read a value that was typed on the command line or stored as JSON."""
        text = str(value)
        # None is tried first, because `str` would accept the text "none".
        for option in sorted(_options(self.type), key=lambda option: option is not NoneType):
            try:
                parsed = _parse_as(option, text)
            except (KeyError, ValueError):
                continue
            return self._within_limits(parsed)
        raise InputError(
            f"The setting {self.name} cannot be {quote(text)}. Give: {self.type_name}."
        )

    def _within_limits(self, value: Any) -> Any:
        if self.limits and value is not None:
            limited: Any = Annotated[self.type, *self.limits]
            try:
                TypeAdapter(limited).validate_python(value)
            except ValidationError as error:
                rule = error.errors()[0]["msg"]
                raise InputError(f"The setting {self.name} is {value}. {rule}.") from None
        return value


def settings_of(factory: type) -> dict[str, Setting]:
    settings = {}
    for name, parameter in inspect.signature(factory, eval_str=True).parameters.items():
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        kind, help = parameter.annotation, ""
        limits: list[Any] = []
        if get_origin(kind) is Annotated:
            kind, help, *limits = get_args(kind)
        if kind is parameter.empty:
            kind = str if parameter.default in (None, REQUIRED) else type(parameter.default)
        # A parameter is a setting only if its value fits on a command line and in JSON.
        if all(_is_plain(option) for option in _options(kind)):
            kind = kind | None if parameter.default is None else kind
            settings[name] = Setting(name, kind, parameter.default, str(help), tuple(limits))
    return settings


def resolve_settings(
    settings: Mapping[str, Setting], given: Mapping[str, object]
) -> dict[str, Any]:
    """Every setting's value: the one given, or its default."""
    if unknown := sorted(given.keys() - settings.keys()):
        raise unknown_name("setting", unknown.pop(), settings)
    values = {n: s.parse(given[n]) if n in given else s.default for n, s in settings.items()}
    for name, value in values.items():
        if value is REQUIRED:
            raise InputError(f"The setting {name} has no default. Give it with --set {name}=VALUE.")
    return values


def parse_assignments(assignments: Iterable[str], **shorthands: object) -> dict[str, str]:
    """Merge the `--set KEY=VALUE` pairs with the shorthand flags, such as `--model`."""
    pairs = [(name, str(value)) for name, value in shorthands.items() if value is not None]
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"--set {quote(assignment)} has no value. Write it as KEY=VALUE.")
        pairs.append((name.strip().replace("-", "_"), value))
    parsed: dict[str, str] = {}
    for name, value in pairs:
        if parsed.setdefault(name, value) != value:
            raise InputError(f"The setting {name} is given twice. Keep one of the two values.")
    return parsed


def _options(kind: Any) -> list[Any]:
    """The types and literal values that a type allows."""
    if get_origin(kind) in (Union, UnionType):
        return [option for member in get_args(kind) for option in _options(member)]
    return list(get_args(kind)) if get_origin(kind) is Literal else [kind]


def _is_plain(option: Any) -> bool:
    return option in (NoneType, bool, int, float, str, Path) or isinstance(option, str | int)


def _parse_as(option: Any, text: str) -> Any:
    """Raises KeyError or ValueError if the text is not a value of `option`."""
    if option is NoneType:
        return {"none": None, "null": None}[text.lower()]
    if not isinstance(option, type):  # One of the values of a Literal.
        return {str(option): option}[text]
    return TypeAdapter(FiniteFloat if option is float else option).validate_python(text)
