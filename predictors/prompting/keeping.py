"""Whose replies a run may use, and where it keeps its own.

Replies are shared between commands only if we know which weights gave them, or if the user names
a cache. Otherwise new weights behind an old name would be credited with the old ones' replies.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from propara_eval.core.home import REPLIES, data_path
from propara_eval.runs.protocol import Attempt, Earlier
from propara_eval.runs.record import OWN_CACHE, REPLY_ARCHIVE, reply_archives
from propara_eval.runs.secrets import Secrets

from .archive import Archive
from .chat import digest
from .ledger import Ledger
from .options import Options
from .prices import is_hosted_snapshot

# Runs with an earlier reader kept all their replies in the shared cache.
_FIRST_READER_WITH_ARCHIVES = 3


@dataclass(frozen=True)
class Keeping:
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

    def save(self, ledger: Ledger) -> None:
        """Write the run's archive. Its own cache goes once that holds nothing more of use."""
        store = ledger.store
        if not (self.attempt and (replies := store.by_request())):
            return
        folder, name = self.attempt.folder, REPLY_ARCHIVE.format(part=self.attempt.part)
        Archive(self._model, replies, ledger.wasted).write(folder / name)
        is_own = store.cache.path == folder / OWN_CACHE and not self.is_shared
        if is_own and not store.missing() and store.cache.holds_only({*store.keys.values()}):
            store.cache.close()
            (folder / OWN_CACHE).unlink()

    def _of_this_model(self, paths: Iterable[Path]) -> list[Archive]:
        return [archive for archive in map(Archive.read, paths) if archive.model == self._model]

    @property
    def _model(self) -> str:
        named = {**self.identity, "model": self.options.model, "extra": self.options.extra}
        return digest(Secrets(named).hide(named))[:20]
