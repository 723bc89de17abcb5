"""Document-level precision, recall and F1 (Tandon et al. 2018), quirks included."""

from collections.abc import Callable, Sequence
from functools import lru_cache, reduce
from operator import add, itemgetter
from typing import Any, NamedTuple

from propara_eval.core.metrics import (
    F1_DERIVATION,
    PRF_LABELS,
    ColumnGroup,
    Counts,
    Family,
    Number,
    Panel,
    harmonic_mean,
    per_document,
)
from propara_eval.tasks.words import aliases, porter

from ..grids import ABSENT, AS_WORDS, CREATE, DESTROY, MOVE, NONE, LocationGrid
from . import all_created, no_change

Group = tuple[str, ...]


class Move(NamedTuple):
    participant: str
    before: str
    after: str
    step: int


class Conversion(NamedTuple):
    destroyed: Group
    created: Group
    locations: Group
    step: int


class Tuples(NamedTuple):
    inputs: list[str]
    outputs: list[str]
    conversions: list[Conversion]
    moves: list[Move]


QUESTIONS = Tuples._fields
_DETERMINERS = {"a", "an", "the", "your", "his", "their", "my", "another", "other", "this", "that"}
# The official syntax "a OR b AND c" is a group of two members, {a, b} and {c}.
_Members = tuple[frozenset[str], ...]


# By step: the participants that appear (or vanish) there, as (position, name, location).
_Turnover = dict[int, list[tuple[int, str, str]]]
_position_of, _name_of, _location_of = map(itemgetter, range(3))


def extract_tuples(grid: LocationGrid) -> Tuples:
    inputs, outputs, moves = [], [], []
    appear: _Turnover = {}
    vanish: _Turnover = {}
    for position, (name, track) in enumerate(zip(grid.document.entities, grid.tracks, strict=True)):
        actions = []
        state = track[0].before  # Later "before" cells are not read.
        idle = None
        for step, change in enumerate(track, 1):
            if change is idle:  # A shortcut: most rows repeat one where nothing happened.
                continue
            action, after = change.action, change.after
            if action != NONE:
                actions.append(action)
            elif after == state:
                idle = change
                continue
            if action == MOVE or (state != ABSENT and after != ABSENT and after != state):
                moves.append(Move(name, state, after, step))
            if state == ABSENT and after != ABSENT:
                appear.setdefault(step, []).append((position, name, after))
            elif after == ABSENT and state != ABSENT:
                vanish.setdefault(step, []).append((position, name, state))
            state, idle = after, None
        # An input has some DESTROY with no CREATE before it, and no CREATE or MOVE after it.
        if actions and actions[-1] == DESTROY and CREATE not in actions:
            inputs.append(name)
        # An output has some CREATE with no DESTROY or MOVE before it, and no DESTROY after it.
        if actions and actions[0] == CREATE and DESTROY not in actions:
            outputs.append(name)
    return Tuples(inputs, outputs, _conversions(appear, vanish, grid.document.steps), moves)


def _conversions(appear: _Turnover, vanish: _Turnover, steps: int) -> list[Conversion]:
    conversions = []
    for step in sorted({*appear, *vanish}):
        if step in appear and step in vanish:
            created, destroyed = appear[step], vanish[step]
            involved = created + destroyed
        else:
            # A conversion may span two steps, so look for the missing half in the next step.
            same, opposite = (vanish, appear) if step in vanish else (appear, vanish)
            # Quirk of the official script: the last pair of steps is skipped.
            if step + 1 not in opposite or step + 1 in same or step >= steps - 1:
                continue
            half, following = same[step], opposite[step + 1]
            positions = set(map(_position_of, half))
            others = [each for each in following if _position_of(each) not in positions]
            if not others:
                continue
            created, destroyed = (half, others) if same is appear else (others, half)
            involved = half + following
        locations = tuple(sorted(set(map(_location_of, involved))))
        names = tuple(map(_name_of, destroyed)), tuple(map(_name_of, created))
        conversions.append(Conversion(*names, locations, step))
    return conversions


def count_document(gold: LocationGrid, predicted: LocationGrid) -> Counts:
    """Return 1, which counts the paragraph, and then each question's precision and recall."""
    counts = [1.0]
    gold_tuples, predicted_tuples = extract_tuples(gold), extract_tuples(predicted)
    for question, similarity in enumerate(SIMILARITIES):
        counts += precision_recall(similarity, gold_tuples[question], predicted_tuples[question])
    return tuple(counts)


@lru_cache(maxsize=1 << 16)
def normal_form(location: str) -> str:
    return _normal_term(AS_WORDS.get(location, location))


def _normal_term(term: str) -> str:
    first, space, rest = term.lower().partition(" ")
    # Quirk: the whole phrase is stemmed as if it were one word.
    return porter(rest if space and first in _DETERMINERS else term).strip()


@lru_cache(maxsize=1 << 16)
def _location_members(location: str) -> _Members:
    members = AS_WORDS.get(location, location).split(" AND ")
    return tuple(frozenset(map(_normal_term, member.split(" OR "))) for member in members)


@lru_cache(maxsize=1 << 16)
def _participant_members(name: str) -> _Members:
    return tuple(frozenset(aliases(member.replace(" OR ", ";"))) for member in name.split(" AND "))


def _overlap(gold: _Members, predicted: _Members) -> float:
    # Quirk: pairs are counted and members are never merged, so the result can leave 0..1.
    pairs = 0
    for gold_member in gold:
        for predicted_member in predicted:
            pairs += not gold_member.isdisjoint(predicted_member)
    divisor = len(gold) + len(predicted) - pairs
    return pairs / divisor if divisor else 1.0


def _group_similarity(gold: Group, predicted: Group, members: Callable[[str], _Members]) -> float:
    if gold == predicted or set(gold) == set(predicted):
        return 1.0
    return _overlap(sum(map(members, gold), ()), sum(map(members, predicted), ()))


def _participant_similarity(gold: str, predicted: str) -> float:
    if gold == predicted:
        return 1.0
    return _overlap(_participant_members(gold), _participant_members(predicted))


def _location_similarity(gold: str, predicted: str) -> float:
    if gold == predicted:
        return 1.0
    return _overlap(_location_members(gold), _location_members(predicted))


def _conversion_similarity(gold: Conversion, predicted: Conversion) -> float:
    if gold.step != predicted.step:
        return 0.0
    return (
        _group_similarity(gold.locations, predicted.locations, _location_members)
        + _group_similarity(gold.destroyed, predicted.destroyed, _participant_members)
        + _group_similarity(gold.created, predicted.created, _participant_members)
    ) / 3


def _move_similarity(gold: Move, predicted: Move) -> float:
    if gold.step != predicted.step:
        return 0.0
    return (
        _participant_similarity(gold.participant, predicted.participant)
        + _location_similarity(gold.before, predicted.before)
        + _location_similarity(gold.after, predicted.after)
    ) / 3


Similarity = Callable[[Any, Any], float]
# In the order of QUESTIONS: inputs, outputs, conversions, moves.
SIMILARITIES: tuple[Similarity, ...] = (
    _participant_similarity,
    _participant_similarity,
    _conversion_similarity,
    _move_similarity,
)


def precision_recall(
    similarity: Similarity, gold: Sequence[object], predicted: Sequence[object]
) -> tuple[float, float]:
    """Each tuple is credited with its best similarity to one on the other side, and at least 0."""
    if not (gold and predicted):
        return (0.0 if predicted else 1.0), (0.0 if gold else 1.0)
    precision_total, gold_credits = 0.0, [0.0] * len(gold)
    for given in predicted:
        credit = 0.0
        for index, wanted in enumerate(gold):
            value = similarity(wanted, given)
            if value > credit:
                credit = value
            if value > gold_credits[index]:
                gold_credits[index] = value
        precision_total += credit
    precision = precision_total / len(predicted)
    # Quirk: with equally long lists, recall is not computed but copied.
    if len(gold) == len(predicted):
        return precision, precision
    # Plain addition, in order: `sum` rounds differently from Python 3.12 on.
    return precision, reduce(add, gold_credits) / len(gold)


def _scores(means: Sequence[Number]) -> dict[str, Number]:
    precisions, recalls = means[::2], means[1::2]
    overall = [
        (first + second + third + fourth) / 4
        for first, second, third, fourth in (precisions, recalls)
    ]
    scores = {}
    prefixes = ["", *(f"{question}." for question in QUESTIONS)]
    for prefix, (precision, recall) in zip(
        prefixes, [overall, *zip(precisions, recalls, strict=True)], strict=True
    ):
        scores[f"{prefix}precision"] = precision
        scores[f"{prefix}recall"] = recall
        scores[f"{prefix}f1"] = harmonic_mean(precision, recall)
    return scores


def official_fractions(totals: Counts) -> dict[str, float]:
    """The scores from 0 to 1. Quirk: each question's means are rounded before they are combined."""
    return _scores([round(total / totals[0], 3) for total in totals[1:]])


def _formulas(totals: Sequence[Number]) -> dict[str, Number]:
    return _scores([100 * total / totals[0] for total in totals[1:]])


def _percent(fraction: float) -> float:
    """Convert to a percentage that rounds to the digits which the official evaluator prints.

    At a tie such as 0.1945, multiplying by 100 can tip the rounding, so the result is nudged back.
    """
    percent, printed = 100 * fraction, 100 * round(fraction, 3)
    rounds_alike = abs(round(percent, 1) - printed) < 0.05
    return percent if rounds_alike else percent + (printed - percent) * 1e-9


def _report(totals: Counts) -> dict[str, float]:
    return {name: _percent(fraction) for name, fraction in official_fractions(totals).items()}


DOCUMENT = Family(
    name="document",
    count=per_document(count_document),
    formulas=_formulas,
    report=_report,
    title="document level",
    columns=("f1", "precision", "recall"),
    labels=PRF_LABELS,
    key_figures={"f1": "document F1"},
    panels=[
        Panel(
            "Document level",
            rows={question: question for question in QUESTIONS} | {"": "overall"},
            columns={"precision": "precision", "recall": "recall", "f1": "F1"},
        )
    ],
    standard_columns=[ColumnGroup("Document level", "Doc.", PRF_LABELS)],
    definition="Document-level precision (P), recall (R) and F1 cover a process's inputs, "
    "outputs, conversions and moves.",
    references={"everything created": all_created, "no change": no_change},
    derivations=F1_DERIVATION,
)
