"""What papers have published: each task's TOML file of systems, and papers' tables as JSON."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from ...core.download import Pinned, fetch
from ...core.errors import InputError, listing
from ...core.gold import Gold
from ...data.catalog import open_dataset
from ...data.installed import find_task

STORE = Path(__file__).parent
# The predictors that reimplement a paper's system, each with the name of the original.
REPLICAS = {
    "cgli": "CGLI",
    "et-bert": "ET_BERT",
    "et-gpt": "ET_GPT",
    "gpt-attn": "GPT attn",
    "gpt-indep": "GPT indep",
    "meet": "MeeT",
}


class Quote(NamedTuple):
    """Figures that we cannot recompute, exactly as their source prints them, by metric."""

    source: str
    figures: Mapping[str, str]


@dataclass(frozen=True)
class PublishedSystem:
    name: str
    authors: str
    year: int
    link: str = ""
    # Another name by which a command may ask for it.
    short_name: str = ""
    # What a reader must know in order to use its figures.
    note: str = ""
    # A bound, such as people's score, is not a system. It is neither ranked nor ever the best.
    is_reference: bool = False
    # The data sets on which it is a variant of another row, or in the long tail. There, the
    # leaderboard's summary leaves it out.
    details_only: Sequence[str] = ()
    # The keys of these two are the names of splits, such as "propara test".
    predictions: Mapping[str, Pinned] = field(default_factory=dict)
    quotes: Mapping[str, Quote] = field(default_factory=dict)

    @property
    def citation(self) -> str:
        return f"{self.authors}, {self.year}"

    def is_called(self, name: str) -> bool:
        return bool(name) and name.casefold() in (self.name.casefold(), self.short_name.casefold())

    def quote_for(self, gold: Gold) -> Quote | None:
        """A quoted figure holds only for the whole split."""
        return None if gold.selection else self.quotes.get(gold.label)

    def predictions_for(self, gold: Gold) -> tuple[str, Path]:
        """The split that they were made for, which has the gold's documents, and their file."""
        if gold.label in self.predictions:
            return gold.label, fetch(self.predictions[gold.label])
        ids = {document.id for document in gold.documents}
        for label, file in self.predictions.items():
            name, split = label.split()
            if ids <= open_dataset(name).ids.get(split, frozenset()):
                return label, fetch(file)
        raise InputError(
            f"We have nothing of {self.name} for these documents of {gold.label}, but only for "
            f"all of {listing([*self.predictions, *self.quotes])}. Leave it out, or use that gold."
        )


def published_systems(task: str) -> Sequence[PublishedSystem]:
    path = find_task(task).published
    return _read_systems(path) if path else ()


def find_published(name: str, task: str) -> PublishedSystem | None:
    return next((system for system in published_systems(task) if system.is_called(name)), None)


def published_as(sha256: str | None, task: str) -> PublishedSystem | None:
    """The system whose published predictions have this hash."""
    for system in published_systems(task) if sha256 else ():
        if any(file.sha256 == sha256 for file in system.predictions.values()):
            return system
    return None


@cache
def _read_systems(path: Path) -> Sequence[PublishedSystem]:
    import tomllib  # Scoring a file starts faster without it.

    return list(map(_system, tomllib.loads(path.read_text(encoding="utf-8"))["system"]))


def _system(stored: dict[str, Any]) -> PublishedSystem:
    predictions = {label: Pinned(**file) for label, file in stored.pop("predictions", {}).items()}
    quotes = {}
    for label, quote in stored.pop("quotes", {}).items():
        figures = {
            f"{family}.{name}": figure
            for family, by_name in quote["figures"].items()
            for name, figure in by_name.items()
        }
        quotes[label] = Quote(quote["source"], figures)
    return PublishedSystem(**stored, predictions=predictions, quotes=quotes)
