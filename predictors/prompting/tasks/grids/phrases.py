"""The English that all three questions share: noun phrases, subjects, and ways to say "now"."""

import re
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

from propara_eval.core.documents import fold
from propara_eval.tasks.location.tags import Tag
from propara_eval.tasks.words import aliases

from ...questions import Question

# A state; a location, "?" or "-"; or whether an ingredient is used.
Cell = Tag | str | bool

MAX_PHRASE_WORDS = 15

# `passages._in_plain_words` has already replaced the current step's number with "this step".
NOW = (
    r"(?:(?:in|at|by|during|after|following|at the end of|by the end of) (?:this|the current) step"
    r"|(?:once|when|after) this step (?:is over|ends|is complete|is done)|at this point|now|here)"
)
IS = r"(?:is|are)(?: now| still| currently| being)?"
DOES_NOT = r"(?:does not|do not)"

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
    if not _PHRASE.fullmatch(text) or len(words) > MAX_PHRASE_WORDS:
        return False
    if _NO_NAME.intersection(words) or not any(map(str.isalpha, text)):
        return False
    # A word straight before an article is a verb, as in "enters the pond".
    has_verb = any(word in _DETERMINERS and last not in _LINKS for last, word in pairwise(words))
    return not has_verb and words[-1] not in {*_DETERMINERS, "of", "and", "or", ","}


def predicate_of(sentence: str, pattern: str, question: Question) -> re.Match[str] | None:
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
