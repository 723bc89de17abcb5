"""One question for each step, about all the boxes; or one for each box and step."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache, partial

from propara_eval.core.documents import Document
from propara_eval.core.files import parse_json
from propara_eval.questions.chat import Reply
from propara_eval.questions.kinds import Kind, Prompting, Question, commonest
from propara_eval.questions.reading import read_answer
from propara_eval.questions.templates import TemplateSet

from .operations import states_in
from .scenarios import (
    NO_ANSWER,
    Contents,
    Scenario,
    Track,
    in_words,
    objects_in_answer,
)

# The contents of each box that a reply gives clearly.
State = Mapping[str, Contents]

_MARKUP = re.compile(r"^[ \t]*(?:```\w*|[-*•](?= ))|[*`]|</answer>", re.M)
# Our worked examples write "Box 1 now:" and "The boxes now:".
_LINE = re.compile(r"(.+?)(?: now)?(?::| contains | holds | (?=is empty))\s*(.*?)\.?")
_BESIDE_THE_ANSWER = ("reasoning", "explanation", "thinking", "thought", "steps", "confidence")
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
        parse_json(text)
    except ValueError:
        return [line.strip() for line in text.splitlines() if line.strip()]
    # An object is read as pairs, since a dict would hide a box that is given twice.
    return _lines_in(json.loads(text, object_pairs_hook=tuple), question)


def _lines_in(value: object, question: Question) -> list[str]:
    if isinstance(value, tuple):
        lines = []
        for key, inner in value:
            if key == "answer":
                lines += _lines_in(inner, question)
            elif key not in _BESIDE_THE_ANSWER:
                lines.append(f"{key}: {_as_text(inner)}")
        return lines
    if isinstance(value, list) and question.kind != "contents":
        return list(map(_as_text, value))
    return [_as_text(value)]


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
    named = zip(question.document.entities, scenario.history, strict=True)
    return {box: track[question.step - 1] for box, track in named}


def _right_contents(question: Question, scenario: Scenario) -> Contents:
    return scenario.history[question.position][question.step - 1]


def _tracks(document: Document, states: Sequence[State], counts: Counter[str]) -> list[Track]:
    return [tuple(state.get(box, NO_ANSWER) for state in states) for box in document.entities]


def _left_out(state: State, question: Question) -> list[int]:
    return [index for index, box in enumerate(question.document.entities) if box not in state]


def _written(contents: Contents) -> str:
    return ", ".join(contents) or "nothing"


def _read_statement(reply: Reply, question: Question, reasoning: bool) -> State | None:
    """Each box's first finished clause. As in the papers, any words in it are an answer."""
    # Some tokenizers drop the space before a text. A line that has ended needs no full stop.
    statement = f"{question.entity} contains {reply.text.strip()}{'.' * (reply.ending == 'stop')}"
    state: dict[str, Contents] = {}
    boxes = "|".join(map(re.escape, question.document.entities))
    # A model may go on to boxes that do not exist, so any name with a number ends a clause.
    end = rf"\.|(?:,| and|, and) (?:(?:{boxes})\b|\w+ \d)"
    clause = rf"\b({boxes}) (?:contains |(?=is empty))([^.]+?)(?={end})"
    for box, contents in re.findall(clause, statement):
        state.setdefault(box, objects_in_answer(contents.rstrip(","), question.document))
    return state or None


def _as_statement(state: State) -> str:
    """Without its first two words, which the prompt has."""
    first, *others = state
    clauses = (f"{box} contains {in_words(state[box])}" for box in others)
    return ", ".join([in_words(state[first]), *clauses])


def _read_clause(reply: Reply, question: Question, reasoning: bool) -> Contents | None:
    return (_read_statement(reply, question, reasoning) or {}).get(question.entity)


@lru_cache(maxsize=8)
def _options_by_step(document: Document) -> list[list[Contents]]:
    """Nothing; and what each box holds now, held before its last change, and held at the start.

    All the boxes get the same options at a step, so the options do not tell which is whose.
    """
    advice = "The options are made from the text, so correct it or use llm-complete."
    states = states_in(document, advice)
    before_the_last_change, by_step = list(states[0]), []
    for previous, state in zip([states[0], *states], states, strict=False):
        for box, contents in enumerate(state):
            if contents != previous[box]:
                before_the_last_change[box] = previous[box]
        by_step.append(sorted({(), *state, *before_the_last_change, *states[0]}))
    return by_step


_TEMPLATES = TemplateSet("boxes")
_STRINGS = {"type": "array", "items": {"type": "string"}}
_ALL_BOXES = Kind(
    read=read_state,
    vote=_vote_on_each_box,
    right_answer=_right_state,
    no_answer={},
    left_out=_left_out,
    as_written=lambda state: "\n".join(f"{k}: {_written(v)}" for k, v in state.items()),
    schema=_STRINGS,
    as_json=lambda state: {box: list(contents) for box, contents in state.items()},
)
_ONE_BOX = Kind(
    read=_read_one_box,
    right_answer=_right_contents,
    no_answer=NO_ANSWER,
    as_written=_written,
    schema=_STRINGS,
    as_json=list,
    dull_answers=("nothing",),
)
_CLAUSE = _ONE_BOX._replace(
    read=_read_clause,
    as_written=in_words,
    options=lambda question: _options_by_step(question.document)[question.step - 1],
    option_end=".",
)
_BY_CLAUSE = Prompting(
    templates=TemplateSet(
        "boxes",
        ("plain-text", "plain-boxes", "plain-contents"),
        "plain-text",
        states_conventions=False,
    ),
    kinds={"contents": _CLAUSE},
    # As in the papers: one example has no operation, and one has six.
    example_steps=([1], [7]),
    line_tokens=32,
)
_BY_STATEMENT = _BY_CLAUSE._replace(
    kinds={"boxes": _ALL_BOXES._replace(read=_read_statement, as_written=_as_statement)},
    line_tokens=150,
    long_answer_tokens=70,
    asks_per_entity=False,
    tracks_of_steps=_tracks,
    per_entity=_BY_CLAUSE,
)

PROMPTING = Prompting(
    templates=_TEMPLATES,
    kinds={"boxes": _ALL_BOXES},
    long_answer_tokens=55,
    asks_per_entity=False,
    tracks_of_steps=_tracks,
    per_entity=Prompting(templates=_TEMPLATES, kinds={"contents": _ONE_BOX}),
    plain=_BY_STATEMENT,
)
