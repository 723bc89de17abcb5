"""QLoRA's settings, and the prompter that they describe."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from annotated_types import Ge, Gt, Le

from propara_eval.core.errors import InputError, require

from ..finetuning.settings import (
    Accumulation,
    BatchSize,
    Epochs,
    LearningRate,
    ModelSettings,
    Warmup,
)
from ..prompting import presets
from ..prompting.options import CacheFile, KeepGoing, Offline, PromptFolder, TensorParallel

ChatModel = Annotated[str, "A chat model: a Hugging Face name, or a folder."]
ScaffoldName = Literal["direct", "cot", "selfcons", "fewshot", "grid"]

# These are passed to the prompter under the same names. None keeps the scaffold's default.
_PASSED_ON = (
    "model", "seed", "prompts", "backend", "temperature", "max_tokens", "samples", "cache",
    "tensor_parallel", "keep_going", "offline",
)  # fmt: skip


@dataclass
class QloraSettings(ModelSettings):
    epochs: Epochs = 1.0
    batch_size: BatchSize = 2
    accumulation: Accumulation = 4
    learning_rate: LearningRate = 2e-4
    warmup: Warmup = 5.0
    checks_per_epoch: Annotated[int, "How often the training loss is reported.", Gt(0)] = 10
    # Dev is not scored, since that would cost a whole run; so nothing stops training early.
    patience: int = field(default=1, init=False)

    model: ChatModel = ""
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
    temperature: Annotated[float | None, "By default the scaffold's."] = None
    max_tokens: Annotated[int | None, "The longest reply; by default the scaffold's."] = None
    samples: Annotated[int | None, "selfcons: the replies that vote; by default 8."] = None
    cache: CacheFile = None
    decode_batch_size: Annotated[int | None, "The most replies written at once."] = None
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
