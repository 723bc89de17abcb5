"""A document as tokens and words, with its entity mentions and its candidate location spans."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from propara_eval.core.documents import Document
from propara_eval.tasks.location.grids import ABSENT, UNKNOWN, clean_location
from propara_eval.tasks.location.sentences import DETERMINERS
from propara_eval.tasks.words import aliases, porter

LONGEST_SPAN = 5
_WORD = re.compile(r"\w+(?:'\w+)*")
_NOT_NAMES = DETERMINERS | {"of", "and", "or", "in", "with"}


class Word(NamedTuple):
    step: int
    characters: range
    # Positions among all the document's tokens.
    tokens: range
    stem: str


class Span(NamedTuple):
    text: str
    step: int
    word_count: int
    first_token: int
    last_token: int

    @property
    def is_place(self) -> bool:
        """Whether it can be a location. Files use "null" and "unk" for absent and unknown."""
        return clean_location(self.text) not in (ABSENT, UNKNOWN)


@dataclass
class Passage:
    document: Document
    ids: list[int]
    # Each step's positions in `ids`.
    steps: list[range]
    words: list[Word]

    @classmethod
    def read(cls, document: Document, tokenizer: Any) -> "Passage":
        passage = cls(document, [], [], [])
        for step, sentence in enumerate(document.sentences):
            ids, offsets = tokenize(sentence, tokenizer)
            first = len(passage.ids)
            passage.ids += ids
            passage.steps.append(range(first, len(passage.ids)))
            for match in _WORD.finditer(sentence):
                start, end = match.span()
                overlapping = [
                    index
                    for index, (token_start, token_end) in enumerate(offsets, first)
                    if token_start < end and token_end > start
                ]
                if overlapping:
                    tokens = range(overlapping[0], overlapping[-1] + 1)
                    stem = porter(match[0].lower())
                    passage.words.append(Word(step, range(start, end), tokens, stem))
        return passage

    @cached_property
    def spans(self) -> list[Span]:
        """Every run of a few words within one step."""
        spans = []
        for size in range(1, LONGEST_SPAN + 1):
            for run in self._runs(size):
                first, last = run[0], run[-1]
                sentence = self.document.sentences[first.step]
                text = sentence[first.characters.start : last.characters.stop].lower()
                spans.append(Span(text, first.step, size, first.tokens[0], last.tokens[-1]))
        return spans

    @cached_property
    def in_step(self) -> list[list[bool]]:
        """For each step, whether each token of the document belongs to that step."""
        return [[token in step for token in range(len(self.ids))] for step in self.steps]

    def mentions(self, entity: str) -> tuple[set[int], set[int]]:
        """The tokens of the entity's full mentions, and of its full or partial ones.

        A full mention is an alias without its determiners. A partial one shares a word with it.
        """
        names = [_WORD.findall(alias.lower()) for alias in aliases(entity)]
        full: set[int] = set()
        for name in names:
            stems = [porter(word) for word in name if word not in DETERMINERS]
            if not stems:
                continue
            for run in self._runs(len(stems)):
                if [word.stem for word in run] == stems:
                    full.update(token for word in run for token in word.tokens)
        shared = {porter(word) for name in names for word in name if word not in _NOT_NAMES}
        partial = {token for word in self.words if word.stem in shared for token in word.tokens}
        return full, full | partial

    def _runs(self, size: int) -> Iterator[list[Word]]:
        for start in range(len(self.words) - size + 1):
            run = self.words[start : start + size]
            if run[0].step == run[-1].step:
                yield run


def tokenize(text: str, tokenizer: Any) -> tuple[list[int], list[tuple[int, int]]]:
    """Token ids and character offsets. A leading space makes the first word tokenize as others."""
    encoded = tokenizer(
        " " + text,
        add_special_tokens=False,
        split_special_tokens=True,
        return_offsets_mapping=True,
        verbose=False,
    )
    offsets = [(start - 1, end - 1) for start, end in encoded["offset_mapping"]]
    return encoded["input_ids"], offsets
