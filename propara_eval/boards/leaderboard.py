"""The whole leaderboard: a summary and the details behind it, as tables and as files."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from pathlib import Path
from urllib.parse import quote

from ..core.errors import InputError, listing, unknown_name
from ..core.gold import Gold
from ..core.paths import without_paths
from ..data.catalog import description_of, title_of
from ..render import latex, records
from ..render.markdown import bullets, escape, image, to_markdown
from ..render.table import PLOT_FORMATS, PLOT_TITLE, Table
from ..systems.entries import Results
from ..systems.key import Key, Label
from ..systems.published import published_systems
from ..systems.system import System, by_gold, golds_of
from . import ranking, reported, summary
from .board import Resampling
from .breakdown import Chart
from .columns import chosen_metrics, metrics_of, standard_columns
from .cross import cross_tables
from .ranking import Ranking
from .reported import ReportedTable
from .summary import GoldSummary

_RANKINGS = (
    f"Brackets hold 95% confidence intervals. {ranking.TIED_NOTE} The best score is bold, several "
    "seeds show as mean ± standard deviation, and a dash is a score that the system did not "
    "attempt."
)
_TITLE = "Leaderboard"
_WRITTEN_BY = "`propara-eval leaderboard` writes this page from the predictions."
_IN_DETAILS = (
    "every system and metric, each run's settings, other splits and protocols, the effect of each "
    "corpus, and the papers' own tables"
)
_SIGNS_OF_OUR_FILES = (
    _WRITTEN_BY,
    "Written by `propara-eval leaderboard`.",
    f'aria-label="{PLOT_TITLE}"',
    f"<dc:title>{PLOT_TITLE}</dc:title>",
    f'href="data:,">\n<title>{_TITLE}</title>',
)
# A figure's description holds every score and interval in it.
_TEXT_IN_SVG = re.compile(rb">([^<]*)</(?:text|dc:description)>")
_PICTURE_IN_HTML = re.compile(rb'src="data:image/[^"]*"')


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
                main_metrics = [metric for metric in known if metric.count(".") == 1]
                raise unknown_name("metric", name, main_metrics)

    @cached_property
    def summary(self) -> list[Table]:
        """The overview, a table for each gold, and the papers' main tables."""
        gold_summaries = self._gold_summaries
        tables = [gold_summary.table for gold_summary in gold_summaries]
        if len(gold_summaries) > 1 and (overview := summary.overview(gold_summaries)).rows:
            tables.insert(0, overview)
        chosen = (table for table in self.reported if table.in_summary)
        for _, paper_tables in groupby(chosen, key=lambda table: (table.source, table.in_summary)):
            tables.append(reported.for_summary(list(paper_tables)))
        # A paper's tables follow the runs on their data set.
        sections = list(dict.fromkeys(table.section for table in tables))
        return sorted(tables, key=lambda table: sections.index(table.section))

    def charts(self) -> Iterator[tuple[Gold, Chart]]:
        """For the summary's sections that have one."""
        for gold_summary in self._gold_summaries:
            if chart := gold_summary.chart():
                yield gold_summary.gold, chart

    def findings(self) -> list[str]:
        # With rows missing, the leader of the rest must not pass for the best there is.
        if missing := self.results.not_recomputed:
            rows = listing(missing, len(missing))
            return [f"A download failed, so these rows could not be recomputed: {rows}."]
        findings = (gold_summary.finding() for gold_summary in self._gold_summaries)
        return [without_paths(finding) for finding in findings if finding]

    def how_to_read(self) -> str:
        systems = [system for each in self._gold_summaries for system in each.systems]
        has_paper_tables = any(table.in_summary for table in self.reported)
        has_quotes = has_paper_tables or any(system.quote for system in systems)
        on_doubts = [reported.DOUBTED_NOTE] if has_quotes else []
        return " ".join([summary.HOW_TO_READ, *on_doubts, ranking.meanings_of(systems)])

    def introductions(self) -> dict[str, str]:
        """For each heading of the summary and the details, the paragraph under it."""
        paragraphs = {
            ranking.SECTION: f"{_RANKINGS} {ranking.meanings_of(self.results.entries)}",
            reported.SECTION: reported.INTRODUCTION,
        }
        defined: set[str] = set()
        for gold_summary in self._gold_summaries:
            gold, known = gold_summary.gold, metrics_of(gold_summary.entries)
            sentences = [description_of(gold)]
            for column in standard_columns(gold, known):
                if column.family.definition not in defined:
                    sentences.append(column.family.definition)
                    defined.add(column.family.definition)
            if any(sentences):
                paragraphs[title_of(gold)] = " ".join(filter(None, sentences))
        return paragraphs

    def details(self) -> list[Table]:
        ranked = [each.for_reading() for rankings in self._rankings for each in rankings]
        return ranked + list(self._other_tables(self.results.entries))

    def as_data(self) -> list[Table]:
        """The details for programs, which get each system's full name."""
        ranked = [each.as_data() for rankings in self._rankings for each in rankings]
        in_full = [
            replace(entry, label_among_others=Label(entry.given_as))
            for entry in self.results.entries
        ]
        return ranked + list(self._other_tables(in_full))

    @cached_property
    def _rankings(self) -> list[list[Ranking]]:
        """A list for each gold that has any of the metrics."""
        for_each_gold = map(self._ranked, by_gold(self.results.entries))
        return [rankings for rankings in for_each_gold if rankings]

    def _ranked(self, entries: Sequence[System]) -> list[Ranking]:
        return list(ranking.rankings_of(entries, self.metrics, self.resampling, self.digits))

    @cached_property
    def _gold_summaries(self) -> list[GoldSummary]:
        """One for each data set, on its test split if that has rows.

        One that has doubtful labels, or only rows for the details, is left out unless all are.
        """
        first_splits: dict[str, list[Ranking]] = {}
        for rankings in self._rankings:
            first_splits.setdefault(rankings[0].gold.name, rankings)
        shown = list(filter(summary.deserves_a_section, first_splits.values()))
        return list(map(self._gold_summary, shown or first_splits.values()))

    def _gold_summary(self, rankings: Sequence[Ranking]) -> GoldSummary:
        entries = summary.entries_of(rankings)
        shown = entries if self.systems else summary.shown_in_summary(entries)
        if len(shown) < len(entries):
            rankings = self._ranked(shown)
        quoted = self._quoted(rankings[0].gold)
        quoted = [system for system in quoted if self.systems or not system.is_for_details_only]
        return GoldSummary(rankings, quoted, self.metrics, is_a_selection=bool(self.systems))

    def _quoted(self, gold: Gold) -> list[System]:
        return [
            System(system.name, Key.called(system.name), gold, (), system)
            for system in published_systems(gold.task)
            if system.quote_for(gold)
            and (not self.systems or any(map(system.is_called, self.systems)))
        ]

    def _other_tables(self, entries: Sequence[System]) -> Iterator[Table]:
        yield from cross_tables(entries, self.metrics, self.resampling, self.digits)
        if unranked := self.results.unranked:
            yield Table("Runs that are not ranked", ["run", "why"], unranked, section="Left out")
        yield from map(reported.reported_table, self.reported)
        for gold_summary in self._gold_summaries:
            gold = gold_summary.gold
            quoted = [system.published for system in self._quoted(gold) if system.published]
            if quoted and not self.metrics:
                yield reported.reported_table(reported.quotes_as_table(quoted, gold))


def files_of(leaderboard: Leaderboard, format: str, target: Path) -> Mapping[Path, str | bytes]:
    """The content of each file to write."""
    if format in PLOT_FORMATS:
        if not (picture := _picture(leaderboard, format)):
            raise InputError("A figure needs two rows that have intervals. Choose more rows.")
        return {target: picture}
    if format == "html":
        return {target: _html_page(leaderboard)}
    if format == "latex":
        return {target: latex.to_latex(leaderboard.details(), leaderboard.introductions())}
    if format == "csv":
        return {target: records.to_csv(leaderboard.as_data())}
    if format == "json":
        return {target: records.tables_to_json(leaderboard.as_data())}
    return _markdown_files(leaderboard, target)


def is_our_own(path: Path) -> bool:
    """Whether any release of `leaderboard` wrote the file, so that nothing is lost with it."""
    text = path.read_text(errors="replace")
    return text.strip() == "" or any(sign in text for sign in _SIGNS_OF_OUR_FILES)


def says_the_same(path: Path, content: str | bytes) -> bool:
    """Another version of matplotlib draws other bytes, so only a figure's text is compared."""
    if not path.is_file():
        return False
    fresh = content.encode() if isinstance(content, str) else content
    stored, fresh = (each.replace(b"\r\n", b"\n") for each in (path.read_bytes(), fresh))
    if path.suffix == ".svg":
        return _TEXT_IN_SVG.findall(stored) == _TEXT_IN_SVG.findall(fresh)
    return _PICTURE_IN_HTML.sub(b"", stored) == _PICTURE_IN_HTML.sub(b"", fresh)


def _picture(leaderboard: Leaderboard, format: str) -> bytes | None:
    if not (plotted := [table for table in leaderboard.summary if table.plot]):
        return None
    from ..render.plot import draw_intervals

    return draw_intervals(plotted, format)


def _html_page(leaderboard: Leaderboard) -> str:
    from . import page  # It loads Jinja.

    entries = leaderboard.results.entries
    whole = page.Page(
        _TITLE,
        [summary.OPENING, leaderboard.findings(), leaderboard.how_to_read()],
        page.with_links_to_reports(leaderboard.summary, entries),
        list(page.pack_entries(entries)),
        page.with_links_to_reports(page.with_panels(leaderboard.details(), entries), entries),
        leaderboard.introductions(),
        section_pictures={
            title_of(gold): page.Picture.of(*chart) for gold, chart in leaderboard.charts()
        },
    )
    return page.to_html(whole)


def _markdown_files(leaderboard: Leaderboard, target: Path) -> dict[Path, str | bytes]:
    """The summary goes to `target`, with the details and its figures beside it."""
    body = to_markdown(leaderboard.details(), leaderboard.introductions())
    # No other file can go beside standard output, a pipe or a device.
    if str(target) == "-" or (target.exists() and not target.is_file()):
        return {target: _joined(_summary_page(leaderboard), "# Details", body)}
    second_page, picture = target.with_stem(f"{target.stem}-details"), target.with_suffix(".svg")
    pointer = f"[The details]({quote(second_page.name)}) hold {_IN_DETAILS}."
    if unranked := len(leaderboard.results.unranked):
        pointer += f" They also list the runs that are not ranked ({unranked})."
    opening = f"{_WRITTEN_BY} [The summary]({quote(target.name)}) is shorter."
    files: dict[Path, str | bytes] = {second_page: _joined(f"# {_TITLE}: details", opening, body)}
    figure, images = "", {}
    if svg := _picture(leaderboard, "svg"):
        files[picture], figure = svg, image(PLOT_TITLE, picture.name)
    for gold, chart in leaderboard.charts():
        path = picture.with_stem(f"{target.stem}-{gold.name}")
        files[path], images[title_of(gold)] = chart.svg, image(chart.subject, path.name)
    return files | {target: _joined(_summary_page(leaderboard, pointer, figure, images))}


def _summary_page(
    leaderboard: Leaderboard, pointer: str = "", figure: str = "", images: Mapping[str, str] = {}
) -> str:
    # Each table's notes form one caption, so that the tables stand close together.
    tables = [
        replace(table, notes=[" ".join(table.footer)], signatures=()) if table.footer else table
        for table in leaderboard.summary
    ]
    return _joined(
        f"# {_TITLE}",
        escape(summary.OPENING),
        figure,
        bullets(leaderboard.findings()),
        escape(leaderboard.how_to_read()),
        f"{_WRITTEN_BY} {pointer}",
        to_markdown(tables, leaderboard.introductions(), images=images),
    )


def _joined(*blocks: str) -> str:
    return "\n\n".join(block.strip() for block in blocks if block.strip()) + "\n"
