"""A baseline of verbs and prepositions."""

from collections.abc import Collection, Iterator, Sequence

from propara_eval import Document
from propara_eval.runs.protocol import Context
from propara_eval.tasks.location.grids import ABSENT, UNKNOWN, Track, track_from_states
from propara_eval.tasks.location.sentences import BE, TOWARDS, WITHIN, Sentence, Span, read_sentence
from propara_eval.tasks.location.tags import Tag, track_of
from propara_eval.tasks.words import word_stems

# What follows one of these verbs is created.
_MAKE = word_stems(
    "form create produce make made generate build built lay laid develop cause release emit"
)
# What precedes one of these is destroyed, and what follows is created.
_BECOME = word_stems("become became turn convert change transform hatch combine fuse")
_END = word_stems(
    "die dies decay decompose burn burned destroy dissolve evaporate melt break broken eat eaten "
    "consume digest disappear explode"
)
_GO = word_stems(
    "move go goes travel flow enter fall rise carry carried transport send sent pass put place "
    "pump push pull bring brought take taken reach return sink seep absorb pour add drop deposit "
    "bury buried blow blown spread leave exit deliver ship collect load pick run get come release"
)
_ARRIVE = word_stems("enter reach hit")


class Rules:
    """Verb and preposition patterns, carried forward to a valid grid."""

    tasks = ("location",)
    developed_on = ("propara", "crts-draft")
    is_for_recipes = False

    def prepare(self, context: Context) -> None:
        self.is_for_recipes = context.conventions.has_label_set

    def predict(self, documents: Sequence[Document]) -> Iterator[list[Track]]:
        track = _ingredient_track if self.is_for_recipes else _track
        for document in documents:
            sentences = [read_sentence(text) for text in document.sentences]
            yield [track(name, sentences) for name in document.entities]


def event_in(sentence: Sentence, mention: Span) -> Tag:
    """What the sentence's verbs say happens to the mentioned participant."""
    before, after = sentence.stems[: mention.start], sentence.stems[mention.end :]
    is_passive = not BE.isdisjoint(sentence.words[mention.end : mention.end + 2])
    ends_clause = len(after) <= 2 or sentence.words[mention.end + 1] in WITHIN
    if _MAKE.intersection(before[-4:]) or "call" in before[-3:]:
        return Tag.CREATE
    if _MAKE.intersection(after[:3]) and (is_passive or ends_clause):
        return Tag.CREATE
    if _BECOME.intersection(before):
        is_result = {"into", "to", "becom", "becam"}.intersection(before[-4:])
        return Tag.CREATE if is_result else Tag.DESTROY
    if _BECOME.intersection(after) or _END.intersection(after[:4]) or "form" in after:
        return Tag.DESTROY
    is_a_place = not (TOWARDS | WITHIN | {"from"}).isdisjoint(sentence.words[: mention.start][-2:])
    return Tag.MOVE if _GO.intersection(sentence.stems) and not is_a_place else Tag.EXIST


def _mentions(name: str, sentences: Sequence[Sentence]) -> list[Span | None]:
    in_full = [sentence.find(name) for sentence in sentences]
    return in_full if any(in_full) else [sentence.find_head(name) for sentence in sentences]


def _ingredient_track(name: str, sentences: Sequence[Sentence]) -> Track:
    """An ingredient appears at its first mention and is never destroyed. Locations are one word."""
    states: list[str] = [ABSENT]
    for sentence, mention in zip(sentences, _mentions(name, sentences), strict=True):
        phrase = _destination(sentence, mention) if mention else None
        if phrase:
            states.append(phrase.split()[-1])
        else:
            states.append(UNKNOWN if mention and states[-1] == ABSENT else states[-1])
    return track_from_states(states)


def _track(name: str, sentences: Sequence[Sentence]) -> Track:
    mentions = _mentions(name, sentences)
    events, start = [], None
    destinations: list[str | None] = []
    for sentence, mention in zip(sentences, mentions, strict=True):
        events.append(event_in(sentence, mention) if mention else Tag.EXIST)
        destinations.append(_destination(sentence, mention) if mention else None)
    for sentence, mention in zip(sentences, mentions, strict=True):
        if mention:  # Only the first mention can say where it was at the start.
            start = _location(sentence, mention, {"from"})
            break
    tags = _one_life(events, [mention is not None for mention in mentions])
    return track_of(tags, [start, *destinations])


def _one_life(events: Sequence[Tag], is_mentioned: Sequence[bool]) -> list[Tag]:
    """Keep a creation only at the first mention, and a destruction only at the last."""
    mentioned = [step for step, is_here in enumerate(is_mentioned) if is_here]
    tags = [tag if tag is Tag.MOVE else Tag.EXIST for tag in events]
    if not mentioned:
        return tags
    first, last = mentioned[0], mentioned[-1]
    if events[first] is Tag.CREATE:
        tags[: first + 1] = [Tag.NOT_CREATED] * first + [Tag.CREATE]
    if events[last] is Tag.DESTROY:
        tags[last:] = [Tag.DESTROY] + [Tag.WAS_DESTROYED] * (len(tags) - last - 1)
    return tags


def _destination(sentence: Sentence, mention: Span) -> str | None:
    return _location(sentence, mention, TOWARDS) or _location(sentence, mention, WITHIN)


def _location(sentence: Sentence, mention: Span, cues: Collection[str]) -> str | None:
    """The first phrase that one of the prepositions introduces, other than the participant."""
    for phrase in sentence.phrases:
        start, end = phrase.span
        is_other = end <= mention.start or start >= mention.end
        is_infinitive = phrase.cue == "to" and not phrase.has_determiner
        arrives = cues is TOWARDS and word_stems(phrase.cue) & _ARRIVE
        if is_other and not is_infinitive and (phrase.cue in cues or arrives):
            return phrase.text
    return None
