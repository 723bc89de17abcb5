"""Why a system lost points, document by document."""

import os
from collections.abc import Iterable, Sequence
from math import inf
from typing import NamedTuple

from ..core.documents import Grid
from ..core.errors import InputError
from ..core.files import PathLike
from ..core.gold import Gold, InMemory
from ..core.mistakes import Explanation
from ..data.installed import find_task
from ..data.predictions import load_predictions, read_predictions, refusing_other_documents
from ..data.task import Explainer
from .scores import Scores


class Explained(NamedTuple):
    # One for each document, worst first.
    explanations: list[Explanation]
    # What the author of the predictions may want to fix.
    file_notices: Sequence[str]
    # What any reader must know about how they were explained.
    remarks: Sequence[str] = ()


def explainer_of(gold: Gold) -> Explainer:
    if explainer := find_task(gold.task).explainer_of(gold):
        return explainer
    raise InputError(f"The metric of {gold.label} has no explanations. Use `propara-eval score`.")


def headline_metric(gold: Gold) -> str:
    """The metric that ranks the documents, such as `document.f1`."""
    return find_task(gold.task).families_of(gold)[0].headline


def explain_predictions(
    predictions: PathLike | InMemory, gold: Gold, *, allow_missing: bool = False
) -> Explained:
    grids_of = explainer_of(gold).grids
    if grids_of is None or not isinstance(predictions, str | os.PathLike):
        loaded = load_predictions(predictions, gold, allow_missing=allow_missing)
        return Explained(explain_grids(gold, loaded.grids), loaded.notices)
    sheet = read_predictions(predictions, gold)
    with refusing_other_documents(sheet, gold):
        grids, remarks = grids_of(sheet, gold, allow_missing)
    return Explained(explain_grids(gold, grids), sheet.findings.notices, remarks)


def worst_first(explanations: Iterable[Explanation]) -> list[Explanation]:
    """By headline score, and then by the number of mistakes. Those with no score come last."""

    def rank(explanation: Explanation) -> tuple[float, int]:
        score = explanation.headline.value
        return inf if score is None else score, -len(explanation.mistakes)

    return sorted(explanations, key=rank)


def explain_grids(gold: Gold, predicted: Sequence[Grid]) -> list[Explanation]:
    explainer = explainer_of(gold)
    explanations = list(map(explainer.explain, gold.grids, predicted))
    if explainer.only_attempted:
        explanations = explainer.only_attempted(predicted, explanations)
    return worst_first(explanations)


def explain_scores(scores: Scores) -> list[Explanation]:
    if not scores.predictions.has_gold_entities:
        raise InputError(
            "This needs one track for each of the gold's entities. "
            "Make such a file with `convert --repair --gold GOLD`."
        )
    return explain_grids(scores.gold, scores.predictions.grids)
