"""One system's scores as tables."""

from collections import ChainMap
from collections.abc import Iterator
from dataclasses import replace

from ..core.metrics import Family, Panel
from ..data.installed import all_tasks
from ..render.table import Cell, Figure, Table, count
from ..scoring.scores import Scores


def all_families() -> list[Family]:
    return [family for task in all_tasks() for family in task.families]


def heading_of(metric: str) -> str:
    """A column's heading, made of the labels of the parts that follow the family's name."""
    parts = metric.split(".")
    families = all_families()
    # The columns of a paper's table have no family prefix, so they use every family's labels.
    families = [family for family in families if family.name == parts[0]] or families
    # Where two label a part differently, the first wins, so that a new task changes no heading.
    labels = ChainMap(*(dict(family.labels) for family in families))
    return " ".join(labels.get(part, part) for part in parts[1:] or parts)


def score_tables(scores: Scores, digits: int = 2) -> list[Table]:
    by_heading: dict[str, Table] = {}
    for panel, table in panel_tables(scores):
        earlier = by_heading.get(panel.heading)
        by_heading[panel.heading] = _side_by_side(earlier, table) if earlier else table
    tables = list(by_heading.values())
    notes = ["Brackets hold 95% confidence intervals."] if any(scores.intervals.values()) else []
    if scores.gold.caveat:
        notes.append(scores.gold.caveat)
    if scores.unanswered is not None:
        notes.append(f"Unanswered: {scores.unanswered:.{digits}f}%.")
    notes += [*scores.warnings, scores.signature]
    tables[-1] = replace(tables[-1], notes=[*tables[-1].notes, *notes])
    return [replace(table, digits=digits) for table in tables]


def panel_tables(scores: Scores) -> Iterator[tuple[Panel, Table]]:
    for family in scores.families:
        for panel in family.panels:
            metrics = [[_metric(family, panel, r, c) for c in panel.columns] for r in panel.rows]
            top_left_metric = metrics[0][0]
            if top_left_metric not in scores:
                continue
            rows: list[list[Cell]] = [
                [label, *(_figure(scores, metric) for metric in row)]
                for label, row in zip(panel.rows.values(), metrics, strict=True)
                if any(metric in scores for metric in row)
            ]
            notes = []
            explained = scores.get(f"{family.name}.{panel.explains}") if panel.explains else None
            if explained is not None:
                notes = [f"{family.meanings[panel.explains]} Here it is {explained:.1f}."]
            yield panel, Table("", [panel.heading, *panel.columns.values()], rows, notes)


def _metric(family: Family, panel: Panel, row: str, column: str) -> str:
    return f"{family.name}.{panel.separator.join(filter(None, (row, column)))}"


def _figure(scores: Scores, metric: str) -> Figure:
    value = scores.attempted(metric)
    return count(value) if isinstance(value, int) else Figure(value, scores.intervals.get(metric))


def _side_by_side(left: Table, right: Table) -> Table:
    rows = [[*first, *second[1:]] for first, second in zip(left.rows, right.rows, strict=True)]
    return Table("", [*left.columns, *right.columns[1:]], rows, [*left.notes, *right.notes])
