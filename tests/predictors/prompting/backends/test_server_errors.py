"""A server that misbehaves changes no prediction, and one that cannot work stops the run."""

import json
import socket
import threading
import time

import pytest
from propara_eval.predictors.prompting.backends import openai_api, sender
from support.loopback import HANG_UP, Response, choice, completion, error

pytestmark = pytest.mark.slow

KEY = "secret-0123456789"


def flaky(fail):
    """Fail the first try of every third request."""
    seen = set()

    def fault(server, body):
        is_new = body["seed"] not in seen
        seen.add(body["seed"])
        return fail(server, body) if is_new and body["seed"] % 3 == 0 else None

    return fault


def rejecting(name, **fields):
    message = f"Unsupported value: {name}"
    return lambda server, body: error(400, message, **fields) if name in body else None


def with_a_null(server, body):
    response = server.honest(body)
    response.body["choices"][body.get("n", 1) // 2] = choice(None)
    return response


def faults():
    return {
        "429": flaky(lambda *_: error(429)._replace(headers=[("retry-after-ms", "5")])),
        "500": flaky(lambda *_: Response(500, b"<html>Oops</html>")),
        "hang-up": flaky(lambda *_: HANG_UP),
        "no body": flaky(lambda *_: Response(200, b"")),
        "empty object": flaky(lambda *_: Response(200, {})),
        "error in a 200": flaky(lambda *_: error(200)),
        "null content": flaky(with_a_null),
        "ignored n": lambda server, body: server.honest(body | {"n": 1}),
        "rejected n": rejecting("n"),
        "rejected temperature": rejecting("temperature", param="temperature"),
        "rejected max_completion_tokens": rejecting("max_completion_tokens"),
    }


@pytest.mark.parametrize("mode", [[], ["--batch"]], ids=["live", "batch"])
@pytest.mark.parametrize("name", faults())
def test_faults_change_no_prediction(name, mode, server, run, predictions):
    clean = run("gpt4o-selfcons", "--set", "cache=clean.db", limit=1).json["usage"]
    fault = faults()[name]
    server.fault = lambda body: fault(server, body)
    if mode and name in ("500", "no body"):  # A batch's results can hold only JSON.
        server.fault = lambda body: (r := fault(server, body)) and r._replace(body=None)
    usage = run("gpt4o-selfcons", *mode, limit=1).json["usage"]
    assert predictions(1) == predictions(0)
    assert usage["repaired_states"] == clean["repaired_states"] > 0
    assert len(server.bodies) > 2 * clean["requests"]
    if name.startswith(("ignored", "rejected")):
        assert usage["rejected_parameters"] == name.split()[1]


def test_a_time_out_changes_no_prediction(server, run, predictions):
    run("gpt4o-grid", "--set", "cache=clean.db")
    retried = threading.Event()
    server.fault = lambda body: retried.wait(30) if len(server.bodies) == 3 else retried.set()
    result = run("gpt4o-grid", "--set", "timeout=0.3")
    assert "no reply within the timeout" in result.err
    assert predictions(1) == predictions(0)


def test_a_schema_is_sent_where_it_is_taken(server, run, predictions):
    run("gpt4o-grid", "--set", "cache=clean.db")
    assert server.bodies[0]["response_format"]["json_schema"]["strict"] is True
    server.fault = lambda body: rejecting("response_format")(server, body)
    assert run("gpt4o-grid").json["usage"]["rejected_parameters"] == "response_format"
    assert predictions(1) == predictions(0)


@pytest.mark.parametrize(
    ("response", "said"),
    [
        (error(401, f"Incorrect API key: {KEY}, or sk-se***89."), "Check OPENAI_API_KEY"),
        (error(429, type="insufficient_quota"), "no credit"),
        (error(429, code="billing_not_active"), "no credit"),
        (error(404, code="model_not_found"), "Pass another --model"),
        (error(404, "This model is only supported in v1/responses."), "the Responses API only"),
        (error(400, f"Too long for {KEY}."), "Too long for [key]."),
        (completion(choice("MOVE"), model="gpt-4o-mini"), "answered as 'gpt-4o-mini'"),
    ],
)
def test_what_cannot_work_stops_at_once(response, said, server, run, record, workdir, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY + "\n")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    server.fault = lambda body: response
    result = run("gpt4o-direct")
    assert (result.code, len(server.bodies), record(0)["status"]) == (2, 1, "failed")
    assert said in result.err
    assert server.keys == {f"Bearer {KEY}"}
    written = b"".join(path.read_bytes() for path in workdir.rglob("*") if path.is_file())
    for secret in (KEY, "sk-se"):
        assert secret not in result.out + result.err
        assert secret.encode() not in written


def test_a_request_that_keeps_failing_is_never_scored(server, run, record, workdir):
    server.fault = lambda body: error(500) if "crucible" in json.dumps(body) else None
    result = run("gpt4o-grid", "--set", "retries=2")
    assert (result.code, len(server.bodies)) == (2, 1 + 3)
    assert "Retry 1 of 2" in result.err
    assert "failed 3 times" in result.err
    assert (record(0)["status"], record(0)["scores"]) == ("partial", None)
    server.fault = lambda body: None
    assert run("gpt4o-grid").json["usage"]["requests"] == 1


def test_the_window_halves_once_per_round_and_then_creeps():
    window = sender.Window(most=16)
    for _ in range(30):
        window.widen()
    before_the_cut = time.monotonic() - 1
    for _ in range(16):
        window.narrow(before_the_cut)
    assert window.size == 8
    for _ in range(9):
        window.widen()
    assert int(window.size) == 9


def test_throttling_narrows_the_window(server, run, monkeypatch):
    cuts = []
    monkeypatch.setattr(sender.Window, "narrow", lambda self, started: cuts.append(started))
    throttled = error(429)._replace(headers=[("Retry-After", "0.2")])
    server.fault = lambda body: {1: throttled, 2: error(500)}.get(len(server.bodies))
    assert "Retry 1 of 8 in 0.2 s" in run("gpt4o-grid").err
    assert len(cuts) == 1


def test_a_server_that_is_not_running(run):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        result = run("gpt4o-grid", "--base-url", f"http://127.0.0.1:{ours.getsockname()[1]}/v1")
    assert result.code == 2
    assert "Cannot reach" in result.err


def test_openai_itself_needs_a_key_and_nothing_else(server, run, monkeypatch):
    monkeypatch.setattr(openai_api, "OPENAI", server.url)
    assert "OPENAI_API_KEY is not set" in run("gpt4o-selfcons").err
    assert run("gpt4o-selfcons", "--dry-run").code == 0
    assert server.bodies == []
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    assert run("gpt4o-selfcons").code == 0
