"""The document-level metric and each of its habits, on cases worked out by hand."""

import pytest
from helpers import gold_of, grid

from propara_eval import Change, score
from propara_eval.tasks.location.metrics.document import (
    DOCUMENT,
    Conversion,
    Move,
    count_document,
    extract_tuples,
    normal_form,
    official_fractions,
)

INPUTS, OUTPUTS, CONVERSIONS, MOVES = (slice(start, start + 2) for start in (1, 3, 5, 7))


def counts(gold, predicted, question):
    return pytest.approx(count_document(grid(gold), grid(predicted))[question])


@pytest.mark.parametrize(
    ("states", "is_input", "is_output"),
    [
        ("x|y|-", True, False),
        ("-|x|y", False, True),
        ("-|x|-", False, False),
        ("x|-|x", False, False),
        ("x|y|z", False, False),
    ],
)
def test_inputs_and_outputs(states, is_input, is_output):
    tuples = extract_tuples(grid({"a": states}))
    assert (tuples.inputs, tuples.outputs) == (["a"] * is_input, ["a"] * is_output)


def test_moves_read_the_action_and_the_states_but_no_later_before_cell():
    track = (Change("MOVE", "?", "?"), Change("NONE", "x", "x"), Change("MOVE", "ignored", "y"))
    assert extract_tuples(grid({"a": track})).moves == [
        Move("a", "?", "?", 1),
        Move("a", "?", "x", 2),
        Move("a", "x", "y", 3),
    ]


@pytest.mark.parametrize(
    ("tracks", "conversions"),
    [
        ({"a": "x|-", "b": "-|y"}, [Conversion(("a",), ("b",), ("x", "y"), 1)]),
        ({"a": "x|-|-|-", "b": "-|-|y|y"}, [Conversion(("a",), ("b",), ("x", "y"), 1)]),
        ({"a": "x|x|-|-", "b": "-|y|y|y"}, [Conversion(("a",), ("b",), ("x", "y"), 1)]),
        # The last pair of steps is skipped.
        ({"a": "x|-|-", "b": "-|-|y"}, []),
        ({"a": "x|x|-", "b": "-|y|y"}, []),
        # What comes back is left out of the group, but its place counts.
        ({"a": "x|-|z|z", "b": "-|-|y|y"}, [Conversion(("a",), ("b",), ("x", "y", "z"), 1)]),
        ({"a": "x|-|z|z"}, []),
        # Something else vanishes next, so only that step has a tuple.
        (
            {"a": "x|-|-|-", "b": "-|-|y|y", "c": "y|y|-|-"},
            [Conversion(("c",), ("b",), ("y",), 2)],
        ),
    ],
)
def test_conversions(tracks, conversions):
    assert extract_tuples(grid(tracks)).conversions == conversions


def test_pairs_are_counted_so_a_similarity_can_pass_one():
    # {soil, the soil} against {soil}: 2 / (2 + 1 - 2) = 2.
    gold, predicted = {"a": "soil|-", "b": "-|the soil"}, {"a": "soil|-", "b": "-|soil"}
    assert counts(gold, predicted, CONVERSIONS) == (4 / 3, 4 / 3)


def test_a_zero_divisor_scores_one():
    # Four pairs among four members.
    gold, predicted = {"a": "soil|-", "b": "-|the soil"}, {"a": "soils|-", "b": "-|Soil"}
    assert counts(gold, predicted, CONVERSIONS) == (1, 1)


def test_equal_groups_score_one_before_pairs_are_counted():
    # Counting would find 5 pairs among 6 members, and score 5.
    tracks = {"a": "soil|-", "b": "-|the soil", "c": "-|air"}
    assert counts(tracks, tracks, CONVERSIONS) == (1, 1)


@pytest.mark.parametrize(
    ("place", "credit"), [("soil AND air", 1 / 2), ("air OR soil", 1), ("soil and air", 0)]
)
def test_and_separates_members_and_or_separates_terms(place, credit):
    assert counts({"a": "x|soil"}, {"a": f"x|{place}"}, MOVES) == ((2 + credit) / 3,) * 2


def test_aliases_match_across_participants_only_in_their_own_case():
    gold = {"a; b": "x|-", "b": "x|x", "B": "x|x"}
    assert counts(gold, {"a; b": "x|x", "b": "x|-", "B": "x|x"}, INPUTS) == (1, 1)
    assert counts(gold, {"a; b": "x|x", "b": "x|x", "B": "x|-"}, INPUTS) == (0, 0)


def test_recall_is_copied_from_precision_when_the_lists_are_equally_long():
    # Both predictions are closest to a's move (1 and 2/3). True recall would be (1 + 1/3) / 2.
    gold, predicted = {"a": "x|y", "b": "p|q"}, {"a": "x|y", "b": "x|y"}
    assert counts(gold, predicted, MOVES) == (5 / 6, 5 / 6)


def test_a_move_at_another_step_earns_nothing():
    assert counts({"a": "x|y|y"}, {"a": "x|x|y"}, MOVES) == (0, 0)


@pytest.mark.parametrize(
    ("gold", "predicted", "scores"),
    [("x|x", "x|x", (1, 1)), ("x|x", "x|y", (0, 1)), ("x|y", "x|x", (1, 0))],
)
def test_empty_lists(gold, predicted, scores):
    assert counts({"a": gold}, {"a": predicted}, MOVES) == scores


@pytest.mark.parametrize(
    ("location", "normal"),
    [
        ("The Rocks", "rock"),
        ("the other rocks", "other rock"),
        ("rocks and leaves", "rocks and leav"),
        ("theory", "theori"),
        ("the", "the"),
        ("?", "unk"),
        ("-", "null"),
    ],
)
def test_a_location_loses_one_determiner_and_is_stemmed_as_one_word(location, normal):
    assert normal_form(location) == normal


def test_each_question_is_rounded_before_the_mean():
    gold = [
        grid({"a": states}, id) for id, states in zip("123", ["x|y", "x|y", "x|x"], strict=True)
    ]
    scores = score({id: [["x", "x"]] for id in "123"}, gold_of(*gold))
    assert scores["document.moves.recall"] == pytest.approx(33.3)
    assert scores["document.recall"] == pytest.approx(83.325)  # unrounded, 83.333
    assert scores["document.f1"] == pytest.approx(2 * 100 * 83.325 / 183.325)


def test_a_question_mark_is_unknown_only_as_a_whole_cell():
    assert counts({"a": "x|?"}, {"a": "x|? OR soil"}, MOVES) == (2 / 3, 2 / 3)
    assert counts({"a": "x|?"}, {"a": "x|unk OR soil"}, MOVES) == (1, 1)


def test_one_decimal_of_a_percentage_is_what_the_evaluator_prints():
    for thousandths in range(1000):
        totals = (1.0, *[thousandths / 1000, 0.13] * 2, *[0.185, 0.222] * 2)
        printed = f"{official_fractions(totals)['precision']:.3f}"
        assert f"{DOCUMENT.report(totals)['precision']:.1f}" == f"{100 * float(printed):.1f}"
