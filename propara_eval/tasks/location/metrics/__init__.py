"""ProPara's metrics. The official scripts' quirks are part of the metrics."""

from propara_eval.core.gold import Gold, InMemory

from ..grids import UNKNOWN


def no_change(gold: Gold) -> InMemory:
    return {d.id: [[UNKNOWN] * (d.steps + 1) for _ in d.entities] for d in gold.documents}


def gold_grid(gold: Gold) -> InMemory:
    return gold.grids
