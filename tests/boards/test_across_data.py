"""`table` and `compare` on folders of runs and on several data sets, and the effect of a corpus."""

import json
import shutil
from pathlib import Path

import pytest
from helpers import DATA, SAMPLE, amend_record, cells_of, records_of, write

from propara_eval import compare, score
from propara_eval.scoring.resampling import Resampler

CORPUS = DATA / "location/sample"
F1 = "document.f1"
SHIFT = f"{F1} on edited test less mine test"


def edit(change, name="edited"):
    """Add a copy of the corpus, whose test records `change` has altered."""
    shutil.copytree(CORPUS, name, ignore=shutil.ignore_patterns("predictions*"))
    records = list(map(json.loads, Path(name, "test.jsonl").read_text().splitlines()))
    write(f"{name}/test.jsonl", "\n".join(map(json.dumps, change(records))))
    write(f"{name}/train.jsonl", (CORPUS / "dev.jsonl").read_text())
    return name


def relabelled(records):
    for record in records[1:]:
        record["states"][0] = ["attic"] * len(record["states"][0])
    return records


@pytest.fixture(autouse=True)
def _corpora(cli, home, workdir):
    cli("data", "add", "mine", CORPUS)
    cli("data", "add", "edited", f"./{edit(relabelled)}")
    shutil.rmtree("edited")


@pytest.fixture
def run(cli):
    def run(*arguments):
        result = cli("run", "--predictor", *arguments, "--out", "runs")
        assert result.code == 0, result.err

    return run


@pytest.fixture
def table(cli):
    return lambda *more: records_of(cli("table", *more, "--format", "csv", "--digits", 4))


def with_its_test(row, key):
    return [float(row[f"{key}{part}"]) for part in ("", " low", " high", " p")]


def as_compared(first, second):
    test = compare([first, second], metrics=["f1"]).iloc[0]
    return pytest.approx([test["difference"], *test["difference_ci"], test["p"]], abs=1e-3)


def test_both_effects_are_those_that_compare_and_the_leaderboard_give(run, table, cli):
    run("logreg", "--train", "mine", "edited", "--gold", "mine", "edited")
    by_edited, by_mine = table("runs", "--gold", "mine", "edited")
    assert (by_mine["system"], by_edited["trained on"]) == ("logreg, trained on mine", "edited")
    folder = "runs/logreg_{}_{}_test".format
    shift = as_compared(folder("mine", "edited"), folder("mine", "mine"))
    gain = as_compared(folder("mine", "mine"), folder("edited", "mine"))
    assert with_its_test(by_mine, SHIFT) == shift
    assert with_its_test(by_mine, f"{F1} on mine test training effect") == gain
    board = cli("leaderboard", "--results", "runs", "--format", "json", "--digits", 4).json
    _, row, gains = next(t["rows"] for t in board["tables"] if t["title"].startswith("Trained"))
    assert with_its_test(row, "Δ F1") == as_compared(
        folder("mine", "mine"), folder("mine", "edited")
    )
    assert with_its_test(gains, "F1 on mine") == gain


def test_rules_lose_1_3_on_the_draft(real_data, cli):
    golds = ("--gold", "propara", "crts-draft")
    cli("run", "--predictor", "rules", *golds, "--out", "both")
    (row,) = cells_of(cli("table", "both", *golds).out)
    assert row["Δ crts-draft minus ProPara: Doc. F1"] == "-1.3 [-3.3, 0.7] p=0.21"


def test_corpora_are_paired_on_the_documents_that_both_have(run, table, cli):
    cli("data", "add", "fewer", f"./{edit(lambda records: relabelled(records)[1:], 'fewer')}")
    run("rules", "--gold", "mine", "fewer")
    result = cli("table", "runs", "--gold", "mine", "fewer", "--format", "csv", "--digits", 4)
    (row,) = records_of(result)
    dropped = json.loads((CORPUS / "test.jsonl").read_text().splitlines()[0])["para_id"]
    assert f"Left unpaired in mine test: {dropped}." in result.err
    assert "over the 5 documents that both have" in row["notes"]
    part = score("runs/rules_mine_test", shared_with="fewer")[F1]
    gap = score("runs/rules_fewer_test")[F1] - part
    assert float(row[f"{F1} on fewer test less mine test"]) == pytest.approx(gap, abs=1e-4)
    (row,) = table("runs", "--gold", "mine", "fewer", "--shared-with", "mine")
    assert float(row[f"{F1} on mine test"]) == pytest.approx(part, abs=1e-4)


def test_other_texts_under_the_same_ids_are_not_paired(run, table, cli):
    def reworded(records):
        return [r | {"sentence_texts": ["Zzz."] * len(r["sentence_texts"])} for r in records]

    cli("data", "add", "other", f"./{edit(reworded, 'other')}")
    run("rules", "--gold", "mine", "other")
    assert not any(" less " in key for key in table("runs")[0])
    assert "different documents" in cli("compare", "runs").err


def test_a_lucky_seed_does_not_widen_the_effect_of_the_test_corpus(table):
    seeds = [SAMPLE, CORPUS / "test.jsonl"]
    (row,) = table(f"Ours={seeds[0]},{seeds[1]}", "--gold", "mine", "edited")
    _, low, high, _ = with_its_test(row, SHIFT)
    tallies = [[score(s, gold).tallies["document"] for s in seeds] for gold in ("edited", "mine")]
    apart = (
        Resampler(6, 10_000, 0).compare(tallies, [(0, 1)], ["f1"]).differences[0, 1]["f1"].interval
    )
    assert high - low < (apart[1] - apart[0]) / 2


def test_corpora_that_differ_in_few_documents_get_no_interval(run, cli):
    cli("data", "add", "close", f"./{edit(lambda r: relabelled(r[:3]) + r[3:], 'close')}")
    run("rules", "--gold", "mine", "close")
    out = cli("table", "runs").out
    assert "[" not in cells_of(out)[0]["Δ mine minus close: Doc. F1"]
    assert "fewer than 5 topics or documents differ" in out
    assert "differ on too few" in cli("compare", "runs").out


def test_a_folder_groups_seeds_and_names_what_it_leaves_out(run, cli, table):
    for seed, file in enumerate((SAMPLE, CORPUS / "test.jsonl")):
        cli(
            "results",
            "add",
            file,
            "--name",
            "A",
            "--gold",
            "mine",
            "--seed",
            seed,
            "--results",
            "runs",
        )
    assert score("runs")[F1] == (score(SAMPLE, "mine")[F1] + 100) / 2
    run("rules", "no-change", "--gold", "mine", "edited")
    run("rules", "no-change", "--gold", "mine", "--limit", 1)
    record = Path("runs/no-change_mine_test/run.json")
    write(record, record.read_text().replace('"finished"', '"partial"'))
    result = cli("table", "runs", "--gold", "mine", "--format", "csv")
    assert [(row["system"], row["seeds"]) for row in records_of(result)] == [
        ("A", "2"),
        ("rules", "1"),
    ]
    for why in ("2 runs on edited test", "its status is partial", "it is limited to 1 document"):
        assert why in result.err
    assert "limit" not in result.out
    assert "Name one run's folder" in cli("score", "runs").err
    assert "holds no run to score" in cli("table", "runs", "--split", "dev").err


def test_rows_are_chosen_named_ordered_and_tested_by_their_new_names(run, cli):
    run("rules", "no-change", "logreg", "--gold", "mine", "edited")
    out = cli("table", "runs", "--rows", "Ours=RULES", "Floor=no-change", "--against", "Floor").out
    assert [row["System"] for row in cells_of(out)] == ["Ours", "Floor"]
    assert "Differs from Floor" in out
    assert "There is no row 'ruls'" in cli("table", "runs", "--rows", "ruls").err
    assert "Two rows" in cli("table", "runs", "--rows", "A=rules", "A=logreg").err
    named = cells_of(cli("table", "Ours=runs/rules_mine_test,runs/rules_edited_test").out)
    assert [row["System"] for row in named] == ["Ours"]


def test_systems_with_other_settings_on_another_corpus_do_not_share_a_row(cli, table):
    for gold, settings in (("mine", {"k": 1}), ("edited", {"k": 2})):
        cli("run", "--predictor", "rules", "--gold", gold)
        amend_record(f"results/rules_{gold}_test", settings=settings, system_id=None)
    assert [row["system"] for row in table("results")] == ["rules, k=2", "rules, k=1"]


def test_a_file_is_scored_only_on_the_golds_that_it_answers(cli, table):
    def renamed(records):
        records[0]["participants"][0] = "renamed"
        return records

    cli("data", "add", "other", f"./{edit(renamed, 'other')}")
    cli("run", "--predictor", "rules", "--gold", "other", "--out", "run")
    for more in ((), ("--allow-missing",)):
        result = cli("table", SAMPLE, "run", "--gold", "mine", "other", "--format", "csv", *more)
        row = records_of(result)[0]
        assert (bool(row[f"{F1} on mine test"]), row[f"{F1} on other test"]) == (True, "")
        assert "has no score on other test" in result.err
    assert "which --gold does not name" in cli("table", "run", "--gold", "mine", "edited").err
    assert "None of these systems" in cli("table", SAMPLE, "--gold", "mine", "other").err


def test_published_and_quoted_systems_stand_among_the_rows(real_data, cli):
    golds = ("propara", "recipe-locations", "openpi")
    meet, koala, gpt = cells_of(cli("table", "MeeT", "KOALA", "GPT-2", "--gold", *golds).out)
    assert (meet["ProPara: Doc. F1"], meet["Recipe locations: All F1"]) == ("**73.1**", "66.0")
    assert (koala["System"][:7], koala["ProPara: Doc. F1"]) == ("[KOALA†", "70.4")
    assert (gpt["ProPara: Doc. F1"], gpt["OpenPI: BLEU F1"]) == ("–", "16.1")


def test_compare_tests_no_pair_that_differs_in_both_system_and_data(run, cli):
    run("rules", "no-change", "--gold", "mine", "edited")
    pairs = cli("compare", "runs", "--metrics", "f1", "--json").json["pairs"]
    parts = [[Path(pair[side]).name.split("_")[:2] for side in "ab"] for pair in pairs]
    assert [(a[0] == b[0]) + (a[1] == b[1]) for a, b in parts] == [1, 1, 1, 1]


@pytest.mark.parametrize("golds", [["mine"], ["mine", "edited"], [CORPUS / "test.jsonl"]])
def test_the_systems_may_follow_the_gold(table, golds):
    assert table("--gold", *golds, SAMPLE) == table(SAMPLE, "--gold", *golds)


def test_a_system_between_others_may_follow_the_gold(run, table):
    run("rules", "no-change", "--gold", "mine")
    for system in (CORPUS / "test.jsonl", "runs", f"A={SAMPLE}"):
        assert table(SAMPLE, "--gold", "mine", system) == table(SAMPLE, system, "--gold", "mine")


def test_a_file_for_each_corpus_is_no_pair_of_seeds_on_their_shared_documents(run, cli, table):
    def renamed(records):
        records[0]["participants"][0] = "renamed"
        return records

    cli("data", "add", "other", f"./{edit(renamed, 'other')}")
    golds = ("--gold", "mine", "other", "--shared-with", "other")
    (row,) = table(f"Ours={SAMPLE},other/test.jsonl", *golds)
    assert (row["seeds"], row[f"{F1} on other test"]) == ("1", "100.0")


def test_golds_whose_paths_end_alike_keep_their_columns(run, table):
    run("rules", "--gold", edit(list, "a/g"), edit(relabelled, "b/g"))
    (row,) = table("runs")
    assert row[f"{F1} on a/g test"] != row[f"{F1} on b/g test"]


def test_a_sweep_beside_an_earlier_run_is_found(run, table):
    run("logreg", "--gold", "mine")
    run("rules", "no-change", "--gold", "mine")
    assert [row["system"] for row in table("runs")] == ["logreg", "no-change", "rules"]
    assert score("runs")[F1] == score("runs/predictions.tsv")[F1]


def test_seeds_stay_together_if_only_some_know_their_training_datas_hash(run, cli, table):
    run("logreg", "--gold", "mine")
    for seed, source in enumerate(("runs", SAMPLE)):
        stated = ("--name", "A", "--gold", "mine", "--train", "mine", "--seed", seed)
        cli("results", "add", source, *stated)
    assert [row["seeds"] for row in table("results")] == ["2"]


def test_what_could_be_mistaken_is_refused_or_explained(run, cli):
    run("logreg", "rules", "--gold", "mine", "edited")
    assert "For logreg, the training data changes with the test data" in cli("table", "runs").out
    assert "also differ in their training data" in cli("compare", "runs").out
    assert "Several systems are called rules" in cli("compare", "runs", "--against", "rules").err
    names = [row["System"] for row in cells_of(cli("table", "Ours=runs").out)]
    assert names == ["Ours, logreg", "Ours, rules"]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("table R,L", "2 runs that differ in predictor"),
        ("table X=R X=L", "| X, logreg "),
        ("table runs other --against logreg", "Several systems are called logreg"),
        ("table L other --rows X=logreg --against X", "one of 'X, c=0.3', 'X, c=3.0'"),
        ("table runs --rows logreg --against other", "Differs from logreg, c=3.0"),
        ("table runs --rows rules=logreg --against R", "Two rows would be called rules"),
        ("table runs --rows A=logreg B=logreg", "gives logreg two names"),
        ("table L logreg=lr0.1", "| runs/logreg"),
        ("table lr0.1 --gold mine", "| lr0.1 "),
        ("compare X=R X=edited-run --against X", "one of 'runs/rules_mine_test', 'edited-run'"),
        ("compare X=lr0.1 X=lr0.2 --gold mine", "Two rows would be called X"),
    ],
)
def test_no_label_stands_for_two_systems(arguments, expected, run, cli):
    run("rules", "logreg", "--gold", "mine")
    cli("run", "--predictor", "logreg", "--gold", "mine", "--set", "c=3", "--out", "other")
    cli("run", "--predictor", "rules", "--gold", "edited", "--out", "edited-run")
    shutil.copy(SAMPLE, "lr0.1")
    shutil.copy(CORPUS / "test.jsonl", "lr0.2")
    arguments = arguments.replace("R", "runs/rules_mine_test")
    result = cli(*arguments.replace("L", "runs/logreg_mine_mine_test").split())
    assert expected in result.out + result.err
