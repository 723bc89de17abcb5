"""The cache of pinned files. A file's SHA-256 is checked every time the file is used."""

import hashlib
import json
import os
import time
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, urlparse

from .console import notify
from .errors import InputError
from .files import write_atomically
from .home import HOME_VARIABLE, cache_folder

ORIGIN = "https://raw.githubusercontent.com/"
MIRROR_VARIABLE = "PROPARA_EVAL_MIRROR"

# The pause after each failed try but the last.
RETRY_SECONDS = (1.0, 3.0)


class Pinned(NamedTuple):
    """A file at `owner/repository/commit/path`. `download` skips the check if `sha256` is empty."""

    address: str
    sha256: str

    @property
    def name(self) -> str:
        return self.address.rpartition("/")[2]


class DownloadError(InputError):
    def __init__(self, cause: str, *fixes: str) -> None:
        super().__init__(f"{cause}.", details=fixes)
        self.cause = cause


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_cached(file: Pinned) -> bool:
    path = _cache_path(file)
    return path.is_file() and sha256_of(path) == file.sha256


def read_manifest(path: Path) -> dict[str, Any]:
    """A task's manifest.json, with each entry of its `files` as a `Pinned`."""
    manifest: dict[str, Any] = json.loads(path.read_text(encoding="utf-8"))
    return manifest | {"files": {key: Pinned(**file) for key, file in manifest["files"].items()}}


def mirror_folder() -> Path | None:
    mirror = os.environ.get(MIRROR_VARIABLE, "")
    if mirror.startswith("file:"):
        from urllib.request import url2pathname

        return Path(url2pathname(urlparse(mirror).path))
    return Path(mirror).expanduser() if mirror and "://" not in mirror else None


def fetch(file: Pinned) -> Path:
    """Return the file's path in the cache. A missing or altered file is downloaded first."""
    path = _cache_path(file)
    if not is_cached(file):
        download(file, path)
    return path


def _cache_path(file: Pinned) -> Path:
    return cache_folder() / "downloads" / f"{file.sha256[:16]}-{file.name}"


def download(file: Pinned, path: Path, origin: str = ORIGIN) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if not os.access(path.parent, os.W_OK):
            raise PermissionError(0, "Permission denied")
    except OSError as error:
        raise InputError(
            f"Cannot write to the cache {path.parent}: {error.strerror}. "
            f"Set {HOME_VARIABLE} to a folder that you can write to."
        ) from None
    if folder := mirror_folder():
        source = str(folder / file.address)
        try:
            content = Path(source).read_bytes()
        except OSError as error:
            raise _unreachable(file, source, error.strerror) from None
    else:
        source = f"{(os.environ.get(MIRROR_VARIABLE) or origin).rstrip('/')}/{quote(file.address)}"
        content = _get_with_retries(file, source)
    if file.sha256 and hashlib.sha256(content).hexdigest() != file.sha256:
        raise DownloadError(
            f"{source} is cut off or altered: its SHA-256 is not {file.sha256}, so it was not used",
            f"Try again, or point {MIRROR_VARIABLE} at a sound copy.",
        )
    write_atomically(path, content)


def _get_with_retries(file: Pinned, url: str) -> bytes:
    import httpx2

    notify(f"Downloading {file.name} ...")
    pauses = list(RETRY_SECONDS)
    while True:
        try:
            reply = httpx2.get(url, follow_redirects=True, timeout=httpx2.Timeout(30, connect=10))
            return reply.raise_for_status().content
        except httpx2.HTTPStatusError as error:
            status = error.response.status_code
            reason, may_pass = f"HTTP {status}", status >= 500 or status in (408, 429)
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            reason, may_pass = type(error).__name__, True
        if not (may_pass and pauses):
            raise _unreachable(file, url, reason)
        notify(f"That failed ({reason}); trying again in {pauses[0]:g} s.")
        time.sleep(pauses.pop(0))


def _unreachable(file: Pinned, source: str, reason: str | None) -> DownloadError:
    return DownloadError(
        f"Cannot get {source} ({reason})",
        f"Check the network, or set {MIRROR_VARIABLE} to a folder or URL that holds "
        f"{file.address}.",
        "Or run `propara-eval data fetch` on another machine and copy its cache to "
        f"{cache_folder()}. The sample data sets need no download.",
    )
