"""Figures as papers print them, and the arithmetic that shows which of them do not add up."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ..core.errors import InputError
from ..core.files import read_versioned
from ..core.gold import Gold
from ..core.metrics import Derivation
from ..data.task import all_tasks
from .published import STORE, PublishedSystem, Quote

FORMAT_VERSION = 1

# A printed figure is flagged only if it is at least this far from the derived value.
_LEAST_GAP = 0.05


@dataclass(frozen=True)
class ReportedTable:
    source: str
    title: str
    datasets: Sequence[str]
    # The first `labels` columns hold text. The rest hold figures as printed, or "-".
    labels: int
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    # The data set under which the leaderboard's summary shows it, if any.
    in_summary: str = ""
    # The system, if its rows are only variants of one.
    system: str = ""
    # For the rows that repeat another table's: by row and column, what follows from that table.
    inherited: Mapping[int, Mapping[str, float]] = field(default_factory=dict)

    def check_figures(self) -> None:
        """Parse every figure, so that a bad one raises on loading and not during rendering."""
        for row in self.rows:
            list(self.inconsistencies(row))
            for text in row[self.labels :]:
                if text != "-":
                    _rounding_range(text)

    def inconsistencies(self, row: Sequence[str]) -> Iterator[tuple[str, float]]:
        own = dict(inconsistencies(self.figures_in(row)))
        yield from {**self.inherited.get(self.rows.index(row), {}), **own}.items()

    def figures_in(self, row: Sequence[str]) -> dict[str, str]:
        cells = zip(self.columns[self.labels :], row[self.labels :], strict=True)
        return {column: text for column, text in cells if text != "-"}


def inconsistencies(printed: Mapping[str, str]) -> Iterator[tuple[str, float]]:
    """Yield (column, derived value) for each figure of a row that rounding cannot explain.

    An example is an F1 that is not the harmonic mean of the printed precision and recall.
    """
    for column, (parts, formula, parts_are_counts) in _derivations().items():
        if not printed.keys() >= {column, *parts}:
            continue
        derived = formula(*(float(printed[part]) for part in parts))
        derived_low = derived_high = derived
        if not parts_are_counts:
            ranges = [_rounding_range(printed[part]) for part in parts]
            derived_low = formula(*(low for low, _ in ranges))
            derived_high = formula(*(high for _, high in ranges))
        printed_low, printed_high = _rounding_range(printed[column])
        is_apart = printed_high < derived_low or printed_low > derived_high
        if is_apart and abs(derived - float(printed[column])) >= _LEAST_GAP:
            yield column, derived


def doubts_about(quote: Quote) -> dict[str, float]:
    """By metric, the value that its other figures imply, where that is not the printed one."""
    names = {metric.partition(".")[2]: metric for metric in quote.figures}
    printed = {name: quote.figures[metric] for name, metric in names.items()}
    return {names[name]: derived for name, derived in inconsistencies(printed)}


def quotes_as_table(systems: Sequence[PublishedSystem], gold: Gold) -> ReportedTable:
    quotes = {system.name: system.quotes[gold.label] for system in systems}
    metrics = list(dict.fromkeys(metric for quote in quotes.values() for metric in quote.figures))
    rows = [
        [name, quote.source, *(quote.figures.get(metric, "-") for metric in metrics)]
        for name, quote in quotes.items()
    ]
    columns = ["system", "quoted from", *(metric.partition(".")[2] for metric in metrics)]
    return ReportedTable("Quoted systems", gold.label, [gold.name], 2, columns, rows)


def decimals(printed: str) -> int:
    return len(printed.partition(".")[2])


def reported_on(data_sets: Collection[str], results: Path) -> list[ReportedTable]:
    """The package's tables on any of these data sets, and all that the folder adds."""
    packaged = {table.source for path in STORE.glob("*.json") for table in _read_paper(path)}
    tables = read_reported(results)
    return [t for t in tables if t.source not in packaged or set(t.datasets) & set(data_sets)]


def read_reported(results: Path) -> list[ReportedTable]:
    """The package's papers and the folder's. Of a paper that both have, the folder's is used."""
    paths = [*sorted(STORE.glob("*.json")), *sorted(results.glob("reported/*.json"))]
    papers = {tables[0].source: tables for tables in map(_read_paper, paths) if tables}
    return [_with_inherited(table, tables) for tables in papers.values() for table in tables]


@dataclass
class _Paper:
    source: str
    tables: list[Any]


def _read_paper(path: Path) -> list[ReportedTable]:
    paper = read_versioned(path, FORMAT_VERSION, _Paper)
    try:
        tables = [ReportedTable(paper.source, **stored) for stored in paper.tables]
        for table in tables:
            table.check_figures()
    except (TypeError, ValueError, AttributeError, ZeroDivisionError) as error:
        raise InputError(
            f"{path} has a misshapen table ({error}). See docs/leaderboard.md."
        ) from None
    return tables


def _with_inherited(table: ReportedTable, paper: Sequence[ReportedTable]) -> ReportedTable:
    """A row repeats a fuller one if that has all its figures, and they are two or more."""
    doubted = [
        (other.figures_in(row), doubts)
        for other in paper
        for row in other.rows
        if (doubts := dict(other.inconsistencies(row)))
    ]
    inherited = {
        index: {column: value for column, value in doubts.items() if column in figures}
        for index, figures in enumerate(map(table.figures_in, table.rows))
        for fuller, doubts in doubted
        if len(figures) > 1 and figures.items() <= fuller.items()
    }
    return replace(table, inherited=inherited)


def _derivations() -> dict[str, Derivation]:
    families = (family for task in all_tasks() for family in task.families)
    return {column: rule for family in families for column, rule in family.derivations.items()}


def _rounding_range(printed: str) -> tuple[float, float]:
    """The lowest and the highest value that round to the printed one."""
    half_a_unit = 0.5 / 10.0 ** decimals(printed)
    return float(printed) - half_a_unit, float(printed) + half_a_unit
