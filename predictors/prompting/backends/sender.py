"""Sending many requests at once, as fast as the server allows.

Threads only wait on the network. Every decision is made in the calling thread.

No library retries a request here. Each try may be billed, so each needs a reservation of its own.
"""

import json
import random
import re
import signal
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from queue import SimpleQueue
from threading import Event, Thread, current_thread, main_thread
from typing import Any, NamedTuple

import httpx2

from propara_eval import InputError
from propara_eval.core.console import notify
from propara_eval.core.errors import counted
from propara_eval.questions.chat import Request, Response, Tokens

from ..options import Options
from .base import Refusal, Responses
from .wire import Wire, is_throttling, parse_body, prompt_field

FIRST_DELAY = 0.5
LONGEST_DELAY = 120.0
_SECONDS_BETWEEN_NOTICES = 10
_MINUTES_WORTH_A_NOTICE = 10
_TOKENS_A_MINUTE = re.compile(r"tokens per min\D*Limit:? ([\d,]+)")
_SIGNALS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]


class _Failures(NamedTuple):
    """How often one request has failed in a row, and when it may be tried again."""

    number: int = 0
    not_before: float = 0.0
    # How many requests had been answered when it last failed.
    answered: int = 0


class _Result(NamedTuple):
    request: Request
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
    """A request that fails is handed back, and waits its turn when it comes again."""

    def __init__(
        self,
        http: httpx2.Client,
        endpoint: str,
        headers: httpx2.Headers,
        wire: Wire,
        options: Options,
        expected: Sequence[Request],
    ) -> None:
        self._http, self._endpoint, self._headers = http, endpoint, headers
        self._url = httpx2.URL(f"{endpoint}/{'' if options.is_plain else 'chat/'}completions")
        self._wire, self._retries, self._window = wire, options.retries, Window(options.concurrency)
        self._in_flight = self._answered = self._threads = 0
        self._failures: dict[Request, _Failures] = {}
        # After throttling, nothing leaves before this time, so that no request is overtaken.
        self._paused_until = 0.0
        # What the threads are to post, with its parameters and time. None ends a thread.
        self._to_post: SimpleQueue[tuple[Request, dict[str, Any], float] | None] = SimpleQueue()
        self._results: SimpleQueue[_Result | BaseException] = SimpleQueue()
        self._stopped, self._was_reached, self._next_notice = Event(), False, 0.0
        # For a notice of a low rate limit, which is given once. It does not hold for a batch.
        self._expected = () if options.batch else expected

    def send(self, requests: Iterator[Request]) -> Responses:
        """Whatever stops it, the responses that are on their way are yielded first."""
        stop: BaseException | None = None
        self._stopped.clear()
        with _deferring_signals(self._results.put):
            self._start(requests)
            while self._in_flight or not self._results.empty():
                result = self._results.get()
                if isinstance(result, BaseException):
                    cause: BaseException | None = result
                else:
                    self._in_flight -= 1
                    response, cause = self._read(result)
                    yield response
                if cause and not stop:
                    stop = cause
                    self._stopped.set()
                    if self._in_flight:
                        kept = counted(self._in_flight, "request")
                        notify(f"Keeping the replies to {kept}; Ctrl-C drops them.")
                if not stop:
                    self._start(requests)
        if stop:
            raise stop

    def close(self) -> None:
        self._stopped.set()
        for _ in range(self._threads):
            self._to_post.put(None)

    def _start(self, requests: Iterator[Request]) -> None:
        for request in islice(requests, max(int(self._window.size) - self._in_flight, 0)):
            if self._threads <= self._in_flight:
                # An executor's threads would hold up the exit after a second Ctrl-C.
                Thread(target=self._post_all, daemon=True).start()
                self._threads += 1
            not_before = self._failures.get(request, _Failures()).not_before
            sent = self._wire.parameters(request)
            self._to_post.put((request, sent, max(not_before, self._paused_until)))
            self._in_flight += 1

    def _post_all(self) -> None:
        for request, sent, not_before in iter(self._to_post.get, None):
            is_cancelled = self._stopped.wait(not_before - time.monotonic())
            started = time.monotonic()
            response = None if is_cancelled else self._post(request, sent)
            self._results.put(_Result(request, sent, started, response))

    def _post(self, request: Request, sent: dict[str, Any]) -> httpx2.Response | Exception:
        try:
            body = json.dumps(prompt_field(request.prompt) | sent)
            return self._http.post(self._url, content=body, headers=self._headers)
        except Exception as error:
            return error

    def _read(self, result: _Result) -> tuple[Response, InputError | None]:
        request, sent, started, received = result
        if received is None:
            return Response(request), None
        if isinstance(received, Exception):
            self._window.narrow(started)
            return self._lost(request, received)
        self._was_reached = True
        status, body = received.status_code, parse_body(received.text)
        response, error = self._wire.receive(request, sent, status, body, batched=False)
        self._answered += bool(response.replies)
        if self._expected and (limit := _tokens_a_minute(received)):
            _announce_a_long_wait(self._expected[self._answered :], limit)
            self._expected = ()
        if response.fault is None:
            self._window.widen()
            return response, error
        is_throttled = is_throttling(status, body)
        if is_throttled or status == 503:
            self._window.narrow(started)
        return response, self._put_off(response, _asked_delay(received.headers), is_throttled)

    def _lost(self, request: Request, error: Exception) -> tuple[Response, InputError | None]:
        """A request that reached the server may be billed, though we never see the bill."""
        never_left = isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout)
        is_late = isinstance(error, httpx2.TimeoutException)
        fault = "no reply within the timeout" if is_late else "the connection failed"
        response = Response(request, wasted=Tokens() if never_left else None, fault=fault)
        if is_late or self._was_reached:
            return response, self._put_off(response, 0.0, is_throttled=False)
        return response, InputError(
            f"Cannot reach {self._endpoint}. Check --base-url, and that it is running."
        )

    def _put_off(
        self, response: Response, asked_delay: float, is_throttled: bool
    ) -> Refusal | None:
        """Set the time of the request's next try, unless it has had them all."""
        before = self._failures.get(response.request, _Failures())
        # While others get through, a throttled request is only waiting its turn.
        is_queueing = is_throttled and self._answered > before.answered
        failures = 0 if is_queueing else before.number + 1
        if failures > self._retries and not response.is_empty:
            return Refusal(
                f"A request failed {failures} times ({response.fault}). The replies so far are "
                "kept: check the server, and run again to go on."
            )
        backoff = FIRST_DELAY * 2 ** min(max(failures - 1, 0), 16) * random.uniform(0.75, 1)
        delay, now = min(max(backoff, asked_delay), LONGEST_DELAY), time.monotonic()
        self._failures[response.request] = _Failures(failures, now + delay, self._answered)
        if is_throttled:
            self._paused_until = max(self._paused_until, now + delay)
        if now >= self._next_notice and not self._stopped.is_set():
            self._next_notice = now + _SECONDS_BETWEEN_NOTICES
            retry = f"Retry {failures} of {self._retries}" if failures else "Going on"
            notify(f"{retry} in {delay:.1f} s ({response.fault}).")
        return None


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


def _announce_a_long_wait(waiting: Sequence[Request], limit: int) -> None:
    reserved = sum(len(request.samples) * request.sampling.max_tokens for request in waiting)
    prompted = sum(request.prompt.guessed_tokens for request in waiting)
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
