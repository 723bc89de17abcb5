"""Training a peft adapter into a checkpoint's folder, with a loss on the replies alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import torch
from accelerate.utils.memory import clear_device_cache
from bitsandbytes.optim.adamw import AdamW8bit
from peft import LoraConfig, get_peft_model
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence

from propara_eval import Gold, InputError
from propara_eval.core.errors import quote

from ..finetuning.base import FineTuned, Schedule
from ..finetuning.checkpoint import PRETRAINING, RECORD, WEIGHTS, Checkpoint
from ..finetuning.loop import Loop, new_accelerator
from ..hub import hub_commit, loading
from ..prompting.backends.local import (
    ADAPTER_CONFIG,
    end_of_turn,
    load_model,
    prompt_tokens,
    reply_tokens,
)
from ..prompting.scaffolds import Scaffold

_ADAPTER_WEIGHTS = "adapter_model.safetensors"


class Lora(NamedTuple):
    rank: int
    alpha: int
    dropout: float
    gradient_checkpointing: bool


@dataclass
class Dialogue:
    prompt: list[int]
    # The reply includes the end-of-turn token, so that the model learns to stop.
    reply: list[int]

    def __len__(self) -> int:
        return len(self.prompt) + len(self.reply)


def dialogues_of(train: Gold, scaffold: Scaffold, tokenizer: Any, longest: int) -> list[Dialogue]:
    end = end_of_turn(tokenizer)
    if end is None:
        raise InputError(
            f"{tokenizer.name_or_path} has no token to end a reply. Give a chat model."
        )
    dialogues = []
    for grid in train.grids:
        questions = scaffold.questions(grid.document)
        pairs = [
            (scaffold.prompt(question), scaffold.right_reply(question, grid))
            for question in questions
        ]
        grid_dialogues = [
            Dialogue(prompt_tokens(tokenizer, prompt), [*reply_tokens(tokenizer, reply), end])
            for prompt, reply in pairs
        ]
        length = max(map(len, grid_dialogues))
        if length > longest:
            raise InputError(
                f"The document {quote(grid.document.id)} makes an example of {length:,} tokens, "
                f"and the limit is {longest:,}. Raise max_length, or choose a --model with a "
                "longer context."
            )
        dialogues += grid_dialogues
    return dialogues


class ReplyLoss(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, dialogues: Sequence[Dialogue]) -> Tensor:
        """The mean over dialogues of the mean loss of a reply's token."""
        rows = [torch.tensor([*d.prompt, *d.reply]) for d in dialogues]
        # The padding comes last, where a causal model cannot see it, so no mask is needed.
        ids = pad_sequence(rows, batch_first=True).to(self.model.device)
        is_reply = torch.zeros_like(ids, dtype=torch.bool)
        for row, dialogue in zip(is_reply, dialogues, strict=True):
            row[len(dialogue.prompt) : len(dialogue)] = True
        # Logits for the prompt would take more memory than all the rest.
        output_layer, predicts_reply = self.model.get_output_embeddings(), is_reply[:, 1:]
        with output_layer.register_forward_pre_hook(lambda _, inputs: (inputs[0][predicts_reply],)):
            logits = self.model(input_ids=ids[:, :-1], use_cache=False).logits
        losses = cross_entropy(logits.float(), ids[is_reply], reduction="none")
        by_dialogue = torch.split(losses, [len(dialogue.reply) for dialogue in dialogues])
        return torch.stack([token_losses.mean() for token_losses in by_dialogue]).mean()


def train_adapter(
    settings: FineTuned,
    lora: Lora,
    pretraining: Sequence[Dialogue],
    dialogues: Sequence[Dialogue],
    checkpoint: Checkpoint,
) -> None:
    accelerator = new_accelerator()
    model = _adapted_model(settings, lora, accelerator.device)
    if pretraining and not checkpoint.outcome:
        schedule = replace(settings, epochs=settings.pretraining_epochs)
        _train(model, pretraining, schedule, checkpoint.stage(PRETRAINING))
    _train(model, dialogues, settings, checkpoint)
    accelerator.wait_for_everyone()
    if accelerator.is_main_process:
        _save_adapter(model, checkpoint.folder)
        checkpoint.seal()
    accelerator.wait_for_everyone()
    # Prediction loads the model anew, and needs the room.
    del model
    clear_device_cache(garbage_collection=True)


def _train(
    model: Any, dialogues: Sequence[Dialogue], schedule: Schedule, checkpoint: Checkpoint
) -> None:
    adapters = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimizer = optimizer_for(model.device)(
        adapters, schedule.learning_rate, weight_decay=schedule.weight_decay
    )
    Loop(ReplyLoss(model), optimizer, dialogues, schedule, checkpoint).run()


def _adapted_model(settings: FineTuned, lora: Lora, device: torch.device) -> Any:
    commit = hub_commit(settings.model, settings.resolved_revision)
    with loading(settings.model):
        model = load_model(settings.model, commit, four_bit=True, device_map={"": device})
    if lora.gradient_checkpointing:
        model.activation_checkpointing_enable()
    config = LoraConfig(
        r=lora.rank, lora_alpha=lora.alpha, lora_dropout=lora.dropout,
        target_modules="all-linear", task_type="CAUSAL_LM", revision=commit,
    )  # fmt: skip
    torch.manual_seed(settings.seed)
    return get_peft_model(model, config)


def optimizer_for(device: torch.device) -> Any:
    """The 8-bit optimiser does not run on Apple's GPUs."""
    return torch.optim.AdamW if device.type == "mps" else AdamW8bit


def _save_adapter(model: Any, folder: Path) -> None:
    """Save in peft's format. The configuration moves last, since it marks a complete adapter."""
    config = model.peft_config["default"]
    config.target_modules = sorted(config.target_modules)  # A set's order would change the hash.
    with TemporaryDirectory(dir=folder) as temporary:
        model.save_pretrained(temporary, save_embedding_layers=False)
        for name in (_ADAPTER_WEIGHTS, ADAPTER_CONFIG):
            path = Path(temporary, name)
            path.chmod((folder / RECORD).stat().st_mode)
            path.replace(folder / name)
    (folder / WEIGHTS).unlink()
