"""Why an article's answers lost points: each answer beside the nearest one on the other side."""

from propara_eval.core.metrics import Tally
from propara_eval.core.mistakes import Case, Explanation, Mismatch, Mistake, TrackPair, step_groups
from propara_eval.data.task import Explainer
from propara_eval.tasks.words import word_stems

from .answers import Answers, Article, parse
from .metrics import OPENPI, as_scored, count_article, similarity_tables

# The ROUGE-L from which two answers are taken to be about the same change.
_NEAR = 0.5
_NONE = "(none)"
_COLUMN = "state changes"

KINDS = {
    "missed change": f"false negative: no prediction has a ROUGE of {_NEAR} with the gold answer",
    "other wording": "the nearest prediction has that, but is not an exact match",
    "spurious change": f"false positive: the prediction has a ROUGE of {_NEAR} with no gold answer",
}
LEGEND = "Each line is one state change. Only an exact match with a gold answer goes unshaded."


def explain(gold: Article, predicted: Article) -> Explanation:
    mistakes, rows, cells = [], [], []
    cases: list[Case] = []
    for index, text in enumerate(gold.document.sentences):
        compared = _compare(gold.tracks[index], as_scored(predicted.tracks[index]))
        for kind, answer, _ in compared:
            if kind:
                change = parse(answer)
                mistakes.append(Mistake(kind, change.entity if change else answer, index + 1))
        spurious = {answer for kind, answer, _ in compared if kind == "spurious change"}
        for kind, answer, _ in compared:
            if kind != "spurious change":
                cases.append(
                    Case("recall", kind != "missed change", _groups(answer, gold, index), index)
                )
        for answer in as_scored(predicted.tracks[index]):
            cases.append(
                Case("precision", answer not in spurious, _groups(answer, gold, index), index)
            )
        step_cells = [cell for _, _, cell in compared] or [_NONE]
        rows += [f"{index + 1}. {text}"] + [""] * (len(step_cells) - 1)
        cells += step_cells
    f1 = Tally(OPENPI, [count_article(gold, predicted)]).report()["bleu_f1"]
    pair = TrackPair(_COLUMN, gold.tracks, list(map(_marked, gold.tracks, predicted.tracks)))
    columns = [(_COLUMN, cells)]
    return Explanation(gold.document, f1 or 0, mistakes, rows, columns, cases=cases, tracks=[pair])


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


def _compare(wanted: Answers, given: Answers) -> list[tuple[str | None, str, str]]:
    """For each gold answer and each spurious one: the kind of mistake, the answer and its cell."""
    exact, _, rouge = similarity_tables(given, wanted) if given and wanted else ([], [], [])
    compared: list[tuple[str | None, str, str]] = []
    for column, answer in enumerate(wanted):
        nearness = [row[column] for row in rouge]
        if any(row[column] for row in exact):
            compared.append((None, answer, answer))
        elif max(nearness, default=0) >= _NEAR:
            nearest = given[nearness.index(max(nearness))]
            compared.append(("other wording", answer, Mismatch(f"{answer} ≠ {nearest}")))
        else:
            compared.append(("missed change", answer, Mismatch(f"{answer} ≠ {_NONE}")))
    for index, answer in enumerate(given):
        if not wanted or max(rouge[index]) < _NEAR:
            compared.append(("spurious change", answer, Mismatch(f"{_NONE} ≠ {answer}")))
    return compared


EXPLAINER = Explainer(KINDS, explain, LEGEND)
