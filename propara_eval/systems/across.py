"""Resolving systems for a table that has a column for each data set."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..core.errors import InputError, listing
from ..core.files import PathLike
from ..core.gold import Gold
from ..data.catalog import canonical
from .requests import Request, published_by_name
from .resolving import Resolver
from .system import System, benchmark_of, notices_about

if TYPE_CHECKING:
    from ..runs.record import RunRecord


@dataclass
class ResolverAcross(Resolver):
    # The data sets, if the user names several. Otherwise they are `gold`, or the runs' own.
    columns: Sequence[str] = ()

    def _named_sources(self) -> Sequence[str]:
        return self.columns or super()._named_sources()

    def _placed(self, requests: Sequence[Request], records: Sequence["RunRecord"]) -> list[System]:
        wholes = self._columns_among(self._golds_of(records))
        if len(wholes) <= 1:
            return super()._placed(requests, records)
        parts = {id(whole): self._part_of(whole, records) for whole in wholes}
        self.golds = list(parts.values())
        systems = [system for request in requests for system in self._spread(request, parts)]
        if empty := [g.label for g in self.golds if all(s.gold is not g for s in systems)]:
            raise InputError(
                f"None of these systems has predictions for {listing(empty)}. Run one there, or "
                "leave it out of --gold.",
                details=notices_about(systems, of_files=False),
            )
        return systems

    def _baseline_called(self, system: System) -> str:
        """A system's runs on several golds are one row."""
        return system.label

    def _shared_with(self, whole: Gold) -> PathLike | None:
        """A data set shares all with itself, so its own column is cut down by the next one's."""
        alike = {
            source: gold
            for (source, _), gold in self._loaded.items()
            if (benchmark_of(gold), gold.split) == (benchmark_of(whole), whole.split)
        }
        if self.shared_with is None or alike.get(canonical(self.shared_with)) is not whole:
            return self.shared_with
        return next((source for source in alike if alike[source] is not whole), self.shared_with)

    def _columns_among(self, of_runs: Sequence[Gold]) -> list[Gold]:
        """Each named data set, on the splits that its runs have. By default, the runs' own."""
        golds = []
        for source in dict.fromkeys(map(canonical, self.columns)):
            own = [g for (name, _), g in self._loaded.items() if name == source]
            golds += own or [self._load(source, self.split or "test")]
        if golds and (other := [g.label for g in of_runs if all(g is not each for each in golds)]):
            raise InputError(
                f"A run is on {listing(other)}, which --gold does not name. Add that data set, or "
                "leave the run out."
            )
        return golds or list(of_runs)

    def _spread(self, request: Request, parts: Mapping[int, Gold]) -> Iterator[System]:
        """Each run goes to its own gold, and each file or published name to those that it fits."""
        seeds: dict[int, list[int]] = {key: [] for key in parts}
        notices: list[str] = []
        for index, record in enumerate(request.records):
            seed = request.with_seeds([index])
            if record:
                whole = self._gold_of(record)
                notices += self._notices_on_gold(seed, whole)
            for key in [id(whole)] if record else self._fitting(request, index, parts, notices):
                seeds[key].append(index)
        for key, indexes in seeds.items():
            if indexes:
                yield self._system(request.with_seeds(indexes), parts[key], list(notices))

    def _fitting(
        self, request: Request, index: int, parts: Mapping[int, Gold], notices: list[str]
    ) -> list[int]:
        """The keys of the golds that one of its files or published names is scored on."""
        seed, fitting = request.with_seeds([index]), []
        if len(request.sources) > 1 and self.shared_with is not None:
            # A file for each corpus would fit both slices, and pass for two seeds.
            with suppress(InputError):
                fitting = self._answered_by(seed, {id(g): g for g in self._loaded.values()})
        fitting = fitting or self._answered_by(seed, parts)
        if others := [gold.label for key, gold in parts.items() if key not in fitting]:
            notices.append(
                f"{seed.sources[0]} has no score on {listing(others)}, since it does not cover "
                "all the documents and entities there."
            )
        return fitting

    def _answered_by(self, seed: Request, golds: Mapping[int, Gold]) -> list[int]:
        """The keys of those that its predictions answer most fully, or that it has a quote for."""
        gaps, errors = {}, []
        for key, gold in golds.items():
            published = published_by_name(seed.sources[0], gold)
            try:
                answers = [each.predictions for each in self._system(seed, gold, []).scores]
            except InputError as error:
                if published and gold.label in published.predictions:
                    raise  # A failed download must not pass for a missing score.
                errors.append(error)
            else:
                gaps[key] = [(not each.has_gold_entities, each.filled) for each in answers]
        if not gaps:
            raise errors[0]
        fullest = min(filter(None, gaps.values()), default=[])
        return [key for key, gap in gaps.items() if gap in ([], fullest)]
