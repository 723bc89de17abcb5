"""Whose replies a run uses, where it keeps them, and that none is paid for twice."""

import gzip
import json
import shutil
import signal
import subprocess
import sys
import threading
from collections import Counter
from pathlib import Path

import pytest
from helpers import amend_record
from propara_eval.predictors.prompting.templates import Templates

from propara_eval import load_gold
from propara_eval.runs import identity

from .loopback import HANG_UP, Oracle, Response, error

pytestmark = pytest.mark.slow

MINE = ("llm-direct", "--model", "my-model")
NO_TEXT = b'{"request": "a", "sample": 0, "text": null, "tokens": [1, 1], "rejected": []}'
OFFLINE = ("--set", "offline=true", "--out", "again", "--json")


def command_line(server, *more):
    return [
        sys.executable, "-m", "propara_eval", "run", "--predictor", *more, "--gold", "sample",
        "--split", "dev", "--limit", "2", "--base-url", server.url,
    ]  # fmt: skip


def times_asked(server):
    return set(Counter(str(body["messages"]) for body in server.bodies).values())


@pytest.mark.parametrize("model", ["my-model", "claude-3-haiku-student-1000", "gpt-4o"])
@pytest.mark.parametrize("how", ["another folder", "force", "from", "a new cache"])
def test_new_weights_behind_an_old_name_get_their_own_score(how, model, server, run, cli):
    old = run("llm-direct", "--model", model).json["document"]["f1"]
    server.model = Oracle(load_gold("sample", "dev"))
    if how in ("from", "a new cache"):
        cache = [] if how == "from" else ["--set", "cache=new.db"]
        new = cli("run", "--from", "0", "--out", "1", "--json", *cache)
    else:
        new = run("llm-direct", "--model", model, "--force", out="0" if how == "force" else "1")
    assert new.json["usage"]["from_cache"] == 0
    assert new.json["document"]["f1"] > old


@pytest.mark.parametrize(
    "shared",
    [("gpt4o-direct",), (*MINE, "--set", "cache=named.db")],
    ids=["a hosted snapshot", "a named cache"],
)
def test_what_is_shared_between_commands(shared, server, run):
    run(*shared)
    assert run(*shared).json["usage"]["from_cache"] == len(server.bodies) == 96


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


def test_force_starts_afresh_in_a_stopped_runs_folder(server, run):
    server.fault = lambda body: error(402) if len(server.bodies) == 40 else None
    run(*MINE, out="run")
    assert run(*MINE, "--force", out="run").json["usage"]["from_cache"] == 0


def test_after_force_only_the_new_weights_replies_count(server, run, predictions):
    run(*MINE, limit=3, out="run")
    server.model = Oracle(load_gold("sample", "dev"))
    run(*MINE, "--force", limit=1, out="run")
    assert run(*MINE, limit=3, out="run").json["usage"]["from_cache"] == 48
    run(*MINE, limit=3, out="fresh")
    assert predictions("run") == predictions("fresh")


def test_a_batch_from_before_force_is_billed_and_not_used(server, run):
    server.batch_status = "in_progress"
    run("llm-direct", "--model", "gpt-4o", "--batch", "--set", "wait=0", out="run")
    server.batch_status, server.model = "completed", Oracle(load_gold("sample", "dev"))
    forced = run("llm-direct", "--model", "gpt-4o", "--force", out="run").json
    assert (forced["usage"]["repaired_states"], forced["account"]["reserved"]) == (0, 0)
    assert forced["account"]["billed"] == pytest.approx(1.5 * forced["usage"]["cost"])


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


def test_a_batch_that_the_first_release_submitted_is_not_bought_again(server, run, home):
    batch = (*MINE, "--batch", "--set", "wait=0")
    server.batch_status = "in_progress"
    run(*batch, f"cache={home / 'replies.sqlite'}", out="run")
    Path("run/replies.sqlite").unlink()
    amend_record("run", format_version=1, run_id=None)
    assert "still in_progress" in run(*batch, out="run").err
    server.batch_status = "completed"
    assert (run(*batch, out="run").code, len(server.batches)) == (0, 1)


def test_a_change_in_our_code_reads_the_replies_again_without_asking(server, run, monkeypatch):
    run(*MINE, out="run")
    monkeypatch.setattr(identity, "code_hash", lambda factory: "changed")
    assert run(*MINE, out="run").json["usage"]["from_cache"] == len(server.bodies) == 96


def test_another_run_in_the_folder_leaves_a_stopped_ones_replies_alone(server, run):
    server.fault = lambda body: error(402) if len(server.bodies) == 40 else None
    run(*MINE, out="run")
    assert run("llm-grid", "--model", "other", out="run").code == 0
    assert run(*MINE, out="run").json["usage"]["from_cache"] >= 39


def test_a_snapshot_that_changes_midway_stops_the_run(server, run):
    def moving_alias(body):
        name = "gpt-4o-2024-08-06" if len(server.bodies) < 40 else "gpt-4o-2024-11-20"
        return Response(200, server.honest(body).body | {"model": name})

    server.fault = moving_alias
    alias = ("llm-direct", "--model", "gpt-4o")
    for _ in range(2):
        assert "The model changed during the run" in run(*alias, out="run").err
    result = run(*alias, "--set", "served_as=gpt-4o-2024-11-20", out="run").json
    assert "2024-08-06" not in result["usage"]["answered_by"]
    # The first snapshot was paid for too.
    assert result["account"]["billed"] == pytest.approx(len(server.bodies) * 350e-6)


@pytest.mark.parametrize(
    "arguments",
    [
        MINE,
        ("gpt4o-selfcons", "--set", "samples=2", "cache=far/away.db"),
        ("gpt4o-grid", "--set", 'extra={"api_key": "hunter2hunter"}'),
        ("gpt4o-fewshot", "--batch", "--max-cost", 5),
    ],
    ids=lambda arguments: arguments[0],
)
def test_a_runs_folder_is_enough_on_another_machine(arguments, server, run, cli, replies, home):
    first, shown = run(*arguments).json, replies("0")
    server.fault = lambda body: HANG_UP
    for folder in (home, "far"):
        shutil.rmtree(folder, ignore_errors=True)
    assert replies("0") == shown != []
    again = cli("run", "--from", "0", *OFFLINE).json
    assert (again["document"], again["usage"]["requests"]) == (first["document"], 0)
    assert again["usage"].get("cost") == first["usage"].get("cost")
    assert replies("again") == shown
    assert not Path("far").exists()


def test_an_address_from_the_environment_is_not_needed_again(server, cli, replies, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    cli("run", "--predictor", *MINE, "--gold", "sample", "--split", "dev", "--limit", 1, "--out", 0)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url + "/elsewhere")
    assert len(replies("0")) == 48


def test_another_model_never_gets_a_runs_replies(run, cli):
    run(*MINE)
    assert "lacks the replies" in cli("run", "--from", "0", "--model", "other", *OFFLINE).err


def test_an_added_run_keeps_its_replies(run, cli, replies):
    run(*MINE, limit=99)
    assert cli("results", "add", "0", "--results", "board").code == 0
    assert replies(*Path("board").iterdir()) == replies("0")


def test_replies_on_a_users_own_data_stay_behind(run, cli):
    cli("data", "export", "sample", "-o", "private")
    cli("data", "add", "secret", "private")
    for gold in ("private", "secret"):
        run(*MINE, gold=gold, limit=99, out=f"on-{gold}")
        assert (
            "The replies stay in" in cli("results", "add", f"on-{gold}", "--results", "board").err
        )
    run("gpt4o-fewshot", "--train", "private", limit=99, out="with-examples")
    assert "The replies stay in" in cli("results", "add", "with-examples", "--results", "board").err
    assert (len(list(Path("board").iterdir())), list(Path("board").rglob("replies*"))) == (3, [])


@pytest.mark.parametrize("out", ["near", "far"])
def test_a_folder_holds_no_absolute_path_and_needs_only_its_data(
    out, server, cli, replies, workdir, home, monkeypatch
):
    # Nothing that holds the user's home is named, so these paths are as far as any can be.
    far = workdir / "alice"
    monkeypatch.setenv("HOME", str(workdir / "bob"))
    cli("data", "export", "sample", "-o", far / "corpus")
    (far / "words").mkdir()
    (far / "words/reply.txt").write_text("Reply briefly.")
    Path("bob").mkdir()
    monkeypatch.chdir("bob")
    folder = Path("runs") if out == "near" else workdir / "carol/runs"
    settings = (f"cache={far}/shared.db", "extra=" + json.dumps({"note": f"{far}/words"}))
    first, _ = cli(
        "run", "--predictor", "llm-fewshot", "--model", "/srv/alice/step-500", "--seed", 0, 1,
        "--gold", far / "corpus", "--split", "dev", "--limit", 1, "--prompts", far / "words",
        "--base-url", server.url, "--out", folder, "--set", *settings, "--json",
    ).json  # fmt: skip
    shown = replies(first["folder"])
    assert cli("results", "add", first["folder"], "--results", folder / "added").code == 0
    for path in folder.rglob("*"):
        content = path.read_bytes() if path.is_file() else b""
        content = gzip.decompress(content) if path.suffix == ".gz" else content
        assert b"alice" not in content + path.name.encode(), path
        assert str(workdir).encode() not in content, path

    server.bodies.clear()
    assert cli("run", "--from", first["folder"], "--set", "cache=new.db", "--out", "anew").code == 0
    assert {body["model"] for body in server.bodies} == {"/srv/alice/step-500"}

    shutil.copytree(first["folder"], workdir / "dave/copy")
    monkeypatch.chdir(workdir / "dave")
    (far / "corpus").rename("elsewhere")
    for gone in (home, far):
        shutil.rmtree(gone)
    assert "called corpus" in cli("run", "--from", "copy", *OFFLINE).err
    Path("elsewhere").rename("corpus")
    assert cli("run", "--from", "copy", *OFFLINE).json["document"] == first["document"]
    assert replies("copy") == replies("again") == shown


@pytest.mark.parametrize("cache", [[], ["--set", "cache=named.db"]], ids=str)
def test_force_leaves_every_earlier_reply_of_the_model_behind(cache, server, run, predictions):
    mine = ("llm-direct", "--model", "mine", *cache)
    other_settings = ("--set", 'extra={"top_p": 0.9}')
    server.model = lambda body, seed: "old" if "Where is" in str(body) else "MOVE"
    run(*mine, *other_settings, limit=1, out="runs")
    server.model = lambda body, seed: "new" if "Where is" in str(body) else "MOVE"
    for more, limit in ((["--force"], 1), (other_settings, 2)):
        assert run(*mine, *more, limit=limit, out="runs").json["usage"]["from_cache"] == 0


def test_the_archive_holds_none_of_the_data_sets_text(server, run):
    refusal = error(400, "System role not supported")
    server.fault = lambda body: refusal if body["messages"][0]["role"] == "system" else None
    server.model = lambda body, seed: "{}"
    run("gpt4o-grid")
    stored = gzip.decompress(Path("0/replies.jsonl.gz").read_bytes()).decode()
    assert len(stored.splitlines()) == 1 + 2 * 2  # Each has a follow-up.
    for document in load_gold("sample", "dev").documents[:2]:
        assert not any(text in stored for text in (*document.sentences, *document.entities))


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"not compressed", "is damaged"),
        (gzip.compress(b""), "is damaged"),
        (gzip.compress(b"[" * 100_000), "is damaged"),
        (gzip.compress(bytes(10**7)) * 400, "more than 500 MB unpacked"),
        (
            gzip.compress(b'{"format_version": 1, "model": "", "wasted": []}\n' + NO_TEXT),
            "is damaged",
        ),
        (gzip.compress(b'{"format_version": 99}'), "Upgrade propara-eval"),
    ],
    ids=["plain", "empty", "deep", "huge", "a bad row", "newer"],
)
def test_an_archive_that_cannot_be_read(content, said, run, cli):
    run("gpt4o-grid")
    Path("0/replies.jsonl.gz").write_bytes(content)
    assert said in cli("replies", "0").err


def test_a_recipe_run_in_the_earlier_wording_keeps_it(real_data, server, run, replies, monkeypatch):
    server.model = Oracle(load_gold("recipe-locations", "dev"))
    with monkeypatch.context() as earlier:
        packaged = Templates.packaged
        earlier.setattr(Templates, "packaged", lambda *given: packaged(*given[:3], "be281af2e4da"))
        run("gpt4o-grid", gold="recipe-locations")
    assert json.loads(Path("0/run.json").read_text())["provenance"]["prompt_hash"] == "be281af2e4da"
    assert [line["messages"] for line in replies("0")] == [b["messages"] for b in server.bodies]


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
