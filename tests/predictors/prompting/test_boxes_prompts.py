"""Prompting on the boxes task. The server works its answers out from the prompt alone."""

import json
import re
from pathlib import Path
from random import Random

import pytest
from support.boxes import (
    always_right,
    authors_lines,
    interpret,
    phrase,
    random_settings,
    subsample,
    write_lines,
)
from support.loopback import choice, completion

from propara_eval import Document, score
from propara_eval.questions.chat import Reply
from propara_eval.questions.kinds import Question
from propara_eval.runs import harness
from propara_eval.tasks.boxes.prompting import read_state


@pytest.mark.parametrize("per_entity", [False, True])
@pytest.mark.parametrize("scaffold", ["direct", "cot", "selfcons", "fewshot"])
def test_a_server_that_is_always_right_scores_100(server, run, replies, scaffold, per_entity):
    server.model = always_right
    settings = ("--set", f"per_entity={per_entity}")
    scores = run(f"llm-{scaffold}", "--model", "any", *settings, gold="boxes", limit=3).json
    assert scores["boxes"]["state_accuracy"] == scores["boxes"]["changed_accuracy"] == 100
    assert scores["usage"]["requests"] == 3 * (91 if per_entity else 13)
    assert scores["usage"]["unparsed"] == 0
    assert all(exchange["right"] for exchange in replies("0"))
    assert ("Worked example 2" in json.dumps(server.bodies[0])) == (scaffold == "fewshot")


@pytest.mark.parametrize("per_entity", [False, True])
@pytest.mark.parametrize("predictor", ["llm-direct", "llm-cot"])
def test_structured_replies_are_read(server, run, predictor, per_entity):
    server.model = always_right
    settings = ("--set", "structured=true", f"per_entity={per_entity}")
    scores = run(predictor, "--model", "any", *settings, gold="boxes").json
    assert scores["boxes"]["state_accuracy"] == 100


@pytest.mark.parametrize("per_entity", [False, True])
def test_an_unusable_reply_is_wrong_even_for_an_empty_box(server, run, per_entity):
    server.fault = lambda body: completion(choice("I'm sorry, I can't."), model="any")
    settings = ("--set", "keep_going=true", f"per_entity={per_entity}")
    scores = run("llm-direct", "--model", "any", *settings, gold="boxes").json
    assert scores["boxes"]["accuracy"] == 0
    assert scores["usage"]["unparsed"] == scores["usage"]["replies"]


def test_a_box_that_a_reply_leaves_out_is_counted_and_the_others_score(server, run):
    server.model = lambda body, seed: re.sub(r"(?im)^.*box 3.*", "", always_right(body, seed))
    scores = run("llm-direct", "--model", "any", "--set", "keep_going=true", gold="boxes").json
    assert scores["boxes"]["accuracy"] == pytest.approx(100 * 6 / 7, abs=0.001)
    assert scores["usage"]["unparsed"] == scores["usage"]["unanswered_cells"] == 26


def added_subsample(cli, random):
    """Adds random settings' subsamples as `some`, and returns the lines of dev."""
    settings = random_settings(random)
    Path("theirs").mkdir()
    for split in ("train", "dev"):
        lines = subsample(authors_lines(settings.generate(split)), random)
        write_lines(f"theirs/{split}.jsonl", lines)
    assert cli("data", "add", "some", "theirs").code == 0
    return lines


@pytest.mark.parametrize("seed", range(8))
def test_only_a_subsamples_steps_are_asked_about_and_counted(seed, server, run, cli, replies):
    random = Random(seed)
    lines, per_entity = added_subsample(cli, random), seed % 2 == 1
    # The model gives no answer where the text ends with the first line's step.
    last = lines[0]["sentence"].split(". ")[-2]
    server.model = lambda body, seed: (
        "Hm?" if body["messages"][0]["content"].endswith(f"{last}.") else always_right(body, seed)
    )
    missed = sum(line["sentence"].split(". ")[-2] == last for line in lines) / len(lines)
    predictor = random.choice(["llm-direct", "llm-cot", "llm-fewshot"])
    settings = ("--set", f"per_entity={per_entity}", "keep_going=true")
    scores = run(predictor, "--model", "any", *settings, gold="some", limit=9).json
    assert scores["unanswered"] == pytest.approx(100 * missed, abs=1e-3)
    assert scores["boxes"]["accuracy"] == pytest.approx(100 - 100 * missed, abs=1e-3)
    asked = {body["messages"][0]["content"].rpartition("on:\n")[2] for body in server.bodies}
    stories = {line["sentence"].rpartition(". ")[0].replace(". ", ".\n") + "." for line in lines}
    assert asked == stories
    assert all(each["right"] == each["usable"] for each in replies("0"))


def completion_of(context):
    """The right end of the last line, for all the boxes or for that line's own."""
    text, _, opening = context.rpartition("Text: ")[2].partition("\nStatement: ")
    name, number, _ = opening.split()
    *_, state = interpret(text.split(". "))
    own = phrase(sorted(state[int(number)]), zero_shot=True)
    clauses = (f"{name} {n} contains {phrase(sorted(box), True)}" for n, box in enumerate(state))
    return f" {own}.", f" {', '.join(clauses).partition(' contains ')[2]}."


@pytest.mark.parametrize("seed", range(8))
def test_a_right_base_model_scores_100_on_an_exported_subsample(seed, cli):
    lines = added_subsample(cli, Random(seed))
    assert cli("data", "export", "some", "--format", "lm-eval", "--out", "tasks").code == 0
    for path in Path("tasks").iterdir():
        fields = json.loads(path.read_text().rpartition(f"{harness.KEY}: ")[2])
        setup, tracks, asked = harness.Setup(**fields), {}, 0
        for document in setup.job.gold.documents:
            answers = []
            for question in setup.asker.lines(document):
                own, statement = completion_of(question.context)
                answers.append([float(each == own) for each in question.options] or statement)
            tracks[document.id], unanswered = setup.asker.tracks_from(document, answers)
            asked += len(answers) * (1 if "choice" in path.name else len(document.entities))
            assert not unanswered
        assert (score(tracks, setup.job.gold)["boxes.accuracy"], asked) == (100, len(lines))


CUP, BOTH = ("cup",), ("cup", "red key")
DOCUMENT = Document("1", ("Box 1 contains the cup and the red key.",), ("Box 1", "Box 10"))


@pytest.mark.parametrize(
    ("text", "state"),
    [
        ("Box 10: cup\nBox 1: nothing", {"Box 1": (), "Box 10": CUP}),
        ("Box 1 contains the red key and the cup, Box 10 is empty.", None),
        ("Box 1 is empty, and Box 10 now holds a cup.", None),
        ('{"Box 1": ["cup", "red key"], "Box 10": []}', {"Box 1": BOTH, "Box 10": ()}),
        ("{'Box 1': [], 'Box 10': ['cup']}", None),
        ("| Box 1 | cup |\n| Box 10 | (empty) |", None),
        ("**Box 1:**\n- cup\n- red key\n\nBox 10: -> none\n\nDone!", None),
        ("1. Box 1: cup (unchanged)\n2. Box 10: nothing", None),
        ("Box 1: red key\n\nFinal state:\nBox 1: cup", None),
        ("<think>Box 1: red key</think>Box 1: cup", {"Box 1": CUP}),
        ("Box 1: red key\nBox 10: cup\nThen:\nBox 1: nothing", None),
        ("| 1 | cup |\n| 10 | nothing |", None),
        ("### Box 1\ncup\nred key\n### Box 10\nnothing", None),
        ("Box 1: {cup}\nBox 10: {}\nHope this helps", None),
        ("Box 1: cup\nHope this helps", None),
        ("Box 1: red key → cup\n\nNote: Box 1 has changed twice.", None),
        ("Reasoning: Box 1 contains the cup at first.", None),
        ("Box 1: cup or key\nBox 10: not the cup", None),
        ("Box 1:\nBox 10: same as before", None),
        ("Move the cup from Box 1 to Box 10.", None),
        ("Box 1: [cup, red key] -> [cup]", None),
        ("The boxes now:\nBox 1: cup", {"Box 1": CUP}),
        ('{"Box 1": null, "Box 10": ["cup"]}', {"Box 10": CUP}),
        ("Box 1 holds both the cup and the red key.\nBox 10 has the cup now.", None),
    ],
)
def test_reading(text, state):
    assert read_state(Reply(text), Question(DOCUMENT, "boxes"), False) == state


@pytest.mark.parametrize(
    ("text", "contents"),
    [
        (r"\boxed{\text{cup, red key}}", None),
        ("Sure! Box 1 has a cup and a red key in it.", None),
        ("Here you go:\n\ncup\nred key", None),
        ("Box 1 holds two objects: the cup and the red key.", None),
        ("The cup is in Box 1.", None),
        ("It's empty, since the cup was moved.", None),
        ("Box 1 does not contain anything.", None),
        ("The cup is in Box 10.", None),
        ("Box 10 holds the cup.", None),
        ("I don't know", None),
        ("The Cup and a red key.", BOTH),
        ("Box 1 is empty.", ()),
        ("Box 1 now: cup", CUP),
        ('{"answer": ["cup"]}', CUP),
        ("null", None),
        ("[cup, red key] -> [cup]", None),
        ("Sure!\ncup", None),
        ("Sorry, I cannot answer.", None),
        ("red key. Actually, no: nothing.", None),
    ],
)
def test_reading_one_box(text, contents):
    state = read_state(Reply(text), Question(DOCUMENT, "contents"), False) or {}
    assert state.get("Box 1") == contents


def test_a_reply_about_all_boxes_names_no_entity(server, run, cli):
    server.model = always_right
    run("llm-direct", "--model", "any", gold="boxes", limit=1)
    assert "-dev-1, step 2, boxes, sample 0: right" in cli("replies", "0").out
