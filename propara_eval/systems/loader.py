"""From what a user calls a system to a `System`, for every command and for Python.

A system is a file, a run's folder, an Inspect log, a published name, or NAME=A,B,C for seeds.
A folder of runs stands for all the systems in it.

Below, a `whole` is a split as it was loaded. Its `part` is what is left of it to score, after the
runs' limits and `shared_with`.
"""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.errors import InputError, counted, listing
from ..core.files import PathLike
from ..core.gold import Gold, GoldKey
from ..data.catalog import canonical
from ..data.predictions import predictions_at, run_folder_of
from ..data.task import DEFAULT_GOLD
from ..scoring.scores import resolve_gold
from .golds import Golds, distinct
from .key import Key, key_of
from .labels import labelled
from .published import PublishedSystem, published_as
from .requests import Given, Request, Scope, Source, check_path, published_by_name, requests_of
from .system import Seed, System, notices_about

if TYPE_CHECKING:
    from ..runs.record import RunRecord


class Loader:
    """It holds a command's options. Without `gold` and `split`, a run is scored on its own."""

    def __init__(
        self,
        gold: PathLike | Gold | None = None,
        split: str | None = None,
        shared_with: PathLike | None = None,
        identical: bool = False,
        allow_missing: bool = False,
        *,
        default_gold: str = DEFAULT_GOLD,
        needs_labels: bool = True,
        columns: Sequence[str] | None = None,
    ) -> None:
        """`columns` is for a table of several data sets: their names, or () for the runs' own."""
        self.golds = Golds(gold, split, default_gold, needs_labels)
        # The golds of the systems that were loaded last, in order.
        self.parts: list[Gold] = []
        self._shared_with, self._identical = shared_with, identical
        self._allow_missing, self._columns = allow_missing, columns
        self._named_golds = columns or ([str(gold)] if isinstance(gold, str | Path) else [])
        self._keys: dict[str | None, Key] = {}
        self._overlaps: dict[object, int | None] = {}

    def load(
        self, systems: Iterable[Given] | Mapping[str, Given], *, is_single: bool = False
    ) -> list[System]:
        """Nothing is printed. What the user should be told is in each system's notices."""
        scope = Scope(self._named_golds, self.golds.split, is_single)
        return self.systems_of(requests_of(systems, scope))

    def systems_of(self, requests: Sequence[Request]) -> list[System]:
        records = [record for request in requests for record in request.records]
        self.golds.expect(self._named_golds, records)
        of_runs = distinct(map(self.golds.of, records))
        if len(columns := self._column_golds(of_runs)) > 1:
            return labelled(self._across(requests, columns, records))
        wholes = [self._only_gold_of(request, of_runs) for request in requests]
        parts = self._parts_of(wholes, records)
        return labelled(
            [
                self.system_of(request, whole, parts[whole.key])
                for request, whole in zip(requests, wholes, strict=True)
            ]
        )

    def one(self, given: Given) -> System:
        """For a command that takes one system, and needs its predictions."""
        system, *others = self.load([given], is_single=True)
        if others:
            raise InputError(
                f"{given} holds the runs of {len(others) + 1} systems or data sets. Name one run's "
                f"folder, such as {system.seeds[0].folder}; `propara-eval table` shows them all."
            )
        system.require_predictions()
        return system

    def system_of(self, request: Request, whole: Gold, part: Gold | None = None) -> System:
        """The request's predictions against this gold. They are read when they are first scored."""
        gold, first = part or whole, request.sources[0]
        published = published_by_name(first.predictions, gold)
        if published and published.quote_for(gold) and len(request.sources) == 1:
            seeds = []
        else:
            seeds = [self._seed_of(source, whole, gold) for source in request.sources]
        name, key = request.name, self._key_of(request)
        if published and not key.is_named:
            name, key = published.name, Key.called(published.name)
        if first.record and first.record.address:
            published = published_as(first.record.sha256, gold.task)
        notices = [*request.notices, *self._notices_on(request, whole, seeds)]
        return System(name, key, gold, seeds, published if len(seeds) <= 1 else None, notices)

    def _key_of(self, request: Request) -> Key:
        if record := request.sources[0].record:
            # A system's runs may differ in settings that change nothing, so they share one key.
            key = self._keys.setdefault(record.system_id, key_of(record))
        else:
            # A suffix starts with a letter, so the file lr0.1 has none.
            stem = re.sub(r"\.[A-Za-z]\w*$", "", Path(request.name.removesuffix(".gz")).name)
            key = Key.called(stem or request.name, is_named=False)
        if request.label:
            return replace(key, label=request.label, full_label=request.label, is_named=True)
        return key

    def _seed_of(self, source: Source, whole: Gold, part: Gold) -> Seed:
        given, allow_missing = source.predictions, self._allow_missing
        given = published_by_name(given, part) or given
        if isinstance(given, PublishedSystem):
            made_for, path = given.predictions_for(part)
            return Seed(path, part, allow_missing, published_for=made_for)
        if not isinstance(given, str | os.PathLike):
            return Seed(given, part, allow_missing)
        check_path(given, part)
        record = source.record and self._checked(source.record, whole)
        return Seed(predictions_at(given), part, allow_missing, record, run_folder_of(given))

    def _checked(self, record: "RunRecord", whole: Gold) -> "RunRecord":
        """The record, with what only the data can show: a changed gold, or a leak in training."""
        from ..runs.overlap import overlap_with  # It is slow to import, and files do not need it.

        if self.golds.is_the_runs_own(whole, record) and record.gold_hash != whole.data_hash:
            fault = f"the data set {record.gold} has changed since the run"
            record = replace(record, faults=[*record.faults, fault])
        # Old records and Inspect logs do not say how many tested documents they were trained on.
        if record.train and record.overlap is None:
            with suppress(InputError):  # With --gold, the run's own data need not be here.
                tested = self.golds.load(record.gold, record.split).first(record.limit)
                key = record.train, record.train_hash, tested.key
                if key not in self._overlaps:
                    self._overlaps[key] = overlap_with(record.train, tested, record.train_hash)
                record = replace(record, overlap=self._overlaps[key])
        return record

    def _notices_on(self, request: Request, whole: Gold, seeds: Sequence[Seed]) -> Iterator[str]:
        """They say what was decided for the user."""
        for record in request.records:
            is_given_again = whole is self.golds.gold and record.gold_hash == whole.data_hash
            if not (is_given_again or self.golds.is_the_runs_own(whole, record)):
                own = f"{record.gold} {record.split}"
                yield f"{request.name} was run on {own}, and is scored on {whole.label}."
        if not (request.records or self._columns or self.golds.is_the_default(whole)):
            yield f"{request.name} is scored on {whole.label}, as the runs beside it are."
        for source, seed in zip(request.sources, seeds, strict=False):
            if seed.published_for not in (None, whole.label):
                yield f"The predictions of {source.predictions} were made for {seed.published_for}."
            elif hidden := source.hidden_system(whole):
                yield (
                    f"{source.predictions} is a path here, so it does not stand for the published "
                    f"{hidden}."
                )

    def _only_gold_of(self, request: Request, of_runs: Sequence[Gold]) -> Gold:
        """A file has no record, so it is taken to be for the same data as the runs beside it."""
        own = distinct(map(self.golds.of, request.records))
        if len(own) > 1:
            raise InputError(
                f"The seeds of {request.name} were run on different data: "
                f"{listing(gold.label for gold in own)}. Give them as separate systems."
            )
        if own:
            return own[0]
        return of_runs[0] if len(of_runs) == 1 else self.golds.of(None)

    def _column_golds(self, of_runs: Sequence[Gold]) -> Sequence[Gold]:
        """Each named data set, on the splits that its runs have. By default, the runs' own."""
        if not self._columns:
            return () if self._columns is None else of_runs
        golds = []
        for source in dict.fromkeys(map(canonical, self._columns)):
            own = [gold for gold in of_runs if self.golds.source_of(gold) == source]
            golds += own or [self.golds.load(source, self.golds.split_for(None))]
        named = {gold.key for gold in golds}
        if others := [gold.label for gold in of_runs if gold.key not in named]:
            raise InputError(
                f"A run is on {listing(others)}, which --gold does not name. Add that data set, or "
                "leave the run out."
            )
        return golds

    def _across(
        self, requests: Sequence[Request], wholes: Sequence[Gold], records: Sequence["RunRecord"]
    ) -> list[System]:
        """One request may give a system on each of the golds."""
        parts = self._parts_of(wholes, records)
        systems = [system for each in requests for system in self._spread(each, wholes, parts)]
        filled = {system.gold.key for system in systems}
        if empty := [gold.label for gold in self.parts if gold.key not in filled]:
            raise InputError(
                f"None of these systems has predictions for {listing(empty)}. Run one there, or "
                "leave it out of --gold.",
                details=notices_about(systems, of_files=False),
            )
        return systems

    def _spread(
        self, request: Request, wholes: Sequence[Gold], parts: Mapping[GoldKey, Gold]
    ) -> Iterator[System]:
        """Each run goes to its own gold, and each file or published name to those that it fits."""
        sources: dict[GoldKey, list[Source]] = {whole.key: [] for whole in wholes}
        notices = list(request.notices)
        for source in request.sources:
            if source.record:
                sources[self.golds.of(source.record).key].append(source)
                continue
            fitting = self._golds_for_a_file(request, source, wholes, parts)
            for key in fitting:
                sources[key].append(source)
            if others := [whole.label for whole in wholes if whole.key not in fitting]:
                notices.append(
                    f"{source.predictions} has no score on {listing(others)}, since it does not "
                    "cover all the documents and entities there."
                )
        for whole in wholes:
            if own := sources[whole.key]:
                on_this_gold = request._replace(sources=own, notices=notices)
                yield self.system_of(on_this_gold, whole, parts[whole.key])

    def _golds_for_a_file(
        self,
        request: Request,
        source: Source,
        wholes: Sequence[Gold],
        parts: Mapping[GoldKey, Gold],
    ) -> list[GoldKey]:
        alone = request._replace(sources=[source])
        if len(request.sources) > 1 and self._shared_with is not None:
            # With a file for each corpus, both would fit the shared documents, and pass for seeds.
            with suppress(InputError):
                return self._answered_best(alone, [(whole, whole) for whole in wholes])
        return self._answered_best(alone, [(whole, parts[whole.key]) for whole in wholes])

    def _answered_best(self, request: Request, golds: Sequence[tuple[Gold, Gold]]) -> list[GoldKey]:
        """The golds that it leaves least unanswered, and any for which its figures are quoted."""
        quoted, shortfalls, errors = [], {}, []
        for whole, part in golds:
            try:
                system = self.system_of(request, whole, part)
                answers = [scores.predictions for scores in system.scores]
            except InputError as error:
                published = published_by_name(request.sources[0].predictions, part)
                if published and part.label in published.predictions:
                    raise  # A failed download must not pass for a missing score.
                errors.append(error)
                continue
            if system.quote:
                quoted.append(whole.key)
            else:
                shortfalls[whole.key] = (not answers[0].has_gold_entities, answers[0].filled)
        if not (quoted or shortfalls):
            raise errors[0]
        smallest = min(shortfalls.values(), default=None)
        return quoted + [key for key, shortfall in shortfalls.items() if shortfall == smallest]

    def _parts_of(
        self, wholes: Sequence[Gold], records: Sequence["RunRecord"]
    ) -> dict[GoldKey, Gold]:
        """By the key of the whole. They also become `self.parts`."""
        parts = {}
        for whole in distinct(wholes):
            own = [record for record in records if self.golds.of(record).key == whole.key]
            part = whole.first(min((record.limit for record in own if record.limit), default=None))
            if part is not whole:
                first = counted(len(part.grids), "document")
                notice = f"Only the first {first} count, since a run was limited to them."
                part = replace(part, notices=(*part.notices, notice))
            split = self.golds.split_for(own[0] if own else None)
            other = self._data_to_share_with(whole, wholes)
            parts[whole.key] = resolve_gold(part, split, other, self._identical)
        self.parts = list(parts.values())
        return parts

    def _data_to_share_with(self, whole: Gold, wholes: Sequence[Gold]) -> PathLike | None:
        """With `--shared-with B`, column B is limited to what it shares with the next data set."""
        if self._shared_with is None or self._columns is None:
            return self._shared_with
        if self.golds.source_of(whole) != canonical(self._shared_with):
            return self._shared_with
        for other in wholes:
            is_alike = (other.benchmark, other.split) == (whole.benchmark, whole.split)
            if is_alike and other.key != whole.key:
                return self.golds.source_of(other)
        return self._shared_with
