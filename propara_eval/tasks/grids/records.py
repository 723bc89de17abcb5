"""Reading grids from JSON records, one for each document."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from propara_eval.core.documents import Document, Grid, Matcher, fold_id
from propara_eval.core.errors import Findings, quote
from propara_eval.core.gold import Gold, InMemory
from propara_eval.data.records import (
    Misshapen,
    Record,
    as_text,
    is_text_alone,
    list_under,
    read_records,
    required,
)
from propara_eval.data.sheet import as_items, by_document
from propara_eval.data.source import MAX_STEPS, Source, too_many_steps

from .row_format import second_tracks
from .sheet import GridSheet, Key


class RecordFormat(NamedTuple):
    # The keys of the id, the entities and the tracks.
    required: tuple[str, str, str]
    # The first is the key of the text.
    optional: tuple[str, ...]
    # A description of a record, for messages.
    shape: str


def read_grid_records(
    source: Source, sheet: GridSheet, format: RecordFormat, add: Callable[[str, Record, int], None]
) -> None:
    """Pass each document's id, record and line to `add`, once."""
    id_key, _, tracks_key = format.required
    seen: dict[str, Record] = {}

    def add_once(record: Record, line: int) -> None:
        id = as_text(required(record, id_key))
        if not id:
            raise Misshapen("the id is empty")
        if id in seen:
            if seen[id] != record:
                sheet.findings.problem(line, f"{quote(id)} has two different records", "Keep one")
            return
        seen[id] = record
        add(id, record, line)
        if sheet.has_labels:
            known = format.required + format.optional
            sheet.note_second_labels(second_tracks(record, tracks_key, known))

    text_keys = (*format.required[:2], format.optional[0])
    sheet.has_labels = not is_text_alone(source, text_keys, tracks_key)
    read_records(source, format.required if sheet.has_labels else text_keys, format.shape, add_once)


def names_under(record: Record, key: str) -> tuple[str, ...]:
    names = list_under(record, key, as_text)
    if not all(names):
        raise Misshapen(f"a name in {key!r} is empty")
    return names


def count_steps(
    sheet: GridSheet, sentences: Sequence[str], steps_in_tracks: int | None, line: int
) -> int:
    """Count the record's sentences or, if it has none, the steps in its tracks."""
    steps = len(sentences) or steps_in_tracks
    if steps is None:
        raise Misshapen("it has neither sentences nor tracks")
    if steps < 1:
        raise Misshapen("there is no step")
    if steps > MAX_STEPS:
        raise too_many_steps(sheet.findings, line)
    return steps


def check_shape(key: str, rows: Sequence[Sequence[object]], entities: int, length: int) -> None:
    if len(rows) != entities:
        raise Misshapen(f"{key!r} has {len(rows)} lists for {entities} names")
    if wrong_lengths := [len(row) for row in rows if len(row) != length]:
        raise Misshapen(f"a list in {key!r} has {wrong_lengths[0]} values, not {length}")


def sentences_to_write(grid: Grid) -> tuple[str, ...] | None:
    """Empty sentences are left out, unless nothing else in the record shows the number of steps."""
    sentences = grid.document.sentences
    return sentences if any(sentences) or not grid.tracks else None


_SHAPE = "Give {document id: [one track per entity]}, or {document id: {name: track}}"


def read_tracks(
    predictions: InMemory,
    gold: Gold,
    sheet: GridSheet,
    read_track: Callable[[Sequence[Any], Findings], Sequence[Any]],
    *,
    numbered: bool = False,
) -> None:
    """Add the predictions to the sheet. `read_track` turns one track's items into labels.

    With `numbered`, tracks that come as a list are keyed by their number as well as their name.
    """
    findings = sheet.findings
    ids = Matcher([document.id for document in gold.documents], fold_id)
    for id, given in by_document(predictions, findings, _SHAPE):
        sheet.rows.setdefault(id, {})
        if not (found := ids.positions(id)):
            continue
        for (name, number), track in _keyed_tracks(
            given, gold.documents[found[0]], numbered, findings
        ):
            track_findings = Findings(findings.source)
            labels: Sequence[Any] = ()
            if items := as_items(track):
                labels = read_track(items, track_findings)
            else:
                track_findings.problem(None, f"{quote(track)} is no track", _SHAPE)
            for _, what, fix in track_findings.problems:
                findings.problem(None, f"{quote(name)} of {quote(id)}: {what}", fix)
            findings.notices += [n for n in track_findings.notices if n not in findings.notices]
            rows = sheet.ensure_rows(id, name, number)
            rows.extend((step, label, None) for step, label in enumerate(labels, 1))


def _keyed_tracks(
    given: Any, document: Document, numbered: bool, findings: Findings
) -> Iterable[tuple[Key, Any]]:
    """One document's tracks, which may be given by name, as a grid, or in the gold's order."""
    if isinstance(given, Mapping):
        return [((str(name), None), track) for name, track in given.items()]
    if isinstance(given, Grid):
        pairs = zip(given.document.entities, given.tracks, strict=True)
        return [((name, None), track) for name, track in pairs]
    tracks, entities = as_items(given), document.entities
    if tracks is None or len(tracks) != len(entities):
        count = "no list of" if tracks is None else len(tracks)
        what = f"{quote(document.id)} has {count} tracks for {len(entities)} entities"
        raise findings.refuse(None, what, _SHAPE)
    keys = [(name, number if numbered else None) for number, name in enumerate(entities, 1)]
    return zip(keys, tracks, strict=True)
