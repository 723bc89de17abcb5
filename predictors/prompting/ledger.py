"""What a back end reports to: each reply goes to the store, the budget, the watch and the meter."""

from collections.abc import Mapping, Sequence

from propara_eval.core.console import notify

from .archive import Archive
from .budget import Budget
from .chat import NO_REPLY, Prompt, Reply, Request, Tokens
from .meter import Meter
from .options import Options
from .store import ReplyStore
from .watch import TRIAL_BATCH, Watch

# A prompt that gets this many responses without content counts as one unusable reply.
_TRIES_WITHOUT_CONTENT = 3


class Ledger:
    def __init__(self, options: Options, store: ReplyStore, budget: Budget, watch: Watch) -> None:
        self._options, self.store, self.budget, self.watch = options, store, budget, watch
        self.meter = Meter(store, budget)
        self._has_warned = False
        # What was billed for responses that held no reply.
        self.wasted: list[Tokens] = []

    def take_stored(self, own: Sequence[Archive], shared: Sequence[Archive]) -> None:
        """Start from what earlier attempts, and the command's earlier runs, have received."""
        store = self.store
        for archive in shared:
            self._take(store.load_archive(archive), is_shared=True)
        bills = [
            bill
            for key in (*store.keys.values(), store.overhead_key)
            for bill in store.cache.wasted(key)
        ]
        for archive in own:
            if found := store.load_archive(archive):
                self._take(found)
                bills = bills or archive.wasted
        for bill in bills:
            self.wasted.append(bill)
            self.budget.add_bill(bill, is_new=False)
        self.read_cache()

    def read_cache(self) -> None:
        self._take(self.store.load_cache())

    def next_batch(self, requests: list[Request], size: int) -> list[Request]:
        """The requests to send in the next batch. A large run starts with a small trial batch."""
        self.watch.stop_if_not_working()
        if self.watch.wants_a_trial and len(requests) > 2 * TRIAL_BATCH:
            spread = (len(requests) * index // TRIAL_BATCH for index in range(TRIAL_BATCH))
            requests = [requests[index] for index in spread]
        return requests[:size]

    def record(self, prompt: Prompt, replies: Mapping[int, Reply]) -> None:
        """Keep one response's replies."""
        self.meter.requests += 1
        try:
            self.meter.received += self.store.add(prompt, replies)
        finally:  # A reply from the wrong model is billed too.
            self.budget.add_replies(prompt, replies.values(), is_new=True)
        if not self._has_warned and any(r.ending == "truncated" for r in replies.values()):
            self._has_warned = True
            notify(f"A reply was cut off at max_tokens={self._options.max_tokens}.")
        self.watch.see(prompt, replies.values())
        self.meter.show_progress()

    def record_waste(self, key: str, billed: Tokens) -> None:
        """Keep the bill for a response that held no reply."""
        self.store.cache.note_wasted(key, billed)
        self.wasted.append(billed)
        self.meter.requests += 1
        self.budget.add_bill(billed, is_new=True)

    def gives_up_on(self, request: Request) -> bool:
        """Whether the server has come back empty so often that the request counts as answered."""
        tries = len(self.store.cache.wasted(self.store.keys[request.prompt]))
        if tries < min(_TRIES_WITHOUT_CONTENT, self._options.retries + 1):
            return False
        replies = dict.fromkeys(request.samples, NO_REPLY)
        self.meter.received += len(self.store.keep(request.prompt, replies.items()))
        self.watch.see(request.prompt, replies.values())
        return True

    def _take(self, found: Mapping[Prompt, Sequence[Reply]], *, is_shared: bool = False) -> None:
        for prompt, replies in found.items():
            self.meter.reused += len(replies)
            self.budget.add_replies(prompt, replies, is_new=False, is_shared=is_shared)
            self.watch.see(prompt, replies)
