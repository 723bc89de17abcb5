"""A reply's reward, in the form that TRL's trainers take."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..core.errors import InputError, quote
from ..core.files import PathLike
from ..data.catalog import canonical
from ..data.learnable import learnable_splits
from ..questions.chat import Reply
from ..runs.practice import Practice

# A text, or messages of which the last is the model's reply.
Completion = str | Sequence[Mapping[str, Any]]


def reward_function(gold: PathLike, *, max_tokens: int) -> Callable[..., list[float]]:
    """Make the reward for the chats that `data export GOLD --format chat` writes.

    A reply earns 1 if `run` would read it as wholly right, and otherwise 0. The function takes
    `completions`, their `completion_ids`, and the exported column `question`.

    Args:
        gold: The name or path that was exported.
        max_tokens: The trainer's limit on a reply. A reply that reaches it counts as cut off.

    >>> reward = reward_function("sample-recipes", max_tokens=64)
    >>> key = "6c3185eb2cee presence 0 1 leek gratin"
    >>> reward(completions=["No.", "yes", "yes or no"], question=[key] * 3)
    [1.0, 0.0, 0.0]
    """
    if not isinstance(gold, str | os.PathLike):
        raise InputError('Give the name or path that was exported, as in "boxes-deep".')
    source = canonical(gold)
    splits = [Practice(source, split) for split in learnable_splits(source)]

    def is_right(key: str, reply: Reply) -> bool:
        for split in splits:
            if split.has(key):
                return split.is_right(key, reply)
        raise InputError(
            f"The question {quote(key)} is not one of {source}'s. Give the gold that the chats "
            "were exported from, or export them again."
        )

    def right_answer(
        completions: Sequence[Completion],
        question: Sequence[str] = (),
        completion_ids: Sequence[Sequence[int]] | None = None,
        **others: object,
    ) -> list[float]:
        if len(question) != len(completions):
            raise InputError("Each completion needs its `question`. Keep that column of the chats.")
        tokens = [()] * len(completions) if completion_ids is None else completion_ids
        replies = (
            Reply(_text_of(completion), "truncated" if len(ids) >= max_tokens else "stop")
            for completion, ids in zip(completions, tokens, strict=True)
        )
        return [float(is_right(*pair)) for pair in zip(question, replies, strict=True)]

    return right_answer


def _text_of(completion: Completion) -> str:
    content = completion if isinstance(completion, str) else completion[-1].get("content") or ""
    if isinstance(content, str):
        return content
    return "".join(part["text"] for part in content if part.get("type") == "text")
