"""A paid run whose replies hit on a metric's syntax neither fails at scoring nor gains."""

import json

import pytest
from helpers import write

PARAGRAPH = {
    "para_id": "1",
    "sentence_texts": ["ICE FALLS ON SALT AND PEPPER, SOIL OR AIR.", "IT MELTS INTO WATER."],
    "participants": ["ice", "water"],
    "states": [["?", "soil", "-"], ["-", "-", "soil"]],
}


@pytest.mark.parametrize(
    ("ice", "water", "stored"),
    [
        ("SALT AND PEPPER", "soil OR air", {"salt and pepper", "soil or air"}),
        ("soil", "soils", {"soil"}),
        ("NaN", "nil", {"?"}),
    ],
)
def test_locations(ice, water, stored, server, run, predictions):
    write("gold.jsonl", json.dumps(PARAGRAPH))
    rows = {"ice": [ice, ice, "-"], "water": ["-", "-", water]}
    server.model = lambda body, seed: json.dumps(rows)
    scores = run("llm-grid", "--model", "small", gold="gold.jsonl").json
    assert scores["document"]["conversions"]["precision"] <= 100
    assert {row.split("\t")[5] for row in predictions(0).splitlines()} - {"-"} == stored


def test_a_reply_that_loops_over_spellings(server, run, workdir):
    change = "wetness of cup was dry before and wet afterwards"
    server.model = lambda body, seed: "\n".join(change + "." * n for n in range(9))
    assert run("llm-direct", "--model", "small", gold="sample-openpi").code == 0
    lines = (workdir / "0/predictions.jsonl").read_text().splitlines()
    assert {len(json.loads(line)["answers"]) for line in lines} == {4}
