"""The predictor protocol, the runner and its records."""

import gzip
import json
import re
import sys
from pathlib import Path

import pytest
from helpers import write

from propara_eval import score
from propara_eval.data.installed import module_of
from propara_eval.runs.code_hash import code_hash
from propara_eval.runs.folder import read_record
from propara_eval.runs.registry import find_predictor

MODULE = '''
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

@dataclass
class Mine:
    """Puts everything in one place."""
    tasks = ["location"]
    operational = ["workers", "max_cost"]
    secrets = ["login"]
    place: str = "?"
    seed: int = 0
    workers: int | None = None
    token: str = ""
    login: str = ""
    words: Path | None = None
    max_cost: float | None = None
    fault: Literal["none", "crash", "few", "many", "short"] = "none"

    def fit(self, train, dev):
        with Path("calls").open("a") as calls:
            print(train.label, dev and dev.label, file=calls)
        Path("allowed").write_text(str(self.max_cost))

    def predict(self, documents):
        for index, d in enumerate(documents * (2 if self.fault == "many" else 1)):
            if index == 2 and self.fault == "crash":
                raise RuntimeError("secret")
            if index == 2 and self.fault == "few":
                return
            yield [[self.place] * (d.steps + (self.fault != "short")) for _ in d.entities]

    def usage(self):
        return {"cost": 0.5}
'''


@pytest.fixture
def run(cli, workdir, monkeypatch):
    write("mine.py", MODULE)
    monkeypatch.syspath_prepend(workdir)
    yield lambda *more: cli(
        "run", "--predictor", "mine:Mine", "--gold", "sample", "--out", "out", *more
    )
    sys.modules.pop("mine", None)


def calls():
    return Path("calls").read_text().splitlines()


def test_a_run_writes_predictions_and_a_record(run):
    printed = run("--json", "--set", "place=here", "--seed", "3").json
    record = json.loads(Path("out/run.json").read_text())
    assert record["scores"] == score("out/predictions.tsv", "sample").to_dict()
    assert printed["document"] == record["scores"]["document"]
    assert (record["format_version"], record["status"], record["seed"]) == (2, "finished", 3)
    assert (record["name"], record["usage"]) == ("mine:Mine (place=here)", {"cost": 0.5})
    assert calls() == ["sample train sample dev"]


def test_a_finished_run_is_skipped_only_while_everything_matches(run, cli):
    run()
    assert "up to date" in run("--set", "workers=4").err
    assert len(calls()) == 1
    changes = [
        lambda: write("out/predictions.tsv", "altered"),
        lambda: write("mine.py", MODULE + "def later():\n    import helper\n"),
        lambda: write("helper.py", "PLACE = 1"),
        lambda: write("helper.py", "PLACE = 2"),
    ]
    for count, change in enumerate(changes, 2):
        change()
        run()
        assert len(calls()) == count
    assert "already done" in run("--dry-run").out
    run("--force")
    run("--set", "place=here")
    assert len(calls()) == 7
    assert Path("out/replaced/1/predictions.tsv").read_text() == "altered"
    assert read_record(Path("out/replaced/6")).settings["place"] == "?"


@pytest.mark.parametrize("name", ["token", "login"])
@pytest.mark.parametrize("values", [("he", "it"), ("hunter2hunter", "hunter3hunter")])
def test_a_secret_is_hidden_but_not_that_it_changed(name, values, run):
    for value in (*values, values[1]):
        run("--set", f"{name}={value}")
        assert not re.search(rf"\b{value}\b", Path("out/run.json").read_text())
    assert len(calls()) == 2
    assert read_record(Path("out")).system_id != read_record(Path("out/replaced/1")).system_id


def test_a_file_that_a_setting_names_counts_by_its_content(run, workdir):
    for text, spelling in (("a", "words.txt"), ("a", workdir / "words.txt"), ("b", "words.txt")):
        write("words.txt", text)
        run("--set", f"words={spelling}")
    assert len(calls()) == 2


def test_a_predictor_with_its_own_cap_gets_what_is_left(run):
    assert "has cost $1.50" in run("--seed", 1, 2, 3, "--max-cost", 2).err
    assert Path("allowed").read_text() == "1.0"


@pytest.mark.parametrize("edited", ["tasks/location/replies.py", "core/documents.py"])
def test_the_code_of_a_predictor_includes_what_it_imports_from_us(edited, monkeypatch):
    code = find_predictor("llm-direct").factory, module_of("location")
    before, read = code_hash(*code), Path.read_bytes
    monkeypatch.setattr(Path, "read_bytes", lambda path: read(path) + b"#" * path.match(edited))
    assert code_hash(*code) != before


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("predictions.tsv.gz", gzip.compress(bytes(10**7)) * 400, "500 MB"),
        (
            "run.json",
            b'{"format_version": 1, "usage": {"a": %b}}' % (b"[" * 900 + b"]" * 900),
            "nested",
        ),
        ("run.json", b"[" * 100_000, "nested"),
    ],
    ids=["huge", "deep", "deeper"],
)
def test_a_runs_file_past_the_limits_is_refused(name, content, said, run, cli):
    run()
    Path("out/predictions.tsv").unlink()
    write(f"out/{name}", content)
    assert said in cli("score", "out").err
    assert run().code == 0


def test_changed_training_data_repeats_a_run(run, cli):
    cli("data", "export", "sample", "--out", "corpus")
    run("--train", "corpus")
    write("corpus/train.jsonl", Path("corpus/train.jsonl").read_text().replace("The ", "A "))
    run("--train", "corpus")
    assert len(calls()) == 2


def test_a_recorded_run_can_be_repeated(run, cli):
    run("--set", "place=here", "--split", "dev")
    cli("run", "--from", "out/run.json", "--out", "again")
    first, second = read_record(Path("out")), read_record(Path("again"))
    assert (second.settings, second.sha256) == (first.settings, first.sha256)


def test_a_limited_run_says_so(run):
    assert "|limit:2|" in run("--limit", "2", "--json").json["signature"]
    assert read_record(Path("out")).status == "limited"


def test_a_dry_run_does_nothing(run):
    assert "6 documents, 180 cells" in run("--dry-run").out
    assert not Path("out").exists()
    assert not Path("calls").exists()


def test_a_crash_keeps_what_was_done_under_another_name(run):
    with pytest.raises(RuntimeError):
        run("--set", "fault=crash")
    record = read_record(Path("out"))
    assert (record.status, record.error, record.scores) == ("partial", "RuntimeError", None)
    assert sorted(path.name for path in Path("out").iterdir()) == [
        "predictions.partial.tsv",
        "replies.sqlite",
        "run.json",
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--set", "fault=few"], "answered 2 of 6 documents"),
        (["--set", "fault=many"], "more answers"),
        (["--set", "fault=short"], "the output of mine:Mine"),
        (["--set", "fault=other"], "Give: none | crash"),
        (["--set", "workers=many"], "Give: int | none"),
        (["--set", "plaec=x"], "The nearest is 'place'"),
        (["--set", "place"], "KEY=VALUE"),
        (["--model", "m"], "no setting"),
        (["--train", "sample-recipes"], "no --train is labelled with location"),
        (["--predictor", "rule"], "The nearest is 'rules'"),
        (["--predictor", "mine:Missing"], "Cannot load"),
        (["--predictor", "mine:Path"], "is not a predictor"),
    ],
)
def test_a_wrong_run(run, arguments, message):
    result = run(*arguments)
    assert (result.code, result.out) == (2, "")
    assert message in result.err
    assert not Path("out/predictions.tsv").exists()


def test_several_predictors_data_sets_and_seeds_at_once(run):
    arguments = [
        "--predictor",
        "rules",
        "exact-match",
        "--gold",
        "sample-recipes",
        "--seed",
        "1",
        "2",
    ]
    assert len(run(*arguments, "--json").json) == 4
    records = [read_record(folder) for folder in Path("out").glob("*_test*")]
    assert {(r.predictor, r.gold, r.seed) for r in records} == {
        ("mine:Mine", "sample", 1),
        ("mine:Mine", "sample", 2),
        ("rules", "sample", None),
        ("exact-match", "sample-recipes", None),
    }
    assert run(*arguments).err.count("up to date") == 4


def test_predictors_lists_names_and_settings(cli):
    assert "first-occurrence" in cli("predictors").out
    assert "regularisation" in cli("predictors", "logreg").out
