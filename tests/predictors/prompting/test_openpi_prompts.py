"""Prompting on OpenPI."""

import gzip
import json

import pytest
from helpers import SHARED
from support.loopback import Oracle, sentences_in

from propara_eval import load_gold
from propara_eval.questions.chat import Reply
from propara_eval.tasks.openpi.metrics import Wording
from propara_eval.tasks.openpi.prompting import read_changes

DRY = "wetness of towel was wet before and dry afterwards"
FOLDED = "shape of towel was flat before and folded afterwards"


@pytest.mark.parametrize(
    "text",
    [
        f"{DRY}\n{FOLDED}",
        f"- {DRY}\n- {FOLDED}",
        f"1. **{DRY}**\n2. `{FOLDED}`",
        f"```\n{DRY}\n{FOLDED}\n```",
        f"{DRY}; {FOLDED}",
        f"<think>color of towel was red before and blue afterwards?</think>{DRY}\n{FOLDED}",
        f"Reasoning: color of towel was red before and red afterwards\n**Answer:** {DRY}\n{FOLDED}",
        json.dumps([DRY, FOLDED]),
        json.dumps({"reasoning": "See step [2].", "answer": [DRY, FOLDED]}),
    ],
)
def test_a_list_is_read_in_any_wrapping(text):
    assert read_changes(Reply(text), None, False) == (DRY, FOLDED)


@pytest.mark.parametrize(
    "text", ["none", "None.", "Answer: no changes", "[]", '{"answer": ["none"]}']
)
def test_no_change(text):
    assert read_changes(Reply(text), None, False) == ()


@pytest.mark.parametrize("bullet", ["", "- ", "1. "])
@pytest.mark.parametrize("gap", ["\n", "\n\n"])
@pytest.mark.parametrize("place", range(3))
@pytest.mark.parametrize(
    "odd", ["towel is now folded", "note is now written", "Shape of towel did not change."]
)
def test_an_odd_line_is_never_dropped(odd, place, gap, bullet):
    items = [DRY, FOLDED]
    items.insert(place, odd)
    listed = gap.join(bullet + item for item in items)
    # Without a bullet, it may as well be a remark.
    assert read_changes(Reply(listed), None, False) == (tuple(items) if bullet else None)


@pytest.mark.parametrize(
    "reply",
    [
        Reply(""),
        Reply("Sorry, I cannot help with that."),
        Reply("Nothing, except that the towel is dry."),
        Reply("<attribute> of <thing> was <old state> before and <new state> afterwards"),
        Reply(f"{DRY}\n", "truncated"),
        Reply(DRY, "refused"),
        Reply(f"{DRY}\n{FOLDED}\n\nExplanation:\n- The towel hangs in the sun."),
        Reply(f"Reasoning:\n- {FOLDED}, I think\n\nChanges:\n- {DRY}\n- {FOLDED}"),
        Reply(f"- {DRY}\n- {FOLDED.replace(' and ', chr(10) + '  and ')}"),
        Reply(f"The step causes the following changes.\n{DRY}\n{FOLDED}\nNothing else changes."),
        Reply(f"1. **Towel**\n   - {DRY}\n2. **The same towel**\n   - {FOLDED}"),
        Reply(f"{FOLDED}<|unheard_of|>{DRY}"),
        Reply("Reasoning: Let us see.\n1. The towel is wrung.\n2. It hangs."),
    ],
    ids=lambda reply: reply.text,
)
def test_a_reply_without_a_whole_list_is_unread(reply):
    assert read_changes(reply, None, False) is None


def test_every_gold_answer_is_read(real_data):
    for split in ("train", "dev"):
        for article in load_gold("openpi", split).grids:
            for answers in article.tracks:
                # Three answers hold a line break, which the prompt gives as the separator.
                lines = [answer.replace("\n", " ") for answer in answers]
                read = read_changes(Reply("\n".join(lines) or "none"), None, False)
                wanted = [Wording(line.removeprefix("the ")).words for line in lines]
                assert [Wording(change).words for change in read] == wanted


# Other people's data, which only the maintainers have.
if (CHATGPT := SHARED / "parity/cases/openpi-chatgpt-dev.jsonl.gz").exists():

    @pytest.mark.slow
    def test_chatgpts_real_lines_get_their_official_score(real_data, server, run):
        with gzip.open(CHATGPT) as file:
            lines = {row["id"]: row["answers"] for row in map(json.loads, file)}
        answers = {
            document.sentences[:step]: lines[f"{document.id}||{step}"]
            for document in load_gold("openpi", "dev").documents
            for step in range(1, document.steps + 1)
        }
        server.model = lambda body, seed: "\n".join(f"- {a}" for a in answers[sentences_in(body)])
        result = run("gpt4o-direct", gold="openpi", limit=55).json
        assert result["openpi"]["bleu_precision"] == pytest.approx(15.89, abs=0.1)
        assert result["openpi"]["bleu_f1"] == pytest.approx(14.26, abs=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("scaffold", ["direct", "cot", "fewshot"])
def test_an_always_right_server_scores_above_95_on_openpi(real_data, server, run, cli, scaffold):
    server.model = Oracle(load_gold("openpi", "dev"))
    scores = run(f"gpt4o-{scaffold}", gold="openpi", limit=55).json
    assert min(scores["openpi"].values()) > 95
    first = json.loads(cli("replies", "0", "--json").out.splitlines()[0])
    assert (first["entity"], first["step"], first["parsed"]) == (None, 1, first["gold"])


@pytest.mark.parametrize("scaffold", ["selfcons", "grid"])
def test_the_other_scaffolds_refuse_openpi(run, server, scaffold):
    assert "cannot run on sample-openpi" in run(f"gpt4o-{scaffold}", gold="sample-openpi").err
    assert server.bodies == []
