"""What tokens cost: the user's price list, or else the one that `genai-prices` ships."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from propara_eval import InputError
from propara_eval.core.files import read_versioned

from .chat import Tokens
from .model_names import is_dated, is_same_model

FORMAT_VERSION = 1
# Rates are measured on this many tokens, well below the length at which they rise.
_PROBE_TOKENS = 1000
# Nobody else has these makers' weights, so any server that answers under such a name is a gateway.
_CLOSED_MAKERS = ("openai", "anthropic", "google", "x-ai")
_OPEN_AFTER_ALL = re.compile("gpt-oss|gemma", re.I)
_DEARER_TIERS = ("priority", "fast", "ultrafast")


class Price(NamedTuple):
    """In US dollars per million tokens."""

    input: float
    output: float
    cached_input: float
    batch_factor: float
    source: str
    # The list's own name for the model. It matches other names loosely.
    listed_as: str = ""

    def of(self, tokens: Tokens) -> float:
        input_cost = (tokens.input - tokens.cached) * self.input + tokens.cached * self.cached_input
        factor = self.batch_factor if tokens.batched else 1
        return factor * (input_cost + tokens.output * self.output) / 1e6


def price_of(model: str, endpoint: str, override: Path | None, tier: str = "") -> Price | None:
    if override and (price := _users_price(model, override)):
        return price
    usual = _list_price(model, endpoint, "")
    price = _list_price(model, endpoint, tier) if tier else usual
    if price is None or price == usual:
        # The list falls back to the usual price for a tier that it lacks.
        return None if tier in _DEARER_TIERS else price
    return price._replace(source=f"{price.source}, {tier} tier")


def is_hosted_snapshot(model: str, endpoint: str) -> bool:
    """Whether a provider has promised that the weights behind this name never change."""
    price = _list_price(model, endpoint, "") if is_dated(model) else None
    return price is not None and is_same_model(price.listed_as, model)


@dataclass
class _PriceFile:
    date: str
    models: dict[str, Any]
    source: str = ""


def _users_price(model: str, path: Path) -> Price | None:
    listed = read_versioned(path, FORMAT_VERSION, _PriceFile)
    if model not in listed.models:
        return None
    with suppress(KeyError, TypeError):
        entry = listed.models[model]
        rates = {"cached_input": entry["input"], "batch_factor": 1, **entry}
        if all(0 <= rate < math.inf for rate in rates.values()):
            return Price(**rates, source=f"{listed.date}, {listed.source or path.name}")
    raise InputError(
        f"{path} has no valid price for {model}. Give the numbers input and output, "
        "and optionally cached_input and batch_factor."
    )


@cache
def _list_price(model: str, endpoint: str, tier: str) -> Price | None:
    """The price at the endpoint's provider; behind an unknown gateway, at the model's maker."""
    with suppress(LookupError):
        return _price_at(model, endpoint, tier)
    with suppress(LookupError):
        return _price_at(model.rpartition("/")[2], None, tier)
    return None


def _price_at(model: str, endpoint: str | None, tier: str) -> Price:
    from genai_prices import Usage, __version__, calc_price

    today = datetime.now(UTC)

    def rate(*kinds: str, batch: bool = False) -> float:
        """The rate at the dearest hour of the day, so that a cost cap holds at any hour."""
        counts: dict[str, Any] = dict.fromkeys(kinds, _PROBE_TOKENS)
        context = ({"processing": "batch"} if batch else {}) | (
            {"service_tier": tier} if tier else {}
        )
        quotes = (
            calc_price(
                Usage(**counts),
                model,
                provider_api_url=endpoint,
                genai_request_timestamp=today.replace(hour=hour),
                price_context=context or None,
            )
            for hour in range(0, 24, 2)
        )
        return float(max(quote.total_price for quote in quotes) * 1_000_000 / _PROBE_TOKENS)

    found = calc_price(Usage(), model, provider_api_url=endpoint)
    is_closed = found.provider.id in _CLOSED_MAKERS and not _OPEN_AFTER_ALL.search(model)
    if endpoint is None and not is_closed:
        raise LookupError(f"{model} may be running on the user's own machine.")
    output = rate("output_tokens")
    return Price(
        input=rate("input_tokens"),
        output=output,
        cached_input=rate("input_tokens", "cache_read_tokens"),
        batch_factor=rate("output_tokens", batch=True) / output if output else 1,
        source=f"genai-prices {__version__}, {found.model.id} at {found.provider.id}",
        listed_as=found.model.id,
    )
