"""Exact scores, baselines and a leaderboard for entity state tracking.

`__init__.pyi` lists the public API. Everything else may change.
"""

from typing import Any

import lazy_loader

# Each name is loaded on first use, which keeps the command's start-up short.
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    value = _load(name)
    # These functions share their messages with the commands.
    if getattr(value, "__module__", "").startswith((f"{__name__}.api.", f"{__name__}.data.")):
        from .core.keywords import with_keywords

        value = globals()[name] = with_keywords(value)
        value.__module__ = __name__  # This is where pickle must look for it.
    return value
