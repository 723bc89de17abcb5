"""The `tags` format: a line of JSON for each participant, as a model predicts it."""

from collections.abc import Sequence

from propara_eval.core.errors import InputError
from propara_eval.data.records import (
    Misshapen,
    Record,
    as_text,
    list_under,
    read_records,
    required,
    write_records,
)
from propara_eval.data.sheet import second_labels_in
from propara_eval.data.source import MAX_STEPS, Source, too_many_steps

from .grids import LocationGrid, states_of
from .sheet import FormatName, LocationSheet
from .tags import TAG_NAMES, tag_name, tags_of, track_from_tags

KEYS = ("para_id", "participant", "tags", "locations")
_SHAPE = "A line holds para_id, participant, tags (one for each step) and locations (one more)"


def read_tag_records(source: Source) -> LocationSheet:
    sheet = LocationSheet("location", FormatName.TAGS, source.findings)
    read_records(source, KEYS, _SHAPE, lambda record, line: _add_track(sheet, record, line))
    return sheet


def write_tag_records(grids: Sequence[LocationGrid]) -> str:
    rows = (
        (grid.document.id, name, [tag.name for tag in tags_of(track)], states_of(track))
        for grid in grids
        for name, track in zip(grid.document.entities, grid.tracks, strict=True)
    )
    return write_records(dict(zip(KEYS, row, strict=True)) for row in rows)


def _add_track(sheet: LocationSheet, record: Record, line: int) -> None:
    id, name = (as_text(required(record, key)) for key in KEYS[:2])
    if not (id and name):
        raise Misshapen("the id or the participant is empty")
    tags = list_under(record, "tags", as_text)
    locations = list_under(record, "locations", lambda v: as_text(v) if isinstance(v, str) else v)
    if len(tags) > MAX_STEPS:
        raise too_many_steps(sheet.findings, line)
    rows = sheet.ensure_rows(id, name)
    try:
        track = track_from_tags(tags, locations)
    except InputError as error:
        (problem,) = error.problems
        sheet.findings.problem(line, problem.what, problem.fix)
        rows.extend((step, None, line) for step in range(1, len(tags) + 1))
        return
    rows.extend((step, change, line) for step, change in enumerate(track, 1))
    sheet.dropped += track.dropped
    others = {
        key: all(tag_name(str(item)) in TAG_NAMES for item in value) or "pred" in key
        for key, value in record.items()
        if isinstance(value, list) and value not in map(record.get, KEYS)
        if len(value) in (len(tags), len(locations)) and any(isinstance(v, str) for v in value)
    }
    sheet.note_second_labels(second_labels_in(record, "tags", KEYS, others))
