"""`convert`, `submit` and `official`."""

import gzip
import json
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from helpers import (
    DATA,
    SAMPLE,
    code_block,
    grid,
    rows_of,
    tsv,
    write,
    write_grids,
)

from propara_eval import Change, load_gold, run, score, write_predictions

BROKEN = [
    [1, 1, "a", "NONE", "x", "y"],
    [1, 2, "a", "MOVE", "y", "y"],
    [1, 3, "a", "DESTROY", "z", "-"],
]


def test_repair_lists_each_change_and_adds_no_event(cli, workdir):
    assert cli("convert", write("broken", BROKEN)).code == 2
    result = cli("convert", "broken", "--repair")
    assert result.out == tsv(
        [
            [1, 1, "a", "NONE", "x", "x"],
            [1, 2, "a", "MOVE", "x", "y"],
            [1, 3, "a", "DESTROY", "y", "-"],
        ]
    )
    assert "step 1: NONE 'x' to 'y' becomes NONE 'x' to 'x'" in result.err
    assert "step 3: DESTROY 'z' to '-' becomes DESTROY 'y' to '-'" in result.err


def test_the_outputs_name_tells_its_packing(cli, workdir):
    cli("convert", SAMPLE, "--out", "grids.jsonl.gz")
    assert gzip.decompress(Path("grids.jsonl.gz").read_bytes()).startswith(b'{"para_id"')
    assert cli("convert", SAMPLE, "--out", "book.xlsx").code == 2


def test_combined_labels_are_dropped_only_on_request(cli):
    arguments = ("convert", DATA / "presence/sample/test.jsonl", "--to", "presence")
    assert (cli(*arguments).code, cli(*arguments, "--repair").code) == (2, 0)


def test_aliases_merge_only_where_they_agree(cli, workdir):
    write("gold", [[1, 1, "a; b", "NONE", "x", "x"]])
    write("agree", [[1, 1, "a", "x", "null"], [1, 1, "B", "x", "null"]])
    write("differ", [[1, 1, "a", "x", "null"], [1, 1, "b", "x", "x"]])
    merged = "1\t1\ta; b\tDESTROY\tx\t-\n"
    assert cli("convert", "agree", "--gold", "gold").out == merged
    assert (
        "aliases of 'a; b' in paragraph 1 disagree"
        in cli("convert", "differ", "--gold", "gold").err
    )
    assert cli("convert", "differ", "--gold", "gold", "--repair").out == merged


def test_a_sentence_file_keeps_the_official_score_and_converts_back(cli, workdir, published):
    meet = published("predictions: MeeT (test)")
    cli("convert", meet, "--to", "sentence", "--gold", "propara", "--out", "five")
    assert (
        score("five").to_dict()["sentence_annotators"]
        == score(meet).to_dict()["sentence_annotators"]
    )
    assert cli("submit", "five").out == cli("submit", meet).out


def test_submit_writes_the_golds_names_and_order(cli, workdir, published):
    cli("submit", published("predictions: LEMON (test)"), "--out", "predictions.tsv")
    answers = rows_of(published("ProPara test: answers"))
    assert sorted(row[:3] for row in rows_of("predictions.tsv")) == sorted(
        row[:3] for row in answers
    )
    assert round(score("predictions.tsv")["document.f1"], 1) == 72.2


def test_official_has_the_evaluators_flags_json_and_status(cli, workdir, published):
    def official(predictions, answers):
        return cli(
            "official", "-p", published(predictions), "-a", published(answers), "-o", "m.json"
        )

    assert (
        "Overall F1        0.731"
        in official("predictions: MeeT (test)", "ProPara test: answers").out
    )
    assert Path("m.json").read_text() == '{"precision": 0.803, "recall": 0.671, "f1": 0.731}'
    cases = [
        (f"official evaluator case {n}: predictions", f"official evaluator case {n}: answers")
        for n in (3, 5, 6)
    ]
    assert [official(*case).code for case in cases] == [0, 2, 2]


def test_official_diagnostics_hold_the_text_and_the_lost_tuples(cli, workdir):
    cli("data", "export", "sample", "--format", "action")
    cli(
        "official",
        "-p",
        SAMPLE,
        "-a",
        "sample/test/answers.tsv",
        "-s",
        "sample/test/sentences.tsv",
        "-d",
        "d.txt",
    )
    first = json.loads((DATA / "location/sample/test.jsonl").read_text().splitlines()[0])
    assert first["sentence_texts"][0] in Path("d.txt").read_text()
    assert "missed" in Path("d.txt").read_text()


@pytest.mark.parametrize("sample", ["sample", "sample-recipes"])
def test_a_csv_file_gets_commas(sample, cli, workdir):
    gold = load_gold(sample)
    write_predictions(gold.grids, "written.csv", gold)
    cli("convert", "written.csv", "--out", "converted.CSV")
    cli("convert", "written.csv", "--out", "written.csv.tsv")
    assert "\t" in Path("written.csv.tsv").read_text()
    assert pd.read_csv("written.csv", header=None).shape[1] in (5, 6)
    assert Path("converted.CSV").read_text() == Path("written.csv").read_text()
    assert load_gold("written.csv").grids[0].tracks == gold.grids[0].tracks


def test_a_csv_name_is_refused_where_it_would_mislead(cli, workdir):
    assert "needs tabs" in cli("submit", SAMPLE, "--gold", "sample", "--out", "a.csv").err
    assert "is JSON Lines" in cli("convert", SAMPLE, "--to", "grids", "--out", "a.csv").err


@pytest.mark.parametrize("command", [["convert"], ["score", "--gold", "sample"]], ids=str)
def test_a_full_disk_on_standard_output(command):
    with Path("/dev/full").open("w") as full:
        arguments = [sys.executable, "-m", "propara_eval", *command, SAMPLE]
        result = subprocess.run(arguments, stdout=full, stderr=subprocess.PIPE, text=True)
    said = "Error: cannot write the output: No space left on device. Free some space.\n"
    assert (result.returncode, result.stderr) == (2, said)


def test_the_documented_conversions_take_the_output_of_rules(cli, workdir):
    run("rules", "sample", "train", out="run")
    text = (workdir / "run/predictions.tsv").read_text()
    assert "MOVE\t?\t?" in text
    write("predictions.tsv", text)
    block = code_block("sh", "convert predictions.tsv --to")
    page = block.replace("--gold propara", "--gold sample --split train")
    commands = re.findall(r"^propara-eval (convert predictions.tsv [^#\n]*)", page, re.M)
    assert {cli(*command.split()).code for command in commands} == {0}


def test_losses_are_listed_by_repair_and_not_by_validate(cli, workdir):
    write("file", write_grids([grid({"ice": (Change("MOVE", "?", "?"),) * 9})], "action"))
    assert "4 more like these; --repair lists them" in cli("convert", "file", "--to", "grids").err
    assert cli("convert", "file", "--to", "grids", "--repair").err.count(" becomes ") == 9
