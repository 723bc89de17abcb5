"""A scenario with the contents of its boxes. Step 1 is the description; the rest are operations."""

import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import Any

from propara_eval.core.documents import Document
from propara_eval.core.errors import quote
from propara_eval.data.json_lines import items_for
from propara_eval.data.records import Misshapen, as_text
from propara_eval.data.sheet import as_items

# The objects in a box, sorted.
Contents = tuple[str, ...]
Track = tuple[Contents, ...]

# No box holds these, so they are always wrong.
NO_ANSWER: Contents = ("(no answer)",)
BLANK: Contents = ("(blank)",)

_BETWEEN_OBJECTS = re.compile(r", and | and |, ")
_FILLER = re.compile(r"^contains\b|\bthe\b")


@dataclass(frozen=True, slots=True)
class Scenario:
    """`tracks` has each box's contents after each step."""

    document: Document
    tracks: tuple[Track, ...]

    def labels_as_text(self) -> str:
        return f"{self.document.id}\n{(self.document.entities, self.tracks)!r}"


@lru_cache(maxsize=4096)
def objects_in(answer: str) -> Contents:
    """As in the official script, letter case and full stops count, and a blank is wrong."""
    pieces = _BETWEEN_OBJECTS.split(answer.strip())
    objects = {" ".join(_FILLER.sub("", piece).split()) for piece in pieces}
    if objects in ({"is empty"}, {"nothing"}):
        return ()
    return BLANK if "" in objects else tuple(sorted(objects))


def in_words(contents: Contents) -> str:
    return " and ".join(f"the {name}" for name in contents) or "nothing"


def operations_so_far(track: Track) -> list[int]:
    """At each step, how many operations have changed the box."""
    return list(accumulate((before != after for before, after in pairwise(track)), initial=0))


def unchanged(document: Document) -> tuple[Track, ...]:
    """Each box keeps what the description gives it, in either of the authors' wordings."""
    described = {}
    for clause in document.sentences[0].rstrip(".").split(", "):
        clause = re.sub(r"^(?:The|There)\b", lambda word: word[0].lower(), clause)
        if found := re.fullmatch(r"(?:there is )?(.+?)(?: is| are)? in (\w+ \w+)", clause):
            described[found[2]] = objects_in(found[1])
        elif found := re.fullmatch(r"(.+?) (contains .+|is empty)", clause):
            described[found[1]] = objects_in(found[2])
    return tuple((described.get(box, NO_ANSWER),) * document.steps for box in document.entities)


def read_scenario(document: Document, labels: Any) -> Scenario:
    if labels is None:
        return Scenario(document, unchanged(document))
    if not document.entities:
        raise Misshapen("'entities' does not name the boxes")
    tracks = items_for(labels, len(document.entities), "boxes")
    by_step = (items_for(track, document.steps, "steps, with the description") for track in tracks)
    return Scenario(document, tuple(tuple(map(_contents, answers)) for answers in by_step))


def _contents(answer: Any) -> Contents:
    """From a phrase, or from a list of objects."""
    names = [answer] if isinstance(answer, str) else as_items(answer)
    if names is None or not all(isinstance(name, str) for name in names):
        raise Misshapen(f"{quote(answer)} is neither a phrase nor a list of objects")
    return objects_in(as_text(" and ".join(names))) if names else ()
