"""Reading a table that has one row for each entity and step."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from operator import itemgetter

from propara_eval.core.errors import Findings, quote
from propara_eval.data.source import MAX_STEPS, too_many_steps
from propara_eval.data.table import Cells, is_blank, pick, whole_number

from .layout import Layout
from .sheet import GridSheet, Key, Row, first_line_of, in_file_order

_Rows = Iterable[tuple[int, Cells]]


def read_step_rows(
    rows: _Rows, layout: Layout, sheet: GridSheet, parse: Callable[[Cells, int], object]
) -> None:
    """Add a table's rows to the sheet, grouped by document and entity.

    `parse` turns a row's label cells and line into a label, or notes a problem and returns None.
    """
    findings, first_label_column = sheet.findings, layout.format.first_label_column
    if layout.second_labels:
        rows = _watch_for_second_labels(rows, layout, sheet)
    if layout.has_extra_columns and not layout.format.expects_extra_columns:
        findings.notice(f"the columns after number {max(layout.columns) + 1} are ignored")
    document_column, step_column = layout.columns[:2]
    # A track's key is the document, the entity's number if the format has one, and its name.
    key_cells = itemgetter(document_column, *layout.columns[2:first_label_column])
    label_cells = itemgetter(*layout.columns[first_label_column:])
    preamble = [pick(cells, layout.columns) for cells in layout.preamble]

    tracks: dict[tuple[str, ...], list[Row]] = defaultdict(list)
    parsed_steps: dict[str, int] = {}
    parsed_labels: dict[object, object] = {}
    usual_width, needed_width = layout.width, max(layout.columns) + 1
    for line, cells in rows:
        width = len(cells)
        if width > usual_width and line >= layout.first_line:
            _check_surplus(findings, cells, line, layout)
        # Most rows repeat a step and a label that have been parsed before, and take this shortcut.
        if width >= needed_width:
            step = parsed_steps.get(cells[step_column])
            label = parsed_labels.get(label_cells(cells))
            if step is not None and label is not None:
                tracks[key_cells(cells)].append((step, label, line))
                continue

        picked = pick(cells, layout.columns)
        # Files that were joined end to end repeat their title and header among the data.
        if line < layout.first_line or is_blank(cells) or picked in preamble:
            continue
        step_text = picked[1]
        step = whole_number(step_text)
        if step is None:
            what = f"the step {quote(step_text)} is no whole number"
            findings.problem(line, what, _shape_of(layout))
            continue
        if step > MAX_STEPS:
            raise too_many_steps(findings, line)
        cells += [""] * (needed_width - width)  # A short row is padded so that it can be indexed.
        parsed_steps[cells[step_column]] = step
        label = parse(picked[first_label_column:], line)
        if label is not None:
            parsed_labels[label_cells(cells)] = label
        tracks[key_cells(cells)].append((step, label, line))
    for key, track in tracks.items():
        _add_track(sheet, layout, key, track)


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


def _has_step_zero(tracks: dict[Key, list[Row]]) -> bool:
    return any(step == 0 for rows in tracks.values() for step, _, _ in rows)


def _watch_for_second_labels(rows: _Rows, layout: Layout, sheet: GridSheet) -> _Rows:
    """Yield the rows unchanged, and tell the sheet if the second labels differ from the scored."""
    scored = layout.columns[layout.format.first_label_column :]
    for line, cells in rows:
        is_data = line >= layout.first_line and cells not in layout.preamble
        differs = is_data and pick(cells, layout.second_label_columns) != pick(cells, scored)
        if differs:
            sheet.note_second_labels(layout.second_labels)
        yield line, cells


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


def _add_track(sheet: GridSheet, layout: Layout, key: tuple[str, ...], rows: list[Row]) -> None:
    document, name = key[0].strip(), key[-1].strip()
    is_numbered = len(key) > 2
    number_text = key[1].strip() if is_numbered else ""
    number = whole_number(number_text)
    if not (document and name):
        for _, _, line in rows:
            sheet.findings.problem(line, "this row lacks a cell", _shape_of(layout))
    elif is_numbered and number is None:
        what = f"the {sheet.entity_noun} number {quote(number_text)} is no whole number"
        sheet.findings.problem(first_line_of(rows), what, _shape_of(layout))
    else:
        # Rows were grouped by untrimmed cells, so "ice" and "ice " are only merged here.
        known = sheet.ensure_rows(document, name, number)
        known[:] = in_file_order(known, rows) if known else rows


def _shape_of(layout: Layout) -> str:
    return f"A row holds: {', '.join(layout.format.columns)}"
