"""Tables as data: records, and the CSV and JSON made of them."""

import csv
import io
from collections.abc import Sequence

from ..core.files import to_json
from ..core.paths import without_paths
from .table import Figure, Table, for_sharing

FORMAT_VERSION = 1

Record = dict[str, str | float | None]

# A spreadsheet would run text that starts with one of these as a formula.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def records(table: Table, mark_key: str = "flag") -> list[Record]:
    """A record for each row. A figure's interval, standard deviation and mark get extra keys."""
    rows = []
    for row in table.rows:
        record: Record = {}
        for column, cell in zip(table.columns, row, strict=True):
            if isinstance(cell, str):
                record[column] = cell
            else:
                record |= _fields(column, cell, table.digits, mark_key)
        rows.append(record)
    keys = dict.fromkeys(key for record in rows for key in record)
    return [{key: record.get(key) for key in keys} for record in rows]


def tables_to_json(tables: Sequence[Table]) -> str:
    stored = [
        {"section": t.section, "title": t.title, "notes": t.footer, "rows": records(t)}
        for t in map(for_sharing, tables)
    ]
    return to_json({"format_version": FORMAT_VERSION, "tables": stored})


def to_csv(tables: Sequence[Table]) -> str:
    rows = [
        {"section": t.section, "table": t.title} | record for t in tables for record in records(t)
    ]
    return records_to_csv(rows)


def records_to_csv(rows: Sequence[Record]) -> str:
    keys = list(dict.fromkeys(key for row in rows for key in row))
    text = io.StringIO()
    cells: list[Sequence[object]] = [keys, *([row.get(key) for key in keys] for row in rows)]
    csv.writer(text).writerows(map(_safe_to_share, row) for row in cells)
    return text.getvalue()


def _fields(column: str, figure: Figure, digits: int, mark_key: str) -> Record:
    digits = digits if figure.digits is None else figure.digits
    low, high = figure.interval or (None, None)
    numbers = {"": figure.value, " low": low, " high": high, " sd": figure.deviation}
    if figure.range:
        numbers[" min"], numbers[" max"] = figure.range
    fields: Record = {column: None}
    if figure.is_resampled:
        fields |= {f"{column} low": None, f"{column} high": None}
    for suffix, number in numbers.items():
        if number is not None:
            fields[column + suffix] = round(number, digits or None)  # None makes it an int.
    if figure.p is not None:
        fields[f"{column} p"] = float(f"{figure.p:.4g}")
    if figure.is_resampled:  # Its mark names the rows that it beats, if any.
        fields[f"{column} beats"] = figure.mark
    elif figure.mark:
        fields[f"{column} {mark_key}"] = figure.mark
    return fields


def _safe_to_share(cell: object) -> object:
    cell = without_paths(cell) if isinstance(cell, str) else cell
    is_formula = isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS)
    return f"'{cell}" if is_formula else cell
