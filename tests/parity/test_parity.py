"""Our scores against the official scorers' and the papers'.

`published-scores.jsonl` has the official scorers' figures for published files, and an independent
script's for RECIPES. `noisy-scores.jsonl` has what the official scorers printed for the files that
`noise.py` makes; the sentence-level script was given them after `convert --to sentence`.
`more-noisy-scores.jsonl` has the same for the recipes' locations, OpenPI and OpenPI-C.
"""

import hashlib
import json
from pathlib import Path

import pytest
from helpers import SHARED, tsv, write
from noise import CASES, noisy_recipe_rows, noisy_rows, noisy_steps

from propara_eval import score


def lines_of(name):
    return [json.loads(line) for line in Path(__file__).with_name(name).read_text().splitlines()]


def flatten(nested, prefix=""):
    for key, value in nested.items():
        if isinstance(value, dict):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def assert_scores(ours, expected, tolerance):
    ours = dict(flatten(ours))
    for key, value in flatten(expected):
        wanted = value if isinstance(value, int) else pytest.approx(value, abs=tolerance)
        assert ours[key] == wanted, key


@pytest.mark.parametrize("line", lines_of("published-scores.jsonl"), ids=lambda line: line["file"])
def test_a_published_file(line, published, cli):
    expected = dict(line)
    path, gold, split = published(expected.pop("file")), expected.pop("gold"), expected.pop("split")
    ours = cli("score", path, "--gold", gold, "--split", split, "--json").json
    assert_scores(ours, expected, 0.001)


@pytest.mark.parametrize("line", lines_of("noisy-scores.jsonl"), ids=lambda line: line["seed"])
def test_the_gold_with_seeded_mistakes(line, real_data, tmp_path):
    text = tsv(noisy_rows(line["seed"]))
    assert hashlib.sha256(text.encode()).hexdigest().startswith(line["sha256"])
    ours = score(write(tmp_path / "noisy.tsv", text), split=CASES[line["seed"]][0]).to_dict()
    # To the last digit that each script prints.
    assert_scores(ours["document"], line["document"], 0.0501)
    assert_scores(ours["sentence_annotators"], line["sentence_annotators"], 0.00501)


@pytest.mark.slow
@pytest.mark.parametrize(
    "line", lines_of("more-noisy-scores.jsonl"), ids=lambda line: f"{line['gold']}-{line['seed']}"
)
def test_the_other_benchmarks_with_seeded_mistakes(line, real_data, tmp_path):
    expected = dict(line)
    seed, gold, split, sha256 = (expected.pop(key) for key in ("seed", "gold", "split", "sha256"))
    if gold == "recipe-locations":
        text = tsv(noisy_recipe_rows(seed))
    else:
        text = "".join(json.dumps(record) + "\n" for record in noisy_steps(seed, gold, split))
    assert hashlib.sha256(text.encode()).hexdigest().startswith(sha256)
    ours = score(write(tmp_path / "noisy", text), gold, split).to_dict()
    for family, figures in expected.items():
        # MeeT's script prints one decimal, and the others two.
        assert_scores(ours[family], figures, 0.0501 if family == "changes" else 0.00501)


if (SHARED / "parity/expected.jsonl").exists():

    @pytest.mark.slow
    @pytest.mark.parametrize("name", ["expected.jsonl", "more-expected.jsonl"])
    def test_the_maintainers_further_cases(real_data, name):
        lines = map(json.loads, (SHARED / "parity" / name).read_text().splitlines())
        cases = [line for line in lines if line["file"].startswith("parity/")]
        assert len(cases) >= 17
        for case in cases:
            ours = score(SHARED / case.pop("file"), case.pop("gold"), case.pop("split"))
            assert_scores(ours.to_dict(), case, 0.001)

    def test_the_maintainers_cases_of_boxes():
        lines = (SHARED / "parity/boxes-expected.jsonl").read_text().splitlines()
        assert len(lines) == 4
        for case in map(json.loads, lines):
            ours = score(SHARED / case.pop("file"), SHARED / case.pop("gold"))
            assert_scores(ours.to_dict(), case, 0.001)


def test_et_bert_gets_the_figures_of_tables_5_and_8(published):
    scores = score(published("predictions: ET_BERT, 5 columns (test)"))
    printed = {"cat1": 73.55, "cat2": 52.59, "macro_cat12": 63.07, "micro_cat12": 64.22}
    by_event = {"create": (78.51, 76.68), "move": (61.60, 54.12), "destroy": (71.50, 58.62)}
    for event, (whether, when) in by_event.items():
        printed |= {f"events.{event}.cat1": whether, f"events.{event}.cat2": when}
    assert {name: round(scores[f"sentence_annotators.{name}"], 2) for name in printed} == printed
    assert scores.attempted("sentence_annotators.cat3") is None
    assert "document.f1" not in scores


def test_released_logits_score_as_their_presence_file(recipes_predictions, published):
    logits = score(published("predictions: ET_GPT logits (RECIPES test)"), "recipes")
    assert dict(logits) == dict(score(recipes_predictions, "recipes"))
    assert (logits["recipes.cells"], logits["recipes.hypernym_cells"]) == (20_789, 550)


@pytest.mark.parametrize(
    ("predictor", "metric", "paper", "tolerance"),
    [
        ("majority", "accuracy", 57.27, 0.005),
        ("exact-match", "f1", 32.70, 0.6),
        ("first-occurrence", "f1", 74.60, 0.6),
    ],
)
@pytest.mark.slow
def test_recipes_baselines_match_the_paper(
    real_data, cli, workdir, predictor, metric, paper, tolerance
):
    scores = cli("run", "--predictor", predictor, "--gold", "recipes", "--json").json
    assert scores["recipes"][metric] == pytest.approx(paper, abs=tolerance)


@pytest.mark.parametrize(("predictor", "target"), [("rules", 58), ("logreg", 60)])
@pytest.mark.slow
def test_propara_baselines_reach_their_dev_targets(real_data, cli, workdir, predictor, target):
    assert (
        cli("run", "--predictor", predictor, "--split", "dev", "--json").json["document"]["f1"]
        > target
    )
