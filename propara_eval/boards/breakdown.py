"""A breakdown as tables, as records and as a chart."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ..core.errors import InputError
from ..render.latex import to_latex
from ..render.records import Record, records_to_csv
from ..render.table import PLOT_FORMATS, Cell, Figure, Table, count
from ..scoring.breakdown import Breakdown, Rate, Slice, break_down
from ..scoring.explanation import explain_scores
from ..scoring.scores import rounded, rounded_bounds
from .board import Board
from .comparison import UNANSWERED_HEADING, letter

FORMATS = ("csv", "latex", *PLOT_FORMATS)
_NOTE = (
    "n is the number of cases, or of documents for a headline score. Brackets hold 95% intervals, "
    "with no correction for their number."
)


class Chart(NamedTuple):
    svg: bytes
    # What it shows, such as "accuracy by depth".
    subject: str


def breakdown_of(board: Board) -> Breakdown:
    """For the rows of a comparison, and the pairs that it tests."""
    explained = [
        [seed.with_unanswered(explain_scores(seed.scores)) for seed in system.seeds]
        for system in board.systems
    ]
    scores = [system.scores for system in board.systems]
    resampler = board.resampling.of(board.golds[0])
    return break_down(explained, scores, board.pairs, resampler, board.same_seeds(0))


def as_file(
    breakdown: Breakdown,
    format: str,
    names: Sequence[str],
    notes: Sequence[str],
    signatures: Sequence[str],
) -> str | bytes:
    """In one of `FORMATS`. The file stands alone, so it has the systems' names and signatures."""
    if not breakdown.rates:
        raise InputError("These predictions and their gold hold no event to break down.")
    if format in PLOT_FORMATS:
        return chart(breakdown, names, format, " ".join([*notes, *signatures]))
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
    """One for each slice and system. A difference is `system` minus the system in `less`."""
    records: list[Record] = []
    has_unanswered = _has_unanswered(breakdown)
    for key, rates in breakdown.rates.items():
        rated = [(name, "", rate) for name, rate in zip(names, rates, strict=True)]
        rated += [(names[a], names[b], gap) for (a, b), gap in breakdown.differences[key].items()]
        for name, other, rate in rated:
            cases = int(rate.cases) if rate.cases.is_integer() else rounded(rate.cases)
            low, high = rounded_bounds(rate.interval) or (None, None)
            record: Record = {**key._asdict(), "system": name, "less": other, "cases": cases}
            record |= {"rate": rounded(rate.value), "low": low, "high": high}
            if has_unanswered:
                record["unanswered"] = rounded(rate.unanswered)
            records.append(record)
    return records


def system_table(breakdown: Breakdown) -> list[Table]:
    """For one system: a row for each group of cases, and a column for each measure."""
    measures, has_unanswered = _measures(breakdown), _has_unanswered(breakdown)
    rows: list[list[Cell]] = []
    for by, group in dict.fromkeys((key.by, key.group) for key in breakdown.rates):
        rows.append([by, group])
        for measure in measures:
            (rate,) = breakdown.rates.get(Slice(by, group, measure), [Rate(0, None, None)])
            rows[-1] += _cells(rate, has_unanswered)
    columns = _headings(measures, has_unanswered)
    return [Table("Where it fails", columns, rows, [_NOTE], digits=1)] if rows else []


def comparing_tables(breakdown: Breakdown) -> list[Table]:
    """A table for each measure, with the systems and their differences side by side."""
    tables, has_unanswered = [], _has_unanswered(breakdown)
    for measure in _measures(breakdown):
        keys = [key for key in breakdown.rates if key.measure == measure]
        rows: list[list[Cell]] = []
        for key in keys:
            rows.append([key.by, key.group])
            for rate in breakdown.rates[key]:
                rows[-1] += _cells(rate, has_unanswered)
            for gap in breakdown.differences[key].values():
                rows[-1].append(Figure(gap.value, gap.interval, is_difference=True))
        systems = range(len(breakdown.rates[keys[0]]))
        columns = _headings(list(map(letter, systems)), has_unanswered)
        columns += [f"{letter(a)} - {letter(b)}" for a, b in breakdown.differences[keys[0]]]
        tables.append(Table(measure[0].upper() + measure[1:], columns, rows, [_NOTE], digits=1))
    return tables


def breakdown_records(breakdown: Breakdown, names: Sequence[str]) -> list[dict[str, Any]]:
    records = []
    for key, rates in breakdown.rates.items():
        systems = [
            {"system": name, "cases": rate.cases, **_fields("rate", rate)} | _unanswered_field(rate)
            for name, rate in zip(names, rates, strict=True)
        ]
        pairs = [
            {"a": names[a], "b": names[b], **_fields("difference", gap)}
            for (a, b), gap in breakdown.differences[key].items()
        ]
        records.append(key._asdict() | {"systems": systems, "pairs": pairs})
    return records


def _measures(breakdown: Breakdown) -> list[str]:
    return list(dict.fromkeys(key.measure for key in breakdown.rates))


def _has_unanswered(breakdown: Breakdown) -> bool:
    return any(rate.unanswered for rates in breakdown.rates.values() for rate in rates)


def _headings(names: Sequence[str], has_unanswered: bool) -> list[str]:
    further = [UNANSWERED_HEADING] if has_unanswered else []
    return ["by", "group", *(heading for name in names for heading in ("n", name, *further))]


def _cells(rate: Rate, has_unanswered: bool) -> list[Cell]:
    further = [Figure(rate.unanswered)] if has_unanswered else []
    return [count(rate.cases), Figure(rate.value, rate.interval), *further]


def _unanswered_field(rate: Rate) -> dict[str, float | None]:
    return {} if rate.unanswered is None else {"unanswered": rounded(rate.unanswered)}


def _fields(key: str, rate: Rate) -> dict[str, Any]:
    return {key: rounded(rate.value), "ci": rounded_bounds(rate.interval)}


def first_chart(
    breakdown: Breakdown, by: str, names: Sequence[str], signature: str
) -> Chart | None:
    """The first measure of this dimension, if the breakdown has that.

    Its description holds every rate, by which `leaderboard --check` compares it.
    """
    measure = next((key.measure for key in breakdown.rates if key.by == by), None)
    if measure is None:
        return None
    shown = breakdown.by([by], [measure])
    by_group = (
        f"{key.group}: {', '.join(Figure(rate.value).number(1) for rate in rates)}."
        for key, rates in shown.rates.items()
    )
    return Chart(chart(shown, names, "svg", " ".join([*by_group, signature])), f"{measure} by {by}")


def chart(breakdown: Breakdown, names: Sequence[str], format: str, description: str) -> bytes:
    """A panel for each dimension and measure, with every system."""
    from ..render.plot import Panel, draw_panels

    rates_by_panel: dict[tuple[str, str], dict[str, list[Rate]]] = {}
    for key, rates in breakdown.rates.items():
        rates_by_panel.setdefault((key.by, key.measure), {})[key.group] = rates
    panels = []
    for (by, measure), by_group in rates_by_panel.items():
        by_system = list(zip(*by_group.values(), strict=True))
        panels.append(Panel(measure, by, list(by_group), by_system))
    return draw_panels(panels, names, format, description)
