"""What release ae9bc63 stored still opens."""

import json
import shutil
from pathlib import Path

import pytest

from propara_eval.runs import identity

STORED = Path(__file__).with_name("stored-ae9bc63")


@pytest.fixture(autouse=True)
def _in_a_copy(home, workdir):
    shutil.copytree(STORED, workdir, dirs_exist_ok=True)


def record_of(folder):
    return json.loads(Path(folder, "run.json").read_text())


def test_its_runs_have_their_stored_scores(cli):
    assert "Recomputed 2 runs" in cli("leaderboard", "--check").out


def test_an_unfinished_cross_validation_keeps_its_folds(cli, monkeypatch):
    # An edit to the predictor would rightly start the folds again.
    monkeypatch.setattr(
        identity, "code_hash", lambda *_: record_of("results/logreg-cv")["code_hash"]
    )
    arguments = ("--predictor", "logreg", "--gold", "lines", "--split", "cv")
    assert cli("run", *arguments, "--out", "unfinished").err.count("is done already") == 2
    assert record_of("unfinished")["sha256"] == record_of("results/logreg-cv")["sha256"]


def test_the_cache_answers_a_rerun_with_no_request(cli):
    again = cli("run", "--from", "results/direct-lines", "--out", "again", "--set", "offline=true")
    assert again.code == 0, again.err
    then, now = record_of("results/direct-lines"), record_of("again")
    assert (now["usage"]["requests"], now["sha256"]) == (0, then["sha256"])


def test_an_inspect_log_has_the_score_and_the_details_that_it_recorded(cli):
    (scorer,) = json.loads(Path("inspect-log.json").read_text())["results"]["scores"]
    assert cli("results", "add", "inspect-log.json", "--gold", "lines", "--results", "a").code == 0
    (added,) = map(record_of, Path("a").iterdir())
    assert added["scores"]["document"]["f1"] == scorer["metrics"]["document.f1"]["value"]
    assert added["name"] == "llm-direct (openai-api/loopback/small, Inspect)"
    assert added["usage"]["replies"] == 4
