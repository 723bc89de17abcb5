"""Keeping a user's folders out of what they share: tables, pages and the records of runs."""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from .errors import InputError
from .files import PathLike, write_atomically
from .home import PLACES, data_path

# Where a path may start: not inside a word or a web address.
_START = r"(?<![^\s(='\":])(?!//)"
_PART = r"[^\s/\\]+"
# Its last two parts are kept, since they tell runs apart.
_ABSOLUTE = rf"{_START}(?:[A-Z]:)?(?:[/\\]{_PART})*[/\\]({_PART}[/\\]{_PART})"
# It stands for a folder whose path would tell too much. Only this user's data folder knows which.
ALIAS = re.compile(r"elsewhere-[0-9a-f]{8}")


def without_paths(text: str) -> str:
    """Keep the author's folders out of what is made for sharing."""
    if os.sep not in text:
        return text
    for folder, stand_in in ((Path.cwd(), ""), (Path.home(), "~/")):
        if folder != folder.parent:
            text = re.sub(_START + re.escape(f"{folder}{os.sep}"), stand_in, text)
    for folder in _folders_with_spaces(text):
        text = text.replace(f"{folder}{os.sep}", f"…/{folder.name}/")
    return re.sub(_ABSOLUTE, r"…/\1", text)


def _folders_with_spaces(text: str) -> Iterator[Path]:
    """Only the disk can tell whether a space ends a path or belongs to it. Longest first."""
    for start in re.finditer(rf"{_START}(?:[A-Z]:)?[/\\]", text):
        for folder in Path(text[start.start() :]).parents:
            # Path.is_dir would raise on a sentence that is too long for a name.
            if " " in str(folder) and os.path.isdir(folder):  # noqa: PTH112
                yield folder


def shareable(path: PathLike, start: Path = Path()) -> str:
    """The way from `start` to the path; or an alias, if that way would spell the path out."""
    if ALIAS.match(os.fspath(path)):
        return os.fspath(path)
    target = Path(os.path.abspath(path))  # noqa: PTH100 (`resolve` would follow links)
    with suppress(ValueError):  # On Windows, two drives have no folder in common.
        common = Path(os.path.commonpath([target, start.resolve()]))
        if common != common.parent and common not in Path.home().parents:
            return Path(os.path.relpath(target, start.resolve())).as_posix()
    return aliased(target)


def aliased(path: Path) -> str:
    """An absolute path, with an alias in place of its folder."""
    return f"elsewhere-{hashlib.sha256(os.fsencode(path.parent)).hexdigest()[:8]}/{path.name}"


def without_folder(text: str) -> str:
    """The text, with an alias for its folder if it is an absolute path."""
    is_path = text.count(os.sep) > 1 and os.path.isabs(text)  # noqa: PTH117 (it may be any text)
    return aliased(Path(text)) if is_path else text


def remember_alias(path: Path) -> None:
    # With a read-only data folder, the user will be asked for the path again.
    with suppress(InputError):
        write_atomically(data_path(PLACES) / Path(aliased(path)).parent, os.fsencode(path.parent))


def without_aliases(text: str) -> str:
    """With the folder in place of each alias that was made on this machine."""

    def folder_of(alias: re.Match[str]) -> str:
        note = data_path(PLACES) / alias[0]
        return os.fsdecode(note.read_bytes()) if note.is_file() else alias[0]

    return ALIAS.sub(folder_of, text)
