"""A breakdown as tables, as records and as a chart."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from html import escape
from itertools import cycle, pairwise
from textwrap import wrap
from typing import Any

from ..core.errors import InputError
from ..core.paths import without_paths
from ..render.latex import to_latex
from ..render.records import Record, records_to_csv
from ..render.table import Cell, Figure, Table, count, one_line
from ..scoring.breakdown import Breakdown, Rate, Slice, break_down
from ..scoring.explanation import explain_scores
from ..scoring.scores import JSON_DIGITS, rounded
from .board import Board
from .comparison import UNANSWERED_HEADING, letter

FORMATS = ("csv", "latex", "svg")
_NOTE = "n is the number of cases. Brackets hold 95% intervals, which no correction has widened."

# The chart's measurements, in pixels.
_PANEL_WIDTH, _PANEL_HEIGHT = 330, 220
_LEFT, _RIGHT, _TOP, _BOTTOM = 46, 10, 10, 44
_LINE = 16
# The Okabe-Ito colours, which colour-blind readers tell apart. Shapes do that in grey print.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_SHAPES = (
    "m-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
    "m-3.5-3.5h7v7h-7z",
    "m0-5l4.5 8h-9z",
    "m0-5l5 5-5 5-5-5z",
)
_CHART_NOTE = "Bars are 95% intervals. A hollow mark has too few cases or documents for one."
_CROSS_NOTE = "A cross is the percentage of the group's cases that the model left unanswered."

# A series' colour and shape.
_Look = tuple[str, str]


def breakdown_of(board: Board) -> Breakdown:
    """For the rows of a comparison, and the pairs that it tests."""
    explained = [
        [seed.with_unanswered(explain_scores(seed.scores)) for seed in system.seeds]
        for system in board.systems
    ]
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
        return _chart(breakdown, names, [*notes, *signatures])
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
    has_unanswered = _has_unanswered(breakdown)
    for key, rates in breakdown.rates.items():
        rated = [(name, "", rate) for name, rate in zip(names, rates, strict=True)]
        rated += [(names[a], names[b], gap) for (a, b), gap in breakdown.differences[key].items()]
        for name, other, (cases, value, interval, unanswered) in rated:
            cases = int(cases) if cases.is_integer() else round(cases, JSON_DIGITS)
            low, high = rounded(interval) or (None, None)
            record: Record = {**key._asdict(), "system": name, "less": other, "cases": cases}
            record |= {"rate": value and round(value, JSON_DIGITS), "low": low, "high": high}
            if has_unanswered:
                record["unanswered"] = unanswered and round(unanswered, JSON_DIGITS)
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
        tables.append(Table(measure.capitalize(), columns, rows, [_NOTE], digits=1))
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
    return sorted({key.measure for key in breakdown.rates})


def _has_unanswered(breakdown: Breakdown) -> bool:
    return any(rate.unanswered for rates in breakdown.rates.values() for rate in rates)


def _headings(names: Sequence[str], has_unanswered: bool) -> list[str]:
    further = [UNANSWERED_HEADING] if has_unanswered else []
    return ["by", "group", *(heading for name in names for heading in ("n", name, *further))]


def _cells(rate: Rate, has_unanswered: bool) -> list[Cell]:
    further = [Figure(rate.unanswered)] if has_unanswered else []
    return [count(rate.cases), Figure(rate.value, rate.interval), *further]


def _unanswered_field(rate: Rate) -> dict[str, float]:
    return {} if rate.unanswered is None else {"unanswered": round(rate.unanswered, JSON_DIGITS)}


def _fields(key: str, rate: Rate) -> dict[str, Any]:
    return {key: rate.value and round(rate.value, JSON_DIGITS), "ci": rounded(rate.interval)}


def _chart(breakdown: Breakdown, names: Sequence[str], notes: Sequence[str]) -> str:
    """An SVG figure: a panel for each dimension and measure, with every system."""
    names, notes = list(map(without_paths, names)), list(map(without_paths, notes))
    dimensions = list(dict.fromkeys(key.by for key in breakdown.rates))
    measures = _measures(breakdown)
    looks = [look for look, _ in zip(zip(cycle(_COLOURS), cycle(_SHAPES)), names, strict=False)]
    parts, top = [], _LINE
    for name, look in zip(names, looks, strict=True):
        parts += [
            _mark(_LEFT, top - 4, look, is_filled=True),
            _text(_LEFT + 10, top, name, "start"),
        ]
        top += _LINE
    for by in dimensions:
        for index, measure in enumerate(measures):
            parts.append(f'<g transform="translate({index * _PANEL_WIDTH} {top - _LINE // 2})">')
            parts += [*_panel(breakdown, by, measure, looks), "</g>"]
        top += _PANEL_HEIGHT
    width = _PANEL_WIDTH * len(measures)
    notes = [_CROSS_NOTE, *notes] if _has_unanswered(breakdown) else notes
    for line in (line for note in (_CHART_NOTE, *notes) for line in wrap(note, width // 5)):
        parts.append(_text(4, top + 4, line, "start", 'font-size="9" fill="#555"'))
        top += 11
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {top}" width="{width}" '
        f'height="{top}" font-family="sans-serif" font-size="12" role="img">\n'
        f'<rect width="{width}" height="{top}" fill="#fff"/>\n' + "\n".join(parts) + "\n</svg>\n"
    )


def _panel(breakdown: Breakdown, by: str, measure: str, looks: Sequence[_Look]) -> Iterator[str]:
    groups = list(dict.fromkeys(key.group for key in breakdown.rates if key.by == by))
    step = (_PANEL_WIDTH - _LEFT - _RIGHT) / len(groups)
    middles = [_LEFT + step * (index + 0.5) for index in range(len(groups))]
    for tick in range(0, 101, 25):
        yield f'<path d="M{_LEFT} {_y(tick):.1f}H{_PANEL_WIDTH - _RIGHT}" stroke="#ddd"/>'
        yield _text(_LEFT - 5, _y(tick) + 4, str(tick), "end")
    size = f'font-size="{min(12, 1.7 * step / max(map(len, groups))):.0f}"'
    for group, x in zip(groups, middles, strict=True):
        yield _text(x, _y(0) + _LINE, group, "middle", size)
    yield _text((_LEFT + _PANEL_WIDTH - _RIGHT) / 2, _y(0) + 2 * _LINE, by, "middle")
    yield _text(-_y(50), 14, measure, "middle", 'transform="rotate(-90)"')
    # The systems stand side by side, so that their bars do not hide each other.
    gap = min(10, 0.7 * step / len(looks))
    for system, look in enumerate(looks):
        shift = gap * (system - (len(looks) - 1) / 2)
        by_group = (breakdown.rates.get(Slice(by, group, measure)) for group in groups)
        points = [(x + shift, r[system]) for x, r in zip(middles, by_group, strict=True) if r]
        yield from _series(points, look, is_ordered=groups[0][0].isdigit())


def _series(
    points: Sequence[tuple[float, Rate]], look: _Look, *, is_ordered: bool
) -> Iterator[str]:
    stroke = f'stroke="{look[0]}"'
    placed = [(x, _y(rate.value), rate.interval) for x, rate in points if rate.value is not None]
    for (x, y, _), (next_x, next_y, _) in pairwise(placed if is_ordered else ()):
        yield f'<path d="M{x:.1f} {y:.1f}L{next_x:.1f} {next_y:.1f}" {stroke} opacity="0.5"/>'
    for x, y, interval in placed:
        if interval:
            low, high = map(_y, interval)
            yield f'<path d="M{x:.1f} {low:.1f}V{high:.1f}" {stroke} stroke-width="1.5"/>'
        yield _mark(x, y, look, is_filled=bool(interval))
    for x, rate in points:
        if rate.unanswered:
            yield f'<path d="M{x:.1f} {_y(rate.unanswered):.1f}m-3-3l6 6m0-6l-6 6" {stroke}/>'


def _y(rate: float) -> float:
    return _TOP + (_PANEL_HEIGHT - _TOP - _BOTTOM) * (1 - rate / 100)


def _mark(x: float, y: float, look: _Look, *, is_filled: bool) -> str:
    colour, shape = look
    fill = colour if is_filled else "#fff"
    return f'<path d="M{x:.1f} {y:.1f}{shape}" fill="{fill}" stroke="{colour}"/>'


def _text(x: float, y: float, text: str, anchor: str, more: str = "") -> str:
    attributes = f'x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" {more}'.rstrip()
    return f"<text {attributes}>{escape(one_line(text))}</text>"
