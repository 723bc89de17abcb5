"""What `compare` shows: the tests between systems, as tables, verdicts and records."""

from collections.abc import Mapping, Sequence
from itertools import chain, combinations, groupby
from typing import Any

from ..core.errors import InputError, counted, unknown_name
from ..render.table import Cell, Figure, Table
from ..scoring.comparison import Comparison, PairedTest, pairs_against
from ..scoring.resampling import SIGNIFICANCE, Pair
from ..scoring.scores import mean_score, rounded, rounded_bounds
from ..systems.loader import Loader
from ..systems.pairing import paired
from ..systems.requests import Given
from ..systems.rows import Row, load_rows
from ..systems.system import System, golds_of, notices_about
from .board import Board, Resampling, notes_on_ceilings
from .columns import Column, chosen_columns
from .differences import notes_on_differences
from .wordings import notes_on_wordings

UNANSWERED_HEADING = "unanswered %"
_SMALLEST_P = 0.0001
# Events are rare, so a perfect system that leaves only the event cells unanswered loses up to 4.2
# points of a headline metric for each 1% of cells (measured on recipe-locations dev).
_POINTS_PER_PERCENT = 5
_COMPARE_NOTES = (
    "Brackets hold 95% intervals. Letters name the systems that a score beats, at p (Holm) < "
    f"{SIGNIFICANCE}.",
    f"A true difference of the detectable size would reach p < {SIGNIFICANCE} four times in five.",
)


def comparison_board(
    loader: Loader,
    given: Sequence[Given] | Mapping[str, Given],
    against: str | None,
    metrics: Sequence[str],
    resampling: Resampling,
    digits: int,
) -> Board:
    """A row for each system, on its own gold."""
    rows, baseline = load_rows(loader, given, against, lambda loaded: list(map(Row.of, loaded)))
    systems = [system for row in rows for system in row.systems]
    if len(systems) < 2:
        raise InputError("A comparison needs two or more systems. Give another prediction file.")
    for system in systems:
        system.require_predictions()
    if baseline:
        pairs = pairs_against(rows.index(baseline), range(len(rows)))
    else:
        pairs = _telling_pairs(systems)
    systems = paired(systems)
    return Board.of(systems, _columns_for(systems, metrics), resampling, digits, pairs)


def _columns_for(systems: Sequence[System], names: Sequence[str]) -> list[Column]:
    """The named metrics, or each family's headline. Every system must have them."""
    first, every_seed = systems[0], [scores for system in systems for scores in system.scores]
    shared = [
        metric
        for metric in first.metrics
        if first.has_score(metric) and mean_score(every_seed, metric) is not None
    ]
    if not names:
        families = first.scores[0].families
        candidates = ([m for m in family.ranked_by if m in shared] for family in families)
        names = [metrics[0] for metrics in candidates if metrics]
    columns = chosen_columns(first.gold, shared, names)
    if lacking := [column.metric for column in columns if column.metric not in shared]:
        fix = "Every system in a comparison must have the metric."
        raise unknown_name("shared metric", lacking[0], shared, fix)
    return columns


def _telling_pairs(systems: Sequence[System]) -> list[Pair]:
    """A pair that differs in both the system and the data shows the effect of neither.

    Such pairs are left out, unless some system would then be in no pair at all.
    """
    every = list(combinations(range(len(systems)), 2))
    telling = [
        (a, b)
        for a, b in every
        if systems[a].gold.key == systems[b].gold.key or systems[a].row_name == systems[b].row_name
    ]
    return telling if len(set(chain(*telling))) == len(systems) else every


def notes_on(board: Board) -> list[str]:
    """What stands under the table."""
    pairs = ((board.systems[a], board.systems[b]) for a, b in board.pairs)
    retrained = [
        f"{first.label} and {second.label} also differ in their training data."
        for first, second in pairs
        if first.gold.key != second.gold.key and first.train != second.train
    ]
    golds = golds_of(board.systems)
    ceilings = notes_on_ceilings(golds, board.columns, board.digits) if len(golds) > 1 else ()
    of_rows = [*notes_on_differences(board.rows), *notes_on_wordings(board)]
    return [*board.comparisons[0].notes, *of_rows, *retrained, *ceilings, *board.warnings]


def notices_on(board: Board) -> list[str]:
    """What goes to standard error."""
    golds = golds_of(board.systems)
    caveats = filter(None, (gold.caveat for gold in golds))
    return [*notices_about(board.systems), *caveats, *board.comparisons[0].warnings]


def letter(index: int) -> str:
    """A row's letter: a to z, then aa, ab and so on."""
    prefix = letter(index // 26 - 1) if index >= 26 else ""
    return prefix + chr(ord("a") + index % 26)


def beaten_letters(comparison: Comparison, row_index: int, metric: str) -> str:
    """The rows that this one beats, with runs shortened: b,d-g."""
    parts = []
    beaten = enumerate(comparison.beaten_by(row_index, metric))
    # Within a run of consecutive indexes, index minus position is constant.
    for _, group in groupby(beaten, lambda pair: pair[1] - pair[0]):
        run = [letter(index) for _, index in group]
        parts += run if len(run) < 3 else [f"{run[0]}-{run[-1]}"]
    return ",".join(parts)


def comparison_plot(board: Board) -> list[Table]:
    """For a figure: each system's score and interval, with a table for each metric."""
    figures, signatures = board.figures(intervals=True), board.signatures(is_resampled=True)
    names, digits = [row.row_name for row in board.rows], min(board.digits, 1)
    tables = []
    for index, column in enumerate(board.columns):
        plot = [(name, row[index]) for name, row in zip(names, figures, strict=True)]
        axis = column.full_heading
        tables.append(Table("", (), (), digits=digits, plot=plot, axis=axis, signatures=signatures))
    return tables


def comparison_tables(board: Board) -> list[Table]:
    """The systems' scores, and the tests between them with a verdict on the first metric."""
    (comparison,), digits = board.comparisons, board.digits
    names = [row.row_name for row in board.rows]
    figures = board.figures(intervals=True, marking=beaten_letters)
    score_rows: list[list[Cell]] = [[letter(i), name, *figures[i]] for i, name in enumerate(names)]
    headings = ["", "system", *comparison.metrics]
    if any(system.unanswered is not None for system in board.systems):
        headings.append(UNANSWERED_HEADING)
        for row, system in zip(score_rows, board.systems, strict=True):
            row.append(Figure(system.unanswered))
    test_rows: list[list[Cell]] = [
        [
            test.metric,
            f"{letter(test.first)} - {letter(test.second)}",
            Figure(test.difference, test.interval, is_difference=True),
            Figure(test.detectable),
            _p_figure(test.p),
            _p_figure(test.p_holm, is_best=test.is_significant),
        ]
        for test in comparison.tests
    ]
    first_metric = comparison.tests_of(comparison.metrics[0])
    verdicts = [_verdict(test, board, names, digits) for test in first_metric]
    return [
        Table("", headings, score_rows, digits=digits),
        Table(
            "",
            ["metric", "pair", "difference", "detectable", "p", "p (Holm)"],
            test_rows,
            ["", *verdicts, "", *notes_on(board), *_COMPARE_NOTES],
            digits,
            signatures=board.signatures(is_resampled=True),
        ),
    ]


def _p_figure(p: float, is_best: bool = False) -> Figure:
    """A p too small for four decimals is shown as a bound, since no p is zero."""
    return Figure(max(p, _SMALLEST_P), digits=4, is_best=is_best, is_bound=round(p, 4) == 0)


def _verdict(test: PairedTest, board: Board, names: Sequence[str], digits: int) -> str:
    """The test's finding, and a warning if unanswered cells could explain the difference."""
    verdict = _finding(test, names, board.comparisons[0], digits)
    percent = board.systems[test.lower].unanswered or 0.0
    if 0 < abs(test.difference) <= _POINTS_PER_PERCENT * percent:
        verdict += (
            f" But {names[test.lower]} left {percent:.1f}% unanswered, which could account for the "
            "difference."
        )
    return verdict


def _finding(test: PairedTest, names: Sequence[str], comparison: Comparison, digits: int) -> str:
    first, second, evidence = names[test.first], names[test.second], comparison.evidence
    if test.is_significant:
        return (
            f"{names[test.higher]} is significantly better than {names[test.lower]} on "
            f"{test.metric}, by {abs(test.difference):.{digits}f}."
        )
    opening = f"{first} and {second} do not differ significantly on {test.metric}"
    if test.detectable is None:
        return f"{opening}: they differ on too few of these {evidence} for a test."
    if test.detectable == 0 and test.difference == 0:
        return f"{first} and {second} score the same on {test.metric} in every resample."
    if test.p < SIGNIFICANCE:
        tests = counted(len(comparison.tests_of(test.metric)), "test")
        return (
            f"{first} and {second} differ on {test.metric} before correction (p < {SIGNIFICANCE}), "
            f"but not significantly once p is corrected for the {tests}."
        )
    if abs(test.difference) >= test.detectable:
        return f"{opening}: they differ on too few of these {evidence} to rule out chance."
    return (
        f"{opening}: they differ by {abs(test.difference):.{digits}f}, and these {evidence} can "
        f"reliably show only a difference of {test.detectable:.{digits}f} or more."
    )


def pair_records(board: Board) -> list[dict[str, Any]]:
    (comparison,), names = board.comparisons, [system.given_as for system in board.systems]
    if len(set(names)) < len(names):  # NAME=FOLDER gives its runs on all golds that one name.
        names = [row.row_name for row in board.rows]
    records = []
    for test in comparison.tests:
        record: dict[str, Any] = {"metric": test.metric}
        for side, index in (("a", test.first), ("b", test.second)):
            estimate = comparison.estimates[index][test.metric]
            record[side] = names[index]
            record[f"{side}_score"] = rounded(estimate.value)
            record[f"{side}_ci"] = rounded_bounds(estimate.interval)
            if (percent := board.systems[index].unanswered) is not None:
                record[f"{side}_unanswered"] = rounded(percent)
        record["difference"] = rounded(test.difference)
        record |= {"p": test.p, "p_holm": test.p_holm}
        record["difference_ci"] = rounded_bounds(test.interval)
        record["detectable"] = rounded(test.detectable)
        records.append(record | {"verdict": _verdict(test, board, names, 2)})
    return records
