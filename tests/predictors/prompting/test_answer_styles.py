"""A right answer earns its score however it is worded."""

import json
import os
from collections import Counter
from random import Random

import pytest
from propara_eval.predictors.prompting.presets import SCAFFOLDS
from support.loopback import choice, completion, is_follow_up, limit_of, question_in
from support.prompting import right_model, stored_predictions

from propara_eval import load_gold, score
from propara_eval.questions.chat import Reply
from propara_eval.runs.protocol import Context

pytestmark = pytest.mark.slow

MARKS = ("-", "?", "unknown", "not_exist")


def figures(gold, scaffold_name, rewrite):
    """The scores of the right replies, after `rewrite(text, question)`."""
    prompter = SCAFFOLDS[scaffold_name](model="any")
    prompter.prepare(Context(*gold.benchmark))
    scaffold, tracks = prompter.reader, {}
    for grid in gold.grids:
        questions = scaffold.questions(grid.document)
        replies = {q: [Reply(rewrite(scaffold.right_reply(q, grid), q))] for q in questions}
        tracks[grid.document.id] = scaffold.tracks(grid.document, replies, Counter(), set())
    scores = score(tracks, gold)
    names = [f"{family.name}.{name}" for family in scores.families for name in family.columns]
    return {name: scores[name] for name in names}


def dressed(text, question):
    if question.kind == "grid":
        rows = json.loads(text).items()
        return json.dumps({
            name: [f"The {c}." if isinstance(c, str) and c not in MARKS else c for c in cells]
            for name, cells in rows
        })  # fmt: skip
    takes_an_article = question.kind in ("location", "changes") and text not in (*MARKS, "none")
    lines = [f"The {line}" if takes_an_article else line.title() for line in text.splitlines()]
    return "\n".join(f"{line}." for line in lines)


@pytest.mark.parametrize(
    ("name", "scaffold"),
    [
        *((name, "grid") for name in ("propara", "recipe-locations", "recipes")),
        *((name, "direct") for name in ("propara", "recipe-locations", "recipes")),
        *((name, "direct") for name in ("openpi", "openpi-c")),
    ],
)
def test_articles_capitals_and_full_stops_cost_nothing(name, scaffold, real_data):
    gold = load_gold(name, "dev")
    terse = figures(gold, scaffold, lambda text, question: text)
    assert figures(gold, scaffold, dressed) == pytest.approx(terse, abs=0.1)
    assert next(iter(terse.values())) > 95


def terse(body, answer):
    return choice(answer)


def chatty(body, answer):
    """It is sure to give the bare answer only when it is asked again."""
    wrappers = ["%s", "I'd go with %s here.", "Sure!\n\n%s", "%s\n\nI hope this helps!"]
    return choice(answer if is_follow_up(body) else Random(str(body)).choice(wrappers) % answer)


def thinking(body, answer):
    tokens = Random(str(body["messages"])).choice([100, 100, 1500, 6000])
    if limit_of(body) <= tokens:
        return choice("<think>Answer: nothing", "length")
    return choice(f"<think>Answer: nothing</think>{answer}")


def running_on(body, answer):
    made_up = {"Where is": "moon", "Which label": "MOVE", "Does this": "yes", "What": "nothing"}
    more = next((text for start, text in made_up.items() if start in question_in(body)), "none")
    return choice(f"{answer}\n\nQuestion: and after the next step?\nAnswer: {more}")


@pytest.mark.parametrize(
    ("name", "scaffold"),
    [
        *((name, "grid") for name in ("propara", "recipe-locations", "recipes")),
        *((name, "direct") for name in ("propara", "recipe-locations", "recipes")),
        *((name, scaffold) for name in ("openpi", "boxes") for scaffold in ("direct", "cot")),
        ("propara", "cot"),
    ],
)
def test_a_right_models_style_costs_nothing(name, scaffold, real_data, server, run, workdir):
    model = right_model(load_gold(name, "dev"))
    limit = int(os.environ.get("STYLE_DOCUMENTS", 20 if scaffold == "grid" else 2))
    for number, style in enumerate([terse, chatty, thinking, running_on]):
        server.fault = lambda body, style=style: completion(style(body, model(body, 0)))
        result = run(f"llm-{scaffold}", "--model", style.__name__, gold=name, limit=limit)
        assert result.json["usage"]["unanswered_cells"] == 0
        assert stored_predictions(workdir / str(number)) == stored_predictions(workdir / "0")
        server.bodies.clear()
