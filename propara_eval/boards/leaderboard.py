"""The whole leaderboard: a summary and the details behind it, as tables and as files."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from pathlib import Path
from urllib.parse import quote

from ..core.errors import listing, unknown_name
from ..core.gold import Gold
from ..core.paths import without_paths
from ..data.catalog import description_of, title_of
from ..render import latex, plot, records
from ..render.markdown import bullets, escape, to_markdown
from ..render.table import Table
from ..systems.entries import Results
from ..systems.published import published_systems
from ..systems.system import System, by_gold, golds_of
from . import ranking, reported, summary
from .board import Resampling
from .columns import chosen_metrics, metrics_of, standard_columns
from .cross import cross_tables
from .ranking import Ranking
from .reported import ReportedTable
from .summary import Benchmark

_RANKINGS = (
    f"Brackets hold 95% confidence intervals. {ranking.TIED_NOTE} The best score is bold, several "
    "seeds show as mean ± standard deviation, and a dash is a score that the system did not "
    "attempt."
)
_TITLE = "Leaderboard"
_WRITTEN_BY = "`propara-eval leaderboard` writes this page from the predictions."
_IN_DETAILS = (
    "every run with its settings, other splits and protocols, the effect of each corpus, and the "
    "papers' own tables"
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
        return " ".join([summary.HOW_TO_READ, *flag, ranking.meanings_of(rows)])

    def introductions(self) -> dict[str, str]:
        """For each heading of the summary and the details, the paragraph under it."""
        paragraphs = {
            ranking.SECTION: f"{_RANKINGS} {ranking.meanings_of(self.results.entries)}",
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
            quoted = [system.published for system in benchmark.quoted if system.published]
            if quoted and not self.metrics:
                yield reported.reported_table(reported.quotes_as_table(quoted, benchmark.gold))


def files_of(board: Leaderboard, format: str, target: Path) -> dict[Path, str]:
    """The text of each file to write: as html, latex, csv, json or md."""
    if format == "html":
        return {target: _html_page(board)}
    if format == "latex":
        return {target: latex.to_latex(board.details(), board.introductions())}
    if format == "csv":
        return {target: records.to_csv(board.as_data())}
    if format == "json":
        return {target: records.tables_to_json(board.as_data())}
    return _markdown_files(board, target)


def _html_page(board: Leaderboard) -> str:
    from .page import Page, pack_entries, to_html, with_panels  # It loads Jinja.

    entries = board.results.entries
    page = Page(
        _TITLE,
        [summary.OPENING, board.findings(), board.how_to_read()],
        board.summary,
        list(pack_entries(entries)),
        with_panels(board.details(), entries),
        board.introductions(),
    )
    return to_html(page)


def _markdown_files(board: Leaderboard, target: Path) -> dict[Path, str]:
    """The summary goes to `target`, with the details and their plot beside it."""
    body = to_markdown(board.details(), board.introductions())
    # No other file can go beside standard output, a pipe or a device.
    if str(target) == "-" or (target.exists() and not target.is_file()):
        return {target: _joined(_summary_page(board), "# Details", body)}
    second_page, picture = target.with_stem(f"{target.stem}-details"), target.with_suffix(".svg")
    pointer = f"[The details]({quote(second_page.name)}) hold {_IN_DETAILS}."
    if unranked := len(board.results.unranked):
        pointer += f" They also list the runs that are not ranked ({unranked})."
    opening = f"{_WRITTEN_BY} [The summary]({quote(target.name)}) is shorter."
    files, figure = {second_page: _joined(f"# {_TITLE}: details", opening, body)}, ""
    if plotted := [table for table in board.summary if table.plot]:
        files[picture] = plot.to_svg(plotted)
        figure = f"![Scores with their 95% intervals]({quote(picture.name)})"
    return files | {target: _joined(_summary_page(board, pointer, figure))}


def _summary_page(board: Leaderboard, pointer: str = "", figure: str = "") -> str:
    return _joined(
        f"# {_TITLE}",
        escape(summary.OPENING),
        figure,
        bullets(board.findings()),
        escape(board.how_to_read()),
        f"{_WRITTEN_BY} {pointer}",
        to_markdown(board.summary, board.introductions()),
    )


def _joined(*blocks: str) -> str:
    return "\n\n".join(block.strip() for block in blocks if block.strip()) + "\n"
