"""Which words and sentences answer a question about a state, a location or a presence.

First comes the English that the three share: noun phrases, subjects, and ways to say "now".
"""

import re
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

from propara_eval.core.documents import fold
from propara_eval.tasks.location.grids import ABSENT, UNKNOWN
from propara_eval.tasks.location.tags import Tag
from propara_eval.tasks.words import aliases

from ..questions import Question

# A state; a location, "?" or "-"; or whether an ingredient is used.
Cell = Tag | str | bool

_MAX_PHRASE_WORDS = 15

# `cells._in_plain_words` has already replaced the current step's number with "this step".
NOW = (
    r"(?:(?:in|at|by|during|after|following|at the end of|by the end of) (?:this|the current) step"
    r"|(?:once|when|after) this step (?:is over|ends|is complete|is done)|at this point|now|here)"
)
_IS = r"(?:is|are)(?: now| still| currently| being)?"
_DOES_NOT = r"(?:does not|do not)"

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
    undefined indeterminate insufficient transit process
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
_ANY_ENTITY = "entity|ingredient|item|object|participant"
_PHRASE = re.compile(r"[^\W_](?:[^\W_]|[ ',&%/°-]|\.(?=\d))*")


class Grammar(NamedTuple):
    """What counts as an answer to one kind of question."""

    # What a reply may call its answer, as alternatives of a pattern.
    fields: str
    # Reads the answer on its own, as "MOVE".
    read_name: Callable[[str, Question], Cell | None]
    # Reads a sentence that says the same, as "It is in the pond".
    read_sentence: Callable[[str, Question], Cell | None] = lambda sentence, question: None


def is_noun_phrase(text: str) -> bool:
    words = re.findall(r"[^\s,]+|,", text.casefold())
    if not _PHRASE.fullmatch(text) or len(words) > _MAX_PHRASE_WORDS:
        return False
    if _NO_NAME.intersection(words) or not any(map(str.isalpha, text)):
        return False
    # A word straight before an article is a verb, as in "enters the pond".
    has_verb = any(word in _DETERMINERS and last not in _LINKS for last, word in pairwise(words))
    return not has_verb and words[-1] not in {*_DETERMINERS, "of", "and", "or", ","}


def _predicate_of(sentence: str, pattern: str, question: Question) -> re.Match[str] | None:
    """Match a whole sentence that says `pattern` of the entity. It may leave out its subject."""
    subject = r"(?:(?P<subject>.{1,80}?) )??"
    found = re.fullmatch(rf"{subject}(?:{pattern})(?: {NOW})?", sentence, re.I)
    return found if found and _is_the_entity(found["subject"] or "it", question) else None


def _is_the_entity(subject: str, question: Question) -> bool:
    """Whether the subject is a pronoun, the entity's name, or its last word if unambiguous."""
    name = re.sub(rf"^(?:the|this) |\b(?:{_ANY_ENTITY})\b|[\"']", "", fold(subject)).strip()
    entity_names = aliases(fold(question.entity))
    if name in ("", "it", "they", "them", *entity_names):
        return True
    last_words = (alias.rpartition(" ")[2].removesuffix("s") for alias in entity_names)
    is_short_name = name.removesuffix("s") in last_words
    return is_short_name and name not in other_names(question)


def other_names(question: Question) -> set[str]:
    names = {name for entity in question.document.entities for name in aliases(fold(entity))}
    return names - set(aliases(fold(question.entity)))


# The six states, by their labels and in the words by which our prompt defines them.

_LABELS = {
    Tag.NOT_CREATED: r"not ?(?:yet )?created(?: yet)?|uncreated",
    Tag.CREATE: r"created?|creation",
    Tag.EXIST: r"exists?|existing",
    Tag.MOVE: r"move[ds]?",
    Tag.DESTROY: r"destroy(?:ed)?|destruction",
    Tag.WAS_DESTROYED: r"was ?destroyed",
}

# A tense alone settles nothing: "it was destroyed" and "it is not created" each fit two states.
_BOTH_SIDES = "exists on both sides of this step,? and"
_DEFINITIONS = {
    Tag.NOT_CREATED: r"(?:has )?yet to (?:be created|come into being)|does not exist yet",
    Tag.CREATE: rf"comes into being|{_IS} created",
    Tag.EXIST: rf"(?:{_BOTH_SIDES} )?stays where it is",
    Tag.MOVE: rf"(?:{_BOTH_SIDES} )?changes place|moves(?: (?:from|to|into)(?: the)? \w+)*",
    Tag.DESTROY: rf"ceases? to exist|{_IS} destroyed",
    Tag.WAS_DESTROYED: (
        r"(?:ceased to exist|was destroyed) in an earlier step|(?:already|previously) destroyed"
    ),
}
_LABEL_IN_CAPITALS = re.compile(
    rf"(?P<denial>\b(?:not|nor|than|instead of) (?:an? )?[\"']?(?:[A-Z_]+,? (?:n?or )?)*)?"
    rf"\b(?P<label>{'|'.join(Tag.__members__)})\b"
)


def _read_label(text: str, question: Question) -> Tag | None:
    spaced = re.sub(r"[_-]", " ", text)
    return next((t for t, label in _LABELS.items() if re.fullmatch(label, spaced, re.I)), None)


def _read_state_sentence(sentence: str, question: Question) -> Tag | None:
    # "It is NOT_CREATED" names a label, where "it is not created" does not.
    if named := _predicate_of(sentence, rf"{_IS} \"?(?-i:(?P<label>[A-Z_]+))\"?", question):
        return _read_label(named["label"], question)
    fits = (tag for tag, words in _DEFINITIONS.items() if _predicate_of(sentence, words, question))
    return next(fits, None)


def labels_named_in(text: str) -> set[Tag]:
    """The labels that the text writes in capitals and does not deny."""
    return {Tag[m["label"]] for m in _LABEL_IN_CAPITALS.finditer(text) if not m["denial"]}


STATE = Grammar("label|state", _read_label, _read_state_sentence)


# Locations: a span of the text or a noun phrase, "?" for unknown, or "-" for absent.

_TEXT = r"(?:the|this) (?:given |provided )?(?:text|passage|paragraph|information|context|steps?)"
_UNKNOWN = (
    r"(?:unk|unknown|unclear|unspecified|unstated|undetermined|not (?:explicitly )?"
    r"(?:known|clear|specified|mentioned|stated|given|shown|provided|indicated)(?: yet)?"
    r"|(?:hard|difficult|impossible) to (?:tell|say|know|determine)"
    rf"|cannot be (?:determined|known|inferred))(?: (?:in|from|by) {_TEXT})?"
)
_UNKNOWN_LOCATION = rf"(?:(?:location|place) )?{_UNKNOWN}|{_UNKNOWN} (?:location|place)"
_TEXT_IS_SILENT = (
    rf"{_TEXT} does not (?:explicitly )?(?:show|say|state|specify|mention|indicate|tell us)"
    r"(?: where(?: [\w ]{1,40} (?:is|are)(?: located)?)?| (?:its|their|the|a) (?:location|place))?"
)
_ABSENT = (
    rf"not ?exists?|non ?existent|nowhere|absent|{_DOES_NOT} exist(?: any ?more| any longer| yet)?"
    r"|no longer exists?|(?:(?:was|were|has been|have been) )?destroyed|(?:not (?:yet )?|un)created"
    r"|has yet to be created, or is already destroyed|yet to be created|ceased to exist"
)

# Other prepositions, such as "under" and "near", are part of the location.
_IN = r"(?:in|at|on|within|inside(?! of\b))"
_TO = r"(?:into|onto|to)"
_NEAR = r"(?:under|underneath|beneath|below|above|near|around|behind|between|outside|inside)"
# No benchmark starts a location with one of these.
_DETERMINER = r"(?:the|an?|your|its|their|his|her|my|our)"
_PUT = r"(?:located|found|situated|stored|buried|held|contained|trapped|placed|sitting|lying)"
_RESTS = rf"(?:{_IS}(?: {_PUT})?|{_PUT}|(?:now |still )?(?:stays?|remains?|sits?|lies?|ends? up))"
_ARRIVES = rf"(?:(?:has |have |{_IS} )?moved|moves?|goes|go|travels?|flows?|falls?|sinks?|rises?)"
_IS_SOMEWHERE = (
    rf"(?:{_RESTS} {_IN} |{_ARRIVES} (?:{_TO}|{_IN}) |{_RESTS} (?={_NEAR}\b|under\w+$|\w+doors$))"
    r"(?P<place>.+?)(?: from .+?)?"
)
# What passes for a noun phrase but names no location: remarks, adverbs, participles and clauses.
_NO_LOCATION = re.compile(
    r"(?:place|location)(?: name| of .*)?|n/?a|in|at|on|to"
    r"|.* (?:form|state|location)"
    r"|(?:from|of) .*|\w+ly(?<!belly)(?<!supply)|.*\w{3}ed(?<!bed)(?<!eed)(?<!shed)"
    r"|\w+(?: \w+)?(?:s|ed|ing) (?:to|into|onto|from|through|out|up|down|away)\b.*",
    re.I,
)
# The text may hold these words too, but as a reply they are a clause, a remark or a label.
_NEVER_A_LOCATION = re.compile(
    r"\b(?:is|are|was|were)\b|^it "
    r"|^(?:\d*|yes|no|none|null|it|this|here|however|move|create|destroy)$"
)


def _read_place(text: str, question: Question) -> str | None:
    """In the benchmarks' convention: lower case, with no leading preposition or article."""
    if text in (ABSENT, UNKNOWN):
        return text
    edges = rf"^(?:(?:still|{_IN}|{_TO}|{_DETERMINER}) [\"'<\[]?)+| {NOW}$"
    location = re.sub(edges, "", text.lower()).strip("\"'<>[]")
    spaced = re.sub(r"[_-]", " ", location)
    if re.fullmatch(_ABSENT, spaced):
        return ABSENT
    if re.fullmatch(_UNKNOWN_LOCATION, spaced):
        return UNKNOWN
    is_clause = re.search(rf"\b(?:{_RESTS}|{_ARRIVES}) (?:{_IN}|{_TO}) ", location)
    # An "or" or a slash that is not the text's own is the model hedging.
    if is_clause or not all(_text_joins(location, each, question) for each in ("or", "/")):
        return None
    is_phrase = is_noun_phrase(location.replace("_", " ")) and not _NO_LOCATION.fullmatch(location)
    return location if is_phrase or is_in_the_text(location, question) else None


def is_in_the_text(phrase: str, question: Question) -> bool:
    words = " ".join(re.findall(r"[\w?]+", phrase.lower()))
    if not words or _NEVER_A_LOCATION.search(words):
        return False
    spans = (" ".join(re.findall(r"\w+", each.lower())) for each in question.document.sentences)
    return any(re.search(rf"\b{re.escape(words)}(?:e?s)?\b", span) for span in spans)


def _read_place_sentence(sentence: str, question: Question) -> str | None:
    if located := _predicate_of(sentence, _IS_SOMEWHERE, question):
        # After "and", a sentence may go on to say something else.
        is_one_location = _text_joins(located["place"], "and", question)
        return _read_place(located["place"], question) if is_one_location else None
    if _predicate_of(sentence, rf"(?:{_IS} )?(?:{_ABSENT})", question):
        return ABSENT
    silence = rf"{_TEXT_IS_SILENT}|(?:its|their|the) (?:location|place) is {_UNKNOWN}"
    unknown = rf"(?:exists?,? but )?(?:{silence})|{_IS} {_UNKNOWN}"
    return UNKNOWN if _predicate_of(sentence, unknown, question) else None


def _text_joins(location: str, conjunction: str, question: Question) -> bool:
    """Whether each word before the conjunction in the location is also before it in the text."""
    text = " ".join(question.document.sentences)
    # The text may inflect such a word differently, so only its first letters count.
    beginnings = re.findall(rf"\b(\w{{1,4}})\w* ?,? {conjunction} ", location, re.I)
    return all(re.search(rf"\b{start}\w* ?,? {conjunction} ", text, re.I) for start in beginnings)


PLACE = Grammar("place|location", _read_place, _read_place_sentence)


# Whether a step works on an ingredient.

_YES_OR_NO = {
    **dict.fromkeys(("yes", "yep", "true", "1", "present"), True),
    **dict.fromkeys(("no", "nope", "false", "0", "absent"), False),
}


def _read_yes_or_no(text: str, question: Question) -> bool | None:
    word = re.sub(r"(?<=\w) (?:it|this step|the step) (?:is|does)\b.*", "", text.casefold())
    return _YES_OR_NO.get(word)


PRESENCE = Grammar("presence", _read_yes_or_no)
