"""What scaffolds and back ends exchange: prompts, requests and replies."""

import hashlib
import json
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from pydantic import TypeAdapter

Ending = Literal["stop", "truncated", "refused"]
# `Reply.rejected` holds this name if the system message had to be joined to the user's.
SYSTEM = "system"


class Prompt(NamedTuple):
    """A system message, which may be empty, and the user's.

    >>> Prompt("", "Where is the ice?").messages
    [{'role': 'user', 'content': 'Where is the ice?'}]
    """

    system: str
    user: str
    # A JSON schema for the reply, as text so that a prompt can be a key.
    schema: str | None = None

    @property
    def messages(self) -> list[dict[str, str]]:
        turns = (("system", self.system), ("user", self.user))
        return [{"role": role, "content": content} for role, content in turns if content]

    def joined(self) -> "Prompt":
        """The prompt as one user message, for a model that takes no system message."""
        return self._replace(system="", user=f"{self.system}\n\n{self.user}".strip())


class Sampling(NamedTuple):
    temperature: float
    max_tokens: int
    seed: int


class Request(NamedTuple):
    """A call for some of a prompt's samples, which are numbered from 0."""

    prompt: Prompt
    sampling: Sampling
    samples: range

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
    input: int = 0
    output: int = 0
    # The part of the input that the service had cached, and bills for less.
    cached: int = 0
    batched: bool = False


@dataclass(frozen=True)
class Reply:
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

    def without_the_prompt(self) -> "Reply":
        """A schema names the document's entities, so only its kind is kept."""
        sent = {name: value for name, value in self.sent.items() if name != "messages"}
        if isinstance(sent.get("response_format"), dict):
            sent["response_format"] = {"type": sent["response_format"].get("type")}
        return replace(self, sent=sent)


# The cache and the archives store a reply as `vars(reply)`. This reads one, or raises ValueError.
reply_from_json = TypeAdapter(Reply).validate_python
# Stands for a reply that the server never gives. It is not cached, so a later run tries again.
NO_REPLY = Reply("")


# Each request asks for its seed several times, and hashing a prompt is not free.
@lru_cache(maxsize=1024)
def _seed_of(prompt: Prompt, run_seed: int) -> int:
    return int(digest([prompt, run_seed])[:7], 16)


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
