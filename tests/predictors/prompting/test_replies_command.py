"""`replies`, and the way to it from `explain`."""

import json
import shlex
from pathlib import Path

import pytest
from support.loopback import Oracle, choice, completion

from propara_eval import load_gold

KEYS = "document entity step question sample messages text reasoning ending parsed gold"
DEV = ("--gold", "sample", "--split", "dev")


def test_a_line_for_each_reply(server, run, replies):
    run("gpt4o-selfcons", "--set", "samples=2", limit=1)
    lines, sent = replies("0"), {json.dumps(b["messages"]): b for b in server.bodies}
    assert len(lines) == 2 * len(server.bodies) == 96
    for line in lines:
        body = sent[json.dumps(line["messages"])]
        assert line.keys() >= set(KEYS.split())
        assert line["sent"] | {"messages": body["messages"]} == body
        assert (line["model"], line["tokens"]["output"]) == (body["model"], 5)
        assert line["text"] == server.model(body, body["seed"] + line["sample"])
        assert f"<{line['entity']}>" in body["messages"][1]["content"]
        assert f"step [{line['step']}]" in body["messages"][1]["content"]
    wrong = replies("0", "--wrong")
    assert wrong == [line for line in lines if line["parsed"] != line["gold"]] != []


@pytest.mark.parametrize("gold", ["sample", "sample-recipes"])
@pytest.mark.parametrize("scaffold", ["fewshot", "grid"])
def test_right_replies_equal_the_gold(scaffold, gold, server, run, replies):
    server.model = Oracle(load_gold(gold, "dev"))
    run(f"gpt4o-{scaffold}", gold=gold)
    assert {line["parsed"] == line["gold"] for line in replies("0")} == {True}
    assert replies("0", "--wrong") == []


def test_one_documents_unread_replies_as_text(server, run, cli, replies):
    odd = choice("<think>Hm.</think>Who \x1b[31mknows?")
    server.fault = lambda body: completion(odd) if body["seed"] % 9 == 0 else None
    run("gpt4o-direct")
    id = load_gold("sample", "dev").documents[1].id
    lines = replies("0", "--unparsed", "--doc", id)
    assert {(line["document"], line["parsed"]) for line in lines} == {(id, None)}
    shown = cli("replies", "0", "--unparsed", "--doc", id).out
    assert shown.count("read as:\n    (unread)") == len(lines)
    assert "thinking:\n    <think>Hm." in shown
    assert "\x1b" not in shown
    assert "There is no document" in cli("replies", "0", "--doc", "nope").err


def test_runs_with_no_replies_to_show(run, cli, home):
    cli("run", "--predictor", "rules", *DEV, "--out", "rules")
    assert "prompts no model" in cli("replies", "rules").err
    run("gpt4o-grid")
    (home / "replies.sqlite").unlink()
    Path("0/replies.jsonl.gz").unlink()
    assert cli("replies", "0").code == 0  # as after kill -9
    Path("0/replies.sqlite").unlink()
    result = cli("replies", "0")
    assert (result.code, "PROPARA_EVAL_HOME" in result.err) == (2, True)


def test_explain_points_to_a_command_that_works(run, cli):
    run("gpt4o-direct", limit=1)
    id = load_gold("sample", "dev").documents[0].id
    explained = cli("explain", "0", *DEV, "--doc", id)
    assert explained.code == 0, explained.err
    command = shlex.split(explained.err.rpartition("`propara-eval ")[2].rstrip("`\n"))
    assert f"=== document {id}" in cli(*command).out


def test_limited_runs_are_compared_on_the_documents_that_they_share(run, cli):
    scores = [run("gpt4o-direct", limit=2).json, run("gpt4o-grid", limit=2).json]
    run("gpt4o-grid", limit=99)
    compared = cli("compare", "0/predictions.tsv", "2", *DEV, "--metric", "document.f1", "--json")
    assert "limit:2" in compared.json["signature"]
    difference = scores[0]["document"]["f1"] - scores[1]["document"]["f1"]
    assert compared.json["pairs"][0]["difference"] == pytest.approx(difference, abs=0.001)


def test_explaining_a_stopped_run_points_to_its_replies(run, cli):
    assert run("gpt4o-direct", "--max-cost", 0.02).code == 2
    assert "`propara-eval replies 0`" in cli("explain", "0", *DEV).err


def test_replies_are_shown_beside_the_templates_that_they_answered(run, cli, replies, workdir):
    (workdir / "reply.txt").write_text("Be brief.")
    run("gpt4o-direct", "--prompts", workdir, limit=1)
    (workdir / "reply.txt").write_text("Be long.")
    assert all("Be brief." in line["messages"][1]["content"] for line in replies("0"))
    assert "The prompt_hash of 0 was" in cli("replies", "0", "--set", f"prompts={workdir}").err
