"""The types in which a task explains why a system lost points on one document."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from .documents import Document


class Mistake(NamedTuple):
    kind: str
    entity: str
    step: int


class Evidence(NamedTuple):
    """Where a reader can see a mistake, and the two texts that differ there."""

    mistake: Mistake
    # Indexes into an explanation's `tracks`, and into that track's cells.
    track: int
    row: int
    gold: str
    predicted: str


class Headline(NamedTuple):
    """One document's score on the metric that ranks its benchmark."""

    name: str
    # None if the document has nothing that the metric counts.
    value: float | None


class LostTuple(NamedTuple):
    """A tuple that cost points: a false negative or a false positive."""

    verdict: str
    question: str
    value: str
    # The partial credit that it got, from 0 to 1.
    credit: float


class Case(NamedTuple):
    """One gold or predicted event, as it counts towards a measure such as recall."""

    measure: str
    is_right: bool
    # Its group in each way of breaking results down, such as {"event": "move"}.
    groups: Mapping[str, str]
    # The indexes of its step and of its entity.
    step: int = 0
    entity: int = 0


class Mismatch(str):
    """The text of a cell in which gold and prediction differ. Tables show it in colour."""


class TrackPair(NamedTuple):
    """An entity's gold and predicted cells, for a view that shows them in separate columns.

    A cell is a list of lines. A predicted line is a `Mismatch` if it is wrong.
    """

    name: str
    gold: Sequence[Sequence[str]]
    predicted: Sequence[Sequence[str]]

    def texts_at(self, row: int) -> tuple[str, str]:
        """The gold and the predicted text, in a track whose cells have one line each."""
        return self.gold[row][0], self.predicted[row][0]


class Explanation(NamedTuple):
    document: Document
    headline: Headline
    # For `explain --json`, which gives every document an F1, whatever its headline is.
    f1: float
    evidence: Sequence[Evidence]
    # Gold and prediction side by side: a heading for each row, then each column's name and cells.
    rows: Sequence[str]
    columns: Sequence[tuple[str, Sequence[str]]]
    tuples: Sequence[LostTuple] = ()
    cases: Sequence[Case] = ()
    # Each has a cell for each heading in `rows` that is not empty.
    tracks: Sequence[TrackPair] = ()
    # Which seed's predictions these are, if the system has several.
    seed: str = ""
    # If a model was asked for them: the cells that it left unanswered, as a record has them.
    unanswered: Sequence[str] | None = None
    # The document's id in a form for readers, if the task has one.
    readable_id: str = ""

    @property
    def mistakes(self) -> list[Mistake]:
        return [each.mistake for each in self.evidence]

    @property
    def title(self) -> str:
        return self.readable_id or self.document.id

    @property
    def heading(self) -> str:
        return f"{self.title}, seed {self.seed}" if self.seed else self.title


def step_groups(index: int, steps: int, is_named: bool) -> dict[str, str]:
    """The groups that the cases of every task have. `index` counts from 0."""
    middle_of_step = index + 0.5
    third = ("1st", "2nd", "3rd")[int(3 * middle_of_step / steps)]
    return {"step names the entity": "yes" if is_named else "no", "step position": f"{third} third"}


def track_pair(name: str, cells: Sequence[tuple[str, str, bool]]) -> TrackPair:
    """From each step's gold text, its predicted text, and whether they mean the same."""
    predicted = [[text if is_same else Mismatch(text)] for _, text, is_same in cells]
    return TrackPair(name, [[text] for text, _, _ in cells], predicted)


def merged_columns(tracks: Iterable[TrackPair]) -> list[tuple[str, list[str]]]:
    """One column for each entity, which shows the prediction only where it is wrong."""

    def merged(track: TrackPair, row: int) -> str:
        gold, predicted = track.texts_at(row)
        return Mismatch(f"{gold} ≠ {predicted}") if isinstance(predicted, Mismatch) else gold

    return [(each.name, [merged(each, row) for row in range(len(each.gold))]) for each in tracks]


def numbered_steps(document: Document) -> list[str]:
    return [f"{step}. {text}" for step, text in enumerate(document.sentences, 1)]
