"""A table's rows. Each holds one system, trained in one way, on any number of data sets."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from ..core.errors import InputError, unknown_name
from ..core.gold import Gold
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
    def label(self) -> str:
        is_shown = self.needs_training and self.train
        return f"{self.name}, trained on {self.train}" if is_shown else self.name


def rows_of(systems: Iterable[System], golds: Sequence[Gold]) -> list[Row]:
    """In the order given, but with the rows of one system together."""
    by_name: dict[str, list[System]] = {}
    for system in systems:
        by_name.setdefault(system.row_name, []).append(system)
    return [row for name, own in by_name.items() for row in _rows_called(name, own, golds)]


def _rows_called(name: str, systems: Sequence[System], golds: Sequence[Gold]) -> Iterator[Row]:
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


def chosen_rows(rows: Sequence[Row], choices: Sequence[str]) -> list[Row]:
    """Each choice is a row's name, or a predictor for all its rows. NEW=CHOICE renames them."""
    chosen: dict[int, Row] = {}
    earlier_names: dict[str, str] = {}
    for choice in choices:
        new, _, old = choice.partition("=")
        if rows_called(choice, rows) or not old:
            new, old = "", choice
        if not (called := rows_called(old, rows)):
            raise unknown_name("row", old, [row.label for row in rows])
        for row in called:
            # What the choice does not spell out, such as the model, still tells its rows apart.
            name = new + row.name[len(old) :] if new else row.name
            if earlier_names.setdefault(name, row.name) != row.name:
                raise _repeated(name)
            chosen.setdefault(id(row), replace(row, name=name))
    return list(chosen.values())


def rows_called(name: str, rows: Sequence[Row]) -> list[Row]:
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
