"""A reply that is cut off or unreadable is asked for again, within the user's limit."""

import pytest
from support.boxes import always_right
from support.loopback import choice, completion, limit_of

APOLOGY = "I'm sorry, I can't help with that."


def test_reasoning_that_grows_with_the_text_is_never_cut_short(cli, server, run):
    sizes = ("--documents", 1, "--operations", 70)
    cli("data", "generate", "boxes", "--seed", 0, "--out", "long", *sizes)

    def reason(body):
        needed = 20 * len(body["messages"][0]["content"].splitlines())
        return completion(choice("Reasoning:", "length")) if limit_of(body) < needed else None

    server.model, server.fault = always_right, reason
    scores = run("llm-cot", "--model", "any", gold="long").json
    assert (scores["boxes"]["accuracy"], scores["usage"]["asked_again"] > 10) == (100, True)


@pytest.mark.parametrize("scaffold", ["direct", "grid"])
def test_a_limit_that_the_user_sets_stays(scaffold, server, run):
    server.fault = lambda body: completion(choice("<think>", "length"))
    usage = run(f"gpt4o-{scaffold}", "--set", "max_tokens=1024", "keep_going=true").json["usage"]
    assert {limit_of(body) for body in server.bodies} == {1024}
    assert (usage["asked_again"], usage["unanswered_percent"]) == (0, 100)


def test_one_follow_up_shows_the_model_its_reply(server, run):
    server.model = lambda body, seed: f"<think>Hm.</think>{APOLOGY}"
    assert run("gpt4o-grid", "--set", "keep_going=true", limit=1).json["usage"]["unparsed"] == 1
    first, second = (body["messages"] for body in server.bodies)
    assert second[:-1] == [*first, {"role": "assistant", "content": APOLOGY}]
