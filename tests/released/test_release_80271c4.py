"""What release 80271c4 stored still opens, and what it paid for is not bought again."""

import json
import shutil
from pathlib import Path

import pytest
from helpers import amend_record
from support.loopback import Server

from propara_eval import load_gold
from propara_eval.runs.folder import read_record
from propara_eval.runs.record import folder_name

STORED = Path(__file__).with_name("stored-80271c4")
# The address is part of a reply's key.
PORT = 18271


@pytest.fixture(autouse=True)
def _in_a_copy(home, workdir):
    shutil.copytree(STORED, workdir, dirs_exist_ok=True)


@pytest.fixture
def server():
    with Server(lambda body, seed: "unknown", PORT) as started:
        held = json.loads(Path("service.json").read_text())
        started.batches = held["batches"]
        started.files = {name: text.encode() for name, text in held["files"].items()}
        yield started
        started.shutdown()


@pytest.fixture
def run(cli, server):
    data = ("--gold", "lines", "--base-url", server.url, "--max-cost", 1, "--json")
    settings = ("--set", "prices=prices.json", "max_tokens=10")
    return lambda *more: cli("run", "--predictor", "llm-direct", *data, *more, *settings)


def record_of(folder):
    return json.loads(Path(folder, "run.json").read_text())


def test_its_archive_is_replayed(cli):
    again = cli("run", "--from", "finished", "--out", "again", "--set", "offline=true")
    assert again.code == 0, again.err
    then, now = record_of("finished"), record_of("again")
    assert now["sha256"] == then["sha256"]
    assert now["provenance"]["prompt_hash"] == then["provenance"]["prompt_hash"]


def test_it_is_compared_with_a_new_run_only_once_it_is_read_again(cli):
    cli("run", "--from", "finished", "--out", "again", "--set", "offline=true")
    for command in ("compare", "table"):
        error = cli(command, "finished", "again").err
        assert "read by version 3 of the reply reader, and others by version 4" in error
    assert cli("run", "--from", "finished", "--out", "finished", "--set", "offline=true").code == 0
    assert cli("compare", "finished", "again").code == 0


def test_a_finished_run_is_read_again_for_nothing(server, run):
    then = record_of("finished")
    assert run("--model", "A", "--out", "finished", "--dry-run").json["requests"] == 0
    assert not Path("finished/replies.sqlite").exists()
    for limit in (["--limit", 1], []):
        account = run("--model", "A", "--out", "finished", *limit).json["account"]
    assert (server.bodies, record_of("finished")["sha256"]) == ([], then["sha256"])
    assert account["billed"] == then["usage"]["cost"]


@pytest.mark.parametrize("was_killed", [False, True])
@pytest.mark.parametrize("in_a_sweep", [False, True])
def test_an_unfinished_run_keeps_its_replies_its_batch_and_its_cost(
    in_a_sweep, was_killed, server, run
):
    if was_killed:
        Path("unfinished/replies.jsonl.gz").unlink()
        amend_record("unfinished", usage={}, status="running")
    out, models = "unfinished", ["B"]
    if in_a_sweep:
        out, models = "runs", ["A", "B"]
        for name in ("finished", "unfinished"):
            shutil.move(name, Path(out, folder_name(read_record(Path(name)))))
    result = run("--model", *models, "--out", out).json
    last = result[-1] if in_a_sweep else result
    assert (server.bodies, last["usage"]["replies"], last["account"]["reserved"]) == ([], 4, 0)
    trial = 0 if was_killed else 0.0055
    assert last["account"]["billed"] == pytest.approx(0.04 + trial + 0.0455 * in_a_sweep)


def test_force_leaves_its_replies_behind(server, run):
    assert run("--model", "A", "--out", "finished", "--force").json["usage"]["from_cache"] == 0


def test_a_gold_file_keeps_its_benchmark():
    assert load_gold("recipe").families == ("changes", "changes_named")
    assert load_gold("lines").data_hash == record_of("finished")["gold_hash"]


def test_generated_boxes_have_their_score_and_their_bytes(cli):
    scores = cli("score", "boxes-run", "--json").json
    assert scores["boxes"] == record_of("boxes-run")["scores"]["boxes"]
    sizes = ("--documents", 1, "--operations", 2, "--boxes", 2)
    assert cli("data", "generate", "boxes", "--out", "anew", "--seed", 3, *sizes).code == 0
    for path in Path("boxes").glob("*.jsonl"):
        assert Path("anew", path.name).read_bytes() == path.read_bytes()
