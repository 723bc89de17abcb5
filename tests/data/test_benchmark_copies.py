"""Whatever is made from a benchmark keeps its metrics, its topics and its caveat."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from helpers import explored_in, grid, write, write_grids

from propara_eval import Change, document_errors, document_scores, load_gold, score
from propara_eval.data.catalog import open_dataset
from propara_eval.data.gold_files import fingerprint
from propara_eval.data.subsets import folds_of, shared_slice
from propara_eval.runs.overlap import count_overlap

pytestmark = pytest.mark.usefixtures("real_data", "home", "workdir")

HEADLINES = {
    "propara": "document.f1",
    "crts-draft": "document.f1",
    "recipe-locations": "changes.f1",
    "recipes": "recipes.f1",
    "openpi": "openpi.bleu_f1",
}
WITH_LOCATIONS = list(HEADLINES)[:3]


def add_overlay(cli, name):
    base = load_gold(name, "dev")
    first = base.documents[0]
    rows = [
        ("overlay_version", 1), ("base", name), ("dev", base.data_hash), (),
        ("paragraph", "edit", "step", "subject", "value", "type", "reason"),
        (first.id, "set", 1, first.entities[0], "attic", "general-location", "a trial"),
    ]  # fmt: skip
    assert cli("data", "add", "edited", write("overlay.tsv", rows)).code == 0
    return load_gold("edited", "dev")


def made_from(cli, name):
    gold = load_gold(name, "dev")
    assert cli("data", "export", name, "--split", "dev", "--out", "copy").code == 0
    assert cli("data", "export", name, "--split", "cv", "--folds", 2, "--out", "cv").code == 0
    assert cli("data", "add", "mine", "copy").code == 0
    made = {
        "export": load_gold("copy", "dev"),
        "exported file": load_gold(next(Path("copy").rglob("*.jsonl"))),
        "added": load_gold("mine", "dev"),
        "fold": folds_of(load_gold(name, "cv"))[0].test,
        "exported fold": load_gold("cv/fold-2", "dev"),
        "slice": shared_slice(gold, gold.first(9), identical=True),
    }
    return made | ({"overlay": add_overlay(cli, name)} if name in WITH_LOCATIONS else {})


@pytest.mark.slow
@pytest.mark.parametrize("name", HEADLINES)
def test_every_copy_of_every_benchmark(cli, name):
    whole = load_gold(name, "cv")
    for how, gold in made_from(cli, name).items():
        few = gold.first(3)
        assert score(few.grids, few).families[0].headline == HEADLINES[name], how
        assert (gold.task, gold.families) == (whole.task, whole.families), how
        assert gold.groups.items() <= whole.groups.items(), how
        assert bool(gold.prompts) == (name in ("propara", "crts-draft")), how
        assert (whole.caveat or "") in (gold.caveat or ""), how


@pytest.mark.parametrize("name", ["propara", "recipe-locations"])
def test_a_copy_without_a_record_is_recognised(cli, home, name):
    """As an earlier release added or exported it."""
    add_overlay(cli, name)
    (record,) = home.rglob("*.benchmark")
    record.unlink()
    gold, base = load_gold("edited", "dev"), load_gold(name, "dev")
    assert (gold.families, gold.groups) == (base.families, base.groups)
    documents = [d for split in ("cv", "test") for d in load_gold(name, split).documents]
    assert set(open_dataset(name).fingerprints.read_text().split()) == set(
        map(fingerprint, documents)
    )


def test_a_corpus_that_only_shares_ids_with_propara_has_no_topics():
    grids = [grid({"egg": "-|pan"}, id) for id in ("4", "5", "7")]
    assert load_gold(write("own.tsv", write_grids(grids, "action"))).prompts == {}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"metrics": ["chnages"]}, "The nearest is 'changes'"),
        ({"task": "presence"}, "is for the presence task"),
        ({"prompts": None}, "has no valid 'prompts'"),
        ({"format_version": 2}, "Upgrade propara-eval"),
    ],
)
def test_a_faulty_record_is_refused(cli, change, message):
    cli("data", "export", "sample", "--out", "copy")
    record = Path("copy/test.benchmark")
    record.write_text(json.dumps(json.loads(record.read_text()) | change))
    assert message in cli("score", "copy/test.jsonl", "--gold", "copy").err


def test_no_fold_of_openpi_repeats_its_training_text():
    folds = folds_of(load_gold("openpi", "cv"))
    assert [count_overlap(fold.test, [fold.train, fold.dev]) for fold in folds] == [0] * 5


def test_a_recipe_is_explained_by_its_own_metric(cli):
    gold = load_gold("recipe-locations", "dev")

    def misplaced(row):
        action, *places = row
        return Change(action, *(place if place == "-" else f"the {place}" for place in places))

    grids = [
        replace(each, tracks=tuple(tuple(map(misplaced, track)) for track in each.tracks))
        for each in gold.grids
    ]
    arguments = (
        write("wrong.tsv", write_grids(grids, "action")),
        "--gold",
        gold.name,
        "--split",
        "dev",
    )
    explained = cli("explain", *arguments, "--json").json
    assert {document["f1"] for document in explained["documents"]} == {0}
    assert explained["kinds"]["wrong place"] == score(grids, gold)["changes.gold"]
    assert len(document_errors(grids, gold)) == explained["kinds"]["wrong place"]
    assert set(document_scores(grids, gold)["changes.f1"]) == {0}
    (page,) = explored_in(cli("explain", *arguments, "--format", "html").out)
    assert {document["f1"] for document in page["systems"][0]["documents"]} == {"0.0"}


def test_a_finished_run_is_made_again_if_its_metrics_change(cli):
    cli("data", "export", "sample", "--out", "copy")
    run = ("run", "--predictor", "rules", "--gold", "copy", "--out", "run")
    cli(*run)
    assert "up to date" in cli(*run).err
    record = Path("copy/test.benchmark")
    record.write_text(json.dumps(json.loads(record.read_text()) | {"metrics": ["changes"]}))
    assert "up to date" not in cli(*run).err
    assert "changes" in json.loads(Path("run/run.json").read_text())["scores"]
