"""A file's rows of ingredients, and their way to gold or to predictions."""

from dataclasses import dataclass, field, replace
from typing import Any

from propara_eval.core.documents import Document
from propara_eval.core.errors import listing, quote
from propara_eval.core.gold import Gold, Predictions
from propara_eval.tasks.grids.align import Aligner, own_grids
from propara_eval.tasks.grids.sheet import GridSheet

from .grids import Presence, PresenceGrid


@dataclass
class RecipeSheet(GridSheet):
    document_noun = "recipe"
    entity_noun = "ingredient"

    combined: dict[str, tuple[Presence, ...]] = field(default_factory=dict)

    def grid(self, document: Document, tracks: tuple[Any, ...]) -> PresenceGrid:
        return PresenceGrid(document, tracks)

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
