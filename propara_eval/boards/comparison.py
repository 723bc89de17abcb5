"""Comparing systems: pairing their documents, and the tests as tables and records."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, combinations, groupby
from typing import Any

from ..core.documents import Document
from ..core.errors import InputError, counted, listing, unknown_name
from ..core.gold import Gold
from ..data.task import find_task
from ..render.table import Cell, Figure, Table
from ..scoring.comparison import SIGNIFICANCE, Comparison, PairedTest, pairs_against
from ..scoring.resampling import Pair
from ..scoring.scores import JSON_DIGITS, mean_score, rounded
from ..systems.resolving import require_predictions
from ..systems.system import System, benchmark_of, golds_of, notices_about
from .board import Board, Resampling
from .columns import chosen_columns

UNANSWERED_HEADING = "unanswered %"
_SMALLEST_P = 0.0001
# Few cells hold an event. A right system that is silent only on those loses up to 4.2 points of
# a headline metric for each percent of cells unanswered (recipe locations, dev).
_POINTS_PER_PERCENT = 5
_COMPARE_NOTES = (
    "Brackets hold 95% intervals. Letters name the systems that a score beats, at p (Holm) < "
    f"{SIGNIFICANCE}.",
    f"A true difference of the detectable size would reach p < {SIGNIFICANCE} four times in five.",
)


def comparison_board(
    resolved: Sequence[System],
    metrics: Sequence[str],
    resampling: Resampling,
    baseline: int | None,
    digits: int,
) -> Board:
    """Each system on its own gold. By default it has the headline of each family."""
    if len(resolved) < 2:
        raise InputError("A comparison needs two or more systems. Give another prediction file.")
    for system in resolved:
        require_predictions(system)
    systems = paired(resolved)
    first, every_seed = systems[0], [scores for system in systems for scores in system.scores]
    shared = [
        metric
        for metric in first.metrics
        if first.has_score(metric) and mean_score(every_seed, metric) is not None
    ]
    columns = chosen_columns(first.gold, shared, metrics)
    if lacking := [column.metric for column in columns if column.metric not in shared]:
        raise unknown_name("metric that all these systems have called", lacking[0], shared)
    if not columns:
        families = find_task(first.gold.task).families_of(first.gold)
        headlines = ([m for m in family.ranked_by if m in shared][:1] for family in families)
        columns = chosen_columns(first.gold, shared, list(chain(*headlines)))
    indexes = range(len(systems))
    pairs = _telling_pairs(resolved) if baseline is None else pairs_against(baseline, indexes)
    return Board.of(systems, columns, resampling, digits, pairs)


def paired(systems: Sequence[System]) -> list[System]:
    """Each on its own gold, but only on the documents that all of those golds have."""
    golds = golds_of(systems)
    if len(golds) == 1:
        return list(systems)
    if not (ids := shared_ids(golds)):
        raise InputError(
            f"These systems are for different documents or metrics: "
            f"{listing(gold.label for gold in golds)}. "
            "Compare those of one data set, or name it with --gold and --split."
        )
    notice = " ".join(
        [f"Each system is scored on its own gold, and {counted(len(ids), 'document')} are paired.",
         *unpaired(golds)]
    )  # fmt: skip
    parts = {id(g): g if len(g.grids) == len(ids) else g.select(ids, "paired") for g in golds}
    # All are resampled alike, by the largest groups that any of them knows.
    coarsest = min(parts.values(), key=lambda gold: (len(set(gold.groups.values())), gold.label))
    for key, part in parts.items():
        if part.prompts != coarsest.prompts:
            parts[key] = replace(part, prompts=coarsest.prompts)
    return [
        replace(
            system.on(parts[id(system.gold)]),
            label=f"{system.label}, on {system.gold.label}",
            notices=[*system.notices, notice],
        )
        for system in systems
    ]


def shared_ids(golds: Sequence[Gold]) -> set[str]:
    """Of the documents that all have. There are none if the golds are of different benchmarks."""
    first, *others = golds
    shared = {document.id: document for document in first.documents}
    for gold in others:
        documents = gold.documents if benchmark_of(gold) == benchmark_of(first) else ()
        shared = {d.id: d for d in documents if d.id in shared and _is_edition(d, shared[d.id])}
    return set(shared)


def unpaired(golds: Sequence[Gold]) -> Iterator[str]:
    """For each gold, a sentence on its documents that another lacks."""
    ids = shared_ids(golds)
    for gold in golds:
        if own := [document.id for document in gold.documents if document.id not in ids]:
            yield f"Left unpaired in {gold.label}: {listing(own, len(own))}."


def _is_edition(first: Document, second: Document) -> bool:
    """Unrelated corpora may number their documents alike. An edited text keeps most words."""
    ours, theirs = (set(" ".join(each.sentences).casefold().split()) for each in (first, second))
    return 2 * len(ours & theirs) >= min(len(ours), len(theirs))


def _telling_pairs(systems: Sequence[System]) -> list[Pair]:
    """Every pair; but if it can, none that differs both in the system and in the data."""
    every = list(combinations(range(len(systems)), 2))
    telling = [
        (a, b)
        for a, b in every
        if systems[a].gold is systems[b].gold or systems[a].row_name == systems[b].row_name
    ]
    return telling if len(set(chain(*telling))) == len(systems) else every


def notes_on(board: Board) -> list[str]:
    pairs = ((board.systems[a], board.systems[b]) for a, b in board.pairs)
    retrained = [
        f"{first.label} and {second.label} also differ in their training data."
        for first, second in pairs
        if first.gold is not second.gold and first.train != second.train
    ]
    return [*board.comparisons[0].notes, *retrained, *board.warnings]


def notices_on(board: Board) -> list[str]:
    golds = golds_of(board.systems)
    caveats = filter(None, (gold.caveat for gold in golds))
    return [*notices_about(board.systems), *caveats, *board.comparisons[0].warnings]


def letter(index: int) -> str:
    """A row's label: a to z, then aa, ab and so on."""
    prefix = letter(index // 26 - 1) if index >= 26 else ""
    return prefix + chr(ord("a") + index % 26)


def beaten_letters(comparison: Comparison, row: int, metric: str) -> str:
    """The rows that this one beats, with runs shortened: b,d-g."""
    parts = []
    beaten = enumerate(comparison.beaten_by(row, metric))
    # Within a run of consecutive indexes, index minus position is constant.
    for _, group in groupby(beaten, lambda pair: pair[1] - pair[0]):
        run = [letter(index) for _, index in group]
        parts += run if len(run) < 3 else [f"{run[0]}-{run[-1]}"]
    return ",".join(parts)


def comparison_tables(board: Board) -> list[Table]:
    (comparison,), digits = board.comparisons, board.digits
    names = [row.name for row in board.rows]
    figures = board.figures(intervals=True, marking=beaten_letters)
    systems: list[list[Cell]] = [[letter(i), name, *figures[i]] for i, name in enumerate(names)]
    headings = ["", "system", *comparison.metrics]
    if any(system.unanswered is not None for system in board.systems):
        headings.append(UNANSWERED_HEADING)
        for row, system in zip(systems, board.systems, strict=True):
            row.append(Figure(system.unanswered))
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
    verdicts = [_verdict(test, board, names, digits) for test in first_metric]
    return [
        Table("", headings, systems, digits=digits),
        Table(
            "",
            ["metric", "pair", "difference", "detectable", "p", "p (Holm)"],
            pairs,
            ["", *verdicts, "", *notes_on(board), *_COMPARE_NOTES],
            digits,
            signatures=board.signatures(is_resampled=True),
        ),
    ]


def _p_figure(p: float, is_best: bool = False) -> Figure:
    """A p too small for four decimals is shown as a bound, since no p is zero."""
    return Figure(max(p, _SMALLEST_P), digits=4, is_best=is_best, is_bound=round(p, 4) == 0)


def _verdict(test: PairedTest, board: Board, names: Sequence[str], digits: int) -> str:
    verdict = _finding(test, names, board.comparisons[0].evidence, digits)
    lower = test.second if test.difference > 0 else test.first
    percent = board.systems[lower].unanswered or 0.0
    if not (test.difference and abs(test.difference) <= _POINTS_PER_PERCENT * percent):
        return verdict
    return (
        f"{verdict} But {names[lower]} left {percent:.1f}% unanswered, which could "
        "account for the difference."
    )


def _finding(test: PairedTest, names: Sequence[str], evidence: str, digits: int) -> str:
    first, second = names[test.first], names[test.second]
    if test.p_holm < SIGNIFICANCE:
        better, worse = (first, second) if test.difference > 0 else (second, first)
        return (
            f"{better} is significantly better than {worse} on {test.metric}, "
            f"by {abs(test.difference):.{digits}f}."
        )
    opening = f"{first} and {second} do not differ significantly on {test.metric}"
    if test.detectable is None:
        return f"{opening}: they differ on too few of these {evidence} for a test."
    if not (test.detectable or test.difference):
        return f"{first} and {second} score the same on {test.metric} in every resample."
    if test.p < SIGNIFICANCE:
        return f"{opening}, once p is corrected for the number of tests."
    if abs(test.difference) >= test.detectable:
        return f"{opening}: they differ on too few of these {evidence} to rule out chance."
    return (
        f"{opening}: they differ by {abs(test.difference):.{digits}f}, and these {evidence} can "
        f"reliably show only a difference of {test.detectable:.{digits}f} or more."
    )


def pair_records(board: Board) -> list[dict[str, Any]]:
    (comparison,), names = board.comparisons, [system.name for system in board.systems]
    if len(set(names)) < len(names):  # A named folder has runs on several golds.
        names = [row.name for row in board.rows]
    records = []
    for test in comparison.tests:
        record: dict[str, Any] = {"metric": test.metric}
        for side, system in (("a", test.first), ("b", test.second)):
            value, _, interval, _ = comparison.estimates[system][test.metric]
            record[side], record[f"{side}_score"] = names[system], round(value or 0, JSON_DIGITS)
            record[f"{side}_ci"] = rounded(interval)
            if (percent := board.systems[system].unanswered) is not None:
                record[f"{side}_unanswered"] = round(percent, JSON_DIGITS)
        record["difference"] = round(test.difference, JSON_DIGITS)
        record |= {"p": test.p, "p_holm": test.p_holm}
        record["difference_ci"] = rounded(test.interval)
        record["detectable"] = test.detectable and round(test.detectable, JSON_DIGITS)
        records.append(record | {"verdict": _verdict(test, board, names, 2)})
    return records
