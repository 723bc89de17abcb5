"""Fitting a table to an ACL page, from estimates of how wide its text is. Lengths are in points.

The estimates are for Computer Modern in an 11-point document. ACL's Times is narrower.
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby
from math import ceil
from typing import NamedTuple

from .table import Cell, Figure, Table

# 7.7 cm and 16 cm, minus a margin for error.
COLUMN_WIDTH, PAGE_WIDTH = 216.0, 450.0
# 24.7 cm, minus room for the caption.
_PAGE_HEIGHT = 640.0
# The height of a line of figures or of notes, and that of a tabular's headings and rules.
_LINE, _HEADINGS = 12.0, 60.0
# A table with at most this many figures in a row is squeezed into one column if possible.
_FEW_FIGURES = 3
# With intervals in more columns than this, p gets a line of its own.
_FEW_INTERVALS = 2
# Wrapped text gets at least the first width, and up to the second in order to keep words whole.
_NARROWEST_TEXT, _WIDEST_WORD = 56.0, 90.0
_SPREAD_EM = 8.5
_BOLD = 1.15
# The Greek letters that LaTeX has commands for.
GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"
_EMS = {
    **dict.fromkeys("il.,:;'![]|", 0.29),
    **dict.fromkeys(" fjtrs()-I", 0.4),
    **dict.fromkeys("0123456789acegoz/–*†‡§", 0.5),
    **dict.fromkeys("bdhknpquvxy", 0.56),
    **dict.fromkeys(GREEK + "≈≤≥≠“”\u2018\u2019", 0.84),
    **dict.fromkeys("MW—…→", 1.2),
}
_WIDEST_OTHER_EM = 0.84


class Style(NamedTuple):
    size: str
    em: float
    # The space on each side of a column.
    padding: int
    # Whether each bound of an interval has a line of its own.
    is_stacked: bool = False


_ROOMY, _TIGHT = Style("small", 10.0, 5), Style("footnotesize", 9.3, 3)
_STACKED = Style("footnotesize", 9.3, 2, is_stacked=True)


class Part(NamedTuple):
    """One tabular: the indexes of its columns, and the width at which its text is wrapped."""

    columns: Sequence[int]
    wrap_at: float


class Layout(NamedTuple):
    is_page_wide: bool
    style: Style
    parts: Sequence[Part]


def lay_out(table: Table) -> Layout:
    """Use one column if it fits. Else try small type, wrapped text, stacked bounds, then parts."""
    every = table.column_indexes
    has_few_figures = sum(not table.is_text(column) for column in every) <= _FEW_FIGURES
    has_one_name = sum(table.is_text(column) for column in every) == 1
    for width in (COLUMN_WIDTH, PAGE_WIDTH):
        is_page_wide = width == PAGE_WIDTH
        for style in (_ROOMY, _TIGHT):
            if _width(table, every, style, width) <= width:
                return Layout(is_page_wide, style, [Part(every, width)])
        may_wrap = is_page_wide or (has_few_figures and has_one_name)
        if may_wrap and (part := _wrapped(table, every, width)):
            return Layout(is_page_wide, _TIGHT, [part])
    if part := _wrapped(table, every, PAGE_WIDTH, _STACKED):
        return Layout(is_page_wide=True, style=_STACKED, parts=[part])
    return Layout(is_page_wide=True, style=_TIGHT, parts=list(_split(table)))


class Block(NamedTuple):
    """Some of a part's rows, under their own headings."""

    part: Part
    rows: list[int]


def paginate(table: Table, layout: Layout) -> list[list[Block]]:
    """LaTeX cannot break a table, so one that is taller than a page becomes several."""
    width = PAGE_WIDTH if layout.is_page_wide else COLUMN_WIDTH
    notes = _LINE * ceil(width_of(" ".join(table.notes), _TIGHT.em) / width)
    pages: list[list[Block]] = [[]]
    # The notes stand on the first page.
    room = _PAGE_HEIGHT - notes
    for part in layout.parts:
        pages[-1].append(Block(part, []))
        room -= _HEADINGS
        for index, row in enumerate(table.rows):
            height = _row_height(table, row, part, layout.style)
            if height > room and any(block.rows for block in pages[-1]):
                pages.append([Block(part, [])])
                room = _PAGE_HEIGHT - _HEADINGS
            pages[-1][-1].rows.append(index)
            room -= height
    return [[block for block in page if block.rows or not table.rows] for page in pages]


def _row_height(table: Table, row: Sequence[Cell], part: Part, style: Style) -> float:
    def lines(cell: Cell) -> int:
        if isinstance(cell, str):
            return max(ceil(width_of(cell, style.em) / part.wrap_at), 1)
        _, below = spreads_of(table, cell, style)
        return 1 + len(below)

    return _LINE * max(lines(row[column]) for column in part.columns) + 1


def spreads_of(table: Table, cell: Figure, style: Style) -> tuple[str, list[str]]:
    """What stands beside a figure, and the lines below it, where several columns have intervals."""
    deviation, interval, p = cell.spreads(table.digits)
    deviation = deviation.replace(" ", "")
    if style.is_stacked:
        return "", f"{deviation} {interval} {p}".split()
    if cell.range:  # Beside the figure, it would double the column's width.
        return "", [line.strip() for line in (deviation, interval, p) if line]
    if table.columns_with_intervals <= 1:
        return deviation + interval + p, []
    lines = [interval + p] if table.columns_with_intervals <= _FEW_INTERVALS else [interval, p]
    return deviation, [line.strip() for line in lines if line]


def mark_in(table: Table, column: int) -> str:
    """The widest mark that any of its figures has."""
    marks = [figure.mark for figure in table.figures_in(column)]
    return max(marks, key=lambda mark: width_of(mark, 1), default="")


def width_of(text: str, em: float) -> float:
    # A character that pdfLaTeX lacks is spelt out, as (U+4E2D).
    return em * sum(_EMS.get(c, _WIDEST_OTHER_EM if c < "\u0180" else 5) for c in text)


def heading_lines(table: Table, column: int, style: Style) -> list[str]:
    """A heading that is much wider than its figures goes on two lines."""
    return _on_lines(table.columns[column], _cells_width(table, column, style) + style.em, style)


def group_lines(title: str, span: int, style: Style) -> list[str]:
    return _on_lines(title, span * 3.4 * style.em, style)


def _on_lines(text: str, room: float, style: Style) -> list[str]:
    words = text.split()
    if len(words) < 2 or width_of(text, style.em) <= room:
        return [text]
    breaks = ([" ".join(words[:n]), " ".join(words[n:])] for n in range(1, len(words)))
    return min(breaks, key=lambda lines: max(map(len, lines)))


def _cells_width(table: Table, column: int, style: Style) -> float:
    mark = mark_in(table, column)
    return max((_cell_width(table, row[column], mark, style) for row in table.rows), default=0)


def _cell_width(table: Table, cell: Cell, mark: str, style: Style) -> float:
    if isinstance(cell, str):
        return width_of(cell, style.em)
    number = cell.number(table.digits)
    beside, below = spreads_of(table, cell, style)
    # A minus is as wide as a plus.
    number, beside, *below = (text.replace("-", "+") for text in (number, beside, *below))
    first_line = width_of(number, style.em) * (_BOLD if cell.is_best else 1)
    first_line += width_of(mark + beside, _SPREAD_EM)
    return max([first_line, *(width_of(line, _SPREAD_EM) for line in below)])


def _width(table: Table, columns: Sequence[int], style: Style, wrap_at: float) -> float:
    def column_width(column: int) -> float:
        cells = _cells_width(table, column, style)
        heading = max(width_of(line, style.em) for line in heading_lines(table, column, style))
        return max(min(cells, wrap_at) if table.is_text(column) else cells, heading)

    total = -2.0 * style.padding  # There is none at the table's edges.
    for group, members in groupby(columns, key=table.group_of):
        widths = [column_width(column) + 2 * style.padding for column in members]
        title = max(
            width_of(line, style.em) for line in group_lines(group.title, len(widths), style)
        )
        total += max(sum(widths), title + 2 * style.padding)
    return total


def _wrapped(
    table: Table, columns: Sequence[int], width: float, style: Style = _TIGHT
) -> Part | None:
    """Wrap the text as little as possible; None if the columns cannot fit."""
    narrow, wide = _narrowest_text(table, columns), width
    if _width(table, columns, style, narrow) > width:
        return None
    while wide - narrow > 1:
        middle = (narrow + wide) / 2
        if _width(table, columns, style, middle) <= width:
            narrow = middle
        else:
            wide = middle
    return Part(columns, narrow)


def _narrowest_text(table: Table, columns: Sequence[int]) -> float:
    cells = (row[column] for row in table.rows for column in columns)
    words = (word for cell in cells if isinstance(cell, str) for word in cell.split())
    # Lines after the first are indented by an em.
    widths = (width_of(word, _TIGHT.em) + _TIGHT.em + 1 for word in words)
    return max([_NARROWEST_TEXT, *(width for width in widths if width <= _WIDEST_WORD)])


def _split(table: Table) -> Iterator[Part]:
    """Parts that stand one below the other. Each repeats the leading columns of text."""
    every = table.column_indexes
    labels, rest = list(every[: table.label_columns]), list(every[table.label_columns :])
    while rest:
        # Try first the sizes that keep each group of columns together.
        group_ends = accumulate(len(list(group)) for _, group in groupby(rest, key=table.group_of))
        sizes = [*reversed(list(group_ends)), *range(len(rest), 1, -1)]
        size = next((n for n in sizes if _wrapped(table, labels + rest[:n], PAGE_WIDTH)), 1)
        columns, rest = labels + rest[:size], rest[size:]
        yield _wrapped(table, columns, PAGE_WIDTH) or Part(columns, _NARROWEST_TEXT)
