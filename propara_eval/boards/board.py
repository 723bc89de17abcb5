"""A board: systems by columns, with the tests between its rows.

`table`, `compare`, a sweep's results and the leaderboard are all choices of its rows and columns.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

from ..core.errors import InputError
from ..core.gold import Gold
from ..render.table import DOUBTED, Figure
from ..scoring.comparison import Comparison, compare_scores, estimate_of
from ..scoring.resampling import Pair, Resampler
from ..scoring.scores import RESAMPLES, resampler_for, score, signature_of_all
from ..systems.golds import distinct
from ..systems.rows import Row
from ..systems.system import System, golds_of, read_by_earlier_readers
from .columns import Column
from .reported import decimals, doubts_about

# It gives a figure's mark, from its column's tests, its row's index and its metric.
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
    # The pairs of rows that get a significance test, in every column.
    pairs: Sequence[Pair] = ()

    def __post_init__(self) -> None:
        if outdated := read_by_earlier_readers(self.systems):
            seed, reader, newest = outdated[0]
            raise InputError(
                f"The replies of {seed.folder or seed.predictions} were read by version {reader} "
                f"of the reply reader, and others by version {newest}, so their scores do not "
                "compare. Read each earlier run again: "
                "`propara-eval run --from RUN --out RUN --set offline=true`. Without that setting, "
                "it also asks again where it must."
            )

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
        """Its systems' warnings. Each names its row, and its gold if there are several."""
        found = []
        for row in self.rows:
            for system in row.systems:
                where = f", on {system.gold.label}" if len(self.golds) > 1 else ""
                found += system.warnings_for(row.label + where)
        return found

    def systems_on(self, gold_index: int) -> list[System | None]:
        return [row.by_gold[gold_index] for row in self.rows]

    def columns_on(self, gold_index: int) -> list[Column]:
        return [column for column in self.columns if column.gold_index == gold_index]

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
                estimates = self.comparisons[column.gold_index].estimates
                for index, figure in enumerate(figures):
                    estimate = estimates[index][column.metric]
                    figures[index] = replace(
                        figure, interval=estimate.interval, is_resampled=estimate.is_resampled
                    )
            if marking:
                comparison = self.comparisons[column.gold_index]
                for index, figure in enumerate(figures):
                    mark = marking(comparison, index, column.metric)
                    figures[index] = replace(figure, mark=mark or figure.mark)
            by_column.append(figures)
        return [[figures[index] for figures in by_column] for index in range(len(self.rows))]

    def signatures(self, *, is_resampled: bool) -> list[str]:
        """One for each gold that a figure is scored on."""
        signatures = []
        for gold in distinct([*self.golds, *golds_of(self.systems)]):
            systems = [system for system in self.systems if system.gold.key == gold.key]
            seeds = [scores for system in systems for scores in system.scores]
            options = self.resampling.of(gold).signature if is_resampled else []
            signatures.append(signature_of_all(gold, seeds, *options))
        return signatures

    def same_seeds(self, gold_index: int) -> set[Pair]:
        """The pairs that are the same trained models, tested on different golds."""
        systems = self._with_predictions_on(gold_index)
        pairs = self._pairs_on(gold_index)
        return {(a, b) for a, b in pairs if systems[a].has_the_seeds_of(systems[b])}

    def _with_predictions_on(self, gold_index: int) -> dict[int, System]:
        """By their rows' indexes, the systems that have predictions for this gold."""
        systems = enumerate(self.systems_on(gold_index))
        return {index: system for index, system in systems if system and system.seeds}

    def _pairs_on(self, gold_index: int) -> list[Pair]:
        systems = self._with_predictions_on(gold_index)
        return [(a, b) for a, b in self.pairs if a in systems and b in systems]

    def _compared(self, gold_index: int) -> Comparison:
        return compare_scores(
            [system.scores if system else [] for system in self.systems_on(gold_index)],
            [column.metric for column in self.columns_on(gold_index)],
            self.resampling.of(self.golds[gold_index]),
            self._pairs_on(gold_index),
            self.same_seeds(gold_index),
        )

    def _plain_figures(self, column: Column) -> list[Figure]:
        """Mark the highest score as rounded for print, with its ties.

        Counts and reference rows are never marked.
        """
        systems = self.systems_on(column.gold_index)
        figures = [figure_of(system, column.metric, self.digits) for system in systems]
        as_printed = {}
        for index, (system, figure) in enumerate(zip(systems, figures, strict=True)):
            is_ranked = system and not system.is_reference and system.has_score(column.metric)
            if is_ranked and figure.value is not None:
                as_printed[index] = float(figure.number(self.digits))
        if len(as_printed) < 2:
            return figures
        best = max(as_printed.values())
        return [replace(each, is_best=as_printed.get(i) == best) for i, each in enumerate(figures)]


def notes_on_ceilings(
    golds: Sequence[Gold], columns: Sequence[Column], digits: int
) -> Iterator[str]:
    """Note each metric on which the golds score differently against themselves.

    Even a perfect system would show that gap.
    """
    perfect = [score(gold.grids, gold) for gold in golds]
    for column in columns:
        ceilings = [Figure(scores.get(column.metric)).number(digits) for scores in perfect]
        if len(set(ceilings)) > 1 and all(column.metric in scores for scores in perfect):
            by_gold = (f"{n} on {gold.label}" for n, gold in zip(ceilings, golds, strict=True))
            yield f"In {column.full_heading}, the gold itself scores {' and '.join(by_gold)}."


def figure_of(system: System | None, metric: str, digits: int) -> Figure:
    if system is None:
        return Figure(None)
    if system.quote is None:
        estimate = estimate_of(system.scores, metric)
        is_count = isinstance(system.scores[0].get(metric), int)
        figure = Figure(estimate.value, deviation=estimate.deviation, range=estimate.range)
        return replace(figure, digits=0) if is_count else figure
    if printed := system.quote.figures.get(metric):
        # Padding with zeros would claim digits that the source does not give.
        mark = DOUBTED if metric in doubts_about(system.quote) else ""
        return Figure(float(printed), mark=mark, digits=min(digits, decimals(printed)))
    return Figure(None)
