"""The columns of a benchmark's tables, and what users call them."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ..core.errors import InputError, has_flag, listing, quote, unknown_name
from ..core.gold import Gold
from ..core.metrics import ColumnGroup, Family, without_family
from ..data.installed import find_task
from ..render.table import Group
from ..systems.system import System
from .scores import heading_of


class Column(NamedTuple):
    metric: str
    heading: str
    group: Group
    family: Family
    # The index of its gold among the table's.
    gold_index: int = 0

    @property
    def full_heading(self) -> str:
        return self.group.before(self.heading)

    @property
    def headings(self) -> list[str]:
        """Each way in which a table of ours heads it."""
        return [self.heading, self.full_heading, heading_of(self.metric)]


def standard_columns(gold: Gold, metrics: Iterable[str]) -> list[Column]:
    """The columns that papers print, for each family that has one of these metrics."""
    present = {metric.partition(".")[0] for metric in metrics}
    return [
        column
        for family in find_task(gold.task).families_of(gold)
        if family.name in present and family.superseded_by not in present
        for column in _columns_of(family)
    ]


def _every_column(gold: Gold, metrics: Sequence[str]) -> list[Column]:
    """The standard columns, then one for each of the other metrics."""
    columns = {column.metric: column for column in standard_columns(gold, metrics)}
    for family in find_task(gold.task).families_of(gold):
        in_groups = {column.metric: column for column in _columns_of(family)}
        # The other metrics go under the family's heading, if it has just one.
        groups = {column.group for column in in_groups.values()}
        group = groups.pop() if len(groups) == 1 else Group(family.title.capitalize(), "")
        for metric in metrics:
            if metric.startswith(f"{family.name}."):
                other = Column(metric, heading_of(metric), group, family)
                columns.setdefault(metric, in_groups.get(metric, other))
    return list(columns.values())


def metrics_of(systems: Iterable[System]) -> list[str]:
    return list(dict.fromkeys(metric for system in systems for metric in system.metrics))


def _called(name: str, columns: Sequence[Column]) -> list[Column]:
    """By JSON path, with or without the family; or else by a heading, such as Cat-1 or BLEU F1."""
    folded = name.casefold()
    by_path = [each for each in columns if folded in (each.metric, without_family(each.metric))]
    return by_path or [each for each in columns if folded in map(str.casefold, each.headings)]


def _called_in_one_family(name: str, columns: Sequence[Column]) -> list[Column]:
    """Where families share a name, it means the first, which is the one that papers print."""
    called = _called(name, columns)
    return [column for column in called if column.family is called[0].family]


def chosen_metrics(gold: Gold, known: Sequence[str], names: Sequence[str]) -> list[str]:
    """All of the known metrics that any of the names means."""
    columns = _every_column(gold, known)
    chosen = (column.metric for name in names for column in _called(name, columns))
    return [metric for metric in dict.fromkeys(chosen) if metric in known]


def chosen_columns(gold: Gold, known: Sequence[str], names: Sequence[str]) -> list[Column]:
    """One for each name. A name that means none, or several, is refused."""
    columns, chosen = _every_column(gold, known), {}
    for name in names:
        if not (called := _called_in_one_family(name, columns)):
            fix = "Put the systems before --metrics." if "." in name or "=" in name else ""
            short = dict.fromkeys(without_family(each.metric) for each in columns)
            raise unknown_name("metric", name, short, fix if has_flag("--metrics") else "")
        if len(called) > 1:
            paths = listing(without_family(column.metric) for column in called)
            raise InputError(f"Several metrics are called {quote(name)}. Choose from {paths}.")
        chosen[called[0].metric] = called[0]
    return list(chosen.values())


def columns_across(
    golds: Sequence[Gold], systems: Sequence[System], names: Sequence[str], *, is_brief: bool = True
) -> list[Column]:
    """For each gold in turn: those of the names that it has, or else its headline metrics.

    The golds of one benchmark get the same columns, unless a name is of a metric that some lack.
    """
    by_gold = {
        gold.key: metrics_of(system for system in systems if system.gold.key == gold.key)
        for gold in golds
    }
    columns = []
    for gold_index, gold in enumerate(golds):
        alike = [set(by_gold[other.key]) for other in golds if other.benchmark == gold.benchmark]
        common = set.intersection(*alike)
        known = [metric for metric in by_gold[gold.key] if metric in common] or by_gold[gold.key]
        gold_columns = standard_columns(gold, known)
        if names:
            shared, own = _every_column(gold, known), _every_column(gold, by_gold[gold.key])
            called = (
                column
                for name in names
                for column in _called_in_one_family(name, shared)
                or _called_in_one_family(name, own)
            )
            gold_columns = list({column.metric: column for column in called}.values())
        elif is_brief:
            gold_columns = [each for each in gold_columns if each.metric == each.family.headline]
        columns += [column._replace(gold_index=gold_index) for column in gold_columns]
    return columns


def paper_columns(
    golds: Sequence[Gold], systems: Sequence[System], names: Sequence[str]
) -> list[Column]:
    """By default, one gold gets its standard columns, and several get their headlines."""
    if len(golds) == 1:
        known = metrics_of(systems)
        return chosen_columns(golds[0], known, names) or standard_columns(golds[0], known)
    for name in names:
        if not columns_across(golds, systems, [name]):
            known = [without_family(metric) for metric in metrics_of(systems)]
            fix = "Only the metrics of these data sets can be shown."
            raise unknown_name("metric", name, dict.fromkeys(known), fix)
    chosen, headlines = columns_across(golds, systems, names), columns_across(golds, systems, ())
    # A data set that has none of the named metrics keeps its headlines.
    named = {column.gold_index for column in chosen}
    columns = [*chosen, *(column for column in headlines if column.gold_index not in named)]
    return sorted(columns, key=lambda column: column.gold_index)


def _columns_of(family: Family) -> Iterator[Column]:
    plain = {name: heading_of(f"{family.name}.{name}") for name in family.columns}
    default = ColumnGroup(family.title.capitalize(), "", plain)
    for title, short_title, headings in family.standard_columns or [default]:
        for name, heading in headings.items():
            yield Column(f"{family.name}.{name}", heading, Group(title, short_title), family)
