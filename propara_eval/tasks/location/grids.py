"""A paragraph with the location of each participant before and after each step."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, pairwise
from operator import itemgetter
from typing import Final, NamedTuple

from propara_eval.core.documents import Document
from propara_eval.core.errors import InputError, Problem, quote

ABSENT: Final = "-"
UNKNOWN: Final = "?"
NONE: Final = "NONE"
CREATE: Final = "CREATE"
MOVE: Final = "MOVE"
DESTROY: Final = "DESTROY"
ACTIONS: Final = (NONE, CREATE, MOVE, DESTROY)

# ABSENT and UNKNOWN are called the two marks. The official scripts write them as words.
AS_WORDS = {ABSENT: "null", UNKNOWN: "unk"}
_FROM_WORDS = {word: mark for mark, word in AS_WORDS.items()}
NULL_FIX = "Write ? where the location is unknown, and - where the participant is absent"

# What R, pandas, SQL and spreadsheets write for an empty value, and what people write for absent.
EMPTY = re.compile(
    r"[<(]?(?:n/?a|na_\w+|nan|nat|null|none|nil|undefined|false|0|0\.0)[>)]?|\\n|\.|#[\w/]+[?!]?",
    re.I,
)
_OTHER_ABSENT = re.compile(r"[='\"]*[-\u2010-\u2015\u2212\uff0d]+['\"]?", re.I)
_ABSENT_IN_WORDS = re.compile(r"absent|(?:does[_ ])?not[_ -]exists?|non[_ -]?existent", re.I)
_OTHER_UNKNOWN = re.compile(r"<?unk>?|unknown|[?\uff1f]+", re.I)


class Change(NamedTuple):
    """What one step does to one participant.

    >>> Change("CREATE", "-", "cloud").after
    'cloud'
    """

    action: str
    before: str
    after: str


Track = tuple[Change, ...]


@dataclass(frozen=True, slots=True)
class LocationGrid:
    """A paragraph with one track per participant.

    >>> paragraph = Document("1", ("Rain falls on a hill.",), ("rain",))
    >>> grid = LocationGrid(paragraph, (track_from_states(["cloud", "hill"]),))
    >>> grid.tracks[0][0].action
    'MOVE'
    """

    document: Document
    tracks: tuple[Track, ...]

    def labels_as_text(self) -> str:
        # The sort keeps namesakes in their order, since predictions are paired with them in order.
        named = sorted(zip(self.document.entities, self.tracks, strict=True), key=itemgetter(0))
        lines = ["\t".join(chain((name,), *track)) for name, track in named]
        return "\n".join([self.document.id, *lines])


class Event(NamedTuple):
    """One gold event of the sentence-level metrics."""

    step: int
    participant: str | int
    action: str
    before: str
    after: str


class Annotation(NamedTuple):
    """What a paragraph's annotators marked, under the official protocol's names."""

    annotators: tuple[tuple[Event, ...], ...]
    # For each name that the events use: its participant's position, and the alias that matched.
    vocabulary: dict[str, tuple[int, str]]


def clean_location(text: str) -> str:
    """Trim a location, respell `null` and `unk`, and keep it on one line and in one cell."""
    text = text.strip()
    if not text.isprintable():
        text = re.sub(r"[\t\r\n]", " ", text)
    return _FROM_WORDS.get(text, text)


def change_between(before: str, after: str) -> Change:
    if before == after:
        return Change(NONE, before, after)
    if before == ABSENT:
        return Change(CREATE, before, after)
    return Change(DESTROY if after == ABSENT else MOVE, before, after)


def is_consistent(change: Change) -> bool:
    """Whether the action fits its locations. A move may keep its location, as in `?` to `?`."""
    action, before, after = change
    if action == MOVE:
        return ABSENT not in (before, after)
    return action == change_between(before, after).action


def track_from_states(states: Iterable[str | None]) -> Track:
    """Turn the location before step 1, then the one after each step, into a track.

    `"-"` is absent, `"?"` is unknown, and any other text is a location. None may stand for `"-"`,
    but not beside it.

    >>> for change in track_from_states(["-", "cloud", "ground"]):
    ...     print(*change)
    CREATE - cloud
    MOVE cloud ground
    """
    given, locations = [states] if isinstance(states, str) else list(states), []
    for state in given:
        if not (state is None or (isinstance(state, str) and state.strip())):
            raise bad_track(f"{quote(state)} is not a location", "Use a phrase, '?' or '-'")
        locations.append(ABSENT if state is None else clean_location(state))
    if None in given and ABSENT in given:
        raise bad_track("None stands beside -, so it may not mean absent", NULL_FIX)
    if len(locations) < 2:
        raise bad_track(
            "A track is too short",
            "Give a list of states: one before step 1, and one after each step",
        )
    return tuple(change_between(before, after) for before, after in pairwise(locations))


def states_of(track: Track) -> tuple[str, ...]:
    """The location before step 1, then the one after each step.

    >>> states_of((Change("CREATE", "-", "cloud"), Change("MOVE", "cloud", "ground")))
    ('-', 'cloud', 'ground')
    """
    return (track[0].before, *[change.after for change in track])


def bad_track(what: str, fix: str) -> InputError:
    return InputError(f"{what}. {fix}.", [Problem(None, what, fix)])


@lru_cache(maxsize=1 << 16)
def mark_meant_by(location: str, empty: str = ABSENT) -> str | None:
    """Return `-` or `?` if the location is another way to write it. `NA` gives `empty`."""
    if location in (ABSENT, UNKNOWN):
        return None
    meanings = (
        (_OTHER_ABSENT, ABSENT),
        (_ABSENT_IN_WORDS, ABSENT),
        (_OTHER_UNKNOWN, UNKNOWN),
        (EMPTY, empty),
    )
    return next((mark for pattern, mark in meanings if pattern.fullmatch(location)), None)
