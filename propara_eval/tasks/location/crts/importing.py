"""ProPara-CRTS: importing the authors' corpus, whose layout is not known before its release."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from propara_eval.core.download import DownloadError, Pinned, download, mirror_folder
from propara_eval.core.errors import InputError, listing
from propara_eval.core.gold import Gold
from propara_eval.data.added import added_names, lock_on, store, with_stored_splits

from .archives import is_archive, unpack
from .draft import CRTS, marked_if_draft
from .gathering import NoGold, gather_splits
from .overlays import is_overlay

PAPER_PARAGRAPHS = 452
REPOSITORY = "brandeis-llc/ProPara-CRTS"
ARCHIVE = f"{REPOSITORY}/archive/HEAD.zip"
CREDIT = "ProPara-CRTS is by Ye, Obiso, Tu and Pustejovsky (2025)."

# The usual download host serves only single files, so the repository's archive comes from here.
_ORIGIN = "https://github.com/"


def unavailable(why_the_fetch_failed: str | None = None) -> InputError:
    why = why_the_fetch_failed or f"its repository, {REPOSITORY}, held no data when last seen"
    look = (
        ""
        if why_the_fetch_failed
        else ", or look for a release with `propara-eval data fetch crts`"
    )
    return InputError(
        f"ProPara-CRTS is not here: {why}.\n"
        f"Add a copy with `propara-eval data add crts PATH`{look}.\n"
        "Until then there is crts-draft: our model-labelled edits of ProPara, "
        "and not the authors' corpus."
    )


def add_crts(path: Path, split: str | None, *, replace_existing: bool) -> list[str]:
    """Store a folder, archive or file as `crts`, and return the notices from reading it."""
    if not is_archive(path) and is_overlay(path):
        raise InputError(f"{path} is an overlay, not the authors' corpus. Give it another name.")
    splits, notices = _read(path, str(path), split)
    is_one_split = len(splits) == 1 and (split or not (path.is_dir() or is_archive(path)))
    if is_one_split and CRTS in added_names():
        splits, replace_existing = with_stored_splits(
            CRTS, splits, replace_existing=replace_existing
        )
        # A stored caveat about the number of paragraphs is out of date once a split is added.
        splits = {s: marked_if_draft(replace(g, caveat=None)) for s, g in splits.items()}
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
        try:
            splits, notices = _read(path, REPOSITORY, None)
        except NoGold as error:
            why = f"{REPOSITORY} holds no data"
            if error.unread:
                why += f" in a known format (it has {listing(error.unread, 4)})"
            raise unavailable(why) from None
    with lock_on(CRTS):
        return notices + _store(splits, f"Fetched from {REPOSITORY}.", replace_existing=False)


def _read(path: Path, shown: str, split: str | None) -> tuple[dict[str, Gold], list[str]]:
    """Return the splits and notices. Messages name an archive's files under `shown`."""
    if not is_archive(path):
        return gather_splits(path, split)
    with TemporaryDirectory() as scratch:
        try:
            unpack(path, Path(scratch))
            splits, notices = gather_splits(Path(scratch), split)
        except InputError as error:
            error.reword(lambda line: line.replace(str(path), shown).replace(scratch, shown))
            raise
    return splits, [notice.replace(scratch, shown) for notice in notices]


def _store(splits: dict[str, Gold], origin: str, replace_existing: bool) -> list[str]:
    size = sum(len(gold.grids) for gold in splits.values())
    caveats = [gold.caveat for gold in splits.values() if gold.caveat]
    comparison = f"This copy has {size} paragraphs, and ProPara-CRTS has {PAPER_PARAGRAPHS}"
    if size == PAPER_PARAGRAPHS:
        notices = [f"This copy has {size} paragraphs, as the paper says."]
    elif caveats:
        notices = [f"{comparison}."]
    else:
        notices, doubt = [], f"{comparison}: it may not be the authors' corpus, or not all of it."
        splits = {split: replace(gold, caveat=doubt) for split, gold in splits.items()}
    credit = origin if caveats else f"{origin} {CREDIT}"
    store(CRTS, splits, replace_existing=replace_existing, credit=credit)
    return notices
