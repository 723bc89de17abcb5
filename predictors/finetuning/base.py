"""What every fine-tuned predictor shares: finding its checkpoint, and training it once."""

import json
import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, ClassVar

from propara_eval import Gold, InputError
from propara_eval.core.files import locked
from propara_eval.core.home import CHECKPOINTS, data_path
from propara_eval.runs.record import digest

from .checkpoint import RECORD, Checkpoint, Recipe
from .settings import ModelSettings


@dataclass
class FineTuned(ModelSettings, ABC):
    """A subclass builds its model and examples in `learn`, and hands them to a `Loop`."""

    # `propara_eval.runs.protocol.Declarations` describes these three attributes.
    operational: ClassVar[tuple[str, ...]] = ("checkpoint", "save_seconds")
    decoding: ClassVar[tuple[str, ...]] = ()
    # A new setting needs an entry only if older checkpoints were not made with its default.
    implied: ClassVar[Mapping[str, object]] = {}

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
        implied = {name: value for name, value in cls.implied.items() if name not in cls.decoding}
        recipe = implied | recipe
        return {f.name: recipe[f.name] for f in fields(cls) if f.init and f.name in recipe}

    def fit(self, train: Gold, dev: Gold | None) -> None:
        self.train(train, dev, self.checkpoint)

    def locate(self, train: Gold, dev: Gold | None, folder: Path | None) -> Checkpoint:
        """The checkpoint for these settings and data, whether or not it has been trained."""
        recipe = self._recipe(train, dev)
        # A checkpoint that lacks a setting is assumed to have its implied value, or its default.
        defaults = {f.name: f.default for f in fields(self) if f.name in recipe}
        implied = {name: value for name, value in self.implied.items() if name not in self.decoding}
        assumed = _as_json(defaults | implied)
        return Checkpoint.open(folder or self._usual_folder(recipe, assumed), recipe, assumed)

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
        return {"model": self.model, "revision": self.resolved_revision}

    def usage(self) -> Mapping[str, Any]:
        """The figures of training, which are reported even if this run reused a checkpoint."""
        outcome = self.trained.outcome if hasattr(self, "trained") else None
        if not outcome:
            return {}
        usage = {
            "updates": outcome.update,
            "training_seconds": round(outcome.seconds),
            "best_update": outcome.best.update,
        }
        scores = [round(check.score, 2) for check in outcome.checks if check.score is not None]
        return usage | {"dev_scores": scores} if scores else usage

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
        return _as_json(recipe)


def _as_json(values: Mapping[str, Any]) -> dict[str, Any]:
    return dict(json.loads(json.dumps(values, default=str)))
