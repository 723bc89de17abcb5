"""The Batch API: batches are submitted once, collected later, and given up when they fail."""

from pathlib import Path

import pytest
from helpers import amend_record
from propara_eval.predictors.prompting.backends import batches
from support.loopback import COST, HANG_UP, Oracle, choice, completion, error
from support.prompting import MINE

from propara_eval import load_gold


def test_a_batch_behind_an_unnamed_alias_is_not_bought_again(server, run):
    cached = ("gpt4o-grid", "--batch", "--set", "cache=named.db")
    server.fault = lambda body: completion(choice(server.model(body, 0)), model="small")
    assert run(*cached, "served_as=small").code == 0
    assert "served_as" in run(*cached).err
    assert len(server.batches) == 1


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


def test_a_batch_from_before_force_is_billed_and_not_used(server, run):
    server.batch_status = "in_progress"
    run("llm-direct", "--model", "gpt-4o", "--batch", "--set", "wait=0", out="run")
    server.batch_status, server.model = "completed", Oracle(load_gold("sample", "dev"))
    forced = run("llm-direct", "--model", "gpt-4o", "--force", out="run").json
    assert (forced["usage"]["repaired_states"], forced["account"]["reserved"]) == (0, 0)
    assert forced["account"]["billed"] == pytest.approx(1.5 * forced["usage"]["cost"])


def test_a_batch_that_the_first_release_submitted_is_not_bought_again(server, run, home):
    batch = (*MINE, "--batch", "--set", "wait=0")
    server.batch_status = "in_progress"
    run(*batch, f"cache={home / 'replies.sqlite'}", out="run")
    Path("run/replies.sqlite").unlink()
    amend_record("run", format_version=1, run_id=None)
    assert "still in_progress" in run(*batch, out="run").err
    server.batch_status = "completed"
    assert (run(*batch, out="run").code, len(server.batches)) == (0, 1)
