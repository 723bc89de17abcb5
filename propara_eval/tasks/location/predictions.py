"""Matching a sheet of locations to the gold."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

from propara_eval.core.documents import Document, Grid, fold
from propara_eval.core.errors import Findings, InputError, listing
from propara_eval.core.gold import Gold
from propara_eval.core.metrics import without_family
from propara_eval.data.catalog import conventions_of, is_at_hand, is_named, load_gold
from propara_eval.data.sheet import Gameable, NoMatchingDocuments
from propara_eval.data.subsets import shared_slice
from propara_eval.tasks.grids.sheet import Aligner, Key, SheetRow
from propara_eval.tasks.words import aliases, name_matcher

from . import tricks
from .conventions import RECIPES
from .datasets import PARAGRAPHS, PROPARA
from .grids import Annotation, LocationGrid, Track, states_of
from .sheet import FormatName, LocationSheet

# What a system that predicts no locations writes in their place.
_PLACEHOLDER = re.compile(r"[-?]|loc[0-9]+")
_NEED_LOCATIONS = ("cat3", "macro", "micro", "location_words")


class LocationPredictions(Gameable):
    """The grids of a sentence file list the annotators' names, and not the gold's participants."""

    grids: tuple[LocationGrid, ...]

    @cached_property
    def has_locations(self) -> bool:
        return any_location_in(self.grids)

    def gold_tracks(self, gold: Gold) -> Iterator[Track]:
        for predicted, right in zip(self.grids, gold.grids, strict=True):
            if self.has_gold_entities:
                yield from right.tracks
            else:
                yield from map(by_vocabulary(right, gold).__getitem__, predicted.document.entities)

    def essence(self, track: Track) -> object:
        return list(map(str.casefold, states_of(track)))

    def note_tricks(self, sheet: LocationSheet, gold: Gold) -> None:
        if self._has_document_score(gold):
            tricks.note_tricks(sheet, self.beside(gold))

    def without_tricks(self, gold: Gold) -> tuple[LocationGrid, ...]:
        if not self._has_document_score(gold):
            return self.grids
        return tuple(tricks.without_tricks(*pair) for pair in self.beside(gold))

    def _has_document_score(self, gold: Gold) -> bool:
        return self.format != FormatName.SENTENCE and "changes" not in gold.families

    def is_attempted(self, metric: str) -> bool:
        return self.has_locations or without_family(metric) not in _NEED_LOCATIONS

    def extra_json(self) -> dict[str, object]:
        return {"predicts_locations": self.has_locations}

    def validation_notes(self) -> list[str]:
        breaks = sum(a.after != b.before for track in self.tracks() for a, b in pairwise(track))
        if not (breaks and self.has_gold_entities):
            return []
        return [
            f"{breaks:,} rows start somewhere other than where the step before ended. "
            "They are scored as they are; `convert --repair` joins them."
        ]


def any_location_in(grids: Sequence[LocationGrid]) -> bool:
    changes = (change for grid in grids for track in grid.tracks for change in track)
    locations = (location for _, *pair in changes for location in pair)
    return not all(map(_PLACEHOLDER.fullmatch, locations))


def match(
    sheet: LocationSheet, gold: Gold, allow_missing: bool, documents: Sequence[Document] = ()
) -> LocationPredictions:
    """`documents` stand in for the gold's, where the sheet may have other numbers of steps."""
    is_by_alias = has_a_track_per_alias(sheet, gold)
    with aligning(sheet, gold, allow_missing) as aligner:
        if not is_by_alias:
            grids = aligner.grids(documents or gold.documents)
        elif gold.annotations:
            grids = _vocabulary_grids(aligner, gold.documents, gold.annotations)
        else:
            list(aligner.rows_by_document(gold.documents))  # It may be for another data set.
            raise sheet.findings.refuse(
                None,
                f"a sentence file is scored against annotators' events, and {gold.label} has none",
                "Make an action file of it with `convert --to action --gold GOLD`",
            )
    return LocationPredictions(sheet.format, grids, aligner.filled, not is_by_alias)


def has_a_track_per_alias(sheet: LocationSheet, gold: Gold) -> bool:
    """A sentence file has, wherever entities have aliases."""
    is_of_recipes = conventions_of(*gold.benchmark) == RECIPES
    return sheet.format == FormatName.SENTENCE and not is_of_recipes


def by_vocabulary(grid: Grid, gold: Gold) -> dict[str, Track]:
    """The grid's tracks under the names that the annotators use."""
    assert gold.annotations is not None
    vocabulary = gold.annotations[grid.document.id].vocabulary
    return {name: grid.tracks[position] for name, (position, _) in vocabulary.items()}


@contextmanager
def aligning(sheet: LocationSheet, gold: Gold, allow_missing: bool) -> Iterator[Aligner]:
    """An aligner that says so if the sheet fits ProPara, and not this re-annotation of it."""
    was_valid = not sheet.findings.problems
    aligner = Aligner(sheet, allow_missing=allow_missing)
    try:
        yield aligner
    except InputError:
        if was_valid:
            _refuse_if_outdated(sheet, gold)
        raise
    if aligner.filled:  # Filling in would shift the rows of a paragraph whose step was split.
        _refuse_if_outdated(sheet, gold)


def _vocabulary_grids(
    aligner: Aligner, documents: Sequence[Document], annotations: Mapping[str, Annotation]
) -> tuple[LocationGrid, ...]:
    """Grids with a track for each name that the annotators' events use."""
    named = [
        (document, by_folded_name(aligner, document, rows, annotations[document.id]))
        for document, rows in aligner.rows_by_document(documents)
    ]
    # In a file that uses the vocabulary, a name that is missing must not borrow another's track.
    uses_vocabulary = all(
        set(rows) <= set(map(fold, annotations[d.id].vocabulary)) for d, rows in named
    )
    if not uses_vocabulary:
        aligner.findings.notice(
            "its names are matched to the annotators' through the gold's aliases"
        )
    grids = []
    for document, rows in named:
        annotation = annotations[document.id]
        events = [event for annotator in annotation.annotators for event in annotator]
        tracks: dict[str, Track] = {}
        for name, (position, alias) in annotation.vocabulary.items():
            last_event = max((e.step for e in events if e.participant == name), default=0)
            spellings = [name] if uses_vocabulary else [name, alias, document.entities[position]]
            track_rows = next((rows[key] for key in map(fold, spellings) if key in rows), [])
            if not (track_rows or last_event):
                continue
            steps = max((step for step, _, _ in track_rows), default=0)
            stops_early = steps < document.steps
            if track_rows and stops_early and last_event <= steps:
                aligner.findings.notice(
                    f"a track of paragraph {document.id} stops early, after its last gold event, "
                    "and is scored as it is"
                )
            else:
                steps = document.steps
            (tracks[name],) = aligner.cells(document, name, track_rows, steps)
        grids.append(
            LocationGrid(replace(document, entities=tuple(tracks)), tuple(tracks.values()))
        )
    aligner.findings.raise_problems()
    return tuple(grids)


def by_folded_name(
    aligner: Aligner,
    document: Document,
    tracks: Mapping[Key, list[SheetRow]],
    annotation: Annotation,
) -> dict[str, list[SheetRow]]:
    """A sentence file's rows. Each name must be a participant, an alias or an annotators' name."""
    known = [*annotation.vocabulary, *document.entities]
    known += [alias for entity in document.entities for alias in aliases(entity)]
    matcher = name_matcher(known)
    found: dict[str, list[SheetRow]] = {}
    for (name, _), rows in tracks.items():
        if matcher.positions(name):
            found.setdefault(fold(name), []).extend(rows)
        else:
            aligner.unknown(document, name, rows, known)
    return found


def _refuse_if_outdated(sheet: LocationSheet, gold: Gold) -> None:
    """Refuse a sheet that fits ProPara, if the gold has changed some participants or steps."""
    ids = [document.id for document in gold.documents]
    split = next((name for name, known in PARAGRAPHS.items() if known.issuperset(ids)), None)
    if gold.name == "propara" or split is None:
        return
    # Someone who scores against files of their own must not wait for a download.
    if not (is_named(gold.name) or is_at_hand(PROPARA)):
        return
    try:
        propara = load_gold("propara", split).select(ids, "")
        Aligner(replace(sheet, findings=Findings(""))).grids(propara.documents)
    except (InputError, NoMatchingDocuments):
        return
    try:
        fitting = {d.id for d in shared_slice(gold, propara, identical=False).documents}
    except InputError:  # The gold and ProPara have no paragraph in common.
        fitting = set()
    if not (changed := [id for id in ids if id not in fitting]):
        return
    options = "--shared-with propara" + (f" --split {split}" if gold.split is None else "")
    offer = f", or score the other {len(fitting)} with `score {options}`" if fitting else ""
    raise InputError(
        f"{sheet.findings.source} was made for ProPara, and in {gold.label} "
        f"{len(changed)} of {len(ids)} paragraphs have other participants or steps: "
        f"{listing(changed, 60)}.",
        details=[f"Run the system on {gold.name}{offer}."],
    )
