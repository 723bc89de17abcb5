"""The gold that each run is scored on. Each split is loaded once."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ..core.errors import InputError
from ..core.files import PathLike
from ..core.gold import Gold
from ..data.catalog import canonical, is_named, load_corpus, load_gold, named_apart

if TYPE_CHECKING:
    from ..runs.record import RunRecord


@dataclass
class Golds:
    # What the user chose. Each overrides what a run's record says.
    gold: PathLike | Gold | None
    split: str | None
    default: str
    # False for a command that can work on text alone, without the gold's answers.
    needs_labels: bool
    # The names and paths of all the data in the command.
    _sources: set[str] = field(default_factory=set)
    _loaded: dict[tuple[str, str], Gold] = field(default_factory=dict)

    def expect(self, sources: Iterable[str], records: Iterable["RunRecord"]) -> None:
        """Register every data set of the command before any is loaded.

        Two files with one name can then get different labels.
        """
        self._sources.update(map(canonical, sources))
        self._sources.update(self._source_for(record) for record in records)

    def load(self, source: str, split: str) -> Gold:
        if (source, split) not in self._loaded:
            load = load_gold if self.needs_labels else load_corpus
            self._loaded[source, split] = named_apart(load(source, split), source, self._sources)
        return self._loaded[source, split]

    def of(self, record: "RunRecord | None") -> Gold:
        """The whole split that a run is scored on. None stands for a file, which has no record."""
        if isinstance(self.gold, Gold):
            return self.gold
        source = self._source_for(record)
        if record and not (self.gold or is_named(source) or os.path.lexists(source)):
            raise InputError(
                f"{record.name} was run on {source}, which is not here. Put it back or add it with "
                "`propara-eval data add`, or name another copy with --gold."
            )
        return self.load(source, self.split_for(record))

    def split_for(self, record: "RunRecord | None") -> str:
        return self.split or (record.split if record else "test")

    def is_the_runs_own(self, gold: Gold, record: "RunRecord") -> bool:
        """Whether it was loaded from the data set and split that the record names."""
        return self._loaded.get((record.gold, record.split)) is gold

    def is_the_default(self, gold: Gold) -> bool:
        """Whether a file that is given alone would be scored on it."""
        choice = self._source_for(None), self.split_for(None)
        return gold is self.gold or gold is self._loaded.get(choice)

    def source_of(self, gold: Gold) -> str | None:
        """Its name or path, unless the user gave it loaded."""
        return next((source for (source, _), each in self._loaded.items() if each is gold), None)

    def _source_for(self, record: "RunRecord | None") -> str:
        if self.gold and not isinstance(self.gold, Gold):
            return canonical(self.gold)
        return record.gold if record else self.default


def distinct(golds: Iterable[Gold]) -> list[Gold]:
    return list({gold.key: gold for gold in golds}.values())
