"""Papers' own tables as printed, and the arithmetic that shows which figures do not add up."""

from collections import ChainMap
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar

from ..core.files import read_versioned
from ..core.gold import Gold
from ..core.metrics import Derivation, without_family
from ..data.catalog import title_of_source
from ..render.table import DOUBTED, NO_GROUP, Cell, Figure, Group, Table
from ..systems.published import STORE, PublishedSystem, Quote
from .scores import all_families, heading_of

FORMAT_VERSION = 1

# A printed figure is doubted only if it is at least this far from the derived value.
_LEAST_GAP = 0.05

SECTION = "Reported in papers, not recomputed"
DOUBTED_NOTE = (
    f"{DOUBTED} marks a quoted figure that does not follow from its paper's other figures."
)
INTRODUCTION = (
    "These figures are quoted as printed. Their data and protocols may differ from ours, so they "
    f"are not ranked. {DOUBTED_NOTE}"
)

# By metric, the value that other figures imply, where that is not the printed one.
Doubts = Mapping[str, float]


@dataclass(frozen=True)
class ReportedTable:
    # A misspelt key in a paper's file is refused, and not ignored.
    __pydantic_config__: ClassVar = {"extra": "forbid"}

    title: str
    datasets: Sequence[str]
    # How many of the first columns hold text. The rest hold figures as printed, or "-".
    # A paper's file calls it `labels`.
    text_columns: int = field(metadata={"alias": "labels"})
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    # The paper, which its file names once for all its tables.
    source: str = ""
    note: str = ""
    # The data set under which the leaderboard's summary shows it, if any.
    in_summary: str = ""
    # For a long table with one text column: the names of the only rows that the summary shows.
    summary_rows: Sequence[str] = ()
    # The system, if its rows are only variants of one.
    system: str = ""
    # Worked out on reading: for each row, the value that each doubted column should have.
    doubts: Sequence[Doubts] = ()

    def __post_init__(self) -> None:
        """Parse every figure, so that a bad one is refused on reading and not in rendering."""
        if unknown := set(self.summary_rows) - {row[0] for row in self.rows if row}:
            raise ValueError(f"no row is called {min(unknown)!r}, which summary_rows names")
        for row in self.rows:
            if len(row) != len(self.columns):
                raise ValueError(f"the row {list(row)} does not have one cell for each column")
            for text in self.figures_in(row).values():
                _rounding_range(text)
            try:
                _doubts_in(self.figures_in(row), _derivations())
            except ZeroDivisionError:
                raise ValueError(f"the counts of the row {list(row)} are 0") from None

    def figures_in(self, row: Sequence[str]) -> dict[str, str]:
        cells = zip(self.columns[self.text_columns :], row[self.text_columns :], strict=True)
        return {column: text for column, text in cells if text != "-"}


def _doubts_in(printed: Mapping[str, str], derivations: Mapping[str, Derivation]) -> Doubts:
    """The figures of a row that rounding cannot explain.

    An example is an F1 that is not the harmonic mean of the printed precision and recall.
    """
    doubts = {}
    for column, (parts, formula, parts_are_counts) in derivations.items():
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
            doubts[column] = derived
    return doubts


def doubts_about(quote: Quote) -> Doubts:
    """Each figure is checked by its own family's rules, against that family's other figures."""
    doubts = {}
    for family in all_families():
        printed = {
            without_family(metric): figure
            for metric, figure in quote.figures.items()
            if metric.startswith(f"{family.name}.")
        }
        for name, derived in _doubts_in(printed, family.derivations).items():
            doubts[f"{family.name}.{name}"] = derived
    return doubts


def quotes_as_table(systems: Sequence[PublishedSystem], gold: Gold) -> ReportedTable:
    quotes = {system.name: system.quotes[gold.label] for system in systems}
    metrics = list(dict.fromkeys(metric for quote in quotes.values() for metric in quote.figures))
    rows = [
        [name, quote.source, *(quote.figures.get(metric, "-") for metric in metrics)]
        for name, quote in quotes.items()
    ]
    columns, doubts = ["system", "quoted from", *metrics], list(map(doubts_about, quotes.values()))
    return ReportedTable(gold.label, [gold.name], 2, columns, rows, "Quoted systems", doubts=doubts)


def decimals(printed: str) -> int:
    return len(printed.partition(".")[2])


@dataclass
class _Paper:
    source: str
    tables: list[ReportedTable]


def reported_on(data_sets: Collection[str], results: Path) -> list[ReportedTable]:
    """The package's tables on any of these data sets, and all that the results folder adds.

    Of a paper that both have, the folder's file is used.
    """
    packaged = _papers_in(STORE)
    return [
        _with_doubts(replace(table, source=source), tables)
        for source, tables in (packaged | _papers_in(results / "reported")).items()
        for table in tables
        if source not in packaged or set(table.datasets) & set(data_sets)
    ]


def _papers_in(folder: Path) -> dict[str, list[ReportedTable]]:
    paths = sorted(folder.glob("*.json"))
    papers = (read_versioned(p, FORMAT_VERSION, _Paper, "See docs/leaderboard.md") for p in paths)
    return {paper.source: paper.tables for paper in papers if paper.tables}


def _with_doubts(table: ReportedTable, paper: Sequence[ReportedTable]) -> ReportedTable:
    """A row has its own doubts, and those of any row of the paper that it repeats.

    It counts as a repeat if it has two or more figures, and all are in the other row.
    """
    derivations = _derivations()
    rows_of_paper = [other.figures_in(row) for other in paper for row in other.rows]
    doubts_by_row = []
    for figures in map(table.figures_in, table.rows):
        doubts: dict[str, float] = {}
        for other in rows_of_paper:
            if len(figures) > 1 and figures.items() <= other.items():
                doubts |= _doubts_in(other, derivations)
        doubts_by_row.append({column: doubts[column] for column in figures if column in doubts})
    return replace(table, doubts=doubts_by_row)


def _derivations() -> Mapping[str, Derivation]:
    """For a paper's table, whose columns name no family.

    Where two families derive a column, the first wins, so that a new task changes no mark.
    """
    return ChainMap(*(dict(family.derivations) for family in all_families()))


def _rounding_range(printed: str) -> tuple[float, float]:
    """The lowest and the highest value that round to the printed one."""
    half_a_unit = 0.5 / 10.0 ** decimals(printed)
    return float(printed) - half_a_unit, float(printed) + half_a_unit


def reported_table(table: ReportedTable) -> Table:
    rows: list[list[Cell]] = []
    notes = [table.note] if table.note else []
    for row, doubts in zip(table.rows, table.doubts, strict=True):
        texts = row[: table.text_columns]
        cells: list[Cell] = list(texts)
        for column, text in list(zip(table.columns, row, strict=True))[table.text_columns :]:
            value, digits = None if text == "-" else float(text), decimals(text)
            cells.append(Figure(value, mark=DOUBTED if column in doubts else "", digits=digits))
            if column in doubts:
                implied = f"{heading_of(column)} works out at {doubts[column]:.{digits}f}"
                notes.append(f"{DOUBTED} {', '.join(texts)}: {implied}.")
        rows.append(cells)
    columns = list(map(heading_of, table.columns))
    return Table(f"{table.source}, {table.title}", columns, rows, notes, section=SECTION)


def for_summary(tables: Sequence[ReportedTable]) -> Table:
    """Some of a paper's tables as one, whose title says that it is quoted."""
    first = tables[0]
    names, _, subjects = zip(*(table.title.partition(": ") for table in tables), strict=True)
    title, notes = f"Quoted from {first.source}", [table.note for table in tables if table.note]
    if len(tables) == 1 and first.text_columns == 1:
        whole = reported_table(first)
        rows = [row for row in whole.rows if row[0] in first.summary_rows] or whole.rows
        table, title = replace(whole, rows=rows), ": ".join(filter(None, [title, *subjects]))
        if len(rows) < len(whole.rows):
            notes.append(f"The details have all {len(whole.rows)} rows.")
    else:
        table, title = _side_by_side(tables), f"{title}, {' and '.join(names)}"
    section = f"{title_of_source(first.in_summary)} test"
    return replace(table, title=title, notes=[" ".join(notes)] if notes else [], section=section)


def _side_by_side(tables: Sequence[ReportedTable]) -> Table:
    """Their last text column names a data set, and each data set gets a group of columns.

    The figures are reversed, since papers end with the one that they rank by.
    """
    first = tables[0]
    headings = [heading_of(column) for column in reversed(first.columns[first.text_columns :])]
    by_name: dict[str, dict[str, Sequence[Cell]]] = {}
    for table in tables:
        for row, cells in zip(table.rows, reported_table(table).rows, strict=True):
            *names, data = row[: table.text_columns]
            name = ", ".join(filter(None, [table.system, *names]))
            by_name.setdefault(name, {})[data] = cells[table.text_columns :][::-1]
    data_sets = dict.fromkeys(data for by_data_set in by_name.values() for data in by_data_set)
    missing = [Figure(None)] * len(headings)
    # A row that a later table repeats keeps its first name.
    names_by_figures: dict[tuple[Cell, ...], str] = {}
    for name, by_data_set in by_name.items():
        figures = tuple(cell for data in data_sets for cell in by_data_set.get(data, missing))
        names_by_figures.setdefault(figures, name)
    return Table(
        "",
        ["system", *headings * len(data_sets)],
        [[name, *figures] for figures, name in names_by_figures.items()],
        groups=[NO_GROUP, *(Group(data, data) for data in data_sets for _ in headings)],
    )
