"""Two questions for each participant and step: what happens to it, and where it then is."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache
from operator import ne
from typing import Any

from propara_eval.questions.chat import Reply
from propara_eval.questions.kinds import UNUSABLE, GridRows, Kind, Prompting, Question, commonest
from propara_eval.questions.templates import TemplateSet

from .grids import (
    ABSENT,
    UNKNOWN,
    LocationGrid,
    Track,
    clean_location,
    mark_meant_by,
    states_of,
    track_from_states,
)
from .metrics.document import normal_form
from .plain_prompting import in_lines
from .replies import PREPOSITIONS, read_location, read_state
from .tags import Tag, decode, tags_of

TEMPLATES = TemplateSet("grids")
_RECIPE_TEMPLATES = TemplateSet(
    "recipe-locations",
    system="recipe-system",
    grid_system="recipe-grid-system",
    base=TEMPLATES,
)
_MARKS_AS_WORDS = {ABSENT: "not_exist", UNKNOWN: "unknown"}

# In a vote, a tie goes to the answer that claims least.
_STATE_ORDER = (Tag.EXIST, Tag.NOT_CREATED, Tag.WAS_DESTROYED, Tag.MOVE, Tag.CREATE, Tag.DESTROY)
_PHRASE = "a phrase"
_FUNCTION_WORDS = {"a", "an", "the", "and", "or", "of", "in", "into", "on", "at", "to", "from"}

# The words of the reasoning that is made from a gold track.
_OPENINGS = {ABSENT: "does not exist yet", UNKNOWN: "exists in an unknown place"}
_STEPS = {
    Tag.NOT_CREATED: "does not create it yet",
    Tag.CREATE: "creates it in {}",
    Tag.EXIST: "leaves it in {}",
    Tag.MOVE: "moves it to {}",
    Tag.DESTROY: "destroys it",
    Tag.WAS_DESTROYED: "comes after its destruction",
}

# For finding a location's head noun.
_NEXT_PHRASE = re.compile(rf"\b(?:{'|'.join(PREPOSITIONS)}|next to|containing|holding) ")
# What may follow the noun, as in "sheet lined with paper", "bowl, large" and "bowl 2".
_TRAILING = re.compile(r"\w{3,}ed|set|large|medium|small|\d+")
_PARTS = ("bottom", "middle", "center", "centre", "side", "sides", "edge")


def vote_state(states: Sequence[Tag], counts: Counter[str]) -> Tag:
    return commonest(states, counts, _STATE_ORDER)


def vote_place(places: Sequence[str], counts: Counter[str]) -> str:
    """Vote between a phrase, unknown and absent; then keep the words that all phrases share."""
    kinds = [place if place in (ABSENT, UNKNOWN) else _PHRASE for place in places]
    if (kind := commonest(kinds, counts, (_PHRASE, UNKNOWN, ABSENT))) != _PHRASE:
        return kind
    phrases = Counter(place for place in places if place not in (ABSENT, UNKNOWN))
    ranked = sorted(phrases, key=lambda phrase: (-phrases[phrase], phrase))
    if len(ranked) == 1:
        return ranked[0]
    shared = common_subsequence([phrase.split() for phrase in ranked])
    if {word.casefold() for word in shared} <= _FUNCTION_WORDS:
        counts["no_common_words"] += 1
        return ranked[0]
    return clean_location(" ".join(shared))


def common_subsequence(phrases: Sequence[Sequence[str]]) -> tuple[str, ...]:
    """The longest one, ignoring letter case, as the first phrase spells it."""
    folded = [[word.casefold() for word in phrase] for phrase in phrases]

    @cache
    def longest(starts: tuple[int, ...]) -> tuple[str, ...]:
        options: list[tuple[str, ...]] = [()]
        for word in folded[0][starts[0] :]:
            if all(word in words[start:] for words, start in zip(folded, starts, strict=True)):
                found = [words.index(word, s) for words, s in zip(folded, starts, strict=True)]
                options.append((phrases[0][found[0]], *longest(tuple(i + 1 for i in found))))
        return max(options, key=len)

    return longest((0,) * len(phrases))


def location_reasoning(entity: str, track: Track) -> str:
    """Reasoning for a model to learn from: the start, each earlier event, and the last step."""
    start = track[0].before
    told = [f"At first, <{entity}> {_OPENINGS.get(start, f'is in {start}')}."]
    for step, (tag, change) in enumerate(zip(tags_of(track), track, strict=True), 1):
        if tag in (Tag.CREATE, Tag.MOVE, Tag.DESTROY) or step == len(track):
            place = "an unknown place" if change.after == UNKNOWN else change.after
            told.append(f"Step [{step}] {_STEPS[tag].format(place)}.")
    return " ".join(told)


def as_one_word(location: str) -> str | None:
    """A location as recipes are labelled: its head noun, in the singular.

    >>> as_one_word("bottom of the large bowls"), as_one_word("bowl and pan")
    ('bowl', None)
    """
    if location in (ABSENT, UNKNOWN):
        return location
    for phrase in _NEXT_PHRASE.split(location):
        words = phrase.replace(",", " ").split()
        while len(words) > 1 and _TRAILING.fullmatch(words[-1]):
            words.pop()
        if {"and", "or"} & set(words):
            return None
        if words and (words[-1] not in _PARTS or phrase == location):
            return re.sub(r"(?<=ss|sh|ch)es$|(?<=[^su])s$", "", words[-1])
    return None


def _right_state(question: Question, grid: LocationGrid) -> Tag:
    return tags_of(grid.tracks[question.position])[question.step - 1]


def _right_location(question: Question, grid: LocationGrid) -> str:
    return grid.tracks[question.position][question.step - 1].after


def _reasoning(question: Question, grid: LocationGrid) -> str:
    """It never looks past the step asked about."""
    return location_reasoning(question.entity, grid.tracks[question.position][: question.step])


def _track_of_answers(answers: Mapping[str, Sequence[Any]], counts: Counter[str]) -> Track:
    # No question asks for the location before step 1.
    return _decoded(answers["state"], [None, *answers["location"]], counts)


def _track_of_locations(cells: Sequence[str | None], counts: Counter[str]) -> Track:
    """An unanswered cell claims no event, so it is as the one before, or else the first answer."""
    locations = [next(filter(None, cells), UNUSABLE)]
    for cell in cells[1:]:
        locations.append(cell or locations[-1])
    return _decoded(tags_of(track_from_states(locations)), locations, counts)


def _decoded(
    states: Sequence[Tag | None], locations: Sequence[str | None], counts: Counter[str]
) -> Track:
    # A word such as "nan" names no place, and `score` would take it for a misspelt mark.
    track = decode(states, [None if mark_meant_by(each or "") else each for each in locations])
    counts["repaired_states"] += sum(
        state not in (None, tag) for state, tag in zip(states, tags_of(track), strict=True)
    )
    counts["repaired_locations"] += sum(map(ne, locations[1:], states_of(track)[1:]))
    counts["dropped_events"] += track.dropped
    return tuple(track)


def _read_one_word(reply: Reply, question: Question, reasoning: bool) -> str | None:
    location = read_location(reply, question, reasoning)
    return as_one_word(location) if isinstance(location, str) else None


_PROCESSES = Prompting(
    templates=TEMPLATES,
    kinds={
        "state": Kind(
            read=read_state,
            vote=vote_state,
            right_answer=_right_state,
            no_answer=None,
            as_written=lambda tag: tag.name,
            schema={"type": "string", "enum": list(Tag.__members__)},
            as_json=lambda tag: tag.name,
        ),
        "location": Kind(
            read=read_location,
            vote=vote_place,
            right_answer=_right_location,
            as_written=lambda location: _MARKS_AS_WORDS.get(location, location),
            as_scored=normal_form,
            dull_answers=tuple(_MARKS_AS_WORDS.values()),
        ),
    },
    track_of=_track_of_answers,
    reasoning=_reasoning,
    grid_rows=GridRows(
        kind="location",
        schema={"type": "string"},
        extra_cells=1,
        cells_of=states_of,
        as_json=str,
        track_of=_track_of_locations,
    ),
)
_ONE_WORD = _PROCESSES.kinds["location"]._replace(read=_read_one_word)
_RECIPES = _PROCESSES._replace(
    templates=_RECIPE_TEMPLATES, kinds={**_PROCESSES.kinds, "location": _ONE_WORD}
)
PROMPTING = _PROCESSES._replace(
    plain=in_lines(_PROCESSES, has_label_set=False),
    variants={"ingredients": _RECIPES._replace(plain=in_lines(_RECIPES, has_label_set=True))},
)
