"""What a run has cost, and whether one more request still fits under its command's cap."""

from collections.abc import Iterable
from typing import Any

from propara_eval import InputError
from propara_eval.core.console import notify
from propara_eval.runs.protocol import Expected

from .chat import Prompt, Reply, Request, Tokens
from .models import Price, price_of
from .options import Options

# No tokenizer fits every model, and an estimate downloads none.
_CHARACTERS_PER_TOKEN = 4
# What a chat template may add to the messages, and what it usually does.
_TEMPLATE_TOKENS, _LIKELY_TEMPLATE_TOKENS = 64, 12
# The most that a model writes if nothing stops it.
_UNBOUNDED_TOKENS = 128_000


class Budget:
    def __init__(self, options: Options, endpoint: str, reply_tokens: int, before: float) -> None:
        """`reply_tokens` is a reply's likely length. `before` is the cost of the earlier runs."""
        self._options, self._endpoint, self._reply_tokens = options, endpoint, reply_tokens
        self.cap = None if options.offline else options.max_cost
        self._model = options.real_model
        self._tier = str(options.extra_values.get("service_tier") or "")
        self._prices: dict[str, Price | None] = {}
        self.price: Price | None = None
        self._price_in(self._tier)
        # `cost` covers the run's earlier attempts too, and `spent` only this one.
        self.cost = self.spent = 0.0
        # The cap leaves out what earlier runs paid for, and takes uncounted replies at their worst.
        self._before, self.capped_cost = before, 0.0
        self.input_tokens = self.output_tokens = 0
        self._longest_reply = options.max_tokens
        # Whether the server has been seen to stop at the token limit, and never to pass it.
        self.is_limit_kept = False

    def add_bill(
        self, tokens: Tokens, tier: str = "", *, is_new: bool, is_shared: bool = False
    ) -> None:
        price = self._price_in(tier or self._tier)
        cost = price.of(tokens) if price else 0.0
        self.cost += cost
        self.spent += cost if is_new else 0
        self.capped_cost += 0 if is_shared else cost
        self.input_tokens += tokens.input
        self.output_tokens += tokens.output

    def add_replies(
        self, prompt: Prompt, replies: Iterable[Reply], *, is_new: bool, is_shared: bool = False
    ) -> None:
        for reply in replies:
            tier = str(reply.sent.get("service_tier") or "")
            self.add_bill(reply.tokens, tier, is_new=is_new, is_shared=is_shared)
            self.see_length(reply.tokens.output)
            if is_unmetered(reply) and not is_shared:
                single = Request(prompt, self._options.sampling, range(1))
                self.capped_cost += self.worst_cost(single)

    def see_length(self, tokens: int) -> None:
        if tokens > self._options.max_tokens:
            # This server ignores max_tokens, so its next reply may be longer still.
            self._longest_reply = max(self._longest_reply, 2 * tokens)
            self.is_limit_kept = False

    def expected(self, request: Request) -> Expected:
        prompt, sampling, samples = request
        input = len("".join(filter(None, prompt))) // _CHARACTERS_PER_TOKEN
        input += _LIKELY_TEMPLATE_TOKENS
        output = len(samples) * min(self._reply_tokens, sampling.max_tokens)
        tokens = Tokens(input, output, batched=self._options.batch)
        cost = self.price.of(tokens) if self.price else 0.0
        return Expected(1, len(samples), input, output, cost, self.worst_cost(request))

    def worst_cost(self, request: Request, longest_reply: int = 0) -> float:
        """The most a request can cost: a token per byte of prompt, and the longest replies."""
        size = len("".join(filter(None, request.prompt)).encode()) + _TEMPLATE_TOKENS
        output = len(request.samples) * max(self._longest_reply, longest_reply)
        return self.price.of(Tokens(size, output, batched=self._options.batch)) if self.price else 0

    def reserve(self, request: Request) -> float:
        """What to hold back for a request until its reply is here."""
        return self.worst_cost(request, 0 if self.is_limit_kept else _UNBOUNDED_TOKENS)

    def has_room(self, request: Request, reserved: float) -> bool:
        """Whether a request may join those that have `reserved` money.

        One that goes alone needs no room for an endless reply, or small caps would allow nothing.
        """
        if self.cap is None:
            return True
        needed = reserved + self.reserve(request) if reserved else self.worst_cost(request)
        return self._used + needed <= self.cap

    def warn_if_short(self, requests: Iterable[Request]) -> None:
        if self.cap is None or self.price is None:
            return
        estimate = sum(self.expected(request).cost for request in requests)
        left = max(self.cap - self._used, 0)
        if estimate > left:
            notify(
                f"This run's estimate of ${estimate:,.2f} is past the ${left:,.2f} that --max-cost "
                f"{self.cap} leaves, so it will likely stop unfinished and unscored. Its replies "
                "are kept, for the same command with a higher cap."
            )

    def out_of_money(self) -> InputError:
        return InputError(
            f"Stopped at ${self._used:.4f}, since one more request could pass --max-cost "
            f"{self.cap}. Raise it to go on from here."
        )

    def usage(self) -> dict[str, Any]:
        usage: dict[str, Any] = {
            "input_tokens": self.input_tokens,
            "output_tokens": self.output_tokens,
        }
        if self.price:
            usage |= {"cost": round(self.cost, 6), "spent": round(self.spent, 6)}
            usage["prices"] = self.price.source
            if self.capped_cost != self.cost:
                usage["capped_cost"] = round(self.capped_cost, 6)
        return usage

    @property
    def _used(self) -> float:
        return self._before + self.capped_cost

    def _price_in(self, tier: str) -> Price | None:
        """A server may use another tier than was asked for. `price` is the dearest so far."""
        if tier not in self._prices and self._options.backend == "openai":
            price = price_of(self._model, self._endpoint, self._options.prices, tier)
            if price is None and self.cap is not None:
                priced = f"{self._model} in the {tier} tier" if tier else self._model
                raise InputError(
                    f"--max-cost needs the price of {priced}. Give it with --set prices=FILE."
                )
            self._prices[tier] = price
            # With one tier's price unknown, so is the run's cost.
            known = [each for each in self._prices.values() if each]
            is_known = len(known) == len(self._prices)
            self.price = max(known, key=lambda each: each.output) if is_known else None
        return self._prices.get(tier)


def is_unmetered(reply: Reply) -> bool:
    """Whether the model wrote something, but the server gave no count of output tokens."""
    return bool(reply.text or reply.ending == "truncated") and not reply.tokens.output
