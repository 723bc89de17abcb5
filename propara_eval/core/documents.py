"""A document, a document with its labels, and the matching of their names and ids."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable


@dataclass(frozen=True, slots=True)
class Document:
    """A paragraph or recipe as a predictor sees it. It cannot hold labels.

    Entities are keyed by position, since names repeat. Sentences are empty strings where the
    source has no text. `verbs` lists each step's verbs, where the source gives them.
    A subsample does not score its `unscored_steps`, which count from 1. Any answer will do there.

    >>> Document("1", ("Ice melts.", "The water boils."), ("ice", "water")).steps
    2
    """

    id: str
    sentences: tuple[str, ...]
    entities: tuple[str, ...]
    verbs: tuple[tuple[str, ...], ...] = ()
    unscored_steps: frozenset[int] = frozenset()

    @property
    def steps(self) -> int:
        return len(self.sentences)

    @property
    def scored_steps(self) -> list[int]:
        return [step for step in range(1, self.steps + 1) if step not in self.unscored_steps]

    @property
    def cells(self) -> int:
        """One for each entity and scored step; or for each such step, if it lists no entities."""
        return (self.steps - len(self.unscored_steps)) * (len(self.entities) or 1)


@runtime_checkable
class Grid(Protocol):
    """A document with its labels, whether gold or predicted. Each task has a class for it."""

    @property
    def document(self) -> Document: ...

    @property
    def tracks(self) -> tuple[Any, ...]:
        """The labels, in the form in which a predictor yields them."""

    def labels_as_text(self) -> str:
        """Everything that a score depends on. Signatures hash this text, so never reformat it."""


@dataclass(frozen=True, slots=True)
class Labelled:
    """The `Grid` of a task whose labels are strings: for each entity, one at each step."""

    document: Document
    tracks: tuple[tuple[str, ...], ...]

    def labels_as_text(self) -> str:
        return repr((self.document.id, self.document.entities, self.tracks))


def bare_sentences(document: Document) -> list[str]:
    """Without what a tokeniser changes: letter case, spacing and punctuation."""
    return [re.sub(r"-[lr]rb-|[\W_]", "", sentence.casefold()) for sentence in document.sentences]


def has_same_text(first: Document, second: Document) -> bool:
    return bare_sentences(first) == bare_sentences(second)


def is_edition(first: Document, second: Document) -> bool:
    """Unrelated corpora may number their documents alike. An edited text keeps most words."""
    ours, theirs = (set(" ".join(each.sentences).casefold().split()) for each in (first, second))
    return 2 * len(ours & theirs) >= min(len(ours), len(theirs))


def fold(name: str) -> str:
    """Normalise a name's case, spacing, underscores and Unicode form. `;` separates aliases."""
    plain = unicodedata.normalize("NFKC", name).casefold().replace("_", " ")
    return ";".join(" ".join(part.split()) for part in plain.split(";"))


def fold_id(id: str) -> str:
    """Normalise an id, since spreadsheets add or drop quotes, leading zeros and a final `.0`."""
    number = re.fullmatch(r"0*([0-9]+)(?:[.,]0+)?", id)
    return number[1] if number else fold(id.replace('"', ""))


class Matcher:
    """Looks a name up exactly, then under each normalising function in `forms` in turn."""

    def __init__(self, names: Sequence[str], *forms: Callable[[str], str]) -> None:
        self._names = names
        self._forms = (str, *forms)
        # An index for each form. Most names match exactly, so the others are built on demand.
        self._indexes: list[dict[str, list[int]]] = []

    def positions(self, name: str) -> list[int]:
        """The indexes of the matching names. A repeated or ambiguous name has several."""
        for level, form in enumerate(self._forms):
            if level == len(self._indexes):
                self._indexes.append({})
                for position, known in enumerate(self._names):
                    self._indexes[level].setdefault(form(known), []).append(position)
            if found := self._indexes[level].get(form(name)):
                return found
        return []

    def is_ambiguous(self, positions: list[int]) -> bool:
        return len({self._names[position] for position in positions}) > 1
