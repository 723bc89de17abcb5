"""`pretrain`: other data is learnt first, and every row says so."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from helpers import amend_record, write
from propara_eval.predictors.tracker import Tracker
from support import tiny
from support.tiny import GOLD, GRID, HARD, STEPS

from propara_eval import load_tracker, track_from_states
from propara_eval.core.home import CHECKPOINTS, data_path
from propara_eval.data.installed import find_task
from propara_eval.runs.folder import read_record

pytestmark = pytest.mark.slow

models = tiny.models
STAYS = replace(GRID, tracks=(track_from_states(["pond"] * 3),) * 2)


@pytest.fixture
def run(cli, models, home, workdir):
    """Add the data sets `stays` and `pond`, whose one train paragraph has different labels."""
    (grids,) = (each for each in find_task("location").formats if each.name == "grids")
    for name, grid in (("stays", STAYS), ("pond", GRID)):
        cli("data", "add", name, write("train.jsonl", grids.write([grid])))

    def run(*more, predictor="tracker", model="bert", gold="sample"):
        data = ["--train", "pond", "--gold", gold, "--split", "train", "--limit", 1]
        model = ["--model", models.get(model, model)]
        return cli("run", "--predictor", predictor, *model, *data, "--out", "run", *more)

    return run


@pytest.mark.parametrize(("epochs", "learnt"), [(1, STAYS), (60, GRID)])
def test_the_other_data_is_learnt_first(run, models, tmp_path, epochs, learnt):
    tracker = Tracker(model=models["bert"], pretrain="stays", pretrain_epochs=30, **HARD)
    replace(tracker, epochs=epochs).train(GOLD, None, tmp_path / "model")
    assert load_tracker(tmp_path / "model")(STEPS, ["water", "vapor"]) == learnt


@pytest.mark.parametrize(
    ("predictor", "model", "more"),
    [("meet", "t5", []), ("et-gpt", "gpt2", []), ("qlora", "", ["scaffold=grid", "max_tokens=2"])],
)
def test_any_fine_tuned_predictor_pretrains_and_its_row_says_so(run, cli, predictor, model, more):
    model = model or tiny.save_llama(Path("llama"))
    settings = ["pretrain=stays", "pretrain_epochs=3", "epochs=1", "batch_size=99", *more]
    result = run("--set", *settings, predictor=predictor, model=model)
    assert result.code == 0, result.err
    assert result.err.index("Update 3 of 3") < result.err.index("Update 1 of 1")
    assert "), pretrained on stays" in cli("table", "run").out


def test_training_time_counts_each_stage_of_each_network_once(run, models):
    settings = ["pretrain=stays", "epochs=1", f"companions={models['bert']}"]
    run("--set", *settings)
    records = sorted(data_path(CHECKPOINTS).rglob("checkpoint.json"))
    assert len(records) == 4
    for power, path in enumerate(records):
        record = json.loads(path.read_text())
        record["outcome"]["seconds"] = 10**power
        path.write_text(json.dumps(record))
    shutil.rmtree("run")
    run("--set", *settings)
    assert read_record(Path("run")).usage["training_seconds"] == 1111


def test_a_tested_document_in_that_data_keeps_a_run_off_the_leaderboard(run):
    result = run("--set", "pretrain=sample", "pretrain_epochs=0.1", "epochs=1")
    assert "not ranked: 1 of the tested documents are in its training data" in result.err


def test_a_checkpoint_is_not_cleared_by_data_that_has_changed_since(run, cli, models):
    model = ["--model", models["bert"], "--set", "pretrain=stays", "epochs=1"]
    cli("train", "--predictor", "tracker", "--train", "pond", "--out", "model", *model)
    cli("data", "add", "stays", "train.jsonl", "--replace")
    assert run("--checkpoint", "model").code == 0
    assert json.loads(Path("run/run.json").read_text())["overlap"] is None


def test_the_caveat_of_processes_stands_under_the_row(cli, workdir):
    cli("run", "--predictor", "rules", "--gold", "sample", "--out", "run")
    amend_record("run", provenance={"pretrained_on": "processes"})
    cli("results", "add", "run", "--name", "Mine", "--results", "added")
    for folder, name in (("run", "rules"), ("added", "Mine")):
        out = cli("table", folder).out
        assert f"{name}, pretrained on processes" in out
        assert "processes: Its paragraphs are model-written" in out


@pytest.mark.parametrize(
    ("setting", "said"),
    [
        ("pretrain=proceses", "'processes'"),
        ("pretrain=sample-recipes", "labelled with presence"),
        ("pretrain_epochs=2", "Add pretrain=NAME"),
    ],
)
def test_other_data_is_refused_before_any_training(run, setting, said):
    result = run("--set", setting)
    assert (result.code, said in result.err, "Update" in result.err) == (2, True, False)


def test_a_checkpoint_with_silver_epochs_still_opens(run, cli, models):
    cli(
        "train",
        "--predictor",
        "tracker",
        "--model",
        models["bert"],
        "--train",
        "pond",
        "--out",
        "new",
    )
    record = json.loads(Path(shutil.copytree("new", "old"), "checkpoint.json").read_text())
    del record["recipe"]["pretrain"], record["recipe"]["pretrain_epochs"]
    record["recipe"]["silver_epochs"] = 2.0
    record["recipe"]["provenance"]["note"] = "It also learnt from silver paragraphs"
    write("old/checkpoint.json", json.dumps(record))
    assert load_tracker("old")(STEPS, ["water"]) == load_tracker("new")(STEPS, ["water"])
    result = run("--checkpoint", "old")
    assert (result.code, "Update" in result.err) == (0, False), result.err
    assert "pretrained on cgli-silver" in cli("table", "run").out


def test_a_run_with_silver_epochs_has_the_settings_of_one_with_pretrain(run, cli):
    cli("data", "add", "cgli-silver", "train.jsonl")
    run("--set", "pretrain=cgli-silver", "pretrain_epochs=2")
    new = json.loads(Path(shutil.copytree("run", "old"), "run.json").read_text())
    settings = {name: value for name, value in new["settings"].items() if "pretrain" not in name}
    name = "tracker (bert, silver_epochs=2.0)"
    amend_record("old", name=name, listed_as=None, settings=settings | {"silver_epochs": 2.0})
    assert read_record(Path("old")).changed == ["pretrain", "pretrain_epochs"]
    table = cli("table", "old", "run")
    assert (table.code, "Settings that differ" in table.out) == (0, False), table.err
