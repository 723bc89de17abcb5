"""The sentence-level metrics under their two references: the annotators, and the gold grid."""

from dataclasses import replace
from operator import mul

from propara_eval.core.gold import Gold
from propara_eval.core.metrics import (
    ColumnGroup,
    Counts,
    Derivation,
    Family,
    Panel,
    per_document,
    scoring_order,
)

from ..grids import LocationGrid
from ..predictions import LocationPredictions, by_vocabulary
from . import sentence
from .references import gold_grid, no_change

_LABELS = {
    "cat1": "Cat-1",
    "cat2": "Cat-2",
    "cat3": "Cat-3",
    "macro_cat12": "macro 1+2",
    "micro_cat12": "micro 1+2",
    "location_words": "words/place",
}
_ROWS = {
    "cat1": "Cat-1: does it happen?",
    "cat2": "Cat-2: when?",
    "cat3": "Cat-3: where?",
    "location_words": "  words per predicted location",
    "macro": "macro average",
    "micro": "micro average",
    "macro_cat12": "macro average, Cat-1 and Cat-2",
    "micro_cat12": "micro average, Cat-1 and Cat-2",
    **{
        f"events.{event}.{category}": f"{_LABELS[category]} F1, {event}"
        for category in ("cat1", "cat2")
        for event in sentence.EVENTS
    },
}


def _count_against_annotators(predictions: LocationPredictions, gold: Gold) -> list[Counts]:
    if not gold.annotations:
        return []
    rows = []
    for _, grid in scoring_order(predictions, gold):
        if predictions.has_gold_entities:
            tracks = by_vocabulary(grid, gold)
        else:
            tracks = dict(zip(grid.document.entities, grid.tracks, strict=True))
        rows.append(sentence.count_sentences(gold.annotations[grid.document.id].annotators, tracks))
    return rows


def _count_against_grid(gold: LocationGrid, predicted: LocationGrid) -> Counts:
    return sentence.count_sentences([sentence.grid_events(gold)], dict(enumerate(predicted.tracks)))


def _macro(*categories: float) -> float:
    return sum(categories) / len(categories)


def _micro(*categories: float) -> float:
    weights = sentence.WEIGHTS[: len(categories)]
    return sum(map(mul, categories, weights)) / sum(weights)


_STANDARD_COLUMNS = {
    "cat1": "Cat-1", "cat2": "Cat-2", "cat3": "Cat-3", "macro": "macro", "micro": "micro",
}  # fmt: skip
_DEFINITION = (
    "At sentence level, Cat-1 asks whether a participant is created, moved or destroyed, Cat-2 "
    "when, and Cat-3 where. Macro and micro are their averages."
)


SENTENCE_ANNOTATORS = Family(
    name="sentence_annotators",
    count=_count_against_annotators,
    formulas=sentence.formulas,
    report=sentence.report,
    title="sentence level, against the annotators (official)",
    columns=("micro", "macro", "cat1", "cat2", "cat3", "location_words"),
    fallback="micro_cat12",
    labels=_LABELS,
    key_figures={"micro": "micro, annotators"},
    panels=[Panel("Sentence level", _ROWS, {"": "annotators (official)"})],
    standard_columns=[ColumnGroup("Sentence level", "Sent.", _STANDARD_COLUMNS)],
    definition=_DEFINITION,
    references={"no change": no_change, "the gold grid": gold_grid},
    derivations={
        "macro": Derivation(("cat1", "cat2", "cat3"), _macro),
        "micro": Derivation(("cat1", "cat2", "cat3"), _micro),
        "macro_cat12": Derivation(("cat1", "cat2"), _macro),
        "micro_cat12": Derivation(("cat1", "cat2"), _micro),
    },
)
SENTENCE_GRID = replace(
    SENTENCE_ANNOTATORS,
    name="sentence_grid",
    count=per_document(_count_against_grid),
    title="sentence level, against the grid",
    key_figures={"micro": "micro, grid"},
    panels=[Panel("Sentence level", _ROWS, {"": "grid"})],
    standard_columns=[ColumnGroup("Sentence level (gold grid)", "Grid", _STANDARD_COLUMNS)],
    superseded_by=SENTENCE_ANNOTATORS.name,
    definition=f"{_DEFINITION} The reference here is the gold grid, not the annotators' answers.",
)
