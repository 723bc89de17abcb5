"""A key in a setting reaches the server, and nothing that we write."""

import json
from pathlib import Path

import pytest
from helpers import DATA
from propara_eval.predictors.prompting.backends.openai_api import key_for
from support import loopback

from propara_eval.runs.secrets import Secrets

KEY = "hunter2hunter"
EXTRA = json.dumps({"top_p": 0.5, "provider": {"api_key": KEY}, "reasoning_effort": "low"})


def everything_written(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    return b"".join(str(path).encode() + path.read_bytes() for path in files)


@pytest.fixture
def behind_a_key(server, monkeypatch):
    """The address of the server, with a key in its path."""
    post = loopback._Handler.do_POST

    def without_the_key(handler):
        handler.path = handler.path.replace(f"/{KEY}", "", 1)
        post(handler)

    monkeypatch.setattr(loopback._Handler, "do_POST", without_the_key)
    return server.url.replace("/v1", f"/{KEY}/v1")


def test_no_secret_is_written_or_shown(behind_a_key, server, cli, workdir):
    cli("data", "add", "mine", DATA / "location/sample")
    secrets = [f"base_url={behind_a_key}", f"extra={EXTRA}"]
    command = ["run", "--predictor", "gpt4o-grid", "--gold", "mine", "--split", "dev", "--set"]
    server.fault = lambda body: loopback.error(400, f"Bad key {KEY}.")
    outputs = [cli(*command, *secrets)]
    assert KEY.encode() not in everything_written(workdir)
    server.fault = lambda body: None
    outputs += [cli(*command, *secrets), cli(*command, *secrets), cli("leaderboard")]
    assert [output.code for output in outputs] == [2, 0, 0, 0]
    assert "up to date" in outputs[2].err
    assert server.bodies[-1]["provider"] == {"api_key": KEY}
    assert KEY.encode() not in everything_written(workdir)
    assert not any(KEY in output.out + output.err for output in outputs)

    (run,) = Path("results").glob("gpt4o*")
    assert "low" in (run / "run.json").read_text()
    assert "Give it again with --set" in cli("run", "--from", run).err
    assert cli("replies", run, "--set", secrets[0], "--set", secrets[1]).code == 0


def test_an_older_runs_secret_stays_off_the_leaderboard(run, cli, workdir):
    cli("data", "add", "mine", DATA / "location/sample")
    run("gpt4o-grid", gold="mine", limit=99)
    record = json.loads(Path("0/run.json").read_text())
    record["settings"]["extra"] = EXTRA
    record["name"] = f"gpt4o-grid (gpt-4o-2024-08-06, extra={EXTRA})"
    Path("0/run.json").write_text(json.dumps(record))
    (failed := Path(f"gpt4o-grid-extra-api-key-{KEY}")).mkdir()
    (failed / "run.json").write_text(json.dumps(record | {"status": "failed"}))
    page = cli("leaderboard", "--results", ".", "--out", "-").out
    assert "hidden-secret" in page
    assert KEY not in page


@pytest.mark.parametrize(
    "settings",
    [
        {"base_url": "https://generativelanguage.googleapis.com/v1beta/openai/"},
        {"model": "HuggingFaceTB/SmolLM2-135M-Instruct", "revision": "12fd25f77366fa6b3b4b768ec3"},
        {"extra": '{"max_new_tokens": 5, "generation_config": "{\\"do_sample\\": true}"}'},
        {"extra": '{"stop_token": "END", "provider": {"order": ["meta-llama-3-1-8b-instruct"]}}'},
        {"eos_token": "</s>", "sort_key": "length"},
    ],
)
def test_ordinary_settings_are_recorded_as_they_are(settings):
    assert Secrets(settings).hide(settings) == settings


@pytest.mark.parametrize(
    "settings",
    [
        {"api_key": KEY},
        {"hook": f"https://me:{KEY}@example.org/v1"},
        {"hook": f"https://example.org/v1?key={KEY}"},
        {"extra": json.dumps({"extra_headers": {"X-Team": KEY}})},
        {"extra": json.dumps({"bearer": KEY, "pwd": KEY})},
        {"extra": json.dumps({"user": f"sk-{KEY}"})},
    ],
)
def test_other_hiding_places(settings):
    hidden = Secrets(settings).hide(settings)
    assert KEY not in str(hidden)
    assert Secrets(hidden).hide(hidden) == hidden


def test_values_that_may_be_no_secret_still_tell_systems_apart():
    first, second = ({"extra": json.dumps({"prompt_cache_key": key})} for key in "ab")
    assert Secrets(first).hide(first) != Secrets(second).hide(second)


@pytest.mark.parametrize("mode", [[], ["--batch"]], ids=["live", "batch"])
def test_openais_key_goes_to_no_other_server(mode, server, run, monkeypatch):
    for variable in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_ADMIN_KEY"):
        monkeypatch.setenv(variable, KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"authorization: Bearer {KEY}\nX-Api-Key: {KEY}")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url + "/another")
    server.fault = lambda body: loopback.error(401)
    assert "--set api_key_env=MY_KEY" in run("gpt4o-grid", *mode).err
    assert KEY not in str(server.headers)
    assert server.keys == {"Bearer no-key"}


@pytest.mark.parametrize("mode", [[], ["--batch"]], ids=["live", "batch"])
def test_the_sdks_variables_reach_the_server_that_they_are_for(mode, server, run, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_ORG_ID", "ours")
    monkeypatch.setenv("OPENAI_PROJECT_ID", "tracking")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "authorization: Token abc\nX-Team: a:b")
    assert run("gpt4o-grid", *mode).code == 0
    names = ("OpenAI-Organization", "OpenAI-Project", "Authorization", "X-Team")
    sent = [server.headers.get_all(name) for name in names]
    assert sent == [["ours"], ["tracking"], ["Token abc"], ["a:b"]]


def test_another_server_gets_the_key_that_is_named(server, run, cli, workdir, monkeypatch):
    named = ("llm-grid", "--model", "mine", "--set", "api_key_env=THEIR_KEY")
    assert "THEIR_KEY is not set" in run(*named).err
    monkeypatch.setenv("THEIR_KEY", KEY)
    assert run(*named).code == 0
    assert server.keys == {f"Bearer {KEY}"}
    assert KEY.encode() not in everything_written(workdir)
    # A record may be a stranger's, and name any address and variable.
    server.keys.clear()
    cli("run", "--from", "1", "--out", "repeated")
    assert server.keys == {"Bearer no-key"}


@pytest.mark.parametrize("key", [KEY, "KEY_9F2C41D07AB35E68C1"])
def test_a_key_given_in_place_of_its_variable_is_not_repeated(key, run, workdir):
    result = run("gpt4o-grid", "--set", f"api_key_env={key}")
    assert ("and not a key" in result.err, key in result.err) == (True, False)
    assert key.encode() not in everything_written(workdir)


@pytest.mark.parametrize(
    ("endpoint", "is_sent"),
    [
        ("https://api.openai.com/v1", True),
        ("https://eu.api.openai.com/v1", True),
        ("http://api.openai.com/v1", False),
        ("https://api.openai.com.example.org/v1", False),
    ],
)
def test_which_addresses_are_openais(endpoint, is_sent, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    assert (key_for(endpoint, None).value == KEY) is is_sent
