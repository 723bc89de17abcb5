"""Comparing systems, and the comparison as figures, tables and records."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations, groupby
from typing import Any

from ..comparison import SIGNIFICANCE, Comparison, PairedTest, compare_scores, pairs_against
from ..errors import InputError, unknown_name
from ..metrics.resampling import Resampler
from ..results.resolving import require_predictions
from ..results.systems import System
from ..scoring import JSON_DIGITS, mean_score, rounded
from .standard import chosen_columns
from .table import Cell, Figure, Table

_SMALLEST_P = 0.0001
_COMPARE_NOTES = (
    "Brackets hold 95% intervals. Letters name the systems that a score beats, at p (Holm) < "
    f"{SIGNIFICANCE}.",
    f"A true difference of the detectable size would reach p < {SIGNIFICANCE} four times in five.",
)


def compare_systems(
    systems: Sequence[System], metrics: Sequence[str], resampler: Resampler, baseline: int | None
) -> Comparison:
    """By default every pair, on the headline of each family. All must have the same documents."""
    if len(systems) < 2:
        raise InputError("A comparison needs two or more systems. Give another prediction file.")
    for system in systems:
        require_predictions(system)
    every_seed = [scores for system in systems for scores in system.scores]
    first = every_seed[0]
    known = [f"{family}.{m}" for family, tally in first._tallies.items() for m in tally.metrics()]
    shared = [metric for metric in known if mean_score(every_seed, metric) is not None]
    chosen = [column.metric for column in chosen_columns(first._gold, shared, metrics)]
    if lacking := [metric for metric in chosen if metric not in shared]:
        raise unknown_name("metric that all these systems have called", lacking[0], shared)
    if not chosen:
        for family in first._families:
            chosen += [metric for metric in family.ranked_by if metric in shared][:1]
    indexes = range(len(systems))
    pairs = list(combinations(indexes, 2)) if baseline is None else pairs_against(baseline, indexes)
    comparison = compare_scores([system.scores for system in systems], chosen, resampler, pairs)
    warnings = [warning for system in systems for warning in system.warnings]
    return replace(comparison, notes=[*comparison.notes, *warnings])


def letter(index: int) -> str:
    """A row's label: a to z, then aa, ab and so on."""
    prefix = letter(index // 26 - 1) if index >= 26 else ""
    return prefix + chr(ord("a") + index % 26)


def figure(comparison: Comparison, system: int, metric: str) -> Figure:
    value, deviation, interval, is_resampled = comparison.estimates[system][metric]
    column = (estimates[metric].value for estimates in comparison.estimates)
    values = [other for other in column if other is not None]
    # The highest count is not marked as best.
    is_best = is_resampled and len(values) > 1 and value == max(values)
    mark = _letters(comparison.beaten_by(system, metric))
    return Figure(value, interval, deviation, is_best, mark, is_resampled=is_resampled)


def comparison_tables(
    names: Sequence[str], comparison: Comparison, signature: str, digits: int
) -> list[Table]:
    systems: list[list[Cell]] = [
        [letter(index), name, *(figure(comparison, index, metric) for metric in comparison.metrics)]
        for index, name in enumerate(names)
    ]
    pairs: list[list[Cell]] = [
        [
            test.metric,
            f"{letter(test.first)} - {letter(test.second)}",
            Figure(test.difference, test.interval, is_difference=True),
            Figure(test.detectable),
            _p_figure(test.p),
            _p_figure(test.p_holm, is_best=test.p_holm < SIGNIFICANCE),
        ]
        for test in comparison.tests
    ]
    first_metric = [test for test in comparison.tests if test.metric == comparison.metrics[0]]
    verdicts = [verdict(test, names, comparison.evidence, digits) for test in first_metric]
    return [
        Table("", ["", "system", *comparison.metrics], systems, digits=digits),
        Table(
            "",
            ["metric", "pair", "difference", "detectable", "p", "p (Holm)"],
            pairs,
            ["", *verdicts, "", *comparison.notes, *_COMPARE_NOTES, signature],
            digits,
        ),
    ]


def _p_figure(p: float, is_best: bool = False) -> Figure:
    """A p too small for four decimals is shown as a bound, since no p is zero."""
    return Figure(max(p, _SMALLEST_P), digits=4, is_best=is_best, is_bound=round(p, 4) == 0)


def verdict(test: PairedTest, names: Sequence[str], evidence: str, digits: int) -> str:
    first, second = names[test.first], names[test.second]
    if test.p_holm < SIGNIFICANCE:
        better, worse = (first, second) if test.difference > 0 else (second, first)
        return (
            f"{better} is significantly better than {worse} on {test.metric}, "
            f"by {abs(test.difference):.{digits}f}."
        )
    opening = f"{first} and {second} cannot be told apart on {test.metric}"
    if test.detectable is None:
        return f"{opening}: a test needs more than {evidence}."
    if not (test.detectable or test.difference):
        return f"{first} and {second} score the same on {test.metric} in every resample."
    if test.p < SIGNIFICANCE:
        return f"{opening}, once p is corrected for the number of tests."
    return (
        f"{opening}: they differ by {abs(test.difference):.{digits}f}, and these {evidence} can "
        f"reliably show only a difference of {test.detectable:.{digits}f} or more."
    )


def pair_records(names: Sequence[str], comparison: Comparison) -> list[dict[str, Any]]:
    records = []
    for test in comparison.tests:
        record: dict[str, Any] = {"metric": test.metric}
        for side, system in (("a", test.first), ("b", test.second)):
            value, _, interval, _ = comparison.estimates[system][test.metric]
            record[side], record[f"{side}_score"] = names[system], round(value or 0, JSON_DIGITS)
            record[f"{side}_ci"] = rounded(interval)
        record["difference"] = round(test.difference, JSON_DIGITS)
        record |= {"p": test.p, "p_holm": test.p_holm}
        record["difference_ci"] = rounded(test.interval)
        record["detectable"] = test.detectable and round(test.detectable, JSON_DIGITS)
        records.append(record | {"verdict": verdict(test, names, comparison.evidence, 2)})
    return records


def _letters(indexes: Sequence[int]) -> str:
    """Rows as letters, with runs shortened: b,d-g."""
    parts = []
    # Within a run of consecutive indexes, index minus position is constant.
    for _, group in groupby(enumerate(indexes), lambda pair: pair[1] - pair[0]):
        run = [letter(index) for _, index in group]
        parts += run if len(run) < 3 else [f"{run[0]}-{run[-1]}"]
    return ",".join(parts)
