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


class DeltaColumn(NamedTuple):
    """A Δ column: one of the board's columns, minus the same metric on an earlier gold."""

    column: Column
    base_index: int


class _GoldPair(NamedTuple):
    """The indexes of a gold and of its base, with the gold's columns that the base has too."""

    base: int
    later: int
    columns: Sequence[Column]


class Line(NamedTuple):
    """A printed line, for a `Row` or for the difference of two.

    It has figures for the board's columns, and then for the Δ columns. Tables call a Δ line a
    "Δ row".
    """

    row: Row
    figures: Sequence[Figure]
    # If given, this is a Δ line: its figures are those of `row` minus those of `base`.
    base: Row | None = None


@dataclass(frozen=True)
class Effects:
    """A Δ column shows the effect of the test data, and a Δ line that of the training data."""

    board: Board

    def __bool__(self) -> bool:
        return bool(self.delta_columns or self._base_rows)

    @property
    def delta_columns(self) -> list[DeltaColumn]:
        return [DeltaColumn(each, pair.base) for pair in self._gold_pairs for each in pair.columns]

    def lines(self, figures: Sequence[Sequence[Figure]]) -> Iterator[Line]:
        """Each row with these figures. The Δ lines of a system follow its last row."""
        by_row = dict(zip(self.board.rows, figures, strict=True))
        in_delta_columns = self._delta_column_figures
        for _, group in groupby(self.board.rows, key=lambda row: row.row_name):
            rows = list(group)
            for row in rows:
                yield Line(row, [*by_row[row], *in_delta_columns[row]])
            for row in rows:
                if base := self._base_rows.get(row):
                    # Where a Δ line meets a Δ column, the difference is not tested.
                    corner = map(_minus, in_delta_columns[row], in_delta_columns[base])
                    yield Line(row, [*self._delta_line_figures[row], *corner], base)

    def notes(self) -> Iterator[str]:
        if not self:
            return
        gold_pairs = map(self._golds_of, self._gold_pairs)
        if directions := [f"{later.label} minus {base.label}" for base, later in gold_pairs]:
            yield f"A Δ column is {', or '.join(directions)}."
        yield "Each Δ is paired, and has its 95% interval and uncorrected p."
        in_delta_columns = self._delta_column_figures
        differences = chain(*in_delta_columns.values(), *self._delta_line_figures.values())
        if any(figure.p is not None and not figure.interval for figure in differences):
            yield f"A Δ has no interval if fewer than {FEWEST_UNITS} topics or documents differ."
        with_a_delta = [row for row in self.board.rows if any(f.p for f in in_delta_columns[row])]
        if names := _names_of([row for row in with_a_delta if row.train == THE_TESTED]):
            yield (
                f"For {names}, the training data changes with the test data, so Δ mixes the "
                "effects of both."
            )
        if names := _names_of(list(filter(_has_unpaired_seeds, with_a_delta))):
            yield f"Δ is over the seeds that both data sets have: {names}."
        for pair in self._gold_pairs:
            golds = self._golds_of(pair)
            if any(unpaired_documents(golds)):
                shared = counted(len(shared_ids(golds)), "document")
                labels = " and ".join(gold.label for gold in golds)
                yield f"Between {labels}, Δ is over the {shared} that both have."
            yield from notes_on_ceilings(golds, pair.columns, self.board.digits)

    def notices(self) -> Iterator[str]:
        for pair in self._gold_pairs:
            yield from unpaired_documents(self._golds_of(pair))

    @cached_property
    def _gold_pairs(self) -> list[_GoldPair]:
        """One for each group of Δ columns."""
        board, pairs = self.board, []
        for later in range(len(board.golds)):
            if (base := self._base_of(later)) is not None:
                on_base = {column.metric for column in board.columns_on(base)}
                if columns := [each for each in board.columns_on(later) if each.metric in on_base]:
                    pairs.append(_GoldPair(base, later, columns))
        return pairs

    def _base_of(self, later: int) -> int | None:
        """The first earlier gold of the same split that shares documents and a system with it."""
        board = self.board
        for base in range(later):
            golds = [board.golds[base], board.golds[later]]
            is_one_split = len({gold.split for gold in golds if gold.split}) <= 1
            on_both = map(_both_have_predictions, board.systems_on(base), board.systems_on(later))
            if is_one_split and any(on_both) and shared_ids(golds):
                return base
        return None

    def _golds_of(self, pair: _GoldPair) -> list[Gold]:
        return [self.board.golds[pair.base], self.board.golds[pair.later]]

    @cached_property
    def _base_rows(self) -> dict[Row, Row]:
        """For a row, the first one of the same system that learnt from other data."""
        bases: dict[Row, Row] = {}
        for base, row in combinations(self.board.rows, 2):
            is_one_system = base.systems[0].row_name == row.systems[0].row_name
            is_retrained = is_one_system and base.train and row.train
            if is_retrained and any(map(_both_have_predictions, base.by_gold, row.by_gold)):
                bases.setdefault(row, base)
        return bases

    @cached_property
    def _delta_column_figures(self) -> dict[Row, list[Figure]]:
        """Each row's figures in the Δ columns."""
        figures: dict[Row, list[Figure]] = {row: [] for row in self.board.rows}
        for base, later, columns in self._gold_pairs:
            for row in figures:
                figures[row] += self._differences(row.by_gold[later], row.by_gold[base], columns)
        return figures

    @cached_property
    def _delta_line_figures(self) -> dict[Row, list[Figure]]:
        """The figures of each Δ line, in the board's own columns."""
        figures: dict[Row, list[Figure]] = {row: [] for row in self._base_rows}
        for gold_index in range(len(self.board.golds)):
            columns = self.board.columns_on(gold_index)
            for row, base in self._base_rows.items():
                figures[row] += self._differences(
                    row.by_gold[gold_index], base.by_gold[gold_index], columns
                )
        return figures

    def _differences(
        self, system: System | None, base: System | None, columns: Sequence[Column]
    ) -> list[Figure]:
        """The system's scores minus the base's, tested as `compare` tests them."""
        figures = {}
        if system and base and _both_have_predictions(system, base):
            pair_columns = [column._replace(gold_index=0) for column in columns]
            board = self.board
            pair = Board.of(
                paired([system, base]), pair_columns, board.resampling, board.digits, [(0, 1)]
            )
            for test in pair.comparisons[0].tests:
                figures[test.metric] = Figure(
                    test.difference, test.interval, is_difference=True, p=test.p
                )
        return [figures.get(column.metric, Figure(None)) for column in columns]


def _both_have_predictions(first: System | None, second: System | None) -> bool:
    """Whether we have predictions of both, and not only quoted figures."""
    return bool(first and first.seeds and second and second.seeds)


def _has_unpaired_seeds(row: Row) -> bool:
    return any(len(common_seeds(each, row.systems)) < len(each.seeds) for each in row.systems)


def _names_of(rows: Sequence[Row]) -> str:
    return listing(dict.fromkeys(row.row_name for row in rows), len(rows))


def _minus(figure: Figure, base: Figure) -> Figure:
    if figure.value is None or base.value is None:
        return Figure(None)
    return Figure(figure.value - base.value, is_difference=True)
