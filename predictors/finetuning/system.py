"""The part of a supervised predictor that needs torch: its network, examples and optimiser."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence, Sized
from functools import partial
from typing import Any, Generic, TypeVar

import torch
from torch import nn

from propara_eval import Document, Gold, InputError, LocationGrid, Scores, score
from propara_eval.core.errors import quote

from .checkpoint import Checkpoint
from .loop import Loop, new_accelerator
from .settings import SupervisedSettings
from .weights import load_weights

# A document, as the network's inputs.
Encoded = TypeVar("Encoded")

# New weights start from nothing, so they learn faster than pre-trained ones.
_NEW_WEIGHTS_RATE = 1e-3


class System(ABC, Generic[Encoded]):
    # As in `Loop`.
    averaging = 0.0

    def __init__(
        self, settings: SupervisedSettings, network: nn.Module, model: Any, context: int
    ) -> None:
        """`model` is the pre-trained part of `network`, and reads at most `context` tokens."""
        self._settings, self._network, self._model, self.context = settings, network, model, context
        model.get_input_embeddings().requires_grad_(not settings.freeze_embeddings)
        for module in model.modules():
            if isinstance(module, nn.Dropout) and not settings.dropout:
                module.p = 0.0
            # T5's attention keeps its dropout rate as a float, and has no Dropout module.
            if isinstance(getattr(module, "dropout", None), float) and not settings.dropout:
                module.dropout = 0.0
        network.to(new_accelerator().device)

    @abstractmethod
    def encode(self, document: Document) -> Encoded: ...

    @abstractmethod
    def examples(self, train: Gold) -> Sequence[Sized]:
        """The training examples. The network's `forward` takes a list of them."""

    @abstractmethod
    def decode(self, encoded: Encoded) -> list[Any]:
        """One document's tracks."""

    def dev_score(self, encoded: Mapping[str, Encoded], dev: Gold) -> float:
        """The score that picks the best weights. It must not depend on `decoding` settings."""
        tracks = {id: self.decode(document) for id, document in encoded.items()}
        return headline_score(score(tracks, dev))

    def encode_all(self, train: Gold, dev: Gold | None) -> None:
        """Encode every document, so that one that is too long is refused before training."""
        for document in [*train.documents, *(dev.documents if dev else ())]:
            self.encode(document)

    def begin(self, checkpoint: Checkpoint) -> None:
        """Save the checkpoint's record, which claims its folder for this unfinished training."""
        accelerator = new_accelerator()
        accelerator.wait_for_everyone()
        if accelerator.is_main_process:
            checkpoint.save()

    def learn(self, train: Gold, dev: Gold | None, checkpoint: Checkpoint) -> None:
        if checkpoint.outcome:
            self.restore(checkpoint)
            return
        examples = self.examples(train)
        encoded = {document.id: self.encode(document) for document in dev.documents} if dev else {}
        self.before_training(train, checkpoint)
        dev_score = partial(self.dev_score, encoded, dev) if dev else None
        Loop(
            self._network,
            self.optimizer(),
            examples,
            self._settings,
            checkpoint,
            dev_score,
            self.averaging,
        ).run()

    def before_training(self, train: Gold, checkpoint: Checkpoint) -> None:
        """Set the weights that training starts from."""

    def restore(self, checkpoint: Checkpoint) -> None:
        load_weights(self._network, checkpoint.folder)
        self._network.eval()

    def slow_parameters(self) -> list[nn.Parameter]:
        """The parameters that learn at `learning_rate`. The others may learn faster."""
        return list(self._model.parameters())

    def optimizer(self) -> torch.optim.Optimizer:
        slow = self.slow_parameters()
        trained_slow, all_slow = [p for p in slow if p.requires_grad], set(slow)
        new = [p for p in self._network.parameters() if p not in all_slow]
        rate, decay = self._settings.learning_rate, self._settings.weight_decay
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
                f"{self._settings.model} reads at most {self.context:,}. "
                "Split the document, or train a model with a longer context."
            )


def location_grids(gold: Gold) -> list[LocationGrid]:
    return [grid for grid in gold.grids if isinstance(grid, LocationGrid)]


def headline_score(scores: Scores) -> float:
    """The F1 that papers on this data set quote first."""
    return scores[scores.families[0].headline] or 0.0


def sentence_score(scores: Scores, name: str) -> float:
    """A sentence-level score: against the annotators if the gold has them, else the grid."""
    official = f"sentence_annotators.{name}"
    return scores[official if official in scores else f"sentence_grid.{name}"] or 0.0
