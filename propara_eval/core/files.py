"""Writing files safely against crashes and other processes, and reading our versioned records."""

import json
import os
import platform
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from .console import notify
from .errors import InputError

PathLike = str | os.PathLike[str]
Shape = TypeVar("Shape")


def write_atomically(path: Path, content: str | bytes) -> None:
    data = content.encode() if isinstance(content, str) else content
    try:
        if path.exists() and not path.is_file():  # a device or pipe cannot be replaced
            path.write_bytes(data)
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        temporary = target.with_name(f".{target.name}.{os.getpid()}.tmp")
        try:
            temporary.write_bytes(data)
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another path.") from None


def to_json(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False) + "\n"


def as_json(values: Mapping[str, Any]) -> dict[str, Any]:
    """As they would be read back from JSON: with text for paths, and lists for tuples."""
    return dict(json.loads(json.dumps(dict(values), default=str)))


def suffix_of(path: Path) -> str:
    """In lower case, and without that of compression."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def write_text(path: Path, text: str) -> None:
    """Write a result to a path that the user chose. One that ends in .gz is compressed."""
    if path.suffix.lower() == ".xlsx":
        raise InputError(f"{path} would not be a workbook, since only text is written. Rename it.")
    if path.suffix.lower() == ".gz":
        import gzip

        write_atomically(path, gzip.compress(text.encode(), mtime=0))
    else:
        write_atomically(path, text)


def read_versioned(
    path: Path, newest: int, shape: type[Shape], fix: str = "Restore it, or make it again"
) -> Shape:
    """Read a JSON object that carries a `format_version`, as the dataclass `shape`."""
    from pydantic import ValidationError

    try:
        record = json.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON ({error}). {fix}.") from None
    if not isinstance(record, dict) or not isinstance(record.get("format_version"), int):
        raise InputError(f"{path} has no format_version, so propara-eval did not write it. {fix}.")
    if record["format_version"] > newest:
        raise InputError(
            f"{path} has format version {record['format_version']}, and this release reads up to "
            f"{newest}. Upgrade propara-eval."
        )
    try:
        value: Shape = _adapter(cast(Hashable, shape)).validate_python(record)
    except ValidationError as error:
        fault = error.errors()[0]
        # For a field of several types, the path to the fault ends with the name of one.
        key = ".".join(str(part) for part in fault["loc"] if part not in ("int", "str"))
        raise InputError(f"{path} has no valid {key!r}: {fault['msg']}. {fix}.") from None
    return value


@cache
def _adapter(shape: Any) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(shape)


@contextmanager
def locked(folder: Path, name: str = ".lock") -> Iterator[None]:
    """Lock the folder, waiting if another process has it. Killing a process frees its lock."""
    from filelock import FileLock, Timeout  # It loads asyncio, which `score` does without.

    # Under a launcher such as torchrun, rank 0 takes the lock for all ranks. If the folder is busy
    # it fails at once, because the other ranks would go on without it.
    is_launched = os.environ.get("WORLD_SIZE", "1") != "1"
    if is_launched and os.environ.get("RANK") != "0":
        yield
        return
    lock, holder = FileLock(folder / name), folder / f"{name}.holder"
    is_new = not folder.exists()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except Timeout:
        if is_launched:
            raise InputError(f"{_who(holder)} is writing {folder}. Wait until it ends.") from None
        notify(f"{_who(holder)} is writing {folder}; waiting for it.")
        lock.acquire()
    except OSError as error:
        raise InputError(f"Cannot write {folder}: {error.strerror}. Choose another path.") from None
    try:
        holder.write_text(f"Process {os.getpid()} on {platform.node()}")
        yield
    finally:
        holder.unlink(missing_ok=True)
        # Removing the lock file is safe, since a waiting process then creates a new one.
        # Windows refuses to remove an open file, so there the lock file stays.
        with suppress(OSError):
            (folder / name).unlink()
            if is_new:
                folder.rmdir()  # only if nothing was written
        lock.release()


def _who(holder: Path) -> str:
    try:
        return holder.read_text() or "Another process"
    except OSError:
        return "Another process"
