"""What a model may be trained on: train and dev, and no document of any test split."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ..core.console import notify
from ..core.documents import Document
from ..core.errors import InputError, counted
from ..core.gold import Gold
from .catalog import dataset_names, is_at_hand, load_corpus, open_dataset, splits_of
from .generated_ids import generated_split
from .gold_files import split_named_by
from .subsets import originals_of

_LEARNABLE = ("train", "dev")
_WHY = "A model that learns from a test split can no longer be scored on it."


def learnable_splits(source: str, split: str | None = None) -> list[str]:
    """The one that is named, or else all that the source has. Any other is refused."""
    if split not in (None, *_LEARNABLE):
        raise InputError(f"Only train and dev can be learnt from. {_WHY} Choose one of those.")
    if not (held := splits_of(source)):
        # A single file has a split only if it holds a whole data set, or by its name.
        is_whole = load_corpus(source, "train").split is not None
        held = _LEARNABLE if is_whole else [split_named_by(Path(Path(source).name)) or "test"]
    splits = [each for each in _LEARNABLE if each in held and split in (None, each)]
    if not splits:
        raise InputError(
            f"{source} has no {split or 'train or dev'} split. {_WHY} If it is for training, "
            "name its file like train.jsonl."
        )
    return splits


def without_test_documents(gold: Gold, source: str) -> Gold:
    """A file's name may mislead, so documents are recognised by their text and by their ids."""
    repeats = originals_of(gold.documents, _test_documents(gold.task, source))
    kept = {
        document.id
        for document, originals in zip(gold.documents, repeats, strict=True)
        if not originals and generated_split(document.id) != "test"
    }
    left_out = len(gold.grids) - len(kept)
    if left_out > len(kept):
        raise InputError(
            f"Most documents of {gold.label} are in a test split. {_WHY} Give a train split."
        )
    if left_out:
        notify(f"Left out {counted(left_out, 'document')} of {gold.label} that a test split has.")
    return gold.select(kept, "learnable")


def _test_documents(task: str, source: str) -> Iterator[Document]:
    """The source's own, and those of every data set that can be read without a download."""
    if "test" in splits_of(source):
        yield from load_corpus(source, "test").documents
    for name in dataset_names():
        with suppress(InputError):
            dataset = open_dataset(name)
            if dataset.task == task and "test" in dataset.sizes and is_at_hand(dataset):
                yield from dataset.read("test").documents
