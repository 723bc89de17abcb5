"""A paper's experiment in one command, and its table in a second."""

import json
import re
import shlex
from dataclasses import replace
from pathlib import Path

import pytest
from helpers import code_block, overfull_boxes, records_of, write
from support.loopback import Oracle, Server, error

from propara_eval import load_gold, score

PREDICTORS = ["llm-direct", "llm-cot", "llm-selfcons", "llm-fewshot"]
GOLDS = ["propara", "crts-draft"]
# The server bills 100 tokens in and 10 out for each request.
PRICE = 0.0002


@pytest.fixture
def prices():
    models = {name: {"input": 1, "output": 10} for name in "AB"}
    return write("prices.json", json.dumps({"format_version": 1, "date": "2026", "models": models}))


@pytest.fixture
def sweep(cli, server, prices):
    def sweep(*arguments, golds=("sample",)):
        return cli(
            "run", *arguments, "--gold", *golds, "--split", "dev", "--limit", 2, "--out", "runs",
            "--base-url", server.url, "--set", f"prices={prices}",
        )  # fmt: skip

    return sweep


def lines_of(text, start):
    return [re.split(r"\s{2,}", line) for line in text.splitlines() if line.startswith(start)]


@pytest.mark.slow
def test_two_commands_make_a_papers_table(cli, real_data, prices):
    first, second = (load_gold(name, "dev").first(3) for name in GOLDS)
    with Server(Oracle(replace(first, grids=first.grids + second.grids), noise=0.3)) as server:
        command = [
            "run", "--predictor", *PREDICTORS, "--model", "A", "B", "--gold", *GOLDS,
            "--max-cost", 80, "--out", "runs",
            "--split", "dev", "--limit", 3, "--base-url", server.url, "--set", f"prices={prices}",
        ]  # fmt: skip
        dry = cli(*command, "--dry-run").out
        assert (len(lines_of(dry, "llm-")), server.bodies) == (16, [])
        assert "shared with a run above" in dry
        planned = json.loads(cli(*command, "--dry-run", "--json").out)
        ran = cli(*command)
        assert ran.code == 0, ran.err
        asked = [body for body in server.bodies if body.get("max_completion_tokens") != 1]
        ((_, _, requests, *_),) = lines_of(dry, "total")
        assert int(requests) == sum(run["requests"] for run in planned) == len(asked)
        assert re.search(r"\[16/16\] .* left in all", ran.err)
        assert len(lines_of(ran.out, "llm-")) == 8
        assert f"has cost ${PRICE * len(server.bodies):.2f}." in ran.err
        shares = [float(row[-1]) for row in lines_of(ran.out, "llm-")]
        assert sum(shares) == pytest.approx(PRICE * len(server.bodies), abs=0.04)
        server.bodies.clear()
        assert (cli(*command).out, server.bodies) == (ran.out, [])
        assert cli(*command, "--dry-run").out.count("already done") == 16
        server.shutdown()

    latex = cli("table", "runs", "--gold", *GOLDS, "--format", "latex").out
    assert (latex.count(r"\caption"), len(lines_of(latex, "llm-"))) == (1, 8)
    assert overfull_boxes(latex) == []
    rows = records_of(cli("table", "runs", "--gold", *GOLDS, "--format", "csv", "--digits", 4))
    by_label = {row["system"]: row for row in rows}
    for folder in Path("runs").glob("llm-*"):
        record = json.loads((folder / "run.json").read_text())
        row = by_label[f"{record['predictor']} ({record['settings']['model']})"]
        own = score(folder)["document.f1"]
        assert float(row[f"document.f1 on {record['gold']} dev"]) == pytest.approx(own, abs=1e-4)


def test_one_dry_run_as_json_has_no_cost_without_a_price(cli, server):
    command = ("run", "--predictor", "llm-grid", "--model", "A", "--gold", "sample", "--limit", 2)
    planned = json.loads(cli(*command, "--base-url", server.url, "--dry-run", "--json").out)
    assert (planned["requests"], planned["cost"], planned["done"]) == (2, None, False)
    assert server.bodies == []


def test_what_cannot_run_is_skipped_and_a_failure_stops_nothing_else(sweep, server):
    server.fault = lambda body: error(404) if body["model"] == "A" else None
    command = ("--predictor", "llm-selfcons", "rules", "--model", "A", "B")
    result = sweep(*command, golds=("sample", "sample-openpi"))
    assert result.code == 2
    assert "Skipped: llm-selfcons cannot run on sample-openpi" in result.err
    assert "1 of 3 runs failed" in result.err
    assert [row[0] for row in lines_of(result.out, ("rules", "llm"))] == [
        "rules",
        "llm-selfcons (B)",
    ]
    server.fault, server.bodies = lambda body: None, []
    assert sweep(*command, golds=("sample", "sample-openpi")).code == 0
    assert {body["model"] for body in server.bodies} == {"A"}


def test_a_bug_in_one_predictor_exits_with_1_after_the_others_have_run(cli, monkeypatch, workdir):
    monkeypatch.syspath_prepend(workdir)
    write("buggy.py", "class Mine:\n tasks = ['location']\n def predict(self, documents): 1 / 0")
    result = cli("run", "--predictor", "buggy:Mine", "rules", "--gold", "sample", "--json")
    assert (result.code, len(json.loads(result.out))) == (1, 1)
    assert "ZeroDivisionError" in result.err


def test_a_sweep_past_its_cap_says_so_first_and_leaves_whole_models(sweep, server):
    command = ("--predictor", "llm-direct", "llm-cot", "--model", "A", "B")
    result = sweep(*command, "--max-cost", 0.05)
    assert result.err.startswith("The last runs will likely stop")
    assert result.code == 2
    assert PRICE * len(server.bodies) <= 0.05
    assert [row[0] for row in lines_of(result.out, "llm")][:2] == ["llm-direct (A)", "llm-cot (A)"]
    enough = re.findall(r"With --max-cost ([\d.]+) they would", result.err)[-1]
    assert sweep(*command, "--max-cost", enough).code == 0


@pytest.mark.parametrize("setting", ["served_as=C", "revision=main", "adapter=."])
def test_several_models_share_no_setting_that_names_one(sweep, setting):
    result = sweep("--predictor", "llm-direct", "--model", "A", "B", "--set", setting)
    assert (result.code, "belongs to one model" in result.err) == (2, True)


def test_a_shells_list_of_the_folder_stands_for_its_runs(sweep, cli):
    sweep("--predictor", "llm-grid", "--model", "A", "B")
    assert len(records_of(cli("table", *Path("runs").iterdir(), "--format", "csv"))) == 2


def test_one_model_has_one_row_on_every_benchmark(sweep, server, cli):
    server.model = lambda body, seed: "unknown"
    golds = ("sample", "sample-recipes", "sample-openpi")
    sweep("--predictor", "llm-fewshot", "--model", "A", "--set", "keep_going=true", golds=golds)
    (row,) = records_of(cli("table", "runs", "--gold", *golds, "--format", "csv"))
    assert row["system"] == "llm-fewshot (A)"
    assert {key.split(" on ")[1] for key in row if "f1 on " in key} == {f"{g} dev" for g in golds}
    assert "on sample-recipes dev: " in row["notes"]  # Its replies there are unusable.


@pytest.mark.slow
def test_the_documented_commands_give_the_papers_tables(cli, real_data):
    """With a stand-in for the corpus, and quick predictors in place of the paper's."""

    def with_stand_ins(text):
        text = re.sub(r"\bcrts\b", "crts-draft", text)
        return re.sub("llama31-qlora|meet|cgli", "logreg", text)

    for name in ("table2.toml", "table3.toml", "tables4-5.toml"):
        write(name, with_stand_ins(code_block("toml", f"# {name}")))
    block = with_stand_ins(code_block("sh", "--config table2.toml")).replace("\\\n", "")
    tables = []
    with Server(lambda body, seed: "Answer: exist") as server:
        for _, name, *words in map(shlex.split, block.splitlines()):
            more = ["--split", "dev"]
            if words[-1] == "tables4-5.toml":
                more += ["--limit", 12]
            elif name == "run":
                more += ["--limit", 1, "--base-url", server.url, "--set", "keep_going=true"]
            result = cli(name, *words, *more)
            assert result.code == 0, result.err
            tables += [result.out] if name == "table" else []
        server.shutdown()
    assert [table.count(r"\caption") for table in tables] == [1, 1, 1, 1]
    assert ["& Trained on &" in table for table in tables] == [False, False, True, True]
    assert overfull_boxes("".join(tables)) == []
    assert all(name in tables[1] for name in ("(GPT-4o-mini)", "(GPT-4o)", "logreg"))
