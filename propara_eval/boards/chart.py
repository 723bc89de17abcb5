"""A breakdown as an SVG figure: a panel for each dimension and measure, with every system."""

from collections.abc import Iterator, Sequence
from html import escape
from itertools import cycle, pairwise
from textwrap import wrap

from ..render.sharing import without_paths
from ..render.table import one_line
from ..scoring.breakdown import Breakdown, Rate, Slice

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
_NOTE = "Bars are 95% intervals. A hollow mark has too few cases or documents for one."

# A series' colour and shape.
_Look = tuple[str, str]


def to_chart(breakdown: Breakdown, names: Sequence[str], notes: Sequence[str]) -> str:
    names, notes = list(map(without_paths, names)), list(map(without_paths, notes))
    dimensions = list(dict.fromkeys(key.by for key in breakdown.rates))
    measures = sorted({key.measure for key in breakdown.rates})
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
    for line in (line for note in (_NOTE, *notes) for line in wrap(note, width // 5)):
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


def _y(rate: float) -> float:
    return _TOP + (_PANEL_HEIGHT - _TOP - _BOTTOM) * (1 - rate / 100)


def _mark(x: float, y: float, look: _Look, *, is_filled: bool) -> str:
    colour, shape = look
    fill = colour if is_filled else "#fff"
    return f'<path d="M{x:.1f} {y:.1f}{shape}" fill="{fill}" stroke="{colour}"/>'


def _text(x: float, y: float, text: str, anchor: str, more: str = "") -> str:
    attributes = f'x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" {more}'.rstrip()
    return f"<text {attributes}>{escape(one_line(text))}</text>"
