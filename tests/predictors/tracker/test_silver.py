"""The tracker's silver paragraphs never describe a process that is held out."""

import csv
import json
from dataclasses import replace
from unittest.mock import Mock

import pytest
from propara_eval.predictors.tracker import Tracker
from propara_eval.predictors.tracker.silver import silver_for
from support import tiny
from support.tiny import GOLD, GRID, HARD, STEPS

from propara_eval import InputError, load_gold, load_tracker, track_from_states
from propara_eval.data.subsets import folds_of

pytestmark = pytest.mark.slow

models = tiny.models


@pytest.fixture(scope="module")
def prompts_in(published):
    with published("CGLI: prompts").open(encoding="utf-8") as file:
        prompts = {row["Paragraph ID"]: row["Prompt"] for row in csv.DictReader(file)}
    for line in published("CGLI: silver paragraphs").read_text(encoding="utf-8").splitlines():
        record = json.loads(line)
        prompts[record["para_id"]] = record["prompt"]
    return lambda gold: {prompts[d.id].lower().strip(" .?") for d in gold.documents}


def test_the_answers_to_dev_and_test_prompts_are_dropped(prompts_in):
    silver = silver_for(load_gold("propara", "train"))
    assert len(silver.grids) == 877 - 90 - 79
    for split in ("dev", "test"):
        assert prompts_in(silver).isdisjoint(prompts_in(load_gold("propara", split)))


def test_a_fold_gets_no_answer_to_a_prompt_that_it_holds_out(prompts_in):
    for fold in folds_of(load_gold("propara", "cv")):
        silver = silver_for(fold.train)
        assert len(silver.grids) > 500
        for held_out in (fold.dev, fold.test, load_gold("propara", "test")):
            assert prompts_in(silver).isdisjoint(prompts_in(held_out))


def test_other_data_is_refused_before_anything_is_written(models, tmp_path):
    tracker = Tracker(model=models["bert"], companions=models["bert"], silver_epochs=1)
    with pytest.raises(InputError, match="extend ProPara, and not pond"):
        tracker.train(GOLD, None, tmp_path / "model")
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize("gold_wins", [False, True])
def test_silver_is_learnt_first_and_gold_last(models, tmp_path, monkeypatch, gold_wins):
    stays = replace(GRID, tracks=(track_from_states(["pond"] * 3),) * 2)
    silver = Mock(return_value=replace(GOLD, grids=(stays,)))
    monkeypatch.setattr("propara_eval.predictors.tracker.silver_for", silver)
    epochs = {"silver_epochs": 30, "epochs": 60 if gold_wins else 1}
    tracker = Tracker(model=models["bert"], **HARD | epochs)
    tracker.train(GOLD, None, tmp_path)
    assert "silver paragraphs" in tracker.provenance()["note"]
    assert load_tracker(tmp_path)(STEPS, ["water", "vapor"]) == (GRID if gold_wins else stays)
