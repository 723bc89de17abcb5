"""Counting a run's requests, for its progress bar and for its record."""

import time
from typing import Any

from propara_eval.core.console import report_progress
from propara_eval.core.errors import listing

from .budget import Budget, is_unmetered
from .store import ReplyStore


class Meter:
    def __init__(self, store: ReplyStore, budget: Budget) -> None:
        self._store, self._budget = store, budget
        self._started = time.monotonic()
        self.requests = self.retries = 0
        # Replies that came from the model in this attempt, and from the cache.
        self.received = self.reused = 0

    def show_progress(self, doing: str = "") -> None:
        budget = self._budget
        rate = self.requests / max(time.monotonic() - self._started, 1e-3)
        tokens = budget.input_tokens + budget.output_tokens
        parts = [doing or f"{rate:.1f} req/s", f"{tokens:,} tokens"]
        if budget.price:
            parts.append(f"${budget.cost:.2f}")
        if self.retries:
            parts.append(f"{self.retries:,} retries")
        report_progress(
            (self.reused + self.received) / max(self._store.wanted, 1), ", ".join(parts)
        )

    def usage(self) -> dict[str, Any]:
        """The run's totals. Cost and tokens include cached replies, so resuming keeps them."""
        budget = self._budget
        replies = self._store.all_replies()
        usage: dict[str, Any] = {
            "replies": len(replies),
            "from_cache": self.reused,
            "requests": self.requests,
            "retries": self.retries,
            "input_tokens": budget.input_tokens,
            "output_tokens": budget.output_tokens,
        }
        if budget.price:
            usage |= {"cost": round(budget.cost, 6), "spent": round(budget.spent, 6)}
            usage["prices"] = budget.price.source
            if budget.capped_cost != budget.cost:
                usage["capped_cost"] = round(budget.capped_cost, 6)
        if unmetered := sum(map(is_unmetered, replies)):
            usage["without_token_counts"] = unmetered
        if models := {reply.model for reply in replies if reply.model}:
            usage["answered_by"] = listing(sorted(models))
        if rejected := {name for reply in replies for name in reply.rejected}:
            usage["rejected_parameters"] = listing(sorted(rejected))
        endings = [reply.ending for reply in replies]
        return usage | {ending: endings.count(ending) for ending in ("refused", "truncated")}
