"""Adding a corpus under a name, and exporting one to a folder."""

from pathlib import Path

from ..core.console import notify
from ..core.errors import InputError, unknown_name
from ..core.gold import CROSS_VALIDATION, SPLITS, Gold
from .added import added_names, lock_on, store, with_stored_splits
from .catalog import importers, load_corpus, open_dataset, require_split, split_like_a_built_in
from .gold_files import find_splits, read_gold_file, sentences_beside, split_named_by, write_splits
from .installed import all_tasks, find_task, installed_datasets
from .subsets import FOLDS, folds_of


def add_dataset(
    name: str, path: Path, split: str | None = None, *, replace: bool = False
) -> list[str]:
    """Store a corpus under a name, and return the notices from reading it."""
    if split is not None and split not in SPLITS:
        raise unknown_name("split", split, SPLITS)
    if name in importers():
        _, importer = importers()[name]
        with lock_on(name):
            return importer.add(path, split, replace)
    reserved = [*importers(), *(dataset.name for dataset in installed_datasets())]
    if name.lower() in reserved and name not in added_names():
        raise InputError(f"{name} is a built-in data set. Choose another name.")
    with lock_on(name):
        splits = _read_splits(path, split)
        notices = [notice for gold in splits.values() for notice in gold.notices]
        notices += [f"The {k} split has no labels." for k, g in splits.items() if not g.has_labels]
        is_one_split = len(splits) == 1 and (split is not None or not path.is_dir())
        if is_one_split and name in added_names():
            # A split that is not stored yet joins the others, and needs no --replace.
            splits, replace = with_stored_splits(name, splits, replace_existing=replace)
        store(name, splits, replace_existing=replace)
    return notices


def export_dataset(
    name: str,
    folder: Path,
    to: str | None,
    split: str | None = None,
    *,
    folds: int = FOLDS,
    replace: bool = False,
) -> list[Path]:
    splits = [split] if split else open_dataset(name).sizes
    golds = [load_corpus(name, each) for each in splits]
    task = find_task(golds[0].task)
    format = task.format_named(to) if to else task.gold_format
    for gold in golds:
        if altered := format.alterations(gold.grids):
            raise InputError(
                f"{format.name} cannot hold {name} ({altered[0]}). "
                f"Export it with --format {task.prediction_format.name}."
            )
    if omission := format.omission(golds[0].grids):
        notify(omission)
    if split != CROSS_VALIDATION:
        return write_splits(golds, folder, format, replace=replace)
    return [
        path
        for number, fold in enumerate(folds_of(golds[0], folds), 1)
        for path in write_splits(fold, folder / f"fold-{number}", format, replace=replace)
    ]


def _read_splits(path: Path, split: str | None) -> dict[str, Gold]:
    for task in all_tasks():
        if edited := task.apply_edits(path, split):
            return edited
    if path.is_dir():
        found = find_splits(path)
        require_split(f"The folder {path}", split or next(iter(found), "test"), found)
        return {each: load_corpus(path, each) for each in found if split in (None, each)}
    gold = read_gold_file(path, sentences_beside(path))
    if parts := split_like_a_built_in(gold):
        return {split: parts[split]} if split else parts
    return {split or split_named_by(Path(path.name)) or "test": gold}
