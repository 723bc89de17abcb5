"""One question for each step, about all the boxes; or one for each box and step."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import partial

from propara_eval import Document
from propara_eval.core.files import parse_json
from propara_eval.tasks.boxes.scenarios import NO_ANSWER, Contents, Scenario, Track

from ..chat import Reply
from ..questions import Kind, Prompting, Question, commonest
from ..reading import read_answer
from ..templates import TemplateSet

# The contents of each box that a reply gives clearly.
State = Mapping[str, Contents]

_MARKUP = re.compile(r"^[ \t]*(?:```\w*|[-*•](?= ))|[*`]|</answer>", re.M)
# Our worked examples write "Box 1 now:" and "The boxes now:".
_LINE = re.compile(r"(.+?)(?: now)?(?::| contains | holds | (?=is empty))\s*(.*?)\.?")
_EMPTY = re.compile(r"(?:is )?empty|nothing|none|\[\s*\]")
_BETWEEN_OBJECTS = re.compile(r",\s*(?:and )?| and ")
_OBJECT = re.compile(r"(?:(?:the|an?) )?([^\W\d]+(?:[ -][^\W\d]+){0,2})")
_NOT_AN_OBJECT = re.compile(
    r"\b(?:box|is|the|nothing|empty|in|into|to|from|contains|contents|of|move|put|remove)\b"
)


def read_state(reply: Reply, question: Question, reasoning: bool) -> State | None:
    """The boxes that the reply gives clearly. It must speak of nothing else."""
    read = partial(_read_lines, question=question)
    return read_answer(reply, read, _without_markup, reasoning=reasoning)


def _without_markup(text: str) -> str:
    return _MARKUP.sub("", text).replace("<answer>", "\nAnswer:")


def _read_lines(text: str, question: Question) -> State | None:
    boxes = {name.lower(): name for name in question.document.entities}
    readings = defaultdict(set)
    for line in _lines_of(text.lower().removeprefix("the boxes now:"), question):
        found = _LINE.fullmatch(line)
        if found and found[1] in boxes:
            readings[boxes[found[1]]].add(_read_list(found[2], question.document))
        elif question.kind == "contents":
            readings[question.entity].add(_read_list(line.removesuffix("."), question.document))
        else:
            return None
    state = {box: only for box, (only, *others) in readings.items() if not others}
    return {box: contents for box, contents in state.items() if contents is not None} or None


def _lines_of(text: str, question: Question) -> list[str]:
    """JSON may give the lines as a list, or the boxes as an object."""
    try:
        value = parse_json(text)
    except ValueError:
        return [line.strip() for line in text.splitlines() if line.strip()]
    value = value.get("answer", value) if isinstance(value, dict) else value
    if isinstance(value, dict):
        return [f"{box}: {_as_text(contents)}" for box, contents in value.items()]
    is_lines = isinstance(value, list) and question.kind != "contents"
    return list(map(_as_text, value if is_lines else [value]))


def _as_text(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(_as_text, value)) or "nothing"
    return value if isinstance(value, str) else "?"


def _read_list(text: str, document: Document) -> Contents | None:
    """Each object must be one that the text names, so that no other word passes for one."""
    if _EMPTY.fullmatch(text):
        return ()
    story, objects = " ".join(document.sentences).lower(), set()
    for item in _BETWEEN_OBJECTS.split(text.removeprefix("[").removesuffix("]")):
        found = _OBJECT.fullmatch(item.strip(" \"'"))
        if not found or _NOT_AN_OBJECT.search(found[1]) or not re.search(rf"\b{found[1]}\b", story):
            return None
        objects.add(found[1])
    return tuple(sorted(objects))


def _read_one_box(reply: Reply, question: Question, reasoning: bool) -> Contents | None:
    return (read_state(reply, question, reasoning) or {}).get(question.entity)


def _vote_on_each_box(states: Sequence[State], counts: Counter[str]) -> State:
    boxes = dict.fromkeys(box for state in states for box in state)
    return {box: commonest([s[box] for s in states if box in s], counts) for box in boxes}


def _right_state(question: Question, scenario: Scenario) -> State:
    named = zip(question.document.entities, scenario.tracks, strict=True)
    return {box: track[question.step - 1] for box, track in named}


def _tracks(document: Document, states: Sequence[State], counts: Counter[str]) -> list[Track]:
    return [tuple(state.get(box, NO_ANSWER) for state in states) for box in document.entities]


def _left_out(state: State, question: Question) -> list[int]:
    return [index for index, box in enumerate(question.document.entities) if box not in state]


def _written(contents: Contents) -> str:
    return ", ".join(contents) or "nothing"


_TEMPLATES = TemplateSet("boxes", ("system", "boxes", "contents", "again"))
_STRINGS = {"type": "array", "items": {"type": "string"}}

PROMPTING = Prompting(
    templates=_TEMPLATES,
    kinds={
        "boxes": Kind(
            read=read_state,
            vote=_vote_on_each_box,
            right_answer=_right_state,
            no_answer={},
            left_out=_left_out,
            as_written=lambda state: "\n".join(f"{k}: {_written(v)}" for k, v in state.items()),
            schema=_STRINGS,
            as_json=lambda state: {box: list(contents) for box, contents in state.items()},
        )
    },
    inspect_name="boxes",
    long_answer_tokens=55,
    asks_per_entity=False,
    tracks_of_steps=_tracks,
    per_entity=Prompting(
        templates=_TEMPLATES,
        kinds={
            "contents": Kind(
                read=_read_one_box,
                vote=commonest,
                right_answer=lambda question, grid: grid.tracks[question.position][
                    question.step - 1
                ],
                no_answer=NO_ANSWER,
                as_written=_written,
                schema=_STRINGS,
                as_json=list,
                dull_answers=("nothing",),
            )
        },
    ),
)
