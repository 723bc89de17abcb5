"""The tracker's network: tag potentials for each step, and locations before and after the step."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import islice
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu

from propara_eval import Document, Gold, score
from propara_eval.data.catalog import conventions_of
from propara_eval.tasks.location.grids import Track
from propara_eval.tasks.location.tags import Tag

from ..finetuning.base import FineTuned
from ..finetuning.checkpoint import Checkpoint
from ..finetuning.heads import Crf, gold_path
from ..finetuning.network import (
    Network,
    headline_score,
    location_grids,
    location_tracks,
    sentence_score,
)
from ..finetuning.passages import LONGEST_SPAN, Passage
from ..finetuning.questions import Question, Questioner, Reading
from .decoding import Beliefs, Decoder, likeliest_changes
from .places import CHANGE_THRESHOLD, Places, commonest_locations

_WIDTH = 256
_KEY_SIZE = 128
_DROPOUT = 0.1
# The distance from a step to a span, in steps, is clipped to this.
_REACH = 3
_LOCATION_WEIGHT = 0.5
_ANSWER_WEIGHT = 0.5


class Mark(IntEnum):
    TEXT = 0
    OTHER_PARTICIPANT = 1
    PARTIAL_MENTION = 2
    MENTION = 3


@dataclass
class Example:
    """A whole paragraph, with an input for each participant."""

    passage: Passage
    places: Places
    inputs: list[tuple[Question, list[int]]]
    gold: tuple[Track, ...] = ()

    def __len__(self) -> int:
        """The length to which its inputs are padded."""
        return max(len(question.ids) for question, _ in self.inputs)


class StepReader(nn.Module):
    """One vector for each participant and step."""

    def __init__(self, size: int, joint: bool) -> None:
        super().__init__()
        self.salience = nn.Linear(size, 1)
        self.project = nn.Linear(4 * size, _WIDTH)
        self.position = nn.Linear(6, _WIDTH)
        self.along = nn.LSTM(_WIDTH, _WIDTH // 2, batch_first=True, bidirectional=True)
        self.offer = nn.Linear(_WIDTH, _WIDTH) if joint else None
        self.mix = nn.Linear(2 * _WIDTH, _WIDTH)
        self.norm, self.dropout = nn.LayerNorm(_WIDTH), nn.Dropout(_DROPOUT)

    def forward(self, summary: Tensor, tokens: Tensor, marks: Tensor, in_step: Tensor) -> Tensor:
        """Pool each step's tokens, then mix in the other steps and the other participants.

        `summary` has each participant's first-token state. `in_step` masks each step's tokens.
        """
        is_mention = in_step & (marks >= Mark.PARTIAL_MENTION)[:, None]
        salience = self.salience(tokens).transpose(1, 2).masked_fill(~in_step, -1e4).softmax(2)
        pools = [
            _mean_weights(in_step) @ tokens,
            _mean_weights(is_mention) @ tokens,
            salience @ tokens,
        ]
        pooled = torch.cat([summary[:, None].expand_as(pools[0]), *pools], 2)
        is_named = (in_step & (marks == Mark.MENTION)[:, None]).any(2)
        steps = self.project(self.dropout(pooled)) + self.position(_position(is_mention, is_named))
        steps = self.norm(steps)
        steps = steps + self.along(steps)[0]
        others = torch.zeros_like(steps)
        if self.offer is not None:
            is_other = 1 - torch.eye(len(steps), device=steps.device)
            others = (is_other[..., None, None] * self.offer(steps).relu()).amax(1)
        mixed: Tensor = self.dropout(steps + gelu(self.mix(torch.cat([steps, others], 2))))
        return mixed


class Pointer(nn.Module):
    """Where a participant is just before a step's event, and just after it."""

    def __init__(self, size: int, known: int) -> None:
        """It scores spans of the text, and up to `known` locations that the text may lack."""
        super().__init__()
        self.keys = nn.Linear(size, 2 * _KEY_SIZE)
        self.lengths = nn.Parameter(torch.zeros(LONGEST_SPAN, _KEY_SIZE))
        self.distances = nn.Parameter(torch.zeros(2, 2 * _REACH + 1, _KEY_SIZE))
        # For each side: a query, a score for each distance, and one for unknown.
        self.sizes = [_KEY_SIZE, 2 * _REACH + 1, 1]
        self.ask = nn.Linear(_WIDTH, 2 * sum(self.sizes))
        self.recall = nn.Linear(_WIDTH, 2 * known) if known else None
        self.dropout = nn.Dropout(_DROPOUT)

    def forward(self, steps: Tensor, reading: Reading, places: Places) -> Tensor:
        """Probabilities, by participant, step, side and location."""
        table = [
            (span.step, span.word_count, span.first_token, span.last_token, location)
            for span, location in zip(places.spans, places.location_of_span, strict=True)
        ]
        columns = torch.tensor(table, dtype=torch.long, device=steps.device).view(-1, 5)
        step, words, first, last, location = columns.T
        first_keys, last_keys = self.keys(self.dropout(reading.states)).chunk(2, 2)
        # A reading has one token before the passage, which shifts the passage's tokens by 1.
        keys = gelu(first_keys[:, first + 1] + last_keys[:, last + 1] + self.lengths[words - 1])
        asked = self.ask(steps).unflatten(2, (2, -1))
        query, by_distance, unknown = torch.split(asked, self.sizes, 3)
        now = torch.arange(steps.shape[1], device=steps.device)
        distance = (step - now[:, None]).clamp(-_REACH, _REACH) + _REACH
        is_at_distance = torch.eye(2 * _REACH + 1, device=steps.device)[distance]
        # e: participant, t: step, b: side, s: span, d: distance, k: key
        scores = torch.einsum("etbk,esk->etbs", query, keys) / math.sqrt(_KEY_SIZE)
        scores += torch.einsum("etbd,tsd->etbs", by_distance, is_at_distance)
        distance_fit = torch.einsum("bdk,esk->ebsd", self.distances, keys)
        scores += torch.einsum("ebsd,tsd->etbs", distance_fit, is_at_distance)
        answers = (reading.starts[:, first + 1] + reading.ends[:, last + 1]).log_softmax(1)
        scores += _ANSWER_WEIGHT * answers[:, None, None]
        unwritten = unknown
        if self.recall is not None:
            known = self.recall(steps).unflatten(2, (2, -1))[..., : places.known]
            unwritten = torch.cat([unknown, known], 3)
        chances = torch.cat([unwritten, scores], 3).softmax(3)
        totals = chances.new_zeros(*chances.shape[:3], len(places.texts))
        # Chances of the same location add up. Both tensors begin with unknown and the known ones.
        leading = torch.arange(1 + places.known, device=steps.device)
        return totals.index_add(3, torch.cat([leading, location]), chances)


class TrackerNetwork(Network[Example]):
    def __init__(
        self,
        settings: FineTuned,
        bfloat16: bool,
        mentions: bool,
        joint: bool,
        known_locations: int,
        averaging: float,
    ) -> None:
        questioner = Questioner(settings, len(Mark), bfloat16)
        super().__init__(settings.model, questioner.context)
        self.mentions, self.known_locations, self.averaging = mentions, known_locations, averaging
        # The commonest locations of the training data, which the text need not contain.
        self.known: list[str] = []
        self.questioner, self.crf = questioner, Crf()
        self.reader = StepReader(questioner.size, joint)
        self.pointer = Pointer(questioner.size, known_locations)
        self.classify = nn.Linear(_WIDTH, len(Tag))

    def pretrained_model(self) -> Any:
        return self.questioner.model

    def start_from(self, train: Gold, checkpoint: Checkpoint) -> None:
        self.known = commonest_locations(location_tracks(train), self.known_locations)
        checkpoint.vocabulary, checkpoint.families = self.known, list(train.families)

    def restore(self, checkpoint: Checkpoint) -> None:
        self.known = checkpoint.vocabulary
        super().restore(checkpoint)

    def encode(self, document: Document) -> Example:
        passage = Passage.read(document, self.questioner.tokenizer)
        questions = [self.questioner.question(entity, passage) for entity in document.entities]
        inputs = list(zip(questions, self._marks(passage), strict=True))
        example = Example(passage, Places.read(passage, self.known), inputs)
        self.refuse_if_long(document, len(example))
        return example

    def examples(self, train: Gold) -> list[Example]:
        return [replace(self.encode(g.document), gold=g.tracks) for g in location_grids(train)]

    def forward(self, examples: Sequence[Example]) -> Tensor:
        losses = [
            self._loss(example.places, potentials, pointers, gold)
            for example, outputs in zip(examples, self.read(examples), strict=True)
            for potentials, pointers, gold in zip(*outputs, example.gold, strict=True)
        ]
        return torch.stack(losses).sum() / len(examples)

    def read(self, examples: Sequence[Example]) -> list[tuple[Tensor, Tensor]]:
        """Each paragraph's potentials, and its pointer's probabilities."""
        inputs = [marked for example in examples for marked in example.inputs]
        readings = iter(self.questioner(inputs))
        outputs = []
        for example in examples:
            by_participant = islice(readings, len(example.inputs))
            reading = Reading(*map(torch.stack, zip(*by_participant, strict=True)))
            device = reading.states.device
            marks = torch.tensor([marks for _, marks in example.inputs], device=device)
            in_step = torch.tensor(example.passage.in_step, device=device)
            steps = self.reader(reading.states[:, 0], reading.states[:, 1:], marks, in_step)
            outputs.append((self.classify(steps), self.pointer(steps, reading, example.places)))
        return outputs

    @torch.no_grad()
    def beliefs(self, example: Example) -> Beliefs:
        ((potentials, pointers),) = self.read([example])
        tags = torch.stack([self.crf.marginals(by_step) for by_step in potentials])
        return Beliefs(
            tags.cpu().double().numpy(), pointers.cpu().double().numpy(), example.places.texts
        )

    def decode(self, encoded: Example) -> list[Track]:
        return Decoder().tracks(self.beliefs(encoded))

    def dev_score(self, encoded: Mapping[str, Example], dev: Gold) -> float:
        """F1 over changes on recipes; else the mean of document F1 and the micro average."""
        if conventions_of(*dev.benchmark).has_label_set:
            beliefs = {id: self.beliefs(example) for id, example in encoded.items()}
            tracks = {id: likeliest_changes(each, CHANGE_THRESHOLD) for id, each in beliefs.items()}
            return headline_score(score(tracks, dev))
        scores = self.scores(encoded, dev)
        return ((scores["document.f1"] or 0.0) + sentence_score(scores, "micro")) / 2

    def _marks(self, passage: Passage) -> list[list[int]]:
        """For each participant, each token's mark."""
        mentions = [passage.mentions(entity) for entity in passage.document.entities]
        named = {token for full, _ in mentions for token in full}
        rows = []
        for full, partial in mentions:
            marks = {}
            if self.mentions:
                marks = dict.fromkeys(named, Mark.OTHER_PARTICIPANT)
                marks |= dict.fromkeys(partial, Mark.PARTIAL_MENTION)
                marks |= dict.fromkeys(full, Mark.MENTION)
            rows.append([int(marks.get(token, Mark.TEXT)) for token in range(len(passage.ids))])
        return rows

    def _loss(self, places: Places, potentials: Tensor, pointers: Tensor, gold: Track) -> Tensor:
        loss = self.crf.loss(potentials, gold_path(gold))
        for label in places.labels(gold):
            loss = loss - _LOCATION_WEIGHT * (pointers[label] + 1e-12).log()
        return loss


def _mean_weights(chosen: Tensor) -> Tensor:
    return chosen / chosen.sum(-1, keepdim=True).clamp(min=1)


def _position(is_mention: Tensor, is_named: Tensor) -> Tensor:
    """Where each step lies among the participant's mentions, and in the paragraph."""
    here = is_mention.any(2).float()
    earlier = here.cumsum(1) - here
    later = here.sum(1, keepdim=True) - here.cumsum(1)
    first_and_last = torch.eye(here.shape[1], device=here.device)[[0, -1], None]
    is_first, is_last = first_and_last.expand(2, *here.shape)
    return torch.stack([here, is_named, earlier > 0, later > 0, is_first, is_last], 2)
