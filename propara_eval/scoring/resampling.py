"""Intervals and paired tests over documents. Import it only when needed: it loads NumPy.

A system is a list of tallies, one per seed, and its score is the mean over them. The same
documents are drawn for every seed and system.

A few topics or seeds understate their own spread, so the percentiles of a bootstrap are too close
together. Instead the variances from documents and from seeds are added, and Student's t allows for
how little is known.
"""

import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from math import log, sqrt
from statistics import fmean, variance
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, stdtr, stdtrit

from ..core.errors import InputError
from ..core.metrics import Family, Interval, Tally

SIGNIFICANCE = 0.05
_CONFIDENCE, _POWER = 0.95, 0.8

Array = NDArray[np.float64]
# The indexes of two systems.
Pair = tuple[int, int]
# Each score's 95% interval, or None if the units are too few.
Intervals = dict[str, Interval | None]

# With fewer documents or topics, even their spread is a guess.
FEWEST_UNITS = 5

# A few seeds may agree by chance, which would overstate the degrees of freedom. So with k seeds,
# 1.5 / k of the variance that they share with the documents counts as theirs. The value comes from
# benchmarks/calibration.py: a lower one gives too many false positives, a higher one less power.
_SEEDS_IN_DOUBT = 1.5

_CELLS_PER_BATCH = 2_000_000
_TOLERANCE = 1e-9  # Sums that differ only by float error count as ties.


class StandardError(NamedTuple):
    value: float
    degrees_of_freedom: float

    @property
    def margin(self) -> float:
        """Half the width of the 95% interval."""
        return self.value * self._quantile((1 + _CONFIDENCE) / 2)

    @property
    def detectable(self) -> float:
        """The smallest true difference that would be significant four times in five."""
        return self.margin + self.value * self._quantile(_POWER)

    def around_score(self, score: float, units: int) -> Interval:
        """The 95% interval, made on the logit scale, so that it leans away from 0 and 100."""
        if self.value < _TOLERANCE or not 0 < score < 100:
            return _when_all_agree(score, units)
        logit = log(score / (100 - score))
        margin = self.margin * 100 / (score * (100 - score))
        return 100 * float(expit(logit - margin)), 100 * float(expit(logit + margin))

    def around_difference(self, difference: float, p: float, units: int) -> Interval:
        """The 95% interval. It holds 0 exactly if p is at least 0.05.

        Where a test that assumes less than Student's t has given that p, the interval is widened
        until t gives it too.
        """
        if self.value < _TOLERANCE and p < SIGNIFICANCE:
            low, high = _when_all_agree(abs(difference), units)
            return (low, high) if difference > 0 else (-high, -low)
        margin = self.margin
        if self.value < _TOLERANCE and not difference:
            _, margin = _when_all_agree(0, units)
        elif p >= SIGNIFICANCE and margin < abs(difference):
            t = max(self._quantile(1 - p / 2), _TOLERANCE)
            margin = max(self._replace(value=abs(difference) / t).margin, abs(difference))
        return max(difference - margin, -100.0), min(difference + margin, 100.0)

    def p_value(self, difference: float) -> float:
        if not self.value:
            return 0.0 if difference else 1.0
        return float(2 * stdtr(self.degrees_of_freedom, -abs(difference) / self.value))

    def _quantile(self, share: float) -> float:
        return float(stdtrit(self.degrees_of_freedom, share))


def _when_all_agree(value: float, units: int) -> Interval:
    """The interval of a value from 0 to 100 that is the same in every unit, so has no spread.

    Other units could lie anywhere, and have been missed by chance. Their share is at most Clopper
    and Pearson's upper bound.
    """
    unseen = 1 - ((1 - _CONFIDENCE) / 2) ** (1 / units)
    return value - unseen * value, value + unseen * max(100 - value, 0)


class SeedScores(NamedTuple):
    """One system's score with each of its seeds, or in each of its wordings."""

    scores: Sequence[float]
    # The part of their variance that comes from seeds erring on different documents. The bootstrap
    # over documents has counted this already.
    already_counted: float


def standard_error(bootstrapped: float, units: int, systems: Sequence[SeedScores]) -> StandardError:
    """Of one system's mean over seeds, or of the difference between two systems' means.

    `bootstrapped` is its bootstrap variance, over so many `units`. A system with one seed adds
    nothing to that, since its noise is unknown.
    """
    degrees = max(units - 1, 1)
    # The bootstrap divides by the number of units, where an unbiased variance divides by one less.
    total = bootstrapped * units / degrees
    # The denominator of the Welch-Satterthwaite approximation to the degrees of freedom.
    uncertainty = total**2 / degrees
    for scores, already_counted in systems:
        seeds = len(scores)
        if seeds > 1:
            over_seeds = max(variance(scores) - already_counted, 0) / seeds
            total += over_seeds
            in_doubt = over_seeds + already_counted / seeds * (_SEEDS_IN_DOUBT / seeds)
            uncertainty += in_doubt**2 / (seeds - 1)
    if not uncertainty:
        return StandardError(0.0, 1.0)
    return StandardError(sqrt(total), max(total**2 / uncertainty, 1.0))


class _Halves(NamedTuple):
    """For a randomisation test: a system's totals over the documents that it keeps, and swaps."""

    kept: Array
    swapped: Array


class Difference(NamedTuple):
    """Between two systems' scores."""

    interval: Interval | None
    p: float
    # The smallest true difference that would reach p < 0.05 four times in five.
    detectable: float | None


class Compared(NamedTuple):
    # For each system; and for each pair and metric, the first system minus the second.
    intervals: list[Intervals]
    differences: dict[Pair, dict[str, Difference]]


class _Draws(NamedTuple):
    """One system's figures for one metric."""

    # A score for each seed, and for each seed a row of bootstrap draws.
    observed: Array
    resampled: Array
    wordings: Sequence[str]

    @property
    def spreads(self) -> list[SeedScores]:
        """Over its wordings, and over its seeds. Each wording has the same seeds, in order."""
        by_wording: dict[str, list[int]] = {}
        for index, wording in enumerate(self.wordings):
            by_wording.setdefault(wording, []).append(index)
        by_seed = list(map(list, zip(*by_wording.values(), strict=True)))
        return [self._over(groups) for groups in (list(by_wording.values()), by_seed)]

    def minus(self, other: "_Draws") -> "_Draws":
        observed, resampled = self.observed - other.observed, self.resampled - other.resampled
        return _Draws(observed, resampled, self.wordings)

    def _over(self, groups: Sequence[list[int]]) -> SeedScores:
        if len(groups) == 1:
            return SeedScores([fmean(self.observed)], 0.0)
        resampled = np.array([self.resampled[group].mean(axis=0) for group in groups])
        spread = (resampled - resampled.mean(axis=0)).var(axis=1).sum()
        scores = [fmean(self.observed[group]) for group in groups]
        return SeedScores(scores, float(spread) / (len(groups) - 1))


class Resampler:
    """Seeded draws for a number of documents, which any number of systems can share."""

    def __init__(
        self, documents: int, resamples: int, seed: int, topics: Sequence[str] | None = None
    ) -> None:
        """If each document's topic is given, the documents of one topic are resampled together."""
        if not 1 <= resamples <= 1_000_000 or not 0 <= seed < 2**32:
            raise InputError("Give 1 to 1,000,000 resamples, and a seed from 0 to 4294967295.")
        self.resamples, self.seed, self._topics = resamples, seed, topics
        self.unit = "topic" if topics else "document"
        self.units = len(set(topics)) if topics else documents
        # For each document, the index of its topic.
        self._topic_indexes = np.unique(topics, return_inverse=True)[1] if topics else None

    @property
    def signature(self) -> list[str]:
        # As in --resample-by, "prompt" is the name for a topic.
        by = [] if self._topic_indexes is None else ["resample-by:prompt"]
        return [f"resamples:{self.resamples}", f"seed:{self.seed}", *by]

    @property
    def warnings(self) -> list[str]:
        if self.units >= FEWEST_UNITS:
            return []
        return [
            f"An interval needs {FEWEST_UNITS} {self.unit}s or more, and this data has "
            f"{self.units}, so none is given."
        ]

    def units_holding(self, documents: Collection[int]) -> tuple[int, ...]:
        """The indexes of these documents, and of the others that are drawn with them."""
        if self._topic_indexes is None:
            return tuple(sorted(documents))
        is_held = np.isin(self._topic_indexes, self._topic_indexes[list(documents)])
        return tuple(np.flatnonzero(is_held).tolist())

    def of_only(self, documents: Sequence[int]) -> "Resampler":
        """For tallies that hold only the documents with these indexes."""
        topics = [self._topics[index] for index in documents] if self._topics else None
        return Resampler(len(documents), self.resamples, self.seed, topics)

    def intervals(self, system: Sequence[Tally], names: Collection[str] | None = None) -> Intervals:
        return self._intervals(self._draws(system, names))

    def compare(
        self,
        systems: Sequence[Sequence[Tally]],
        pairs: Sequence[Pair],
        names: Collection[str] | None = None,
        same_seeds: Collection[Pair] = (),
    ) -> Compared:
        """Test these pairs on the metrics in `names`, or on all. A system may have no tallies.

        The pairs in `same_seeds` are the same trained models, in the same order, on two golds.
        """
        draws = [self._draws(system, names) if system else {} for system in systems]
        # A system's halves take megabytes. With one baseline, only its own are needed again.
        cache = lru_cache(2 if len({second for _, second in pairs}) == 1 else None)
        halves = cache(lambda index: self._kept_and_swapped(systems[index][0]))
        differences = {}
        for a, b in pairs:
            if not (draws[a] and draws[b]):
                continue
            # Single seeds must also pass the randomisation test, which assumes less.
            exact_p = dict.fromkeys(draws[a], 0.0)  # With several seeds, it sets no lower bound.
            if len(systems[a]) == 1 and len(systems[b]) == 1:
                exact_p = _randomisation_test(systems[a][0].family, halves(a), halves(b), draws[a])
            by_seed = (a, b) in same_seeds
            differing = self._units_that_differ(systems[a], systems[b])
            differences[a, b] = {
                name: self._difference(draws[a][name], draws[b][name], p, by_seed, differing)
                for name, p in exact_p.items()
            }
        return Compared(list(map(self._intervals, draws)), differences)

    def _intervals(self, by_name: Mapping[str, _Draws]) -> Intervals:
        if self.units < FEWEST_UNITS:
            return dict.fromkeys(by_name)
        intervals: Intervals = {}
        for name, draws in by_name.items():
            variance = float(draws.resampled.mean(axis=0).var())
            error = standard_error(variance, self.units, draws.spreads)
            intervals[name] = error.around_score(fmean(draws.observed), self.units)
        return intervals

    def _units_that_differ(self, first: Sequence[Tally], second: Sequence[Tally]) -> int:
        ours, theirs = (np.mean([tally.rows for tally in each], axis=0) for each in (first, second))
        documents = np.flatnonzero((np.abs(ours - theirs) > _TOLERANCE).any(axis=1))
        return len(
            documents if self._topic_indexes is None else set(self._topic_indexes[documents])
        )

    def _difference(
        self, first: _Draws, second: _Draws, exact_p: float, by_seed: bool, differing: int
    ) -> Difference:
        gaps = first.resampled.mean(axis=0) - second.resampled.mean(axis=0)
        noisy = [first, second]
        if by_seed:  # A lucky seed is lucky on both sides, so only its own gap is noise.
            noisy = [first.minus(second)]
        spreads = [spread for each in noisy for spread in each.spreads]
        error = standard_error(float(gaps.var()), self.units, spreads)
        gap = fmean(first.observed) - fmean(second.observed)
        gap = gap if abs(gap) > _TOLERANCE else 0.0
        # If n units differ, and all favour one system, a sign test gives p = 2 ** (1 - n).
        # No test of them can honestly give less.
        lowest_p = max(2.0 ** min(1 - differing, 0), sys.float_info.min)
        # p is at least that of Student's t, so a significant difference's interval excludes 0.
        p = max(error.p_value(gap), exact_p, lowest_p)
        # Only the units that differ show the gap's spread. A few make the interval far too narrow.
        if differing < FEWEST_UNITS:
            return Difference(None, p, None)
        return Difference(error.around_difference(gap, p, self.units), p, error.detectable)

    def _draws(self, system: Sequence[Tally], names: Collection[str] | None) -> dict[str, _Draws]:
        formulas = system[0].family.formulas
        observed = [formulas(tally.totals()) for tally in system]
        resampled = [formulas(list(self._weighted(tally, bootstrap=True))) for tally in system]
        return {
            name: _Draws(
                np.array([scores[name] for scores in observed], dtype=np.float64),
                np.array([scores[name] for scores in resampled]),
                [tally.wording for tally in system],
            )
            for name in observed[0]
            if names is None or name in names
        }

    def _kept_and_swapped(self, tally: Tally) -> _Halves:
        # The padding adds a first draw that swaps nothing.
        swapped = np.pad(self._weighted(tally, bootstrap=False), ((0, 0), (1, 0)))
        return _Halves(np.array(tally.totals())[:, None] - swapped, swapped)

    def _weighted(self, tally: Tally, bootstrap: bool) -> Array:
        """Totals, a row per count and a column per draw."""
        rows = np.array(tally.rows, dtype=np.float64)
        if self._topic_indexes is not None:
            by_document, rows = rows, np.zeros((self.units, rows.shape[1]))
            np.add.at(rows, self._topic_indexes, by_document)
        choice = self.units, self.resamples, self.seed, bootstrap
        if self.units * self.resamples > _CELLS_PER_BATCH:
            return np.hstack([rows.T @ batch for batch in _weights(*choice)])
        return rows.T @ _only_batch(*choice)


def _weights(units: int, resamples: int, seed: int, bootstrap: bool) -> Iterator[Array]:
    """Yield batches of weights, with a row per unit and a column per draw.

    A weight is how often the bootstrap drew the unit, or else 1 if the unit is swapped.
    """
    # Unlike Generator's, RandomState's stream is the same in every NumPy release.
    random = np.random.RandomState(seed)
    batch = max(1, _CELLS_PER_BATCH // units)
    for start in range(0, resamples, batch):
        draws = min(batch, resamples - start)
        drawn = random.randint(units if bootstrap else 2, size=(draws, units), dtype=np.int64)
        if bootstrap:
            drawn += units * np.arange(draws)[:, None]
            drawn = np.bincount(drawn.ravel(), minlength=draws * units).reshape(draws, units)
        yield drawn.T.astype(np.float64)


@lru_cache(maxsize=4)
def _only_batch(units: int, resamples: int, seed: int, bootstrap: bool) -> Array:
    """Weights that fit in one batch are kept, since every system and metric takes the same."""
    (batch,) = _weights(units, resamples, seed, bootstrap)
    return batch


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down correction, in the order given."""
    corrected = [1.0] * len(p_values)
    highest = 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, (len(p_values) - rank) * p_values[index])
        corrected[index] = min(1.0, highest)
    return corrected


def _randomisation_test(
    family: Family, first: _Halves, second: _Halves, names: Collection[str]
) -> dict[str, float]:
    """Two-sided p-values, from draws in which the two systems swap some of their documents."""
    first_scores = family.formulas(list(first.kept + second.swapped))
    second_scores = family.formulas(list(second.kept + first.swapped))
    gaps = {name: np.abs(first_scores[name] - second_scores[name]) for name in names}
    # The first draw swaps nothing, so gap[0] is the observed difference.
    return {name: float(np.mean(gap >= gap[0] - _TOLERANCE)) for name, gap in gaps.items()}
