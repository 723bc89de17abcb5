"""Why an article's answers lost points: each answer beside the nearest one on the other side."""

import html
import re
from collections.abc import Iterator
from typing import NamedTuple

from propara_eval.core.metrics import Tally
from propara_eval.core.mistakes import (
    Case,
    Evidence,
    Explanation,
    Headline,
    Mismatch,
    Mistake,
    TrackPair,
    step_groups,
)
from propara_eval.data.task import Explainer
from propara_eval.tasks.words import word_stems

from .answers import Answers, Article, parse
from .metrics import OPENPI, as_scored, count_article, similarity_tables

# The ROUGE-L from which two answers are taken to be about the same change.
_NEAR = 0.5
_NONE = "(none)"
_COLUMN = "state changes"

KINDS = {
    "missed change": f"false negative: every prediction's ROUGE with it is below {_NEAR}",
    "other wording": f"the nearest prediction has a ROUGE of {_NEAR} or more, but is not exact",
    "spurious change": f"false positive: its ROUGE with every gold answer is below {_NEAR}",
}
LEGEND = "Each line is one state change. Only an exact match with a gold answer goes unshaded."


class _Pair(NamedTuple):
    """A gold answer and the prediction nearest to it. A side that has no answer is `_NONE`."""

    # The kind of mistake, or None for an exact match.
    kind: str | None
    gold: str
    predicted: str

    @property
    def entity(self) -> str:
        answer = self.predicted if self.kind == "spurious change" else self.gold
        change = parse(answer)
        return change.entity if change else answer

    @property
    def cell(self) -> str:
        return Mismatch(f"{self.gold} ≠ {self.predicted}") if self.kind else self.gold


def explain(gold: Article, predicted: Article) -> Explanation:
    evidence, rows, cells = [], [], []
    cases: list[Case] = []
    for index, text in enumerate(gold.document.sentences):
        given = as_scored(predicted.tracks[index])
        pairs = list(_pairs(gold.tracks[index], given))
        for pair in pairs:
            if pair.kind:
                mistake = Mistake(pair.kind, pair.entity, index + 1)
                evidence.append(Evidence(mistake, 0, index, pair.gold, pair.predicted))
            if pair.kind != "spurious change":
                is_found = pair.kind != "missed change"
                cases.append(Case("recall", is_found, _groups(pair.gold, gold, index), index))
        spurious = {pair.predicted for pair in pairs if pair.kind == "spurious change"}
        for answer in given:
            groups = _groups(answer, gold, index)
            cases.append(Case("precision", answer not in spurious, groups, index))
        step_cells = [pair.cell for pair in pairs] or [_NONE]
        rows += [f"{index + 1}. {text}"] + [""] * (len(step_cells) - 1)
        cells += step_cells
    f1 = Tally(OPENPI, [count_article(gold, predicted)]).report()["bleu_f1"] or 0
    track = TrackPair(_COLUMN, gold.tracks, list(map(_marked, gold.tracks, predicted.tracks)))
    return Explanation(
        gold.document,
        Headline(OPENPI.key_figures["bleu_f1"], f1),
        f1,
        evidence,
        rows,
        columns=[(_COLUMN, cells)],
        cases=cases,
        tracks=[track],
        readable_id=_readable(gold.document.id),
    )


def _readable(id: str) -> str:
    """The published ids have HTML escapes, such as `&#x27;` for an apostrophe."""
    # On a whole id, `unescape` would also change text with no semicolon, as in `?a=1&copy=2`.
    return re.sub(r"&#?\w+;", lambda escape: html.unescape(escape[0]), id)


def _marked(wanted: Answers, predicted: Answers) -> list[str]:
    given = as_scored(predicted)
    exact = similarity_tables(given, wanted)[0] if given and wanted else [[] for _ in given]
    return [text if any(row) else Mismatch(text) for text, row in zip(given, exact, strict=True)]


def _groups(answer: str, article: Article, index: int) -> dict[str, str]:
    change = parse(answer)
    entity_stems = word_stems(change.entity if change else "") - {"the", "a", "of"}
    is_named = not entity_stems.isdisjoint(word_stems(article.document.sentences[index]))
    event = {"event": "move" if answer.lower().startswith("location of ") else "other change"}
    return event | step_groups(index, article.document.steps, is_named)


def _pairs(wanted: Answers, given: Answers) -> Iterator[_Pair]:
    """One for each gold answer, and then one for each spurious prediction."""
    exact, _, rouge = similarity_tables(given, wanted) if given and wanted else ([], [], [])
    for column, answer in enumerate(wanted):
        nearness = [row[column] for row in rouge]
        if any(row[column] for row in exact):
            yield _Pair(None, answer, answer)
        elif max(nearness, default=0) >= _NEAR:
            nearest = given[nearness.index(max(nearness))]
            yield _Pair("other wording", answer, nearest)
        else:
            yield _Pair("missed change", answer, _NONE)
    for index, answer in enumerate(given):
        if not wanted or max(rouge[index]) < _NEAR:
            yield _Pair("spurious change", _NONE, answer)


EXPLAINER = Explainer(KINDS, explain, LEGEND)
