"""The breakdown by length, and as CSV, LaTeX and a figure."""

from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest
from helpers import DATA, SAMPLE, overfull_boxes, records_of

from propara_eval import load_gold, score, write_predictions

GOLD = DATA / "location/sample/test.jsonl"
NAME = "<b>&_% x"


def test_a_lengths_rates_are_those_of_its_documents_alone(real_data, cli, workdir):
    gold = load_gold("propara")
    rows = records_of(cli("explain", "MeeT", "--by", "steps", "entities", "--format", "csv"))
    recall = {(row["by"], row["group"]): row for row in rows if row["measure"] == "recall"}
    events = Counter()
    for grid in gold.grids:
        events[grid.document.steps] += sum(c.action != "NONE" for t in grid.tracks for c in t)
    assert [group for by, group in recall if by == "steps"] == ["5 to 6", "7 to 8", "9 to 12"]
    assert float(recall["steps", "7 to 8"]["cases"]) == events[7] + events[8]

    # Its interval rests on the documents in the group, and not on the others.
    part = gold.select({d.id for d in gold.documents if d.steps in (7, 8)}, "part")
    write_predictions(part.grids, "gold.jsonl", part)
    predicted = score("MeeT").predictions.grids
    write_predictions([g for g in predicted if g.document.steps in (7, 8)], "part.tsv", part)
    options = ("--by", "steps", "--format", "csv", "--resample-by", "document")
    alone = records_of(cli("explain", "part.tsv", "--gold", "gold.jsonl", *options))
    among = [r for r in records_of(cli("explain", "MeeT", *options)) if r["group"] == "7 to 8"]
    figures = [[[r[k] for k in ("rate", "low", "high")] for r in each] for each in (alone, among)]
    assert figures[0] == figures[1]
    (headline,) = (row for row in among if row["measure"] == "document F1")
    scores = score("part.tsv", "gold.jsonl", ci=True, resample_by="document")
    assert [float(headline[key]) for key in ("cases", "rate", "low", "high")] == pytest.approx(
        [len(part.grids), scores["document.f1"], *scores.intervals["document.f1"]], abs=0.05
    )


def test_the_csv_has_the_figures_of_the_json(cli):
    command = ("compare", f"{NAME}={SAMPLE}", f"gold={GOLD}", "--gold", "sample", "--breakdown")
    rows = records_of(cli(*command, "--format", "csv"))
    expected = [
        figure
        for each in cli(*command, "--json").json["breakdown"]
        for figure in (*(s["rate"] for s in each["systems"]), each["pairs"][0]["difference"])
    ]
    assert [float(row["rate"]) if row["rate"] else None for row in rows] == expected
    assert [(row["system"], row["less"]) for row in rows[:3]] == [
        (NAME, ""),
        ("gold", ""),
        (NAME, "gold"),
    ]
    assert load_gold("sample").caveat in rows[0]["notes"]


@pytest.mark.slow
@pytest.mark.parametrize("command", [["explain"], ["compare", "--breakdown", GOLD]])
def test_the_suffix_chooses_latex_or_a_figure(cli, workdir, command):
    for out in ("a.tex", "a.svg"):
        assert cli(*command, f"{NAME}={SAMPLE}", "--gold", "sample", "--out", out).code == 0
    assert overfull_boxes(Path("a.tex").read_text()) == []
    figure = ElementTree.parse("a.svg").getroot()
    assert {NAME, "steps", "entities", "recall"} <= set(figure.itertext())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["compare", SAMPLE, GOLD, "--format", "csv"], "Add --breakdown"),
        (["explain", SAMPLE, "--format", "csv", "--doc", "9025"], "Leave out --doc"),
        (["explain", SAMPLE, "--by", "step"], "The nearest is 'steps'"),
    ],
)
def test_refusals(cli, arguments, message):
    result = cli(*arguments, "--gold", "sample")
    assert (result.code, message in result.err) == (2, True)
