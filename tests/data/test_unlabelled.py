"""Text with no labels is predicted, and never scored or learnt from."""

import csv
import json
import shlex
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from helpers import DATA, FAULTS, code_block, code_blocks, write
from support.loopback import Server

from propara_eval import load_gold, load_tracker, run, score, states_of, write_predictions

TEXT = FAULTS / "no-labels.jsonl"
GOLD = TEXT.with_name("snow-gold.jsonl")


@pytest.fixture(autouse=True)
def _isolated(home, workdir):
    pass


@pytest.mark.parametrize(
    ("task", "sample", "labels", "predictor"),
    [
        ("location", "sample", ["states"], "rules"),
        ("presence", "sample-recipes", ["gold", "combined"], "logreg"),
        ("openpi", "sample-openpi", ["answers"], "frequent-change"),
    ],
)
@pytest.mark.parametrize("how", ["dropped", "emptied", "added"])
def test_it_gets_the_predictions_of_the_labelled_text(how, task, sample, labels, predictor, cli):
    frame = pd.read_json(DATA / task / "sample/test.jsonl", lines=True, dtype=False)
    frame = (
        frame.assign(**dict.fromkeys(labels)) if how == "emptied" else frame.drop(columns=labels)
    )
    frame.to_json(source := "text.json", orient="records")
    if how == "added":
        assert cli("data", "add", "mine", source).code == 0
        assert cli("data", "export", "mine", "--out", "exported").code == 0
        source = "exported"
    common = ("run", "--predictor", predictor, "--train", sample, "--json")
    labelled = cli(*common, "--gold", sample, "--out", "labelled").json
    for _ in range(2):
        result = cli(*common, "--gold", source, "--out", "run")
        assert result.json.keys() <= {
            "signature",
            "documents",
            "folder",
            "usage",
            "account",
            "predicts_locations",
        }
        assert "has no labels, so the predictions are not scored" in result.err
    scored = cli("score", "run", "--gold", sample, "--json").json
    assert scored == {key: labelled[key] for key in scored}


@pytest.mark.parametrize(
    "command",
    [
        "score run",
        "explain run",
        "table run",
        "compare run run2",
        "results add run",
        "audit mine",
        "probe --predictor rules --gold mine --split test",
        f"official -p run -a {TEXT}",
        f"official -p {TEXT} -a {GOLD}",
        "run --predictor logreg --train mine --gold sample",
        "run --predictor logreg --gold mine --split cv",
        f"score {TEXT} --gold {GOLD}",
    ],
)
def test_nothing_takes_its_blanks_for_labels(command, cli):
    for split in ("train", "test"):
        cli("data", "add", "mine", TEXT, "--split", split)
    for out, predictor in (("run", "rules"), ("run2", "no-change")):
        cli("run", "--predictor", predictor, "--gold", "mine", "--out", out)
    result = cli(*command.split())
    assert (result.code, "text but no labels" in result.err) == (2, True)


def test_its_runs_are_listed_apart(cli):
    assert len(run("rules", TEXT)) == 0
    run("rules", GOLD)
    assert cli("leaderboard").code == cli("leaderboard", "--check").code == 0
    assert "its text has no labels" in Path("leaderboard-details.md").read_text()


def test_a_file_with_only_some_labels_is_refused(cli):
    write("file", TEXT.read_text().replace('"1"', '"0"') + GOLD.read_text())
    assert "lack 'states'" in cli("run", "--predictor", "rules", "--gold", "file").err


def test_labels_under_another_key_are_not_taken_for_none(cli):
    write("file", GOLD.read_text().replace('"states"', '"labels"'))
    assert "'labels', and lack 'states'" in cli("data", "add", "mine", "file").err


def test_the_short_way_to_a_corpus_in_the_manual(cli):
    text = next(block for block in code_blocks("json", "sentence_texts") if "states" not in block)
    commands = code_block("sh", "grid.xlsx")
    Path("text.jsonl").write_text(text)
    for line in commands.splitlines():
        if line.startswith("#"):
            grid = list(csv.reader(Path("grid.csv").read_text().splitlines()))
            grid[1][3] = "shelf"
            book = openpyxl.Workbook()
            for row in grid:
                book.active.append(row)
            book.save("grid.xlsx")
        else:
            result = cli(*shlex.split(line)[1:])
            assert result.code == 0, result.err
    (corrected,) = load_gold("mine").grids
    assert corrected.document.sentences == tuple(json.loads(text)["sentence_texts"])
    assert corrected.tracks[0][0].before == "shelf"
    assert score("runs/draft", "mine")["sentence_grid.micro"] < 100


@pytest.mark.parametrize("predictor", ["rules", "logreg", "no-change"])
def test_track_gives_what_a_run_gives(predictor, cli):
    (document,) = load_gold(GOLD).documents
    write("text", "\n".join(document.sentences))
    chosen = ("--predictor", predictor, "--train", "sample")
    tracked = cli("track", "text", "-p", "snow", "-p", "water", *chosen, "--json").json
    cli("run", *chosen, "--gold", TEXT, "--out", "run")
    assert tracked == cli("convert", "run", "--to", "grids", "--repair").json


@pytest.mark.slow
def test_a_prompted_model_on_text(cli):
    with Server(lambda body, seed: "The hill." if "Where is" in str(body) else "EXIST") as server:
        model = ("--predictor", "llm-direct", "--model", "any", "--base-url", server.url)
        tracked = cli(
            "track", write("text", "Snow lies on a hill."), "-p", "snow", *model, "--json"
        )
        assert cli("run", *model, "--gold", TEXT, "--out", "run").code == 0
        server.shutdown()
    assert tracked.json["states"] == [["hill", "hill"]]
    shown = cli("replies", "run").out
    assert (shown.count(": answered"), "gold:" in shown) == (16, False)


def test_track_from_python_and_without_weights(cli):
    (track,) = load_tracker(predictor="rules")("Water flows into a lake.", ["water"]).tracks
    assert states_of(track)[-1] == "lake"
    said = cli("track", write("text", "Ice melts."), "-p", "ice").err
    assert "Give the --checkpoint" in said


def test_predictions_for_it_can_be_written():
    write_predictions({"1": [["?"] * 5] * 2}, "mine.tsv", TEXT)
    assert score("mine.tsv", GOLD)["document.recall"] < 100
