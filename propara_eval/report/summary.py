"""The leaderboard's first page: what the figures say, and one table for each benchmark."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..datasets.catalog import title_of
from ..errors import listing
from ..gold import Gold
from ..published import PublishedSystem
from ..results.entries import caveats
from ..results.names import distinct_labels, training_of
from ..results.systems import System
from .ranking import TIED_NOTE, Ranking
from .scores import label_of
from .standard import (
    Column,
    columns_called,
    every_column,
    figure_of,
    figures_of,
    metrics_of,
    standard_columns,
)
from .table import NO_GROUP, Cell, Link, Table

OPENING = (
    "Entity state tracking asks what happens to each thing as a text goes through a process. From "
    '"The snow melts into water. The water runs to a lake.", a system should conclude that the '
    "snow is destroyed, and that water is created and then moves to the lake."
)
HOW_TO_READ = (
    "Scores run from 0 to 100, and higher is better. The best is bold, brackets hold 95% "
    f"confidence intervals, and a dash is a score that we do not have. {TIED_NOTE}"
)
_SOURCES = {
    "recomputed": "A recomputed row is our scoring of published predictions, and may differ from "
    "the paper.",
    "quoted": "A quoted row repeats published figures, which we can neither recompute nor test.",
    "replica": "A replica is a reimplementation in this package, with the model and settings of "
    "that run. It says little about the published system.",
}
_ORIGINS = {"run": "our run", "added": "added", "published": "recomputed"}


def sources_note(tables: Sequence[Table]) -> str:
    """Explain the kinds of row that the tables have."""
    texts = [cell for table in tables for row in table.rows for cell in row[:3]]
    first_words = {text.split()[0].rstrip(",") for text in texts if isinstance(text, str) and text}
    return " ".join(note for kind, note in _SOURCES.items() if kind in first_words)


def finding(ranking: Ranking) -> str | None:
    """One sentence on who leads, and whether the lead is real. It has no room for a caveat."""
    best, metric = ranking.headline(0), ranking.metrics[0]
    if best.interval is None or ranking.gold.caveat:
        return None
    names = distinct_labels(ranking.entries)
    label = ranking.family.key_figures.get(metric.partition(".")[2]) or label_of(metric)
    leader = names[0] if names[0] == ranking.entries[0].name else f"{names[0]},"
    subject = f"{title_of(ranking.gold)}: {leader}"
    score = f"{best.parts(ranking.digits)[0]} {label}"
    if not ranking.against_best.tests:
        return f"{subject} scores {score}."
    if not ranking.tied:
        return f"{subject} leads with {score}, significantly above the other tested rows."
    rivals = [names[index] for index in ranking.tied]
    listed = " or ".join(rivals) if len(rivals) <= 2 else listing(rivals, 2)
    return f"{subject} leads with {score}, but cannot be told from {listed}."


def benchmark_table(
    rankings: Sequence[Ranking], quoted: Sequence[PublishedSystem], metrics: Sequence[str]
) -> Table:
    """The rankings of one gold side by side, with the quoted systems among their rows."""
    gold, digits = rankings[0].gold, rankings[0].digits
    entries = list({id(entry): entry for r in rankings for entry in r.entries}.values())
    rows = entries + [System(each.name, each.name, gold, (), each) for each in quoted]
    sources = [_source(entry, entries) for entry in entries] + ["quoted"] * len(quoted)
    columns = _columns(gold, metrics_of(rows), metrics)
    figures = figures_of(rows, [column.metric for column in columns], digits)
    index_of = {id(entry): index for index, entry in enumerate(entries)}
    positions = {column.metric: position for position, column in enumerate(columns)}
    shown = [ranking for ranking in rankings if ranking.metrics[0] in positions]
    for ranking in shown:
        position = positions[ranking.metrics[0]]
        for rank, entry in enumerate(ranking.entries):
            row, headline = figures[index_of[id(entry)]], ranking.headline(rank)
            # One interval to a row keeps the table narrow.
            interval = headline.interval if ranking is shown[0] else None
            row[position] = replace(row[position], mark=headline.mark, interval=interval)

    def scores_for_ranking(index: int) -> list[float]:
        order = [ranking.metrics[0] for ranking in shown] + list(positions)
        values = (figures[index][positions[metric]].value for metric in order)
        return [-1 if value is None else value for value in values]

    cells: list[list[Cell]] = [
        [*_name_and_year(rows[index]), sources[index], *figures[index]]
        for index in sorted(range(len(rows)), key=scores_for_ranking, reverse=True)
    ]
    for floor in shown[0].references[:1] if shown else ():
        cells.append(
            [floor.name, "", "reference", *(figure_of(floor, m, digits) for m in positions)]
        )
    return Table(
        "",
        ["system", "year", "source", *(column.heading for column in columns)],
        cells,
        list(_notes(shown or rankings, entries)),
        digits,
        title_of(gold),
        groups=[NO_GROUP] * 3 + [column.group for column in columns],
        references=len(cells) - len(rows),
    )


def _columns(gold: Gold, known: Sequence[str], names: Sequence[str]) -> list[Column]:
    columns = every_column(gold, known)
    called = (columns_called(name, columns) for name in names)
    chosen = {c.metric: c for each in called for c in each if c.family is each[0].family}
    return list(chosen.values()) or standard_columns(gold, known)


def _name_and_year(row: System) -> list[str]:
    if row.published is None:
        return [row.name, ""]
    return [Link(row.name, row.published.link), str(row.published.year)]


def _source(entry: System, entries: Sequence[System]) -> str:
    parts = [_ORIGINS[entry.records[0].origin]]
    has_namesake = sum(other.name == entry.name for other in entries) > 1
    if has_namesake or entry.train not in ("", entry.gold.name):
        parts.append(training_of(entry))
    if len(entry.seeds) > 1:
        parts.append(f"mean ± s.d. of {len(entry.seeds)} seeds")
    return ", ".join(parts)


def _notes(rankings: Sequence[Ranking], entries: Sequence[System]) -> Iterator[str]:
    yield from caveats(entries)
    for entry in entries:
        if entry.published and entry.published.note:
            yield f"{entry.name}: {entry.published.note}."
    yield from dict.fromkeys(w for ranking in rankings for w in ranking.against_best.warnings)
    yield f"{len(rankings[0].gold.grids)} documents. {rankings[0].signature}"
