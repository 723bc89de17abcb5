"""A task from another package, `examples/shell-game`, goes through the commands."""

import ast
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT, write
from support.loopback import Server, is_follow_up

import propara_eval
from propara_eval import plugin

pytestmark = pytest.mark.slow

EXAMPLE = ROOT / "examples/shell-game"


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    source = shutil.copytree(EXAMPLE, tmp_path_factory.mktemp("source") / "example")
    offline = ("--no-deps", "--no-index", "--no-build-isolation")
    install = [sys.executable, "-m", "pip", "install", *offline, "--target", folder, source]
    subprocess.run(install, check=True, capture_output=True)
    return folder


@pytest.fixture
def command(packages, home, workdir):
    def call(*arguments, code=0):
        done = subprocess.run(
            [sys.executable, "-m", "propara_eval", *map(str, arguments)],
            env=os.environ | {"PYTHONPATH": str(packages)},
            capture_output=True,
            text=True,
        )
        assert done.returncode == code, done.stderr
        return json.loads(done.stdout) if "--json" in arguments else done.stdout + done.stderr

    return call


def place_of(ball, text):
    """From the last game in a prompt, whose earlier ones are worked examples."""
    *_, start = re.finditer(rf"The {ball} is under the (\w+) cup", text)
    place = start[1]
    for one, other in re.findall(r"The (\w+) cup and the (\w+) cup", text[start.end() :]):
        place = {one: other, other: one}.get(place, place)
    return place


def right_model(body, seed=None):
    """It words its answers as chat models do, and the blue ball's unreadably at first."""
    if "prompt" in body:
        return right_base_model(body)
    text = "\n".join(message["content"] for message in body["messages"][:2])
    ball = re.findall(r"\w+ ball", text)[-1]
    place = place_of(ball, text)
    if ball == "blue ball" and not is_follow_up(body):
        return f"Either {place}, or somewhere else."
    reasoning = "Reasoning: I follow the cup.\nAnswer: " if "Reasoning:" in text else ""
    return f"{reasoning}**{place.title()}.**"


def right_base_model(body):
    context = body["prompt"][0] if body.get("echo") else body["prompt"]
    right = f"{context} {place_of(re.findall(r'[a-z]+ ball', context)[-1], context)}."
    if not body.get("echo"):
        return [{"text": right.removeprefix(context), "finish_reason": "stop"}]
    choices = []
    for index, text in enumerate(body["prompt"]):
        tokens = [*re.findall(r"\s*\S+", text), " more"]
        logprobs = [None, *[-0.01 if text == right else -5.0] * (len(tokens) - 1)]
        choices.append({"index": index, "logprobs": {"tokens": tokens, "token_logprobs": logprobs}})
    return choices


def test_it_is_generated_prompted_scored_compared_and_ranked(command):
    sizes = ("--documents", 12, "--swaps", 2)
    assert "train.jsonl" in command(
        "data", "generate", "shells", "-o", "games", "--seed", 3, *sizes
    )
    scaffolds = ["llm-direct", "llm-cot", "llm-fewshot", "llm-complete", "llm-choice"]
    with Server(right_model) as server:
        model = ("--model", "keen", "--base-url", server.url)
        runs = command(
            "run", "--predictor", "never-moves", *scaffolds, *model, "--gold", "games", "--json"
        )
        server.shutdown()
    floor, *prompted = runs
    assert [run["shells"]["accuracy"] for run in prompted] == [100] * 5
    assert prompted[0]["usage"]["asked_again"] > 0

    games = [json.loads(line)["cups"] for line in Path("games/test.jsonl").read_text().splitlines()]
    stayed = [place == track[0] for game in games for track in game for place in track[1:]]
    file = Path(floor["folder"], "predictions.jsonl")
    scores = command("score", shutil.copy(file, "mine.jsonl"), "--gold", "games", "--ci", "--json")
    low, high = scores["ci"]["shells"]["accuracy"]
    assert low < scores["shells"]["accuracy"] < high
    assert scores["shells"]["accuracy"] == pytest.approx(100 * sum(stayed) / len(stayed), abs=1e-3)
    assert "labels:generated-v1-seed3-swaps2" in scores["signature"]

    (pair,) = command("compare", prompted[0]["folder"], floor["folder"], "--json")["pairs"]
    assert pair["difference"] == pytest.approx(100 - scores["shells"]["accuracy"], abs=1e-3)
    assert pair["p"] < 0.01

    page = command("leaderboard", "--gold", "games", "--format", "md", "--out", "-")
    assert page.index("llm-direct (keen)") < page.index("never-moves")
    assert r"\textbf{100.0}" in command("table", "results", "--format", "latex")
    assert "Pass --gold games" not in command("score", "mine.jsonl", "--gold", "shells", code=2)


def test_a_new_reader_in_the_package_makes_its_prompted_runs_again(command, packages):
    with Server(right_model) as server:
        model = ("--model", "keen", "--base-url", server.url)
        run = ("run", "--predictor", "llm-direct", *model, "--gold", "shells", "--limit", 1)
        command(*run)
        assert "is up to date" in command(*run)
        with (packages / "shell_game/__init__.py").open("a") as source:
            source.write("# Changed.\n")
        asked = len(server.bodies)
        assert "is up to date" not in command(*run)
        assert len(server.bodies) == asked
        server.shutdown()


def test_its_chats_are_exported_and_rewarded(command, packages):
    command("data", "export", "shells", "--format", "chat", "--split", "dev")
    row = json.loads(Path("shells-chat/dev.jsonl").read_text().splitlines()[-1])
    text = "\n".join(message["content"] for message in row["prompt"])
    right = place_of("blue ball", text)
    replies = ["left", "middle", "right", "left, middle or right"]
    code = f"""from propara_eval import reward_function
print(reward_function("shells", max_tokens=9)({replies}, {[row["question"]] * 4}))"""
    environment = os.environ | {"PYTHONPATH": str(packages)}
    printed = subprocess.check_output([sys.executable, "-c", code], env=environment)
    assert json.loads(printed) == [reply == right for reply in replies]
    assert row["completion"] == [{"role": "assistant", "content": right}]


def test_the_example_uses_only_public_names():
    public = {"propara_eval": propara_eval.__all__, "propara_eval.plugin": plugin.__all__}
    source = ast.parse((EXAMPLE / "shell_game/__init__.py").read_text())
    ours = [n for n in ast.walk(source) if "propara_eval" in getattr(n, "module", "")]
    assert ours
    assert all(alias.name in public[node.module] for node in ours for alias in node.names)


OTHERS = """
from dataclasses import replace
from propara_eval.plugin import Conventions, DataSet
from shell_game import TASK, Games

LONG = DataSet.generated("long-shells", Games(swaps=20, documents=2), "Ours.")
TAKEN = replace(LONG, name="ProPara")
HOMELESS = replace(LONG, name="homeless", task="chess")
OWN_RULES = replace(LONG, name="ruled", conventions=Conventions(rules=["None."]))
SAME_METRICS = replace(TASK, name="cups", datasets=[], formats=TASK.formats[1:])
NO_TASK = 5
"""
FAULTS = {
    "TAKEN": "already a data set 'propara'",
    "HOMELESS": "task 'chess' is not installed",
    "OWN_RULES": "Leave out its own",
    "SAME_METRICS": "already a family of metrics 'shells'",
    "NO_TASK": "neither a Task nor a DataSet",
    "MISSING": "AttributeError",
}


def test_a_data_set_joins_an_installed_task_and_a_faulty_one_breaks_nothing(command):
    write("the_others.py", OTHERS)
    Path("others-1.dist-info").mkdir()
    write("others-1.dist-info/METADATA", "Name: others\nVersion: 1\n")
    points = [f"{name} = the_others:{name}" for name in ("LONG", *FAULTS)]
    write("others-1.dist-info/entry_points.txt", "\n".join(["[propara_eval.tasks]", *points]))
    said = command("run", "--predictor", "never-moves", "--gold", "long-shells")
    assert "labels:generated-v1-seed0-swaps20" in said
    for name, fault in FAULTS.items():
        assert len(re.findall(f"the_others:{name} is left out: .*{fault}", said)) == 1
