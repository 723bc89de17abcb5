"""Each variant learns, and sees only what it should."""

from dataclasses import replace

import pytest
import torch
from propara_eval.predictors.et import EtBert, EtGpt, GptAttn, GptIndep, layers
from support import tiny
from support.tiny import few

from propara_eval import Document, InputError, score

pytestmark = pytest.mark.slow

models = tiny.models
HARD = {"epochs": 80, "learning_rate": 0.01, "batch_size": 16, "dropout": False, "warmup": 0.1}


def overfit(kind, model, gold, tmp_path, **settings):
    # With no dev split, only the last weights matter.
    predictor = kind(model=model, **HARD | settings)
    predictor.train(gold, None, tmp_path)
    answers = zip(gold.documents, predictor.predict(gold.documents), strict=True)
    return {document.id: tracks for document, tracks in answers}


@pytest.mark.parametrize(
    ("kind", "model", "settings"),
    [
        (EtGpt, "gpt2", {}),
        (EtGpt, "gpt2", {"template": "document-last"}),
        (EtGpt, "gpt2", {"template": "sentence-first"}),
        (EtGpt, "gpt2", {"template": "sentence-last"}),
        (EtGpt, "gpt2", {"template": "sentence-first", "context": False}),
        (EtGpt, "gpt2", {"mentions": True, "freeze_embeddings": True, "lm_share": 0.2}),
        (EtGpt, "openai-gpt", {"pretrained": False}),
        (EtBert, "bert", {"lm_weight": 0.5}),
        (GptAttn, "gpt2", {}),
    ],
)
def test_a_variant_overfits_two_recipes(models, tmp_path, kind, model, settings):
    gold = few("presence")
    assert (
        score(overfit(kind, models[model], gold, tmp_path, **settings), gold)["recipes.f1"] == 100
    )


def test_gpt_indep_fits_what_a_step_prior_and_an_entity_prior_can(models, tmp_path):
    gold = few("presence")
    answers = overfit(GptIndep, models["gpt2"], gold, tmp_path)
    assert score(answers, gold)["recipes.accuracy"] >= 85


def test_without_the_entity_all_tracks_are_the_best_common_one(models, tmp_path):
    gold = few("presence")
    answers = overfit(EtGpt, models["gpt2"], gold, tmp_path, entity=False)
    for grid in gold.grids:
        (track,) = set(answers[grid.document.id])
        for said, column in zip(track, zip(*grid.tracks, strict=True), strict=True):
            assert 2 * column.count(said) >= len(column)


@pytest.mark.parametrize(("kind", "model"), [(EtGpt, "gpt2"), (EtBert, "bert")])
def test_crf_and_span_head_overfit_two_paragraphs(models, tmp_path, kind, model):
    gold = few("location")
    assert score(overfit(kind, models[model], gold, tmp_path), gold)["document.f1"] == 100


def test_the_papers_setting_has_events_and_no_places(models, tmp_path):
    gold = few("location")
    scores = score(overfit(EtGpt, models["gpt2"], gold, tmp_path, locations=False), gold)
    assert scores["sentence_grid.micro_cat12"] == 100
    assert scores.attempted("sentence_grid.cat3") is None


def step_vectors(network, examples):
    encodings, _ = network.eval().read(examples, with_lm=False)
    return network.reader(encodings[0])[0]


@pytest.mark.parametrize("kind", [EtGpt, GptIndep, GptAttn])
def test_a_causal_model_reads_no_later_step(models, kind):
    network = kind(model=models["gpt2"]).build("presence")
    first, second = (
        step_vectors(network, network.encode(Document("1", ("add salt .", last), ("salt",))))
        for last in ("stir .", "bake the cake .")
    )
    torch.testing.assert_close(first[0], second[0])
    assert not torch.allclose(first[1], second[1])


@pytest.mark.parametrize(("kind", "model"), [(EtGpt, "gpt2"), (EtBert, "bert")])
def test_padding_changes_nothing(models, kind, model):
    network = kind(model=models[model]).build("presence")
    short = network.encode(Document("1", ("add salt .", ""), ("salt",)))
    long = network.encode(few("presence").documents[0])
    torch.testing.assert_close(step_vectors(network, short), step_vectors(network, short + long))


def test_the_language_model_loss_is_the_librarys_and_weighs_lambda(models):
    network = EtGpt(model=models["gpt2"], lm_weight=0.25).build("presence").eval()
    examples = network.examples(few("presence"))[:1]
    (tokens,) = examples[0].inputs
    ids = torch.tensor([[token.id for token in tokens]])
    labels = torch.tensor([[-100 if token.role else token.id for token in tokens]])
    expected = network.backbone.model(ids, labels=labels).loss
    total, network.lm_weight = network(examples), 0
    torch.testing.assert_close(total - network(examples), 0.25 * expected)


@pytest.mark.parametrize("task", ["location", "presence"])
def test_steps_with_no_words_get_a_track(models, task):
    network = EtGpt(model=models["gpt2"], mentions=True).build(task)
    (track,) = network.decode(network.encode(Document("1", ("", "..."), ("salt",))))
    assert len(track) == 2


def test_a_document_longer_than_the_context_is_refused(models):
    network = EtGpt(model=models["gpt2"]).build("presence")
    long = replace(few("presence").documents[0], id="epic", sentences=("stir well .",) * 200)
    with pytest.raises(InputError, match=r"'epic' makes an input of .* reads at most 512"):
        network.encode(long)


@pytest.mark.parametrize("is_native", [False, True])
def test_mixed_precision_barely_changes_the_loss(models, monkeypatch, is_native):
    monkeypatch.setattr(layers, "has_bfloat16", lambda: is_native)
    losses = []
    for bfloat16 in (False, True):
        network = EtGpt(model=models["openai-gpt"], bfloat16=bfloat16).build("location")
        losses.append(network.eval()(network.examples(few("location"))).item())
    assert losses[1] == pytest.approx(losses[0], rel=0.01)
    assert (losses[1] == losses[0]) != is_native
