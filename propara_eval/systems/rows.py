"""A table's rows. Each holds one system, trained in one way, on any number of data sets."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from ..core.errors import InputError, listing, quote, unknown_name
from ..core.gold import Gold
from .published import PublishedSystem
from .resolving import Resolver
from .system import System, benchmark_of

THE_TESTED = "the one tested on"


@dataclass(frozen=True, eq=False)
class Row:
    name: str
    train: str
    # One for each of the table's golds, or None where the system was not tested.
    cells: Sequence[System | None]
    # Whether the name alone would leave a reader wrong or unsure about the training data.
    needs_training: bool = False

    @classmethod
    def of(cls, system: System) -> "Row":
        return cls(system.label, system.train, [system])

    @property
    def systems(self) -> list[System]:
        return [system for system in self.cells if system]

    @property
    def is_quoted(self) -> bool:
        return all(system.quote for system in self.systems)

    @property
    def published(self) -> PublishedSystem | None:
        return next((system.published for system in self.systems if system.published), None)

    @property
    def label(self) -> str:
        is_shown = self.needs_training and self.train
        return f"{self.name}, trained on {self.train}" if is_shown else self.name


def rows_of(systems: Iterable[System], golds: Sequence[Gold]) -> list[Row]:
    """In the order given, but with the rows of one system together."""
    by_name: dict[str, list[System]] = {}
    for system in systems:
        by_name.setdefault(system.row_name, []).append(system)
    return [row for name, own in by_name.items() for row in _rows_of_one(name, own, golds)]


def _rows_of_one(name: str, systems: Sequence[System], golds: Sequence[Gold]) -> Iterator[Row]:
    # A few-shot model takes its examples from each data set in turn. That is one row, and not a
    # half-empty row for each data set.
    tested = Counter(id(system.gold) for system in systems)
    crossed = {
        benchmark_of(s.gold) for s in systems if s.is_trained_elsewhere or tested[id(s.gold)] > 1
    }
    at_home = [system for system in systems if benchmark_of(system.gold) not in crossed]
    is_one_row = len({system.train for system in at_home}) > 1
    home = THE_TESTED if all(system.train for system in at_home) else ""
    by_training: dict[str, list[System]] = {}
    for system in systems:
        train = home if is_one_row and system in at_home else system.train
        by_training.setdefault(train, []).append(system)
    for train, own in by_training.items():
        by_gold = {id(system.gold): system for system in own}
        if len(by_gold) < len(own):
            raise _repeated(name)
        is_unexpected = any(s.is_trained_elsewhere and not s.is_named for s in own)
        cells = [by_gold.get(id(gold)) for gold in golds]
        yield Row(name, train, cells, len(by_training) > 1 or is_unexpected)


def rows_and_baseline(
    resolver: Resolver, given: Sequence[str], choices: Sequence[str], against: str | None
) -> tuple[list[Row], Row | None]:
    """The rows that the user chose, and the one among them that the others are tested against."""
    rows = _chosen_rows(rows_of(resolver.resolve(given), resolver.golds), choices)
    if against is None:
        return rows, None
    called = [row for row in rows if against in (row.name, row.label)]
    if not called:  # It may be a path, a name in other letters, or a further system.
        systems, index = resolver.with_baseline(given, against)
        every, baseline = rows_of(systems, resolver.golds), systems[index or 0]
        rows = _chosen_rows(every, choices)
        if not any(baseline in row.cells for row in rows):
            rows += [row for row in every if baseline in row.cells]
        called = [row for row in rows if baseline in row.cells]
    if len(called) > 1:
        labels = listing(quote(row.label) for row in called)
        raise InputError(f"Several rows are called {against}. Give --against one of {labels}.")
    if called[0].is_quoted:
        raise InputError(
            f"We have only quoted figures for {called[0].label}, so nothing can be tested against "
            "it. Give --against a system that has predictions."
        )
    return rows, called[0]


def _chosen_rows(rows: Sequence[Row], choices: Sequence[str]) -> list[Row]:
    """Each choice is a row's name, or a predictor for all its rows. NEW=CHOICE renames them.

    With no choices, all are kept.
    """
    chosen: dict[int, Row] = {}
    earlier_names: dict[str, str] = {}
    for choice in choices:
        new, _, old = choice.partition("=")
        if _called(choice, rows) or not old:
            new, old = "", choice
        if not (called := _called(old, rows)):
            raise unknown_name("row", old, [row.label for row in rows])
        for row in called:
            # What the choice does not spell out, such as the model, still tells its rows apart.
            name = new + row.name[len(old) :] if new else row.name
            if earlier_names.setdefault(name, row.name) != row.name:
                raise _repeated(name)
            chosen.setdefault(id(row), replace(row, name=name))
    return list(chosen.values()) if choices else list(rows)


def _called(name: str, rows: Sequence[Row]) -> list[Row]:
    if exact := [row for row in rows if name in (row.name, row.label)]:
        return exact
    folded = name.casefold()
    return [
        row
        for row in rows
        if row.label.casefold() == folded
        or row.label.casefold().startswith((f"{folded} (", f"{folded}, "))
    ]


def _repeated(name: str) -> InputError:
    return InputError(
        f"Two rows would be called {name}. Name them as NAME=FILE, or give the seeds of one system "
        "as NAME=A,B,C."
    )
