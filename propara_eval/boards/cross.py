"""Across data sets: the effect of a corpus, and the leaderboard's tables of such effects.

An effect is how a system's score changes with its test data, or with its training data.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, combinations
from typing import NamedTuple

from ..core.errors import InputError, counted, listing
from ..core.gold import Gold
from ..data.subsets import shared_slice
from ..data.task import find_task
from ..render.table import Cell, Figure, Table
from ..scoring.resampling import FEWEST_UNITS
from ..systems.rows import THE_TESTED, Row, rows_of
from ..systems.system import System, benchmark_of, caveats, golds_of
from .board import Board, Resampling, figure_of
from .columns import Column, columns_across
from .comparison import paired, shared_ids, unpaired
from .scores import label_of

SECTION = "Across data sets"
_RESCORED = "A system that was run on one of the two is scored against both with those predictions."


class Shift(NamedTuple):
    """A further column: one of the board's, less the same metric on an earlier gold."""

    column: Column
    base: Column


class Line(NamedTuple):
    """A row's figures, and then its shifts. With a `base`, they are its gains over that row."""

    row: Row
    base: Row | None
    figures: Sequence[Figure]


@dataclass(frozen=True)
class Effects:
    board: Board

    def __bool__(self) -> bool:
        return bool(self.shifts or self._bases)

    @cached_property
    def shifts(self) -> list[Shift]:
        """Each gold is set against the first that shares documents and a tested system with it."""
        board, bases = self.board, dict[int, int]()
        for base, place in combinations(range(len(board.golds)), 2):
            is_on_both = any(_is_tested(row.cells[base], row.cells[place]) for row in board.rows)
            golds = [board.golds[base], board.golds[place]]
            is_one_split = len({gold.split for gold in golds} - {None}) <= 1
            if is_on_both and is_one_split and shared_ids(golds):
                bases.setdefault(place, base)
        columns = {(column.place, column.metric): column for column in board.columns}
        return [
            Shift(column, earlier)
            for column in board.columns
            if (earlier := columns.get((bases.get(column.place, -1), column.metric)))
        ]

    def lines(self, figures: Sequence[Sequence[Figure]]) -> Iterator[Line]:
        """The board's rows with these figures. After a system's rows come their differences."""
        rows, gains = self.board.rows, []
        shifted = self._shifted
        for index, row in enumerate(rows):
            yield Line(row, None, [*figures[index], *shifted[row]])
            if base := self._bases.get(row):
                untested = map(_difference, shifted[row], shifted[base])
                gains.append(Line(row, base, [*self._gains[row], *untested]))
            if index + 1 == len(rows) or rows[index + 1].name != row.name:
                yield from gains
                gains = []

    def notes(self) -> Iterator[str]:
        if not self:
            return
        directions = [f"{later.label} less {base.label}" for base, later in self._gold_pairs]
        if directions:
            yield f"A Δ column is {', or '.join(directions)}."
        yield "Each Δ is paired, and has its 95% interval and uncorrected p."
        tested = chain(*self._shifted.values(), *self._gains.values())
        if any(figure.p is not None and not figure.interval for figure in tested):
            yield f"A Δ has no interval if fewer than {FEWEST_UNITS} prompts or documents differ."
        retrained = [
            row.name
            for row, own in self._shifted.items()
            if row.train == THE_TESTED and any(figure.p for figure in own)
        ]
        if names := listing(dict.fromkeys(retrained), len(retrained)):
            yield f"Trained on each data set in turn, so that Δ includes that change: {names}."
        for golds in self._gold_pairs:
            if any(unpaired(golds)):
                shared = counted(len(shared_ids(golds)), "document")
                labels = " and ".join(gold.label for gold in golds)
                yield f"Between {labels}, Δ is over the {shared} that both have."

    def notices(self) -> list[str]:
        return [notice for golds in self._gold_pairs for notice in unpaired(golds)]

    @property
    def _gold_pairs(self) -> list[list[Gold]]:
        places = dict.fromkeys((base.place, column.place) for column, base in self.shifts)
        return [[self.board.golds[place] for place in pair] for pair in places]

    @cached_property
    def _bases(self) -> dict[Row, Row]:
        """For a row, the first one of the same system that learnt from other data."""
        bases: dict[Row, Row] = {}
        for base, row in combinations(self.board.rows, 2):
            is_retrained = base.name == row.name and base.train and row.train
            if is_retrained and any(map(_is_tested, base.cells, row.cells)):
                bases.setdefault(row, base)
        return bases

    @cached_property
    def _shifted(self) -> dict[Row, list[Figure]]:
        figures: dict[Row, list[Figure]] = {row: [] for row in self.board.rows}
        for place, base in dict.fromkeys((later.place, base.place) for later, base in self.shifts):
            columns = [column for column, _ in self.shifts if column.place == place]
            for row, own in figures.items():
                own += self._tested(row.cells[place], row.cells[base], columns)
        return figures

    @cached_property
    def _gains(self) -> dict[Row, list[Figure]]:
        figures: dict[Row, list[Figure]] = {row: [] for row in self._bases}
        for place in range(len(self.board.golds)):
            columns = [column for column in self.board.columns if column.place == place]
            for row, base in self._bases.items():
                figures[row] += self._tested(row.cells[place], base.cells[place], columns)
        return figures

    def _tested(
        self, system: System | None, base: System | None, columns: Sequence[Column]
    ) -> list[Figure]:
        figures = {}
        if system and base and _is_tested(system, base):
            own = [column._replace(place=0) for column in columns]
            board = self.board
            pair = Board.of(paired([system, base]), own, board.resampling, board.digits, [(0, 1)])
            for test in pair.comparisons[0].tests:
                figures[test.metric] = Figure(
                    test.difference, test.interval, is_difference=True, p=test.p
                )
        return [figures.get(column.metric, Figure(None)) for column in columns]


def _is_tested(*systems: System | None) -> bool:
    return all(system and system.seeds for system in systems)


def _difference(figure: Figure, base: Figure) -> Figure:
    if figure.value is None or base.value is None:
        return Figure(None)
    return Figure(figure.value - base.value, is_difference=True)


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
