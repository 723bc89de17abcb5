"""Taking a predictor's output, and checking it as it comes."""

import json
from dataclasses import replace
from typing import Any

from ..core.console import notify, progress_bar
from ..core.documents import Grid
from ..core.errors import Findings, InputError
from ..core.gold import Gold
from ..data.task import find_task
from .protocol import HasUsage, KeepsReplies, Predictor

_NO_MORE: Any = object()


def predict_into(grids: list[Grid], name: str, predictor: Predictor, gold: Gold) -> None:
    """Append each document's predictions to `grids`, so that the caller has them after a failure.

    Each document is checked as it arrives, so that a fault stops the run early.
    """
    fix = "predict(documents) must yield one list of tracks for each document, in order."
    task = find_task(gold.task)
    notices: dict[str, None] = {}
    if gold.has_labels and isinstance(predictor, KeepsReplies):
        predictor.set_answer_key(gold)
    with progress_bar() as bar:
        progress = bar.add_task(f"{name} on {gold.label}", total=len(gold.grids))
        answers = iter(predictor.predict(gold.documents) or ())
        for grid in gold.grids:
            tracks = next(answers, _NO_MORE)
            if tracks is _NO_MORE:
                raise InputError(
                    f"{name} answered {len(grids)} of {len(gold.grids)} documents. {fix}"
                )
            document_gold = replace(gold, grids=(grid,))
            findings = Findings(f"the output of {name}")
            sheet = task.read_values({grid.document.id: tracks}, document_gold, findings)
            grids += task.match(sheet, document_gold, False).grids
            notices |= dict.fromkeys(findings.notices)
            bar.advance(progress)
        if next(answers, _NO_MORE) is not _NO_MORE:
            raise InputError(f"{name} gave more answers than there are documents. {fix}")
    notify(*notices)


def usage_of(predictor: object) -> dict[str, Any]:
    return as_json(predictor.usage()) if isinstance(predictor, HasUsage) else {}


def as_json(values: Any) -> dict[str, Any]:
    return dict(json.loads(json.dumps(dict(values), default=str)))
