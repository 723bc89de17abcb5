"""The kinds of row on the leaderboard: one word for each, with its meaning."""

from collections.abc import Iterable

from ..systems.names import REPLICA
from ..systems.system import System

REFERENCE = "reference"
LEAKED = "§"
_OF_ORIGIN = {"run": "our run", "added": "added", "published": "recomputed"}
_MEANINGS = {
    "recomputed": "Recomputed: our scoring of published predictions; the paper's may differ.",
    "quoted": "Quoted: published figures, which we can neither recompute nor test.",
    "our run": "Our run: made by a predictor of this package.",
    REPLICA: "Replica: our run of a reimplementation, which says little about the original.",
    "added": "Added: predictions that were made elsewhere, and entered here.",
    REFERENCE: "Reference: a floor or a ceiling, which is neither ranked nor tested.",
}


def kind_of(system: System) -> str:
    if system.is_reference:
        return REFERENCE
    return _OF_ORIGIN[system.records[0].origin] if system.seeds else "quoted"


def meanings_of(systems: Iterable[System]) -> str:
    kinds = {REFERENCE}
    for system in systems:
        kinds |= {kind_of(system), *([REPLICA] if system.label.startswith(REPLICA) else [])}
    return " ".join(meaning for kind, meaning in _MEANINGS.items() if kind in kinds)


def marked(name: str, system: System) -> str:
    return name + LEAKED if system.leak else name


def leak_notes(systems: Iterable[System]) -> list[str]:
    leaks = dict.fromkeys(filter(None, (system.leak for system in systems)))
    return [f"{LEAKED} {leak[0].upper()}{leak[1:]}." for leak in leaks]
