"""Tables, plots and grid comparisons as one HTML page that needs no network."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ..results.systems import System, by_gold
from .explorer import Packed, first_seed_labels
from .plot import to_svg
from .scores import panel_tables
from .table import Figure, Link, Table


class Page(NamedTuple):
    title: str
    # The paragraphs under the title. A list among them is shown as bullets.
    opening: Sequence[str | Sequence[str]]
    tables: Sequence[Table]
    explored: Sequence[Packed]
    # Further tables, whose sections are folded away.
    details: Sequence[Table] = ()
    # For each section, the paragraph under its heading.
    introductions: Mapping[str, str] = {}


def to_html(page: Page) -> str:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.tests["figure"] = lambda cell: isinstance(cell, Figure)
    environment.tests["link"] = lambda cell: isinstance(cell, Link)
    return environment.get_template("page.html").render(
        page=page,
        sections=_sections(page.tables),
        detail_sections=_sections(page.details),
        right_aligned=lambda table: list(map(table.is_right_aligned, range(len(table.columns)))),
        spans=lambda table: [(g.title, len(list(each))) for g, each in groupby(table.groups)],
        to_svg=to_svg,
    )


def entry_panels(entries: Sequence[System]) -> Iterator[Table]:
    """The panels that the page shows for each entry's first seed."""
    for on_one_gold in by_gold(entries):
        for label, entry in zip(first_seed_labels(on_one_gold), on_one_gold, strict=True):
            for panel, table in panel_tables(entry.scores[0]):
                if panel.section:
                    title = f"{entry.gold.label}: {label}"
                    yield replace(table, title=title, section=panel.section)


def _sections(tables: Sequence[Table]) -> list[tuple[str, list[Table]]]:
    return [(name, list(group)) for name, group in groupby(tables, key=lambda t: t.section)]
