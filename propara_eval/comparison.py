"""Comparing systems on the same documents: means over seeds, intervals and paired tests."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import mean, stdev
from typing import NamedTuple

from .errors import InputError, counted, unknown_name
from .files import PathLike
from .formats.sheet import InMemory
from .gold import Gold
from .metrics.resampling import Difference, Resampler, holm
from .metrics.uncertainty import Interval
from .scoring import Scores, score

SIGNIFICANCE = 0.05

# One system's scores: a `Scores` for each seed.
System = Sequence[Scores]


class Estimate(NamedTuple):
    value: float | None = None
    deviation: float | None = None
    interval: Interval | None = None
    # A count is not resampled. A score is, even where the data is too small for an interval.
    is_resampled: bool = False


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

    @property
    def pairs(self) -> list[tuple[int, int]]:
        return list(dict.fromkeys((test.first, test.second) for test in self.tests))

    def beaten_by(self, system: int, metric: str) -> list[int]:
        """The systems that `system` beats significantly, after Holm's correction."""
        significant = (t for t in self.tests if t.metric == metric and t.p_holm < SIGNIFICANCE)
        outcomes = (
            (t.first, t.second) if t.difference > 0 else (t.second, t.first) for t in significant
        )
        return sorted(loser for winner, loser in outcomes if winner == system)


def mean_score(system: System, metric: str) -> Estimate:
    """The mean over seeds and its standard deviation; empty if any seed lacks the score."""
    by_seed = (scores.attempted(metric) for scores in system)
    values = [value for value in by_seed if value is not None]
    if not values or len(values) < len(system):
        return Estimate()
    return Estimate(mean(values), stdev(values) if len(values) > 1 else None)


def pairs_against(baseline: int, indexes: Iterable[int]) -> list[tuple[int, int]]:
    return [(index, baseline) for index in indexes if index != baseline]


def compare_scores(
    systems: Sequence[System],
    metrics: Sequence[str],
    resampler: Resampler,
    pairs: Sequence[tuple[int, int]],
) -> Comparison:
    """Give each score its interval, and test these pairs of indexes."""
    estimates = [{metric: mean_score(system, metric) for metric in metrics} for system in systems]
    tests: list[PairedTest] = []
    for family in dict.fromkeys(metric.partition(".")[0] for metric in metrics):
        # A system whose files do not get this family's scores has no tallies.
        tallies = [
            [scores._tallies[family] for scores in system]
            if all(family in scores._tallies for scores in system)
            else []
            for system in systems
        ]
        known = next((system[0].metrics() for system in tallies if system), [])
        names = [name for name in known if f"{family}.{name}" in metrics]
        for system_estimates, system_tallies in zip(estimates, tallies, strict=True):
            intervals = resampler.intervals(system_tallies, names) if system_tallies else {}
            for name, interval in intervals.items():
                estimate = system_estimates[f"{family}.{name}"]
                if estimate.value is not None:
                    resampled = estimate._replace(interval=interval, is_resampled=True)
                    system_estimates[f"{family}.{name}"] = resampled
        testable = [(a, b) for a, b in pairs if names and tallies[a] and tallies[b]]
        differences = resampler.differences(tallies, testable, names)
        for name in names:
            by_pair = {pair: by_name[name] for pair, by_name in differences.items()}
            tests += _holm_corrected_tests(f"{family}.{name}", by_pair, estimates)
    evidence = counted(resampler.units, resampler.unit)
    if any(len(system) > 1 for system in systems):
        evidence += " and seeds"
    warnings = resampler.warnings + _too_few_resamples(len(pairs), resampler)
    return Comparison(metrics, estimates, tests, evidence, _seed_notes(systems), warnings)


def score_systems(
    systems: Sequence[Sequence[PathLike | InMemory]], gold: Gold, allow_missing: bool
) -> list[System]:
    """Each system is given as the predictions of its seeds."""
    scored: list[System] = [
        [score(seed, gold, allow_missing=allow_missing) for seed in system] for system in systems
    ]
    for number, system in enumerate(scored, 1):
        if any(a._predictions.grids == b._predictions.grids for a, b in combinations(system, 2)):
            raise InputError(
                f"Two seeds of system {number} have the same predictions, which would make its "
                "training look steadier than it is. Give each run once."
            )
    return scored


def compare_predictions(
    systems: Sequence[Sequence[PathLike | InMemory]],
    gold: Gold,
    metrics: Sequence[str],
    resampler: Resampler,
    *,
    baseline: int | None = None,
    allow_missing: bool = False,
) -> tuple[list[System], Comparison]:
    """Score each system's seeds and compare, by default on each family's headline metric."""
    if len(systems) < 2:
        raise InputError("A comparison needs two or more systems. Give another prediction file.")
    scored = score_systems(systems, gold, allow_missing)
    every_seed = [scores for system in scored for scores in system]
    first = every_seed[0]
    known = [f"{family}.{m}" for family, tally in first._tallies.items() for m in tally.metrics()]
    shared = [m for m in known if all(scores.attempted(m) is not None for scores in every_seed)]
    chosen = [_resolve(metric, shared) for metric in metrics]
    if not chosen:
        for family in first._families:
            chosen += [metric for metric in family.ranked_by if metric in shared][:1]
    indexes = range(len(scored))
    pairs = list(combinations(indexes, 2)) if baseline is None else pairs_against(baseline, indexes)
    return scored, compare_scores(scored, list(dict.fromkeys(chosen)), resampler, pairs)


def is_called(metric: str, name: str) -> bool:
    """Whether `name` means the metric: both "document.f1" and "f1" mean `document.f1`."""
    return name.lower() in (metric, metric.partition(".")[2])


def _resolve(name: str, shared: Sequence[str]) -> str:
    for metric in shared:
        if is_called(metric, name):
            return metric
    raise unknown_name("metric that all these systems have called", name, shared)


def _holm_corrected_tests(
    metric: str,
    differences: Mapping[tuple[int, int], Difference],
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


def _seed_notes(systems: Sequence[System]) -> list[str]:
    has_seeds = [len(system) > 1 for system in systems if system]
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
