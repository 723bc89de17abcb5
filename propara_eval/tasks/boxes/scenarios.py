"""A scenario with the contents of its boxes. Step 1 is the description; the rest are operations."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import Any

from propara_eval.core.documents import Document
from propara_eval.core.errors import quote
from propara_eval.data.generated_ids import generated_split
from propara_eval.data.json_lines import items_for
from propara_eval.data.records import Misshapen, as_text
from propara_eval.data.sheet import as_items

# The objects in a box, sorted.
Contents = tuple[str, ...]
Track = tuple[Contents, ...]
# Each box's contents, in the order of the document's entities.
State = tuple[Contents, ...]

# No box holds these, so they are always wrong.
NO_ANSWER: Contents = ("(no answer)",)
BLANK: Contents = ("(blank)",)

_BETWEEN_OBJECTS = re.compile(r", and | and |, ")
_FILLER = re.compile(r"^contains\b|\bthe\b")


@dataclass(frozen=True, slots=True)
class Scenario:
    """`history` has each box's contents after each step, even one that is not scored."""

    document: Document
    history: tuple[Track, ...]

    @property
    def tracks(self) -> tuple[tuple[Contents | None, ...], ...]:
        """The history, with None at each step that is not scored."""
        if not (unscored := self.document.unscored_steps):
            return self.history
        return tuple(
            tuple(None if step in unscored else each for step, each in enumerate(track, 1))
            for track in self.history
        )

    @property
    def states(self) -> list[State]:
        return list(zip(*self.history, strict=True))

    def labels_as_text(self) -> str:
        text = f"{self.document.id}\n{(self.document.entities, self.history)!r}"
        unscored = sorted(self.document.unscored_steps)
        return f"{text}\n{unscored}" if unscored else text


@lru_cache(maxsize=4096)
def objects_in(answer: str) -> Contents:
    """As in the official script, letter case and full stops count, and a blank is wrong."""
    pieces = _BETWEEN_OBJECTS.split(answer.strip())
    objects = {" ".join(_FILLER.sub("", piece).split()) for piece in pieces}
    if objects in ({"is empty"}, {"nothing"}):
        return ()
    return BLANK if "" in objects else tuple(sorted(objects))


def objects_in_answer(answer: str, document: Document) -> Contents:
    """No official script scores our own data, so capitals and a full stop cost nothing there."""
    return objects_in(answer.lower().rstrip(". ") if generated_split(document.id) else answer)


def in_words(contents: Contents) -> str:
    return " and ".join(f"the {name}" for name in contents) or "nothing"


def operations_so_far(track: Track) -> list[int]:
    """At each step, how many operations have changed the box."""
    return list(accumulate((before != after for before, after in pairwise(track)), initial=0))


def unchanged(document: Document) -> tuple[Track, ...]:
    """Each box keeps what the description gives it, in our wordings or the authors'."""
    described = {}
    for clause in document.sentences[0].rstrip(".").split(", "):
        clause = re.sub(r"^(?:The|There)\b", lambda word: word[0].lower(), clause)
        if found := re.fullmatch(r"(?:there is )?(.+?)(?: is| are)? in (\w+ \w+)", clause):
            described[found[2]] = objects_in(found[1])
        elif found := re.fullmatch(r"(.+?) (?:contains |holds |(?=is empty$))(.+)", clause):
            described[found[1]] = objects_in(found[2])
    return tuple((described.get(box, NO_ANSWER),) * document.steps for box in document.entities)


def all_empty(document: Document) -> tuple[Track, ...]:
    return (((),) * document.steps,) * len(document.entities)


def read_scenario(document: Document, labels: Any) -> Scenario:
    if labels is None:
        return Scenario(document, unchanged(document))
    history = (
        tuple(_contents(answer, document, step) for step, answer in enumerate(track, 1))
        for track in answers_by_box(document, labels)
    )
    return Scenario(document, tuple(history))


def answers_by_box(document: Document, labels: Any) -> list[Sequence[Any]]:
    if not document.entities:
        raise Misshapen("'entities' does not name the boxes")
    tracks = items_for(labels, len(document.entities), "boxes")
    return [items_for(track, document.steps, "steps, with the description") for track in tracks]


def _contents(answer: Any, document: Document, step: int) -> Contents:
    """From a phrase, or from a list of objects."""
    if step in document.unscored_steps:
        return NO_ANSWER
    if answer is None:
        raise Misshapen(f"a box has null at step {step}, which is scored")
    names = [answer] if isinstance(answer, str) else as_items(answer)
    if names is None or not all(isinstance(name, str) for name in names):
        raise Misshapen(f"{quote(answer)} is neither a phrase nor a list of objects")
    return objects_in_answer(as_text(" and ".join(names)), document) if names else ()
