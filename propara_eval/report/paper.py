"""The table for a paper: chosen systems, in the order given, with a caption that explains it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from ..comparison import SIGNIFICANCE, Comparison, compare_scores, pairs_against, score_systems
from ..datasets.catalog import title_of
from ..errors import InputError, listing, unknown_name
from ..gold import Gold
from ..metrics.resampling import Resampler
from ..results.reported import inconsistencies
from ..results.systems import NamedSystem, row_names
from ..scoring import signature_of_all
from .standard import Column, Row, column_called, every_column, figures_of, standard_columns
from .table import NO_GROUP, Cell, Figure, Link, Table

QUOTED, SIGNIFICANT = "†", "*"
# How a tested score is marked, by whether its difference is significant.
_MARKS, _WORDS = {True: SIGNIFICANT, False: ""}, {True: "yes", False: "no"}


@dataclass(frozen=True)
class PaperTable:
    gold: Gold
    rows: Sequence[Row]
    columns: Sequence[Column]
    resampler: Resampler
    has_intervals: bool
    baseline: int | None
    digits: int

    def for_reading(self, caption: str | None, remarks: Sequence[str]) -> Table:
        comparison = self._comparison()
        rows: list[list[Cell]] = [
            [_name_cell(row), *figures]
            for row, figures in zip(self.rows, self._figures(comparison, _MARKS), strict=True)
        ]
        return Table(
            caption or f"Results on {title_of(self.gold)}",
            ["System", *(column.heading for column in self.columns)],
            rows,
            [*dict.fromkeys(self._notes(comparison)), *remarks, self._signature(comparison)],
            self.digits,
            groups=[NO_GROUP, *(column.group for column in self.columns)],
        )

    def as_data(self, remarks: Sequence[str]) -> Table:
        """It has no caption, so each row says where its figures come from."""
        comparison = self._comparison()
        about = {
            "notes": " ".join([*dict.fromkeys(self._notes(comparison)), *remarks]),
            "signature": self._signature(comparison),
        }
        rows: list[list[Cell]] = []
        for row, figures in zip(self.rows, self._figures(comparison, _WORDS), strict=True):
            source = f"quoted from {row.quote.source}" if row.quote else "recomputed"
            paper = [row.published.citation, row.published.link] if row.published else ["", ""]
            seeds = Figure(len(row.seeds) or None, digits=0)
            rows.append([row.name, *figures, seeds, source, *paper, *about.values()])
        metrics = [column.metric for column in self.columns]
        headings = ["system", *metrics, "seeds", "source", "citation", "link", *about]
        return Table("", headings, rows, digits=self.digits)

    def _comparison(self) -> Comparison | None:
        if self.baseline is None and not self.has_intervals:
            return None
        tested = [index for index, row in enumerate(self.rows) if row.seeds]
        pairs = [] if self.baseline is None else pairs_against(self.baseline, tested)
        metrics = [column.metric for column in self.columns]
        return compare_scores([row.seeds for row in self.rows], metrics, self.resampler, pairs)

    def _figures(
        self, comparison: Comparison | None, marks: Mapping[bool, str]
    ) -> list[list[Figure]]:
        figures = figures_of(self.rows, self.columns, self.digits)
        if comparison is None:
            return figures
        mark_of = {(t.first, t.metric): marks[t.p_holm < SIGNIFICANCE] for t in comparison.tests}
        for index, row in enumerate(figures):
            for position, (metric, *_) in enumerate(self.columns):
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
        if recomputed := [row.name for row in self.rows if row.published and row.seeds]:
            yield f"Recomputed from published predictions: {listing(recomputed, len(recomputed))}."
        yield from self._notes_on_quotes()
        for row in self.rows:
            if row.published and row.published.note:
                yield f"{row.name}: {row.published.note}."
        for row in self.rows:
            if filled := sum(seed._predictions.filled for seed in row.seeds):
                yield f"{row.name}: {filled:,} missing cells are taken as unchanged."
        seeded = [f"{len(r.seeds)} seeds of {r.name}" for r in self.rows if len(r.seeds) > 1]
        if seeded:
            yield f"± is the standard deviation over {listing(seeded, len(seeded))}."
        if self.has_intervals:
            yield from self.resampler.warnings or ["Brackets hold 95% confidence intervals."]
        if comparison and self.baseline is not None:
            yield (
                f"{SIGNIFICANT} Differs from {self.rows[self.baseline].name} (paired test over "
                f"{comparison.evidence}, Holm's correction in each column, p < {SIGNIFICANCE})."
            )
            tested = {test.metric for test in comparison.tests}
            if untested := [c.heading for c in self.columns if c.metric not in tested]:
                yield f"Not tested, for want of two scores: {listing(untested, len(untested))}."
            yield from comparison.warnings

    def _notes_on_quotes(self) -> Iterator[str]:
        quotes = [(row.name, row.quote) for row in self.rows if row.quote]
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
        return signature_of_all(self.gold, [s for row in self.rows for s in row.seeds], *options)


def rows_of(systems: Sequence[NamedSystem], gold: Gold, allow_missing: bool) -> list[Row]:
    names = row_names(systems)
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(
            f"Two rows would be called {repeated[0]}. Name them as NAME=FILE, or give the seeds of "
            "one system as NAME=A,B,C."
        )
    published = [system.published(gold) for system in systems]
    quotes = [each.quote_for(gold) if each else None for each in published]
    files = [[] if q else each.predictions(gold) for each, q in zip(systems, quotes, strict=True)]
    seeds = score_systems(files, gold, allow_missing)
    return list(map(Row, names, seeds, published, quotes))


def columns_of(gold: Gold, rows: Sequence[Row], names: Sequence[str]) -> list[Column]:
    """The named ones, in that order; by default, the standard ones."""
    known = every_column(gold, rows)
    chosen: dict[str, Column] = {}
    for name in names:
        column = column_called(name, known)
        if column is None:
            fix = "Put the systems before --metrics." if "." in name or "=" in name else ""
            short = dict.fromkeys(each.metric.partition(".")[2] for each in known)
            raise unknown_name("metric", name, short, fix)
        chosen[column.metric] = column
    return list(chosen.values()) or standard_columns(gold, rows)


def require_testable(baseline: Row) -> None:
    if baseline.quote:
        raise InputError(
            f"We have only quoted figures for {baseline.name}, so nothing can be tested against "
            "it. Give --against a system that has predictions."
        )


def _name_cell(row: Row) -> str:
    if row.published is None:
        return row.name
    text = f"{row.name}{QUOTED if row.quote else ''} ({row.published.citation})"
    return Link(text, row.published.link)
