"""Finding and loading data sets, by name or by path."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ..core.download import is_cached, mirror_folder
from ..core.errors import InputError, listing, quote, unknown_name
from ..core.files import PathLike
from ..core.gold import CROSS_VALIDATION, SPLITS, Conventions, Gold
from .added import added_names, open_added
from .gold_files import find_splits, read_gold_file, sentences_beside
from .installed import DEFAULT_GOLD, all_tasks, find_task, installed_datasets
from .source import STANDARD_INPUT
from .subsets import pooled
from .task import DataSet, Importer


def importers() -> dict[str, tuple[str, Importer]]:
    """Each reserved name, with its task and its importer."""
    return {
        name: (task.name, importer)
        for task in all_tasks()
        for name, importer in task.importers.items()
    }


def dataset_names() -> list[str]:
    built_in = sorted(installed_datasets(), key=lambda dataset: dataset.is_sample)
    return list(dict.fromkeys([*(dataset.name for dataset in built_in), *added_names()]))


def is_named(source: PathLike) -> bool:
    """A data set's name wins over a file of that name, which `./name` still reaches."""
    if not isinstance(source, str) or "/" in source:
        return False
    return (
        any(dataset.name == source for dataset in installed_datasets()) or source in added_names()
    )


def canonical(source: PathLike) -> str:
    """Spell a path to gold in one way, so that two spellings compare equal. Names are kept."""
    if is_named(source) or (isinstance(source, str) and not os.path.lexists(source)):
        return str(source)
    path = os.path.relpath(source)
    return f"./{path}" if is_named(path) else path


def named_apart(gold: Gold, source: str, sources: Iterable[str]) -> Gold:
    """A file or folder is called by the end of its path, unless another source ends alike."""
    is_ambiguous = sum(Path(each).name == Path(source).name for each in sources) > 1
    return replace(gold, name=source) if is_ambiguous else gold


def open_dataset(name: str) -> DataSet:
    # A user's data set may be older than the built-in one of that name, and must stay readable.
    if name in added_names():
        return open_added(name)
    for dataset in installed_datasets():
        if dataset.name == name:
            return dataset
    if name in importers():
        _, importer = importers()[name]
        raise importer.unavailable()
    fix = "Add your own with `propara-eval data add NAME PATH`."
    raise unknown_name("data set", name, dataset_names(), fix)


def title_of(gold: Gold) -> str:
    """Its label as a paper would write it."""
    return " ".join(filter(None, [title_of_source(gold.name), gold.split]))


def title_of_source(source: str) -> str:
    if source in (reserved := importers()):
        return reserved[source][1].title or source
    return (open_dataset(source).title if is_named(source) else "") or source


def description_of(gold: Gold) -> str:
    return open_dataset(gold.name).description if is_named(gold.name) else ""


def conventions_of(task: str, families: Sequence[str]) -> Conventions:
    """Those of the benchmark that these metrics mark, which its copies and editions share."""
    alike = (each for each in find_task(task).datasets if _is_marked_by(each, families))
    return next((each.conventions for each in alike), Conventions())


def _is_marked_by(dataset: DataSet, families: Sequence[str]) -> bool:
    """A copy may be scored with other metrics too, as long as it has the benchmark's main one."""
    return dataset.families[0] in families if dataset.families else not families


def is_at_hand(dataset: DataSet) -> bool:
    """Whether it can be read without waiting for a download."""
    return bool(mirror_folder()) or all(map(is_cached, dataset.downloads))


def splits_of(source: PathLike) -> Collection[str]:
    """The splits that a data set or folder has. A single file has none of its own."""
    if is_named(source):
        return open_dataset(str(source)).sizes
    return find_splits(Path(source)) if Path(source).is_dir() else ()


def load_gold(source: PathLike = DEFAULT_GOLD, split: str = "test") -> Gold:
    """Load one split of a named data set or of a folder; or all of a gold file.

    Args:
        source: A name that `propara-eval data list` shows, or a path.
        split: "train", "dev" or "test"; or "cv", which is train and dev together.

    >>> dev = load_gold("sample", "dev")
    >>> dev.label, len(dev.documents)
    ('sample dev', 6)
    """
    return load_corpus(source, split).require_labels()


def load_corpus(source: PathLike, split: str) -> Gold:
    """As `load_gold`, but text with no labels will do."""
    if split == CROSS_VALIDATION:
        return _load_pooled(source)
    if split not in SPLITS:
        raise unknown_name("split", split, (*SPLITS, CROSS_VALIDATION))
    path = Path(source)
    if is_named(source) or not _is_path(source):
        dataset = open_dataset(os.fspath(source))
        require_split(dataset.name, split, dataset.sizes)
        gold = dataset.read(split)
        if _hides_a_built_in(dataset.name):
            notice = f"{dataset.name} is the data set that you added, and not the built-in one."
            gold = replace(gold, notices=(*gold.notices, notice))
        return replace(
            gold,
            name=dataset.name,
            split=split,
            caveat=dataset.caveat,
            families=dataset.families or gold.families,
            prompts=dataset.topics or gold.prompts,
        )
    if os.path.isdir(source):  # noqa: PTH112 (Path.is_dir raises an error for a very long name)
        files = find_splits(path)
        require_split(f"The folder {path}", split, files)
        gold = read_gold_file(files[split], sentences_beside(files[split]))
        return replace(gold, name=path.resolve().name, split=split)
    gold = read_gold_file(source, sentences_beside(path))
    return split_like_a_built_in(gold).get(split, gold)


def find_owner(task: str, ids: Collection[str]) -> tuple[str, str] | None:
    """The task's data set and split that hold most of these documents. Nothing is downloaded."""
    shared = {}
    for name in dataset_names():
        with suppress(InputError):
            dataset = open_dataset(name)
            if dataset.task == task:
                for split, held in _ids_by_split(dataset).items():
                    shared[name, split] = len(held.intersection(ids))
                train, dev = shared.get((name, "train")), shared.get((name, "dev"))
                if train and dev:
                    shared[name, CROSS_VALIDATION] = train + dev
    owner = max(shared, key=shared.__getitem__, default=None)
    return owner if owner and 2 * shared[owner] > len(ids) else None


def require_split(owner: str, split: str, splits: Collection[str]) -> None:
    if not splits:
        raise InputError(f"{owner} holds no gold. Name its files like train.jsonl and test.jsonl.")
    if split not in splits:
        raise InputError(f"{owner} has no {quote(split)} split. Choose from {listing(splits)}.")


def split_like_a_built_in(gold: Gold) -> dict[str, Gold]:
    """The splits of a file that holds all the documents of a built-in data set; else none."""
    ids = {document.id for document in gold.documents}
    for dataset in find_task(gold.task).datasets:
        if dataset.ids and ids == frozenset().union(*dataset.ids.values()):
            return {
                split: replace(
                    gold, split=split, grids=tuple(g for g in gold.grids if g.document.id in held)
                )
                for split, held in dataset.ids.items()
            }
    return {}


def _load_pooled(source: PathLike) -> Gold:
    train = load_gold(source, "train")
    if train.split is None:  # One file is taken as it is, whichever split is asked for.
        return train
    is_one_file = not splits_of(source)
    has_dev = is_one_file or "dev" in splits_of(source)
    return pooled(train, load_gold(source, "dev") if has_dev else None)


def _hides_a_built_in(name: str) -> bool:
    return name in added_names() and any(each.name == name for each in installed_datasets())


def _ids_by_split(dataset: DataSet) -> Mapping[str, frozenset[str]]:
    if dataset.ids or not is_at_hand(dataset):
        return dataset.ids
    return {
        split: frozenset(document.id for document in dataset.read(split).documents)
        for split in dataset.sizes
    }


def _is_path(source: PathLike) -> bool:
    """Tell a path from a misspelt name. A path that leads nowhere gets the reader's message."""
    if not isinstance(source, str) or source == STANDARD_INPUT:
        return True
    return any(mark in source for mark in "./\\") or os.path.lexists(source)
