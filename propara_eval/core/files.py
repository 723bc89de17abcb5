"""Writing files safely against crashes and other processes, and reading our versioned records."""

import json
import os
import platform
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from .console import notify
from .errors import InputError

PathLike = str | os.PathLike[str]
Shape = TypeVar("Shape")

# For archives, which hold many files, and for the files that this package has stored.
MAX_STORED_BYTES = 500_000_000
_DEEPEST_JSON = 50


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


def with_texts(change: Callable[[str], str], value: Any) -> Any:
    """A copy of a JSON value, with each text in it changed."""
    if isinstance(value, dict):
        return {key: with_texts(change, inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [with_texts(change, inner) for inner in value]
    return change(value) if isinstance(value, str) else value


def parse_json(text: str | bytes) -> Any:
    """Raises ValueError also for nesting so deep that no code could walk it."""
    with suppress(RecursionError):
        value = json.loads(text)
        level = [value]
        for _ in range(_DEEPEST_JSON):
            members = (each.values() if isinstance(each, dict) else each for each in level)
            nested = (inner for each in members if isinstance(each, Iterable) for inner in each)
            if not (level := [inner for inner in nested if isinstance(inner, dict | list)]):
                return value
    raise ValueError(f"it is nested over {_DEEPEST_JSON} deep")


def read_stored(path: Path) -> bytes:
    """The content of a file that we stored, unpacked if its name ends in .gz."""
    import gzip
    import zlib

    try:
        if path.suffix != ".gz" and path.stat().st_size <= MAX_STORED_BYTES:
            return path.read_bytes()
        if path.suffix == ".gz":
            with gzip.open(path) as file:
                # Seeking unpacks without keeping, so that a huge file takes no memory.
                if file.seek(MAX_STORED_BYTES + 1) <= MAX_STORED_BYTES:
                    file.seek(0)
                    return file.read()
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{path} is damaged. Restore it, or delete it.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    raise InputError(
        f"{path} holds more than {MAX_STORED_BYTES // 10**6} MB unpacked, which is the limit. "
        "Check that it is the right file."
    )


def suffix_of(path: Path) -> str:
    """In lower case, and without that of compression."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def write_text(path: Path, text: str | bytes) -> None:
    """Write a result to a path that the user chose. One that ends in .gz is compressed."""
    if path.suffix.lower() == ".xlsx":
        raise InputError(f"{path} would not be a workbook, since only text is written. Rename it.")
    if path.suffix.lower() == ".gz":
        import gzip

        data = text.encode() if isinstance(text, str) else text
        write_atomically(path, gzip.compress(data, mtime=0))
    else:
        write_atomically(path, text)


def read_versioned(
    path: Path, newest: int, shape: type[Shape], fix: str = "Restore it, or make it again"
) -> Shape:
    """Read a JSON object that carries a `format_version`, as the dataclass `shape`."""
    from pydantic import ValidationError

    try:
        record = parse_json(read_stored(path))
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON ({error}). {fix}.") from None
    if not isinstance(record, dict) or "format_version" not in record:
        raise InputError(f"{path} has no format_version, so propara-eval did not write it. {fix}.")
    if not isinstance(record["format_version"], int):
        raise InputError(f"The format_version of {path} must be a plain whole number, such as 1.")
    refuse_newer(path, record["format_version"], newest)
    try:
        value: Shape = _adapter(cast(Hashable, shape)).validate_python(record)
    except ValidationError as error:
        fault = error.errors()[0]
        # For a field of several types, the path to the fault ends with the name of one.
        key = ".".join(str(part) for part in fault["loc"] if part not in ("int", "str"))
        raise InputError(f"{path} has no valid {key!r}: {fault['msg']}. {fix}.") from None
    return value


def refuse_newer(path: Path, version: int, newest: int) -> None:
    if version > newest:
        raise InputError(
            f"{path} has format version {version}, and this release reads up to {newest}. "
            "Upgrade propara-eval."
        )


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
