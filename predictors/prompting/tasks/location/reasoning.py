"""The former place of a name that is now in the package itself."""

from . import location_reasoning

__all__ = ["location_reasoning"]
