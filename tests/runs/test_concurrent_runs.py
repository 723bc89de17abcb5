"""Real processes that race for one folder, or die in it."""

import json
import subprocess
import sys
import time
from pathlib import Path

import pytest
from helpers import DATA, write

from propara_eval import load_gold
from propara_eval.systems.entries import load_results

pytestmark = pytest.mark.slow

# Each holds its lock from creating `started` until the test creates `go`.
MODULE = """
import time
from dataclasses import dataclass
from pathlib import Path
from propara_eval.predictors.finetuning.base import FineTuned
from propara_eval.predictors.finetuning.checkpoint import Progress

def pause():
    with Path("started").open("a") as started:
        started.write("x")
    while not Path("go").exists():
        time.sleep(0.02)

@dataclass
class Slow:
    tasks = ["location"]
    place: str = "here"

    def predict(self, documents):
        pause()
        if self.place == "crash":
            raise RuntimeError
        return ([[self.place] * (d.steps + 1) for _ in d.entities] for d in documents)

@dataclass
class Learner(FineTuned):
    tasks = ["location"]
    predict = Slow.predict

    def provenance(self):
        return {}

    def learn(self, train, dev, checkpoint):
        if checkpoint.outcome is None:
            pause()
            checkpoint.outcome = Progress(update=0, seconds=0.0, losses=[], checks=[])
            checkpoint.seal()
"""
RUN = ["run", "--predictor", "slow:Slow", "--gold", "mine", "--out", "results/run"]


@pytest.fixture
def start(cli, home, workdir):
    cli("data", "add", "mine", DATA / "location/sample")
    write("slow.py", MODULE)
    started = []

    def start(*arguments, program=("-m", "propara_eval")):
        command = [sys.executable, *program, *map(str, arguments)]
        started.append(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def await_start(process):
    while not Path("started").exists():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.02)


def race(first, start_second):
    await_start(first)
    second = start_second()
    assert f"Process {first.pid} on" in second.stderr.readline()
    write("go", "")
    assert (first.wait(60), second.wait(60)) == (0, 0)


@pytest.mark.parametrize(
    "command", [RUN, ["train", "--predictor", "slow:Learner", "--train", "mine", "--out", "model"]]
)
def test_the_second_process_waits_and_finds_the_work_done(command, start):
    race(start(*command), lambda: start(*command))
    assert Path("started").read_text() == "x"
    assert list(Path().rglob(".lock*")) == []


def test_two_processes_add_splits_to_one_data_set(start, cli):
    cli("data", "add", "parts", DATA / "location/sample/test.jsonl")
    pausing = (
        "import slow; from propara_eval.data import transfer;"
        "from propara_eval.cli import main;"
        "store = transfer.store; transfer.store = lambda *a, **k: (slow.pause(), store(*a, **k));"
        "main()"
    )
    first = start(
        "data", "add", "parts", DATA / "location/sample/dev.jsonl", program=("-c", pausing)
    )
    race(first, lambda: start("data", "add", "parts", DATA / "location/sample/train.jsonl"))
    for split in ("train", "dev", "test"):
        assert load_gold("parts", split).label_hash == load_gold("sample", split).label_hash


@pytest.mark.parametrize("end", ["kill -9", "crash"])
def test_a_rerun_replaces_a_result_only_when_it_has_finished(end, start):
    write("go", "")
    assert start(*RUN).wait(60) == 0
    result = {path: path.read_bytes() for path in Path("results/run").iterdir()}
    for name in ("go", "started"):
        Path(name).unlink()
    await_start(rerun := start(*RUN, "--set", "place=crash"))
    if end == "kill -9":
        rerun.kill()
    write("go", "")
    assert rerun.wait(60) != 0
    assert {path: path.read_bytes() for path in result} == result
    results = load_results(Path("results"))
    assert ([entry.given_as for entry in results.entries], results.unranked) == (["slow:Slow"], [])

    assert start(*RUN, "--set", "place=there").wait(60) == 0
    assert json.loads(Path("results/run/run.json").read_text())["settings"] == {"place": "there"}
    assert {
        path: Path("results/run/replaced/1", path.name).read_bytes() for path in result
    } == result
    assert not Path("results/run/attempt").exists()
