"""One question for each step, about all the boxes; or one for each box and step."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from propara_eval import Document
from propara_eval.tasks.boxes.scenarios import NO_ANSWER, Contents, Scenario, Track

from ..chat import Reply
from ..questions import Kind, Prompting, Question, commonest
from ..reading import unwrap
from ..templates import TemplateSet

# The contents of each box that a reply gives clearly.
State = Mapping[str, Contents]

# It marks the place at which a reply was cut off.
_CUT = "…"
# Markup and its plain form, in order. JSON is not parsed, since it may be malformed or cut off.
_MARKUP = {
    r'<answer>|"(?:final_?)?answer"\s*:|\\boxed': "\nAnswer: ",
    r"\\n|\\\\": "\n",
    r"\{\s*\}": "[]",
    r"```\w*|</answer>|\\text\w*|[*`\"“”{}#$]|'(?![a-z])|(?<![a-z])'": "",
}
_FINAL_HEADING = re.compile(r"\b(?:final|corrected)\b[^:\n]{0,40}:[ \t]*$", re.M)
_AFTERWORD = re.compile(r"(?<=\S)\s*[\n,]\W{0,9}(?:explanation|reasoning|notes?) ?:.*", re.S)
_HOLDS = r"(?:now |still )?(?:contains|holds|has|are|(?=is (?:now |still )?empty|does not))\b:?"
# What may stand around the objects: an introduction or an earlier state, and a reason.
_OPENING = re.compile(rf"^(?:.*(?::|→|->)|(?:it|the box) {_HOLDS}|now\b|still\b|only\b|just\b)")
_CLOSING = re.compile(r"(?:,? (?:since|because|as)\b| [—–] ).*| (?:in it|inside)$")
_EMPTY = re.compile(
    r"\W*(?:(?:it's |it is |is )?(?:now |still )?empty|nothing|none|no (?:objects|items)"
    r"|(?:it )?does not (?:contain|hold) anything)\W*(?:and)?|\[\s*\],?"
)
_BETWEEN_OBJECTS = re.compile(r"[,;&\n]|\band\b")
_OBJECT = re.compile(r"\W*(?:(?:the|an?) )?([^\W\d]+(?:[ -][^\W\d]+){0,2})\W*")
_NOT_AN_OBJECT = re.compile(
    r"\b(?:box|is|are|was|not?|nothing|empty|or|same|unchanged|unknown|in|it|to|from|you)\b"
)


def read_state(reply: Reply, question: Question, reasoning: bool) -> State | None:
    """A box is left out if the reply gives it two different contents, or is cut off in it."""
    if (found := unwrap(reply, _without_markup)) is None:
        return None
    is_cut_off = reply.ending == "truncated"
    *before_heading, answer = _FINAL_HEADING.split(found.answer.lower() + _CUT * is_cut_off)
    is_all_reasoning = (reasoning and is_cut_off) or answer.lstrip().startswith("reasoning")
    if is_all_reasoning and not (found.is_marked or before_heading):
        return None
    readings = defaultdict(set)
    for text in (*map(str.lower, found.rivals), _AFTERWORD.sub("", answer)):
        for box, phrase in _phrases(text, question):
            readings[box].add(_read_phrase(phrase, question.document))
    state = {box: only for box, (only, *others) in readings.items() if not others}
    return {box: contents for box, contents in state.items() if contents is not None} or None


def _without_markup(text: str) -> str:
    for markup, plain in _MARKUP.items():
        text = re.sub(markup, plain, text, flags=re.I)
    return text


def _phrases(text: str, question: Question) -> list[tuple[str, str]]:
    """Each box that the text names, with what it says of that box."""
    boxes = {name.lower(): name for name in question.document.entities}
    for name in boxes:  # A table may give only a box's number.
        text = re.sub(rf"(?m)^\| *{re.escape(name.split()[-1])} *\|", f"{name}:", text)
    names = "|".join(map(re.escape, boxes))
    heading = rf"(?:\b({names})\b(?: now)?[ \t]*(?:[:=|→–—]|->?|{_HOLDS})|^[ \t]*({names})[ \t]*$)"
    _, *parts = re.split(heading, text, flags=re.M)
    if not parts and question.kind == "contents":
        text = re.sub(rf" (?:is|are) in {re.escape(question.entity.lower())}\b", "", text)
        return [(question.entity, re.sub(r"\A.*:[ \t]*\n", "", text))]
    named = zip(parts[::3], parts[1::3], parts[2::3], strict=True)
    return [(boxes[inline or alone], phrase) for inline, alone, phrase in named]


def _read_phrase(phrase: str, document: Document) -> Contents | None:
    """The objects in the phrase's first sentence, and on the lines that go on with its list."""
    if in_brackets := re.match(r"\s*\[[^\]]*\]", phrase):
        return _read_list(" ".join(in_brackets[0].split()))
    first, *further = phrase.strip().splitlines() or [""]
    sentence, *other_sentences = re.split(r"\.(?:\s|$)", first)
    contents = _read_list(sentence)
    if not contents or other_sentences:
        return contents
    if phrase.startswith(" ") and phrase.partition("\n")[0].strip():
        return contents  # The list is on the line of the box's name.
    for line in further:
        more = _read_list(line)
        is_bulleted = first.startswith(("-", "•")) and line.lstrip().startswith(first[0])
        if more and (is_bulleted or all(name in " ".join(document.sentences) for name in more)):
            contents += more
        elif is_bulleted or _CUT in line:
            return None
        else:
            break
    return tuple(sorted(set(contents)))


def _read_list(text: str) -> Contents | None:
    if _CUT in text:
        return None
    text = _CLOSING.sub("", _OPENING.sub("", text.strip())).strip()
    without_remarks = re.sub(r"\([^()]*\)", "", text).strip()
    if _EMPTY.fullmatch(without_remarks) or _EMPTY.fullmatch(text):
        return ()
    items = [item for item in _BETWEEN_OBJECTS.split(without_remarks) if re.search(r"\w", item)]
    objects = {found[1] if (found := _OBJECT.fullmatch(item)) else "" for item in items}
    is_clear = objects and all(name and not _NOT_AN_OBJECT.search(name) for name in objects)
    return tuple(sorted(objects)) if is_clear else None


def _read_one_box(reply: Reply, question: Question, reasoning: bool) -> Contents | None:
    return (read_state(reply, question, reasoning) or {}).get(question.entity)


def _vote_on_each_box(states: Sequence[State], counts: Counter[str]) -> State:
    boxes = dict.fromkeys(box for state in states for box in state)
    return {box: commonest([s[box] for s in states if box in s], counts) for box in boxes}


def _right_state(question: Question, scenario: Scenario) -> State:
    named = zip(question.document.entities, scenario.tracks, strict=True)
    return {box: track[question.step - 1] for box, track in named}


def _tracks(document: Document, states: Sequence[State], counts: Counter[str]) -> list[Track]:
    # A step with no answer at all has been counted once already.
    counts["unanswered_cells"] += sum(len(document.entities) - (len(s) or 1) for s in states)
    return [tuple(state.get(box, NO_ANSWER) for state in states) for box in document.entities]


def _written(contents: Contents) -> str:
    return ", ".join(contents) or "nothing"


_TEMPLATES = TemplateSet("boxes", ("system", "boxes", "contents"))
_STRINGS = {"type": "array", "items": {"type": "string"}}

PROMPTING = Prompting(
    templates=_TEMPLATES,
    kinds={
        "boxes": Kind(
            read=read_state,
            vote=_vote_on_each_box,
            right_answer=_right_state,
            wrong_answers=({},),
            is_complete=lambda state, question: len(state) == len(question.document.entities),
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
                wrong_answers=(NO_ANSWER,),
                as_written=_written,
                schema=_STRINGS,
                as_json=list,
                dull_answers=("nothing",),
            )
        },
    ),
)
