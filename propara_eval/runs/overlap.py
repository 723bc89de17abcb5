"""How many of the tested documents a system has learnt from."""

from collections.abc import Iterable

from ..core.errors import InputError
from ..core.gold import CROSS_VALIDATION, Gold
from ..data.catalog import load_gold, splits_of
from ..data.subsets import FOLDS, folds_of, originals_of
from .record import PRETRAIN_HASH, RunRecord


def count_overlap(tested: Gold, learnt_from: Iterable[Gold]) -> int:
    seen = (document for gold in learnt_from for document in gold.documents)
    return sum(map(bool, originals_of(tested.documents, seen)))


def overlap_of_run(record: RunRecord, train: str, tested: Gold) -> int | None:
    """With all that the run learnt from. `train` is where its training data is now."""
    folds = record.provenance.get("folds", FOLDS)
    counts = [overlap_with(train, tested, record.train_hash, folds)]
    if record.pretrained_on:
        counts.append(_overlap_with_pretraining(record, tested))
    if found := [count for count in counts if count]:
        return max(found)
    return None if None in counts else 0


def _overlap_with_pretraining(record: RunRecord, tested: Gold) -> int | None:
    try:
        earlier = load_gold(record.pretrained_on, "train")
    except InputError:
        return None
    overlap = count_overlap(tested, [earlier])
    return overlap if overlap or record.provenance.get(PRETRAIN_HASH) == earlier.data_hash else None


def overlap_with(
    source: str, tested: Gold, train_hash: str | None = None, folds: int = FOLDS
) -> int | None:
    """With a data set's train and dev splits. None if it is gone, or no longer has that hash."""
    try:
        if tested.split == CROSS_VALIDATION:
            whole = load_gold(source, CROSS_VALIDATION)
            if set(tested.grids) <= set(whole.grids):
                return _overlap_between_folds(whole, tested, folds)
        learnt_from = [load_gold(source, "train")]
        # Stopping early on dev is learning from it too, unless dev is what is being tested.
        if tested.split != "dev" and "dev" in splits_of(source):
            learnt_from.append(load_gold(source, "dev"))
    except InputError:
        return None
    overlap = count_overlap(tested, learnt_from)
    return overlap if overlap or train_hash in (None, learnt_from[0].data_hash) else None


def _overlap_between_folds(whole: Gold, tested: Gold, folds: int) -> int:
    """Each document was predicted by the model of the fold that holds it out."""
    ids = {document.id for document in tested.documents}
    return sum(
        count_overlap(fold.test.select(ids, "tested"), [fold.train, fold.dev])
        for fold in folds_of(whole, folds)
    )
