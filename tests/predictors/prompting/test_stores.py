"""Whose replies a run takes from a store, and what a damaged store does."""

import sqlite3
from contextlib import closing

import pytest
from support.loopback import COST, HANG_UP, Oracle, Response, choice, completion, error
from support.prompting import MINE

from propara_eval import load_gold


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


@pytest.mark.parametrize("cache", [[], ["--set", "cache=named.db"]], ids=str)
def test_force_leaves_every_earlier_reply_of_the_model_behind(cache, server, run, predictions):
    mine = ("llm-direct", "--model", "mine", *cache)
    other_settings = ("--set", 'extra={"top_p": 0.9}')
    server.model = lambda body, seed: "old" if "Where is" in str(body) else "MOVE"
    run(*mine, *other_settings, limit=1, out="runs")
    server.model = lambda body, seed: "new" if "Where is" in str(body) else "MOVE"
    for more, limit in ((["--force"], 1), (other_settings, 2)):
        assert run(*mine, *more, limit=limit, out="runs").json["usage"]["from_cache"] == 0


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
