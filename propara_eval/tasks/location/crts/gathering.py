"""Finding a ProPara-shaped corpus in a folder that may also hold code, notes and other copies."""

import os
from collections.abc import Iterator
from pathlib import Path

from propara_eval.core.documents import Grid
from propara_eval.core.errors import InputError, listing
from propara_eval.core.gold import SPLITS, Gold
from propara_eval.data.gold_files import (
    may_be_gold,
    read_gold_file,
    sentences_beside,
    split_named_by,
)

from ..datasets import PARAGRAPHS, PROPARA
from .draft import CRTS, fingerprint, marked_if_draft

# By paragraph: its split, its grid, and the file that it came from.
_Found = dict[str, tuple[str, Grid, Path]]


class NoGold(InputError):
    def __init__(self, root: Path, unread: list[str], reasons: list[str]) -> None:
        fix = "Name a folder or archive with grids or answers files, such as test.jsonl"
        super().__init__(f"{root} holds no ProPara grids. {fix}.", details=reasons[:5])
        self.unread = unread


def gather_splits(root: Path, only: str | None) -> tuple[dict[str, Gold], list[str]]:
    """Read the corpus, and return its splits and the notices.

    A paragraph's split comes from its file's path, or else from its number in ProPara.
    """
    files = _candidates(root) if root.is_dir() else [root]
    # A release may hold the original ProPara too, so files with "crts" in their path are preferred.
    top = os.path.commonpath(files) if files else root
    crts_files = [path for path in files if CRTS in os.path.relpath(path, top).lower()]
    if not crts_files or crts_files == files:
        return _gather(root, files, only, [])
    others = listing((path.relative_to(root) for path in files if path not in crts_files), 4)
    notice = f"Only the files with {CRTS} in their path are read, and not {others}."
    try:
        return _gather(root, crts_files, only, [notice])
    except NoGold as error:
        # Falling back on the others could let the original pass for the corpus.
        raise InputError(
            f"{error}\n{notice} If those are ProPara-CRTS, and not the original ProPara, give "
            f"`data add {CRTS}` a folder that holds only them."
        ) from None


def _gather(
    root: Path, files: list[Path], only: str | None, notices: list[str]
) -> tuple[dict[str, Gold], list[str]]:
    found: _Found = {}
    unread: list[tuple[Path, str | None, InputError]] = []
    for path in files:
        named_split = _split_named(path, root if path != root else root.parent)
        try:
            gold = _read_grids(path)
        except InputError as error:
            if path == root:
                raise
            unread.append((path, named_split, error))
            continue
        notices += gold.notices
        if path == root and only and (named_split or not _spans_splits(gold)):
            named_split = only
        for split, grid in _assign(gold, path, named_split):
            _keep(found, split, grid, path)
    splits = {}
    for split in SPLITS:
        grids = tuple(grid for grid_split, grid, _ in found.values() if grid_split == split)
        if grids and only in (None, split):
            ids = {grid.document.id for grid in grids}
            prompts = {id: key for id, key in PROPARA.prompts.items() if id in ids}
            splits[split] = marked_if_draft(Gold(CRTS, split, "location", grids, prompts=prompts))
    reasons = [_first_problem(path, error) for path, _, error in unread]
    if not splits:
        raise NoGold(root, [path.name for path, _, _ in unread], reasons)
    for _, named_split, refusal in unread:
        if named_split and named_split not in splits and only in (None, named_split):
            raise refusal
    return splits, notices + [f"Passed over: {reason}" for reason in reasons]


def _candidates(root: Path) -> list[Path]:
    return [
        path
        for path in sorted(root.rglob("*"))
        if path.is_file()
        and may_be_gold(path.relative_to(root))
        and not any(part.startswith((".", "~", "__")) for part in path.relative_to(root).parts)
    ]


def _split_named(path: Path, root: Path) -> str | None:
    """The split that the file's name gives, or else its nearest folder's."""
    parts = list(path.relative_to(root).parts)
    # The archive of a branch has a folder such as ProPara-CRTS-dev around everything.
    if len(parts) > 1 and not parts[0].isalpha() and len(list(root.iterdir())) == 1:
        del parts[0]
    return next(filter(None, (split_named_by(Path(part)) for part in reversed(parts))), None)


def _spans_splits(gold: Gold) -> bool:
    """Whether all of the gold's paragraphs are ProPara's, and come from more than one split."""
    ids = {document.id for document in gold.documents}
    per_split = [len(ids & split_ids) for split_ids in PARAGRAPHS.values()]
    return sum(per_split) == len(ids) and max(per_split) < len(ids)


def _read_grids(path: Path) -> Gold:
    gold = read_gold_file(path, sentences_beside(path)).require_labels()
    if gold.task != "location":
        raise InputError(f"{path} holds no locations. Add it under another name.")
    return gold


def _first_problem(path: Path, error: InputError) -> str:
    return error.problems[0].describe(str(path)) if error.problems else str(error)


def _assign(gold: Gold, path: Path, named_split: str | None) -> Iterator[tuple[str, Grid]]:
    split_of = {id: split for split, ids in PARAGRAPHS.items() for id in ids}
    strays = [document.id for document in gold.documents if document.id not in split_of]
    if strays and not named_split:
        raise InputError(
            f"{path} names no split, and ProPara has no paragraph {listing(strays, 4)}. "
            "Put train, dev or test in the file's name."
        )
    return ((named_split or split_of[grid.document.id], grid) for grid in gold.grids)


def _keep(found: _Found, split: str, grid: Grid, path: Path) -> None:
    """A paragraph may come in several formats, if they agree. A copy with text wins."""
    id = grid.document.id
    known_split, known, source = found.setdefault(id, (split, grid, path))
    if known is grid:
        return
    if known_split != split or fingerprint(known) != fingerprint(grid):
        raise InputError(
            f"{source} and {path} disagree on the "
            f"{'labels' if known_split == split else 'split'} of paragraph {id}. "
            "Name a folder that holds one copy of the corpus."
        )
    if not any(known.document.sentences):
        found[id] = split, grid, path
