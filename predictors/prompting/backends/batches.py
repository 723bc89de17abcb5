"""The Batch API: uploading requests, starting a batch, and reading its results."""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any

from propara_eval import InputError
from propara_eval.core.console import notify, report_progress
from propara_eval.questions.chat import Receipt, Request, Response, Tokens

from .base import Backend, Refusal, Responses
from .wire import Wire

if TYPE_CHECKING:
    from openai import OpenAI
    from openai.types import Batch

MOST_REQUESTS = 50_000
MOST_BYTES = 200_000_000
POLL_SECONDS = 30.0
_ENDED = ("completed", "failed", "expired", "cancelled")
# This lesson is followed by a number of requests that the account's queue has room for.
_QUEUE = "queue="


class Batches:
    def __init__(self, connect: Callable[[], "OpenAI"], wire: Wire, backend: Backend) -> None:
        """`connect` gives a client that does not retry. It is not called until a batch needs it."""
        self._connect, self._wire = connect, wire
        self._backend, self._options = backend, backend.options
        self._fruitless_batches = 0

    @cached_property
    def _client(self) -> "OpenAI":
        return self._connect().with_options(
            max_retries=self._options.retries,
            on_retry=lambda e: notify(f"Retry {e.attempt} of a Batch API call ({e.reason})."),
        )

    def upload(self, requests: Iterator[Request]) -> list[Receipt]:
        lines, receipts, size = [], [], 0
        for number, request in enumerate(islice(requests, self._most_requests)):
            sent = self._wire.parameters(request)
            line = json.dumps({
                "custom_id": str(number), "method": "POST", "url": "/v1/chat/completions",
                "body": {"messages": request.prompt.messages, **sent},
            }) + "\n"  # fmt: skip
            size += len(line)
            if size > MOST_BYTES:
                break
            lines.append(line)
            receipts.append(Receipt(request, self._wire.as_recorded(sent), "", None, str(number)))
        if not receipts:
            return []
        with self._explaining_errors():
            content = ("requests.jsonl", "".join(lines).encode())
            file = self._client.files.create(file=content, purpose="batch").id
        return [receipt._replace(file=file) for receipt in receipts]

    def start(self, file: str) -> str:
        with self._explaining_errors():
            # Never retried: a lost response would leave two batches to pay for.
            batch = self._connect().batches.create(
                input_file_id=file, endpoint="/v1/chat/completions", completion_window="24h"
            )
        return batch.id

    def collect(self, receipts: Sequence[Receipt]) -> Responses:
        with self._explaining_errors():
            batch_id = receipts[0].batch or self._batch_holding(receipts[0].file)
            batch = self._await(batch_id) if batch_id else None
            files = (batch.output_file_id, batch.error_file_id) if batch else ()
            results = [result for each in files for result in self._results(each)]
        if batch and batch.status == "failed":
            yield from (Response(receipt.request) for receipt in receipts)
            self._learn_from_failure(batch, len(receipts))
        else:
            yield from self._read(results, receipts, is_billed=batch is not None)

    @property
    def _most_requests(self) -> int:
        lessons = self._backend.lessons
        sizes = (int(each.removeprefix(_QUEUE)) for each in lessons if each.startswith(_QUEUE))
        return min(self._options.batch_size or MOST_REQUESTS, MOST_REQUESTS, *sizes)

    def _batch_holding(self, file: str) -> str | None:
        """A crash may have come between creating a batch and noting its id."""
        batches = self._client.batches.list(limit=100)
        return next((batch.id for batch in batches if batch.input_file_id == file), None)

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
            report_progress(None, f"batch {batch.status}{done}")
            time.sleep(min(POLL_SECONDS, seconds_left))

    def _learn_from_failure(self, batch: "Batch", size: int) -> None:
        errors = (batch.errors and batch.errors.data) or []
        why = self._wire.scrubbed("; ".join(f"{e.code}: {e.message}" for e in errors[:3]))
        if not any(error.code == "token_limit_exceeded" for error in errors):
            raise InputError(f"{batch.id} failed ({why}). Run again, or without --batch.")
        lessons = self._backend.lessons
        if size == 1:
            lessons -= {each for each in lessons if each.startswith(_QUEUE)}
            raise InputError(f"The batch queue is full ({why}). Run again when it has room.")
        lessons.add(f"{_QUEUE}{size // 2}")
        notify(f"{batch.id} was too large for the queue. Going on in batches of {size // 2:,}.")

    def _read(
        self, results: list[Any], receipts: Sequence[Receipt], *, is_billed: bool
    ) -> Responses:
        """An error that stops the run is raised last, so that nothing paid for is left unread."""
        by_id = {result.get("custom_id"): result for result in results}
        stop, fault, has_progress = None, "no result", not is_billed
        # If the service has deleted the results, their bill is not known.
        wasted = None if is_billed and not results else Tokens()
        for request, sent, _, _, id in receipts:
            if not (result := by_id.get(id)):
                yield Response(request, wasted=wasted)
                continue
            body = (result.get("response") or {}).get("body") or result
            response, error = self._wire.receive(request, sent, _status(result), body, batched=True)
            stop, fault = stop or error, response.fault or fault
            has_progress |= response.fault is None or response.is_empty
            yield response
        self._fruitless_batches = 0 if has_progress else self._fruitless_batches + 1
        if stop:
            raise stop
        if self._fruitless_batches > self._options.retries and self._options.batch:
            raise InputError(
                f"{len(receipts):,} requests fail in every batch ({fault}). "
                "Run again later, or without --batch."
            )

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
            kind, why = InputError, type(error).__name__
            if isinstance(error, openai.APIStatusError):
                kind = Refusal if error.response.is_client_error else InputError
                why = self._wire.describe(error.status_code, error.body)
                if error.status_code != 404:
                    try:
                        self._wire.stop_if_hopeless(error.status_code, error.body)
                    except InputError as hopeless:
                        raise kind(str(hopeless)) from None
            raise kind(
                f"A Batch API call failed ({why}). Check that the server has that API, and that "
                "the key is of the project that submitted any earlier batch; then run this again."
            ) from None


def _status(result: Any) -> int:
    """A request that never ran, as in an expired batch, counts as timed out."""
    return int((result.get("response") or {}).get("status_code") or 408)
