"""Small paragraphs and files, written for these tests."""

from helpers import write_grids

from propara_eval.core.documents import Document
from propara_eval.tasks.location.grids import LocationGrid, states_of, track_from_states


def paragraph(text, *participants, id="1"):
    """`text` has | between steps; a participant is `name: state, state, ...`."""
    names, states = zip(*(participant.split(": ") for participant in participants), strict=True)
    tracks = tuple(track_from_states(own.split(", ")) for own in states)
    return LocationGrid(Document(id, tuple(text.split(" | ")), names), tracks)


def participants_of(grid):
    named = zip(grid.document.entities, grid.tracks, strict=True)
    return [f"{name}: {', '.join(states_of(track))}" for name, track in named]


def save(path, *grids, format="grids"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(write_grids(grids, format), encoding="utf-8")
    return path


POND = paragraph(
    "Ice lies on the pond. | The ice melts, and the water runs to a ditch. | Ice forms there.",
    "ice: pond, pond, -, ditch",
    "water: -, -, ditch, -",
)
KILN = paragraph("Clay goes into a kiln. | It hardens.", "clay: ?, kiln, kiln", id="2")
