"""Cross-dataset tables: trained on × tested on, whole and on the documents that two sets share."""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations, groupby

from ..comparison import Seeds, estimate_of
from ..datasets.slices import shared_slice
from ..errors import InputError
from ..gold import Gold
from ..results.entries import caveats
from ..results.systems import System, golds_of
from ..scoring import signature_of
from ..tasks import find_task
from .scores import label_of
from .standard import chosen_metrics
from .table import Cell, Figure, Table

SECTION = "Across data sets"
_THE_TESTED = "the one tested on"

# Maps (system, training set) to the scores on each test set, with None where it was not tested.
_Matrix = dict[tuple[str, str], list[Seeds | None]]


def cross_tables(entries: Sequence[System], metrics: Sequence[str]) -> Iterator[Table]:
    for group, tables in _whole_splits(entries, metrics):
        yield from tables
        for first, second in combinations(golds_of(group), 2):
            if not first.selection:
                yield from _slice_tables(group, first, second, metrics)


def cross_summaries(entries: Sequence[System], metrics: Sequence[str]) -> Iterator[Table]:
    """Only the summary of the whole splits, for each task."""
    for _, tables in _whole_splits(entries, metrics):
        yield from tables[:1]


def _whole_splits(
    entries: Sequence[System], metrics: Sequence[str]
) -> Iterator[tuple[list[System], list[Table]]]:
    """For each task and split: its entries, and their summary and detailed table, if any."""
    groups: dict[tuple[str, str | None], list[System]] = {}
    for entry in entries:
        layout = find_task(entry.gold.task).cross_tables
        if layout and layout.summary[0] in entry.scores[0]:
            groups.setdefault((entry.gold.task, entry.gold.split), []).append(entry)
    subjects: set[str] = set()
    for (task, split), group in groups.items():
        golds = golds_of(group)
        crossed = _crossed(_matrix(group, golds, _scores_on), golds)
        subject = f"{split} split" if split else "gold files"
        if subject in subjects:  # Tables are looked up by their titles.
            subject += f", {task} task"
        if crossed:
            subjects.add(subject)
        yield group, list(_tables(crossed, golds, metrics, subject, caveats(group)))


def _crossed(matrix: _Matrix, golds: Sequence[Gold]) -> _Matrix:
    """Keep the systems that were trained or tested on more than one data set."""
    crossed: _Matrix = {}
    for name, group in groupby(matrix.items(), key=lambda item: item[0][0]):
        rows = dict(group)
        runs = [
            (train, gold, scores)
            for (_, train), tested in rows.items()
            for gold, scores in zip(golds, tested, strict=True)
            if scores
        ]
        trained_on, tested_on = (
            {train for train, _, _ in runs if train},
            {id(g) for _, g, _ in runs},
        )
        if len(trained_on) < 2 and len(tested_on) < 2:
            continue
        # A few-shot model takes its examples from each data set in turn. That is one row, and not
        # a half-empty row for each data set.
        if all(train == gold.name for train, gold, _ in runs):
            by_gold = {gold.name: scores for _, gold, scores in runs}
            rows = {(name, _THE_TESTED): [by_gold.get(gold.name) for gold in golds]}
        crossed |= rows
    return crossed


def _scores_on(entries: Sequence[System], gold: Gold) -> Seeds | None:
    return next((entry.scores for entry in entries if entry.gold is gold), None)


def _slice_tables(
    entries: Sequence[System], first: Gold, second: Gold, metrics: Sequence[str]
) -> Iterator[Table]:
    try:
        slices = [
            shared_slice(a, b, identical=False) for a, b in ((first, second), (second, first))
        ]
    except InputError:  # They share nothing.
        return

    def rescore(candidates: Sequence[System], gold: Gold) -> Seeds:
        """Use the predictions made for this data set if there are any, or else the other's."""
        matching = (entry for entry in candidates if entry.gold.name == gold.name)
        return next(matching, candidates[0]).on(gold).scores

    on_either = [entry for entry in entries if entry.gold is first or entry.gold is second]
    subject = f"the {len(slices[0].grids)} {first.split or 'gold'} documents"
    subject += f" that {first.name} and {second.name} share"
    note = "A system that was run on one of the two is scored against both with those predictions."
    matrix = _matrix(on_either, slices, rescore)
    yield from _tables(matrix, slices, metrics, subject, [note, *caveats(on_either)])


def _matrix(
    entries: Sequence[System],
    golds: Sequence[Gold],
    scores_on: Callable[[Sequence[System], Gold], Seeds | None],
) -> _Matrix:
    by_row: dict[tuple[str, str], list[System]] = {}
    for entry in sorted(entries, key=lambda entry: (entry.name.casefold(), entry.name)):
        by_row.setdefault((entry.name, entry.train), []).append(entry)
    return {key: [scores_on(group, gold) for gold in golds] for key, group in by_row.items()}


def _tables(
    matrix: _Matrix, golds: Sequence[Gold], wanted: Sequence[str], subject: str, notes: list[str]
) -> Iterator[Table]:
    shown = find_task(golds[0].task).cross_tables
    assert shown is not None
    families = {metric.partition(".")[0] for metric in shown.detail}
    systems = [system for tested in matrix.values() for system in tested if system]
    if not systems:
        return
    first_seed = systems[0][0]
    known = [metric for metric in first_seed if metric.partition(".")[0] in families]
    summary = chosen_metrics(golds[0], known, wanted or shown.summary)
    if not summary:
        return
    notes += shown.notes
    notes += map(signature_of, golds)
    columns = ["system", "trained on"]
    for label in map(label_of, summary):
        columns += [f"{label} on {gold.name}" for gold in golds]
        columns += [
            f"Δ {label}, {gold.name}" if len(golds) > 2 else f"Δ {label}" for gold in golds[1:]
        ]
    rows = list(_summary_rows(matrix, summary))
    difference = "Δ is the difference from the first data set, tested on or trained on."
    yield Table(
        f"Trained on × tested on: {subject}", columns, rows, [difference, *notes], section=SECTION
    )
    if not wanted:
        rows = [
            [*key, gold.name, *(_figure(scores, metric) for metric in shown.detail)]
            for key, tested in matrix.items()
            for gold, scores in zip(golds, tested, strict=True)
            if scores
        ]
        columns = ["system", "trained on", "tested on", *map(label_of, shown.detail)]
        yield Table(f"In detail: {subject}", columns, rows, notes, section=SECTION)


def _summary_rows(matrix: _Matrix, metrics: Sequence[str]) -> Iterator[list[Cell]]:
    for name, keys in groupby(matrix, key=lambda key: key[0]):
        by_training = {}
        for _, train in keys:
            figures: list[Figure] = []
            for metric in metrics:
                first, *others = (_figure(scores, metric) for scores in matrix[name, train])
                figures += [first, *others, *(_difference(other, first) for other in others)]
            by_training[train] = figures
            yield [name, train, *figures]
        base, *rest = by_training
        for train in rest:
            gaps = list(map(_difference, by_training[train], by_training[base]))
            if any(gap.value is not None for gap in gaps):
                yield [name, f"Δ {train}", *gaps]


def _figure(scores: Seeds | None, metric: str) -> Figure:
    estimate = estimate_of(scores, metric) if scores else None
    return Figure(estimate.value, deviation=estimate.deviation) if estimate else Figure(None)


def _difference(figure: Figure, base: Figure) -> Figure:
    if figure.value is None or base.value is None:
        return Figure(None)
    return Figure(figure.value - base.value, is_difference=True)
