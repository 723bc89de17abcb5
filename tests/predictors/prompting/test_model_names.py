"""A run is known by the model and the server that answered it."""

from pathlib import Path

from support.loopback import Response, choice, completion

from propara_eval.systems.entries import footnote, load_results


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
