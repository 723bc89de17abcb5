"""The SQLite file that keeps replies, the batches that are on their way, and the money.

Every change is committed at once, so that a killed run loses nothing.
"""

import json
import math
import sqlite3
from collections.abc import Iterable, Iterator, Set
from contextlib import closing, contextmanager, suppress
from glob import escape
from pathlib import Path
from typing import Any, NamedTuple
from uuid import uuid4

from filelock import FileLock, Timeout

from ..core.console import notify
from ..core.errors import InputError, counted
from ..core.files import locked, refuse_newer

FORMAT_VERSION = 3

# Version 1 has the first two tables, and version 2 adds the third.
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS replies (
    key TEXT, sample INT, model TEXT, reply TEXT, PRIMARY KEY (key, sample, model)
);
CREATE TABLE IF NOT EXISTS pending (
    key TEXT, start INT, stop INT, sent TEXT, file TEXT, batch TEXT, PRIMARY KEY (key, start)
);
CREATE TABLE IF NOT EXISTS rejected (run TEXT, name TEXT, PRIMARY KEY (run, name));
ALTER TABLE rejected RENAME TO notes;
ALTER TABLE notes RENAME run TO subject;
ALTER TABLE notes RENAME name TO note;
ALTER TABLE pending ADD id TEXT;
UPDATE pending SET id = substr(key, 1, 40) || '-' || start || '-' || stop;
CREATE TABLE reservations (id TEXT PRIMARY KEY, cost REAL);
CREATE TABLE bills (payer TEXT PRIMARY KEY, cost REAL);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class StoredReply(NamedTuple):
    key: str
    sample: int
    # Behind an alias, several models may answer one request.
    model: str
    # As JSON.
    reply: str


class Pending(NamedTuple):
    """A request in an uploaded file. `batch` is None until the service has confirmed the batch."""

    key: str
    start: int
    stop: int
    sent: dict[str, Any]
    file: str
    batch: str | None
    # Its name in that file.
    id: str

    @property
    def reservation(self) -> str:
        return f"{self.file} {self.id}"


class Account(NamedTuple):
    """In US dollars."""

    billed: float = 0.0
    # The most that the requests which have left, and whose bills have not come, can cost.
    reserved: float = 0.0
    unbilled_requests: int = 0

    @property
    def used(self) -> float:
        return self.billed + self.reserved

    def __str__(self) -> str:
        if not self.reserved:
            return dollars(self.billed)
        requests = counted(self.unbilled_requests, "request")
        more = f"{dollars(self.reserved)} more for {requests} whose bills have not come"
        return f"{dollars(self.billed)}, and up to {more}"


def dollars(amount: float) -> str:
    return f"${amount:.4f}" if 0 < amount < 0.01 else f"${amount:,.2f}"


def enough_for(used: float, estimate: float, dearest_request: float) -> float:
    """A cap that should let work finish. The last request needs room for its longest reply."""
    return math.ceil(100 * (used + 1.25 * estimate + dearest_request)) / 100


class Store:
    def __init__(self, path: Path | None, *, as_copy: bool = False) -> None:
        """With no path, or `as_copy` of the file, it is in memory and lasts until it is closed."""
        self.path, self._is_on_disk = path, bool(path and not as_copy)
        if path and not as_copy:
            path.parent.mkdir(parents=True, exist_ok=True)
        with self._explaining_errors():
            # `load_tracker` may be called from one thread, and its function from another.
            self._db = sqlite3.connect(
                str(path) if self._is_on_disk else ":memory:",
                timeout=60,
                isolation_level=None,
                check_same_thread=False,
            )
            if path and as_copy and path.exists():
                with closing(sqlite3.connect(path, timeout=60)) as original:
                    original.backup(self._db)
            if self._is_old():
                self._upgrade()
            self._db.execute("PRAGMA synchronous = NORMAL")

    @classmethod
    def for_reading(cls, path: Path) -> "Store":
        """It leaves the file as it is, or absent: one of an earlier version is read as a copy."""
        with suppress(sqlite3.Error), closing(sqlite3.connect(path if path.exists() else "")) as db:
            if db.execute("PRAGMA user_version").fetchone() == (FORMAT_VERSION,):
                return cls(path)
        return cls(path, as_copy=True)

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All the changes inside it are made or none, and no other process writes meanwhile."""
        if self._db.in_transaction:
            yield
            return
        with self._explaining_errors(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield

    def replies(self, key: str) -> list[StoredReply]:
        """Oldest first."""
        rows = self._read("SELECT * FROM replies WHERE key = ? ORDER BY rowid", key)
        return list(map(StoredReply._make, rows))

    def all_keys(self) -> list[str]:
        return [
            key for (key,) in self._read("SELECT key FROM replies UNION SELECT key FROM pending")
        ]

    def add_replies(self, replies: Iterable[StoredReply]) -> None:
        self._write("REPLACE INTO replies VALUES (?, ?, ?, ?)", replies)

    def pending(self, key: str) -> list[Pending]:
        rows = map(Pending._make, self._read("SELECT * FROM pending WHERE key = ?", key))
        return [row._replace(sent=json.loads(str(row.sent))) for row in rows]

    def add_pending(self, requests: Iterable[Pending]) -> None:
        rows = [(*each[:3], json.dumps(each.sent), *each[4:]) for each in requests]
        self._write("REPLACE INTO pending VALUES (?, ?, ?, ?, ?, ?, ?)", rows)

    def drop_pending(self, request: Pending) -> None:
        query = "DELETE FROM pending WHERE key = ? AND start = ? AND file = ?"
        self._write(query, [(request.key, request.start, request.file)])

    def account(self) -> Account:
        ((billed,),) = self._read("SELECT total(cost) FROM bills")
        ((reserved, requests),) = self._read("SELECT total(cost), count(*) FROM reservations")
        return Account(round(billed, 9), round(reserved, 9), requests)

    def bills(self) -> dict[str, float]:
        return dict(self._read("SELECT payer, cost FROM bills"))

    def reserve(self, costs: dict[str, float], cap: float | None) -> bool:
        """Hold back each cost under its id, unless they would pass the cap together."""
        with self.transaction():
            if cap is not None and round(self.account().used + sum(costs.values()), 9) > cap:
                return False
            self._write("REPLACE INTO reservations VALUES (?, ?)", costs.items())
        return True

    def bill(self, payer: str, cost: float, reservation: str = "") -> None:
        """The bill replaces the reservation. `payer` names the run that asked."""
        query = (
            "INSERT INTO bills VALUES (?1, ?2) ON CONFLICT (payer) DO UPDATE SET cost = cost + ?2"
        )
        with self.transaction():
            self._write("DELETE FROM reservations WHERE id = ?", [(reservation,)])
            self._write(query, [(payer, cost)])

    def notes(self, subject: str) -> set[str]:
        """What a later attempt should know, such as the parameters that a server rejects."""
        return {note for (note,) in self._read("SELECT note FROM notes WHERE subject = ?", subject)}

    def add_note(self, subject: str, note: str) -> None:
        self._write("INSERT OR IGNORE INTO notes VALUES (?, ?)", [(subject, note)])

    def set_notes(self, subject: str, notes: Iterable[str]) -> None:
        with self.transaction():
            self._write("DELETE FROM notes WHERE subject = ?", [(subject,)])
            self._write("INSERT INTO notes VALUES (?, ?)", [(subject, note) for note in notes])

    @contextmanager
    def claimed(self, keys: Set[str]) -> Iterator[None]:
        """Wait until no other run is asking for any of the keys, and keep others from them.

        A claim is a file of keys. It holds while its lock does, so a killed run blocks nobody.
        """
        if not (self.path and self._is_on_disk):
            yield
            return
        path = self.path.resolve()
        ours = path.with_name(f".{path.name}-{uuid4().hex}.keys")
        try:
            with _lock_of(ours):
                while rival := self._claim(ours, f".{escape(path.name)}-*.keys", keys):
                    notify("Another run is asking for some of the same replies; waiting for it.")
                    with _lock_of(rival):
                        _remove(rival)
                yield
        finally:
            _remove(ours)

    def unusable(self, why: str) -> InputError:
        return InputError(
            f"Cannot use the store of replies {self.path}: {why}. Check the file and the disk; or "
            "move it away, and its replies will be asked for again."
        )

    def _claim(self, ours: Path, others: str, keys: Set[str]) -> Path | None:
        """Write our claim, unless a live one overlaps it. That one is returned."""
        with self.transaction():
            for other in ours.parent.glob(others):
                try:
                    with _lock_of(other).acquire(blocking=False):
                        _remove(other)
                except Timeout:
                    with suppress(FileNotFoundError):
                        if not keys.isdisjoint(other.read_text().split()):
                            return other
            ours.write_text("\n".join(keys))
        return None

    def _is_old(self) -> bool:
        (version,) = self._db.execute("PRAGMA user_version").fetchone()
        refuse_newer(self.path or Path(), version, FORMAT_VERSION)
        return bool(version < FORMAT_VERSION)

    def _upgrade(self) -> None:
        if not (self.path and self._is_on_disk):
            self._db.executescript(_SCHEMA)
            return
        with locked(self.path.parent, f".{self.path.name}.lock"):
            if self._is_old():  # Another process may have been first.
                self._db.executescript(f"PRAGMA journal_mode = WAL; {_SCHEMA}")

    def _read(self, statement: str, *values: str) -> list[Any]:
        with self._explaining_errors():
            return self._db.execute(statement, values).fetchall()

    def _write(self, statement: str, rows: Iterable[tuple[Any, ...]]) -> None:
        with self.transaction():
            self._db.executemany(statement, rows)

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise self.unusable(str(error)) from None


def account_in(path: Path) -> Account:
    """That of the store at the path, which need not exist."""
    with closing(Store.for_reading(path)) as store:
        return store.account()


def bills_in(path: Path) -> dict[str, float]:
    with closing(Store.for_reading(path)) as store:
        return store.bills()


def _lock_of(claim: Path) -> FileLock:
    return FileLock(claim.with_suffix(".lock"))


def _remove(claim: Path) -> None:
    for path in (claim, claim.with_suffix(".lock")):
        with suppress(OSError):
            path.unlink()
