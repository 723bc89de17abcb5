"""The former place of a name that is now in `scaffolds`."""

from .scaffolds import refuse_blind_prompts

__all__ = ["refuse_blind_prompts"]
