"""Sending many requests at once, as fast as the server allows.

Threads only wait on the network. Every decision, and every write, is made in the calling thread.
"""

import random
import time
from collections import deque
from contextlib import suppress
from queue import SimpleQueue
from threading import Event, Thread
from typing import TYPE_CHECKING, Any, NamedTuple

from propara_eval import InputError
from propara_eval.core.console import notify

from ..chat import Request
from ..ledger import Ledger
from ..options import Options
from .limits import announce_a_long_wait, tokens_a_minute
from .responses import parse_body
from .signals import deferring_signals
from .wire import Outcome, Wire, unreachable

if TYPE_CHECKING:
    from openai import OpenAI

FIRST_DELAY = 0.5
LONGEST_DELAY = 120.0
_SECONDS_BETWEEN_NOTICES = 10


class _Attempt(NamedTuple):
    request: Request
    failures: int = 0
    not_before: float = 0.0


class _Result(NamedTuple):
    attempt: _Attempt
    sent: dict[str, Any]
    started: float
    # The HTTP response, what was raised in its place, or None if the run stopped first.
    response: Any


class Window:
    """How many requests may be in flight. As in TCP, it grows fast until throttled, then slowly."""

    def __init__(self, most: int) -> None:
        # The first request goes alone, so that a bad key or parameter costs one round trip.
        self.size, self._most = 1.0, most
        self._last_cut: float | None = None

    def widen(self) -> None:
        self.size = min(self._most, self.size + (1 if self._last_cut is None else 1 / self.size))

    def narrow(self, started: float) -> None:
        """Halve the size, unless the throttled request was sent before the last cut."""
        if self._last_cut is None or started > self._last_cut:
            self.size, self._last_cut = max(1.0, self.size / 2), time.monotonic()


class Sender:
    def __init__(self, client: "OpenAI", wire: Wire, ledger: Ledger, options: Options) -> None:
        self._client, self._wire, self._ledger = client, wire, ledger
        self._retries, self._window = options.retries, Window(options.concurrency)
        self._waiting = deque(map(_Attempt, ledger.store.missing()))
        # The requests in flight, each with the money that is held back for it.
        self._in_flight: dict[Request, float] = {}
        self._results: SimpleQueue[_Result | BaseException] = SimpleQueue()
        self._stopped, self._was_reached = Event(), False
        self._next_notice, self._knows_the_rate = 0.0, False

    def run(self) -> None:
        with deferring_signals(self._results.put):
            self._send_all()
        if not self._results.empty():  # A signal came with the last reply.
            self._receive_one()

    def _send_all(self) -> None:
        try:
            while self._waiting or self._in_flight:
                self._send_waiting()
                if not self._in_flight:
                    raise self._ledger.budget.out_of_money()
                self._receive_one()
        finally:
            self._stopped.set()
            if self._in_flight:
                notify(
                    f"Keeping the replies to {len(self._in_flight)} requests; Ctrl-C drops them."
                )
            while self._in_flight:
                with suppress(InputError, SystemExit):
                    self._receive_one()

    def _send_waiting(self) -> None:
        while self._waiting and len(self._in_flight) < int(self._window.size):
            self._ledger.watch.stop_if_not_working()
            attempt = self._waiting.popleft()
            request, *rest = self._wire.split(attempt.request)
            self._waiting.extendleft(attempt._replace(request=part) for part in reversed(rest))
            attempt, budget = attempt._replace(request=request), self._ledger.budget
            if not budget.has_room(request, sum(self._in_flight.values())):
                self._waiting.appendleft(attempt)
                return
            sent = self._wire.parameters(request)
            Thread(target=self._post, args=(attempt, sent), daemon=True).start()
            self._in_flight[request] = budget.reserve(request)

    def _post(self, attempt: _Attempt, sent: dict[str, Any]) -> None:
        import httpx2

        is_cancelled = self._stopped.wait(attempt.not_before - time.monotonic())
        started, body = time.monotonic(), {"messages": attempt.request.prompt.messages, **sent}
        response: Any = None
        try:
            if not is_cancelled:
                # `chat.completions.create` would spend longer converting types than sending.
                response = self._client.post(
                    "/chat/completions", body=body, cast_to=httpx2.Response
                )
        except Exception as error:
            response = getattr(error, "response", error)
        self._results.put(_Result(attempt, sent, started, response))

    def _receive_one(self) -> None:
        if isinstance(result := self._results.get(), BaseException):
            raise result
        attempt, sent, started, response = result
        self._in_flight.pop(attempt.request, None)
        if response is None:
            return
        if isinstance(response, Exception):
            outcome = Outcome([attempt.request], self._connection_fault(response))
            is_overloaded, headers = True, {}
        else:
            self._was_reached = True
            status, body = response.status_code, parse_body(response.text)
            outcome = self._wire.receive(attempt.request, sent, status, body, batched=False)
            is_overloaded, headers = status in (429, 503), response.headers
            refusal = response.text if status == 429 else ""
            if not self._knows_the_rate and (limit := tokens_a_minute(headers, refusal)):
                self._knows_the_rate = True
                announce_a_long_wait(self._ledger, limit)
        if outcome.fault is None:
            self._window.widen()
            self._waiting.extendleft(map(_Attempt, reversed(outcome.again)))
        elif not self._stopped.is_set():
            if is_overloaded:
                self._window.narrow(started)
            self._retry(attempt, outcome.fault, _asked_delay(headers))

    def _connection_fault(self, error: Exception) -> str:
        from openai import APIConnectionError, APITimeoutError

        if isinstance(error, APITimeoutError):
            return "no reply within the timeout"
        if not isinstance(error, APIConnectionError):
            raise error
        if not self._was_reached:
            raise unreachable(self._client.base_url)
        return "the connection failed"

    def _retry(self, attempt: _Attempt, fault: str, asked_delay: float) -> None:
        failures = attempt.failures + 1
        if failures > self._retries:
            raise InputError(
                f"A request failed {failures} times ({fault}). The replies so far are kept: "
                "check the server, and run again to go on."
            )
        backoff = FIRST_DELAY * 2 ** min(attempt.failures, 16) * random.uniform(0.75, 1)
        delay = min(max(backoff, asked_delay), LONGEST_DELAY)
        self._waiting.appendleft(_Attempt(attempt.request, failures, time.monotonic() + delay))
        self._ledger.meter.retries += 1
        self._ledger.meter.show_progress()
        if time.monotonic() >= self._next_notice:
            self._next_notice = time.monotonic() + _SECONDS_BETWEEN_NOTICES
            notify(f"Retry {failures} of {self._retries} in {delay:.1f} s ({fault}).")


def _asked_delay(headers: Any) -> float:
    for name, seconds in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            return float(headers[name]) * seconds
    return 0.0
