"""The log-probability of each option after its context. Importing this imports torch."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from .local import Choice
from .tree import Tree, read, windows_of

# Where no tree can be used, this many options are read at once, each with its whole context.
_ROWS = 8


@torch.inference_mode()
def likelihoods(model: Any, choices: Sequence[Choice]) -> Iterator[tuple[int, list[float]]]:
    """Yield each choice's index with its options' log-probabilities, as soon as it has them all."""
    if windows_of(model):
        yield from _in_a_tree(model, choices)
    else:
        yield from enumerate(_alone(model, choice) for choice in choices)


def _in_a_tree(model: Any, choices: Sequence[Choice]) -> Iterator[tuple[int, list[float]]]:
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
    for done in read(model, tree, asked):
        terms = [(row, *term) for row, node in enumerate(done.scored) for term in asked[node]]
        rows, tokens = [term[0] for term in terms], [term[-1] for term in terms]
        values = _log_probabilities(done.logits, rows, tokens)
        for (_, index, number, _), value in zip(terms, values, strict=True):
            sums[index][number] += value
            tokens_left[index] -= 1
            if not tokens_left[index]:
                yield index, sums[index]


def _alone(model: Any, choice: Choice) -> list[float]:
    """Options that differ only in their last token share a row."""
    beginnings = list(dict.fromkeys(tuple(option[:-1]) for option in choice.options))
    read_rows = _decoded if model.config.is_encoder_decoder else _continued
    logits = dict(zip(beginnings, read_rows(model, choice.context, beginnings), strict=True))
    return [
        sum(
            _log_probabilities(
                logits[tuple(option[:-1])][: len(option)], range(len(option)), option
            )
        )
        for option in choice.options
    ]


def _continued(
    model: Any, context: list[int], rows: Sequence[Sequence[int]]
) -> Iterator[torch.Tensor]:
    """For each row, the logits after the context and after each of the row's tokens."""
    for start in range(0, len(rows), _ROWS):
        tokens = _right_padded([[*context, *row] for row in rows[start : start + _ROWS]])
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
    longer = [row for row in rows if row]
    later: Iterator[torch.Tensor] = iter(())
    if longer:
        first.cache.batch_repeat_interleave(len(longer))
        later = iter(
            model(
                encoder_outputs=(first.encoder_last_hidden_state.expand(len(longer), -1, -1),),
                decoder_input_ids=_right_padded(longer).to(model.device),
                cache=first.cache,
            ).logits
        )
    for row in rows:
        yield torch.cat([first.logits[0], next(later)]) if row else first.logits[0]


def _log_probabilities(
    logits: torch.Tensor, rows: Sequence[int], tokens: Sequence[int]
) -> list[float]:
    """Of each token, in its row of the logits."""
    totals = logits.float().logsumexp(-1)
    return (logits[list(rows), list(tokens)].float() - totals[list(rows)]).tolist()


def _right_padded(rows: Sequence[Sequence[int]]) -> torch.Tensor:
    width = max(map(len, rows))
    return torch.tensor([[*row, *[0] * (width - len(row))] for row in rows])
