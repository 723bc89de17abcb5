"""What an object's last mention tells, and how far the object has been carried since."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from propara_eval.core.documents import Document

from .scenarios import State, Track


def depths(document: Document, states: Sequence[State]) -> list[tuple[int, ...]]:
    """For each step and box: the operations that carried its objects since they were last named."""
    # By object: the steps that carried it.
    carried: dict[str, set[int]] = {}
    by_step = [(0,) * len(document.entities)]
    for step, (named, unnamed) in enumerate(_objects_affected(document, states), 1):
        for name in named:
            carried.pop(name, None)
        for name in unnamed:
            carried.setdefault(name, set()).add(step)
        chains = ({each for name in box for each in carried.get(name, ())} for box in states[step])
        by_step.append(tuple(map(len, chains)) if carried else by_step[0])
    return by_step


def as_last_mentioned(document: Document, states: Sequence[State]) -> tuple[Track, ...]:
    """Each object is where the last sentence that names it left it."""
    believed = [states[0]]
    for state, (named, _) in zip(states[1:], _objects_affected(document, states), strict=True):
        kept = (set(contents) - named for contents in believed[-1])
        arrived = (set(contents) & named for contents in state)
        believed.append(tuple(tuple(sorted(a | b)) for a, b in zip(kept, arrived, strict=True)))
    return tuple(zip(*believed, strict=True))


def _objects_affected(
    document: Document, states: Sequence[State]
) -> Iterator[tuple[set[str], set[str]]]:
    """For each operation: the objects that enter or leave a box by name, and the unnamed ones."""
    for sentence, (before, after) in zip(document.sentences[1:], pairwise(states), strict=True):
        changes = (
            set(old) ^ set(new) for old, new in zip(before, after, strict=True) if old != new
        )
        affected, words = set[str]().union(*changes), re.findall(r"[^\s,.]+", sentence)
        # An operation may leave out an adjective.
        named = {name for name in affected if name.rpartition(" ")[2] in words}
        yield named, affected - named
