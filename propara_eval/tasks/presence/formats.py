"""Grids of ingredients in files and in Python values: reading, matching and writing them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, islice
from typing import Any

from propara_eval.core.documents import Document, Grid
from propara_eval.core.errors import Findings, listing, quote
from propara_eval.core.gold import Gold, InMemory, Predictions
from propara_eval.data.predictions import with_notices
from propara_eval.data.records import (
    Misshapen,
    Record,
    as_list,
    as_text,
    is_json,
    list_under,
    share_of_keys,
    write_records,
)
from propara_eval.data.sheet import as_plain
from propara_eval.data.source import Source
from propara_eval.data.table import Cells, whole_number, write_tsv
from propara_eval.data.task import Format
from propara_eval.tasks.grids.records import (
    RecordFormat,
    Tracks,
    check_shape,
    read_grid_records,
    read_tracks,
)
from propara_eval.tasks.grids.sheet import Aligner, GridSheet, own_grids
from propara_eval.tasks.grids.tables import (
    DOCUMENT_HEADER,
    NAME_HEADER,
    STEP_HEADER,
    LabelTest,
    RowFormat,
    count_steps_from_one,
    find_layout,
    read_step_rows,
    table_fit,
)

from .grids import Presence, PresenceGrid

_ADVICE = (
    "Give tab-separated rows of recipe, step, ingredient number, ingredient name, 0 or 1. "
    "docs/formats.md has the other formats"
)
_ARRAY_FIX = (
    "It needs one (absent, present) row for each recipe, ingredient and step, in that order"
)


@dataclass
class RecipeSheet(GridSheet):
    document_noun = "recipe"
    entity_noun = "ingredient"
    grid_class = PresenceGrid

    combined: dict[str, tuple[Presence, ...]] = field(default_factory=dict)

    def entities(self, id: str, steps: int) -> list[str]:
        """In the order of their numbers. A number with two names keeps the first."""
        by_number: dict[int, str] = {}
        for name, number in self.rows[id]:
            by_number.setdefault(number or 0, name)
        return [by_number[number] for number in sorted(by_number)]

    def fill(self, labels: list[bool | None]) -> Presence:
        track, last = [], False
        for label in labels:
            last = last if label is None else label
            track.append(last)
        return tuple(track)


def as_gold(sheet: RecipeSheet) -> Gold:
    grids = own_grids(sheet)
    if sheet.combined:
        if unlabelled := [quote(id) for id in sheet.rows if id not in sheet.combined]:
            what = f"only some recipes have 'combined' labels; {listing(unlabelled, 3)} do not"
            raise sheet.findings.refuse(None, what, "Give them for all, or for none")
        grids = tuple(replace(grid, combined=sheet.combined[grid.document.id]) for grid in grids)
    return Gold("", None, "presence", grids)


def match(sheet: RecipeSheet, gold: Gold, allow_missing: bool) -> Predictions:
    aligner = Aligner(sheet, allow_missing=allow_missing)
    grids = aligner.grids(gold.documents)
    return Predictions(sheet.format, grids, aligner.filled)


def _zero_or_one(cell: str) -> bool | None:
    number = whole_number(cell)
    if number in (0, 1):
        return bool(number)
    return {"true": True, "false": False}.get(cell.strip().lower())


def _as_label(value: Any) -> bool:
    label = _zero_or_one(str(value))
    if label is None:
        raise Misshapen(f"{quote(value)} is neither 0 nor 1")
    return label


def _is_presence_row(row: Cells) -> bool:
    _, step, number, _, label = row
    # Any number will do for the label, so that probabilities get a message of their own.
    has_label = _zero_or_one(label) is not None or bool(re.fullmatch(r"-?[0-9][0-9.e-]*", label))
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
        may_be_labels=lambda cells, scored: None not in map(_zero_or_one, cells),
        # A column of only 0s or only 1s may be a setting of the run, and not labels.
        are_surely_labels=lambda cells: len({cell.upper() for cell in cells}) > 1,
    ),
)
_RECORDS = RecordFormat(
    id="id",
    text="sentences",
    names="ingredients",
    tracks="gold",
    shape="A line holds id, sentences, ingredients, gold (per ingredient, 0 or 1 for each step) "
    "and optionally combined and verbs",
    read_cell=_as_label,
    blank=False,
    other_keys=("combined", "verbs"),
)


def recognise(source: Source) -> float:
    if is_json(source):
        return share_of_keys(source, _RECORDS.required)
    return 1.0 if source.kind == "npy" else table_fit(source, [_ROWS])


def read_file(source: Source, gold: Gold | None, repair: bool) -> RecipeSheet:
    findings = source.findings
    if source.kind == "npy":
        return _read_logits(source, gold.documents if gold else None)
    if is_json(source):
        sheet = RecipeSheet("presence", "grids", findings)
        read_grid_records(source, sheet, _RECORDS, partial(_add_recipe, sheet))
        return sheet
    layout = find_layout(source, [_ROWS], _ADVICE)
    sheet = RecipeSheet("presence", "presence", findings)
    read_step_rows(source, layout, sheet, partial(_read_label, findings))
    count_steps_from_one(sheet)
    return sheet


def read_values(predictions: InMemory, gold: Gold, findings: Findings) -> RecipeSheet:
    sheet = RecipeSheet("presence", "presence", findings)
    read_tracks(predictions, gold, sheet, _read_track, numbered=True)
    return sheet


def _read_label(findings: Findings, cells: Cells, line: int) -> bool | None:
    label = _zero_or_one(cells[0])
    if label is None:
        findings.problem(line, f"{quote(cells[0])} is neither 0 nor 1", "Write 1 for present")
    return label


def _read_track(items: Sequence[Any], findings: Findings) -> list[bool | None]:
    labels = [_zero_or_one(str(as_plain(item))) for item in items]
    if None in labels:
        what = f"{quote(items[labels.index(None)])} is neither 0 nor 1"
        findings.problem(None, what, "Give one 0 or 1 for each step")
    return labels


def _add_recipe(
    sheet: RecipeSheet, recipe: Document, present: Tracks, record: Record, line: int
) -> None:
    verbs = list_under(record, "verbs", lambda row: as_list(row, as_text), optional=True)
    if verbs and len(verbs) != recipe.steps:
        raise Misshapen(f"'verbs' has {len(verbs)} lists for {recipe.steps} steps")
    if record.get("combined") is not None:
        combined = list_under(record, "combined", lambda row: as_list(row, _as_label))
        check_shape("combined", combined, len(present), recipe.steps)
        cells = zip(chain(*combined), chain(*present), strict=True)
        if any(is_combined and not is_present for is_combined, is_present in cells):
            raise Misshapen("'combined' is 1 where 'gold' is 0")
        sheet.combined[recipe.id] = combined
    sheet.verbs[recipe.id] = verbs
    for number, (name, track) in enumerate(zip(recipe.entities, present, strict=True), 1):
        sheet.add_track(recipe.id, (name, number), track, line)


def _read_logits(source: Source, documents: Sequence[Document] | None) -> RecipeSheet:
    import numpy as np

    findings = source.findings
    if documents is None:
        fix = "Give it to `score --gold recipes`, or to `convert --gold recipes`"
        raise findings.refuse(None, "an array names no recipes", fix)
    cells = sum(document.steps * len(document.entities) for document in documents)
    try:
        logits = np.load(source.stream, allow_pickle=False)
    except Exception:  # NumPy's header parser raises errors of many types.
        raise findings.refuse(None, "it is not a readable array of numbers", _ARRAY_FIX) from None
    if logits.shape != (cells, 2) or logits.dtype.kind not in "fiu" or np.isnan(logits).any():
        what = f"it is a {logits.dtype} array of shape {logits.shape}, not {cells} × 2 numbers"
        raise findings.refuse(None, what, _ARRAY_FIX)
    findings.notice("the rows are taken in the gold's order of recipes, ingredients and steps")
    present = iter((logits[:, 1] > logits[:, 0]).tolist())
    sheet = RecipeSheet("presence", "presence", findings)
    for document in documents:
        for number, name in enumerate(document.entities, 1):
            sheet.add_track(document.id, (name, number), islice(present, document.steps))
    return sheet


def converted_grids(
    sheet: RecipeSheet, to: Format, gold: Gold | None, repair: bool, allow_missing: bool
) -> Sequence[Grid]:
    if sheet.combined and not to.holds_text and not repair:
        what = "the presence format cannot hold 'combined'"
        sheet.findings.problem(None, what, "Pass --repair to drop it")
    if gold is None:
        return as_gold(sheet).grids
    return with_notices(match(sheet, gold, allow_missing), sheet, gold).grids


def _rows(grids: Sequence[PresenceGrid]) -> Iterator[Sequence[object]]:
    for grid in grids:
        named = zip(grid.document.entities, grid.tracks, strict=True)
        for number, (name, track) in enumerate(named, 1):
            for step, is_present in enumerate(track, 1):
                yield grid.document.id, step, number, name, int(is_present)


def _write_records(grids: Sequence[PresenceGrid]) -> str:
    return write_records(
        {
            **_RECORDS.record_of(grid, _as_numbers(grid.tracks)),
            "combined": None if grid.combined is None else _as_numbers(grid.combined),
            "verbs": grid.document.verbs or None,
        }
        for grid in grids
    )


def _as_numbers(tracks: Sequence[Presence]) -> list[list[int]]:
    return [list(map(int, track)) for track in tracks]


def _omission(grids: Sequence[PresenceGrid]) -> str | None:
    if not any(grid.combined for grid in grids):
        return None
    return "This format drops the labels that UR, CR and the probes need; grids keeps them."


FORMATS = (
    Format("presence", lambda grids: write_tsv(_rows(grids)), omission=_omission),
    Format("grids", _write_records, "jsonl", holds_text=True, labels_key=_RECORDS.tracks),
)
