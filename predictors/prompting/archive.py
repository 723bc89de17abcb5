"""The export of a run's replies into its folder, from which the run can be replayed."""

import gzip
import json
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter

from propara_eval import InputError
from propara_eval.core.files import parse_json, read_stored, refuse_newer, write_atomically
from propara_eval.questions.chat import Prompt, Reply, Sampling, digest

# In version 1, a reply lacks `logprobs`, and its tokens lack those written to the service's cache.
FORMAT_VERSION = 2
# Stores and archives hold a reply as `vars(reply)`. This reads one, or raises ValueError.
reply_from_json = TypeAdapter(Reply).validate_python


class Archive(NamedTuple):
    """It holds no prompt."""

    # `Weights.public_name`.
    model: str
    # By `request_key`, and then by sample.
    replies: Mapping[str, Mapping[int, Reply]]

    def write(self, path: Path) -> None:
        head = {"format_version": FORMAT_VERSION, "model": self.model}
        rows = [
            {"request": key, "sample": sample, **vars(reply.for_sharing())}
            for key, replies in self.replies.items()
            for sample, reply in replies.items()
        ]
        text = "".join(f"{json.dumps(line)}\n" for line in (head, *rows))
        write_atomically(path, gzip.compress(text.encode(), mtime=0))

    @classmethod
    def read(cls, path: Path) -> "Archive":
        replies: dict[str, dict[int, Reply]] = {}
        lines = map(parse_json, BytesIO(read_stored(path).strip()))
        try:
            head = next(lines)
            refuse_newer(path, head["format_version"], FORMAT_VERSION)
            for row in lines:
                key, sample = row.pop("request"), int(row.pop("sample"))
                replies.setdefault(key, {})[sample] = reply_from_json(row)
            return cls(head["model"], replies)
        except (StopIteration, ValueError, LookupError, TypeError, AttributeError):
            raise InputError(f"{path} is damaged. Restore it, or delete it.") from None


def request_key(prompt: Prompt, sampling: Sampling) -> str:
    """Unlike a store's key it leaves out the weights, which a replay need not know."""
    return digest([prompt.key(), sampling])[:20]
