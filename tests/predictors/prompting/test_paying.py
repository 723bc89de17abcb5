"""The cache, the cost, and batches."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from propara_eval.predictors.prompting.backends import batches
from propara_eval.predictors.prompting.models import price_of

from propara_eval.core import console
from propara_eval.systems.entries import footnote, load_results

from .loopback import HANG_UP, Response, choice, completion, error

pytestmark = pytest.mark.slow

# The server bills 100 tokens in and 10 out for each request.
COST = (100 * 2.5 + 10 * 10) / 1e6


def test_a_finished_run_is_parsed_again_offline(server, run, predictions):
    first = run("gpt4o-selfcons").json["usage"]
    server.fault = lambda body: HANG_UP
    again = run("gpt4o-selfcons", "--set", "offline=true").json["usage"]
    assert predictions(1) == predictions(0)
    assert first["cost"] == first["spent"] == pytest.approx(96 * COST)
    assert (again["cost"], again["spent"], again["from_cache"]) == (first["cost"], 0, 96 * 8)
    assert "lacks the replies" in run("gpt4o-cot", "--set", "offline=true").err
    assert len(server.bodies) == 96


@pytest.mark.parametrize(
    "change",
    [
        "model=gpt-4o-2024-11-20",
        "temperature=0.5",
        "max_tokens=9",
        "seed=1",
        'extra={"top_p": 0.5}',
    ],
)
def test_replies_are_not_shared_between_settings(change, run):
    run("gpt4o-grid")
    assert run("gpt4o-grid", "--set", change).json["usage"]["from_cache"] == 0
    assert run("gpt4o-grid", "--set", change, "concurrency=2").json["usage"]["from_cache"] == 2


def test_replies_are_not_shared_between_endpoints(server, run):
    run("gpt4o-grid")
    assert run("gpt4o-grid", "--base-url", server.url + "/").json["usage"]["from_cache"] == 2
    assert "not found" in run("gpt4o-grid", "--base-url", server.url + "/other").err


def test_more_samples_add_to_those_cached(server, run, predictions):
    run("gpt4o-selfcons", "--set", "cache=clean.db", limit=1)
    run("gpt4o-selfcons", "--set", "samples=7", limit=1)
    assert run("gpt4o-selfcons", limit=1).json["usage"]["from_cache"] == 48 * 7
    assert predictions(2) == predictions(0)


def test_a_row_names_the_model_that_answered(server, run, record):
    cached = ("gpt4o-grid", "--set", "cache=named.db")
    server.fault = lambda body: completion(
        choice(server.model(body, 0)), model="someone/small@main"
    )
    assert run(*cached, limit=1).code == 2
    assert run(*cached, "served_as=small", limit=1).json["usage"]["from_cache"] == 1
    assert record(1)["name"] == "llm-grid (small)"
    assert "whole paragraph" in record(1)["provenance"]["note"]
    assert "cost" not in record(1)["usage"]
    server.fault = lambda body: None
    assert run(*cached, limit=1).json["usage"]["from_cache"] == 0
    assert run(*cached, "served_as=small", limit=1).json["usage"]["from_cache"] == 1


def test_a_batch_behind_an_unnamed_alias_is_not_bought_again(server, run):
    cached = ("gpt4o-grid", "--batch", "--set", "cache=named.db")
    server.fault = lambda body: completion(choice(server.model(body, 0)), model="small")
    assert run(*cached, "served_as=small").code == 0
    assert "served_as" in run(*cached).err
    assert len(server.batches) == 1


def test_a_temperature_out_of_range_stops_the_run(server, run):
    fault = {"param": "temperature", "code": "decimal_above_max_value", "message": "Invalid."}
    server.fault = lambda body: Response(400, {"error": fault}) if "temperature" in body else None
    assert "refuses a request" in run("gpt4o-grid", "--set", "temperature=7").err


def test_two_servers_with_one_model_name_keep_their_own_runs(server, cli):
    cli("data", "export", "sample", "-o", "corpus")
    urls = [server.url, server.url.replace("127.0.0.1", "localhost")]
    common = (
        "run",
        "--predictor",
        "llm-grid",
        "--model",
        "m",
        "--gold",
        "corpus",
        "--split",
        "dev",
    )
    folders = [cli(*common, "--base-url", url, "--json").json["folder"] for url in urls]
    assert "up to date" in cli(*common, "--base-url", urls[0]).err
    names = {f"llm-grid (m), endpoint={url}" for url in urls}
    assert {entry.label for entry in load_results(Path("results")).entries} == names
    assert all(name in cli("table", *folders, "--format", "csv").out for name in names)


def test_two_servers_make_two_rows_and_a_dropped_parameter_is_noted(server, run, cli, workdir):
    cli("data", "export", "sample", "-o", "corpus")
    (workdir / "corpus/dev.jsonl").write_text(
        (workdir / "corpus/dev.jsonl").read_text().replace("?", "here")
    )
    fault = {"param": "temperature", "message": "Unsupported."}
    server.fault = lambda body: Response(400, {"error": fault}) if "temperature" in body else None
    for seed, url in enumerate([server.url, server.url.replace("127.0.0.1", "localhost")]):
        assert (
            run("gpt4o-grid", "--seed", seed, "--base-url", url, gold="corpus", limit=9).code == 0
        )
    entries = load_results(workdir).entries
    assert [len(entry.seeds) for entry in entries] == [1, 1]
    assert "did not take temperature" in footnote(entries[0])


def test_a_users_prices_and_cached_tokens(server, run, workdir):
    assert "needs the price of mine" in run("llm-grid", "--model", "mine", "--max-cost", 1).err
    listed = {"format_version": 1, "date": "2026-01-01"}
    listed["models"] = {"mine": {"input": 4, "cached_input": 1, "output": 20}}
    (workdir / "prices.json").write_text(json.dumps(listed))
    billed = {"prompt_tokens": 1000, "completion_tokens": 100}
    billed["prompt_tokens_details"] = {"cached_tokens": 600}
    server.fault = lambda body: completion(choice(server.model(body, 0)), usage=billed)
    priced = ("llm-grid", "--set", "prices=prices.json", "--model")
    assert run(*priced, "mine", limit=1).json["usage"]["cost"] == (1600 + 600 + 2000) / 1e6


@pytest.mark.parametrize(
    ("rates", "key"),
    [
        ({"input": 1}, "output"),
        ({"input": -1, "output": 1}, "input"),
        ({"input": 1, "output": float("inf")}, "output"),
        ({"input": 1, "output": 1, "cached": 0}, "cached"),
    ],
)
def test_a_price_that_is_not_valid(rates, key, server, run):
    listed = {"format_version": 1, "date": "2026-01-01", "models": {"bad": rates}}
    Path("prices.json").write_text(json.dumps(listed))
    said = run("llm-grid", "--set", "prices=prices.json", "--model", "bad").err
    assert (f"no valid 'models.bad.{key}'" in said, server.bodies) == (True, [])
    assert "the numbers input and output" in said


@pytest.mark.parametrize(
    ("model", "rates"),
    [("gpt-5.4-mini-2026-03-17", (0.75, 4.5)), ("anthropic/claude-sonnet-4-5", (3, 15))],
)
def test_other_models_have_prices_and_name_their_rows(model, rates, run, record):
    assert "cost: about $" in run("gpt4o-grid", "--model", model, "--dry-run", as_json=False).out
    usage = run("gpt4o-grid", "--model", model, "--max-cost", 1, limit=1).json["usage"]
    assert usage["cost"] == pytest.approx((100 * rates[0] + 10 * rates[1]) / 1e6)
    assert usage["prices"].startswith("genai-prices")
    assert record(1)["name"] == f"llm-grid ({model})"


def test_a_providers_own_price_comes_before_the_makers():
    at_maker = price_of("gpt-4o", "http://127.0.0.1:1/v1", None)
    assert at_maker[:4] == (2.5, 10, 1.25, 0.5)
    assert "at openrouter" in price_of("openai/gpt-4o", "https://openrouter.ai/api/v1", None).source
    assert price_of("deepseek-r1:8b", "http://localhost:11434/v1", None) is None
    assert price_of("gpt-oss-20b", "http://localhost:8000/v1", None) is None
    assert price_of("deepseek-chat", "https://api.deepseek.com", None).output > 0
    assert price_of("gpt-4o-tuned-by-me", "http://127.0.0.1:1/v1", None) is None


@pytest.mark.parametrize("more", [{}, {"error": {"message": "The provider failed."}}], ids=str)
def test_a_billed_response_without_content_is_in_the_account(more, server, run):
    server.fault = lambda body: (
        completion(choice(None), **more) if len(server.bodies) == 1 else None
    )
    result = run("gpt4o-grid", limit=1).json
    assert result["usage"]["cost"] == pytest.approx(COST)
    assert result["usage"]["spent"] == result["account"]["billed"] == pytest.approx(2 * COST)


def test_rejected_parameters_are_remembered_from_call_to_call(server, run, monkeypatch):
    def reject(body):
        name = next((name for name in ("temperature", "n") if name in body), None)
        return name and error(400, "Unsupported.", param=name)

    def end_only_between_calls(file, create=server.create_batch):
        server.batch_status = "in_progress"
        return create(file)

    server.fault = reject
    monkeypatch.setattr(server, "create_batch", end_only_between_calls)
    codes = []
    while 0 not in codes and len(codes) < 8:
        server.batch_status = "completed"
        codes.append(run("gpt4o-selfcons", "--batch", "--set", "wait=0", limit=1).code)
    assert codes == [2, 2, 2, 0]
    server.fault = lambda body: None
    assert "rejected_parameters" not in run("gpt4o-selfcons", "--set", "seed=1").json["usage"]


def test_a_dry_run_counts_what_is_left_to_pay_for(server, run):
    run("gpt4o-fewshot", limit=1)
    out = run("gpt4o-fewshot", "--dry-run", as_json=False).out
    assert len(server.bodies) == 48
    for said in (
        "requests: 48,",
        "48 replies are cached",
        "about $0.02",
        "bills for 48 requests",
        "Worked example 2",
    ):
        assert said in out


@pytest.mark.parametrize("piloted", ["dev", "train"])
def test_after_a_pilot_the_estimate_is_near_the_bill(piloted, real_data, server, cli):
    def think(body):
        lengths = {"prompt_tokens": len(str(body["messages"])) // 4, "completion_tokens": 6000}
        lengths["completion_tokens"] += body["seed"] % 3001 - 1500
        return completion(choice("unknown" if "Where is" in str(body) else "EXIST"), usage=lengths)

    server.fault = think
    model = ("--model", "gpt-5.4", "--base-url", server.url, "--set", "max_tokens=8000", "--json")
    command = ("run", "--predictor", "llm-direct", *model, "--gold", "propara", "--split")
    guess = cli(*command, "dev", "--dry-run").json
    cli(*command, piloted, "--limit", 1)
    estimate = cli(*command, "dev", "--dry-run").json
    bill = cli(*command, "dev").json["usage"]["spent"]
    print(f"guess {guess['cost']:.2f}, estimate {estimate['cost']:.2f}, bill {bill:.2f}")
    assert guess["cost"] < bill / 50
    assert estimate["cost"] == pytest.approx(bill, rel=0.1)


@pytest.mark.parametrize("more", [[], ["--seed", 0, 1]], ids=["one run", "a sweep"])
def test_a_dry_run_names_the_date_on_which_a_model_ends(more, run):
    said = " ".join(run("gpt4o-selfcons", "--dry-run", *more, as_json=False).out.split())
    assert "2027-01-14" in said
    assert "run --predictor gpt4o-selfcons --model NAME" in said
    other = run("gpt4o-selfcons", "--model", "gpt-5.4", "--dry-run", *more, as_json=False)
    assert "2027" not in other.out


def test_a_dry_run_whose_first_document_has_no_participants(run, cli):
    cli("data", "export", "sample", "-o", "mine")
    first, *others = map(json.loads, Path("mine/dev.jsonl").read_text().splitlines())
    first |= {"participants": [], "states": []}
    Path("mine/dev.jsonl").write_text("\n".join(map(json.dumps, [first, *others])))
    planned = [run("gpt4o-direct", "--dry-run", gold="mine", limit=n).json for n in (1, 2)]
    assert [each["requests"] for each in planned] == [0, 48]
    assert run("gpt4o-direct", gold="mine").json["usage"]["replies"] == 48


def test_the_bar_shows_rate_tokens_and_cost(run, monkeypatch):
    from rich.progress import Progress

    shown, update = [], Progress.update

    def spy(bar, task, **changes):
        shown.append(changes)
        update(bar, task, **changes)

    monkeypatch.setattr(Progress, "update", spy)
    run("gpt4o-direct")
    assert shown[-1]["description"].endswith(" req/s, 10,560 tokens, $0.03")
    assert shown[47]["completed"] == 1
    assert console._bars == []


@pytest.mark.parametrize("mode", [[], ["--batch"]], ids=["without the flag", "with it"])
def test_a_batch_is_collected_later(mode, server, run):
    server.batch_status = "in_progress"
    for _ in range(2):
        assert "still in_progress" in run("gpt4o-direct", "--batch", "--set", "wait=0").err
    server.batch_status = "completed"
    run("gpt4o-direct", *mode, limit=1)
    assert run("gpt4o-direct", *mode).json["usage"]["cost"] == pytest.approx(96 * COST / 2)
    assert (len(server.batches), len(server.bodies)) == (1, 96)


def test_a_batch_is_awaited(server, run, monkeypatch):
    server.batch_status = "in_progress"
    monkeypatch.setattr(batches.time, "sleep", lambda _: setattr(server, "batch_status", "expired"))
    assert run("gpt4o-grid", "--batch", "--set", "batch_size=1").code == 0
    assert len(server.batches) == 2


def test_a_batch_whose_confirmation_was_lost_is_found_again(server, run):
    server.creation_fault = HANG_UP
    assert "Batch API call failed" in run("gpt4o-grid", "--batch").err
    assert run("gpt4o-grid", "--batch").code == 0
    assert len(server.batches) == 1


def test_a_refused_batch_is_not_waited_for(server, run):
    server.creation_fault = error(404)
    assert "Batch API call failed" in run("gpt4o-grid", "--batch").err
    assert run("gpt4o-grid").json["usage"]["cost"] == pytest.approx(2 * COST)


def test_a_batch_that_stops_the_run_keeps_its_replies(server, run):
    server.fault = lambda body: error(402) if len(server.bodies) == 5 else None
    assert "no credit" in run("gpt4o-direct", "--batch").err
    assert run("gpt4o-direct", "--batch").json["usage"]["from_cache"] == 95


def test_batches_that_fail_are_not_submitted_for_ever(server, run):
    server.batch_status = "failed"
    assert "batch-0 failed" in run("gpt4o-grid", "--batch").err
    server.batch_status, server.fault = "completed", lambda body: error(500)
    assert "fail in every batch" in run("gpt4o-grid", "--batch", "--set", "retries=1").err
    assert len(server.batches) == 3


def test_a_cache_that_cannot_be_read_is_left_alone(run, workdir):
    (workdir / "notes").write_text("Not a database, and long enough to tell.")
    assert "Cannot use the store" in run("gpt4o-grid", "--set", "cache=notes").err
    assert (workdir / "notes").read_text().startswith("Not a database")
    with closing(sqlite3.connect("newer")) as database:
        database.execute("PRAGMA user_version = 99")
    assert "Upgrade propara-eval" in run("gpt4o-grid", "--set", "cache=newer").err


def test_a_damaged_reply_in_the_cache_is_reported(run):
    run("gpt4o-grid", "--set", "cache=torn.db")
    with closing(sqlite3.connect("torn.db")) as database, database:
        database.execute("UPDATE replies SET reply = '{}'")
    assert "a reply in it is damaged" in run("gpt4o-grid", "--set", "cache=torn.db").err


def test_a_reply_that_ends_inside_a_character_is_read_from_the_cache(server, run):
    server.fault = lambda body: completion(choice("\ud83d"))
    run("gpt4o-grid")
    paid = len(server.bodies)
    assert run("gpt4o-grid").json["usage"]["from_cache"] == paid == len(server.bodies)


@pytest.mark.parametrize(
    ("setting", "said"),
    [
        ("concurrency=0", "greater than or equal to 1"),
        ("temperature=0", "all samples are the same"),
        ("adapter=folder", "--set backend=transformers"),
        ("extra=[1]", "Give a JSON object"),
        ('extra={"model": "other"}', "extra cannot set model"),
    ],
)
def test_bad_settings(setting, said, server, run):
    result = run("gpt4o-selfcons", "--set", setting)
    assert (result.code, server.bodies) == (2, [])
    assert said in result.err


def test_an_address_with_a_password_is_not_recorded(server, run, workdir):
    result = run("gpt4o-grid", "--base-url", server.url.replace("//", "//me:hunter2@"))
    assert "no password" in result.err
    assert "hunter2" not in result.err
    assert not (workdir / "0").exists()
