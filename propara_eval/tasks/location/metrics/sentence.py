"""Sentence-level Cat-1, Cat-2 and Cat-3 (Dalvi et al. 2018), quirks included.

There is a family for each of two references: the annotators' events, and the gold grid.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from operator import mul
from typing import Any

from propara_eval.core.gold import Gold
from propara_eval.core.metrics import (
    ColumnGroup,
    Counts,
    Derivation,
    Family,
    Number,
    Panel,
    f1,
    per_document,
    ratio,
    scoring_order,
)
from propara_eval.tasks.words import porter2

from ..grids import ABSENT, CREATE, DESTROY, MOVE, NONE, UNKNOWN, LocationGrid, Track
from ..predictions import LocationPredictions, by_vocabulary
from . import gold_grid, no_change

OUTCOMES = ("tp", "fp", "tn", "fn")
# The ten questions. Creation: 1 whether, 2 when, 3 where. Destruction: 4 whether, 5 when, 6 where.
# Movement: 7 whether, 8 when, 9 from where, 10 to where.
CATEGORIES = {"cat1": (1, 4, 7), "cat2": (2, 5, 8), "cat3": (3, 6, 9, 10)}
# "When does it move?" is scored by F1, and every other question by accuracy.
WHEN_MOVED = 8
# The categories' weights in the micro average. Quirk: they are the same on every data set.
WEIGHTS = (750, 601, 823)
# The questions "does it happen?" and "when?" of each kind of event.
EVENTS = {"create": (1, 2), "move": (7, 8), "destroy": (4, 5)}

# Offsets into the counts, as in counts[_Q2 + _FP]. Each question has four outcomes, and the last
# count is the number of words in the predicted locations that Cat-3 judged.
_TP, _FP, _TN, _FN = range(4)
_Q1, _Q2, _Q3, _Q4, _Q5, _Q6, _Q7, _Q8, _Q9, _Q10, _WORDS = range(0, 44, 4)
# The outcome by whether the gold says yes, and then whether the prediction does.
_VERDICT = ((_TN, _FP), (_FN, _TP))
_MARKS = (ABSENT, UNKNOWN)
# An `Event`, or the same as a plain tuple, which is quicker to make.
_Event = tuple[int, str | int, str, str, str]


def _count_against_annotators(predictions: LocationPredictions, gold: Gold) -> list[Counts]:
    if not gold.annotations:
        return []
    rows = []
    for _, grid in scoring_order(predictions, gold):
        if predictions.has_gold_entities:
            tracks = by_vocabulary(grid, gold)
        else:
            tracks = dict(zip(grid.document.entities, grid.tracks, strict=True))
        rows.append(count_sentences(gold.annotations[grid.document.id].annotators, tracks))
    return rows


def _count_against_grid(gold: LocationGrid, predicted: LocationGrid) -> Counts:
    return count_sentences([_grid_events(gold)], dict(enumerate(predicted.tracks)))


def _grid_events(gold: LocationGrid) -> list[_Event]:
    """The grid as one annotator's events, with participants keyed by position."""
    return [
        (step, position, change.action, change.before, change.after)
        for position, track in enumerate(gold.tracks)
        for step, change in enumerate(track, 1)
        if change.action != NONE
    ]


def count_sentences(annotators: Sequence[Sequence[_Event]], tracks: Mapping[Any, Track]) -> Counts:
    counts = [0] * (_WORDS + 1)
    participants = {event[1] for events in annotators for event in events}
    predicted = {participant: _read_track(tracks[participant]) for participant in participants}
    for events in annotators:
        created, destroyed = set(), set()
        moved: dict[str | int, set[int]] = {}
        for step, participant, action, before, after in events:
            created_at, destroyed_at, _ = predicted[participant]
            change = tracks[participant][step - 1]
            if action == CREATE:
                created.add(participant)
                if created_at:
                    counts[_Q2 + (_TP if created_at == step else _FP)] += 1
                else:
                    counts[_Q2 + _FN] += 1
                _count_location(counts, _Q3, after, change.after)
            elif action == DESTROY:
                destroyed.add(participant)
                if destroyed_at:
                    counts[_Q5 + (_TP if destroyed_at == step else _FP)] += 1
                else:
                    counts[_Q5 + _FN] += 1
                _count_location(counts, _Q6, before, change.before)
            elif action == MOVE:
                moved.setdefault(participant, set()).add(step)
                _count_location(counts, _Q9, before, change.before)
                _count_location(counts, _Q10, after, change.after)
        for participant, (created_at, destroyed_at, moves) in predicted.items():
            counts[_Q1 + _VERDICT[participant in created][created_at > 0]] += 1
            counts[_Q4 + _VERDICT[participant in destroyed][destroyed_at > 0]] += 1
            counts[_Q7 + _VERDICT[participant in moved][bool(moves)]] += 1
            if gold_moves := moved.get(participant):
                both = len(gold_moves & moves)
                counts[_Q8 + _TP] += both
                counts[_Q8 + _FP] += len(moves) - both
                counts[_Q8 + _FN] += len(gold_moves) - both
                counts[_Q8 + _TN] += len(tracks[participant]) - len(gold_moves) - len(moves) + both
    return tuple(counts)


@lru_cache(maxsize=1 << 16)
def place_matches(gold: str, predicted: str) -> bool:
    """Whether the predicted phrase's stems appear in the gold phrase, in order and unbroken."""
    if gold == predicted:
        return True
    whole, run = _stems("null" if gold == ABSENT else gold), _stems(predicted)
    if not run:  # The prediction held only quotation marks.
        return False
    return any(whole[start : start + len(run)] == run for start in range(len(whole) - len(run) + 1))


def _stems(phrase: str) -> list[str]:
    return [porter2(word) for word in phrase.lower().replace('"', "").split()]


def _read_track(track: Track) -> tuple[int, int, set[int]]:
    """Return the step of creation, the step of destruction (0 for never) and the steps of moves.

    They are derived from the locations alone; the actions are ignored.
    """
    first_existing_after = last_existing_before = 0
    moves = set()
    for step, change in enumerate(track, 1):
        before, after = change.before, change.after  # quicker than unpacking a named tuple
        if before != ABSENT:
            last_existing_before = step
            if after != before and after != ABSENT:
                moves.add(step)
        if not first_existing_after and after != ABSENT:
            first_existing_after = step
    return (
        first_existing_after if track[0].before == ABSENT else 0,
        last_existing_before if track[-1].after == ABSENT else 0,
        moves,
    )


def _count_location(counts: list[int], question: int, gold: str, predicted: str) -> None:
    if gold == UNKNOWN:
        return
    if predicted in _MARKS:
        counts[question + _FN] += 1
    else:
        counts[question + (_TP if place_matches(gold, predicted) else _FP)] += 1
        counts[_WORDS] += len(predicted.split())


def outcomes_of(totals: Sequence[Number], question: int) -> Sequence[Number]:
    """A question's counts, in the order of `OUTCOMES`. Questions are numbered from 1."""
    return totals[4 * question - 4 : 4 * question]


def _formulas(totals: Sequence[Number]) -> dict[str, Number]:
    def question_f1(question: int) -> Number:
        tp, fp, _, fn = outcomes_of(totals, question)
        return 100 * f1(tp, fp, fn)

    def question_score(question: int) -> Number:
        if question == WHEN_MOVED:
            return question_f1(question)
        tp, fp, tn, fn = outcomes_of(totals, question)
        return 100 * ratio(tp + tn, tp + fp + tn + fn)

    scores = {
        name: sum(map(question_score, questions)) / len(questions)
        for name, questions in CATEGORIES.items()
    }
    categories = list(scores.values())
    for suffix, used in (("", 3), ("_cat12", 2)):
        scores[f"macro{suffix}"] = _macro(*categories[:used])
        scores[f"micro{suffix}"] = _micro(*categories[:used])
    for event, (whether, when) in EVENTS.items():
        scores[f"events.{event}.cat1"] = question_f1(whether)
        scores[f"events.{event}.cat2"] = question_f1(when)
    return scores


def _report(totals: Counts) -> dict[str, float | None]:
    figures: dict[str, float | None] = _formulas(totals)
    for event, questions in EVENTS.items():
        for category, question in zip(("cat1", "cat2"), questions, strict=True):
            tp, fp, _, fn = outcomes_of(totals, question)
            if not tp + fp + fn:
                figures[f"events.{event}.{category}"] = None
    cat3_outcomes = (outcomes_of(totals, question) for question in CATEGORIES["cat3"])
    phrases = sum(tp + fp for tp, fp, _, _ in cat3_outcomes)
    figures["location_words"] = totals[_WORDS] / phrases if phrases else None
    for question in range(1, 11):
        for outcome, count in zip(OUTCOMES, outcomes_of(totals, question), strict=True):
            figures[f"questions.q{question}.{outcome}"] = count
    return figures


def _macro(*categories: Number) -> Number:
    return sum(categories) / len(categories)


def _micro(*categories: Number) -> Number:
    weights = WEIGHTS[: len(categories)]
    return sum(map(mul, categories, weights)) / sum(weights)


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
        for event in EVENTS
    },
}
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
    formulas=_formulas,
    report=_report,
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
