"""Reading and writing the files of a simple task, which have one line of JSON for each document."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from ..core.documents import Document, Grid, Labelled
from ..core.errors import Findings, has_flag, listing, quote
from ..core.gold import Gold, InMemory, Predictions
from .records import (
    Misshapen,
    Record,
    as_text,
    list_under,
    read_records,
    required,
    share_of_keys,
    write_records,
)
from .sheet import NoMatchingDocuments, Sheet, as_items, by_document, second_labels_in
from .source import MAX_STEPS, Source, too_many_steps
from .task import Format, Reader


class Entry(NamedTuple):
    """A sheet's `rows` hold one for each document. Predictions may leave out the entities."""

    labels: Any
    entities: tuple[str, ...] = ()
    line: int | None = None


def _read_strings(document: Document, labels: Any) -> Labelled:
    """A missing document gets blanks, which no gold has."""
    if labels is None:
        return Labelled(document, (("",) * document.steps,) * len(document.entities))
    tracks = items_for(labels, len(document.entities), "entities")
    by_step = (items_for(track, document.steps, "steps") for track in tracks)
    return Labelled(document, tuple(tuple(map(as_text, track)) for track in by_step))


def items_for(values: Any, number: int, unit: str) -> Any:
    items = as_items(values)
    if items is None or len(items) != number:
        raise Misshapen(f"{quote(values)} is not a list with an item for each of {number} {unit}")
    return items


@dataclass(frozen=True)
class JsonLines:
    """A line holds `id`, `sentences`, `entities`, and a grid's `tracks` under `labels_key`."""

    task: str
    # Files are told apart by it, so no other task may have the same.
    labels_key: str
    # Makes a document's grid from its labels, or raises `Misshapen`. If the labels are None, they
    # were missing, and it makes the grid in which nothing changes.
    read_labels: Callable[[Document, Any], Grid] = _read_strings
    # How to write valid labels, for error messages.
    shape: str = "A line holds an id and, for each entity, a list of its labels at each step"

    @property
    def formats(self) -> tuple[Format, Format]:
        """One for predictions, and one with the text, for gold."""
        return (
            Format(self.labels_key, partial(self._write, with_text=False), "jsonl"),
            Format("documents", partial(self._write, with_text=True), "jsonl", holds_text=True),
        )

    @property
    def reader(self) -> Reader:
        return Reader(self.recognise, self.read_file, self.read_values, self.as_gold, self.match)

    def recognise(self, source: Source) -> float:
        return share_of_keys(source, ("id", self.labels_key))

    def read_file(self, source: Source, gold: Gold | None, repair: bool) -> Sheet:
        sheet = Sheet(self.task, self.labels_key, source.findings)
        read_records(source, ("id", self.labels_key), self.shape, partial(self._add, sheet))
        return sheet

    def read_values(self, predictions: InMemory, gold: Gold, findings: Findings) -> Sheet:
        sheet = Sheet(self.task, self.labels_key, findings)
        for id, given in by_document(predictions, findings, self.shape):
            sheet.rows[id] = Entry(given.tracks if isinstance(given, Grid) else given)
        return sheet

    def as_gold(self, sheet: Sheet) -> Gold:
        if without_text := [id for id in sheet.rows if not sheet.sentences.get(id)]:
            what = f"it has no sentences for {listing(map(quote, without_text), 3)}"
            raise sheet.findings.refuse(None, what, "Give gold, which holds each document's text")
        documents = [Document(id, sheet.sentences[id], e.entities) for id, e in sheet.rows.items()]
        return Gold("", None, self.task, self._grids(sheet, documents))

    def match(self, sheet: Sheet, gold: Gold, allow_missing: bool) -> Predictions:
        findings, ids = sheet.findings, {document.id for document in gold.documents}
        if ids.isdisjoint(sheet.rows):
            findings.raise_problems()
            raise NoMatchingDocuments
        # A part of a split is scored with a file for all of it.
        for id, entry in sheet.rows.items():
            if id not in ids and not gold.is_part:
                findings.problem(entry.line, f"the gold has no {quote(id)}", "Remove it")
        missing = [document for document in gold.documents if document.id not in sheet.rows]
        fix = "Add it, or pass --allow-missing" if has_flag("--allow-missing") else "Add it"
        if not allow_missing:
            for document in missing:
                findings.problem(None, f"it lacks the document {quote(document.id)}", fix)
        filled = sum(document.cells for document in missing)
        return Predictions(sheet.format, self._grids(sheet, gold.documents), filled)

    def _add(self, sheet: Sheet, record: Record, line: int) -> None:
        id = as_text(required(record, "id"))
        if id in sheet.rows:
            raise Misshapen(f"{quote(id)} is on line {sheet.rows[id].line} too")
        entities = list_under(record, "entities", as_text, optional=True)
        sheet.rows[id] = Entry(required(record, self.labels_key), entities, line)
        sheet.sentences[id] = list_under(record, "sentences", as_text, optional=True)
        if len(sheet.sentences[id]) > MAX_STEPS:
            raise too_many_steps(sheet.findings, line)
        sheet.note_second_labels(second_labels_in(record, self.labels_key, (), {}))

    def _grids(self, sheet: Sheet, documents: Sequence[Document]) -> tuple[Grid, ...]:
        grids = []
        for document in documents:
            entry = sheet.rows.get(document.id, Entry(None))
            try:
                if sheet.sentences.get(document.id, ()) not in ((), document.sentences):
                    raise Misshapen("the sentences are not the gold's")
                grids.append(self.read_labels(document, _in_order(entry, document)))
            except Misshapen as error:
                sheet.findings.problem(entry.line, f"in {quote(document.id)}, {error}", self.shape)
        sheet.findings.raise_problems()
        return tuple(grids)

    def _write(self, grids: Sequence[Grid], *, with_text: bool) -> str:
        return write_records(
            {
                "id": grid.document.id,
                "sentences": grid.document.sentences if with_text else None,
                "entities": grid.document.entities or None,
                self.labels_key: grid.tracks,
            }
            for grid in grids
        )


def _in_order(entry: Entry, document: Document) -> Any:
    """The labels, with the tracks in the order of the document's entities if they are named."""
    if isinstance(entry.labels, Mapping):
        by_name = entry.labels
    elif entry.entities in ((), document.entities):
        return entry.labels
    elif isinstance(entry.labels, list) and len(entry.labels) == len(entry.entities):
        by_name = dict(zip(entry.entities, entry.labels, strict=True))
    else:
        raise Misshapen("there is not one track for each entity")
    if by_name.keys() != set(document.entities):
        raise Misshapen(f"the entities are {listing(by_name)}, not {listing(document.entities)}")
    return [by_name[name] for name in document.entities]
