"""The effect of a corpus: how a system's score changes with its test data, or its training data."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, combinations, groupby
from typing import NamedTuple

from ..core.errors import counted, listing
from ..core.gold import Gold
from ..data.subsets import shared_ids
from ..render.table import Figure
from ..scoring.resampling import FEWEST_UNITS
from ..systems.pairing import common_seeds, paired, unpaired_documents
from ..systems.rows import THE_TESTED, Row
from ..systems.system import System
from .board import Board, notes_on_ceilings
from .columns import Column


class Shift(NamedTuple):
    """A Δ column: one of the board's columns, minus the same metric on an earlier gold."""

    column: Column
    base: Column


class Line(NamedTuple):
    """A line of the table: figures for the board's columns, and then for the Δ columns."""

    row: Row
    figures: Sequence[Figure]
    # If given, this is a Δ line, whose figures are the row's minus those of this one.
    base: Row | None = None


@dataclass(frozen=True)
class Effects:
    """A Δ column shows the effect of the test data, and a Δ line that of the training data."""

    board: Board

    def __bool__(self) -> bool:
        return bool(self.shifts or self._base_rows)

    @cached_property
    def shifts(self) -> list[Shift]:
        columns = {(column.place, column.metric): column for column in self.board.columns}
        return [
            Shift(columns[place, metric], columns[base, metric])
            for place, metric in columns
            if (base := self._base_places.get(place)) is not None and (base, metric) in columns
        ]

    def lines(self, figures: Sequence[Sequence[Figure]]) -> Iterator[Line]:
        """Each row with these figures. The Δ lines of a system follow its last row."""
        by_row = dict(zip(self.board.rows, figures, strict=True))
        for _, group in groupby(self.board.rows, key=lambda row: row.name):
            rows = list(group)
            for row in rows:
                yield Line(row, [*by_row[row], *self._shifted[row]])
            for row in rows:
                if base := self._base_rows.get(row):
                    # Where a Δ line meets a Δ column, the difference is not tested.
                    corner = map(_minus, self._shifted[row], self._shifted[base])
                    yield Line(row, [*self._gains[row], *corner], base)

    def notes(self) -> Iterator[str]:
        if not self:
            return
        if directions := [f"{later.label} minus {base.label}" for base, later in self._gold_pairs]:
            yield f"A Δ column is {', or '.join(directions)}."
        yield "Each Δ is paired, and has its 95% interval and uncorrected p."
        differences = chain(*self._shifted.values(), *self._gains.values())
        if any(figure.p is not None and not figure.interval for figure in differences):
            yield f"A Δ has no interval if fewer than {FEWEST_UNITS} prompts or documents differ."
        has_a_shift = [row for row, own in self._shifted.items() if any(each.p for each in own)]
        if names := _names_of([row for row in has_a_shift if row.train == THE_TESTED]):
            yield f"Trained on each data set in turn, so that Δ includes that change: {names}."
        if names := _names_of(list(filter(_has_unpaired_seeds, has_a_shift))):
            yield f"Δ is over the seeds that both data sets have: {names}."
        for base, place in self._place_pairs:
            golds = [self.board.golds[base], self.board.golds[place]]
            if any(unpaired_documents(golds)):
                shared = counted(len(shared_ids(golds)), "document")
                labels = " and ".join(gold.label for gold in golds)
                yield f"Between {labels}, Δ is over the {shared} that both have."
            yield from notes_on_ceilings(golds, self._shifted_columns(place), self.board.digits)

    def notices(self) -> list[str]:
        return [notice for golds in self._gold_pairs for notice in unpaired_documents(golds)]

    @cached_property
    def _base_places(self) -> dict[int, int]:
        """For a gold, the first earlier one that has its split, documents and a tested system."""
        board, bases = self.board, dict[int, int]()
        for base, place in combinations(range(len(board.golds)), 2):
            golds = [board.golds[base], board.golds[place]]
            is_one_split = len({gold.split for gold in golds if gold.split}) <= 1
            is_on_both = any(_are_tested(row.cells[base], row.cells[place]) for row in board.rows)
            if is_one_split and is_on_both and shared_ids(golds):
                bases.setdefault(place, base)
        return bases

    @cached_property
    def _base_rows(self) -> dict[Row, Row]:
        """For a row, the first one of the same system that learnt from other data."""
        bases: dict[Row, Row] = {}
        for base, row in combinations(self.board.rows, 2):
            is_one_system = base.systems[0].row_name == row.systems[0].row_name
            is_retrained = is_one_system and base.train and row.train
            if is_retrained and any(map(_are_tested, base.cells, row.cells)):
                bases.setdefault(row, base)
        return bases

    @property
    def _place_pairs(self) -> list[tuple[int, int]]:
        """The indexes of the earlier and the later gold, for each group of Δ columns."""
        return list(dict.fromkeys((shift.base.place, shift.column.place) for shift in self.shifts))

    @property
    def _gold_pairs(self) -> list[list[Gold]]:
        return [[self.board.golds[place] for place in pair] for pair in self._place_pairs]

    def _shifted_columns(self, place: int) -> list[Column]:
        return [shift.column for shift in self.shifts if shift.column.place == place]

    @cached_property
    def _shifted(self) -> dict[Row, list[Figure]]:
        """Each row's figures in the Δ columns."""
        figures: dict[Row, list[Figure]] = {row: [] for row in self.board.rows}
        for base, place in self._place_pairs:
            columns = self._shifted_columns(place)
            for row in figures:
                figures[row] += self._differences(row.cells[place], row.cells[base], columns)
        return figures

    @cached_property
    def _gains(self) -> dict[Row, list[Figure]]:
        """The figures of each Δ line, in the board's own columns."""
        figures: dict[Row, list[Figure]] = {row: [] for row in self._base_rows}
        for place in range(len(self.board.golds)):
            columns = [column for column in self.board.columns if column.place == place]
            for row, base in self._base_rows.items():
                figures[row] += self._differences(row.cells[place], base.cells[place], columns)
        return figures

    def _differences(
        self, system: System | None, base: System | None, columns: Sequence[Column]
    ) -> list[Figure]:
        """The system's scores minus the base's, tested as `compare` tests them."""
        figures = {}
        if system and base and _are_tested(system, base):
            own = [column._replace(place=0) for column in columns]
            board = self.board
            pair = Board.of(paired([system, base]), own, board.resampling, board.digits, [(0, 1)])
            for test in pair.comparisons[0].tests:
                figures[test.metric] = Figure(
                    test.difference, test.interval, is_difference=True, p=test.p
                )
        return [figures.get(column.metric, Figure(None)) for column in columns]


def _are_tested(first: System | None, second: System | None) -> bool:
    """Whether we have predictions of both, and not only quoted figures."""
    return bool(first and first.seeds and second and second.seeds)


def _has_unpaired_seeds(row: Row) -> bool:
    return any(len(common_seeds(each, row.systems)) < len(each.seeds) for each in row.systems)


def _names_of(rows: Sequence[Row]) -> str:
    return listing(dict.fromkeys(row.name for row in rows), len(rows))


def _minus(figure: Figure, base: Figure) -> Figure:
    if figure.value is None or base.value is None:
        return Figure(None)
    return Figure(figure.value - base.value, is_difference=True)
