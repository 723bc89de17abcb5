"""A table's rows. Each joins the `System`s that differ only in their gold."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

from ..core.errors import InputError, listing, quote, unknown_name
from ..core.gold import Gold
from ..core.grouping import grouped
from ..data.predictions import predictions_at
from .key import Label
from .loader import Loader
from .published import PublishedSystem
from .requests import Given, Scope, published_by_name, requests_of
from .system import System

# In place of a data set's name, for a row that always learns from the data that it is tested on.
THE_TESTED = "the one tested on"


@dataclass(frozen=True, eq=False)
class Row:
    row_label: Label
    train: str
    # One for each of the table's golds, or None where the system has no result.
    by_gold: Sequence[System | None]
    # Whether the name alone would leave a reader wrong or unsure about the training data.
    needs_training: bool = False

    @classmethod
    def of(cls, system: System) -> "Row":
        """For a table of one gold, which has no column for the training data."""
        return cls(Label(system.label), system.train, [system])

    @property
    def row_name(self) -> str:
        return str(self.row_label)

    @property
    def label(self) -> str:
        is_shown = self.needs_training and self.train
        return f"{self.row_name}, trained on {self.train}" if is_shown else self.row_name

    @property
    def systems(self) -> list[System]:
        return [system for system in self.by_gold if system]

    @property
    def is_quoted(self) -> bool:
        return all(system.quote for system in self.systems)

    @property
    def published(self) -> PublishedSystem | None:
        return next((system.published for system in self.systems if system.published), None)

    @property
    def names(self) -> set[str]:
        """All that a user may call it."""
        of_systems = (name for system in self.systems for name in system.names)
        return {self.row_name, self.label, *of_systems}


def rows_of(systems: Iterable[System], golds: Sequence[Gold]) -> list[Row]:
    """In the order given, but with the rows of one system together."""
    by_name = grouped(systems, lambda system: system.row_name)
    return [row for same_name in by_name.values() for row in _rows_of_one(same_name, golds)]


def _rows_of_one(systems: Sequence[System], golds: Sequence[Gold]) -> Iterator[Row]:
    label, by_training = systems[0].row_label, _by_training(systems)
    for train, same_training in by_training.items():
        by_gold = {system.gold.key: system for system in same_training}
        if len(by_gold) < len(same_training):
            raise _repeated(str(label))
        is_shown = any(system.shows_training for system in same_training)
        needs_training = is_shown or len(by_training) > 1
        yield Row(label, train, [by_gold.get(gold.key) for gold in golds], needs_training)


def _by_training(systems: Sequence[System]) -> dict[str, list[System]]:
    """Each training corpus gets a row, but the runs that learnt from their own data share one.

    Otherwise a few-shot model would have a half-empty row for each data set.
    """
    runs_per_gold = Counter(system.gold.key for system in systems)
    # On these benchmarks the training corpus was varied on purpose, so each keeps its row.
    varied = {
        system.gold.benchmark
        for system in systems
        if system.is_trained_elsewhere or runs_per_gold[system.gold.key] > 1
    }
    in_domain = [system for system in systems if system.gold.benchmark not in varied]
    trainings = {system.train for system in in_domain}
    if len(trainings) <= 1:
        return grouped(systems, lambda system: system.train)
    merged_train = THE_TESTED if all(trainings) else ""  # Blank if one has no training data.
    return grouped(systems, lambda system: merged_train if system in in_domain else system.train)


def load_rows(
    loader: Loader,
    given: Sequence[Given] | Mapping[str, Given],
    against: str | None,
    arrange: Callable[[list[System]], list[Row]],
    row_choices: Sequence[str] = (),
) -> tuple[list[Row], Row | None]:
    """The chosen rows, and the row for `against`, which is loaded and appended if it is missing."""
    every = arrange(loader.load(given))
    if against and _must_be_loaded(against, every, loader.parts) and isinstance(given, Sequence):
        every = arrange(loader.load([*given, against]))
    rows, baseline = _chosen_rows(every, row_choices), None
    if against is not None:
        baseline = _row_called(against, rows) or _row_called(against, every)
        if not baseline:
            raise unknown_name("system", against, dict.fromkeys(row.label for row in rows + every))
        if baseline not in rows:
            rows.append(baseline)
    _refuse_repeated_labels(rows)
    return rows, baseline


def _must_be_loaded(against: str, rows: Sequence[Row], golds: Sequence[Gold]) -> bool:
    """Whether it stands for predictions that none of these rows has."""
    _, _, files = against.rpartition("=")
    is_a_path = os.path.lexists(against) or os.path.lexists(files.partition(",")[0])
    is_published = any(published_by_name(files, gold) for gold in golds)
    return (is_a_path or is_published) and not _row_called(against, rows)


def _refuse_repeated_labels(rows: Sequence[Row]) -> None:
    """Two rows may share a label only if they are on other data, or have the same predictions."""
    for first, second in combinations(rows, 2):
        if first.row_name != second.row_name:
            continue
        golds = [{system.gold.key for system in row.systems} for row in (first, second)]
        is_on_the_same_data = golds[0] & golds[1] and first.train == second.train
        is_another_system = first.systems[0].row_name != second.systems[0].row_name
        is_a_copy = _predictions_of(first) == _predictions_of(second)
        if (is_on_the_same_data or is_another_system) and not is_a_copy:
            raise _repeated(first.row_name)


def _predictions_of(row: Row) -> list[object]:
    return [seed.predictions for system in row.systems for seed in system.seeds]


def _row_called(against: str, rows: Sequence[Row]) -> Row | None:
    """By its label, by any other name, by its predictions, or at last as `--rows` would take it."""
    golds = (system.gold for row in rows for system in row.systems)
    published = list(filter(None, (published_by_name(against, gold) for gold in golds)))
    matches = [row for row in rows if against == row.label]
    matches = matches or [row for row in rows if against in row.names]
    if published:  # A file called meet.tsv must not stand in for MeeT.
        matches = matches or [row for row in rows if row.published in published]
    else:
        matches = matches or _rows_with_the_files_of(against, rows)
        matches = matches or list(_matching(against, rows))
    if len(matches) > 1:
        # Rows on several golds may share a label, and then only their paths differ.
        labels = [row.label for row in matches]
        names = labels if len(set(labels)) > 1 else [_first_path_of(row) for row in matches]
        choices = listing(map(quote, names))
        raise InputError(f"Several systems are called {against}. Give --against one of {choices}.")
    return matches[0] if matches else None


def _first_path_of(row: Row) -> str:
    system = row.systems[0]
    return next((str(seed.folder or seed.predictions) for seed in system.seeds), system.given_as)


def _rows_with_the_files_of(against: str, rows: Sequence[Row]) -> list[Row]:
    def real_paths(predictions: Iterable[object]) -> set[str]:
        paths = (each for each in predictions if isinstance(each, str | os.PathLike))
        return {os.path.realpath(predictions_at(path)) for path in paths}

    def holds(row: Row, wanted: set[str]) -> bool:
        by_gold = [real_paths(seed.predictions for seed in each.seeds) for each in row.systems]
        # The files of one of its golds, or of all of them together.
        return wanted in (*by_gold, set().union(*by_gold))

    requests = requests_of([against], Scope())
    wanted = [real_paths(seed.predictions for seed in each.given_seeds) for each in requests]
    return [row for row in rows if any(holds(row, files) for files in wanted)]


def _chosen_rows(rows: Sequence[Row], row_choices: Sequence[str]) -> list[Row]:
    """Each choice is a row's name, or a predictor for all its rows. NEW=CHOICE renames them."""
    if not row_choices:
        return list(rows)
    chosen: dict[Row, Row] = {}
    for choice in row_choices:
        new_name, _, old_name = choice.partition("=")
        if not old_name or _matching(choice, rows):  # A row's own name may hold = too.
            new_name, old_name = "", choice
        if not (matches := _matching(old_name, rows)):
            raise unknown_name("row", choice, [row.label for row in rows])
        for row, kept in matches.items():
            label = kept._replace(name=new_name) if new_name else row.row_label
            if row in chosen and chosen[row].row_label != label:
                raise InputError(f"--rows gives {row.label} two names. Choose each row once.")
            chosen[row] = replace(row, row_label=label)
    return list(chosen.values())


def _matching(choice: str, rows: Sequence[Row]) -> dict[Row, Label]:
    """The rows that the choice means, each with the part of its label that a new name must keep.

    For the choice `llm-grid`, that may be `(Qwen3-8B), temperature=0.7`. An empty label means that
    the new name replaces all of it.
    """
    if exact := [row for row in rows if choice in (row.row_name, row.label)]:
        return dict.fromkeys(exact, Label(""))
    folded, matches = choice.casefold(), {}
    for row in rows:
        label, key = row.row_label, row.systems[0].key
        if folded in map(str.casefold, (label.name, key.short.name, key.predictor or "")):
            matches[row] = label._replace(name="")
        elif folded == label.stem.casefold():
            matches[row] = Label("", distinctions=label.distinctions)
        elif folded in map(str.casefold, row.names):
            matches[row] = Label("")
    return matches


def _repeated(name: str) -> InputError:
    return InputError(
        f"Two rows would be called {name}. Name them as NAME=FILE, or give the seeds of one system "
        "as NAME=A,B,C."
    )
