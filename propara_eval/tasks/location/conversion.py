"""The grids that `convert` writes: repairing tracks, and finding rows that a format cannot hold."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise, starmap
from typing import NamedTuple

from propara_eval.core.documents import Document, fold
from propara_eval.core.errors import counted, quote
from propara_eval.core.gold import Gold
from propara_eval.data.task import Format
from propara_eval.tasks.grids.sheet import Aligner, first_line_of, own_grids
from propara_eval.tasks.words import aliases

from .grids import (
    ABSENT,
    ACTIONS,
    NONE,
    UNKNOWN,
    Annotation,
    Change,
    LocationGrid,
    Track,
    change_between,
    states_of,
)
from .predictions import (
    LocationPredictions,
    aligning,
    by_folded_name,
    by_vocabulary,
    has_a_track_per_alias,
)
from .sheet import FormatName, LocationSheet
from .spelling import note_respellings, respell
from .tags import EVENT_TAGS, TAG_NAMES, decode, tags_of, track_from_tags


class Repair(NamedTuple):
    document: str
    name: str
    step: int
    old: Change
    new: Change

    @property
    def drops_an_event(self) -> bool:
        return self.old.action in EVENT_TAGS and self.new.action != self.old.action

    def __str__(self) -> str:
        old, new = (
            f"{c.action} {quote(c.before)} to {quote(c.after)}" for c in (self.old, self.new)
        )
        return (
            f"paragraph {self.document}, {quote(self.name)}, step {self.step}: {old} becomes {new}"
        )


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
        grids, repairs = repair_grids(grids, to.name, gold)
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
            grids = _merge_aliases(aligner, gold.documents, gold.annotations, repair=repair)
        else:
            grids = aligner.grids(gold.documents)
    if aligner.filled:
        sheet.findings.notice(f"{aligner.filled:,} missing cells are taken as unchanged")
    return grids


def _merge_aliases(
    aligner: Aligner,
    documents: Sequence[Document],
    annotations: Mapping[str, Annotation] | None,
    *,
    repair: bool,
) -> tuple[LocationGrid, ...]:
    """One track per participant. Aliases that disagree are a problem, unless `repair` is set."""
    grids = []
    for document, tracks in aligner.rows_by_document(documents):
        annotation = annotations[document.id] if annotations else Annotation((), {})
        rows = by_folded_name(aligner, document, tracks, annotation)
        owners = {fold(a): i for i, entity in enumerate(document.entities) for a in aliases(entity)}
        owners |= {fold(entity): position for position, entity in enumerate(document.entities)}
        owners |= {fold(name): position for name, (position, _) in annotation.vocabulary.items()}
        merged = []
        for position, entity in enumerate(document.entities):
            names = [name for name in owners if owners[name] == position and name in rows]
            # With no rows at all, the aligner reports the participant as missing or fills it in.
            rows_by_alias = [rows[name] for name in names] or [[]]
            first, *others = (
                aligner.cells(document, entity, alias_rows, document.steps)[0]
                for alias_rows in rows_by_alias
            )
            merged.append(first)
            if any(track != first for track in others):
                what = f"the aliases of {quote(entity)} in {aligner.title(document)} disagree"
                if repair:
                    aligner.findings.notice(f"{what}: kept the first one's track")
                else:
                    line = first_line_of(rows_by_alias[-1])
                    aligner.findings.problem(line, what, "Pass --repair to keep the first")
        grids.append(LocationGrid(document, tuple(merged)))
    aligner.findings.raise_problems()
    return tuple(grids)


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


def repair_grids(
    grids: Sequence[LocationGrid], to: str, gold: Gold | None = None
) -> tuple[tuple[LocationGrid, ...], list[Repair]]:
    """Valid grids, and each row that had to change. The actions decide the events.

    They hold only what the format `to` can, and nothing that scoring on `gold` would refuse.
    """
    repaired = _with_tracks(grids, _decoded)
    if gold:
        repaired = LocationPredictions(FormatName.ACTION, repaired).without_tricks(gold)
    if to != FormatName.ACTION:
        repaired = _with_tracks(repaired, _as_tags if to == FormatName.TAGS else _as_states)
    pairs = zip(grids, repaired, strict=True)
    return repaired, [each for old, new in pairs for each in _differences(old, new.tracks)]


def _with_tracks(
    grids: Sequence[LocationGrid], change: Callable[[Track], Track]
) -> tuple[LocationGrid, ...]:
    return tuple(replace(grid, tracks=tuple(map(change, grid.tracks))) for grid in grids)


def alterations(to: str, grids: Sequence[LocationGrid]) -> list[Repair]:
    """The rows that would read back differently from a file in the format `to`."""
    forms = {FormatName.SENTENCE: _without_actions, FormatName.TAGS: _as_tags}
    stored = forms.get(FormatName(to), _as_states)
    return [each for grid in grids for each in _differences(grid, list(map(stored, grid.tracks)))]


def _without_actions(track: Track) -> Track:
    return tuple(change_between(before, after) for _, before, after in track)


def _as_states(track: Track) -> Track:
    """With only one location between each two steps."""
    return tuple(starmap(change_between, pairwise(states_of(track))))


def _as_tags(track: Track) -> Track:
    return track_from_tags(tags_of(track), states_of(track))


def _decoded(track: Track) -> Track:
    """Two rows name the location between their steps. An event's row counts most."""
    locations = [track[0].before]
    for row, following in pairwise(track):
        named = [row.after, following.before]
        if TAG_NAMES[row.action] not in EVENT_TAGS.values():
            named.reverse()
        locations.append(next((each for each in named if each not in (ABSENT, UNKNOWN)), row.after))
    return decode([TAG_NAMES[row.action] for row in track], [*locations, track[-1].after])


def _differences(grid: LocationGrid, tracks: Sequence[Track]) -> Iterator[Repair]:
    for name, old_track, new_track in zip(grid.document.entities, grid.tracks, tracks, strict=True):
        for step, (old, new) in enumerate(zip(old_track, new_track, strict=True), 1):
            # A state such as EXIST is only another name for NONE.
            if (old if old.action in ACTIONS else old._replace(action=NONE)) != new:
                yield Repair(grid.document.id, name, step, old, new)
