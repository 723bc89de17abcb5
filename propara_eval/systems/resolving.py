"""From what a user calls a system to a `System`, for every command and for Python.

A system is a file, a run's folder, an Inspect log, a published name, or NAME=A,B,C for seeds.
A folder of runs stands for all the systems in it. This module chooses the gold for each.
"""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.errors import InputError, counted, listing, quote, unknown_name
from ..core.files import PathLike
from ..core.gold import Gold
from ..core.home import REPLIES
from ..data.catalog import canonical, is_named, load_corpus, load_gold, named_apart
from ..data.task import DEFAULT_GOLD
from ..scoring.scores import resolve_gold
from .names import labelled
from .requests import Given, Request, Scope, published_by_name, requests_of
from .system import System, benchmark_of, notices_about

if TYPE_CHECKING:
    from ..runs.record import RunRecord


@dataclass
class Resolver:
    """Holds a command's options. Without `gold` and `split`, a run is scored on its own.

    Below, a `whole` is a split as it was loaded, and its `part` is what remains to be scored after
    the runs' limits and `shared_with`.
    """

    gold: PathLike | Gold | None = None
    split: str | None = None
    shared_with: PathLike | None = None
    identical: bool = False
    allow_missing: bool = False
    default_gold: str = DEFAULT_GOLD
    needs_labels: bool = True
    # For a table with a column for each data set: their names, or () for the runs' own. One
    # request may then give a system on each of them.
    columns: Sequence[str] | None = None
    # The golds of the systems last resolved, in order.
    golds: list[Gold] = field(default_factory=list, init=False)
    _sources: set[str] = field(default_factory=set, init=False)
    _loaded: dict[tuple[str, str], Gold] = field(default_factory=dict, init=False)

    def resolve(
        self, systems: Iterable[Given] | Mapping[str, Given], *, is_single: bool = False
    ) -> list[System]:
        """Nothing is printed yet."""
        named = systems.items() if isinstance(systems, Mapping) else ((None, s) for s in systems)
        chosen = self.columns or ([str(self.gold)] if isinstance(self.gold, str | Path) else [])
        requests = [
            request
            for number, (name, given) in enumerate(named, 1)
            if not _is_a_store(given)
            for request in requests_of(given, name, number, Scope(chosen, self.split, is_single))
        ]
        records = [record for each in requests for record in each.records if record]
        self._sources = {*map(canonical, chosen), *(self._choice(each)[0] for each in records)}
        if self.columns is not None and len(wholes := self._wholes_of_columns(records)) > 1:
            return labelled(self._across(requests, records, wholes))
        return labelled(self._each_on_one_gold(requests, records))

    def one(self, given: Given) -> System:
        """For all that needs predictions, and cannot do with quoted figures."""
        system, *others = self.resolve([given], is_single=True)
        if others:
            raise InputError(
                f"{given} holds the runs of {len(others) + 1} systems or data sets. Name one run's "
                f"folder, such as {system.seeds[0].folder}; `propara-eval table` shows them all."
            )
        require_predictions(system)
        return system

    def with_baseline(
        self, given: Sequence[Given] | Mapping[str, Given], against: str | None
    ) -> tuple[list[System], int | None]:
        """The systems and the baseline's index. It is one of them, by name or path, or is added."""
        systems = self.resolve(given)
        if against is None:
            return systems, None
        names = [(system.name, system.label, system.row_name) for system in systems]
        matches = [index for index, own in enumerate(names) if against in own]
        # Letter case is ignored last, and never so that a file called meet.tsv stands in for MeeT.
        if not any(published_by_name(against, system.gold) for system in systems):
            folded = against.casefold()
            matches = matches or [
                i for i, own in enumerate(names) if folded in map(str.casefold, own)
            ]
        # In a table, a system's runs on several golds are one row, with one label.
        rivals = {systems[i].name if self.columns is None else systems[i].label for i in matches}
        if len(rivals) > 1:
            choices = listing(map(quote, sorted(rivals)))
            raise InputError(
                f"Several systems are called {against}. Give --against one of {choices}."
            )
        if matches:
            return systems, matches[0]
        is_known = os.path.lexists(against) or any(
            published_by_name(against, s.gold) for s in systems
        )
        if isinstance(given, Mapping) or not (is_known or set("=,") & set(against)):
            raise unknown_name("system", against, dict.fromkeys(s.label for s in systems))
        more = self.resolve([*given, against])
        others, baseline = more[: len(systems)], more[len(systems)]
        matches = [index for index, other in enumerate(others) if _is_same(other, baseline)]
        return (self.resolve(given), matches[0]) if matches else (more, len(others))

    def _each_on_one_gold(
        self, requests: Sequence[Request], records: Sequence["RunRecord"]
    ) -> list[System]:
        """What has no record of its own is taken to be for the same data as the runs beside it."""
        of_runs = self._golds_of(records)
        wholes = []
        for request in requests:
            own = self._golds_of(filter(None, request.records))
            if len(own) > 1:
                raise InputError(
                    f"The seeds of {request.name} were run on different data: "
                    f"{listing(gold.label for gold in own)}. Give them as separate systems."
                )
            wholes += own or (of_runs if len(of_runs) == 1 else [self._gold_of(None)])
        parts = self._parts_of(wholes, records)
        return [
            request.system_on(
                parts[id(whole)], list(self._notices_on_gold(request, whole)), self.allow_missing
            )
            for request, whole in zip(requests, wholes, strict=True)
        ]

    def _across(
        self, requests: Sequence[Request], records: Sequence["RunRecord"], wholes: Sequence[Gold]
    ) -> list[System]:
        parts = self._parts_of(wholes, records)
        systems = [system for request in requests for system in self._spread(request, parts)]
        if empty := [g.label for g in self.golds if all(s.gold is not g for s in systems)]:
            raise InputError(
                f"None of these systems has predictions for {listing(empty)}. Run one there, or "
                "leave it out of --gold.",
                details=notices_about(systems, of_files=False),
            )
        return systems

    def _wholes_of_columns(self, records: Sequence["RunRecord"]) -> list[Gold]:
        """Each named data set, on the splits that its runs have. By default, the runs' own."""
        of_runs, golds = self._golds_of(records), []
        for source in dict.fromkeys(map(canonical, self.columns or ())):
            own = [g for (name, _), g in self._loaded.items() if name == source]
            golds += own or [self._load(source, self.split or "test")]
        if golds and (other := [g.label for g in of_runs if all(g is not each for each in golds)]):
            raise InputError(
                f"A run is on {listing(other)}, which --gold does not name. Add that data set, or "
                "leave the run out."
            )
        return golds or of_runs

    def _spread(self, request: Request, parts: Mapping[int, Gold]) -> Iterator[System]:
        """Each run goes to its own gold, and each file or published name to those that it fits."""
        seeds: dict[int, list[int]] = {key: [] for key in parts}
        notices: list[str] = []
        for index, record in enumerate(request.records):
            seed = request.with_seeds([index])
            if record:
                whole = self._gold_of(record)
                notices += self._notices_on_gold(seed, whole)
                seeds[id(whole)].append(index)
                continue
            fitting = []
            if len(request.sources) > 1 and self.shared_with is not None:
                # A file for each corpus would fit both slices, and pass for two seeds.
                with suppress(InputError):
                    fitting = self._answered_by(seed, {id(g): g for g in self._loaded.values()})
            fitting = fitting or self._answered_by(seed, parts)
            for key in fitting:
                seeds[key].append(index)
            if others := [gold.label for key, gold in parts.items() if key not in fitting]:
                notices.append(
                    f"{seed.sources[0]} has no score on {listing(others)}, since it does not cover "
                    "all the documents and entities there."
                )
        for key, indexes in seeds.items():
            if indexes:
                yield request.with_seeds(indexes).system_on(parts[key], notices, self.allow_missing)

    def _answered_by(self, seed: Request, golds: Mapping[int, Gold]) -> list[int]:
        """The keys of those that its predictions answer most fully, or that it has a quote for."""
        gaps, errors = {}, []
        for key, gold in golds.items():
            published = published_by_name(seed.sources[0], gold)
            try:
                scored = seed.system_on(gold, (), self.allow_missing).scores
            except InputError as error:
                if published and gold.label in published.predictions:
                    raise  # A failed download must not pass for a missing score.
                errors.append(error)
            else:
                answers = (each.predictions for each in scored)
                gaps[key] = [(not each.has_gold_entities, each.filled) for each in answers]
        if not gaps:
            raise errors[0]
        fullest = min(filter(None, gaps.values()), default=[])
        return [key for key, gap in gaps.items() if gap in ([], fullest)]

    def _choice(self, record: "RunRecord | None") -> tuple[str, str]:
        """The data set and the split: each as the user names it, or else as the record does."""
        source, split = (record.gold, record.split) if record else (self.default_gold, "test")
        if self.gold and not isinstance(self.gold, Gold):
            source = canonical(self.gold)
        return source, self.split or split

    def _gold_of(self, record: "RunRecord | None") -> Gold:
        if isinstance(self.gold, Gold):
            return self.gold
        source, split = self._choice(record)
        if record and not (self.gold or is_named(source) or os.path.lexists(source)):
            raise InputError(
                f"{record.name} was run on {source}, which is not here. Put it back or add it with "
                "`propara-eval data add`, or name another copy with --gold."
            )
        return self._load(source, split)

    def _golds_of(self, records: Iterable["RunRecord"]) -> list[Gold]:
        return list({id(gold): gold for gold in map(self._gold_of, records)}.values())

    def _load(self, source: str, split: str) -> Gold:
        if (source, split) not in self._loaded:
            load = load_gold if self.needs_labels else load_corpus
            self._loaded[source, split] = named_apart(load(source, split), source, self._sources)
        return self._loaded[source, split]

    def _parts_of(self, wholes: Sequence[Gold], records: Sequence["RunRecord"]) -> dict[int, Gold]:
        """By the id of the whole. They become `self.golds`."""
        parts = {}
        for key, whole in {id(each): each for each in wholes}.items():
            own = [record for record in records if self._gold_of(record) is whole]
            gold = whole.first(min((r.limit for r in own if r.limit), default=None))
            if gold is not whole:
                first = counted(len(gold.grids), "document")
                notice = f"Only the first {first} count, since a run was limited to them."
                gold = replace(gold, notices=(*gold.notices, notice))
            _, split = self._choice(own[0] if own else None)
            parts[key] = resolve_gold(gold, split, self._shared_with(whole), self.identical)
        self.golds = list(parts.values())
        return parts

    def _shared_with(self, whole: Gold) -> PathLike | None:
        """A data set shares all with itself, so its own column is cut down by the next one's."""
        if self.shared_with is None or self.columns is None:
            return self.shared_with
        alike = {
            source: gold
            for (source, _), gold in self._loaded.items()
            if (benchmark_of(gold), gold.split) == (benchmark_of(whole), whole.split)
        }
        if alike.get(canonical(self.shared_with)) is not whole:
            return self.shared_with
        return next((source for source in alike if alike[source] is not whole), self.shared_with)

    def _notices_on_gold(self, request: Request, gold: Gold) -> Iterator[str]:
        for record in filter(None, request.records):
            is_as_run = record.gold_hash == gold.data_hash
            if self._loaded.get((record.gold, record.split)) is gold:
                if not is_as_run:
                    record.faults.append(f"the data set {record.gold} has changed since the run")
            elif not (is_as_run and isinstance(self.gold, Gold)):
                own = f"{record.gold} {record.split}"
                yield f"{request.name} was run on {own}, and is scored on {gold.label}."
        is_default = isinstance(self.gold, Gold) or self._loaded.get(self._choice(None)) is gold
        if not (any(request.records) or is_default):
            yield f"{request.name} is scored on {gold.label}, as the runs beside it are."


def require_predictions(system: System) -> None:
    if system.quote:
        raise InputError(
            f"We have only quoted figures for {system.name}, and no predictions. Leave it out "
            "here; `propara-eval table` can show its figures."
        )


def _is_a_store(given: Given) -> bool:
    """A shell's `runs/*` names the experiment's store beside its runs."""
    if not (isinstance(given, str | Path) and Path(given).name.startswith(REPLIES)):
        return False
    return any(Path(given).parent.glob("*/run.json"))


def _is_same(first: System, second: System) -> bool:
    if first.published:
        return first.published is second.published
    return _paths_of(first) == _paths_of(second)


def _paths_of(system: System) -> list[str]:
    return [os.path.realpath(str(seed.predictions)) for seed in system.seeds]
