"""Holding the cap: no request leaves without a reservation in the store, and a bill replaces it.

So the account is right wherever the run is killed.
"""

from collections.abc import Sequence
from math import inf
from uuid import uuid4

from propara_eval.questions.chat import Receipt, Request, Response
from propara_eval.runs.store import Account, Pending

from .budget import Budget
from .ledger import Ledger
from .stores import Outstanding, Stores


class Cashier:
    def __init__(self, ledger: Ledger, stores: Stores, budget: Budget) -> None:
        self._ledger, self._stores, self._budget = ledger, stores, budget
        # The requests that have been let through, each with the amount that is reserved for it.
        self.admitted: dict[Request, float] = {}
        self._reservations: dict[Request, str] = {}
        self._room_in_the_batch = inf
        # The totals of this attempt.
        self.requests = self.retries = 0
        self.spent = 0.0

    def account(self) -> Account:
        """Without what is reserved for this run's requests in flight."""
        account = self._stores.own.account()
        in_flight = sum(self.admitted[request] for request in self._reservations)
        return account._replace(reserved=max(account.reserved - in_flight, 0))

    def admit(self, request: Request) -> bool:
        """Reserve the request's worst cost, if the cap has room for it."""
        budget, id = self._budget, uuid4().hex
        for cost in self._worst_costs(request, batched=False):
            if not budget.price or self._stores.own.reserve({id: cost}, budget.cap):
                self.admitted[request], self._reservations[request] = cost, id
                return True
        return False

    def settle(self, response: Response, *, keeps_replies: bool = True) -> None:
        request = response.request
        del self.admitted[request]
        replies = self._ledger.to_store(request.prompt, response.replies) if keeps_replies else {}
        key, reservation = self._ledger.key(request), self._reservations.pop(request)
        self._stores.settle(key, replies, self._bill(response, is_ours=True), reservation)

    def write_off(self) -> list[Request]:
        """Forget the requests that got no response, and return them. They stay reserved."""
        unanswered = list(self.admitted)
        self.admitted.clear()
        self._reservations.clear()
        return unanswered

    def admit_to_batch(self, request: Request) -> bool:
        """Nothing is reserved until the batch is uploaded, since a failed upload costs nothing."""
        if not self.admitted and self._budget.cap is not None:
            self._room_in_the_batch = self._budget.cap - self.account().used
        for cost in self._worst_costs(request, batched=True):
            if cost <= self._room_in_the_batch:
                self._room_in_the_batch -= cost
                self.admitted[request] = cost
                return True
        return False

    def reserve_batch(self, receipts: Sequence[Receipt]) -> bool:
        """Return False if another process has taken the room meanwhile."""
        rows = list(map(self._as_pending, receipts))
        amounts = [self.admitted.pop(receipt.request) for receipt in receipts]
        costs = {row.reservation: cost for row, cost in zip(rows, amounts, strict=True) if cost}
        return self._stores.add_pending(rows, costs, self._budget.cap)

    def confirm_batch(self, receipts: Sequence[Receipt]) -> None:
        self._stores.add_pending(list(map(self._as_pending, receipts)), {}, None)

    def settle_batched(self, request: Outstanding, response: Response) -> None:
        replies = self._ledger.to_store(response.request.prompt, response.replies)
        self._stores.settle_batched(request, replies, self._bill(response, request.is_ours))

    def _worst_costs(self, request: Request, *, batched: bool) -> list[float]:
        """The amounts to try: enough to run beside others, then, if none is out, to run alone."""
        cases = [False] if self.admitted else [False, True]
        return [self._budget.worst_cost(request, batched=batched, is_alone=each) for each in cases]

    def _bill(self, response: Response, is_ours: bool) -> float | None:
        wasted, bill = response.wasted, self._budget.bill_for(response)
        self.requests += bool(response.replies or (wasted and wasted.input + wasted.output))
        self.retries += response.fault is not None
        self.spent += bill if bill and is_ours else 0
        return bill

    def _as_pending(self, receipt: Receipt) -> Pending:
        request, sent, file, batch, id = receipt
        key, samples = self._ledger.key(request), request.samples
        return Pending(key, samples.start, samples.stop, sent, file, batch, id)
