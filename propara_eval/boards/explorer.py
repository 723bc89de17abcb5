"""The data behind the page's document-by-document view: each system's grids beside the gold."""

import base64
import gzip
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from ..core.gold import Gold
from ..core.mistakes import Explanation, Mismatch
from ..data.task import find_task
from ..render.sharing import without_paths
from ..scoring.explanation import explain_grids, explainer_of
from ..scoring.scores import signature_of
from ..systems.names import distinct_labels
from ..systems.system import System, by_gold


class Packed(NamedTuple):
    label: str
    # JSON, compressed and in base64. That keeps the page small, and no text can become markup.
    data: str


def pack(gold: Gold, systems: Iterable[tuple[str, Sequence[Explanation]]]) -> Packed:
    """Each system is a name, and the explanations of its documents."""
    documents, stored = {}, []
    for name, explanations in systems:
        documents = {each.document.id: _gold_side(each) for each in explanations}
        stored.append(
            {"name": without_paths(name), "documents": list(map(_predicted_side, explanations))}
        )
    explainer = explainer_of(gold)
    whole = {
        "legend": explainer.legend,
        "kinds": explainer.kinds,
        "notes": [*filter(None, [gold.caveat]), without_paths(signature_of(gold))],
        "documents": list(documents.values()),
        "systems": stored,
    }
    text = json.dumps(whole, separators=(",", ":"))
    return Packed(
        without_paths(gold.label), base64.b64encode(gzip.compress(text.encode(), mtime=0)).decode()
    )


def pack_entries(entries: Sequence[System]) -> Iterator[Packed]:
    """Show each entry's first seed. Skip entries whose entities differ from the gold's."""
    for group in by_gold(entries):
        shown = [entry for entry in group if entry.scores[0].predictions.has_gold_entities]
        if shown and find_task(shown[0].gold.task).explainer_of(shown[0].gold):
            gold, headline = shown[0].gold, shown[0].scores[0].families[0].headline
            shown.sort(key=lambda entry: entry.scores[0].get(headline) or 0, reverse=True)
            grids = (entry.scores[0].predictions.grids for entry in shown)
            explained = (explain_grids(gold, each) for each in grids)
            yield pack(gold, zip(first_seed_labels(shown), explained, strict=True))


def first_seed_labels(entries: Sequence[System]) -> list[str]:
    return [
        f"{label}, seed {entry.records[0].seed}" if len(entry.seeds) > 1 else label
        for label, entry in zip(distinct_labels(entries), entries, strict=True)
    ]


def _gold_side(explanation: Explanation) -> dict[str, Any]:
    return {
        "id": explanation.document.id,
        "opening": next(iter(explanation.document.sentences), ""),
        "steps": list(filter(None, explanation.rows)),
        "entities": [track.name for track in explanation.tracks],
        "cells": [list(map(_lines, track.gold)) for track in explanation.tracks],
    }


def _predicted_side(explanation: Explanation) -> dict[str, Any]:
    return {
        "id": explanation.document.id,
        "f1": f"{explanation.f1:.1f}",
        "cells": [list(map(_lines, track.predicted)) for track in explanation.tracks],
        "mistakes": explanation.mistakes,
        "lost": [(*words, f"{credit:.2f}") for *words, credit in explanation.tuples],
    }


def _lines(cell: Sequence[str]) -> list[tuple[str, bool]]:
    return [(line, isinstance(line, Mismatch)) for line in cell]
