"""Where prices come from, and what a run is billed."""

import json
from pathlib import Path

import pytest
from propara_eval.predictors.prompting.models import price_of
from support.loopback import COST, choice, completion

from propara_eval.core import console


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
