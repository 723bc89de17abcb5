"""Carrying out a scenario's operations, from its text alone."""

import re

from propara_eval.core.documents import Document
from propara_eval.core.errors import InputError, quote

from .scenarios import NO_ANSWER, Contents, objects_in, unchanged

# Each box's contents, in the order of the document's entities.
State = tuple[Contents, ...]

_OBJECTS, _SOURCE, _TARGET = r"(?P<objects>.+)", r"(?P<source>\w+ \w+)", r"(?P<target>\w+ \w+)"
# In our wording, and in both of Kim and Schuster's.
_OPERATIONS = [
    re.compile(pattern)
    for pattern in (
        f"Move the contents of {_SOURCE} to {_TARGET}",
        f"Move {_OBJECTS} from {_SOURCE} to {_TARGET}",
        f"Pick up {_OBJECTS} in {_SOURCE} and place (?:it|them) into {_TARGET}",
        f"(?:Remove|Take) {_OBJECTS} (?:from|out of) {_SOURCE}",
        f"(?:Put|Place) {_OBJECTS} (?:into|inside) {_TARGET}",
    )
]


def states_in(document: Document) -> list[State]:
    """One for each step. A sentence that cannot be carried out is refused."""
    described = (track[0] for track in unchanged(document))
    boxes = dict(zip(document.entities, described, strict=True))
    clauses = document.sentences[0].split(", ")
    if NO_ANSWER in boxes.values() or len(clauses) != len(boxes):
        raise _not_understood(document, document.sentences[0])
    states = [tuple(boxes.values())]
    for sentence in document.sentences[1:]:
        try:
            _carry_out(sentence, boxes)
        except (KeyError, ValueError):
            raise _not_understood(document, sentence) from None
        states.append(tuple(boxes.values()))
    return states


def _carry_out(sentence: str, boxes: dict[str, Contents]) -> None:
    matches = (pattern.fullmatch(sentence.removesuffix(".")) for pattern in _OPERATIONS)
    if not (found := next(filter(None, matches), None)):
        raise ValueError(sentence)
    parts = found.groupdict()
    objects = objects_in(parts["objects"]) if "objects" in parts else boxes[parts["source"]]
    if source := parts.get("source"):
        objects = tuple(_meant_by(name, boxes[source]) for name in objects)
        boxes[source] = tuple(name for name in boxes[source] if name not in objects)
    if target := parts.get("target"):
        boxes[target] = tuple(sorted({*boxes[target], *objects}))


def _meant_by(name: str, contents: Contents) -> str:
    """An operation may leave out an adjective, if the box holds only one such object."""
    (only,) = (
        [name] if name in contents else [each for each in contents if each.endswith(f" {name}")]
    )
    return only


def _not_understood(document: Document, sentence: str) -> InputError:
    return InputError(
        f"The options for a box are made from the text, and {quote(sentence)} in {document.id} "
        "cannot be carried out. Correct it, or use llm-complete, which needs no options."
    )
