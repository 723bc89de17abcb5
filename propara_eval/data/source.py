"""Opening a file whatever its packing and encoding, within the size limit."""

import io
import math
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Literal, cast

from charset_normalizer import from_bytes

from ..core.errors import Findings, InputError
from ..core.files import MAX_STORED_BYTES, PathLike
from .inspect_log import is_inspect_log, read_inspect_log

MAX_BYTES = 250_000_000
MAX_STEPS = 1_000
MAX_CELL = 10_000
MAX_COLUMNS = 2_000
STANDARD_INPUT = "-"

_CHUNK = 1 << 20
# Files are scanned for windows of this many bytes that have no line break. The size is under half
# of MAX_CELL, so a cell that is too long always covers a whole window.
_WINDOW = 4096
# A file was stored by this package if one of these is in its folder or in the folder above.
_OUR_RECORDS = ("run.json", "dataset.json")


def too_large(findings: Findings, limit: int) -> InputError:
    what = f"it holds more than {limit // 10**6} MB unpacked, which is the limit"
    return findings.refuse(None, what, "Check that it is the right file, or split it")


def too_many_steps(findings: Findings, line: int | None) -> InputError:
    what = f"a document has more than {MAX_STEPS:,} steps, which is the limit"
    return findings.refuse(line, what, "Check the step numbers, or split the document")


def row_too_long(findings: Findings, line: int | None) -> InputError:
    what = f"a row has more than {MAX_COLUMNS:,} cells or 1 MB, which is the limit"
    return findings.refuse(line, what, "Check that its lines end where they should")


def cell_too_long(findings: Findings, line: int | None) -> InputError:
    what = f"a cell holds more than {MAX_CELL:,} characters, which is the limit"
    return findings.refuse(line, what, "Shorten it, or look for an unclosed quote")


@dataclass
class Source:
    """An unpacked file that can be read more than once. Text has been turned into UTF-8."""

    stream: IO[bytes]
    findings: Findings
    kind: Literal["text", "xlsx", "npy"]
    has_quotes: bool = False
    has_long_lines: bool = False
    # The first rows for each delimiter tried, cached because every task's `recognise` reads them.
    samples: dict[str, list[tuple[int, list[str]]]] = field(default_factory=dict)
    # The keys of the first JSON record, cached for the same reason.
    first_keys: tuple[str, ...] | None = None

    @contextmanager
    def text(self) -> Iterator[IO[str]]:
        self.stream.seek(0)
        wrapper = io.TextIOWrapper(self.stream, encoding="utf-8")
        try:
            yield wrapper
        finally:
            if not self.stream.closed:
                wrapper.detach()


def source_name(path: PathLike) -> str:
    return "standard input" if os.fspath(path) == STANDARD_INPUT else os.fspath(path)


@contextmanager
def open_source(path: PathLike) -> Iterator[Source]:
    findings = Findings(source_name(path))
    with ExitStack() as stack:
        try:
            limit = MAX_STORED_BYTES if _is_stored(path) else MAX_BYTES
            if is_inspect_log(path):
                stream: IO[bytes] = io.BytesIO(read_inspect_log(path).predictions.encode())
            else:
                stream = _open_seekable(path, findings, limit, stack)
            if _head(stream).startswith(b"\x1f\x8b"):
                import gzip

                stream = cast(IO[bytes], stack.enter_context(gzip.open(stream)))
            source = _examine(stream, findings, limit)
        except IsADirectoryError:
            raise findings.refuse(None, "it is a folder", "Name a file in it") from None
        except (OSError, EOFError, zlib.error, ValueError) as error:
            if reason := getattr(error, "strerror", None):
                raise findings.refuse(None, reason.lower(), "Check the path") from None
            what = f"it is damaged or cut off ({error})"
            raise findings.refuse(None, what, "Copy or pack it again") from None
        yield source


def _is_stored(path: PathLike) -> bool:
    return any(
        (folder / name).is_file() for folder in Path(path).parents[:2] for name in _OUR_RECORDS
    )


def _open_seekable(path: PathLike, findings: Findings, limit: int, stack: ExitStack) -> IO[bytes]:
    if os.fspath(path) == STANDARD_INPUT:
        stream: IO[bytes] = sys.stdin.buffer
    else:
        stream = stack.enter_context(Path(path).open("rb"))  # noqa: SIM115
        if Path(path).is_file():
            if Path(path).stat().st_size > limit:
                raise too_large(findings, limit)
            return stream
    from tempfile import SpooledTemporaryFile

    copy = stack.enter_context(SpooledTemporaryFile(16 * _CHUNK))  # noqa: SIM115
    for chunk in _chunks(stream, findings, limit):
        copy.write(chunk)
    return copy


def _chunks(stream: IO[bytes], findings: Findings, limit: int) -> Iterator[bytes]:
    size = 0
    while chunk := stream.read(_CHUNK):
        size += len(chunk)
        if size > limit:
            raise too_large(findings, limit)
        yield chunk


def _head(stream: IO[bytes]) -> bytes:
    stream.seek(0)
    head = stream.read(512)
    stream.seek(0)
    return head


def _examine(stream: IO[bytes], findings: Findings, limit: int) -> Source:
    """Detect the kind of file and decode it. The limits are checked before it is read whole."""
    head = _head(stream)
    has_long_lines = has_long_cell = has_long_row = False
    for chunk in _chunks(stream, findings, limit):
        starts = range(0, len(chunk), _WINDOW)
        if any(chunk.find(b"\n", start, start + _WINDOW) < 0 for start in starts):
            has_long_lines = True
            if len(chunk) == _CHUNK and not (b"\n" in chunk or b"\r" in chunk):
                has_long_row = True
                has_long_cell |= not any(separator in chunk for separator in b"\t,;")
    stream.seek(0)
    if head.startswith((b"PK\x03\x04", b"\x93NUMPY")):
        return Source(stream, findings, "xlsx" if head.startswith(b"PK") else "npy")
    if has_long_cell:
        raise cell_too_long(findings, None)
    if has_long_row and b"{" not in head:  # JSON may be one long line.
        raise row_too_long(findings, None)
    data = _decoded(stream.read(), findings).encode()
    has_quotes = b'"' in data
    return Source(io.BytesIO(data), findings, "text", has_quotes, has_long_lines)


def _decoded(data: bytes, findings: Findings) -> str:
    # A table of symbols does not look like natural text, so the library's test of that is off.
    text = from_bytes(
        data,
        cp_isolation=["utf_8", "utf_16", "utf_32", "cp1252"],
        preemptive_behaviour=False,
        steps=1,
        chunk_size=1,
        threshold=math.inf,
    ).best()
    if text is None or "\0" in str(text):
        what = "it is not text, gzip or .xlsx; or it is UTF-16 with no byte order mark"
        raise findings.refuse(None, what, "Save it as tab-separated UTF-8 text, or as .xlsx")
    if text.encoding == "cp1252":
        findings.notice("it is not Unicode, and is read as Windows-1252. Save it as UTF-8")
    return str(text)
