"""The cells for which a model gave no answer, as a run's record keeps them.

A document has a row for each entity, or one row if it lists none. A row has a 1 for each step
that is unanswered, and a 0 for any other.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence

from .documents import Document

# By document id. Those that are fully answered are left out.
Unanswered = Mapping[str, Sequence[str]]


def as_rows(places: Collection[tuple[int, int]], document: Document) -> list[str]:
    """Each place is an entity's position, and a step counted from 1."""
    steps = range(1, document.steps + 1)
    positions = range(len(document.entities) or 1)
    return ["".join(str(int((row, step) in places)) for step in steps) for row in positions]


def percent_of(unanswered: Unanswered, documents: Iterable[Document]) -> float:
    cells = missing = 0
    for document in documents:
        cells += document.cells
        for row in unanswered.get(document.id, ()):
            missing += sum(row[step - 1 : step] == "1" for step in document.scored_steps)
    return 100 * missing / cells if cells else 0.0


def is_unanswered(rows: Sequence[str], position: int, index: int) -> bool:
    """`index` is that of the step, counted from 0."""
    return position < len(rows) and rows[position][index : index + 1] == "1"
