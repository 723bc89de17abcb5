"""QLoRA: adapters on a 4-bit model learn a scaffold's right replies, and are then prompted."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from annotated_types import Ge, Gt, Le

from propara_eval import Document, Gold, InputError
from propara_eval.core.errors import require
from propara_eval.core.gold import Conventions
from propara_eval.questions import reading
from propara_eval.questions.templates import Templates
from propara_eval.runs.protocol import Context, Earlier, Exchange, Learns
from propara_eval.tasks.location.prompting import TEMPLATES

from ..finetuning.base import FineTuned
from ..finetuning.checkpoint import RECORD, Checkpoint
from ..prompting import presets
from ..prompting.backends.local import ADAPTER_CONFIG
from ..prompting.options import CacheFile, KeepGoing, Offline, PromptFolder, TensorParallel
from ..prompting.scaffolds import refuse_blind_prompts

if TYPE_CHECKING:
    from .workload import Workload

ScaffoldName = Literal["direct", "cot", "selfcons", "fewshot", "grid"]

# These are passed to the prompter under the same names. None keeps the scaffold's default.
_PASSED_ON = (
    "model", "seed", "prompts", "backend", "temperature", "max_tokens", "samples", "cache",
    "tensor_parallel", "keep_going", "offline",
)  # fmt: skip


@dataclass
class Qlora(FineTuned):
    """Any chat model in 4 bits, with adapters trained on a scaffold's right replies."""

    tasks: ClassVar = ("location", "presence")
    operational: ClassVar = (
        *FineTuned.operational, "gradient_checkpointing", "max_length", "check_memory", "cache",
        "decode_batch_size", "tensor_parallel", "keep_going", "allow_slow", "offline",
    )  # fmt: skip
    keeps_replies: ClassVar = True
    decoding: ClassVar = ("backend", "temperature", "max_tokens", "samples")

    epochs = 1.0
    batch_size = 2
    accumulation = 4
    learning_rate = 2e-4
    warmup = 5.0
    checks_per_epoch: Annotated[int, "How often the training loss is reported.", Gt(0)] = 10
    # Dev is not scored, since that would cost a whole run; so nothing stops training early.
    patience: int = field(default=1, init=False)

    model: Annotated[str, "A chat model: a Hugging Face name, or a folder."] = ""
    scaffold: Annotated[ScaffoldName, "selfcons trains on cot's prompts."] = "selfcons"
    prompts: PromptFolder = None
    rank: Annotated[int, "LoRA's rank, on every linear layer but the output.", Gt(0)] = 16
    alpha: Annotated[int, "LoRA's alpha.", Gt(0)] = 16
    lora_dropout: Annotated[float, "Dropout before the adapters.", Ge(0), Le(0.99)] = 0.0
    max_length: Annotated[int, "A longer prompt and reply is refused, not cut.", Gt(0)] = 2048
    gradient_checkpointing: Annotated[bool, "Less memory, for a second forward pass."] = True
    check_memory: Annotated[bool, "Refuse a model that will not fit, before its download."] = True
    allow_slow: Annotated[bool, "Train on a CPU even if that may take over a day."] = False

    backend: Annotated[Literal["transformers", "vllm"], "The back end for prediction."] = (
        "transformers"
    )
    temperature: Annotated[float | None, "By default the scaffold's.", Ge(0)] = None
    max_tokens: Annotated[int | None, "A fixed limit on a reply's length.", Ge(1)] = None
    samples: Annotated[int | None, "selfcons: the replies that vote; by default 8.", Ge(1)] = None
    cache: CacheFile = None
    decode_batch_size: Annotated[int | None, "The most replies written at once.", Ge(1)] = None
    tensor_parallel: TensorParallel = 1
    keep_going: KeepGoing = False
    offline: Offline = False

    def __post_init__(self) -> None:
        if not self.model:
            raise InputError("qlora has no default model. Give a chat model with --model.")
        if self.samples is not None and self.scaffold != "selfcons":
            raise InputError(f"{self.scaffold} takes no samples. Use scaffold=selfcons.")
        if self.backend == "vllm":
            require("vllm", "vllm")
        values = {name: getattr(self, name) for name in _PASSED_ON}
        given = {name: value for name, value in values.items() if value is not None}
        self.prompter = presets.SCAFFOLDS[self.scaffold](
            **given, batch_size=self.decode_batch_size, four_bit=True
        )
        # A run whose stored replies stand in for the model and its adapter.
        self._replayed: Earlier | None = None

    def prepare(self, context: Context) -> None:
        earlier = context.earlier
        self._replayed = earlier if earlier and earlier.is_replayed else None
        self.prompter.prepare(context)

    def is_trained(self, train: Gold, dev: Gold | None) -> bool:
        return bool(self._replayed) or super().is_trained(train, dev)

    def fit(self, train: Gold, dev: Gold | None) -> None:
        if self._replayed:
            self._set_up_prompter(
                train, train.families, self._replayed.record.usage.get("prompt_hash")
            )
        elif self.offline and not self.is_trained(train, dev):
            raise InputError("There is no adapter, and so no stored reply. Leave offline out.")
        else:
            super().fit(train, dev)

    def provenance(self) -> Mapping[str, Any]:
        if self._replayed:
            return self._replayed.record.provenance
        note = {"note": self.prompter.note} if self.prompter.note else {}
        # It is part of a checkpoint's recipe, so it must outlast changes to the packaged wording.
        # `usage` has the hash of the wording that was used.
        first_wording = Templates.packaged(TEMPLATES, Conventions(), self.prompts, "")
        return {**super().provenance(), "prompt_hash": first_wording.hash, **note}

    def learn(self, train: Gold, dev: Gold | None, checkpoint: Checkpoint) -> None:
        if not checkpoint.outcome:
            checkpoint.families = list(train.families)
        # An adapter is asked in the wording that it was trained on.
        is_begun = (checkpoint.folder / RECORD).exists()
        self._set_up_prompter(
            train, checkpoint.families, checkpoint.prompt_hash if is_begun else None
        )
        checkpoint.prompt_hash = self.prompter.templates.hash
        # With the adapter ready, no training library is needed.
        if not (checkpoint.outcome and (checkpoint.folder / ADAPTER_CONFIG).exists()):
            self._train_adapter(train, checkpoint)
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
        self._set_up_prompter(train, train.families, None)
        prompts = sum(len(self.prompter.ask(document)) for document in documents)
        replies = prompts * self.prompter.sample_count
        return f"{self._workload(train).describe()}\nprediction: {replies:,} replies"

    def _set_up_prompter(
        self, train: Gold, families: Sequence[str], prompt_hash: str | None
    ) -> None:
        context = self.prompter.context._replace(task=train.task, families=families)
        self.prompter.prepare(context._replace(prompt_hash=prompt_hash))
        if isinstance(self.prompter, Learns):
            self.prompter.fit(train, None)
        refuse_blind_prompts(self.prompter.scaffold(), train.documents)

    def _workload(self, train: Gold) -> "Workload":
        require("train", "accelerate", "bitsandbytes", "peft")
        from .workload import Workload

        return Workload(
            self,
            train,
            self.prompter.scaffold(),
            max_length=self.max_length,
            rank=self.rank,
            checkpointing=self.gradient_checkpointing,
            allow_slow=self.allow_slow,
        )

    def _train_adapter(self, train: Gold, checkpoint: Checkpoint) -> None:
        workload = self._workload(train)
        # This comes first, since a missing GPU may also be why memory is short.
        if not checkpoint.outcome:
            workload.refuse_if_slow()
        if self.check_memory:
            workload.refuse_if_large()
        from .adapter import Lora, train_adapter

        lora = Lora(self.rank, self.alpha, self.lora_dropout, self.gradient_checkpointing)
        train_adapter(self, lora, workload.pretraining, workload.dialogues, checkpoint)


@dataclass
class Llama31Qlora(Qlora):
    """Ye et al.'s Llama 3.1 8B: trained on chains of thought, and asked with self-consistency."""

    model = "unsloth/Meta-Llama-3.1-8B-Instruct-bnb-4bit"

    def listed_as(self) -> str | None:
        return None if re.search(r"llama.?3.?1", self.model, re.I) else "qlora"
