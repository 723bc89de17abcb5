"""Figures for a paper, drawn by matplotlib. Import it only when needed, since that is slow.

A figure is as wide as one column of an ACL page, or as two. Lengths are in inches. No note is drawn
in it: its `description` goes into the file's metadata.
"""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate, cycle
from math import ceil, floor
from textwrap import fill, shorten
from typing import Any, NamedTuple

import matplotlib.figure
from matplotlib import font_manager, style
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.transforms import Bbox

from ..core.paths import without_paths
from ..scoring.breakdown import Rate
from .table import PLOT_TITLE, Figure, Table, one_line

COLUMN_WIDTH = 3.03
_STYLE = {
    "font.size": 8,
    "axes.titlesize": 8,
    "legend.fontsize": 7.5,
    "legend.frameon": False,
    "legend.borderpad": 0,
    "legend.columnspacing": 1,
    "legend.handletextpad": 0.5,
    "xtick.labelsize": 7.5,
    "ytick.labelsize": 7.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e2e2e2",
    "savefig.dpi": 300,
    "text.parse_math": False,  # A $ in a user's name is only a $.
    "pdf.fonttype": 42,  # Conferences refuse the default, Type 3.
    "svg.fonttype": "none",  # Text stays text.
    "svg.hashsalt": "",  # The same figure gives the same bytes.
}
# The Okabe-Ito colours, which colour-blind readers tell apart. The markers do that in grey print.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_MARKERS = "os^Dv"
# How many characters fit across a column, beside the axis.
_CHARACTERS = 38

# The height of a line of text, and that of a breakdown's panel.
_LINE, _PANEL_HEIGHT = 0.14, 1.25
# The room above an interval plot, below it, and on each side.
_ABOVE, _BELOW, _SIDE = 0.26, 0.42, 0.12
# How many panels a page has room for.
_PANELS_PER_COLUMN, _MOST_PANELS_ACROSS = 6, 3


class Panel(NamedTuple):
    """One measure, such as recall, in each group of one dimension, such as the number of steps."""

    measure: str
    dimension: str
    groups: Sequence[str]
    # For each system, a rate for each group.
    series: Sequence[Sequence[Rate]]

    @property
    def is_ordered(self) -> bool:
        return self.groups[0][:1].isdigit()


def draw_intervals(tables: Sequence[Table], format: str, *, is_titled: bool = True) -> bytes:
    """Each table's scores with their intervals. Several tables stand two abreast."""
    bands = [tables[start : start + 2] for start in range(0, len(tables), 2)]
    heights = [_ABOVE + max(_height(table, format) for table in band) + _BELOW for band in bands]
    with _styled():
        figure = matplotlib.figure.Figure((COLUMN_WIDTH * len(bands[0]), sum(heights)))
        for index, band in enumerate(bands):
            top = sum(heights[index:]) - _ABOVE
            for side, table in enumerate(band):
                left, height = side * COLUMN_WIDTH + _SIDE, _height(table, format)
                inches = Bbox.from_bounds(left, top - height, COLUMN_WIDTH - 2 * _SIDE, height)
                place = inches.transformed(figure.dpi_scale_trans - figure.transFigure)
                axes = figure.add_axes(place.bounds)
                _plot_intervals(axes, table, format)
                if is_titled:
                    title = _shown(table.title or table.section, format)
                    axes.set_title(shorten(title, _CHARACTERS), loc="left", fontweight="bold")
        return _saved(figure, format, " ".join(map(described, tables)))


def described(table: Table) -> str:
    """An interval plot in words, with its signatures."""
    digits = table.digits
    rows = (f"{label}: {each.number(digits)}{each.spread(digits)}" for label, each in table.plot)
    return without_paths(" ".join([f"{table.axis}. {'; '.join(rows)}.", *table.signatures]))


def draw_panels(
    panels: Sequence[Panel], names: Sequence[str], format: str, description: str
) -> bytes:
    """The panels one below the other, under a legend of the systems' names."""
    columns = min(ceil(len(panels) / _PANELS_PER_COLUMN), _MOST_PANELS_ACROSS)
    rows, page_columns = ceil(len(panels) / columns), min(columns, 2)
    looks = [
        {"color": colour, "marker": marker, "markersize": 3.5, "linewidth": 1}
        for _, colour, marker in zip(names, cycle(_COLOURS), cycle(_MARKERS))
    ]
    labels = [fill(_shown(name, format), _CHARACTERS * page_columns) for name in names]
    points = (point for panel in panels for series in panel.series for point in series)
    has_unanswered = any(point.unanswered for point in points)
    with _styled():
        handles = [Line2D([], [], **look) for look in looks]  # type: ignore[arg-type]
        if has_unanswered:
            handles.append(Line2D([], [], color="#555555", marker="x", linestyle="none"))
            labels.append("% unanswered")
        # A marker and the space after it take about as much room as eight letters.
        fits_one_line = sum(len(label) + 8 for label in labels) <= 1.3 * _CHARACTERS * page_columns
        legend_lines = 1 if fits_one_line else sum(label.count("\n") + 1 for label in labels)
        height = _PANEL_HEIGHT * rows + 1.2 * _LINE * (legend_lines + 1)
        figure = matplotlib.figure.Figure(
            (COLUMN_WIDTH * page_columns, height), layout="constrained"
        )
        across = len(labels) if fits_one_line else 1
        figure.legend(handles, labels, loc="outside upper left", ncols=across)
        room = _CHARACTERS if columns == page_columns else _CHARACTERS // 2
        for index, panel in enumerate(panels, 1):
            axes = figure.add_subplot(rows, columns, index)
            _plot_panel(axes, panel, looks)
            axes.set_xticks(*_ticks(panel, room))
        return _saved(figure, format, description)


def _row_labels(table: Table, format: str) -> list[str]:
    return [fill(_shown(label, format), _CHARACTERS + 2) for label, _ in table.plot]


def _bar_depths(labels: Sequence[str]) -> list[int]:
    """How many lines down each bar is. A bar takes a line of its own, below its label's lines."""
    return list(accumulate(label.count("\n") + 2 for label in labels))


def _height(table: Table, format: str) -> float:
    return _LINE * _bar_depths(_row_labels(table, format))[-1]


def _plot_intervals(axes: Axes, table: Table, format: str) -> None:
    labels, figures = _row_labels(table, format), [figure for _, figure in table.plot]
    depths = _bar_depths(labels)
    across = axes.get_yaxis_transform()  # Here x runs from 0 to 1, whatever the scores are.
    for label, figure, depth in zip(labels, figures, depths, strict=True):
        number = figure.number(table.digits)
        axes.text(0, depth - 0.45, label, transform=across)
        axes.text(1, depth - 0.45, number, transform=across, horizontalalignment="right")
    lows, highs = zip(*map(_bounds, figures), strict=True)
    axes.hlines(depths, lows, highs, color=_COLOURS[0], linewidth=1.5, clip_on=False)
    values = [figure.value or 0 for figure in figures]
    axes.plot(values, depths, "o", color=_COLOURS[0], markersize=4, clip_on=False)
    span = max(highs) - min(lows)
    step = next((size for size in (5, 10) if span <= 6 * size), 20)
    first = min(step * floor(min(lows) / step), 100 - step)
    last = max(step * ceil(max(highs) / step), first + step)
    axes.set(xlim=(first, last), xticks=range(first, last + 1, step), xlabel=table.axis)
    axes.set(ylim=(depths[-1] + 0.6, 0.6), yticks=[])
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")


def _bounds(figure: Figure) -> tuple[float, float]:
    return figure.interval or (figure.value or 0, figure.value or 0)


def _plot_panel(axes: Axes, panel: Panel, looks: Sequence[dict[str, Any]]) -> None:
    # The systems stand side by side, so that their bars do not hide each other.
    gap = min(0.6 / len(looks), 0.025 * len(panel.groups))
    for system, (series, look) in enumerate(zip(panel.series, looks, strict=True)):
        shift = gap * (system - (len(looks) - 1) / 2)
        placed = [(x + shift, point) for x, point in enumerate(series) if point.value is not None]
        line = "-" if panel.is_ordered else "none"
        xs, values = [x for x, _ in placed], [point.value or 0 for _, point in placed]
        axes.plot(xs, values, linestyle=line, **look)
        for x, point in placed:
            if point.interval:
                axes.plot([x, x], point.interval, color=look["color"], linewidth=0.8)
            if point.unanswered:
                axes.plot(x, point.unanswered, "x", color=look["color"], markersize=4)
    axes.set(xlim=(-0.5, len(panel.groups) - 0.5), xlabel=panel.dimension)
    axes.set(ylim=(-4, 104), yticks=range(0, 101, 25), ylabel=fill(panel.measure, 16))
    axes.grid(axis="y")


def _ticks(panel: Panel, characters: int) -> tuple[range, list[str]]:
    """So that the labels fit in this many characters, words are wrapped and numbers thinned out."""
    count = len(panel.groups)
    labels = [group.replace(" to ", "–") for group in panel.groups]
    labels = [
        fill(label, max(characters // count - 1, 1), break_long_words=False) for label in labels
    ]
    widest = max(len(line) for label in labels for line in label.splitlines())
    every = ceil(count * (widest + 1) / characters) if panel.is_ordered else 1
    return range(0, count, every), labels[::every]


def _shown(text: str, format: str) -> str:
    """A user's text. In a PDF or PNG, a character that the font lacks is spelt out, as in LaTeX."""
    text = one_line(without_paths(text))
    if format == "svg":
        return text
    font = font_manager.get_font(font_manager.findfont("DejaVu Sans"))
    return "".join(c if font.get_char_index(ord(c)) else f"(U+{ord(c):04X})" for c in text)


@contextmanager
def _styled() -> Iterator[None]:
    """The user's own matplotlibrc has no say."""
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        # An SVG is shown in the viewer's fonts, so it does not matter what ours lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def _saved(figure: matplotlib.figure.Figure, format: str, description: str) -> bytes:
    description = one_line(without_paths(description))
    # None leaves out a key whose value would change with the day or the version of matplotlib.
    metadata = {
        "pdf": {"Subject": description, "CreationDate": None, "Creator": None, "Producer": None},
        "png": {"Description": description, "Software": None},
        "svg": {"Description": description, "Date": None, "Creator": None},
    }[format]
    file = io.BytesIO()
    figure.savefig(file, format=format, metadata={"Title": PLOT_TITLE, **metadata})
    return file.getvalue()
