"""A file's rows, and matching them to documents. Each entity and step, a cell, needs one row."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any, ClassVar

from propara_eval.core.documents import Document, Matcher, fold, fold_id
from propara_eval.core.errors import has_flag, listing, nearest, quote
from propara_eval.data.sheet import NoMatchingDocuments, Sheet
from propara_eval.data.source import MAX_STEPS

from ..words import name_matcher

# An entity's name, and its number in the formats that give one.
Key = tuple[str, int | None]
# A step, its label and its line. The label is None if it was invalid and has been reported.
# This is a plain tuple, since a file may have a million of them.
SheetRow = tuple[int, Any, int | None]
step_of, label_of, _line_of = map(itemgetter, range(3))

_ALL_STEPS = tuple(range(1, MAX_STEPS + 1))


@dataclass(eq=False, repr=False)
class GridSheet(Sheet, ABC):
    """A file's rows, by document id and then by entity. Each grid task has a subclass."""

    # What messages call a document and an entity.
    document_noun: ClassVar[str]
    entity_noun: ClassVar[str]
    grid_class: ClassVar[type]

    rows: dict[str, dict[Key, list[SheetRow]]] = field(default_factory=dict)
    verbs: dict[str, tuple[tuple[str, ...], ...]] = field(default_factory=dict)

    @abstractmethod
    def entities(self, id: str, steps: int) -> list[str]:
        """A document's entities, for when there is no gold to name them."""

    @abstractmethod
    def fill(self, labels: list[Any]) -> tuple[Any, ...]:
        """A whole track, in which nothing changes at the steps whose label is None."""

    def pair_namesakes(self, by_step: list[list[SheetRow]]) -> list[list[SheetRow]]:
        """Order each step's rows so that the nth row belongs to the nth entity of that name."""
        return by_step

    def ensure_rows(self, document: str, name: str, number: int | None = None) -> list[SheetRow]:
        """Return the entity's list of rows, which is added to the sheet if it is new."""
        return self.rows.setdefault(document, {}).setdefault((name, number), [])

    def add_track(
        self, document: str, key: Key, labels: Iterable[Any], line: int | None = None
    ) -> None:
        """Add an entity's labels for steps 1, 2, 3 and so on."""
        rows = self.ensure_rows(document, *key)
        rows.extend((step, label, line) for step, label in enumerate(labels, 1))


def in_file_order(first: list[SheetRow], second: list[SheetRow]) -> list[SheetRow]:
    return sorted(first + second, key=lambda row: _line_of(row) or 0)


def first_line_of(rows: list[SheetRow]) -> int | None:
    return next((line for _, _, line in rows), None)


class Aligner:
    """Fills the documents' cells from a sheet, and notes what is missing, unknown or doubled."""

    def __init__(
        self, sheet: GridSheet, *, allow_missing: bool = False, must_be_whole: bool = False
    ) -> None:
        self.sheet = sheet
        self.findings = sheet.findings
        self.allow_missing = allow_missing
        self.filled = 0
        self.missing_fix = "Add the rows"
        # The gold must be whole, so --allow-missing is not suggested for its missing rows.
        if has_flag("--allow-missing") and not must_be_whole:
            self.missing_fix += ", or pass --allow-missing to score them as unchanged"

    def grids(self, documents: Sequence[Document]) -> tuple[Any, ...]:
        grids = tuple(
            self.sheet.grid_class(document, self._tracks(document, rows))
            for document, rows in self.rows_by_document(documents)
        )
        self.findings.raise_problems()
        return grids

    def rows_by_document(
        self, documents: Sequence[Document]
    ) -> Iterator[tuple[Document, Mapping[Key, list[SheetRow]]]]:
        ids = Matcher([document.id for document in documents], fold_id)
        found: dict[int, dict[Key, list[SheetRow]]] = {}
        other_ids = []
        for id, tracks in self.sheet.rows.items():
            positions = ids.positions(id)
            if len(positions) != 1:
                other_ids.append(id)
            elif positions[0] not in found:
                found[positions[0]] = tracks
            else:  # The file spells this id in two ways, such as 7 and 7.0.
                known = found[positions[0]]
                found[positions[0]] = {
                    key: in_file_order(known.get(key, []), tracks.get(key, []))
                    for key in known | tracks
                }
        if not found:
            self.findings.raise_problems()
            raise NoMatchingDocuments
        if other_ids:
            others = f"{len(other_ids)} other {self.sheet.document_noun}s"
            self.findings.notice(f"rows for {others} are ignored ({listing(other_ids, 4)})")
        for position, document in enumerate(documents):
            if position in found or self.allow_missing or not document.entities:
                yield document, found.get(position, {})
            else:
                self.findings.problem(None, f"{self.title(document)} is missing", self.missing_fix)

    def title(self, document: Document) -> str:
        id = document.id if document.id.isdigit() else quote(document.id)
        return f"{self.sheet.document_noun} {id}"

    def unknown(
        self, document: Document, name: str, rows: list[SheetRow], known: Sequence[str]
    ) -> None:
        closest = f"; the nearest is {quote(nearest(name, known))}" if known else ""
        what = f"{self.title(document)} has no {quote(name)}{closest}"
        self.findings.problem(first_line_of(rows), what, "Use the gold's names")

    def cells(
        self, document: Document, name: str, rows: list[SheetRow], steps: int, copies: int = 1
    ) -> list[tuple[Any, ...]]:
        """Build one track for each of the `copies` times that the gold lists this name.

        A step's first row goes to the first copy, its second row to the second, and so on.
        """
        if copies == 1 and tuple(map(step_of, rows)) == _ALL_STEPS[:steps]:
            return [tuple(map(label_of, rows))]
        whose = f"{quote(name)} of {self.title(document)}"
        by_step: list[list[SheetRow]] = [[] for _ in range(steps)]
        for row in rows:
            step, label, line = row
            if not 1 <= step <= steps:
                what = f"{whose} has a step {step}, outside 1 to {steps}"
                self.findings.problem(line, what, "Number the steps from 1, one for each sentence")
                continue
            cell = by_step[step - 1]
            if len(cell) < copies:
                cell.append(row)
            elif _conflicts(label, cell):
                earlier_line = first_line_of(cell)
                earlier = f", on line {earlier_line}" if earlier_line else ""
                what = f"{whose} has a different row for step {step} already{earlier}"
                self.findings.problem(line, what, "Keep one row for each step")
        gaps = [step for step, cell in enumerate(by_step, 1) if len(cell) < copies]
        if gaps and not self.allow_missing:
            what = f"lacks step {listing(gaps)}" if rows else "is missing"
            times = f" (the gold lists it {copies} times)" if copies > 1 else ""
            self.findings.problem(first_line_of(rows), f"{whose} {what}{times}", self.missing_fix)
        self.filled += sum(copies - len(cell) for cell in by_step)
        if copies > 1 and not gaps and tuple(map(step_of, rows)) != _ALL_STEPS[:steps] * copies:
            by_step = self.sheet.pair_namesakes(by_step)
        return [
            self.sheet.fill(
                [label_of(cell[copy]) if copy < len(cell) else None for cell in by_step]
            )
            for copy in range(copies)
        ]

    def _tracks(self, document: Document, rows: Mapping[Key, list[SheetRow]]) -> tuple[Any, ...]:
        entities = document.entities
        if (plain := _plain_tracks(document, rows)) is not None:
            return plain
        matcher = name_matcher(entities)
        # The rows of each entity, by its position. Namesakes share one key and one list of rows.
        claimed: dict[tuple[int, ...], list[SheetRow]] = {}
        for (name, number), entity_rows in rows.items():
            if number is None:
                positions = matcher.positions(name)
                if not positions:
                    self.unknown(document, name, entity_rows, entities)
                    continue
                if len(positions) > 1 and matcher.is_ambiguous(positions):
                    options = " or ".join(quote(entities[position]) for position in positions)
                    what = f"{quote(name)} of {self.title(document)} could be {options}"
                    self.findings.problem(
                        first_line_of(entity_rows), what, "Use the gold's letter case"
                    )
                    continue
            elif self._is_numbered_right(document, name, number, entity_rows):
                positions = [number - 1]
            else:
                continue
            key = tuple(positions)
            claimed[key] = (
                in_file_order(claimed[key], entity_rows) if key in claimed else entity_rows
            )
        tracks: list[Any] = [None] * len(entities)
        for key, entity_rows in claimed.items():
            found = self.cells(document, entities[key[0]], entity_rows, document.steps, len(key))
            for position, track in zip(key, found, strict=True):
                tracks[position] = track
        for position, track in enumerate(tracks):
            if track is None:
                (tracks[position],) = self.cells(document, entities[position], [], document.steps)
        return tuple(tracks)

    def _is_numbered_right(
        self, document: Document, name: str, number: int, rows: list[SheetRow]
    ) -> bool:
        noun = self.sheet.entity_noun
        if 1 <= number <= len(document.entities):
            expected = document.entities[number - 1]
            if name == expected or fold(name) == fold(expected):
                return True
            what = f"{noun} {number} of {self.title(document)} is {quote(expected)}"
            what += f", not {quote(name)}"
        else:
            what = f"{self.title(document)} has no {noun} {number}"
        self.findings.problem(first_line_of(rows), what, f"Number the gold's {noun}s from 1")
        return False


def _plain_tracks(document: Document, rows: Mapping[Key, list[SheetRow]]) -> tuple[Any, ...] | None:
    """The tracks in the usual case: exact names, each listed once, with its steps in order."""
    has_namesakes = len(set(document.entities)) < len(document.entities)
    if has_namesakes or len(rows) != len(document.entities):
        return None
    steps, tracks = document.steps, []
    for name in document.entities:
        labels: list[Any] = []
        for step, label, _ in rows.get((name, None), ()):
            labels.append(label)
            if step != len(labels):
                return None
        if len(labels) != steps:
            return None
        tracks.append(tuple(labels))
    return tuple(tracks)


def own_grids(sheet: GridSheet) -> tuple[Any, ...]:
    """The grids of a file that is not matched to any gold, such as the gold itself."""
    documents = []
    for id, tracks in sheet.rows.items():
        sentences = sheet.sentences.get(id)
        if sentences is None:
            last_step = max({step for rows in tracks.values() for step, _, _ in rows})
            sentences = ("",) * max(1, last_step)
        entities = tuple(sheet.entities(id, len(sentences)))
        documents.append(Document(id, sentences, entities, sheet.verbs.get(id, ())))
    if not documents:
        raise sheet.findings.refuse(None, "it holds no whole document", "Check the file")
    return Aligner(sheet, must_be_whole=True).grids(documents)


def _conflicts(label: Any, cell: list[SheetRow]) -> bool:
    """A repeated row is harmless, and a row whose label is None has been reported already."""
    earlier_labels = set(map(label_of, cell))
    return label is not None and label not in earlier_labels and None not in earlier_labels
