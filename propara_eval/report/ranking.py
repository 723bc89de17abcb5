"""The rankings: one for each data set, split and protocol."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import combinations

from ..comparison import (
    SIGNIFICANCE,
    Comparison,
    can_be_significant,
    compare_scores,
    pairs_against,
)
from ..gold import Gold
from ..metrics.family import Family
from ..metrics.resampling import Resampler
from ..results.entries import caveats, footnote
from ..results.names import distinct_labels
from ..results.systems import Seed, System
from ..scoring import mean_score, signature_of
from ..tasks import find_task
from .comparison import figure, letter
from .scores import label_of
from .standard import chosen_metrics, figures_of
from .table import Cell, Figure, Table, count

SECTION = "Recomputed from predictions"
TIED = "≈"
TIED_NOTE = (
    f"{TIED} marks a score that cannot be told from the best recomputed one (paired test against "
    f"it with Holm's correction, p ≥ {SIGNIFICANCE})."
)
_TOO_MANY_PAIRS = (
    "No row is said to beat another: {:,} pairs need --resamples of at least {:,} for any to be "
    "significant."
)
_ORIGINS = {"run": "our run", "added": "added", "published": "published"}


@dataclass(frozen=True)
class Ranking:
    family: Family
    # The best first.
    entries: Sequence[System]
    # The first one ranks the entries.
    metrics: Sequence[str]
    references: Sequence[System]
    resampler: Resampler
    digits: int

    @property
    def gold(self) -> Gold:
        return self.entries[0].gold

    @property
    def signature(self) -> str:
        return signature_of(self.gold, *self.resampler.signature)

    @cached_property
    def against_best(self) -> Comparison:
        return self._compared(self.metrics[:1], pairs_against(0, range(len(self.entries))))

    @cached_property
    def tied(self) -> list[int]:
        """The indexes of the entries that cannot be told from the best."""
        return [test.first for test in self.against_best.tests if test.p_holm >= SIGNIFICANCE]

    def headline(self, index: int) -> Figure:
        """An entry's first score, with its interval and its mark."""
        unmarked = figure(self.against_best, index, self.metrics[0])
        return replace(unmarked, mark=TIED if index in self.tied else "")

    def for_reading(self) -> Table:
        """Only the first score has an interval, and is tested."""
        figures = figures_of(self.entries, self.metrics, self.digits)
        for index, row in enumerate(figures):
            row[0] = replace(self.headline(index), is_best=row[0].is_best)
        return self._table(figures, self.against_best.warnings)

    def as_data(self) -> Table:
        """Each row has a letter, and each score its interval and the letters of those it beats."""
        pairs = list(combinations(range(len(self.entries)), 2))
        warnings = []
        if not can_be_significant(len(pairs), self.resampler):
            warnings = [_TOO_MANY_PAIRS.format(len(pairs), round(len(pairs) / SIGNIFICANCE))]
            pairs = []
        comparison = self._compared(self.metrics, pairs)
        indexes = range(len(self.entries))
        figures = [[figure(comparison, i, metric) for metric in self.metrics] for i in indexes]
        table = self._table(figures, warnings)
        rows: list[list[Cell]] = [["", *row, "", ""] for row in table.rows]
        for index, entry in enumerate(self.entries):
            is_tied = index == 0 or index in self.tied
            tie = "" if self.headline(index).interval is None else "yes" if is_tied else "no"
            rows[index] = [letter(index), *table.rows[index], entry.label, tie]
        columns = ["row", *table.columns, "short name", "tied with the best"]
        return replace(table, columns=columns, rows=rows)

    def _compared(self, metrics: Sequence[str], pairs: Sequence[tuple[int, int]]) -> Comparison:
        systems = [entry.scores for entry in self.entries]
        return compare_scores(systems, metrics, self.resampler, pairs)

    def _table(self, figures: Sequence[Sequence[Figure]], warnings: Sequence[str]) -> Table:
        entries = self.entries
        extras: dict[str, list[Cell]] = {}
        if any(len(entry.seeds) > 1 for entry in entries):
            extras["seeds"] = [count(len(entry.seeds)) for entry in entries]
        if any(entry.cost is not None for entry in entries):
            extras["cost ($)"] = [Figure(entry.cost, digits=2) for entry in entries]
        rows: list[list[Cell]] = []
        for index, entry in enumerate(entries):
            origin = _ORIGINS[entry.records[0].origin]
            others = (cells[index] for cells in extras.values())
            rows.append([entry.name, *figures[index], entry.train, origin, *others])
        for reference in self.references:
            plain = [Figure(mean_score(reference.scores, metric)) for metric in self.metrics]
            rows.append([reference.name, *plain, "", "reference", *(Figure(None) for _ in extras)])
        labels = [label_of(metric) for metric in self.metrics]
        plot = zip(distinct_labels(entries), (row[0] for row in figures), strict=True)
        return Table(
            f"{self.gold.label}: {self.family.title}",
            ["system", *labels, "trained on", "source", *extras],
            rows,
            [*self._notes(), *warnings, f"{len(self.gold.grids)} documents. {self.signature}"],
            self.digits,
            SECTION,
            plot=[(label, first) for label, first in plot if first.interval],
            axis=labels[0],
            references=len(self.references),
        )

    def _notes(self) -> Iterator[str]:
        entries = self.entries
        yield from caveats(entries)
        yield from dict.fromkeys(f"{e.name}: {note}." for e in entries if (note := footnote(e)))
        if any(len(entry.seeds) > 1 for entry in entries):
            yield from self.against_best.notes


def rankings_of(
    entries: Sequence[System], metrics: Sequence[str], resampler: Resampler, digits: int
) -> Iterator[Ranking]:
    """One for each metric family. All the entries must have the same gold."""
    gold = entries[0].gold
    # Cached, because several families have the same reference rows.
    reference = cache(lambda name, predict: System(name, name, gold, [Seed(predict(gold), gold)]))
    for family in find_task(gold.task).families_of(gold):
        ranked = [e for e in entries if all(family.name in scores._tallies for scores in e.scores)]
        if not ranked:
            continue
        known = [metric for metric in ranked[0].scores[0] if metric.startswith(f"{family.name}.")]
        columns = [f"{family.name}.{column}" for column in family.columns]
        order = family.ranked_by
        if metrics:
            columns = chosen_metrics(gold, known, metrics)
            order = columns[:1]
        if columns:
            ranked.sort(key=partial(_scores_for_ranking, metrics=order), reverse=True)
            references = [reference(*each) for each in family.references.items()]
            yield Ranking(family, ranked, columns, references, resampler, digits)


def _scores_for_ranking(entry: System, metrics: Sequence[str]) -> list[float]:
    """A score that the system did not attempt ranks below one of 0."""
    values = (mean_score(entry.scores, metric) for metric in metrics)
    return [-1 if value is None else value for value in values]
