"""A reply is read rightly, or not at all.

The files in `replies/` list what may be read from each reply, if anything is. A
model wrote and labelled `blind-*.jsonl` with no sight of the reader.
"""

import json
import re
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from propara_eval.predictors.prompting import Question, Scaffold
from propara_eval.predictors.prompting.backends.wire import read_choice
from propara_eval.predictors.prompting.scaffolds import StepByStep
from propara_eval.predictors.prompting.whole_grid import WholeGrid, read_rows

from propara_eval import Document, load_gold
from propara_eval.core.gold import Conventions
from propara_eval.questions.chat import Reply
from propara_eval.questions.templates import Templates
from propara_eval.tasks.location.grids import is_consistent
from propara_eval.tasks.location.prompting import PROMPTING, TEMPLATES
from propara_eval.tasks.location.tags import Tag
from propara_eval.tasks.presence.prompting import PROMPTING as PRESENCE

NOT_CREATED, CREATE, EXIST, MOVE, DESTROY, WAS_DESTROYED = Tag
STEPS = ("Rain falls on lakes or oceans.", "The sun shines.", "Water evaporates")
DOCUMENT = Document("1", STEPS, ("rain; water", "sun"))


def read(kind, text, reasoning=False, ending="stop", step=3):
    question = Question(DOCUMENT, kind, 0, step)
    return (PROMPTING.kinds | PRESENCE.kinds)[question.kind].read(
        Reply(text, ending), question, reasoning
    )


def cases(name):
    lines = (Path(__file__).with_name("replies") / f"{name}.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines]


def reading_of(case):
    """A case that does not give its step is about the last one that the reply names."""
    named = max(map(int, re.findall(r"(?i)step \[?(\d+)", case["reply"])), default=3)
    document = DOCUMENT
    if "sentences" in case:
        document = Document("1", tuple(case["sentences"]), tuple(filter(None, [case["entity"]])))
    question = Question(document, case["question"], 0, case.get("step", named))
    task = {"changes": "openpi", "presence": "presence"}.get(case["question"], "location")
    ending = case.get("finish_reason", "stop")
    reply = read_choice({"message": {"content": case["reply"]}, "finish_reason": ending})
    answer = Scaffold(task, reasoning=case["reasoning"]).read(question, reply)
    return answer.name if isinstance(answer, Tag) else answer


def plain(answer):
    return re.sub(r"^(?:the|an?) |\.$", "", str(answer).casefold())


def is_allowed(answer, case):
    if not isinstance(answer, tuple):
        return plain(answer) in map(plain, case["right"])
    # A change may be kept in the model's own words: as the end of one of its lines.
    lines = [line.casefold().strip(" .") for line in case["reply"].replace("*", "").splitlines()]

    def is_kept(change, wanted):
        is_a_line = any(line.endswith(plain(change)) for line in lines)
        shared = set(plain(change).split()) & set(plain(wanted).split())
        return plain(change) == plain(wanted) or (is_a_line and len(shared) >= 5)

    lists = [right for right in case["right"] if right is not None and len(right) == len(answer)]
    return any(all(map(is_kept, answer, right)) for right in lists)


@pytest.mark.parametrize(
    ("name", "least_read"),
    {
        "faults": 17,
        "models": 47,
        "blind-1": 30,
        "blind-2": 30,
        "blind-3": 59,
        "blind-4": 81,
    }.items(),
)
def test_no_reply_is_misread(name, least_read):
    read = [(answer, case) for case in cases(name) if (answer := reading_of(case)) is not None]
    assert [pair for pair in read if not is_allowed(*pair)] == []
    assert len(read) >= least_read


_PLACES = ["pond", "bottom of the pond", "outside", "the Earth's crust", "mud and silt", "tin can"]
_RIGHT = [
    *(("state", "label", tag.name, tag) for tag in Tag),
    *(("location", "place", place, place.lower().removeprefix("the ")) for place in _PLACES),
    ("location", "place", "unknown", "?"),
    ("location", "location", "not_exist", "-"),
    ("presence", "answer", "yes", True),
    ("presence", "answer", "no", False),
]
_DECOYS = ["It could be MOVE, or the sky.", "Answer: DESTROY", 'Not "river".\nyes', "{}"]
_MARKDOWN = ["%s", "**%s**", "`%s`", '"%s"', "%s.", "$\\boxed{\\text{%s}}$", "```\n%s\n```"]
_PREAMBLES = ["", "Sure!\n\n", "Let me look at the text.\n", "Here is my answer:\n\n"]
_THINKING = ["<think>%s</think>\n", "%s\n</think>", "[THINK]%s[/THINK]", "<thinking>%s</thinking>"]
_THINKING += [
    "<|channel>thought\n%s<channel|>",
    "<mm:think>%s</mm:think>",
    "<seed:think>%s</seed:think>",
]


@st.composite
def wrapped_answers(draw):
    kind, field, written, answer = draw(st.sampled_from(_RIGHT))
    marked = draw(st.sampled_from(_MARKDOWN)) % written
    decoy = draw(st.sampled_from(_DECOYS))
    as_json = json.dumps({"why": decoy, field: written}, indent=draw(st.sampled_from([None, 2])))
    forms = [
        marked, f"Answer: {marked}", f"**Final answer:**\n{marked}",
        as_json, f"```json\n{as_json}\n```", f"<{field}>{written}</{field}>",
    ]  # fmt: skip
    thinking = draw(st.sampled_from(_THINKING)) % decoy if draw(st.booleans()) else ""
    form = draw(st.sampled_from(forms))
    # Other words may stand only before a marked answer.
    preamble = draw(st.sampled_from(_PREAMBLES)) if form.startswith(("Answer", "**Final")) else ""
    return kind, thinking + preamble + form, answer


@settings(max_examples=600)
@given(wrapped_answers(), st.booleans())
def test_a_right_answer_survives_any_wrapping(wrapped, reasoning):
    kind, text, answer = wrapped
    assert read(kind, text, reasoning) == answer


@given(wrapped_answers(), st.booleans())
def test_a_reply_that_was_cut_off_is_never_an_answer(wrapped, reasoning):
    kind, text, _ = wrapped
    assert read(kind, text, reasoning, ending="truncated") is None


@pytest.mark.slow
@pytest.mark.parametrize("name", ["propara", "recipe-locations"])
def test_every_gold_location_is_read(name, real_data):
    for split in ("train", "dev"):
        gold = load_gold(name, split)
        scaffold = Scaffold("location", families=gold.families)
        for grid in gold.grids:
            for question in scaffold.questions(grid.document):
                if question.kind == "location":
                    written = scaffold.right_reply(question, grid)
                    right = grid.tracks[question.position][question.step - 1].after
                    # Some gold has a full stop, or a preposition that our prompt rules out.
                    right = re.sub(r"^inside the |[ .]+$", "", right)
                    assert scaffold.read(question, Reply(written)) == right


@pytest.mark.parametrize(
    ("text", "state"),
    [
        ("Move", MOVE),
        ("**Not_Created**", NOT_CREATED),
        ("`WAS\\_DESTROYED`.", WAS_DESTROYED),
        ("not yet created", NOT_CREATED),
        ("```text\nDestroyed\n```", DESTROY),
        ("<think>Create? No.\nAnswer: Destroy</think>\n\nExists", EXIST),
        ("It might move.</think>create", CREATE),
        ("MOVE: it exists on both sides of this step", None),
        ("The label is Create.", None),
        ("Reasoning: first it exists.\nAnswer: State = <MOVE>\nLocation = soil", None),
        ("Answer: exist\nWait.\n### Final answer:\n\n$\\boxed{DESTROY}$", DESTROY),
        ('{"state": "MOVE"}', MOVE),
        ("Answer: DESTROY\nOn balance, EXIST fits better.", None),
        ("Answer: MOVE\nThe answer is not CREATE, as it existed.", None),
        ("Answer: MOVE\nWhy this answer: it exists.", None),
        ("It does not exist.", None),
        ("It doesn't move", None),
        ("Move or Exist", None),
        ("It is created and then moved", None),
        ("I am a language model.", None),
        ("The rain; water ceases to exist in step [3].", None),
        ("It exists on both sides of this step, and changes place.", None),
        ("It exists on both sides of this step, and stays where it is.", None),
        ("It has yet to come into being when this step ends.", None),
        ("It ceased to exist in an earlier step.", None),
        ('The label that fits the entity "oil" is "NOT_CREATED".', None),
        ("It is created in step 1.", None),
        ("It is not created in this step.", None),
        ("It was destroyed.", None),
        ("The sun moves.", None),
        ("It exists. It flows to the sea.", None),
        ("CREATE: no", None),
        ("MOVE?", None),
        ("Step 3: MOVE (not EXIST or DESTROY)", None),
        ("The label for sun is CREATE.", None),
        ("The oxygen is created.", None),
        ("Destroyed (in step 2)", None),
        ("Not created. It moves to the leaf.", None),
        ("It exists: it moves to the leaf.", None),
        ("Answer: MOVE\n\nQuestion: and the sun?\nAnswer: EXIST", MOVE),
    ],
)
def test_states(text, state):
    assert read("state", text) is state


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ('"the Earth\'s crust".', "earth's crust"),
        ("in mud and silt\n\nIt was buried there.", None),
        ("Location: pond\nSo it stays.\n**Answer**: _river bed_", None),
        ("Answer:\nState = MOVE\nLocation = soil", None),
        ("Answer: soil\n\nThis answer is based on step [2].", None),
        ("soil\n\nThis answer is based on step [2].", None),
        ("Answer: soil\n\nExplanation of the location: step 2 says so", None),
        ("Not_Exist", "-"),
        ("-", "-"),
        ("Answer: -", "-"),
        ("Does not exist.", "-"),
        ("Unknown.", "?"),
        ("?", "?"),
        ("word " * 16, None),
        ("...", None),
        ("Answer: <place>", None),
        ("```soil```", "soil"),
        ("After step [3], <rain; water> is located in the sky.", None),
        ("It is under the soil.", None),
        ("It exists, but the text does not show where.", None),
        ("lake or ocean", "lake or ocean"),
        ("pond or ocean", None),
        ("Before step 3 it is in the sea.", None),
        ("The sun is in the sky.", None),
        ("It is in the cloud. Then it drops to the ground.", None),
        ("It is not in the pond.", None),
        ("It is in liquid form.", None),
        ("Water evaporates", None),
        ("The salmon hatches in a stream.", None),
        ("The place of the entity once step [3] is over is [1].", None),
        ("The entity is <rain; water>.", None),
        ('{"error": "timeout"}', None),
        ('{"place": null}', None),
        ('{"place": ["pond", "sea"]}', None),
        ("None", None),
        ("Of course! The water is in the leaf.", None),
        ("### Summary\nThe water is in the leaf.", None),
        ("Understood. It reaches the leaf.", None),
        ("Ultimately, it is in the leaf.", None),
        ("The water moves to the leaf from the roots.", None),
        ('{"rain; water": "leaf"}', None),
        ("The water is in the soil. Roots absorb it. It reaches the leaf.", None),
        ('{"before": {"location": "soil"}, "after": "leaf"}', None),
        ("The water is in the leaf and ready for photosynthesis.", None),
        ("The location of the sun is the sky.", None),
        ("Evaporated", None),
        ("Rate limit exceeded", None),
        ("river bed", "river bed"),
        ("Your Mouth.", "mouth"),
        ("shines", "shines"),
        ("Hard to tell", None),
        ("Still in the pan", None),
        ("Answer: pond.\nIf you need more, ask.", None),
        ("pond, but then the sea", None),
        ("pond / sea", None),
        ("seabed (under the mud)", None),
        ("pond<|im_end|>", "pond"),
        ("pond\nThat was at first.<|unheard_of|>sea", None),
        ("pond\nThat was at first.\n</musing>\nsea", None),
    ],
)
def test_places(text, place):
    assert read("location", text) == place


def test_presence():
    answers = ["Yes.", "**No**", "Answer: 1", "yes or no", "No, but it was used earlier."]
    assert [read("presence", text) for text in answers] == [True, False, True, None, None]


def test_reasoning_is_no_answer():
    assert read("state", "It moves in step 1.\nThen it rests.", reasoning=True) is None
    assert read("location", "Reasoning: it sinks.", reasoning=True) is None


@pytest.mark.parametrize(
    ("text", "lists"),
    [
        ('```json\n{"ice; snow": ["a, b", "[c]"], "sea": ["-",]}\n```', [["a, b", "[c]"], ["-"]]),
        ("{'Ice;Snow': ['a', null], 'SEA': [1]}", [["a", "null"], ["1"]]),
        ('{"grid": {"snow": ["a"], "2": ["\\u00e9"]}}', [["a"], None]),
        ("Sure!\n- **ice**: [a b, ?]\n- sea: [-]", [["a b", "?"], ["-"]]),
        ('{"ice; snow": ["a"], "sea": ["b", "c', [["a"], None]),
        ('{"wax": ["jar"]}', [None, None]),
        ('{"sea": ["a"], "ice": ["b"], "sea": ["c"]}', [["b"], None]),
    ],
)
def test_grids(text, lists):
    assert read_rows(text, ["ice; snow", "sea"]) == lists


_WORDS = [*Tag.__members__, "Answer:", "null", "unk", '"pulp": [', '"-"', "]", ",", "\n", "\t"]
_TEXTS = st.lists(st.sampled_from(_WORDS) | st.text(max_size=3)).map(" ".join)
_TEMPLATES = Templates.packaged(TEMPLATES, Conventions())
_SCAFFOLDS = [kind("location", _TEMPLATES) for kind in (StepByStep, WholeGrid)]


@given(st.sampled_from(_SCAFFOLDS), st.lists(_TEXTS, min_size=1, max_size=7))
@pytest.mark.slow
def test_any_replies_make_valid_tracks(scaffold, texts):
    document = load_gold("sample", "dev").documents[0]
    questions = enumerate(scaffold.questions(document))
    replies = {question: [Reply(texts[i % len(texts)])] for i, question in questions}
    tracks = scaffold.tracks(document, replies, Counter(), set())
    assert [len(track) for track in tracks] == [document.steps] * len(document.entities)
    assert all(is_consistent(change) for track in tracks for change in track)


def test_an_explanation_never_replaces_a_grids_entry():
    text = '{"water": ["?", "soil"]}\n\nExplanation:\nwater: [1] puts it in soil'
    assert read_rows(text, ["water"]) == [["?", "soil"]]
