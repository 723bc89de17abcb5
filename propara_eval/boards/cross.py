"""The leaderboard's tables of the systems that were trained or tested on several data sets."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

from ..core.errors import InputError
from ..core.gold import Gold
from ..core.grouping import grouped
from ..data.subsets import shared_slice
from ..render.table import Cell, Table
from ..scoring.explanation import headline_metric
from ..systems.rows import rows_of
from ..systems.system import System, caveats_of_data, golds_of
from .board import Board, Resampling, figure_of
from .columns import columns_across
from .effects import Effects
from .scores import heading_of

SECTION = "Across data sets"
_RESCORED = "A system that was run on one of the two is scored against both with those predictions."


class _Selection(NamedTuple):
    """What one pair of tables shows."""

    subject: str
    systems: Sequence[System]
    notes: Sequence[str] = ()


def cross_tables(
    entries: Sequence[System], metrics: Sequence[str], resampling: Resampling, digits: int
) -> Iterator[Table]:
    """For each selection: its headlines with the effect of each corpus, and then all its scores."""
    for subject, systems, selection_notes in _selections(entries):
        golds = golds_of(systems)
        if not (columns := columns_across(golds, systems, metrics)):
            continue
        ordered = sorted(systems, key=lambda system: (system.row_name.casefold(), system.row_name))
        board = Board(rows_of(ordered, golds), golds, columns, resampling, digits)
        families = dict.fromkeys(
            f"{heading_of(each.metric)}: {each.family.title}." for each in columns
        )
        notes = [*selection_notes, *caveats_of_data(systems), " ".join(families)]
        yield _with_effects(board, f"Trained on × tested on: {subject}", notes)
        if not metrics:
            every = columns_across(golds, systems, (), is_brief=False)
            every.sort(key=lambda column: column.metric != column.family.headline)
            yield _in_detail(replace(board, columns=every), f"In detail: {subject}", notes)


def _selections(entries: Sequence[System]) -> Iterator[_Selection]:
    """For each benchmark and split: the whole data sets, then the documents that two share."""
    with_headline = [entry for entry in entries if headline_metric(entry.gold) in entry.metrics]
    groups = grouped(with_headline, lambda entry: (entry.gold.benchmark, entry.gold.split))
    subjects = set()
    for group in groups.values():
        gold = group[0].gold
        subject = f"{gold.split} split" if gold.split else "gold files"
        if subject in subjects:  # Programs look tables up by their titles, so no two may share one.
            subject += f", {' '.join([gold.task, *gold.families[:1]])} task"
        if on_several := _on_several_data_sets(group):
            subjects.add(subject)
            yield _Selection(subject, on_several)
        for first, second in combinations(golds_of(group), 2):
            if not first.selection and (rescored := _on_shared_documents(group, first, second)):
                shared = f"the {len(rescored[0].gold.grids)} {first.split or 'gold'} documents"
                subject = f"{shared} that {first.name} and {second.name} share"
                yield _Selection(subject, rescored, [_RESCORED])


def _on_several_data_sets(entries: Sequence[System]) -> list[System]:
    """The entries of the systems that were trained on several data sets, or tested on several."""
    by_name = grouped(entries, lambda entry: entry.row_name)

    def is_on_several(name: str) -> bool:
        trained_on = {entry.train for entry in by_name[name] if entry.train}
        return len(trained_on) > 1 or len(golds_of(by_name[name])) > 1

    return [entry for entry in entries if is_on_several(entry.row_name)]


def _on_shared_documents(entries: Sequence[System], first: Gold, second: Gold) -> list[System]:
    try:
        parts = [shared_slice(a, b, identical=False) for a, b in ((first, second), (second, first))]
    except InputError:  # They share nothing.
        return []
    on_either = [entry for entry in entries if entry.gold.key in (first.key, second.key)]
    rescored = []
    for of_one_row in grouped(on_either, lambda entry: (entry.row_name, entry.train)).values():
        by_data_set = {entry.gold.name: entry for entry in of_one_row}
        # Use the predictions that were made for a data set, if there are any.
        rescored += [by_data_set.get(part.name, of_one_row[0]).on(part) for part in parts]
    return rescored


def _with_effects(board: Board, title: str, notes: Sequence[str]) -> Table:
    effects, names = Effects(board), [gold.name for gold in board.golds]
    headings = [
        f"{heading_of(column.metric)} on {names[column.gold_index]}" for column in board.columns
    ]
    for column, _ in effects.delta_columns:
        which = f", {names[column.gold_index]}" if len(names) > 2 else ""
        headings.append(f"Δ {heading_of(column.metric)}{which}")
    lines = list(effects.lines(board.figures()))
    rows: list[list[Cell]] = [
        [row.row_name, f"Δ {row.train}" if base else row.train, *figures]
        for row, figures, base in lines
    ]
    has_delta_lines = any(line.base for line in lines)
    direction = ["A Δ row is the gain over its system's first row."] if has_delta_lines else []
    return Table(
        title,
        ["system", "trained on", *headings],
        rows,
        [*direction, *effects.notes(), *notes],
        board.digits,
        SECTION,
        signatures=board.signatures(is_resampled=bool(effects)),
    )


def _in_detail(board: Board, title: str, notes: Sequence[str]) -> Table:
    """A line for each row and gold."""
    # The golds of one benchmark all have the first one's metrics.
    metrics = [column.metric for column in board.columns_on(0)]
    rows: list[list[Cell]] = []
    for row in board.rows:
        for system in row.systems:
            figures = (figure_of(system, metric, board.digits) for metric in metrics)
            rows.append([row.row_name, row.train, system.gold.name, *figures])
    return Table(
        title,
        ["system", "trained on", "tested on", *map(heading_of, metrics)],
        rows,
        notes,
        board.digits,
        SECTION,
        signatures=board.signatures(is_resampled=False),
    )
