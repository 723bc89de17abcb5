"""The part of a supervised predictor that needs torch."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence, Sized
from typing import Any, Generic, TypeVar

import torch
from torch import nn

from propara_eval import Document, Gold, InputError, LocationGrid, Scores, score
from propara_eval.core.errors import Findings, quote
from propara_eval.data.predictions import predicted_grid
from propara_eval.tasks.location.grids import Track

from .base import Schedule
from .checkpoint import Checkpoint
from .loop import load_weights, new_accelerator

# A document, as the network's inputs.
Encoded = TypeVar("Encoded")

# New weights start from nothing, so they learn faster than pre-trained ones.
_NEW_WEIGHTS_RATE = 1e-3


class Network(nn.Module, ABC, Generic[Encoded]):
    """Turns documents into tracks. Its `forward` gives the mean loss of a list of examples.

    Checkpoints store weights under the names of its attributes, so those names must not change.
    """

    # If above 0, `Loop` keeps a moving average of the weights, over this share of the updates.
    averaging = 0.0

    def __init__(self, model_name: str, context: int) -> None:
        """The pre-trained model reads at most `context` tokens."""
        super().__init__()
        self.model_name, self.context = model_name, context

    @abstractmethod
    def pretrained_model(self) -> Any:
        """The Hugging Face model inside it."""

    @abstractmethod
    def encode(self, document: Document) -> Encoded: ...

    @abstractmethod
    def examples(self, train: Gold) -> Sequence[Sized]: ...

    @abstractmethod
    def decode(self, encoded: Encoded) -> list[Any]:
        """One document's tracks, whatever the predictor's `decoding` settings are."""

    def dev_score(self, encoded: Mapping[str, Encoded], dev: Gold) -> float:
        """The score that picks the best weights."""
        return headline_score(self.scores(encoded, dev))

    def scores(self, encoded: Mapping[str, Encoded], gold: Gold) -> Scores:
        """Of the tracks as a run would store them."""
        findings = Findings("the network's output")
        tracks = {
            id: predicted_grid(self.decode(document), gold.select([id], ""), findings).tracks
            for id, document in encoded.items()
        }
        return score(tracks, gold)

    def prepare(self, *, freeze_embeddings: bool, dropout: bool) -> None:
        """Apply these settings to the pre-trained model, and move the network to its device."""
        model = self.pretrained_model()
        model.get_input_embeddings().requires_grad_(not freeze_embeddings)
        for module in model.modules():
            if isinstance(module, nn.Dropout) and not dropout:
                module.p = 0.0
            # T5's attention keeps its dropout rate as a float, and has no Dropout module.
            if isinstance(getattr(module, "dropout", None), float) and not dropout:
                module.dropout = 0.0
        self.to(new_accelerator().device)

    def start_from(self, train: Gold, checkpoint: Checkpoint) -> None:
        """Take from the training data whatever is counted rather than learned by gradient."""

    def restore(self, checkpoint: Checkpoint) -> None:
        load_weights(self, checkpoint.folder)
        self.eval()

    def slow_parameters(self) -> list[nn.Parameter]:
        """The parameters that learn at `learning_rate`. The others may learn faster."""
        return list(self.pretrained_model().parameters())

    def optimizer(self, schedule: Schedule) -> torch.optim.Optimizer:
        slow = self.slow_parameters()
        trained_slow, all_slow = [p for p in slow if p.requires_grad], set(slow)
        new = [p for p in self.parameters() if p not in all_slow]
        rate, decay = schedule.learning_rate, schedule.weight_decay
        groups: list[dict[str, Any]] = [
            {"params": [p for p in trained_slow if p.ndim > 1], "weight_decay": decay},
            {"params": [p for p in trained_slow if p.ndim <= 1]},
            {"params": new, "lr": max(rate, _NEW_WEIGHTS_RATE)},
        ]
        return torch.optim.AdamW(groups, rate, weight_decay=0, fused=True)

    def refuse_if_long(self, document: Document, tokens: int) -> None:
        if tokens > self.context:
            raise InputError(
                f"The document {quote(document.id)} makes an input of {tokens:,} tokens, and "
                f"{self.model_name} reads at most {self.context:,}. "
                "Split the document, or train a model with a longer context."
            )


def location_grids(gold: Gold) -> list[LocationGrid]:
    return [grid for grid in gold.grids if isinstance(grid, LocationGrid)]


def location_tracks(gold: Gold) -> list[Track]:
    return [track for grid in location_grids(gold) for track in grid.tracks]


def headline_score(scores: Scores) -> float:
    """The F1 that papers on this data set quote first."""
    return scores[scores.families[0].headline] or 0.0


def sentence_score(scores: Scores, name: str) -> float:
    """A sentence-level score: against the annotators if the gold has them, else the grid."""
    official = f"sentence_annotators.{name}"
    return scores[official if official in scores else f"sentence_grid.{name}"] or 0.0
