"""Sending many requests at once, as fast as the server allows.

Threads only wait on the network. Every decision, and every write, is made in the calling thread.
"""

import json
import random
import re
import signal
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from queue import SimpleQueue
from threading import Event, Thread, current_thread, main_thread
from typing import Any, NamedTuple

import httpx2

from propara_eval import InputError
from propara_eval.core.console import notify

from ..chat import Request
from ..ledger import Ledger
from .wire import Outcome, TokenTrial, Wire, parse_body

FIRST_DELAY = 0.5
LONGEST_DELAY = 120.0
_SECONDS_BETWEEN_NOTICES = 10
_MINUTES_WORTH_A_NOTICE = 10
_TOKENS_A_MINUTE = re.compile(r"tokens per min\D*Limit:? ([\d,]+)")
_SIGNALS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]


class _Attempt(NamedTuple):
    request: Request
    failures: int = 0
    not_before: float = 0.0


class _Result(NamedTuple):
    attempt: _Attempt
    sent: dict[str, Any]
    started: float
    # The HTTP response, what was raised in its place, or None if the run stopped first.
    response: httpx2.Response | Exception | None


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
    """It does its own retries, to report each one and to slow the run down."""

    def __init__(
        self,
        http: httpx2.Client,
        endpoint: str,
        headers: httpx2.Headers,
        wire: Wire,
        ledger: Ledger,
    ) -> None:
        self._http, self._endpoint, self._headers = http, endpoint, headers
        self._url = httpx2.URL(f"{endpoint}/chat/completions")
        self._wire, self._ledger = wire, ledger
        self._retries, self._window = ledger.options.retries, Window(ledger.options.concurrency)
        self._waiting: deque[_Attempt] = deque()
        # The requests in flight, each with the money that is held back for it.
        self._in_flight: dict[Request, float] = {}
        # What the threads are to post, with its parameters. None ends a thread.
        self._to_post: SimpleQueue[tuple[_Attempt, dict[str, Any]] | None] = SimpleQueue()
        self._threads = 0
        self._results: SimpleQueue[_Result | BaseException] = SimpleQueue()
        self._stopped, self._was_reached, self._next_notice = Event(), False, 0.0
        # The rate limit is announced once. A trial leaves that to the run, which may be a batch.
        self._looks_for_a_rate = not isinstance(wire, TokenTrial)

    def send(self, requests: Iterable[Request]) -> None:
        self._waiting.extend(map(_Attempt, requests))
        try:
            with _deferring_signals(self._results.put):
                self._send_all()
        finally:
            for _ in range(self._threads):
                self._to_post.put(None)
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
            if self._threads <= len(self._in_flight):
                # An executor's threads would hold up the exit after a second Ctrl-C.
                Thread(target=self._post_all, daemon=True).start()
                self._threads += 1
            self._to_post.put((attempt, self._wire.parameters(request)))
            self._in_flight[request] = budget.reserve(request)

    def _post_all(self) -> None:
        for attempt, sent in iter(self._to_post.get, None):
            is_cancelled = self._stopped.wait(attempt.not_before - time.monotonic())
            started = time.monotonic()
            response = None if is_cancelled else self._post(attempt.request, sent)
            self._results.put(_Result(attempt, sent, started, response))

    def _post(self, request: Request, sent: dict[str, Any]) -> httpx2.Response | Exception:
        try:
            body = json.dumps({"messages": request.prompt.messages, **sent})
            return self._http.post(self._url, content=body, headers=self._headers)
        except Exception as error:
            return error

    def _receive_one(self) -> None:
        if isinstance(result := self._results.get(), BaseException):
            raise result
        attempt, sent, started, response = result
        self._in_flight.pop(attempt.request, None)
        if response is None:
            return
        if isinstance(response, Exception):
            outcome = Outcome([attempt.request], self._connection_fault(response))
            is_overloaded = True
        else:
            self._was_reached = True
            status, body = response.status_code, parse_body(response.text)
            outcome = self._wire.receive(attempt.request, sent, status, body, batched=False)
            is_overloaded = status in (429, 503)
            if self._looks_for_a_rate and (limit := _tokens_a_minute(response)):
                self._looks_for_a_rate = False
                _announce_a_long_wait(self._ledger, limit)
        if outcome.fault is None:
            self._window.widen()
            self._waiting.extendleft(map(_Attempt, reversed(outcome.again)))
        elif not self._stopped.is_set():
            if is_overloaded:
                self._window.narrow(started)
            self._retry(attempt, outcome.fault, _asked_delay(getattr(response, "headers", {})))

    def _connection_fault(self, error: Exception) -> str:
        if isinstance(error, httpx2.TimeoutException):
            return "no reply within the timeout"
        if self._was_reached:
            return "the connection failed"
        raise InputError(
            f"Cannot reach {self._endpoint}. Check --base-url, and that it is running."
        )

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
        self._ledger.retries += 1
        self._ledger.show_progress()
        if time.monotonic() >= self._next_notice:
            self._next_notice = time.monotonic() + _SECONDS_BETWEEN_NOTICES
            notify(f"Retry {failures} of {self._retries} in {delay:.1f} s ({fault}).")


def _asked_delay(headers: Mapping[str, str]) -> float:
    for name, seconds in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            return float(headers[name]) * seconds
    return 0.0


def _tokens_a_minute(response: httpx2.Response) -> int | None:
    said = _TOKENS_A_MINUTE.search(response.text) if response.status_code == 429 else None
    header = response.headers.get("x-ratelimit-limit-tokens", "")
    limit = said[1].replace(",", "") if said else header
    return int(limit) if limit.isdecimal() else None


def _announce_a_long_wait(ledger: Ledger, limit: int) -> None:
    waiting = ledger.missing()
    reserved = sum(len(request.samples) * request.sampling.max_tokens for request in waiting)
    prompted = sum(ledger.budget.expected(request).input_tokens for request in waiting)
    minutes = max(reserved, prompted) / limit
    if minutes < _MINUTES_WORTH_A_NOTICE:
        return
    time_left = f"{minutes / 60:,.0f} hours" if minutes > 120 else f"{minutes:.0f} minutes"
    notify(
        f"The rate limit is {limit:,} tokens a minute, and counts each reply at max_tokens. That "
        f"allows about {len(waiting) / minutes:,.1f} requests a minute, so the {len(waiting):,} "
        f"that are left may take {time_left}. A lower max_tokens is faster, and --batch has a "
        "limit of its own."
    )


@contextmanager
def _deferring_signals(deliver: Callable[[BaseException], None]) -> Iterator[None]:
    """Keep a signal to stop from cutting the storing of a reply short.

    The first signal gives `deliver` an exception to raise later. Only Ctrl-C interrupts then.
    """
    seen: list[int] = []

    def handle(number: int, frame: object) -> None:
        is_ctrl_c = number == signal.SIGINT
        if not seen:
            deliver(KeyboardInterrupt() if is_ctrl_c else SystemExit(128 + number))
        elif is_ctrl_c:
            raise KeyboardInterrupt
        seen.append(number)

    is_main = current_thread() is main_thread()
    # A signal that the caller handles or ignores, as nohup does, is left alone.
    usual = (signal.SIG_DFL, signal.default_int_handler)
    numbers = [number for number in _SIGNALS if is_main and signal.getsignal(number) in usual]
    earlier = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
