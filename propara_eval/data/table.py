"""Rows of cells: reading them from tabs, commas, semicolons or a workbook, and writing TSV."""

import csv
import io
import re
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from itertools import islice, repeat

from ..core.errors import InputError
from .source import MAX_BYTES, MAX_CELL, MAX_COLUMNS, Source, cell_too_long, row_too_long, too_large

Cells = list[str]
Rows = Generator[tuple[int, Cells], None, None]

DELIMITERS = ("\t", ",", ";")

_SAMPLE_ROWS = 60
_WHOLE_NUMBER = re.compile(r"\+?([0-9]{1,12})(?:[.,]0*)?")
_QUOTED = re.compile(r'"((?:[^"]|"")*+)"')
# A spreadsheet would run such a cell as a formula, unless an apostrophe stands before it. A cell
# that has apostrophes there already gets one more, so that every cell reads back as it was.
_FORMULA = re.compile(r"'*(?:[=+@]|-.)")


def read_rows(source: Source, delimiter: str, *, is_guarded: bool = False) -> Rows:
    """Yield (line, cells). The cells are not yet trimmed.

    A workbook or CSV may hold `guarded` cells. A TSV may only if its format `is_guarded`.
    """
    with closing(_raw_rows(source, delimiter)) as rows:
        if is_guarded or source.kind == "xlsx" or delimiter != "\t":
            for line, cells in rows:
                yield line, list(map(unguarded, cells)) if "'" in "".join(cells) else cells
        else:
            yield from rows


def delimiters_of(source: Source) -> tuple[str, ...]:
    """Those worth trying. A workbook reads alike under any."""
    return DELIMITERS if source.kind == "text" else DELIMITERS[:1]


def guarded(row: Sequence[object]) -> list[str]:
    """The cells, such that a spreadsheet takes none for a formula."""
    cells = ("" if cell is None else str(cell) for cell in row)
    return [f"'{cell}" if _FORMULA.match(cell) else cell for cell in cells]


def unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _raw_rows(source: Source, delimiter: str) -> Rows:
    if source.kind == "xlsx":
        return _workbook_rows(source)
    if source.has_quotes and delimiter != "\t":
        return _quoted_rows(source, delimiter)
    if source.has_quotes:
        with source.text() as lines:
            if is_quoted_tsv(lines):
                source.findings.notice("the quotes around its cells are read as CSV quoting")
                return ((n, list(map(_unquote, cells))) for n, cells in _plain_rows(source, "\t"))
    return _plain_rows(source, delimiter)


def sample_rows(source: Source, delimiter: str) -> list[tuple[int, Cells]]:
    """The first rows that are not blank."""
    if delimiter not in source.samples:
        with closing(read_rows(source, delimiter)) as rows:
            filled = ((line, cells) for line, cells in rows if not is_blank(cells))
            source.samples[delimiter] = list(islice(filled, _SAMPLE_ROWS))
    return source.samples[delimiter]


def write_tsv(rows: Iterable[Sequence[object]]) -> str:
    lines = ["\t".join(map(str, row)) + "\n" for row in rows]
    text = "".join(lines)
    if '"' in text and is_quoted_tsv(lines):
        # The text's quotes would be read back as CSV quoting. A space after each closing quote
        # prevents that, and readers trim the space.
        return text.replace('"\t', '" \t').replace('"\n', '" \n')
    return text


def write_csv(rows: Iterable[Sequence[object]], delimiter: str = ",") -> str:
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows(map(guarded, rows))
    return text.getvalue()


def pick(cells: Cells, columns: Sequence[int]) -> Cells:
    """The trimmed cells of some columns. A column that the row lacks is empty."""
    return [cells[column].strip() if column < len(cells) else "" for column in columns]


def whole_number(cell: str) -> int | None:
    """Read `3`, and the `3.0` that a spreadsheet makes of it."""
    match = _WHOLE_NUMBER.fullmatch(cell.strip())
    return int(match[1]) if match else None


def is_blank(cells: Cells) -> bool:
    return not "".join(cells).strip()


def is_quoted_tsv(lines: Iterable[str]) -> bool:
    """Whether a CSV writer added the quotes, as spreadsheets and pandas do even between tabs.

    In plain TSV, quotes are part of the text. A CSV writer puts quotes around whole cells: either
    around every text cell, or only around the cells that contain a quote or a separator.
    """
    quoted_if_needed = all_text_quoted = True
    for line in lines:
        if not all_text_quoted and '"' not in line:
            continue
        cells = line.rstrip("\n").split("\t")
        for cell in cells:
            if '"' not in cell:
                is_title = len(cells) < 3
                all_text_quoted &= is_title or not cell.strip() or whole_number(cell) is not None
            elif _QUOTED.fullmatch(cell):
                quoted_if_needed &= any(mark in cell[1:-1] for mark in '",;')
            else:
                return False
        if not (quoted_if_needed or all_text_quoted):
            return False
    return True


def _unquote(cell: str) -> str:
    return cell.rstrip("\n")[1:-1].replace('""', '"') if cell.startswith('"') else cell


def _check_lengths(source: Source, line: int, cells: Cells) -> None:
    if len(cells) > MAX_COLUMNS:
        raise row_too_long(source.findings, line)
    if any(len(cell) > MAX_CELL and len(cell.rstrip("\n")) > MAX_CELL for cell in cells):
        raise cell_too_long(source.findings, line)


def _plain_rows(source: Source, delimiter: str) -> Rows:
    with source.text() as lines:
        rows = enumerate(map(str.split, lines, repeat(delimiter)), 1)
        if not source.has_long_lines:
            yield from rows  # Short lines need no length check.
            return
        for line, cells in rows:
            _check_lengths(source, line, cells)
            yield line, cells


def _quoted_rows(source: Source, delimiter: str) -> Rows:
    with source.text() as lines:
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        start = 1
        try:
            for cells in reader:
                _check_lengths(source, start, cells)
                yield start, cells
                start = reader.line_num + 1
        except csv.Error:
            raise cell_too_long(source.findings, start) from None


def _workbook_rows(source: Source) -> Rows:
    import warnings
    import zipfile

    import openpyxl

    findings = source.findings
    try:
        members = zipfile.ZipFile(source.stream).infolist()
        if sum(member.file_size for member in members) > MAX_BYTES:
            raise too_large(findings, MAX_BYTES)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles, which are not read
            book = openpyxl.load_workbook(source.stream, read_only=True, data_only=True)
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # the stored size may be wrong
        filled = [s for s in book.worksheets if any(map(any, islice(s.values, 1_000)))]
        if len(filled) > 1:
            findings.notice(f"of its {len(filled)} sheets, only {filled[0].title!r} is read")
        if not filled:
            return
        for number, values in enumerate(filled[0].values, 1):
            cells = ["" if value is None else str(value) for value in values[:MAX_COLUMNS]]
            _check_lengths(source, number, cells)
            yield number, cells
    except InputError:
        raise
    except Exception as error:  # openpyxl lets its zip and XML parsers' many errors through
        what = f"it is not a readable .xlsx workbook ({type(error).__name__})"
        raise findings.refuse(
            None, what, "Unpack it if it is an archive, or save it again"
        ) from None
