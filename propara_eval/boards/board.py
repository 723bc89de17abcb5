"""A board: systems by columns, with the tests between its rows.

`table`, `compare`, a sweep's results and the leaderboard are all choices of its rows and columns.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

from ..core.gold import Gold
from ..render.table import FLAG, Figure
from ..scoring.comparison import Comparison, compare_scores, estimate_of
from ..scoring.resampling import Pair, Resampler
from ..scoring.scores import RESAMPLES, resampler_for, signature_of_all
from ..systems.rows import Row
from ..systems.system import System, refuse_mixed_readers
from .columns import Column
from .reported import decimals, doubts_about

# From the tests in a column, a row's index and the metric, to that figure's mark.
Marking = Callable[[Comparison, int, str], str]


class Resampling(NamedTuple):
    """A command's options for intervals and tests."""

    resamples: int = RESAMPLES
    seed: int = 0
    by: str | None = None

    def of(self, gold: Gold) -> Resampler:
        return resampler_for(gold, self.resamples, self.seed, self.by)


@dataclass(frozen=True)
class Board:
    rows: Sequence[Row]
    golds: Sequence[Gold]
    columns: Sequence[Column]
    resampling: Resampling
    digits: int
    # The rows that are tested against each other, in every column.
    pairs: Sequence[Pair] = ()

    def __post_init__(self) -> None:
        refuse_mixed_readers(self.systems)

    @classmethod
    def of(
        cls,
        systems: Sequence[System],
        columns: Sequence[Column],
        resampling: Resampling,
        digits: int,
        pairs: Sequence[Pair] = (),
    ) -> Self:
        """A row for each system. All are scored on the same documents."""
        rows = list(map(Row.of, systems))
        return cls(rows, [systems[0].gold], columns, resampling, digits, pairs)

    @property
    def systems(self) -> list[System]:
        return [system for row in self.rows for system in row.systems]

    @property
    def warnings(self) -> list[str]:
        """Those of its systems, each under its row's name, and its gold's if there are several."""
        found = []
        for row in self.rows:
            for system in row.systems:
                where = f", on {system.gold.label}" if len(self.golds) > 1 else ""
                found += replace(system, label=row.label + where).warnings
        return found

    def systems_on(self, place: int) -> list[System | None]:
        return [row.cells[place] for row in self.rows]

    @cached_property
    def comparisons(self) -> list[Comparison]:
        """For each gold: the intervals and the tests in its columns."""
        return list(map(self._compared, range(len(self.golds))))

    def figures(
        self, *, intervals: bool = False, marking: Marking | None = None
    ) -> list[list[Figure]]:
        """A list for each row. Nothing is resampled unless intervals or marks are asked for."""
        by_column = []
        for column in self.columns:
            figures = self._plain_figures(column)
            if intervals:
                estimates = self.comparisons[column.place].estimates
                for index, figure in enumerate(figures):
                    *_, interval, is_resampled = estimates[index][column.metric]
                    figures[index] = replace(figure, interval=interval, is_resampled=is_resampled)
            if marking:
                comparison = self.comparisons[column.place]
                for index, figure in enumerate(figures):
                    mark = marking(comparison, index, column.metric)
                    figures[index] = replace(figure, mark=mark or figure.mark)
            by_column.append(figures)
        return [[figures[index] for figures in by_column] for index in range(len(self.rows))]

    def signatures(self, *, is_resampled: bool) -> list[str]:
        """One for each gold that a figure is scored on."""
        by_gold: dict[int, tuple[Gold, list[System]]] = {id(g): (g, []) for g in self.golds}
        for system in self.systems:
            by_gold.setdefault(id(system.gold), (system.gold, []))[1].append(system)
        return [
            signature_of_all(
                gold,
                (scores for system in systems for scores in system.scores),
                *(self.resampling.of(gold).signature if is_resampled else ()),
            )
            for gold, systems in by_gold.values()
        ]

    def same_seeds(self, place: int) -> set[Pair]:
        """The pairs that are the same trained models, tested on different golds."""
        systems = self.systems_on(place)
        both = ((pair, systems[pair[0]], systems[pair[1]]) for pair in self.pairs)
        return {pair for pair, a, b in both if a and b and a.has_the_seeds_of(b)}

    def _compared(self, place: int) -> Comparison:
        tested = {i: s for i, s in enumerate(self.systems_on(place)) if s and s.seeds}
        pairs = [(a, b) for a, b in self.pairs if a in tested and b in tested]
        return compare_scores(
            [tested[index].scores if index in tested else [] for index in range(len(self.rows))],
            [column.metric for column in self.columns if column.place == place],
            self.resampling.of(self.golds[place]),
            pairs,
            self.same_seeds(place),
        )

    def _plain_figures(self, column: Column) -> list[Figure]:
        """In a column of scores, as opposed to counts, those that print highest are the best."""
        systems = self.systems_on(column.place)
        figures = [figure_of(system, column.metric, self.digits) for system in systems]
        printed = [
            None if f.value is None or (s and s.is_reference) else float(f.parts(self.digits)[0])
            for f, s in zip(figures, systems, strict=True)
        ]
        values = [value for value in printed if value is not None]
        if len(values) < 2 or not any(s.has_score(column.metric) for s in systems if s):
            return figures
        return [replace(f, is_best=p == max(values)) for f, p in zip(figures, printed, strict=True)]


def figure_of(system: System | None, metric: str, digits: int) -> Figure:
    if system is None:
        return Figure(None)
    if system.quote is None:
        value, deviation, *_ = estimate_of(system.scores, metric)
        is_count = isinstance(system.scores[0].get(metric), int)
        return Figure(value, deviation=deviation, digits=0 if is_count else None)
    if printed := system.quote.figures.get(metric):
        # Padding with zeros would claim digits that the source does not give.
        mark = FLAG if metric in doubts_about(system.quote) else ""
        return Figure(float(printed), mark=mark, digits=min(digits, decimals(printed)))
    return Figure(None)
