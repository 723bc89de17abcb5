"""The grids that `convert` writes, repaired if the user asks for that."""

from collections.abc import Sequence
from dataclasses import replace

from propara_eval.core.errors import counted, quote
from propara_eval.core.gold import Gold
from propara_eval.data.task import Format
from propara_eval.tasks.grids.align import own_grids

from .grids import LocationGrid
from .predictions import aligning, by_vocabulary, has_a_track_per_alias, merge_aliases
from .repair import repair_grids
from .sheet import FormatName, LocationSheet
from .spelling import note_respellings, respell


def converted_grids(
    sheet: LocationSheet, to: Format, gold: Gold | None, repair: bool, allow_missing: bool
) -> Sequence[LocationGrid]:
    findings = sheet.findings
    if repair:
        respell(sheet, gold)
    else:
        note_respellings(sheet, gold)
    grids = aligned_grids(sheet, gold, repair, allow_missing) if gold else own_grids(sheet)
    if repair:
        grids, repairs = repair_grids(grids, to.name)
        findings.notices += [f"{findings.source}: {change}." for change in repairs]
        dropped = counted(sum(change.drops_an_event for change in repairs), "event")
        findings.notice(f"{len(repairs):,} rows were repaired, and {dropped} left out")
    for alteration in to.alterations(grids):
        fix = "Pass --repair to accept the change, or keep the action format"
        findings.problem(None, f"in the {to.name} format, {alteration}", fix)
    findings.raise_problems()
    if to.name == FormatName.SENTENCE and gold and gold.annotations:
        return [_in_vocabulary(grid, gold, sheet) for grid in grids]
    return grids


def aligned_grids(
    sheet: LocationSheet, gold: Gold, repair: bool, allow_missing: bool
) -> tuple[LocationGrid, ...]:
    """One track for each of the gold's participants, even if the sheet has one for each alias."""
    with aligning(sheet, gold, allow_missing) as aligner:
        if has_a_track_per_alias(sheet, gold):
            grids = merge_aliases(aligner, gold.documents, gold.annotations, repair=repair)
        else:
            grids = aligner.grids(gold.documents)
    if aligner.filled:
        sheet.findings.notice(f"{aligner.filled:,} missing cells are taken as unchanged")
    return grids


def _in_vocabulary(grid: LocationGrid, gold: Gold, sheet: LocationSheet) -> LocationGrid:
    """The grid under the names that the official sentence-level script expects."""
    assert gold.annotations is not None
    named = list(by_vocabulary(grid, gold).items())
    renamed = {position for position, _ in gold.annotations[grid.document.id].vocabulary.values()}
    for position, name in enumerate(grid.document.entities):
        if position not in renamed:
            sheet.findings.notice(f"{quote(name)} is not in the vocabulary, and keeps its name")
            named.append((name, grid.tracks[position]))
    names, tracks = zip(*named, strict=True)
    return LocationGrid(replace(grid.document, entities=names), tracks)
