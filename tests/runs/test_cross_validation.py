"""`--split cv`: fixed folds that share no topic, and nothing held out that reaches `fit`."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

import pytest
from helpers import DATA, write

from propara_eval import InputError, load_gold
from propara_eval.data.subsets import folds_of

pytestmark = pytest.mark.usefixtures("home", "workdir")
# For each predictor that has predicted: what it was given to learn from, and what to predict.
CALLS = []


@dataclass
class Spy:
    tasks = ("location",)
    operational = ("stop_after", "max_cost")
    stop_after: int = 99
    max_cost: float | None = None

    def fit(self, train, dev):
        assert not hasattr(self, "learnt")
        self.learnt = train, dev

    def predict(self, documents):
        if len(CALLS) >= self.stop_after:
            raise InputError("Stopped.")
        CALLS.append((*self.learnt, documents, self.max_cost))
        return ([["?"] * (d.steps + 1) for _ in d.entities] for d in documents)

    def estimate(self, documents, train):
        return f"learns from {len(train.grids)}, predicts {len(documents)}"

    def usage(self):
        return {"cost": 0.25}


@pytest.fixture
def run(cli):
    CALLS.clear()
    command = ("run", "--predictor", f"{__name__}:Spy", "--split", "cv", "--out", "run", "--json")
    return lambda *more: cli(*command, *more)


def ids(*golds):
    return {document.id for gold in golds for document in gold.documents}


def test_a_dry_run_estimates_from_the_data_of_a_fold(cli):
    planned = cli(
        "run", "--predictor", f"{__name__}:Spy", "--gold", "sample", "--split", "cv", "--dry-run"
    )
    train, _, test = folds_of(load_gold("sample", "cv"))[0]
    assert f"first fold:\nlearns from {len(train.grids)}, predicts {len(test.grids)}" in planned.out


@pytest.fixture
def topics(published):
    """Each paragraph's topic, read from ProPara's own files."""
    found = {}
    for split in ("train", "dev", "test"):
        for line in published(f"ProPara {split}: grids as tsv").read_text().splitlines():
            id, _, text, *_ = [*line.split("\t"), "", ""]
            if text.startswith("PROMPT"):
                found[id] = text.lower().strip(" .?")
    return found


def test_the_stored_groups_are_proparas_topics(topics):
    ours, theirs = defaultdict(set), defaultdict(set)
    for id, key in load_gold().prompts.items():
        ours[key].add(id)
        theirs[topics[id]].add(id)
    assert sorted(map(sorted, ours.values())) == sorted(map(sorted, theirs.values()))
    assert len(topics) == sum(map(len, ours.values())) == 488


def test_no_held_out_label_or_topic_reaches_fit(run, topics):
    assert run().json["documents"] == 434
    everything = ids(load_gold("propara", "train"), load_gold("propara", "dev"))
    predicted = Counter(document.id for _, _, documents, _ in CALLS for document in documents)
    assert (len(CALLS), predicted) == (5, Counter(everything))
    for train, dev, documents, _ in CALLS:
        held_out = {document.id for document in documents}
        assert ids(train, dev) == everything - held_out
        assert train.annotations is dev.annotations is None
        parts = [{topics[id] for id in part} for part in (ids(train), ids(dev), held_out)]
        assert sum(map(len, parts)) == len(set().union(*parts))
        assert 30 <= len(dev.grids) <= 40


def test_the_folds_never_change(real_data):
    folds = folds_of(load_gold("propara", "cv"))
    assert [fold.test.label_hash for fold in folds] == [
        "49283905c4d7",
        "4d1b869b2e57",
        "271c0ce90842",
        "7358d0c0d014",
        "813a46d0a4ea",
    ]


def test_it_resumes_fold_by_fold(run):
    assert run("--gold", "sample", "--set", "stop_after=2").code == 2
    assert json.loads(Path("run/run.json").read_text())["status"] == "partial"
    finished = run("--gold", "sample")
    assert "Fold 2 of 5 is done already" in finished.err
    assert (len(CALLS), finished.json["documents"], finished.json["usage"]["cost"]) == (5, 24, 1.25)
    assert sorted(path.name for path in Path("run").iterdir()) == [
        "predictions.tsv",
        "replaced",
        "replies.sqlite",
        "run.json",
    ]
    assert "up to date" in run("--gold", "sample").err


def test_the_folds_of_another_system_are_not_reused(run):
    run("--gold", "sample", "--set", "stop_after=2")
    assert "done already" not in run("--gold", "sample", "--folds", 3).err
    assert json.loads(Path("run/run.json").read_text())["name"].endswith("(folds=3)")


def test_the_cost_cap_holds_for_all_folds_together(run):
    run("--gold", "sample", "--max-cost", 2)
    assert [cap for *_, cap in CALLS] == [2, 1.75, 1.5, 1.25, 1]


def test_a_limited_run_can_be_repeated(run, cli):
    assert run("--gold", "sample", "--folds", 3, "--limit", 1).json["documents"] == 1
    assert cli("run", "--from", "run", "--out", "again").code == 0
    first, second = CALLS
    assert first == second


def test_exported_folds_are_those_that_run_uses(run, cli):
    assert cli("data", "export", "sample", "--split", "cv", "-o", "folds").code == 0
    run("--gold", "sample")
    for number, (train, dev, documents, _) in enumerate(CALLS, 1):
        exported = [load_gold(f"folds/fold-{number}", split) for split in ("train", "dev", "test")]
        assert [gold.documents for gold in exported] == [train.documents, dev.documents, documents]


@pytest.mark.parametrize(
    ("predictor", "gold"),
    [("rules", "sample"), ("logreg", "sample-recipes"), ("frequent-change", "sample-openpi")],
)
def test_any_task_and_a_predictor_that_does_not_learn(cli, predictor, gold):
    result = cli("run", "--predictor", predictor, "--gold", gold, "--split", "cv", "--json")
    assert result.json["documents"] == len(ids(load_gold(gold, "train"), load_gold(gold, "dev")))
    assert ("Fold 5 of 5" in result.err) == (predictor != "rules")
    refused = cli("score", result.json["folder"], "--split", "test")
    assert f"it is for {gold} cv" in refused.err


def test_copies_of_a_document_share_its_fold(run):
    lines = (DATA / "location/sample/train.jsonl").read_text().splitlines()
    Path("corpus").mkdir()
    copies = [json.dumps(json.loads(lines[0]) | {"para_id": f"copy {n}"}) for n in range(12)]
    write("corpus/train.jsonl", "\n".join(lines + copies))
    assert "training data" not in run("--gold", "corpus").err
    held_out = (ids(fold.test) for fold in folds_of(load_gold("corpus", "cv")))
    assert sorted(sum(id.startswith("copy") for id in each) for each in held_out) == [
        0,
        0,
        0,
        0,
        12,
    ]


def test_what_would_leak_or_cannot_work_is_refused(run, cli):
    assert "Leave out --train" in run("--gold", "sample", "--train", "sample-recipes").err
    assert "too few for 30 folds" in run("--gold", "sample", "--folds", 30).err
    assert "no train split to cut" in run("--gold", DATA / "location/sample/dev.jsonl").err
    assert "Add --split cv" in cli("run", "--predictor", "rules", "--folds", 3).err
    probed = cli("probe", "--predictor", "logreg", "--gold", "sample", "--split", "cv")
    assert "would have seen cv" in probed.err
    assert CALLS == []
