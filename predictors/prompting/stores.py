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
from propara_eval.questions.chat import Reply, Request
from propara_eval.runs.protocol import Attempt
from propara_eval.runs.store import Pending, Store, StoredReply

from . import upgrades
from .archive import reply_from_json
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


class _Shelf(NamedTuple):
    """A store, and how many times `--force` has said there that the weights have changed."""

    store: Store
    round: int

    def key(self, key: str) -> str:
        return f"{key}.{self.round}" if self.round else key


class Stores:
    def __init__(
        self, weights: Weights, attempt: Attempt | None, repeated: Path | None, *, is_dry: bool
    ) -> None:
        """`repeated` is the folder of a run whose stores may be read too.

        With no attempt, the run's own store is in memory.
        """
        options, self._weights, self._is_dry = weights.options, weights, is_dry
        self.payer = attempt.payer if attempt else ""
        can_change = not (weights.is_identified or options.offline)
        forced = attempt.forced if attempt and can_change else None
        self._open = ExitStack()
        with self._open:
            # A local model costs nothing, so it has no use for a store beside the shared one.
            has_own = attempt and (attempt.store.exists() or not weights.is_local)
            path = attempt.store if attempt and has_own else None
            self._own = self._shelf(Store(path, as_copy=is_dry), forced)
            self.own = self._own.store
            if attempt and is_dry:  # Any other attempt has done so already, for good.
                upgrades.upgrade(self.own, attempt.store.parent)
            self._former_keys = upgrades.FormerKeys(weights, self.own, self.payer)

            self._shared: list[_Shelf] = []
            self._copies: list[_Shelf] = []
            shared = options.cache or data_path(REPLIES)
            open_store = Store.for_reading if is_dry else Store
            is_own = path and path.resolve() == shared.resolve()
            if (options.cache or weights.is_identified) and not is_own:
                self._shared = self._copies = [self._shelf(open_store(shared), forced)]
            elif not self._own.round and upgrades.was_shared(weights, self.own, repeated):
                self._shared = [self._shelf(open_store(shared), None)]

            self._read = [self._own, *self._shared]
            for folder in (repeated, repeated.resolve().parent) if repeated else ():
                self._read.append(self._shelf(Store.for_reading(folder / REPLIES), None))
            self._open = self._open.pop_all()

    def close(self) -> None:
        self._open.close()

    @property
    def subject(self) -> str:
        """What the notes on these weights are kept under."""
        return self._own.key(self._weights.id)

    @property
    def for_lessons(self) -> Store:
        """The store that every run which may go on from this one reads."""
        return (self._copies or [self._own])[0].store

    @contextmanager
    def claimed(self, keys: Set[str]) -> Iterator[None]:
        with ExitStack() as claims:
            for shelf in (self._own, *self._copies):
                claims.enter_context(shelf.store.claimed(keys))
            yield

    def replies(self, request: Request, key: str) -> Iterator[list[tuple[int, Reply]]]:
        """The samples and replies in each place that may have some, the one to prefer first."""
        for shelf in self._read:
            yield _parsed(shelf.store, shelf.key(key))
            for former in () if shelf.round else self._former_keys(request, key):
                yield _parsed(shelf.store, former)

    def outstanding(self, keys: Iterable[str]) -> list[Outstanding]:
        found: dict[str, Outstanding] = {}
        for key in keys:
            for shelf in self._shared:
                for row in shelf.store.pending(shelf.key(key)):
                    is_ours = upgrades.is_in_no_account(row)
                    found[row.reservation] = Outstanding(row, key, is_ours, is_outdated=False)
            for round in range(self._own.round + 1):
                for row in self.own.pending(_Shelf(self.own, round).key(key)):
                    found[row.reservation] = Outstanding(row, key, True, round < self._own.round)
        return list(found.values())

    def add_pending(
        self, rows: Sequence[Pending], costs: Mapping[str, float], cap: float | None
    ) -> bool:
        """Note a batch's requests and reserve their costs, unless those would pass the cap."""
        with self.own.transaction():
            if costs and not self.own.reserve(dict(costs), cap):
                return False
            self.own.add_pending(row._replace(key=self._own.key(row.key)) for row in rows)
        for shelf in self._copies:
            shelf.store.add_pending(row._replace(key=shelf.key(row.key)) for row in rows)
        return True

    def settle(
        self, key: str, replies: Mapping[int, Reply], cost: float | None, reservation: str
    ) -> None:
        """Keep a response's replies. Its cost replaces the reservation, unless it is unknown."""
        for shelf in self._copies:
            shelf.store.add_replies(_rows(shelf.key(key), replies))
        with self.own.transaction():
            self.own.add_replies(_rows(self._own.key(key), replies))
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
        for shelf in self._shared:
            shelf.store.drop_pending(row._replace(key=shelf.key(key)))

    def _shelf(self, store: Store, forced: str | None) -> _Shelf:
        """Each `--force` that the store has not seen starts a round, whatever the settings."""
        self._open.callback(store.close)
        subject = f"forced {self._weights.name}"
        if forced and not self._is_dry:
            store.add_note(subject, forced)
        return _Shelf(store, len(store.notes(subject) | {*filter(None, [forced])}))


def bring_in_old_runs(attempt: Attempt) -> None:
    """Before the attempt overwrites one of their records."""
    if not attempt.is_dry and upgrades.old_runs_in(attempt.store.parent):
        with closing(Store(attempt.store)) as store:
            upgrades.upgrade(store, attempt.store.parent)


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
