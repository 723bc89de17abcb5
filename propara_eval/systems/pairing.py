"""Pairing systems that were tested on different golds, by the documents that those share."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..core.documents import Document
from ..core.errors import InputError, counted, listing
from ..core.gold import Gold
from .system import System, benchmark_of, golds_of


def shared_ids(golds: Sequence[Gold]) -> set[str]:
    """Of the documents that all have. There are none if the golds are of different benchmarks."""
    first, *others = golds
    shared = {document.id: document for document in first.documents}
    for gold in others:
        documents = gold.documents if benchmark_of(gold) == benchmark_of(first) else ()
        shared = {d.id: d for d in documents if d.id in shared and _is_edition(d, shared[d.id])}
    return set(shared)


def paired(systems: Sequence[System]) -> list[System]:
    """Each on its own gold, but only on the documents that all of those golds have."""
    golds = golds_of(systems)
    if len(golds) == 1:
        return list(systems)
    if not (ids := shared_ids(golds)):
        raise InputError(
            f"These systems are for different documents or metrics: "
            f"{listing(gold.label for gold in golds)}. "
            "Compare those of one data set, or name it with --gold and --split."
        )
    notice = " ".join(
        [f"Each system is scored on its own gold, and {counted(len(ids), 'document')} are paired.",
         *unpaired(golds)]
    )  # fmt: skip
    parts = {id(g): g if len(g.grids) == len(ids) else g.select(ids, "paired") for g in golds}
    # All are resampled alike, by the largest groups that any of them knows.
    coarsest = min(parts.values(), key=lambda gold: (len(set(gold.groups.values())), gold.label))
    for key, part in parts.items():
        if part.prompts != coarsest.prompts:
            parts[key] = replace(part, prompts=coarsest.prompts)
    return [
        replace(
            system.on(parts[id(system.gold)]),
            label=f"{system.label}, on {system.gold.label}",
            notices=[*system.notices, notice],
        )
        for system in systems
    ]


def unpaired(golds: Sequence[Gold]) -> Iterator[str]:
    """For each gold, a sentence on its documents that another lacks."""
    ids = shared_ids(golds)
    for gold in golds:
        if own := [document.id for document in gold.documents if document.id not in ids]:
            yield f"Left unpaired in {gold.label}: {listing(own, len(own))}."


def _is_edition(first: Document, second: Document) -> bool:
    """Unrelated corpora may number their documents alike. An edited text keeps most words."""
    ours, theirs = (set(" ".join(each.sentences).casefold().split()) for each in (first, second))
    return 2 * len(ours & theirs) >= min(len(ours), len(theirs))
