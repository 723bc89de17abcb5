"""An extractive question-answering model, asked where an entity is in a passage."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
import transformers
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from propara_eval.core.errors import InputError
from propara_eval.tasks.words import aliases

from ..hub import loading
from .base import FineTuned
from .passages import Passage
from .pretrained import context_of, has_bfloat16, load_pretrained, load_tokenizer


class Question(NamedTuple):
    """The question and the passage, joined as the model expects a pair of texts."""

    ids: list[int]
    # For each token, its segment, where the model has those.
    segments: list[int]
    passage: slice


class Reading(NamedTuple):
    """Hidden states and answer logits, for an input's first token and then its passage's tokens."""

    states: Tensor
    starts: Tensor
    ends: Tensor


class Questioner(nn.Module):
    """A question-answering model that adds a learned vector for each token's mark.

    A mark is a token's role, such as being a mention of the entity. The mark 0 adds nothing.
    """

    def __init__(self, settings: FineTuned, mark_count: int, bfloat16: bool) -> None:
        super().__init__()
        name, revision, seed = settings.model, settings.resolved_revision, settings.seed
        self.uses_bfloat16 = bfloat16 and has_bfloat16()
        with loading(name):
            config = transformers.AutoConfig.from_pretrained(name, revision=revision)
        if (
            config.is_encoder_decoder
            or type(config) not in transformers.MODEL_FOR_MASKED_LM_MAPPING
        ):
            raise InputError(f"{name} is not a text encoder. Give a --model such as roberta-base.")
        torch.manual_seed(seed)  # A model that never answered questions gets a new answer layer.
        answerer = transformers.AutoModelForQuestionAnswering
        self.model: Any = load_pretrained(answerer, name, revision, may_lack_head=True)
        torch.manual_seed(seed)  # Later weights must not depend on what loading has drawn.
        self.tokenizer = load_tokenizer(name, revision)
        self.context, self.size = context_of(config, self.tokenizer), int(config.hidden_size)
        self.has_segments = getattr(config, "type_vocab_size", 1) > 1
        width = self.model.get_input_embeddings().embedding_dim
        self.marks = nn.Embedding(mark_count, width, padding_idx=0)
        nn.init.zeros_(self.marks.weight)

    def question(self, entity: str, passage: Passage) -> Question:
        # The text "a" stands in for the passage, to find where the tokenizer puts the passage.
        pair = self.tokenizer(
            f"Where is {' or '.join(aliases(entity))}?", "a",
            return_token_type_ids=True, split_special_tokens=True, verbose=False,
        )  # fmt: skip
        start = pair.sequence_ids().index(1)
        end = start + pair.sequence_ids().count(1)
        ids, segments = pair["input_ids"], pair["token_type_ids"]
        return Question(
            ids[:start] + passage.ids + ids[end:],
            segments[:start] + [segments[start]] * len(passage.ids) + segments[end:],
            slice(start, start + len(passage.ids)),
        )

    def forward(self, inputs: Sequence[tuple[Question, Sequence[int]]]) -> list[Reading]:
        """Read each question, with a mark for each token of its passage."""
        rows = []
        for (ids, segments, passage), passage_marks in inputs:
            all_marks = [0] * passage.start + list(passage_marks) + [0] * (len(ids) - passage.stop)
            rows.append(torch.tensor([ids, segments, all_marks, [1] * len(ids)]).T)
        table = pad_sequence(rows, batch_first=True).to(self.marks.weight.device)
        tokens, token_types, marks, mask = table.unbind(-1)
        with torch.autocast(table.device.type, dtype=torch.bfloat16, enabled=self.uses_bfloat16):
            output = self.model(
                inputs_embeds=self.model.get_input_embeddings()(tokens) + self.marks(marks),
                attention_mask=mask,
                output_hidden_states=True,
                **({"token_type_ids": token_types} if self.has_segments else {}),
            )
        last = output.hidden_states[-1]
        parts = [part.float() for part in (last, output.start_logits, output.end_logits)]
        readings = []
        by_input = zip(*(part.unbind() for part in parts), strict=True)
        for (question, _), (states, starts, ends) in zip(inputs, by_input, strict=True):
            kept = [0, *range(question.passage.start, question.passage.stop)]
            readings.append(Reading(states[kept], starts[kept], ends[kept]))
        return readings
