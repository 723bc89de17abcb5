"""Analysis from Python: frames of scores and errors, running by name, and writing a file."""

from collections import Counter
from pathlib import Path

import pytest
from helpers import DATA, SAMPLE, SAMPLE_RECIPES

from propara_eval import (
    InputError,
    document_errors,
    document_scores,
    load_gold,
    run,
    score,
    write_predictions,
)
from propara_eval.data.predictions import load_predictions

SAMPLES = [(SAMPLE, "sample"), (SAMPLE_RECIPES, "sample-recipes")]


@pytest.mark.parametrize(("file", "name"), SAMPLES)
def test_a_documents_row_is_its_score_alone(file, name):
    gold = load_gold(name)
    frame = document_scores(file, gold)
    assert list(frame.index) == [document.id for document in gold.documents]
    for grid in load_predictions(file, gold).grids:
        alone = score([grid], gold.select({grid.document.id}, "one"))
        row = frame.loc[grid.document.id].dropna()
        lengths = row.pop("steps"), row.pop("entities")
        assert lengths == (grid.document.steps, len(grid.document.entities))
        assert len(row) > 3
        assert dict(row) == pytest.approx({metric: alone[metric] for metric in row.index})


@pytest.mark.parametrize(("file", "name"), SAMPLES)
def test_the_errors_are_those_that_explain_counts(cli, file, name):
    frame = document_errors(file, name)
    explained = cli("explain", file, "--gold", name, "--json").json["documents"]
    counted = Counter(tuple(error.values()) for each in explained for error in each["errors"])
    assert counted
    assert Counter(zip(frame["kind"], frame["entity"], frame["step"], strict=True)) == counted


def test_run_stores_what_the_command_stores(cli, workdir):
    scores = run("logreg", "sample", "dev", out="python")
    cli("run", "--predictor", "logreg", "--gold", "sample", "--split", "dev", "--out", "command")
    assert Path("python/predictions.tsv").read_text() == Path("command/predictions.tsv").read_text()
    assert scores.to_dict() == score("command", "sample", "dev").to_dict()
    with pytest.raises(InputError, match="logreg"):
        run("logrex", "sample")


@pytest.mark.parametrize(
    ("name", "predictor"),
    [("sample", "rules"), ("sample-recipes", "exact-match"), ("sample-openpi", "frequent-change")],
)
@pytest.mark.parametrize("path", ["mine.jsonl", "mine.txt.gz"])
def test_written_predictions_score_as_they_did_in_memory(workdir, name, predictor, path):
    gold = load_gold(name)
    run(predictor, name, out="run")
    grids = load_predictions("run", gold).grids
    write_predictions(grids, path, gold)
    assert score(path, gold).to_dict() == score(grids, gold).to_dict()


def test_incomplete_predictions_are_not_written(workdir):
    grids = load_gold(DATA / "location/sample").grids
    with pytest.raises(InputError, match=grids[0].document.id):
        write_predictions(grids[1:], "mine.tsv", "sample")
    assert not Path("mine.tsv").exists()
