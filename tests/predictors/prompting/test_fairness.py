"""A right answer earns its score however it is given, and a missing one claims nothing."""

import json
import os
from collections import Counter
from random import Random

import pytest
from propara_eval.predictors.prompting.chat import Reply
from propara_eval.predictors.prompting.presets import SCAFFOLDS

from propara_eval import load_gold, score

from .loopback import Oracle, choice, completion, is_follow_up, limit_of, question_in
from .test_boxes_prompts import always_right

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


def right_model(gold):
    return always_right if gold.task == "boxes" else Oracle(gold)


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


def stored_predictions(folder):
    (path,) = folder.glob("predictions.*")
    return path.read_text()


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


def test_reasoning_that_grows_with_the_text_is_never_cut_short(cli, server, run):
    cli("data", "generate", "boxes", "--out", "long", "--documents", 1, "--operations", 70)

    def reason(body):
        needed = 20 * len(body["messages"][0]["content"].splitlines())
        return completion(choice("Reasoning:", "length")) if limit_of(body) < needed else None

    server.model, server.fault = always_right, reason
    scores = run("llm-cot", "--model", "any", gold="long").json
    assert (scores["boxes"]["accuracy"], scores["usage"]["asked_again"] > 10) == (100, True)


@pytest.mark.parametrize("scaffold", ["direct", "grid"])
def test_a_limit_that_the_user_sets_stays(scaffold, server, run):
    server.fault = lambda body: completion(choice("<think>", "length"))
    usage = run(f"gpt4o-{scaffold}", "--set", "max_tokens=1024", "keep_going=true").json["usage"]
    assert {limit_of(body) for body in server.bodies} == {1024}
    assert (usage["asked_again"], usage["unanswered_percent"]) == (0, 100)


def test_one_follow_up_shows_the_model_its_reply(server, run):
    server.model = lambda body, seed: f"<think>Hm.</think>{APOLOGY}"
    assert run("gpt4o-grid", "--set", "keep_going=true", limit=1).json["usage"]["unparsed"] == 1
    first, second = (body["messages"] for body in server.bodies)
    assert second[:-1] == [*first, {"role": "assistant", "content": APOLOGY}]


def test_ingredients_of_one_name_are_asked_about_apart(server, run, workdir):
    recipe = {"id": "1", "sentences": ["Add pepper.", "Top with pepper."]}
    recipe |= {"ingredients": ["pepper", "pepper"], "gold": [[1, 0], [0, 1]]}
    (workdir / "dev.jsonl").write_text(json.dumps(recipe))
    server.model = Oracle(load_gold(workdir / "dev.jsonl", "dev"))
    assert run("gpt4o-direct", gold="dev.jsonl").json["recipes"]["f1"] == 100


def test_per_entity_is_refused_where_it_would_do_nothing(server, run):
    result = run("gpt4o-direct", "--set", "per_entity=true")
    assert (result.code, server.bodies) == (2, [])
    assert "per_entity" in result.err


def relabelled(line, random):
    row = json.loads(line)
    others = {"states": ["attic", "?", "-"], "gold": [0, 1], "contents": [[], ["cup"]]}
    for field in others.keys() & row.keys():
        row[field] = [random.choices(others[field], k=len(track)) for track in row[field]]
    if "answers" in row:
        row["answers"] = ["hue of moon was pale before and mauve afterwards"]
    row.pop("combined", None)
    return json.dumps(row) + "\n"


@pytest.mark.parametrize("seed", range(int(os.environ.get("LABEL_SEEDS", 12))))
def test_the_labels_tested_change_no_prompt_and_no_prediction(seed, cli, server, run, workdir):
    """The model sees only its prompt, and some of its replies are useless."""
    random = Random(seed)
    name = ["sample", "sample-recipes", "sample-openpi", "boxes"][seed % 4]
    is_a_grid = name in ("sample", "sample-recipes")
    scaffold = random.choice(["direct", "cot", "fewshot", *["grid", "selfcons"] * is_a_grid])
    settings = [f"examples={random.randint(0, 3)}", "keep_going=true"]
    settings += ["samples=2"] * (scaffold == "selfcons")
    model, seen = right_model(load_gold(name, "dev")), []
    useless = [choice("Hm?"), choice("So", "length"), choice(None, refusal="No.")]
    server.fault = lambda body: completion(
        *Random(str(body)).choices([choice(model(body, 0)), *useless], k=body.get("n", 1))
    )
    cli("data", "export", name, "-o", "data")
    for number in range(2):
        server.bodies.clear()
        result = run(f"gpt4o-{scaffold}", "--set", *settings, f"cache={number}.db", gold="data")
        assert result.code == 0, result.err
        asked = sorted(map(json.dumps, server.bodies))
        seen.append((asked, stored_predictions(workdir / str(number))))
        lines = (dev := workdir / "data/dev.jsonl").read_text().splitlines()
        dev.write_text("".join(relabelled(line, random) for line in lines))
    assert seen[0] == seen[1]
