"""MeeT's two questions, in our own words, its network, and its mention-guided decoding."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple

import torch
import transformers
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence

from propara_eval import Document, Gold, InputError, LocationGrid, score
from propara_eval.tasks.location.grids import (
    ABSENT,
    UNKNOWN,
    Track,
    clean_location,
    mark_meant_by,
    states_of,
)
from propara_eval.tasks.location.tags import Tag, tags_of, track_of
from propara_eval.tasks.words import aliases

from ..finetuning.base import FineTuned
from ..finetuning.checkpoint import Checkpoint
from ..finetuning.heads import Crf
from ..finetuning.loop import chunks
from ..finetuning.network import Network, location_grids, location_tracks, sentence_score
from ..finetuning.passages import Passage
from ..finetuning.pretrained import context_of, load_tokenizer
from ..hub import NO_HUB_KERNELS, loading
from ..lifecycle import placed_states, placeless_track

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

# The values that are tried on dev for each of the two mention weights.
_MENTION_WEIGHTS = [tenths / 10 for tenths in range(10, 0, -1)]
_LONGEST_ANSWER = 16
# The label that `cross_entropy` ignores.
_IGNORED = -100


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
    names_none = location in ("", ABSENT, *_NO_LOCATION.values()) or mark_meant_by(location)
    return UNKNOWN if names_none else location


def _name(entity: str) -> str:
    return " or ".join(aliases(entity))


def _text(document: Document) -> str:
    return " ".join(f"step {step}: {text}" for step, text in enumerate(document.sentences, 1))


@dataclass
class Example:
    question: list[int]
    answer: list[int]

    def __len__(self) -> int:
        return len(self.question)


class Encoded(NamedTuple):
    document: Document
    # For each participant and step: the state question, and whether the step mentions it.
    questions: list[list[list[int]]]
    mentions: list[list[bool]]


class MeetNetwork(Network[Encoded]):
    def __init__(self, settings: FineTuned, all_places: bool) -> None:
        name, revision = settings.model, settings.resolved_revision
        with loading(name, "Give a --model such as google/flan-t5-small"):
            model = transformers.AutoModelForSeq2SeqLM.from_pretrained(
                name, revision=revision, dtype=torch.float32, **NO_HUB_KERNELS
            )
        tokenizer = load_tokenizer(name, revision)
        super().__init__(name, context_of(model.config, tokenizer))
        self.tokenizer = tokenizer
        self.batch_size, self.all_places = settings.batch_size, all_places
        self.options = [self._tokens(OPTIONS[tag])[0] for tag in Tag]
        if len(set(self.options)) < len(Tag):
            raise InputError(f"{name} begins two of the states alike. Give a --model of T5's kind.")
        self.model, self.crf = model, Crf()
        # These scale the scores of a step without a mention, and of a step with one. Like the
        # CRF's transitions, they are saved with the weights but get no gradient.
        self.mention_weights = nn.Parameter(torch.ones(2))

    def forward(self, examples: Sequence[Example]) -> Tensor:
        answers = [torch.tensor(example.answer) for example in examples]
        labels = pad_sequence(answers, batch_first=True, padding_value=_IGNORED).to(
            self.model.device
        )
        logits = self.model(
            **self._padded([example.question for example in examples]),
            decoder_input_ids=self.model.prepare_decoder_input_ids_from_labels(labels),
            use_cache=False,
        ).logits
        return cross_entropy(logits.flatten(0, 1), labels.flatten(), reduction="sum") / len(labels)

    def pretrained_model(self) -> Any:
        return self.model

    def encode(self, document: Document) -> Encoded:
        passage, steps = Passage.read(document, self.tokenizer), range(1, document.steps + 1)
        questions = [
            [self._tokens(state_question(document, entity, step)) for step in steps]
            for entity in document.entities
        ]
        # A location question is the shorter of the two.
        self.refuse_if_long(document, max(len(ids) for by_step in questions for ids in by_step))
        mentions = []
        for entity in document.entities:
            full_mentions, _ = passage.mentions(entity)
            mentions.append([not full_mentions.isdisjoint(step) for step in passage.steps])
        return Encoded(document, questions, mentions)

    def examples(self, train: Gold) -> list[Example]:
        examples = []
        for grid in location_grids(train):
            pairs = lessons(grid, all_places=self.all_places)
            grid_examples = [Example(*map(self._tokens, pair)) for pair in pairs]
            self.refuse_if_long(grid.document, max(map(len, grid_examples)))
            examples += grid_examples
        return examples

    def start_from(self, train: Gold, checkpoint: Checkpoint) -> None:
        self.crf.count(location_tracks(train))

    @torch.no_grad()
    def decode(self, encoded: Encoded) -> list[Track]:
        document = encoded.document
        paths = self._paths(encoded, self._state_scores(encoded))
        asked = [
            (entity, state) for entity, tags in enumerate(paths) for state in placed_states(tags)
        ]
        questions = [
            location_question(document, document.entities[entity], state) for entity, state in asked
        ]
        locations = dict(zip(asked, map(place_in, self._answers(questions)), strict=True))
        return [
            track_of(tags, [locations.get((entity, state)) for state in range(document.steps + 1)])
            for entity, tags in enumerate(paths)
        ]

    @torch.no_grad()
    def dev_score(self, encoded: Mapping[str, Encoded], dev: Gold) -> float:
        """Cat-1 and Cat-2 under the best pair of mention weights, which the network then keeps."""
        scores = {id: self._state_scores(document) for id, document in encoded.items()}

        def quality(weights: tuple[float, ...]) -> float:
            self.mention_weights.copy_(torch.tensor(weights))
            paths = {id: self._paths(document, scores[id]) for id, document in encoded.items()}
            tracks = {id: list(map(placeless_track, by_entity)) for id, by_entity in paths.items()}
            # A data set's own metrics may need locations, which these tracks lack.
            return sentence_score(score(tracks, replace(dev, families=())), "micro_cat12")

        best_weights = max(product(_MENTION_WEIGHTS, repeat=2), key=quality)
        return quality(best_weights)  # This call leaves the best weights in the network.

    def _state_scores(self, encoded: Encoded) -> Tensor:
        """For each participant and step, each option's log-probability."""
        model, rows = self.model, []
        questions = [question for by_step in encoded.questions for question in by_step]
        for batch in chunks(questions, self.batch_size):
            labels = torch.zeros(len(batch), 1, dtype=torch.long, device=model.device)
            start = model.prepare_decoder_input_ids_from_labels(labels)
            logits = model(**self._padded(batch), decoder_input_ids=start).logits
            rows.append(logits[:, 0, self.options].log_softmax(1))
        return torch.cat(rows).view(len(encoded.questions), -1, len(Tag))

    def _paths(self, encoded: Encoded, scores: Tensor) -> list[list[Tag]]:
        weights = self.mention_weights[torch.tensor(encoded.mentions).long()]
        return [self.crf.best_path(by_step) for by_step in scores * weights[..., None]]

    def _answers(self, questions: Sequence[str]) -> list[str]:
        answers = []
        for batch in chunks(list(map(self._tokens, questions)), self.batch_size):
            written = self.model.generate(
                **self._padded(batch), max_new_tokens=_LONGEST_ANSWER, do_sample=False,
                num_beams=1,
            )  # fmt: skip
            answers += self.tokenizer.batch_decode(written, skip_special_tokens=True)
        return answers

    def _padded(self, questions: Sequence[list[int]]) -> dict[str, Tensor]:
        rows = [torch.tensor([question, [1] * len(question)]).T for question in questions]
        ids, mask = pad_sequence(rows, batch_first=True).to(self.model.device).unbind(-1)
        return {"input_ids": ids, "attention_mask": mask}

    def _tokens(self, text: str) -> list[int]:
        ids = self.tokenizer.encode(
            text, add_special_tokens=False, split_special_tokens=True, verbose=False
        )
        return [*ids, self.tokenizer.eos_token_id]
