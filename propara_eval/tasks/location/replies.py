"""Reading a reply about one cell: a label, or a place."""

import re
from itertools import pairwise

from propara_eval.core.documents import fold
from propara_eval.questions.chat import Reply
from propara_eval.questions.kinds import Question
from propara_eval.questions.reading import EDGES, read_phrase
from propara_eval.tasks.words import aliases

from .grids import ABSENT, UNKNOWN
from .tags import Tag

_LABELS = {
    Tag.NOT_CREATED: r"not ?(?:yet )?created(?: yet)?|uncreated",
    Tag.CREATE: r"created?|creation",
    Tag.EXIST: r"exists?|existing",
    Tag.MOVE: r"move[ds]?",
    Tag.DESTROY: r"destroy(?:ed)?|destruction",
    Tag.WAS_DESTROYED: r"was ?destroyed",
}

_MARKS = {
    ABSENT: r"-|(?:does )?not ?exists?|non ?existent|absent",
    UNKNOWN: r"\?|unk|unknown(?: location| place)?|not known",
}
# Other prepositions, such as "under" and "near", are part of the location.
_LEAD = re.compile(
    r"^(?:(?:in|at|on|within|inside(?! of\b)|into|onto|to|the|an?|your|its|their|his|her|my|our) )+"
)
_MAX_PHRASE_WORDS = 15
# A phrase with one of these words is a clause or a remark on the task, and not a name.
_NO_NAME = frozenset(
    """
    i me my we us our you your he she it they them this that these those there here
    is are was were be been being am has have had do does did will would shall should could may
    might must cannot let please not no nor never neither nothing none null nowhere somewhere
    anywhere elsewhere yes either both same who what which where when why how whether if because
    since so but than then while although unless maybe perhaps probably possibly likely presumably
    actually however wait still now previously already before after until only sure certainly okay
    ok hello hi thanks sorry apologies unfortunately unable error hmm true false unsure uncertain
    unknown unclear ambiguous answer question reasoning explanation analysis note conclusion label
    entity text step steps information context exist exists existence create created move moves
    moved destroy destroyed stays remains goes becomes turns unchanged gone missing
    undefined unspecified indeterminate insufficient transit process tell say
    """.split()  # noqa: SIM905
)
PREPOSITIONS = frozenset(
    """
    of in on at to by for from with into onto inside outside within under underneath beneath below
    above over near around behind beside between among along across through throughout against
    toward towards
    """.split()  # noqa: SIM905
)
_DETERMINERS = frozenset(["a", "an", "the", "its", "their"])
_LINKS = PREPOSITIONS | {"and", "or", ","}
_PHRASE = re.compile(r"[^\W_](?:[^\W_]|[ ',&%/°-]|\.(?=\d))*")
# What passes for a noun phrase but names no location: remarks, adverbs, participles and clauses.
_NO_LOCATION = re.compile(
    r"(?:place|location)(?: name| of .*)?|n/?a|in|at|on|to"
    r"|.* (?:form|state|location)"
    r"|(?:from|of) .*|\w+ly(?<!belly)(?<!supply)|.*\w{3}ed(?<!bed)(?<!eed)(?<!shed)"
    r"|\w+(?: \w+)?(?:s|ed|ing) (?:to|into|onto|from|through|out|up|down|away)\b.*"
    r"|.*\b(?:located|found|sits|lies|hatches|falls|flows) (?:in|on|at) .*",
    re.I,
)
# The text may hold these words too, but as a reply they are a clause, a remark or a label.
_NEVER_A_LOCATION = re.compile(
    r"\b(?:is|are|was|were)\b|^it "
    r"|^(?:\d*|yes|no|none|null|it|this|here|however|move|create|destroy)$"
)


def read_state(reply: Reply, question: Question, reasoning: bool) -> Tag | None:
    return read_phrase(reply, question, reasoning, "label|state", _read_label)


def read_location(reply: Reply, question: Question, reasoning: bool) -> str | None:
    return read_phrase(reply, question, reasoning, "place|location", _read_place)


def _read_label(text: str, question: Question) -> Tag | None:
    spaced = re.sub(r"[_-]", " ", text)
    return next((t for t, label in _LABELS.items() if re.fullmatch(label, spaced, re.I)), None)


def _read_place(text: str, question: Question) -> str | None:
    """In the benchmarks' convention: lower case, with no leading preposition or article."""
    location = _LEAD.sub("", text.lower()).strip(EDGES)
    for mark, words in _MARKS.items():
        if re.fullmatch(words, re.sub(r"(?<=\w)[_-]", " ", location)):
            return mark
    # An "or" or a slash that is not the text's own is the model hedging.
    if _is_a_sentence(location, question) or not all(
        _text_joins(location, each, question) for each in ("or", "/")
    ):
        return None
    is_phrase = _is_noun_phrase(location.replace("_", " ")) and not _NO_LOCATION.fullmatch(location)
    return location if is_phrase or _is_in_the_text(location, question) else None


def _is_a_sentence(words: str, question: Question) -> bool:
    """Whether it repeats a step, or says what an entity does. Some steps are one word: "Oven."."""
    document = question.document
    if " " in words and fold(words) in (fold(each).strip(EDGES) for each in document.sentences):
        return True
    names = (name for entity in document.entities for name in aliases(fold(entity)))
    has_subject = any(re.match(rf"{re.escape(name)} \w+(?:s|ed)\b", words) for name in names)
    return has_subject and not _is_in_the_text(words, question)


def _is_noun_phrase(text: str) -> bool:
    words = re.findall(r"[^\s,]+|,", text.casefold())
    if not _PHRASE.fullmatch(text) or len(words) > _MAX_PHRASE_WORDS:
        return False
    if _NO_NAME.intersection(words) or not any(map(str.isalpha, text)):
        return False
    # A word straight before an article is a verb, as in "enters the pond".
    has_verb = any(word in _DETERMINERS and last not in _LINKS for last, word in pairwise(words))
    return not has_verb and words[-1] not in {*_DETERMINERS, "of", "and", "or", ","}


def _is_in_the_text(phrase: str, question: Question) -> bool:
    words = " ".join(re.findall(r"[\w?]+", phrase.lower()))
    if not words or _NEVER_A_LOCATION.search(words):
        return False
    spans = (" ".join(re.findall(r"\w+", each.lower())) for each in question.document.sentences)
    return any(re.search(rf"\b{re.escape(words)}(?:e?s)?\b", span) for span in spans)


def _text_joins(location: str, conjunction: str, question: Question) -> bool:
    """Whether each word before the conjunction in the location is also before it in the text."""
    text = " ".join(question.document.sentences)
    # The text may inflect such a word differently, so only its first letters count.
    beginnings = re.findall(rf"\b(\w{{1,4}})\w* ?,? {conjunction} ", location, re.I)
    return all(re.search(rf"\b{start}\w* ?,? {conjunction} ", text, re.I) for start in beginnings)
