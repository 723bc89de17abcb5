"""The predictors that train a `Network` on gold tracks."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence, Sized
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Generic, TypeVar

from propara_eval import Document, Gold, InputError
from propara_eval.core.errors import listing, require
from propara_eval.core.files import as_json

from .base import FineTuned
from .checkpoint import PRETRAINING, Checkpoint

if TYPE_CHECKING:
    from torch import nn

    from .network import Network

Net = TypeVar("Net", bound="Network[Any]")


@dataclass
class Supervised(FineTuned, Generic[Net]):
    freeze_embeddings: Annotated[bool, "Leave the word embeddings as they are; faster."] = False
    dropout: Annotated[bool, "Use the model's own dropout."] = True

    @abstractmethod
    def new_network(self, task: str) -> Net:
        """Return an untrained network. Import its module here, since that needs torch."""

    def build(self, task: str) -> Net:
        """An untrained network, on its device."""
        require("train", "torch", "transformers", "accelerate")
        network = self.new_network(task)
        network.prepare(freeze_embeddings=self.freeze_embeddings, dropout=self.dropout)
        return network

    def learn(self, train: Gold, dev: Gold | None, checkpoint: Checkpoint) -> None:
        self.network = network = self.build(train.task)
        if checkpoint.outcome:  # Training has already finished.
            network.restore(checkpoint)
            return
        from .loop import Loop

        network.start_from(train, checkpoint)
        examples = network.examples(train)
        encoded = {each.id: network.encode(each) for each in dev.documents} if dev else {}
        dev_score = partial(network.dev_score, encoded, dev) if dev else None
        earlier = self.pretraining_data(train)
        earlier_examples = network.examples(earlier) if earlier else []
        self.adapt(checkpoint)
        if earlier:
            stage = checkpoint.stage(PRETRAINING)
            self.run_stage(network, earlier_examples, self.pretraining_epochs, stage)
        optimizer = network.optimizer(self)
        Loop(
            network,
            optimizer,
            examples,
            self,
            checkpoint,
            dev_score=dev_score,
            averaging=network.averaging,
        ).run()

    def adapt(self, checkpoint: Checkpoint) -> None:
        """Learn from unlabelled text before any labels, with `run_stage`."""

    def run_stage(
        self, model: "nn.Module", examples: Sequence[Sized], epochs: float, checkpoint: Checkpoint
    ) -> None:
        """Train `model`, which is the network or a part of it, and keep the last weights."""
        from .loop import Loop

        schedule = replace(self, epochs=epochs)
        Loop(model, self.network.optimizer(self), examples, schedule, checkpoint).run()

    def restore(self, task: str) -> None:
        """Get ready to predict with `checkpoint`, without the data that it was trained on."""
        assert self.checkpoint is not None
        stored = Checkpoint.read(self.checkpoint)
        if stored.outcome is None:
            raise InputError(
                f"Training in {self.checkpoint} is unfinished. Resume it with `train`."
            )
        current, trained_with = as_json(asdict(self)), self.stored_settings(self.checkpoint)
        if changed := [name for name, value in trained_with.items() if value != current[name]]:
            raise InputError(
                f"Changing {listing(changed)} needs new weights. Drop that --set, or train again."
            )
        if self.resolved_revision != stored.revision:
            raise InputError(
                f"{self.model} has changed since training. Restore it, or train again."
            )
        self.network = self.build(task)
        stored.verify()
        self.network.restore(stored)

    def predict(self, documents: Sequence[Document]) -> Iterator[list[Any]]:
        # Encoding them all first refuses a long document before time is spent on the others.
        for encoded in [self.network.encode(document) for document in documents]:
            yield self.decode(encoded)

    def decode(self, encoded: Any) -> list[Any]:
        """One document's tracks. A predictor that has `decoding` settings applies them here."""
        return self.network.decode(encoded)
