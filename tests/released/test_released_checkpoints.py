"""The releases' checkpoints still predict. Random weights stand in for the trained ones."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from propara_eval.predictors.finetuning.loop import Loop
from propara_eval.predictors.hub import revision_of
from safetensors.torch import save_file
from support.tiny import save_llama, save_model, save_t5

from propara_eval import load_tracker, states_of
from propara_eval.core.download import sha256_of

pytestmark = pytest.mark.slow

STORED = Path(__file__).with_name("stored")
PREDICTORS = sorted(folder.name for folder in (STORED / "checkpoints").iterdir())


@pytest.fixture(scope="module")
def saved_models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for kind in ("gpt2", "bert"):
        save_model(folder / kind, kind)
    save_t5(folder / "t5")
    save_llama(folder / "llama")
    return folder


def restore(checkpoint):
    for shapes in checkpoint.rglob("*.shapes"):
        lines = map(str.split, shapes.read_text().splitlines())
        weights = {name: torch.randn([*map(int, sizes)]) / 10 for name, *sizes in lines}
        save_file(weights, shapes.with_suffix(".safetensors"))
        shapes.unlink()
    # A model folder's hash depends on the version of the library that saved it.
    for record in checkpoint.rglob("checkpoint.json"):
        stored = json.loads(record.read_text())
        for name in stored.get("checksums", {}):
            stored["checksums"][name] = sha256_of(record.parent / name)
        recipe, text = stored["recipe"], json.dumps(stored)
        then, now = recipe["provenance"]["revision"], revision_of(recipe["model"], None)
        record.write_text(text.replace(then, now))


@pytest.mark.parametrize("predictor", PREDICTORS)
def test_a_checkpoint_predicts_without_training(
    cli, home, workdir, saved_models, monkeypatch, predictor
):
    shutil.copytree(STORED, workdir, dirs_exist_ok=True)
    shutil.copytree(saved_models, "models")
    restore(checkpoint := Path("checkpoints", predictor))
    before = {path: path.read_bytes() for path in checkpoint.rglob("*") if path.is_file()}
    monkeypatch.setattr(Loop, "_train", lambda *_: pytest.fail("It trained again."))
    gold = "toast" if predictor.startswith("gpt-") else "kiln"
    short = ["--set", "max_tokens=4"] if predictor == "qlora" else []
    result = cli(
        "run", "--predictor", predictor, "--checkpoint", checkpoint, "--gold", gold, "--out", "run",
        *short,
    )  # fmt: skip
    assert result.code == 0, result.err
    assert json.loads(Path("run/run.json").read_text())["status"] == "finished"
    assert {path: path.read_bytes() for path in before} == before


def test_a_tracker_still_decodes_for_the_metrics_of_its_training_data(workdir, saved_models):
    shutil.copytree(STORED.with_name("stored-ae9bc63"), workdir, dirs_exist_ok=True)
    shutil.copytree(saved_models, "models")
    restore(checkpoint := Path("checkpoints/tracker"))
    # Only the decoder for `changes` has this threshold.
    changes = []
    for threshold in (0, 0.999):
        track = load_tracker(checkpoint, settings={"change_threshold": threshold})
        (only,) = track(["Ice melts in a pan."], ["ice"]).tracks
        changes.append(len(set(states_of(only))) - 1)
    assert changes == [1, 0]
