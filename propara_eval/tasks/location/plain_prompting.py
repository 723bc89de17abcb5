"""The location task in plain text: a line on what happens to a participant, and one on where."""

import math
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import TypeVar

from propara_eval.questions.chat import Reply
from propara_eval.questions.kinds import Chances, Prompting, Question
from propara_eval.questions.templates import TemplateSet

from .conventions import RECIPES
from .grids import ABSENT, UNKNOWN, Track, mark_meant_by
from .sentences import STOP_WORDS, read_sentence
from .tags import WHILE_EXISTING, Tag, decode

T = TypeVar("T")

# A word each, so that no option loses for its length.
_STATES = {
    Tag.NOT_CREATED: "pending",
    Tag.CREATE: "created",
    Tag.EXIST: "unchanged",
    Tag.MOVE: "moved",
    Tag.DESTROY: "destroyed",
    Tag.WAS_DESTROYED: "gone",
}
_NO_PLACES = {ABSENT: "nowhere", UNKNOWN: "unknown"}
_LABEL_SET = (*_NO_PLACES, *f"{RECIPES.labels}, {RECIPES.rare_labels}".split(", "))
# The tags that may follow each. A participant that was destroyed can be created again.
_NEXT = {
    **dict.fromkeys((Tag.CREATE, Tag.EXIST, Tag.MOVE), WHILE_EXISTING),
    **dict.fromkeys((Tag.DESTROY, Tag.WAS_DESTROYED), (Tag.WAS_DESTROYED, Tag.CREATE)),
    Tag.NOT_CREATED: (Tag.NOT_CREATED, Tag.CREATE),
}
_FIRST = (Tag.NOT_CREATED, Tag.CREATE, *WHILE_EXISTING)
_TEMPLATES = TemplateSet(
    "grids",
    ("plain-process", "plain-state", "plain-location"),
    "plain-process",
    states_conventions=False,
)


def in_lines(chat: Prompting, *, has_label_set: bool) -> Prompting:
    """The same questions as in a chat, whose readers take any line that is not in our words."""
    state, location = chat.kinds["state"], chat.kinds["location"]
    state = state._replace(
        read=_reader(_STATES, state.read),
        as_written=_STATES.__getitem__,
        options=lambda _: tuple(Tag),
    )
    location = location._replace(
        read=_reader(_NO_PLACES, location.read),
        as_written=lambda place: _NO_PLACES.get(place, place),
        options=(lambda _: _LABEL_SET) if has_label_set else _places_in_the_text,
        option_end="" if has_label_set else ".",
    )
    templates = _TEMPLATES
    if has_label_set:
        name = "plain-ingredients"
        templates = TemplateSet(
            "recipe-locations", (name,), name, base=_TEMPLATES, states_conventions=False
        )
    kinds = {"state": state, "location": location}
    return Prompting(templates, kinds, chat.track_of, track_of_chances=likeliest_track)


def likeliest_track(chances: Mapping[str, Sequence[Chances]], counts: Counter[str]) -> Track:
    """The valid series of states that is likeliest. Each step's likeliest place says where."""
    # For each tag: the best series so far that ends in it, after its log-probability.
    best: dict[Tag | None, tuple[float, list[Tag]]] = {None: (0.0, [])}
    for by_tag in chances["state"]:
        longer: dict[Tag | None, tuple[float, list[Tag]]] = {}
        for last, (total, tags) in best.items():
            for tag in _FIRST if last is None else _NEXT[last]:
                # An unanswered step claims no event.
                own = by_tag.get(tag, -1.0 if tag in (Tag.CREATE, Tag.MOVE, Tag.DESTROY) else 0.0)
                if total + own > longer.get(tag, (-math.inf, []))[0]:
                    longer[tag] = total + own, [*tags, tag]
        best = longer
    _, tags = max(best.values(), key=lambda pair: pair[0])
    likeliest = (
        next(iter(by_tag), tag) for by_tag, tag in zip(chances["state"], tags, strict=True)
    )
    counts["repaired_states"] += sum(a != b for a, b in zip(likeliest, tags, strict=True))
    places = [next((p for p in by_place if p != ABSENT), None) for by_place in chances["location"]]
    return tuple(decode(tags, [None, *places]))


def _reader(
    phrases: Mapping[T, str], read_otherwise: Callable[[Reply, Question, bool], T | None]
) -> Callable[[Reply, Question, bool], T | None]:
    answers = {phrase: answer for answer, phrase in phrases.items()}

    def read(reply: Reply, question: Question, reasoning: bool) -> T | None:
        """The line's first sentence, unless that was cut off."""
        text, *rest = (each.strip() for each in re.split(r"\.(?!\d)", reply.text))
        if not (rest or reply.ending == "stop"):
            return None
        if text.casefold() in answers:
            return answers[text.casefold()]
        return read_otherwise(Reply(text), question, False)

    return read


def _places_in_the_text(question: Question) -> Sequence[str]:
    return _phrases_in(question.document.sentences[: question.step])


@lru_cache(maxsize=256)
def _phrases_in(sentences: tuple[str, ...]) -> Sequence[str]:
    """Each content word, and each two in a row. On train, longer phrases add few of the answers."""
    phrases = set()
    for sentence in sentences:
        previous = None
        for word in read_sentence(sentence).words:
            is_content = word not in STOP_WORDS and word[0].isalnum()
            if is_content:
                phrases.update([word, f"{previous} {word}"] if previous else [word])
            previous = word if is_content else None
    # A word such as "unknown" is an option already, and the scorer takes "none" for a mark.
    places = (each for each in phrases - {*_NO_PLACES.values()} if not mark_meant_by(each))
    return (*_NO_PLACES, *sorted(places))
