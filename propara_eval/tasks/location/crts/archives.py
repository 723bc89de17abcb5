"""Unpacking a zip or tar archive: plain files only, inside one folder, within the size limit."""

import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath

from propara_eval.core.errors import Findings, quote
from propara_eval.data.source import MAX_STORED_BYTES, too_large

MAX_FILES = 10_000

_MAX_HEADER_BYTES = 1 << 20
_PLAIN_COMPRESSIONS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_REPACK = "Pack it again, or unpack it and name the folder"
# zipfile raises RuntimeError for an archive that needs a password.
_UNPACKING_ERRORS = (
    EOFError, OSError, RuntimeError, ValueError,
    lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile, zlib.error,
)  # fmt: skip


class _TarMember(tarfile.TarInfo):
    def _proc_member(self, archive: tarfile.TarFile) -> tarfile.TarInfo:
        """Extended headers are read into memory whole, so their size is checked first."""
        if not self.isfile() and self.size > _MAX_HEADER_BYTES:
            raise tarfile.ReadError
        return super()._proc_member(archive)  # type: ignore[misc, no-any-return]


def is_archive(path: Path) -> bool:
    """Whether it is a zip or tar file. A workbook and a lone `train.tsv.gz` do not count."""
    if not path.is_file():
        return False
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                return "xl/workbook.xml" not in archive.namelist()
        with tarfile.open(path, tarinfo=_TarMember):
            return True
    except _UNPACKING_ERRORS:  # A damaged archive is known by its name.
        return path.suffix.lower() in (".zip", ".tgz") or ".tar" in path.suffixes


def unpack(path: Path, folder: Path) -> None:
    findings = Findings(str(path))
    try:
        if path.stat().st_size > MAX_STORED_BYTES:
            raise too_large(findings, MAX_STORED_BYTES)
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as zipped:
                entries = zipped.infolist()
                _check_members(((entry.filename, entry.file_size) for entry in entries), findings)
                # zipfile unpacks bzip2 and LZMA with no bound on memory.
                if any(entry.compress_type not in _PLAIN_COMPRESSIONS for entry in entries):
                    raise OSError(0, "only the deflate compression is read")
                zipped.extractall(folder)
        else:
            with tarfile.open(path, tarinfo=_TarMember) as tarred:
                _check_members(((member.name, member.size) for member in tarred), findings)
                # Python has this filter from 3.11.4 on. The checks here do not rely on it.
                tarred.extraction_filter = getattr(tarfile, "data_filter", None)
                tarred.extractall(folder, [member for member in tarred if member.isfile()])
    except _UNPACKING_ERRORS as error:
        reason = getattr(error, "strerror", None) or type(error).__name__
        raise findings.refuse(None, f"it cannot be unpacked ({reason})", _REPACK) from None


def _check_members(members: Iterable[tuple[str, int]], findings: Findings) -> None:
    """Refuse too many bytes, too many files, and paths that lead outside the folder.

    The stated sizes can be trusted, since neither zipfile nor tarfile unpacks more than is stated.
    """
    total = 0
    for number, (name, size) in enumerate(members, 1):
        total += size
        if total > MAX_STORED_BYTES:
            raise too_large(findings, MAX_STORED_BYTES)
        if number > MAX_FILES:
            raise findings.refuse(None, f"it holds more than {MAX_FILES:,} files", _REPACK)
        if PureWindowsPath(name).anchor or ".." in PureWindowsPath(name).parts:
            raise findings.refuse(None, f"{quote(name)} would land outside it", _REPACK)
