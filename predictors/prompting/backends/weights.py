"""The former place of names that are now in `local`."""

from .local import ADAPTER_CONFIG

__all__ = ["ADAPTER_CONFIG"]
