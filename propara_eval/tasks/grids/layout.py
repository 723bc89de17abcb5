"""Telling from a table's first rows which format it is, and which column holds what."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from propara_eval.core.errors import InputError
from propara_eval.data.sheet import SecondLabels
from propara_eval.data.source import Source
from propara_eval.data.table import DELIMITERS, Cells, is_blank, pick, sample_rows, whole_number

from .row_format import RowFormat, named_columns, second_label_columns

# pandas and R put row numbers in columns to the left of the data.
_MOST_INDEX_COLUMNS = 2
_LAST_RESORT_PENALTY = 0.001

_Sample = Sequence[tuple[int, Cells]]


class Layout(NamedTuple):
    format: RowFormat
    delimiter: str
    # Where each of the format's columns is in the file, counted from 0.
    columns: tuple[int, ...]
    # The line on which the data starts.
    first_line: int
    # The rows above the data, such as a title or a header.
    preamble: list[Cells]
    # The last row of the preamble if that row names the columns, and otherwise empty.
    header: Cells
    # The usual number of cells in a row.
    width: int
    # Whether most rows have something after the last column.
    has_extra_columns: bool
    # The share of the sampled rows that fit this layout.
    share: float
    # The unscored columns that seem to hold a second set of labels.
    second_label_columns: list[int]
    second_labels: SecondLabels | None


def table_fit(source: Source, formats: Sequence[RowFormat]) -> float:
    """How well the file fits the best of the formats, from 0 to 1."""
    try:
        layout = find_layout(source, formats, "")
    except InputError:
        source.findings.problems.clear()
        return 0.0
    return layout.share - (_LAST_RESORT_PENALTY if layout.format.is_last_resort else 0)


def find_layout(source: Source, formats: Sequence[RowFormat], advice: str) -> Layout:
    """Find the separator, format and columns that fit best. If none fits, refuse with `advice`."""
    layouts, refusal, is_empty = [], None, True
    for delimiter in DELIMITERS if source.kind == "text" else DELIMITERS[:1]:
        try:
            sample = sample_rows(source, delimiter)
        except InputError as error:  # Under the wrong separator, a whole line is one long cell.
            refusal = refusal or error
            source.findings.problems.clear()
            continue
        is_empty = is_empty and not sample
        if layout := _layout_of(sample, delimiter, formats):
            layouts.append(layout)
            if layout.share > 0.5:
                break
    if layouts:
        return max(layouts, key=lambda layout: layout.share)
    what = "it is empty" if is_empty else "its rows fit no format"
    raise refusal or source.findings.refuse(None, what, advice)


def _layout_of(sample: _Sample, delimiter: str, formats: Sequence[RowFormat]) -> Layout | None:
    numbered = [(line, cells) for line, cells in sample if not _is_column_numbering(cells)]
    rows = [cells for _, cells in numbered]
    format, columns, fitting = _best_fit(rows, formats)
    if not fitting:
        return None
    # A damaged first row is data to be reported, and not a title to be skipped.
    ids = {row[0] for row in fitting}
    first_line = next(line for line, cells in numbered if _is_data(pick(cells, columns), ids))
    start = columns[0]
    if real_format := format.reconsider([cells[start:] for cells in rows]):
        format, columns = real_format, _columns_from(start, real_format)

    preamble = [cells for line, cells in sample if line < first_line]
    header = _header(preamble, columns)
    usual_width = Counter(map(len, rows)).most_common(1)[0][0]
    end = max(columns) + 1
    rows_with_more = sum(not is_blank(cells[end:]) for cells in rows)
    data = [cells for line, cells in numbered if line >= first_line and cells not in preamble]
    other_columns, found = second_label_columns(data, header, format, columns)
    return Layout(
        format=format,
        delimiter=delimiter,
        columns=columns,
        first_line=first_line,
        preamble=preamble,
        header=header,
        width=max(usual_width, end),
        has_extra_columns=rows_with_more > len(rows) / 2,
        share=len(fitting) / len(sample),
        second_label_columns=other_columns,
        second_labels=found,
    )


def _best_fit(
    rows: Sequence[Cells], formats: Sequence[RowFormat]
) -> tuple[RowFormat, tuple[int, ...], list[Cells]]:
    """The format and columns that most rows fit, and those rows. A tie goes to the first."""
    candidates = named_columns(rows, formats) or [
        (format, _columns_from(start, format))
        for format in formats
        for start in range(_MOST_INDEX_COLUMNS + 1)
    ]
    best: tuple[RowFormat, tuple[int, ...], list[Cells]] = (*candidates[0], [])
    most_fitting = 0
    for format, columns in candidates:
        fitting = list(filter(format.fits, (pick(cells, columns) for cells in rows)))
        if len(fitting) > most_fitting:
            best, most_fitting = (format, columns, fitting), len(fitting)
        if most_fitting == len(rows):
            break
    return best


def _columns_from(start: int, format: RowFormat) -> tuple[int, ...]:
    return tuple(range(start, start + len(format.columns)))


def _header(preamble: list[Cells], columns: Sequence[int]) -> Cells:
    is_header = preamble and len(preamble[-1]) > max(columns)
    return preamble[-1] if is_header and not _is_column_numbering(preamble[-1]) else []


def _is_column_numbering(cells: Cells) -> bool:
    """pandas heads unnamed columns with 0, 1, 2 and so on."""
    filled = [cell.strip() for cell in cells if cell.strip()]
    return filled == [str(number) for number in range(len(filled))]


def _is_data(row: Cells, ids: Collection[str]) -> bool:
    id, step, *rest = row
    has_a_known_id = id in ids and any([step, *rest])
    has_a_step = whole_number(step) is not None and all(rest[:2])
    return has_a_known_id or has_a_step
