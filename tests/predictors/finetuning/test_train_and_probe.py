"""`train`, `run` and `probe`, as a user types them."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from propara_eval.predictors.finetuning.checkpoint import RECORD, WEIGHTS, Checkpoint
from support import tiny

from propara_eval import Document
from propara_eval.cli.probe import Ablation, ablate

pytestmark = pytest.mark.slow

models, corpora = tiny.models, tiny.corpora


@pytest.fixture
def train(cli, models, corpora, home, workdir):
    def command(*settings, predictor="et-gpt", model="gpt2", out=("--out", "model")):
        given = ["--model", models.get(model, model), "--set", "epochs=1", *settings]
        return cli("train", "--predictor", predictor, "--train", corpora["presence"], *out, *given)

    return command


@pytest.fixture
def use(cli, corpora):
    """Run or probe with the checkpoint that `train` wrote."""

    def command(name, *more, predictor="et-gpt"):
        data = ["--gold", corpora["presence"], "--checkpoint", "model"]
        return cli(name, "--predictor", predictor, *data, *more)

    return command


def test_run_trains_only_if_it_must(cli, train, models, corpora):
    run = ["run", "--predictor", "et-gpt", "--gold", corpora["presence"], "--model", models["gpt2"]]
    assert "Update" in train(out=()).err
    reused = cli(*run, "--json", "--set", "epochs=1", "event_bonus=100")
    assert "Update" not in reused.err
    assert reused.json["recipes"]["recall"] == 100
    assert reused.json["usage"]["updates"] > 0
    assert "Update" in cli(*run, "--set", "epochs=2").err


def test_a_checkpoint_brings_its_settings_into_the_record(train, use, models, workdir):
    assert train("template=sentence-last").out == "model\n"
    assert "Update" not in use("run", "--out", "run").err
    record = json.loads((workdir / "run/run.json").read_text())
    assert record["status"] == "finished"
    model = os.path.relpath(models["gpt2"])
    assert record["name"] == f"et-gpt ({model}, epochs=1.0, template=sentence-last)"


def test_a_checkpoint_is_never_passed_off_as_another(train, use):
    train()
    assert "differs in seed" in train("seed=1").err
    assert "differs in template" in use("run", "--set", "template=document-last").err
    assert "differs in train data" in use("run", "--train", "sample-recipes").err
    assert "not of GptAttn" in use("run", predictor="gpt-attn").err


def test_a_changed_model_folder_is_noticed(train, models, workdir):
    shutil.copytree(models["gpt2"], "base")
    train(model="base")
    tiny.save_model(workdir / "base", "gpt2", context=256)
    assert "differs in provenance" in train(model="base").err


def test_a_missing_damaged_or_newer_checkpoint_is_named(train, use, workdir):
    assert "Cannot read model/checkpoint.json" in use("run").err
    train()
    (workdir / "model" / WEIGHTS).write_bytes(b"half")
    assert "is damaged or another model's" in use("run").err
    (workdir / "model" / RECORD).write_text('{"format_version": 99}')
    assert "Upgrade propara-eval" in use("run").err


@pytest.mark.parametrize(
    ("damage", "key"),
    [
        ({"outcome": None}, "recipe"),
        ({"recipe": [], "outcome": None}, "recipe"),
        ({"recipe": {}}, "outcome"),
        ({"recipe": {}, "outcome": {"update": 1, "seconds": 1, "losses": []}}, "outcome.checks"),
        ({"recipe": {}, "outcome": None, "vocabulary": "pond"}, "vocabulary"),
    ],
)
def test_a_damaged_record_is_named_with_its_fault(use, workdir, damage, key):
    (workdir / "model").mkdir()
    (workdir / "model" / RECORD).write_text(json.dumps({"format_version": 1, **damage}))
    refused = use("run")
    assert refused.code == 2
    assert f"model/checkpoint.json has no valid '{key}'" in refused.err
    assert "train again" in refused.err


@pytest.mark.parametrize(("predictor", "model"), [("et-gpt", "gpt2"), ("et-bert", "bert")])
def test_unlabelled_text_is_learned_first(train, workdir, predictor, model):
    (workdir / "text.txt").write_text("stir the soup . " * 200)  # longer than the context
    settings = ["lm_text=text.txt", "lm_epochs=8", "learning_rate=0.01"]
    assert train(*settings, predictor=predictor, model=model).code == 0
    first, *_, last = Checkpoint.read(workdir / "model/lm").outcome.checks
    assert last.loss < first.loss - 1


@pytest.mark.parametrize(
    ("settings", "choices", "message"),
    [
        (["batch_size=0"], {}, "greater than 0"),
        (["weight_decay=2"], {}, "less than or equal to 1"),
        (["context=false"], {}, "template=sentence-first"),
        (["entity=false", "mentions=true"], {}, "give the entity away"),
        (["pretrained=false", "freeze_embeddings=true"], {}, "must be trained"),
        (["lm_text=nowhere.txt"], {}, "nowhere.txt"),
        (["checkpoint=model"], {}, "--out"),
        ([], {"model": "bert"}, "not a causal language model"),
        ([], {"predictor": "et-bert"}, "not a masked language model"),
        ([], {"model": "./no/such/folder"}, "Cannot get the model"),
        ([], {"predictor": "logreg"}, "keeps no checkpoint"),
    ],
)
def test_bad_choices_are_named(train, settings, choices, message):
    refused = train(*settings, **choices)
    assert refused.code == 2
    assert message in refused.err


def test_without_torch_the_predictors_are_listed_and_the_extra_is_named(workdir):
    code = "import sys; sys.modules['torch'] = None; from propara_eval.cli import main; main()"
    listed, refused, ensemble = (
        subprocess.run([sys.executable, "-c", code, *words.split()], capture_output=True, text=True)
        for words in (
            "predictors",
            *(f"train --predictor {p} --train sample" for p in ("et-gpt", "tracker")),
        )
    )
    assert "et-bert" in listed.stdout
    assert refused.returncode == 2
    assert refused.stderr.rstrip().endswith('pip install "propara-eval[train]"')
    assert ensemble.stderr == refused.stderr


def test_ablations_take_out_verbs_and_other_entities():
    sentences = ("melted butter and olive oil .", "stir in the sesame oil")
    document = Document("1", sentences, ("butter", "olive oil", "sesame oil"), (("melt",), ()))
    (verbless,) = ablate(document, Ablation("", verbs=True))
    assert verbless.sentences == ("butter and olive oil .", "stir in the sesame oil")
    _, olive, _ = ablate(document, Ablation("", verbs=True, others=True))
    assert (olive.entities, olive.sentences) == (
        ("olive oil",),
        ("and olive oil .", "stir in the oil"),
    )


def test_any_predictor_can_be_probed(cli, real_data, workdir):
    choice = ["--predictor", "logreg", "--gold", "recipes", "--train", "sample-recipes", "--json"]
    choice += ["--split", "dev", "--limit", 5]
    probed = cli("probe", *choice).json
    assert probed["complete"]["recipes"] == cli("run", *choice).json["recipes"]
    assert list(probed)[1:] == ["without other entities", "without verbs", "without both"]
    assert probed["without both"]["recipes"] != probed["complete"]["recipes"]


def test_where_no_verbs_are_listed_only_entities_are_taken_out(cli):
    probed = cli("probe", "--predictor", "rules", "--gold", "sample")
    assert "lists no verbs" in probed.err
    assert "without other entities" in probed.out
    assert "without verbs" not in probed.out


def test_attribution_weighs_the_input_up_to_the_step(train, use, monkeypatch):
    train()
    document = tiny.few("presence").documents[0]
    cell = ["--doc", document.id, "--entity", document.entities[1], "--step", 1]
    pieces = use("probe", *cell, "--json").json
    weighed = "".join(piece["text"] for piece in pieces if piece["weight"])
    assert weighed == f"[START] {document.entities[1]} [SEP] {document.sentences[0]} [CLS]"
    assert sum(piece["weight"] for piece in pieces) == pytest.approx(1)
    for name, value in {"FORCE_COLOR": "1", "COLORTERM": "truecolor", "TERM": "xterm"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("NO_COLOR", raising=False)
    assert "48;2;255;60;60m" in use("probe", *cell).out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--predictor majority --doc x", "no gradients"),
        ("--predictor majority --step 1", "--doc"),
        ("--predictor et-gpt --doc x", "no document"),
        ("--predictor et-gpt --doc FIRST --step 99", "Give a --step up to"),
        ("--predictor et-gpt --doc FIRST --entity 99", "no entity"),
    ],
)
def test_a_bad_cell_is_refused_before_any_training(cli, corpora, words, message):
    first = tiny.few("presence").documents[0].id
    words = [first if word == "FIRST" else word for word in words.split()]
    assert message in cli("probe", "--gold", corpora["presence"], *words).err


def test_weights_that_load_but_are_not_the_trained_ones_are_refused(train, use, workdir):
    train()
    weights = bytearray((workdir / "model" / WEIGHTS).read_bytes())
    weights[-2] ^= 1
    (workdir / "model" / WEIGHTS).write_bytes(weights)
    assert "is not the file that training wrote" in use("run").err


def test_a_new_training_setting_shuts_out_no_checkpoint(cli, train, use, home, workdir):
    """The checkpoints are made to look as if `weight_decay` had not existed yet."""
    train()
    cached = Path(train(out=()).out.strip()).rename(home / "checkpoints/etgpt-older")
    for folder in (cached, workdir / "model"):
        record = json.loads((folder / RECORD).read_text())
        del record["recipe"]["weight_decay"]
        (folder / RECORD).write_text(json.dumps(record))
    assert use("run").code == 0
    again = train(out=())
    assert (again.out.strip(), "Update" in again.err) == (str(cached), False)
    assert "differs in weight_decay" in train("weight_decay=0.5").err
