"""The time and memory that training needs, estimated before any weights are downloaded."""

import math
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
import torch
from torch import nn
from transformers import AutoConfig, AutoModelForCausalLM
from transformers.pytorch_utils import Conv1D

from propara_eval import Gold, InputError

from ..finetuning.base import FineTuned
from ..finetuning.loop import new_accelerator
from ..finetuning.pretrained import context_of, load_tokenizer, name_of, why_the_cpu
from ..hub import hub_commit, loading
from ..prompting.backends.local import comes_in_four_bits, compute_type
from ..prompting.scaffolds import Scaffold
from .adapter import dialogues_of

# Parameters times tokens in an hour, measured with SmolLM2-135M on two cores. The rate is fixed,
# so that every machine refuses the same jobs.
_WORK_PER_HOUR = 135e6 * 177 * 3600
_MOST_HOURS = 24
# Four bits, and the scale of each block of 64.
_QUANTISED_BYTES = 0.516
# A float32 weight and its gradient, and AdamW's two 8-bit moments.
_ADAPTER_BYTES = 10
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


class Workload:
    """The training examples, and whether this machine can train on them."""

    def __init__(
        self,
        settings: FineTuned,
        train: Gold,
        scaffold: Scaffold,
        *,
        max_length: int,
        rank: int,
        checkpointing: bool,
        allow_slow: bool,
    ) -> None:
        accelerator = new_accelerator()
        self.model_name, self.device = settings.model, accelerator.device
        commit = hub_commit(settings.model, settings.resolved_revision)
        with loading(settings.model):
            config = AutoConfig.from_pretrained(settings.model, revision=commit)
        comes_in_four_bits(config)  # This raises for any other quantisation.
        tokenizer = load_tokenizer(settings.model, commit)
        longest = min(max_length, context_of(config, tokenizer))
        self.dialogues = dialogues_of(train, scaffold, tokenizer, longest)
        earlier = settings.pretraining_data(train)
        self.pretraining = dialogues_of(earlier, scaffold, tokenizer, longest) if earlier else []
        # Batches hold examples of like length, so the longest examples share a batch.
        per_process = math.ceil(settings.batch_size / accelerator.num_processes)
        largest = sorted(self.dialogues + self.pretraining, key=len)[-per_process:]
        tokens, replies = sum(map(len, largest)), sum(len(d.reply) for d in largest)
        with loading(settings.model, "Give a causal language model"):
            model = without_weights(config)
            self.needed = needed_bytes(model, rank, tokens, replies, checkpointing=checkpointing)
        all_tokens = settings.epochs * sum(map(len, self.dialogues))
        all_tokens += settings.pretraining_epochs * sum(map(len, self.pretraining))
        self.cpu_hours = model.num_parameters() * all_tokens / _WORK_PER_HOUR
        is_slow = self.device.type == "cpu" and self.cpu_hours > _MOST_HOURS
        self.is_too_slow = is_slow and not allow_slow

    def describe(self) -> str:
        lengths = list(map(len, self.dialogues))
        return (
            f"training: {len(lengths):,} examples, with {sum(lengths):,} tokens an epoch and "
            f"{max(lengths):,} in the longest\ndevice: {self._device()}\nmemory: {self._memory()}"
        )

    def refuse_if_slow(self) -> None:
        if self.is_too_slow:
            raise InputError(
                f"Training {self.model_name} would run on {self._on_the_cpu()}: {why_the_cpu()}, "
                "or choose a smaller --model; allow_slow=true trains anyway."
            )

    def refuse_if_large(self) -> None:
        if self.needed > free_bytes(self.device):
            raise InputError(
                f"Too little memory for {self.model_name}: {self._memory()}. Choose a smaller "
                "--model or batch_size, or a larger device; check_memory=false tries anyway."
            )

    def _device(self) -> str:
        if self.device.type != "cpu":
            return name_of(self.device)
        refusal = "; that is refused without allow_slow=true" if self.is_too_slow else ""
        return self._on_the_cpu() + refusal

    def _on_the_cpu(self) -> str:
        return f"the CPU, where two cores take {in_words(self.cpu_hours)}"

    def _memory(self) -> str:
        needed, free = self.needed / 1e9, free_bytes(self.device) / 1e9
        return f"training needs over {needed:,.1f} GB, and {self.device} has {free:,.1f}"


def in_words(hours: float) -> str:
    """
    >>> in_words(0.2), in_words(30), in_words(500)
    ('under 2 hours', 'about 30 hours', 'about 21 days')
    """
    if hours < 2:
        return "under 2 hours"
    return f"about {hours:.0f} hours" if hours < 48 else f"about {hours / 24:,.0f} days"


def without_weights(config: Any) -> Any:
    """The model's shapes alone, which take no memory."""
    with torch.device("meta"):
        return AutoModelForCausalLM.from_config(config)  # type: ignore[no-untyped-call]


def needed_bytes(model: Any, rank: int, tokens: int, replies: int, *, checkpointing: bool) -> float:
    """A lower bound, for a pass over `tokens` tokens, of which `replies` belong to replies."""
    shapes = [
        layer.weight.shape
        for layer in model.modules()
        if isinstance(layer, nn.Linear | Conv1D) and layer is not model.get_output_embeddings()
    ]
    text, value_bytes = model.config.get_text_config(), compute_type().itemsize
    quantised = sum(shape.numel() for shape in shapes)
    features = sum(map(sum, shapes))  # The inputs and outputs of all linear layers.
    weights = quantised * _QUANTISED_BYTES + (model.num_parameters() - quantised) * value_bytes
    activations = features  # The values that each token keeps for the backward pass.
    if checkpointing:
        activations = features // text.num_hidden_layers + text.num_hidden_layers * text.hidden_size
    logits = replies * text.vocab_size * 3 * 4  # with their log-softmax and gradient, in float32
    adapters = features * rank * _ADAPTER_BYTES
    return float(weights + adapters + max(tokens * activations * value_bytes, logits))


def free_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0]
    free: int = psutil.virtual_memory().available
    with suppress(OSError, ValueError):
        free = min(free, int(_CONTAINER_LIMIT.read_text()))
    return free
