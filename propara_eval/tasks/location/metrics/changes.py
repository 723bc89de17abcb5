"""Precision, recall and F1 over changes of location, as the papers on recipes report them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from propara_eval.core.metrics import (
    F1_DERIVATION,
    PRF_LABELS,
    ColumnGroup,
    Counts,
    Family,
    Number,
    Panel,
    harmonic_mean,
    per_document,
    ratio,
)

from ..grids import ABSENT, UNKNOWN, Change, LocationGrid
from . import no_change

_COUNTS = ("predicted", "gold", "correct")
_ROWS = {
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
    "predicted": "predicted changes",
    "gold": "gold changes",
    "correct": "correct changes",
}


def count_changes(gold: LocationGrid, predicted: LocationGrid, *, named: bool = False) -> Counts:
    """With `named`, appearing at an unknown location is not a change, as in LEMON's variant."""

    def is_change(row: Change) -> bool:
        # Quirk: the action is never read, so a move that stays in place is not a change.
        is_unnamed_start = (row.before, row.after) == (ABSENT, UNKNOWN)
        return row.before != row.after and not (named and is_unnamed_start)

    def changes(grid: LocationGrid) -> set[tuple[int, int, str]]:
        # Quirk: locations match as exact text, and `?` is a location like any other.
        return {
            (position, step, row.after)
            for position, track in enumerate(grid.tracks)
            for step, row in enumerate(track)
            if is_change(row)
        }

    wanted, given = changes(gold), changes(predicted)
    return len(given), len(wanted), len(given & wanted)


def _formulas(totals: Sequence[Number]) -> dict[str, Number]:
    predicted, gold, correct = totals
    precision, recall = 100 * ratio(correct, predicted), 100 * ratio(correct, gold)
    return {"precision": precision, "recall": recall, "f1": harmonic_mean(precision, recall)}


def _report(totals: Counts) -> dict[str, float]:
    return _formulas(totals) | dict(zip(_COUNTS, totals, strict=True))


CHANGES = Family(
    name="changes",
    count=per_document(count_changes),
    formulas=_formulas,
    report=_report,
    is_default=False,
    title="changes of location",
    columns=("f1", "precision", "recall"),
    labels=PRF_LABELS,
    key_figures={"f1": "F1"},
    panels=[Panel("Changes of location", _ROWS, {"": "all"})],
    standard_columns=[ColumnGroup("All changes", "All", PRF_LABELS)],
    definition="Precision (P), recall (R) and F1 count the changes of an ingredient's location.",
    references={"no change": no_change},
    derivations=F1_DERIVATION,
)
CHANGES_NAMED = replace(
    CHANGES,
    name="changes_named",
    count=per_document(partial(count_changes, named=True)),
    title="changes of location, without those from absent to unknown (LEMON's variant)",
    key_figures={"f1": "F1, named"},
    panels=[Panel("Changes of location", _ROWS, {"": "named (LEMON's variant)"})],
    standard_columns=[ColumnGroup("Named changes", "Named", PRF_LABELS)],
    definition="Named changes leave out those from absent to unknown, as LEMON's paper does.",
)
