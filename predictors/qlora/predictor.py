"""The predictors: they train an adapter in the one loop, then prompt the model that carries it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from propara_eval import Document, Gold, InputError
from propara_eval.core.errors import require
from propara_eval.runs.protocol import Attempt, Earlier, Exchange, Learns

from ..finetuning.base import FineTuned
from ..finetuning.checkpoint import RECORD, Checkpoint
from ..prompting import reading
from ..prompting.asking import refuse_blind_prompts
from ..prompting.backends.weights import ADAPTER_CONFIG
from .settings import ChatModel, QloraSettings


@dataclass
class Qlora(QloraSettings, FineTuned):
    """Any chat model in 4 bits, with adapters trained on a scaffold's right replies."""

    tasks: ClassVar = ("location", "presence")
    operational: ClassVar = (
        *FineTuned.operational, "gradient_checkpointing", "max_length", "check_memory", "cache",
        "decode_batch_size", "tensor_parallel", "keep_going", "allow_slow", "offline",
    )  # fmt: skip
    decoding: ClassVar = ("backend", "temperature", "max_tokens", "samples")

    def __post_init__(self) -> None:
        super().__post_init__()
        # A run whose stored replies stand in for the model and its adapter.
        self._replayed: Earlier | None = None

    def set_earlier(self, earlier: Earlier) -> None:
        self._replayed = earlier if earlier.is_replayed else None
        self.prompter.set_earlier(earlier)

    def set_attempt(self, attempt: Attempt) -> None:
        self.prompter.set_attempt(attempt)

    def set_answer_key(self, gold: Gold) -> None:
        self.prompter.set_answer_key(gold)

    def is_trained(self, train: Gold, dev: Gold | None) -> bool:
        return bool(self._replayed) or super().is_trained(train, dev)

    def fit(self, train: Gold, dev: Gold | None) -> None:
        if self._replayed:
            self._prepare(train, train.families, self._replayed.record.usage.get("prompt_hash"))
        elif self.offline and not self.is_trained(train, dev):
            raise InputError("There is no adapter, and so no stored reply. Leave offline out.")
        else:
            super().fit(train, dev)

    def provenance(self) -> Mapping[str, Any]:
        if self._replayed:
            return self._replayed.record.provenance
        note = {"note": self.prompter.note} if self.prompter.note else {}
        return {**super().provenance(), "prompt_hash": self.prompter.templates.hash, **note}

    def learn(self, train: Gold, dev: Gold | None, checkpoint: Checkpoint) -> None:
        if not checkpoint.outcome:
            checkpoint.families = list(train.families)
        # An adapter is asked in the wording that it was trained on.
        is_begun = (checkpoint.folder / RECORD).exists()
        self._prepare(train, checkpoint.families, checkpoint.prompt_hash if is_begun else None)
        checkpoint.prompt_hash = self.prompter.templates.hash
        # With the adapter ready, no training library is needed.
        if not (checkpoint.outcome and (checkpoint.folder / ADAPTER_CONFIG).exists()):
            require("train", "accelerate", "bitsandbytes", "peft")
            from .trainer import Trainer

            Trainer(self, train).run(checkpoint)
        self.prompter.adapter, self.prompter.revision = checkpoint.folder, self.resolved_revision
        # Drop the cached back end, which may have been made for another adapter.
        vars(self.prompter).pop("engine", None)

    def predict(self, documents: Sequence[Document]) -> Iterator[list[Any]]:
        return self.prompter.predict(documents)

    def review(self, gold: Gold) -> Iterator[Exchange]:
        return self.prompter.review(gold)

    def usage(self) -> Mapping[str, Any]:
        if not (replies := self.prompter.usage()):
            return super().usage()
        # These stay out of the provenance, or a new reader version would invalidate checkpoints.
        versions = {"reader_version": reading.VERSION, "prompt_hash": self.prompter.templates.hash}
        versions["adapter_hash"] = self.prompter.identity.get("adapter_hash")
        return {**super().usage(), **versions, **replies}

    def estimate(self, documents: Sequence[Document], train: Gold | None) -> str:
        """Downloads the tokenizer and the configuration, but no weights."""
        assert train is not None
        require("train", "accelerate", "bitsandbytes", "peft")
        from .trainer import Trainer

        self._prepare(train, train.families, None)
        prompts = sum(len(self.prompter.ask(document)) for document in documents)
        replies = prompts * self.prompter.sample_count
        return f"{Trainer(self, train).describe()}\nprediction: {replies:,} replies"

    def _prepare(self, train: Gold, families: Sequence[str], prompt_hash: str | None) -> None:
        self.prompter.set_task(train.task)
        self.prompter.set_families(families)
        self.prompter.set_wording(prompt_hash)
        if isinstance(self.prompter, Learns):
            self.prompter.fit(train, None)
        refuse_blind_prompts(self.prompter.scaffold(), train.documents)


@dataclass
class Llama31Qlora(Qlora):
    """Ye et al.'s Llama 3.1 8B: trained on chains of thought, and asked with self-consistency."""

    model: ChatModel = "unsloth/Meta-Llama-3.1-8B-Instruct-bnb-4bit"

    def listed_as(self) -> str | None:
        return None if re.search(r"llama.?3.?1", self.model, re.I) else "qlora"
