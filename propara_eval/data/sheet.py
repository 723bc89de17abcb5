"""What the tasks' readers share: the `Sheet` that they make of a file, or of Python values."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..core.documents import Grid
from ..core.errors import Findings, Problem, listing, quote
from ..core.gold import Gold, Predictions

_GOLD_NAME = re.compile(r"^(?!.*pred).*(?:gold|true|truth|(?<!p)ref(?:erence)?s?(?![a-z]))", re.I)
_PREDICTION_NAME = re.compile(r"pred|hyp|output|generat", re.I)


class SecondLabels(NamedTuple):
    """A second set of labels in a prediction file. One of the two is often the gold."""

    description: str
    # False if they might not be labels. The file is then refused only if it scores as the gold.
    is_sure: bool


class NoMatchingDocuments(Exception):
    """A sheet holds none of the gold's documents."""


@dataclass
class Sheet:
    """Any parsed gold or prediction file, whether TSV, JSON or another format.

    The reader collects the file's problems in `findings`, so that one error can list them all.
    """

    task: str
    format: str
    findings: Findings
    # Maps each document's id to its parsed labels. Each task chooses the type of the values.
    rows: dict[str, Any] = field(default_factory=dict)
    sentences: dict[str, tuple[str, ...]] = field(default_factory=dict)
    second_labels: SecondLabels | None = None
    # False for text alone. Its rows then hold blanks.
    has_labels: bool = True
    # Why its score would mislead. The official scripts let these pass, and so does `official`.
    refusals: list[Problem] = field(default_factory=list)

    def note_second_labels(self, found: SecondLabels | None) -> None:
        if found and (not self.second_labels or found.is_sure > self.second_labels.is_sure):
            self.second_labels = found


class Gameable(Predictions, ABC):
    """Predictions for a metric that has a syntax of its own, from which an answer could gain."""

    @abstractmethod
    def note_tricks(self, sheet: Any, gold: Gold) -> None:
        """Add what no honest system writes to the sheet's `refusals`."""

    @abstractmethod
    def without_tricks(self, gold: Gold) -> tuple[Grid, ...]:
        """The nearest grids that are not refused."""

    def beside(self, gold: Gold) -> list[tuple[Any, Any]]:
        """Each gold grid with its prediction."""
        return list(zip(gold.grids, self.grids, strict=True))


def second_labels(scored: Sequence[str], others: Mapping[str, bool]) -> SecondLabels | None:
    """`others` says for each name whether its values are surely labels.

    One that is named like gold is harmless, unless what is scored has such a name too.
    """
    would_score_gold = any(map(_GOLD_NAME.search, scored))
    names = [name for name in others if would_score_gold or not _GOLD_NAME.search(name)]
    if not names:
        return None
    first, second = listing(map(quote, scored)), listing(map(quote, names))
    is_sure = any(others[name] for name in names)
    return SecondLabels(
        f"it is unclear which to score: there is {first}, and also {second}", is_sure
    )


def second_labels_in(
    record: Mapping[str, Any], scored: str, known: Sequence[str], others: Mapping[str, bool]
) -> SecondLabels | None:
    """In JSON, a key that is named like predictions may hold them in any shape."""
    named = [k for k in record if _PREDICTION_NAME.search(k) and record[k] != record[scored]]
    candidates = {**dict.fromkeys(named, False), **others}
    return second_labels([scored], {k: sure for k, sure in candidates.items() if k not in known})


def by_document(predictions: Any, findings: Findings, shape: str) -> list[tuple[str, Any]]:
    """Pair each document's id with its tracks or grid. `shape` is the fix that an error gives."""
    if isinstance(predictions, Mapping):
        return [(str(id), tracks) for id, tracks in predictions.items()]
    grids = as_items(predictions)
    if grids is None or not all(isinstance(grid, Grid) for grid in grids):
        raise findings.refuse(None, f"{quote(predictions)} is neither a path nor a mapping", shape)
    return [(grid.document.id, grid) for grid in grids]


def as_plain(value: Any) -> Any:
    """An array or tensor as lists and numbers."""
    return value.tolist() if hasattr(value, "tolist") else value


def as_items(values: Any) -> Sequence[Any] | None:
    """The items of a list, generator, array or tensor; None for anything else."""
    if isinstance(values, tuple | list):
        return values
    values = as_plain(values)
    is_list = isinstance(values, Iterable) and not isinstance(values, str | bytes | Mapping)
    return list(values) if is_list else None
