"""The whole leaderboard as tables: a summary, the details behind it, and both as data."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby

from ..core.errors import listing, unknown_name
from ..core.gold import Gold
from ..data.catalog import description_of, title_of
from ..render.sharing import without_paths
from ..render.table import Table
from ..systems.entries import Results
from ..systems.published import published_systems
from ..systems.reported import ReportedTable, quotes_as_table
from ..systems.system import System, by_gold, golds_of
from . import ranking, reported, summary
from .board import Resampling
from .columns import chosen_metrics, metrics_of, standard_columns
from .cross import cross_tables
from .kinds import meanings_of
from .ranking import Ranking
from .summary import Benchmark

_RANKINGS = (
    f"Brackets hold 95% confidence intervals. {ranking.TIED_NOTE} The best score is bold, several "
    "seeds show as mean ± standard deviation, and a dash is a score that the system did not "
    "attempt."
)


@dataclass(frozen=True)
class Leaderboard:
    results: Results
    reported: Sequence[ReportedTable]
    # If given, these are the columns, and the only quoted systems to show.
    metrics: Sequence[str] = ()
    systems: Sequence[str] = ()
    digits: int = 1
    resampling: Resampling = field(default_factory=Resampling)

    def __post_init__(self) -> None:
        golds, known = golds_of(self.results.entries), metrics_of(self.results.entries)
        for name in self.metrics:
            if not any(chosen_metrics(gold, known, [name]) for gold in golds):
                raise unknown_name("metric", name, [m for m in known if m.count(".") == 1])

    @cached_property
    def summary(self) -> list[Table]:
        """The systems by benchmarks, a table for each benchmark, and the papers' main tables."""
        benchmarks = self._benchmarks
        tables = [summary.overview(benchmarks)] if len(benchmarks) > 1 else []
        tables = [table for table in tables if table.rows] + [each.table for each in benchmarks]
        chosen = (table for table in self.reported if table.in_summary)
        for _, own in groupby(chosen, key=lambda table: (table.source, table.in_summary)):
            tables.append(reported.side_by_side(list(own)))
        # A paper's tables follow the runs on their data set.
        sections = list(dict.fromkeys(table.section for table in tables))
        return sorted(tables, key=lambda table: sections.index(table.section))

    def findings(self) -> list[str]:
        found = list(filter(None, (benchmark.finding() for benchmark in self._benchmarks)))
        if missing := self.results.not_recomputed:
            rows = listing(missing, len(missing))
            # Without them, the leader of the rest must not pass for the field's.
            return [f"A download failed, so these rows could not be recomputed: {rows}."]
        return list(map(without_paths, found))

    def how_to_read(self) -> str:
        rows = [row for benchmark in self._benchmarks for row in benchmark.rows]
        has_quotes = any(row.quote for row in rows) or any(t.in_summary for t in self.reported)
        flag = [reported.FLAG_NOTE] if has_quotes else []
        return " ".join([summary.HOW_TO_READ, *flag, meanings_of(rows)])

    def introductions(self) -> dict[str, str]:
        """For each heading of the summary and the details, the paragraph under it."""
        paragraphs = {
            ranking.SECTION: f"{_RANKINGS} {meanings_of(self.results.entries)}",
            reported.SECTION: reported.INTRODUCTION,
        }
        defined: set[str] = set()
        for benchmark in self._benchmarks:
            gold, known = benchmark.gold, metrics_of(benchmark.entries)
            definitions = dict.fromkeys(c.family.definition for c in standard_columns(gold, known))
            sentences = [description_of(gold), *(d for d in definitions if d not in defined)]
            defined |= set(definitions)
            if any(sentences):
                paragraphs[title_of(gold)] = " ".join(filter(None, sentences))
        return paragraphs

    def details(self) -> list[Table]:
        ranked = [each.for_reading() for rankings in self._rankings for each in rankings]
        return ranked + list(self._other_tables())

    def as_data(self) -> list[Table]:
        ranked = [each.as_data() for rankings in self._rankings for each in rankings]
        return ranked + list(self._other_tables())

    @cached_property
    def _rankings(self) -> list[list[Ranking]]:
        """A list for each gold."""
        ranked = (
            list(ranking.rankings_of(entries, self.metrics, self.resampling, self.digits))
            for entries in by_gold(self.results.entries)
        )
        return list(filter(None, ranked))

    @cached_property
    def _benchmarks(self) -> list[Benchmark]:
        """One split of each data set: test, if it has rows. Data with a caveat is a detail."""
        first: dict[str, list[Ranking]] = {}
        for rankings in self._rankings:
            first.setdefault(rankings[0].gold.name, rankings)
        sound = [rankings for rankings in first.values() if not rankings[0].gold.caveat]
        return [
            Benchmark(rankings, self._quoted(rankings[0].gold), self.metrics, bool(self.systems))
            for rankings in sound or first.values()
        ]

    def _quoted(self, gold: Gold) -> list[System]:
        return [
            System(system.name, system.name, gold, (), system)
            for system in published_systems(gold.task)
            if system.quote_for(gold)
            and (not self.systems or any(map(system.is_called, self.systems)))
        ]

    def _other_tables(self) -> Iterator[Table]:
        yield from cross_tables(self.results.entries, self.metrics, self.resampling, self.digits)
        if unranked := self.results.unranked:
            yield Table("Runs that are not ranked", ["run", "why"], unranked, section="Left out")
        yield from map(reported.reported_table, self.reported)
        for benchmark in self._benchmarks:
            if not self.metrics and (
                quoted := [s.published for s in benchmark.quoted if s.published]
            ):
                yield reported.reported_table(quotes_as_table(quoted, benchmark.gold))
