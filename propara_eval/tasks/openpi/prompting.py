"""One question for each step of an article: what it changes.

Each item of the reply's list counts as it is written, since the metric scores any string.
"""

import json
import re
from contextlib import suppress
from functools import partial

from propara_eval.core.files import parse_json
from propara_eval.questions.chat import Reply
from propara_eval.questions.kinds import UNUSABLE, Kind, Prompting, Question
from propara_eval.questions.reading import read_answer
from propara_eval.questions.templates import TemplateSet

from .answers import Answers, Article, parse, separated
from .metrics import Wording

# What the prompt asks a model to write for a step that changes nothing.
_NO_CHANGES = "none"

_MARKUP = re.compile(r"^[ \t]*```\w*[ \t]*$|\*\*|`|</answer>", re.M)
_BULLET = re.compile(r"(?:[-*•–]|\d+[.)])\s+")
_TELLS_A_CHANGE = re.compile(r"\bbefore\b.*\bafter\w*\W*$", re.I)
_SAYS_NONE = re.compile(r"(?:none|nothing|(?:there (?:is|are|will be) )?no changes?)\.?", re.I)
# A heading, or the prompt's own pattern.
_NO_ITEM = re.compile(r"<attribute>|:$")


def read_changes(reply: Reply, question: Question, reasoning: bool) -> Answers | None:
    return read_answer(reply, _read_list, _without_markup, reasoning=reasoning)


def _without_markup(text: str) -> str:
    return _MARKUP.sub("", text).replace("<answer>", "\nAnswer:")


def _read_list(text: str) -> Answers | None:
    """A JSON list; or lines that each tell a change, or that all have bullets."""
    if (items := _json_list(text)) is None:
        lines = [line.strip() for line in text.splitlines() if line.strip()]
        items = [_BULLET.sub("", line, count=1) if _BULLET.match(line) else line for line in lines]
        has_headings = re.search(r"\n[ \t]+\S", text) or any(map(_NO_ITEM.search, lines))
        is_bulleted = all(map(_BULLET.match, lines)) and not has_headings
        is_as_asked = all(map(_is_as_asked, items))
        if not (lines and (is_bulleted or is_as_asked)):
            return None
    changes = [_as_the_gold_is_written(part) for item in items for part in separated(item)]
    return tuple(change for change in changes if change and not _SAYS_NONE.fullmatch(change))


def _json_list(text: str) -> list[str] | None:
    with suppress(ValueError):
        value = parse_json(text)
        items = value.get("answer") if isinstance(value, dict) else value
        if isinstance(items, list) and all(isinstance(item, str) for item in items):
            return items
    return None


def _is_as_asked(line: str) -> bool:
    if _SAYS_NONE.fullmatch(line):
        return True
    return bool(_TELLS_A_CHANGE.search(line)) and not re.search(r"<attribute>|^\w+[:!]|^I\b", line)


def _as_the_gold_is_written(change: str) -> str:
    """With no leading article, which the metric would count as a wrong word."""
    change = re.sub(r"^<(.*)>$", r"\1", change.strip())
    return re.sub(r"^(?:the|an?) (?!of )", "", change, flags=re.I)


def _right_answer(question: Question, article: Article) -> Answers:
    return article.tracks[question.step - 1]


def _reasoning(question: Question, article: Article) -> str:
    changes = filter(None, map(parse, _right_answer(question, article)))
    things = ", ".join(dict.fromkeys(change.entity for change in changes))
    return f"Step [{question.step}] affects {things or 'nothing'}."


def _read_line(reply: Reply, question: Question, reasoning: bool) -> Answers | None:
    """The changes that were finished. An unfinished one is where the line was cut off."""
    *changes, last = (each.strip() for each in reply.text.split(";"))
    if last.endswith(".") or reply.ending == "stop":
        changes.append(last.removesuffix("."))
    # An empty list would say that nothing changes, and have perfect precision.
    has_words = any(re.search(r"\w", change) for change in changes)
    return _read_list(json.dumps(changes)) if has_words else None


def _written(changes: Answers, separator: str) -> str:
    return separator.join(" ".join(change.split()) for change in changes) or _NO_CHANGES


_CHANGES = Kind(
    read=read_changes,
    # Pooling the samples' rewordings of one change would raise precision unfairly.
    vote=None,
    right_answer=_right_answer,
    # An empty answer would have perfect precision.
    no_answer=(UNUSABLE,),
    as_written=partial(_written, separator="\n"),
    schema={"type": "array", "items": {"type": "string"}},
    as_json=list,
    as_scored=lambda changes: {tuple(Wording(change).words) for change in changes},
    dull_answers=(_NO_CHANGES,),
)
_IN_ONE_LINE = _CHANGES._replace(read=_read_line, as_written=partial(_written, separator="; "))
_CHAT = Prompting(
    templates=TemplateSet("openpi", system="changes-system"),
    kinds={"changes": _CHANGES},
    reasoning=_reasoning,
    long_answer_tokens=100,
    asks_per_entity=False,
)
PROMPTING = _CHAT._replace(
    plain=_CHAT._replace(
        templates=TemplateSet(
            "openpi", ("plain-article", "plain-changes"), "plain-article", states_conventions=False
        ),
        kinds={"changes": _IN_ONE_LINE},
        example_steps=(range(1, 3),),
        line_tokens=256,
    )
)
