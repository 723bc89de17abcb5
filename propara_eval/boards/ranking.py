"""The rankings, one for each data set, split and protocol; and the kinds of row in them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import combinations

from ..core.gold import Gold
from ..core.metrics import Family
from ..data.installed import find_task
from ..render.table import LEAKED, NO_GROUP, TIED, Cell, Figure, Table, count
from ..scoring.comparison import Comparison, can_be_significant, pairs_against
from ..scoring.resampling import SIGNIFICANCE
from ..scoring.scores import all_have, mean_score, signature_of
from ..systems.entries import footnote
from ..systems.key import Key
from ..systems.rows import Row
from ..systems.system import Seed, System, caveats_of_data
from .board import Board, Resampling
from .columns import Column, chosen_metrics
from .comparison import UNANSWERED_HEADING, beaten_letters, letter
from .scores import heading_of

SECTION = "Recomputed from predictions"
TIED_NOTE = (
    f"{TIED} marks a score that is not significantly below the best tested one in its column "
    f"(paired test with Holm's correction over the rows shown, p ≥ {SIGNIFICANCE})."
)
_TOO_MANY_PAIRS = (
    "No row is said to beat another: {:,} pairs need --resamples of at least {:,} for any to be "
    "significant."
)
REFERENCE, _REPLICA = "reference", "replica"
_OF_ORIGIN = {"run": "our run", "added": "added", "published": "recomputed"}
_MEANINGS = {
    "recomputed": "Recomputed: our scoring of published predictions; the paper's may differ.",
    "quoted": "Quoted: published figures, which we can neither recompute nor test.",
    "our run": "Our run: made by a predictor of this package.",
    _REPLICA: "Replica: our run of a reimplementation, which says little about the original.",
    "added": "Added: predictions that were made elsewhere, and entered here.",
    REFERENCE: "Reference: a floor or a ceiling, which is not ranked.",
}


@dataclass(frozen=True)
class Ranking:
    family: Family
    # The best row comes first, and the first column ranks the rows.
    board: Board
    references: Sequence[System]

    @property
    def gold(self) -> Gold:
        return self.board.golds[0]

    @property
    def entries(self) -> list[System]:
        return self.board.systems

    @property
    def metrics(self) -> list[str]:
        return [column.metric for column in self.board.columns]

    @property
    def against_best(self) -> Comparison:
        return self._headline_board.comparisons[0]

    @cached_property
    def headlines(self) -> list[Figure]:
        """Each entry's first score, with its interval, and a mark if it ties with the best."""
        return [first for (first,) in self._headline_board.figures(intervals=True, marking=_tie)]

    @property
    def tied(self) -> list[System]:
        """The entries that are not significantly below the first."""
        headlines = zip(self.entries, self.headlines, strict=True)
        return [entry for entry, headline in headlines if headline.mark]

    @cached_property
    def above_floor(self) -> dict[System, bool]:
        """For each entry that can be tested: whether it significantly beats the first reference."""
        systems = [self.references[0], *self.entries]
        pairs = pairs_against(0, range(len(systems)))
        board = replace(self._headline_board, rows=list(map(Row.of, systems)), pairs=pairs)
        tests = board.comparisons[0].tests
        return {systems[test.first]: test.is_significant and test.difference > 0 for test in tests}

    def tie_note(self, heading: str) -> list[str]:
        """It names the row that the marks refer to, if there are any."""
        best = marked_label(self.entries[0])
        return [f"{TIED} in {heading}: not significantly below {best}."] if self.tied else []

    def for_reading(self) -> Table:
        """Only the first score has an interval, and is tested."""
        rows = zip(self.headlines, self.board.figures(), strict=True)
        figures = [[headline, *others] for headline, (_, *others) in rows]
        tie_note = self.tie_note(heading_of(self.metrics[0]))
        notes = [*tie_note, *leak_notes(self.entries), *self.against_best.warnings]
        return self._table(list(map(marked_label, self.entries)), figures, notes)

    def as_data(self) -> Table:
        """Each row has a letter, and each score its interval and the letters of those it beats."""
        pairs = list(combinations(range(len(self.entries)), 2))
        warnings = []
        if not can_be_significant(len(pairs), self.board.resampling.of(self.gold)):
            warnings = [_TOO_MANY_PAIRS.format(len(pairs), round(len(pairs) / SIGNIFICANCE))]
            pairs = []
        figures = replace(self.board, pairs=pairs).figures(intervals=True, marking=beaten_letters)
        table = self._table([entry.given_as for entry in self.entries], figures, warnings)
        rows: list[list[Cell]] = []
        for index, (entry, headline) in enumerate(zip(self.entries, self.headlines, strict=True)):
            is_tied = index == 0 or headline.mark
            tie = ("yes" if is_tied else "no") if headline.interval else ""
            rows.append([letter(index), *table.rows[index], entry.row_name, tie])
        rows += [["", *reference, "", ""] for reference in table.rows[len(self.entries) :]]
        columns = ["row", *table.columns, "short name", "tied with the best"]
        return replace(table, columns=columns, rows=rows)

    @property
    def footer(self) -> str:
        signature = signature_of(self.gold, *self.board.resampling.of(self.gold).signature)
        return f"{len(self.gold.grids)} documents. {signature}"

    @cached_property
    def _headline_board(self) -> Board:
        pairs = pairs_against(0, range(len(self.entries)))
        return replace(self.board, columns=self.board.columns[:1], pairs=pairs)

    def _table(
        self, names: Sequence[str], figures: Sequence[Sequence[Figure]], notes: Sequence[str]
    ) -> Table:
        entries = self.entries
        extras: dict[str, list[Cell]] = {}
        if any(len(entry.seeds) > 1 for entry in entries):
            extras["seeds"] = [count(len(entry.seeds)) for entry in entries]
        if any(entry.unanswered is not None for entry in entries):
            extras[UNANSWERED_HEADING] = [Figure(entry.unanswered, digits=1) for entry in entries]
        if any(entry.cost is not None for entry in entries):
            extras["cost ($)"] = [Figure(entry.cost, digits=2) for entry in entries]
        rows: list[list[Cell]] = []
        for index, entry in enumerate(entries):
            others = (cells[index] for cells in extras.values())
            rows.append([names[index], *figures[index], entry.train, kind_of(entry), *others])
        for reference in self.references:
            plain = [Figure(mean_score(reference.scores, metric)) for metric in self.metrics]
            rows.append(
                [reference.given_as, *plain, "", REFERENCE, *(Figure(None) for _ in extras)]
            )
        headings = [heading_of(metric) for metric in self.metrics]
        plot = zip(map(marked_label, entries), (row[0] for row in figures), strict=True)
        return Table(
            f"{self.gold.label}: {self.family.title}",
            ["system", *headings, "trained on", "source", *extras],
            rows,
            [*self._notes(), *notes],
            self.board.digits,
            SECTION,
            plot=[(label, first) for label, first in plot if first.interval],
            axis=headings[0],
            references=len(self.references),
            signatures=[self.footer],
            subjects=[entry.seeds[0] for entry in entries],
        )

    def _notes(self) -> Iterator[str]:
        entries = self.entries
        yield from caveats_of_data(entries)
        footnotes = ((entry.row_name, footnote(entry)) for entry in entries)
        yield from dict.fromkeys(f"{name}: {note}." for name, note in footnotes if note)
        for name, meaning in self.family.meanings.items():
            if f"{self.family.name}.{name}" in self.metrics:
                yield meaning
        if any(len(entry.seeds) > 1 for entry in entries):
            yield from self.against_best.notes


def rankings_of(
    entries: Sequence[System], metrics: Sequence[str], resampling: Resampling, digits: int
) -> Iterator[Ranking]:
    """One for each metric family. All the entries must have the same gold."""
    gold = entries[0].gold
    families = find_task(gold.task).families_of(gold)
    # Several families have the same reference rows, which are scored only once.
    references = {
        name: System(name, Key.called(name), gold, [Seed(predict(gold), gold)])
        for family in families
        for name, predict in family.references.items()
    }
    for family in families:
        ranked = [entry for entry in entries if all_have(entry.scores, family.name)]
        if not ranked:
            continue
        known = [metric for metric in ranked[0].scores[0] if metric.startswith(f"{family.name}.")]
        columns = [f"{family.name}.{column}" for column in family.columns]
        order = family.ranked_by
        if metrics:
            columns = chosen_metrics(gold, known, metrics)
            order = columns[:1]
        if columns:
            ranked.sort(key=partial(_scores_for_ranking, metrics=order), reverse=True)
            family_references = [references[name] for name in family.references]
            shown = [Column(metric, heading_of(metric), NO_GROUP, family) for metric in columns]
            yield Ranking(family, Board.of(ranked, shown, resampling, digits), family_references)


def _tie(comparison: Comparison, row_index: int, metric: str) -> str:
    test = comparison.against_baseline(row_index, metric)
    return TIED if test and not test.is_significant else ""


def _scores_for_ranking(entry: System, metrics: Sequence[str]) -> list[float]:
    """A score that the system did not attempt ranks below one of 0."""
    values = (mean_score(entry.scores, metric) for metric in metrics)
    return [-1 if value is None else value for value in values]


def kind_of(system: System) -> str:
    if system.is_reference:
        return REFERENCE
    if system.records:
        return _OF_ORIGIN[system.records[0].origin]
    return "recomputed" if system.seeds else "quoted"


def meanings_of(systems: Iterable[System]) -> str:
    kinds = {REFERENCE}
    for system in systems:
        kinds.add(kind_of(system))
        if system.key.is_replica:
            kinds.add(_REPLICA)
    return " ".join(meaning for kind, meaning in _MEANINGS.items() if kind in kinds)


def marked_label(system: System, label: str = "") -> str:
    """The given label, or else the system's, with a mark if its model has met the test text."""
    return (label or system.label) + (LEAKED if system.leak else "")


def leak_notes(systems: Iterable[System]) -> list[str]:
    leaks = dict.fromkeys(filter(None, (system.leak for system in systems)))
    return [f"{LEAKED} {leak[0].upper()}{leak[1:]}." for leak in leaks]
