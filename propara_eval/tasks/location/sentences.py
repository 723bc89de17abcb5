"""A shallow reading of a sentence: its words, its mentions of participants, and its locations."""

import re
from functools import lru_cache
from typing import NamedTuple

from propara_eval.tasks.words import aliases, porter

TOWARDS = frozenset({"to", "into", "onto", "toward", "towards"})
WITHIN = frozenset({"in", "on", "at", "inside", "within", "under", "through", "over", "around"})
AWAY = frozenset({"from", "of", "off"})
DETERMINERS = frozenset(
    {"a", "an", "the", "its", "their", "your", "his", "her", "this", "these", "some"}
)
BE = frozenset({"is", "are", "was", "were", "be", "been", "being", "get", "gets"})

_PREPOSITIONS = TOWARDS | WITHIN | AWAY
_OTHER_STOPS = (
    "and or but with by as for that which where when while until so then because after before it "
    "they them has have can will may not up down out back again also called using there if"
)
STOP_WORDS = _PREPOSITIONS | DETERMINERS | BE | frozenset(_OTHER_STOPS.split())
_LONGEST_PHRASE = 3


class Span(NamedTuple):
    start: int
    end: int


class Phrase(NamedTuple):
    """A run of content words, with the word that introduces it (its determiner aside)."""

    span: Span
    text: str
    cue: str
    has_determiner: bool


class Sentence(NamedTuple):
    words: tuple[str, ...]
    stems: tuple[str, ...]
    phrases: tuple[Phrase, ...]

    def find(self, name: str) -> Span | None:
        """The first mention of any alias in full."""
        for alias in aliases(name):
            wanted = tuple(porter(w) for w in _words(alias) if w not in DETERMINERS)
            if not wanted:
                continue
            for start in range(len(self.stems)):
                if self.stems[start : start + len(wanted)] == wanted:
                    return Span(start, start + len(wanted))
        return None

    def find_head(self, name: str) -> Span | None:
        """The first mention of an alias's head word. The head of "bits of rocks" is "bits"."""
        heads = (_words(alias.partition(" of ")[0])[-1:] for alias in aliases(name))
        return self.find(";".join(word for head in heads for word in head))


@lru_cache(maxsize=1 << 14)
def read_sentence(text: str) -> Sentence:
    words = _words(text)
    phrases = []
    start = 0
    for end, word in enumerate([*words, "."]):
        if word in STOP_WORDS or not word[0].isalnum():
            if 0 < end - start <= _LONGEST_PHRASE:
                has_determiner = start > 0 and words[start - 1] in DETERMINERS
                cue_index = start - 2 if has_determiner else start - 1
                cue = words[cue_index] if cue_index >= 0 else ""
                phrases.append(
                    Phrase(Span(start, end), " ".join(words[start:end]), cue, has_determiner)
                )
            start = end + 1
    return Sentence(words, tuple(map(porter, words)), tuple(phrases))


@lru_cache(maxsize=1 << 14)
def _words(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"\w+(?:[-']\w+)*|[^\w\s]", text.lower()))
