"""Language-model fine-tuning on unlabelled text, before the task."""

from collections.abc import Sequence
from pathlib import Path

from torch import Tensor, nn

from propara_eval.core.errors import InputError

from ..finetuning.batches import chunks
from ..finetuning.passages import tokenize
from .backbone import Backbone
from .templates import Encoder, Token


class LanguageModel(nn.Module):
    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        self.backbone = backbone

    def forward(self, inputs: Sequence[Sequence[Token]]) -> Tensor:
        loss: Tensor = self.backbone(inputs, with_lm=True)[1]
        return loss


def read_unlabelled(path: Path, encoder: Encoder, context: int) -> list[list[Token]]:
    """An input for each line. A line longer than the context continues in the next input."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as such, a document a line.") from None
    documents = (tokenize(line, encoder.tokenizer)[0] for line in lines if line.strip())
    pieces = [piece for ids in documents for piece in chunks(ids, context - 1)]
    if not pieces:
        raise InputError(f"{path} holds no text. Give lm_text a file with a document a line.")
    return [[encoder.start, *map(Token, piece)] for piece in pieces]
