"""CGLI's inputs, network and decoding."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import torch
from torch import Tensor, nn

from propara_eval import Document, Gold
from propara_eval.tasks.location.grids import ABSENT, UNKNOWN, Track, states_of
from propara_eval.tasks.location.tags import Tag, track_of

from ..finetuning.base import FineTuned
from ..finetuning.checkpoint import Checkpoint
from ..finetuning.heads import Crf, best_places, columns_of, gold_path
from ..finetuning.network import Network, location_grids, location_tracks
from ..finetuning.passages import Passage
from ..finetuning.questions import Question, Questioner, Reading


class Time(IntEnum):
    """Marks a passage token as before, in or after the current step. Question tokens get 0."""

    PAST = 1
    CURRENT = 2
    FUTURE = 3


def _time_of(step: int, now: int) -> int:
    if step == now:
        return Time.CURRENT.value
    return Time.PAST.value if step < now else Time.FUTURE.value


@dataclass
class Example:
    """One participant."""

    passage: Passage
    question: Question
    gold: Track = ()

    def __len__(self) -> int:
        return len(self.question.ids) * (len(self.passage.steps) + 1)

    def inputs(self) -> list[tuple[Question, list[int]]]:
        """An input for each state, from state 0, at which the whole paragraph is in the future."""
        steps = [number for number, tokens in enumerate(self.passage.steps, 1) for _ in tokens]
        return [
            (self.question, [_time_of(step, now) for step in steps])
            for now in range(len(self.passage.steps) + 1)
        ]


class CgliNetwork(Network[list[Example]]):
    def __init__(self, settings: FineTuned, bfloat16: bool) -> None:
        questioner = Questioner(settings, max(Time) + 1, bfloat16)
        super().__init__(settings.model, questioner.context)
        self.questioner, self.crf, size = questioner, Crf(), questioner.size
        self.classify = nn.Sequential(
            nn.Linear(2 * size, size), nn.Tanh(), nn.Linear(size, len(Tag))
        )

    def forward(self, examples: Sequence[Example]) -> Tensor:
        """The mean action loss per step, plus the mean location loss per state."""
        losses = []
        for example in examples:
            potentials, location_scores = self.read(example)
            loss = self.crf.loss(potentials, gold_path(example.gold)) / len(potentials)
            for row, state in zip(location_scores, states_of(example.gold), strict=True):
                location = UNKNOWN if state == ABSENT else state
                if columns := columns_of(location, example.passage.spans):
                    loss = loss - row[columns].logsumexp(0) / len(location_scores)
            losses.append(loss)
        return torch.stack(losses).mean()

    def read(self, example: Example) -> tuple[Tensor, Tensor]:
        """Each step's tag potentials, and each state's log-probabilities of spans and no answer."""
        readings: list[Reading] = self.questioner(example.inputs())
        states = torch.stack([reading.states[0] for reading in readings])
        starts = torch.stack([reading.starts for reading in readings])
        ends = torch.stack([reading.ends for reading in readings])
        # As in SQuAD 2.0, the input's first token stands for no answer.
        first = [*(span.first_token + 1 for span in example.passage.spans), 0]
        last = [*(span.last_token + 1 for span in example.passage.spans), 0]
        potentials = self.classify(torch.cat([states[:-1], states[1:]], 1))
        return potentials, (starts[:, first] + ends[:, last]).log_softmax(1)

    def pretrained_model(self) -> Any:
        return self.questioner.model

    def encode(self, document: Document) -> list[Example]:
        passage = Passage.read(document, self.questioner.tokenizer)
        questions = [self.questioner.question(entity, passage) for entity in document.entities]
        self.refuse_if_long(document, max(len(question.ids) for question in questions))
        return [Example(passage, question) for question in questions]

    def examples(self, train: Gold) -> list[Example]:
        return [
            Example(example.passage, example.question, track)
            for grid in location_grids(train)
            for example, track in zip(self.encode(grid.document), grid.tracks, strict=True)
        ]

    def slow_parameters(self) -> list[nn.Parameter]:
        # At the higher learning rate of new weights, this wide layer could saturate its tanh.
        return [*super().slow_parameters(), *self.classify[0].parameters()]

    def start_from(self, train: Gold, checkpoint: Checkpoint) -> None:
        self.crf.count(location_tracks(train))

    @torch.no_grad()
    def decode(self, encoded: list[Example]) -> list[Track]:
        tracks = []
        for example in encoded:
            potentials, location_scores = self.read(example)
            tags = self.crf.best_path(potentials)
            locations = best_places(location_scores, example.passage.spans, tags)
            tracks.append(track_of(tags, locations))
        return tracks
