"""A system: its predictions for each seed, the gold that they answer, and what else is known."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.errors import InputError
from ..core.files import PathLike
from ..core.gold import Gold, InMemory
from ..core.unanswered import percent_of
from ..data.catalog import canonical, is_named, open_dataset
from ..data.task import find_task
from ..scoring.scores import Scores, score
from .published import PublishedSystem, Quote

if TYPE_CHECKING:
    from ..core.mistakes import Explanation
    from ..runs.record import RunRecord


@dataclass(frozen=True, eq=False)
class Seed:
    """One set of predictions. A run and an Inspect log come with a record."""

    predictions: PathLike | InMemory
    gold: Gold
    record: "RunRecord | None" = None
    folder: Path | None = None
    allow_missing: bool = False

    @property
    def model(self) -> object:
        """Equal for the predictions that one trained model made."""
        if record := self.record:
            return record.system_id, record.train, record.train_hash, record.seed
        return self.predictions

    @cached_property
    def scores(self) -> Scores:
        return score(self.predictions, self.gold, allow_missing=self.allow_missing)

    @property
    def unanswered(self) -> float | None:
        """The percentage of the scored cells; or of the whole run, if its record has no more."""
        if self.record and self.record.unanswered is not None:
            return percent_of(self.record.unanswered, self.gold.documents)
        return self.record.unanswered_percent if self.record else None

    def with_unanswered(self, explanations: list["Explanation"]) -> list["Explanation"]:
        if not self.record or (rows := self.record.unanswered) is None:
            return explanations
        return [each._replace(unanswered=rows.get(each.document.id, ())) for each in explanations]


@dataclass(frozen=True, eq=False)
class System:
    # Programs get its name, and readers its shorter label.
    name: str
    label: str
    gold: Gold
    # It has none if we know only the figures that its paper prints.
    seeds: Sequence[Seed]
    published: PublishedSystem | None = None
    # What was decided for the user in finding it.
    notices: Sequence[str] = ()
    # Whether `name` is a name, and not just the path at which it was found.
    is_named: bool = True
    # Its label without its data. The same system has this name on every data set.
    row_name: str = ""

    @cached_property
    def scores(self) -> list[Scores]:
        for first, second in combinations(self.seeds, 2):
            is_copy = first.scores.predictions.grids == second.scores.predictions.grids
            if is_copy and not _are_two_runs(first.record, second.record):
                raise InputError(
                    f"Two seeds of {self.label} have the same predictions, which would make its "
                    "training look steadier than it is. Give each run once."
                )
        return [seed.scores for seed in self.seeds]

    @property
    def only_seed(self) -> Seed:
        """For a command that writes one file."""
        if len(self.seeds) > 1:
            raise InputError("A file holds one seed's predictions. Give the seeds one by one.")
        return self.seeds[0]

    @property
    def quote(self) -> Quote | None:
        return self.published.quote_for(self.gold) if self.published and not self.seeds else None

    @property
    def is_reference(self) -> bool:
        return self.published is not None and self.published.is_reference

    @property
    def leak(self) -> str | None:
        """A note, if its model is known to have met some of this benchmark's test text."""
        models = " ".join(str(r.provenance.get("model") or "") for r in self.records).casefold()
        for dataset in find_task(self.gold.task).datasets if models.strip() else ():
            # Copies and editions of a data set keep its prompts.
            is_of_it = (
                dataset.name == self.gold.name
                or dataset.prompts.items() & self.gold.prompts.items()
            )
            for name, note in dataset.leaks.items() if is_of_it else ():
                if name in models:
                    return note
        return None

    @property
    def metrics(self) -> list[str]:
        return list(self.quote.figures if self.quote else self.scores[0])

    @property
    def records(self) -> list["RunRecord"]:
        return [seed.record for seed in self.seeds if seed.record]

    @property
    def train(self) -> str:
        return next((record.train or "" for record in self.records), "")

    @property
    def is_trained_elsewhere(self) -> bool:
        """Whether it learnt from another data set than the one that it was run on."""
        return any(r.train and canonical(r.train) != canonical(r.gold) for r in self.records)

    @property
    def cost(self) -> float | None:
        """The mean over its runs."""
        costs = [record.usage.get("cost") for record in self.records]
        known = [cost for cost in costs if isinstance(cost, int | float)]
        return sum(known) / len(known) if known and len(known) == len(self.seeds) else None

    @property
    def unanswered(self) -> float | None:
        """The mean percentage over its seeds, if it prompted a model."""
        known = [seed.unanswered for seed in self.seeds if seed.unanswered is not None]
        return sum(known) / len(known) if known else None

    @property
    def faults(self) -> list[str]:
        """Why its figures may mislead."""
        reasons = (why for record in self.records for why in record.warnings)
        return [f"{self.label}: {why}." for why in dict.fromkeys(reasons)]

    @property
    def warnings(self) -> list[str]:
        """Its faults, and how much it left unanswered. They stand beside its figures everywhere."""
        if not self.unanswered:
            return self.faults
        what = next(r.what_is_unanswered for r in self.records if r.unanswered_percent is not None)
        if any(what in fault for fault in self.faults):
            return self.faults
        percent = f"{self.unanswered:.1f}%" if self.unanswered >= 0.1 else "under 0.1%"
        return [*self.faults, f"{self.label}: {percent} of {what}."]

    @property
    def seed_labels(self) -> list[str]:
        """Each seed's own number if all have one, or else its place in the list."""
        own = dict.fromkeys(record.seed for record in self.records if record.seed is not None)
        return list(map(str, own if len(own) == len(self.seeds) else range(1, len(self.seeds) + 1)))

    def has_score(self, metric: str) -> bool:
        """As opposed to a count, which is neither resampled nor better when it is higher."""
        if self.quote:
            return metric in self.quote.figures
        family, _, name = metric.partition(".")
        tally = self.scores[0].tallies.get(family)
        return tally is not None and name in tally.metrics()

    def has_the_seeds_of(self, other: "System") -> bool:
        """Whether they are the same trained models, whatever they were tested on."""
        return [seed.model for seed in self.seeds] == [seed.model for seed in other.seeds]

    def on(self, gold: Gold) -> "System":
        """The same predictions, against some of its documents or against another data set's."""
        if gold is self.gold:
            return self
        return replace(self, gold=gold, seeds=[replace(seed, gold=gold) for seed in self.seeds])


def by_gold(systems: Iterable[System]) -> list[list[System]]:
    groups: dict[int, list[System]] = {}
    for system in systems:
        groups.setdefault(id(system.gold), []).append(system)
    return list(groups.values())


def benchmark_of(gold: Gold) -> tuple[str, tuple[str, ...]]:
    """Equal for the golds whose scores measure the same thing."""
    return gold.task, gold.families


def golds_of(systems: Iterable[System]) -> list[Gold]:
    return [group[0].gold for group in by_gold(systems)]


def caveats(systems: Iterable[System]) -> list[str]:
    """Those of the data sets that the systems were tested or trained on."""
    found = {}
    for system in systems:
        found[system.gold.name] = system.gold.caveat
        if is_named(system.train):
            found.setdefault(system.train, open_dataset(system.train).caveat)
    return [f"{name}: {caveat}" for name, caveat in sorted(found.items()) if caveat]


def notices_about(systems: Iterable[System], *, of_files: bool = True) -> list[str]:
    """All that the user should be told, each thing once. `of_files` reads the predictions."""

    def about(system: System) -> Iterator[str]:
        yield from (*system.notices, *system.gold.notices)
        if of_files and not system.published:  # The user cannot fix a published file.
            yield from (notice for scores in system.scores for notice in scores.notices)
        yield from system.warnings

    return list(dict.fromkeys(notice for system in systems for notice in about(system)))


def refuse_mixed_readers(systems: Iterable[System]) -> None:
    """The same replies can score ten points apart under two readers."""
    by_task: dict[str, list[Seed]] = {}
    for system in systems:
        read = [seed for seed in system.seeds if seed.record and seed.record.reader]
        by_task.setdefault(system.gold.task, []).extend(read)
    for seeds in by_task.values():
        readers = {seed.record.reader or 0: seed for seed in seeds if seed.record}
        if len(readers) > 1:
            oldest = readers[min(readers)]
            raise InputError(
                f"The replies of {oldest.folder or oldest.predictions} were read by reader "
                f"{min(readers)}, and others by reader {max(readers)}, so their scores do not "
                "compare. Read each earlier run again: `propara-eval run --from RUN --out RUN "
                "--set offline=true`. Without that setting, it also asks again where it must."
            )


def _are_two_runs(first: "RunRecord | None", second: "RunRecord | None") -> bool:
    """Two seeds of a predictor may well give the same predictions."""
    if not (first and second):
        return False
    return first.is_a_real_seed and second.is_a_real_seed and first.seed != second.seed
