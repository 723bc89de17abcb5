"""Whose replies a run may use, and where it keeps its own.

Replies are shared between commands only if we know which weights gave them, or if the user names
a cache. Otherwise new weights behind an old name would be credited with the old ones' replies.
"""

import gzip
import json
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from propara_eval import InputError
from propara_eval.core.files import write_atomically
from propara_eval.core.home import REPLIES, data_path
from propara_eval.runs.protocol import Attempt, Earlier
from propara_eval.runs.record import OWN_CACHE, REPLY_ARCHIVE, reply_archives
from propara_eval.runs.secrets import Secrets

from .chat import Prompt, Reply, Sampling, Tokens, digest, reply_from_json
from .models import is_hosted_snapshot
from .options import Options

# Of an archive.
FORMAT_VERSION = 1
# Runs with an earlier reader kept all their replies in the shared cache.
_FIRST_READER_WITH_ARCHIVES = 3

# Replies by `request_key`, and then by sample.
ByRequest = Mapping[str, Mapping[int, Reply]]


class Archive(NamedTuple):
    """The compressed file in which a run's folder keeps its replies. It holds no prompt."""

    # A hash of all that decides a reply besides the request.
    model: str
    replies: ByRequest
    # What was billed for responses that held no reply.
    wasted: list[Tokens]

    def write(self, path: Path) -> None:
        head = {"format_version": FORMAT_VERSION, "model": self.model, "wasted": self.wasted}
        rows = [
            {"request": key, "sample": sample, **vars(reply.without_the_prompt())}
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
                    replies.setdefault(key, {})[sample] = reply_from_json(row)
                return cls(head["model"], replies, [Tokens(*bill) for bill in head["wasted"]])
        except (OSError, EOFError, zlib.error, ValueError, LookupError, TypeError, AttributeError):
            raise InputError(f"{path} is damaged. Restore it, or delete it.") from None
        raise InputError(
            f"{path} has format version {head['format_version']}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade propara-eval."
        )


def request_key(prompt: Prompt, sampling: Sampling) -> str:
    return digest([prompt, sampling])[:20]


@dataclass(frozen=True)
class Keeping:
    """The cache and the archives that one run may use."""

    options: Options
    # What the back end knows of the model, such as its endpoint.
    identity: Mapping[str, Any]
    attempt: Attempt | None
    earlier: Earlier | None

    @property
    def is_identified(self) -> bool:
        is_local = self.options.backend != "openai"
        return is_local or is_hosted_snapshot(self.options.real_model, self.identity["endpoint"])

    @property
    def is_shared(self) -> bool:
        if self.options.cache:
            return True
        if self.attempt and (self.attempt.folder / OWN_CACHE).exists():
            return False  # The run began before `served_as` named its snapshot.
        return self.is_identified or bool(self.attempt and self.attempt.predates_archives)

    @property
    def cache(self) -> Path | None:
        """None if the replies can be kept only in memory, since there is no run's folder."""
        if self.is_shared:
            return self.options.cache or data_path(REPLIES)
        if self.earlier and self.options.offline:
            reader = self.earlier.record.provenance.get("reader_version", 1)
            is_old = reader < _FIRST_READER_WITH_ARCHIVES
            return data_path(REPLIES) if is_old else self.earlier.folder / OWN_CACHE
        return self.attempt.folder / OWN_CACHE if self.attempt else None

    def is_own(self, cache: Path | None) -> bool:
        """Whether the cache is in this run's folder, and serves no other command."""
        is_in_the_folder = bool(self.attempt and cache == self.attempt.folder / OWN_CACHE)
        return is_in_the_folder and not self.is_shared

    def own_archives(self) -> list[Archive]:
        if self.earlier and self.earlier.is_replayed:
            return list(map(Archive.read, reply_archives(self.earlier.folder)))
        paths = list(self.attempt.own_archives) if self.attempt else []
        if self.earlier and (
            self.options.offline or (self.is_identified and not self.options.cache)
        ):
            paths += reply_archives(self.earlier.folder)
        return self._of_this_model(paths)

    def shared_archives(self) -> list[Archive]:
        return self._of_this_model(self.attempt.shared_archives if self.attempt else [])

    def write_archive(self, replies: ByRequest, wasted: list[Tokens]) -> None:
        if self.attempt:
            name = REPLY_ARCHIVE.format(part=self.attempt.part)
            Archive(self._model, replies, wasted).write(self.attempt.folder / name)

    def _of_this_model(self, paths: Iterable[Path]) -> list[Archive]:
        return [archive for archive in map(Archive.read, paths) if archive.model == self._model]

    @property
    def _model(self) -> str:
        named = {**self.identity, "model": self.options.model, "extra": self.options.extra}
        return digest(Secrets(named).hide(named))[:20]
