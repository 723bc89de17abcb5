"""The edits that an overlay is made of, and what each does to a paragraph."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from propara_eval.core.errors import listing, quote
from propara_eval.data.source import MAX_STEPS
from propara_eval.data.table import whole_number

from ..grids import (
    ABSENT,
    LocationGrid,
    Track,
    change_between,
    clean_location,
    states_of,
    track_from_states,
)
from . import ErrorType

DROP = "drop"


class Edit(NamedTuple):
    kind: str
    step: str = ""
    # The words or the participant to edit. docs/crts.md says what each kind of edit takes.
    subject: str = ""
    value: str = ""
    line: int | None = None


class Correction(NamedTuple):
    """One fault of one paragraph, and the edits that mend it."""

    paragraph: str
    type: ErrorType
    reason: str
    edits: tuple[Edit, ...]


class Misfit(Exception):
    """Raised when an edit cannot be applied to its paragraph."""

    def __init__(self, what: str, fix: str) -> None:
        super().__init__(what, fix)
        self.what, self.fix = what, fix


def apply_edit(grid: LocationGrid, edit: Edit) -> LocationGrid:
    return OPERATIONS[edit.kind].apply(grid, edit)


def address_of(grid: LocationGrid, position: int) -> str:
    """How an edit names a participant: `ice`, or `ice#2` for the second of that name."""
    names = grid.document.entities
    name = names[position]
    return name if names.count(name) == 1 else f"{name}#{names[: position + 1].count(name)}"


def _reword(grid: LocationGrid, edit: Edit) -> LocationGrid:
    step, start, end = _around_words(grid, edit)
    return _with_sentences(grid, step, [start + edit.value + end])


def _split_step(grid: LocationGrid, edit: Edit) -> LocationGrid:
    step, start, end = _around_words(grid, edit)
    left, *right = edit.value.split("|")
    halves = [(start + left).strip(), ("".join(right) + end).strip()]
    if len(right) != 1 or not all(halves):
        raise Misfit(f"{quote(edit.value)} does not make two steps", "Put one | between them")
    if grid.document.steps >= MAX_STEPS:
        raise Misfit(f"it has {MAX_STEPS:,} steps, which is the limit", "Split the paragraph")
    # Nothing changes in the first half; the step's changes go to the second.
    tracks = []
    for track in grid.tracks:
        location = track[step - 1].before
        tracks.append((*track[: step - 1], change_between(location, location), *track[step - 1 :]))
    return replace(_with_sentences(grid, step, halves), tracks=tuple(tracks))


def _rename(grid: LocationGrid, edit: Edit) -> LocationGrid:
    position = _position(grid, edit.subject)
    return _with_participants(grid, position, [(_unused(grid, edit.value), grid.tracks[position])])


def _split(grid: LocationGrid, edit: Edit) -> LocationGrid:
    """From the step on, a new participant takes over the track; the old one stays as it was."""
    position, step = _position(grid, edit.subject), _step(grid, edit.step)
    track = grid.tracks[position]
    states = states_of(track)
    old = _with_states(track, states[:step] + (states[step - 1],) * (len(states) - step))
    new = _with_states(track, (ABSENT,) * step + states[step:])
    named = [(grid.document.entities[position], old), (_unused(grid, edit.value), new)]
    return _with_participants(grid, position, named)


def _add(grid: LocationGrid, edit: Edit) -> LocationGrid:
    track = track_from_states([edit.value] * (grid.document.steps + 1))
    return _with_participants(grid, len(grid.tracks), [(_unused(grid, edit.subject), track)])


def _remove(grid: LocationGrid, edit: Edit) -> LocationGrid:
    position = _position(grid, edit.subject)
    if len(grid.tracks) == 1:
        raise Misfit(f"{quote(edit.subject)} is its last participant", "Drop the paragraph instead")
    return _with_participants(grid, position, [])


def _set(grid: LocationGrid, edit: Edit) -> LocationGrid:
    position = _position(grid, edit.subject)
    start, dots, end = edit.step.partition("..")
    first = _step(grid, start, least=0)
    if end:
        last = _step(grid, end, least=first)
    elif dots:  # "3.." runs to the last step.
        last = grid.document.steps
    else:
        last = first
    states = list(states_of(grid.tracks[position]))
    states[first : last + 1] = [clean_location(edit.value)] * (last + 1 - first)
    named = grid.document.entities[position], _with_states(grid.tracks[position], states)
    return _with_participants(grid, position, [named])


class Operation(NamedTuple):
    apply: Callable[[LocationGrid, Edit], LocationGrid]
    # The cells that an edit of this kind must fill. Its other cells must be empty.
    cells: tuple[str, ...]


OPERATIONS = {
    "reword": Operation(_reword, ("step", "subject", "value")),
    "split-step": Operation(_split_step, ("step", "subject", "value")),
    "rename": Operation(_rename, ("subject", "value")),
    "split": Operation(_split, ("step", "subject", "value")),
    "add": Operation(_add, ("subject", "value")),
    "remove": Operation(_remove, ("subject",)),
    "set": Operation(_set, ("step", "subject", "value")),
}


def _step(grid: LocationGrid, text: str, least: int = 1) -> int:
    step = whole_number(text)
    if step is None or not least <= step <= grid.document.steps:
        what = f"{quote(text)} is not a step from {least} to {grid.document.steps}"
        raise Misfit(what, "Count the steps as the edits above leave them")
    return step


def _position(grid: LocationGrid, address: str) -> int:
    known = [address_of(grid, position) for position in range(len(grid.tracks))]
    if address not in known:
        what = f"there is no participant {quote(address)}, only {listing(map(quote, known), 12)}"
        raise Misfit(what, "Use a whole name, as the edits above leave it")
    return known.index(address)


def _unused(grid: LocationGrid, name: str) -> str:
    if name in grid.document.entities:
        raise Misfit(f"{quote(name)} is a participant already", "Choose another name")
    return name


def _around_words(grid: LocationGrid, edit: Edit) -> tuple[int, str, str]:
    """The step, and its text before and after the edit's words."""
    step = _step(grid, edit.step)
    # Neither end may fall inside a word.
    edge = r"(?!(?<=\w)\w)"
    pieces = re.split(edge + re.escape(edit.subject) + edge, grid.document.sentences[step - 1])
    if len(pieces) != 2:
        what = f"step {step} has {quote(edit.subject)} {len(pieces) - 1} times"
        raise Misfit(what, "Quote whole words that stand there exactly once")
    return step, pieces[0], pieces[1]


def _with_sentences(grid: LocationGrid, step: int, new: Sequence[str]) -> LocationGrid:
    old = grid.document.sentences
    sentences = (*old[: step - 1], *new, *old[step:])
    return replace(grid, document=replace(grid.document, sentences=sentences))


def _with_participants(
    grid: LocationGrid, position: int, new: Sequence[tuple[str, Track]]
) -> LocationGrid:
    named = list(zip(grid.document.entities, grid.tracks, strict=True))
    named[position : position + 1] = new
    names, tracks = zip(*named, strict=True)
    return LocationGrid(replace(grid.document, entities=names), tracks)


def _with_states(track: Track, states: Sequence[str]) -> Track:
    """Rebuild the track. A step with unchanged locations is kept, so MOVE `?` to `?` survives."""
    return tuple(
        change if (change.before, change.after) == pair else change_between(*pair)
        for change, pair in zip(track, pairwise(states), strict=True)
    )
