"""Where systems fail: how often each is right on one kind of case, such as moves or last steps."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from .metrics.family import Counts, Family, Number, Tally, id_order, ratio
from .metrics.resampling import Resampler
from .metrics.uncertainty import Interval
from .mistakes import Explanation

# With fewer cases, many resamples would hold none.
_FEWEST_FOR_AN_INTERVAL = 10


class Slice(NamedTuple):
    """For example: by "event", the group "move", and the measure "recall"."""

    by: str
    group: str
    measure: str


class Rate(NamedTuple):
    """From 0 to 100. With several seeds, the rate and the number of cases are means."""

    cases: float
    value: float | None
    interval: Interval | None


class Breakdown(NamedTuple):
    # For each slice: each system's rate, and the difference within each pair of systems.
    rates: dict[Slice, list[Rate]]
    differences: dict[Slice, dict[tuple[int, int], Rate]]


def break_down(
    systems: Sequence[Sequence[Sequence[Explanation]]],
    pairs: Sequence[tuple[int, int]],
    resampler: Resampler,
) -> Breakdown:
    """`systems` has, for each system and seed, an explanation of each document."""
    seeds = [explanations for system in systems for explanations in system]
    slices = _slices_in([explanation for explanations in seeds for explanation in explanations])
    if not slices:
        return Breakdown({}, {})
    family = _family_of(slices)
    tallies = [[_tally(family, slices, explanations) for explanations in s] for s in systems]
    intervals = [resampler.intervals(system) for system in tallies]
    names = list(intervals[0])
    tests = resampler.differences(tallies, pairs, names)
    totals = [[tally.totals() for tally in system] for system in tallies]

    breakdown = Breakdown({}, {})
    for index, (key, name) in enumerate(zip(slices, names, strict=True)):
        rates = [
            _rate([seed[2 * index : 2 * index + 2] for seed in by_seed], by_name[name])
            for by_seed, by_name in zip(totals, intervals, strict=True)
        ]
        breakdown.rates[key] = rates
        breakdown.differences[key] = {
            (a, b): _difference(rates[a], rates[b], tests[a, b][name].interval) for a, b in pairs
        }
    return breakdown


def _slices_in(explanations: Sequence[Explanation]) -> list[Slice]:
    """Those that occur, in the order in which the task names its dimensions."""
    found = dict.fromkeys(
        Slice(by, group, case.measure)
        for explanation in explanations
        for case in explanation.cases
        for by, group in case.groups.items()
    )
    dimensions = list(dict.fromkeys(key.by for key in found))
    return sorted(found, key=lambda key: (dimensions.index(key.by), key.group))


def _family_of(slices: Sequence[Slice]) -> Family:
    """The counts are each slice's cases, and those of them that are right."""

    def formulas(totals: Sequence[Number]) -> dict[str, Number]:
        pairs = zip(slices, totals[::2], totals[1::2], strict=True)
        return {"/".join(key): 100 * ratio(right, cases) for key, cases, right in pairs}

    return Family(
        name="breakdown", count=lambda predictions, gold: (), formulas=formulas, report=formulas,
        title="", columns=(), panels=(),
    )  # fmt: skip


def _tally(family: Family, slices: Sequence[Slice], explanations: Sequence[Explanation]) -> Tally:
    rows = []
    for explanation in sorted(explanations, key=lambda each: id_order(each.document.id)):
        cases, right = Counter[Slice](), Counter[Slice]()
        for case in explanation.cases:
            keys = [Slice(by, group, case.measure) for by, group in case.groups.items()]
            cases.update(keys)
            if case.is_right:
                right.update(keys)
        rows.append(tuple(count for key in slices for count in (cases[key], right[key])))
    return Tally(family, rows)


def _rate(by_seed: Sequence[Counts], interval: Interval | None) -> Rate:
    """From each seed's number of cases, and of right ones."""
    fewest, cases = min(n for n, _ in by_seed), fmean(n for n, _ in by_seed)
    if not fewest:
        return Rate(cases, None, None)
    value = fmean(100 * right / n for n, right in by_seed)
    return Rate(cases, value, interval if fewest >= _FEWEST_FOR_AN_INTERVAL else None)


def _difference(first: Rate, second: Rate, interval: Interval | None) -> Rate:
    cases = min(first.cases, second.cases)
    if first.value is None or second.value is None:
        return Rate(cases, None, None)
    has_interval = first.interval is not None and second.interval is not None
    return Rate(cases, first.value - second.value, interval if has_interval else None)
