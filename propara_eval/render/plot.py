"""The interval plot, as SVG."""

from collections.abc import Sequence
from html import escape
from math import ceil, floor

from .table import Table, for_sharing, one_line

# Narrow enough to read on a phone, so each label stands above its bar.
_WIDTH, _MARGIN, _TOP, _ROW, _BOTTOM = 400, 16, 44, 30, 30
_LONGEST_LABEL = 52
_STYLE = (
    "svg.plot{--paper:#fff;--ink:#1f2328;--faint:#d8dee4;--bar:#0969da}"
    "svg.plot{font:12px system-ui,sans-serif}"
    "@media(prefers-color-scheme:dark)"
    "{svg.plot{--paper:#0d1117;--ink:#e6edf3;--faint:#30363d;--bar:#58a6ff}}"
    ".plot rect{fill:var(--paper)}.plot text{fill:var(--ink)}.plot circle{fill:var(--bar)}"
    ".plot .tick{stroke:var(--faint)}.plot .bar{stroke:var(--bar);stroke-width:2}"
)


def to_svg(tables: Sequence[Table], titled: bool = True) -> str:
    """A panel for each table, two to a row."""
    panels, top, tables = [], 0, list(map(for_sharing, tables))
    for start in range(0, len(tables), 2):
        pair = tables[start : start + 2]
        panels += [
            f'<g transform="translate({side * _WIDTH} {top})">\n{_panel(table, titled)}\n</g>'
            for side, table in enumerate(pair)
        ]
        top += _TOP + _ROW * max(len(table.plot) for table in pair) + _BOTTOM
    width = _WIDTH * min(2, len(tables))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" class="plot" viewBox="0 0 {width} {top}" '
        f'width="{width}" role="img" aria-label="Scores with their 95% intervals">\n'
        f'<style>{_STYLE}</style>\n<rect width="{width}" height="{top}"/>\n'
        + "\n".join(panels)
        + "\n</svg>\n"
    )


def _panel(table: Table, titled: bool) -> str:
    bars = [(label, figure, figure.interval or (0, 0)) for label, figure in table.plot]
    ends = [end for _, figure, interval in bars for end in (*interval, figure.value or 0)]
    step = 10 if max(ends) - min(ends) > 25 else 5
    low = step * floor(min(ends) / step)
    high = max(step * ceil(max(ends) / step), low + step)
    bottom = _TOP + _ROW * len(bars)

    def x(value: float) -> str:
        return f"{_MARGIN + (_WIDTH - 2 * _MARGIN) * (value - low) / (high - low):.1f}"

    parts = [
        _text(
            _MARGIN,
            18,
            table.title or table.section if titled else "",
            'font-weight="600"',
            longest=62,
        ),
        _text(_MARGIN, 34, f"{table.axis}, with its 95% interval"),
    ]
    for tick in range(low, high + 1, step):
        parts.append(f'<path class="tick" d="M{x(tick)} {_TOP}V{bottom}"/>')
        parts.append(_text(x(tick), bottom + 14, str(tick), 'text-anchor="middle"'))
    for index, (label, figure, (start, end)) in enumerate(bars):
        y = _TOP + _ROW * index + 13
        number, _ = figure.parts(table.digits)
        parts += [
            _text(_MARGIN, y, label),
            _text(_WIDTH - _MARGIN, y, number, 'text-anchor="end"'),
            f'<path class="bar" d="M{x(start)} {y + 9}H{x(end)}"/>',
            f'<circle cx="{x(figure.value or 0)}" cy="{y + 9}" r="3.5"/>',
        ]
    return "\n".join(parts)


def _text(x: object, y: int, text: str, attributes: str = "", longest: int = _LONGEST_LABEL) -> str:
    text = one_line(text)
    shown = text if len(text) <= longest else text[: longest - 1] + "…"
    return f'<text x="{x}" y="{y}" {attributes}>{escape(shown)}</text>'.replace('" >', '">', 1)
