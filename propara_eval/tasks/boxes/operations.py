"""Carrying out a scenario's operations, from its text alone."""

import re

from propara_eval.core.documents import Document
from propara_eval.core.errors import InputError, quote

from .scenarios import NO_ANSWER, Contents, State, objects_in, unchanged
from .wordings import WORDINGS

_TEMPLATES = [
    # These come first, or "the contents of Box 1" could pass for an object.
    *(template for each in WORDINGS for template in (each.move_contents, each.swap)),
    *(template for each in WORDINGS for template in (each.move, each.remove, each.put)),
    # Kim and Schuster's second wording. Their first is ours too.
    "Pick up {objects} in {source} and place (?:it|them) into {target}",
    "Take {objects} out of {source}",
    "Place {objects} inside {target}",
]
_PARTS = {name: rf"(?P<{name}>\w+ \w+)" for name in ("source", "target", "first", "second")}
_OPERATIONS = [re.compile(each.format(objects="(?P<objects>.+)", **_PARTS)) for each in _TEMPLATES]


def states_in(document: Document, advice: str) -> list[State]:
    """One for each step. A text that cannot be carried out is refused, with the `advice`."""

    def not_understood(sentence: str) -> InputError:
        return InputError(f"{quote(sentence)} in {document.id} cannot be carried out. {advice}")

    described = (track[0] for track in unchanged(document))
    boxes = dict(zip(document.entities, described, strict=True))
    clauses = document.sentences[0].split(", ")
    if NO_ANSWER in boxes.values() or len(clauses) != len(boxes):
        raise not_understood(document.sentences[0])
    states = [tuple(boxes.values())]
    for sentence in document.sentences[1:]:
        try:
            _carry_out(sentence, boxes)
        except (KeyError, ValueError):
            raise not_understood(sentence) from None
        states.append(tuple(boxes.values()))
    return states


def _carry_out(sentence: str, boxes: dict[str, Contents]) -> None:
    matches = (pattern.fullmatch(sentence.removesuffix(".")) for pattern in _OPERATIONS)
    if not (found := next(filter(None, matches), None)):
        raise ValueError(sentence)
    parts = found.groupdict()
    if "first" in parts:
        first, second = parts["first"], parts["second"]
        boxes[first], boxes[second] = boxes[second], boxes[first]
        return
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
