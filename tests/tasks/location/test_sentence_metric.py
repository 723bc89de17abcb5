"""The sentence-level metric and the official protocol's habits, on cases worked out by hand."""

import pytest
from helpers import gold_of, grid, write

from propara_eval import Change, InputError, score
from propara_eval.tasks.location.datasets import read_annotations, rename, serving_alias
from propara_eval.tasks.location.grids import Event
from propara_eval.tasks.location.metrics.sentence import place_matches


def questions(gold, predicted):
    """Each question's (tp, fp, tn, fn), where it counts anything."""
    found = score([grid(predicted)], gold_of(grid(gold))).to_dict()["sentence_grid"]["questions"]
    return {name: tuple(own.values()) for name, own in found.items() if any(own.values())}


def test_every_question_on_one_track():
    assert questions({"a": "-|nest|air|sea|-"}, {"a": "-|nest|nest|lake|lake"}) == {
        "q1": (1, 0, 0, 0), "q2": (1, 0, 0, 0), "q3": (1, 0, 0, 0),
        "q4": (0, 0, 0, 1), "q5": (0, 0, 0, 1), "q6": (0, 1, 0, 0),
        "q7": (1, 0, 0, 0), "q8": (1, 0, 2, 1), "q9": (1, 1, 0, 0), "q10": (0, 2, 0, 0),
    }  # fmt: skip


def test_micro_has_fixed_weights_and_q8_is_an_f1():
    scores = score([grid({"a": "-|nest|nest|lake|lake"})], gold_of(grid({"a": "-|nest|air|sea|-"})))
    cats = (200 / 3, (100 + 0 + 200 / 3) / 3, (100 + 0 + 50 + 0) / 4)
    wanted = {
        "macro": sum(cats) / 3,
        "micro": (750 * cats[0] + 601 * cats[1] + 823 * cats[2]) / 2174,
        "micro_cat12": (750 * cats[0] + 601 * cats[1]) / 1351,
        "events.move.cat2": 200 / 3,
    }
    assert {name: scores[f"sentence_grid.{name}"] for name in wanted} == pytest.approx(wanted)


def test_unknown_gold_is_not_asked_and_an_idle_participant_is_not_counted():
    found = questions({"a": "?|x", "idle": "x|x"}, {"a": "y|?", "idle": "x|-"})
    assert "q9" not in found
    assert (found["q10"], found["q4"]) == ((0, 0, 0, 1), (0, 0, 1, 0))


def test_each_rows_own_locations_are_read_and_never_its_action():
    track = (Change("MOVE", "x", "x"), Change("NONE", "y", "y"))
    assert questions({"a": "x|y|y"}, {"a": track})["q7"] == (0, 0, 0, 1)


def test_a_second_life_cannot_be_expressed():
    found = questions({"a": "x|-|x"}, {"a": "x|-|x"})
    assert (found["q1"], found["q4"]) == ((0, 0, 0, 1), (0, 0, 0, 1))


@pytest.mark.parametrize(
    ("gold", "predicted", "matches"),
    [
        ('the "deep" Oceans', "deep ocean", True),
        ("deep blue ocean", "deep ocean", False),
        ("ocean", "the ocean", False),
        ("ocean", '""', False),
        ("organism", "organ", True),  # Snowball 3 keeps these apart.
    ],
)
def test_a_place_matches_a_run_of_the_golds_stems(gold, predicted, matches):
    assert place_matches(gold, predicted) is matches


@pytest.mark.parametrize(
    ("cell", "names"),
    [
        ("Rock", ("rock",)),
        ("rocks", ("rock", "sock")),
        ("red giant star", ("star",)),
        ("red giant star; rocks", ("star", "rock", "sock")),
        ("rocks; red giant star", ("rock", "sock")),  # The list is skipped after a near match.
        ("rock; red giant star", ("rock", "star")),
        ("something else", ()),
    ],
)
def test_renaming_to_the_vocabulary(cell, names):
    assert rename(cell, ("rock", "sock", "star")) == names


@pytest.mark.parametrize(
    ("name", "participants", "served"),
    [
        ("rock", ["Rock; stone", "rocks"], (0, "Rock")),
        ("live thing", ["living-things", "live think"], (0, "living-things")),
        ("enyzme", ["water", "enzyme"], (1, "enzyme")),
        ("rock", ["rock", "a; rock"], (1, "rock")),
        ("rock", ["water"], None),
    ],
)
def test_a_name_is_served_by_alias_then_stems_then_spelling(name, participants, served):
    assert serving_alias(name, participants) == served


@pytest.fixture
def annotated():
    gold = grid({"seeds; grain": "sack|soil|soil"})
    events = "header\n1\t1\ttext\tseeds;grain\tmove\tsack\tsoil; field\n\t\t\n\n"
    vocabulary = "1\t1\tseed\tbefore\n1\t1\tgrain\tbefore\n"
    return gold_of(gold, annotations=read_annotations(events, vocabulary, [gold.document]))


def test_a_row_yields_every_combination_and_an_empty_list_is_an_annotator(annotated):
    first, second = annotated.annotations["1"].annotators
    assert first == tuple(
        Event(1, name, "MOVE", "sack", to) for name in ("seed", "grain") for to in ("soil", "field")
    )
    assert second == ()
    q7 = score(annotated.grids, annotated).to_dict()["sentence_annotators"]["questions"]["q7"]
    assert q7 == {"tp": 2, "fp": 2, "tn": 0, "fn": 0}


def test_a_sentence_track_may_stop_after_its_last_gold_event(annotated, tmp_path):
    rows = [
        [1, 1, "seed", "sack", "soil"],
        [1, 2, "seed", "soil", "soil"],
        [1, 1, "grain", "sack", "soil"],
    ]
    scores = score(write(tmp_path / "short.tsv", rows), annotated)
    assert scores["sentence_annotators.questions.q8.tn"] == 1  # Padding would make it 2.
    assert list(scores.to_dict()) == [
        "signature",
        "documents",
        "predicts_locations",
        "sentence_annotators",
    ]
    assert "stops early" in scores.notices[0]
    with pytest.raises(InputError, match="'grain' of paragraph 1 is missing"):
        score(write(tmp_path / "partial.tsv", rows[:2]), annotated)


def test_a_system_without_places_gets_dashes():
    scores = score([grid({"a": "loc0|loc1"})], gold_of(grid({"a": "x|y"})))
    shown = {name: scores.attempted(f"sentence_grid.{name}") for name in ("cat1", "cat3", "micro")}
    assert shown == {"cat1": 100, "cat3": None, "micro": None}
