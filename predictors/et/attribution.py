"""Which input tokens a prediction is sensitive to, as in Gupta and Durrett's Figure 4."""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from propara_eval.core.documents import Grid
from propara_eval.tasks.location.grids import LocationGrid

from ..finetuning.crf import gold_path
from .system import EtSystem
from .templates import MARKERS, Token


def attribute(system: EtSystem, grid: Grid, entity: int, step: int) -> list[tuple[str, float]]:
    """Each token's text, and its share of the gradient of the loss of the step's gold label."""
    network, examples = system.network, system.encode(grid.document)
    # There is one example for each entity, or a single one with a row for each entity.
    example, row = (examples[0], entity) if len(examples) == 1 else (examples[entity], 0)
    labels = (
        gold_path(grid.tracks[entity]) if isinstance(grid, LocationGrid) else grid.tracks[entity]
    )
    # Role vectors are added to the word embeddings, so the two have the same gradient.
    role_vectors: list[Tensor] = []
    with network.backbone.roles.register_forward_hook(
        lambda _, __, output: role_vectors.append(output)
    ):
        (encoded,), _ = network.encode([example], with_lm=False)
    logits = network.head.classify(network.reader(encoded)[row, step])
    loss = cross_entropy(logits, torch.tensor(int(labels[step]), device=logits.device))
    (gradient,) = torch.autograd.grad(loss, role_vectors)
    index = step if len(example.inputs) > 1 else 0
    tokens = example.inputs[index]
    # Apple's GPUs have no float64.
    norms = gradient[index, : len(tokens)].cpu().double().norm(dim=1)
    shares = (norms / norms.sum()).nan_to_num().tolist()
    return list(zip(_texts(tokens, system.encoder.tokenizer), shares, strict=True))


def _texts(tokens: list[Token], tokenizer: Any) -> list[str]:
    """Each token's text. A token is decoded after its neighbour, to keep its leading space."""
    texts = [f"[{tokens[0].role.name}]"]
    for before, token in pairwise(tokens):
        text = tokenizer.decode([before.id, token.id]).removeprefix(tokenizer.decode([before.id]))
        texts.append(f" [{token.role.name}]" if token.role in MARKERS else text)
    return texts
