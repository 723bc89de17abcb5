"""Reading many token sequences in one go, with each shared token read once. It imports torch.

The sequences form a prefix tree, whose nodes go through the model as if they were one text. A
node's position is its depth, and a mask lets it attend to its ancestors alone.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import DynamicCache

ROOT = -1
# The nodes in one pass. Attention costs their square, and a GPU needs many to be busy.
_NODES_ON_A_CPU, _NODES_ON_A_GPU = 256, 2048
_FULL, _SLIDING = "full_attention", "sliding_attention"


class Tree:
    """Nodes are numbered in the order in which they were added."""

    def __init__(self) -> None:
        self.tokens: list[int] = []
        self.depths: list[int] = []
        # For each node, its children by their tokens.
        self._children: dict[int, dict[int, int]] = {ROOT: {}}

    def add(self, tokens: Iterable[int], after: int = ROOT) -> list[int]:
        """Add a sequence that goes on from a node, and return the node of each of its tokens."""
        path, parent = [], after
        for token in tokens:
            node = self._children[parent].setdefault(token, len(self.tokens))
            if node == len(self.tokens):
                self.tokens.append(token)
                self.depths.append(0 if parent == ROOT else self.depths[parent] + 1)
                self._children[node] = {}
            path.append(node)
            parent = node
        return path

    def depth_first(self) -> tuple[list[int], list[int]]:
        """The nodes in that order; and for each place in it, the place after its descendants."""
        sizes = [1] * len(self.tokens)
        for node in reversed(range(len(sizes))):  # A child's number is above its parent's.
            sizes[node] += sum(sizes[child] for child in self._children[node].values())
        order, waiting = [], [ROOT]
        while waiting:
            order.append(node := waiting.pop())
            waiting += reversed(self._children[node].values())
        return order[1:], [place + sizes[node] for place, node in enumerate(order[1:])]


class Pass(NamedTuple):
    """What one forward pass gives."""

    nodes: list[int]
    # Its last entries are those of `nodes`. It holds only until the next pass.
    cache: DynamicCache
    # Those of the nodes whose logits were wanted, and a row of logits for each.
    scored: list[int]
    logits: torch.Tensor


def windows_of(model: Any) -> dict[str, int | None] | None:
    """By kind of layer, how far back it attends. None if the model would not obey a tree's mask.

    Encoder-decoders, ALiBi, recurrent layers and home-made attention do not.
    """
    config = model.config.get_text_config()
    if model.config.is_encoder_decoder or not model.is_backend_compatible():
        return None
    window = getattr(config, "sliding_window", None)
    kinds = set(getattr(config, "layer_types", None) or [_SLIDING if window else _FULL])
    if not kinds <= {_FULL, _SLIDING} or getattr(config, "attention_chunk_size", None):
        return None
    return {kind: window if kind == _SLIDING else None for kind in kinds}


def usual_size(model: Any) -> int:
    return _NODES_ON_A_CPU if model.device.type == "cpu" else _NODES_ON_A_GPU


def read(model: Any, tree: Tree, wanted: Collection[int] = (), size: int = 0) -> Iterator[Pass]:
    """Run the tree through the model, `size` nodes at a time, or as many as suit its device.

    In depth-first order, the only earlier nodes that are needed again are the next one's ancestors.
    So the cache never holds more than one path and one pass.
    """
    order, subtree_ends = tree.depth_first()
    ends = torch.tensor(subtree_ends)
    depths = torch.tensor([tree.depths[node] for node in order])
    size = size or usual_size(model)
    cache, cached = DynamicCache(), torch.arange(0)
    for start in range(0, len(order), size):
        nodes = order[start : start + size]
        places = torch.arange(start, start + len(nodes))
        seen = torch.cat([cached, places])
        is_ancestor = (seen <= places[:, None]) & (places[:, None] < ends[seen])
        scored = [index for index, node in enumerate(nodes) if node in wanted]
        tokens = [tree.tokens[node] for node in nodes]
        logits = forward(model, tokens, depths[seen], is_ancestor, cache, scored)
        yield Pass(nodes, cache, [nodes[index] for index in scored], logits)
        is_needed = ends[seen] > start + len(nodes)
        keep_only(cache, is_needed)
        cached = seen[is_needed]


def forward(
    model: Any,
    tokens: list[int],
    depths: torch.Tensor,
    is_ancestor: torch.Tensor,
    cache: DynamicCache,
    scored: list[int],
) -> torch.Tensor:
    """Read some nodes, and return the logits of those at the indexes in `scored`.

    `depths` and the columns of `is_ancestor` are for the cached nodes, and then for these.
    """
    positions, masks = depths[-len(tokens) :], {}
    for kind, window in (windows_of(model) or {}).items():
        sees = is_ancestor & (positions[:, None] - depths < window) if window else is_ancestor
        bias = torch.where(sees.to(model.device), 0, torch.finfo(model.dtype).min)
        masks[kind] = bias.to(model.dtype)[None, None]
    logits: torch.Tensor = model(
        torch.tensor([tokens], device=model.device),
        # Only a model with both kinds of layer takes a mask for each.
        attention_mask=masks if len(masks) > 1 else next(iter(masks.values())),
        position_ids=positions[None].to(model.device),
        cache=cache,
        logits_to_keep=torch.tensor(scored, dtype=torch.long),
    ).logits
    return logits[0]


def padded(rows: Iterable[Sequence[int]], side: Literal["left", "right"]) -> torch.Tensor:
    tensors = [torch.tensor(row, dtype=torch.long) for row in rows]
    return pad_sequence(tensors, batch_first=True, padding_side=side)


def keep_only(cache: Any, is_kept: torch.Tensor) -> None:
    for layer in cache.layers:
        layer.keys, layer.values = layer.keys[:, :, is_kept], layer.values[:, :, is_kept]
