"""The settings that fine-tuned predictors share. They can be listed without loading torch."""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated

from annotated_types import Ge, Gt, Le

from propara_eval.core.errors import require
from propara_eval.runs.settings import SHARE

from ..hub import revision_of
from .checkpoint import RECORD, Checkpoint

# These types have names so that a predictor can redeclare a setting with another default.
Epochs = Annotated[float, "Passes over train; may be a fraction.", Gt(0)]
BatchSize = Annotated[int, "Examples in one pass, over all processes.", Gt(0)]
Accumulation = Annotated[int, "Passes in one update.", Gt(0)]
LearningRate = Annotated[float, "The peak learning rate; it then falls linearly to 0.", Gt(0)]
Warmup = Annotated[
    float, "The updates in which the rate rises; below 1, their share.", Ge(0), Le(10**9)
]
Patience = Annotated[int, "Stop after this many checks with no better score.", Gt(0)]
Model = Annotated[str, "A Hugging Face name, or a folder."]
FreezeEmbeddings = Annotated[bool, "Leave the word embeddings as they are; faster."]
Dropout = Annotated[bool, "Use the model's own dropout."]
Bfloat16 = Annotated[bool, "Use mixed precision, if the processor has it; faster."]


@dataclass
class Schedule:
    """The settings of the training loop."""

    seed: Annotated[int, "Decides new weights, batches and dropout.", Ge(0), Le(2**32 - 1)] = 0
    epochs: Epochs = 3.0
    batch_size: BatchSize = 8
    accumulation: Accumulation = 1
    learning_rate: LearningRate = 6.25e-5
    warmup: Warmup = 0.002
    weight_decay: Annotated[float, "AdamW's weight decay, on matrices only.", SHARE] = 0.01
    gradient_norm: Annotated[float, "Longer gradients are clipped to this.", Gt(0)] = 1.0
    checks_per_epoch: Annotated[
        int, "How often dev is scored; the best weights are kept.", Gt(0)
    ] = 1
    patience: Patience = 3
    save_seconds: Annotated[float, "How often the state to resume from is saved."] = 300.0

    def rate_at(self, update: int, updates: int) -> float:
        """The share of the peak learning rate at an update, counted from 0."""
        warmup_updates = math.ceil(self.warmup * updates if self.warmup < 1 else self.warmup)
        rising = (update + 1) / (warmup_updates + 1)
        falling = (updates - update) / max(updates - warmup_updates, 1)
        return min(rising, falling)


@dataclass
class ModelSettings(Schedule):
    model: Model = ""
    revision: Annotated[str | None, "The model's branch or commit."] = None
    checkpoint: Annotated[Path | None, "A folder that `train` wrote; brings its settings."] = None

    @cached_property
    def resolved_revision(self) -> str:
        require("train", "torch", "transformers")
        revision = self.revision
        if self.checkpoint and (self.checkpoint / RECORD).exists():
            # A checkpoint needs the commit that it was trained on, even if the branch has moved.
            stored = Checkpoint.read(self.checkpoint)
            if stored.recipe.get("model") == self.model:
                revision = revision or stored.revision
        return revision_of(self.model, revision)


@dataclass
class SupervisedSettings(ModelSettings):
    freeze_embeddings: FreezeEmbeddings = False
    dropout: Dropout = True
