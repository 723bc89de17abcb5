"""A family of metrics: counts for each document, formulas over their totals, and its tables."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import add
from typing import Any, NamedTuple

from .gold import Gold, InMemory, Predictions

Counts = tuple[float, ...]
Interval = tuple[float, float]
# A float, or a NumPy array with one value per resample: the formulas serve both.
Number = Any


class Panel(NamedTuple):
    """A table that `score` prints. Panels with the same heading are shown side by side.

    `rows` and `columns` map keys to labels. A cell shows the metric `family.row.column`, where an
    empty key is left out. A panel or row whose metrics are not reported is not shown.
    """

    heading: str
    rows: Mapping[str, str]
    columns: Mapping[str, str]
    # If given, the leaderboard's page also shows this panel for each system, under this heading.
    section: str = ""
    # The metric that it explains, which is shown with it there.
    explains: str = ""
    # What stands between the row and the column in a metric's name.
    separator: str = "."


class ColumnGroup(NamedTuple):
    """Columns that share a heading in the table that papers print."""

    title: str
    # It stands before each column's heading where a heading cannot span columns.
    short_title: str
    # Maps metrics, without the family's name, to their headings.
    columns: Mapping[str, str]


class Derivation(NamedTuple):
    """How a figure follows from others, so that a paper's table can be checked."""

    parts: Sequence[str]
    # Unless the parts are exact counts, the formula must increase with each part, because the
    # check applies it to the parts' lower and upper rounding bounds.
    formula: Callable[..., float]
    parts_are_counts: bool = False


@dataclass(frozen=True, kw_only=True)
class Family:
    name: str
    # A row for each document in `scoring_order`, or no rows if the family does not apply.
    count: Callable[[Any, Gold], Sequence[Counts]]
    # From totals to unrounded scores between 0 and 100, by dotted name.
    formulas: Callable[[Sequence[Number]], dict[str, Number]]
    # From totals to all that is reported, counts included. None is shown as a dash.
    # By default, the formulas are all.
    report: Callable[[Counts], Mapping[str, float | None]] | None = None
    # A family that is not a default is used only for the data sets that ask for it.
    is_default: bool = True

    # The title of its table on the leaderboard.
    title: str
    # The metrics in that table. The first is the headline, which ranks the rows.
    columns: Sequence[str]
    # The metric that ranks the systems which did not attempt the headline metric.
    fallback: str | None = None
    # Short headings for the parts of metrics' names, such as "F1" for f1.
    labels: Mapping[str, str] = field(default_factory=dict)
    # The metrics to show, with their headings, in a table that mixes families.
    key_figures: Mapping[str, str] = field(default_factory=dict)
    # The tables that `score` prints. By default, one lists the columns.
    panels: Sequence[Panel] = ()
    # Its part of the table that papers print. By default, that is `columns` under `title`.
    standard_columns: Sequence[ColumnGroup] = ()
    # A family that takes this one's place in that table, where the gold allows it.
    superseded_by: str | None = None
    # What its figures measure, in a sentence or two.
    definition: str = ""
    # For the metrics that `definition` leaves out, a sentence each.
    meanings: Mapping[str, str] = field(default_factory=dict)
    # Unranked rows that show the floor or the ceiling, each made from the gold alone. The first
    # is the floor that the leaderboard tests its rows against.
    references: Mapping[str, Callable[[Gold], InMemory]] = field(default_factory=dict)
    derivations: Mapping[str, Derivation] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not self.panels:
            rows = {column: self.labels.get(column, column) for column in self.columns}
            object.__setattr__(self, "panels", [Panel(self.title, rows, {"": "score"})])

    def reported(self, totals: Counts) -> Mapping[str, float | None]:
        return (self.report or self.formulas)(totals)

    @property
    def headline(self) -> str:
        return f"{self.name}.{self.columns[0]}"

    @property
    def ranked_by(self) -> list[str]:
        return [self.headline, f"{self.name}.{self.fallback}"] if self.fallback else [self.headline]


class Tally(NamedTuple):
    """One system's counts, a row for each document."""

    family: Family
    rows: Sequence[Counts]
    # Of the prompts, if the system's score is the mean over several wordings.
    wording: str = ""

    def totals(self) -> Counts:
        # Plain addition, in order: `sum` rounds differently from Python 3.12 on.
        return tuple(reduce(add, column) for column in zip(*self.rows, strict=True))

    def of_only(self, documents: Sequence[int]) -> "Tally":
        return self._replace(rows=[self.rows[index] for index in documents])

    def metrics(self) -> list[str]:
        """The names of the scores that can be resampled."""
        return list(self.family.formulas(self.rows[0]))

    def report(self) -> Mapping[str, float | None]:
        return self.family.reported(self.totals())


def without_family(metric: str) -> str:
    """`f1` for `document.f1`."""
    return metric.partition(".")[2]


def scoring_order(predictions: Predictions, gold: Gold) -> list[tuple[Any, Any]]:
    """Each gold grid with its prediction, sorted so that the order of a file changes no score."""
    pairs = zip(gold.grids, predictions.grids, strict=True)
    return sorted(pairs, key=lambda pair: id_order(pair[0].document.id))


def id_order(id: str) -> tuple[int, str]:
    """Puts ids that are numbers in their numerical order."""
    return len(id), id


def per_document(count: Callable[[Any, Any], Counts]) -> Callable[[Any, Gold], list[Counts]]:
    """Make a `Family.count` from a function that counts one gold grid and its prediction."""

    def count_all(predictions: Predictions, gold: Gold) -> list[Counts]:
        if not predictions.has_gold_entities:
            return []
        return [count(*pair) for pair in scoring_order(predictions, gold)]

    return count_all


def ratio(part: Number, whole: Number) -> Number:
    """`part / whole`, and 0 where there is nothing to count."""
    # Adding the comparison turns a zero divisor into 1. Unlike an `if`, it works on arrays too.
    return part / (whole + (whole == 0))


def harmonic_mean(precision: Number, recall: Number) -> Number:
    return ratio(2 * precision * recall, precision + recall)


def f1(tp: Number, fp: Number, fn: Number) -> Number:
    return ratio(2 * tp, 2 * tp + fp + fn)


PRF_LABELS = {"precision": "P", "recall": "R", "f1": "F1"}
F1_DERIVATION = {"f1": Derivation(("precision", "recall"), harmonic_mean)}
