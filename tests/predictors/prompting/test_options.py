"""Settings that cannot work are refused."""

import pytest
from support.loopback import Response


def test_a_temperature_out_of_range_stops_the_run(server, run):
    fault = {"param": "temperature", "code": "decimal_above_max_value", "message": "Invalid."}
    server.fault = lambda body: Response(400, {"error": fault}) if "temperature" in body else None
    assert "refuses a request" in run("gpt4o-grid", "--set", "temperature=7").err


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


def test_per_entity_is_refused_where_it_would_do_nothing(server, run):
    result = run("gpt4o-direct", "--set", "per_entity=true")
    assert (result.code, server.bodies) == (2, [])
    assert "per_entity" in result.err
