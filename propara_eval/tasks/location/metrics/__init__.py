"""ProPara's metrics. The official scripts' quirks are part of the metrics."""

from propara_eval.core.gold import Gold, InMemory

from ..grids import ABSENT, UNKNOWN


def no_change(gold: Gold) -> InMemory:
    return {d.id: [[UNKNOWN] * (d.steps + 1) for _ in d.entities] for d in gold.documents}


def all_created(gold: Gold) -> InMemory:
    """On ProPara train, its document F1 is above that of destroying all, or changing nothing."""
    return {d.id: [[ABSENT] + [UNKNOWN] * d.steps for _ in d.entities] for d in gold.documents}


def gold_grid(gold: Gold) -> InMemory:
    return gold.grids
