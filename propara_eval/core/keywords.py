"""Messages are written with the commands' flags. A Python caller gets the function's keywords."""

import inspect
import re
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from functools import partial, wraps
from typing import Any, TypeVar

from .errors import COMMAND_FLAGS, InputError

_Result = TypeVar("_Result")

# The parameters of the public function that is running.
_PARAMETERS: ContextVar[Mapping[str, inspect.Parameter] | None] = ContextVar("keys", default=None)
# The flags that are short for a `--set`.
_SETTINGS = ("model", "base_url", "checkpoint", "prompts", "max_cost", "batch", "seed")
_ADVICE = r"""(?x)
    # A quoted command and a user's value stay as they are.
    `[^`]*` | (?<!\w)'[^']*' | "[^"]*"
    | --set\ '?(?P<setting>\w+)=(?:(?P<json>\{.*?\})'|(?P<text>\S*?)(?=[.,;]?(?:\s|$)))
    | (?<![^\s(])--(?P<flag>[a-z]+(?:-[a-z]+)*)
      # The next word is the flag's value if it is cv, or if a flag or a stop follows it.
      (?:\ (?!and\b|or\b|--)(?P<value>cv\b|[\w./-]*\w(?=\ --|[.,;]?$|[.,;]\ )))?
"""


def with_keywords(
    function: Callable[..., _Result], keywords_of: Callable[..., Any] | None = None
) -> Callable[..., _Result]:
    """The function, with errors and notices that name its keywords, or those of another."""
    parameters = inspect.signature(keywords_of or function).parameters
    flags = frozenset(f"--{name.replace('_', '-')}" for name in parameters)

    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> _Result:
        if COMMAND_FLAGS.get() is not None:  # The user called a command, or another function.
            return function(*arguments, **keywords)
        flags_token, parameters_token = COMMAND_FLAGS.set(flags), _PARAMETERS.set(parameters)
        try:
            return function(*arguments, **keywords)
        except InputError as error:
            error.reword(for_the_caller)
            raise
        finally:
            COMMAND_FLAGS.reset(flags_token)
            _PARAMETERS.reset(parameters_token)

    return call


def for_the_caller(message: str) -> str:
    """The message with keywords in place of flags, if a public function is running."""
    parameters = _PARAMETERS.get()
    return re.sub(_ADVICE, partial(_reworded, parameters), message) if parameters else message


def _reworded(parameters: Mapping[str, inspect.Parameter], found: re.Match[str]) -> str:
    if found["setting"]:
        setting = {found["setting"]: found["json"] or found["text"]}
        return f"settings={setting!r}"
    if not found["flag"]:
        return found[0]
    name, value = found["flag"].replace("-", "_"), found["value"]
    name, rest = "settings" if name == "set" else name, f" {value}" if value else ""
    if name not in parameters:
        is_a_setting = name in _SETTINGS and "settings" in parameters
        return f"settings[{name!r}]{rest}" if is_a_setting else f"the command's {found[0]}"
    if parameters[name].default is False:
        return f"{name}=True{rest}"
    return f"{name}={value!r}" if value else f"{name}="
