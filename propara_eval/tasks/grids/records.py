"""Grids as JSON records, one for each document, and as Python values."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from propara_eval.core.documents import Document, Grid, Matcher, fold_id
from propara_eval.core.errors import Findings, quote
from propara_eval.core.gold import Gold, InMemory
from propara_eval.data.records import (
    Misshapen,
    Record,
    as_list,
    as_text,
    is_text_alone,
    list_under,
    read_records,
    required,
)
from propara_eval.data.sheet import SecondLabels, as_items, by_document, second_labels_in
from propara_eval.data.source import MAX_STEPS, Source, too_many_steps

from .sheet import GridSheet, Key

Tracks = Sequence[Sequence[Any]]

_SHAPE = "Give {document id: [one track per entity]}, or {document id: {name: track}}"


class RecordFormat(NamedTuple):
    """The keys of a task's record, and how its tracks are written."""

    id: str
    text: str
    names: str
    tracks: str
    # A description of a record, for messages.
    shape: str
    read_cell: Callable[[Any], Any]
    # What fills the tracks of text that has no labels.
    blank: Any
    # Whether a track has a cell for the state before step 1.
    has_start: bool = False
    other_keys: tuple[str, ...] = ()

    @property
    def required(self) -> tuple[str, str, str]:
        return self.id, self.names, self.tracks

    def record_of(self, grid: Grid, tracks: Tracks) -> Record:
        document = grid.document
        # Empty sentences are left out, unless nothing else shows the number of steps.
        text = document.sentences if any(document.sentences) or not tracks else None
        return {
            self.id: document.id,
            self.text: text,
            self.names: document.entities,
            self.tracks: tracks,
        }


def read_grid_records(
    source: Source,
    sheet: GridSheet,
    format: RecordFormat,
    add: Callable[[Document, Tracks, Record, int], None],
) -> None:
    """Pass each document to `add` once, with its tracks, its whole record and its line."""
    seen: dict[str, Record] = {}

    def add_once(record: Record, line: int) -> None:
        id = as_text(required(record, format.id))
        if not id:
            raise Misshapen("the id is empty")
        if id in seen:
            if seen[id] != record:
                sheet.findings.problem(line, f"{quote(id)} has two different records", "Keep one")
            return
        seen[id] = record
        document, tracks = _read_record(id, record, line, sheet, format)
        add(document, tracks, record, line)
        sheet.rows.setdefault(id, {})
        sheet.sentences[id] = document.sentences
        if sheet.has_labels:
            known = (*format.required, format.text, *format.other_keys)
            sheet.note_second_labels(_second_tracks(record, format.tracks, known))

    text_keys = (format.id, format.names, format.text)
    sheet.has_labels = not is_text_alone(source, text_keys, format.tracks)
    read_records(source, format.required if sheet.has_labels else text_keys, format.shape, add_once)


def _read_record(
    id: str, record: Record, line: int, sheet: GridSheet, format: RecordFormat
) -> tuple[Document, Tracks]:
    names = list_under(record, format.names, as_text)
    if not all(names):
        raise Misshapen(f"a name in {format.names!r} is empty")
    sentences = list_under(record, format.text, as_text, optional=True)
    tracks: Tracks = [[format.blank] * (len(sentences) + format.has_start)] * len(names)
    if sheet.has_labels:
        tracks = list_under(record, format.tracks, lambda row: as_list(row, format.read_cell))
    if not (sentences or tracks):
        raise Misshapen("it has neither sentences nor tracks")
    steps = len(sentences) or len(tracks[0]) - format.has_start
    if steps < 1:
        raise Misshapen("there is no step")
    if steps > MAX_STEPS:
        raise too_many_steps(sheet.findings, line)
    check_shape(format.tracks, tracks, len(names), steps + format.has_start)
    return Document(id, sentences or ("",) * steps, names), tracks


def check_shape(key: str, rows: Tracks, entities: int, length: int) -> None:
    if len(rows) != entities:
        raise Misshapen(f"{key!r} has {len(rows)} lists for {entities} names")
    if wrong_lengths := [len(row) for row in rows if len(row) != length]:
        raise Misshapen(f"a list in {key!r} has {wrong_lengths[0]} values, not {length}")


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
                track_findings.problem(None, f"{quote(track)} is not a track", _SHAPE)
            for _, what, fix in track_findings.problems:
                findings.problem(None, f"{quote(name)} of {quote(id)}: {what}", fix)
            findings.notices += [n for n in track_findings.notices if n not in findings.notices]
            sheet.add_track(id, (name, number), labels)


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


def _second_tracks(
    record: Mapping[str, Any], key: str, known: Sequence[str]
) -> SecondLabels | None:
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
