"""The table for a paper: chosen systems, in the order given, with a caption that explains it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from ..comparison import SIGNIFICANCE, Comparison, compare_scores, pairs_against
from ..datasets.catalog import title_of
from ..errors import InputError, listing
from ..gold import Gold
from ..metrics.resampling import Resampler
from ..results.reported import inconsistencies
from ..results.systems import System
from ..scoring import signature_of_all
from .standard import Column, figures_of
from .table import NO_GROUP, Cell, Figure, Link, Table

QUOTED, SIGNIFICANT = "†", "*"
# How a tested score is marked, by whether its difference is significant.
_MARKS, _WORDS = {True: SIGNIFICANT, False: ""}, {True: "yes", False: "no"}


@dataclass(frozen=True)
class PaperTable:
    rows: Sequence[System]
    columns: Sequence[Column]
    resampler: Resampler
    has_intervals: bool
    baseline: int | None
    digits: int

    @property
    def gold(self) -> Gold:
        return self.rows[0].gold

    @property
    def metrics(self) -> list[str]:
        return [column.metric for column in self.columns]

    def for_reading(self, caption: str | None) -> Table:
        comparison = self._comparison()
        rows: list[list[Cell]] = [
            [_name_cell(row), *figures]
            for row, figures in zip(self.rows, self._figures(comparison, _MARKS), strict=True)
        ]
        return Table(
            caption or f"Results on {title_of(self.gold)}",
            ["System", *(column.heading for column in self.columns)],
            rows,
            [*dict.fromkeys(self._notes(comparison)), self._signature(comparison)],
            self.digits,
            groups=[NO_GROUP, *(column.group for column in self.columns)],
        )

    def as_data(self, caption: str | None) -> Table:
        """It has no caption, so each row says where its figures come from."""
        comparison = self._comparison()
        about = {
            "notes": " ".join(filter(None, [*dict.fromkeys(self._notes(comparison)), caption])),
            "signature": self._signature(comparison),
        }
        rows: list[list[Cell]] = []
        for row, figures in zip(self.rows, self._figures(comparison, _WORDS), strict=True):
            source = f"quoted from {row.quote.source}" if row.quote else "recomputed"
            paper = [row.published.citation, row.published.link] if row.published else ["", ""]
            seeds = Figure(len(row.scores) or None, digits=0)
            rows.append([row.label, *figures, seeds, source, *paper, *about.values()])
        headings = ["system", *self.metrics, "seeds", "source", "citation", "link", *about]
        return Table("", headings, rows, digits=self.digits)

    def _comparison(self) -> Comparison | None:
        if self.baseline is None and not self.has_intervals:
            return None
        tested = [index for index, row in enumerate(self.rows) if row.scores]
        pairs = [] if self.baseline is None else pairs_against(self.baseline, tested)
        return compare_scores(
            [row.scores for row in self.rows], self.metrics, self.resampler, pairs
        )

    def _figures(
        self, comparison: Comparison | None, marks: Mapping[bool, str]
    ) -> list[list[Figure]]:
        figures = figures_of(self.rows, self.metrics, self.digits)
        if comparison is None:
            return figures
        mark_of = {(t.first, t.metric): marks[t.p_holm < SIGNIFICANCE] for t in comparison.tests}
        for index, row in enumerate(figures):
            for position, metric in enumerate(self.metrics):
                interval = comparison.estimates[index][metric].interval
                row[position] = replace(
                    row[position],
                    interval=interval if self.has_intervals else None,
                    mark=mark_of.get((index, metric), ""),
                )
        return figures

    def _notes(self, comparison: Comparison | None) -> Iterator[str]:
        if self.gold.selection:
            yield f"Only {len(self.gold.grids)} of its documents count."
        if self.gold.caveat:
            yield self.gold.caveat
        if recomputed := [row.label for row in self.rows if row.published and row.scores]:
            yield f"Recomputed from published predictions: {listing(recomputed, len(recomputed))}."
        yield from self._notes_on_quotes()
        for row in self.rows:
            if row.published and row.published.note:
                yield f"{row.label}: {row.published.note}."
        for row in self.rows:
            if filled := sum(seed._predictions.filled for seed in row.scores):
                yield f"{row.label}: {filled:,} missing cells are taken as unchanged."
        seeded = [f"{len(r.seeds)} seeds of {r.label}" for r in self.rows if len(r.seeds) > 1]
        if seeded:
            yield f"± is the standard deviation over {listing(seeded, len(seeded))}."
        if self.has_intervals:
            yield from self.resampler.warnings or ["Brackets hold 95% confidence intervals."]
        if comparison and self.baseline is not None:
            yield (
                f"{SIGNIFICANT} Differs from {self.rows[self.baseline].label} (paired test over "
                f"{comparison.evidence}, Holm's correction in each column, p < {SIGNIFICANCE})."
            )
            tested = {test.metric for test in comparison.tests}
            if untested := [c.heading for c in self.columns if c.metric not in tested]:
                yield f"Not tested, for want of two scores: {listing(untested, len(untested))}."
            yield from comparison.warnings
        yield from (warning for row in self.rows for warning in row.warnings)

    def _notes_on_quotes(self) -> Iterator[str]:
        quotes = [(row.label, row.quote) for row in self.rows if row.quote]
        if quotes:
            sources = dict.fromkeys(quote.source for _, quote in quotes)
            untested = "" if self.baseline is None else " or tested"
            yield f"{QUOTED} Quoted from {' and '.join(sources)}; not recomputed{untested}."
        for name, quote in quotes:
            printed = {metric.partition(".")[2]: text for metric, text in quote.figures.items()}
            derived = dict(inconsistencies(printed))
            for metric, heading, *_ in self.columns:
                if metric in quote.figures and (value := derived.get(metric.partition(".")[2])):
                    yield f"The other figures of {name} imply a {heading} of {value:.1f}."

    def _signature(self, comparison: Comparison | None) -> str:
        options = self.resampler.signature if comparison else []
        return signature_of_all(self.gold, [s for row in self.rows for s in row.scores], *options)


def require_distinct(rows: Sequence[System]) -> None:
    labels = [row.label for row in rows]
    if repeated := [label for label in labels if labels.count(label) > 1]:
        raise InputError(
            f"Two rows would be called {repeated[0]}. Name them as NAME=FILE, or give the seeds of "
            "one system as NAME=A,B,C."
        )


def require_testable(baseline: System) -> None:
    if baseline.quote:
        raise InputError(
            f"We have only quoted figures for {baseline.label}, so nothing can be tested against "
            "it. Give --against a system that has predictions."
        )


def _name_cell(row: System) -> str:
    if row.published is None:
        return row.label
    text = f"{row.label}{QUOTED if row.quote else ''} ({row.published.citation})"
    return Link(text, row.published.link)
