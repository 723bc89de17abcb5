"""One HTML page that needs no network: tables, plots, and each system's grids beside the gold."""

import base64
import gzip
import json
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby, starmap, zip_longest
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlencode

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ..core.errors import InputError
from ..core.gold import Gold
from ..core.metrics import without_family
from ..core.mistakes import Explanation, Mismatch
from ..core.paths import without_paths
from ..data.installed import find_task
from ..render.plot import described, draw_intervals
from ..render.table import Cell, Figure, Link, Table, sections_of
from ..scoring.explanation import explain_scores, explainer_of, headline_metric
from ..scoring.scores import mean_of, signature_of
from ..systems.system import System, by_gold
from .breakdown import first_chart
from .explanation import ErrorReport, score_text
from .scores import panel_tables, score_tables


class Packed(NamedTuple):
    label: str
    # JSON, compressed and in base64. That keeps the page small, and no text can become markup.
    data: str


class Picture(NamedTuple):
    address: str
    # For readers who cannot see it.
    description: str

    @classmethod
    def of(cls, svg: bytes, description: str) -> "Picture":
        return cls(f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}", description)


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
    # They stand before the plots of its tables.
    pictures: Sequence[Picture] = ()
    # For some sections, a picture to go above the tables.
    section_pictures: Mapping[str, Picture] = {}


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
        sections=sections_of(page.tables),
        detail_sections=sections_of(page.details),
        right_aligned=_right_aligned,
        spans=_spans,
        plot_of=_plot_of,
    )


def _plot_of(table: Table, is_titled: bool) -> Picture:
    return Picture.of(draw_intervals([table], "svg", is_titled=is_titled), described(table))


def _right_aligned(table: Table) -> list[bool]:
    return [table.is_right_aligned(column) for column in table.column_indexes]


def _spans(table: Table) -> list[tuple[str, int]]:
    """Each group's title, and how many columns it spans."""
    return [(group.title, len(list(columns))) for group, columns in groupby(table.groups)]


def report_page(report: ErrorReport, worst: int, notices: Sequence[str]) -> str:
    """One system's scores, its errors in sum, and every document."""
    system, by_seed = report.system, report.by_seed
    labels = [system.label]
    if len(by_seed) > 1:
        labels = [f"{system.label}, seed {number}" for number in system.seed_numbers]
    tables = []
    with suppress(InputError):  # A file that cannot be scored can still be explained.
        tables = [replace(t, section="Scores") for t in score_tables(mean_of(system.scores))]
    addresses = _addresses(report, labels)
    for table in report.summary(worst):
        rows = [[_linked(first, addresses), *others] for first, *others in table.rows]
        tables.append(replace(table, rows=rows, section="Errors"))
    explored = [_pack(system.gold, dict(zip(labels, by_seed, strict=True)))]
    title = f"{system.gold.label}: {system.label}"
    page = Page(title, [*notices, report.signature], tables, explored, pictures=_figures(report))
    return to_html(page)


def _figures(report: ErrorReport) -> list[Picture]:
    by, names = explainer_of(report.system.gold).plotted_by, [report.system.label]
    if report.breakdown and (chart := first_chart(report.breakdown, by, names, report.signature)):
        return [Picture.of(chart.svg, f"{chart.subject}; the table under Errors has its figures")]
    return []


def _addresses(report: ErrorReport, labels: Sequence[str]) -> dict[str, str]:
    """A heading leads to its document, and a kind of error to an example in the worst one."""
    label_of_seed = {
        seed[0].seed: label for seed, label in zip(report.by_seed, labels, strict=True)
    }
    addresses: dict[str, str] = {}
    for each in report.explanations:
        choice = {"a": without_paths(label_of_seed[each.seed]), "doc": each.document.id}
        addresses[each.heading] = "#" + urlencode(choice)
        for number, mistake in enumerate(each.mistakes, 1):
            # explorer.js gives each error such an id.
            addresses.setdefault(mistake.kind, "#" + urlencode(choice | {"at": f"error-A{number}"}))
    return addresses


def _linked(cell: Cell, addresses: Mapping[str, str]) -> Cell:
    return Link(cell, addresses[cell]) if isinstance(cell, str) and cell in addresses else cell


def with_panels(details: Sequence[Table], entries: Sequence[System]) -> list[Table]:
    """The details, with each entry's panels after the rankings that show what they explain."""
    panels = []
    for entry in entries:
        title = f"{entry.gold.label}: {_first_seed_label(entry)}"
        for panel, table in panel_tables(entry.scores[0]):
            if panel.section:
                panels.append(replace(table, title=title, section=panel.section))
    # The rankings are the first section.
    rankings = [table for table in details if table.section == details[0].section]
    return [*rankings, *panels, *details[len(rankings) :]]


def _pack(gold: Gold, systems: Mapping[str, Sequence[Explanation]]) -> Packed:
    """`systems` has, by name, the explanations of each system's documents."""
    explainer, metric = explainer_of(gold), without_family(headline_metric(gold))
    # The gold side is the same in every system's explanations.
    of_any_system = next(iter(systems.values()))
    whole = {
        "legend": explainer.legend,
        "kinds": explainer.kinds,
        "headline": {"key": metric, "name": of_any_system[0].headline.name},
        "notes": [*filter(None, [gold.caveat]), without_paths(signature_of(gold))],
        "documents": list(map(_gold_side, of_any_system)),
        "systems": [
            {
                "name": without_paths(name),
                "documents": [_predicted_side(e, metric) for e in explained],
            }
            for name, explained in systems.items()
        ],
    }
    text = json.dumps(whole, separators=(",", ":"))
    compressed = gzip.compress(text.encode(), mtime=0)
    return Packed(without_paths(gold.label), base64.b64encode(compressed).decode())


def pack_entries(entries: Sequence[System]) -> Iterator[Packed]:
    """Show each entry's first seed."""
    for shown in by_gold(filter(_is_explorable, entries)):
        gold, headline = shown[0].gold, shown[0].scores[0].families[0].headline
        shown.sort(key=lambda entry: entry.scores[0].get(headline) or 0, reverse=True)
        yield _pack(gold, {_first_seed_label(e): explain_scores(e.scores[0]) for e in shown})


def with_links_to_reports(tables: Sequence[Table], entries: Sequence[System]) -> list[Table]:
    """Each row's name leads to its documents, where explorer.js links back to the row."""
    addresses: dict[Hashable, str] = {}
    for entry in filter(_is_explorable, entries):
        choice = {"data": entry.gold.label, "a": _first_seed_label(entry), "b": ""}
        shared = {key: without_paths(text) for key, text in choice.items()}
        addresses[entry.seeds[0]] = f"#{urlencode(shared)}"

    def linked(row: Sequence[Cell], subject: Hashable) -> Sequence[Cell]:
        if subject not in addresses:
            return row
        return [Link(without_paths(str(row[0])), addresses[subject]), *row[1:]]

    return [
        replace(table, rows=list(starmap(linked, zip_longest(table.rows, table.subjects))))
        for table in tables
    ]


def _is_explorable(entry: System) -> bool:
    explainer = find_task(entry.gold.task).explainer_of(entry.gold)
    return explainer is not None and entry.scores[0].predictions.has_gold_entities


def _first_seed_label(entry: System) -> str:
    return f"{entry.label}, seed {entry.seed_numbers[0]}" if len(entry.seeds) > 1 else entry.label


def _gold_side(explanation: Explanation) -> dict[str, Any]:
    return {
        "id": explanation.document.id,
        "title": explanation.title,
        "opening": next(iter(explanation.document.sentences), ""),
        "steps": list(filter(None, explanation.rows)),
        "entities": [track.name for track in explanation.tracks],
        "cells": [list(map(_lines, track.gold)) for track in explanation.tracks],
    }


def _predicted_side(explanation: Explanation, metric: str) -> dict[str, Any]:
    return {
        "id": explanation.document.id,
        metric: score_text(explanation),
        "cells": [list(map(_lines, track.predicted)) for track in explanation.tracks],
        "mistakes": [(*mistake, *where) for mistake, *where in explanation.evidence],
        "lost": [(*words, f"{credit:.2f}") for *words, credit in explanation.tuples],
    }


def _lines(cell: Sequence[str]) -> list[tuple[str, bool]]:
    return [(line, isinstance(line, Mismatch)) for line in cell]
