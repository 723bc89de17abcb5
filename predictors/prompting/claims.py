"""Keeping two runs on one cache from asking for the same reply at the same time."""

from collections.abc import Iterator, Set
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from filelock import FileLock, Timeout

from propara_eval.core.console import notify


@contextmanager
def claimed(cache: Path, keys: Set[str]) -> Iterator[None]:
    """Wait until no other run is asking for any of the keys, and keep others from them.

    A claim is a file of keys. It holds while its lock does, so a killed run blocks nobody.
    """
    folder = Path(f"{cache.resolve()}-claims")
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
