"""What every fine-tuned predictor shares: its settings, and finding or training its checkpoint."""

import inspect
import json
import math
import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar

from annotated_types import Ge, Gt, Le

from propara_eval import Gold, InputError, load_gold
from propara_eval.core.errors import require
from propara_eval.core.files import as_json, locked
from propara_eval.core.home import CHECKPOINTS, data_path
from propara_eval.data.catalog import open_dataset
from propara_eval.runs.record import PRETRAIN_HASH, PRETRAINED_ON, digest
from propara_eval.runs.settings import SHARE

from ..hub import revision_of
from .checkpoint import RECORD, Checkpoint, Recipe

Bfloat16 = Annotated[bool, "Use mixed precision, if the processor has it; faster."]


@dataclass
class Schedule:
    """The settings of the training loop."""

    seed: Annotated[int, "Decides new weights, batches and dropout.", Ge(0), Le(2**32 - 1)] = 0
    epochs: Annotated[float, "Passes over train; may be a fraction.", Gt(0)] = 3.0
    batch_size: Annotated[int, "Examples in one pass, over all processes.", Gt(0)] = 8
    accumulation: Annotated[int, "Passes in one update.", Gt(0)] = 1
    learning_rate: Annotated[
        float, "The peak learning rate; it then falls linearly to 0.", Gt(0)
    ] = 6.25e-5
    warmup: Annotated[
        float, "The updates in which the rate rises; below 1, their share.", Ge(0), Le(10**9)
    ] = 0.002
    weight_decay: Annotated[float, "AdamW's weight decay, on matrices only.", SHARE] = 0.01
    gradient_norm: Annotated[float, "Longer gradients are clipped to this.", Gt(0)] = 1.0
    checks_per_epoch: Annotated[
        int, "How often dev is scored; the best weights are kept.", Gt(0)
    ] = 1
    patience: Annotated[int, "Stop after this many checks with no better score.", Gt(0)] = 3
    save_seconds: Annotated[float, "How often the state to resume from is saved."] = 300.0

    def rate_at(self, update: int, updates: int) -> float:
        """The share of the peak learning rate at an update, counted from 0."""
        warmup_updates = math.ceil(self.warmup * updates if self.warmup < 1 else self.warmup)
        rising = (update + 1) / (warmup_updates + 1)
        falling = (updates - update) / max(updates - warmup_updates, 1)
        return min(rising, falling)


@dataclass
class FineTuned(Schedule, ABC):
    """A subclass builds its model and examples in `learn`, and hands them to a `Loop`.

    To give an inherited setting another default, assign to it, as in `epochs = 20.0`.
    """

    # `propara_eval.runs.protocol.Declarations` describes these three attributes.
    operational: ClassVar[tuple[str, ...]] = ("checkpoint", "save_seconds")
    decoding: ClassVar[tuple[str, ...]] = ()
    # A new setting needs an entry only if older checkpoints were not made with its default.
    implied: ClassVar[Mapping[str, object]] = {}

    model: Annotated[str, "A Hugging Face name, or a folder."] = ""
    revision: Annotated[str | None, "The model's branch or commit."] = None
    checkpoint: Annotated[Path | None, "A folder that `train` wrote; brings its settings."] = None
    pretrain: Annotated[str | None, "A data set to learn from first, such as processes."] = None
    pretrain_epochs: Annotated[
        float | None, "Passes over its train split; by default 1.", Gt(0)
    ] = None

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        # A dataclass ignores a default that has no annotation. Reusing the inherited annotation
        # also keeps the setting's help and limits.
        inherited = {f.name: f.type for f in fields(cls) if f.name in vars(cls)}
        cls.__annotations__ = inherited | inspect.get_annotations(cls)

    @abstractmethod
    def learn(self, train: Gold, dev: Gold | None, checkpoint: Checkpoint) -> None:
        """Get ready to predict with the checkpoint's weights, after training them if need be."""

    @classmethod
    def stored_settings(cls, folder: Path) -> dict[str, Any]:
        recipe = Checkpoint.read(folder).recipe
        if recipe.get("predictor") != cls.__name__:
            raise InputError(
                f"{folder} holds a model of {recipe.get('predictor')}, not of {cls.__name__}. "
                "Name the one that trained it with --predictor."
            )
        recipe = cls._implied_in_training() | recipe
        return {f.name: recipe[f.name] for f in fields(cls) if f.init and f.name in recipe}

    @cached_property
    def resolved_revision(self) -> str:
        require("train", "torch", "transformers")
        revision, stored = self.revision, self._stored
        # A checkpoint needs the commit that it was trained on, even if the branch has moved.
        if stored and stored.recipe.get("model") == self.model:
            revision = revision or stored.revision
        return revision_of(self.model, revision, offline=getattr(self, "offline", False))

    @property
    def pretraining_epochs(self) -> float:
        return self.pretrain_epochs or 1.0

    def pretraining_data(self, train: Gold) -> Gold | None:
        earlier = self._pretraining_data
        if earlier and earlier.task != train.task:
            raise InputError(
                f"{earlier.name} is labelled with {earlier.task}, and {train.name} with "
                f"{train.task}. Choose another data set for pretrain."
            )
        return earlier

    def fit(self, train: Gold, dev: Gold | None) -> None:
        self.train(train, dev, self.checkpoint)

    def locate(self, train: Gold, dev: Gold | None, folder: Path | None) -> Checkpoint:
        """The checkpoint for these settings and data, whether or not it has been trained."""
        recipe = self._recipe(train, dev)
        # A checkpoint that lacks a setting is assumed to have its implied value, or its default.
        defaults = {f.name: f.default for f in fields(self) if f.name in recipe}
        assumed = as_json(defaults | self._implied_in_training())
        return Checkpoint.open(folder or self._usual_folder(recipe, assumed), recipe, assumed)

    def is_trained(self, train: Gold, dev: Gold | None) -> bool:
        return self.locate(train, dev, self.checkpoint).outcome is not None

    def train(self, train: Gold, dev: Gold | None, folder: Path | None) -> Path:
        self.trained = self.locate(train, dev, folder)
        is_read_only = self.trained.outcome and not os.access(self.trained.folder, os.W_OK)
        with nullcontext() if is_read_only else locked(self.trained.folder):
            # Another process may have trained it while this one waited.
            self.trained = self.locate(train, dev, self.trained.folder)
            self.trained.verify()
            self.learn(train, dev, self.trained)
        return self.trained.folder

    def provenance(self) -> Mapping[str, Any]:
        own = {"model": self.model, "revision": self.resolved_revision}
        if self.pretrain_epochs and not self.pretrain:
            raise InputError(
                "pretrain_epochs needs a data set. Add pretrain=NAME, or leave it out."
            )
        if not self.pretrain:
            return own
        return own | {PRETRAINED_ON: self.pretrain, PRETRAIN_HASH: self._pretraining_hash()}

    def usage(self) -> Mapping[str, Any]:
        """The figures of training, which are reported even if this run reused a checkpoint."""
        outcome = self.trained.outcome if hasattr(self, "trained") else None
        if not outcome:
            return {}
        usage = {
            "updates": outcome.update,
            "training_seconds": round(self.trained.training_seconds()),
            "best_update": outcome.best.update,
        }
        scores = [round(check.score, 2) for check in outcome.checks if check.score is not None]
        return usage | {"dev_scores": scores} if scores else usage

    @property
    def _stored(self) -> Checkpoint | None:
        if self.checkpoint and (self.checkpoint / RECORD).exists():
            return Checkpoint.read(self.checkpoint)
        return None

    @cached_property
    def _pretraining_data(self) -> Gold | None:
        # Only a name will do, since the row says it.
        return load_gold(open_dataset(self.pretrain).name, "train") if self.pretrain else None

    def _pretraining_hash(self) -> str | None:
        """A finished checkpoint does not need the data."""
        stored = self._stored
        if stored and stored.outcome and stored.recipe.get("pretrain") == self.pretrain:
            return stored.pretrain_hash
        return self._pretraining_data.data_hash if self._pretraining_data else None

    @classmethod
    def _implied_in_training(cls) -> dict[str, object]:
        return {name: value for name, value in cls.implied.items() if name not in cls.decoding}

    def _usual_folder(self, recipe: Recipe, assumed: Recipe) -> Path:
        parent, name = data_path(CHECKPOINTS), type(self).__name__.lower()
        folder = parent / f"{name}-{digest(json.dumps(recipe, sort_keys=True).encode())[:12]}"
        if (folder / RECORD).exists():
            return folder
        # Adding a setting changes the hash, so an equivalent checkpoint may have another name.
        for record in sorted(parent.glob(f"{name}-*/{RECORD}")):
            with suppress(InputError):
                if not Checkpoint.read(record.parent).differences(recipe, assumed):
                    return record.parent
        return folder

    def _recipe(self, train: Gold, dev: Gold | None) -> dict[str, Any]:
        # `revision` may name a branch, so the recipe keeps the commit from the provenance instead.
        ignored = ["revision", *self.operational, *self.decoding]
        ignored += [name for name, value in self.implied.items() if getattr(self, name) == value]
        recipe = {
            "predictor": type(self).__name__,
            **{name: value for name, value in asdict(self).items() if name not in ignored},
            "provenance": self.provenance(),
            "train data": train.data_hash,
            "dev data": dev and dev.data_hash,
        }
        return as_json(recipe)
