"""What a dry run says of the requests and their cost."""

import json
from pathlib import Path

import pytest
from support.loopback import choice, completion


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


@pytest.mark.slow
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
