"""Scoring predictions, from a file or from memory, with every metric family that applies."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from ..core import __version__
from ..core.errors import InputError, unknown_name
from ..core.files import PathLike
from ..core.gold import Gold, InMemory, Predictions
from ..core.metrics import Family, Interval, Tally, id_order
from ..data.catalog import load_gold
from ..data.installed import find_task
from ..data.predictions import load_predictions
from ..data.subsets import shared_slice

if TYPE_CHECKING:
    from .resampling import Resampler

RESAMPLES = 10_000
JSON_DIGITS = 4


@dataclass(frozen=True, eq=False, repr=False)
class Scores(Mapping[str, float | None]):
    """Scores from 0 to 100, and counts, by dotted name: `scores["document.f1"]`.

    A score is None if its denominator is zero.

    >>> from propara_eval import load_gold, score
    >>> gold = load_gold("sample")
    >>> scores = score(gold.grids, gold)
    >>> scores["document.f1"], scores.to_dict()["documents"]
    (100.0, 6)
    """

    signature: str
    notices: tuple[str, ...]
    # An interval is None if the data is too small for one.
    intervals: Mapping[str, Interval | None]
    _values: Mapping[str, float | None]
    # What the scores were computed from. `tallies` has each family's counts, by its name.
    tallies: Mapping[str, Tally]
    gold: Gold
    predictions: Predictions
    # Why the figures may mislead, such as test documents in the training data.
    warnings: tuple[str, ...] = ()
    # For a prompted model's run: the percentage of cells that it left unanswered.
    unanswered: float | None = None

    def __getitem__(self, metric: str) -> float | None:
        return self._values[metric]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        headlines = [family.headline for family in self.families]
        shown = ", ".join(f"{m}={value:.2f}" for m in headlines if (value := self[m]) is not None)
        notices = f", notices={self.notices!r}" if self.notices else ""
        return f"Scores({shown}, signature={self.signature!r}{notices})"

    @property
    def families(self) -> list[Family]:
        return [tally.family for tally in self.tallies.values()]

    @property
    def wording(self) -> str:
        """Empty, unless these are one of several wordings' scores."""
        return next((tally.wording for tally in self.tallies.values()), "")

    def attempted(self, metric: str) -> float | None:
        """The score, or None if the system does not predict what the metric measures."""
        return self.get(metric) if self.predictions.is_attempted(metric) else None

    def to_dict(self) -> dict[str, Any]:
        """What `score --json` prints."""
        values: dict[str, Any] = {"signature": self.signature, "documents": len(self.gold.grids)}
        if self.gold.caveat:
            values["caveat"] = self.gold.caveat
        if self.warnings:
            values["warnings"] = list(self.warnings)
        if self.unanswered is not None:
            values["unanswered"] = rounded(self.unanswered)
        values |= self.predictions.extra_json()
        for name, value in self.items():
            values[name] = rounded(value)
        for name, bounds in self.intervals.items():
            values[f"ci.{name}"] = rounded_bounds(bounds)
        nested: dict[str, Any] = {}
        for name, value in values.items():
            *parents, last = name.split(".")
            branch = nested
            for parent in parents:
                branch = branch.setdefault(parent, {})
            branch[last] = value
        return nested


def score(predictions: PathLike | InMemory, gold: Gold, *, allow_missing: bool = False) -> Scores:
    loaded = load_predictions(predictions, gold.require_labels(), allow_missing=allow_missing)
    tallies = {}
    values: dict[str, float | None] = {}
    for family in find_task(gold.task).families_of(gold):
        if rows := family.count(loaded, gold):
            tallies[family.name] = tally = Tally(family, rows)
            values |= {f"{family.name}.{name}": value for name, value in tally.report().items()}
    options = [f"allow-missing:{loaded.filled}"] if loaded.filled else []
    notices = gold.notices + loaded.notices
    return Scores(signature_of(gold, *options), notices, {}, values, tallies, gold, loaded)


def unscored(predictions: PathLike, text: Gold) -> Scores:
    """No figures, for predictions on text that has no labels."""
    loaded = load_predictions(predictions, text)
    notices = (*text.notices, f"{text.label} has no labels, so the predictions are not scored.")
    return Scores(signature_of(text), notices, {}, {}, {}, text, loaded)


def in_wording(scores: Scores, wording: str) -> Scores:
    tallies = {name: tally._replace(wording=wording) for name, tally in scores.tallies.items()}
    return replace(scores, tallies=tallies)


def mean_of(seeds: Sequence[Scores]) -> Scores:
    """The mean over seeds, of the families that all of them get."""
    first = seeds[0]
    if len(seeds) == 1:
        return first
    tallies = {name: tally for name, tally in first.tallies.items() if all_have(seeds, name)}
    metrics = [metric for metric in first if metric.partition(".")[0] in tallies]
    values = {metric: mean_score(seeds, metric) for metric in metrics}
    signature = signature_of_all(first.gold, seeds, f"seeds:{len(seeds)}")
    return replace(first, signature=signature, _values=values, tallies=tallies)


def all_have(seeds: Sequence[Scores], family: str) -> bool:
    """Some files do not get a family's scores, such as those with other entities than the gold."""
    return all(family in scores.tallies for scores in seeds)


def mean_score(seeds: Sequence[Scores], metric: str) -> float | None:
    """None if any seed lacks the score."""
    from statistics import mean  # It is slow to import, and one seed needs no mean.

    values = [value for scores in seeds if (value := scores.attempted(metric)) is not None]
    return mean(values) if values and len(values) == len(seeds) else None


def rounded(value: float | None) -> float | None:
    """As JSON has it."""
    return None if value is None else round(value, JSON_DIGITS)


def rounded_bounds(interval: Interval | None) -> list[float | None] | None:
    return None if interval is None else list(map(rounded, interval))


def resolve_gold(
    gold: PathLike | Gold, split: str, shared_with: PathLike | None = None, identical: bool = False
) -> Gold:
    loaded = gold if isinstance(gold, Gold) else load_gold(gold, split)
    if shared_with is not None:
        other = load_gold(shared_with, loaded.split or split)
        return shared_slice(loaded, other, identical=identical)
    if identical:
        raise InputError("--identical narrows --shared-with. Name the other data set with that.")
    return loaded


def signature_of(gold: Gold, *options: str) -> str:
    split = [f"split:{gold.split}"] if gold.split else []
    parts = [f"data:{gold.name}", *split, *gold.selection, f"gold:{gold.label_hash}", *options]
    return "|".join([f"propara-eval:{__version__}", *parts])


def signature_of_all(gold: Gold, every: Iterable[Scores], *options: str) -> str:
    """For a table of several systems' scores."""
    has_filled_cells = any(scores.predictions.filled for scores in every)
    return signature_of(gold, *(["allow-missing"] if has_filled_cells else []), *options)


def resampler_for(gold: Gold, resamples: int, seed: int, by: str | None = None) -> "Resampler":
    """`by` is "document", or "prompt" for whole topics, which is the default if they are known."""
    from .resampling import Resampler

    if by not in (None, "document", "prompt"):
        raise unknown_name("unit of resampling", by, ("document", "prompt"))
    if by == "prompt" and not gold.prompts:
        raise InputError(f"The topics of {gold.label} are not known. Resample by document.")
    if by == "document" or not gold.prompts:
        return Resampler(len(gold.grids), resamples, seed)
    ids = sorted((document.id for document in gold.documents), key=id_order)
    return Resampler(len(ids), resamples, seed, [gold.groups[id] for id in ids])


def with_intervals(seeds: Sequence[Scores], resampler: "Resampler") -> Scores:
    scores, intervals = mean_of(seeds), {}
    for family in scores.tallies:
        for name, bounds in resampler.intervals([each.tallies[family] for each in seeds]).items():
            if scores.attempted(f"{family}.{name}") is not None:
                intervals[f"{family}.{name}"] = bounds
    signature = "|".join([scores.signature, *resampler.signature])
    return replace(scores, intervals=intervals, signature=signature)
