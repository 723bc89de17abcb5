"""The data set `processes`: model-written and model-labelled paragraphs in ProPara's style.

In its files, a paragraph is a line `# topic`, its numbered steps, and a line for each participant.
That line has the participant's state before step 1, and after each step.
"""

import re
from pathlib import Path
from typing import NamedTuple

from propara_eval.core.documents import Document
from propara_eval.core.errors import InputError
from propara_eval.core.gold import Gold
from propara_eval.data.task import DataSet

from ..grids import ABSENT, LocationGrid, track_from_states


class Paragraph(NamedTuple):
    topic: str
    grid: LocationGrid
    # As it stands in its file.
    text: str


def files() -> list[Path]:
    return sorted(Path(__file__).parent.glob("*.txt"))


def read_paragraphs(path: Path) -> list[Paragraph]:
    blocks = path.read_text("utf-8").strip().split("\n\n")
    return [_paragraph(block, f"{path.stem}-{number}") for number, block in enumerate(blocks, 1)]


def _paragraph(text: str, id: str) -> Paragraph:
    topic, *lines = text.splitlines()
    sentences: list[str] = []
    states: dict[str, list[str]] = {}
    for line in lines:
        step = re.fullmatch(rf"{len(sentences) + 1}\. (\S.*)", line)
        participant = re.fullmatch(r"\* (\S.*?) = (.+)", line)
        if step and not states:
            sentences.append(step[1])
        elif participant and participant[1] not in states:
            states[participant[1]] = [state.strip() for state in participant[2].split("|")]
        else:
            raise InputError(f"{id}: {line!r} is neither the next step nor a new participant.")
    if not (topic.startswith("# ") and sentences and states):
        raise InputError(f"{id}: give a line `# topic`, the steps, and then the participants.")
    for name, own in states.items():
        if len(own) != len(sentences) + 1 or not all(own) or set(own) == {ABSENT}:
            raise InputError(
                f"{id}: {name!r} needs {len(sentences) + 1} states, not all of them -."
            )
    document = Document(id, tuple(sentences), tuple(states))
    grid = LocationGrid(document, tuple(map(track_from_states, states.values())))
    return Paragraph(topic.removeprefix("# "), grid, text)


def _read(split: str) -> Gold:
    paragraphs = [paragraph for path in files() for paragraph in read_paragraphs(path)]
    topics = {paragraph.grid.document.id: paragraph.topic for paragraph in paragraphs}
    grids = tuple(paragraph.grid for paragraph in paragraphs)
    return Gold("processes", split, "location", grids, prompts=topics)


PROCESSES = DataSet(
    name="processes",
    task="location",
    sizes={"train": 2016},
    credit="Made for this project; Apache-2.0.",
    read=_read,
    caveat="Its paragraphs are model-written and model-labelled; no person has checked them. "
    "Their writers saw part of ProPara's train and dev, which may flatter scores on those.",
)
