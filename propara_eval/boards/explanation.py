"""Explanations as tables and records."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from ..core.mistakes import Explanation
from ..render.table import Cell, Figure, Table, count
from ..scoring.explanation import explain_predictions
from ..systems.system import System, notices_about

_Column = tuple[str, Sequence[str]]
_GAP = 2


def explain_system(system: System) -> tuple[list[list[Explanation]], list[str]]:
    """Each seed's explanations, and all that the user should be told."""
    has_seeds = len(system.seeds) > 1
    # Seeds are scored too, which refuses one that is given twice.
    by_seed, notices = [], notices_about([system], of_files=has_seeds)
    for seed, label in zip(system.seeds, system.seed_labels, strict=True):
        found, own = explain_predictions(
            seed.predictions, seed.gold, allow_missing=seed.allow_missing
        )
        by_seed.append([each._replace(seed=label) for each in found] if has_seeds else found)
        notices += own
    if has_seeds:
        notices.append(f"Errors are added up over {len(by_seed)} seeds, and rates are their means.")
    return by_seed, list(dict.fromkeys(filter(None, [*notices, system.gold.caveat])))


def summary_tables(
    explanations: Sequence[Explanation], kinds: Mapping[str, str], worst: int | None
) -> list[Table]:
    """Count the mistakes by kind and by document. `kinds` maps each kind to its meaning."""
    totals = _count_kinds(explanations, kinds)
    by_kind: list[list[Cell]] = [[kind, count(n), kinds[kind]] for kind, n in totals.most_common()]
    by_document: list[list[Cell]] = []
    for explanation in explanations[:worst]:
        counts = _count_kinds([explanation], kinds).values()
        by_document.append([explanation.heading, Figure(explanation.f1), *map(count, counts)])
    return [
        Table("Kinds of error", ["kind", "count", "meaning"], by_kind),
        Table("Worst documents first", ["document", "F1", *totals], by_document, digits=1),
    ]


def document_tables(explanation: Explanation, width: int | None = None) -> list[Table]:
    """The sentences beside both grids, in tables of this many characters; then the lost tuples."""
    title = f"{explanation.heading}: F1 {explanation.f1:.1f}. "
    title += "Where the grids differ: gold ≠ predicted"
    tables: list[Table] = []
    for shown in _side_by_side(explanation, width):
        rows = list(zip(explanation.rows, *(cells for _, cells in shown), strict=True))
        tables.append(Table("" if tables else title, ["step", *(name for name, _ in shown)], rows))
    lost: list[list[Cell]] = [
        [verdict, question, value, Figure(credit)]
        for verdict, question, value, credit in explanation.tuples
    ]
    if lost:
        tables.append(Table("", ["tuple", "question", "what", "credit"], lost))
    return tables


def _side_by_side(explanation: Explanation, width: int | None) -> list[Sequence[_Column]]:
    """Put as many columns in each table as fit beside the sentences, which may take two fifths."""
    if width is None:
        return [explanation.columns]
    room = width - min(max(map(len, explanation.rows), default=0), 2 * width // 5)
    tables: list[list[_Column]] = [[]]
    used = 0
    for name, cells in explanation.columns:
        needed = max(map(len, [name, *cells])) + _GAP
        if tables[-1] and used + needed > room:
            tables.append([])
            used = 0
        tables[-1].append((name, cells))
        used += needed
    return list(tables)


def explanation_record(
    explanations: Sequence[Explanation], kinds: Mapping[str, str]
) -> dict[str, Any]:
    documents = [
        {
            "id": explanation.document.id,
            **({"seed": explanation.seed} if explanation.seed else {}),
            "f1": round(explanation.f1, 4),
            "errors": [mistake._asdict() for mistake in explanation.mistakes],
            "tuples": [
                lost._asdict() | {"credit": round(lost.credit, 4)} for lost in explanation.tuples
            ],
        }
        for explanation in explanations
    ]
    return {"kinds": _count_kinds(explanations, kinds), "documents": documents}


def _count_kinds(explanations: Sequence[Explanation], kinds: Mapping[str, str]) -> Counter[str]:
    totals = Counter(dict.fromkeys(kinds, 0))
    totals.update(mistake.kind for explanation in explanations for mistake in explanation.mistakes)
    return totals
