"""Every kind of system gets one figure and the same warnings from every command and function."""

import csv
import io
import json
import shutil
from pathlib import Path
from statistics import fmean

import pytest
from helpers import DATA, ROOT, SAMPLE, amend_record, write

import propara_eval
from propara_eval import load_gold, score, write_predictions

CORPUS = DATA / "location/sample"
RELEASED = ROOT / "tests/released/stored-ae9bc63"
OVERLAP = "of the tested documents are in its training data"
UNUSABLE = "replies are unusable"
ALTERED = "are not those that its run.json describes"


@pytest.fixture(autouse=True)
def _corpus(cli, home, workdir):
    cli("data", "add", "mine", CORPUS)
    cli("data", "add", "leak", CORPUS / "dev.jsonl", "--split", "train")


def run(cli, out, *more, predictor="logreg", gold="mine"):
    """Its own figure, from before anything had to be found again."""
    arguments = ("--predictor", predictor, "--gold", gold, "--out", out, "--json", *more)
    return cli("run", *arguments).json["document"]["f1"]


# Each gives the system, the options that it needs, its document F1, and its warning.


def a_file(cli, home):
    return str(SAMPLE), {"gold": "mine"}, score(SAMPLE, load_gold("mine"))["document.f1"], None


def a_run(cli, home):
    return "run", {}, run(cli, "run", "--split", "dev", "--train", "leak"), OVERLAP


def a_limited_run(cli, home):
    return "run", {}, run(cli, "run", "--split", "dev", "--limit", 2), None


def a_cv_run(cli, home):
    return "run", {}, run(cli, "run", "--split", "cv"), None


def an_edited_run(cli, home):
    run(cli, "run", "--split", "dev")
    f1 = run(cli, "other", "--split", "dev", predictor="rules")
    shutil.copy("other/predictions.tsv", "run")
    return "run/predictions.tsv", {}, f1, ALTERED


def an_inspect_log(cli, home):
    shutil.copytree(RELEASED / "home/datasets", home / "datasets", dirs_exist_ok=True)
    log = json.loads((RELEASED / "inspect-log.json").read_text())
    log["samples"][0]["scores"]["tracks"]["metadata"]["counts"]["unparsed"] = 2
    write("log.json", json.dumps(log))
    return "log.json", {}, log["results"]["scores"][0]["metrics"]["document.f1"]["value"], UNUSABLE


def a_published_name(cli, home):
    return "meet", {}, 73.09, None


def seeds(cli, home):
    leaky = run(cli, "a", "--split", "dev", "--train", "leak")
    honest = run(cli, "b", "--split", "dev", predictor="rules")
    shutil.copy("b/predictions.tsv", "b.tsv")
    return "Ours=a,b.tsv", {}, fmean([leaky, honest]), OVERLAP


KINDS = [
    a_file, a_run, a_limited_run, a_cv_run, an_edited_run, an_inspect_log, a_published_name, seeds,
]  # fmt: skip


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_one_figure_and_the_same_warnings(kind, cli, home, real_data):
    system, options, f1, warning = kind(cli, home)
    flags = [part for key, value in options.items() for part in (f"--{key}", value)]
    scores = score(system, **options)
    warnings, gold = list(scores.warnings), scores.gold
    assert scores["document.f1"] == pytest.approx(f1, abs=0.005)
    assert [warning in each for each in warnings] == ([True] if warning else [])
    f1 = pytest.approx(scores["document.f1"], abs=1e-4)
    write_predictions(gold.grids, "perfect.tsv", gold)

    def command(*arguments, in_output=True):
        result = cli(*arguments, *flags)
        assert result.code == 0, result.err
        for each in warnings:
            assert each in result.err
            assert each in " ".join(result.out.split()) or not in_output
        assert warnings or not any(each in result.err for each in (OVERLAP, UNUSABLE, ALTERED))
        return result

    assert command("score", system, "--json").json["document"]["f1"] == f1
    assert f"{scores['document.f1']:.2f}" in command("score", system, "--ci").out
    (pair,) = command("compare", system, "perfect.tsv", "--metrics", "F1", "--json").json["pairs"]
    assert pair["a_score"] == f1
    table = command("table", system, "--format", "csv", "--digits", 4).out
    assert float(next(csv.DictReader(io.StringIO(table)))["document.f1"]) == f1
    command("compare", system, "perfect.tsv")
    command("table", system)
    command("explain", system)
    command("validate", system, in_output=False)
    documents = command("explain", system, "--json").json["documents"]
    if kind is not seeds:
        command("submit", system, "--out", "submitted.tsv", in_output=False)
        assert score("submitted.tsv", gold)["document.f1"] == f1

    frame = propara_eval.compare([system, "perfect.tsv"], **options, metrics=["f1"])
    assert (frame.loc[0, "a_score"], frame.attrs["notes"][-1:] == warnings) == (f1, bool(warnings))
    by_document = propara_eval.document_scores(system, **options)
    assert len(by_document) == len(gold.grids)
    assert by_document["document.f1"].mean() == pytest.approx(fmean(d["f1"] for d in documents))
    errors = propara_eval.document_errors(system, **options)
    assert len(errors) == sum(len(document["errors"]) for document in documents)
    assert by_document.attrs["warnings"] == errors.attrs["warnings"] == warnings

    command("results", "add", system, "--name", "Added", in_output=False)
    added = score(sorted(Path("results").iterdir()))
    assert added["document.f1"] == f1
    assert [each.partition(": ")[2] for each in added.warnings] == [
        each.partition(": ")[2] for each in warnings
    ]
    board = cli("leaderboard", "--format", "json", "--digits", 4, "--resamples", 9)
    if warning or kind is a_limited_run:
        assert (warning or "its status is limited") in board.err
    else:
        assert board.json["tables"][0]["rows"][0]["F1"] == f1


@pytest.fixture
def two_golds(cli):
    """The same predictions, in a run on the corpus and in one on a copy with other labels."""
    cli("data", "export", "mine", "--out", "edited")
    records = list(map(json.loads, Path("edited/test.jsonl").read_text().splitlines()))
    for record in records:
        record["states"][0] = ["attic"] * len(record["states"][0])
    write("edited/test.jsonl", "\n".join(map(json.dumps, records)))
    return run(cli, "a", predictor="rules"), run(cli, "b", predictor="rules", gold="edited")


def test_runs_on_two_golds_are_each_scored_on_their_own(cli, two_golds):
    on_mine, on_edited = two_golds
    (pair,) = cli("compare", "a", "b", "--metrics", "f1", "--json").json["pairs"]
    assert (pair["a_score"], pair["b_score"]) == (on_mine, on_edited)
    assert on_mine != on_edited
    printed = cli("compare", "a", "b").out
    assert ("rules, on mine test" in printed, "rules, on edited test" in printed) == (True, True)
    (row,) = csv.DictReader(
        io.StringIO(cli("table", "a", "b", "--format", "csv", "--digits", 4).out)
    )
    assert [float(row[f"document.f1 on {gold} test"]) for gold in ("mine", "edited")] == [
        *two_golds
    ]
    assert "run on different data" in cli("score", "Ours=a,b").err


def test_another_gold_gets_a_notice_and_a_changed_one_a_warning(cli, two_golds):
    on_mine, _ = two_golds
    named = cli("score", "b", "--gold", "mine", "--json")
    assert named.json["document"]["f1"] == on_mine
    assert "b was run on edited test, and is scored on mine test" in named.err
    assert cli("score", "b", "--gold", "./edited/").err == ""
    assert "as the runs beside it are" in cli("table", "b", SAMPLE).err
    cli("data", "export", "mine", "--out", "edited", "--replace")
    assert score("b").warnings == ("rules: the data set edited has changed since the run.",)
    shutil.rmtree("edited")
    assert "was run on edited, which is not here" in cli("score", "b").err


def test_a_trial_leaves_the_finished_run_where_it_is(cli):
    whole = run(cli, "run", predictor="rules")
    trial = run(cli, "run", "--limit", 1, predictor="rules")
    assert [round(score(each)["document.f1"], 4) for each in ("run", "run/limit1")] == [
        whole,
        trial,
    ]


def test_an_added_run_keeps_its_name_and_its_seed(cli):
    run(cli, "run")
    amend_record("run", seed=3)
    assert "Added logreg as" in cli("results", "add", "run").out
    assert [path.name for path in Path("results").iterdir()] == ["logreg_mine_mine_test_seed3"]


@pytest.mark.parametrize("name", ["Cat-1", "cat1", "sentence_grid.cat1"])
def test_every_command_takes_every_name_of_a_metric(cli, name):
    run(cli, "results/a", predictor="rules")
    cat1 = pytest.approx(score("results/a")["sentence_grid.cat1"], abs=0.05)
    for flag in ("--metrics", "--metric"):
        (pair,) = cli("compare", "results/a", SAMPLE, flag, name, "--json").json["pairs"]
        assert (pair["metric"], pair["a_score"]) == ("sentence_grid.cat1", cat1)
    table = cli("table", "results/a", "--metrics", name, "--format", "csv").out
    assert float(next(csv.DictReader(io.StringIO(table)))["sentence_grid.cat1"]) == cat1
    board = cli("leaderboard", "--metrics", name, "--format", "json").json
    assert board["tables"][0]["rows"][0]["Cat-1"] == cat1


def test_a_heading_that_several_metrics_have_is_refused(cli):
    cli("run", "--predictor", "no-change", "--gold", "sample-openpi", "--out", "run")
    assert "Several metrics are called 'F1'" in cli("table", "run", "--metrics", "F1").err
    assert "openpi.bleu_f1" in cli("table", "run", "--metrics", "BLEU F1", "--format", "csv").out


def test_runs_that_happen_to_agree_stay_separate_seeds_when_added(cli):
    for seed in (1, 2):
        run(cli, f"{seed}", predictor="rules")
        amend_record(f"{seed}", seed=seed)
    cli("results", "add", "Ours=1,2")
    cli("results", "add", "1", "--name", "Ours", "--seed", 3)
    board = cli("leaderboard", "--format", "json", "--resamples", 9)
    assert board.json["tables"][0]["rows"][0]["seeds"] == 2
    assert "does not count as another seed" in board.err
    assert "the same predictions" in cli("explain", "Ours=1,1").err


def test_a_run_that_is_added_on_other_data_says_so_and_displaces_nothing(cli):
    cli("run", "--predictor", "logreg", "--gold", "mine", "--split", "dev")
    run(cli, "cv", "--split", "cv")
    cli("results", "add", "cv", "--split", "dev")
    rows = cli("leaderboard", "--format", "json", "--resamples", 9).json["tables"][0]["rows"]
    sources = {row["system"]: row["source"] for row in rows if row["source"] != "reference"}
    assert sources == {"logreg": "our run", "logreg, run on mine cv": "added"}


def test_two_golds_are_resampled_alike_in_either_order(cli, two_golds):
    record = Path("edited/test.benchmark")
    ids = [document.id for document in load_gold("mine").documents]
    prompts = {"prompts": dict.fromkeys(ids[:2], "shared")}
    record.write_text(json.dumps(json.loads(record.read_text()) | prompts))
    forward, backward = (
        cli("compare", *order, "--json").json["pairs"][0] for order in ("ab", "ba")
    )
    assert (forward["a_ci"], forward["p"]) == (backward["b_ci"], backward["p"])


def test_a_gold_file_is_shared_with_the_split_of_the_run(cli):
    f1 = run(cli, "run", "--split", "dev")
    scores = score("run", CORPUS / "dev.jsonl", shared_with="mine")
    assert round(scores["document.f1"], 4) == f1


def test_seeds_without_a_common_score_can_be_printed():
    gold = load_gold("mine")
    unknown = {d.id: [["?"] * (d.steps + 1) for _ in d.entities] for d in gold.documents}
    assert repr(score([gold.grids, unknown], gold)).startswith("Scores(document.f1=")
