"""A back end from another package gets the store, the cap and the early stop for nothing."""

import json
import sys
from pathlib import Path

import pytest
from helpers import code_block, write

PLUG_IN = """
from propara_eval.predictors.prompting import Backend, Reply, Response, Tokens

asked = []

class Canned(Backend):
    settings = ("max_cost",)
    identity = {"endpoint": "canned"}

    def generate(self, requests):
        for request in requests:
            asked.append(request)
            ending = "truncated" if request.sampling.max_tokens == 1 else "stop"
            reply = Reply(self.options.model, ending, Tokens(100, 1))
            if self.options.model != "mute":
                yield Response(request, dict.fromkeys(request.samples, reply))
"""


@pytest.fixture
def install(workdir, monkeypatch):
    def install(name, target, source):
        write("plug_in.py", source)
        Path("plug_in-1.dist-info").mkdir()
        write("plug_in-1.dist-info/METADATA", "Name: plug-in\nVersion: 1\n")
        write("plug_in-1.dist-info/entry_points.txt", f"[propara_eval.backends]\n{name} = {target}")
        monkeypatch.syspath_prepend(workdir)

    yield install
    sys.modules.pop("plug_in", None)


@pytest.fixture
def run(cli, install):
    install("canned", "plug_in:Canned", PLUG_IN)
    prices = {"format_version": 1, "date": "2027", "models": {"No": {"input": 1, "output": 100}}}
    write("prices.json", json.dumps(prices))
    command = ("run", "--predictor", "llm-direct", "--gold", "sample-recipes", "--out", "run")
    settings = ("--set", "backend=canned", "prices=prices.json", "max_tokens=2")
    return lambda *more: cli(*command, "--json", *more, *settings)


def test_it_is_capped_and_resumed(run):
    stopped = run("--model", "No", "--max-cost", 0.01, "--set", "keep_going=true")
    asked = sys.modules["plug_in"].asked
    assert ("could pass --max-cost" in stopped.err, 35 < len(asked) <= 50) == (True, True)
    result = run("--model", "No", "--max-cost", 1).json
    assert len(asked) == len(set(asked)) == 1 + result["usage"]["replies"]
    assert result["account"]["billed"] == pytest.approx(0.0002 * len(asked))


@pytest.mark.parametrize(
    ("more", "said"),
    [
        (["--model", "Hm?"], "Stopped early"),
        (["--model", "mute"], "gave no response"),
        (["--model", "No", "--batch"], "The canned back end cannot use batch"),
    ],
)
def test_what_does_not_work_is_stopped(more, said, run):
    assert said in run(*more).err


def test_an_unknown_back_end(cli):
    result = cli(
        "run", "--predictor", "llm-grid", "--model", "m", "--gold", "sample", "--set", "backend=vlm"
    )
    assert "The nearest is 'vllm'" in result.err


def test_the_documented_one(install, cli):
    source = code_block("python", "class AlwaysUnknown")
    install("unknown", "plug_in:AlwaysUnknown", source)
    command = ("run", "--predictor", "llm-direct", "--model", "none", "--gold", "sample", "--json")
    usage = cli(*command, "--set", "backend=unknown").json["usage"]
    assert (usage["replies"] > 300, usage["unparsed"]) == (True, 0)
