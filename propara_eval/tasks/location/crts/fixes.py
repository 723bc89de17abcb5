"""Mechanical fixes for the faults that `faults` finds. They never change the text."""

from collections.abc import Iterator, Sequence

from propara_eval.core.documents import fold
from propara_eval.tasks.words import aliases

from ..grids import LocationGrid
from .edits import Correction, Edit, address_of, apply_edit
from .faults import find_faults
from .schema import BROKEN_CHAIN, RECREATED, Finding


def mechanical_fixes(grid: LocationGrid) -> Iterator[Correction]:
    while fault := next(find_faults(grid), None):
        reason, edit = _fix(grid, fault)
        grid = apply_edit(grid, edit)
        yield Correction(grid.document.id, fault.check.type, reason, (edit,))


def _fix(grid: LocationGrid, fault: Finding) -> tuple[str, Edit]:
    assert fault.position is not None
    position, names = fault.position, grid.document.entities
    name, address, track = names[position], address_of(grid, position), grid.tracks[position]
    if fault.check is RECREATED:
        edit = Edit("split", str(fault.step), address, _unused_name(name, "new", names))
        return "What appears after the destruction is another referent.", edit
    if fault.check is BROKEN_CHAIN:
        # Any `set` rebuilds the track from its states, so each step starts where the last ended.
        edit = Edit("set", "0", address, track[0].before)
        return "Each step starts where the one before ended.", edit
    taken = {alias for other in names[:position] for alias in aliases(fold(other))}
    if unshared := [alias for alias in aliases(name) if alias and fold(alias) not in taken]:
        edit = Edit("rename", "", address, "; ".join(unshared))
        if edit.value not in names:
            return "A shared alias stays with the first to bear it.", edit
    if any(fold(names[i]) == fold(name) and grid.tracks[i] == track for i in range(position)):
        return "One referent is listed twice.", Edit("remove", "", address)
    edit = Edit("rename", "", address, _unused_name(name, "second", names))
    return "Two referents bear one name.", edit


def _unused_name(name: str, word: str, names: Sequence[str]) -> str:
    """Make a name that no participant has: `new ice`, or else `new ice 2` and so on."""
    taken = {alias for other in names for alias in aliases(fold(other))}
    prefixed = [f"{word} {alias}" for alias in aliases(name) if alias] or [f"{word} participant"]
    new_aliases, number = prefixed, 1
    while not taken.isdisjoint(map(fold, new_aliases)):
        number += 1
        new_aliases = [f"{alias} {number}" for alias in prefixed]
    return "; ".join(new_aliases)
