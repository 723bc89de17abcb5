"""Users' own corpora, kept in the data folder as plain gold files."""

import re
import shutil
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from ..core.errors import InputError, listing, quote
from ..core.files import locked, read_versioned, to_json, write_atomically
from ..core.gold import SPLITS, Gold, join_caveats
from ..core.home import DATASETS, data_path
from .gold_files import find_splits, read_gold_file, sentences_beside, write_splits
from .installed import find_task
from .task import DataSet

FORMAT_VERSION = 1

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")
_RECORD = "dataset.json"
_BY_USER = "Added by you."


@dataclass
class _Record:
    task: str
    # For each split: its number of documents, and the hash of its labels.
    sizes: dict[str, int]
    hashes: dict[str, str]
    credit: str = _BY_USER
    caveat: str | None = None


def added_names() -> list[str]:
    return sorted(record.parent.name for record in data_path(DATASETS).glob(f"[!.]*/{_RECORD}"))


def open_added(name: str) -> DataSet:
    folder = data_path(DATASETS) / name
    record = read_versioned(folder / _RECORD, FORMAT_VERSION, _Record)
    read = partial(_read_split, folder, record.hashes)
    return DataSet(name, record.task, record.sizes, record.credit, read, caveat=record.caveat)


def lock_on(name: str) -> AbstractContextManager[None]:
    """Hold this from reading what is stored under a name until the new splits are stored."""
    if not _NAME.fullmatch(name):
        raise InputError(f"{quote(name)} cannot name a data set. Use letters, digits, . _ and -.")
    return locked(data_path(DATASETS), f".{name.lower()}.lock")


def with_stored_splits(
    name: str, splits: dict[str, Gold], *, replace_existing: bool
) -> tuple[dict[str, Gold], bool]:
    """These splits with the others that are stored, and whether the whole may now be replaced."""
    stored = open_added(name)
    whole = {
        split: splits.get(split) or replace(stored.read(split), caveat=stored.caveat)
        for split in SPLITS
        if split in splits or split in stored.sizes
    }
    return whole, replace_existing or not splits.keys() & stored.sizes.keys()


def store(
    name: str, splits: dict[str, Gold], *, replace_existing: bool, credit: str = _BY_USER
) -> None:
    """Store all of the splits or, on any failure, none."""
    import tempfile

    folder = data_path(DATASETS) / name
    if folder.exists() and not replace_existing:
        raise InputError(f"The data set {name} exists. Choose another name, or pass --replace.")
    tasks = sorted({gold.task for gold in splits.values()})
    if len(tasks) > 1:
        raise InputError(
            f"The splits are for different tasks: {listing(tasks)}. Add them separately."
        )
    task = find_task(tasks[0])
    golds = [replace(gold, split=split) for split, gold in splits.items()]
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as scratch:
        draft = Path(scratch) / "new"
        for gold in golds:
            is_altered = task.gold_format.alterations(gold.grids)
            write_splits([gold], draft, task.prediction_format if is_altered else task.gold_format)
        record = {
            "format_version": FORMAT_VERSION,
            "task": task.name,
            "sizes": {gold.split: len(gold.grids) for gold in golds},
            "hashes": {gold.split: gold.label_hash for gold in golds},
            "credit": credit,
            "caveat": join_caveats(gold.caveat for gold in golds),
        }
        write_atomically(draft / _RECORD, to_json(record))
        if folder.exists():
            shutil.move(folder, Path(scratch) / "old")
        draft.rename(folder)


def _read_split(folder: Path, hashes: dict[str, str], split: str) -> Gold:
    path = find_splits(folder).get(split)
    gold = path and read_gold_file(path, sentences_beside(path))
    if not gold or gold.label_hash != hashes.get(split):
        raise InputError(
            f"The {split} split in {folder} is not as it was added. "
            f"Add it again with `propara-eval data add {folder.name} PATH --replace`."
        )
    return gold
