"""The former place of names that are now in `local`."""

from .local import end_of_turn, prompt_tokens, reply_tokens

__all__ = ["end_of_turn", "prompt_tokens", "reply_tokens"]
