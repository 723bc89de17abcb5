"""What a model leaves unanswered stands beside its score, and nothing is guessed in its place."""

import json
from pathlib import Path

import pytest
from support.boxes import always_right
from support.loopback import Oracle, choice, completion, question_in

from propara_eval import load_gold

FAULTS = Path(__file__).with_name("faults")


def test_the_share_stands_beside_every_score(server, run, cli, workdir):
    gold = load_gold("sample", "dev")
    oracle = server.model = Oracle(gold)
    cli("data", "export", "sample", "-o", "corpus")
    whole = {"gold": "corpus", "limit": 99}
    run("llm-direct", "--model", "terse", **whole, out="results/terse")
    server.model = lambda body, seed: (
        "Hm?" if "step [2]" in question_in(body) else oracle(body, seed)
    )
    ran = run("llm-direct", "--model", "shy", **whole, out="results/shy", as_json=False)
    cells = sum(document.steps * len(document.entities) for document in gold.documents)
    percent = 100 * sum(len(document.entities) for document in gold.documents) / cells
    share = f"{percent:.1f}% of its cells are unanswered"

    assert f"Unanswered: {percent:.2f}%" in ran.out
    assert share in cli("score", "results/shy").err
    assert cli("score", "results/shy", "--json").json["unanswered"] == pytest.approx(percent, 1e-4)
    assert share in cli("table", "results/shy", "results/terse").out
    (pair,) = cli("compare", "results/shy", "results/terse", "--metric", "F1", "--json").json[
        "pairs"
    ]
    assert (pair["a_unanswered"], pair["b_unanswered"]) == (pytest.approx(percent, 1e-4), 0)
    assert "unanswered, which could account for the difference" in pair["verdict"]
    assert cli("leaderboard").code == 0
    page = (workdir / "leaderboard-details.md").read_text()
    assert f"| {percent:.1f} |" in page.partition("| unanswered % |")[2]


def test_a_breakdown_gives_each_groups_share(server, run, cli):
    server.model = lambda body, seed: (
        "Hm?" if is_after_six_operations(body) else always_right(body, seed)
    )
    run("llm-direct", "--model", "any", "--set", "keep_going=true", gold="boxes")
    server.model = always_right
    run("llm-direct", "--model", "other", gold="boxes")
    by = ("--by", "operations on any box")
    groups = cli("compare", "0", "1", *by, "--json").json["breakdown"]
    shares = {g["group"]: [system["unanswered"] for system in g["systems"]] for g in groups}
    assert shares == {str(count): [100 * (count > 6), 0] for count in range(13)}
    assert "unanswered %" in cli("compare", "0", "1", *by).out
    assert cli("compare", "0", "1", *by, "--out", "figure.svg").code == 0
    assert ">% unanswered<" in Path("figure.svg").read_text()


def is_after_six_operations(body):
    return len(body["messages"][0]["content"].rpartition("work on:\n")[2].splitlines()) > 7


@pytest.mark.parametrize("case", sorted(path.name for path in FAULTS.iterdir()))
def test_a_tricky_reply_is_right_or_unread(case, server, run, replies):
    scripted = json.loads((FAULTS / case / "replies.json").read_text())

    def reply(body):
        first = next(each for each in scripted if each["when"] in str(body["messages"]))
        return completion(choice(first["text"], first["finish"]))

    server.fault = reply
    run("llm-direct", "--model", "any", gold=FAULTS / case / "gold.jsonl")
    read = [line for line in replies("0") if line["parsed"] is not None]
    assert {line["right"] for line in read} == {True}
