"""Training examples, and the loss on their replies alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence

from propara_eval import Gold, InputError
from propara_eval.core.errors import quote

from ..prompting.backends.turns import end_of_turn, prompt_tokens, reply_tokens
from ..prompting.scaffolds import Scaffold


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
