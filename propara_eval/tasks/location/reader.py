"""From a file in any location format, or from Python values, to a `LocationSheet`."""

import math
import re
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from typing import Any

from propara_eval.core.documents import Document
from propara_eval.core.errors import Findings, InputError
from propara_eval.core.gold import Gold, InMemory
from propara_eval.data.records import (
    Misshapen,
    Record,
    as_text,
    is_json,
    list_under,
    read_records,
    required,
    share_of_keys,
)
from propara_eval.data.sheet import second_labels_in
from propara_eval.data.source import MAX_CELL, MAX_STEPS, Source, cell_too_long, too_many_steps
from propara_eval.data.table import Cells, read_rows, sample_rows
from propara_eval.tasks.grids.records import (
    RecordFormat,
    Tracks,
    read_grid_records,
    read_tracks,
)
from propara_eval.tasks.grids.tables import (
    Layout,
    column_names,
    count_steps_from_one,
    find_layout,
    read_step_rows,
    table_fit,
)

from .grids import NULL_FIX, UNKNOWN, Change, track_from_states
from .recipe_locations import read_meet_file
from .sheet import FormatName, LocationSheet
from .tables import (
    GRID_ROWS,
    ROW_FORMATS,
    SENTENCE_ROWS,
    Strictness,
    read_change,
    read_grid_table,
    read_locations,
)
from .tags import TAG_NAMES, DecodedTrack, tag_name, track_from_tags

TAG_KEYS = ("para_id", "participant", "tags", "locations")
_TAGS_SHAPE = "A line holds para_id, participant, tags (one for each step) and locations (one more)"
_ADVICE = (
    "Give tab-separated rows of paragraph, step, participant, action, before, after; or of "
    "paragraph, step, name, before, after. docs/formats.md has the other formats"
)


def _as_state(value: Any) -> str | None:
    if isinstance(value, float) and math.isnan(value):
        raise Misshapen(f"NaN is not a location. {NULL_FIX}")
    return None if value is None else as_text(value)


RECORDS = RecordFormat(
    id="para_id",
    text="sentence_texts",
    names="participants",
    tracks="states",
    shape="A line holds para_id, participants, states (per participant, one more than there are "
    "steps) and optionally sentence_texts",
    read_cell=_as_state,
    blank=UNKNOWN,
    has_start=True,
)


def recognise(source: Source) -> float:
    if is_json(source):
        return max(share_of_keys(source, keys) for keys in (RECORDS.required, TAG_KEYS))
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
        if share_of_keys(source, TAG_KEYS) > share_of_keys(source, RECORDS.required):
            sheet = LocationSheet("location", FormatName.TAGS, findings)
            read_records(source, TAG_KEYS, _TAGS_SHAPE, partial(_add_tags, sheet))
            return sheet
        sheet = LocationSheet("location", FormatName.GRIDS, findings)
        read_grid_records(source, sheet, RECORDS, partial(_add_paragraph, sheet))
        return sheet
    layout = find_layout(source, ROW_FORMATS, _ADVICE)
    if _is_by_meet(source, layout):
        return read_meet_file(source)
    sheet = LocationSheet("location", layout.format.name, findings)
    if layout.format is GRID_ROWS:
        with closing(read_rows(source, layout.delimiter, is_guarded=True)) as rows:
            read_grid_table(rows, layout, sheet)
        return sheet
    _refuse_swapped_columns(layout, findings)
    read_step_rows(source, layout, sheet, partial(_read_row, sheet, strictness))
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


def _add_paragraph(
    sheet: LocationSheet, paragraph: Document, tracks: Tracks, record: Record, line: int
) -> None:
    for name, states in zip(paragraph.entities, tracks, strict=True):
        sheet.add_states(paragraph.id, name, [(state, line) for state in states])


def _add_tags(sheet: LocationSheet, record: Record, line: int) -> None:
    """The `tags` format has a line for each participant, as a model predicts it."""
    id, name = (as_text(required(record, key)) for key in TAG_KEYS[:2])
    if not (id and name):
        raise Misshapen("the id or the participant is empty")
    tags = list_under(record, "tags", as_text)
    locations = list_under(record, "locations", lambda v: as_text(v) if isinstance(v, str) else v)
    if len(tags) > MAX_STEPS:
        raise too_many_steps(sheet.findings, line)
    try:
        track = track_from_tags(tags, locations)
    except InputError as error:
        (problem,) = error.problems
        sheet.findings.problem(line, problem.what, problem.fix)
        sheet.add_track(id, (name, None), [None] * len(tags), line)
        return
    sheet.add_track(id, (name, None), track, line)
    sheet.dropped += track.dropped
    others = {
        key: all(tag_name(str(item)) in TAG_NAMES for item in value) or "pred" in key
        for key, value in record.items()
        if isinstance(value, list) and value not in map(record.get, TAG_KEYS)
        if len(value) in (len(tags), len(locations)) and any(isinstance(v, str) for v in value)
    }
    sheet.note_second_labels(second_labels_in(record, "tags", TAG_KEYS, others))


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
