"""The compressed file in which a run's folder keeps its replies. It holds no prompt."""

import gzip
import json
import zlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from propara_eval import InputError
from propara_eval.core.files import write_atomically

from .chat import Prompt, Reply, Sampling, Tokens, digest

FORMAT_VERSION = 1

_REPLY = TypeAdapter(Reply)


class Archive(NamedTuple):
    # A hash of all that decides a reply besides the request.
    model: str
    # By `request_key`, and then by sample.
    replies: Mapping[str, Mapping[int, Reply]]
    # What was billed for responses that held no reply.
    wasted: list[Tokens]

    def write(self, path: Path) -> None:
        head = {"format_version": FORMAT_VERSION, "model": self.model, "wasted": self.wasted}
        rows = [
            {"request": key, "sample": sample, **vars(without_the_prompt(reply))}
            for key, replies in self.replies.items()
            for sample, reply in replies.items()
        ]
        text = "".join(f"{json.dumps(line)}\n" for line in (head, *rows))
        write_atomically(path, gzip.compress(text.encode(), mtime=0))

    @classmethod
    def read(cls, path: Path) -> "Archive":
        replies: dict[str, dict[int, Reply]] = {}
        try:
            lines = gzip.decompress(path.read_bytes()).splitlines()
            head, *rows = (json.loads(line) for line in lines if line.strip())
            if head["format_version"] <= FORMAT_VERSION:
                for row in rows:
                    key, sample = row.pop("request"), int(row.pop("sample"))
                    replies.setdefault(key, {})[sample] = _REPLY.validate_python(row)
                return cls(head["model"], replies, [Tokens(*bill) for bill in head["wasted"]])
        except (OSError, EOFError, zlib.error, ValueError, LookupError, TypeError, AttributeError):
            raise InputError(f"{path} is damaged. Restore it, or delete it.") from None
        raise InputError(
            f"{path} has format version {head['format_version']}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade propara-eval."
        )


def request_key(prompt: Prompt, sampling: Sampling) -> str:
    return digest([prompt, sampling])[:20]


def without_the_prompt(reply: Reply) -> Reply:
    """A schema names the document's entities, so only its kind is kept."""
    sent: dict[str, Any] = {name: value for name, value in reply.sent.items() if name != "messages"}
    if isinstance(sent.get("response_format"), dict):
        sent["response_format"] = {"type": sent["response_format"].get("type")}
    return replace(reply, sent=sent)
