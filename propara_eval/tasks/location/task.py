"""The location task, put together."""

from propara_eval.core.gold import Gold
from propara_eval.data.task import Task
from propara_eval.tasks.grids.align import own_grids
from propara_eval.tasks.samples import sample_dataset

from . import explanation, reader
from .conversion import converted_grids
from .crts import draft, hooks
from .datasets import PROPARA, RECIPE_LOCATIONS
from .metrics.changes import CHANGES, CHANGES_NAMED
from .metrics.document import DOCUMENT
from .metrics.sentence_families import SENTENCE_ANNOTATORS, SENTENCE_GRID
from .predictions import match
from .sheet import LocationSheet
from .spelling import note_respellings
from .writers import FORMATS


def _as_gold(sheet: LocationSheet) -> Gold:
    return draft.marked_if_draft(Gold("", None, "location", own_grids(sheet)))


TASK = Task(
    name="location",
    formats=FORMATS,
    families=(DOCUMENT, SENTENCE_ANNOTATORS, SENTENCE_GRID, CHANGES, CHANGES_NAMED),
    datasets=(
        PROPARA,
        hooks.DRAFT,
        RECIPE_LOCATIONS,
        sample_dataset("sample", "location", {"train": 18, "dev": 6, "test": 6}),
    ),
    recognise=reader.recognise,
    read_file=reader.read_file,
    read_values=reader.read_values,
    as_gold=_as_gold,
    match=match,
    review=note_respellings,
    convert=converted_grids,
    explainers=explanation.EXPLAINERS,
    matches_by_name=True,
    importers={draft.CRTS: hooks.IMPORTER},
    apply_edits=hooks.apply_edits,
)
