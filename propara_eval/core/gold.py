"""One split of a data set with its labels, and predictions that are matched to it."""

import hashlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from .documents import Document, Grid
from .errors import InputError

SPLITS = ("train", "dev", "test")
# A further split, made of train and dev.
CROSS_VALIDATION = "cv"
# Predictions as Python values: each document's tracks under its id, or whole grids.
InMemory = Mapping[Any, Iterable[Any]] | Iterable[Grid]
GoldKey = tuple[str, str | None, tuple[str, ...], str]


class Conventions(NamedTuple):
    """How a data set was labelled, as its train split shows. Predictors follow this."""

    # Prompts state these.
    rules: Sequence[str] = ()
    # If its answers draw on a set of labels: what those are, the commonest of them, and the rest.
    labels_are: str = ""
    labels: str = ""
    rare_labels: str = ""
    # The variant of its task's prompts that asks about it, if not the usual one.
    prompts: str = ""

    @property
    def has_label_set(self) -> bool:
        """If so, its answers need not be words of the text."""
        return bool(self.labels)


@dataclass(frozen=True)
class Gold:
    """Labelled documents. Load it once with `load_gold`, and score against it many times.

    `prompts` holds the documents' topics, under ProPara's name for them. They are no model's input.

    >>> from propara_eval import load_gold
    >>> gold = load_gold("sample", "dev")
    >>> gold.grids[0].document == gold.documents[0]
    True
    """

    name: str
    split: str | None
    task: str
    grids: tuple[Grid, ...] = field(repr=False)
    # By document id: what each annotator marked, where the data set has that.
    annotations: Mapping[str, Any] | None = field(default=None, repr=False)
    # A warning about the labels, which is printed beside every score.
    caveat: str | None = None
    # How these documents were chosen from the split, as parts of the signature.
    selection: tuple[str, ...] = ()
    notices: tuple[str, ...] = field(default=(), repr=False, compare=False)
    # The metric families to score with. Empty means the task's default families.
    families: tuple[str, ...] = ()
    # Maps a document's id to its topic: the subject that its author was given.
    prompts: Mapping[str, str] = field(default_factory=dict, repr=False)
    # False for text alone, which can be predicted but not scored. Its grids then hold blanks.
    has_labels: bool = field(default=True, repr=False)
    # For generated data: the generator and its settings, with which it can be drawn again.
    drawn_with: dict[str, Any] | None = field(default=None, repr=False, compare=False)

    @cached_property
    def documents(self) -> tuple[Document, ...]:
        return tuple(grid.document for grid in self.grids)

    @property
    def label(self) -> str:
        return self.name if self.split is None else f"{self.name} {self.split}"

    @property
    def key(self) -> GoldKey:
        """Equal for two copies of the same documents of one split."""
        return self.name, self.split, self.selection, self.label_hash

    @property
    def benchmark(self) -> tuple[str, tuple[str, ...]]:
        """Equal for the golds whose scores measure the same thing."""
        return self.task, self.families

    @property
    def is_part(self) -> bool:
        """Whether it was cut down to some of its split's documents."""
        return any(not each.startswith("labels:") for each in self.selection)

    @cached_property
    def label_hash(self) -> str:
        """A hash of all that a score depends on, whatever the file's format and row order."""
        return _digest(sorted(grid.labels_as_text() for grid in self.grids))

    @cached_property
    def data_hash(self) -> str:
        """A hash of the labels and of all that a predictor sees, in order."""
        inputs = (repr((d.id, d.sentences, d.entities, d.verbs)) for d in self.documents)
        return _digest([self.label_hash, *inputs])

    @cached_property
    def groups(self) -> dict[str, str]:
        """By document id: a key that the documents of one topic share. Any other stands alone."""
        return {d.id: self.prompts.get(d.id, d.id) for d in self.documents}

    def require_labels(self) -> "Gold":
        if not self.has_labels:
            raise InputError(
                f"{self.label} has text but no labels, so it can be neither scored nor learnt "
                "from. Name a labelled data set; docs/data.md shows how to label this one."
            )
        return self

    def select(self, ids: Collection[str], why: str) -> "Gold":
        grids = tuple(grid for grid in self.grids if grid.document.id in ids)
        return replace(self, grids=grids, selection=(*self.selection, why))

    def first(self, limit: int | None) -> "Gold":
        """The first `limit` documents, for `--limit`. Returns `self` if that is all of them."""
        if limit is None or limit >= len(self.grids):
            return self
        return self.select({document.id for document in self.documents[:limit]}, f"limit:{limit}")


@dataclass(frozen=True)
class Predictions:
    """A sheet that has been matched to the gold. A task may override the methods."""

    format: str
    # One for each of the gold's documents, in the same order.
    grids: tuple[Grid, ...]
    # The number of missing cells that were taken as unchanged.
    filled: int = 0
    # Whether each grid has the same entities as its gold grid. If not, as when a file gives each
    # alias a separate row, the metrics that compare entity by entity are skipped.
    has_gold_entities: bool = True
    notices: tuple[str, ...] = ()

    def equal(self, gold: Gold) -> bool:
        """Whether these are the gold's labels, in whatever order and letter case."""
        return all(
            self.essence(own) == self.essence(right)
            for own, right in zip(self.tracks(), self.gold_tracks(gold), strict=True)
        )

    def tracks(self) -> Iterator[Any]:
        return (track for grid in self.grids for track in grid.tracks)

    def gold_tracks(self, gold: Gold) -> Iterator[Any]:
        """The gold's track for each of ours."""
        return (track for grid in gold.grids for track in grid.tracks)

    def essence(self, track: Any) -> object:
        return track

    def is_attempted(self, metric: str) -> bool:
        """Whether the system predicts what the metric measures."""
        return True

    def extra_json(self) -> dict[str, object]:
        """Further keys for `score --json`."""
        return {}

    def validation_notes(self) -> list[str]:
        """Remarks on oddities that do not prevent scoring. Only `validate` prints them."""
        return []


def join_caveats(caveats: Iterable[str | None]) -> str | None:
    return " ".join(dict.fromkeys(filter(None, caveats))) or None


def _digest(texts: Iterable[str]) -> str:
    return hashlib.sha256("\n\n".join(texts).encode()).hexdigest()[:12]
