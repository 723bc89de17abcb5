"""What a row on the leaderboard means: one system, on data that it has not learnt from."""

import gzip
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import DATA, ROOT, SAMPLE, write

from propara_eval import load_gold
from propara_eval.runs.overlap import overlap_with
from propara_eval.systems.entries import footnote, load_results

TEST = (DATA / "location/sample/test.jsonl").read_text()
TRAIN = (DATA / "location/sample/train.jsonl").read_text()
MODULE = """
import os
from dataclasses import dataclass

@dataclass
class Mine:
    tasks = ["location"]
    operational = ["workers"]
    place: str = "here"
    seed: int = 0
    workers: int = 1

    def predict(self, documents):
        return ([[self.place] * (d.steps + 1) for _ in d.entities] for d in documents)

    def provenance(self):
        return {"weights": os.environ.get("WEIGHTS", "a")}

    def usage(self):
        return {"answered_by": os.environ.get("ANSWERED_BY", "a")}
"""


@pytest.fixture(autouse=True)
def _corpus(cli, home, workdir, monkeypatch):
    cli("data", "add", "mine", DATA / "location/sample")
    monkeypatch.syspath_prepend(workdir)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)


def rows():
    return {entry.given_as: len(entry.seeds) for entry in load_results(Path("results")).entries}


def reasons():
    return [why for _, why in load_results(Path("results")).unranked]


def as_the_first_release_wrote(folder):
    record = json.loads(Path(folder, "run.json").read_text())
    added = ("predictor_version", "system_id", "overlap", "paths")
    write(f"{folder}/run.json", json.dumps({k: v for k, v in record.items() if k not in added}))


@pytest.mark.parametrize("split", ["train", "dev"])
def test_a_system_that_learnt_from_test_documents_is_not_ranked(split, cli):
    cli("data", "export", "mine", "--out", "leaky")
    copies = [json.loads(line) for line in TEST.splitlines()[:2]]
    for number, copy in enumerate(copies):
        copy["para_id"] = f"new-{number}"
        copy["sentence_texts"] = [s.upper().replace(".", " .") for s in copy["sentence_texts"]]
    copies[1]["sentence_texts"][0] = "It begins."
    write(f"leaky/{split}.jsonl", TRAIN + "\n".join(map(json.dumps, copies)))
    why = "2 of the tested documents are in its training data"
    arguments = ("--gold", "mine", "--train", "leaky")
    assert why in cli("run", "--predictor", "logreg", *arguments, "--out", "results/run").err
    assert why in cli("results", "add", SAMPLE, "--name", "elsewhere", *arguments).err
    as_the_first_release_wrote("results/run")
    assert (rows(), reasons()) == ({}, [why, why])


@pytest.mark.parametrize("name", ["propara", "recipes"])
def test_the_published_splits_do_not_overlap(name, real_data):
    counts = [overlap_with(name, gold := load_gold(name, s)) for s in ("test", "dev", "train")]
    assert counts == [0, 0, len(gold.grids)]


@pytest.mark.parametrize(
    ("old", "new", "environment", "seeds"),
    [
        ("import os", "import os  # a comment", {}, [2]),
        ("workers: int = 1", "workers: int = 2", {}, [2]),
        ("seed: int = 0", "seed: int = 0\n    later: bool = False", {}, [2]),
        ("seed: int = 0", "seed: int = 0\n    version = 2", {}, [1, 1]),
        ('"here"', '"there"', {}, [1, 1]),
        ("", "", {"WEIGHTS": "b"}, [1, 1]),
        ("", "", {"ANSWERED_BY": "b"}, [1, 1]),
    ],
    ids=["comment", "operational", "new setting", "version", "default", "provenance", "server"],
)
def test_what_makes_another_system(old, new, environment, seeds, cli, monkeypatch):
    for seed, source in enumerate([MODULE, MODULE.replace(old, new)]):
        write("versioned.py", source)
        sys.modules.pop("versioned", None)
        run = cli("run", "--predictor", "versioned:Mine", "--gold", "mine", "--seed", seed)
        assert run.code == 0, run.err
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
    assert list(rows().values()) == seeds


def test_a_run_without_an_id_joins_its_later_seeds(cli):
    write("older.py", MODULE.replace("workers", "concurrency"))
    for seed in (0, 1):
        settings = ("--seed", seed, "--set", f"concurrency={seed + 1}", "--out", f"results/{seed}")
        cli("run", "--predictor", "older:Mine", "--gold", "mine", *settings)
    as_the_first_release_wrote("results/0")
    assert rows() == {"older:Mine": 2}


def test_an_older_run_whose_training_data_has_changed_says_so(cli):
    write("leak.jsonl", TEST)
    cli(
        "run",
        "--predictor",
        "logreg",
        "--gold",
        "mine",
        "--train",
        "leak.jsonl",
        "--out",
        "results/a",
    )
    as_the_first_release_wrote("results/a")
    write("leak.jsonl", TRAIN)
    (entry,) = load_results(Path("results")).entries
    assert "overlap is not checked" in footnote(entry)


def test_two_spellings_of_the_training_data_are_one(cli):
    write("train.jsonl", TRAIN)
    for seed, (path, train) in enumerate(
        [(SAMPLE, "train.jsonl"), (DATA / "location/sample/test.jsonl", "./train.jsonl")]
    ):
        cli(
            "results",
            "add",
            path,
            "--name",
            "a",
            "--gold",
            "mine",
            "--train",
            train,
            "--seed",
            seed,
        )
    assert rows() == {"a": 2}


def test_one_file_is_one_seed(cli):
    for seed in (1, 2, 3):
        cli("results", "add", SAMPLE, "--name", "thrice", "--gold", "mine", "--seed", seed)
    assert rows() == {"thrice": 1}
    assert ["same predictions" in why for why in reasons()] == [True, True]


@pytest.mark.parametrize("is_old", [False, True])
def test_gold_by_a_relative_path_is_found_from_any_folder(is_old, cli, workdir, monkeypatch):
    cli("data", "export", "mine", "--out", "data/corpus")
    out = "results/run" if is_old else "../results/run"
    monkeypatch.chdir("." if is_old else "data")
    cli(
        "run",
        "--predictor",
        "logreg",
        "--gold",
        "data/corpus" if is_old else "corpus",
        "--out",
        out,
    )
    if is_old:
        as_the_first_release_wrote(out)
    assert str(workdir) not in Path(out, "run.json").read_text()
    (workdir / "far/away").mkdir(parents=True)
    monkeypatch.chdir(workdir / "far/away")
    checked = cli("leaderboard", "--results", "../../results", "--check", "--resamples", 9)
    assert "Recomputed 1 runs" in checked.out
    assert cli("run", "--from", "../../results/run", "--out", "again").code == 0


@pytest.mark.parametrize(
    "twice",
    [
        "--model a --set model=b",
        "--model a --set max_tokens=1 max-tokens=2",
        "--model a --seed 1 --set seed=2",
    ],
)
def test_a_setting_given_twice_is_an_error(twice, cli):
    loopback = ("--base-url", "http://127.0.0.1:9/v1", "--dry-run")
    result = cli("run", "--predictor", "llm-grid", "--gold", "mine", *loopback, *twice.split())
    assert (result.code, "given twice" in result.err) == (2, True)


def test_any_other_flag_given_twice_gets_a_notice(cli):
    result = cli("score", SAMPLE, "--gold", "mine", "--split", "dev", "--split", "test")
    assert (result.code, "--split is given more than once" in result.err) == (0, True)


@pytest.mark.parametrize(
    ("name", "content"),
    [("run.json", "{"), ("run.json", '{"format_version": 9}'), ("predictions.tsv", "")],
)
def test_an_unreadable_run_is_listed_apart(name, content, cli):
    for predictor in ("rules", "no-change"):
        cli("run", "--predictor", predictor, "--gold", "mine", "--out", f"results/{predictor}")
    write(f"results/no-change/{name}", content)
    assert cli("leaderboard", "--resamples", 9).code == 0
    page = Path("leaderboard.md").read_text()
    assert "| rules |" in page
    assert "not ranked (1)" in page
    assert f"| no-change | {name} " in Path("leaderboard-details.md").read_text()
    assert cli("leaderboard", "--resamples", 9, "--check").code == 1


def test_a_damaged_packed_file_is_listed_apart(cli):
    cli("run", "--predictor", "rules", "--gold", "mine", "--out", "results/a")
    packed = gzip.compress((plain := Path("results/a/predictions.tsv")).read_bytes())
    plain.unlink()
    write("results/a/predictions.tsv.gz", packed[:12] + b"\xff" * 20 + packed[32:])
    assert "is not the file that run.json describes" in reasons()[0]


def test_a_clone_that_converts_line_endings_keeps_the_hashes(cli, workdir):
    cli("run", "--predictor", "rules", "--gold", "mine", "--out", "origin/results/rules")
    shutil.copy(ROOT / ".gitattributes", "origin")
    git = ["git", "-c", "core.autocrlf=true", "-c", "user.name=a", "-c", "user.email=a@b.c"]
    for step in (
        "-C origin init",
        "-C origin add .",
        "-C origin commit -m a",
        "clone origin clone",
    ):
        subprocess.run([*git, *step.split()], check=True, capture_output=True)
    assert cli("leaderboard", "--results", "clone/results", "--check", "--resamples", 9).code == 0
