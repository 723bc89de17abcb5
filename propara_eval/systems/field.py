"""The published systems that a leaderboard ranks its own runs among."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from ..core.download import DownloadError, fetch, is_cached
from ..core.gold import Gold
from ..data.catalog import is_at_hand, load_gold, open_dataset
from ..data.task import all_tasks
from ..runs.identity import system_id
from ..runs.record import RunRecord
from .published import PublishedSystem, published_systems
from .system import Seed, System


def every_published() -> list[PublishedSystem]:
    return [system for task in all_tasks() for system in published_systems(task.name)]


def data_sets_of(systems: Sequence[PublishedSystem]) -> list[str]:
    labels = (label for system in systems for label in (*system.predictions, *system.quotes))
    return list(dict.fromkeys(label.split()[0] for label in labels))


class Field:
    """Downloads and scores their predictions. What cannot be had is listed, and not dropped."""

    def __init__(self, golds: dict[tuple[str, str], Gold]) -> None:
        """`golds` holds those loaded so far, by name and split, and gets the further ones."""
        self._golds = golds
        self._failure = ""
        # Each row that could not be recomputed, with the reason.
        self.missing: list[tuple[str, str]] = []

    def entries(
        self, systems: Sequence[PublishedSystem], names: Collection[str], own: Sequence[System]
    ) -> Iterator[System]:
        """On the data sets of these names, unless `own` has the same predictions there."""
        present = {(entry.gold.label, record.sha256) for entry in own for record in entry.records}
        for system in systems:
            for label, file in system.predictions.items():
                name, split = label.split()
                if name not in names or (label, file.sha256) in present:
                    continue
                try:
                    gold = self._gold(name, split)
                    if self._failure and not is_cached(file):
                        raise DownloadError(self._failure)  # Each further try would wait again.
                    path = fetch(file)
                except DownloadError as error:
                    self._failure = self._failure or error.cause
                    why = "it could not be recomputed, since a download failed"
                    self.missing.append((f"{system.name} on {label}", why))
                else:
                    # A data set that the user added may have the name of a built-in one.
                    if open_dataset(name).downloads:
                        yield _entry(system, gold, path)

    @property
    def notices(self) -> list[str]:
        fix = "Connect, or see docs/data.md for working offline."
        return [f"{self._failure}. {fix}"] if self._failure else []

    def _gold(self, name: str, split: str) -> Gold:
        if (name, split) not in self._golds:
            if self._failure and not is_at_hand(open_dataset(name)):
                raise DownloadError(self._failure)
            self._golds[name, split] = load_gold(name, split)
        return self._golds[name, split]


def _entry(system: PublishedSystem, gold: Gold, predictions: Path) -> System:
    file = system.predictions[gold.label]
    record = RunRecord(
        system.name,
        "finished",
        gold.name,
        str(gold.split),
        gold.data_hash,
        origin="published",
        provenance={"note": system.note} if system.note else {},
        train=gold.name,
        sha256=file.sha256,
        address=file.address,
    )
    record.system_id = system_id(record)
    return System(system.name, system.name, gold, [Seed(predictions, gold, record)], system)
