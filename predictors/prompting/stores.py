"""The stores that one run uses: its experiment's, and one that experiments share.

The experiment's store gets a reply and its bill in one transaction. The shared one gets a copy,
but only if we know which weights gave the reply, or if the user names the file. Otherwise new
weights behind an old name would be credited with the old ones' replies.
"""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from propara_eval.core.files import parse_json
from propara_eval.core.home import REPLIES, data_path
from propara_eval.runs.protocol import Attempt
from propara_eval.runs.store import Pending, Store, StoredReply

from . import upgrades
from .chat import Prompt, Reply, reply_from_json
from .weights import Weights


class Outstanding(NamedTuple):
    """A batched request that is still to be collected."""

    # As its store has it. `key` is the one that the run knows it by.
    row: Pending
    key: str
    # If not, another experiment pays for it.
    is_ours: bool
    # Whether it was sent before a `--force`, so that only its bill matters.
    is_outdated: bool


class Stores:
    def __init__(
        self, weights: Weights, attempt: Attempt | None, repeated: Path | None, *, is_dry: bool
    ) -> None:
        """`repeated` is the folder of a run whose stores may be read too. With no attempt, the
        run's own store is in memory.
        """
        options, self._weights = weights.options, weights
        self.payer = attempt.payer if attempt else ""
        with ExitStack() as opening:
            # A local model costs nothing, so it has no use for a store beside the shared one.
            path = (
                attempt.store
                if attempt and (attempt.store.exists() or not weights.is_local)
                else None
            )
            self.own = opening.enter_context(closing(Store(path, as_copy=is_dry)))
            if attempt and is_dry:  # Any other attempt has done so already, for good.
                upgrades.upgrade(self.own, attempt.store.parent)
            if attempt and attempt.forced and not (weights.is_identified or options.offline):
                self.own.set_notes(self._forces, {*self.own.notes(self._forces), attempt.forced})
            self._round = self._round_in(self.own)
            self._former_keys = upgrades.FormerKeys(weights, self.own, self.payer)

            is_shared = bool(options.cache or weights.is_identified)
            was_shared = not self._round and upgrades.was_shared(weights, self.own, repeated)
            path = options.cache or data_path(REPLIES)
            self._shared: Store | None = None
            is_own = self.own.path and self.own.path.resolve() == path.resolve()
            is_at_hand = path.exists() or (is_shared and not is_dry)
            if (is_shared or was_shared) and is_at_hand and not is_own:
                self._shared = opening.enter_context(closing(Store(path)))
            self._copies = [self._shared] if self._shared and is_shared else []

            # Each store that is read, with the round of `--force` that counts there.
            self._read = [(self.own, self._round), *([(self._shared, 0)] if self._shared else [])]
            for folder in (repeated, repeated.resolve().parent) if repeated else ():
                if (folder / REPLIES).exists():
                    store = opening.enter_context(closing(Store(folder / REPLIES, as_copy=True)))
                    self._read.append((store, self._round_in(store)))
            self._open = opening.pop_all()

    def close(self) -> None:
        self._open.close()

    @property
    def subject(self) -> str:
        """What the notes on these weights are kept under."""
        return _in_round(self._weights.id, self._round)

    @property
    def for_lessons(self) -> Store:
        """The store that every run which may go on from this one reads."""
        return self._copies[0] if self._copies else self.own

    @contextmanager
    def claimed(self, keys: Set[str]) -> Iterator[None]:
        with ExitStack() as claims:
            for store in (self.own, *self._copies):
                claims.enter_context(store.claimed(keys))
            yield

    def replies(self, prompt: Prompt, key: str) -> Iterator[list[tuple[int, Reply]]]:
        """The samples and replies in each place that may have some, the one to prefer first."""
        for store, round in self._read:
            yield _parsed(store, _in_round(key, round))
            for former in () if round else self._former_keys(prompt):
                yield _parsed(store, former)

    def outstanding(self, keys: Iterable[str]) -> list[Outstanding]:
        found: dict[str, Outstanding] = {}
        for key in keys:
            for row in self._shared.pending(key) if self._shared else ():
                found[row.reservation] = Outstanding(row, key, is_ours=False, is_outdated=False)
            for round in range(self._round + 1):
                for row in self.own.pending(_in_round(key, round)):
                    found[row.reservation] = Outstanding(row, key, True, round < self._round)
        return list(found.values())

    def add_pending(
        self, rows: Sequence[Pending], costs: Mapping[str, float], cap: float | None
    ) -> bool:
        """Note a batch's requests and reserve their costs, unless those would pass the cap."""
        with self.own.transaction():
            if costs and not self.own.reserve(dict(costs), cap):
                return False
            self.own.add_pending(row._replace(key=_in_round(row.key, self._round)) for row in rows)
        for store in self._copies:
            store.add_pending(rows)
        return True

    def settle(
        self, key: str, replies: Mapping[int, Reply], cost: float | None, reservation: str
    ) -> None:
        """Keep a response's replies. Its cost replaces the reservation, unless it is unknown."""
        for store in self._copies:
            store.add_replies(_rows(key, replies))
        with self.own.transaction():
            self.own.add_replies(_rows(_in_round(key, self._round), replies))
            if cost is not None:
                self.own.bill(self.payer, cost, reservation)

    def settle_batched(
        self, request: Outstanding, replies: Mapping[int, Reply], cost: float | None
    ) -> None:
        row, key = request.row, request.key
        with self.own.transaction():
            kept = {} if request.is_outdated else replies
            self.settle(key, kept, cost if request.is_ours else None, row.reservation)
            self.own.drop_pending(row)
        if self._shared:
            self._shared.drop_pending(row._replace(key=key))

    @property
    def _forces(self) -> str:
        return f"forced {self._weights.id}"

    def _round_in(self, store: Store) -> int:
        """Each `--force` says that the weights have changed, and so starts a round."""
        return len(store.notes(self._forces))


def bring_in_old_runs(attempt: Attempt) -> None:
    """Before the attempt overwrites one of their records."""
    if not attempt.is_dry and upgrades.old_runs_in(attempt.store.parent):
        with closing(Store(attempt.store)) as store:
            upgrades.upgrade(store, attempt.store.parent)


def _in_round(key: str, round: int) -> str:
    return f"{key}.{round}" if round else key


def _rows(key: str, replies: Mapping[int, Reply]) -> list[StoredReply]:
    return [
        StoredReply(key, sample, reply.model or "", json.dumps(vars(reply)))
        for sample, reply in replies.items()
    ]


def _parsed(store: Store, key: str) -> list[tuple[int, Reply]]:
    try:
        return [(row.sample, reply_from_json(parse_json(row.reply))) for row in store.replies(key)]
    except ValueError:
        raise store.unusable("a reply in it is damaged") from None
