"""Ingredient detection and its two probes (Gupta and Durrett 2019)."""

from collections.abc import Sequence
from functools import partial

from propara_eval.core.gold import Gold, InMemory
from propara_eval.core.metrics import (
    F1_DERIVATION,
    PRF_LABELS,
    ColumnGroup,
    Counts,
    Derivation,
    Family,
    Number,
    Panel,
    per_document,
    ratio,
)
from propara_eval.tasks.words import word_stems

from .grids import PresenceGrid

# A bigram is an ingredient's labels in two successive steps. Its index is 2 * first + second.
BIGRAMS = ("0->0", "0->1", "1->0", "1->1")

# Offsets of the groups of counts. The gold picks the group, and the predicted label or bigram is
# the index within it, so counts[_ABSENT + 1] is the false positives. A hypernym is an uncombined
# use that the step does not name, and a composition is a gold 0->1 into a combined use.
_ABSENT, _PRESENT, _UNCOMBINED, _COMBINED, _HYPERNYM, _COMPOSITIONS = range(0, 12, 2)
_BIGRAMS = _COMPOSITIONS + 4
# The number of recipes whose gold has `combined` labels.
_LABELLED = _BIGRAMS + 16


def count_recipe(gold: PresenceGrid, predicted: PresenceGrid) -> Counts:
    counts = [0] * (_LABELLED + 1)
    for truth, guess in zip(gold.tracks, predicted.tracks, strict=True):
        for is_present, is_predicted in zip(truth, guess, strict=True):
            counts[(_PRESENT if is_present else _ABSENT) + is_predicted] += 1
    if gold.combined is None:
        return tuple(counts)
    counts[_LABELLED] = 1
    words = [word_stems(sentence) for sentence in gold.document.sentences]
    for name, truth, combined, guess in zip(
        gold.document.entities, gold.tracks, gold.combined, predicted.tracks, strict=True
    ):
        name_words = word_stems(name)
        for step, is_predicted in enumerate(guess):
            if truth[step]:
                counts[(_COMBINED if combined[step] else _UNCOMBINED) + is_predicted] += 1
                if not combined[step] and words[step] and name_words.isdisjoint(words[step]):
                    counts[_HYPERNYM + is_predicted] += 1
            if step:
                bigram = 2 * guess[step - 1] + is_predicted
                gold_bigram = 2 * truth[step - 1] + truth[step]
                counts[_BIGRAMS + 4 * gold_bigram + bigram] += 1
                if combined[step] and not truth[step - 1]:
                    counts[_COMPOSITIONS + bigram] += 1
    return tuple(counts)


def _shares(totals: Sequence[Number]) -> dict[str, tuple[Number, Number]]:
    """Each score as a numerator and a denominator."""

    def recall(offset: int) -> tuple[Number, Number]:
        return totals[offset + 1], totals[offset] + totals[offset + 1]

    tn, fp, fn, tp = totals[:4]
    return {
        "precision": (tp, tp + fp),
        "recall": recall(_PRESENT),
        "f1": (2 * tp, 2 * tp + fp + fn),
        "accuracy": (tp + tn, tp + tn + fp + fn),
        "ur": recall(_UNCOMBINED),
        "cr": recall(_COMBINED),
        "composition_accuracy": (totals[_COMPOSITIONS + 1], sum(totals[_COMPOSITIONS:_BIGRAMS])),
        "hypernym_recall": recall(_HYPERNYM),
    }


def _formulas(totals: Sequence[Number]) -> dict[str, Number]:
    return {name: 100 * ratio(*share) for name, share in _shares(totals).items()}


def _report(totals: Counts) -> dict[str, float | None]:
    denominators = {name: denominator for name, (_, denominator) in _shares(totals).items()}
    report = {
        name: score if denominators[name] or name == "f1" else None
        for name, score in _formulas(totals).items()
    }
    report["cells"] = denominators["accuracy"]
    if not totals[_LABELLED]:
        return report | dict.fromkeys(("hypernym_cells", "compositions", "bigrams"))
    report["hypernym_cells"] = denominators["hypernym_recall"]
    for column, predicted in enumerate(BIGRAMS):
        report[f"compositions.{predicted}"] = totals[_COMPOSITIONS + column]
    for row, gold in enumerate(BIGRAMS):
        for column, predicted in enumerate(BIGRAMS):
            report[f"bigrams.{gold}.{predicted}"] = totals[_BIGRAMS + 4 * row + column]
    return report


def _always(label: int, gold: Gold) -> InMemory:
    return {d.id: [[label] * d.steps for _ in d.entities] for d in gold.documents}


def _share_of_first(*counts: float) -> float:
    return 100 * counts[0] / sum(counts)


_SCORE_ROWS = {
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
    "accuracy": "accuracy",
    "ur": "UR: recall, uncombined",
    "cr": "CR: recall, combined",
    "composition_accuracy": "bigram probe: share of 0->1",
    "hypernym_recall": "hypernym probe: recall",
}
_BIGRAM_ROWS = {f"bigrams.{bigram}": f"gold {bigram}" for bigram in BIGRAMS}

RECIPES = Family(
    name="recipes",
    count=per_document(count_recipe),
    formulas=_formulas,
    report=_report,
    title="ingredient detection",
    columns=("f1", *(metric for metric in _SCORE_ROWS if metric != "f1")),
    labels={
        **PRF_LABELS,
        "accuracy": "Acc",
        "ur": "UR",
        "cr": "CR",
        "composition_accuracy": "0->1 probe",
        "hypernym_recall": "hypernym",
    },
    key_figures={"accuracy": "accuracy", "f1": "F1", "ur": "UR", "cr": "CR"},
    panels=[
        Panel("Ingredients", _SCORE_ROWS, {"": "score"}),
        Panel(
            "Predicted bigrams",
            rows=_BIGRAM_ROWS | {"compositions": "gold 0->1, combined"},
            columns={bigram: bigram for bigram in BIGRAMS},
            section="The bigram probe",
            explains="composition_accuracy",
        ),
    ],
    standard_columns=[
        ColumnGroup("All steps", "", PRF_LABELS | {"accuracy": "Acc"}),
        ColumnGroup("Recall by kind", "", {"ur": "UR", "cr": "CR"}),
    ],
    definition="Precision (P), recall (R), F1 and accuracy (Acc) count each ingredient at each "
    "step. UR and CR are the recall of uncombined and of combined ingredients.",
    meanings={
        "composition_accuracy": "A bigram is an ingredient's labels at two consecutive steps. "
        "Where the gold goes from absent to present in a mixture, the bigram probe (0->1 probe) is "
        "the share that is predicted as 0->1.",
        "hypernym_recall": "Hypernym is the recall of uncombined ingredients that a step does "
        "not name.",
    },
    references={"always present": partial(_always, 1), "always absent": partial(_always, 0)},
    derivations={
        **F1_DERIVATION,
        "composition_accuracy": Derivation(
            ("0->1", "0->0", "1->0", "1->1"), _share_of_first, parts_are_counts=True
        ),
    },
)
