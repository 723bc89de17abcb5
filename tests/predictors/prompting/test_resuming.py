"""A command that is stopped or given again goes on from its replies, and pays for none twice."""

import json
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from pathlib import Path

import pytest
from support.loopback import error
from support.prompting import MINE

from propara_eval.runs import identity


def command_line(server, *more):
    return [
        sys.executable, "-m", "propara_eval", "run", "--predictor", *more, "--gold", "sample",
        "--split", "dev", "--limit", "2", "--base-url", server.url,
    ]  # fmt: skip


def times_asked(server):
    return set(Counter(str(body["messages"]) for body in server.bodies).values())


@pytest.mark.parametrize("is_forced", [False, True])
def test_a_stopped_command_goes_on_from_its_own_replies(is_forced, server, run):
    force = ["--force"] if is_forced else []
    if is_forced:
        run(*MINE, out="run")
        server.bodies.clear()
    server.fault = lambda body: error(402) if len(server.bodies) == 40 else None
    assert run(*MINE, *force, out="run").code == 2
    assert "this experiment has received" in run(*MINE, *force, out="run").err
    assert len(server.bodies) == 96 + 1
    files = {path.name for path in Path("run").iterdir()} - {"replaced"}
    assert files == {
        "predictions.tsv",
        "replies.jsonl.gz",
        "replies.sqlite",
        "run.json",
        "templates.json",
    }
    assert Path("run/replaced/1/replies.jsonl.gz").exists() is is_forced


def test_part_of_a_sweep_goes_on_in_the_sweeps_folders(server, run):
    server.fault = lambda body: error(402) if len(server.bodies) == 96 + 40 else None
    assert run("llm-direct", "--model", "A", "B", out="runs").code == 2
    folder = Path(run("llm-direct", "--model", "B", out="runs").json["folder"])
    assert (folder.parent.name, len(server.bodies)) == ("runs", 2 * 96 + 1)
    assert run("llm-direct", "--model", "A", "B", out="runs").err.count("up to date") == 2


def test_a_sweep_finds_a_run_that_had_the_folder_to_itself(run):
    run("llm-direct", "--model", "A", out="runs")
    assert "runs is up to date" in run("llm-direct", "--model", "A", "B", out="runs").err


@pytest.mark.parametrize("out", [[], ["--out", "run"]], ids=["results", "out"])
def test_a_path_is_the_same_however_it_is_typed(out, server, cli, workdir, monkeypatch):
    cli("data", "export", "sample", "-o", "mine")
    Path("words").mkdir()
    Path("words/reply.txt").write_text("Reply briefly.")
    command = (
        "run",
        "--predictor",
        *MINE,
        "--split",
        "dev",
        "--limit",
        1,
        "--base-url",
        server.url,
    )
    assert cli(*command, *out, "--gold", "mine", "--prompts", "words").code == 0
    for spelling in ("{}/", "./{}", f"{workdir}/{{}}", "mine/../{}"):
        paths = ("--gold", spelling.format("mine"), "--prompts", spelling.format("words"))
        assert "up to date" in cli(*command, *out, *paths).err
    monkeypatch.chdir("mine")
    elsewhere = ("--out", "../run") if out else ("--out", "../results")
    assert "up to date" in cli(*command, *elsewhere, "--gold", ".", "--prompts", "../words").err


def test_a_corrected_label_is_scored_again_for_nothing(server, run, cli):
    cli("data", "export", "sample", "-o", "mine")
    before = run(*MINE, gold="mine", out="run").json
    first, *others = map(json.loads, Path("mine/dev.jsonl").read_text().splitlines())
    first["states"][0][-1] = "attic"
    Path("mine/dev.jsonl").write_text("\n".join(map(json.dumps, [first, *others])))
    after = run(*MINE, gold="mine", out="run").json
    assert (after["signature"] != before["signature"], len(server.bodies)) == (True, 96)


def test_a_stopped_forced_sweep_redoes_each_run_once(server, run):
    sweep = (*MINE, "--seed", 0, 1, 2, "--force")
    run(*sweep, out="runs")
    server.bodies.clear()
    server.fault = lambda body: error(402) if len(server.bodies) == 140 else None
    assert [run(*sweep, out="runs").code for _ in range(2)] == [2, 0]
    assert len(server.bodies) == 3 * 96 + 1


def test_a_change_in_our_code_reads_the_replies_again_without_asking(server, run, monkeypatch):
    run(*MINE, out="run")
    monkeypatch.setattr(identity, "code_hash", lambda *_: "changed")
    assert run(*MINE, out="run").json["usage"]["from_cache"] == len(server.bodies) == 96


def test_another_run_in_the_folder_leaves_a_stopped_ones_replies_alone(server, run):
    server.fault = lambda body: error(402) if len(server.bodies) == 40 else None
    run(*MINE, out="run")
    assert run("llm-grid", "--model", "other", out="run").code == 0
    assert run(*MINE, out="run").json["usage"]["from_cache"] >= 39


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP], ids=lambda n: n.name)
def test_a_signal_to_stop_waits_for_the_replies_in_flight(number, server, run):
    is_full, is_signalled = threading.Event(), threading.Event()

    def hold_after_30(body):
        if len(server.bodies) == 34:
            is_full.set()
        if server.bodies.index(body) >= 30:
            is_signalled.wait(60)

    server.fault = hold_after_30
    command = command_line(server, *MINE, "--out", "run", "--set", "concurrency=4")
    # Under `nohup`, the command would inherit that SIGHUP is ignored.
    inherited = signal.signal(number, signal.SIG_DFL)
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        signal.signal(number, inherited)
        is_full.wait(60)
        process.send_signal(number)
        said = process.stderr.readline()
        process.send_signal(number)  # `timeout` signals the process, and then its group.
        is_signalled.set()
    assert ("Keeping the replies to 4" in said, process.returncode) == (True, 128 + number)
    assert run(*MINE, out="run").code == 0
    assert times_asked(server) == {1}


@pytest.mark.slow
@pytest.mark.parametrize("mode", [[], ["--batch"]], ids=["live", "batch"])
def test_two_runs_at_once_on_one_cache_ask_once(mode, server):
    is_asked, is_waiting = threading.Event(), threading.Event()

    def hold(body):
        is_asked.set()
        is_waiting.wait(60)

    server.fault = hold
    command = command_line(server, "gpt4o-direct", *mode)
    with subprocess.Popen([*command, "--out", "first"]) as first:
        is_asked.wait(60)
        with subprocess.Popen([*command, "--out", "second"], stderr=subprocess.PIPE) as second:
            said = second.stderr.readline()
            is_waiting.set()
            said += second.stderr.read()
    assert b"waiting for it" in said
    assert (first.returncode, second.returncode, times_asked(server)) == (0, 0, {1}), said


@pytest.mark.parametrize("how", ["from", "the same command"])
def test_a_relative_cache_is_found_from_another_folder(how, server, run, cli, monkeypatch):
    named = (*MINE, "--set", "cache=relative.db")
    server.fault = lambda body: error(402) if len(server.bodies) == 40 else None
    run(*named)
    if how == "from":
        Path("0/replies.jsonl.gz").unlink()  # as after kill -9
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    result = cli("run", "--from", "../0") if how == "from" else run(*named, out="0")
    assert (result.code, len(server.bodies)) == (0, 96 + 1)


@pytest.mark.slow
def test_after_kill_9_only_requests_in_flight_are_sent_again(server, run, predictions):
    total = run("gpt4o-selfcons", "--set", "cache=clean.db").json["usage"]["requests"]
    server.bodies.clear()
    held, lock, window_is_full, killed = [], threading.Lock(), threading.Event(), threading.Event()
    answered = []

    def hold_after_30(body):
        with lock:
            (group := answered if len(answered) < 30 else held).append(body["seed"])
            if len(held) == 4:
                window_is_full.set()
        if group is held:
            killed.wait(60)

    server.fault = hold_after_30
    with subprocess.Popen([
        sys.executable, "-m", "propara_eval", "run", "--predictor", "gpt4o-selfcons", "--gold",
        "sample", "--split", "dev", "--limit", "2", "--base-url", server.url, "--out", "1",
        "--set", "concurrency=4",
    ]) as process:  # fmt: skip
        window_is_full.wait(60)
        process.kill()
    killed.set()
    server.fault = lambda body: None
    assert run("gpt4o-selfcons").json["usage"]["requests"] == total - 30
    sent = Counter(body["seed"] for body in server.bodies)
    assert {seed for seed, times in sent.items() if times > 1} == set(held)
    assert predictions(1) == predictions(0)


def test_replies_in_flight_are_kept_when_a_run_stops(server, run):
    refused = threading.Event()

    def refuse_the_third_and_then_answer_the_second(body):
        if (place := server.bodies.index(body)) == 2:
            refused.set()
            return error(402)
        if place == 1:
            refused.wait(30)
            time.sleep(0.2)
        return None

    server.fault = refuse_the_third_and_then_answer_the_second
    assert run("gpt4o-grid", limit=3).code == 2
    server.fault = lambda body: None
    assert run("gpt4o-grid", limit=3).json["usage"]["from_cache"] == 2
