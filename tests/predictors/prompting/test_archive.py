"""A run's folder holds its replies, replays them anywhere, and gives away no path or text."""

import gzip
import json
import shutil
from pathlib import Path

import pytest
from support.loopback import HANG_UP, Oracle, error
from support.prompting import MINE

from propara_eval import load_gold
from propara_eval.questions.templates import Templates

NO_TEXT = b'{"request": "a", "sample": 0, "text": null, "tokens": [1, 1], "rejected": []}'
OFFLINE = ("--set", "offline=true", "--out", "again", "--json")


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
