"""The predictors that are one network, trained on gold tracks."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from propara_eval import Document, Gold, InputError
from propara_eval.core.errors import listing, require

from .base import FineTuned
from .checkpoint import Checkpoint
from .settings import SupervisedSettings

if TYPE_CHECKING:
    from .system import System


@dataclass
class Supervised(SupervisedSettings, FineTuned):
    @abstractmethod
    def build(self, task: str) -> "System[Any]":
        """Make the system. Import its module inside this method, since that module needs torch."""

    def learn(self, train: Gold, dev: Gold | None, checkpoint: Checkpoint) -> None:
        require("train", "torch", "transformers", "accelerate")
        self.system = self.build(train.task)
        self.learn_parts(train, dev, checkpoint)
        self.system.learn(train, dev, checkpoint)

    def learn_parts(self, train: Gold, dev: Gold | None, checkpoint: Checkpoint) -> None:
        """Train any parts that have subfolders in the checkpoint, before the main network."""

    def restore(self, task: str) -> None:
        """Get ready to predict with `checkpoint`, without the data that it was trained on."""
        assert self.checkpoint is not None
        stored = Checkpoint.read(self.checkpoint)
        if stored.outcome is None:
            raise InputError(
                f"Training in {self.checkpoint} is unfinished. Resume it with `train`."
            )
        current = {
            name: str(value) if isinstance(value, Path) else value
            for name, value in asdict(self).items()
        }
        trained_with = self.stored_settings(self.checkpoint)
        if changed := [name for name, value in trained_with.items() if value != current[name]]:
            raise InputError(f"Changing {listing(changed)} needs new weights. Leave that out.")
        if self.resolved_revision != stored.revision:
            raise InputError(
                f"{self.model} has changed since training. Restore it, or train again."
            )
        require("train", "torch", "transformers", "accelerate")
        self.system = self.build(task)
        stored.verify()
        self.system.restore(stored)

    def predict(self, documents: Sequence[Document]) -> Iterator[list[Any]]:
        # Encoding them all first refuses a long document before time is spent on the others.
        for encoded in [self.system.encode(document) for document in documents]:
            yield self.system.decode(encoded)
