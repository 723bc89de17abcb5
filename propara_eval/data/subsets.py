"""Parts of a data set: its folds, and the documents that it repeats or shares with another."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

from ..core.documents import Document, Grid, bare_sentences
from ..core.errors import InputError, listing
from ..core.gold import CROSS_VALIDATION, Gold
from .generated_ids import generated_split
from .installed import find_task

FOLDS = 5
# Early stopping gets one of this many parts of the training folds.
_PARTS_OF_TRAINING = 10
# A document repeats another that has this much of its text, sentence for sentence.
# An edited copy does. ProPara's own splits have paragraphs that share 64%.
_SHARE = 0.75


class Fold(NamedTuple):
    train: Gold
    dev: Gold
    test: Gold


def pooled(train: Gold, dev: Gold | None) -> Gold:
    """The split `cv`. The annotators' events are left out, since train has none."""
    dev_grids = dev.grids if dev else ()
    shared = {d.id for d in train.documents} & {grid.document.id for grid in dev_grids}
    if shared:
        raise InputError(
            f"Train and dev of {train.name} both have the ids {listing(sorted(shared))}. "
            "Give each document its own id, so that the two can be joined."
        )
    grids, topics = train.grids + dev_grids, {**train.prompts, **(dev.prompts if dev else {})}
    return replace(train, split=CROSS_VALIDATION, grids=grids, prompts=topics, annotations=None)


def folds_of(gold: Gold, count: int = FOLDS) -> list[Fold]:
    """They depend only on the documents and their topics, so they are the same for everyone."""
    groups = _inseparable(gold)
    # Each fold needs a group to test on, and two others to train and to stop on.
    if len(groups) < count + 2:
        unit = "topics" if gold.prompts else "documents"
        raise InputError(
            f"{gold.label} has {len(groups)} {unit}, which is too few for {count} folds. "
            "Use fewer folds, or more data."
        )

    def part(keys: list[str], split: str, number: int) -> Gold:
        ids = {id for key in keys for id in groups[key]}
        return replace(gold.select(ids, f"fold:{number}/{count}"), split=split)

    folds = []
    for number, held_out in enumerate(_deal(groups, count), 1):
        others = {key: groups[key] for key in groups.keys() - held_out}
        # The last part has the smallest groups, which suits a small data set.
        stopping = [keys for keys in _deal(others, _PARTS_OF_TRAINING) if keys][-1]
        training = list(others.keys() - stopping)
        parts = {"train": training, "dev": stopping, "test": held_out}
        folds.append(Fold(*(part(keys, split, number) for split, keys in parts.items())))
    return folds


def _inseparable(gold: Gold) -> dict[str, list[str]]:
    """The ids in groups: those of one topic, joined with any whose text they repeat."""
    documents, keys = gold.documents, list(gold.groups.values())
    for index, originals in enumerate(originals_of(documents, documents)):
        joined = {keys[each] for each in (index, *originals)}
        if len(joined) > 1:
            keys = [min(joined) if key in joined else key for key in keys]
    groups = defaultdict(list)
    for document, key in zip(documents, keys, strict=True):
        groups[key].append(document.id)
    return groups


def _deal(groups: Mapping[str, list[str]], count: int) -> list[list[str]]:
    """Cut the groups' keys into parts with about equally many documents."""

    def largest_first(key: str) -> tuple[int, bytes]:
        # A hash mixes groups of one size, and does so alike on every machine.
        return -len(groups[key]), hashlib.sha256(key.encode()).digest()

    parts: list[list[str]] = [[] for _ in range(count)]
    sizes = [0] * count
    for key in sorted(groups, key=largest_first):
        smallest = sizes.index(min(sizes))
        parts[smallest].append(key)
        sizes[smallest] += len(groups[key])
    return parts


def originals_of(documents: Iterable[Document], among: Iterable[Document]) -> Iterator[set[int]]:
    """For each document, the indexes of those that it repeats."""
    holders: dict[str | int, set[int]] = defaultdict(set)
    for index, document in enumerate(among):
        sentences = bare_sentences(document)
        # Generated sentences recur by chance, so one is shared only if all before it are too.
        keys = _prefix_hashes(sentences) if generated_split(document.id) else sentences
        for key in filter(None, [*keys, "".join(sentences)]):
            holders[key].add(index)
    for sentences in map(bare_sentences, documents):
        shared: Counter[int] = Counter()
        for sentence, prefix in zip(sentences, _prefix_hashes(sentences), strict=True):
            shared.update(dict.fromkeys(holders[sentence] | holders[prefix], len(sentence)))
        # The same text may have been cut into other steps.
        whole = "".join(sentences)
        most = {index for index, length in shared.items() if length > _SHARE * len(whole)}
        yield most.union(holders[whole])


def _prefix_hashes(sentences: Sequence[str]) -> list[int]:
    return list(accumulate(sentences, lambda before, text: hash((before, text)), initial=0))[1:]


def shared_ids(golds: Sequence[Gold]) -> set[str]:
    """The ids of the documents that all the golds have, whether edited or not."""
    first, *others = golds
    shared = {document.id: document for document in first.documents}
    is_same = find_task(first.task).is_same_document
    for gold in others:
        if gold.benchmark != first.benchmark:
            return set()
        shared = {d.id: d for d in gold.documents if d.id in shared and is_same(d, shared[d.id])}
    return set(shared)


def shared_slice(gold: Gold, other: Gold, *, identical: bool) -> Gold:
    """The documents that both have, where one set of predictions can answer both.

    They must have the same entities and number of steps; for `identical`, text and labels too.
    """
    task = find_task(gold.task)

    def outline(grid: Grid) -> object:
        text = grid.document.sentences if identical else grid.document.steps
        return text, task.outline(grid, identical)

    ours, theirs = ({grid.document.id: grid for grid in each.grids} for each in (gold, other))
    # Only the other's documents matter here, and not its metrics.
    in_both = shared_ids([gold, replace(other, families=gold.families)])
    ids = {id for id in in_both if outline(ours[id]) == outline(theirs[id])}
    if not ids:
        raise InputError(
            f"{gold.label} and {other.label} share no document. Choose another data set."
        )
    shared = gold.select(ids, f"{'identical' if identical else 'shared'}-with:{other.name}")
    notice = f"Scoring the {len(ids)} of {len(gold.grids)} documents shared with {other.name}."
    return replace(shared, notices=(*gold.notices, notice))
