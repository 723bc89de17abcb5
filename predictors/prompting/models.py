"""What a model's name tells: whether another name means the same model, and what it costs.

Prices come from the user's list, or else from the one that `genai-prices` ships.
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache, lru_cache
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from annotated_types import Ge
from pydantic import ConfigDict, FiniteFloat, with_config

from propara_eval.core.files import read_versioned
from propara_eval.questions.chat import Tokens

_REVISION = re.compile(r"@.+|[:-]latest|-v\d+:\d+|:(?:free|nitro|floor)")
# As in -2024-08-06, -20251001, -08-2024, -05-20, -0613, -2411 and -001. A size such as -8192, or
# the -1 of claude-opus-4-1, is not a date.
_MONTH, _DAY = r"(?:0[1-9]|1[0-2])", r"[0-3]\d"
_DATED = re.compile(
    rf"(.+?)(?:-(20\d\d-?{_MONTH}-?{_DAY}|{_MONTH}-20\d\d|{_MONTH}-?{_DAY}|2\d{_MONTH}|00\d))?"
    rf"(?:{_REVISION.pattern})?"
)
# A gateway's prefix, as in us.anthropic.claude and openai:gpt-4o.
_PREFIX = r"(?:[a-z-]+[.:])*"

# Of a user's price file.
FORMAT_VERSION = 1
_Rate = Annotated[FiniteFloat, Ge(0)]
# Rates are measured on this many tokens, well below the length at which they rise.
_PROBE_TOKENS = 1000
# Nobody else has these makers' weights, so any server that answers under such a name is a gateway.
_CLOSED_MAKERS = ("openai", "anthropic", "google", "x-ai")
_OPEN_AFTER_ALL = re.compile("gpt-oss|gemma", re.I)
_SIZE = re.compile(r"[-:_x]\d+(?:\.\d+)?[bm](?![a-z\d])", re.I)
# As OpenAI's SDK announces, for the models of the presets and their kin.
_SHUTDOWNS = {
    "2027-01-14": re.compile(r"gpt-4(?:o|\.1)(?:-mini)?(?:-202(?:4-(?:07|08|11)|5-04)-\d\d)?"),
}
# What most services charge for writing to their prompt cache, beside the input rate.
_CACHE_WRITE_FACTOR = 1.25
_DEARER_TIERS = ("priority", "fast", "ultrafast")


class _Name(NamedTuple):
    # The folders or owners before the name.
    path: list[str]
    undated: str
    date: str
    commit: str


# Every reply's name is looked at, and nearly all are the same.
@lru_cache
def is_same_model(first: str, second: str) -> bool:
    """Whether two names agree, apart from an owner, date or commit that only one of them has."""
    short, long = sorted(map(_parts, (first, second)), key=lambda name: len(name.undated))
    pairs = [(short.date, long.date), (short.commit, long.commit)]
    pairs += zip(reversed(short.path), reversed(long.path), strict=False)
    agree = all(one == other or not (one and other) for one, other in pairs)
    return agree and bool(re.fullmatch(_PREFIX + re.escape(short.undated), long.undated))


def _parts(name: str) -> _Name:
    *path, last = re.split(r"[/\\]+", name.lower().rstrip("/"))
    found = _DATED.fullmatch(last)
    undated, date = found.groups(default="") if found else (last, "")
    folders = [part for part in path if part not in (".", "..")]
    return _Name(folders, undated, date.replace("-", ""), last.partition("@")[2])


class Price(NamedTuple):
    """In US dollars per million tokens."""

    input: float
    output: float
    cached_input: float
    batch_factor: float
    cache_write: float
    source: str
    # The list's own name for the model. It matches other names loosely.
    listed_as: str = ""

    def of(self, tokens: Tokens) -> float:
        plain = max(tokens.input - tokens.cached - tokens.cache_written, 0)
        input_cost = plain * self.input + tokens.cached * self.cached_input
        input_cost += tokens.cache_written * self.cache_write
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
    price = _list_price(model, endpoint, "") if _parts(model).date else None
    return price is not None and is_same_model(price.listed_as, model)


def is_closed(model: str) -> bool:
    """Whether only its maker serves it, whatever gateway is in between."""
    return _list_price(model, None, "") is not None


def names_open_weights(model: str) -> bool:
    """Whether it has a size, as a hub's or Ollama's names do, and no provider before its owner."""
    has_provider = model.count("/") > 1 and not Path(model).is_absolute()
    return bool(_SIZE.search(model)) and not has_provider


def shutdown_of(model: str) -> str | None:
    name = model.rpartition("/")[2]
    return next((date for date, names in _SHUTDOWNS.items() if names.fullmatch(name)), None)


@with_config(ConfigDict(extra="forbid"))  # A misspelt rate would silently be left at its default.
@dataclass
class _Rates:
    input: _Rate
    output: _Rate
    cached_input: _Rate | None = None
    batch_factor: _Rate = 1
    cache_write: _Rate | None = None


@dataclass
class _PriceFile:
    date: str
    models: dict[str, _Rates]
    source: str = ""


def _users_price(model: str, path: Path) -> Price | None:
    fix = (
        "Give a date, and for each of the models the numbers input and output, and optionally "
        "cached_input, cache_write and batch_factor"
    )
    listed = read_versioned(path, FORMAT_VERSION, _PriceFile, fix)
    if (rates := listed.models.get(model)) is None:
        return None
    cached_input = rates.input if rates.cached_input is None else rates.cached_input
    source = f"{listed.date}, {listed.source or path.name}"
    usual = _CACHE_WRITE_FACTOR * rates.input
    cache_write = usual if rates.cache_write is None else rates.cache_write
    return Price(rates.input, rates.output, cached_input, rates.batch_factor, cache_write, source)


@cache
def _list_price(model: str, endpoint: str | None, tier: str) -> Price | None:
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
    has_one_source = found.provider.id in _CLOSED_MAKERS and not _OPEN_AFTER_ALL.search(model)
    if endpoint is None and not has_one_source:
        raise LookupError(f"{model} may be running on the user's own machine.")
    output = rate("output_tokens")
    return Price(
        input=rate("input_tokens"),
        output=output,
        cached_input=rate("input_tokens", "cache_read_tokens"),
        batch_factor=rate("output_tokens", batch=True) / output if output else 1,
        cache_write=rate("input_tokens", "cache_write_tokens"),
        source=f"genai-prices {__version__}, {found.model.id} at {found.provider.id}",
        listed_as=found.model.id,
    )
