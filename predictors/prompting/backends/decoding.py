"""Batched decoding that reads each shared prefix once. Importing this imports torch.

Transformers' `generate` cannot share prefixes, drop finished rows, or seed each row separately.
A seed for each row keeps a sample the same in whatever batch it falls.
"""

from collections.abc import Callable, Generator, Iterator, Sequence
from inspect import signature
from typing import Any, NamedTuple

import torch
from transformers import DynamicCache, DynamicLayer

from .tree import Tree, forward, keep_only, padded, read, windows_of

# It yields the logits of each live row's next token. It is then sent the indexes of the rows that
# go on, among those, and their tokens.
Steps = Generator[torch.Tensor, tuple[list[int], list[int]], None]
# Rows stay in their tree if its cache is this many times smaller than one for each row would be.
# In a tree each row is compared with the others' tokens too, so a small saving does not pay.
_LEAST_SAVING = 2


class BatchRow(NamedTuple):
    prompt: list[int]
    max_tokens: int
    seed: int


@torch.inference_mode()
def decode(
    model: Any, rows: Sequence[BatchRow], temperature: float, is_whole: Callable[[list[int]], bool]
) -> Iterator[tuple[int, list[int]]]:
    """Yield each row's index and new tokens, as soon as they are whole or reach the limit."""
    generators = [torch.Generator(model.device).manual_seed(row.seed) for row in rows]
    written: list[list[int]] = [[] for _ in rows]
    live, steps = list(range(len(rows))), _steps_for(model, rows)
    logits = next(steps)
    while True:
        chosen = _choose(logits, temperature, [generators[index] for index in live])
        kept = []
        for slot, (index, token) in enumerate(zip(live, chosen, strict=True)):
            written[index].append(token)
            if is_whole(written[index]) or len(written[index]) == rows[index].max_tokens:
                yield index, written[index]
            else:
                kept.append(slot)
        if not kept:
            return
        live = [live[slot] for slot in kept]
        logits = steps.send((kept, [chosen[slot] for slot in kept]))


def _steps_for(model: Any, rows: Sequence[BatchRow]) -> Steps:
    prompts = [row.prompt for row in rows]
    if model.config.is_encoder_decoder:
        return _from_an_encoder(model, prompts)
    cache = DynamicCache(config=model.config)
    has_attention = any(isinstance(layer, DynamicLayer) for layer in cache.layers)
    if not (has_attention and "cache" in signature(model.forward).parameters):
        return _with_no_cache(model, prompts)
    if not (windows := windows_of(model)):
        return _side_by_side(model, prompts, cache)
    tree = Tree()
    paths = [tree.add(prompt[:-1]) for prompt in prompts]
    replies = sum(row.max_tokens for row in rows)
    if _LEAST_SAVING * (len(tree.tokens) + replies) <= sum(map(len, prompts)) + replies:
        return _in_a_tree(model, prompts, paths, _cache_of(model, tree))
    # A sliding window's own cache forgets, and so cannot be filled from the tree's.
    if all(paths) and not any(windows.values()):
        index = padded(paths, "left")
        for number, layer in enumerate(_cache_of(model, tree).layers):
            keys, values = layer.keys[0][:, index], layer.values[0][:, index]
            cache.update(keys.transpose(0, 1), values.transpose(0, 1), number)
    return _side_by_side(model, prompts, cache)


def _cache_of(model: Any, tree: Tree) -> Any:
    """It has an entry for each node, in the order of their numbers."""
    nodes, by_pass = [], []
    for done in read(model, tree):
        new = slice(-len(done.nodes), None)
        layers: Any = done.cache.layers
        by_pass.append(
            [(each.keys[:, :, new].clone(), each.values[:, :, new].clone()) for each in layers]
        )
        nodes += done.nodes
    cache, by_number = DynamicCache(), torch.tensor(nodes, dtype=torch.long).argsort()
    for number, layer in enumerate(zip(*by_pass, strict=True)):
        keys, values = (
            torch.cat(parts, dim=2)[:, :, by_number] for parts in zip(*layer, strict=True)
        )
        cache.update(keys, values, number)
    return cache


def _in_a_tree(
    model: Any, prompts: Sequence[list[int]], paths: Sequence[list[int]], cache: DynamicCache
) -> Steps:
    """Each new token is a further node, so the rows go on sharing one cache."""
    depths = torch.zeros(cache.get_seq_length(), dtype=torch.long)
    sees = torch.zeros(len(paths), len(depths), dtype=torch.bool)
    for row, path in enumerate(paths):
        sees[row, path], depths[path] = True, torch.arange(len(path))
    tokens = [prompt[-1] for prompt in prompts]
    while True:
        depths = torch.cat([depths, sees.sum(1)])
        sees = torch.cat([sees, torch.eye(len(tokens), dtype=torch.bool)], dim=1)
        kept, tokens = yield forward(model, tokens, depths, sees, cache, list(range(len(tokens))))
        if len(kept) < len(sees):
            is_seen = sees[kept].any(0)
            keep_only(cache, is_seen)
            sees, depths = sees[kept][:, is_seen], depths[is_seen]


def _side_by_side(model: Any, prompts: Sequence[list[int]], cache: DynamicCache) -> Steps:
    """Each row has its own cache. That is empty, or holds all but the prompts' last tokens."""
    mask = padded([[1] * len(prompt) for prompt in prompts], "left").to(model.device)
    tokens = padded(prompts, "left")[:, cache.get_seq_length() :].to(model.device)
    while True:
        positions = (mask.cumsum(1) - 1).clamp(min=0)[:, -tokens.shape[1] :]
        output = model(
            tokens, attention_mask=mask, position_ids=positions, cache=cache, logits_to_keep=1
        )
        kept, chosen = yield output.logits[:, -1]
        _keep_rows(cache, kept, mask)
        tokens = tokens.new_tensor(chosen)[:, None]
        mask = torch.nn.functional.pad(mask[kept], (0, 1), value=1)


def _with_no_cache(model: Any, texts: Sequence[list[int]]) -> Steps:
    """Recurrent models misuse our cache or mask, so each step reads the whole text again."""
    while True:
        outputs = (model(torch.tensor([text], device=model.device)) for text in texts)
        kept, chosen = yield torch.stack([output.logits[0, -1] for output in outputs])
        texts = [[*texts[row], token] for row, token in zip(kept, chosen, strict=True)]


def _from_an_encoder(model: Any, prompts: Sequence[list[int]]) -> Steps:
    """An encoder sees its whole prompt at once, so the prompts can share nothing."""
    mask = padded([[1] * len(prompt) for prompt in prompts], "right").to(model.device)
    tokens = padded(prompts, "right").to(model.device)
    encoded, cache = model.get_encoder()(tokens, attention_mask=mask)[0], None
    chosen = [model.config.decoder_start_token_id] * len(prompts)
    while True:
        output = model(
            encoder_outputs=(encoded,),
            attention_mask=mask,
            decoder_input_ids=tokens.new_tensor(chosen)[:, None],
            cache=cache,
            use_cache=True,
        )
        kept, chosen = yield output.logits[:, -1]
        _keep_rows(cache := output.cache, kept, mask)
        encoded, mask = encoded[kept], mask[kept]


def _keep_rows(cache: Any, kept: list[int], mask: torch.Tensor) -> None:
    if len(kept) < len(mask):
        cache.reorder_cache(torch.tensor(kept, device=mask.device))


def _choose(
    logits: torch.Tensor, temperature: float, generators: Sequence[torch.Generator]
) -> list[int]:
    if temperature > 0:
        # Gumbel-max sampling is less sensitive to rounding than a search of the cumulative sum.
        draws = [torch.rand(logits.shape[1], generator=g, device=g.device) for g in generators]
        gumbel_noise = -(-torch.stack(draws).to(logits.device).log()).log()
        logits = logits.float() / temperature + gumbel_noise
    return logits.argmax(-1).tolist()
