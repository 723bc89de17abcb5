"""Prompting a language model: any scaffold, through any back end.

These names are public. docs/prompting.md shows how they make a scaffold of your own, and
docs/backends.md a back end.
"""

from .backends.base import Backend
from .chat import Prompt, Reply, Request, Response, Tokens
from .predictor import Prompter
from .questions import Question
from .scaffolds import Scaffold

__all__ = [
    "Backend", "Prompt", "Prompter", "Question", "Reply", "Request", "Response", "Scaffold",
    "Tokens",
]  # fmt: skip
