"""`--max-cost` holds for the whole experiment, whatever the server does."""

import json
import re
import time
from collections import Counter
from pathlib import Path

import pytest
from support.loopback import COST, Oracle, Response, choice, completion, error

from propara_eval import load_gold
from propara_eval.runs.store import account_in

# The trial of the token limit has one token out.
TRIAL = (100 * 2.5 + 10) / 1e6
CAPPED = ("gpt4o-direct", "--set", "max_tokens=10", "--max-cost")
TO_THE_CAP = ("--set", "keep_going=true")


def billed(server):
    return sum(TRIAL if body["max_completion_tokens"] == 1 else COST for body in server.bodies)


@pytest.mark.parametrize("mode", [[], ["--batch"]], ids=["live", "batch"])
def test_it_is_never_passed_even_by_running_again(mode, server, run):
    for _ in range(2):
        stopped = run(*CAPPED, 0.01, *mode, *TO_THE_CAP, out="run")
        assert "could pass --max-cost 0.01" in stopped.err
        assert 0.005 < account_in(Path("run/replies.sqlite")).used <= 0.01
    assert run(*CAPPED, 1, *mode, out="run").code == 0
    assert Counter(body["max_completion_tokens"] for body in server.bodies) == {10: 96, 1: 1}


@pytest.mark.parametrize("mode", [[], ["--batch"]], ids=["live", "batch"])
def test_a_run_that_cannot_finish_stops_early_and_names_a_cap_that_will_do(mode, server, run):
    whole, server.model = ("--split", "train", *mode), Oracle(load_gold("sample", "train"))
    said = run(*CAPPED, 0.1, *whole, limit=99, out="run").err
    assert "Stopped early, since finishing could pass --max-cost 0.1" in said
    assert (paid := len(server.bodies)) <= 1 + 50
    assert (run(*CAPPED, 0.1, *whole, limit=99, out="run").code, len(server.bodies)) == (2, paid)
    (enough,) = re.findall(r"--max-cost ([\d.]+) should finish", said)
    account = run(*CAPPED, enough, *whole, limit=99, out="run").json["account"]
    assert 0.7 * float(enough) < account["billed"] <= float(enough)


def test_batches_that_wait_count_against_it(server, run):
    server.batch_status = "in_progress"
    models = ("--model", "gpt-4o", "gpt-4o-2024-08-06", "gpt-4o-2024-11-20")
    said = run(*CAPPED, 0.2, *models, "--batch", "--set", "wait=0", out="runs").err
    account = account_in(Path("runs/replies.sqlite"))
    assert account.unbilled_requests == len(server.bodies) - 3 < 3 * 96
    assert 0.19 < account.used <= 0.2
    assert f"more for {account.unbilled_requests} requests whose bills have not come" in said


def test_a_request_that_times_out_stays_reserved(server, run):
    server.fault = lambda body: time.sleep(1) if len(server.bodies) == 1 else None
    account = run("gpt4o-grid", "--set", "timeout=0.3").json["account"]
    assert (account["billed"], account["unbilled_requests"]) == (pytest.approx(2 * COST), 1)


def test_it_holds_for_all_that_a_probe_asks(server, cli):
    data = ("--gold", "sample", "--limit", 1, "--base-url", server.url)
    server.model = lambda body, seed: "unknown"
    capped = ("--set", "max_tokens=10", "max_cost=0.03", "keep_going=true")
    result = cli("probe", "--predictor", "llm-direct", "--model", "gpt-4o", *data, *capped)
    assert "could pass max_cost=0.03" in result.err
    assert 48 * COST < billed(server) <= 0.03


@pytest.mark.parametrize("model", ["gpt-4o-2024-08-06", "gpt-4o"])
def test_it_caps_all_the_runs_together(model, server, run):
    for order in ((0, 1, 2), (0, 1, 2), (2, 1, 0)):
        seeds = ("--seed", *order, "--model", model, *TO_THE_CAP)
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
    lines = Path(__file__).parents[2] / "released/stored-ae9bc63/home/datasets/lines"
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
    assert "estimate of $0.04 is past the $0.00 that --max-cost 0 leaves" in result.err
    assert server.bodies == []
    assert "estimate of" not in run(*CAPPED, 1).err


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
    server.fault = lambda body: error(500) if body["max_completion_tokens"] <= 16 else None
    result = run("gpt4o-grid", "--max-cost", 1, "--set", "retries=1")
    assert (result.code, len(server.bodies)) == (0, 2 + 2 + 2)
    assert re.search("did not keep to a trial token limit.*HTTP 500", result.err)


def test_a_route_that_refuses_a_limit_of_one_is_tried_with_16(server, run):
    too_low = error(400, "Invalid 'max_output_tokens': expected a value >= 16, but got 1.")
    server.fault = lambda body: too_low if body["max_completion_tokens"] < 16 else None
    result = run("gpt4o-direct", "--max-cost", 1, "--batch")
    assert (result.code, "trial" in result.err, len(server.batches)) == (0, False, 1)
    assert [body["max_completion_tokens"] for body in server.bodies[:3]] == [1, 16, 1024]


def test_it_holds_where_a_server_counts_no_tokens(server, run, record):
    server.fault = lambda body: completion(choice("{}"), usage=None)
    for _ in range(2):
        assert "could pass --max-cost" in run("gpt4o-grid", "--max-cost", 0.1, out="0").err
        assert record(0)["usage"]["without_token_counts"] == 1
    assert len(server.bodies) == 2


def test_writing_to_the_prompt_cache_is_billed(server, run):
    usage = {"prompt_tokens": 200, "completion_tokens": 10}
    usage["prompt_tokens_details"] = {"cached_tokens": 20, "cache_write_tokens": 160}
    server.fault = lambda body: Response(200, server.honest(body).body | {"usage": usage})
    # This model's input costs $3 a million tokens: a tenth of that from the cache, and 1.25 to it.
    result = run("llm-grid", "--model", "claude-sonnet-4-5", limit=1).json
    expected = (20 * 3 + 20 * 0.3 + 160 * 3.75 + 10 * 15) / 1e6
    assert result["account"]["billed"] == result["usage"]["cost"] == pytest.approx(expected)


def test_a_tier_without_a_price_is_refused(server, run):
    extra = json.dumps({"service_tier": "ultrafast"})
    said = run(*CAPPED, 1, "--set", f"extra={extra}").err
    assert ("in the ultrafast tier" in said, server.bodies) == (True, [])
