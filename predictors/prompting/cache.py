"""The SQLite file that keeps every reply, and what a stopped run needs in order to go on."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Set
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple
from uuid import uuid4

from filelock import FileLock, Timeout

from propara_eval import InputError
from propara_eval.core.console import notify

from .chat import Reply, Tokens, reply_from_json

FORMAT_VERSION = 2

# This script also upgrades a file of format version 1, which has only the first two tables.
_SCHEMA = f"""
PRAGMA journal_mode = WAL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS replies (
    key TEXT, sample INT, model TEXT, reply TEXT, PRIMARY KEY (key, sample, model)
);
CREATE TABLE IF NOT EXISTS pending (
    key TEXT, start INT, stop INT, sent TEXT, file TEXT, batch TEXT, PRIMARY KEY (key, start)
);
CREATE TABLE IF NOT EXISTS wasted (key TEXT, tokens TEXT);
CREATE INDEX IF NOT EXISTS wasted_by_key ON wasted (key);
CREATE TABLE IF NOT EXISTS rejected (run TEXT, name TEXT, PRIMARY KEY (run, name));
CREATE TABLE IF NOT EXISTS limits (max_tokens INT PRIMARY KEY NOT NULL);
INSERT OR IGNORE INTO limits SELECT DISTINCT coalesce(
    json_extract(reply, '$.sent.max_completion_tokens'), json_extract(reply, '$.sent.max_tokens')
) FROM replies;
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class Pending(NamedTuple):
    """A request in an uploaded file. `batch` is None until the service has confirmed the batch."""

    key: str
    start: int
    stop: int
    sent: dict[str, Any]
    file: str
    batch: str | None = None


class Cache:
    """Every change is committed at once, so that a killed run loses nothing."""

    def __init__(self, path: Path | None) -> None:
        """With no path, it lasts only until it is closed."""
        self.path = path
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
        with self._explaining_errors():
            self._db = sqlite3.connect(path or ":memory:", timeout=60)
            (version,) = self._db.execute("PRAGMA user_version").fetchone()
            if version > FORMAT_VERSION:
                raise InputError(
                    f"{path} has format version {version}, and this release reads up to "
                    f"{FORMAT_VERSION}. Upgrade propara-eval."
                )
            if version < FORMAT_VERSION:
                self._db.executescript(_SCHEMA)
            self._db.execute("PRAGMA synchronous = NORMAL")

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def claimed(self, keys: Set[str]) -> Iterator[None]:
        """Wait until no other run is asking for any of the keys, and keep others from them.

        A claim is a file of keys. It holds while its lock does, so a killed run blocks nobody.
        """
        assert self.path is not None
        folder = Path(f"{self.path.resolve()}-claims")
        folder.mkdir(exist_ok=True)
        ours = folder / f"{uuid4().hex}.keys"
        try:
            with _lock_of(ours):
                while rival := _claim(ours, keys):
                    notify("Another run is asking for some of the same replies; waiting for it.")
                    with _lock_of(rival):
                        pass
                yield
        finally:
            _remove(ours)

    def replies(self, key: str) -> list[tuple[int, Reply]]:
        """Each sample's replies, oldest first. Behind an alias, several models may give one."""
        query = "SELECT sample, reply FROM replies WHERE key = ? ORDER BY rowid"
        rows = self._read(query, key)
        try:
            return [(sample, reply_from_json(json.loads(text))) for sample, text in rows]
        except ValueError:
            raise self._unusable("a reply in it is damaged") from None

    def holds_only(self, keys: Set[str]) -> bool:
        rows = self._read("SELECT key FROM replies UNION SELECT key FROM pending")
        return all(key in keys for (key,) in rows)

    def store(self, key: str, replies: Mapping[int, Reply]) -> None:
        rows = [
            (key, sample, reply.model or "", json.dumps(vars(reply)))
            for sample, reply in replies.items()
        ]
        self._write("REPLACE INTO replies VALUES (?, ?, ?, ?)", rows)

    def wasted(self, key: str) -> list[Tokens]:
        """What was billed for responses that held no reply."""
        rows = self._read("SELECT tokens FROM wasted WHERE key = ?", key)
        return [Tokens(*json.loads(tokens)) for (tokens,) in rows]

    def note_wasted(self, key: str, tokens: Tokens) -> None:
        self._write("INSERT INTO wasted VALUES (?, ?)", [(key, json.dumps(tokens))])

    def limits_below(self, max_tokens: int) -> list[int]:
        """The lower values of `max_tokens` that replies may be stored under, highest first."""
        query = "SELECT max_tokens FROM limits WHERE max_tokens < ? ORDER BY max_tokens DESC"
        return [limit for (limit,) in self._read(query, max_tokens)]

    def note_limit(self, max_tokens: int) -> None:
        self._write("INSERT OR IGNORE INTO limits VALUES (?)", [(max_tokens,)])

    def rejected(self, run: str) -> set[str]:
        """The parameters that the server has rejected since an unfinished run began."""
        return {name for (name,) in self._read("SELECT name FROM rejected WHERE run = ?", run)}

    def note_rejected(self, run: str, name: str) -> None:
        self._write("INSERT OR IGNORE INTO rejected VALUES (?, ?)", [(run, name)])

    def forget_rejected(self, run: str) -> None:
        self._write("DELETE FROM rejected WHERE run = ?", [(run,)])

    def pending(self, key: str) -> list[Pending]:
        rows = self._read("SELECT * FROM pending WHERE key = ?", key)
        return [
            Pending(key, start, stop, json.loads(sent), file, batch)
            for key, start, stop, sent, file, batch in rows
        ]

    def note_pending(self, requests: Iterable[Pending]) -> None:
        rows = [
            (key, start, stop, json.dumps(sent), file, batch)
            for key, start, stop, sent, file, batch in requests
        ]
        self._write("REPLACE INTO pending VALUES (?, ?, ?, ?, ?, ?)", rows)

    def forget_pending(self, requests: Iterable[Pending]) -> None:
        rows = [(request.key, request.start) for request in requests]
        self._write("DELETE FROM pending WHERE key = ? AND start = ?", rows)

    def _read(self, statement: str, *values: str | int) -> list[Any]:
        with self._explaining_errors():
            return self._db.execute(statement, values).fetchall()

    def _write(self, statement: str, rows: Iterable[tuple[Any, ...]]) -> None:
        with self._explaining_errors(), self._db:
            self._db.executemany(statement, rows)

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise self._unusable(str(error)) from None

    def _unusable(self, why: str) -> InputError:
        return InputError(
            f"Cannot use the reply cache {self.path}: {why}. Check the file and the disk, "
            "or choose another file with --set cache=PATH."
        )


def _claim(ours: Path, keys: Set[str]) -> Path | None:
    """Write our claim, unless a live one overlaps it. That one is returned."""
    with FileLock(ours.with_name("all.lock")):
        for other in ours.parent.glob("*.keys"):
            try:
                with _lock_of(other).acquire(blocking=False):
                    _remove(other)
            except Timeout:
                with suppress(FileNotFoundError):
                    if not keys.isdisjoint(other.read_text().split()):
                        return other
        ours.write_text("\n".join(keys))
    return None


def _lock_of(claim: Path) -> FileLock:
    return FileLock(claim.with_suffix(".lock"))


def _remove(claim: Path) -> None:
    for path in (claim, claim.with_suffix(".lock")):
        with suppress(OSError):
            path.unlink()
