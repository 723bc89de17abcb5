"""The location task on recipes: each habit worked by hand, its split, and its leak."""

from dataclasses import replace

import pytest
from helpers import SHARED, gold_of, grid, write

from propara_eval import Change, load_gold, score, states_of
from propara_eval.tasks.location import recipe_locations

MEET = "predictions: MeeT recipe {} (test)"


def counts(predicted, gold, family="changes"):
    """Predicted, gold and correct changes, for one track."""
    wanted = replace(gold_of(grid({"egg": gold})), families=("changes", "changes_named"))
    scores = score([grid({"egg": predicted})], wanted)
    return tuple(scores[f"{family}.{count}"] for count in ("predicted", "gold", "correct"))


@pytest.mark.parametrize("location", ["Bowl", "bowls", "the bowl"])
def test_locations_match_as_exact_text(location):
    assert counts(f"-|{location}", "-|bowl") == (1, 1, 0)


def test_unknown_is_a_location_and_the_one_before_is_not_compared():
    assert counts("-|?|pan", "-|?|pan") == (2, 2, 2)
    assert counts("pot|pot|pan", "-|bowl|pan") == (1, 2, 1)
    assert counts("-|pan|-", "-|pan|pan") == (2, 1, 1)


def test_each_row_stands_alone_and_its_action_is_not_read():
    stays = (Change("CREATE", "-", "pan"), Change("MOVE", "pan", "pan"))
    assert counts(stays, "-|pan|pan") == (1, 1, 1)
    jumps = (Change("NONE", "-", "-"), Change("NONE", "pan", "pan"))
    assert counts(jumps, "-|-|pan") == (0, 1, 0)


def test_the_named_variant_drops_only_changes_from_absent_to_unknown():
    assert counts("-|?|pan|?|-", "-|?|pan|?|?", "changes_named") == (3, 2, 2)
    assert counts("pan|?", "-|?", "changes_named") == (1, 0, 0)


def test_how_a_recipe_becomes_gold():
    recipe = {
        "id": "r",
        "ingredient_list": ["sea_salt", "egg", "sea_salt", "dropped"],
        "text": {str(step): ["mix"] for step in range(4)},
        "verb": {},
        "ingredients": {"0": [1, 2], "1": [0, 1], "2": [1], "3": [0]},
        "events": {"1": {"location": ["pan", "oven"]}, "2": {}, "3": {"location": ["unknown"]}},
    }
    made = recipe_locations._grid(recipe, {"sea salt", "egg"})
    assert made.document.entities == ("sea salt", "egg")
    assert list(map(states_of, made.tracks)) == [
        ("-", "-", "pan", "pan", "?"),  # The second "sea salt", in step 1, is ignored.
        ("-", "?", "pan", "pan", "pan"),
    ]


@pytest.mark.parametrize(
    ("split", "sizes"),
    [("train", (693, 6_089, 10_585)), ("dev", (86, 756, 1_268)), ("test", (87, 737, 1_280))],
)
def test_the_splits(real_data, split, sizes):
    gold = load_gold("recipe-locations", split)
    tracks = sum(len(document.entities) for document in gold.documents)
    assert (len(gold.grids), tracks, score(gold.grids, gold)["changes.gold"]) == sizes
    answer = SHARED / "parity/recipe-locations-split.tsv"
    if answer.exists():  # Only the maintainers have this list.
        rows = [line.split("\t") for line in answer.read_text().splitlines()]
        assert {d.id for d in gold.documents} == {id for id, part in rows if part == split}


def test_meets_files_are_scored_as_published(published, cli, workdir):
    joined = score(published(MEET.format("states")), "recipe-locations")
    assert [joined[f"changes.{n}"] for n in ("predicted", "gold", "correct")] == [1355, 1280, 870]
    alone = score(published(MEET.format("locations")), "recipe-locations")
    assert (alone["changes.correct"], len(alone.notices)) == (932, 1)
    write("edited", published(MEET.format("states")).read_text().replace("EXIST", "OUTSIDE", 1))
    assert "Join the two" in cli("score", "edited", "--gold", "recipe-locations").err
    other = cli(
        "score", published(MEET.format("states")), "--gold", "recipe-locations", "--split", "dev"
    )
    assert "it is for recipe-locations test" in other.err


@pytest.mark.slow
def test_a_sentence_file_and_an_exported_gold_give_the_same_scores(published, cli, home, workdir):
    gold, meet = ("--gold", "recipe-locations"), published(MEET.format("states"))
    expected = cli("score", meet, *gold, "--json").json
    assert cli("convert", meet, *gold, "--to", "sentence", "-o", "five.tsv").code == 0
    assert cli("score", "five.tsv", *gold, "--json").json == expected
    assert cli("data", "export", "recipe-locations", "--split", "test", "-o", "copy").code == 0
    assert cli("data", "add", "mine", "copy").code == 0
    assert (
        cli("score", "five.tsv", "--gold", "mine", "--json").json["changes"] == expected["changes"]
    )
    assert len(cli("explain", "five.tsv", *gold, "--json").json["documents"]) == 87


@pytest.mark.slow
def test_training_on_the_other_split_of_the_recipes_is_caught(
    published, recipes_predictions, cli, workdir
):
    cases = [
        (published(MEET.format("states")), "recipe-locations", "recipes"),
        (recipes_predictions, "recipes", "recipe-locations"),
    ]
    for path, gold, train in cases:
        added = cli("results", "add", path, "--name", "leak", "--gold", gold, "--train", train)
        assert "of the tested documents are in its training data" in added.err


@pytest.mark.slow
def test_the_baselines_on_dev(real_data, cli, workdir):
    options = ("--gold", "recipe-locations", "--split", "dev", "--json")
    words, rules, logreg = cli("run", "--predictor", "word-list", "rules", "logreg", *options).json
    assert [words["changes"][n] for n in ("predicted", "correct")] == [1_321, 606]
    assert rules["changes"]["f1"] > 30
    assert logreg["changes"]["f1"] > 60
