"""A task as a value. The core finds it by name, and knows only what these classes hold.

A `Sheet` argument below is typed as `Any`, since each task has a subclass of its own.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ..core.documents import Document, Grid, fold, has_same_text
from ..core.download import Pinned
from ..core.errors import Findings, InputError, listing, quote
from ..core.gold import SPLITS, Conventions, Gold, InMemory, Predictions
from ..core.metrics import Family
from ..core.mistakes import Explanation
from .sheet import Sheet
from .source import Source

if TYPE_CHECKING:
    from ..questions.kinds import Prompting
    from .generator import Generator


class Format(NamedTuple):
    """A kind of file that the task can write."""

    name: str
    write: Callable[[Sequence[Any]], str]
    suffix: str = "tsv"
    holds_text: bool = False
    # Describes each label that would read back differently from such a file.
    alterations: Callable[[Sequence[Any]], Sequence[object]] = lambda grids: ()
    # A notice, if the format has no place for some of the gold's further labels.
    omission: Callable[[Sequence[Any]], str | None] = lambda grids: None
    # The JSON key that holds the labels, if records without it are read as unlabelled text.
    labels_key: str | None = None


@dataclass(frozen=True, eq=False)
class DataSet:
    name: str
    task: str
    # The number of documents in each split that it has.
    sizes: dict[str, int]
    # Its authors and licence.
    credit: str
    read: Callable[[str], Gold]
    downloads: tuple[Pinned, ...] = ()
    caveat: str | None = None
    is_sample: bool = False
    # The metric families that it is scored with, if they are not the task's default ones.
    families: tuple[str, ...] = ()
    # Maps each document's id to its topic: the subject that its author was given.
    topics: Mapping[str, str] = field(default_factory=dict)
    # The file of its documents' fingerprints, by which a copy without a record is recognised.
    fingerprints: Path | None = None
    # Each split's document ids, if they are known without a download.
    ids: Mapping[str, frozenset[str]] = field(default_factory=dict)
    # Its name in papers, and what it asks of a system. They introduce its table.
    title: str = ""
    description: str = ""
    # If it is set, the leaderboard has a figure of the breakdown by this dimension.
    plotted_by: str = ""
    # Maps a part of a model's name to a warning that such models have seen some of the test text.
    leaks: Mapping[str, str] = field(default_factory=dict)
    # The data sets of a task that have the same families share those of the first.
    conventions: Conventions = field(default_factory=Conventions)
    # If it has one, `data generate` writes more data like it.
    generator: "Generator | None" = None

    @classmethod
    def generated(cls, name: str, generator: "Generator", credit: str, **more: Any) -> "DataSet":
        sizes = dict.fromkeys(SPLITS, generator.documents)
        more |= {"caveat": generator.caveat, "generator": generator}
        return cls(name, generator.task, sizes, credit, generator.generate, **more)

    @property
    def attribution(self) -> str:
        return f"{self.caveat} {self.credit}" if self.caveat else self.credit


class Reader(NamedTuple):
    """From files and Python values to gold and predictions. A simple task uses `JsonLines`."""

    # How well a file fits the task's formats, from 0 to 1.
    recognise: Callable[[Source], float]
    # (source, gold or None, repair). `repair` lets through the rows that `convert` can mend.
    read_file: Callable[[Source, Gold | None, bool], Sheet]
    read_values: Callable[[InMemory, Gold, Findings], Sheet]
    # Takes the sheet as gold, which must be complete.
    as_gold: Callable[[Any], Gold]
    # (sheet, gold, allow_missing). Takes the sheet as predictions for the gold.
    match: Callable[[Any, Gold, bool], Predictions]


class Importer(NamedTuple):
    """For a data set that has a reserved name but no published files to pin."""

    unavailable: Callable[[], InputError]
    # (path, split or None, replace), for `data add`. It returns notices, and so does `fetch`.
    add: Callable[[Path, str | None, bool], list[str]]
    fetch: Callable[[], list[str]]
    # Its name in papers.
    title: str = ""


class Explainer(NamedTuple):
    # Each kind of mistake, with its meaning.
    kinds: Mapping[str, str]
    # From a gold grid and a predicted one.
    explain: Callable[[Any, Any], Explanation]
    # What the cells of a grid mean.
    legend: str
    # The grids to explain, if they are not those that `match` gives. It has the same arguments.
    # With the grids, it returns remarks that tell a reader how they are explained.
    grids: Callable[[Any, Gold, bool], tuple[Sequence[Grid], Sequence[str]]] | None = None
    # From all the predicted grids and their explanations, drops what the system never attempts.
    only_attempted: Callable[[Any, list[Explanation]], list[Explanation]] | None = None
    # The dimension of the breakdown that a report shows as a figure.
    plotted_by: str = "steps"


def _outline_in_order(grid: Grid, with_labels: bool) -> object:
    return list(map(fold, grid.document.entities)), grid.tracks if with_labels else None


@dataclass(frozen=True, kw_only=True, eq=False)
class Task:
    name: str
    # Runs store their predictions in the first format.
    formats: Sequence[Format]
    # The most cited family comes first.
    families: Sequence[Family]
    datasets: Sequence[DataSet]
    reader: Reader

    # How models are asked about it. Without this, no prompted predictor serves it.
    prompting: "Prompting | None" = None
    # A TOML file of the systems that papers have published.
    published: Path | None = None
    # Adds notices about labels that are valid, but may not be what their writer meant.
    review: Callable[[Any, Gold | None], None] = lambda sheet, gold: None
    # The grids that `convert` writes, if it must do more than `match` or `as_gold`.
    # It takes the sheet, the format, the gold or None, and the flags `repair` and `allow_missing`.
    convert: Callable[[Any, Format, Gold | None, bool, bool], Sequence[Grid]] | None = None
    # By the name of the family whose headline they explain.
    explainers: Mapping[str, Explainer] = field(default_factory=dict)
    # Whether two documents with one id, in two data sets, are the same or editions of one another.
    is_same_document: Callable[[Document, Document], bool] = has_same_text
    # What two such must share for one prediction to answer both; with their labels, if asked.
    outline: Callable[[Any, bool], object] = _outline_in_order
    importers: Mapping[str, Importer] = field(default_factory=dict)
    # Applies an overlay to its base, and returns the splits. None if the file is not an overlay.
    apply_edits: Callable[[Path, str | None], dict[str, Gold] | None] = lambda path, split: None

    @property
    def prediction_format(self) -> Format:
        return self.formats[0]

    @property
    def predictions_file(self) -> str:
        return f"predictions.{self.prediction_format.suffix}"

    @property
    def gold_format(self) -> Format:
        return next((each for each in self.formats if each.holds_text), self.formats[0])

    def format_named(self, name: str) -> Format:
        for format in self.formats:
            if format.name == fold(name):
                return format
        names = listing(format.name for format in self.formats)
        raise InputError(
            f"The {quote(name)} format cannot hold the {self.name} task. Choose from {names}."
        )

    def families_of(self, gold: Gold) -> list[Family]:
        if gold.families:
            return [family for family in self.families if family.name in gold.families]
        return [family for family in self.families if family.is_default]

    def explainer_of(self, gold: Gold) -> Explainer | None:
        return self.explainers.get(self.families_of(gold)[0].name)
