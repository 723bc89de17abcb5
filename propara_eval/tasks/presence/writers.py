"""The formats that grids of ingredients are written in."""

from collections.abc import Iterator, Sequence

from propara_eval.core.documents import Grid
from propara_eval.core.gold import Gold
from propara_eval.data.predictions import reviewed
from propara_eval.data.records import write_records
from propara_eval.data.table import write_tsv
from propara_eval.data.task import Format
from propara_eval.tasks.grids.records import sentences_to_write

from .grids import Presence, PresenceGrid
from .sheet import RecipeSheet, as_gold, match


def converted_grids(
    sheet: RecipeSheet, to: Format, gold: Gold | None, repair: bool, allow_missing: bool
) -> Sequence[Grid]:
    if sheet.combined and not to.holds_text and not repair:
        what = "the presence format cannot hold 'combined'"
        sheet.findings.problem(None, what, "Pass --repair to drop it")
    if gold is None:
        return as_gold(sheet).grids
    return reviewed(match(sheet, gold, allow_missing), sheet, gold).grids


def _rows(grids: Sequence[PresenceGrid]) -> Iterator[Sequence[object]]:
    for grid in grids:
        named = zip(grid.document.entities, grid.tracks, strict=True)
        for number, (name, track) in enumerate(named, 1):
            for step, is_present in enumerate(track, 1):
                yield grid.document.id, step, number, name, int(is_present)


def _write_records(grids: Sequence[PresenceGrid]) -> str:
    return write_records(
        {
            "id": grid.document.id,
            "sentences": sentences_to_write(grid),
            "ingredients": grid.document.entities,
            "gold": _as_numbers(grid.tracks),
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
    Format("grids", _write_records, "jsonl", holds_text=True, labels_key="gold"),
)
