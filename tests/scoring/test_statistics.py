"""Intervals, paired tests and Holm's correction, against independent figures."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import SAMPLE, SAMPLE_RECIPES
from scipy import stats

from propara_eval import InputError, compare, load_gold, score
from propara_eval.core.metrics import Tally
from propara_eval.scoring import resampling
from propara_eval.scoring.resampling import Resampler, holm
from propara_eval.tasks.location.metrics.document import DOCUMENT

MEAN = replace(DOCUMENT, formulas=lambda totals: {"mean": totals[1] / totals[0]})


def tally(values):
    return Tally(MEAN, [(1.0, float(value)) for value in values])


def p_value(first, second, resamples=20_000):
    resampler = Resampler(len(first[0]), resamples, 0)
    systems = [list(map(tally, system)) for system in (first, second)]
    return resampler.compare(systems, [(0, 1)], ["mean"]).differences[0, 1]["mean"].p


def test_the_interval_of_a_mean_difference_is_students():
    first, second = np.random.default_rng(0).normal(50, 10, size=(2, 8))
    theirs = stats.ttest_rel(first, second).confidence_interval()
    ours = Resampler(8, 200_000, 0).compare([[tally(first)], [tally(second)]], [(0, 1)])
    assert ours.differences[0, 1]["mean"].interval == pytest.approx(tuple(theirs), abs=0.05)


def test_the_interval_of_a_score_leans_away_from_the_end_of_the_scale():
    low, high = Resampler(20, 20_000, 0).intervals([tally([100] * 19 + [0])])["mean"]
    exact = stats.binomtest(19, 20).proportion_ci()
    assert 100 * exact.low - 10 < low < 100 * exact.low
    assert 99 < high < 100


def test_too_few_documents_get_no_interval(cli):
    gold = load_gold("sample").first(4)
    no_change = {d.id: [["?"] * (d.steps + 1) for _ in d.entities] for d in gold.documents}
    scores = score(no_change, gold, ci=True)
    assert scores.to_dict()["ci"]["document"]["f1"] is None
    assert "needs 5 documents or more, and this data has 4" in scores.notices[-1]
    pair = compare({"gold": gold.grids, "none": no_change}, gold, metrics=["f1"]).loc[0]
    assert (pair["difference_ci"], pair["detectable"], pair["p"] >= 1 / 8) == (None, None, True)
    assert pair["verdict"].endswith("too few of these 4 documents for a test.")


def test_the_p_value_of_one_seed_each_agrees_with_the_exact_test():
    random = np.random.default_rng(1)
    first, second = random.normal(0.5, size=10), random.normal(size=10)
    exact = stats.permutation_test((first - second,), np.mean, permutation_type="samples").pvalue
    assert p_value([first], [second]) == pytest.approx(exact, abs=0.01)


def test_seeds_that_are_alike_on_every_document_get_welchs_test():
    first, second = [3.0, 5.0, 9.0], [1.0, 2.0, 2.5, 4.0]
    welch = stats.ttest_ind(first, second, equal_var=False).pvalue
    by_document = ([[score] * 20 for score in system] for system in (first, second))
    assert p_value(*by_document, resamples=200) == pytest.approx(welch)


def test_documents_of_one_prompt_are_drawn_together():
    values, topics = [1, 5, 2, 9, 4], ["a", "b", "c", "d", "e"]
    alone = Resampler(5, 500, 0).intervals([tally(values)])
    assert Resampler(15, 500, 0, topics * 3).intervals([tally(values * 3)]) == alone
    assert Resampler(15, 500, 0).intervals([tally(values * 3)]) != alone


def test_p_is_never_zero_and_is_one_for_the_same_system():
    assert p_value([[1] * 60], [[0] * 60], resamples=99) == 1 / 100
    assert p_value([[0.1, 0.7, 0.3]], [[0.1, 0.7, 0.3]]) == 1
    assert p_value([[1] * 6, [1] * 6], [[0] * 6, [0] * 6]) == 1 / 32


def test_drawing_in_batches_changes_nothing(monkeypatch):
    whole = score(SAMPLE, "sample", ci=True, resamples=500).to_dict()
    monkeypatch.setattr(resampling, "_CELLS_PER_BATCH", 100)
    assert score(SAMPLE, "sample", ci=True, resamples=500).to_dict() == whole


def test_holm():
    assert holm([0.01, 0.04, 0.03, 0.6]) == pytest.approx([0.04, 0.09, 0.09, 0.6])
    assert holm([0.7, 0.9]) == [1, 1]


@pytest.mark.parametrize(
    ("path", "gold", "family"),
    [(SAMPLE, "sample", "sentence_grid"), (SAMPLE_RECIPES, "sample-recipes", "recipes")],
)
def test_intervals_are_seeded_and_signed(cli, path, gold, family):
    first, again, other = (
        cli("score", path, "--gold", gold, "--ci", "--json", "--seed", s, "--resamples", 200).json
        for s in (0, 0, 1)
    )
    assert first == again
    assert first["ci"][family] != other["ci"][family]
    assert other["signature"].endswith("|resamples:200|seed:1")


def test_meet_against_the_other_published_systems(published):
    names = ("MeeT", "CGLI", "NCET, a reimplementation")
    meet, *others = (published(f"predictions: {name} (test)") for name in names)
    by_document = score(meet, ci=True, resample_by="document").intervals["document.f1"]
    assert by_document == pytest.approx((68.5, 77.4), abs=0.4)
    tests = compare([meet, *others, meet], metrics=["f1"], resample_by="document")
    cgli, ncet, itself = tests["p"][:3]
    assert (cgli, ncet < 0.01, itself) == (pytest.approx(0.66, abs=0.02), True, 1)


def test_systems_without_locations_are_compared_on_what_they_attempt(cli, published):
    files = (
        published("predictions: MeeT (test)"),
        published("predictions: ET_BERT, 5 columns (test)"),
    )
    (pair,) = cli("compare", *files, "--json").json["pairs"]
    assert (pair["metric"], round(pair["b_score"], 2)) == ("sentence_annotators.micro_cat12", 64.22)


@pytest.mark.parametrize(
    ("family", "metric"), [("document", "f1"), ("sentence_annotators", "micro")]
)
@pytest.mark.slow
def test_the_false_positive_rate_is_near_five_percent(published, family, metric):
    """Each paragraph's answer comes from either system by a coin toss, so neither mix is better."""
    gold = load_gold()
    meet, ncet = (
        score(published(f"predictions: {name} (test)"), gold).tallies[family]
        for name in ("MeeT", "NCET, a reimplementation")
    )
    trials, rejected = 1000, 0
    for trial, tosses in enumerate(np.random.default_rng(0).integers(2, size=(trials, 54))):
        mixes = [
            [
                Tally(
                    meet.family,
                    [(meet, ncet)[toss ^ side].rows[i] for i, toss in enumerate(tosses)],
                )
            ]
            for side in (0, 1)
        ]
        rejected += (
            Resampler(54, 399, trial).compare(mixes, [(0, 1)], [metric]).differences[0, 1][metric].p
            <= 0.05
        )
    print(f"{family}: {rejected / trials:.1%}")
    assert 0.035 <= rejected / trials <= 0.065


@pytest.fixture
def systems(published, workdir):
    for name in ("MeeT", "CGLI", "LEMON"):
        Path(name).symlink_to(published(f"predictions: {name} (test)"))
    Path("gold").symlink_to(published("ProPara test: answers"))


def test_what_propara_test_can_detect(systems, cli):
    result = cli("compare", "MeeT", "CGLI", "--metric", "f1", "--json").json
    (pair,) = result["pairs"]
    assert round(pair["difference"], 2) == 0.74
    assert pair["difference_ci"] == pytest.approx([-3.7, 5.2], abs=0.15)
    assert pair["detectable"] == pytest.approx(6.2, abs=0.2)
    assert pair["verdict"].startswith("MeeT and CGLI do not differ significantly")
    assert "ignore the noise of training" in result["notes"][0]


def test_prompts_are_drawn_by_default(systems, cli):
    scores = cli("score", "MeeT", "--ci", "--json").json
    assert scores["ci"]["document"]["f1"] == pytest.approx([66.4, 78.9], abs=0.2)
    assert scores["signature"].endswith("|resample-by:prompt")
    assert "18 topics" in cli("compare", "MeeT", "CGLI").out
    assert "54 documents" in cli("compare", "MeeT", "CGLI", "--resample-by", "document").out
    assert "Ask for them with --ci" in cli("score", "MeeT", "--resample-by", "prompt").err
    refused = cli("score", SAMPLE, "--gold", "sample", "--ci", "--resample-by", "prompt")
    assert "are not known" in refused.err


@pytest.mark.slow
def test_a_significant_difference_has_an_interval_without_zero(real_data, cli, workdir):
    """By the randomisation test alone, p is 0.04 here."""
    made = cli("run", "--predictor", "logreg", "rules", "--json").json
    runs = [run["folder"] for run in made]
    pair = compare(runs, metrics=["f1"]).loc[0]
    assert pair["difference_ci"][0] < 0
    assert pair["p"] > 0.05


def test_a_tiny_p_is_printed_as_a_bound(systems, cli):
    printed = cli("compare", "gold", "MeeT", "--resamples", 50_000).out
    assert "<0.0001" in printed
    assert "0.0000" not in printed


def test_one_lucky_seed_is_not_significant(systems, cli):
    arguments = ("three=CGLI,LEMON,gold", "--against", "MeeT", "--metric", "f1", "--json")
    (pair,) = cli("compare", *arguments).json["pairs"]
    assert (pair["a"], pair["b"], round(pair["difference"], 1)) == ("three", "MeeT", 8.4)
    assert pair["p"] > 0.3
    assert pair["difference_ci"][0] < 0
    frame = compare({"three": ["CGLI", "LEMON", "gold"], "MeeT": "MeeT"}, metrics=["f1"])
    assert frame.loc[0, "p"] == pair["p"]
    assert "the same predictions" in cli("compare", "twice=CGLI,CGLI", "MeeT").err


def test_against_corrects_over_its_own_tests_alone(systems, cli):
    common = ("MeeT", "CGLI", "gold", "--metric", "f1", "--json", "--resamples", 999)
    pairs = cli("compare", *common, "--against", "./MeeT").json["pairs"]
    assert [(pair["a"], pair["b"]) for pair in pairs] == [("CGLI", "MeeT"), ("gold", "MeeT")]
    assert pairs[1]["p_holm"] == pytest.approx(2 / 1000)
    assert cli("compare", *common).json["pairs"][1]["p_holm"] == pytest.approx(3 / 1000)
    assert "raise --resamples" in cli("compare", "MeeT", "CGLI", "gold", "--resamples", 50).err
    assert "raise --resamples" not in cli("compare", "MeeT", "CGLI", "--resamples", 50).err


def test_a_breakdown_compares_systems_on_each_kind_of_event(systems, cli):
    rows = cli("compare", "MeeT", "CGLI", "--breakdown", "--json").json["breakdown"]
    (moves,) = [row for row in rows if (row["group"], row["measure"]) == ("move", "recall")]
    tracks = [track for grid in load_gold().grids for track in grid.tracks]
    gold_moves = sum(change.action == "MOVE" for track in tracks for change in track)
    (meet, cgli), (pair,) = moves["systems"], moves["pairs"]
    assert meet["cases"] == cgli["cases"] == gold_moves
    assert pair["difference"] == pytest.approx(meet["rate"] - cgli["rate"], abs=1e-3)
    assert pair["ci"][0] < pair["difference"] < pair["ci"][1] < 0


def test_a_misspelt_unit_of_resampling_is_refused_without_intervals_too():
    gold = load_gold("sample")
    with pytest.raises(InputError, match="changes only the intervals"):
        score(gold.grids, gold, resample_by="prompts")
