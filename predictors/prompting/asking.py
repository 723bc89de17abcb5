"""Getting a run's missing replies from a back end, within the cap and while they are of use."""

import heapq
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing

from propara_eval import InputError
from propara_eval.core.console import notify, report_progress
from propara_eval.core.errors import counted
from propara_eval.questions.chat import NO_REPLY, Prompt, Receipt, Request, Response, digest
from propara_eval.runs.store import dollars

from .backends.base import Backend, BatchingBackend, Refusal
from .budget import Budget, as_typed
from .cashier import Cashier
from .ledger import Ledger, Turn
from .limit_trial import try_the_token_limit
from .stores import Outstanding, Stores
from .watch import TRIAL_BATCH, Watch

# A prompt that gets this many responses without content counts as one unusable reply.
_TRIES_WITHOUT_CONTENT = 3


class _Queue:
    """The requests that wait, those of the earliest prompt first."""

    def __init__(self, prompts: Iterable[Prompt]) -> None:
        self._places = {prompt: place for place, prompt in enumerate(prompts)}
        self._heap: list[tuple[int, int, Request]] = []

    def __len__(self) -> int:
        return len(self._heap)

    def put(self, requests: Iterable[Request]) -> None:
        for each in requests:
            heapq.heappush(
                self._heap, (self._places[each.prompt.opening], each.samples.start, each)
            )

    def take(self, most_samples: int) -> Request:
        first, *rest = heapq.heappop(self._heap)[2].in_parts(most_samples)
        self.put(rest)
        return first

    def take_all(self) -> list[Request]:
        return [heapq.heappop(self._heap)[2] for _ in range(len(self._heap))]


class Asker:
    def __init__(
        self, backend: Backend, ledger: Ledger, stores: Stores, budget: Budget, watch: Watch
    ) -> None:
        self._backend, self._options = backend, backend.options
        self._ledger, self._stores, self._budget, self._watch = ledger, stores, budget, watch
        self.cashier = Cashier(ledger, stores, budget)
        self._waiting = _Queue(ledger.questions)
        # Why no further request may leave. It is raised once those in flight are in.
        self._stop: InputError | None = None
        self._next_projection = self._tokens = 0
        self._started, self._has_warned_of_a_cut = time.monotonic(), False

    def complete(self) -> None:
        """Return only when the ledger has every reply."""
        ledger, backend, stores = self._ledger, self._backend, self._stores
        outstanding = stores.outstanding(ledger.requests_by_key())
        if not outstanding:
            if not ledger.missing():
                return
            self._check()  # before a model is loaded
        subject = digest([ledger.weights.description, self._options.sampling])
        backend.lessons = stores.for_lessons.notes(subject)
        try:
            backend.prepare(ledger.missing())
            self._collect(outstanding)  # Even without --batch: those are already paid for.
            missing = ledger.missing()
            self._waiting.take_all()  # Collecting has queued some of those already.
            self._waiting.put(missing)
            if missing and self._budget.cap is not None:
                self._check()
                self._warn_if_short(missing)
                if len(missing) > 1 and not missing[0].prompt.options:
                    try_the_token_limit(missing[0], backend, self.cashier, stores, self._budget)
            while self._waiting:
                self._ask_some()
        finally:
            backend.close()
            # A server may change, so a lesson lasts only until the run has all its replies.
            stores.for_lessons.set_notes(subject, backend.lessons if ledger.missing() else ())

    def _ask_some(self) -> None:
        """Offer the back end requests until it has had all that it may, and take its responses."""
        self._check()
        later = self._all_but_a_trial_batch()
        has_asked = self._ask_in_a_batch() if self._options.batch else self._ask_now()
        self._waiting.put(later)
        if self._stop:
            raise self._stop
        if not has_asked:
            account, missing = self.cashier.account(), self._ledger.missing()
            raise InputError(
                f"Stopped, since one more request could pass {as_typed(self._budget.cap)}. "
                f"{self._budget.shortfall(missing, account)}"
            )

    def _ask_now(self) -> bool:
        has_asked = False
        # The prompts of a run are all of one kind.
        first_prompt = next(iter(self._ledger.questions))
        answer = self._backend.score if first_prompt.options else self._backend.generate
        with closing(answer(self._offers(self.cashier.admit))) as responses:
            for response in responses:
                has_asked = True
                self.cashier.settle(response)
                self._take_in(response)
        if unanswered := self.cashier.write_off():
            raise InputError(
                f"The {self._options.backend} back end gave no response to "
                f"{counted(len(unanswered), 'request')}. Run again to go on."
            )
        return has_asked

    def _ask_in_a_batch(self) -> bool:
        backend, cashier = self._batching, self.cashier
        self._ledger.refuse_a_known_alias()
        receipts = backend.upload(self._offers(cashier.admit_to_batch))
        if not (receipts and cashier.reserve_batch(receipts)):
            return False
        self._waiting.put(cashier.write_off())  # They did not fit into the file.
        keys = {self._ledger.key(receipt.request): None for receipt in receipts}
        try:
            batch = backend.start(receipts[0].file)
        except Refusal:
            for request in self._stores.outstanding(keys):
                self._stores.settle_batched(request, {}, 0.0)
            raise
        cashier.confirm_batch([receipt._replace(batch=batch) for receipt in receipts])
        notify(
            f"Submitted {batch}, with {len(receipts):,} requests. "
            "You may stop now: the same command collects it later."
        )
        self._collect(self._stores.outstanding(keys))
        return True

    def _collect(self, outstanding: Sequence[Outstanding]) -> None:
        by_key = self._ledger.requests_by_key() if outstanding else {}
        files: dict[str, dict[Request, Outstanding]] = defaultdict(dict)
        for each in outstanding:
            samples = range(each.row.start, each.row.stop)
            files[each.row.file][by_key[each.key]._replace(samples=samples)] = each
        for requests in files.values():
            receipts = [
                Receipt(request, each.row.sent, each.row.file, each.row.batch, each.row.id)
                for request, each in requests.items()
            ]
            for response in self._batching.collect(receipts):
                self.cashier.settle_batched(requests[response.request], response)
                if not requests[response.request].is_outdated:
                    self._take_in(response)
        if self._stop:
            raise self._stop

    @property
    def _batching(self) -> BatchingBackend:
        assert isinstance(self._backend, BatchingBackend)
        return self._backend

    def _all_but_a_trial_batch(self) -> list[Request]:
        """Take them off the queue. A batch cannot be stopped halfway, so a small one goes first."""
        is_batched = self._options.batch or self._backend.is_batched
        if not (is_batched and self._watch.wants_a_trial and len(self._waiting) > 2 * TRIAL_BATCH):
            return []
        requests = self._waiting.take_all()
        repeats = {index for index, request in enumerate(requests) if request.is_repeat}
        trial = repeats or {len(requests) * index // TRIAL_BATCH for index in range(TRIAL_BATCH)}
        self._waiting.put(requests[index] for index in trial)
        return [request for index, request in enumerate(requests) if index not in trial]

    def _offers(self, admit: Callable[[Request], bool]) -> Iterator[Request]:
        has_offered = False
        while self._waiting and not self._stop:
            try:
                self._check()
            except InputError as error:
                self._stop = error
                return
            request = self._waiting.take(self._backend.most_samples)
            if (has_offered and self._watch.holds_back(request)) or not admit(request):
                self._waiting.put([request])
                return
            has_offered = True
            self._watch.expect(request)
            yield request

    def _check(self) -> None:
        """Raise if the run should not go on."""
        budget = self._budget
        self._watch.stop_if_not_working()
        budget.require_prices()
        if budget.cap is None or self._options.keep_going:
            return
        if (bills := budget.estimates.learnt_from) >= self._next_projection:
            # A projection looks at every request that is left, so they grow rarer.
            self._next_projection = bills + 1 + bills // 4
            account, missing = self.cashier.account(), self._ledger.missing()
            if budget.cannot_finish(missing, account):
                raise InputError(
                    f"Stopped early, since finishing could pass {as_typed(budget.cap)}. "
                    f"{budget.shortfall(missing, account)} To go as far as the cap allows, add "
                    "--set keep_going=true."
                )

    def _warn_if_short(self, requests: Sequence[Request]) -> None:
        estimate = sum(self._budget.expected(request).cost for request in requests)
        cap = self._budget.cap or 0.0
        if estimate > (left := max(cap - self.cashier.account().used, 0)):
            notify(
                f"This run's estimate of {dollars(estimate)} is past the {dollars(left)} that "
                f"{as_typed(cap)} leaves, so it will likely stop unfinished and unscored. Its "
                "replies are kept, for the same command with a higher cap."
            )

    def _take_in(self, response: Response) -> None:
        request, replies = response.request, response.replies
        if response.is_empty and self._gives_up_on(request):
            replies = dict.fromkeys(request.samples, NO_REPLY)
        ledger, prompt = self._ledger, request.prompt.opening
        was_done = ledger.has(prompt)
        try:
            ledger.add(request, replies)
        except InputError as error:
            self._stop = self._stop or error
            return
        if replies and not ledger.has(prompt):
            ledger.load(self._stores, [prompt])  # Another run may have asked the repeat.
        self._waiting.put(ledger.missing_from(request))
        self._budget.see(Turn(request, reply) for reply in replies.values())
        if ledger.has(prompt) and not was_done:
            self._budget.estimates.see(prompt, ledger.turns(prompt))
            self._watch.see(prompt, ledger.replies(prompt).values())
        if not self._has_warned_of_a_cut and any(r.ending == "truncated" for r in replies.values()):
            self._has_warned_of_a_cut = True
            is_final = self._options.max_tokens or request.prompt.is_plain
            then = "" if is_final else " Such replies are asked for with more room."
            notify(f"A reply was cut off at {request.sampling.max_tokens:,} tokens.{then}")
        self._tokens += sum(reply.tokens.input + reply.tokens.output for reply in replies.values())
        self._show_progress()

    def _gives_up_on(self, request: Request) -> bool:
        """The tries are counted in the store, since each batch may be a command of its own."""
        store, subject = self._stores.own, f"empty {self._ledger.key(request)}"
        tries = len(store.notes(subject)) + 1
        gives_up = tries >= min(_TRIES_WITHOUT_CONTENT, self._options.retries + 1)
        store.set_notes(subject, () if gives_up else map(str, range(tries)))
        return gives_up

    def _show_progress(self) -> None:
        cashier = self.cashier
        rate = cashier.requests / max(time.monotonic() - self._started, 1e-3)
        parts = [f"{rate:.1f} req/s", f"{self._tokens:,} tokens"]
        parts += [f"${cashier.spent:.2f}"] if self._budget.price else []
        parts += [f"{cashier.retries:,} retries"] if cashier.retries else []
        report_progress(self._ledger.share_done, ", ".join(parts))
