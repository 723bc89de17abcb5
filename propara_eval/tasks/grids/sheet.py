"""A file's rows for each entity and step."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar, Final

from propara_eval.core.documents import Document, Grid
from propara_eval.data.sheet import Sheet

# An entity's name, and its number in the formats that give one.
Key = tuple[str, int | None]
# A step, its label and its line. The label is None if it was invalid and has been reported.
# This is a plain tuple, since a file may have a million of them.
Row = tuple[int, Any, int | None]
STEP: Final = 0
LABEL: Final = 1
LINE: Final = 2


@dataclass
class GridSheet(Sheet, ABC):
    """A file's rows, by document id and then by entity. Each grid task has a subclass."""

    # What messages call a document and an entity.
    document_noun: ClassVar[str]
    entity_noun: ClassVar[str]

    rows: dict[str, dict[Key, list[Row]]] = field(default_factory=dict)
    verbs: dict[str, tuple[tuple[str, ...], ...]] = field(default_factory=dict)

    @abstractmethod
    def grid(self, document: Document, tracks: tuple[Any, ...]) -> Grid: ...

    @abstractmethod
    def entities(self, id: str, steps: int) -> list[str]:
        """A document's entities, for when there is no gold to name them."""

    @abstractmethod
    def fill(self, labels: list[Any]) -> tuple[Any, ...]:
        """A whole track, in which nothing changes at the steps whose label is None."""

    def pair_namesakes(self, by_step: list[list[Row]]) -> list[list[Row]]:
        """Order each step's rows so that the nth row belongs to the nth entity of that name."""
        return by_step

    def ensure_rows(self, document: str, name: str, number: int | None = None) -> list[Row]:
        """Return the entity's list of rows, which is added to the sheet if it is new."""
        return self.rows.setdefault(document, {}).setdefault((name, number), [])


def in_file_order(first: list[Row], second: list[Row]) -> list[Row]:
    return sorted(first + second, key=lambda row: row[LINE] or 0)


def first_line_of(rows: list[Row]) -> int | None:
    return rows[0][LINE] if rows else None
