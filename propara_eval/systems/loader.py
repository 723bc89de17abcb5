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
from ..data.installed import DEFAULT_GOLD
from ..data.predictions import predictions_at, run_folder_of
from ..scoring.scores import resolve_gold
from .golds import Golds, distinct
from .key import Key, key_of
from .labels import labelled
from .published import PublishedSystem, published_as
from .requests import Given, GivenSeed, Request, Scope, check_path, published_by_name, requests_of
from .system import Seed, System, notices_about
from .wordings import wordings_of

if TYPE_CHECKING:
    from ..runs.record import RunRecord


class Loader:
    """It holds a command's options.

    Without `gold` and `split`, a run is scored on the gold and split in its record.
    """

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
        column_golds: Sequence[str] | None = None,
    ) -> None:
        """`column_golds` is for a table with a column for each of several data sets.

        - None: no such table, so each system has one gold.
        - (): a column for each gold of the runs.
        - Names: a column for each of them.
        """
        self.golds = Golds(gold, split, default_gold, needs_labels)
        # The golds of the systems that were loaded last, in order.
        self.parts: list[Gold] = []
        self._shared_with, self._identical = shared_with, identical
        self._allow_missing, self._column_golds = allow_missing, column_golds
        self._named_golds = column_golds or ([str(gold)] if isinstance(gold, str | Path) else [])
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
        golds_of_runs = distinct(map(self.golds.of, records))
        if len(columns := self._golds_of_columns(golds_of_runs)) > 1:
            return labelled(self._across(requests, columns, records))
        wholes = [self._only_gold_of(request, golds_of_runs) for request in requests]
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
        gold, first = part or whole, request.given_seeds[0]
        published = published_by_name(first.predictions, gold)
        is_quoted = published and published.quote_for(gold) and len(request.given_seeds) == 1
        given_seeds = [] if is_quoted else request.given_seeds
        seeds = [self._seed_of(given_seed, whole, gold) for given_seed in given_seeds]
        name, key = request.name, self._key_of(request)
        if published and not key.has_chosen_label:
            name, key = published.name, Key.called(published.name)
        if first.record and first.record.address:  # A run may stand for a published file.
            published = published_as(first.record.sha256, gold.task)
        if len(seeds) > 1:  # A mean with other predictions is not the paper's system.
            published = None
        notices = [*request.notices, *self._notices_on(request, whole, seeds)]
        return System(name, key, gold, seeds, published, notices)

    def _key_of(self, request: Request) -> Key:
        if record := request.given_seeds[0].record:
            if wordings_of([seed.record for seed in request.given_seeds]):
                record = record.without_wording()
            # A system's runs may differ in settings that change nothing, so they share one key.
            key = self._keys.setdefault(record.system_id, key_of(record))
        else:
            # A suffix starts with a letter, so the file lr0.1 has none.
            stem = re.sub(r"\.[A-Za-z]\w*$", "", Path(request.name.removesuffix(".gz")).name)
            key = Key.called(stem or request.name, has_chosen_label=False)
        if label := request.chosen_label:
            return replace(key, short=label, full=label, has_chosen_label=True)
        return key

    def _seed_of(self, given_seed: GivenSeed, whole: Gold, part: Gold) -> Seed:
        given, allow_missing = given_seed.predictions, self._allow_missing
        given = published_by_name(given, part) or given
        if isinstance(given, PublishedSystem):
            made_for, path = given.predictions_for(part)
            return Seed(path, part, allow_missing, published_for=made_for)
        record = given_seed.record and self._checked(given_seed.record, whole)
        if not isinstance(given, str | os.PathLike):
            return Seed(given, part, allow_missing, record)
        check_path(given, part)
        return Seed(predictions_at(given), part, allow_missing, record, run_folder_of(given))

    def _checked(self, record: "RunRecord", whole: Gold) -> "RunRecord":
        """The record, with what only the data can show: a changed gold, or a leak in training."""
        from ..runs.overlap import overlap_of_run  # It is slow to import, and files do not need it.

        if self.golds.is_the_runs_own(whole, record) and record.gold_hash != whole.data_hash:
            fault = f"the data set {record.gold} has changed since the run"
            record = replace(record, faults=[*record.faults, fault])
        # Old records and Inspect logs do not say how many tested documents they were trained on.
        if record.train and record.overlap is None:
            with suppress(InputError):  # With --gold, the run's own data need not be here.
                tested = self.golds.load(record.gold, record.split).first(record.limit)
                key = record.train, record.train_hash, record.pretrained_on, tested.key
                if key not in self._overlaps:
                    self._overlaps[key] = overlap_of_run(record, record.train, tested)
                record = replace(record, overlap=self._overlaps[key])
        return record

    def _notices_on(self, request: Request, whole: Gold, seeds: Sequence[Seed]) -> Iterator[str]:
        """Notices of the defaults that we chose, such as which gold a file is scored on."""
        for record in request.records:
            is_same_data_passed_in = (
                whole is self.golds.gold and record.gold_hash == whole.data_hash
            )
            if not (is_same_data_passed_in or self.golds.is_the_runs_own(whole, record)):
                run_on = f"{record.gold} {record.split}"
                yield f"{request.name} was run on {run_on}, and is scored on {whole.label}."
        if not (request.records or self._column_golds or self.golds.is_the_default(whole)):
            yield f"{request.name} is scored on {whole.label}, as the runs beside it are."
        for given, seed in zip(request.given_seeds, seeds, strict=False):
            if seed.published_for not in (None, whole.label):
                yield f"The predictions of {given.predictions} were made for {seed.published_for}."
            elif hidden := given.hidden_system(whole):
                yield (
                    f"{given.predictions} is a path here, so it does not stand for the published "
                    f"{hidden}."
                )

    def _only_gold_of(self, request: Request, golds_of_runs: Sequence[Gold]) -> Gold:
        """A file has no record, so it is taken to be for the same data as the runs beside it."""
        run_golds = distinct(map(self.golds.of, request.records))
        if len(run_golds) > 1:
            raise InputError(
                f"The seeds of {request.name} were run on different data: "
                f"{listing(gold.label for gold in run_golds)}. Give them as separate systems."
            )
        if run_golds:
            return run_golds[0]
        return golds_of_runs[0] if len(golds_of_runs) == 1 else self.golds.of(None)

    def _golds_of_columns(self, golds_of_runs: Sequence[Gold]) -> Sequence[Gold]:
        """Each named data set, on the splits that its runs have. By default, the runs' golds."""
        if self._column_golds is None:
            return ()
        if not self._column_golds:
            return golds_of_runs
        golds = []
        for source in dict.fromkeys(map(canonical, self._column_golds)):
            splits = [gold for gold in golds_of_runs if self.golds.source_of(gold) == source]
            golds += splits or [self.golds.load(source, self.golds.split_for(None))]
        named = {gold.key for gold in golds}
        if others := [gold.label for gold in golds_of_runs if gold.key not in named]:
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
        seeds_by_gold: dict[GoldKey, list[GivenSeed]] = {whole.key: [] for whole in wholes}
        notices = list(request.notices)
        for given in request.given_seeds:
            if given.record:
                seeds_by_gold[self.golds.of(given.record).key].append(given)
                continue
            fitting = self._golds_for_a_file(request, given, wholes, parts)
            for key in fitting:
                seeds_by_gold[key].append(given)
            if others := [whole.label for whole in wholes if whole.key not in fitting]:
                notices.append(
                    f"{given.predictions} has no score on {listing(others)}, since it does not "
                    "cover all the documents and entities there."
                )
        for whole in wholes:
            if seeds_here := seeds_by_gold[whole.key]:
                on_this_gold = request._replace(given_seeds=seeds_here, notices=notices)
                yield self.system_of(on_this_gold, whole, parts[whole.key])

    def _golds_for_a_file(
        self,
        request: Request,
        given: GivenSeed,
        wholes: Sequence[Gold],
        parts: Mapping[GoldKey, Gold],
    ) -> list[GoldKey]:
        alone = request._replace(given_seeds=[given])
        if len(request.given_seeds) > 1 and self._shared_with is not None:
            # With a file for each corpus, both would fit the shared documents, and pass for seeds.
            with suppress(InputError):
                return self._best_fitting(alone, [(whole, whole) for whole in wholes])
        return self._best_fitting(alone, [(whole, parts[whole.key]) for whole in wholes])

    def _best_fitting(self, request: Request, golds: Sequence[tuple[Gold, Gold]]) -> list[GoldKey]:
        """The golds that it fits best, and any for which its figures are quoted.

        A gold with the same entities fits best, and among those, the one with fewest missing cells.
        """
        quoted, shortfalls, errors = [], {}, []
        for whole, part in golds:
            try:
                system = self.system_of(request, whole, part)
                answers = [scores.predictions for scores in system.scores]
            except InputError as error:
                published = published_by_name(request.given_seeds[0].predictions, part)
                if published and part.label in published.predictions:
                    raise  # A failed download must not pass for a missing score.
                errors.append(error)
                continue
            if system.quote:
                quoted.append(whole.key)
            else:
                has_other_entities = not answers[0].has_gold_entities
                missing_cells = answers[0].filled
                shortfalls[whole.key] = has_other_entities, missing_cells
        if not (quoted or shortfalls):
            raise errors[0]
        smallest = min(shortfalls.values(), default=None)
        return quoted + [key for key, shortfall in shortfalls.items() if shortfall == smallest]

    def _parts_of(
        self, wholes: Sequence[Gold], records: Sequence["RunRecord"]
    ) -> dict[GoldKey, Gold]:
        """The part to score of each whole, by the whole's key. They also become `self.parts`."""
        parts = {}
        for whole in distinct(wholes):
            records_here = [record for record in records if self.golds.of(record).key == whole.key]
            limits = [record.limit for record in records_here if record.limit]
            part = whole.first(min(limits, default=None))
            if part is not whole:
                first = counted(len(part.grids), "document")
                notice = f"Only the first {first} count, since a run was limited to them."
                part = replace(part, notices=(*part.notices, notice))
            split = self.golds.split_for(records_here[0] if records_here else None)
            other = self._data_to_share_with(whole, wholes)
            parts[whole.key] = resolve_gold(part, split, other, self._identical)
        self.parts = list(parts.values())
        return parts

    def _data_to_share_with(self, whole: Gold, wholes: Sequence[Gold]) -> PathLike | None:
        """Usually the data set that `--shared-with` names.

        But `--shared-with B` would leave column B whole, so B is cut to what it shares with the
        first other column of its benchmark and split.
        """
        if self._shared_with is None or self._column_golds is None:
            return self._shared_with
        if self.golds.source_of(whole) != canonical(self._shared_with):
            return self._shared_with
        for other in wholes:
            is_alike = (other.benchmark, other.split) == (whole.benchmark, whole.split)
            if is_alike and other.key != whole.key:
                return self.golds.source_of(other)
        return self._shared_with
