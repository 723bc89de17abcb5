"""A shallow reading of English steps: where participants are named, and what is said of them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from propara_eval.tasks.words import aliases, porter2

from ..grids import CREATE, DESTROY, MOVE, Change, LocationGrid

Words = tuple[str, ...]

_IRREGULAR = {
    "became": "become", "broken": "break", "carried": "carry", "eaten": "eat", "fell": "fall",
    "frozen": "freeze", "made": "make", "sent": "send", "taken": "take", "went": "go",
    "goes": "go", "leaves": "leaf", "teeth": "tooth", "feet": "foot", "larvae": "larva",
}  # fmt: skip


def stems(text: str) -> Words:
    words = re.findall(r"[^\W_]+", text.lower())
    return tuple(porter2(_IRREGULAR.get(word, word)) for word in words)


def vocabulary(words: str) -> frozenset[str]:
    return frozenset(stems(words))


DETERMINERS = vocabulary("a an the this that these those its their your our his her")
_AUXILIARIES = vocabulary(
    "is are was were be been get has have will can then also now eventually slowly to begin start"
)
_MAKING = vocabulary("create form make produce generate")
_ENDING = vocabulary(
    "become burn change condense convert decay decompose destroy die digest dissolve evaporate "
    "freeze hatch melt transform turn"
)
_MOVING = vocabulary(
    "bring carry deposit drop enter exit fall flow go move pass place pump push put return rise "
    "send sink take transport travel"
)
# The action that each verb's stem suggests.
EVENT_VERBS = (
    dict.fromkeys(_MAKING, CREATE) | dict.fromkeys(_ENDING, DESTROY) | dict.fromkeys(_MOVING, MOVE)
)


class Mention(NamedTuple):
    """A participant's name in a step, with the stems on either side and the step's label."""

    position: int
    step: int
    change: Change
    before: Words
    after: Words

    @property
    def predicate(self) -> Words:
        """The words from the event verb on, or none if no such verb follows the name."""
        for index, word in enumerate(self.after):
            if word not in _AUXILIARIES:
                return self.after[index:] if word in EVENT_VERBS else ()
        return ()

    @property
    def verb(self) -> str:
        """The stem of the event verb, or "" if there is none."""
        return "".join(self.predicate[:1])

    @property
    def lead(self) -> Words:
        """The words before the name, nearest first, without determiners."""
        return tuple(word for word in reversed(self.before) if word not in DETERMINERS)

    @property
    def is_made(self) -> bool:
        """Whether the step reads like "forms ice" or "ice is formed"."""
        follows_making_verb = not _MAKING.isdisjoint(self.lead[:1])
        # A verb that does not come right after the name has an auxiliary, and is taken as passive.
        return follows_making_verb or (self.verb in _MAKING and self.verb != self.after[0])


def _occurrences(phrase: Words, words: Words) -> Iterator[int]:
    if phrase:
        yield from (i for i in range(len(words)) if words[i : i + len(phrase)] == phrase)


def find_mentions(grid: LocationGrid) -> list[Mention]:
    """Each participant's first mention in each step, unless it is part of a longer name."""
    names = [[stems(alias) for alias in aliases(name)] for name in grid.document.entities]
    mentions: list[Mention] = []
    for step, words in enumerate(map(stems, grid.document.sentences), 1):
        spans = sorted(
            (start, start + len(alias), position)
            for position, stemmed_aliases in enumerate(names)
            for alias in stemmed_aliases
            for start in _occurrences(alias, words)
        )
        first: dict[int, Mention] = {}
        for start, end, position in spans:
            is_in_longer_name = any(
                other_start <= start and end <= other_end and other_end - other_start > end - start
                for other_start, other_end, _ in spans
            )
            if not is_in_longer_name:
                change = grid.tracks[position][step - 1]
                mention = Mention(position, step, change, words[:start], words[end:])
                first.setdefault(position, mention)
        mentions += first.values()
    return mentions
