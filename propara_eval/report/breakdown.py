"""A breakdown as tables and records."""

from collections.abc import Sequence
from typing import Any

from ..breakdown import Breakdown, Rate, Slice
from ..scoring import JSON_DIGITS, rounded
from .comparison import letter
from .table import Cell, Figure, Table, count

_NOTE = "n is the number of cases. Brackets hold 95% intervals, which no correction has widened."


def system_table(breakdown: Breakdown) -> list[Table]:
    """For one system: a row for each group of cases, and a column for each measure."""
    measures = _measures(breakdown)
    rows: list[list[Cell]] = []
    for by, group in dict.fromkeys((key.by, key.group) for key in breakdown.rates):
        rows.append([by, group])
        for measure in measures:
            (rate,) = breakdown.rates.get(Slice(by, group, measure), [Rate(0, None, None)])
            rows[-1] += _cells(rate)
    columns = ["by", "group", *(heading for measure in measures for heading in ("n", measure))]
    return [Table("Where it fails", columns, rows, [_NOTE], digits=1)] if rows else []


def comparing_tables(breakdown: Breakdown) -> list[Table]:
    """A table for each measure, with the systems and their differences side by side."""
    tables = []
    for measure in _measures(breakdown):
        keys = [key for key in breakdown.rates if key.measure == measure]
        rows: list[list[Cell]] = []
        for key in keys:
            rows.append([key.by, key.group])
            for rate in breakdown.rates[key]:
                rows[-1] += _cells(rate)
            for gap in breakdown.differences[key].values():
                rows[-1].append(Figure(gap.value, gap.interval, is_difference=True))
        systems = range(len(breakdown.rates[keys[0]]))
        columns = ["by", "group", *(heading for i in systems for heading in ("n", letter(i)))]
        columns += [f"{letter(a)} - {letter(b)}" for a, b in breakdown.differences[keys[0]]]
        tables.append(Table(measure.capitalize(), columns, rows, [_NOTE], digits=1))
    return tables


def breakdown_records(breakdown: Breakdown, names: Sequence[str]) -> list[dict[str, Any]]:
    records = []
    for key, rates in breakdown.rates.items():
        systems = [
            {"system": name, "cases": rate.cases, **_fields("rate", rate)}
            for name, rate in zip(names, rates, strict=True)
        ]
        pairs = [
            {"a": names[a], "b": names[b], **_fields("difference", gap)}
            for (a, b), gap in breakdown.differences[key].items()
        ]
        records.append(key._asdict() | {"systems": systems, "pairs": pairs})
    return records


def _measures(breakdown: Breakdown) -> list[str]:
    return sorted({key.measure for key in breakdown.rates})


def _cells(rate: Rate) -> list[Cell]:
    return [count(rate.cases), Figure(rate.value, rate.interval)]


def _fields(key: str, rate: Rate) -> dict[str, Any]:
    return {key: rate.value and round(rate.value, JSON_DIGITS), "ci": rounded(rate.interval)}
