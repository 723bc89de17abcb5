"""The shell game: balls lie under cups, the cups change places, and a model says where each is."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Annotated

from annotated_types import Ge, Le

from propara_eval import Document
from propara_eval.plugin import (
    DataSet,
    Family,
    Generator,
    JsonLines,
    Labelled,
    Task,
    one_of,
    per_document,
    prompting_from,
    ratio,
)

PLACES = ("left", "middle", "right")
BALLS = ("red ball", "blue ball")


@dataclass(frozen=True, kw_only=True)
class Games(Generator):
    task = "shells"

    swaps: Annotated[int, "The swaps in each game.", Ge(1), Le(100)] = 5

    def draw(self, id: str, random: Random) -> Labelled:
        places = dict(zip(BALLS, random.sample(PLACES, len(BALLS)), strict=True))
        opening = (f"The {ball} is under the {place} cup." for ball, place in places.items())
        sentences, by_step = [" ".join(opening)], [places]
        for _ in range(self.swaps):
            one, other = random.sample(PLACES, 2)
            sentences.append(f"The {one} cup and the {other} cup change places.")
            swap = {one: other, other: one}
            by_step.append({ball: swap.get(place, place) for ball, place in by_step[-1].items()})
        tracks = tuple(tuple(places[ball] for places in by_step) for ball in BALLS)
        return Labelled(Document(id, tuple(sentences), BALLS), tracks)


def count(gold: Labelled, predicted: Labelled) -> tuple[int, int]:
    """One game's right answers, and all its answers. The first step only sets the scene."""
    verdicts = [
        truth == guess
        for truths, guesses in zip(gold.tracks, predicted.tracks, strict=True)
        for truth, guess in zip(truths[1:], guesses[1:], strict=True)
    ]
    return sum(verdicts), len(verdicts)


def accuracy(totals: Sequence[float]) -> dict[str, float]:
    right, answers = totals
    return {"accuracy": 100 * ratio(right, answers)}


FILES = JsonLines("shells", labels_key="cups")

TASK = Task(
    name="shells",
    formats=FILES.formats,
    reader=FILES.reader,
    families=[
        Family(
            name="shells",
            title="places of balls",
            count=per_document(count),
            formulas=accuracy,
            columns=["accuracy"],
        )
    ],
    datasets=[DataSet.generated("shells", Games(), credit="Generated; Apache-2.0.")],
    prompting=prompting_from(Path(__file__).with_name("prompts"), cup=one_of(lambda _: PLACES)),
)


class NeverMoves:
    """Each ball stays where it was put."""

    tasks = ("shells",)

    def predict(self, documents: Sequence[Document]) -> Iterator[list[list[str]]]:
        for document in documents:
            places = re.findall(r"under the (\w+) cup", document.sentences[0])
            yield [[place] * document.steps for place in places]
