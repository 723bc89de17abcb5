"""Release 0.1 kept what users made in the cache folder. This moves it to the data folder."""

from contextlib import closing, suppress
from functools import cache
from pathlib import Path

from .console import notify
from .errors import InputError


@cache
def moved_out_of_the_cache(
    cache_folder: Path, data_folder: Path, names: tuple[str, ...]
) -> dict[str, Path]:
    """Move each that is still there, and say where it now is."""
    places = {}
    for name in names:
        old, new = cache_folder / name, data_folder / name
        places[name] = new
        if not old.exists() or old.resolve() == new.resolve():
            continue
        from .files import locked

        try:
            with locked(data_folder):
                # Another process may have moved it while this one waited.
                if old.exists() and old.resolve() != new.resolve():
                    _move_or_merge(old, new)
        except (OSError, InputError) as error:
            notify(f"{old} cannot be moved to {data_folder} now, so keep it safe: {error}")
            places[name] = new if new.exists() else old
    return places


def _move_or_merge(old: Path, new: Path) -> None:
    if old.is_dir() and new.is_dir():
        pairs = [(child, new / child.name) for child in sorted(old.glob("[!.]*"))]
    else:
        pairs = [(old, new)]
    for source, target in pairs:
        if not target.exists():
            _move(source, target)
        elif source.resolve() != target.resolve():
            notify(f"{source} is not used, since there is {target}. Move it away, or delete it.")


def _move(old: Path, new: Path) -> None:
    """At any moment, one of the two places holds all of it."""
    import shutil
    from tempfile import TemporaryDirectory

    if old.suffix == ".sqlite":
        _close_journal(old)
    if old.is_symlink():  # The user keeps it elsewhere, perhaps on a larger disk.
        new.symlink_to(old.resolve())
        return
    try:
        old.rename(new)
    except OSError:  # The two folders are on different disks.
        with TemporaryDirectory(dir=new.parent, prefix=".") as scratch:
            if old.is_dir():
                shutil.copytree(old, Path(scratch, new.name), symlinks=True)
            else:
                shutil.copy2(old, scratch)
            Path(scratch, new.name).rename(new)
        with TemporaryDirectory(dir=old.parent, prefix=".") as trash:
            old.rename(Path(trash, old.name))
    notify(f"Moved {old} to {new}, where cache cleaners leave it alone.")
    # Scripts and runs' records may name the old path.
    with suppress(OSError):
        old.symlink_to(new)


def _close_journal(database: Path) -> None:
    """The newest replies are in a journal beside the file, until its last user closes it."""
    import sqlite3

    try:
        with closing(sqlite3.connect(database)) as connection:
            connection.execute("PRAGMA user_version")
    except sqlite3.Error as error:
        raise OSError(error) from None
    if Path(f"{database}-wal").exists():
        raise OSError("another process is using it")
