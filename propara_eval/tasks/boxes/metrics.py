"""The shares of right answers (Kim and Schuster 2023), and the explanation of the wrong ones."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from math import ceil
from typing import Any, NamedTuple, cast

from propara_eval.core.documents import Document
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

from .mentions import as_last_mentioned, depths
from .scenarios import (
    BLANK,
    NO_ANSWER,
    Contents,
    Scenario,
    Track,
    all_empty,
    operations_so_far,
    unchanged,
)

_SHARES = {
    "changed_accuracy": "boxes that have changed",
    "unchanged_accuracy": "boxes that are as described",
    "accuracy": "all boxes",
    "state_accuracy": "every box at once",
}
# Each is counted by number: 0, 1, 2 and so on.
_BY_NUMBER = {"by_operations": "Operations on the box", "by_depth": "Depth"}
_KINDS = {
    "no answer": "the answer is blank, or the reply could not be read",
    "out of date": "the answer was right at an earlier step",
    "missing object": "the answer has only some of the box's objects",
    "extra object": "the answer has the box's objects, and others too",
    "other objects": "the answer both lacks an object and has a wrong one",
}


class _Answer(NamedTuple):
    box: int
    # Counted from 0.
    step: int
    is_right: bool
    is_changed: bool
    operations: int
    depth: int


def _answers(gold: Scenario, predicted: Scenario) -> Iterator[_Answer]:
    steps = [step - 1 for step in gold.document.scored_steps]
    depth = depths(gold.document, gold.states)
    for box, (truth, guess) in enumerate(zip(gold.history, predicted.history, strict=True)):
        operations = operations_so_far(truth)
        for step in steps:
            is_right, is_changed = truth[step] == guess[step], truth[step] != truth[0]
            yield _Answer(box, step, is_right, is_changed, operations[step], depth[step][box])


def _count(predictions: Predictions, gold: Gold) -> list[Counts]:
    """For each of `_groups`: the right answers, and all."""
    by_document = [_verdicts(*pair) for pair in scoring_order(predictions, gold)]
    groups = _groups(most=max(number for each in by_document for _, number, _ in each))
    rows: list[Counts] = []
    for verdicts in by_document:
        pairs = ((verdicts[*group, True], verdicts[*group, False]) for group in groups)
        rows.append(tuple(count for right, wrong in pairs for count in (right, right + wrong)))
    return rows


def _groups(most: int) -> list[tuple[str, int]]:
    """Each has a name and a number, which is 0 for a share."""
    numbered = [(name, number) for number in range(most + 1) for name in _BY_NUMBER]
    return [(name, 0) for name in _SHARES] + numbered


def _verdicts(gold: Scenario, predicted: Scenario) -> Counter[tuple[str, int, bool]]:
    """How many answers in each group are right, and how many wrong."""
    answers = list(_answers(gold, predicted))
    alike = Counter((a.is_right, a.is_changed, a.operations, a.depth) for a in answers)
    verdicts = Counter[tuple[str, int, bool]]()
    for (is_right, is_changed, operations, depth), count in alike.items():
        share = "changed_accuracy" if is_changed else "unchanged_accuracy"
        groups = (share, 0), ("accuracy", 0), ("by_operations", operations), ("by_depth", depth)
        for name, number in groups:
            verdicts[name, number, is_right] += count
    wrong_steps = len({answer.step for answer in answers if not answer.is_right})
    verdicts["state_accuracy", 0, False] = wrong_steps
    verdicts["state_accuracy", 0, True] = len(gold.document.scored_steps) - wrong_steps
    return verdicts


def _formulas(totals: Sequence[Number]) -> dict[str, Number]:
    return {name: 100 * ratio(*totals[2 * i : 2 * i + 2]) for i, name in enumerate(_SHARES)}


def _report(totals: Counts) -> dict[str, float | None]:
    """The numbered groups have no interval here: a resample may hold none of their boxes."""
    most = (len(totals) // 2 - len(_SHARES)) // len(_BY_NUMBER) - 1
    counts = zip(_groups(most), totals[::2], totals[1::2], strict=True)
    shares = {group: 100 * right / whole for group, right, whole in counts if whole}
    report = {name: shares.get((name, 0)) for name in _SHARES}
    for name in _BY_NUMBER:
        highest = max(number for each, number in shares if each == name)
        # Where every operation names its objects, depth tells nothing.
        if highest or name != "by_depth":
            report |= {f"{name}.{n}": shares.get((name, n)) for n in range(highest + 1)}
    return report


def _for_each(rule: Callable[[Document], object]) -> Callable[[Gold], dict[str, Any]]:
    return lambda gold: {document.id: rule(document) for document in gold.documents}


def _last_mentions(gold: Gold) -> InMemory:
    """From the gold's states, so that it needs no wording that we can carry out."""
    scenarios = cast(Sequence[Scenario], gold.grids)
    return {each.document.id: as_last_mentioned(each.document, each.states) for each in scenarios}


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
        *(
            Panel(heading, {f"{name}.{n}": str(n) for n in range(MAX_STEPS)}, {"": "accuracy"})
            for name, heading in _BY_NUMBER.items()
        ),
    ],
    definition="An answer is right if it names exactly the objects in a box. Changed is the "
    "accuracy on boxes whose contents differ from the description, Unchanged on the others, and "
    "All on both. States is the share of steps at which every box is right.",
    references={
        "every box empty": _for_each(all_empty),
        "the last mention": _last_mentions,
        "the description, repeated": _for_each(unchanged),
    },
)


def _explain(gold: Scenario, predicted: Scenario) -> Explanation:
    document = gold.document
    tracks = [
        track_pair(
            name, [(_shown(a), _shown(b), a == b) for a, b in zip(truth, guess, strict=True)]
        )
        for name, truth, guess in zip(document.entities, gold.tracks, predicted.tracks, strict=True)
    ]
    evidence, cases = [], []
    for box, step, is_right, is_changed, operations, depth in _answers(gold, predicted):
        groups = {
            "operations": str(operations),
            "depth": str(depth),
            "contents": "changed" if is_changed else "unchanged",
            "operations on any box": _range_of(step, document),
        }
        cases.append(Case("accuracy", is_right, groups, step, box))
        if not is_right:
            kind = _kind(gold.history[box][: step + 1], predicted.history[box][step])
            mistake = Mistake(kind, document.entities[box], step + 1)
            evidence.append(Evidence(mistake, box, step, *tracks[box].texts_at(step)))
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
        if contents is not None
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


def _range_of(operations: int, document: Document) -> str:
    """A long scenario's steps are grouped, so that a figure has room for them."""
    most = document.steps - 1
    width = ceil(most / 12)
    # A subsample's scenarios end at any step, so their ranges would overlap.
    if width <= 1 or not operations or document.unscored_steps:
        return str(operations)
    first = operations - (operations - 1) % width
    last = min(first + width - 1, most)
    return f"{first} to {last}" if first < last else str(last)


def _shown(contents: Contents | None) -> str:
    return "(not scored)" if contents is None else ", ".join(contents) or "(empty)"


_LEGEND = "A cell lists the objects in the box after that step."
EXPLAINER = Explainer(_KINDS, _explain, _LEGEND, plotted_by="operations")
