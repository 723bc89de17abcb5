"""Taking a predictor's output and checking it as it comes, for a whole split or by folds."""

import shutil
from collections import ChainMap
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from typing import Any

from ..core.console import notify, progress_bar
from ..core.documents import Grid
from ..core.errors import Findings, InputError
from ..core.files import as_json, read_versioned, to_json, write_atomically
from ..core.gold import Gold
from ..data.installed import find_task
from ..data.predictions import load_predictions, predicted_grid
from ..data.subsets import Fold
from .job import Job
from .protocol import Attempt, Declarations, HasUsage, Predictor
from .record import DECISIVE_USAGE, UNANSWERED
from .secrets import Secrets
from .store import Store

# The folder in which an unfinished run keeps its finished folds, and the version of their records.
FINISHED_FOLDS = "folds"
FORMAT_VERSION = 1

_ADDED_UP = (
    "cost", "spent", "requests", "replies", "refused", "truncated", "unparsed", "asked_again",
    "not_asked_again", "unanswered_cells", "training_seconds",
)  # fmt: skip
_NO_MORE: Any = object()


def predict_into(grids: list[Grid], name: str, predictor: Predictor, gold: Gold) -> None:
    """Append each document's predictions to `grids`, so that the caller has them after a failure.

    Each document is checked as it arrives, so that a fault stops the run early.
    """
    fix = "predict(documents) must yield one list of tracks for each document, in order."
    notices: dict[str, None] = {}
    with progress_bar() as bar:
        progress = bar.add_task(f"{name} on {gold.label}", total=len(gold.grids))
        answers = iter(predictor.predict(gold.documents) or ())
        for grid in gold.grids:
            tracks = next(answers, _NO_MORE)
            if tracks is _NO_MORE:
                raise InputError(
                    f"{name} answered {len(grids)} of {len(gold.grids)} documents. {fix}"
                )
            findings = Findings(f"the output of {name}")
            grids.append(predicted_grid(tracks, replace(gold, grids=(grid,)), findings))
            notices |= dict.fromkeys(findings.notices)
            bar.advance(progress)
        if next(answers, _NO_MORE) is not _NO_MORE:
            raise InputError(f"{name} gave more answers than there are documents. {fix}")
    notify(*notices)


def usage_of(predictor: object) -> dict[str, Any]:
    return as_json(predictor.usage()) if isinstance(predictor, HasUsage) else {}


def billed_usage(predictor: object, attempt: Attempt) -> dict[str, Any]:
    """Its usage. If it reports a cost but keeps no account, that is entered in the experiment's."""
    usage = usage_of(predictor)
    cost = usage.get("spent", usage.get("cost"))
    keeps_an_account = Declarations.of(type(predictor)).keeps_replies
    if cost and isinstance(cost, int | float) and not keeps_an_account:
        with closing(Store(attempt.store)) as store:
            store.bill(attempt.payer, cost)
    return usage


@dataclass
class _FoldRecord:
    usage: dict[str, Any]


class CrossValidation:
    def __init__(self, job: Job, attempt: Attempt, run_id: str, secrets: Secrets) -> None:
        self._job, self._attempt, self._secrets = job, attempt, secrets
        self._folder = attempt.folder / FINISHED_FOLDS / f"{run_id}{attempt.forced or ''}"
        self._usages: list[dict[str, Any]] = []

    def predict_into(self, grids: list[Grid]) -> None:
        """Leave the out-of-fold predictions in `grids`, in the order of the gold."""
        for number, fold in self._job.tested_folds().items():
            grids += self._fold(number, fold)
        order = {document.id: index for index, document in enumerate(self._job.tested.documents)}
        grids.sort(key=lambda grid: order[grid.document.id])

    def usage(self) -> dict[str, Any]:
        """The totals that the leaderboard reads, and each fold's own figures."""
        usage: dict[str, Any] = {}
        for fold_usage in self._usages:
            usage |= {key: fold_usage[key] for key in DECISIVE_USAGE if key in fold_usage}
            for key in _ADDED_UP:
                if isinstance(fold_usage.get(key), int | float):
                    usage[key] = usage.get(key, 0) + fold_usage[key]
        by_fold = [dict(each) for each in self._usages]
        if any(UNANSWERED in each for each in by_fold):
            usage[UNANSWERED] = dict(ChainMap(*(each.pop(UNANSWERED, {}) for each in by_fold)))
        return usage | {"by_fold": by_fold} if any(by_fold) else {}

    def clean_up(self) -> None:
        shutil.rmtree(self._folder)
        with suppress(OSError):  # It may hold the folds of another unfinished run.
            self._folder.parent.rmdir()

    def _fold(self, number: int, fold: Fold) -> list[Grid]:
        task = find_task(fold.test.task)
        # The record is written last, so it marks a fold as finished.
        record = self._folder / f"{number}.json"
        predictions = self._folder / f"{number}.{task.prediction_format.suffix}"
        # A prompted model's fold is read again from the store, which knows whose replies count.
        if record.exists() and not self._job.predictor.declared.keeps_replies:
            usage = read_versioned(record, FORMAT_VERSION, _FoldRecord).usage
            usage |= {"spent": 0} if "spent" in usage else {}
            with suppress(InputError):  # It held out other documents, so it is made again.
                stored = load_predictions(predictions, fold.test)
                notify(f"Fold {number} of {self._job.folds} is done already.")
                self._usages.append(usage)
                return list(stored.grids)
        notify(
            f"Fold {number} of {self._job.folds}: training on {len(fold.train.grids)} documents."
        )
        # A new predictor for each fold, so that nothing that it has learnt is carried over.
        attempt = self._attempt._replace(part=f"-fold{number}")
        predictor: Any = self._job.begin(attempt, self._job.build())
        grids: list[Grid] = []
        try:
            predictor.fit(fold.train, fold.dev)
            predict_into(grids, self._job.predictor.name, predictor, fold.test)
        finally:
            self._usages.append(self._secrets.hide(billed_usage(predictor, attempt)))
        write_atomically(predictions, task.prediction_format.write(grids))
        write_atomically(
            record, to_json({"format_version": FORMAT_VERSION, "usage": self._usages[-1]})
        )
        return grids
