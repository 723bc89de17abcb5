"""The layers of an ET model.

A backbone encodes the inputs, a reader makes one vector for each entity and step, and a head turns
one entity's vectors into a loss or a track.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence

from propara_eval.tasks.location.grids import Track
from propara_eval.tasks.location.tags import EVENT_TAGS, Tag, track_of
from propara_eval.tasks.presence.grids import Presence

from ..finetuning.base import FineTuned
from ..finetuning.heads import Crf, SpanHead, best_places, gold_path, span_loss
from ..finetuning.pretrained import has_bfloat16, load_model, load_tokenizer
from ..lifecycle import placeless_track
from .templates import MARKERS, Example, Role, Token

_MASKED_SHARE = 0.15
_SPAN_WEIGHT = 0.5


class Backbone(nn.Module):
    """A causal or masked language model, as an encoder of templates and as a language model."""

    def __init__(
        self, settings: FineTuned, masked: bool, pretrained: bool, lm_share: float, bfloat16: bool
    ) -> None:
        super().__init__()
        name, revision = settings.model, settings.resolved_revision
        torch.manual_seed(settings.seed)
        self.model = model = load_model(name, revision, masked=masked, pretrained=pretrained)
        self.tokenizer, self.lm_share = load_tokenizer(name, revision), lm_share
        # Seed again, so that new weights do not depend on the random numbers used in loading.
        torch.manual_seed(settings.seed)
        self.mask_id: int | None = self.tokenizer.mask_token_id if masked else None
        self.uses_bfloat16 = bfloat16 and has_bfloat16()
        self.size: int = model.config.hidden_size
        width = model.get_input_embeddings().embedding_dim
        self.roles = nn.Embedding(len(Role), width, padding_idx=Role.TEXT)
        nn.init.zeros_(self.roles.weight)

    def embed(self, ids: Sequence[int] | Tensor) -> Tensor:
        ids = torch.as_tensor(ids, dtype=torch.long, device=self.roles.weight.device)
        embeddings: Tensor = self.model.get_input_embeddings()(ids)
        return embeddings

    def forward(self, inputs: Sequence[Sequence[Token]], with_lm: bool) -> tuple[Tensor, Tensor]:
        """Each input's last hidden states, padded; and the language-model loss, if asked for."""
        rows = [torch.tensor([(t.id, t.role, 1) for t in tokens]) for tokens in inputs]
        table = pad_sequence(rows, batch_first=True).to(self.roles.weight.device)
        ids, roles, mask = table.unbind(-1)
        nowhere = torch.zeros_like(mask, dtype=torch.bool)
        if not with_lm:
            states, _ = self._run(ids, roles, mask, nowhere)
            return states, self.roles.weight.new_zeros(())
        share = self.lm_share * (1 if self.mask_id is None else _MASKED_SHARE)
        chosen = mask.bool() & ~torch.isin(roles, roles.new_tensor(MARKERS))
        chosen &= torch.rand(ids.shape, device=ids.device) < share
        if self.mask_id is None:
            # Each position predicts the next token. The first token is a marker and is never
            # chosen, so the roll wraps nothing around.
            states, logits = self._run(ids, roles, mask, chosen.roll(-1, 1))
        else:
            states, _ = self._run(ids, roles, mask, nowhere)
            _, logits = self._run(ids.masked_fill(chosen, self.mask_id), roles, mask, chosen)
        return states, cross_entropy(logits, ids[chosen], reduction="sum") / max(len(logits), 1)

    def _run(
        self, ids: Tensor, roles: Tensor, mask: Tensor, needs_logits: Tensor
    ) -> tuple[Tensor, Tensor]:
        """All hidden states, and the logits where `needs_logits` is set, since those are costly."""
        decoder = self.model.get_output_embeddings()
        with (
            decoder.register_forward_pre_hook(lambda _, inputs: (inputs[0][needs_logits],)),
            torch.autocast(ids.device.type, torch.bfloat16, self.uses_bfloat16),
        ):
            output = self.model(
                inputs_embeds=self.embed(ids) + self.roles(roles),
                attention_mask=mask,
                output_hidden_states=True,
            )
        return output.hidden_states[-1].float(), output.logits.float()


class Encoded(NamedTuple):
    example: Example
    # The state of each step's [CLS], and of each token of the passage.
    steps: Tensor
    tokens: Tensor
    # For each entity, the sum of its tokens' embeddings.
    entities: Tensor


class Reader(nn.Module):
    """Reads each step's [CLS] alone: the entity is in the input, or is ablated."""

    # The size of an output vector, as a multiple of the backbone's hidden size.
    widths = 1

    def __init__(self, size: int) -> None:
        super().__init__()

    def forward(self, encoded: Encoded) -> Tensor:
        return encoded.steps.expand(len(encoded.entities), -1, -1)


class MentionReader(Reader):
    """Reads [CLS] beside the mean of the step's mentions of the entity."""

    widths = 2

    def forward(self, encoded: Encoded) -> Tensor:
        example = encoded.example
        read = [token for tokens in example.inputs for token in tokens if token.is_read]
        weights = encoded.tokens.new_tensor([token.role is not Role.TEXT for token in read])
        weights = _in_step(encoded) * weights
        mentions = weights @ encoded.tokens / weights.sum(1, keepdim=True).clamp(min=1)
        return torch.cat([encoded.steps, mentions], 1)[None]


class IndependentReader(Reader):
    """GPT_indep: [CLS] beside the entity's embedding."""

    widths = 2

    def forward(self, encoded: Encoded) -> Tensor:
        steps = super().forward(encoded)
        return torch.cat([steps, encoded.entities[:, None].expand_as(steps)], 2)


class AttentionReader(Reader):
    """GPT_attn: bilinear attention from the entity to the tokens so far, and the step's [CLS]."""

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self.similarity = nn.Linear(size, size, bias=False)

    def forward(self, encoded: Encoded) -> Tensor:
        states = torch.cat([encoded.tokens, encoded.steps])
        step_cls = torch.eye(len(encoded.steps), device=states.device)
        is_seen = torch.cat([_in_step(encoded).cumsum(0), step_cls], 1).bool()
        scores = self.similarity(encoded.entities) @ states.T
        attended: Tensor = torch.where(is_seen, scores[:, None], -torch.inf).softmax(2) @ states
        return attended


READERS = {
    "cls": Reader,
    "mentions": MentionReader,
    "independent": IndependentReader,
    "attention": AttentionReader,
}


def _in_step(encoded: Encoded) -> Tensor:
    """A mask with a row for each step, which is 1 at the tokens of that step."""
    return encoded.tokens.new_tensor(encoded.example.passage.in_step)


class PresenceHead(nn.Module):
    def __init__(self, step_size: int) -> None:
        super().__init__()
        self.classify = nn.Linear(step_size, 2)

    def loss(self, steps: Tensor, encoded: Encoded, gold: Presence) -> Tensor:
        return cross_entropy(self.classify(steps), steps.new_tensor(gold).long(), reduction="sum")

    def decode(self, steps: Tensor, encoded: Encoded, bonus: float) -> Presence:
        absent, present = self.classify(steps).T
        return tuple((present + bonus > absent).tolist())


class LocationHead(nn.Module):
    def __init__(self, step_size: int, token_size: int, locations: bool) -> None:
        super().__init__()
        self.classify = nn.Linear(step_size, len(Tag))
        self.crf = Crf()
        self.places = SpanHead(step_size, token_size) if locations else None

    def loss(self, steps: Tensor, encoded: Encoded, gold: Track) -> Tensor:
        loss = self.crf.loss(self.classify(steps), gold_path(gold))
        if self.places is None:
            return loss
        spans = encoded.example.passage.spans
        scores = self.places(steps, encoded.tokens, spans)
        return loss + _SPAN_WEIGHT * span_loss(scores, spans, gold)

    def decode(self, steps: Tensor, encoded: Encoded, bonus: float) -> Track:
        is_event = steps.new_tensor([tag in EVENT_TAGS.values() for tag in Tag])
        tags = self.crf.best_path(self.classify(steps) + bonus * is_event)
        if self.places is None:
            return placeless_track(tags)
        spans = encoded.example.passage.spans
        return track_of(tags, best_places(self.places(steps, encoded.tokens, spans), spans, tags))
