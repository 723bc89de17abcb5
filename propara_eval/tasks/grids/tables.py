"""Reading a table that has a row for each entity and step. Its first rows tell its layout."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import closing
from itertools import dropwhile
from operator import itemgetter
from typing import NamedTuple

from propara_eval.core.errors import Findings, InputError, quote
from propara_eval.data.sheet import SecondLabels, second_labels
from propara_eval.data.source import MAX_STEPS, Source, too_many_steps
from propara_eval.data.table import (
    Cells,
    Rows,
    delimiters_of,
    is_blank,
    pick,
    read_rows,
    sample_rows,
    whole_number,
)

from .sheet import GridSheet, Key, SheetRow, first_line_of, in_file_order

# How a header may name the columns that most formats have.
DOCUMENT_HEADER = r"(para(graph)?|p|process|doc(ument)?|recipe)(id)?|id"
STEP_HEADER = r"(step|s|sent(ence)?)(id|no|num(ber)?)|step"
NAME_HEADER = r"(participant|entity|ingredient)(name)?|name"

_ROWS_ABOVE_HEADER = 10
# pandas and R put row numbers in columns to the left of the data.
_MOST_INDEX_COLUMNS = 2
_LAST_RESORT_PENALTY = 0.001
# With fewer rows, values cannot show whether a column holds labels.
_FEWEST_ROWS = 3
_LABEL_NAME = re.compile(r"pred|label|action|before|after|presen|output|system|hyp|model", re.I)
_ABOUT_LABELS = re.compile(r"prob|score|conf|logit|name|id$", re.I)
# Names of columns that may hold 0 and 1 without being labels.
_BOOKKEEPING = re.compile(
    r"correct|match|seed|run|fold|epoch|split|combined|ok|parsed|valid|error|retr|flag", re.I
)

_Sample = Sequence[tuple[int, Cells]]


class LabelTest(NamedTuple):
    """Tells from a further column's cells whether it holds a second set of labels."""

    # The arguments are the further column's cells, and the cells of each scored column.
    may_be_labels: Callable[[Cells, Sequence[Cells]], bool]
    are_surely_labels: Callable[[Cells], bool]


class RowFormat(NamedTuple):
    name: str
    # What each column holds: the document, the step, the entity's key, and then the labels.
    columns: Sequence[str]
    # Whether a row's cells, in that order, are of this format.
    fits: Callable[[Cells], bool]
    # For each column, a pattern for its name in a header.
    headers: Sequence[str] = ()
    first_label_column: int = 3
    second_labels: LabelTest | None = None
    # Whether files of this format usually have further columns, so that those need no notice.
    expects_extra_columns: bool = False
    # For a format that almost any row fits. It is chosen only if no other fits as well.
    is_last_resort: bool = False
    # Returns another format if the rows fit this one only by accident, and otherwise None.
    # The rows that it is given start at the document's column.
    reconsider: Callable[[Sequence[Cells]], "RowFormat | None"] = lambda rows: None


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
    for delimiter in delimiters_of(source):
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
    other_columns, found = _second_label_columns(data, header, format, columns)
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
    candidates = _named_columns(rows, formats) or [
        (format, _columns_from(start, format))
        for format in formats
        for start in range(_MOST_INDEX_COLUMNS + 1)
    ]
    fits = []
    for format, columns in candidates:
        fitting = list(filter(format.fits, (pick(cells, columns) for cells in rows)))
        fits.append((format, columns, fitting))
        if len(fitting) == len(rows):
            break
    return max(fits, key=lambda fit: len(fit[-1]))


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


def _named_columns(
    rows: Sequence[Cells], formats: Sequence[RowFormat]
) -> list[tuple[RowFormat, tuple[int, ...]]]:
    """Find a format whose columns a header all names. The list holds one result, or none."""
    for cells in rows[:_ROWS_ABOVE_HEADER]:
        if any(whole_number(cell) is not None for cell in cells):
            continue
        names = column_names(cells)
        for format in formats:
            found = [
                [column for column, name in enumerate(names) if re.fullmatch(pattern, name)]
                for pattern in format.headers
            ]
            if found and all(len(matches) == 1 for matches in found):
                return [(format, tuple(matches[0] for matches in found))]
    return []


def column_names(cells: Cells) -> list[str]:
    """The header's cells in lower case, with letters and digits only."""
    return [re.sub(r"[\W_]", "", cell.lower()) for cell in cells]


def _second_label_columns(
    rows: Sequence[Cells], header: Cells, format: RowFormat, columns: Sequence[int]
) -> tuple[list[int], SecondLabels | None]:
    """The other columns that seem to hold labels, by their names or by their values."""
    scored, test = columns[format.first_label_column :], format.second_labels
    scored_cells = [_column(rows, column) for column in scored]
    is_sure = {}
    for column in sorted(set(range(max(map(len, [header, *rows])))) - set(columns)):
        name, cells = _title(header, column), _column(rows, column)
        if column > min(columns) and _LABEL_NAME.search(name) and not _ABOUT_LABELS.search(name):
            is_sure[column] = True
        elif _BOOKKEEPING.search(name):
            continue
        elif test and len(rows) >= _FEWEST_ROWS and test.may_be_labels(cells, scored_cells):
            is_sure[column] = test.are_surely_labels(cells)
    others = {_title(header, column): sure for column, sure in is_sure.items()}
    return list(is_sure), second_labels([_title(header, column) for column in scored], others)


def _column(rows: Sequence[Cells], column: int) -> list[str]:
    return [row[column].strip() if column < len(row) else "" for row in rows]


def _title(header: Cells, column: int) -> str:
    return pick(header, [column])[0] or f"column {column + 1}"


def read_step_rows(
    source: Source, layout: Layout, sheet: GridSheet, parse: Callable[[Cells, int], object]
) -> None:
    """Add a table's rows to the sheet, grouped by document and entity.

    `parse` turns a row's label cells and line into a label, or notes a problem and returns None.
    """
    if layout.has_extra_columns and not layout.format.expects_extra_columns:
        sheet.findings.notice(f"the columns after number {max(layout.columns) + 1} are ignored")
    with closing(read_rows(source, layout.delimiter)) as rows:
        tracks = _rows_by_track(rows, layout, sheet, parse)
    _add_tracks(sheet, layout, tracks)


def _rows_by_track(
    rows: Rows, layout: Layout, sheet: GridSheet, parse: Callable[[Cells, int], object]
) -> dict[tuple[str, ...], list[SheetRow]]:
    """A track's key is the document, the entity's number if the format has one, and its name."""
    tracks: dict[tuple[str, ...], list[SheetRow]] = defaultdict(list)
    columns, first_label = layout.columns, layout.format.first_label_column
    key_cells = itemgetter(columns[0], *columns[2:first_label])
    label_cells = itemgetter(*columns[first_label:])
    # Most rows repeat a step and a label, so each is parsed only once.
    steps: dict[str, int] = {}
    labels: dict[object, object] = {}
    for line, cells in dropwhile(lambda row: row[0] < layout.first_line, rows):
        if layout.second_labels and _has_second_labels(cells, layout):
            sheet.note_second_labels(layout.second_labels)
        if len(cells) != layout.width:
            _check_surplus(sheet.findings, cells, line, layout)
            cells = cells + [""] * (layout.width - len(cells))
        step, label = steps.get(cells[columns[1]]), labels.get(label_cells(cells))
        if step is None or label is None:
            if (step := _read_step(sheet.findings, cells, line, layout)) is None:
                continue
            label = parse(pick(cells, columns[first_label:]), line)
            steps[cells[columns[1]]], labels[label_cells(cells)] = step, label
        tracks[key_cells(cells)].append((step, label, line))
    return tracks


def _read_step(findings: Findings, cells: Cells, line: int, layout: Layout) -> int | None:
    """The row's step. None if the row holds no data, or if a problem has been noted."""
    picked = pick(cells, layout.columns)
    # Files that were joined end to end repeat their title and header among the data.
    if is_blank(cells) or any(picked == pick(row, layout.columns) for row in layout.preamble):
        return None
    step = whole_number(picked[1])
    if step is None:
        what = f"the step {quote(picked[1])} is not a whole number"
        findings.problem(line, what, _shape_of(layout))
    elif step > MAX_STEPS:
        raise too_many_steps(findings, line)
    return step


def count_steps_from_one(sheet: GridSheet) -> None:
    """Shift the steps of a sheet in which every document starts at step 0."""
    documents = sheet.rows.values()
    if not (documents and all(map(_has_step_zero, documents))):
        return
    sheet.findings.notice("its steps are numbered from 0, and are read as starting at 1")
    for tracks in documents:
        for rows in tracks.values():
            rows[:] = [(step + 1, label, line) for step, label, line in rows]
            if beyond := [line for step, _, line in rows if step > MAX_STEPS]:
                raise too_many_steps(sheet.findings, beyond[0])


def _has_step_zero(tracks: dict[Key, list[SheetRow]]) -> bool:
    return any(step == 0 for rows in tracks.values() for step, _, _ in rows)


def _has_second_labels(cells: Cells, layout: Layout) -> bool:
    """Whether it is a row of data whose second labels differ from the scored ones."""
    scored = pick(cells, layout.columns[layout.format.first_label_column :])
    return cells not in layout.preamble and pick(cells, layout.second_label_columns) != scored


def _check_surplus(findings: Findings, cells: Cells, line: int, layout: Layout) -> None:
    """Report a row that has more cells than the others.

    An unquoted comma or semicolon in a cell shifts the later cells, and the row may still look
    valid, so that is an error. Text seldom holds a tab, so between tabs the surplus is ignored.
    """
    if is_blank(cells[layout.width :]):
        return
    if layout.delimiter != "\t":
        what = f"this row has {len(cells)} cells where the others have {layout.width}"
        findings.problem(line, what, "Put quotes around a cell that holds the separator")
    elif not layout.format.expects_extra_columns:
        findings.notice("some rows have more cells than the others, and those cells are ignored")


def _add_tracks(
    sheet: GridSheet, layout: Layout, tracks: dict[tuple[str, ...], list[SheetRow]]
) -> None:
    is_numbered = layout.format.first_label_column > 3
    for key, rows in tracks.items():
        document, name = key[0].strip(), key[-1].strip()
        number = whole_number(key[1]) if is_numbered else None
        if not (document and name):
            for _, _, line in rows:
                sheet.findings.problem(line, "this row lacks a cell", _shape_of(layout))
        elif is_numbered and number is None:
            what = f"the {sheet.entity_noun} number {quote(key[1].strip())} is not a whole number"
            sheet.findings.problem(first_line_of(rows), what, _shape_of(layout))
        else:
            known = sheet.rows.setdefault(document, {}).setdefault((name, number), rows)
            if known is not rows:  # They were grouped by untrimmed cells, such as "ice" and "ice ".
                known[:] = in_file_order(known, rows)


def _shape_of(layout: Layout) -> str:
    return f"A row holds: {', '.join(layout.format.columns)}"
