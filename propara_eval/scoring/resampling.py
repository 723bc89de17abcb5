"""Intervals and paired tests over documents. Import it only when needed: it loads NumPy.

A system is a list of tallies, one per seed, and its score is the mean over them. The same
documents are drawn for every seed and system.
"""

import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.errors import InputError
from ..core.metrics import Family, Tally
from .uncertainty import Interval, Seeds, standard_error

Array = NDArray[np.float64]

# With fewer documents or prompts, even their spread is a guess.
FEWEST_UNITS = 5

_CELLS_PER_BATCH = 2_000_000
_TOLERANCE = 1e-9  # Sums that differ only by float error count as ties.


class _Halves(NamedTuple):
    """The totals of the documents that a system keeps in each draw, and of those it swaps."""

    kept: Array
    swapped: Array


class Difference(NamedTuple):
    """Between two systems' scores."""

    interval: Interval | None
    p: float
    # The smallest true difference that would reach p < 0.05 four times in five.
    detectable: float | None


class _Draws(NamedTuple):
    """One system's figures for one metric."""

    # A score for each seed, and for each seed a row of bootstrap draws.
    observed: Array
    resampled: Array

    @property
    def seeds(self) -> Seeds:
        spread = (self.resampled - self.resampled.mean(axis=0)).var(axis=1).sum()
        return Seeds(self.observed.tolist(), float(spread) / max(len(self.observed) - 1, 1))


class Resampler:
    """Seeded draws for a number of documents, which any number of systems can share."""

    def __init__(
        self, documents: int, resamples: int, seed: int, prompts: Sequence[str] | None = None
    ) -> None:
        """If each document's prompt is given, the documents of one prompt are drawn together."""
        if not 1 <= resamples <= 1_000_000 or not 0 <= seed < 2**32:
            raise InputError("Give 1 to 1,000,000 resamples, and a seed from 0 to 4294967295.")
        self.resamples, self.seed, self._prompts = resamples, seed, prompts
        self.unit = "prompt" if prompts else "document"
        self.units = len(set(prompts)) if prompts else documents
        # For each document, the index of its prompt.
        self._groups = np.unique(prompts, return_inverse=True)[1] if prompts else None
        self._cached_weights: dict[bool, list[Array]] = {}

    @property
    def signature(self) -> list[str]:
        by = [] if self._groups is None else [f"resample-by:{self.unit}"]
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
        if self._groups is None:
            return tuple(sorted(documents))
        is_held = np.isin(self._groups, self._groups[list(documents)])
        return tuple(np.flatnonzero(is_held).tolist())

    def of_only(self, documents: Sequence[int]) -> "Resampler":
        """For tallies that hold only the documents with these indexes."""
        prompts = self._prompts and [self._prompts[index] for index in documents]
        return Resampler(len(documents), self.resamples, self.seed, prompts)

    def intervals(
        self, system: Sequence[Tally], names: Collection[str] | None = None
    ) -> dict[str, Interval | None]:
        """Each score's 95% interval, or None if the units are too few."""
        intervals = {}
        for name, draws in self._draws(system, names).items():
            variance = float(draws.resampled.mean(axis=0).var())
            error = standard_error(variance, self.units, [draws.seeds])
            has_enough = self.units >= FEWEST_UNITS
            intervals[name] = error.around_score(fmean(draws.observed)) if has_enough else None
        return intervals

    def differences(
        self,
        systems: Sequence[Sequence[Tally]],
        pairs: Sequence[tuple[int, int]],
        names: Collection[str],
        same_seeds: Collection[tuple[int, int]] = (),
    ) -> dict[tuple[int, int], dict[str, Difference]]:
        """For each pair of indexes and each metric: the first system less the second.

        The pairs in `same_seeds` are the same trained models, in the same order, on two golds.
        """
        # A system's draws take megabytes. With one baseline, only its own are needed again.
        cache = lru_cache(2 if len({second for _, second in pairs}) == 1 else None)
        draws = cache(lambda index: self._draws(systems[index], names))
        halves = cache(lambda index: self._kept_and_swapped(systems[index][0]))
        differences = {}
        for first, second in pairs:
            # Single seeds must also pass the randomisation test, which assumes less.
            exact_p: Mapping[str, float] = {}
            if len(systems[first]) == 1 and len(systems[second]) == 1:
                family = systems[first][0].family
                exact_p = _randomisation_test(family, halves(first), halves(second), names)
            by_seed = (first, second) in same_seeds
            differing = self._units_that_differ(systems[first], systems[second])
            differences[first, second] = {
                name: self._difference(
                    draws(first)[name],
                    draws(second)[name],
                    exact_p.get(name, 0),
                    by_seed,
                    differing,
                )
                for name in draws(first)
            }
        return differences

    def _units_that_differ(self, first: Sequence[Tally], second: Sequence[Tally]) -> int:
        ours, theirs = (np.mean([tally.rows for tally in each], axis=0) for each in (first, second))
        documents = np.flatnonzero((np.abs(ours - theirs) > _TOLERANCE).any(axis=1))
        return len(documents if self._groups is None else set(self._groups[documents]))

    def _difference(
        self, first: _Draws, second: _Draws, exact_p: float, by_seed: bool, differing: int
    ) -> Difference:
        gaps = first.resampled.mean(axis=0) - second.resampled.mean(axis=0)
        noisy = [first, second]
        if by_seed:  # A lucky seed is lucky on both sides, so only its own gap is noise.
            noisy = [_Draws(first.observed - second.observed, first.resampled - second.resampled)]
        error = standard_error(float(gaps.var()), self.units, [each.seeds for each in noisy])
        gap = fmean(first.observed) - fmean(second.observed)
        # So many units can show no more than that every one of them favours the same system.
        lowest_p = max(2.0 ** min(1 - differing, 0), sys.float_info.min)
        # With the interval's own p among these, a significant difference's interval excludes 0.
        p = max(error.p_value(gap), exact_p, lowest_p)
        # Only the units that differ show the gap's spread. A few make the interval far too narrow.
        if differing < FEWEST_UNITS:
            return Difference(None, p, None)
        return Difference((gap - error.margin, gap + error.margin), p, error.detectable)

    def _draws(self, system: Sequence[Tally], names: Collection[str] | None) -> dict[str, _Draws]:
        formulas = system[0].family.formulas
        observed = [formulas(tally.totals()) for tally in system]
        resampled = [formulas(list(self._weighted(tally, bootstrap=True))) for tally in system]
        return {
            name: _Draws(
                np.array([scores[name] for scores in observed], dtype=np.float64),
                np.array([scores[name] for scores in resampled]),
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
        if self._groups is not None:
            rows = np.array([rows[self._groups == unit].sum(0) for unit in range(self.units)])
        counts = rows.T
        if self.units * self.resamples > _CELLS_PER_BATCH:
            return np.hstack([counts @ batch for batch in self._weights(bootstrap)])
        if bootstrap not in self._cached_weights:
            self._cached_weights[bootstrap] = list(self._weights(bootstrap))
        (only_batch,) = self._cached_weights[bootstrap]
        return counts @ only_batch

    def _weights(self, bootstrap: bool) -> Iterator[Array]:
        """Yield batches of weights, with a row per document and a column per draw.

        A weight is how often the bootstrap drew the document, or else 1 if the document is swapped.
        """
        # Unlike Generator's, RandomState's stream is the same in every NumPy release.
        random = np.random.RandomState(self.seed)
        size, batch = self.units, max(1, _CELLS_PER_BATCH // self.units)
        for start in range(0, self.resamples, batch):
            draws = min(batch, self.resamples - start)
            drawn = random.randint(size if bootstrap else 2, size=(draws, size), dtype=np.int64)
            if bootstrap:
                drawn += size * np.arange(draws)[:, None]
                drawn = np.bincount(drawn.ravel(), minlength=draws * size).reshape(draws, size)
            yield drawn.T.astype(np.float64)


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
