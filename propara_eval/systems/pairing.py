"""Setting systems on different golds side by side, on the documents and seeds that both have."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..core.errors import InputError, counted, listing
from ..core.gold import Gold
from ..data.subsets import shared_ids
from .key import Label
from .system import Seed, System, golds_of


def paired(systems: Sequence[System]) -> list[System]:
    """Each system on its own gold, but only on the documents that all the golds have."""
    golds = golds_of(systems)
    if len(golds) == 1:
        return list(systems)
    if not (ids := shared_ids(golds)):
        raise InputError(
            "These systems are for different documents or metrics: "
            f"{listing(gold.label for gold in golds)}. "
            "Compare those of one data set, or name it with --gold and --split."
        )
    parts = dict(zip((gold.key for gold in golds), _parts_with(ids, golds), strict=True))
    opening = (
        f"Each system is scored on its own gold, and {counted(len(ids), 'document')} are paired."
    )
    notice = " ".join([opening, *unpaired_documents(golds)])
    on_parts = []
    for system in systems:
        label = Label(system.label).plus(f"on {system.gold.label}")
        seeds, notices = common_seeds(system, systems), [*system.notices, notice]
        if len(seeds) < len(system.seeds):
            count = counted(len(seeds), "seed")
            notices.append(f"{label} has only the {count} that it has on the other data too.")
        relabelled = replace(
            system, seeds=seeds, notices=notices, label_among_others=label, shows_training=False
        )
        on_parts.append(relabelled.on(parts[system.gold.key]))
    return on_parts


def unpaired_documents(golds: Sequence[Gold]) -> Iterator[str]:
    """For each gold, a sentence on its documents that another gold lacks."""
    ids = shared_ids(golds)
    for gold in golds:
        if unpaired := [document.id for document in gold.documents if document.id not in ids]:
            yield f"Left unpaired in {gold.label}: {listing(unpaired, len(unpaired))}."


def common_seeds(system: System, others: Sequence[System]) -> list[Seed]:
    """Its seeds, without those that the same system lacks on another gold.

    A seed on one side only would add its own luck to the difference between the golds.
    """
    seeds = list(system.seeds)
    for other in others:
        if other.gold.key != system.gold.key:
            theirs = [seed.seed_identity for seed in other.seeds]
            # If they have no seed in common, it is another system.
            seeds = [seed for seed in seeds if seed.seed_identity in theirs] or seeds
    if len(system.records) == len(system.seeds):  # Seeds are paired in order.
        seeds.sort(key=lambda seed: str(seed.seed_identity))
    return seeds


def _parts_with(ids: set[str], golds: Sequence[Gold]) -> list[Gold]:
    """Each gold, cut to the documents with these ids.

    Intervals resample whole topics. All parts must be resampled alike, so each gets the topics of
    the part that has the fewest.
    """
    parts = [gold if len(gold.grids) == len(ids) else gold.select(ids, "paired") for gold in golds]
    coarsest = min(parts, key=lambda gold: (len(set(gold.groups.values())), gold.label))
    return [
        part if part.prompts == coarsest.prompts else replace(part, prompts=coarsest.prompts)
        for part in parts
    ]
