"""The leaderboard's boards across data sets: whole, and on the documents that two sets share."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

from ..core.errors import InputError
from ..core.gold import Gold
from ..data.subsets import shared_slice
from ..data.task import find_task
from ..render.table import Cell, Table
from ..systems.rows import rows_of
from ..systems.system import System, benchmark_of, caveats, golds_of
from .board import Board, Resampling, figure_of
from .columns import columns_across
from .effects import Effects
from .scores import label_of

SECTION = "Across data sets"
_RESCORED = "A system that was run on one of the two is scored against both with those predictions."


def cross_tables(
    entries: Sequence[System], metrics: Sequence[str], resampling: Resampling, digits: int
) -> Iterator[Table]:
    for subject, systems, notes in _selections(entries):
        golds = golds_of(systems)
        if not (columns := columns_across(golds, systems, metrics)):
            continue
        ordered = sorted(systems, key=lambda system: (system.name.casefold(), system.name))
        board = Board(rows_of(ordered, golds), golds, columns, resampling, digits)
        notes += [*caveats(systems), _families_note(board)]
        yield _summary(board, f"Trained on × tested on: {subject}", notes)
        if not metrics:
            every = columns_across(golds, systems, (), is_brief=False)
            every.sort(key=lambda column: column.metric != column.family.headline)
            yield _detail(replace(board, columns=every), f"In detail: {subject}", notes)


def _selections(entries: Sequence[System]) -> Iterator[tuple[str, list[System], list[str]]]:
    """For each pair of tables: what they are about, their systems, and their own notes."""
    groups: dict[object, list[System]] = {}
    for entry in entries:
        if find_task(entry.gold.task).families_of(entry.gold)[0].headline in entry.scores[0]:
            groups.setdefault((benchmark_of(entry.gold), entry.gold.split), []).append(entry)
    subjects = set()
    for group in groups.values():
        gold = group[0].gold
        subject = f"{gold.split} split" if gold.split else "gold files"
        if subject in subjects:  # Tables are looked up by their titles.
            subject += f", {' '.join([gold.task, *gold.families[:1]])} task"
        if crossing := _crossing(group):
            subjects.add(subject)
            yield subject, crossing, []
        for first, second in combinations(golds_of(group), 2):
            if not first.selection and (rescored := _on_shared_documents(group, first, second)):
                subject = f"the {len(rescored[0].gold.grids)} {first.split or 'gold'} documents"
                yield f"{subject} that {first.name} and {second.name} share", rescored, [_RESCORED]


def _on_shared_documents(entries: Sequence[System], first: Gold, second: Gold) -> list[System]:
    try:
        slices = [
            shared_slice(a, b, identical=False) for a, b in ((first, second), (second, first))
        ]
    except InputError:  # They share nothing.
        return []
    by_row: dict[tuple[str, str], dict[str, System]] = {}
    for entry in entries:
        if entry.gold is first or entry.gold is second:
            by_row.setdefault((entry.name, entry.train), {})[entry.gold.name] = entry
    # Use the predictions made for this data set if there are any, or else the other's.
    return [
        (own.get(gold.name) or next(iter(own.values()))).on(gold)
        for own in by_row.values()
        for gold in slices
    ]


def _crossing(entries: Sequence[System]) -> list[System]:
    """Those of the systems that were trained or tested on more than one data set."""
    trained = Counter(name for name, _ in {(e.name, e.train) for e in entries if e.train})
    tested = Counter(name for name, _ in {(e.name, id(e.gold)) for e in entries})
    return [entry for entry in entries if max(trained[entry.name], tested[entry.name]) > 1]


def _families_note(board: Board) -> str:
    meanings = (f"{label_of(c.metric)}: {c.family.title}." for c in board.columns)
    return " ".join(dict.fromkeys(meanings))


def _summary(board: Board, title: str, notes: Sequence[str]) -> Table:
    effects, names = Effects(board), [gold.name for gold in board.golds]
    headings = [f"{label_of(column.metric)} on {names[column.place]}" for column in board.columns]
    for column, _ in effects.shifts:
        which = f", {names[column.place]}" if len(names) > 2 else ""
        headings.append(f"Δ {label_of(column.metric)}{which}")
    rows: list[list[Cell]] = [
        [row.name, f"Δ {row.train}" if base else row.train, *figures]
        for row, base, figures in effects.lines(board.figures())
    ]
    has_gains = len(rows) > len(board.rows)
    direction = ["A Δ row is the gain over its system's first row."] if has_gains else []
    return Table(
        title,
        ["system", "trained on", *headings],
        rows,
        [*direction, *effects.notes(), *notes],
        board.digits,
        SECTION,
        signatures=board.signatures(is_resampled=bool(effects)),
    )


def _detail(board: Board, title: str, notes: Sequence[str]) -> Table:
    """A line for each row and gold. The golds of one benchmark have the same columns."""
    rows: list[list[Cell]] = []
    for row in board.rows:
        for system in row.systems:
            figures = (
                figure_of(system, c.metric, board.digits) for c in board.columns if not c.place
            )
            rows.append([row.name, row.train, system.gold.name, *figures])
    headings = [label_of(column.metric) for column in board.columns if not column.place]
    return Table(
        title,
        ["system", "trained on", "tested on", *headings],
        rows,
        notes,
        board.digits,
        SECTION,
        signatures=board.signatures(is_resampled=False),
    )
