"""Options' log-probabilities from a server that echoes its prompts, with those of their tokens.

Servers count `text_offset` in different ways. So the context is also sent alone, and its number of
tokens shows where each option starts.
"""

import re
from collections.abc import Sequence
from typing import Any

from propara_eval import InputError
from propara_eval.questions.chat import Prompt, as_stored


def texts_to_echo(prompt: Prompt) -> list[str]:
    return [prompt.context + option for option in ("", *prompt.options)]


def option_logprobs(echoes: Sequence[Any], prompt: Prompt) -> tuple[float, ...]:
    """`echoes` has the `logprobs` of each text. Each ends with one token that the model wrote."""
    try:
        context, *with_options = echoes
        in_option = slice(len(context["tokens"]) - 1, -1)
        sums = []
        for option, echo in zip(prompt.options, with_options, strict=True):
            tokens = echo["tokens"][in_option]
            if not tokens or (option.isascii() and _spelling("".join(tokens)) != _spelling(option)):
                raise ValueError(option)
            sums.append(sum(echo["token_logprobs"][in_option]))
    except (TypeError, ValueError, KeyError):
        raise InputError(
            "The server does not echo each prompt's tokens with their log-probabilities, which a "
            "choice needs. Use one that does, such as vLLM; or --set backend=transformers; or "
            "--predictor llm-complete."
        ) from None
    return as_stored(sums)


def _spelling(text: str) -> str:
    """Tokenizers mark spaces in many ways, and some have no capitals."""
    return re.sub(r"[^a-z0-9.]", "", text.lower())
