"""The effect of a corpus: how a system's score changes with its test data or its training data."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, combinations
from typing import NamedTuple

from ..core.errors import counted, listing
from ..core.gold import Gold
from ..render.table import Figure
from ..scoring.resampling import FEWEST_UNITS
from ..systems.pairing import paired, shared_ids, unpaired
from ..systems.rows import THE_TESTED, Row
from ..systems.system import System
from .board import Board
from .columns import Column


class Shift(NamedTuple):
    """A further column: one of the board's, less the same metric on an earlier gold."""

    column: Column
    base: Column


class Line(NamedTuple):
    """A row's figures, and then its shifts. With a `base`, they are its gains over that row."""

    row: Row
    base: Row | None
    figures: Sequence[Figure]


@dataclass(frozen=True)
class Effects:
    board: Board

    def __bool__(self) -> bool:
        return bool(self.shifts or self._bases)

    @cached_property
    def shifts(self) -> list[Shift]:
        """Each gold is set against the first that shares documents and a tested system with it."""
        board, bases = self.board, dict[int, int]()
        for base, place in combinations(range(len(board.golds)), 2):
            is_on_both = any(_is_tested(row.cells[base], row.cells[place]) for row in board.rows)
            golds = [board.golds[base], board.golds[place]]
            is_one_split = len({gold.split for gold in golds} - {None}) <= 1
            if is_on_both and is_one_split and shared_ids(golds):
                bases.setdefault(place, base)
        columns = {(column.place, column.metric): column for column in board.columns}
        return [
            Shift(column, earlier)
            for column in board.columns
            if (earlier := columns.get((bases.get(column.place, -1), column.metric)))
        ]

    def lines(self, figures: Sequence[Sequence[Figure]]) -> Iterator[Line]:
        """The board's rows with these figures. After a system's rows come their differences."""
        rows, gains = self.board.rows, []
        shifted = self._shifted
        for index, row in enumerate(rows):
            yield Line(row, None, [*figures[index], *shifted[row]])
            if base := self._bases.get(row):
                untested = map(_difference, shifted[row], shifted[base])
                gains.append(Line(row, base, [*self._gains[row], *untested]))
            if index + 1 == len(rows) or rows[index + 1].name != row.name:
                yield from gains
                gains = []

    def notes(self) -> Iterator[str]:
        if not self:
            return
        directions = [f"{later.label} less {base.label}" for base, later in self._gold_pairs]
        if directions:
            yield f"A Δ column is {', or '.join(directions)}."
        yield "Each Δ is paired, and has its 95% interval and uncorrected p."
        tested = chain(*self._shifted.values(), *self._gains.values())
        if any(figure.p is not None and not figure.interval for figure in tested):
            yield f"A Δ has no interval if fewer than {FEWEST_UNITS} prompts or documents differ."
        retrained = [
            row.name
            for row, own in self._shifted.items()
            if row.train == THE_TESTED and any(figure.p for figure in own)
        ]
        if names := listing(dict.fromkeys(retrained), len(retrained)):
            yield f"Trained on each data set in turn, so that Δ includes that change: {names}."
        for golds in self._gold_pairs:
            if any(unpaired(golds)):
                shared = counted(len(shared_ids(golds)), "document")
                labels = " and ".join(gold.label for gold in golds)
                yield f"Between {labels}, Δ is over the {shared} that both have."

    def notices(self) -> list[str]:
        return [notice for golds in self._gold_pairs for notice in unpaired(golds)]

    @property
    def _gold_pairs(self) -> list[list[Gold]]:
        places = dict.fromkeys((base.place, column.place) for column, base in self.shifts)
        return [[self.board.golds[place] for place in pair] for pair in places]

    @cached_property
    def _bases(self) -> dict[Row, Row]:
        """For a row, the first one of the same system that learnt from other data."""
        bases: dict[Row, Row] = {}
        for base, row in combinations(self.board.rows, 2):
            is_retrained = base.name == row.name and base.train and row.train
            if is_retrained and any(map(_is_tested, base.cells, row.cells)):
                bases.setdefault(row, base)
        return bases

    @cached_property
    def _shifted(self) -> dict[Row, list[Figure]]:
        figures: dict[Row, list[Figure]] = {row: [] for row in self.board.rows}
        for place, base in dict.fromkeys((later.place, base.place) for later, base in self.shifts):
            columns = [column for column, _ in self.shifts if column.place == place]
            for row, own in figures.items():
                own += self._tested(row.cells[place], row.cells[base], columns)
        return figures

    @cached_property
    def _gains(self) -> dict[Row, list[Figure]]:
        figures: dict[Row, list[Figure]] = {row: [] for row in self._bases}
        for place in range(len(self.board.golds)):
            columns = [column for column in self.board.columns if column.place == place]
            for row, base in self._bases.items():
                figures[row] += self._tested(row.cells[place], base.cells[place], columns)
        return figures

    def _tested(
        self, system: System | None, base: System | None, columns: Sequence[Column]
    ) -> list[Figure]:
        figures = {}
        if system and base and _is_tested(system, base):
            own = [column._replace(place=0) for column in columns]
            board = self.board
            pair = Board.of(paired([system, base]), own, board.resampling, board.digits, [(0, 1)])
            for test in pair.comparisons[0].tests:
                figures[test.metric] = Figure(
                    test.difference, test.interval, is_difference=True, p=test.p
                )
        return [figures.get(column.metric, Figure(None)) for column in columns]


def _is_tested(*systems: System | None) -> bool:
    return all(system and system.seeds for system in systems)


def _difference(figure: Figure, base: Figure) -> Figure:
    if figure.value is None or base.value is None:
        return Figure(None)
    return Figure(figure.value - base.value, is_difference=True)
