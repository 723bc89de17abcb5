"""A run that is not working stops early, and one with many unusable replies is not ranked."""

import pytest
from support.loopback import choice, completion, question_in

from propara_eval.systems.entries import load_results

pytestmark = pytest.mark.slow

APOLOGY = "I'm sorry, I can't help with that."


@pytest.fixture
def large_run(run):
    """Of 840 questions."""
    return lambda *more: run("gpt4o-direct", "--split", "train", *more, limit=99)


@pytest.mark.parametrize("mode", [[], ["--batch"], ["--set", "concurrency=999"]], ids=str)
@pytest.mark.parametrize(
    ("useless", "most", "said"),
    [
        (choice("Let me think about", "length"), 150, "with all the room that they could have"),
        (choice(APOLOGY), 600, "--set structured=true"),
        (choice(None, refusal=APOLOGY), 400, "were refused"),
    ],
    ids=["cut off", "unreadable", "refused"],
)
def test_useless_replies_stop_the_run(useless, most, said, mode, server, large_run, cli):
    server.fault = lambda body: completion(useless)
    stopped = large_run(*mode)
    assert stopped.code == 2
    assert said in stopped.err
    assert (useless["message"]["content"] or APOLOGY) in stopped.err
    assert (paid := len(server.bodies)) <= most
    assert (large_run(*mode).code, len(server.bodies)) == (2, paid)
    assert "no answer" in cli("replies", "0", "--unparsed").out
    assert large_run(*mode, "--set", "keep_going=true").json["usage"]["replies"] > 400


def test_a_finished_run_is_scored_again_however_bad(server, large_run):
    server.fault = lambda body: completion(choice(APOLOGY))
    large_run("--set", "keep_going=true")
    assert large_run("--set", "offline=true").code == 0


@pytest.mark.parametrize(("unusable", "is_ranked"), [(4, True), (5, False)])
def test_over_a_fifth_unusable_is_listed_apart(unusable, is_ranked, server, run, cli, workdir):
    cli("data", "export", "sample", "-o", "corpus")
    first, *_ = (workdir / "corpus/dev.jsonl").read_text().splitlines()
    (workdir / "corpus/dev.jsonl").write_text(first)
    states = {}

    def spoil_the_first_states(body):
        question = question_in(body)
        is_spoilt = (
            "Which label" in question and states.setdefault(question, len(states)) < unusable
        )
        return completion(choice(APOLOGY)) if is_spoilt else None

    server.fault = spoil_the_first_states
    result = run("gpt4o-direct", "--set", "concurrency=1", gold="corpus")
    assert (result.json["usage"]["replies"], result.json["usage"]["unparsed"]) == (48, unusable)
    assert ("not ranked" not in result.err) is is_ranked
    results = load_results(workdir)
    assert len(results.entries) == is_ranked
    why = "20.8% of its cells are unanswered, which is over a fifth"
    assert results.unranked == ([] if is_ranked else [("0", why)])


@pytest.mark.parametrize("mode", [[], ["--batch"]], ids=str)
def test_each_kind_of_question_is_judged_apart(mode, server, large_run):
    server.model = lambda body, seed: "pond" if "Where is" in str(body) else APOLOGY
    assert "replies to the state question give no answer" in large_run(*mode).err
    assert len(server.bodies) <= 450
