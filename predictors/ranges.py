"""Checking settings against the ranges in their annotations, as in `Annotated[int, "…", Gt(0)]`."""

from dataclasses import fields
from typing import Any

from annotated_types import Interval

from propara_eval.core.errors import InputError

SHARE = Interval(ge=0, le=1)


def check_ranges(settings: Any) -> None:
    from pydantic import TypeAdapter, ValidationError

    for setting in fields(settings):
        kind: Any = setting.type
        # The first item of metadata is the help text.
        _, *limits = getattr(kind, "__metadata__", [""])
        if not limits:
            continue
        value = getattr(settings, setting.name)
        try:
            TypeAdapter(kind).validate_python(value)
        except ValidationError as error:
            rule = error.errors()[0]["msg"]
            raise InputError(f"The setting {setting.name} is {value}. {rule}.") from None
