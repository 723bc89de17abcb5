"""From a file in any location format, or from Python values, to a `LocationSheet`."""

import math
import re
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from typing import Any

from propara_eval.core.errors import Findings, InputError
from propara_eval.core.gold import Gold, InMemory
from propara_eval.data.records import (
    Misshapen,
    Record,
    as_list,
    as_text,
    is_json,
    list_under,
    share_of_keys,
)
from propara_eval.data.source import MAX_CELL, Source, cell_too_long
from propara_eval.data.table import Cells, read_rows, sample_rows
from propara_eval.tasks.grids.layout import Layout, find_layout, table_fit
from propara_eval.tasks.grids.records import (
    RecordFormat,
    check_shape,
    count_steps,
    names_under,
    read_grid_records,
    read_tracks,
)
from propara_eval.tasks.grids.row_format import column_names
from propara_eval.tasks.grids.step_rows import count_steps_from_one, read_step_rows

from . import tag_records
from .grid_table import read_grid_table
from .grids import NULL_FIX, UNKNOWN, Change, track_from_states
from .recipe_locations import read_meet_file
from .row_formats import (
    GRID_ROWS,
    ROW_FORMATS,
    SENTENCE_ROWS,
    Strictness,
    read_change,
    read_locations,
)
from .sheet import FormatName, LocationSheet
from .tags import DecodedTrack

_RECORDS = RecordFormat(
    ("para_id", "participants", "states"),
    ("sentence_texts",),
    "A line holds para_id, participants, states (per participant, one more than there are steps) "
    "and optionally sentence_texts",
)
_ADVICE = (
    "Give tab-separated rows of paragraph, step, participant, action, before, after; or of "
    "paragraph, step, name, before, after. docs/formats.md has the other formats"
)


def recognise(source: Source) -> float:
    if is_json(source):
        return max(share_of_keys(source, keys) for keys in (_RECORDS.required, tag_records.KEYS))
    return 0.0 if source.kind == "npy" else table_fit(source, ROW_FORMATS)


def read_file(source: Source, gold: Gold | None, repair: bool) -> LocationSheet:
    return read_source(source, Strictness.REPAIR if repair else Strictness.REFUSE)


def read_source(source: Source, strictness: Strictness) -> LocationSheet:
    sheet = _read_any_format(source, strictness)
    if strictness is not Strictness.REPAIR or sheet.format != FormatName.ACTION:
        sheet.report_doubts()
    return sheet


def _read_any_format(source: Source, strictness: Strictness) -> LocationSheet:
    findings = source.findings
    if is_json(source):
        if share_of_keys(source, tag_records.KEYS) > share_of_keys(source, _RECORDS.required):
            return tag_records.read_tag_records(source)
        sheet = LocationSheet("location", FormatName.GRIDS, findings)
        read_grid_records(source, sheet, _RECORDS, partial(_add_paragraph, sheet))
        return sheet
    layout = find_layout(source, ROW_FORMATS, _ADVICE)
    if _is_by_meet(source, layout):
        return read_meet_file(source)
    sheet = LocationSheet("location", layout.format.name, findings)
    with closing(read_rows(source, layout.delimiter)) as rows:
        if layout.format is GRID_ROWS:
            read_grid_table(rows, layout, sheet)
            return sheet
        _refuse_swapped_columns(layout, findings)
        read_step_rows(rows, layout, sheet, partial(_read_row, sheet, strictness))
    if layout.format is SENTENCE_ROWS and not _holds_two_locations(sheet):
        what = "its five columns fit no format, since the fourth and fifth are not both locations"
        findings.problems.clear()
        raise findings.refuse(None, what, _ADVICE)
    count_steps_from_one(sheet)
    return sheet


def read_values(predictions: InMemory, gold: Gold, findings: Findings) -> LocationSheet:
    sheet = LocationSheet("location", FormatName.ACTION, findings)
    read_tracks(predictions, gold, sheet, partial(_read_track, sheet))
    sheet.report_doubts()
    return sheet


def _read_row(
    sheet: LocationSheet, strictness: Strictness, cells: Cells, line: int
) -> Change | None:
    sheet.see(cells[-2:], line)
    if sheet.format == FormatName.SENTENCE:
        return read_locations(cells, line, sheet.findings)
    return read_change(cells, line, sheet.findings, strictness)


def _add_paragraph(sheet: LocationSheet, id: str, record: Record, line: int) -> None:
    names = names_under(record, "participants")
    sentences = list_under(record, "sentence_texts", as_text, optional=True)
    states: Sequence[Sequence[str | None]] = [[UNKNOWN] * (len(sentences) + 1)] * len(names)
    if sheet.has_labels:
        states = list_under(record, "states", lambda row: as_list(row, _as_state))
    steps = count_steps(sheet, sentences, len(states[0]) - 1 if states else None, line)
    check_shape("states", states, len(names), steps + 1)
    sheet.rows[id], sheet.sentences[id] = {}, sentences or ("",) * steps
    for name, row in zip(names, states, strict=True):
        sheet.add_states(id, name, [(state, line) for state in row])


def _as_state(value: Any) -> str | None:
    if isinstance(value, float) and math.isnan(value):
        raise Misshapen(f"NaN is no location. {NULL_FIX}")
    return None if value is None else as_text(value)


def _is_by_meet(source: Source, layout: Layout) -> bool:
    """On recipes, MeeT writes one of its own tags where an action would stand."""
    rows = [cells for _, cells in sample_rows(source, layout.delimiter)]
    tags = {cells[3] if len(cells) == 6 else "" for cells in rows}
    return tags == {"No-State"} or tags == {"EXIST", "OUTSIDE"}


def _refuse_swapped_columns(layout: Layout, findings: Findings) -> None:
    if not layout.header:
        return
    before, after = (column_names(layout.header)[column] for column in layout.columns[-2:])
    if re.search("after|^to", before) or re.search("before|^from", after):
        what = "its header has the location after a step ahead of the one before"
        raise findings.refuse(None, what, "Swap those two columns")


def _holds_two_locations(sheet: LocationSheet) -> bool:
    """Even in a file of broken tracks, many locations before a step are also one after a step."""
    rows = [row for tracks in sheet.rows.values() for track in tracks.values() for row in track]
    afters = {change.after for _, change, _ in rows if change}
    befores = [change.before for step, change, _ in rows if change and step > 1]
    is_too_short_to_tell = len(befores) < 6
    return is_too_short_to_tell or sum(before in afters for before in befores) >= len(befores) / 5


def _read_track(
    sheet: LocationSheet, items: Sequence[Any], findings: Findings
) -> Sequence[Change | None]:
    """`items` are either changes or states."""
    sheet.dropped += items.dropped if isinstance(items, DecodedTrack) else 0
    if not all(map(_is_change, items)):
        try:
            states, items = items, track_from_states(items)
            sheet.see(states, None)
        except InputError as error:
            findings.problems += error.problems
            return [None] * (len(items) - 1)
    if any(len(cell) > MAX_CELL for item in items for cell in item):
        raise cell_too_long(findings, None)
    return [read_change(list(item), None, findings, Strictness.REFUSE) for item in items]


def _is_change(item: Any) -> bool:
    is_triple = isinstance(item, tuple | list) and len(item) == 3
    return is_triple and all(isinstance(cell, str) for cell in item)
