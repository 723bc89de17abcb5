"""The `openai` back end: OpenAI's API, or any server that speaks it.

OpenAI's key, and the other variables that its SDK reads, go to no other server unasked.
"""

import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

import httpx2

from propara_eval import InputError
from propara_eval.core import __version__
from propara_eval.questions.chat import Receipt, Request

from ..models import is_hosted_snapshot
from ..options import Options
from .base import BatchingBackend, Responses
from .batches import Batches
from .sender import Sender
from .wire import Key, Wire

if TYPE_CHECKING:
    from openai import OpenAI

OPENAI = "https://api.openai.com/v1"
_REGIONAL = re.compile(r"https://(?:\w+\.)?api\.openai\.com(?::443)?(?:/.*)?", re.I)
_OPENAI_VARIABLE = "OPENAI_API_KEY"
_CONNECT_SECONDS = 10


class OpenAIBackend(BatchingBackend):
    settings = ("base_url", "served_as", "batch", "max_cost", "api_key_env", "structured")
    reads_plain_text = True

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self._open = ExitStack()
        address = options.base_url or os.environ.get("OPENAI_BASE_URL") or OPENAI
        self._endpoint = address.rstrip("/")
        # The run's record hides secrets only in the address's path, so none may be elsewhere.
        if not re.fullmatch(r"https?://(\[[\da-f:]+\]|[\w.-]+)(:\d{1,5})?(/[^\s?#]*)?", address):
            raise InputError(
                "--base-url must look like http://localhost:8000/v1, with no password or query. "
                "Name the variable that holds its key with --set api_key_env=NAME."
            )

    @property
    def identity(self) -> dict[str, Any]:
        return {"endpoint": self._endpoint}

    @property
    def is_identified(self) -> bool:
        return is_hosted_snapshot(self.options.real_model, self._endpoint)

    def prepare(self, requests: Sequence[Request]) -> None:
        key = key_for(self._endpoint, self.options.api_key_env)
        wire, http = Wire(self, key), self._open.enter_context(_http_client(self.options.timeout))
        self._sender = Sender(
            http, self._endpoint, self._headers(key), wire, self.options, requests
        )
        self._open.callback(self._sender.close)
        # Only the Batch API goes through the SDK, which is slow to import and to call.
        self._batches = Batches(cache(lambda: self._sdk_client(http, key)), wire, self)

    def generate(self, requests: Iterator[Request]) -> Responses:
        return self._sender.send(requests)

    def score(self, requests: Iterator[Request]) -> Responses:
        return self._sender.send(requests)

    def upload(self, requests: Iterator[Request]) -> list[Receipt]:
        return self._batches.upload(requests)

    def start(self, file: str) -> str:
        return self._batches.start(file)

    def collect(self, receipts: Sequence[Receipt]) -> Responses:
        return self._batches.collect(receipts)

    def close(self) -> None:
        self._open.close()

    def _headers(self, key: Key) -> httpx2.Headers:
        headers = httpx2.Headers({
            "Accept": "application/json", "Content-Type": "application/json",
            "User-Agent": f"propara-eval/{__version__}", "Authorization": f"Bearer {key.value}",
        })  # fmt: skip
        if _is_trusted(self._endpoint):
            headers.update({k: v for k, v in _headers_from_the_environment().items() if v})
        return headers

    def _sdk_client(self, http: httpx2.Client, key: Key) -> "OpenAI":
        import openai

        headers: dict[str, Any] = {}
        if not _is_trusted(self._endpoint):
            headers = dict.fromkeys(_headers_from_the_environment(), openai.Omit())
            headers["Authorization"] = f"Bearer {key.value}"
        return openai.OpenAI(
            api_key=key.value,
            default_headers=headers,
            base_url=self._endpoint,
            timeout=http.timeout,
            max_retries=0,
            http_client=http,
        )


def key_for(endpoint: str, named_variable: str | None) -> Key:
    if not (variable := named_variable or (_OPENAI_VARIABLE if _is_trusted(endpoint) else None)):
        return Key()
    value = os.environ.get(variable, "").strip()
    if not value and named_variable:
        raise InputError(f"{variable} is not set. Export it, or leave api_key_env out.")
    if not value and _is_openai(endpoint):
        raise InputError(
            f"{variable} is not set. Set it; or pass --base-url for another server, or "
            "--set backend=transformers to run the model here."
        )
    if not (value.isascii() and value.isprintable()):
        raise InputError(f"{variable} holds a character that no key has. Copy it again.")
    return Key(value, variable) if value else Key()


def _is_trusted(endpoint: str) -> bool:
    """Whether the variables that OpenAI's SDK reads are meant for this server."""
    return _is_openai(endpoint) or endpoint == os.environ.get("OPENAI_BASE_URL", "").rstrip("/")


def _is_openai(endpoint: str) -> bool:
    return endpoint == OPENAI or bool(_REGIONAL.fullmatch(endpoint))


def _headers_from_the_environment() -> dict[str, str]:
    """Those that the SDK would send to any server, besides the key. An unset one is empty."""
    lines = os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()
    custom = (line.split(":", 1) for line in lines if ":" in line)
    return {
        "OpenAI-Organization": os.environ.get("OPENAI_ORG_ID", ""),
        "OpenAI-Project": os.environ.get("OPENAI_PROJECT_ID", ""),
        **{name.strip(): value.strip() for name, value in custom},
    }


@dataclass
class _BoundedStream(httpx2.SyncByteStream):
    stream: httpx2.SyncByteStream
    deadline: float

    def __iter__(self) -> Iterator[bytes]:
        for chunk in self.stream:
            if time.monotonic() > self.deadline:
                raise httpx2.ReadTimeout("The response did not end in time.")
            yield chunk

    def close(self) -> None:
        self.stream.close()


def _http_client(seconds: float) -> httpx2.Client:
    """A client that bounds a whole request. The usual time-out bounds only each silence."""

    def start_the_clock(request: httpx2.Request) -> None:
        request.extensions["deadline"] = time.monotonic() + seconds

    def watch_the_clock(response: httpx2.Response) -> None:
        assert isinstance(response.stream, httpx2.SyncByteStream)
        response.stream = _BoundedStream(response.stream, response.request.extensions["deadline"])

    return httpx2.Client(
        timeout=httpx2.Timeout(seconds, connect=_CONNECT_SECONDS),
        limits=httpx2.Limits(max_connections=None),  # The sender's window is the limit.
        follow_redirects=True,
        event_hooks={"request": [start_the_clock], "response": [watch_the_clock]},
    )
