"""Faults that are certain, because the labels alone prove them and the text is not needed."""

from collections.abc import Iterator
from itertools import combinations, pairwise

from propara_eval.core.documents import fold
from propara_eval.core.errors import listing, quote
from propara_eval.tasks.words import aliases

from ..grids import CREATE, DESTROY, LocationGrid, Track
from .schema import BROKEN_CHAIN, CASE_ONLY, DUPLICATE_NAME, OVERLAP, RECREATED, Check, Finding


def find_faults(grid: LocationGrid) -> Iterator[Finding]:
    yield from _clashing_names(grid)
    for position, track in enumerate(grid.tracks):
        for check, step, evidence in (*_broken_chains(track), *_first_recreation(track)):
            yield Finding(check, grid.document.id, step, position, evidence)


def shared_aliases(first: str, second: str) -> set[str]:
    return set(aliases(fold(first))) & set(aliases(fold(second))) - {""}


def _clashing_names(grid: LocationGrid) -> Iterator[Finding]:
    for (earlier, first), (later, second) in combinations(enumerate(grid.document.entities), 2):
        if first == second:
            check, evidence = DUPLICATE_NAME, f"participant {earlier + 1} has this name too"
        elif first.casefold() == second.casefold():
            check, evidence = CASE_ONLY, f"{quote(first)} is listed too"
        elif shared := shared_aliases(first, second):
            names = listing(map(quote, sorted(shared)))
            check, evidence = OVERLAP, f"{names} also names {quote(first)}"
        else:
            continue
        yield Finding(check, grid.document.id, None, later, evidence)


def _broken_chains(track: Track) -> Iterator[tuple[Check, int, str]]:
    for step, (previous, change) in enumerate(pairwise(track), 2):
        if previous.after != change.before:
            ends, starts = quote(previous.after), quote(change.before)
            yield BROKEN_CHAIN, step, f"step {step - 1} ends at {ends}, and this starts at {starts}"


def _first_recreation(track: Track) -> Iterator[tuple[Check, int, str]]:
    actions = [change.action for change in track]
    if DESTROY not in actions:
        return
    destroyed = actions.index(DESTROY) + 1
    if CREATE in actions[destroyed:]:
        created = actions.index(CREATE, destroyed) + 1
        yield RECREATED, created, f"destroyed in step {destroyed}, and created in step {created}"
