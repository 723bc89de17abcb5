"""What a back end must do. It takes requests and yields responses, and stores nothing."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Collection, Generator, Iterator, Mapping, Sequence
from typing import Any, ClassVar

from propara_eval import InputError
from propara_eval.questions.chat import Receipt, Request, Response

from ..options import Options

Responses = Generator[Response, None, None]
FOR_BASE_MODELS = "Give a chat model, or use --predictor llm-complete or llm-choice"


class Refusal(InputError):
    """The service will not serve this request or batch, and bills nothing for it."""


class Backend(ABC):
    """A way to get replies from a model.

    >>> from propara_eval.predictors.prompting import Reply
    >>> class Parrot(Backend):
    ...     identity = {"endpoint": "parrot"}
    ...
    ...     def generate(self, requests):
    ...         for request in requests:
    ...             reply = Reply(request.prompt.user)
    ...             yield Response(request, dict.fromkeys(request.samples, reply))
    """

    # Which of the settings in `options.OF_SOME_BACKENDS` it supports.
    settings: ClassVar[Collection[str]] = ()
    # Whether it answers many requests in one go, which cannot be stopped halfway.
    is_batched: ClassVar = False
    # Whether it takes plain prompts too, in `generate` and in `score`.
    reads_plain_text: ClassVar = False

    def __init__(self, options: Options) -> None:
        self.options = options
        # The most samples that one request may ask for.
        self.most_samples = sys.maxsize
        # What it has learnt of the service. A stopped run gets these back when it goes on.
        self.lessons: set[str] = set()

    @property
    @abstractmethod
    def identity(self) -> Mapping[str, Any]:
        """What decides a reply besides the model's name and the request. It has an `endpoint`."""

    @property
    def is_identified(self) -> bool:
        """Whether no other weights can ever have this identity, so that all may share replies."""
        return "revision" in self.identity

    def prepare(self, requests: Sequence[Request]) -> None:  # noqa: B027
        """Called first, with all that will be asked. Here a model is loaded."""

    @abstractmethod
    def generate(self, requests: Iterator[Request]) -> Responses:
        """Yield a response for each request that is taken from the iterator, in any order.

        Take one only when it can be sent: that reserves its cost. The iterator ends early if the
        run must stop or the cap is near, and this may then be called again.
        """

    def score(self, requests: Iterator[Request]) -> Responses:
        """As `generate`, for prompts with options. Each reply has their `logprobs`."""
        raise NotImplementedError

    def close(self) -> None:  # noqa: B027
        """Called last."""


class BatchingBackend(Backend):
    """One whose service also takes requests now, and answers them hours later."""

    @abstractmethod
    def upload(self, requests: Iterator[Request]) -> list[Receipt]:
        """Send as many as one batch may hold. That costs nothing yet."""

    @abstractmethod
    def start(self, file: str) -> str:
        """Buy the uploaded requests, and return the batch's name."""

    @abstractmethod
    def collect(self, receipts: Sequence[Receipt]) -> Responses:
        """Wait for the batch that holds all these, and yield a response for each."""
