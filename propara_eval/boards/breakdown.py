"""A breakdown as tables and records, and as a file for a paper."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..core.errors import InputError
from ..render.latex import to_latex
from ..render.records import Record, records_to_csv
from ..render.table import Cell, Figure, Table, count
from ..scoring.breakdown import Breakdown, Rate, Slice, break_down
from ..scoring.explanation import explain_scores
from ..scoring.scores import JSON_DIGITS, rounded
from .board import Board
from .chart import to_chart
from .comparison import letter

FORMATS = ("csv", "latex", "svg")
_NOTE = "n is the number of cases. Brackets hold 95% intervals, which no correction has widened."


def breakdown_of(board: Board) -> Breakdown:
    """For the rows of a comparison, and the pairs that it tests."""
    explained = [list(map(explain_scores, system.scores)) for system in board.systems]
    resampler = board.resampling.of(board.golds[0])
    return break_down(explained, board.pairs, resampler, board.same_seeds(0))


def as_file(
    breakdown: Breakdown,
    format: str,
    names: Sequence[str],
    notes: Sequence[str],
    signatures: Sequence[str],
) -> str:
    """As csv, latex or svg. It stands alone, so it has the systems' names and the signatures."""
    if not breakdown.rates:
        raise InputError("These predictions and their gold hold no event to break down.")
    if format == "svg":
        return to_chart(breakdown, names, [*notes, *signatures])
    if format == "csv":
        about = {"notes": " ".join(notes), "signature": " and ".join(signatures)}
        return records_to_csv([record | about for record in _flat_records(breakdown, names)])
    if len(names) == 1:
        tables = [replace(t, title=f"Results of {names[0]}") for t in system_table(breakdown)]
    else:
        tables = comparing_tables(breakdown)
        notes = ["; ".join(f"{letter(i)}: {name}" for i, name in enumerate(names)) + ".", *notes]
    titled = [
        replace(
            table,
            title=f"{table.title} by kind of case",
            notes=[*notes, *table.notes],
            signatures=signatures,
        )
        for table in tables
    ]
    return to_latex(titled, {})


def _flat_records(breakdown: Breakdown, names: Sequence[str]) -> list[Record]:
    """One for each slice and system. In those of a difference, `less` names the second system."""
    records: list[Record] = []
    for key, rates in breakdown.rates.items():
        rated = [(name, "", rate) for name, rate in zip(names, rates, strict=True)]
        rated += [(names[a], names[b], gap) for (a, b), gap in breakdown.differences[key].items()]
        for name, other, (cases, value, interval) in rated:
            cases = int(cases) if cases.is_integer() else round(cases, JSON_DIGITS)
            low, high = rounded(interval) or (None, None)
            record: Record = {**key._asdict(), "system": name, "less": other, "cases": cases}
            record |= {"rate": value and round(value, JSON_DIGITS), "low": low, "high": high}
            records.append(record)
    return records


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
