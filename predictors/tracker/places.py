"""The candidate locations in a passage. Phrases that have the same normal form count as one."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from propara_eval.tasks.location.grids import ABSENT, NONE, UNKNOWN, Track
from propara_eval.tasks.location.metrics.document import normal_form
from propara_eval.tasks.location.sentences import STOP_WORDS

from ..finetuning.passages import Passage, Span

# The two sides of a step: just before its event, and just after it.
BEFORE, AFTER = 0, 1
# Locations are numbered by their index in `Places.texts`, and the unknown location comes first.
UNKNOWN_INDEX = 0
# Predicting a change raises F1 if its chance of being right is over half of F1, or about 1/3.
CHANGE_THRESHOLD = 0.33

_PHRASE = re.compile(r"[\w' -]+")


@dataclass
class Places:
    spans: list[Span]
    # UNKNOWN, then the locations known from train, then the others as the passage spells them.
    texts: list[str]
    # For each of `spans`, the index of its location in `texts`.
    location_of_span: list[int]
    _index_by_normal_form: dict[str, int]
    # How many of the locations are known from train.
    known: int

    @classmethod
    def read(cls, passage: Passage, known: Sequence[str] = ()) -> "Places":
        indexes = {_key(location): index for index, location in enumerate(known, 1)}
        places = cls([], [UNKNOWN, *known], [], indexes, len(known))
        for span in passage.spans:
            is_phrase = _PHRASE.fullmatch(span.text) and _strip_stop_words(span.text) == span.text
            if is_phrase and span.is_place:
                form = normal_form(span.text)
                if form not in places._index_by_normal_form:
                    places._index_by_normal_form[form] = len(places.texts)
                    places.texts.append(span.text)
                places.spans.append(span)
                places.location_of_span.append(places._index_by_normal_form[form])
        return places

    def labels(self, track: Track) -> list[tuple[int, int, int]]:
        """The pointer's training labels, each as (step counted from 0, side, location index).

        They cover the initial location and both sides of each event, where `find` has an index.
        """
        sides = [(0, BEFORE, track[0].before)]
        for step, (action, before, after) in enumerate(track):
            if action != NONE:
                if step > 0:  # The initial location already covers this side of the first step.
                    sides.append((step, BEFORE, before))
                sides.append((step, AFTER, after))
        labels = [(step, side, self.find(location)) for step, side, location in sides]
        return [(step, side, index) for step, side, index in labels if index is not None]

    def find(self, location: str) -> int | None:
        """The index of a gold location, or None if it is ABSENT or is not a candidate.

        Stop words at either end are ignored, so "in the soil" finds "soil".
        """
        if location == ABSENT:
            return None
        if location == UNKNOWN:
            return UNKNOWN_INDEX
        return self._index_by_normal_form.get(_key(location))


def commonest_locations(tracks: Iterable[Track], count: int) -> list[str]:
    """The locations that the most events lead to, each in its commonest spelling."""
    reached = Counter(after for track in tracks for action, _, after in track if action != NONE)
    spellings: dict[str, str] = {}
    totals: Counter[str] = Counter()
    for location, events in reached.most_common():
        if location not in (ABSENT, UNKNOWN):
            totals[spellings.setdefault(_key(location), location)] += events
    return [location for location, _ in totals.most_common(count)]


def _key(location: str) -> str:
    return normal_form(_strip_stop_words(location.lower()))


def _strip_stop_words(phrase: str) -> str:
    words = phrase.split()
    kept = [index for index, word in enumerate(words) if word not in STOP_WORDS]
    return " ".join(words[kept[0] : kept[-1] + 1]) if kept else ""
