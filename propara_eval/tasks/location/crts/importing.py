"""Importing the authors' ProPara-CRTS corpus, whose layout is not known before its release."""

import lzma
import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory

from propara_eval.core.documents import Grid
from propara_eval.core.download import DownloadError, Pinned, download, mirror_folder
from propara_eval.core.errors import Findings, InputError, listing, quote
from propara_eval.core.files import MAX_STORED_BYTES
from propara_eval.core.gold import SPLITS, Gold
from propara_eval.data.added import added_names, lock_on, store, with_stored_splits
from propara_eval.data.gold_files import (
    may_be_gold,
    read_gold_file,
    sentences_beside,
    split_named_by,
)
from propara_eval.data.source import too_large
from propara_eval.data.task import Importer

from ..datasets import PARAGRAPHS, PROPARA
from .draft import CRTS, fingerprint, marked_if_draft
from .overlays import is_overlay

PAPER_PARAGRAPHS = 452
REPOSITORY = "brandeis-llc/ProPara-CRTS"
ARCHIVE = f"{REPOSITORY}/archive/HEAD.zip"
CREDIT = "ProPara-CRTS is by Ye, Obiso, Tu and Pustejovsky (2025)."
MAX_FILES = 10_000

# The usual download host serves only single files, so the repository's archive comes from here.
_ORIGIN = "https://github.com/"
_ARCHIVE_NAME = re.compile(r"\.(zip|tar|t[gbx]z2?|tar\.\w+)$", re.I)
_REPACK = "Pack it again, or unpack it and name the folder"
# zipfile raises RuntimeError for an archive that needs a password.
_UNPACKING_ERRORS = (
    EOFError, OSError, RuntimeError, ValueError,
    lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile, zlib.error,
)  # fmt: skip
_SPLIT_OF_PARAGRAPH = {id: split for split, ids in PARAGRAPHS.items() for id in ids}

# A corpus's splits, and the notices from reading it.
_Corpus = tuple[dict[str, Gold], list[str]]


def unavailable(why_the_fetch_failed: str = "") -> InputError:
    why = why_the_fetch_failed or f"its repository, {REPOSITORY}, held no data when last seen"
    look = ", or look for a release with `propara-eval data fetch crts`"
    return InputError(
        f"ProPara-CRTS is not here: {why}.\n"
        f"Add a copy with `propara-eval data add crts PATH`{'' if why_the_fetch_failed else look}."
        "\nUntil then there is crts-draft: our model-labelled edits of ProPara, "
        "and not the authors' corpus."
    )


def add_crts(path: Path, split: str | None, replace_existing: bool) -> list[str]:
    """Store a folder, archive or file as `crts`, and return the notices from reading it."""
    is_one_file = not (path.is_dir() or _is_archive(path))
    if is_one_file and is_overlay(path):
        raise InputError(f"{path} is an overlay, not the authors' corpus. Give it another name.")
    splits, notices = _read(path, str(path), split)
    if not splits:
        fix = "Name a folder or archive with grids or answers files, such as test.jsonl"
        raise InputError(f"{path} holds no ProPara grids. {fix}.", details=notices[:5])
    if len(splits) == 1 and (split or is_one_file) and CRTS in added_names():
        splits, replace_existing = with_stored_splits(
            CRTS, splits, replace_existing=replace_existing
        )
    return notices + _store(splits, "Added by you.", replace_existing)


def fetch_crts() -> list[str]:
    """Look in the authors' repository, and store what it holds."""
    mirror = mirror_folder()
    with TemporaryDirectory() as scratch:
        if mirror and (mirror / REPOSITORY).is_dir() and not (mirror / ARCHIVE).exists():
            path = mirror / REPOSITORY
        else:
            path = Path(scratch, "repository.zip")
            try:
                download(Pinned(ARCHIVE, ""), path, _ORIGIN)
            except DownloadError as error:
                raise unavailable(error.cause[0].lower() + error.cause[1:]) from None
        splits, notices = _read(path, REPOSITORY, None)
    if not splits:
        reasons = f" in a known format ({' '.join(notices[:4])})" if notices else ""
        raise unavailable(f"{REPOSITORY} holds no data{reasons}")
    with lock_on(CRTS):
        return notices + _store(splits, f"Fetched from {REPOSITORY}.", replace_existing=False)


IMPORTER = Importer(unavailable, add_crts, fetch_crts, title="ProPara-CRTS")


def _store(splits: dict[str, Gold], origin: str, replace_existing: bool) -> list[str]:
    # A stored caveat about the number of paragraphs is out of date once a split is added.
    splits = {split: marked_if_draft(replace(gold, caveat=None)) for split, gold in splits.items()}
    is_draft = any(gold.caveat for gold in splits.values())
    size = sum(len(gold.grids) for gold in splits.values())
    comparison = f"This copy has {size} paragraphs, and ProPara-CRTS has {PAPER_PARAGRAPHS}"
    if size == PAPER_PARAGRAPHS:
        notices = [f"This copy has {size} paragraphs, as the paper says."]
    elif is_draft:
        notices = [f"{comparison}."]
    else:
        notices, doubt = [], f"{comparison}: it may not be the authors' corpus, or not all of it."
        splits = {split: replace(gold, caveat=doubt) for split, gold in splits.items()}
    credit = origin if is_draft else f"{origin} {CREDIT}"
    store(CRTS, splits, replace_existing=replace_existing, credit=credit)
    return notices


def _read(path: Path, shown: str, only: str | None) -> _Corpus:
    """Messages name an archive's files under `shown`."""
    if not _is_archive(path):
        return _read_folder(path, only) if path.is_dir() else _read_one_file(path, only)
    with TemporaryDirectory() as scratch:
        try:
            unpack(path, Path(scratch))
            splits, notices = _read_folder(Path(scratch), only)
        except InputError as error:
            error.reword(lambda line: line.replace(str(path), shown).replace(scratch, shown))
            raise
    return splits, [notice.replace(scratch, shown) for notice in notices]


def _read_one_file(path: Path, only: str | None) -> _Corpus:
    """`only` says which split the file is, unless ProPara's numbers show that it holds several."""
    gold, named = _read_grids(path), split_named_by(Path(path.name))
    by_number = {_SPLIT_OF_PARAGRAPH.get(document.id) for document in gold.documents}
    holds_several = not named and len(by_number) > 1 and None not in by_number
    split = None if holds_several else only or named
    return _joined([(path, split, gold)], only), list(gold.notices)


def _read_folder(root: Path, only: str | None) -> _Corpus:
    """The folder may also hold code, notes and other copies."""
    files, notices = _files_to_read(root)
    read, refusals = [], []
    for path in files:
        split = _split_named(path, root)
        try:
            gold = _read_grids(root / path)
        except InputError as error:
            refusals.append((split, error))
            reason = error.problems[0].describe(str(root / path)) if error.problems else error
            notices.append(f"Passed over: {reason}")
        else:
            read.append((root / path, split, gold))
            notices += gold.notices
    splits = _joined(read, only)
    for split, refusal in refusals:
        if splits and split and split not in splits and only in (None, split):
            raise refusal
    return splits, notices


def _files_to_read(root: Path) -> tuple[list[Path], list[str]]:
    """A release may hold the original ProPara too, which must never pass for the corpus."""
    files = [path.relative_to(root) for path in sorted(root.rglob("*")) if path.is_file()]
    files = [
        path
        for path in filter(may_be_gold, files)
        if not any(part.startswith((".", "~", "__")) for part in path.parts)
    ]
    shared = len(os.path.commonpath(files)) if files else 0
    others = [path for path in files if CRTS not in str(path)[shared:].lower()]
    if others in ([], files):
        return files, []
    notice = (
        f"Only the files with {CRTS} in their path are read, and not {listing(others, 4)}. If "
        f"those are ProPara-CRTS, give `data add {CRTS}` a folder that holds only them."
    )
    return [path for path in files if path not in others], [notice]


def _split_named(path: Path, root: Path) -> str | None:
    """The split that the file's name gives, or else its nearest folder's."""
    parts = list(path.parts)
    # The archive of a branch has a folder such as ProPara-CRTS-dev around everything.
    if len(parts) > 1 and not parts[0].isalpha() and len(list(root.iterdir())) == 1:
        del parts[0]
    return next(filter(None, (split_named_by(Path(part)) for part in reversed(parts))), None)


def _read_grids(path: Path) -> Gold:
    gold = read_gold_file(path, sentences_beside(path)).require_labels()
    if gold.task != "location":
        raise InputError(f"{path} holds no locations. Add it under another name.")
    return gold


def _joined(files: Iterable[tuple[Path, str | None, Gold]], only: str | None) -> dict[str, Gold]:
    """Each file comes with its split, or with None if ProPara's numbers must tell the splits."""
    found: dict[str, tuple[str, Grid, Path]] = {}
    for path, named, gold in files:
        if not named and (new := [d.id for d in gold.documents if d.id not in _SPLIT_OF_PARAGRAPH]):
            raise InputError(
                f"{path} names no split, and ProPara has no paragraph {listing(new, 4)}. "
                "Put train, dev or test in the file's name."
            )
        for grid in gold.grids:
            id = grid.document.id
            split = named or _SPLIT_OF_PARAGRAPH[id]
            known_split, known, source = found.setdefault(id, (split, grid, path))
            if known_split != split or fingerprint(known) != fingerprint(grid):
                what = "labels" if known_split == split else "split"
                raise InputError(
                    f"{source} and {path} disagree on the {what} of paragraph {id}. "
                    "Name a folder that holds one copy of the corpus."
                )
            if not any(known.document.sentences):  # A copy with text wins.
                found[id] = split, grid, path
    splits = {}
    for split in [only] if only else SPLITS:
        if grids := {id: grid for id, (its_split, grid, _) in found.items() if its_split == split}:
            topics = {id: key for id, key in PROPARA.topics.items() if id in grids}
            splits[split] = Gold(CRTS, split, "location", tuple(grids.values()), prompts=topics)
    return splits


def _is_archive(path: Path) -> bool:
    return path.is_file() and bool(_ARCHIVE_NAME.search(path.name))


class _TarMember(tarfile.TarInfo):
    def _proc_member(self, archive: tarfile.TarFile) -> tarfile.TarInfo:
        """Extended headers are read into memory whole, so their size is checked first."""
        if not self.isfile() and self.size > 1 << 20:
            raise tarfile.ReadError
        return super()._proc_member(archive)  # type: ignore[misc, no-any-return]


def unpack(path: Path, folder: Path) -> None:
    """Unpack a zip or tar archive: plain files only, inside the folder, within the limits."""
    findings = Findings(str(path))
    try:
        if path.stat().st_size > MAX_STORED_BYTES:
            raise too_large(findings, MAX_STORED_BYTES)
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as zipped:
                entries = zipped.infolist()
                _check_members(((entry.filename, entry.file_size) for entry in entries), findings)
                # zipfile unpacks bzip2 and LZMA with no bound on memory.
                if any(entry.compress_type > zipfile.ZIP_DEFLATED for entry in entries):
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
    """The stated sizes can be trusted, since no more than is stated is unpacked."""
    total = 0
    for number, (name, size) in enumerate(members, 1):
        total += size
        if total > MAX_STORED_BYTES:
            raise too_large(findings, MAX_STORED_BYTES)
        if number > MAX_FILES:
            raise findings.refuse(None, f"it holds more than {MAX_FILES:,} files", _REPACK)
        if PureWindowsPath(name).anchor or ".." in PureWindowsPath(name).parts:
            raise findings.refuse(None, f"{quote(name)} would land outside it", _REPACK)
