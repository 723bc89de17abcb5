"""Comparing systems on the same documents: means over seeds, intervals and paired tests."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import stdev
from typing import NamedTuple

from ..core.errors import counted, in_words
from ..core.grouping import grouped
from ..core.metrics import Interval
from .resampling import SIGNIFICANCE, Difference, Pair, Resampler, holm
from .scores import Scores, all_have, mean_score

# One system's scores: a `Scores` for each seed.
Seeds = Sequence[Scores]


class Estimate(NamedTuple):
    value: float | None = None
    deviation: float | None = None
    interval: Interval | None = None
    # A count is not resampled. A score is, even where the data is too small for an interval.
    is_resampled: bool = False
    # The lowest and the highest score over the wordings. It takes the deviation's place.
    range: Interval | None = None


class PairedTest(NamedTuple):
    """`first` and `second` are indexes of systems, and `difference` is first minus second."""

    first: int
    second: int
    metric: str
    difference: float
    interval: Interval | None
    # The smallest true difference that would reach p < 0.05 four times in five.
    detectable: float | None
    p: float
    p_holm: float

    @property
    def is_significant(self) -> bool:
        return self.p_holm < SIGNIFICANCE

    @property
    def higher(self) -> int:
        return self.first if self.difference > 0 else self.second

    @property
    def lower(self) -> int:
        return self.second if self.difference > 0 else self.first


@dataclass(frozen=True)
class Comparison:
    metrics: Sequence[str]
    estimates: Sequence[Mapping[str, Estimate]]
    tests: Sequence[PairedTest]
    # What was resampled, such as "54 documents".
    evidence: str
    # What the tests leave out of account, and what would make them mislead.
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()

    def tests_of(self, metric: str) -> list[PairedTest]:
        return [test for test in self.tests if test.metric == metric]

    def against_baseline(self, system: int, metric: str) -> PairedTest | None:
        """The system's test, in a comparison of each system with one baseline."""
        return next((test for test in self.tests_of(metric) if test.first == system), None)

    def beaten_by(self, system: int, metric: str) -> list[int]:
        """The systems that `system` beats significantly, after Holm's correction."""
        significant = [test for test in self.tests_of(metric) if test.is_significant]
        return sorted(test.lower for test in significant if test.higher == system)


def estimate_of(system: Seeds, metric: str) -> Estimate:
    """The mean over seeds and wordings, and their spread; empty if any seed lacks the score."""
    value = mean_score(system, metric)
    if value is None or len(system) == 1:
        return Estimate(value)
    if len(groups := _by_wording(system)) > 1:
        means = [mean_score(seeds, metric) or 0 for seeds in groups]
        return Estimate(value, range=(min(means), max(means)))
    return Estimate(value, stdev(scores[metric] or 0 for scores in system))


def _by_wording(system: Seeds) -> list[Seeds]:
    return list(grouped(system, lambda scores: scores.wording).values())


def pairs_against(baseline: int, indexes: Iterable[int]) -> list[Pair]:
    return [(index, baseline) for index in indexes if index != baseline]


def compare_scores(
    systems: Sequence[Seeds],
    metrics: Sequence[str],
    resampler: Resampler,
    pairs: Sequence[Pair],
    same_seeds: Collection[Pair] = (),
) -> Comparison:
    """Give each score its interval, and test these pairs of indexes."""
    estimates = [{metric: estimate_of(system, metric) for metric in metrics} for system in systems]
    tests: list[PairedTest] = []
    for family in dict.fromkeys(metric.partition(".")[0] for metric in metrics):
        tallies = [
            [scores.tallies[family] for scores in system] if all_have(system, family) else []
            for system in systems
        ]
        known = next((system[0].metrics() for system in tallies if system), [])
        names = [name for name in known if f"{family}.{name}" in metrics]
        if not names:
            continue
        intervals, differences = resampler.compare(tallies, pairs, names, same_seeds)
        for own, by_name in zip(estimates, intervals, strict=True):
            for name, interval in by_name.items():
                metric = f"{family}.{name}"
                if own[metric].value is not None:
                    own[metric] = own[metric]._replace(interval=interval, is_resampled=True)
        for name in names:
            by_pair = {pair: by_name[name] for pair, by_name in differences.items()}
            tests += _holm_corrected_tests(f"{family}.{name}", by_pair, estimates)
    seeds = [len(_by_wording(system)[0]) for system in systems if system]
    sources, notes = [counted(resampler.units, resampler.unit)], _seed_notes(seeds)
    if any(count > 1 for count in seeds):
        sources.append("seeds")
    if any(len(_by_wording(system)) > 1 for system in systems):
        sources.append("wordings")
        notes.append("Intervals and tests allow for the spread between a system's wordings.")
    warnings = resampler.warnings + _too_few_resamples(len(pairs), resampler)
    return Comparison(metrics, estimates, tests, in_words(sources), notes, warnings)


def _holm_corrected_tests(
    metric: str,
    differences: Mapping[Pair, Difference],
    estimates: Sequence[Mapping[str, Estimate]],
) -> list[PairedTest]:
    tests = []
    for (first, second), (interval, p, detectable) in differences.items():
        first_mean, second_mean = estimates[first][metric].value, estimates[second][metric].value
        if first_mean is not None and second_mean is not None:
            gap = first_mean - second_mean
            tests.append(PairedTest(first, second, metric, gap, interval, detectable, p, p_holm=p))
    corrected = holm([test.p for test in tests])
    return [test._replace(p_holm=p) for test, p in zip(tests, corrected, strict=True)]


def _seed_notes(seeds: Sequence[int]) -> list[str]:
    has_seeds = [count > 1 for count in seeds]
    if not any(has_seeds):
        return ["Each system has one seed, so these figures ignore the noise of training."]
    notes = ["Where a system has several seeds, its intervals and tests allow for their spread."]
    if not all(has_seeds):
        notes.append("The noise of training is ignored for a system with one seed.")
    return notes


def can_be_significant(tests: int, resampler: Resampler) -> bool:
    """A randomisation test's p is at least 1 / (resamples + 1), and Holm's method multiplies it."""
    return tests / (resampler.resamples + 1) < SIGNIFICANCE


def _too_few_resamples(tests: int, resampler: Resampler) -> list[str]:
    if can_be_significant(tests, resampler):
        return []
    return [
        f"With {tests:,} pairs and {resampler.resamples:,} resamples, no randomisation test can be "
        f"significant: raise --resamples to at least {round(10 * tests / SIGNIFICANCE):,}."
    ]
