"""From a tag and a location for each step to a track. Tags decide the events; spans say where."""

import re
from collections.abc import Iterable, Sequence
from enum import IntEnum
from operator import attrgetter
from typing import Any, NamedTuple, Self

from propara_eval.core.errors import counted, quote
from propara_eval.data.sheet import as_items

from .grids import (
    ABSENT,
    CREATE,
    DESTROY,
    MOVE,
    NONE,
    UNKNOWN,
    Change,
    Track,
    bad_track,
    change_between,
    clean_location,
    mark_meant_by,
)


class Tag(IntEnum):
    NOT_CREATED = 0
    CREATE = 1
    EXIST = 2
    MOVE = 3
    DESTROY = 4
    WAS_DESTROYED = 5


EVENT_TAGS = {CREATE: Tag.CREATE, MOVE: Tag.MOVE, DESTROY: Tag.DESTROY}
_TAG_FIX = (
    "Use NONE, CREATE, MOVE and DESTROY; or NOT_CREATED, EXIST and WAS_DESTROYED in place of "
    "NONE; or O_C, O_D, E, C, M and D"
)
# NONE has no tag, since it does not say whether the participant exists.
TAG_NAMES: dict[str, Tag | None] = {
    NONE: None,
    **Tag.__members__,
    **dict(zip(("O_C", "C", "E", "M", "D", "O_D"), Tag, strict=True)),
}
_fit = attrgetter("fit")
# The tags that a step can have if the participant exists before it.
WHILE_EXISTING = (Tag.EXIST, Tag.MOVE, Tag.DESTROY)
_EXISTS_AFTER = (Tag.CREATE, Tag.EXIST, Tag.MOVE)


class DecodedTrack(tuple[Change, ...]):
    """A track that knows how many of its tags' events were left out."""

    dropped: int

    @classmethod
    def of(cls, track: Track, dropped: int) -> Self:
        decoded = cls(track)
        decoded.dropped = dropped
        return decoded


class _Path(NamedTuple):
    # Compared in this order: tags kept, events kept, and locations that agree on existence.
    fit: tuple[int, int, int]
    tags: tuple[Tag, ...]


def track_from_tags(tags: Iterable[Any], locations: Iterable[str | None]) -> DecodedTrack:
    """Make a valid track of a model's tags and locations, which may disagree.

    `tags` has one for each step, in any letter case: the four actions, the six states, or O_C,
    O_D, E, C, M and D. `locations` has one before step 1 and one after each step; None or "?"
    names none. They are put in lower case, and lose a final full stop. No event is added. One that
    cannot happen is left out, and counted in `dropped`.

    >>> track = track_from_tags(["o_c", "c", "e", "c"], [None, "?", "?", "cloud", "cloud"])
    >>> for change in track:
    ...     print(*change)
    NONE - -
    CREATE - cloud
    NONE cloud cloud
    NONE cloud cloud
    >>> track.dropped
    1
    """
    given, spans = as_items(tags), as_items(locations)
    if not given or spans is None:
        raise bad_track("The tags or the locations are not a list", "Give one tag for each step")
    if len(spans) != len(given) + 1:
        what = f"There are {counted(len(spans), 'location')} for {counted(len(given), 'tag')}"
        raise bad_track(what, "Give the location before step 1 too; write ? if it is unknown")
    return decode(list(map(_as_tag, given)), list(map(_as_location, spans)))


def decode(given: Sequence[Tag | None], locations: Sequence[str | None]) -> DecodedTrack:
    """`locations` begins with the one before step 1. None stands for NONE, or for no location."""
    tags = _valid_tags(given, locations)
    # A participant that stays put is in the first location that is named during its stay.
    named = [None if location in (ABSENT, UNKNOWN) else location for location in locations]
    for step in reversed(range(len(tags))):
        if tags[step] is Tag.EXIST:
            named[step] = named[step] or named[step + 1]
    pairs = zip(given, tags, strict=True)
    dropped = sum(old in EVENT_TAGS.values() and old is not new for old, new in pairs)
    return DecodedTrack.of(track_of(tags, named), dropped)


def tag_name(text: str) -> str:
    return re.sub(r"[ -]", "_", text.strip().upper())


def tags_of(track: Track) -> list[Tag]:
    tags: list[Tag] = []
    for action, _, after in track:
        absent = Tag.WAS_DESTROYED if Tag.DESTROY in tags else Tag.NOT_CREATED
        tags.append(EVENT_TAGS.get(action, absent if after == ABSENT else Tag.EXIST))
    return tags


def track_of(tags: Sequence[Tag], places: Sequence[str | None]) -> Track:
    """Carry locations forward along valid tags.

    `places` holds the place before step 1, then after each step, or None where there is none to
    give. After step 1, only a CREATE or a MOVE reads its place.
    """
    place = (places[0] or UNKNOWN) if tags[0] in WHILE_EXISTING else ABSENT
    track = []
    for tag, given in zip(tags, places[1:], strict=True):
        before = place
        if tag in (Tag.CREATE, Tag.MOVE):
            place = given or UNKNOWN
        elif tag is Tag.DESTROY:
            place = ABSENT
        track.append(
            Change(MOVE, before, place) if tag is Tag.MOVE else change_between(before, place)
        )
    return tuple(track)


def _valid_tags(given: Sequence[Tag | None], locations: Sequence[str | None]) -> tuple[Tag, ...]:
    """The valid sequence that is closest to `given`. Events may be dropped, but never added."""
    # The best path so far on which the participant now exists, and the best on which it does not.
    best = dict.fromkeys((True, False), _Path((0, 0, 0), ()))
    for wanted, location in zip(given, locations[1:], strict=True):
        longer: dict[bool, list[_Path]] = {True: [], False: []}
        for existed, ((kept, events, agreeing), tags) in best.items():
            options = [Tag.EXIST if existed else Tag.NOT_CREATED]
            possible = (Tag.MOVE, Tag.DESTROY) if existed else (Tag.CREATE,)
            options += [event for event in possible if event is wanted]
            for tag in options:
                exists, is_event = tag in _EXISTS_AFTER, tag in EVENT_TAGS.values()
                is_kept = tag is wanted or (tag, wanted) == (Tag.NOT_CREATED, Tag.WAS_DESTROYED)
                agrees = location is not None and exists == (location != ABSENT)
                fit = (kept + is_kept, events + is_event, agreeing + agrees)
                longer[exists].append(_Path(fit, (*tags, tag)))
        best = {exists: max(paths, key=_fit) for exists, paths in longer.items()}
    return max(best.values(), key=_fit).tags


def _as_tag(value: Any) -> Tag | None:
    if isinstance(value, Tag):
        return value
    if not (isinstance(value, str) and tag_name(value) in TAG_NAMES):
        raise bad_track(f"{quote(value)} is not a tag", _TAG_FIX)
    return TAG_NAMES[tag_name(value)]


def _as_location(value: Any) -> str | None:
    # The document-level metric would take "Pond" and "pond." for two locations.
    # None becomes "none", which is read as a mark below.
    span = clean_location(re.sub(r"(?<=\w)\.$", "", str(value).strip().lower()))
    mark = mark_meant_by(span, empty=UNKNOWN)
    if not (mark or isinstance(value, str)):
        raise bad_track(f"{quote(value)} is not a location", "Give the span's text, or ?")
    return mark or span or None
