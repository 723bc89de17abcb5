"""What the grid tasks share: their templates, and the reader of a reply about one cell.

The reader weighs a reply's sentences, and `grammars` says which of them are answers. A reply that
hedges or gives two answers has none.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from propara_eval.core.documents import fold
from propara_eval.tasks.location.tags import Tag
from propara_eval.tasks.words import aliases

from ..chat import Ending, Reply
from ..questions import Question
from ..reading import plain_text, unwrap
from ..templates import TemplateSet
from .grammars import (
    NOW,
    PLACE,
    PREPOSITIONS,
    PRESENCE,
    STATE,
    Cell,
    Grammar,
    is_in_the_text,
    is_noun_phrase,
    labels_named_in,
    other_names,
)

# Checkpoints store a hash of this set of templates, so adding one would invalidate them.
TEMPLATES = TemplateSet(
    "grids", ("system", "state", "location", "presence", "reply", "grid-system", "grid")
)
GRAMMARS = {"state": STATE, "location": PLACE, "presence": PRESENCE}

# A claim is the part of a sentence that may hold the answer. Its length in characters is
# limited, so that a rambling reply cannot slow the patterns down.
_LONGEST_CLAIM = 250
_EDGES = " \t\"'<>[]_.,;:!✅✔✓"
_CONTRACTIONS = {r"\bcan't\b|\bcan not\b": "cannot", r"n't\b": " not", r"(?<=\bit)'s\b": " is"}
_SENTENCE_END = re.compile(r"\n|(?<=[\w\"')>\]][.!?]) +|(?<=\w[.!][\"']) +")
_CONCLUSION = re.compile(r"[,;] (?=(?:and )?(?:so|therefore|thus|hence)\b)", re.I)
_BULLET = re.compile(r"(?:-|\d+[.)]) +(?=\S)")
_OPENER = re.compile(
    r"(?:(?:and |sure|of course|okay|so|therefore|thus|hence|in conclusion|in short|this step(?=:)"
    r"|certainly|absolutely|finally|ultimately)\b[,:!]? ?"
    rf"|(?:based on|according to|given|since|because) [^,]{{1,120}}, "
    rf"|here(?: is|'s) [^:]{{1,40}}: |{NOW}[,:]? )+",
    re.I,
)
# Where an explanation may begin.
_ASIDE = re.compile(
    r",? (?=(?:because|since|as|which|where|rather than) )|[,;:] | ?[(—–]| - ", re.I
)
# Words that take an answer back, or offer another, when they open what follows it.
_RETRACTION = re.compile(
    r"\W*(?:or|unless|actually|wait|no,? wait|hmm+|oops"
    r"|sorry|correction|alternatively|maybe|perhaps|possibly|probably|presumably|(?:most )?likely"
    r"|on (?:second thought|reflection)|scratch that|i mean|let me (?:re|correct)\w*"
    r"|(?:it )?(?:could|might|may) (?:also )?be|(?:that is |which is )?(?:wrong|incorrect)"
    r"|does not (?:fit|apply)|i am not sure|i'm not sure)\b",
    re.I,
)
# These may go on to another answer, unless the first is a label or a plain yes or no.
_QUALIFICATION = re.compile(r"\W*(?:but|however|although|though|if(?! you)|then|and)\b", re.I)
# How a sentence opens when it gives the reason for an answer, and does not tell the story further.
_EXPLANATION = re.compile(
    r"\W*(?:this|that|the (?:text|passage)|step|because|according"
    r"|explanation|reason\w*|note|let me)\b",
    re.I,
)
_OTHER_TIME = re.compile(r"\b(?:earlier|previous\w*|already|before|step \[?\d)", re.I)


class _Finding(NamedTuple):
    answer: Cell
    # Whether the answer stands alone or is announced, and is not put in a sentence.
    is_named: bool
    # Whether it overrides answers in other sentences, as "CREATE" does and "Created" does not.
    is_firm: bool
    sentence_index: int
    # The rest of the sentence, after the answer.
    aside: str


def read_cell(reply: Reply, question: Question, reasoning: bool) -> Cell | None:
    """The answer in a reply, or None. `reasoning` is whether the prompt asked to reason first."""
    return _read_text(reply.text, reply.ending, question, reasoning)


# A reply is read once for its answer and once to be counted, and samples often repeat.
@lru_cache(maxsize=4096)
def _read_text(text: str, ending: Ending, question: Question, reasoning: bool) -> Cell | None:
    fields = f"{GRAMMARS[question.kind].fields}|{re.escape(question.entity)}"
    is_cut_off = ending == "truncated"

    def plain(text: str) -> str:
        if is_cut_off:
            text = text[: max((end.end() for end in _SENTENCE_END.finditer(text)), default=0)]
        return _in_plain_words(plain_text(text, fields), question)

    found = unwrap(Reply(text, ending), plain)
    if found is None or (reasoning and is_cut_off and not found.is_marked):
        return None
    if not found.is_marked:
        return _read_passage(found.answer, question, reasoning, is_cut_off)
    answer = _read_passage(found.answer, question, reasoning=False, is_cut_off=False)
    rivals = {
        _read_passage(rival, question, reasoning=False, is_cut_off=False) for rival in found.rivals
    }
    return answer if rivals <= {answer, None} else None


def _in_plain_words(text: str, question: Question) -> str:
    """Replace the entity with "it" and the step's number with "this step"; expand contractions."""
    if question.entity.casefold() in text.casefold():
        name = re.escape(question.entity)
        # A name such as "rain; water" would be taken apart like a sentence.
        bare = "" if is_noun_phrase(question.entity) else rf"|\b{name}(?=:| \w)"
        written = rf"(?:\bthe )?(?:(?:entity|ingredient) )?(?:<{name}>{bare})"
        text = re.sub(written, "it", text, flags=re.I)
    step = rf"\bstep (?:\[{question.step}\]|{question.step}\b)"
    for pattern, plain in {step: "this step", **_CONTRACTIONS}.items():
        text = re.sub(pattern, plain, text, flags=re.I)
    return text


def _read_passage(text: str, question: Question, reasoning: bool, is_cut_off: bool) -> Cell | None:
    sentences = _sentences(text)
    findings = (_find(sentences, index, question) for index in range(len(sentences)))
    found = [finding for finding in findings if finding]
    found = [finding for finding in found if finding.is_firm] or found
    if len({finding.answer for finding in found}) != 1:
        return None
    answer, _, is_firm, index, aside = found[-1]
    is_named = any(finding.is_named for finding in found)
    following = sentences[index + 1 :]
    opens_reply = found[0].sentence_index == 0
    closes_reply = not following and not is_cut_off
    if not is_named:
        is_explained = opens_reply and following and _EXPLANATION.match(following[0])
        is_final = closes_reply or (is_explained and not (reasoning or is_cut_off))
    else:
        is_final = opens_reply or closes_reply or not (reasoning or is_cut_off)
    if not is_final or any(map(_RETRACTION.match, [aside, *following])):
        return None
    is_label = is_firm and not isinstance(answer, str)
    if not is_label and any(map(_QUALIFICATION.match, [aside, *following])):
        return None
    if isinstance(answer, Tag) and labels_named_in(" ".join([aside, *following])) - {answer}:
        return None
    return answer


def _sentences(text: str) -> list[str]:
    """Split into sentences. A line that ends in a colon joins the next; ", so" starts a new one."""
    text = re.sub(r"(?<=\bis):?\s*\n\s*|(?<=:)[ \t]*\n\s*", " ", text)
    text = re.sub(r",(?= (?:state|label|place|location) ?[:=])", "\n", text, flags=re.I)
    parts = (part for whole in _SENTENCE_END.split(text) for part in _CONCLUSION.split(whole))
    # The split leaves a list item's number, such as "1.", as a sentence. It is dropped below.
    sentences = [" ".join(part.split()) for part in parts if part.strip(_EDGES)]
    return [s for s in sentences if len(sentences) == 1 or not re.fullmatch(r"\d+\.", s)]


def _find(sentences: list[str], index: int, question: Question) -> _Finding | None:
    """The answer that a sentence gives as a whole, or before an explanation."""
    grammar, sentence = GRAMMARS[question.kind], sentences[index]
    bullet = _BULLET.match(sentence)
    body = sentence[bullet.end() :] if bullet else sentence
    if opener := _OPENER.match(body):
        body = body[opener.end() :]
    is_prose = _is_prose(body, question, opens=index == 0) or (bullet and index > 0)
    # A bare answer has no lead-in, such as "The location is".
    may_be_bare = grammar is not PLACE or not is_prose
    cuts = [cut.span() for cut in _ASIDE.finditer(body, 0, _LONGEST_CLAIM)]
    whole = [(len(body), len(body))] if len(body) <= _LONGEST_CLAIM else []
    # Try the longest claim first. The joint is the punctuation between claim and aside.
    for stop, start in [*whole, *reversed(cuts)]:
        claim, joint, aside = body[:stop].strip(_EDGES), body[stop:start], body[start:]
        introduced = _after_lead_in(claim, grammar, question)
        is_heading = grammar is PLACE and ":" in joint + body[stop - 1 : stop]
        is_bare = may_be_bare and not (is_heading or _echoes_the_text(claim, question))
        if is_bare and grammar is PLACE and (aside or len(sentences) > 1):
            others = [aside, *sentences[:index], *sentences[index + 1 :]]
            is_bare = not _is_filler(claim, others, question)
        name = grammar.read_name(introduced or claim, question) if introduced or is_bare else None
        answer = grammar.read_sentence(introduced or claim, question) if name is None else name
        # After a comma a sentence may go on to say something else.
        goes_on = name is None and joint == ", " and not re.match("because|since|as ", aside)
        if answer is None or goes_on:
            continue
        is_label = grammar is PRESENCE or (grammar is STATE and (claim.isupper() or "_" in claim))
        is_firm = bool(introduced) or (name is not None and is_label)
        if _is_disowned(answer, aside, question, is_firm=is_firm):
            return None
        return _Finding(answer, bool(introduced) or name is not None, is_firm, index, aside)
    return None


def _after_lead_in(claim: str, grammar: Grammar, question: Question) -> str | None:
    """What follows such words as "The label that fits is", "Place:" or the entity and a colon."""
    field = rf"(?:answer|{grammar.fields})"
    qualifier = r"(?:(?:final|correct|right|best|most \w+|appropriate|fitting|current|new) )*"
    about = r"(?: (?!not\b|before\b|was\b|step (?:\[|\d))[^\s:=]+){0,16}"
    heading, _, rest = claim.partition(": ")
    if rest and fold(heading) in ("it", *aliases(fold(question.entity))):
        return rest.strip(_EDGES)
    patterns = (
        rf"(?:the |my |its |their |the [\w ]{{1,30}}'s )?{qualifier}{field}"
        rf"(?:{about} (?:is|would be|should be):? |{about} ?[:=] ?)(.+)",
        r"i(?: would|'d| will|'ll)? (?:say|choose|pick|go with) (.+)",
        rf"(.+) is the {qualifier}{field}",
    )
    found = next(filter(None, (re.fullmatch(p, claim, re.I) for p in patterns)), None)
    if not found:
        return None
    lead_in = fold(claim[: found.start(1)])
    is_about_entity = any(name in lead_in for name in aliases(fold(question.entity)))
    is_about_another = any(f" {n} " in lead_in.replace('"', " ") for n in other_names(question))
    return None if is_about_another and not is_about_entity else found[1].strip(_EDGES)


def _is_disowned(answer: Cell, aside: str, question: Question, *, is_firm: bool) -> bool:
    """Whether the aside undoes the answer: "CREATE: no", "EXIST (MOVE)", "Destroyed, earlier"."""
    grammar, words = GRAMMARS[question.kind], aside.strip(f"{_EDGES})")
    if words.casefold() in ("no", "false") and answer is not False:
        return True
    if not is_firm and answer in (Tag.CREATE, Tag.DESTROY, Tag.MOVE) and _OTHER_TIME.search(words):
        return True
    if grammar is PLACE and words.partition(" ")[0] in PREPOSITIONS:
        return False  # It says more about the same location: "seabed (under the mud)".
    rival = grammar.read_name(words, question)
    if rival is None and words and not is_firm:
        rival = grammar.read_sentence(words[:_LONGEST_CLAIM], question)
    return rival not in (None, answer)


def _is_filler(claim: str, context: list[str], question: Question) -> bool:
    """Whether a claim is like "Understood": capitalised, and sharing no word with its context."""
    text = " ".join([*context, *question.document.sentences]).casefold()
    words = re.findall(r"\w{3,}", claim.casefold().removeprefix("the "))
    is_a_mark = PLACE.read_name(claim, question) in ("?", "-")
    return claim[:1].isupper() and not is_a_mark and not any(word[:4] in text for word in words)


def _is_prose(text: str, question: Question, *, opens: bool) -> bool:
    """Whether a few words that could pass for a noun phrase are really a sentence."""
    if " " not in text or not text.endswith((".", "!")):
        return False
    words = fold(_ASIDE.split(text)[0]).removeprefix("the ")
    if opens and is_in_the_text(words, question):
        return False
    names = (name for entity in question.document.entities for name in aliases(fold(entity)))
    has_subject = any(re.match(rf"{re.escape(name)} \w+(?:s|ed)\b", words) for name in names)
    has_verb = re.search(r"\w \w+(?:s|ed) (?!of )\w", words)
    return (text[0].isupper() and not opens) or has_subject or bool(has_verb)


def _echoes_the_text(claim: str, question: Question) -> bool:
    """Whether it repeats a whole sentence. Some sentences are a single word, such as "Oven."."""
    sentences = question.document.sentences
    return " " in claim and fold(claim) in (fold(each).strip(_EDGES) for each in sentences)
