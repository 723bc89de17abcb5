"""Servers as they are: each test imitates what a real one does."""

import json
import re
import threading
import time
from contextlib import suppress
from pathlib import Path

import pytest
from propara_eval.predictors.prompting.models import is_same_model
from support.loopback import Response, choice, completion, error

pytestmark = pytest.mark.slow

SPENT = "Could not finish the message because max_tokens or model output limit was reached."
# GPT-4o's prices, in dollars a token.
INPUT, OUTPUT = 2.5e-6, 10e-6
TO_THE_CAP = ("--set", "keep_going=true")
MODES = pytest.mark.parametrize("mode", [[], ["--batch"]], ids=["live", "batch"])


@pytest.fixture
def clean(run, server, predictions):
    """The predictions that a faultless server gives. They fill the folder 0."""
    run("gpt4o-direct", "--set", "cache=clean.db")
    server.bodies.clear()
    return predictions(0)


def replies_of(cli, folder):
    return [json.loads(line) for line in cli("replies", folder, "--json").out.splitlines()]


def with_message(server, body, change):
    response = server.honest(body)
    for each in response.body["choices"]:
        each["message"] = change(each["message"]["content"])
    return response


@pytest.mark.parametrize(
    "spent", [completion(choice("", "length")), error(400, SPENT)], ids=["empty", "400"]
)
def test_thinking_spends_the_whole_limit(spent, clean, server, run, predictions):
    def think(body):
        is_hard = body["seed"] % 4
        return spent if is_hard and body["max_completion_tokens"] < 2000 else None

    server.fault = think
    stopped = run("gpt4o-direct", "--set", "max_tokens=1024")
    assert (stopped.code, "--set max_tokens=8192" in stopped.err) == (2, True)
    assert '{"reasoning_effort": "low"}' in stopped.err
    assert len(server.bodies) <= 50
    assert run("gpt4o-direct").code == 0
    assert predictions(2) == clean


@MODES
def test_thinking_is_billed_only_in_the_total(mode, server, run, record):
    usage = {"prompt_tokens": 100, "completion_tokens": 2, "total_tokens": 3100}
    server.fault = lambda body: Response(200, server.honest(body).body | {"usage": usage})
    assert "could pass --max-cost" in run("gpt4o-direct", *mode, "--max-cost", 0.5, *TO_THE_CAP).err
    # The trial of the token limit is never batched.
    at_full_price = 1 + (len(server.bodies) - 1) / (2 if mode else 1)
    really_spent = at_full_price * (100 * INPUT + 3000 * OUTPUT)
    assert record(0)["usage"]["spent"] == pytest.approx(really_spent)
    assert 0.4 < really_spent <= 0.5


@MODES
@pytest.mark.parametrize(
    "filtered",
    [
        error(400, "The response was filtered.", code="content_filter", param="prompt"),
        error(400, "It triggered Azure OpenAI's content management policy.", code="400"),
        error(403, 'gpt-4o requires moderation on OpenAI. Your input was flagged for "fire".'),
        completion(choice(None, "content_filter: PROHIBITED_CONTENT")),
    ],
    ids=["azure", "gateway", "openrouter", "gemini"],
)
def test_one_prompt_is_filtered(filtered, mode, server, run):
    server.fault = lambda body: filtered if "crucible" in json.dumps(body) else None
    for _ in range(2):
        assert run("gpt4o-grid", *mode).json["usage"]["refused"] == 1
    assert len(server.bodies) == 2


@MODES
@pytest.mark.parametrize(
    "refusal",
    [
        error(400, "System role not supported"),
        error(500, "Conversation roles must alternate user/assistant/user/assistant/..."),
        error(400, "Unsupported value: 'messages[0].role' does not support 'system'."),
        Response(400, [{"error": {"message": "Developer instruction is not enabled for it"}}]),
    ],
    ids=["gemma", "mistral", "o1-mini", "google"],
)
def test_a_system_message_is_refused(refusal, mode, clean, server, run, predictions, cli):
    server.fault = lambda body: refusal if body["messages"][0]["role"] == "system" else None
    assert run("gpt4o-direct", *mode).json["usage"]["rejected_parameters"] == "system"
    assert predictions(1) == clean
    sent = [body["messages"] for body in server.bodies]
    assert all(line["messages"] in sent[-96:] for line in replies_of(cli, "1"))


def test_a_refusal_that_outlasts_the_joining_stops_the_run(server, run):
    server.fault = lambda body: error(400, "System role not supported")
    assert "refuses a request" in run("gpt4o-grid", limit=1).err
    assert [len(body["messages"]) for body in server.bodies] == [2, 1]


@pytest.mark.parametrize("honoured", ["max_tokens", "neither"])
def test_max_completion_tokens_is_ignored(honoured, server, run):
    written = []

    def ramble(body):
        written.append(body.get(honoured, 1000))
        usage = {"prompt_tokens": 100, "completion_tokens": written[-1]}
        return Response(200, server.honest(body).body | {"usage": usage})

    server.fault = ramble
    stopped = run("gpt4o-direct", "--set", "max_tokens=100", "--max-cost", 0.08, *TO_THE_CAP)
    assert "ignores max_completion_tokens" in stopped.err
    assert ["max_tokens" in body for body in server.bodies[:3]] == [False, True, True]
    assert 0.05 < sum(100 * INPUT + tokens * OUTPUT for tokens in written) <= 0.08


def test_content_is_a_list_of_parts(clean, server, run, predictions, cli):
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "Answer: DESTROY"}]}

    def in_parts(text):
        parts = [{"type": "text", "text": part} for part in (text[:2], text[2:])]
        return {"content": [thinking, *parts]}

    server.fault = lambda body: with_message(server, body, in_parts)
    assert run("gpt4o-direct").json["usage"]["retries"] == 0
    assert predictions(1) == clean
    assert {line["reasoning"] for line in replies_of(cli, "1")} == {"Answer: DESTROY"}


@pytest.mark.parametrize("name", ["reasoning_content", "reasoning"])
def test_thinking_comes_in_a_field_of_its_own(name, server, run, cli):
    message = {"content": None, name: "Answer: DESTROY"}
    server.fault = lambda body: with_message(server, body, lambda _: message)
    assert run("gpt4o-direct", limit=1).json["usage"]["retries"] == 0
    lines = replies_of(cli, "0")
    assert {(line["reasoning"], line["parsed"]) for line in lines} == {("Answer: DESTROY", None)}


def test_a_reply_drips_in_for_ever(clean, server, run, predictions):
    def drip():
        with suppress(OSError):
            for _ in range(1500):
                time.sleep(0.02)
                yield b"\n"

    server.fault = lambda body: Response(200, drip()) if len(server.bodies) == 1 else None
    assert "no reply within the timeout" in run("gpt4o-direct", "--set", "timeout=1").err
    assert predictions(1) == clean


@pytest.mark.parametrize(
    ("asked", "named", "is_same"),
    [
        ("gpt-5", "gpt-5-2025-08-07", True),
        ("gpt-4o-2024-08-06", "gpt-4o", True),
        ("gpt-4", "gpt-4-0613", True),
        ("openai/gpt-5", "gpt-5", True),
        ("claude-haiku-4-5", "us.anthropic.claude-haiku-4-5-20251001-v1:0", True),
        ("mistral-large-latest", "mistral-large-2411", True),
        ("gemini-2.0-flash", "models/gemini-2.0-flash-001", True),
        ("llama3.1", "llama3.1:latest", True),
        ("someone/Small", "someone/small@main", True),
        ("gpt-4o", "gpt-4o-mini", False),
        ("gpt-5", "gpt-5.1", False),
        ("gpt-4", "gpt-4-32k", False),
        ("claude-opus-4", "claude-opus-4-1-20250805", False),
        ("gpt-4o-2024-08-06", "gpt-4o-2024-11-20", False),
        ("llama3:8b", "llama3:70b", False),
        ("mistral:7b", "qwen:7b", False),
        ("llama", "tiny-llama", False),
        ("/exp/b/checkpoint-500", "/exp/a/checkpoint-500", False),
        ("./b/checkpoint-500/", "/exp/b/checkpoint-500", True),
        ("alice/small", "bob/small", False),
        ("someone/small@3f2a", "someone/small@9c1b", False),
    ],
)
def test_the_name_that_a_server_answers_under(asked, named, is_same, server, run):
    assert is_same_model(named, asked) is is_same
    server.fault = lambda body: Response(200, server.honest(body).body | {"model": named})
    assert run("llm-grid", "--model", asked, limit=1).code == (0 if is_same else 2)


@pytest.mark.parametrize(
    ("reason", "cut_off"),
    [
        *((whole, 0) for whole in ("stop", "STOP", "eos_token", "end_turn", None)),
        *((cut, 2) for cut in ("model_length", "model_context_window_exceeded", "unheard_of")),
    ],
)
def test_only_a_known_good_ending_is_whole(reason, cut_off, server, run):
    server.fault = lambda body: completion(choice(server.model(body, 0), reason))
    assert run("gpt4o-grid").json["usage"]["truncated"] == cut_off


def test_a_reply_that_an_overloaded_server_cut_short_is_asked_for_again(server, run, replies):
    broken = completion(choice('{"a', "insufficient_system_resource"))
    server.fault = lambda body: broken if len(server.bodies) < 5 else None
    assert run("gpt4o-grid", limit=1).json["usage"]["retries"] == 4
    assert [line["usable"] for line in replies("0")] == [True]


@MODES
@pytest.mark.parametrize("empty", [completion(), completion(choice(None))], ids=["none", "null"])
def test_one_prompt_never_gets_content(empty, mode, server, run, cli):
    server.fault = lambda body: empty if "crucible" in json.dumps(body) else None
    usage = run("gpt4o-grid", *mode).json["usage"]
    assert (usage["unparsed"], len(server.bodies)) == (1, 1 + 3)
    again = cli("run", "--from", "0", "--out", "again", "--set", "offline=true", "--json")
    assert again.json["usage"]["cost"] == usage["cost"]
    server.fault = lambda body: None
    assert run("gpt4o-grid").json["usage"]["unparsed"] == 0


def test_a_server_that_gives_no_content_at_all_stops_the_run(server, run):
    server.fault = lambda body: completion()
    assert "without content on every try" in run("gpt4o-direct").err
    assert len(server.bodies) < 96 * 2


TOO_LARGE = "Request too large for gpt-4o on tokens per min (TPM): Limit 3000, Requested 8192."


def test_a_request_above_the_rate_limit_is_split(server, run, predictions):
    run("gpt4o-selfcons", "--set", "cache=clean.db", limit=1)
    server.bodies.clear()
    server.fault = lambda body: error(429, TOO_LARGE) if body.get("n", 1) > 2 else None
    assert run("gpt4o-selfcons", limit=1).json["usage"]["retries"] == 0
    sizes = [body["n"] for body in server.bodies]
    assert (sizes[:2], sizes.count(8), sizes.count(2)) == ([8, 4], 1, 48 * 4)
    assert predictions(1) == predictions(0)


def test_a_single_sample_above_the_rate_limit_names_max_tokens(server, run):
    server.fault = lambda body: error(429, TOO_LARGE)
    assert "Lower max_tokens from 4096" in run("gpt4o-grid").err
    assert len(server.bodies) == 1


@pytest.mark.parametrize(("limit", "is_slow"), [("3000", True), ("30000000", False)])
def test_a_low_rate_limit_is_announced_with_the_time_left(limit, is_slow, server, run):
    headers = [("x-ratelimit-limit-tokens", limit)]
    server.fault = lambda body: server.honest(body)._replace(headers=headers)
    said = run("gpt4o-selfcons").err
    # 95 requests of 8 samples of 1,024 tokens, at 3,000 tokens a minute.
    assert said.count("the 95 that are left may take 4 hours. A lower max_tokens") == is_slow


@pytest.mark.parametrize("wait", [[], ["--set", "wait=0"]], ids=["waiting", "call by call"])
def test_a_batch_too_large_for_the_queue_is_halved(wait, clean, server, run, predictions):
    server.queue_limit, server.is_slow = 30, bool(wait)
    results = [run("gpt4o-direct", "--batch", *wait, out="1") for _ in range(7 if wait else 1)]
    assert results[-1].code == 0
    assert (len(server.batches), len(server.bodies)) == (2 + 4, 96)
    assert predictions(1) == clean


@pytest.mark.parametrize("asked", [True, False], ids=["in extra", "the project's default"])
def test_the_priority_tier_is_billed_at_its_price(asked, server, run, record):
    server.fault = lambda body: Response(
        200, server.within_the_limit(body).body | {"service_tier": "priority"}
    )
    extra = ["--set", 'extra={"service_tier": "priority"}'] if asked else []
    usage = run("gpt4o-grid", *extra).json["usage"]
    assert usage["cost"] == pytest.approx(2 * (100 * 4.25 + 10 * 17) / 1e6)
    assert usage["prices"].endswith("priority tier")


def test_a_prompt_that_the_server_cuts_short_stops_the_run(server, run):
    context = 300

    def cut(body):
        usage = {"prompt_tokens": min(len(str(body["messages"])) // 4, context)}
        return Response(200, server.honest(body).body | {"usage": usage | {"completion_tokens": 9}})

    server.fault, server.model = cut, lambda body, seed: "Box 0: nothing"
    Path("words").mkdir()
    Path("words/reply.txt").write_text("Give the answer alone, as in the rules above. " * 60)
    long = ("llm-direct", "--model", "llama3.1", "--prompts", "words", "--set", "keep_going=true")
    stopped = run(*long, out="run")
    assert (stopped.code, "OLLAMA_CONTEXT_LENGTH" in stopped.err, len(server.bodies)) == (
        2,
        True,
        1,
    )
    context = 4096
    assert run(*long, out="run").json["usage"]["from_cache"] == 0


@pytest.mark.parametrize(
    "throttled",
    [error(429), error(402, metadata={"reason": "in_flight_budget_exhausted"})],
    ids=["429", "402"],
)
def test_throttling_costs_no_retry_while_others_get_through(
    throttled, clean, server, run, predictions
):
    def one_in_two(body):
        with lock:
            turns.append(body["seed"])
            return throttled if len(turns) % 2 == 0 else None

    lock, turns, server.fault = threading.Lock(), [], one_in_two
    assert run("gpt4o-direct", "--set", "retries=0", "concurrency=1").json["usage"]["retries"] == 95
    assert predictions(1) == clean
    assert turns[1::2] == turns[2::2]  # No later request overtakes one that was throttled.
    server.fault = lambda body: throttled
    assert "failed 3 times" in run("gpt4o-cot", "--set", "retries=2").err


def test_a_gateway_shows_its_providers_error_and_the_name_to_give(server, run):
    model = ("llm-grid", "--model", "anthropic/claude-sonnet-4.5")
    server.fault = lambda body: error(400, "Provider returned error", metadata={"raw": "Too long."})
    assert "Provider returned error: Too long." in run(*model).err
    named = {"model": "anthropic/claude-4.5-sonnet-20250929"}
    server.fault = lambda body: Response(200, server.honest(body).body | named)
    (setting,) = re.findall(r"--set (served_as=\S+)\.$", run(*model, out="run").err, re.M)
    assert run(*model, "--set", setting, out="run").json["usage"]["from_cache"] == 1


NEUTRAL = {"repetition_penalty": 1, "top_p": 1, "top_k": -1, "min_p": 0}


@pytest.mark.parametrize(
    ("command", "sent"),
    [
        (("llm-cot", "--model", "Qwen/Qwen3-8B"), NEUTRAL),
        (("llm-cot", "--model", "mine", "--set", 'extra={"top_k": 5}'), NEUTRAL | {"top_k": 5}),
        (("llm-direct", "--model", "mine"), {"repetition_penalty": 1}),
        (("gpt4o-cot",), {}),
    ],
)
def test_an_open_model_is_sampled_at_the_plain_temperature(command, sent, server, run):
    usage = run(*command, limit=1).json["usage"]
    assert {key: server.bodies[0][key] for key in NEUTRAL if key in server.bodies[0]} == sent
    assert set(usage["sent_parameters"].split(", ")) == server.bodies[0].keys() - {
        "model",
        "messages",
    }


@pytest.mark.parametrize("message", ["Unknown parameter: top_k", "Bad request."])
def test_a_neutral_value_that_is_refused_is_left_out_and_recorded(message, server, run):
    server.fault = lambda body: error(400, message) if "top_k" in body else None
    usage = run("llm-cot", "--model", "mine", limit=1).json["usage"]
    assert "top_k" in usage["rejected_parameters"]
    assert "temperature" in usage["sent_parameters"]
