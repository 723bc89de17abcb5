"""Batched decoding that reads each shared prefix once. Importing this imports torch.

Transformers' `generate` cannot share prefixes, drop finished rows, or seed each row separately.
A seed for each row keeps a sample the same in whatever batch it falls.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

import torch
from transformers import DynamicCache, DynamicLayer

# Attention costs the square of a tree's size, so a large batch is split into several trees.
_TREE_TOKENS = 512


class Row(NamedTuple):
    prompt: list[int]
    max_tokens: int
    seed: int


class Tree(NamedTuple):
    """Prompts with their common prefixes merged. Each path lists one prompt's nodes."""

    tokens: list[int]
    paths: list[list[int]]


@torch.inference_mode()
def decode(
    model: Any, rows: Sequence[Row], temperature: float, stops: Collection[int | None]
) -> Iterator[tuple[int, list[int]]]:
    """Yield each row's index and new tokens, as soon as it ends."""
    tokens = _left_padded([row.prompt for row in rows]).to(model.device)
    mask = _left_padded([[1] * len(row.prompt) for row in rows]).to(model.device)
    cache = DynamicCache(config=model.config)
    # Sliding windows, recurrent layers and home-made attention do not obey a tree's mask.
    if model.is_backend_compatible() and all(type(layer) is DynamicLayer for layer in cache.layers):
        _prefill(model, [row.prompt[:-1] for row in rows], cache)
        tokens = tokens[:, -1:]
    generators = [torch.Generator(model.device).manual_seed(row.seed) for row in rows]
    written: list[list[int]] = [[] for _ in rows]
    live = list(range(len(rows)))
    while live:
        positions = (mask.cumsum(1) - 1).clamp(min=0)[:, -tokens.shape[1] :]
        logits = model(
            tokens, attention_mask=mask, position_ids=positions, cache=cache, logits_to_keep=1
        ).logits[:, -1]
        chosen = _choose(logits, temperature, [generators[index] for index in live])
        kept = []
        for slot, (index, token) in enumerate(zip(live, chosen, strict=True)):
            written[index].append(token)
            if token in stops or len(written[index]) == rows[index].max_tokens:
                yield index, written[index]
            else:
                kept.append(slot)
        if 0 < len(kept) < len(live):
            kept_slots: Any = torch.tensor(kept, device=mask.device)
            cache.reorder_cache(kept_slots)
        live = [live[slot] for slot in kept]
        tokens = tokens.new_tensor([[chosen[slot]] for slot in kept])
        mask = torch.nn.functional.pad(mask[kept], (0, 1), value=1)


def merge_prefixes(prompts: Sequence[Sequence[int]]) -> list[Tree]:
    trees: list[Tree] = []
    # A node's number, by its parent's number (-1 at the root) and its token.
    nodes: dict[tuple[int, int], int] = {}
    for prompt in prompts:
        if not trees or len(trees[-1].tokens) > len(prompt) + _TREE_TOKENS:
            trees.append(Tree([], []))
            nodes = {}
        tree, path, node = trees[-1], [], -1
        for token in prompt:
            node = nodes.setdefault((node, token), len(nodes))
            if node == len(tree.tokens):
                tree.tokens.append(token)
            path.append(node)
        tree.paths.append(path)
    return trees


def _prefill(model: Any, prompts: Sequence[Sequence[int]], cache: DynamicCache) -> None:
    """Fill the cache for all prompts. Each tree is one input, whose nodes see their ancestors."""
    tree_caches: list[Any] = []
    paths, offset = [], 0
    for tree in merge_prefixes(prompts):
        size = len(tree.tokens)
        sees = torch.zeros(size, size, dtype=torch.bool)
        for path in tree.paths:
            nodes = torch.tensor(path)
            sees[nodes[:, None], nodes] = True
        sees = sees.tril().to(model.device)  # An ancestor always has the lower number.
        bias = torch.where(sees, 0, torch.finfo(model.dtype).min).to(model.dtype)
        tree_caches.append(DynamicCache(config=model.config))
        model(
            torch.tensor([tree.tokens], device=model.device),
            attention_mask=bias[None, None],
            position_ids=sees.sum(1)[None] - 1,
            cache=tree_caches[-1],
            logits_to_keep=1,
        )
        paths += [[offset + node for node in path] for path in tree.paths]
        offset += size
    index = _left_padded(paths)
    by_layer = zip(*(tree_cache.layers for tree_cache in tree_caches), strict=True)
    for number, layers in enumerate(by_layer):
        keys = torch.cat([layer.keys[0] for layer in layers], dim=1)[:, index]
        values = torch.cat([layer.values[0] for layer in layers], dim=1)[:, index]
        cache.update(keys.transpose(0, 1), values.transpose(0, 1), number)


def _choose(
    logits: torch.Tensor, temperature: float, generators: Sequence[torch.Generator]
) -> list[int]:
    if temperature > 0:
        # Gumbel-max sampling is less sensitive to rounding than a search of the cumulative sum.
        draws = [torch.rand(logits.shape[1], generator=g, device=g.device) for g in generators]
        gumbel_noise = -(-torch.stack(draws).to(logits.device).log()).log()
        logits = logits.float() / temperature + gumbel_noise
    return logits.argmax(-1).tolist()


def _left_padded(rows: Sequence[Sequence[int]]) -> torch.Tensor:
    width = max(map(len, rows))
    return torch.tensor([[0] * (width - len(row)) + list(row) for row in rows])
