"""What a run's requests cost: as billed, as expected, and at the worst."""

from collections.abc import Iterable, Sequence
from urllib.parse import urlsplit

from propara_eval import InputError
from propara_eval.core.errors import has_flag
from propara_eval.questions.chat import Reply, Request, Response, Tokens
from propara_eval.runs.protocol import Expected
from propara_eval.runs.store import Account, dollars, enough_for

from .estimates import Estimates
from .ledger import Turn
from .models import Price, names_open_weights, price_of
from .repeats import LIMITS
from .weights import Weights

_THIS_MACHINE = ("localhost", "127.0.0.1", "::1", "0.0.0.0")
# The most that a chat template may add to the messages.
_TEMPLATE_TOKENS = 64
# The most that a model writes if nothing stops it.
_UNBOUNDED_TOKENS = 128_000
# A run stops early on the evidence of this many bills, if even this share of its estimate is
# more than the cap leaves.
_ENOUGH_BILLS, _SURE_SHARE = 10, 0.8
# A service caches only prompts of this many tokens, and its first bills do not show how well.
_CACHED_FROM_TOKENS, _ENOUGH_BILLS_FOR_CACHING = 1024, 100


def as_typed(cap: float | None) -> str:
    return f"--max-cost {cap:.10g}" if has_flag("--max-cost") else f"max_cost={cap:.10g}"


def _is_self_hosted(weights: Weights) -> bool:
    """A gateway on this machine may be billed, but it is not called by a name like Qwen3-8B."""
    is_here = urlsplit(weights.identity["endpoint"]).hostname in _THIS_MACHINE
    return weights.options.free or (is_here and names_open_weights(weights.options.real_model))


class Budget:
    def __init__(self, weights: Weights, estimates: Estimates) -> None:
        options = self._options = weights.options
        self._weights, self.estimates = weights, estimates
        self._tier = str(options.extra_values.get("service_tier") or "")
        self._prices: dict[str, Price | None] = {}
        # The price of the dearest service tier seen so far. None if any tier's is unknown.
        self.price: Price | None = None
        self._price_in(self._tier)
        is_free = weights.is_local or (self.price is None and _is_self_hosted(weights))
        self.cap = None if options.offline or is_free else options.max_cost
        self.require_prices()
        # The most tokens to allow for, once a reply has passed its limit.
        self._overrun = 0
        # Whether the server has been seen to stop at the token limit, and never to pass it.
        self.is_limit_kept = False

    def see(self, turns: Iterable[Turn]) -> None:
        for request, reply in turns:
            self._price_in(self._tier_of(reply))
            self.see_length(reply.tokens.output, request.sampling.max_tokens)

    def see_length(self, tokens: int, limit: int) -> None:
        if tokens > limit:
            # This server ignores the limit, so its next reply may be longer still.
            self._overrun, self.is_limit_kept = max(self._overrun, 2 * tokens), False

    @property
    def has_seen_a_long_reply(self) -> bool:
        return self._overrun > 0

    def price_of(self, replies: Iterable[Reply]) -> float:
        priced = ((self._price_in(self._tier_of(reply)), reply.tokens) for reply in replies)
        return sum(price.of(tokens) for price, tokens in priced if price)

    def bill_for(self, response: Response) -> float | None:
        """None if it cannot be known, so that the request stays reserved at its worst."""
        replies = response.replies.values()
        cost = self.price_of(replies)
        if self.price is None or response.wasted is None or any(r.is_unmetered for r in replies):
            return None
        return cost + self.price.of(response.wasted)

    def expected(self, request: Request) -> Expected:
        tokens = self.estimates.tokens(request)._replace(batched=self._options.batch)
        cost = self.price.of(tokens) if self.price else 0.0
        worst = self.worst_cost(request, batched=self._options.batch)
        return Expected(1, len(request.samples), tokens.input, tokens.output, cost, worst)

    def worst_cost(self, request: Request, *, batched: bool, is_alone: bool = True) -> float:
        """An upper bound: a token for each byte of the prompt, and the longest replies.

        Unless the server keeps to the limit, a request that runs beside others needs room for an
        endless reply. One that runs alone does not, or small caps would allow nothing.
        """
        if self.price is None:
            return 0.0
        is_bounded = is_alone or self.is_limit_kept or self.cap is None
        limits = [request.sampling.max_tokens, self._options.sampling.max_tokens, self._overrun]
        longest = max(*limits, 0 if is_bounded else _UNBOUNDED_TOKENS)
        size = len(request.prompt.text.encode()) + _TEMPLATE_TOKENS
        plain = Tokens(size, len(request.samples) * longest, batched=batched)
        return max(map(self.price.of, (plain, plain._replace(cache_written=size))))

    def require_prices(self) -> None:
        for tier, price in self._prices.items():
            if price is None and self.cap is not None:
                model = self._options.real_model
                priced = f"{model} in the {tier} tier" if tier else model
                raise InputError(
                    f"A cap needs the price of {priced}. Give it with --set prices=FILE; or, if "
                    "the server charges nothing, add --set free=true."
                )

    def cannot_finish(self, requests: Sequence[Request], account: Account) -> bool:
        """Whether the bills so far leave no doubt of it."""
        bills = self.estimates.learnt_from
        if self.cap is None or self.price is None or bills < _ENOUGH_BILLS:
            return False
        least = 0.0
        for tokens in map(self.estimates.tokens, requests):
            if tokens.input >= _CACHED_FROM_TOKENS and bills < _ENOUGH_BILLS_FOR_CACHING:
                tokens = tokens._replace(cached=tokens.input, cache_written=0)
            least += _SURE_SHARE * self.price.of(tokens._replace(batched=self._options.batch))
        return account.used + least > self.cap

    def shortfall(self, requests: Sequence[Request], account: Account) -> str:
        """What the requests need, and the cap that would allow it."""
        expected = list(map(self.expected, requests))
        cost, dearest = Expected.total(expected).cost, max(each.worst_cost for each in expected)
        so_far = f"Of that, {dollars(account.used)} is used or reserved."
        if self._options.max_tokens is None:  # A reply that is cut off gets more room.
            longest = self._options.sampling._replace(max_tokens=LIMITS[-1])
            repeat = Request(requests[0].prompt, longest, range(1))
            dearest = max(dearest, self.worst_cost(repeat, batched=self._options.batch))
        if not self.estimates.learnt_from:
            return f"{so_far} This run may need {dollars(cost)}, or more if the model thinks."
        return (
            f"{so_far} This run needs about {dollars(cost)} more, so "
            f"{as_typed(enough_for(account.used, cost, dearest))} should finish it."
        )

    def _tier_of(self, reply: Reply) -> str:
        """A server may use another tier than was asked for."""
        return str(reply.sent.get("service_tier") or self._tier)

    def _price_in(self, tier: str) -> Price | None:
        if tier not in self._prices and not self._weights.is_local:
            options, endpoint = self._options, self._weights.identity["endpoint"]
            self._prices[tier] = price_of(options.real_model, endpoint, options.prices, tier)
            known = [each for each in self._prices.values() if each]
            is_known = len(known) == len(self._prices)
            self.price = max(known, key=lambda each: each.output) if is_known else None
        return self._prices.get(tier)
