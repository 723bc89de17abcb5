"""Over random sets of runs: marks, labels, intervals and verdicts are true of the rows shown."""

import json
import random
import re
from dataclasses import replace
from pathlib import Path

import pytest
from helpers import DATA, amend_record, cells_of, records_of, write

from propara_eval import compare, load_gold, score, write_predictions

pytestmark = pytest.mark.slow

RESAMPLES = 400
METRICS = {"Doc. F1": "document.f1", "Grid micro": "sentence_grid.micro"}
SETTINGS = [
    {},
    {"temperature": 0.7},
    {"extra": '{"reasoning_effort": "high"}'},
    {"extra": '{"reasoning_effort": "low", "options": {"top_k": 5}}'},
    {"prompts": "elsewhere-0123abcd/terse"},
]


def add_corpus(cli, name, documents, chance):
    """Of the sample's documents, each under a new id."""
    text = "".join((DATA / f"location/sample/{s}.jsonl").read_text() for s in ("train", "dev"))
    records = chance.sample(list(map(json.loads, text.splitlines())), documents)
    lines = (json.dumps(record | {"para_id": str(n)}) for n, record in enumerate(records))
    cli("data", "add", name, write("test.jsonl", "\n".join(lines)))
    return load_gold(name)


def add_run(cli, gold, chance, skill, number, **record):
    """It has each track right with this chance, and otherwise another entity's."""
    grids = [
        replace(
            grid,
            tracks=tuple(
                track if chance.random() < skill else chance.choice(grid.tracks)
                for track in grid.tracks
            ),
        )
        for grid in gold.grids
    ]
    write_predictions(grids, "made.tsv", gold)
    folder = Path("results", str(number))
    cli("results", "add", "made.tsv", "--name", "x", "--gold", gold.name, "--results", folder)
    (folder,) = folder.iterdir()
    amend_record(folder, origin="run", system_id=None, started=f"2026-01-{number:02}", **record)
    return str(folder)


def random_systems(cli, chance):
    """Each one's runs, by its F1. Some are seeds, some are namesakes, and some are hidden."""
    gold, systems, kinds = add_corpus(cli, "mine", chance.choice([5, 6, 9, 24]), chance), [], []
    while len(kinds) < 5:
        model = chance.choice(["a/small", "b/small", "a/large"])
        kind = model, chance.choice(SETTINGS), chance.choice(["ce98dc695fc3", "216897e713cb"])
        kinds += [kind] if kind not in kinds else []
    for model, settings, wording in kinds:
        skill = chance.choice([0, 0.3, 0.6, 0.8, 0.9, 1])
        listed = "".join(f", {name}={value}" for name, value in settings.items())
        record = {
            "name": f"llm ({model}{listed})",
            "predictor": "llm",
            "settings": settings,
            "provenance": {"model": model, "prompt_hash": wording},
            "details_only": chance.choice([None, None, "a trial"]),
        }
        first = sum(map(len, systems)) + 1
        seeds = range(first, first + chance.choice([1, 1, 3]))
        systems.append([add_run(cli, gold, chance, skill, n, seed=n, **record) for n in seeds])
    return systems


def compared(systems, metric, against=None):
    return compare(systems, metrics=[metric], against=against, resamples=RESAMPLES)


def rows_in(page, heading):
    section = Path(page).read_text().partition(f"# {heading}\n")[2].partition("\n#")[0]
    return [row for row in cells_of(section) if row["source"] != "reference"], section


@pytest.mark.parametrize("seed", range(8))
def test_compare_gives_every_mark_of_the_rows_shown(seed, cli, home, workdir):
    chance = random.Random(seed)
    every = random_systems(cli, chance)
    options = ("--resamples", RESAMPLES, "--digits", 4)

    # Each system has one label, in words, in `table` and `compare` and on the leaderboard.
    given = [",".join(runs) for runs in every]
    labels = [row["system"] for row in records_of(cli("table", *given, "--format", "csv"))]
    assert len(set(labels)) == len(every)
    assert not re.search(r"[0-9a-f]{8}|[{}\"]|results", " ".join(labels))
    assert all(label in cli("compare", *given, "--resamples", 9).out for label in labels[:2])
    by_label = dict(zip(labels, every, strict=True))

    assert cli("leaderboard", *options).code == 0
    tables = [(*rows_in("leaderboard.md", "mine test"), METRICS)]
    details = rows_in("leaderboard-details.md", "mine test: document level")
    tables.append((*details, {"F1": "document.f1"}))
    assert len(details[0]) == len(every)
    for rows, section, columns in tables:
        shown = {row["system"]: by_label[row["system"].replace("\\", "")] for row in rows}
        for heading, metric in columns.items() if len(rows) > 1 else ():
            marked = {row["system"] for row in rows if "≈" in row[heading]}
            named = re.search(rf"≈ in {heading}: not significantly below (.*?)\.(?:\s|$)", section)
            scores = {name: score(runs)[metric] for name, runs in shown.items()}
            best = named[1] if named else max(scores, key=scores.get)
            assert scores[best] == max(scores.values())
            tests = compared(shown, metric, best)
            assert marked == set(tests[tests.p_holm >= 0.05].a)

    chosen = chance.sample(labels, 3)
    table = cli("table", "results", "--rows", *chosen, "--against", chosen[0], *options)
    assert table.code == 0, table.err
    tests = compared({label: by_label[label] for label in chosen}, "document.f1", chosen[0])
    starred = {row["System"] for row in cells_of(table.out) if "\\*" in row["Doc. F1"]}
    assert {name.replace("\\", "") for name in starred} == set(tests[tests.p_holm < 0.05].a)


@pytest.mark.parametrize("seed", range(8))
def test_each_interval_is_in_range_and_agrees_with_its_verdict(seed, cli, home, workdir):
    systems = {str(n): runs for n, runs in enumerate(random_systems(cli, random.Random(seed)))}
    metrics = ["f1", "precision", "moves.recall", "micro", "cat2"]
    for test in compare(systems, metrics=metrics, resamples=RESAMPLES).itertuples():
        for value, (low, high) in ((test.a_score, test.a_ci), (test.b_score, test.b_ci)):
            assert 0 <= low <= value <= high <= 100
            assert low < high
        assert ("is significantly better" in test.verdict) == (test.p_holm < 0.05)
        if test.difference_ci is None:
            assert test.p >= 0.05
            continue
        low, high = test.difference_ci
        assert -100 <= low <= test.difference <= high <= 100
        assert low < high
        says_so = re.search("is significantly better|differ on .* before correction", test.verdict)
        assert (not low <= 0 <= high) == (test.p < 0.05) == bool(says_so)


def test_only_the_seeds_on_both_corpora_are_paired(cli, home, workdir):
    first, second = (add_corpus(cli, name, 20, random.Random(0)) for name in ("one", "two"))
    chance, record = random.Random(1), {"name": "mine", "predictor": "mine"}
    ones = [add_run(cli, first, chance, 0.9 - n / 4, n, seed=n, **record) for n in (1, 2, 3)]
    twos = [add_run(cli, second, chance, 0.5, n + 3, seed=n, **record) for n in (1, 2)]
    gap = score(twos)["document.f1"] - score(ones[:2])["document.f1"]
    options = ["--format", "csv", "--digits", 4, "--resamples", RESAMPLES]
    (row,) = records_of(cli("table", "results", *options))
    assert float(row["document.f1 on two test less one test"]) == pytest.approx(gap, abs=1e-4)
    assert "over the seeds that both data sets have: mine." in row["notes"]
    test = compared({"two": twos[::-1], "one": ones}, "f1").iloc[0]
    assert test.difference == pytest.approx(gap, abs=1e-4)
    low = float(row["document.f1 on two test less one test low"])
    assert test.difference_ci[0] == pytest.approx(low, abs=1e-4)


def test_pooled_runs_say_what_varies(cli, home, workdir):
    chance = random.Random(0)
    gold = add_corpus(cli, "mine", 6, chance)
    runs = [
        add_run(cli, gold, chance, 0.5, n, predictor="llm", provenance={"prompt_hash": str(n) * 12})
        for n in (1, 2, 3)
    ]
    pooled = f"Ours={','.join(runs)}"
    table = cli("table", pooled).out
    assert "standard deviation over 3 runs that differ in wording (Ours)" in table
    assert "3 seeds" not in table
    assert "3 runs that differ in wording" in cli("score", pooled).err
    labels = [row["System"] for row in cells_of(cli("table", *runs[::-1]).out)]
    assert labels == ["x, wording 3", "x, wording 2", "x, wording 1"]


@pytest.mark.parametrize("operations", [12, 5])
def test_unrelated_scenarios_with_the_same_ids_are_not_paired(operations, cli, workdir):
    for name, seed, length in (("one", 1, 12), ("two", 2, operations)):
        options = ("--seed", seed, "--operations", length, "--documents", 6)
        cli("data", "generate", "boxes", "--out", name, *options)
        records = map(json.loads, Path(name, "test.jsonl").read_text().splitlines())
        lines = (json.dumps(record | {"id": str(n)}) for n, record in enumerate(records))
        write(f"{name}/test.jsonl", "\n".join(lines))
    cli("run", "--predictor", "no-change", "--gold", "one", "two", "--out", "runs")
    assert [list(row) for row in cells_of(cli("table", "runs").out)] == [
        ["System", "one: Changed", "two: Changed"]
    ]
    assert "different documents" in cli("compare", "runs").err


def test_a_difference_between_corpora_says_what_each_gold_scores(real_data, cli, workdir):
    golds = ("propara", "crts-draft")
    cli("run", "--predictor", "rules", "--gold", *golds, "--out", "runs")
    note = "the gold itself scores 98.9 on propara test and 100.0 on crts-draft test"
    assert note in cli("table", "runs", "--gold", *golds).out
    assert "the gold itself scores 98.94 on propara" in cli("compare", "runs").out


@pytest.mark.parametrize(
    ("name", "model", "is_marked"),
    [
        ("A", "acme/flanders-bert", False),
        ("A", "google/flan-t5-base", True),
        ("Flan-T5-XL", None, True),
        ("FlanT5", None, True),
        ("Flannel", None, False),
    ],
)
def test_a_model_that_was_tuned_on_flan_is_marked(name, model, is_marked, real_data, cli, workdir):
    write_predictions(load_gold("propara", "dev").grids, "dev.tsv", split="dev")
    cli("results", "add", "dev.tsv", "--split", "dev", "--name", name)
    amend_record(*Path("results").iterdir(), provenance={"model": model})
    assert ("tuned on Flan" in cli("table", "results").out) == is_marked


@pytest.mark.parametrize("command", [["table"], ["explain"], ["explain", "--format", "svg"]])
def test_a_replica_is_called_one_everywhere(command, cli, home, workdir):
    cli("data", "add", "dishes", DATA / "presence/sample")
    cli("run", "--predictor", "exact-match", "--gold", "dishes", "--out", "run")
    amend_record("run", predictor="et-bert", listed_as="et-bert", faults=["it is odd"])
    assert "replica of ET_BERT" in cli(*command, "run").out.replace("\\", "")
