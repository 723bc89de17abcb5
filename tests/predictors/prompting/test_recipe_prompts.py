"""Prompting on the recipes' locations."""

import pytest
from propara_eval.predictors.prompting import Question, Scaffold
from support.loopback import Oracle

from propara_eval import Document, load_gold
from propara_eval.questions.chat import Reply


@pytest.mark.slow
@pytest.mark.parametrize("scaffold", ["direct", "grid"])
def test_prompts_for_recipes_state_their_conventions(real_data, server, run, scaffold):
    server.model = Oracle(load_gold("recipe-locations", "dev"))
    assert run(f"gpt4o-{scaffold}", gold="recipe-locations").json["changes"]["f1"] == 100
    assert all("never destroyed" in body["messages"][0]["content"] for body in server.bodies)
    assert not any("from the text" in str(body["messages"]) for body in server.bodies)


@pytest.mark.parametrize(
    ("text", "word"),
    [
        ("The Bowl.", "bowl"),
        ("in a large mixing bowl", "bowl"),
        ("bowl of a stand mixer", "bowl"),
        ("9x13-inch baking dish", "dish"),
        ("under the broiler", "broiler"),
        ("baking sheet lined with paper", "sheet"),
        ("bowl containing flour", "bowl"),
        ("pan set over medium heat", "pan"),
        ("in the oven, on a sheet", "oven"),
        ("bowl next to the stove", "bowl"),
        ("the bottom of the pan", "pan"),
        ("Glasses", "glass"),
        ("not_exist", "-"),
        ("bowl and pan", None),
    ],
)
def test_a_recipes_location_is_one_word(text, word):
    question = Question(Document("1", ("Mix.",), ("egg",)), "location", 0, 1)
    assert Scaffold("location", families=["changes"]).read(question, Reply(text)) == word
