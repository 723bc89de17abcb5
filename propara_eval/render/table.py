"""The table model. Cells hold plain text, never markup, and each renderer escapes them."""

import re
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import NamedTuple, Self

from ..core.console import printable
from ..core.paths import without_paths

DASH = "–"
# Each mark has one meaning, in every table.
QUOTED = "†"  # Repeated from a paper, and not recomputed.
DOUBTED = "‡"  # Quoted, and contradicted by its paper's other figures.
LEAKED = "§"  # The model has met some of the test text.
SIGNIFICANT = "*"  # Significantly different from the baseline.
TIED = "≈"  # Not significantly below the best.
PLOT_FORMATS = ("pdf", "png", "svg")
PLOT_TITLE = "Scores with their 95% intervals"


@dataclass(frozen=True)
class Figure:
    """A number in a table. None is shown as a dash."""

    value: float | None
    interval: tuple[float, float] | None = None
    # The standard deviation over seeds.
    deviation: float | None = None
    is_best: bool = False
    # A superscript: a sign that a note explains, or the rows that this one beats.
    mark: str = ""
    is_difference: bool = False
    # Overrides the table's number of decimals.
    digits: int | None = None
    # As data, it then has fields for an interval, even if they are empty.
    is_resampled: bool = False
    # The value is only an upper bound, as for a tiny p.
    is_bound: bool = False
    # Of the test that a difference is not 0.
    p: float | None = None
    # The lowest and the highest score over wordings.
    range: tuple[float, float] | None = None

    def number(self, digits: int) -> str:
        """The value alone, as it is printed."""
        if self.value is None:
            return DASH
        sign = "+" if self.is_difference else ""
        # z turns -0.0 into 0.0.
        text = f"{self.value:{sign}z.{self._digits(digits)}f}"
        return f"<{text}" if self.is_bound else text

    def spread(self, digits: int) -> str:
        """All that is printed after the number, apart from a mark."""
        return "" if self.value is None else "".join(self.spreads(digits))

    def spreads(self, digits: int) -> tuple[str, str, str]:
        """Format its deviation or range, interval and p. Each is empty, or starts with a space."""
        d = self._digits(digits)
        deviation = "" if self.deviation is None else f" ± {self.deviation:.{d}f}"
        if self.range:
            deviation = " ({:.{d}f}–{:.{d}f})".format(*self.range, d=d)
        interval = " [{:.{d}f}, {:.{d}f}]".format(*self.interval, d=d) if self.interval else ""
        if self.p is None:
            return deviation, interval, ""
        if self.p < 0.001:
            return deviation, interval, " p<0.001"
        return deviation, interval, f" p={self.p:.{3 if self.p < 0.1 else 2}f}"

    def _digits(self, of_table: int) -> int:
        return of_table if self.digits is None else self.digits


class Link(str):
    """Text that leads to a web page, in the formats that can show that."""

    address: str

    def __new__(cls, text: str, address: str) -> Self:
        link = super().__new__(cls, text)
        link.address = address
        return link


class Group(NamedTuple):
    """A heading that spans neighbouring columns."""

    title: str
    short_title: str

    def before(self, heading: str) -> str:
        """One of its columns' headings, for a table in which no heading spans columns."""
        return f"{self.short_title} {heading}".lstrip()


NO_GROUP = Group("", "")

Cell = str | Figure


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    notes: Sequence[str] = ()
    digits: int = 2
    # Consecutive tables with the same section are shown under one heading.
    section: str = ""
    # The labelled figures of the table's interval plot, and the name of the plot's axis.
    plot: Sequence[tuple[str, Figure]] = ()
    axis: str = ""
    # Each column's group, if any column has one.
    groups: Sequence[Group] = ()
    # How many of the last rows are references, which are set apart and never sorted.
    references: int = 0
    signatures: Sequence[str] = ()
    # The indexes of the rows whose figures are quoted from a paper.
    quoted: Collection[int] = ()
    # What each of the first rows is about, so that a page can link it to more.
    subjects: Sequence[Hashable] = ()

    @property
    def footer(self) -> list[str]:
        return [*self.notes, *self.signatures]

    @property
    def column_indexes(self) -> range:
        return range(len(self.columns))

    def figures_in(self, column: int) -> list[Figure]:
        return [cell for row in self.rows if isinstance(cell := row[column], Figure)]

    def is_text(self, column: int) -> bool:
        return not self.figures_in(column)

    @property
    def label_columns(self) -> int:
        """How many of the first columns are text, and so say which row it is."""
        return next((column for column in self.column_indexes if not self.is_text(column)), 1)

    def group_of(self, column: int) -> Group:
        return self.groups[column] if self.groups else NO_GROUP

    @cached_property
    def columns_with_intervals(self) -> int:
        by_column = map(self.figures_in, self.column_indexes)
        return sum(any(figure.interval for figure in figures) for figures in by_column)

    @property
    def full_headings(self) -> list[str]:
        """For a format in which no heading can span columns."""
        return [self.group_of(index).before(heading) for index, heading in enumerate(self.columns)]

    def is_right_aligned(self, column: int) -> bool:
        """Columns of bare numbers are right-aligned. Marks or intervals would misalign digits."""
        figures = self.figures_in(column)
        return bool(figures) and not any(each.mark or each.spread(self.digits) for each in figures)


def one_line(text: str) -> str:
    return printable(re.sub(r"[\t\r\n]+", " ", text))


def count(value: float | None) -> Figure:
    return Figure(value, digits=0)


def sections_of(tables: Sequence[Table]) -> list[tuple[str, list[Table]]]:
    """Each section's heading with its tables, ready for sharing."""
    by_section = groupby(map(for_sharing, tables), key=lambda table: table.section)
    return [(section, list(its_tables)) for section, its_tables in by_section]


def for_sharing(table: Table) -> Table:
    """The table with no absolute path in it."""

    def clean(cell: Cell) -> Cell:
        return without_paths(cell) if isinstance(cell, str) and not isinstance(cell, Link) else cell

    return replace(
        table,
        title=without_paths(table.title),
        section=without_paths(table.section),
        columns=list(map(without_paths, table.columns)),
        groups=[Group(*map(without_paths, group)) for group in table.groups],
        rows=[list(map(clean, row)) for row in table.rows],
        notes=list(map(without_paths, table.notes)),
        signatures=list(map(without_paths, table.signatures)),
        plot=[(without_paths(label), figure) for label, figure in table.plot],
    )
