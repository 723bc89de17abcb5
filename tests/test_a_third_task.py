"""A task that is defined wholly in this file goes through every command.

Its label is the number of words in each step. CONTRIBUTING.md points here as the example.
"""

import json
from dataclasses import dataclass
from pathlib import Path

import pytest
from helpers import SAMPLE, write

from propara_eval import Document, Gold, compare, score
from propara_eval.core.metrics import Family, Panel, per_document
from propara_eval.data.json_lines import JsonLines
from propara_eval.data.records import (
    Misshapen,
)
from propara_eval.data.task import TASKS, DataSet, Task


@dataclass(frozen=True)
class Lengths:
    document: Document
    tracks: tuple[int, ...]

    def labels_as_text(self):
        return f"{self.document.id} {self.tracks}"


def read_lengths(document, labels):
    lengths = (0,) * document.steps if labels is None else tuple(labels)
    if len(lengths) != document.steps:
        raise Misshapen(f"there are {len(lengths)} lengths for {document.steps} steps")
    return Lengths(document, lengths)


FILES = JsonLines("counting", "lengths", read_lengths, "Give an id, and a length for each step")


def count_right(gold, predicted):
    return sum(a == b for a, b in zip(gold.tracks, predicted.tracks, strict=True)), len(gold.tracks)


def accuracy(totals):
    right, steps = totals
    return {"accuracy": 100 * right / steps}


def read_rhymes(split):
    steps = ("Rain falls.", "It falls on hills.", "Rivers run.", "They reach the sea at last.")
    grids = [Lengths(Document(f"{split}-{n}", steps, ()), (2, 4, 2, 6)) for n in range(8)]
    return Gold("rhymes", split, "counting", tuple(grids))


COUNTING = Task(
    name="counting",
    formats=FILES.formats,
    families=[
        Family(
            name="words",
            count=per_document(count_right),
            formulas=accuracy,
            report=accuracy,
            title="word counts",
            columns=["accuracy"],
            panels=[Panel("Word counts", {"accuracy": "exactly right"}, {"": "score"})],
            references={"always 4": lambda gold: {d.id: [4] * d.steps for d in gold.documents}},
        )
    ],
    datasets=[DataSet("rhymes", "counting", {"train": 8, "test": 8}, "Made up.", read_rhymes)],
    reader=FILES.reader,
)


@dataclass
class Counter:
    tasks = ("counting",)
    most: int = 2

    def predict(self, documents):
        for document in documents:
            yield [min(len(step.split()), self.most) for step in document.sentences]


@pytest.fixture(autouse=True)
def _with_the_task(monkeypatch, home, workdir):
    monkeypatch.setitem(TASKS, "counting", COUNTING)


@pytest.fixture
def runs(cli):
    for most in (2, 4):
        options = ("--gold", "rhymes", "--set", f"most={most}", "--out", f"results/{most}")
        assert cli("run", "--predictor", f"{__name__}:Counter", *options).code == 0
    return "results/2", "results/4"


def test_score(cli):
    lines = [json.dumps({"id": f"test-{n}", "lengths": [2, 4, 2, 0]}) for n in range(8)]
    write("mine.jsonl", "\n".join(lines))
    scores = cli("score", "mine.jsonl", "--gold", "rhymes", "--json", "--ci").json
    low, high = scores["ci"]["words"]["accuracy"]
    assert low < scores["words"]["accuracy"] == 75 < high
    assert "exactly right  75.00" in cli("score", "mine.jsonl", "--gold", "rhymes").out
    assert score({f"test-{n}": [2] * 4 for n in range(8)}, "rhymes")["words.accuracy"] == 50


def test_run_and_compare(cli, runs):
    assert json.loads(Path("results/4/run.json").read_text())["scores"]["words"]["accuracy"] == 75
    (pair,) = cli("compare", *runs, "--gold", "rhymes", "--json").json["pairs"]
    assert (pair["metric"], pair["difference"]) == ("words.accuracy", -25)
    assert pair["p"] == pytest.approx(2 / 2**8, abs=0.003)
    assert compare(runs, "rhymes").loc[0, "difference"] == -25


def test_leaderboard(cli, runs):
    (table,) = cli("leaderboard", "--format", "json").json["tables"]
    assert table["title"] == "rhymes test: word counts"
    assert [row["accuracy"] for row in table["rows"]] == [75, 50, 25]
    for format in ("md", "html", "latex", "csv"):
        assert "word counts" in cli("leaderboard", "--format", format, "--out", "-").out


def test_table(cli, runs):
    latex = cli("table", *runs, "--gold", "rhymes", "--format", "latex").out
    assert r"\textbf{75.0}" in latex
    assert "Results on rhymes test" in latex


def test_export_and_add(cli, runs):
    assert cli("data", "export", "rhymes", "--out", "copy").code == 0
    assert cli("data", "add", "mine", "copy").code == 0
    assert cli("score", runs[1], "--gold", "mine", "--json").json["words"] == {"accuracy": 75}


def test_a_file_for_another_task_is_refused_by_name(cli, runs):
    assert "it is for rhymes test" in cli("score", runs[0], "--gold", "sample").err
    assert "it is for sample test" in cli("score", SAMPLE, "--gold", "rhymes").err
    assert "has no explanations" in cli("explain", runs[0], "--gold", "rhymes").err
