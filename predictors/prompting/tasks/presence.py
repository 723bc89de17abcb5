"""One question for each ingredient and step: whether the step works on it."""

import re

from propara_eval.tasks.presence.grids import Presence, PresenceGrid

from ..chat import Reply
from ..questions import GridRows, Kind, Prompting, Question, commonest
from ..templates import TemplateSet
from .cells import TEMPLATES, read_cell


def presence_reasoning(entity: str, track: Presence) -> str:
    earlier = ", ".join(f"[{step}]" for step, is_used in enumerate(track[:-1], 1) if is_used)
    history = f"was worked on in {earlier}" if earlier else "has not been used before"
    now = "works on it" if track[-1] else "leaves it aside"
    return f"<{entity}> {history}. Step [{len(track)}] {now}."


def _right_answer(question: Question, grid: PresenceGrid) -> bool:
    return grid.tracks[question.position][question.step - 1]


def _reasoning(question: Question, grid: PresenceGrid) -> str:
    return presence_reasoning(question.entity, grid.tracks[question.position][: question.step])


def _read_first_word(reply: Reply, question: Question, reasoning: bool) -> bool | None:
    found = re.match(r"\W*(yes|no)\b", reply.text, re.I)
    return found[1].lower() == "yes" if found else None


_PRESENCE = Kind(
    read=read_cell,
    vote=commonest,
    right_answer=_right_answer,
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
    templates=TEMPLATES,
    kinds={"presence": _PRESENCE},
    plain=_PLAIN,
    reasoning=_reasoning,
    inspect_name="recipes",
    grid_rows=GridRows(
        kind="presence",
        schema={"type": "integer", "enum": [0, 1]},
        extra_cells=0,
        cells_of=list,
        as_json=int,
        track_of=lambda cells, counts: tuple(map(bool, cells)),
    ),
)
