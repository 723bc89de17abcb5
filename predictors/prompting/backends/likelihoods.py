"""The log-probability of each option after its context. Importing this imports torch."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from copy import deepcopy
from itertools import groupby
from typing import Any

import torch

from .local import Choice
from .tree import Tree, padded, read, windows_of

# Where no tree can be used, this many options are read at once, each with its whole context.
_ROWS = 8


@torch.inference_mode()
def likelihoods(
    model: Any, choices: Sequence[Choice], size: int = 0
) -> Iterator[tuple[int, list[float]]]:
    """Yield each choice's index with its options' log-probabilities, as soon as it has them all.

    `size` is the most nodes in one pass.
    """
    if windows_of(model):
        yield from _in_a_tree(model, choices, size)
    else:
        yield from enumerate(_alone(model, choice) for choice in choices)


def _in_a_tree(
    model: Any, choices: Sequence[Choice], size: int
) -> Iterator[tuple[int, list[float]]]:
    tree = Tree()
    # For each node: the choice and option that need its logits, and the token that they ask about.
    asked: dict[int, list[tuple[int, int, int]]] = defaultdict(list)
    for index, (context, options) in enumerate(choices):
        last = tree.add(context)[-1]
        for number, option in enumerate(options):
            # An option's last token is only predicted, so it needs no node.
            nodes = [last, *tree.add(option[:-1], after=last)]
            for node, token in zip(nodes, option, strict=True):
                asked[node].append((index, number, token))
    sums = [[0.0] * len(choice.options) for choice in choices]
    tokens_left = [sum(map(len, choice.options)) for choice in choices]
    for done in read(model, tree, asked, size):
        terms = [(row, *term) for row, node in enumerate(done.scored) for term in asked[node]]
        rows, tokens = [term[0] for term in terms], [term[-1] for term in terms]
        logits = done.logits.float()
        values = (logits[rows, tokens] - logits.logsumexp(-1)[rows]).tolist()
        for (_, index, number, _), value in zip(terms, values, strict=True):
            sums[index][number] += value
            tokens_left[index] -= 1
            if not tokens_left[index]:
                yield index, sums[index]


def _alone(model: Any, choice: Choice) -> list[float]:
    """Options share a row if they differ only in their last token, or if one begins another."""
    rows: list[list[int]] = []
    row_of = {}
    for option in sorted(choice.options, key=len, reverse=True):
        start = option[:-1]
        number = next((n for n, row in enumerate(rows) if row[: len(start)] == start), len(rows))
        if number == len(rows):
            rows.append(start)
        row_of[tuple(option)] = number
    read_rows = _decoded if model.config.is_encoder_decoder else _continued
    logprobs = [logits.float().log_softmax(-1) for logits in read_rows(model, choice.context, rows)]
    return [
        logprobs[row_of[tuple(option)]][range(len(option)), option].sum().item()
        for option in choice.options
    ]


def _continued(
    model: Any, context: list[int], rows: Sequence[Sequence[int]]
) -> Iterator[torch.Tensor]:
    """For each row, the logits after the context and after each of the row's tokens."""
    for start in range(0, len(rows), _ROWS):
        tokens = padded([[*context, *row] for row in rows[start : start + _ROWS]], "right")
        wanted = tokens.shape[1] - len(context) + 1
        # No token attends to the padding after it, so that needs no mask.
        output = model(tokens.to(model.device), use_cache=False, logits_to_keep=wanted)
        yield from output.logits[:, -wanted:]


def _decoded(
    model: Any, context: list[int], rows: Sequence[Sequence[int]]
) -> Iterator[torch.Tensor]:
    """The same for an encoder-decoder. The first step's cache spares each row the context."""
    first = model(
        torch.tensor([context], device=model.device),
        decoder_input_ids=torch.tensor(
            [[model.config.decoder_start_token_id]], device=model.device
        ),
        use_cache=True,
    )
    if rows == [[]]:
        yield first.logits[0]
        return
    # The rows come longest first. Those of like length go together, so that little is padding.
    for _, alike in groupby(rows, key=lambda row: len(row).bit_length()):
        tokens, cache = padded(alike, "right").to(model.device), deepcopy(first.cache)
        for layer in (*cache.self_attention_cache.layers, *cache.cross_attention_cache.layers):
            # These are views, where `batch_repeat_interleave` would copy the context for each row.
            layer.keys, layer.values = (
                each.expand(len(tokens), -1, -1, -1) for each in (layer.keys, layer.values)
            )
        encoded = first.encoder_last_hidden_state.expand(len(tokens), -1, -1)
        later = model(encoder_outputs=(encoded,), decoder_input_ids=tokens, cache=cache).logits
        yield from torch.cat([first.logits.expand(len(tokens), -1, -1), later], dim=1)
