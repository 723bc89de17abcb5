"""Every trained predictor learns and predicts the recipes' locations."""

from dataclasses import replace

import pytest
from helpers import grid
from support import tiny

from propara_eval import Gold, load_tracker, score
from propara_eval.runs.protocol import Context
from propara_eval.runs.registry import find_predictor

pytestmark = pytest.mark.slow

models = tiny.models
# Nothing is destroyed, one ingredient is never used, and the text lacks the locations.
RECIPE = grid({"water": "-|?|bowl", "vapor": "-|-|-"})
RECIPE = replace(RECIPE, document=replace(RECIPE.document, sentences=tuple(tiny.STEPS)))
GOLD = Gold("toy", "train", "location", (RECIPE,), families=("changes", "changes_named"))


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("tracker", "bert"),
        ("cgli", "bert"),
        ("meet", "t5"),
        ("et-gpt", "gpt2"),
        ("et-bert", "bert"),
    ],
)
def test_a_predictor_learns_with_only_the_changes_to_go_by(name, model, models, tmp_path):
    predictor = find_predictor(name).factory(model=models[model], epochs=2)
    predictor.train(GOLD, GOLD, tmp_path)
    assert len(predictor.usage()["dev_scores"]) == 2
    (tracks,) = predictor.predict(GOLD.documents)
    assert score({"1": tracks}, GOLD)["changes.gold"] == 2


@pytest.mark.parametrize(("threshold", "changes"), [(0, 4), (0.99, 0)])
def test_an_unsure_tracker_predicts_changes_by_its_threshold(models, tmp_path, threshold, changes):
    settings = {"epochs": 1, "change_threshold": threshold}
    tracker = find_predictor("tracker").factory(model=models["bert"], **settings)
    tracker.prepare(Context(*GOLD.benchmark))
    tracker.train(GOLD, None, tmp_path)
    (tracks,) = tracker.predict(GOLD.documents)
    assert score({"1": tracks}, GOLD)["changes.predicted"] == changes


@pytest.mark.parametrize(("threshold", "changes"), [(0, 4), (0.99, 0)])
def test_new_text_is_decoded_as_the_training_data_is(models, tmp_path, threshold, changes):
    tracker = find_predictor("tracker").factory(
        model=models["bert"], epochs=1, companions=str(models["bert"])
    )
    tracker.train(GOLD, None, tmp_path)
    track = load_tracker(tmp_path, settings={"change_threshold": threshold})
    tracked = track(RECIPE.document.sentences, RECIPE.document.entities)
    assert score({"1": tracked.tracks}, GOLD)["changes.predicted"] == changes
