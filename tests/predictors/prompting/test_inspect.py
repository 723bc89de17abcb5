"""The real Inspect, against the loopback server."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from inspect_ai.log import read_eval_log, write_eval_log
from inspect_ai.model import ChatCompletionChoice, ChatMessageAssistant, ModelOutput, ModelUsage
from inspect_ai.util import registry_create
from propara_eval.predictors.prompting.inspect_tasks import _ending_of
from support.boxes import always_right
from support.loopback import Oracle, choice, completion
from support.prompting import right_model

from propara_eval import InputError, load_gold
from propara_eval.data.inspect_log import read_inspect_log
from propara_eval.systems.folders import record_of

pytestmark = pytest.mark.slow

MODEL = "openai-api/loopback/small"


@pytest.fixture
def inspect_eval(server, workdir):
    def inspect_eval(task, *more, model=MODEL):
        command = [
            Path(sys.executable).with_name("inspect"), "eval", f"propara_eval/{task}",
            "--model", model, "--model-base-url", server.url, "-T", "split=dev",
            "--log-dir", "logs", "--display", "plain", *more,
        ]  # fmt: skip
        own = {"LOOPBACK_API_KEY": "none", "XDG_DATA_HOME": workdir, "XDG_CACHE_HOME": workdir}
        own |= {"OPENAI_API_KEY": "none", "OPENAI_BASE_URL": server.url}
        done = subprocess.run(command, env=os.environ | own, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        (log,) = Path("logs").glob("*_*.*")
        assert read_eval_log(log, header_only=True).status == "success", done.stdout
        return log

    return inspect_eval


def figures_in(log):
    (scorer,) = read_eval_log(log).results.scores
    return {name: metric.value for name, metric in scorer.metrics.items()}


def test_inspect_and_run_agree_on_the_same_replies(server, run, cli, inspect_eval, record):
    server.fault = lambda body: (
        completion(choice("Eh?"), model="small") if body["seed"] % 11 == 0 else None
    )
    ours = run("llm-direct", "--model", "small", limit=99).json
    asked = {json.dumps([body["messages"], body["seed"]]) for body in server.bodies}
    server.bodies.clear()
    log = inspect_eval("propara", "-T", "gold=sample")
    assert {json.dumps([body["messages"], body["seed"]]) for body in server.bodies} == asked
    assert 0 < ours["document"]["f1"] < 95
    figures = figures_in(log)
    assert figures["document.f1"] == ours["document"]["f1"]
    assert figures["sentence_grid.cat2"] == ours["sentence_grid"]["cat2"]
    dev = ("--gold", "sample", "--split", "dev")
    assert cli("score", log, *dev, "--json").json.items() <= ours.items()

    assert cli("results", "add", log, *dev).code == 0
    (added,) = (json.loads(path.read_text()) for path in Path("results").glob("*/run.json"))
    assert added["name"] == f"llm-direct ({MODEL}, Inspect)"
    assert added["settings"]["temperature"] == 0
    assert "rejected_parameters" not in added["usage"]
    assert added["sha256"] == record(0)["sha256"]
    assert added["usage"]["unparsed"] == ours["usage"]["unparsed"] > 0
    assert "Pass --gold sample --split dev" in cli("results", "add", log, "--split", "test").err

    stopped = read_eval_log(log)
    stopped.status = "cancelled"
    write_eval_log(stopped, "stopped.eval")
    assert "did not finish" in cli("score", "stopped.eval", *dev).err
    Path("torn.eval").write_bytes(log.read_bytes()[:500])
    assert "cannot read torn.eval" in cli("score", "torn.eval", *dev).err


def test_votes_on_recipes_in_a_json_log(server, run, cli, inspect_eval):
    server.model = Oracle(load_gold("sample-recipes", "dev"), noise=0.7)
    voting = ("llm-selfcons", "--model", "small", "--set", "samples=3")
    ours = run(*voting, gold="sample-recipes", limit=99).json
    choices = ["-T", "gold=sample-recipes", "-T", "scaffold=selfcons", "-T", "samples=3"]
    log = inspect_eval("recipes", *choices, "--log-format", "json")
    assert figures_in(log)["recipes.f1"] == ours["recipes"]["f1"] < 100
    scored = cli("score", log, "--gold", "sample-recipes", "--split", "dev", "--json")
    assert scored.json.items() <= ours.items()


def test_the_record_holds_what_was_sent(server, inspect_eval):
    log = inspect_eval(
        "propara", "-T", "gold=sample", "-T", "scaffold=grid", "--temperature", "0.7",
        "--reasoning-effort", "low", "-M", "responses_api=false", model="openai/gpt-5.4-mini",
    )  # fmt: skip
    assert {"temperature" in body for body in server.bodies} == {False}
    record = record_of(log)
    assert "temperature" not in record.settings
    assert record.usage["rejected_parameters"] == "temperature"

    edited = read_eval_log(log)
    edited.plan.config.top_p = 0.9
    (event,) = (event for event in edited.samples[0].events if event.event == "model")
    event.call.request["inferenceConfig"] = {"topP": 0.9, "temperature": None}
    write_eval_log(edited, "nested.eval")
    assert read_inspect_log("nested.eval").dropped == ["temperature"]
    del event.call.request["seed"]
    write_eval_log(edited, "unseeded.eval")
    assert record_of(Path("unseeded.eval")).usage["rejected_parameters"] == "seed, temperature"
    event.call = None
    write_eval_log(edited, "silent.eval")
    record = record_of(Path("silent.eval"))
    assert record.settings["temperature"] == 0.7
    assert "does not show whether the temperature was sent" in record.provenance["note"]


def test_a_reply_that_ends_for_an_unknown_reason_is_not_whole(server, inspect_eval):
    cut_off = choice("{", "insufficient_system_resource")
    server.fault = lambda body: completion(cut_off, model="small")
    log = inspect_eval("propara", "-T", "gold=sample", "-T", "scaffold=grid", "--limit", "1")
    assert read_inspect_log(log).counts["truncated"] == 1


@pytest.mark.parametrize(
    ("setting", "said"),
    [({"samples": 0}, "greater than or equal to 1"), ({"seed": "x"}, "seed cannot be 'x'")],
)
def test_the_settings_limits_are_checked(setting, said):
    choices = {"gold": "sample", "split": "dev", "scaffold": "selfcons", **setting}
    with pytest.raises(InputError, match=said):
        registry_create("task", "propara_eval/propara", **choices)


@pytest.mark.parametrize(("written", "ending"), [(7, "stop"), (8, "truncated")])
def test_without_a_stop_reason_the_length_decides(written, ending):
    only = ChatCompletionChoice(message=ChatMessageAssistant(content="MOVE"))
    output = ModelOutput(choices=[only], usage=ModelUsage(output_tokens=written))
    assert _ending_of(output, max_tokens=8) == ending


def test_boxes(server, cli, inspect_eval):
    server.model = always_right
    log = inspect_eval("boxes", "--limit", "2", "-T", "scaffold=fewshot")
    assert figures_in(log)["boxes.changed_accuracy"] == 100
    assert cli("score", log, "--json").json["boxes"]["state_accuracy"] == 100


def test_openpi(server, run, inspect_eval):
    server.model = right_model(load_gold("sample-openpi", "dev"))
    ours = run("llm-direct", "--model", "small", gold="sample-openpi", limit=99).json
    figures = figures_in(inspect_eval("openpi", "-T", "gold=sample-openpi"))
    assert figures["openpi.bleu_f1"] == ours["openpi"]["bleu_f1"] > 90
