"""The cache of pinned files. A file's SHA-256 is checked every time the file is used."""

import hashlib
import json
import os
import time
from pathlib import Path
from typing import Any, NamedTuple

from .console import notify, progress_bar
from .errors import InputError
from .home import HOME_VARIABLE, cache_folder

ORIGIN = "https://raw.githubusercontent.com/"
MIRROR_VARIABLE = "PROPARA_EVAL_MIRROR"

_CONNECT_AND_READ_SECONDS = (10, 30)
# The pause after each failed try but the last.
RETRY_SECONDS = (1.0, 3.0)


class Pinned(NamedTuple):
    """A file at `owner/repository/commit/path`. `download` skips the check if `sha256` is empty."""

    address: str
    sha256: str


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
        from urllib.parse import urlparse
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
    return cache_folder() / "downloads" / f"{file.sha256[:16]}-{file.address.rpartition('/')[2]}"


def download(file: Pinned, path: Path, origin: str = ORIGIN) -> None:
    import shutil
    from urllib.parse import quote

    import pooch

    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if not os.access(path.parent, os.W_OK):
            raise PermissionError(0, "Permission denied")
    except OSError as error:
        raise InputError(
            f"Cannot write to the cache {path.parent}: {error.strerror}. "
            f"Set {HOME_VARIABLE} to a folder that you can write to."
        ) from None
    pooch.get_logger().setLevel("WARNING")
    if folder := mirror_folder():
        url = str(folder / file.address)
    else:
        url = f"{(os.environ.get(MIRROR_VARIABLE) or origin).rstrip('/')}/{quote(file.address)}"
        notify(f"Downloading {file.address.rpartition('/')[2]} ...")

    def transfer(url: str, target: str, pooch_instance: object) -> None:
        if folder:
            shutil.copyfile(url, target)
            return
        for pause in (*RETRY_SECONDS, None):
            try:
                with progress_bar() as bar:
                    progress = _PoochProgress(bar, path.name)
                    get = pooch.HTTPDownloader(progress, timeout=_CONNECT_AND_READ_SECONDS)
                    get(url, target, pooch_instance)
                return
            except OSError as error:
                # Pooch's own retries would be silent, and would ask again for a missing file.
                status = _status_of(error)
                is_permanent = status and status < 500 and status not in (408, 429)
                if pause is None or is_permanent:
                    raise
                notify(f"That failed ({_reason_of(error)}); trying again in {pause:g} s.")
                time.sleep(pause)

    try:
        pooch.retrieve(url, file.sha256 or None, path.name, path.parent, downloader=transfer)
    except OSError as error:  # The errors of `requests` are subclasses of OSError.
        raise DownloadError(
            f"Cannot get {url} ({_reason_of(error)})",
            f"Check the network, or set {MIRROR_VARIABLE} to a folder or URL that holds "
            f"{file.address}.",
            "Or run `propara-eval data fetch` on another machine and copy its cache to "
            f"{cache_folder()}. The sample data sets need no download.",
        ) from None
    except ValueError:  # Pooch raises this for a wrong hash.
        raise DownloadError(
            f"{url} is cut off or altered: its SHA-256 is not {file.sha256}, so it was not used",
            f"Try again, or point {MIRROR_VARIABLE} at a sound copy.",
        ) from None


def _status_of(error: OSError) -> int | None:
    return getattr(getattr(error, "response", None), "status_code", None)


def _reason_of(error: OSError) -> str:
    status = _status_of(error)
    return f"HTTP {status}" if status else error.strerror or type(error).__name__


class _PoochProgress:
    """Shows pooch's progress on our bar."""

    def __init__(self, bar: Any, name: str) -> None:
        self.bar = bar
        self.task = bar.add_task(name.partition("-")[2])  # A cached name starts with its hash.
        self.total = 0  # Pooch sets it to the file's size.

    def update(self, size: int) -> None:
        self.bar.update(self.task, advance=size, total=self.total or None)

    def reset(self) -> None:
        self.bar.reset(self.task)

    def close(self) -> None:
        self.bar.stop_task(self.task)
