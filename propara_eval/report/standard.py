"""The rows and columns of a benchmark's standard table: the one that its papers print."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from ..comparison import System, is_called, mean_score
from ..gold import Gold
from ..metrics.family import ColumnGroup, Family
from ..published import PublishedSystem, Quote
from ..results.reported import decimals
from ..tasks import find_task
from .scores import label_of
from .table import Figure, Group


class Row(NamedTuple):
    """A system with the scores of its seeds, or else with quoted figures."""

    name: str
    seeds: System = ()
    published: PublishedSystem | None = None
    quote: Quote | None = None

    @property
    def metrics(self) -> list[str]:
        return list(self.quote.figures if self.quote else self.seeds[0])

    def figure(self, metric: str, digits: int) -> Figure:
        if self.quote is None:
            value, deviation, *_ = mean_score(self.seeds, metric)
            is_count = isinstance(self.seeds[0].get(metric), int)
            return Figure(value, deviation=deviation, digits=0 if is_count else None)
        if printed := self.quote.figures.get(metric):
            # Padding with zeros would claim digits that the source does not give.
            return Figure(float(printed), digits=min(digits, decimals(printed)))
        return Figure(None)


class Column(NamedTuple):
    metric: str
    heading: str
    group: Group
    family: Family


def standard_columns(gold: Gold, rows: Sequence[Row]) -> list[Column]:
    """Those of each family that a row has, unless a better family takes its place."""
    present = {metric.partition(".")[0] for row in rows for metric in row.metrics}
    return [
        column
        for family in find_task(gold.task).families_of(gold)
        if family.name in present and family.superseded_by not in present
        for column in _columns_of(family)
    ]


def every_column(gold: Gold, rows: Sequence[Row]) -> list[Column]:
    """The standard columns, then one for each other metric that a row has."""
    columns = {column.metric: column for column in standard_columns(gold, rows)}
    known = dict.fromkeys(metric for row in rows for metric in row.metrics)
    for family in find_task(gold.task).families_of(gold):
        in_groups = {column.metric: column for column in _columns_of(family)}
        groups = {column.group for column in in_groups.values()}
        group = groups.pop() if len(groups) == 1 else Group(family.title.capitalize(), "")
        for metric in known:
            if metric.startswith(f"{family.name}."):
                other = Column(metric, label_of(metric), group, family)
                columns.setdefault(metric, in_groups.get(metric, other))
    return list(columns.values())


def column_called(name: str, columns: Sequence[Column]) -> Column | None:
    """The first with that metric, or else with that heading, such as Cat-1."""
    by_metric = [column for column in columns if is_called(column.metric, name)]
    by_heading = [column for column in columns if column.heading.casefold() == name.casefold()]
    return next(iter(by_metric + by_heading), None)


def figures_of(rows: Sequence[Row], columns: Sequence[Column], digits: int) -> list[list[Figure]]:
    """A list for each row. In a column of scores, those that print as the highest are the best."""
    scores = {
        f"{name}.{metric}"
        for row in rows
        for seed in row.seeds[:1]
        for name, tally in seed._tallies.items()
        for metric in tally.metrics()
    }
    scores |= {metric for row in rows if row.quote for metric in row.metrics}
    by_column = []
    for column in columns:
        figures = [row.figure(column.metric, digits) for row in rows]
        printed = [None if f.value is None else float(f.parts(digits)[0]) for f in figures]
        values = [value for value in printed if value is not None]
        if column.metric in scores and len(values) > 1:
            best = max(values)
            figures = [replace(f, is_best=p == best) for f, p in zip(figures, printed, strict=True)]
        by_column.append(figures)
    return [list(figures) for figures in zip(*by_column, strict=True)]


def _columns_of(family: Family) -> Iterator[Column]:
    plain = {name: label_of(f"{family.name}.{name}") for name in family.columns}
    default = ColumnGroup(family.title.capitalize(), "", plain)
    for title, short_title, headings in family.standard_columns or [default]:
        for name, heading in headings.items():
            yield Column(f"{family.name}.{name}", heading, Group(title, short_title), family)
