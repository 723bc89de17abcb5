"""The table for a paper: a board with its differences, and the notes that explain it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from ..core.errors import in_words, listing
from ..data.catalog import title_of, title_of_source
from ..render.latex import to_latex
from ..render.markdown import to_markdown
from ..render.records import Record, records, records_to_csv
from ..render.table import (
    DOUBTED,
    NO_GROUP,
    QUOTED,
    SIGNIFICANT,
    Cell,
    Figure,
    Group,
    Link,
    Table,
    count,
)
from ..scoring.comparison import Comparison
from ..scoring.resampling import SIGNIFICANCE
from ..systems.rows import Row
from ..systems.system import System, caveats_of_data
from .board import Board, figure_of
from .columns import Column
from .differences import notes_on_differences
from .effects import Effects, Line
from .reported import doubts_about
from .wordings import notes_on_wordings


@dataclass(frozen=True)
class PaperTable:
    board: Board
    has_intervals: bool = False
    # The row that the board's pairs test the others against.
    baseline: Row | None = None

    @cached_property
    def effects(self) -> Effects:
        return Effects(self.board)

    @property
    def is_resampled(self) -> bool:
        return bool(self.has_intervals or self.baseline or self.effects)

    def written_as(self, format: str, caption: str | None, latex_label: str) -> str:
        """As csv, latex or md."""
        if format == "csv":
            return records_to_csv(self._as_records(caption))
        if format == "latex":
            return to_latex([self._for_reading(caption)], {}, latex_label)
        return to_markdown([self._for_reading(caption)], {}, is_aligned=True)

    def _for_reading(self, caption: str | None) -> Table:
        board, titles = self.board, self._titles
        shows_training = any(row.needs_training for row in board.rows)
        text_headings = ["System", "Trained on"] if shows_training else ["System"]
        groups, headings = [NO_GROUP] * len(text_headings), list(text_headings)
        for column in board.columns:
            title = titles[column.gold_index]
            groups.append(Group(title, f"{title}:") if len(titles) > 1 else column.group)
            headings.append(column.full_heading if len(titles) > 1 else column.heading)
        for column, base_index in self.effects.delta_columns:
            direction = f"{titles[column.gold_index]} minus {titles[base_index]}"
            groups.append(Group(f"Δ: {direction}", f"Δ {direction}:"))
            headings.append(column.full_heading)
        rows: list[list[Cell]] = [
            [*_text_cells(line)[: len(text_headings)], *self._with_quotes_marked(line)]
            for line in self._lines(significant=SIGNIFICANT, insignificant="")
        ]
        return Table(
            caption or f"Results on {in_words(list(map(title_of, board.golds)))}",
            headings,
            rows,
            self._notes,
            board.digits,
            groups=groups,
            signatures=board.signatures(is_resampled=self.is_resampled),
        )

    def _as_records(self, caption: str | None) -> list[Record]:
        """One for each row. They have no caption, so each says where its figures come from."""
        board, lines = self.board, self._lines(significant="yes", insignificant="no")
        about = {
            "notes": " ".join(filter(None, [*self._notes, caption])),
            "signature": " and ".join(board.signatures(is_resampled=self.is_resampled)),
        }
        keys = list(map(self._key, board.columns))
        delta_column_keys = [
            f"{self._key(column)} less {board.golds[base_index].label}"
            for column, base_index in self.effects.delta_columns
        ]
        # A Δ line becomes further fields of its row.
        delta_lines = {line.row: line.figures[: len(keys)] for line in lines if line.base}
        delta_line_keys = [f"{key} training effect" for key in keys] if delta_lines else []
        rows: list[list[Cell]] = []
        for row, figures, _ in (line for line in lines if not line.base):
            plain = map(_for_csv, figures)
            delta_line = delta_lines.get(row, [Figure(None)] * len(delta_line_keys))
            provenance = _provenance_cells(row)
            rows.append([row.label, *plain, *delta_line, *provenance, *about.values(), row.train])
        headings = ["system", *keys, *delta_column_keys, *delta_line_keys]
        headings += ["seeds", "source", "citation", "link", *about, "trained on"]
        table = Table("", headings, rows, digits=board.digits)
        return records(table, "significant")

    @property
    def _titles(self) -> list[str]:
        """The caption names the split, so a heading needs it only if they differ."""
        golds = self.board.golds
        if len({gold.split for gold in golds}) > 1:
            return list(map(title_of, golds))
        return [title_of_source(gold.name) for gold in golds]

    def _key(self, column: Column) -> str:
        golds = self.board.golds
        if len(golds) == 1:
            return column.metric
        return f"{column.metric} on {golds[column.gold_index].label}"

    def _lines(self, significant: str, insignificant: str) -> list[Line]:
        def mark(comparison: Comparison, row_index: int, metric: str) -> str:
            if test := comparison.against_baseline(row_index, metric):
                return significant if test.is_significant else insignificant
            return ""

        marking = mark if self.baseline else None
        figures = self.board.figures(intervals=self.has_intervals, marking=marking)
        return list(self.effects.lines(figures))

    def _with_quotes_marked(self, line: Line) -> list[Figure]:
        """A wholly quoted row has the mark on its name. In any other, each quoted figure has it."""
        figures = list(line.figures)
        if not (line.base or line.row.is_quoted):
            for index, column in enumerate(self.board.columns):
                system, figure = line.row.by_gold[column.gold_index], figures[index]
                if system and system.quote and figure.value is not None and not figure.mark:
                    figures[index] = replace(figure, mark=QUOTED)
        return figures

    @cached_property
    def _notes(self) -> list[str]:
        notes = [*self._on_data(), *self._on_quotes(), *self._on_systems(), *self._on_tests()]
        notes += [*notes_on_differences(self.board.rows), *notes_on_wordings(self.board)]
        return list(dict.fromkeys([*notes, *self.board.warnings]))

    def _on_data(self) -> Iterator[str]:
        board = self.board
        parts = [f"{len(gold.grids)} of {title_of(gold)}" for gold in board.golds if gold.is_part]
        if parts:
            yield f"Only some documents count: {in_words(parts)}."
        yield from caveats_of_data(board.systems)
        for column in board.columns:
            # Under a data set's name, an unofficial protocol would pass for the official one.
            if len(board.golds) > 1 and column.family.superseded_by:
                yield f"{column.group.short_title}: {column.family.title}."

    def _on_systems(self) -> Iterator[str]:
        board, rows = self.board, self.board.rows
        recomputed = [row.label for row in rows if any(map(_is_recomputed, row.systems))]
        if recomputed:
            yield f"Recomputed from published predictions: {listing(recomputed, len(recomputed))}."
        names_by_spread: dict[str, list[str]] = {}
        for row in rows:
            for system in row.systems:
                its_columns = board.columns_on(row.by_gold.index(system))
                figures = (figure_of(system, each.metric, board.digits) for each in its_columns)
                if all(figure.value is None for figure in figures):
                    yield f"{row.label} has only other metrics on {title_of(system.gold)}."
                if system.leak:
                    yield f"{row.label}: {system.leak}."
                if system.paper_note:
                    yield f"{row.label}: {system.paper_note}."
                if filled := sum(seed.predictions.filled for seed in system.scores):
                    yield f"{row.label}: {filled:,} missing cells are taken as unchanged."
                if len(system.seeds) > 1 and not system.wordings:
                    names_by_spread.setdefault(system.seeds_in_words, []).append(row.row_name)
        spreads = [
            f"{seeds} ({in_words(list(dict.fromkeys(names)))})"
            for seeds, names in names_by_spread.items()
        ]
        if spreads:
            yield f"± is the standard deviation over {', and '.join(spreads)}."

    @cached_property
    def _on_brackets(self) -> str:
        if any(figure.interval for row in self.board.figures(intervals=True) for figure in row):
            return "Brackets hold 95% confidence intervals."
        return "These metrics have no intervals here; `compare --breakdown` gives those by group."

    def _on_tests(self) -> Iterator[str]:
        board = self.board
        yield from self.effects.notes()
        if self.has_intervals:
            for gold in board.golds:
                why_it_has_none = board.resampling.of(gold).warnings
                yield from why_it_has_none or [self._on_brackets]
        if not self.baseline:
            return
        evidence = in_words(list(dict.fromkeys(each.evidence for each in board.comparisons)))
        yield (
            f"{SIGNIFICANT} Differs from {self.baseline.label} (paired test over {evidence}, "
            f"Holm's correction in each column, p < {SIGNIFICANCE})."
        )
        untested = []
        for column in board.columns:
            if not board.comparisons[column.gold_index].tests_of(column.metric):
                in_full = f"{column.full_heading} on {self._titles[column.gold_index]}"
                untested.append(in_full if len(board.golds) > 1 else column.heading)
        if untested:
            yield (
                f"Not tested: {listing(untested, len(untested))}. A test needs recomputed scores "
                "for both the baseline and another row."
            )
        yield from (warning for each in board.comparisons for warning in each.warnings)

    def _on_quotes(self) -> Iterator[str]:
        rows = self.board.rows
        quotes = [(row.row_name, each.quote) for row in rows for each in row.systems if each.quote]
        if quotes:
            sources = dict.fromkeys(quote.source for _, quote in quotes)
            untested = " or tested" if self.baseline else ""
            yield f"{QUOTED} Quoted from {' and '.join(sources)}; not recomputed{untested}."
        for name, quote in quotes:
            doubts = doubts_about(quote)
            for column in self.board.columns:
                if column.metric in doubts:
                    implied = f"{doubts[column.metric]:.1f} for {column.heading}"
                    yield f"{DOUBTED} The other figures of {name} imply {implied}."


def _is_recomputed(system: System) -> bool:
    return bool(system.published and system.seeds)


def _for_csv(figure: Figure) -> Figure:
    """A mark becomes the field `significant`, so a doubted figure loses its mark."""
    return replace(figure, is_resampled=False, mark="" if figure.mark == DOUBTED else figure.mark)


def _text_cells(line: Line) -> list[str]:
    """The cells for the system and for its training data."""
    row, _, base = line
    train = title_of_source(row.train)
    if base:
        return ["", f"Δ: {train} minus {title_of_source(base.train)}"]
    if (published := row.published) is None:
        return [row.row_name, train]
    text = f"{row.row_name}{QUOTED if row.is_quoted else ''} ({published.citation})"
    return [Link(text, published.link) if published.link else text, train]


def _provenance_cells(row: Row) -> list[Cell]:
    """Its seeds, source, citation and link."""
    quotes = (system.quote for system in row.systems)
    sources = (f"quoted from {quote.source}" if quote else "recomputed" for quote in quotes)
    paper = [row.published.citation, row.published.link] if row.published else ["", ""]
    seeds = max(len(each.seeds) // (len(set(each.wordings)) or 1) for each in row.systems)
    return [count(seeds or None), "; ".join(dict.fromkeys(sources)), *paper]
