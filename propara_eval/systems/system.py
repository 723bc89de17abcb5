"""A system: its predictions for each seed, the gold that they answer, and what else is known."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.errors import InputError, listing
from ..core.files import PathLike
from ..core.gold import Gold, InMemory
from ..core.grouping import grouped
from ..core.unanswered import percent_of
from ..data.catalog import canonical, is_named, open_dataset
from ..data.installed import find_task
from ..scoring.scores import Scores, in_wording, score
from .key import Key, Label, key_of
from .published import PublishedSystem, Quote
from .wordings import wordings_of

if TYPE_CHECKING:
    from ..core.mistakes import Explanation
    from ..runs.record import RunRecord

# The words of a model's name, where a capital or a digit may also start a word: Flan, T, XL.
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


@dataclass(frozen=True, eq=False)
class Seed:
    """One set of predictions. A run and an Inspect log come with a record."""

    predictions: PathLike | InMemory
    gold: Gold
    allow_missing: bool = False
    record: "RunRecord | None" = None
    folder: Path | None = None
    # For a paper's predictions: the data set and split that they were made for.
    published_for: str | None = None

    @property
    def seed_identity(self) -> object:
        """Equal for one seed of one system, whatever data it was trained or tested on."""
        return (self.record.system_id, self.record.seed) if self.record else self.predictions

    @property
    def trained_model_identity(self) -> object:
        """Equal for the predictions that one trained model made."""
        training = (self.record.train, self.record.train_hash) if self.record else None
        return self.seed_identity, training

    @property
    def train(self) -> str:
        """The data set that it learnt from, if that is known."""
        if self.published_for:
            return self.published_for.split()[0]
        return (self.record.train or "") if self.record else ""

    @cached_property
    def scores(self) -> Scores:
        return score(self.predictions, self.gold, allow_missing=self.allow_missing)

    @property
    def unanswered(self) -> float | None:
        """The percentage of the scored cells that are unanswered.

        An old record has only the whole run's percentage.
        """
        if self.record and self.record.unanswered is not None:
            return percent_of(self.record.unanswered, self.gold.documents)
        return self.record.unanswered_percent if self.record else None

    def with_unanswered(self, explanations: list["Explanation"]) -> list["Explanation"]:
        if not self.record or (rows := self.record.unanswered) is None:
            return explanations
        return [each._replace(unanswered=rows.get(each.document.id, ())) for each in explanations]


@dataclass(frozen=True, eq=False)
class System:
    """One system on one gold, with its seeds.

    A `Row` joins the `System`s that differ only in their gold.
    """

    # The path or name that the user typed. JSON shows this; tables show `label`.
    # On the leaderboard nothing is typed, so `entries.py` puts the full label here.
    given_as: str
    key: Key
    gold: Gold
    # It has none if we know only the figures that its paper prints.
    seeds: Sequence[Seed]
    published: PublishedSystem | None = None
    # Notices of the defaults that we chose, such as which gold a file is scored on.
    notices: Sequence[str] = ()
    # `labels.py` sets these two, once the systems beside it are known.
    label_among_others: Label | None = None
    shows_training: bool = False

    @property
    def row_label(self) -> Label:
        """The same on every data set, and for any training data."""
        return self.label_among_others or self.key.short

    @property
    def row_name(self) -> str:
        return str(self.row_label)

    @property
    def label(self) -> str:
        """Its row's name, with the training data where a reader needs that."""
        if not self.shows_training:
            return self.row_name
        training = f"trained on {self.train}" if self.train else "with no training data given"
        return str(self.row_label.plus(training))

    @property
    def names(self) -> list[str]:
        """All that a user may call it."""
        # A run with default settings is named after its predictor, which stands for all its runs.
        run_names = (record.name for record in self.records if record.name != record.listed_as)
        return [self.given_as, self.row_name, self.label, *run_names]

    @cached_property
    def scores(self) -> list[Scores]:
        for first, second in combinations(self.seeds, 2):
            is_copy = first.scores.predictions.grids == second.scores.predictions.grids
            if is_copy and not _are_two_runs(first.record, second.record):
                raise InputError(
                    f"Two seeds of {self.label} have the same predictions, which would make its "
                    "training look steadier than it is. Give each run once."
                )
        scores = [seed.scores for seed in self.seeds]
        return list(map(in_wording, scores, self.wordings)) if self.wordings else scores

    @cached_property
    def wordings(self) -> list[str]:
        """That of each of its `seeds`, if its score is the mean over several wordings."""
        return wordings_of([seed.record for seed in self.seeds])

    @property
    def only_seed(self) -> Seed:
        """For a command that writes one file."""
        if len(self.seeds) > 1:
            raise InputError("A file holds one seed's predictions. Give the seeds one by one.")
        return self.seeds[0]

    def require_predictions(self) -> None:
        if self.quote:
            raise InputError(
                f"We have only quoted figures for {self.given_as}, and no predictions. Leave it "
                "out here; `propara-eval table` can show its figures."
            )

    @property
    def quote(self) -> Quote | None:
        return self.published.quote_for(self.gold) if self.published and not self.seeds else None

    @property
    def is_reference(self) -> bool:
        return self.published is not None and self.published.is_reference

    @property
    def is_for_details_only(self) -> bool:
        is_marked = self.published is not None and self.gold.name in self.published.details_only
        return is_marked or any(record.details_only for record in self.records)

    @property
    def paper_note(self) -> str:
        """What a reader must know in order to use its paper's figures."""
        return self.published.note if self.published else ""

    @property
    def leak(self) -> str | None:
        """A note, if its model is known to have met some of this benchmark's test text."""
        models = [str(record.provenance.get("model") or "") for record in self.records]
        names = [*models, str(self.key.full)]
        words = {word.casefold() for name in names for word in _WORD.findall(name)}
        for dataset in find_task(self.gold.task).datasets:
            # Copies and editions of a data set have its documents' topics.
            is_a_copy = bool(dataset.topics.items() & self.gold.prompts.items())
            is_its_data = dataset.name == self.gold.name or is_a_copy
            if is_its_data and (known := words & dataset.leaks.keys()):
                return dataset.leaks[min(known)]
        return None

    @property
    def metrics(self) -> list[str]:
        return list(self.quote.figures if self.quote else self.scores[0])

    @property
    def records(self) -> list["RunRecord"]:
        return [seed.record for seed in self.seeds if seed.record]

    @property
    def train(self) -> str:
        return next((seed.train for seed in self.seeds if seed.train), "")

    @property
    def is_trained_elsewhere(self) -> bool:
        """Whether it learnt from another data set than the one that it was run on."""
        trained = (record for record in self.records if record.train)
        return any(canonical(str(each.train)) != canonical(each.gold) for each in trained)

    @property
    def cost(self) -> float | None:
        """The mean over its seeds, if each has a cost."""
        costs = [record.usage.get("cost") for record in self.records]
        known = [cost for cost in costs if isinstance(cost, int | float)]
        return sum(known) / len(known) if known and len(known) == len(self.seeds) else None

    @property
    def unanswered(self) -> float | None:
        """The mean percentage over its seeds, if it prompted a model."""
        known = [seed.unanswered for seed in self.seeds if seed.unanswered is not None]
        return sum(known) / len(known) if known else None

    @property
    def run_warnings(self) -> list[str]:
        """The warnings in its runs' records, which say why its figures may mislead."""
        return [f"{self.label}: {why}." for why in self._warnings_in_records]

    @property
    def caveats(self) -> list[str]:
        """What a reader must know of its paper's figures, and of its gold."""
        on_paper = [f"{self.label}: {self.paper_note}."] if self.paper_note else []
        return on_paper + ([self.gold.caveat] if self.gold.caveat else [])

    @property
    def warnings(self) -> list[str]:
        return self.warnings_for(self.label)

    def warnings_for(self, label: str) -> list[str]:
        """What must stand beside its figures everywhere, under the label that it has there."""
        warnings = self._warnings_in_records
        prompted = [record for record in self.records if record.unanswered_percent is not None]
        # If the unanswered share is large, the record has a warning of it already.
        if self.unanswered and not any(record.is_too_unanswered for record in prompted):
            percent = f"{self.unanswered:.1f}%" if self.unanswered >= 0.1 else "under 0.1%"
            warnings.append(f"{percent} of {prompted[0].what_is_unanswered}")
        if self._what_varies:
            warnings.append(f"its score is the mean of {self.seeds_in_words}, taken as seeds")
        return [f"{label}: {warning}." for warning in warnings]

    @property
    def seeds_in_words(self) -> str:
        """NAME=A,B,C may pool runs that differ in more than their seed."""
        if self._what_varies:
            return f"{len(self.seeds)} runs that differ in {self._what_varies}"
        return f"{len(self.seeds)} seeds"

    @property
    def seed_numbers(self) -> list[str]:
        """Each seed's own number if all have one, or else its position in the list."""
        numbers = dict.fromkeys(record.seed for record in self.records if record.seed is not None)
        if len(numbers) == len(self.seeds):
            return list(map(str, numbers))
        return [str(position) for position in range(1, len(self.seeds) + 1)]

    def has_score(self, metric: str) -> bool:
        """False for a count, which is neither resampled nor better when it is higher."""
        if self.quote:
            return metric in self.quote.figures
        family, _, name = metric.partition(".")
        tally = self.scores[0].tallies.get(family)
        return tally is not None and name in tally.metrics()

    def has_the_seeds_of(self, other: "System") -> bool:
        """Whether they are the same trained models, whatever they were tested on."""
        models = [seed.trained_model_identity for seed in self.seeds]
        return models == [seed.trained_model_identity for seed in other.seeds]

    def on(self, gold: Gold) -> "System":
        """The same predictions, against some of its documents or against another data set's."""
        if gold is self.gold:
            return self
        return replace(self, gold=gold, seeds=[replace(seed, gold=gold) for seed in self.seeds])

    @property
    def _warnings_in_records(self) -> list[str]:
        """One that holds for only some of its runs says so."""
        warnings = []
        for why in dict.fromkeys(why for record in self.records for why in record.warnings):
            runs = [record for record in self.records if why in record.warnings]
            where = f"in {len(runs)} of its {len(self.seeds)} runs"
            if self.wordings:
                where += f" ({listing(dict.fromkeys(str(each.wording) for each in runs))})"
            warnings.append(why if len(runs) == len(self.seeds) else f"{where}, {why}")
        return warnings

    @property
    def _what_varies(self) -> str | None:
        """The most telling difference between its runs, apart from their seeds."""
        if self.wordings:
            return None
        if len({record.system_id for record in self.records}) > 1:
            traits_by_run = [key_of(record).traits for record in self.records]
            for traits in traits_by_run:
                for name, trait in traits.items():
                    values = {each[name].value if name in each else None for each in traits_by_run}
                    if len(values) > 1:
                        return trait.noun
        if len({record.train for record in self.records}) > 1:
            return "training data"
        return None


def by_gold(systems: Iterable[System]) -> list[list[System]]:
    return list(grouped(systems, lambda system: system.gold.key).values())


def golds_of(systems: Iterable[System]) -> list[Gold]:
    return [group[0].gold for group in by_gold(systems)]


def caveats_of_data(systems: Iterable[System]) -> list[str]:
    """The caveats of the data sets that the systems were tested or trained on."""
    found = {}
    for system in systems:
        found[system.gold.name] = system.gold.caveat
        learnt_from = [system.train, *(record.pretrained_on for record in system.records)]
        for name in filter(is_named, learnt_from):
            found.setdefault(name, open_dataset(name).caveat)
    return [f"{name}: {caveat}" for name, caveat in sorted(found.items()) if caveat]


def notices_about(systems: Iterable[System], *, of_files: bool = True) -> list[str]:
    """All that the user should be told, each thing once. `of_files` reads the predictions."""

    def about(system: System) -> Iterator[str]:
        yield from (*system.notices, *system.gold.notices)
        if of_files and not system.published:  # The user cannot fix a published file.
            yield from (notice for scores in system.scores for notice in scores.notices)
        yield from system.warnings

    return list(dict.fromkeys(notice for system in systems for notice in about(system)))


def read_by_earlier_readers(systems: Iterable[System]) -> list[tuple[Seed, int, int]]:
    """The seeds whose replies were read by an older reply reader than other runs of their task.

    Each comes as (seed, its reader's version, the newest version). The same replies can score ten
    points apart under two versions.
    """
    readers = {
        seed: seed.record.reader
        for system in systems
        for seed in system.seeds
        if seed.record and seed.record.reader
    }
    newest: dict[str, int] = {}
    for seed, reader in readers.items():
        newest[seed.gold.task] = max(reader, newest.get(seed.gold.task, 0))
    with_newest = ((seed, reader, newest[seed.gold.task]) for seed, reader in readers.items())
    return [(seed, reader, latest) for seed, reader, latest in with_newest if reader < latest]


def _are_two_runs(first: "RunRecord | None", second: "RunRecord | None") -> bool:
    """Whether they are runs with other seeds or wordings, which may honestly agree."""
    if not (first and second):
        return False
    differ = (first.seed, first.wording) != (second.seed, second.wording)
    return first.is_a_real_seed and second.is_a_real_seed and differ
