"""Making tracks valid, and finding the rows that a format could not hold."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise, starmap
from typing import NamedTuple

from propara_eval.core.errors import quote

from .grids import (
    ABSENT,
    ACTIONS,
    NONE,
    UNKNOWN,
    Change,
    LocationGrid,
    Track,
    change_between,
    states_of,
)
from .sheet import FormatName
from .tags import EVENT_TAGS, TAG_NAMES, decode, tags_of, track_from_tags


class Repair(NamedTuple):
    document: str
    name: str
    step: int
    old: Change
    new: Change

    @property
    def drops_an_event(self) -> bool:
        return self.old.action in EVENT_TAGS and self.new.action != self.old.action

    def __str__(self) -> str:
        old, new = (
            f"{c.action} {quote(c.before)} to {quote(c.after)}" for c in (self.old, self.new)
        )
        return (
            f"paragraph {self.document}, {quote(self.name)}, step {self.step}: {old} becomes {new}"
        )


def repair_grids(
    grids: Sequence[LocationGrid], to: str
) -> tuple[tuple[LocationGrid, ...], list[Repair]]:
    """Valid grids, and each row that had to change. The actions decide the events.

    They hold only what the format `to` can.
    """
    repaired = []
    repairs: list[Repair] = []
    for grid in grids:
        tracks = tuple(map(_decoded, grid.tracks))
        if to != FormatName.ACTION:
            tracks = tuple(map(_as_tags if to == FormatName.TAGS else _as_states, tracks))
        repairs += _differences(grid, tracks)
        repaired.append(replace(grid, tracks=tracks))
    return tuple(repaired), repairs


def altered_as_states(grids: Sequence[LocationGrid]) -> list[Repair]:
    """The rows that change if only one location is kept between each two steps."""
    return _altered(grids, _as_states)


def altered_as_tags(grids: Sequence[LocationGrid]) -> list[Repair]:
    return _altered(grids, _as_tags)


def altered_without_actions(grids: Sequence[LocationGrid]) -> list[Repair]:
    """The rows that change if their actions are derived from their locations."""
    return _altered(grids, lambda track: tuple(change_between(*row[1:]) for row in track))


def _altered(grids: Sequence[LocationGrid], change: Callable[[Track], Track]) -> list[Repair]:
    return [each for grid in grids for each in _differences(grid, list(map(change, grid.tracks)))]


def _as_states(track: Track) -> Track:
    return tuple(starmap(change_between, pairwise(states_of(track))))


def _as_tags(track: Track) -> Track:
    return track_from_tags(tags_of(track), states_of(track))


def _decoded(track: Track) -> Track:
    """Two rows name the location between their steps. An event's row counts most."""
    locations = [track[0].before]
    for row, following in pairwise(track):
        named = [row.after, following.before]
        if TAG_NAMES[row.action] not in EVENT_TAGS.values():
            named.reverse()
        locations.append(next((each for each in named if each not in (ABSENT, UNKNOWN)), row.after))
    return decode([TAG_NAMES[row.action] for row in track], [*locations, track[-1].after])


def _differences(grid: LocationGrid, tracks: Sequence[Track]) -> Iterator[Repair]:
    for name, old_track, new_track in zip(grid.document.entities, grid.tracks, tracks, strict=True):
        for step, (old, new) in enumerate(zip(old_track, new_track, strict=True), 1):
            # A state such as EXIST is only another name for NONE.
            if (old if old.action in ACTIONS else old._replace(action=NONE)) != new:
                yield Repair(grid.document.id, name, step, old, new)
