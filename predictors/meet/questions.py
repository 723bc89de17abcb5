"""MeeT's two questions and their right answers, in our own words."""

from collections.abc import Iterator

from propara_eval import Document, LocationGrid
from propara_eval.tasks.location.grids import ABSENT, UNKNOWN, clean_location, states_of
from propara_eval.tasks.location.tags import Tag, tags_of
from propara_eval.tasks.words import aliases

from ..lifecycle import placed_states

# The options begin with different tokens, so one step of the decoder can score them all.
OPTIONS = {
    Tag.NOT_CREATED: "not yet",
    Tag.CREATE: "created",
    Tag.EXIST: "stays",
    Tag.MOVE: "moves",
    Tag.DESTROY: "destroyed",
    Tag.WAS_DESTROYED: "gone",
}
_NO_LOCATION = {ABSENT: "none", UNKNOWN: "unknown"}


def state_question(document: Document, entity: str, step: int) -> str:
    options = ", ".join(OPTIONS.values())
    return f"What happens to {_name(entity)} in step {step}? Options: {options}. {_text(document)}"


def location_question(document: Document, entity: str, state: int) -> str:
    when = f"after step {state}" if state else "before step 1"
    return f"Where is {_name(entity)} {when}? {_text(document)}"


def lessons(grid: LocationGrid, *, all_places: bool) -> Iterator[tuple[str, str]]:
    """Each question about the grid, with its answer."""
    for entity, track in zip(grid.document.entities, grid.tracks, strict=True):
        tags = tags_of(track)
        for step, tag in enumerate(tags, 1):
            yield state_question(grid.document, entity, step), OPTIONS[tag]
        new_location_states = placed_states(tags)
        for state, location in enumerate(states_of(track)):
            if all_places or state in new_location_states:
                answer = _NO_LOCATION.get(location, location)
                yield location_question(grid.document, entity, state), answer


def place_in(answer: str) -> str:
    """The location in an answer. "none" counts as unknown, since the tags decide existence."""
    location = clean_location(answer)
    return UNKNOWN if location in ("", ABSENT, *_NO_LOCATION.values()) else location


def _name(entity: str) -> str:
    return " or ".join(aliases(entity))


def _text(document: Document) -> str:
    return " ".join(f"step {step}: {text}" for step, text in enumerate(document.sentences, 1))
