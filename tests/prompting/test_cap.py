"""`--max-cost` holds for the whole command, whatever the server does."""

import json
from pathlib import Path

import pytest

from .loopback import Response, choice, completion, error

pytestmark = pytest.mark.slow

# A request has 100 tokens in and 10 out. The trial of the token limit has one out.
COST, TRIAL = (100 * 2.5 + 10 * 10) / 1e6, (100 * 2.5 + 10) / 1e6
CAPPED = ("gpt4o-direct", "--set", "max_tokens=10", "--max-cost")


def billed(server):
    return sum(TRIAL if body["max_completion_tokens"] == 1 else COST for body in server.bodies)


@pytest.mark.parametrize("mode", [[], ["--batch"]], ids=["live", "batch"])
def test_it_is_never_passed_even_by_running_again(mode, server, run, record):
    for attempt in range(2):
        assert "could pass --max-cost 0.01" in run(*CAPPED, 0.01, *mode).err
        assert 0.005 < record(attempt)["usage"]["cost"] <= 0.01
    assert record(1)["usage"]["spent"] == 0
    assert run(*CAPPED, 1, *mode).code == 0
    assert sum(body["max_completion_tokens"] == 10 for body in server.bodies) == 96


@pytest.mark.parametrize("model", ["gpt-4o-2024-08-06", "gpt-4o"])
def test_it_caps_all_the_runs_together(model, server, run):
    for order in ((0, 1, 2), (0, 1, 2), (2, 1, 0)):
        seeds = ("--seed", *order, "--model", model)
        assert "could pass --max-cost 0.05" in run(*CAPPED, 0.05, *seeds, out="runs").err
        assert 0.045 < billed(server) <= 0.05
    assert run(*CAPPED, 0.11, *seeds, out="runs").code == 0
    assert sum(body["max_completion_tokens"] == 10 for body in server.bodies) == 3 * 96


def test_prompts_that_runs_share_are_paid_for_and_counted_once(server, cli):
    cli("data", "export", "sample", "-o", "copy")
    data = ("--gold", "sample", "copy", "--split", "dev", "--limit", 2, "--json")
    model = ("--model", "gpt-4o", "--base-url", server.url)
    first, second = cli("run", "--predictor", *CAPPED, 0.04, *data, *model).json
    assert second["usage"]["cost"] == pytest.approx(96 * COST)
    assert (second["usage"]["capped_cost"], second["usage"]["requests"]) == (0, 0)
    assert first["usage"]["spent"] == pytest.approx(billed(server))


@pytest.fixture
def cross_validate(server, cli):
    lines = Path(__file__).parents[1] / "released/stored-ae9bc63/home/datasets/lines"
    cli("data", "add", "lines", lines)
    server.model = lambda body, seed: "unknown" if "Where is" in str(body) else "EXIST"
    command = ("run", "--predictor", "gpt4o-fewshot", "--gold", "lines", "--split", "cv")
    settings = ("--base-url", server.url, "--set", "max_tokens=10", "--json")
    return lambda *more: cli(*command, *settings, *more)


def test_it_caps_the_folds_of_all_the_runs_together(server, cli, cross_validate):
    whole = cross_validate("--max-cost", 1, "--set", "cache=trial.db", "--out", "one").json
    server.bodies.clear()
    cap = 1.5 * whole["usage"]["cost"]
    assert "could pass --max-cost" in cross_validate("--seed", 0, 1, "--max-cost", cap).err
    assert whole["usage"]["cost"] < billed(server) <= cap
    Path("trial.db").unlink()
    again = cli("run", "--from", "one", "--set", "offline=true", "--out", "again", "--json").json
    assert again["document"] == whole["document"]


def test_a_dry_run_counts_what_the_folds_have_left_to_ask(server, cross_validate):
    whole = cross_validate("--dry-run").json["requests"]
    assert "could pass --max-cost" in cross_validate("--max-cost", whole * COST / 2).err
    left = cross_validate("--dry-run").json["requests"]
    assert 0 < left < whole
    server.bodies.clear()
    assert cross_validate("--max-cost", 1).code == 0
    assert sum(body["max_completion_tokens"] == 10 for body in server.bodies) == left


def test_an_estimate_past_the_cap_is_announced_before_any_request(server, run):
    result = run(*CAPPED, 0)
    assert "estimate of $0.04 is past the $0.00 that --max-cost 0.0 leaves" in result.err
    assert server.bodies == []
    assert "estimate" not in run(*CAPPED, 1).err


@pytest.mark.parametrize("mode", [[], ["--batch"]], ids=["live", "batch"])
def test_a_server_that_ignores_the_limit_passes_it_by_one_reply_at_most(mode, server, run):
    lengths = []

    def short_and_then_long(body):
        lengths.append(5 if len(lengths) < 40 else 30_000)
        usage = {"prompt_tokens": 100, "completion_tokens": lengths[-1]}
        return Response(200, server.honest(body).body | {"usage": usage})

    server.fault = short_and_then_long
    said = run("gpt4o-direct", "--max-cost", 1, *mode).err
    assert "did not keep to a trial token limit" in said
    assert "could pass --max-cost" in said
    assert server.bodies[0]["max_completion_tokens"] == 1
    assert sum(100 * 2.5 + 10 * length for length in lengths) / (2e6 if mode else 1e6) <= 1


def test_a_server_that_keeps_to_the_limit_gets_a_whole_batch(server, run):
    assert "trial" not in run(*CAPPED, 1, "--batch").err
    assert (len(server.batches), len(server.bodies)) == (1, 1 + 96)


@pytest.mark.parametrize(
    "fault",
    [error(503), error(400, "Unknown parameter: max_completion_tokens")],
    ids=["503", "400"],
)
def test_a_trial_that_fails_is_tried_again(fault, server, run):
    server.fault = lambda body: fault if len(server.bodies) == 1 else None
    assert run(*CAPPED, 1, "--batch").code == 0
    assert len(server.batches) == 1


def test_a_trial_that_keeps_failing_leaves_the_limit_unproven(server, run):
    server.fault = lambda body: error(500) if body["max_completion_tokens"] == 1 else None
    result = run("gpt4o-grid", "--max-cost", 1)
    assert (result.code, len(server.bodies)) == (0, 1 + 4 + 2)
    assert "did not keep to a trial token limit (HTTP 500" in result.err


def test_it_holds_where_a_server_counts_no_tokens(server, run, record):
    server.fault = lambda body: completion(choice("{}"), usage=None)
    for attempt in range(2):
        assert "could pass --max-cost" in run("gpt4o-grid", "--max-cost", 0.05).err
        assert record(attempt)["usage"]["without_token_counts"] == 1
    assert len(server.bodies) == 2


def test_a_tier_without_a_price_is_refused(server, run):
    extra = json.dumps({"service_tier": "ultrafast"})
    said = run(*CAPPED, 1, "--set", f"extra={extra}").err
    assert ("in the ultrafast tier" in said, server.bodies) == (True, [])
