"""A right answer earns its score however it is dressed, and an unusable reply earns nothing."""

import json
import re
from collections import Counter

import pytest
from propara_eval.predictors.prompting.chat import Reply
from propara_eval.predictors.prompting.presets import SCAFFOLDS

from propara_eval import load_gold, score

from .loopback import Oracle

pytestmark = pytest.mark.slow

MARKS = ("-", "?", "unknown", "not_exist")
APOLOGY = "I'm sorry, I can't help with that."


def figures(gold, scaffold_name, rewrite):
    """The scores of the right replies, after `rewrite(text, question)`."""
    prompter = SCAFFOLDS[scaffold_name](model="any")
    prompter.set_task(gold.task)
    prompter.set_families(gold.families)
    scaffold, tracks = prompter.reader, {}
    for grid in gold.grids:
        questions = scaffold.questions(grid.document)
        replies = {q: [Reply(rewrite(scaffold.right_reply(q, grid), q))] for q in questions}
        tracks[grid.document.id] = scaffold.tracks(grid.document, replies, Counter(), grid)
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


WRONG = {
    "presence": lambda right: "no" if right == "yes" else "yes",
    "location": lambda right: "moon",
    "state": lambda right: "MOVE" if right == "EXIST" else "EXIST",
    "changes": lambda right: "hue of moon was pale before and mauve afterwards",
}


@pytest.mark.parametrize("every", [1, 2, 3])
@pytest.mark.parametrize("name", ["sample", "sample-recipes", "sample-openpi"])
def test_an_unusable_reply_never_beats_a_wrong_one(name, every):
    def spoilt(spoil):
        def rewrite(text, question):
            is_spoilt = (question.step + question.position) % every == 0
            return spoil(text, question.kind) if is_spoilt else text

        return figures(load_gold(name, "train"), "direct", rewrite)

    wrong, unusable = spoilt(lambda text, kind: WRONG[kind](text)), spoilt(lambda *_: APOLOGY)
    assert all((unusable[metric] or 0) <= (wrong[metric] or 0) + 1e-3 for metric in wrong)


@pytest.mark.parametrize("scaffold", ["direct", "grid"])
def test_a_model_gains_nothing_by_refusing_where_the_answer_is_no(scaffold, server, run):
    oracle = Oracle(load_gold("sample-recipes", "dev"))
    server.model = lambda body, seed: re.sub(r"^No$|\b0\b", '"Hm?"', oracle(body, seed))
    scores = run(f"gpt4o-{scaffold}", "--set", "keep_going=true", gold="sample-recipes").json
    assert scores["recipes"]["recall"] == 100
    assert scores["recipes"]["accuracy"] == scores["recipes"]["precision"] < 100
