"""A backbone, a reader and a head, joined into the network that the loop trains."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from propara_eval import Document, Gold, InputError, LocationGrid
from propara_eval.core.documents import Grid

from ..finetuning.base import FineTuned
from ..finetuning.heads import gold_path
from ..finetuning.loop import chunks
from ..finetuning.network import Network, headline_score, sentence_score
from ..finetuning.passages import tokenize
from ..finetuning.pretrained import context_of
from .layers import READERS, Backbone, Encoded, LocationHead, PresenceHead
from .templates import MARKERS, Encoder, Example, Role, Token


class EtNetwork(Network[list[Example]]):
    def __init__(
        self,
        settings: FineTuned,
        backbone: Backbone,
        encoder: Encoder,
        reader: str,
        task: str,
        locations: bool,
        lm_weight: float,
    ) -> None:
        super().__init__(settings.model, context_of(backbone.model.config, backbone.tokenizer))
        self.encoder, self.lm_weight, self.batch_size = encoder, lm_weight, settings.batch_size
        self.backbone, self.reader = backbone, READERS[reader](backbone.size)
        size = self.reader.widths * backbone.size
        self.head = (
            LocationHead(size, backbone.size, locations)
            if task == "location"
            else PresenceHead(size)
        )

    def pretrained_model(self) -> Any:
        return self.backbone.model

    def encode(self, document: Document) -> list[Example]:
        examples = self.encoder.examples(document)
        lengths = [len(tokens) for example in examples for tokens in example.inputs]
        self.refuse_if_long(document, max(lengths, default=0))
        return examples

    def examples(self, train: Gold) -> list[Example]:
        examples = []
        for grid in train.grids:
            for index, example in enumerate(self.encode(grid.document)):
                example.gold = grid.tracks[index : index + len(example.names)]
                examples.append(example)
        return examples

    def forward(self, examples: Sequence[Example]) -> Tensor:
        """The mean loss of a track, plus the weighted language-model loss of a token."""
        encodings, lm_loss = self.read(examples, with_lm=self.lm_weight > 0)
        losses = []
        for encoded in encodings:
            tracks: Iterator[Any] = zip(self.reader(encoded), encoded.example.gold, strict=True)
            track_losses = [self.head.loss(steps, encoded, gold) for steps, gold in tracks]
            losses.append(torch.stack(track_losses).mean())
        return torch.stack(losses).mean() + self.lm_weight * lm_loss

    def read(self, examples: Sequence[Example], with_lm: bool) -> tuple[list[Encoded], Tensor]:
        inputs = [tokens for example in examples for tokens in example.inputs]
        states, lm_loss = self.backbone(inputs, with_lm)
        # A few of GPT-2's dimensions are a hundred times the rest, so tanh evens them out.
        by_example = states.tanh().split([len(example.inputs) for example in examples])
        encodings = []
        for example, rows in zip(examples, by_example, strict=True):
            tokens = [token for tokens in example.inputs for token in tokens]
            lengths = map(len, example.inputs)
            unpadded = torch.cat([row[:length] for row, length in zip(rows, lengths, strict=True)])
            steps = unpadded[[i for i, token in enumerate(tokens) if token.role is Role.CLS]]
            text = unpadded[[i for i, token in enumerate(tokens) if token.is_read]]
            entities = torch.stack([self.backbone.embed(name).sum(0) for name in example.names])
            encodings.append(Encoded(example, steps, text, entities))
        return encodings, lm_loss

    @torch.no_grad()
    def decode(self, encoded: list[Example], bonus: float = 0.0) -> list[Any]:
        tracks = []
        # One document's inputs are of like length, so they make good batches.
        for batch in chunks(encoded, self.batch_size):
            encodings, _ = self.read(batch, with_lm=False)
            for each in encodings:
                tracks += [self.head.decode(steps, each, bonus) for steps in self.reader(each)]
        return tracks

    def dev_score(self, encoded: Mapping[str, list[Example]], dev: Gold) -> float:
        """The paper's metric: F1 on Recipes, or the micro average of Cat-1 and Cat-2."""
        scores = self.scores(encoded, dev)
        if dev.task == "presence" or dev.families:
            return headline_score(scores)
        return sentence_score(scores, "micro_cat12")

    def attribute(self, grid: Grid, entity: int, step: int) -> list[tuple[str, float]]:
        """Each token's text, and its share of the gradient of the loss of the step's gold label.

        This is the measure of Gupta and Durrett's Figure 4.
        """
        examples = self.encode(grid.document)
        # There is one example for each entity, or a single one with a row for each entity.
        example, row = (examples[0], entity) if len(examples) == 1 else (examples[entity], 0)
        labels = (
            gold_path(grid.tracks[entity])
            if isinstance(grid, LocationGrid)
            else grid.tracks[entity]
        )
        # Role vectors are added to the word embeddings, so the two have the same gradient.
        role_vectors: list[Tensor] = []
        with self.backbone.roles.register_forward_hook(
            lambda _, __, output: role_vectors.append(output)
        ):
            (encoded,), _ = self.read([example], with_lm=False)
        logits = self.head.classify(self.reader(encoded)[row, step])
        loss = cross_entropy(logits, torch.tensor(int(labels[step]), device=logits.device))
        (gradient,) = torch.autograd.grad(loss, role_vectors)
        index = step if len(example.inputs) > 1 else 0
        tokens = example.inputs[index]
        # Apple's GPUs have no float64.
        norms = gradient[index, : len(tokens)].cpu().double().norm(dim=1)
        shares = (norms / norms.sum()).nan_to_num().tolist()
        return list(zip(_texts(tokens, self.encoder.tokenizer), shares, strict=True))


def _texts(tokens: list[Token], tokenizer: Any) -> list[str]:
    """Each token's text. A token is decoded after its neighbour, to keep its leading space."""
    texts = [f"[{tokens[0].role.name}]"]
    for before, token in pairwise(tokens):
        text = tokenizer.decode([before.id, token.id]).removeprefix(tokenizer.decode([before.id]))
        texts.append(f" [{token.role.name}]" if token.role in MARKERS else text)
    return texts


class LanguageModel(nn.Module):
    """The backbone alone, to be trained on unlabelled text before the task."""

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
