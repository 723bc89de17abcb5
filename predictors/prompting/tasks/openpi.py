"""One question for each step of an article: what it changes.

Each item of the reply's list counts as it is written, since the metric scores any string.
"""

import re
from itertools import dropwhile

from propara_eval.tasks.openpi.answers import Answers, Article, parse, separated
from propara_eval.tasks.openpi.metrics import Wording

from ..chat import Reply
from ..questions import UNUSABLE, Kind, Prompting, Question
from ..reading import STRING, unquoted, unwrap
from ..templates import TemplateSet

# What the prompt asks a model to write for a step that changes nothing.
_NO_CHANGES = "none"

_MARKUP = re.compile(
    r"^[ \t]*(?:```\w*|[-=_*]{3,})[ \t]*$|\*\*|`|</?(?:the )?changes>|</answer>", re.M
)
_BOLD_HEADING = re.compile(r"^(?:[-*•] |\d+\. )?\*\*(\w+(?: \w+){0,2})\*\*[ \t]*(?=\n\s*\S)", re.M)
_CHANGES_HEADING = re.compile(r"^.{0,40}\bchanges\b.{0,30}:[ \t]*$", re.I | re.M)
_JSON_LIST = re.compile(rf"\[\s*((?:{STRING}\s*,?\s*)*+)\]")
_BULLET = re.compile(r"\s*(?:[-*•–]|\d+[.)])\s+")
_TELLS_A_CHANGE = re.compile(r"\bbefore\b.*\bafter|\bchange[sd] from\b", re.I)
_NONE = (
    r"(?:changes[^:\n]*: )?none|nothing(?: changes)?"
    r"|(?:this )?step \S* ?(?:does not change anything|(?:causes|makes) no changes)"
    r"|(?:there (?:is|are|will be) )?no (?:\w+ )?changes?"
)
_SAYS_NONE = re.compile(rf"(?:{_NONE})\.?", re.I)
_OPENS_WITH_NONE = re.compile(rf"(?:{_NONE})(?:[.,]| [(—–-]| (?:in|occurs?|at|during)\b)", re.I)
# A heading, a table, the prompt's own pattern, or a line that introduces others.
_NO_ITEM = re.compile(r"^\s*[#|]|<attribute>|:\s*$")
_ADDRESSES_THE_READER = re.compile(
    r"^\W*(?:(?:i|let me|here|sure|hope|these)\b|note(?::| that))|[!?]$| changes\.$", re.I
)
_REASONING = re.compile(r"\A\W*reasoning\b.*", re.I)
_AFTERWORD = re.compile(r"(?<=\S)\s*\n[#( ]*(?:explanation|reasoning|notes?) ?[:\n].*", re.I | re.S)
_WRAPPED = re.compile(r"(?m)^(\s*[-*•] .*\w)\n +(?=[a-z])")


def read_changes(reply: Reply, question: Question, reasoning: bool) -> Answers | None:
    found = unwrap(reply, _without_markup)
    if found is None or reply.ending == "truncated":  # A list that was cut off may have gone on.
        return None
    text = found.answer.strip()
    lists = _JSON_LIST.findall(text) if re.search(r"^[{\[]\s*[\"\]]", text, re.M) else []
    if not found.is_marked and (reasoning or _REASONING.match(text)):
        text = _after_the_reasoning(text)
    if len(lists) == 1:
        items = [unquoted(item) for item in re.findall(STRING, lists[0])]
    elif _OPENS_WITH_NONE.match(text) and not re.search(r"\b(?:but|except|before)\b", text):
        items = []
    elif not (items := _items(_WRAPPED.sub(r"\1 ", _without_afterword(text)).splitlines())):
        return None
    changes = [_as_the_gold_is_written(part) for item in items for part in separated(item)]
    return tuple(change for change in changes if change and not _SAYS_NONE.fullmatch(change))


def _without_markup(text: str) -> str:
    return _MARKUP.sub("", _BOLD_HEADING.sub(r"\1:", text)).replace("<answer>", "\nAnswer:")


def _after_the_reasoning(text: str) -> str:
    """With no marker, the reasoning lasts until a heading, or a line in the form asked for."""
    *reasoning, listed = _CHANGES_HEADING.split(text)
    lines = _REASONING.sub("", text).splitlines()
    return listed if reasoning else "\n".join(dropwhile(lambda line: not _is_as_asked(line), lines))


def _without_afterword(text: str) -> str:
    afterword = _AFTERWORD.search(text)
    goes_on = afterword and any(map(parse, afterword[0].strip().splitlines()[1:]))
    return text[: afterword.start()] if afterword and not goes_on else text


def _is_as_asked(line: str) -> bool:
    return bool(parse(line) or _SAYS_NONE.fullmatch(line.strip()))


def _items(lines: list[str]) -> list[str]:
    """The list's lines without their bullets, leaving out the remarks around it."""
    lines = [line.rstrip() for line in lines if not _NO_ITEM.search(line)]
    sure = [index for index, line in enumerate(lines) if _is_surely_an_item(line)]
    if not sure:
        return []
    first, last = sure[0], sure[-1]
    is_bulleted = all(_BULLET.match(lines[index]) for index in sure)
    is_spaced = "" in lines[first:last]

    def is_remark(index: int) -> bool:
        between = lines[index:first] or lines[last:index]
        is_set_off = "" in between and not is_spaced and not lines[index][0].islower()
        return is_bulleted or is_set_off or bool(_ADDRESSES_THE_READER.search(lines[index]))

    return [
        _without_bullet(line)
        for index, line in enumerate(lines)
        if line and (first <= index <= last or not is_remark(index))
    ]


def _is_surely_an_item(line: str) -> bool:
    if _BULLET.match(line) or _SAYS_NONE.fullmatch(line.strip()):
        return True
    is_clause = line[:1].islower() and len(line.split()) > 2
    tells_a_change = bool(is_clause or _TELLS_A_CHANGE.search(line))
    return tells_a_change and not _ADDRESSES_THE_READER.search(line)


def _without_bullet(line: str) -> str:
    bullet = _BULLET.match(line)
    return line[bullet.end() :] if bullet else line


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


PROMPTING = Prompting(
    templates=TemplateSet("openpi", ("changes-system", "changes"), system="changes-system"),
    kinds={
        "changes": Kind(
            read=read_changes,
            # Pooling the samples' rewordings of one change would raise precision unfairly.
            vote=None,
            right_answer=_right_answer,
            # An empty answer would have perfect precision.
            wrong_answers=((UNUSABLE,),),
            as_written=lambda changes: "\n".join(changes) or _NO_CHANGES,
            schema={"type": "array", "items": {"type": "string"}},
            as_json=list,
            as_scored=lambda changes: {tuple(Wording(change).words) for change in changes},
            dull_answers=(_NO_CHANGES,),
        )
    },
    reasoning=_reasoning,
    long_answer_tokens=100,
    asks_per_entity=False,
)
