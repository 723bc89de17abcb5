"""The columns of a benchmark's tables, what users call them, and the figures in them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from ..comparison import estimate_of
from ..errors import InputError, has_flag, listing, quote, unknown_name
from ..gold import Gold
from ..metrics.family import ColumnGroup, Family
from ..results.reported import decimals
from ..results.systems import System
from ..tasks import find_task
from .scores import label_of
from .table import Figure, Group


class Column(NamedTuple):
    metric: str
    heading: str
    group: Group
    family: Family

    @property
    def headings(self) -> list[str]:
        """Each way in which a table of ours heads it."""
        return [self.heading, f"{self.group.short_title} {self.heading}", label_of(self.metric)]


def standard_columns(gold: Gold, metrics: Iterable[str]) -> list[Column]:
    """Those of each family among the metrics, unless a better family takes its place."""
    present = {metric.partition(".")[0] for metric in metrics}
    return [
        column
        for family in find_task(gold.task).families_of(gold)
        if family.name in present and family.superseded_by not in present
        for column in _columns_of(family)
    ]


def every_column(gold: Gold, metrics: Sequence[str]) -> list[Column]:
    """The standard columns, then one for each of the other metrics."""
    columns = {column.metric: column for column in standard_columns(gold, metrics)}
    for family in find_task(gold.task).families_of(gold):
        in_groups = {column.metric: column for column in _columns_of(family)}
        groups = {column.group for column in in_groups.values()}
        group = groups.pop() if len(groups) == 1 else Group(family.title.capitalize(), "")
        for metric in metrics:
            if metric.startswith(f"{family.name}."):
                other = Column(metric, label_of(metric), group, family)
                columns.setdefault(metric, in_groups.get(metric, other))
    return list(columns.values())


def metrics_of(systems: Iterable[System]) -> list[str]:
    return list(dict.fromkeys(metric for system in systems for metric in system.metrics))


def columns_called(name: str, columns: Sequence[Column]) -> list[Column]:
    """By JSON path, with or without the family; or else by a heading, such as Cat-1 or BLEU F1."""
    folded = name.casefold()
    by_path = [c for c in columns if folded in (c.metric, c.metric.partition(".")[2])]
    return by_path or [c for c in columns if folded in map(str.casefold, c.headings)]


def chosen_metrics(gold: Gold, known: Sequence[str], names: Sequence[str]) -> list[str]:
    """All of the known metrics that any of the names means."""
    columns = every_column(gold, known)
    chosen = (column.metric for name in names for column in columns_called(name, columns))
    return [metric for metric in dict.fromkeys(chosen) if metric in known]


def chosen_columns(gold: Gold, known: Sequence[str], names: Sequence[str]) -> list[Column]:
    """One for each name. Where families share a name, it means the one that papers print."""
    columns, chosen = every_column(gold, known), {}
    for name in names:
        if not (called := columns_called(name, columns)):
            fix = "Put the systems before --metrics." if "." in name or "=" in name else ""
            short = dict.fromkeys(each.metric.partition(".")[2] for each in columns)
            raise unknown_name("metric", name, short, fix if has_flag("--metrics") else "")
        first, *rivals = (column for column in called if column.family is called[0].family)
        if rivals:
            paths = listing(column.metric.partition(".")[2] for column in (first, *rivals))
            raise InputError(f"Several metrics are called {quote(name)}. Choose from {paths}.")
        chosen[first.metric] = first
    return list(chosen.values())


def figure_of(system: System, metric: str, digits: int) -> Figure:
    if system.quote is None:
        value, deviation, *_ = estimate_of(system.scores, metric)
        is_count = isinstance(system.scores[0].get(metric), int)
        return Figure(value, deviation=deviation, digits=0 if is_count else None)
    if printed := system.quote.figures.get(metric):
        # Padding with zeros would claim digits that the source does not give.
        return Figure(float(printed), digits=min(digits, decimals(printed)))
    return Figure(None)


def figures_of(rows: Sequence[System], metrics: Sequence[str], digits: int) -> list[list[Figure]]:
    """A list for each row. In a column of scores, those that print as the highest are the best."""
    scores = {
        f"{name}.{metric}"
        for row in rows
        for seed in row.scores[:1]
        for name, tally in seed._tallies.items()
        for metric in tally.metrics()
    }
    scores |= {metric for row in rows if row.quote for metric in row.metrics}
    by_column = []
    for metric in metrics:
        figures = [figure_of(row, metric, digits) for row in rows]
        printed = [None if f.value is None else float(f.parts(digits)[0]) for f in figures]
        values = [value for value in printed if value is not None]
        if metric in scores and len(values) > 1:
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
