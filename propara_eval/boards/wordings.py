"""Notes on the rows that pool several wordings of their prompts, and on whether that matters."""

from collections.abc import Iterator, Mapping
from itertools import permutations

from ..core.errors import in_words, listing
from ..data.catalog import title_of
from ..scoring.scores import mean_score
from ..systems.rows import Row
from ..systems.system import System
from .board import Board
from .columns import Column

_MOST_REVERSALS = 4
_TOLERANCE = 1e-9


def notes_on_wordings(board: Board) -> Iterator[str]:
    rows_by_wordings: dict[tuple[str, ...], dict[str, None]] = {}
    for row in board.rows:
        for system in row.systems:
            if names := tuple(dict.fromkeys(system.wordings)):
                rows_by_wordings.setdefault(names, {})[row.label] = None
    if not rows_by_wordings:
        return
    if len(rows_by_wordings) == 1:
        over = f"the wordings {in_words(next(iter(rows_by_wordings)))}"
    else:
        over = "wordings: " + "; ".join(
            f"{in_words(names)} for {in_words(list(rows))}"
            for names, rows in rows_by_wordings.items()
        )
    yield f"A score with a range in parentheses is the mean over {over}."
    for gold_index in range(len(board.golds)):
        columns = board.columns_on(gold_index)
        headlines = [column for column in columns if column.metric == column.family.headline]
        for column in (headlines or columns)[:1]:
            yield from _on_the_ranking(board, column)


def _on_the_ranking(board: Board, column: Column) -> Iterator[str]:
    systems = {
        row: system
        for row in board.rows
        if (system := row.by_gold[column.gold_index])
        if mean_score(system.scores, column.metric) is not None
    }
    names = dict.fromkeys(name for system in systems.values() for name in system.wordings)
    means = {row: mean_score(system.scores, column.metric) or 0 for row, system in systems.items()}
    checked, reversals = [], []
    for name in names:
        under = {row: _score_under(name, each, column.metric) for row, each in systems.items()}
        scores = {row: score for row, score in under.items() if score is not None}
        if len(scores) > 1:
            checked.append(name)
            if pairs := list(_reversed_pairs(means, scores)):
                reversals.append(f"under {name}, {listing(pairs, _MOST_REVERSALS)}")
    ranking = f"The ranking by {column.full_heading}"
    if len(board.golds) > 1:
        ranking += f" on {title_of(board.golds[column.gold_index])}"
    if reversals:
        yield f"{ranking} depends on the wording: {'; '.join(reversals)}."
    elif len(checked) > 1:
        yield f"{ranking} holds under {in_words(checked)}."


def _score_under(wording: str, system: System, metric: str) -> float | None:
    """A system that prompts no model has its one score under every wording."""
    if system.wordings:
        pairs = zip(system.wordings, system.scores, strict=True)
        return mean_score([scores for name, scores in pairs if name == wording], metric)
    is_unaffected = all(record.wording is None for record in system.records)
    return mean_score(system.scores, metric) if is_unaffected else None


def _reversed_pairs(means: Mapping[Row, float], scores: Mapping[Row, float]) -> Iterator[str]:
    for first, second in permutations(scores, 2):
        is_ahead_here = scores[first] > scores[second] + _TOLERANCE
        if is_ahead_here and means[first] <= means[second] + _TOLERANCE:
            yield f"{first.label} is above {second.label}"
