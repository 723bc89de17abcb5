"""Standing in for the official evaluator: the files that it accepts, and its figures for them."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from propara_eval.core.documents import fold_id
from propara_eval.core.errors import InputError, listing
from propara_eval.core.files import PathLike
from propara_eval.core.gold import Gold
from propara_eval.core.metrics import Tally
from propara_eval.data.gold_files import gold_of_sheet, task_of
from propara_eval.data.predictions import (
    predictions_at,
    refusing_other_documents,
    require_predictions,
    with_notices,
)
from propara_eval.data.source import open_source
from propara_eval.tasks.grids.sheet import SheetRow, label_of, step_of

from .grids import NONE, UNKNOWN, Change, LocationGrid
from .metrics.document import DOCUMENT, official_fractions
from .predictions import match
from .reader import read_source
from .sheet import FormatName, LocationSheet
from .tables import Strictness

_UNSTATED = Change(NONE, UNKNOWN, UNKNOWN)


class Evaluation(NamedTuple):
    gold: Gold
    grids: tuple[LocationGrid, ...]
    # The document level alone, from 0 to 1.
    fractions: dict[str, float]
    notices: tuple[str, ...]


def evaluate(predictions: Path, answers: Path, sentences: Path | None) -> Evaluation:
    gold_sheet = _read(answers)
    _settle_cells(gold_sheet)
    gold = gold_of_sheet(gold_sheet, sentences).require_labels()
    sheet = _read(predictions_at(predictions))
    require_predictions(sheet)
    if sheet.second_labels:
        sheet.findings.notice(f"{sheet.second_labels.description}. The first are scored")
        sheet.second_labels = None

    # The evaluator takes a paragraph's length from the predictions, whatever the gold's is.
    lengths = {fold_id(id): steps for id, steps in _settle_cells(sheet).items()}
    documents, resized = [], []
    for document in gold.documents:
        steps = lengths.get(fold_id(document.id), document.steps)
        if steps != document.steps:
            resized.append(document.id)
            document = replace(document, sentences=("",) * steps)
        documents.append(document)
    if resized:
        sheet.findings.notice(f"paragraph {listing(resized)} has other steps than the gold's")

    with refusing_other_documents(sheet, gold):
        matched = match(sheet, gold, allow_missing=False, documents=documents)
    notices = gold.notices + with_notices(matched, sheet, gold, as_official=True).notices
    totals = Tally(DOCUMENT, DOCUMENT.count(matched, gold)).totals()
    return Evaluation(gold, matched.grids, official_fractions(totals), notices)


def _read(path: PathLike) -> LocationSheet:
    with open_source(path) as source:
        if task_of(source, "location").name != "location":
            raise InputError(f"{path} holds no ProPara grids. Use `propara-eval score` for it.")
        return read_source(source, Strictness.EVALUATOR)


def _settle_cells(sheet: LocationSheet) -> dict[str, int]:
    """Leave one row for each cell, and return each paragraph's number of steps.

    As in the official evaluator, a paragraph ends at its highest step. If a cell has several rows
    the last wins, so a participant that is listed twice has one track. A cell with no row gets an
    unknown location.
    """
    if sheet.format != FormatName.ACTION:
        return {}
    steps: dict[str, int] = {}
    overruled = unstated = 0
    for id, tracks in sheet.rows.items():
        steps[id] = max(step for rows in tracks.values() for step, _, _ in rows)
        for rows in tracks.values():
            last: dict[int, SheetRow] = {step_of(row): row for row in rows}
            overruled += sum(change != label_of(last[step]) for step, change, _ in rows)
            gaps = [(step, _UNSTATED, None) for step in range(1, steps[id] + 1) if step not in last]
            unstated += len(gaps)
            rows[:] = sorted([*last.values(), *gaps], key=step_of)
    if overruled:
        what = f"{overruled:,} rows give way to a later row for the same participant and step"
        sheet.findings.notice(f"{what}, as in the official evaluator")
    if unstated:
        what = f"{unstated:,} cells have no row, and their location is taken as unknown"
        sheet.findings.notice(f"{what}, as in the official evaluator")
    return steps
