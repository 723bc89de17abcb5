"""The shares of right answers (Kim and Schuster 2023), and the explanation of the wrong ones."""

from collections import Counter
from collections.abc import Iterator, Sequence
from math import ceil
from typing import NamedTuple

from propara_eval.core.gold import Gold, InMemory, Predictions
from propara_eval.core.metrics import Counts, Family, Number, Panel, f1, ratio, scoring_order
from propara_eval.core.mistakes import (
    Case,
    Evidence,
    Explanation,
    Headline,
    Mistake,
    merged_columns,
    numbered_steps,
    track_pair,
)
from propara_eval.data.source import MAX_STEPS
from propara_eval.data.task import Explainer

from .scenarios import BLANK, NO_ANSWER, Contents, Scenario, Track, operations_so_far, unchanged

_SHARES = {
    "changed_accuracy": "boxes that have changed",
    "unchanged_accuracy": "boxes that are as described",
    "accuracy": "all boxes",
    "state_accuracy": "every box at once",
}
_KINDS = {
    "no answer": "the answer is blank, or the reply could not be read",
    "out of date": "the answer was right at an earlier step",
    "missing object": "the answer has only some of the box's objects",
    "extra object": "the answer has the box's objects, and others too",
    "other objects": "the answer both lacks an object and has a wrong one",
}


class _Answer(NamedTuple):
    step: int
    is_right: bool
    is_changed: bool
    operations: int


def _answers(gold: Track, predicted: Track) -> Iterator[_Answer]:
    for step, operations in enumerate(operations_so_far(gold)):
        yield _Answer(step, gold[step] == predicted[step], gold[step] != gold[0], operations)


def _count(predictions: Predictions, gold: Gold) -> list[Counts]:
    """For each share, and then for each number of operations: the right answers, and all."""
    most = max(operations_so_far(track)[-1] for grid in gold.grids for track in grid.tracks)
    keys = [*_SHARES, *range(most + 1)]
    rows: list[Counts] = []
    for truth, guess in scoring_order(predictions, gold):
        counts, wrong_steps = Counter[tuple[str | int, bool]](), set()
        for tracks in zip(truth.tracks, guess.tracks, strict=True):
            for step, is_right, is_changed, operations in _answers(*tracks):
                share = "changed_accuracy" if is_changed else "unchanged_accuracy"
                for key in (share, "accuracy", operations):
                    counts[key, is_right] += 1
                if not is_right:
                    wrong_steps.add(step)
        counts.update(("state_accuracy", s not in wrong_steps) for s in range(truth.document.steps))
        pairs = ((counts[key, True], counts[key, True] + counts[key, False]) for key in keys)
        rows.append(tuple(number for pair in pairs for number in pair))
    return rows


def _formulas(totals: Sequence[Number]) -> dict[str, Number]:
    return {name: 100 * ratio(*totals[2 * i : 2 * i + 2]) for i, name in enumerate(_SHARES)}


def _report(totals: Counts) -> dict[str, float | None]:
    """The shares by operations have no interval here: a resample may hold none of their boxes."""
    names = [*_SHARES, *(f"by_operations.{n}" for n in range(len(totals) // 2 - len(_SHARES)))]
    shares = zip(names, totals[::2], totals[1::2], strict=True)
    return {name: 100 * right / whole if whole else None for name, right, whole in shares}


def _as_described(gold: Gold) -> InMemory:
    return {document.id: unchanged(document) for document in gold.documents}


BOXES = Family(
    name="boxes",
    count=_count,
    formulas=_formulas,
    report=_report,
    title="contents of boxes",
    columns=tuple(_SHARES),
    labels=dict(zip(_SHARES, ("Changed", "Unchanged", "All", "States"), strict=True)),
    key_figures={"changed_accuracy": "accuracy on changed boxes"},
    panels=[
        Panel("Right answers for", _SHARES, {"": "accuracy"}),
        Panel(
            "Operations on the box",
            {f"by_operations.{n}": str(n) for n in range(MAX_STEPS)},
            {"": "accuracy"},
        ),
    ],
    definition="An answer is right if it names exactly the objects in a box. Changed is the "
    "accuracy on boxes whose contents differ from the description, Unchanged on the others, and "
    "All on both. States is the share of steps at which every box is right.",
    references={"the description, repeated": _as_described},
)


def _explain(gold: Scenario, predicted: Scenario) -> Explanation:
    document = gold.document
    evidence, cases, tracks = [], [], []
    for box, name in enumerate(document.entities):
        truth, guess = gold.tracks[box], predicted.tracks[box]
        cells = [(_shown(a), _shown(b), a == b) for a, b in zip(truth, guess, strict=True)]
        track = track_pair(name, cells)
        tracks.append(track)
        for step, is_right, is_changed, operations in _answers(truth, guess):
            groups = {
                "operations": str(operations),
                "contents": "changed" if is_changed else "unchanged",
                "operations on any box": _range_of(step, document.steps - 1),
            }
            cases.append(Case("accuracy", is_right, groups, step, box))
            if not is_right:
                mistake = Mistake(_kind(truth[: step + 1], guess[step]), name, step + 1)
                evidence.append(Evidence(mistake, box, step, *track.texts_at(step)))
    return Explanation(
        document,
        Headline("accuracy on changed boxes", _changed_accuracy(cases)),
        _f1_of_objects(gold, predicted),
        evidence,
        rows=numbered_steps(document),
        columns=merged_columns(tracks),
        cases=cases,
        tracks=tracks,
    )


def _changed_accuracy(cases: Sequence[Case]) -> float | None:
    verdicts = [case.is_right for case in cases if case.groups["contents"] == "changed"]
    return 100 * sum(verdicts) / len(verdicts) if verdicts else None


def _f1_of_objects(gold: Scenario, predicted: Scenario) -> float:
    """It counts each object in each cell, and an empty box as one object."""
    wanted, given = _placements(gold), _placements(predicted)
    return 100 * float(f1(len(wanted & given), len(given - wanted), len(wanted - given)))


def _placements(scenario: Scenario) -> set[tuple[int, int, str]]:
    return {
        (box, step, name)
        for box, track in enumerate(scenario.tracks)
        for step, contents in enumerate(track)
        for name in contents or ("",)
    }


def _kind(gold_so_far: Track, answer: Contents) -> str:
    if answer in (NO_ANSWER, BLANK):
        return "no answer"
    if answer in gold_so_far:
        return "out of date"
    if set(answer) < set(gold_so_far[-1]):
        return "missing object"
    return "extra object" if set(answer) > set(gold_so_far[-1]) else "other objects"


def _range_of(operations: int, most: int) -> str:
    """A long scenario's steps are grouped, so that a figure has room for them."""
    width = ceil(most / 12)
    if width <= 1 or not operations:
        return str(operations)
    first = operations - (operations - 1) % width
    last = min(first + width - 1, most)
    return f"{first} to {last}" if first < last else str(last)


def _shown(contents: Contents) -> str:
    return ", ".join(contents) or "(empty)"


_LEGEND = "A cell lists the objects in the box after that step."
EXPLAINER = Explainer(_KINDS, _explain, _LEGEND, plotted_by="operations")
