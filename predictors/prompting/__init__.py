"""Prompting a language model: any scaffold, through any back end.

These names are public. docs/prompting.md shows how they make a scaffold of your own, and
docs/backends.md a back end.
"""

from propara_eval.questions.chat import Prompt, Reply, Request, Response, Tokens
from propara_eval.questions.kinds import Question

from .backends.base import Backend
from .predictor import Prompter
from .scaffolds import Scaffold

__all__ = [
    "Backend", "Prompt", "Prompter", "Question", "Reply", "Request", "Response", "Scaffold",
    "Tokens",
]  # fmt: skip
