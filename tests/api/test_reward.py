"""The chats that `data export` writes, and the reward for a reply to one."""

import json
import re
import shlex
import shutil
import sys
from pathlib import Path
from random import Random
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import code_block
from support.boxes import always_right, authors_lines, random_settings, subsample, write_lines
from support.loopback import Server

from propara_eval import InputError, load_gold, reward_function

pytestmark = pytest.mark.usefixtures("home", "workdir")


def rows_in(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def exported(cli, gold):
    result = cli("data", "export", gold, "--format", "chat", "--split", "dev", "--out", "chats")
    assert (result.code, "Left out" in result.err) == (0, False), result.err
    return rows_in("chats/dev.jsonl")


def as_trl_calls(reward, rows, texts, tokens=1):
    """GRPOTrainer names every argument, and passes on the columns and its own state."""
    columns = {k: [row[k] for row in rows] for k in rows[0] if k not in ("prompt", "completion")}
    return reward(
        prompts=[row["prompt"] for row in rows],
        completions=[[{"role": "assistant", "content": text}] for text in texts],
        completion_ids=[[0] * tokens for _ in rows],
        trainer_state=None,
        **columns,
    )


def right_replies(rows):
    return [row["completion"][0]["content"] for row in rows]


@pytest.fixture
def fresh(cli):
    cli("data", "generate", "boxes-deep", "--out", "fresh", "--seed", 1, "--documents", 3)
    return "fresh"


@pytest.mark.parametrize("gold", ["fresh", "sample", "sample-recipes", "sample-openpi"])
def test_only_a_whole_right_reply_earns_the_reward(gold, cli, fresh):
    rows, reward = exported(cli, gold), reward_function(gold, max_tokens=50)
    rights = right_replies(rows)
    assert set(as_trl_calls(reward, rows, rights)) == {1}
    assert set(reward(rights, [row["question"] for row in rows])) == {1}
    assert set(as_trl_calls(reward, rows, [f"<think>Hm.</think>{r}" for r in rights])) == {1}

    kinds = [row["question"].split()[1] for row in rows]
    answers = list(zip(kinds, rights, strict=True))
    pairs = [(a, next(b for of, b in answers if of == kind and b != a)) for kind, a in answers]
    worthless = [
        [""] * len(rows),
        [None] * len(rows),
        [f"<think>{right}" for right in rights],
        [f"{right} or {other}" for right, other in pairs],
        [f"Answer: {other}\nAnswer: {right}" for right, other in pairs],
        ["\n".join(dict.fromkeys(rights))] * len(rows),
    ]
    for texts in worthless:
        assert set(as_trl_calls(reward, rows, texts)) == {0}, texts[0]
    assert set(as_trl_calls(reward, rows, rights, tokens=50)) == {0}


def test_json_that_gives_a_box_two_contents_earns_nothing(cli, fresh):
    row, reward = exported(cli, fresh)[0], reward_function(fresh, max_tokens=50)
    state = dict(line.split(": ") for line in right_replies([row])[0].splitlines())
    right, wrong = json.dumps(state), json.dumps(dict.fromkeys(state, "nothing"))
    rewards = {
        f'{{"reasoning": "Hm.", "answer": {right}}}': 1,
        f'{{"answer": {right}, "or_maybe": {wrong}}}': 0,
        f'{{"answer": {wrong}, "answer": {right}}}': 0,
        f'{{"answer": {right}, {wrong[1:]}': 0,
        f"{wrong[:-1]}, {right[1:]}": 0,
    }
    in_parts = [[{"content": [{"type": "text", "text": text}]}] for text in rewards]
    keys, ids = [row["question"]] * len(rewards), np.zeros((len(rewards), 3))
    assert reward(in_parts, keys, ids) == list(rewards.values())


@pytest.mark.parametrize("seed", range(6))
def test_on_boxes_the_mean_reward_is_the_runs_share_of_right_states(seed, cli, monkeypatch):
    random = Random(seed)
    lines = list(authors_lines(random_settings(random).generate("dev")))
    gold = write_lines("dev.jsonl", subsample(lines, random) if seed % 2 else lines)
    rows, reward = exported(cli, gold), reward_function(gold, max_tokens=50)

    def model(body, seed=None):
        right = always_right({"messages": body["messages"][:2]}, 0)
        return Random(right).choice([right, right, re.sub(r"(?i)nothing|none", "moon", right), "?"])

    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with Server(model) as server:
        asking = ("--model", "any", "--base-url", server.url, "--set", "keep_going=true")
        run = cli("run", "--predictor", "llm-direct", "--gold", gold, *asking, "--json").json
        server.shutdown()
    assert {str(body["messages"][:2]) for body in server.bodies} == {str(r["prompt"]) for r in rows}
    rewards = as_trl_calls(reward, rows, [model({"messages": row["prompt"]}) for row in rows])
    assert 100 * sum(rewards) / len(rows) == pytest.approx(run["boxes"]["state_accuracy"], abs=1e-3)

    def everything(row):
        text = row["prompt"][0]["content"].rpartition("on:\n")[2]
        objects = ", ".join(sorted(set(re.findall(r"the (\w+)", text)) - {"contents"})) or "cup"
        return re.sub(": .*", f": {objects}", row["completion"][0]["content"])

    assert set(as_trl_calls(reward, rows, list(map(everything, rows)))) == {0}


def test_the_example_in_the_manual_runs(cli, monkeypatch):
    for command in code_block("sh", "--format chat").splitlines():
        fewer = ["--documents", 2] if "generate" in command else []
        assert cli(*shlex.split(command)[1:], *fewer).code == 0
    earned = []

    def trainer(model, reward_funcs, args, train_dataset):
        def train():
            rights = right_replies(train_dataset)
            for tokens in (args.max_completion_length - 1, args.max_completion_length):
                earned.append(set(as_trl_calls(reward_funcs, train_dataset, rights, tokens)))

        assert reward_funcs.__name__
        return SimpleNamespace(train=train)

    # These stand in for two large libraries, which the package does not need.
    trl = SimpleNamespace(GRPOConfig=SimpleNamespace, GRPOTrainer=trainer)
    datasets = SimpleNamespace(Dataset=SimpleNamespace(from_json=rows_in))
    monkeypatch.setitem(sys.modules, "trl", trl)
    monkeypatch.setitem(sys.modules, "datasets", datasets)
    exec(code_block("python", "GRPOTrainer"), {})
    assert earned == [{1}, {0}]


def test_a_test_split_is_refused_by_every_route(cli, fresh):
    cli("data", "export", "sample", "--out", "sample-copy")
    Path("disguised").mkdir()
    shutil.copy("sample-copy/test.jsonl", "disguised/train.jsonl")
    shutil.copy("fresh/test.jsonl", "train.jsonl")
    shutil.copy("fresh/train.jsonl", "unnamed.jsonl")
    cli("data", "add", "only-test", "sample-copy/test.jsonl")
    cli("data", "add", "renamed", "fresh/test.jsonl", "--split", "train")
    routes = [
        ["boxes", "--split", "test"],
        ["sample", "--split", "cv"],
        ["fresh", "--split", "test"],
        ["fresh/test.jsonl", "--split", "train"],
        *([each] for each in ("fresh/test.jsonl", "only-test", "renamed", "unnamed.jsonl")),
        *([each] for each in ("disguised", "train.jsonl")),
    ]
    for route in routes:
        result = cli("data", "export", *route, "--format", "chat", "--out", "chats")
        assert (result.code, "learns from a test split" in result.err) == (2, True), route
        if len(route) == 1:
            with pytest.raises(InputError, match="learns from a test split"):
                reward_function(route[0], max_tokens=9)
    assert not Path("chats").exists()
    written = cli("data", "export", "fresh", "--format", "chat").out
    assert written.split() == ["fresh-chat/train.jsonl", "fresh-chat/dev.jsonl"]


def test_a_stray_test_document_and_an_unreadable_answer_are_left_out(cli):
    cli("data", "export", "sample", "--out", "mine")
    first, *rest = rows_in("mine/dev.jsonl")
    first["states"][0][1] = "inside the volcano"
    write_lines("mine/dev.jsonl", [first, *rest, rows_in("mine/test.jsonl")[0]])
    said = cli("data", "export", "mine", "--format", "chat", "--split", "dev").err
    assert "Left out 1 document of mine dev" in said
    assert "Left out 1 question of mine dev" in said
    cells = sum(document.cells for document in load_gold("sample", "dev").documents)
    assert len(rows_in("mine-chat/dev.jsonl")) == 2 * cells - 1


def test_mistakes_in_using_it_are_named(cli, fresh):
    rows = exported(cli, fresh)
    with pytest.raises(InputError, match="is not one of sample's"):
        as_trl_calls(reward_function("sample", max_tokens=9), rows, right_replies(rows))
    with pytest.raises(InputError, match="needs its `question`"):
        reward_function(fresh, max_tokens=9)(completions=["nothing"])
    over_the_gold = cli("data", "export", fresh, "--format", "chat", "--out", fresh, "--replace")
    assert "would be taken for the gold" in over_the_gold.err
    other = cli("data", "export", "sample", "--format", "chat", "--out", "chats")
    assert "exists and differs" in other.err
