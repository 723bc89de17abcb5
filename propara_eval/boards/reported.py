"""A paper's own table, with its figures as printed."""

from collections.abc import Sequence

from ..data.catalog import title_of_source
from ..render.table import FLAG, NO_GROUP, Cell, Figure, Group, Table
from ..systems.reported import ReportedTable, decimals
from .scores import label_of

SECTION = "Reported in papers, not recomputed"
FLAG_NOTE = f"{FLAG} marks a quoted figure that does not follow from its paper's other figures."
INTRODUCTION = (
    "These figures are quoted as printed. Their data and protocols may differ from ours, so they "
    f"are not ranked. {FLAG_NOTE}"
)


def reported_table(table: ReportedTable) -> Table:
    rows: list[list[Cell]] = []
    notes = [table.note] if table.note else []
    for row in table.rows:
        labels, wrong = row[: table.labels], dict(table.inconsistencies(row))
        cells: list[Cell] = list(labels)
        for column, text in list(zip(table.columns, row, strict=True))[table.labels :]:
            value = None if text == "-" else float(text)
            cells.append(Figure(value, mark=FLAG if column in wrong else "", digits=decimals(text)))
            if column in wrong:
                derived = f"{wrong[column]:.{decimals(text)}f}"
                notes.append(
                    f"{FLAG} {', '.join(labels)}: {label_of(column)} works out at {derived}."
                )
        rows.append(cells)
    columns = list(map(label_of, table.columns))
    return Table(f"{table.source}, {table.title}", columns, rows, notes, section=SECTION)


def side_by_side(tables: Sequence[ReportedTable]) -> Table:
    """A paper's tables as one, for the summary. Their last label, a data set, becomes the columns.

    The figures are reversed, since papers end with the one that they rank by.
    """
    first = tables[0]
    headings = [label_of(column) for column in reversed(first.columns[first.labels :])]
    by_name: dict[str, dict[str, Sequence[Cell]]] = {}
    for table in tables:
        for row, cells in zip(table.rows, reported_table(table).rows, strict=True):
            *names, data = row[: table.labels]
            name = ", ".join(filter(None, [table.system, *names]))
            by_name.setdefault(name, {})[data] = cells[table.labels :][::-1]
    data_sets = list(dict.fromkeys(data for own in by_name.values() for data in own))
    missing = [Figure(None)] * len(headings)
    # A row that a later table repeats keeps its first name.
    names_by_figures: dict[tuple[Cell, ...], str] = {}
    for name, own in by_name.items():
        figures = tuple(cell for data in data_sets for cell in own.get(data, missing))
        names_by_figures.setdefault(figures, name)
    titles = " and ".join(table.title.partition(":")[0] for table in tables)
    return Table(
        "",
        ["system", *headings * len(data_sets)],
        [[name, *figures] for figures, name in names_by_figures.items()],
        [" ".join([f"Quoted from {titles} of {first.source}.", *(t.note for t in tables)])],
        section=f"{title_of_source(first.in_summary)} test",
        groups=[NO_GROUP, *(Group(data, data) for data in data_sets for _ in headings)],
    )
