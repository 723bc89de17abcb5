"""Tracking participants through a user's own text."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

from ..core.console import notify
from ..core.documents import Document
from ..core.errors import InputError, counted, quote
from ..core.gold import Gold
from ..core.keywords import with_keywords
from ..data.installed import DEFAULT_GOLD
from ..runs.plan import load_training
from ..runs.predicting import predict_into, usage_of
from ..runs.protocol import Context, Learns, Predictor, Restores, StoresSettings
from ..runs.registry import find_predictor
from ..tasks.location.grids import UNKNOWN, LocationGrid, track_from_states

_AFTER_STOP = re.compile(r"""(?:(?<=[.!?])|(?<=[.!?]["”')]))\s+""")
# A full stop after a list's number or a common abbreviation does not end the sentence.
_FALSE_STOP = re.compile(r"(?:^(?:step )?\d+|\b(?:e\.g|i\.e|vs|approx|dr|mrs?|ms|st))\.$", re.I)
_FINAL_STOP = re.compile(r"""[.!?]["”')]?$""")
_LIST_ITEM = re.compile(r"(?:[-*•]|(?:step )?\d+[.):])\s", re.I)


def load_tracker(
    checkpoint: str | os.PathLike[str] | None = None,
    predictor: str = "tracker",
    settings: Mapping[str, object] | None = None,
    *,
    train: str = DEFAULT_GOLD,
) -> Callable[[str | Sequence[str], Sequence[str]], LocationGrid]:
    """Get a predictor ready to track participants through your own text.

    Args:
        checkpoint: The folder that `propara-eval train` wrote, if the predictor has weights.
        predictor: The name of any predictor of locations.
        settings: Its settings, as `--set` gives them.
        train: The data set to learn from now, for a predictor that learns but has no checkpoint.

    Returns:
        A function from a paragraph and its participants' names to their grid. A paragraph is a
        list of steps, or a text with one step on each line. Any other is split into sentences.

    >>> track = load_tracker("runs/tracker")
    >>> grid = track("Snow falls on a hill. The snow melts.", ["snow"])
    >>> grid.document.sentences, len(grid.tracks)
    (('Snow falls on a hill.', 'The snow melts.'), 1)
    """
    kind, given = find_predictor(predictor), dict(settings or {})
    if "location" not in kind.tasks:
        raise InputError(
            f"{predictor} predicts no locations. `propara-eval predictors` lists others."
        )
    if checkpoint is not None:
        if "checkpoint" not in kind.settings:
            raise InputError(f"{predictor} has no weights. Leave out --checkpoint.")
        given["checkpoint"] = checkpoint
    if issubclass(kind.factory, StoresSettings) and "checkpoint" not in given:
        raise InputError(
            f"{predictor} needs its weights. Give the --checkpoint that `train` wrote, or "
            "choose another --predictor, such as rules."
        )
    values = kind.resolve(given)
    learns_now = kind.learns(values) and not issubclass(kind.factory, Restores)
    training = load_training(train) if learns_now else None
    if training and training.train.task != "location":
        raise InputError(f"{train} has no locations to learn from. Choose another --train.")
    model = kind.build(values, Context("location", training.train.families if training else ()))
    if isinstance(model, Restores):
        model.restore("location")
    elif training and isinstance(model, Learns):
        model.fit(training.train, training.dev)
    return partial(with_keywords(_track, keywords_of=load_tracker), predictor, model)


def document_of(paragraph: str | Sequence[str], participants: Sequence[str]) -> Document:
    if isinstance(paragraph, str):
        paragraph = _steps_of([line.strip() for line in paragraph.splitlines() if line.strip()])
    names = [participants] if isinstance(participants, str) else participants
    steps = tuple(" ".join(step.split()) for step in paragraph)
    entities = tuple(" ".join(name.split()) for name in names)
    if not (steps and all(steps)):
        raise InputError("The paragraph is empty, or has an empty step. Give each step's sentence.")
    if not (entities and all(entities)):
        raise InputError("A participant has no name, or there is none. Name each thing to track.")
    return Document("1", steps, entities)


def _steps_of(lines: list[str]) -> list[str]:
    """A step is a line, unless there is only one or the lines break within sentences."""
    sentences = _sentences(" ".join(lines))
    if len(lines) == 1:
        return sentences
    breaks = [pair for pair in pairwise(lines) if not _ends_a_sentence(pair[0])]
    has_stops = any(map(_ends_a_sentence, sentences))
    if not (breaks and has_stops) or all(map(_LIST_ITEM.match, lines)):
        return lines
    # Where sentences start with capitals, a line that starts without one goes on with the last.
    if not lines[0][0].islower() and any(following[0].islower() for _, following in breaks):
        notify(f"The text is wrapped, so it is read as {counted(len(sentences), 'sentence')}.")
        return sentences
    raise InputError(
        f"The line {quote(breaks[0][0])} has no full stop, so its step may go on in the next. "
        "End each step's line with a full stop, or put the whole paragraph on one line."
    )


def _ends_a_sentence(text: str) -> bool:
    return bool(_FINAL_STOP.search(text)) and not _FALSE_STOP.search(text)


def _sentences(line: str) -> list[str]:
    sentences: list[str] = []
    for piece in _AFTER_STOP.split(line.strip()):
        if sentences and _FALSE_STOP.search(sentences[-1]):
            sentences[-1] += f" {piece}"
        else:
            sentences.append(piece)
    return sentences


def _track(
    name: str, model: Predictor, paragraph: str | Sequence[str], participants: Sequence[str]
) -> LocationGrid:
    document = document_of(paragraph, participants)
    blank = track_from_states([UNKNOWN] * (document.steps + 1))
    unlabelled = LocationGrid(document, (blank,) * len(document.entities))
    grids: list[Any] = []
    predict_into(
        grids, name, model, Gold("your text", None, "location", (unlabelled,), has_labels=False)
    )
    if unanswered := usage_of(model).get("unanswered_cells"):
        notify(f"{counted(unanswered, 'cell')} got no usable reply, and so no event.")
    grid: LocationGrid = grids[0]
    return grid
