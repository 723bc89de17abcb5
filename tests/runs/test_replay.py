"""Three models at three addresses, in three wordings: their table, and its replay elsewhere."""

import gzip
import json
import re
import shutil
from contextlib import ExitStack
from pathlib import Path
from random import Random
from statistics import fmean
from types import SimpleNamespace

import pytest
from helpers import amend_record, overfull_boxes, records_of, write
from support.boxes import interpret
from support.loopback import Server

from propara_eval import score

EXPERIMENT = """
predictors = ["llm-direct", "no-change"]
gold = "scenarios"
prompts = ["default", "concise", "wordings/terse"]
max_cost = 1
out = "runs"

[models.Local]
model = "Qwen/Qwen3-8B"
base_url = "{}"

[models.Paid]
model = "paid"
base_url = "{}"
prices = "prices.json"
max_tokens = 1024

[models.Thinker]
model = "thinker"
base_url = "{}"
prices = "prices.json"
max_tokens = 16000
extra = {{ reasoning_effort = "high" }}
"""
TERSE = "Mind the boxes.\n{{ sentences | join(' ') }}"
# The chance of a right answer: in the terse wording, and in the others.
SKILLS = {"Qwen/Qwen3-8B": (0.7, 0.2), "paid": (0.2, 0.6), "thinker": (1, 1)}
METRIC = "boxes.changed_accuracy"


def model(body, seed):
    text = "\n".join(message["content"] for message in body["messages"])
    story = re.findall(
        r"(?:Box 0 (?:contains|is empty)|Put|Remove|Move) ?[^.\n]*Box \d[^.\n]*\.", text
    )
    *_, state = interpret(story)
    skill = SKILLS[body["model"]]["Mind the boxes" not in text]
    random = Random(f"{text} {body['model']}")
    held = [boxes if random.random() < skill else set().union(*state) for boxes in state]
    return "\n".join(
        f"Box {n}: {', '.join(sorted(each)) or 'nothing'}" for n, each in enumerate(held)
    )


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    """The servers, and a place for what the experiment leaves, so that it runs only once."""
    with ExitStack() as stack:
        started = [stack.enter_context(Server(model)) for _ in range(3)]
        for server in started:
            stack.callback(server.shutdown)
        yield SimpleNamespace(servers=started, lab=tmp_path_factory.mktemp("lab"), bodies=None)


@pytest.fixture
def servers(first_run, cli, home, workdir):
    """The experiment has run, in the folder `lab`."""
    if first_run.bodies is None:
        run_the_experiment(cli, first_run.servers)
        first_run.bodies = [list(server.bodies) for server in first_run.servers]
        shutil.copytree("lab", first_run.lab, dirs_exist_ok=True)
    shutil.copytree(first_run.lab, "lab", dirs_exist_ok=True)
    for server, bodies in zip(first_run.servers, first_run.bodies, strict=True):
        server.bodies[:] = bodies
    return first_run.servers


def run_the_experiment(cli, servers):
    Path("lab/wordings/terse/boxes").mkdir(parents=True)
    write("lab/wordings/terse/boxes/system.txt", TERSE)
    rates = dict.fromkeys(("paid", "thinker"), {"input": 1, "output": 1})  # noqa: RUF024
    write("lab/prices.json", json.dumps({"format_version": 1, "date": "2026", "models": rates}))
    sizes = ("--documents", 6, "--operations", 3, "--boxes", 3)
    cli("data", "generate", "boxes", "--out", "lab/scenarios", "--seed", 11, *sizes)
    write("lab/experiment.toml", EXPERIMENT.format(*(server.url for server in servers)))
    ran = cli("run", "--config", "lab/experiment.toml")
    assert ran.code == 0, ran.err


@pytest.fixture
def elsewhere(servers, cli, workdir, monkeypatch):
    """Only the folder of runs reaches another machine. This gives the table from before."""
    table = cli("table", "lab/runs", "--against", "no-change").out
    shutil.copytree("lab/runs", "reviewer/copy", ignore=shutil.ignore_patterns("replies.sqlite*"))
    shutil.rmtree("lab")
    monkeypatch.chdir("reviewer")
    monkeypatch.setenv("PROPARA_EVAL_HOME", str(workdir / "fresh-home"))
    for server in servers:
        server.bodies.clear()
    return table


def runs_of(name, folder="lab/runs"):
    records = {p.parent: json.loads(p.read_text()) for p in Path(folder).glob("*/run.json")}
    return sorted(run for run, record in records.items() if record["model_name"] == name)


def test_each_model_is_asked_at_its_own_address_under_one_cap(servers, cli):
    assert [{body["model"] for body in each.bodies} for each in servers] == [{m} for m in SKILLS]
    assert {body.get("reasoning_effort") for body in servers[2].bodies} == {"high"}
    paid_for = len(servers[1].bodies) + len(servers[2].bodies)
    text = Path("lab/experiment.toml").read_text().replace("models.Paid", "models.Hosted")
    again = cli("run", "--config", write("lab/experiment.toml", text), "--json").json
    assert len(servers[1].bodies) + len(servers[2].bodies) == paid_for
    assert again[-1]["account"]["billed"] == pytest.approx(paid_for * 110e-6, rel=0.02)
    assert "llm-direct (Hosted)" in cli("table", "lab/runs").out
    assert "llm-direct (paid)" in cli("leaderboard", "--results", "lab/runs", "--out", "-").out

    capped = cli("run", "--config", "lab/experiment.toml", "--out", "poor", "--max-cost", 0)
    assert "6 of 10 runs failed" in capped.err
    assert len(servers[1].bodies) + len(servers[2].bodies) == paid_for


def test_the_table_gives_means_ranges_and_what_differs(servers, cli):
    table = cli("table", "lab/runs", "--format", "csv", "--digits", 4)
    rows = {row["system"]: row for row in records_of(table)}
    assert len(rows) == 4
    for name in ("Local", "Paid", "Thinker"):
        scores, row = [score(run)[METRIC] for run in runs_of(name)], rows[f"llm-direct ({name})"]
        shown = [float(row[METRIC + suffix]) for suffix in ("", " min", " max")]
        assert shown == pytest.approx([fmean(scores), min(scores), max(scores)], abs=1e-4)
    notes = rows["no-change"]["notes"]
    assert "mean over the wordings default, concise and terse" in notes
    assert "under terse, llm-direct (Local) is above llm-direct (Paid)" in notes
    assert (
        "max_tokens=1024 for Paid; max_tokens=16000 and reasoning_effort=high for Thinker" in notes
    )
    assert "Local is Qwen/Qwen3-8B" in notes
    steady = cli("table", "lab/runs", "--rows", "llm-direct (Paid)", "llm-direct (Thinker)").out
    assert "holds under default, concise and terse" in steady
    assert len(records_of(cli("table", *Path("lab/runs").iterdir(), "--format", "csv"))) == 10
    assert overfull_boxes(cli("table", "lab/runs", "--ci", "--format", "latex").out) == []


def test_compare_counts_the_spread_between_wordings(servers, cli):
    def pair(*systems):
        return cli("compare", *systems, "--breakdown", "--json").json["pairs"][0]

    local, paid = runs_of("Local"), runs_of("Paid")
    pooled = pair(*(f"{name}={','.join(map(str, runs_of(name)))}" for name in ("Local", "Paid")))
    assert min(pair(*each)["p"] for each in zip(local, paid, strict=True)) < 0.05 < pooled["p"]
    assert "wordings" in pooled["verdict"]


@pytest.mark.parametrize("seed", range(6))
def test_means_are_over_the_wordings_that_every_model_has(seed, servers, cli):
    def wording(run):
        settings = json.loads((run / "run.json").read_text())["settings"]
        return settings["wording"] or settings["prompts"]

    random, runs = Random(seed), {}
    for name in ("Local", "Paid", "Thinker"):
        runs[name] = random.sample(runs_of(name), random.choice([1, 2, 3, 3]))
        for run in set(runs_of(name)) - set(runs[name]):
            shutil.rmtree(run)
    shared = set.intersection(*({wording(run) for run in each} for each in runs.values()))
    table = cli("table", "lab/runs", "--format", "csv", "--digits", 4)
    for name, each in runs.items():
        rows = {r["system"]: float(r[METRIC]) for r in records_of(table) if name in r["system"]}
        expected = [score(run)[METRIC] for run in each if wording(run) not in shared]
        if shared:
            expected.append(fmean(score(run)[METRIC] for run in each if wording(run) in shared))
        assert sorted(rows.values()) == pytest.approx(sorted(expected), abs=1e-4)
        for run in each:
            if wording(run) and wording(run) not in shared:
                assert any(Path(wording(run)).name in label for label in rows)


def test_a_wording_that_was_edited_between_models_is_in_no_mean(servers, cli):
    for run in runs_of("Paid"):
        shutil.rmtree(run)
    write("lab/wordings/terse/boxes/system.txt", f"Well. {TERSE}")
    cli("run", "--config", "lab/experiment.toml", "--model", "paid")
    table = cli("table", "lab/runs")
    assert "mean over the wordings default and concise." in table.out
    assert "Not every system has the same templates" in table.err


def test_a_warning_of_one_wording_is_not_said_of_all(servers, cli):
    amend_record(runs_of("Paid")[0], faults=["it is odd"])
    assert "llm-direct (Paid): in 1 of its 3 runs (" in cli("table", "lab/runs").out


def test_a_folder_is_made_again_under_one_cap(servers, cli):
    run = runs_of("Thinker")[0]
    settings = json.loads((run / "run.json").read_text())["settings"]
    amend_record(run, settings=settings | {"max_cost": 0.0})
    again = cli("run", "--from", "lab/runs", "--out", "again")
    assert (again.code, "The cap is --max-cost 1," in again.err) == (0, True)


def test_a_wording_that_changes_no_prompt_is_not_counted(servers, cli):
    Path("idle").mkdir()
    write("idle/contents.txt", "What is in {{ entity }}?")
    cli("run", "--config", "lab/experiment.toml", "--prompts", "idle")
    table = cli("table", "lab/runs")
    assert table.err.count("gives the same prompts") == 3
    assert "idle" not in table.out


def test_a_copy_is_replayed_with_no_request_and_gives_the_same_table(elsewhere, servers, cli):
    replayed = cli(
        "run", "--from", "copy", "--set", "offline=true", "--out", "again", "--json"
    ).json
    assert [(run["matches"], run["made_again"]) for run in replayed] == [(True, True)] * 10
    assert all(run["recorded"] == run["replayed"] is not None for run in replayed)
    assert [server.bodies for server in servers] == [[], [], []]
    for folder in ("again", "copy"):
        assert cli("table", folder, "--against", "no-change").out == elsewhere


def change_a_reply(run):
    lines = gzip.decompress((run / "replies.jsonl.gz").read_bytes()).decode().splitlines()
    # Only a box that held something changes, so the reply stays readable.
    index = next(i for i, line in enumerate(lines[1:], 1) if "Box 0: nothing" not in line)
    lines[index] = re.sub(r"Box 0: [^\\]*", "Box 0: nothing", lines[index])
    (run / "replies.jsonl.gz").write_bytes(gzip.compress("\n".join(lines).encode()))


def raise_the_score(run):
    amend_record(run, scores={"boxes": {"changed_accuracy": 99.0}})


def change_the_wording(run):
    write(run / "templates.json", (run / "templates.json").read_text().replace("box", "crate"))


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (change_a_reply, "replies give other predictions"),
        (raise_the_score, "is recorded as 99.0"),
        (lambda run: amend_record(run, scores={"boxes": {"novel": 9}}), "and is None"),
        (change_the_wording, "lacks the replies"),
        (lambda run: write(run / "predictions.jsonl", ""), "is not the file"),
    ],
)
def test_a_change_is_caught_even_after_an_earlier_replay(change, said, elsewhere, cli):
    replay = ("run", "--from", "copy", "--set", "offline=true", "--out", "again")
    if change is change_a_reply:
        assert cli(*replay).code == 0
    change(changed := runs_of("Thinker", "copy")[0])
    result = cli(*replay)
    assert (result.code, result.out.count("DIFFERS")) == (1, 1)
    assert re.search(rf"{changed}: .*{said}", result.out)
    assert "9 of 10 runs match" in result.out


@pytest.mark.parametrize("others", [0, 2])
@pytest.mark.parametrize("change", [change_a_reply, raise_the_score])
def test_a_folder_with_a_run_at_its_top_is_checked_too(change, others, elsewhere, cli):
    top, *below = runs_of("Thinker", "copy")[: others + 1]
    shutil.copytree(top, "grown")
    for run in below:
        shutil.copytree(run, f"grown/{run.name}")
    replay = ("run", "--from", "grown", "--set", "offline=true")
    assert cli(*replay).code == 0
    change(Path("grown", *(run.name for run in below[:1])))
    result = cli(*replay)
    assert (result.code, (result.out + result.err).count("DIFFERS")) == (1, 1)


def test_a_single_run_of_a_rule_is_replayed(cli, home, workdir):
    cli("run", "--predictor", "rules", "--gold", "sample", "--out", "runs")
    assert "1 of 1 run match" in cli("run", "--from", "runs", "--set", "offline=true").out


def test_a_predictor_that_could_send_requests_is_only_scored(cli, home, workdir, monkeypatch):
    monkeypatch.syspath_prepend(workdir)
    write("online.py", "from propara_eval.predictors.rules import Rules\nclass Mine(Rules): pass")
    cli("run", "--predictor", "online:Mine", "logreg", "--gold", "sample", "--out", "runs")
    monkeypatch.setattr("online.Mine.predict", None)
    replayed = cli(
        "run", "--from", "runs", "--set", "offline=true", "--out", "again", "--json"
    ).json
    assert [(run["matches"], run["made_again"]) for run in replayed] == [
        (True, True),
        (True, False),
    ]
    assert cli("table", "again").out == cli("table", "runs").out
