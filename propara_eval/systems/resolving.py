"""From what a user calls a system to a `System`, for every command and for Python.

A system is a file, a run's folder, an Inspect log, a published name, or NAME=A,B,C for seeds.
A folder of runs stands for all the systems in it.
"""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.errors import InputError, counted, listing, quote, unknown_name
from ..core.files import PathLike
from ..core.gold import Gold
from ..data.catalog import canonical, is_named, load_corpus, load_gold
from ..data.predictions import predictions_at, run_folder_of
from ..data.source import STANDARD_INPUT
from ..data.task import DEFAULT_GOLD, all_tasks
from ..scoring.scores import resolve_gold
from .names import labelled, short_name
from .published import find_published, published_as, published_systems
from .requests import Given, Request, Scope, published_by_name, requests_of
from .system import Seed, System

if TYPE_CHECKING:
    from ..runs.record import RunRecord


@dataclass
class Resolver:
    """Holds a command's options. Without `gold` and `split`, a run is scored on its own."""

    gold: PathLike | Gold | None = None
    split: str | None = None
    shared_with: PathLike | None = None
    identical: bool = False
    allow_missing: bool = False
    default_gold: str = DEFAULT_GOLD
    needs_labels: bool = True
    # The golds of the systems last resolved, in order.
    golds: list[Gold] = field(default_factory=list, init=False)
    _sources: set[str] = field(default_factory=set, init=False)
    _loaded: dict[tuple[str, str], Gold] = field(default_factory=dict, init=False)

    def resolve(
        self, systems: Iterable[Given] | Mapping[str, Given], *, is_single: bool = False
    ) -> list[System]:
        """Nothing is printed yet."""
        named = systems.items() if isinstance(systems, Mapping) else ((None, s) for s in systems)
        chosen = self._named_sources()
        requests = [
            request
            for number, (name, given) in enumerate(named, 1)
            for request in requests_of(given, name, number, Scope(chosen, self.split, is_single))
        ]
        records = [record for each in requests for record in each.records if record]
        self._sources = {*map(canonical, chosen), *(self._choice(each)[0] for each in records)}
        return labelled(self._placed(requests, records))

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
        rivals = {self._baseline_called(systems[index]) for index in matches}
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

    def _named_sources(self) -> Sequence[str]:
        return [str(self.gold)] if isinstance(self.gold, str | Path) else []

    def _placed(self, requests: Sequence[Request], records: Sequence["RunRecord"]) -> list[System]:
        """What has no record of its own is taken to be for the same data as the runs beside it."""
        of_runs = self._golds_of(records)
        shared = of_runs[0] if len(of_runs) == 1 else None
        wholes = [self._gold_of_all(each, shared) for each in requests]
        distinct = {id(whole): whole for whole in wholes}
        parts = {key: self._part_of(whole, records) for key, whole in distinct.items()}
        self.golds = list(parts.values())
        return [
            self._system(request, parts[id(whole)], list(self._notices_on_gold(request, whole)))
            for request, whole in zip(requests, wholes, strict=True)
        ]

    def _baseline_called(self, system: System) -> str:
        return system.name

    def _shared_with(self, whole: Gold) -> PathLike | None:
        return self.shared_with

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

    def _load(self, source: str, split: str) -> Gold:
        if (source, split) not in self._loaded:
            load = load_gold if self.needs_labels else load_corpus
            gold = load(source, split)
            # A file or folder is called by the end of its path, unless another ends alike.
            is_ambiguous = sum(Path(each).name == Path(source).name for each in self._sources) > 1
            self._loaded[source, split] = replace(gold, name=source) if is_ambiguous else gold
        return self._loaded[source, split]

    def _golds_of(self, records: Iterable["RunRecord"]) -> list[Gold]:
        return list({id(gold): gold for gold in map(self._gold_of, records)}.values())

    def _choice(self, record: "RunRecord | None") -> tuple[str, str]:
        """The data set and the split: each as the user names it, or else as the record does."""
        source, split = (record.gold, record.split) if record else (self.default_gold, "test")
        if self.gold and not isinstance(self.gold, Gold):
            source = canonical(self.gold)
        return source, self.split or split

    def _gold_of_all(self, request: Request, shared: Gold | None) -> Gold:
        own = self._golds_of(filter(None, request.records))
        if len(own) > 1:
            raise InputError(
                f"The seeds of {request.name} were run on different data: "
                f"{listing(gold.label for gold in own)}. Give them as separate systems."
            )
        return own[0] if own else shared or self._gold_of(None)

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

    def _part_of(self, whole: Gold, records: Sequence["RunRecord"]) -> Gold:
        records = [record for record in records if self._gold_of(record) is whole]
        gold = whole.first(min((r.limit for r in records if r.limit), default=None))
        if gold is not whole:
            first = counted(len(gold.grids), "document")
            notice = f"Only the first {first} count, since a run was limited to them."
            gold = replace(gold, notices=(*gold.notices, notice))
        _, split = self._choice(records[0] if records else None)
        return resolve_gold(gold, split, self._shared_with(whole), self.identical)

    def _system(self, request: Request, gold: Gold, notices: list[str]) -> System:
        seeds, published, notices = [], None, [*request.notices, *notices]
        for source, record in zip(request.sources, request.records, strict=True):
            predictions, folder = source, None
            if published := published_by_name(source, gold):
                if published.quote_for(gold) and len(request.sources) == 1:
                    break
                made_for, predictions = published.predictions_for(gold)
                if made_for != gold.label:
                    notices.append(f"The predictions of {published.name} were made for {made_for}.")
            elif isinstance(source, str | os.PathLike):
                notices += _check_path(source, gold)
                predictions, folder = predictions_at(source), run_folder_of(source)
            seeds.append(Seed(predictions, gold, record, folder, self.allow_missing))
        name = published.name if published and not request.is_named else request.name
        has_a_name = request.is_named or published is not None
        label = name if has_a_name else _label_of(request)
        if len(seeds) > 1:
            published = None
        elif record := request.records[0]:
            published = published_as(record.address and record.sha256, gold.task)
        return System(name, label, gold, seeds, published, notices, has_a_name)


def require_predictions(system: System) -> None:
    if system.quote:
        raise InputError(
            f"We have only quoted figures for {system.name}, and no predictions. Leave it out "
            "here; `propara-eval table` can show its figures."
        )


def _label_of(request: Request) -> str:
    if record := request.records[0]:
        return short_name(record)
    return Path(request.name.removesuffix(".gz")).stem or request.name


def _check_path(source: PathLike, gold: Gold) -> list[str]:
    """Refuse a missing path that looks like a system's name. The reader reports any other."""
    if not isinstance(source, str) or source == STANDARD_INPUT or Path(source).stem != source:
        return []
    if system := find_published(source, gold.task):
        return [f"{source} is a path here, so it does not stand for the published {system.name}."]
    if os.path.lexists(source):
        return []
    for task in all_tasks():
        if system := find_published(source, task.name):
            splits = listing([*system.predictions, *system.quotes])
            raise InputError(f"{system.name} is known only on {splits}. Use that gold.")
    if known := [system.name for system in published_systems(gold.task)]:
        raise InputError(
            f"There is no file or published system {quote(source)}. Check the path, or choose "
            f"from {listing(known, 30)}."
        )
    return []


def _is_same(first: System, second: System) -> bool:
    if first.published:
        return first.published is second.published
    return _paths_of(first) == _paths_of(second)


def _paths_of(system: System) -> list[str]:
    return [os.path.realpath(str(seed.predictions)) for seed in system.seeds]
