"""What is asked, and how little is lost between a right answer and its score."""

import hashlib
import json
import shutil
from collections import Counter
from dataclasses import replace

import pytest
from helpers import code_block
from propara_eval.predictors.prompting import presets
from propara_eval.predictors.prompting.examples import choose_examples
from propara_eval.predictors.prompting.scaffolds import StepByStep
from propara_eval.predictors.prompting.whole_grid import WholeGrid
from support.loopback import Oracle, choice, completion, sentences_in
from support.prompting import SCAFFOLDS

from propara_eval import load_gold, score
from propara_eval.core.gold import Conventions
from propara_eval.questions import templates
from propara_eval.questions.chat import Reply
from propara_eval.questions.templates import Templates
from propara_eval.runs.protocol import Context
from propara_eval.tasks.location.prompting import PROMPTING, TEMPLATES

PACKAGED = Templates.packaged(TEMPLATES, Conventions())


def text_of(body):
    return "\n".join(message["content"] for message in body["messages"])


@pytest.mark.slow
@pytest.mark.parametrize("scaffold", SCAFFOLDS)
def test_gold_answers_score_at_least_95_on_propara(scaffold, real_data, server, run):
    server.model = Oracle(load_gold("propara", "dev"))
    # The other three make their grids as `direct` does, so a part of dev is enough.
    limit, requests = {"direct": (43, 2408), "grid": (43, 43)}.get(scaffold, (12, 776))
    result = run(f"gpt4o-{scaffold}", gold="propara", limit=limit).json
    assert result["document"]["f1"] >= 95
    assert result["usage"]["unparsed"] == result["usage"]["unanswered_cells"] == 0
    assert len(server.bodies) == requests


@pytest.mark.parametrize(("scaffold", "members"), [("direct", []), ("cot", ["reasoning"])])
def test_structured_asks_under_a_schema(scaffold, members, server, run, predictions, record):
    oracle = server.model = Oracle(load_gold("sample", "dev"))
    run(f"gpt4o-{scaffold}")
    assert not any("response_format" in body for body in server.bodies)

    def in_the_schema(body, seed):
        schema = body["response_format"]["json_schema"]["schema"]
        assert schema["required"] == [*members, "answer"]
        answer = oracle(body, seed).rpartition("** ")[2]
        if choices := schema["properties"]["answer"].get("enum"):
            answer = choices[choices.index(answer.upper())]
        return json.dumps(dict.fromkeys(members, "Answer: MOVE") | {"answer": answer})

    server.model = in_the_schema
    assert run(f"gpt4o-{scaffold}", "--set", "structured=true").json["usage"]["from_cache"] == 0
    assert predictions(1) == predictions(0)
    assert "structured=True" in record(1)["name"]
    assert record(1)["provenance"]["reader_version"] == 4


def test_the_scaffold_in_the_manual_runs(server, run, workdir, cli, monkeypatch):
    (workdir / "hindsight.py").write_text(code_block("python", "class Hindsight"))
    monkeypatch.syspath_prepend(workdir)
    server.model = lambda body, seed: "pond" if "Where" in text_of(body) else "EXIST"
    result = run("hindsight:Hindsight", "--model", "any", limit=1)
    assert result.json["usage"]["unparsed"] == 0
    last_step = load_gold("sample", "dev").documents[0].sentences[-1]
    assert [last_step in text_of(body) for body in server.bodies] == [True] * 48
    lines = map(json.loads, cli("replies", "0", "--json").out.splitlines())
    assert {line["parsed"] for line in lines} == {"EXIST", "pond"}


@pytest.mark.parametrize("scaffold", SCAFFOLDS)
def test_gold_answers_are_perfect_on_recipes(scaffold, server, run):
    server.model = Oracle(load_gold("sample-recipes", "dev"))
    assert run(f"gpt4o-mini-{scaffold}", gold="sample-recipes").json["recipes"]["f1"] == 100


@pytest.mark.parametrize(
    ("scaffold", "temperature", "n"),
    [("direct", 0, None), ("cot", 0.2, None), ("selfcons", 0.7, 8), ("fewshot", 0, None)],
)
def test_the_papers_questions_and_sampling(scaffold, temperature, n, server, run):
    run(f"llm-{scaffold}", "--model", "any", limit=1)
    document = load_gold("sample", "dev").documents[0]
    assert {(body["temperature"], body.get("n")) for body in server.bodies} == {(temperature, n)}
    steps = Counter(len(sentences_in(body)) for body in server.bodies)
    assert steps == dict.fromkeys(range(1, document.steps + 1), 2 * len(document.entities))
    for body in server.bodies:
        step = len(sentences_in(body))
        assert f"step [{step}]" in body["messages"][-1]["content"]
        assert not any(later in text_of(body) for later in document.sentences[step:])
        assert text_of(body).count("Worked example") == (2 if scaffold == "fewshot" else 0)


@pytest.mark.parametrize(
    ("scaffold", "released"),
    {"direct": "9bad275ee467", "cot": "5f21ee893edc", "selfcons": "5f21ee893edc",
     "fewshot": "6844ebe9395e"}.items(),
)  # fmt: skip
def test_the_papers_scaffolds_keep_their_released_wording(scaffold, released):
    gold, prompter = load_gold("sample", "dev"), presets.SCAFFOLDS[scaffold](model="any")
    prompter.prepare(Context(*gold.benchmark))
    prompter.fit(load_gold("sample", "train"), None)
    asked = [p.messages for document in gold.documents for p in prompter.ask(document).values()]
    assert hashlib.sha256(json.dumps(asked).encode()).hexdigest().startswith(released)


@pytest.mark.parametrize("kind", [StepByStep, WholeGrid])
def test_an_example_is_never_from_the_document_asked_about(kind):
    train = load_gold("sample", "train")
    examples = choose_examples(train, PROMPTING, shown=2, seed=0)
    scaffold = kind("location", PACKAGED, examples=examples)
    for own in train.documents:
        first = scaffold.prompt(scaffold.questions(own)[0])
        assert first.system.count("Worked example") == 2
        assert own.sentences[1] not in first.system
    assert examples.short[0].label != examples.short[1].label
    assert examples != choose_examples(train, PROMPTING, shown=2, seed=1)


@pytest.mark.parametrize(
    ("gold", "scaffold"),
    [
        *(("sample", scaffold) for scaffold in SCAFFOLDS),
        ("sample-recipes", "grid"),
        ("sample-openpi", "direct"),
    ],
)
def test_examples_come_first_and_from_train(gold, scaffold, server, run):
    server.model = Oracle(load_gold(gold, "dev"))
    assert run(f"gpt4o-{scaffold}", "--set", "examples=3", gold=gold).code == 0
    (opening,) = {body["messages"][0]["content"].partition("work on:")[0] for body in server.bodies}
    assert opening.count("Worked example") == 3
    shown = [d for d in load_gold(gold, "train").documents if f"] {d.sentences[0]}" in opening]
    assert len(shown) == 3
    if scaffold == "grid" or gold == "sample-openpi":
        assert all(sentence in opening for d in shown for sentence in d.sentences)


@pytest.mark.parametrize("kind", [StepByStep, WholeGrid])
@pytest.mark.parametrize("name", ["sample", "sample-recipes"])
def test_training_answers_read_back_as_gold(kind, name):
    gold = load_gold(name, "train")
    scaffold, tracks = kind(gold.task, PACKAGED), {}
    for grid in gold.grids:
        questions = scaffold.questions(grid.document)
        replies = {each: [Reply(scaffold.right_reply(each, grid))] for each in questions}
        tracks[grid.document.id] = scaffold.tracks(grid.document, replies, Counter(), set())
    scores = score(tracks, gold).to_dict()
    assert (scores.get("recipes") or scores["document"])["f1"] >= 95


def test_grid_keeps_entities_of_one_name_apart():
    document = replace(load_gold("sample-recipes", "dev").documents[0], entities=("salt", "salt"))
    scaffold = WholeGrid("presence", PACKAGED)
    (question,) = scaffold.questions(document)
    schema = json.loads(scaffold.prompt(question).schema)
    assert schema["required"] == ["salt", "salt (2)"]
    assert schema["properties"]["salt"]["minItems"] == document.steps
    counts, unanswered = Counter(), set()
    reply = Reply(json.dumps({"salt (2)": [1] * document.steps, "salt": [1]}))
    tracks = scaffold.tracks(document, {question: [reply]}, counts, unanswered)
    # A list of the wrong length cannot be matched to the steps.
    assert tracks == [(False,) * document.steps, (True,) * document.steps]
    assert counts["wrong_lengths"] == 1
    assert unanswered == {(0, step) for step in range(1, document.steps + 1)}
    assert not scaffold.is_usable(question, reply)


@pytest.mark.parametrize("scaffold", ["direct", "grid"])
@pytest.mark.parametrize(
    ("given", "counted"),
    [
        (choice(None, refusal="MOVE"), ["refused"]),
        (choice("MOVE", "content_filter"), ["refused"]),
        (choice(None, "length"), ["truncated", "unparsed"]),
        (choice("<think>Answer: MOVE"), ["unparsed"]),
    ],
)
def test_useless_replies_are_counted(scaffold, given, counted, server, run):
    server.fault = lambda body: completion(given)
    usage = run(f"gpt4o-{scaffold}", "--set", "keep_going=true", limit=1).json["usage"]
    for name in ("refused", "truncated", "unparsed"):
        assert usage[name] == (usage["replies"] if name in counted else 0)
    assert usage["unanswered_percent"] == 100


def test_a_folder_replaces_the_templates_that_it_holds(server, run, record, workdir):
    (workdir / "mine").mkdir()
    (workdir / "mine/reply.txt").write_text("Be brief at step {{ step }}.\n")
    run("gpt4o-direct", limit=1)
    server.bodies.clear()
    assert run("gpt4o-direct", "--prompts", "mine", limit=1).code == 0
    assert "Be brief at step 1." in text_of(server.bodies[0])
    assert record(0)["provenance"]["prompt_hash"] != record(1)["provenance"]["prompt_hash"]


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("stat.txt", b"x", "The nearest is 'state.txt'"),
        ("state.txt", b"{{ participant }}", "'participant' is undefined"),
        ("state.txt", b"{% if", "Write it in Jinja"),
        ("state.txt", b"\xff\xfe", "not UTF-8"),
        ("system.txt", b"", "The state prompt leaves out the paragraph"),
        ("location.txt", b"Where is it?", "The location prompt leaves out the entity"),
        ("notes.md", b"x", "holds no template"),
    ],
)
def test_bad_templates_stop_the_run_before_any_request(name, content, said, server, run, workdir):
    (workdir / name).write_bytes(content)
    result = run("gpt4o-direct", "--prompts", workdir)
    assert (result.code, server.bodies) == (2, [])
    assert said in result.err


def test_a_template_for_base_models_leaves_the_chat_prompts_hash_alone(workdir, monkeypatch):
    shutil.copytree(templates.files("propara_eval.prompts") / "grids", workdir / "grids")
    (workdir / "grids/plain-another.txt").write_text("A new prompt.")
    monkeypatch.setattr(templates, "files", lambda package: workdir)
    assert Templates.packaged(TEMPLATES, Conventions()).hash == PACKAGED.hash


def test_ingredients_of_one_name_are_asked_about_apart(server, run, workdir):
    recipe = {"id": "1", "sentences": ["Add pepper.", "Top with pepper."]}
    recipe |= {"ingredients": ["pepper", "pepper"], "gold": [[1, 0], [0, 1]]}
    (workdir / "dev.jsonl").write_text(json.dumps(recipe))
    server.model = Oracle(load_gold(workdir / "dev.jsonl", "dev"))
    assert run("gpt4o-direct", gold="dev.jsonl").json["recipes"]["f1"] == 100
