"""The first steps in reading any reply: taking off thinking, answer markers and markup.

What is left must be an answer and nothing else. Any other reply is unread, and the model is asked
again, since a search for keywords could misread it.
"""

import json
import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, TypeVar

from .chat import Ending, Reply
from .kinds import Question

# Recorded with each run. Raise it whenever some reply is read differently.
VERSION = 4
# What may stand round a phrase.
EDGES = " \t\"'<>[]_.!"

_LONGEST_PHRASE = 250
_THOUGHT = r"(?:\w+:)?(?:think|thinking|thought|reasoning|analysis|scratchpad)(?::\w+)?"
_THINKING_STARTS = re.compile(
    rf"[<\[◁]{_THOUGHT}[>\]▷]|<\|(?:begin_of_thought|start_thinking)\|>|<\|channel>"
    r"|<\|channel\|>analysis|\Aanalysis(?=(?-i:[A-Z]))",
    re.I,
)
_THINKING_ENDS = re.compile(
    rf"[<\[◁]/{_THOUGHT}[>\]▷]|<\|(?:end_of_thought|end_thinking)\|>|<channel\|>"
    r"|<\|channel\|>final<\|message\|>|assistantfinal",
    re.I,
)
# The bars are those of ASCII, or DeepSeek's full-width ones.
_SPECIAL_TOKEN = re.compile(r"<[|\uff5c][^<>\s]*>|<[^<>\s]*[|\uff5c]>|</s>|<(?:end_of_turn|eos)>")
_CLOSING_TAG = re.compile(r"</([\w:-]+)>")
_ANSWER_MARK = re.compile(
    r"(?:(?:^|(?<=[.!] ))[ \t#*-]*(?:the |my )?|(?=(?-i:Final|Answer)))"
    r"_*((?:final ?|corrected |revised )?answer)[*_]*[ \t]*(?:[:=](?:\*+(?!\w))?|$)",
    re.I | re.M,
)
_CORRECTION = re.compile(r"\b(?:wait|actually|correction|on second thought|reconsider)\b", re.I)
# A question that the model goes on to ask itself, and to answer.
_RUN_ON = re.compile(r"\n\s*\n(?=(?:question|q|user|human):|[^\n]*\?\s*\nanswer:)", re.I)

# Markup: JSON, tags, LaTeX and Markdown.
STRING = r'"(?:[^"\\]|\\.)*+"'
_VALUE = rf"{STRING}|'[^'\n]*+'|(?<![\w?-])[\w?-]++"
_OBJECT = re.compile(rf"""\{{\s*+(?=["'])(?:{STRING}|[^{{}}"])*+\}}""")
# A value may be a list of one. A longer list is kept whole, and so reads as no answer.
_MEMBER = re.compile(rf"({_VALUE})\s*+:\s*+(?:\[\s*+({_VALUE})\s*+\]|({_VALUE}|\[[^\]]*+\]))")
_TAG = re.compile(r"<(\w+)>([^<>]*)</\1>")
_LATEX_TEXT = re.compile(r"\\(?:text\w*|math\w+)\{([^{}]*)\}")
_BOXED = re.compile(r"\\boxed\{([^{}]*)\}")
_MARKDOWN = re.compile(r"^```\w*$|\\[()\[\]]|[*`\\$]|^[ \t]*(?:#+|>)|^[-=_]{3,}$", re.M)
_TYPOGRAPHY = str.maketrans("\u2018\u2019\u201c\u201d\r", "''\"\"\n")


T = TypeVar("T")


def read_answer(
    reply: Reply, read: Callable[[str], T | None], plain: Callable[[str], str], *, reasoning: bool
) -> T | None:
    """`plain` takes off the task's markup, and `read` reads a text that is an answer alone.

    `reasoning` is whether the prompt asked for that first. A cut-off reply is never an answer.
    """
    _, text = split_thinking(reply.text)
    # Thinking may end with a marker that is unknown to us.
    parts = [part for part in _SPECIAL_TOKEN.split(text) if part.strip()]
    has_stray_tag = any(f"<{tag}" not in text for tag in _CLOSING_TAG.findall("".join(parts)))
    if reply.ending != "stop" or len(parts) != 1 or has_stray_tag:
        return None
    text = plain(parts[0])
    first, *run_on = _RUN_ON.split(text, maxsplit=1)
    may_be_an_answer = not reasoning or _ANSWER_MARK.search(first)
    if run_on and may_be_an_answer and not _CORRECTION.search(run_on[0]):
        answer = _read_marked(first, read)
        return _read_marked(text, read) if answer is None else answer
    return _read_marked(text, read)


def read_phrase(
    reply: Reply,
    question: Question,
    reasoning: bool,
    names: str,
    read: Callable[[str, Question], T | None],
) -> T | None:
    """An answer of one line. It may follow one of its `names`, as in "Label: MOVE"."""
    answer: T | None = _read_phrase(reply.text, reply.ending, question, reasoning, names, read)
    return answer


# A reply is read once for its answer and once to be counted, and samples often repeat.
@lru_cache(maxsize=4096)
def _read_phrase(
    text: str, ending: Ending, question: Question, reasoning: bool, names: str, read: Any
) -> Any:
    def read_alone(answer: str) -> Any:
        answer = re.sub(rf"^(?:{names})\s*[:=]\s*", "", answer.strip(), flags=re.I).strip(EDGES)
        is_one_phrase = "\n" not in answer and len(answer) <= _LONGEST_PHRASE
        return read(answer, question) if is_one_phrase else None

    plain = partial(plain_text, fields=names)
    return read_answer(Reply(text, ending), read_alone, plain, reasoning=reasoning)


def _read_marked(text: str, read: Callable[[str], T | None]) -> T | None:
    """What follows the last marker, such as "Answer:", unless an earlier answer differs."""
    unmarked, *marked = _ANSWER_MARK.split(text)
    *earlier, last = (part.strip() for part in (unmarked, *marked[1::2]))
    answer = read(last)
    if not marked or marked[-2].lower() != "answer" or _CORRECTION.search("".join(earlier)):
        return answer
    openings = (part.partition(end)[0] for part in earlier if part for end in ("\n", "\n\n"))
    return answer if all(read(each) in (None, answer) for each in openings) else None


def split_thinking(text: str) -> tuple[str, str]:
    """Split a reply into (thinking, answer). Thinking that is never closed runs to the end."""
    start = max((end.end() for end in _THINKING_ENDS.finditer(text)), default=0)
    unfinished = _THINKING_STARTS.search(text, start)
    stop = unfinished.start() if unfinished else len(text)
    return text[:start] + text[stop:], text[start:stop]


def marks_thinking(token: str) -> bool:
    return bool(_THINKING_STARTS.fullmatch(token) or _THINKING_ENDS.fullmatch(token))


def plain_text(text: str, fields: str) -> str:
    """Strip markup. A JSON member or tag whose name matches `fields` becomes `name: value`."""

    def line(name: str, value: str) -> str:
        name = name.replace("_", " ")
        is_wanted = re.fullmatch(rf"(?:final ?)?(?:answer|{fields})", name, re.I)
        return f"\n{name}: {value.strip()}\n" if is_wanted else "\n"

    def members(found: re.Match[str]) -> str:
        pairs = _MEMBER.findall(found[0])
        return "".join(line(unquoted(name), unquoted(item or value)) for name, item, value in pairs)

    text = _OBJECT.sub(members, text)
    text = _TAG.sub(lambda tag: line(tag[1], tag[2]), text)
    text = _BOXED.sub(lambda box: line("answer", box[1]), _LATEX_TEXT.sub(r"\1", text))
    return _MARKDOWN.sub("", re.sub(r"(?m)^[ \t]*[*•] ", "- ", text)).translate(_TYPOGRAPHY)


def unquoted(text: str) -> str:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return text.strip().strip("'\"")
    return value if isinstance(value, str) else text.strip()
