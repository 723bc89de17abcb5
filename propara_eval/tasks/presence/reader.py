"""From a file in any presence format, or from Python values, to a `RecipeSheet`."""

import re
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from itertools import chain
from typing import Any

from propara_eval.core.documents import Document
from propara_eval.core.errors import Findings, quote
from propara_eval.core.gold import Gold, InMemory
from propara_eval.data.records import (
    Misshapen,
    Record,
    as_list,
    as_text,
    is_json,
    list_under,
    share_of_keys,
)
from propara_eval.data.sheet import as_plain
from propara_eval.data.source import Source
from propara_eval.data.table import Cells, read_rows, whole_number
from propara_eval.tasks.grids.layout import find_layout, table_fit
from propara_eval.tasks.grids.records import (
    RecordFormat,
    check_shape,
    count_steps,
    names_under,
    read_grid_records,
    read_tracks,
)
from propara_eval.tasks.grids.row_format import (
    DOCUMENT_HEADER,
    NAME_HEADER,
    STEP_HEADER,
    LabelTest,
    RowFormat,
)
from propara_eval.tasks.grids.step_rows import count_steps_from_one, read_step_rows

from .grids import Presence
from .sheet import RecipeSheet


def zero_or_one(cell: str) -> bool | None:
    number = whole_number(cell)
    if number in (0, 1):
        return bool(number)
    return {"true": True, "false": False}.get(cell.strip().lower())


def _is_presence_row(row: Cells) -> bool:
    _, step, number, _, label = row
    # Any number will do for the label, so that probabilities get a message of their own.
    has_label = zero_or_one(label) is not None or bool(re.fullmatch(r"-?[0-9][0-9.e-]*", label))
    return has_label and None not in (whole_number(step), whole_number(number))


_ROWS = RowFormat(
    "presence",
    ("recipe", "step", "ingredient number", "ingredient name", "0 or 1"),
    _is_presence_row,
    headers=(
        DOCUMENT_HEADER,
        STEP_HEADER,
        r"(ingredient)?(no|num(ber)?)|ingredient(id|index)",
        NAME_HEADER,
        r"presen(t|ce)|pred(iction|icted)?|label|used|0or1",
    ),
    first_label_column=4,
    second_labels=LabelTest(
        may_be_labels=lambda cells, scored: None not in map(zero_or_one, cells),
        # A column of only 0s or only 1s may be a setting of the run, and not labels.
        are_surely_labels=lambda cells: len({cell.upper() for cell in cells}) > 1,
    ),
)
_RECORDS = RecordFormat(
    ("id", "ingredients", "gold"),
    ("sentences", "combined", "verbs"),
    "A line holds id, sentences, ingredients, gold (per ingredient, 0 or 1 for each step) and "
    "optionally combined and verbs",
)
_ADVICE = (
    "Give tab-separated rows of recipe, step, ingredient number, ingredient name, 0 or 1. "
    "docs/formats.md has the other formats"
)


def recognise(source: Source) -> float:
    if is_json(source):
        return share_of_keys(source, _RECORDS.required)
    return 1.0 if source.kind == "npy" else table_fit(source, [_ROWS])


def read_file(source: Source, gold: Gold | None, repair: bool) -> RecipeSheet:
    findings = source.findings
    if source.kind == "npy":
        return read_logits(source, gold.documents if gold else None)
    if is_json(source):
        sheet = RecipeSheet("presence", "grids", findings)
        read_grid_records(source, sheet, _RECORDS, partial(_add_recipe, sheet))
        return sheet
    layout = find_layout(source, [_ROWS], _ADVICE)
    sheet = RecipeSheet("presence", "presence", findings)
    with closing(read_rows(source, layout.delimiter)) as rows:
        read_step_rows(rows, layout, sheet, partial(_read_label, findings))
    count_steps_from_one(sheet)
    return sheet


def read_values(predictions: InMemory, gold: Gold, findings: Findings) -> RecipeSheet:
    sheet = RecipeSheet("presence", "presence", findings)
    read_tracks(predictions, gold, sheet, _read_track, numbered=True)
    return sheet


def _read_label(findings: Findings, cells: Cells, line: int) -> bool | None:
    label = zero_or_one(cells[0])
    if label is None:
        findings.problem(line, f"{quote(cells[0])} is neither 0 nor 1", "Write 1 for present")
    return label


def _read_track(items: Sequence[Any], findings: Findings) -> list[bool | None]:
    labels = [zero_or_one(str(as_plain(item))) for item in items]
    if None in labels:
        what = f"{quote(items[labels.index(None)])} is neither 0 nor 1"
        findings.problem(None, what, "Give one 0 or 1 for each step")
    return labels


def _add_recipe(sheet: RecipeSheet, id: str, record: Record, line: int) -> None:
    names = names_under(record, "ingredients")
    combined = list_under(record, "combined", _as_presence, optional=True)
    sentences = list_under(record, "sentences", as_text, optional=True)
    present = ((False,) * len(sentences),) * len(names)
    if sheet.has_labels:
        present = list_under(record, "gold", _as_presence)
    verbs = list_under(record, "verbs", lambda row: as_list(row, as_text), optional=True)
    steps = count_steps(sheet, sentences, len(present[0]) if present else None, line)
    check_shape("gold", present, len(names), steps)
    if verbs and len(verbs) != steps:
        raise Misshapen(f"'verbs' has {len(verbs)} lists for {steps} steps")
    if record.get("combined") is not None:
        check_shape("combined", combined, len(names), steps)
        cells = zip(chain(*combined), chain(*present), strict=True)
        if any(is_combined and not is_present for is_combined, is_present in cells):
            raise Misshapen("'combined' is 1 where 'gold' is 0")
        sheet.combined[id] = combined
    sheet.rows[id], sheet.sentences[id], sheet.verbs[id] = {}, sentences or ("",) * steps, verbs
    for number, (name, row) in enumerate(zip(names, present, strict=True), 1):
        rows = sheet.ensure_rows(id, name, number)
        rows.extend((step, label, line) for step, label in enumerate(row, 1))


def _as_presence(values: Any) -> Presence:
    return as_list(values, _as_label)


def _as_label(value: Any) -> bool:
    label = zero_or_one(str(value))
    if label is None:
        raise Misshapen(f"{quote(value)} is neither 0 nor 1")
    return label


_FIX = "It needs one (absent, present) row for each recipe, ingredient and step, in that order"


def read_logits(source: Source, documents: Sequence[Document] | None) -> RecipeSheet:
    import numpy as np

    findings = source.findings
    if documents is None:
        what = "an array names no recipes"
        raise findings.refuse(
            None, what, "Give it to `score --gold recipes`, or to `convert --gold recipes`"
        )
    cells = sum(document.steps * len(document.entities) for document in documents)
    try:
        logits = np.load(source.stream, allow_pickle=False)
    except Exception:  # NumPy's header parser raises errors of many types.
        raise findings.refuse(None, "it is no readable array of numbers", _FIX) from None
    if logits.shape != (cells, 2) or logits.dtype.kind not in "fiu" or np.isnan(logits).any():
        what = f"it is a {logits.dtype} array of shape {logits.shape}, not {cells} × 2 numbers"
        raise findings.refuse(None, what, _FIX)
    findings.notice("the rows are taken in the gold's order of recipes, ingredients and steps")
    present = iter((logits[:, 1] > logits[:, 0]).tolist())
    sheet = RecipeSheet("presence", "presence", findings)
    for document in documents:
        for number, name in enumerate(document.entities, 1):
            rows = sheet.ensure_rows(document.id, name, number)
            rows.extend((step, next(present), None) for step in range(1, document.steps + 1))
    return sheet
