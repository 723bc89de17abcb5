"""The description of a table format."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from propara_eval.data.sheet import SecondLabels, second_labels, second_labels_in
from propara_eval.data.table import Cells, pick, whole_number

# How a header may name the columns that most formats have.
DOCUMENT_HEADER = r"(para(graph)?|p|process|doc(ument)?|recipe)(id)?|id"
STEP_HEADER = r"(step|s|sent(ence)?)(id|no|num(ber)?)|step"
NAME_HEADER = r"(participant|entity|ingredient)(name)?|name"


class LabelTest(NamedTuple):
    """Tells from a further column's cells whether it holds a second set of labels."""

    # The arguments are the further column's cells, and the cells of each scored column.
    may_be_labels: Callable[[Cells, Sequence[Cells]], bool]
    are_surely_labels: Callable[[Cells], bool]


@dataclass(frozen=True)
class RowFormat:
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


_ROWS_ABOVE_HEADER = 10


def named_columns(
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


_FEWEST_ROWS = 3
_LABEL_NAME = re.compile(r"pred|label|action|before|after|presen|output|system|hyp|model", re.I)
_ABOUT_LABELS = re.compile(r"prob|score|conf|logit|name|id$", re.I)
# Names of columns that may hold 0 and 1 without being labels.
_BOOKKEEPING = re.compile(
    r"correct|match|seed|run|fold|epoch|split|combined|ok|parsed|valid|error|retr|flag", re.I
)


def second_label_columns(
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


def second_tracks(record: Mapping[str, Any], key: str, known: Sequence[str]) -> SecondLabels | None:
    """The other tracks in a JSON record, of the same size as those under `key`."""
    tracks = record[key]
    others = {
        # A table that shares no value with the tracks holds something else, such as confidences.
        name: bool(_values(table) & _values(tracks))
        for name, value in record.items()
        for table in _tables_in(value)
        if table != tracks and _has_size_of(table, tracks)
    }
    return second_labels_in(record, key, known, others)


def _values(table: list[list[Any]]) -> set[str]:
    return {repr(cell) for row in table for cell in row}


def _tables_in(value: Any) -> Iterator[list[list[Any]]]:
    """Find the tables in a JSON value: lists of lists, and lists that are values of objects."""
    rows = list(value.values()) if isinstance(value, dict) else value
    if not isinstance(rows, list) or not rows:
        return
    if all(isinstance(row, list) for row in rows):
        yield rows
    if isinstance(value, dict):
        yield from (table for row in rows if isinstance(row, list) for table in _tables_in(row))
    elif all(isinstance(row, dict) for row in rows):
        yield from _tables_in([cell for row in rows for cell in row.values() if type(cell) is list])


def _has_size_of(table: list[list[Any]], tracks: list[list[Any]]) -> bool:
    """The table may be transposed, and may lack the state before step 1."""
    if not tracks or len({len(row) for row in table}) != 1:
        return False
    entities, states = len(tracks), len(tracks[0])
    sizes = [(entities, states), (entities, states - 1)]
    return (len(table), len(table[0])) in sizes or (len(table[0]), len(table)) in sizes


def _column(rows: Sequence[Cells], column: int) -> list[str]:
    return [row[column].strip() if column < len(row) else "" for row in rows]


def _title(header: Cells, column: int) -> str:
    return pick(header, [column])[0] or f"column {column + 1}"
