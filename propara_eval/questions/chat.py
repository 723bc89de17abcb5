"""What scaffolds and back ends exchange: prompts, requests, replies and bills."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from ..core.files import with_texts
from ..core.paths import without_folder

Ending = Literal["stop", "truncated", "refused"]
# `Reply.rejected` holds this name if the system message had to be joined to the user's.
SYSTEM = "system"
# Some servers refuse a lower limit on a reply's tokens, and some raise it to this.
SMALLEST_LIMIT = 16
# No tokenizer fits every model, and a guess downloads none.
_CHARACTERS_PER_TOKEN, _LIKELY_TEMPLATE_TOKENS = 4, 12


class Prompt(NamedTuple):
    """A system message, which may be empty, and the user's.

    With `stop` or `options` it is for a base model, and the two are one plain text, `context`.

    >>> Prompt("", "Where is the ice?").messages
    [{'role': 'user', 'content': 'Where is the ice?'}]
    """

    system: str
    user: str
    # A JSON schema for the reply, as text so that a prompt can be a key.
    schema: str | None = None
    # For asking again: the model's first reply, and the user's answer to it.
    first_reply: str = ""
    follow_up: str = ""
    # The model goes on from the context until it writes this.
    stop: str = ""
    # The model writes nothing, and gives the log-probability of each of these after the context.
    options: tuple[str, ...] = ()

    @property
    def is_plain(self) -> bool:
        return bool(self.stop or self.options)

    @property
    def context(self) -> str:
        return self.system + self.user

    @property
    def messages(self) -> list[dict[str, str]]:
        if self.is_plain:
            return [{"role": "text", "content": self.context}]
        turns = [("system", self.system), ("user", self.user)]
        turns += [("assistant", self.first_reply), ("user", self.follow_up)]
        return [{"role": role, "content": content} for role, content in turns if content]

    @property
    def text(self) -> str:
        """All that a model is given to read, for counting."""
        if self.options:  # A server reads the context alone, and again with each option.
            return "".join(self.context + option for option in ("", *self.options))
        return f"{self.context}{self.first_reply}{self.follow_up}{self.schema or ''}"

    @property
    def guessed_tokens(self) -> int:
        return len(self.text) // _CHARACTERS_PER_TOKEN + _LIKELY_TEMPLATE_TOKENS

    @property
    def opening(self) -> "Prompt":
        """The prompt that this one follows up; or else itself."""
        return Prompt(self.system, self.user, self.schema) if self.follow_up else self

    def key(self) -> tuple[object, ...]:
        """What is hashed for a reply's key and seed.

        A new field may join it only when that is set, or no stored reply would be found again.
        """
        further = (self.first_reply, self.follow_up) if self.follow_up else ()
        plain = [{"stop": self.stop, "options": self.options}] if self.is_plain else []
        return self.system, self.user, self.schema, *further, *plain

    def joined(self) -> "Prompt":
        """The prompt as one user message, for a model that takes no system message."""
        return self._replace(system="", user=f"{self.system}\n\n{self.user}".strip())


class Sampling(NamedTuple):
    """It is hashed as it stands, so a new field needs the care that `Prompt.key` takes."""

    temperature: float
    max_tokens: int
    seed: int


class Request(NamedTuple):
    """A call for some of a prompt's samples, which are numbered from 0.

    >>> request = Request(Prompt("", "Where is the ice?"), Sampling(0.7, 16, 0), range(2))
    >>> [single.samples for single in request.singly()]
    [range(0, 1), range(1, 2)]
    """

    prompt: Prompt
    sampling: Sampling
    samples: range
    # Whether it asks again. If the model has too little room for it, it may get a lower token
    # limit, or an empty reply that counts as cut off.
    is_repeat: bool = False

    @property
    def seed(self) -> int:
        """The first sample's seed. Engines give each later sample the next number."""
        return _seed_of(self.prompt, self.sampling.seed) + self.samples.start

    def singly(self) -> list["Request"]:
        return self.in_parts(1)

    def in_parts(self, size: int) -> list["Request"]:
        starts = range(0, len(self.samples), size)
        return [self._replace(samples=self.samples[start : start + size]) for start in starts]


class Tokens(NamedTuple):
    """What a service counts and bills. The output includes any thinking.

    >>> Tokens(input=120, output=4).cached
    0
    """

    input: int = 0
    output: int = 0
    # The part of the input that the service had cached, and bills for less.
    cached: int = 0
    batched: bool = False
    # The part of the input that the service wrote to its cache, and may bill for more.
    cache_written: int = 0


@dataclass(frozen=True)
class Reply:
    """What a model wrote for one sample.

    >>> Reply("In the po", "truncated", Tokens(120, 4)).ending
    'truncated'
    """

    text: str
    ending: Ending = "stop"
    # Of one request's replies, the first carries the input tokens.
    tokens: Tokens = field(default_factory=Tokens)
    # The model that the server says it used.
    model: str | None = None
    # The parameters that were sent, and the names of those that the server would not take.
    # `service_tier` is the one that the server says it used, since that is the one it bills.
    sent: dict[str, Any] = field(default_factory=dict)
    rejected: tuple[str, ...] = ()
    # Thinking that the server sent apart from the text. It is shown, and never read for an answer.
    reasoning: str = ""
    # For a prompt with options: the log-probability of each.
    logprobs: tuple[float, ...] = ()

    @property
    def token_limit(self) -> int | None:
        """The one that was really sent, if that is known."""
        return token_limit_in(self.sent)

    @property
    def is_unmetered(self) -> bool:
        """Whether the model did some work, but the server gave no count of its tokens."""
        if self.logprobs:
            return not self.tokens.input
        has_written = bool(self.text or self.ending == "truncated") and self != NO_ROOM
        return has_written and not self.tokens.output

    def for_sharing(self) -> "Reply":
        return replace(self, sent=shareable_parameters(self.sent))


def as_stored(logprobs: Iterable[float]) -> tuple[float, ...]:
    """JSON has no infinity, so an impossible option gets the floor that vLLM's server gives it."""
    return tuple(round(max(each, -9999.0), 5) for each in logprobs)


def token_limit_in(sent: Mapping[str, Any]) -> int | None:
    return sent.get("max_completion_tokens") or sent.get("max_tokens")


def shareable_parameters(sent: Mapping[str, Any]) -> dict[str, Any]:
    """With no prompt and no path. A schema names the entities, so only its kind is kept."""
    kept = {name: value for name, value in sent.items() if name not in ("messages", "prompt")}
    if isinstance(kept.get("response_format"), dict):
        kept["response_format"] = {"type": kept["response_format"].get("type")}
    return dict(with_texts(without_folder, kept))


class Response(NamedTuple):
    """What came of one request. Any sample that it lacks is asked for again.

    >>> request = Request(Prompt("", "Where is the ice?"), Sampling(0.0, 16, 0), range(1))
    >>> Response(request, {0: Reply("pond")}).replies[0].text
    'pond'
    """

    request: Request
    # By sample.
    replies: Mapping[int, Reply] = {}
    # What was billed besides the replies' own tokens. None if that cannot be known.
    wasted: Tokens | None = Tokens()
    # The temporary fault that is to blame for the lack of a reply.
    fault: str | None = None
    # Whether the model itself gave nothing. It gets only a few more tries.
    is_empty: bool = False


class Receipt(NamedTuple):
    """What is needed to collect a batched request's response."""

    request: Request
    # The parameters that were sent.
    sent: dict[str, Any]
    # The uploaded file, the batch once the service has confirmed it, and the name in that file.
    file: str
    batch: str | None
    id: str


# Stands for a reply that the server never gives. It is not stored, so a later run tries again.
NO_REPLY = Reply("")
# Stands for the reply to a repeat that does not fit into the model's context.
NO_ROOM = Reply("", "truncated", sent={"max_tokens": 1})


# Each request asks for its seed several times, and hashing a prompt is not free.
@lru_cache(maxsize=1024)
def _seed_of(prompt: Prompt, run_seed: int) -> int:
    return int(digest([prompt.key(), run_seed])[:7], 16)


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
