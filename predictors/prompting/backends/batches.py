"""The Batch API. The cache remembers each batch, so any later run can collect it."""

import json
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

from propara_eval import InputError
from propara_eval.core.console import notify

from ..cache import Pending
from ..chat import Request
from ..ledger import Ledger
from .wire import Wire

if TYPE_CHECKING:
    from openai import OpenAI
    from openai.types import Batch

MOST_REQUESTS = 50_000
MOST_BYTES = 200_000_000
POLL_SECONDS = 30.0
_ENDED = ("completed", "failed", "expired", "cancelled")


class Batches:
    def __init__(self, connect: Callable[[], "OpenAI"], wire: Wire, ledger: Ledger) -> None:
        """`connect` gives a client that does not retry. It is called only if one is needed."""
        self._connect, self._wire, self._ledger = connect, wire, ledger
        self._cache, self._options = ledger.cache, ledger.options
        self._prompts = {key: prompt for prompt, key in ledger.keys.items()}
        self._fault, self._queue_key = "no result", f"{ledger.run_key} queue"

    @cached_property
    def _client(self) -> "OpenAI":
        return self._connect().with_options(
            max_retries=self._options.retries,
            on_retry=lambda e: notify(f"Retry {e.attempt} of a Batch API call ({e.reason})."),
        )

    def run(self) -> None:
        """Submit the missing requests, and resubmit failed ones while rounds make progress."""
        fruitless_rounds, ledger = 0, self._ledger
        while missing := [each for each in ledger.missing() if not ledger.gives_up_on(each)]:
            if fruitless_rounds > self._options.retries:
                raise InputError(
                    f"{len(missing):,} requests fail in every batch ({self._fault}). "
                    "Run again later, or without --batch."
                )
            ledger.refuse_a_known_alias()
            progress = self._progress()
            with self._explaining_errors():
                self._submit([part for request in missing for part in self._wire.split(request)])
            self.collect()
            fruitless_rounds = fruitless_rounds + 1 if self._progress() == progress else 0
        self._cache.forget_rejected(self._queue_key)

    def _progress(self) -> object:
        return self._ledger.received, self._wire.lessons, self._most_requests

    @property
    def _most_requests(self) -> int:
        """The cache remembers the sizes that the queue has called for, from call to call."""
        sizes = map(int, self._cache.rejected(self._queue_key))
        return min(self._options.batch_size or MOST_REQUESTS, MOST_REQUESTS, *sizes)

    def collect(self) -> None:
        """Wait for each submitted batch that holds a request of this run, and read its results."""
        ledger, files = self._ledger, defaultdict(list)
        for key in dict.fromkeys(ledger.keys[request.prompt] for request in ledger.missing()):
            for pending in self._cache.pending(key):
                files[pending.file].append(pending)
        for file, requests in files.items():
            with self._explaining_errors():
                # A crash may have come between creating a batch and noting its id.
                listed = (batch.id for batch in self._listed() if batch.input_file_id == file)
                if batch_id := requests[0].batch or next(listed, None):
                    self._read(self._await(batch_id), requests)
                self._cache.forget_pending(requests)

    def _listed(self) -> Iterator["Batch"]:
        yield from self._client.batches.list(limit=100)

    def _submit(self, requests: list[Request]) -> None:
        from openai import APIStatusError

        lines, chosen, size, reserved = [], [], 0, 0.0
        for request in self._ledger.next_batch(requests, self._most_requests):
            key, sent = self._ledger.keys[request.prompt], self._wire.parameters(request)
            start, stop = request.samples.start, request.samples.stop
            pending = Pending(key, start, stop, self._wire.without_secrets(sent), file="")
            line = json.dumps({
                "custom_id": _custom_id(pending), "method": "POST", "url": "/v1/chat/completions",
                "body": {"messages": request.prompt.messages, **sent},
            }) + "\n"  # fmt: skip
            size += len(line)
            if size > MOST_BYTES or not self._ledger.budget.has_room(request, reserved):
                break
            reserved += self._ledger.budget.reserve(request)
            lines.append(line)
            chosen.append(pending)
        if not chosen:
            raise self._ledger.budget.out_of_money()
        content = ("requests.jsonl", "".join(lines).encode())
        file = self._client.files.create(file=content, purpose="batch").id
        self._cache.note_pending(p._replace(file=file) for p in chosen)
        try:  # Never retried: a lost response would leave two batches to pay for.
            batch = self._connect().batches.create(
                input_file_id=file, endpoint="/v1/chat/completions", completion_window="24h"
            )
        except APIStatusError as error:
            if error.response.is_client_error:
                self._cache.forget_pending(chosen)
            raise
        self._cache.note_pending(p._replace(file=file, batch=batch.id) for p in chosen)
        notify(
            f"Submitted {batch.id}, with {len(chosen):,} requests. "
            "You may stop now: the same command collects it later."
        )

    def _await(self, batch_id: str) -> "Batch":
        wait = self._options.wait
        deadline = time.monotonic() + (float("inf") if wait is None else wait)
        while True:
            batch = self._client.batches.retrieve(batch_id)
            if batch.status in _ENDED:
                return batch
            done = f", {batch.request_counts.completed:,} done" if batch.request_counts else ""
            seconds_left = deadline - time.monotonic()
            if seconds_left <= 0:
                raise InputError(
                    f"{batch_id} is still {batch.status}{done}. Run this again later to collect it."
                )
            self._ledger.show_progress(f"batch {batch.status}{done}")
            time.sleep(min(POLL_SECONDS, seconds_left))

    def _read(self, batch: "Batch", requests: Sequence[Pending]) -> None:
        if batch.status == "failed":
            self._cache.forget_pending(requests)
            errors = (batch.errors and batch.errors.data) or []
            why = self._wire.scrubbed("; ".join(f"{e.code}: {e.message}" for e in errors[:3]))
            if not any(error.code == "token_limit_exceeded" for error in errors):
                raise InputError(f"{batch.id} failed ({why}). Run again, or without --batch.")
            if len(requests) == 1:
                self._cache.forget_rejected(self._queue_key)
                raise InputError(f"The batch queue is full ({why}). Run again when it has room.")
            self._cache.note_rejected(self._queue_key, str(half := len(requests) // 2))
            notify(f"{batch.id} was too large for the queue. Going on in batches of {half:,}.")
            return
        wanted = {_custom_id(pending): pending for pending in requests}
        results = [*self._results(batch.output_file_id), *self._results(batch.error_file_id)]
        # Successes first, so that an error which stops the run leaves none of them unread.
        for result in sorted(results, key=lambda result: _status(result) != 200):
            if not (pending := wanted.pop(result.get("custom_id"), None)):
                continue
            samples = range(pending.start, pending.stop)
            request = Request(self._prompts[pending.key], self._options.sampling, samples)
            status = _status(result)
            body = (result.get("response") or {}).get("body") or result
            if status != 200:  # All that was paid for is cached, so nothing is left to collect.
                self._cache.forget_pending(requests)
                requests = ()
            outcome = self._wire.receive(request, pending.sent, status, body, batched=True)
            self._fault = outcome.fault or self._fault
            if outcome.fault is not None:
                self._ledger.retries += 1

    def _results(self, file: str | None) -> list[Any]:
        from openai import NotFoundError

        try:
            lines = self._client.files.content(file).content.splitlines() if file else []
        except NotFoundError:
            notify(f"The service no longer has {file}, so its requests count as missing.")
            return []
        return [json.loads(line) for line in lines if line.strip()]

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        import openai

        try:
            yield
        except (openai.APIError, json.JSONDecodeError) as error:
            why = type(error).__name__
            if isinstance(error, openai.APIStatusError):
                if error.status_code != 404:
                    self._wire.stop_if_hopeless(error.status_code, error.body)
                why = self._wire.describe(error.status_code, error.body)
            raise InputError(
                f"A Batch API call failed ({why}). Check that the server has that API, and that "
                "the key is of the project that submitted any earlier batch; then run this again."
            ) from None


def _custom_id(pending: Pending) -> str:
    return f"{pending.key[:40]}-{pending.start}-{pending.stop}"


def _status(result: Any) -> int:
    """A request that never ran, as in an expired batch, counts as timed out."""
    return int((result.get("response") or {}).get("status_code") or 408)
