"""The location task, put together, and the formats that its grids are written in."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from propara_eval.core.documents import fold, is_edition
from propara_eval.core.gold import Gold
from propara_eval.data.records import write_records
from propara_eval.data.table import guarded, write_csv, write_tsv
from propara_eval.data.task import Format, Reader, Task
from propara_eval.tasks import deferred, sample_dataset
from propara_eval.tasks.grids.sheet import own_grids

from .crts import draft
from .datasets import PROPARA, RECIPE_LOCATIONS
from .grids import AS_WORDS, Change, LocationGrid, states_of
from .metrics.changes import CHANGES, CHANGES_NAMED
from .metrics.document import DOCUMENT
from .metrics.sentence import SENTENCE_ANNOTATORS, SENTENCE_GRID
from .predictions import match
from .processes import PROCESSES
from .reader import RECORDS, TAG_KEYS, read_file, read_values, recognise
from .sheet import FormatName, LocationSheet
from .spelling import note_respellings
from .tags import tags_of


def _write_actions(grids: Sequence[LocationGrid]) -> str:
    return write_tsv((*key, *change) for *key, change in _step_rows(grids))


def _write_sentence_rows(grids: Sequence[LocationGrid]) -> str:
    return write_tsv(
        (*key, AS_WORDS.get(before, before), AS_WORDS.get(after, after))
        for *key, (_, before, after) in _step_rows(grids)
    )


def _write_records(grids: Sequence[LocationGrid]) -> str:
    return write_records(RECORDS.record_of(g, list(map(states_of, g.tracks))) for g in grids)


def _write_tags(grids: Sequence[LocationGrid]) -> str:
    rows = (
        (grid.document.id, name, [tag.name for tag in tags_of(track)], states_of(track))
        for grid in grids
        for name, track in zip(grid.document.entities, grid.tracks, strict=True)
    )
    return write_records(dict(zip(TAG_KEYS, row, strict=True)) for row in rows)


def _write_grid_tsv(grids: Sequence[LocationGrid]) -> str:
    """It is for spreadsheets. The other TSVs are for scripts, which take cells as they are."""
    return write_tsv(map(guarded, _grid_rows(grids)))


def _step_rows(grids: Sequence[LocationGrid]) -> Iterator[tuple[str, int, str, Change]]:
    for grid in grids:
        for name, track in zip(grid.document.entities, grid.tracks, strict=True):
            for step, change in enumerate(track, 1):
                yield grid.document.id, step, name, change


def _grid_rows(grids: Sequence[LocationGrid]) -> Iterator[Sequence[str]]:
    for grid in grids:
        document = grid.document
        columns = [states_of(track) for track in grid.tracks]
        yield document.id, "SID", "PARTICIPANTS", *document.entities
        for step in range(document.steps + 1):
            if step:
                yield document.id, f"event{step}", document.sentences[step - 1]
            yield document.id, f"state{step + 1}", "", *(states[step] for states in columns)
        yield ()


def _lossy(name: str, write: Callable[[Sequence[LocationGrid]], str], **options: Any) -> Format:
    """Only the action format holds every row as it is."""
    alterations = partial(deferred("location.conversion:alterations"), name)
    return Format(name, write, alterations=alterations, **options)


FORMATS = (
    Format(FormatName.ACTION, _write_actions),
    _lossy(FormatName.SENTENCE, _write_sentence_rows),
    _lossy(FormatName.GRIDS, _write_records, suffix="jsonl", holds_text=True, labels_key="states"),
    _lossy(FormatName.GRID_TSV, _write_grid_tsv, holds_text=True),
    _lossy(FormatName.GRID_CSV, lambda g: write_csv(_grid_rows(g)), suffix="csv", holds_text=True),
    _lossy(FormatName.TAGS, _write_tags, suffix="jsonl"),
)


def _as_gold(sheet: LocationSheet) -> Gold:
    return draft.marked_if_draft(Gold("", None, "location", own_grids(sheet)))


def _outline(grid: LocationGrid, with_labels: bool) -> object:
    """Predictions name their participants, so the order of those does not matter."""
    names = map(fold, grid.document.entities)
    return sorted(zip(names, grid.tracks, strict=True)) if with_labels else sorted(names)


TASK = Task(
    name="location",
    formats=FORMATS,
    families=(DOCUMENT, SENTENCE_ANNOTATORS, SENTENCE_GRID, CHANGES, CHANGES_NAMED),
    datasets=(
        PROPARA,
        draft.DATASET,
        PROCESSES,
        RECIPE_LOCATIONS,
        sample_dataset("sample", "location", {"train": 18, "dev": 6, "test": 6}),
    ),
    reader=Reader(recognise, read_file, read_values, _as_gold, match),
    review=note_respellings,
    convert=deferred("location.conversion:converted_grids"),
    prompting=deferred("location.prompting:PROMPTING"),
    published=Path(__file__).with_name("published.toml"),
    is_same_document=is_edition,
    explainers={
        DOCUMENT.name: deferred("location.explanation:BY_TUPLE"),
        CHANGES.name: deferred("location.explanation:BY_CHANGE"),
    },
    outline=_outline,
    importers={draft.CRTS: deferred("location.crts.importing:IMPORTER")},
    apply_edits=deferred("location.crts.overlays:edited_splits"),
)
