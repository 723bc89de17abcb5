"""Where systems fail: how often each is right on one kind of case, such as moves or last steps."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain
from math import ceil
from statistics import fmean
from typing import NamedTuple

from ..core.documents import Document
from ..core.errors import unknown_name
from ..core.grouping import grouped
from ..core.metrics import Counts, Family, Interval, Number, Tally, id_order, ratio
from ..core.mistakes import Case, Explanation
from ..core.unanswered import is_unanswered, percent_of
from .resampling import Compared, Pair, Resampler
from .scores import Scores

# With fewer cases, many resamples would hold none.
_FEWEST_FOR_AN_INTERVAL = 10
# The dimensions that every task has.
LENGTHS = ("steps", "entities")


class Slice(NamedTuple):
    """For example: by "event", the group "move", and the measure "recall"."""

    by: str
    group: str
    measure: str


# One system's explanations: for each seed, one for each document.
_BySeed = Sequence[Sequence[Explanation]]
# A document's cases in each slice, and those of them that are right.
_SliceCounts = tuple[Counter[Slice], Counter[Slice]]


class Rate(NamedTuple):
    """From 0 to 100. With several seeds, the rate and the number of cases are means."""

    cases: float
    value: float | None
    interval: Interval | None
    # The percentage of the cases that the model left unanswered, if it was asked.
    unanswered: float | None = None


class Breakdown(NamedTuple):
    # For each slice: each system's rate, and the difference within each pair of systems.
    rates: dict[Slice, list[Rate]]
    differences: dict[Slice, dict[Pair, Rate]]

    def by(self, dimensions: Sequence[str], measures: Sequence[str] = ()) -> "Breakdown":
        """Only these dimensions and measures, if any is named."""
        known = [key.by for key in self.rates]
        chosen = _chosen("way to break these results down by", dimensions, known)
        keys = [key for by in chosen for key in self.rates if key.by == by]
        chosen = _chosen("measure in this breakdown called", measures, [k.measure for k in keys])
        return self.only([key for key in keys if key.measure in chosen])

    def only(self, keys: Sequence[Slice]) -> "Breakdown":
        """These slices, in this order."""
        return Breakdown({k: self.rates[k] for k in keys}, {k: self.differences[k] for k in keys})


def _chosen(kind: str, names: Sequence[str], known: Sequence[str]) -> list[str]:
    """The known names that these mean, in any letter case. No names choose all."""
    by_folded = {name.casefold(): name for name in known}
    if unknown := [name for name in names if name.casefold() not in by_folded]:
        raise unknown_name(kind, unknown[0], by_folded.values())
    return [by_folded[name.casefold()] for name in names or by_folded]


def break_down(
    systems: Sequence[_BySeed],
    scores: Sequence[Sequence[Scores]],
    pairs: Sequence[Pair],
    resampler: Resampler,
    same_seeds: Collection[Pair] = (),
) -> Breakdown:
    """For each system and seed: `systems` explains each document, and `scores` has the scores.

    Predictions that can be explained but not scored have no `scores`.
    """
    of_cases = _rates_of_cases(systems, scores, pairs, resampler, same_seeds)
    headlines = _headlines_by_length(systems, scores, pairs, resampler, same_seeds)
    both = Breakdown(of_cases.rates | headlines.rates, of_cases.differences | headlines.differences)
    return both.only(_in_order(list(both.rates)))


def _rates_of_cases(
    systems: Sequence[_BySeed],
    scores: Sequence[Sequence[Scores]],
    pairs: Sequence[Pair],
    resampler: Resampler,
    same_seeds: Collection[Pair],
) -> Breakdown:
    """How often each system is right in each slice. Slices are in the order of their first case."""
    counts = [[_counts_by_document(explanations) for explanations in seeds] for seeds in systems]
    unanswered = [_unanswered_percent(list(chain(*seeds))) for seeds in systems]
    holders = _documents_by_slice(chain(*counts))
    found = Breakdown({}, {})
    # Only the topics or documents that hold a slice's cases are evidence about it, and are
    # resampled. The slices that have the same ones are resampled together, which is faster.
    by_documents = grouped(holders, lambda key: resampler.units_holding(holders[key]))
    for documents, slices in by_documents.items():
        family = _family_of(slices)
        tallies = [[_tally(family, slices, seed, documents) for seed in seeds] for seeds in counts]
        for own_tallies, own_scores in zip(tallies, scores, strict=False):
            for index, seed in enumerate(own_scores):
                own_tallies[index] = own_tallies[index]._replace(wording=seed.wording)
        compared = resampler.of_only(documents).compare(tallies, pairs, same_seeds=same_seeds)
        totals = [[tally.totals() for tally in system] for system in tallies]
        for index, key in enumerate(slices):
            name, rates = _name_of(key), []
            for system, intervals in enumerate(compared.intervals):
                by_seed = [seed[2 * index : 2 * index + 2] for seed in totals[system]]
                rates.append(_rate(by_seed, intervals[name], unanswered[system].get(key)))
            found.rates[key] = rates
            found.differences[key] = _differences(rates, compared, name)
    return found.only(list(holders))


def _documents_by_slice(seeds: Iterable[Sequence[_SliceCounts]]) -> dict[Slice, set[int]]:
    """The indexes of the documents in which any of the seeds has a case of the slice."""
    holders: dict[Slice, set[int]] = {}
    for by_document in seeds:
        for index, (cases, _) in enumerate(by_document):
            for key in cases:
                holders.setdefault(key, set()).add(index)
    return holders


def _headlines_by_length(
    systems: Sequence[_BySeed],
    scores: Sequence[Sequence[Scores]],
    pairs: Sequence[Pair],
    resampler: Resampler,
    same_seeds: Collection[Pair],
) -> Breakdown:
    """The headline metric on the documents of each length, as `score` would give it for them."""
    found = Breakdown({}, {})
    if not scores:
        return found
    family = scores[0][0].families[0]
    name = family.columns[0]
    if any(seed.attempted(family.headline) is None for seed in chain(*scores)):
        return found
    measure = family.key_figures.get(name) or family.labels.get(name, name)
    documents = sorted(scores[0][0].gold.documents, key=lambda document: id_order(document.id))
    members: dict[Slice, list[int]] = {}
    for index, document in enumerate(documents):
        for by, group in _length_groups(document).items():
            members.setdefault(Slice(by, group, measure), []).append(index)
    for key, indexes in members.items():
        tallies = [[seed.tallies[family.name].of_only(indexes) for seed in own] for own in scores]
        compared = resampler.of_only(indexes).compare(tallies, pairs, [name], same_seeds)
        held = [documents[index] for index in indexes]
        rates = found.rates[key] = []
        for seeds, by_name, explained in zip(tallies, compared.intervals, systems, strict=True):
            value = fmean(family.formulas(tally.totals())[name] for tally in seeds)
            unanswered = _unanswered_cells(held, explained)
            rates.append(Rate(float(len(held)), value, by_name[name], unanswered))
        found.differences[key] = _differences(rates, compared, name)
    return found


def _unanswered_cells(documents: Sequence[Document], by_seed: _BySeed) -> float | None:
    """The mean percentage of these documents' cells, if a model was asked for them."""
    percentages = []
    for seed in by_seed:
        rows = {each.document.id: each.unanswered for each in seed if each.unanswered is not None}
        if rows:
            percentages.append(percent_of(rows, documents))
    return fmean(percentages) if percentages else None


def _counts_by_document(explanations: Sequence[Explanation]) -> list[_SliceCounts]:
    found = []
    for explanation in sorted(explanations, key=lambda each: id_order(each.document.id)):
        cases, right = Counter[Slice](), Counter[Slice]()
        for case, keys in _with_slices(explanation):
            cases.update(keys)
            if case.is_right:
                right.update(keys)
        found.append((cases, right))
    return found


def _unanswered_percent(explanations: Sequence[Explanation]) -> dict[Slice, float]:
    cases, unanswered = Counter[Slice](), Counter[Slice]()
    for explanation in explanations:
        if (rows := explanation.unanswered) is not None:
            for case, keys in _with_slices(explanation):
                cases.update(keys)
                unanswered.update(keys if is_unanswered(rows, case.entity, case.step) else ())
    return {key: 100 * unanswered[key] / cases[key] for key in cases}


def _with_slices(explanation: Explanation) -> Iterator[tuple[Case, list[Slice]]]:
    lengths = _length_groups(explanation.document)
    for case in explanation.cases:
        groups = {**case.groups, **lengths}
        yield case, [Slice(by, group, case.measure) for by, group in groups.items()]


def _length_groups(document: Document) -> dict[str, str]:
    sizes = zip(LENGTHS, (document.steps, len(document.entities)), strict=True)
    return {by: _range_around(size) for by, size in sizes if size}


def _range_around(size: int) -> str:
    """1-2, 3-4, 5-6, 7-8, 9-12, 13-16, 17-24 and so on. They are the same for every data set."""
    width = max(2, 2 ** (size - 1).bit_length() // 4)
    last = width * ceil(size / width)
    # A spreadsheet would take 5-6 for a date.
    return f"{last - width + 1} to {last}"


def _in_order(slices: Sequence[Slice]) -> list[Slice]:
    """The task's dimensions as it names them, then the lengths. Numbers sort as numbers."""
    dimensions = [*dict.fromkeys(key.by for key in slices if key.by not in LENGTHS), *LENGTHS]

    def place(key: Slice) -> tuple[int, int, Slice]:
        number = re.match(r"\d+", key.group)
        return dimensions.index(key.by), int(number[0]) if number else 0, key

    return sorted(slices, key=place)


def _family_of(slices: Sequence[Slice]) -> Family:
    """The counts are each slice's cases, and those of them that are right."""

    def formulas(totals: Sequence[Number]) -> dict[str, Number]:
        pairs = zip(slices, totals[::2], totals[1::2], strict=True)
        return {_name_of(key): 100 * ratio(right, cases) for key, cases, right in pairs}

    # Only its formulas are used: `_tally` does the counting.
    return Family(name="breakdown", count=lambda *_: (), formulas=formulas, title="", columns=())


def _name_of(key: Slice) -> str:
    return "/".join(key)


def _tally(
    family: Family,
    slices: Sequence[Slice],
    counts: Sequence[_SliceCounts],
    documents: Sequence[int],
) -> Tally:
    rows = (counts[index] for index in documents)
    return Tally(family, [tuple(each[key] for key in slices for each in row) for row in rows])


def _rate(by_seed: Sequence[Counts], interval: Interval | None, unanswered: float | None) -> Rate:
    """From each seed's number of cases, and of right ones."""
    fewest, cases = min(n for n, _ in by_seed), fmean(n for n, _ in by_seed)
    if not fewest:
        return Rate(cases, None, None, unanswered)
    value = fmean(100 * right / n for n, right in by_seed)
    return Rate(cases, value, interval if fewest >= _FEWEST_FOR_AN_INTERVAL else None, unanswered)


def _differences(rates: Sequence[Rate], compared: Compared, name: str) -> dict[Pair, Rate]:
    return {
        (a, b): _difference(rates[a], rates[b], by_name[name].interval)
        for (a, b), by_name in compared.differences.items()
    }


def _difference(first: Rate, second: Rate, interval: Interval | None) -> Rate:
    cases = min(first.cases, second.cases)
    if first.value is None or second.value is None:
        return Rate(cases, None, None)
    has_interval = first.interval is not None and second.interval is not None
    return Rate(cases, first.value - second.value, interval if has_interval else None)
