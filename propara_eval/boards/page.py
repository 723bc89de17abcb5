"""Tables, plots and grid comparisons as one HTML page that needs no network."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ..core.errors import InputError
from ..core.mistakes import Explanation
from ..render.plot import to_svg
from ..render.sharing import for_sharing, without_paths
from ..render.table import Cell, Figure, Link, Table
from ..scoring.scores import mean_of
from ..systems.system import System, by_gold
from .explorer import Packed, first_seed_labels, pack
from .scores import panel_tables, score_tables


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
    environment.filters["without_paths"] = without_paths
    return environment.get_template("page.html").render(
        page=page,
        sections=_sections(page.tables),
        detail_sections=_sections(page.details),
        right_aligned=lambda table: list(map(table.is_right_aligned, range(len(table.columns)))),
        spans=lambda table: [(g.title, len(list(each))) for g, each in groupby(table.groups)],
        to_svg=to_svg,
    )


def report_page(
    system: System,
    by_seed: Sequence[Sequence[Explanation]],
    summary: Sequence[Table],
    notices: Sequence[str],
) -> str:
    """One system's scores, its errors in sum, and every document."""
    labels = [system.label]
    if len(by_seed) > 1:
        labels = [f"{system.label}, seed {each}" for each in system.seed_labels]
    tables = []
    with suppress(InputError):  # A file that cannot be scored can still be explained.
        tables = [replace(t, section="Scores") for t in score_tables(mean_of(system.scores))]
    addresses: dict[str, str] = {}
    labelled = [(each, label) for label, seed in zip(labels, by_seed, strict=True) for each in seed]
    for each, label in sorted(labelled, key=lambda pair: pair[0].f1):
        address = "#" + urlencode({"a": without_paths(label), "doc": each.document.id})
        # A kind of error leads to the worst document that has one.
        for key in (each.heading, *(mistake.kind for mistake in each.mistakes)):
            addresses.setdefault(key, address)
    for table in summary:
        rows = [[_linked(first, addresses), *others] for first, *others in table.rows]
        tables.append(replace(table, rows=rows, section="Errors"))
    explored = [pack(system.gold, zip(labels, by_seed, strict=True))]
    return to_html(Page(f"{system.gold.label}: {system.label}", notices, tables, explored))


def _linked(cell: Cell, addresses: Mapping[str, str]) -> Cell:
    return Link(cell, addresses[cell]) if isinstance(cell, str) and cell in addresses else cell


def with_panels(details: Sequence[Table], entries: Sequence[System]) -> list[Table]:
    """The details, with each entry's panels after the rankings that show what they explain."""
    panels = []
    for on_one_gold in by_gold(entries):
        for label, entry in zip(first_seed_labels(on_one_gold), on_one_gold, strict=True):
            for panel, table in panel_tables(entry.scores[0]):
                if panel.section:
                    title = f"{entry.gold.label}: {label}"
                    panels.append(replace(table, title=title, section=panel.section))
    ranked = sum(table.section == details[0].section for table in details)
    return [*details[:ranked], *panels, *details[ranked:]]


def _sections(tables: Sequence[Table]) -> list[tuple[str, list[Table]]]:
    shared = map(for_sharing, tables)
    return [(name, list(group)) for name, group in groupby(shared, key=lambda t: t.section)]
