"""The leaderboard's first page: what the figures say, and one table for each gold."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ..core.errors import in_words
from ..core.gold import Gold
from ..core.metrics import without_family
from ..data.catalog import is_named, open_dataset, title_of
from ..render.table import Cell, Figure, Link, Table
from ..systems.labels import with_training_shown
from ..systems.rows import Row
from ..systems.system import System, caveats_of_data
from .board import Board, figure_of
from .breakdown import Chart, breakdown_of, first_chart
from .columns import Column, columns_across
from .ranking import REFERENCE, TIED_NOTE, Ranking, kind_of, leak_notes, marked_label
from .scores import heading_of

OPENING = (
    "Entity state tracking asks what happens to each thing as a text goes through a process. From "
    '"The snow melts into water. The water runs to a lake.", a system should conclude that the '
    "snow is destroyed, and that water is created and then moves to the lake."
)
HOW_TO_READ = (
    "Scores run from 0 to 100, and higher is better. The best is bold, brackets hold 95% "
    f"confidence intervals, and a dash is a score that we do not have. {TIED_NOTE}"
)


@dataclass(frozen=True)
class GoldSummary:
    """The rankings of one gold side by side, with the quoted systems among their rows."""

    # They rank only the entries that it shows, so that no mark refers to a hidden one.
    rankings: Sequence[Ranking]
    quoted: Sequence[System]
    # The columns, if the user has chosen them.
    metrics: Sequence[str]
    # Whether the user has chosen the rows.
    is_a_selection: bool

    @property
    def gold(self) -> Gold:
        return self.rankings[0].gold

    @property
    def digits(self) -> int:
        return self.rankings[0].board.digits

    @cached_property
    def entries(self) -> list[System]:
        return entries_of(self.rankings)

    @property
    def systems(self) -> list[System]:
        return [*self.entries, *self.quoted]

    @property
    def headline(self) -> str:
        """The metric that ranks it, in words."""
        ranking = self.rankings[0]
        metric = ranking.metrics[0]
        return ranking.family.key_figures.get(without_family(metric)) or heading_of(metric)

    def headline_of(self, system: System | None) -> Figure:
        return figure_of(system, self.rankings[0].metrics[0], self.digits)

    def with_headline(self, systems: Sequence[System]) -> list[System]:
        """Those with a headline score. A sentence-level file, for one, has none."""
        return [system for system in systems if self.headline_of(system).value is not None]

    @cached_property
    def best_published(self) -> System | None:
        published = [
            system for system in self.systems if system.published and not system.is_reference
        ]
        scored = self.with_headline(published)
        return max(scored, key=lambda system: self.headline_of(system).value or 0, default=None)

    def finding(self) -> str | None:
        """One sentence on who leads, and whether the lead is significant.

        There is none for a part of a split, or for gold with doubtful labels.
        """
        ranking, title, published = self.rankings[0], title_of(self.gold), self.best_published
        if not _is_sound(self.gold) or self.gold.is_part or (self.is_a_selection and not published):
            return None
        if published is None:
            no_leader = "we have no published result on this data, so there is no leader to name."
            return " ".join([f"{title}: {no_leader}", *self._against_floor()])
        digits, best, leader = self.digits, ranking.headlines[0], ranking.entries[0]
        score = f"{best.number(digits)} {self.headline}"
        # A label such as "X, trained on Y" needs a closing comma inside a sentence.
        needs_comma = leader.row_label.distinctions or leader.shows_training
        name = marked_label(leader) + ("," if needs_comma else "")
        quoted = self.headline_of(published)
        if published.quote and (quoted.value or 0) > (best.value or 0):
            return (
                f"{title}: the highest figure is the quoted {quoted.number(digits)} of "
                f"{published.given_as}. "
                f"Of the rows that we can score, {name} has the most, {score}."
            )
        if not (ranking.against_best.tests and best.interval):
            return f"{title}: {name} scores {score}."
        if not ranking.tied:
            return f"{title}: {name} leads with {score}, significantly above the other tested rows."
        rivals = in_words(list(map(marked_label, ranking.tied)), "or")
        return f"{title}: {name} leads with {score}, but not significantly above {rivals}."

    @property
    def references(self) -> list[System]:
        """The floor, and any that scores higher. The details have them all."""
        references = self.rankings[0].references
        scores = [self.headline_of(each).value or 0 for each in references]
        pairs = zip(references, scores, strict=True)
        return [*references[:1], *(each for each, score in pairs if score > scores[0])]

    @cached_property
    def table(self) -> Table:
        """The columns that rank, and any that the user chose; then each row's source and paper."""
        every = columns_across([self.gold], self.systems, self.metrics, is_brief=False)
        leading = [column for column in every if column.metric in self._rankings_by_metric]
        columns = leading + [column for column in every if self.metrics and column not in leading]
        by_system = self._figures(columns)

        def scores_for_ranking(system: System) -> list[float]:
            return [-1 if each.value is None else each.value for each in by_system[system]]

        ranked = [system for system in self.systems if not system.is_reference]
        ranked.sort(key=scores_for_ranking, reverse=True)
        in_order = ranked + [system for system in self.systems if system.is_reference]
        lines: list[list[Cell]] = [
            [marked_label(system), *by_system[system], _kind_cell(system), _paper_cell(system)]
            for system in in_order
        ]
        for reference in self.references:
            figures = [figure_of(reference, column.metric, self.digits) for column in columns]
            lines.append([reference.given_as, *figures, REFERENCE, ""])
        headings = ["system", *(column.full_heading for column in columns), "source", "paper"]
        if not any(system.published for system in in_order):
            headings, lines = headings[:-1], [line[:-1] for line in lines]
        plot = [
            (marked_label(system), by_system[system][0])
            for system in ranked
            if by_system[system][0].interval
        ]
        return Table(
            title="",
            columns=headings,
            rows=lines,
            notes=list(self._notes(leading)),
            digits=self.digits,
            section=title_of(self.gold),
            plot=plot if len(plot) > 1 else (),
            axis=self.headline,
            references=len(lines) - len(ranked),
            signatures=[self.rankings[0].footer],
            quoted=[index for index, system in enumerate(in_order) if system.quote],
            subjects=[next(iter(system.seeds), None) for system in ranked],
        )

    def chart(self) -> Chart | None:
        """Each row's breakdown, if the data set names a dimension for that."""
        by = open_dataset(self.gold.name).plotted_by if is_named(self.gold.name) else ""
        if not by:
            return None
        systems = [*self.entries, *self.references]
        board = replace(self.rankings[0].board, rows=list(map(Row.of, systems)))
        names = list(map(marked_label, systems))
        return first_chart(breakdown_of(board), by, names, self.rankings[0].footer)

    @property
    def _rankings_by_metric(self) -> dict[str, Ranking]:
        return {ranking.metrics[0]: ranking for ranking in self.rankings}

    def _figures(self, columns: Sequence[Column]) -> dict[System, list[Figure]]:
        """A column that ranks has its ranking's intervals and marks. No cell has a deviation."""
        ranked = self.rankings[0].board
        board = Board.of(self.systems, columns, ranked.resampling, ranked.digits)
        by_system = {
            system: [replace(figure, deviation=None) for figure in figures]
            for system, figures in zip(self.systems, board.figures(), strict=True)
        }
        for position, column in enumerate(columns):
            if ranking := self._rankings_by_metric.get(column.metric):
                for entry, headline in zip(ranking.entries, ranking.headlines, strict=True):
                    if figures := by_system.get(entry):
                        figures[position] = replace(
                            figures[position], mark=headline.mark, interval=headline.interval
                        )
        return by_system

    def _against_floor(self) -> Iterator[str]:
        """Name the rows that do not beat the floor, which was chosen for the headline metric."""
        ranking = self.rankings[0]
        if not (ranking.references and ranking.metrics[0] == ranking.family.headline):
            return
        floor, tests = ranking.references[0], ranking.above_floor
        name = f"the floor, {floor.given_as} ({self.headline_of(floor).number(self.digits)})"
        failing = [marked_label(entry) for entry, is_above in tests.items() if not is_above]
        if len(failing) > 1 and not any(tests.values()):
            yield f"No row is significantly above {name}."
        elif failing:
            yield f"Not significantly above {name}: {in_words(failing)}."

    def _notes(self, ranking_columns: Sequence[Column]) -> Iterator[str]:
        for column in ranking_columns:
            yield from self._rankings_by_metric[column.metric].tie_note(column.full_heading)
        yield from self._against_floor()
        yield from (*caveats_of_data(self.entries), *leak_notes(self.entries))
        for entry in self.entries:
            yield from entry.warnings
            if entry.paper_note:
                yield f"{entry.label}: {entry.paper_note}."
        warnings = (warning for each in self.rankings for warning in each.against_best.warnings)
        yield from dict.fromkeys(warnings)


def deserves_a_section(rankings: Sequence[Ranking]) -> bool:
    is_all_detail = all(entry.is_for_details_only for entry in entries_of(rankings))
    return _is_sound(rankings[0].gold) and not is_all_detail


def _is_sound(gold: Gold) -> bool:
    """A caveat is about doubtful labels, unless it only says that the data is generated."""
    return not gold.caveat or gold.drawn_with is not None


def entries_of(rankings: Sequence[Ranking]) -> list[System]:
    """Each once. The leader of the first ranking comes first."""
    return list(dict.fromkeys(entry for ranking in rankings for entry in ranking.entries))


def shown_in_summary(entries: Sequence[System]) -> list[System]:
    """The entries that the summary shows. The first is the leader, which is never left out.

    Left out are those marked `details_only`, and the runs with another training corpus.
    """
    in_domain = {entry.row_name for entry in entries if not entry.is_trained_elsewhere}

    def is_a_detail(entry: System) -> bool:
        is_retrained = entry.is_trained_elsewhere and entry.row_name in in_domain
        return is_retrained or entry.is_for_details_only

    leader, *others = entries
    return with_training_shown([leader, *(entry for entry in others if not is_a_detail(entry))])


def overview(summaries: Sequence[GoldSummary]) -> Table:
    """Each gold's headline, for its best published system and for systems on two or more golds."""
    scored = [summary.with_headline(summary.entries) for summary in summaries]
    # For each gold, how many rows each predictor has there.
    counts = [Counter(map(_predictor_of, entries)) for entries in scored]
    by_name: dict[str, list[Figure]] = {}
    for gold_index, (summary, entries) in enumerate(zip(summaries, scored, strict=True)):
        for entry in entries:
            predictor = _predictor_of(entry)
            row_counts = [each[predictor] for each in counts if predictor in each]
            if len(row_counts) < 2:
                continue
            # A predictor with several rows on a gold keeps them all, since showing only the best
            # would pick a winner by its test score.
            name = marked_label(entry, entry.label if max(row_counts) > 1 else predictor)
            figures = by_name.setdefault(name, [Figure(None)] * len(summaries))
            figures[gold_index] = replace(summary.headline_of(entry), deviation=None)
    rows: list[list[Cell]] = [[name, *figures] for name, figures in by_name.items()]
    best = [summary.headline_of(summary.best_published) for summary in summaries]
    if any(figure.value is not None for figure in best):
        rows.insert(0, ["the best published system", *best])
    floors = [each.headline_of(next(iter(each.references), None)) for each in summaries]
    references: list[list[Cell]] = [["the floor", *floors]] if rows else []
    titles = (f"{title_of(each.gold)}: {each.headline}" for each in summaries)
    columns = ["system (its model may vary)", *titles]
    table = Table("", columns, rows + references, digits=summaries[0].digits)
    return replace(table, section="Systems by benchmarks", references=len(references))


def _predictor_of(entry: System) -> str:
    """Its label without its model and settings."""
    return str(entry.key.short._replace(name=entry.row_label.name, model=""))


def _paper_cell(system: System) -> str:
    if not (paper := system.published):
        return ""
    return Link(paper.citation, paper.link) if paper.link else paper.citation


def _kind_cell(system: System) -> str:
    parts = [kind_of(system)]
    if system.is_reference:
        parts.append("quoted")
    if len(system.seeds) > 1:
        parts.append(f"mean of {system.seeds_in_words}")
    return ", ".join(parts)
