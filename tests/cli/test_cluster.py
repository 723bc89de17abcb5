"""`cluster` runs on a real network."""

import json

import pytest
from helpers import DATA
from support import tiny

pytestmark = pytest.mark.slow

models = tiny.models


def test_cluster_writes_what_score_takes(models, cli, workdir):
    options = ("--gold", "sample-openpi", "--model", models["bert"])
    made = cli("cluster", DATA / "openpi/sample/test.jsonl", *options, "-o", "clustered.jsonl")
    assert "match the paper's" in made.err
    steps = map(json.loads, (workdir / "clustered.jsonl").read_text().splitlines())
    assert [len(step["answer_clusters"]) for step in steps] == [2, 2, 0, 1, 2, 2, 1]
    scores = cli("score", "clustered.jsonl", "--gold", "clustered.jsonl", "--json").json
    assert scores["openpi_clusters"]["exact_f1"] == 100
    refused = cli("cluster", "clustered.jsonl", "--gold", "sample-openpi", "--model", workdir)
    assert "Cannot load the model" in refused.err
