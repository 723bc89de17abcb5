"""A file's rows of locations."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import pairwise

from propara_eval.core.documents import fold_id
from propara_eval.core.errors import counted, quote
from propara_eval.data.source import MAX_STEPS, too_many_steps
from propara_eval.tasks.grids.sheet import GridSheet, SheetRow, label_of

from .grids import (
    ABSENT,
    CREATE,
    NONE,
    NULL_FIX,
    UNKNOWN,
    Change,
    LocationGrid,
    Track,
    change_between,
    clean_location,
)

LOCATION_FIX = "Write a place, ? for unknown or - for absent"
_ABSENCES = (ABSENT, "null")


class FormatName(StrEnum):
    ACTION = "action"
    SENTENCE = "sentence"
    GRIDS = "grids"
    GRID_TSV = "grid-tsv"
    GRID_CSV = "grid-csv"
    TAGS = "tags"


@dataclass(eq=False, repr=False)
class LocationSheet(GridSheet):
    document_noun = "paragraph"
    entity_noun = "participant"
    grid_class = LocationGrid

    # Each way in which absence is written, with the first line that has it.
    absences: dict[str | None, int | None] = field(default_factory=dict)
    # The events that decoding its tags left out.
    dropped: int = 0

    def see(self, locations: Iterable[object], line: int | None) -> None:
        for location in locations:
            if location is None or (isinstance(location, str) and location in _ABSENCES):
                self.absences.setdefault(location, line)

    def report_doubts(self) -> None:
        """A file that writes absence as `-` most likely means something else by `null`."""
        if ABSENT in self.absences and None in self.absences:
            what = "it has null (None) beside -, so null may not mean absent"
            self.findings.problem(self.absences[None], what, NULL_FIX)
        if ABSENT in self.absences and "null" in self.absences:
            what = (
                "it has null beside -. Both are read as absent, as the official scorers read them"
            )
            self.findings.notice(f"{what}. {NULL_FIX}", self.absences["null"])
        if self.dropped:
            # A run reads its predictor's documents one at a time.
            where = f" of paragraph {next(iter(self.rows))}" if len(self.rows) == 1 else ""
            events = counted(self.dropped, "event") + where
            self.findings.notice(f"left out {events} that the other tags make impossible")

    def first_line(self, location: str, document: str | None = None) -> int | None:
        """The first that has this location, in one document or in any."""
        lines = (
            line
            for id, tracks in self.rows.items()
            if document is None or fold_id(document) == fold_id(id)
            for rows in tracks.values()
            for _, change, line in rows
            if line and change and location in change[1:]
        )
        return min(lines, default=None)

    def add_states(
        self, document: str, name: str, states: Sequence[tuple[str | None, int | None]]
    ) -> None:
        """Add a track given as (location, line) pairs: before step 1, then after each step."""
        if len(states) > MAX_STEPS + 1:
            _, last_line = states[-1]
            raise too_many_steps(self.findings, last_line)
        for state, line in states:
            self.see([state], line)
        cleaned = [(ABSENT if s is None else clean_location(s), line) for s, line in states]
        for index, (state, line) in enumerate(cleaned):
            if not state:
                what = f"{quote(name)} of {quote(document)} has an empty location at state {index}"
                self.findings.problem(line, what, LOCATION_FIX)
        self.ensure_rows(document, name).extend(
            (step, change_between(before, after), line)
            for step, ((before, _), (after, line)) in enumerate(pairwise(cleaned), 1)
        )

    def entities(self, id: str, steps: int) -> list[str]:
        """A name that has two rows for every step stands for two participants."""
        entities = []
        for (name, _), rows in self.rows[id].items():
            copies = 1
            if len(rows) >= 2 * steps:
                copies = min(Counter(step for step, _, _ in rows).values())
            if copies > 1:
                notice = f"paragraph {id} lists {quote(name)} {copies} times; all are kept"
                self.findings.notice(notice)
            entities += [name] * copies
        return entities

    def fill(self, labels: list[Change | None]) -> Track:
        location = next((change.before for change in labels if change), UNKNOWN)
        track = []
        for change in labels:
            track.append(change or Change(NONE, location, location))
            location = track[-1].after
        return tuple(track)

    def pair_namesakes(self, by_step: list[list[SheetRow]]) -> list[list[SheetRow]]:
        """Order each step's rows so that every track starts where it last ended, if possible.

        ProPara's train file sorts each step's rows, so the file's order would cross the tracks.
        """
        if any(change is None for rows in by_step for _, change, _ in rows):
            return by_step
        ordered = by_step[:1]
        tracks = range(len(by_step[0]))
        has_existed = set()
        for rows in by_step[1:]:
            last = [change for _, change, _ in ordered[-1]]
            has_existed |= {track for track in tracks if last[track].before != ABSENT}
            # A creation should go to a track that has not existed yet. So creations are handed
            # out first, and destroyed tracks choose last.
            starting_at: dict[str, deque[SheetRow]] = defaultdict(deque)
            for row in sorted(rows, key=lambda row: label_of(row).action != CREATE):
                starting_at[label_of(row).before].append(row)
            destroyed = {track for track in has_existed if last[track].after == ABSENT}
            taken = {}
            for track in sorted(tracks, key=destroyed.__contains__):
                if not starting_at[last[track].after]:
                    return by_step
                taken[track] = starting_at[last[track].after].popleft()
            ordered.append([taken[track] for track in tracks])
        return ordered
