"""Tables as text. Files and pipes get it plain; a terminal gets colour, and cells that wrap."""

import os
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING
from unicodedata import combining, east_asian_width

from ..core.console import printable
from ..core.mistakes import Mismatch
from .table import Cell, Figure, Table, one_line

if TYPE_CHECKING:
    from rich.table import Table as RichTable
    from rich.text import Text


def print_tables(tables: Iterable[Table], *, obeys_columns: bool = False) -> None:
    """With `obeys_columns`, output to a pipe is wrapped too if the user has set COLUMNS."""
    if not (sys.stdout.isatty() or (obeys_columns and "COLUMNS" in os.environ)):
        print(to_text(tables), end="")
        return
    from rich.console import Console

    console = Console(highlight=False, emoji=False, markup=False)
    for index, table in enumerate(tables):
        if index:
            console.print()
        if table.title:
            console.print(_rich_text(table.title, "bold"))
        if table.rows:
            console.print(_rich_grid(table))
        for note in table.footer:
            # A signature has no spaces, and must stay on one line to be copied.
            console.print(_rich_text(note, "dim"), soft_wrap=" " not in note)


def to_text(tables: Iterable[Table]) -> str:
    blocks = ([*filter(None, [table.title]), *_grid(table), *table.footer] for table in tables)
    return printable("\n\n".join("\n".join(lines) for lines in blocks)) + "\n"


def _grid(table: Table) -> list[str]:
    if not table.rows:
        return []
    columns = []
    for index, cells in enumerate(zip(table.full_headings, *table.rows, strict=True)):
        texts = [_cell(cell, table.digits) for cell in cells]
        width = max(map(_width, texts))
        pad = str.rjust if table.is_right_aligned(index) else str.ljust
        # `pad` counts characters, and `width` counts a terminal's columns.
        columns.append([pad(text, len(text) + width - _width(text)) for text in texts])
    heading, *rows = map("  ".join, zip(*columns, strict=True))
    return [line.rstrip() for line in (heading, "-" * _width(heading), *rows)]


def _cell(cell: Cell, digits: int) -> str:
    if isinstance(cell, str):
        return one_line(cell)
    return cell.number(digits) + _after_number(cell, digits)


def _after_number(figure: Figure, digits: int) -> str:
    return figure.spread(digits) + (f" {figure.mark}" if figure.mark else "")


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    # In a terminal, a combining accent takes no column and a wide East Asian character takes two.
    return sum(2 if east_asian_width(c) in "WF" else 1 for c in text if not combining(c))


def _rich_grid(table: Table) -> "RichTable":
    from rich import box
    from rich.table import Table as RichTable

    grid = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, column in enumerate(table.full_headings):
        is_right = table.is_right_aligned(index)
        # Folding, unlike the default ellipsis, never hides a digit.
        grid.add_column(
            _rich_text(column), justify="right" if is_right else "left", overflow="fold"
        )
    for row in table.rows:
        grid.add_row(*(_rich_cell(cell, table.digits) for cell in row))
    return grid


def _rich_cell(cell: Cell, digits: int) -> "Text":
    if isinstance(cell, str):
        return _rich_text(cell, "red" if isinstance(cell, Mismatch) else "")
    text = _rich_text("").append(cell.number(digits), "bold" if cell.is_best else "")
    return text.append(_after_number(cell, digits), "dim")


def _rich_text(text: str, style: str = "") -> "Text":
    from rich.text import Text

    return Text(printable(text), style)
