"""One question for each ingredient and step: whether the step works on it."""

import re

from propara_eval.questions.chat import Reply
from propara_eval.questions.kinds import GridRows, Kind, Prompting, Question
from propara_eval.questions.reading import read_phrase
from propara_eval.questions.templates import TemplateSet

from .grids import Presence, PresenceGrid

_YES_OR_NO = {"yes": True, "true": True, "1": True, "no": False, "false": False, "0": False}


def presence_reasoning(entity: str, track: Presence) -> str:
    earlier = ", ".join(f"[{step}]" for step, is_used in enumerate(track[:-1], 1) if is_used)
    history = f"was worked on in {earlier}" if earlier else "has not been used before"
    now = "works on it" if track[-1] else "leaves it aside"
    return f"<{entity}> {history}. Step [{len(track)}] {now}."


def _reasoning(question: Question, grid: PresenceGrid) -> str:
    return presence_reasoning(question.entity, grid.tracks[question.position][: question.step])


def read_presence(reply: Reply, question: Question, reasoning: bool) -> bool | None:
    return read_phrase(reply, question, reasoning, "presence", _yes_or_no)


def _yes_or_no(text: str, question: Question) -> bool | None:
    return _YES_OR_NO.get(text.casefold())


def _read_first_word(reply: Reply, question: Question, reasoning: bool) -> bool | None:
    found = re.match(r"\W*(yes|no)\b", reply.text, re.I)
    return found[1].lower() == "yes" if found else None


_PRESENCE = Kind(
    read=read_presence,
    no_answer=False,
    as_written=lambda is_used: "yes" if is_used else "no",
    schema={"type": "string", "enum": ["yes", "no"]},
)
_PLAIN = Prompting(
    templates=TemplateSet(
        "grids", ("plain-recipe", "plain-presence"), "plain-recipe", states_conventions=False
    ),
    kinds={"presence": _PRESENCE._replace(read=_read_first_word, options=lambda _: (False, True))},
    line_tokens=4,
)

PROMPTING = Prompting(
    templates=TemplateSet("grids"),
    kinds={"presence": _PRESENCE},
    plain=_PLAIN,
    reasoning=_reasoning,
    grid_rows=GridRows(
        kind="presence",
        schema={"type": "integer", "enum": [0, 1]},
        extra_cells=0,
        cells_of=list,
        as_json=int,
        track_of=lambda cells, counts: tuple(map(bool, cells)),
    ),
)
