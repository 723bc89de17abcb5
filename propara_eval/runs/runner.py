"""Running one job: fit, predict, check, write, score and record."""

import shutil
import time
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from ..core.console import notify
from ..core.documents import Document, Grid
from ..core.errors import InputError
from ..core.files import locked, write_atomically
from ..core.gold import Gold
from ..core.unanswered import percent_of
from ..data.installed import find_task
from ..scoring.scores import Scores, score, unscored
from .experiment import Experiment
from .folder import (
    ATTEMPT,
    PARTIAL_PREDICTIONS,
    prompting_files,
    record_in,
    rename_model,
    set_aside,
)
from .identity import new_record, secrets_of, stored_run_id
from .job import Job
from .overlap import overlap_of_run
from .predicting import FINISHED_FOLDS, CrossValidation, billed_usage, predict_into
from .protocol import Attempt, Estimates, Forecast, Forecasts, Learns, Predictor
from .record import UNANSWERED, RunRecord, digest, hardware, package_versions, system_id
from .store import bills_in
from .upgrades import upgrade_folds


class RunOutcome(NamedTuple):
    folder: Path
    record: RunRecord
    scores: Scores
    # False if the run had finished before.
    is_new: bool


class Preview(NamedTuple):
    job: Job
    is_done: bool
    forecast: Forecast | None
    # The predictor's own words on what it would do.
    text: str


def run_job(job: Job, experiment: Experiment) -> RunOutcome:
    """Run the job into its folder, unless the same run has already finished there."""
    predictor = job.build()
    record = replace(new_record(job, predictor, experiment.out), forced=experiment.forced)
    folder = experiment.folder_for(record)
    # A finished run is read without the lock, so that a read-only folder works.
    needs_lock = not _finished(job, record, folder, experiment)
    with locked(folder) if needs_lock else nullcontext():
        # Check again, since another process may have finished the run while this one waited.
        if done := _finished(job, record, folder, experiment):
            stopped = record_in(folder / ATTEMPT)
            again = "goes on with the stopped attempt" if stopped else "runs it again"
            notify(f"{folder} is up to date, as of {done.started}; --force {again}.")
            if job.model_name not in (None, done.model_name):
                rename_model(folder, str(job.model_name))
            record = done
        else:
            attempt = experiment.attempt_at(folder, is_dry=False)
            predictor = job.begin(attempt, predictor)
            _clear_for(job, record, attempt)
            run = _run_into if attempt.folder == folder else _rerun
            run(job, predictor, record, attempt)
        judge = score if job.gold.has_labels else unscored
        scores = judge(record.predictions_in(folder), job.tested)
    notify(*scores.notices)
    warnings = tuple(f"{record.name}: {why}." for why in record.warnings)
    scores = replace(scores, warnings=warnings, unanswered=record.unanswered_percent)
    return RunOutcome(folder, record, scores, is_new=done is None)


def _finished(
    job: Job, wanted: RunRecord, folder: Path, experiment: Experiment
) -> RunRecord | None:
    """The record in the folder, if it is of this very run and its predictions are whole."""
    stored = record_in(folder)
    if not (stored and stored.has_ended and experiment.forced in (None, stored.forced)):
        return None
    # Offline, a question cannot be asked again, so such a run leaves work for one that is not.
    if stored.usage.get("not_asked_again") and not job.settings.get("offline"):
        return None
    if stored_run_id(stored, job.predictor, folder, experiment.out) != wanted.run_id:
        return None
    try:
        stored.predictions_in(folder)
    except InputError:
        return None
    return stored


def _clear_for(job: Job, record: RunRecord, attempt: Attempt) -> None:
    """Set aside what an earlier attempt left, except the exports that this one will add to."""
    stopped, out = record_in(attempt.folder), attempt.store.parent
    goes_on = False
    if stopped and stopped.forced == record.forced:
        goes_on = stored_run_id(stopped, job.predictor, attempt.folder, out) == record.run_id
    if stopped and not stopped.run_id:
        upgrade_folds(record, attempt.folder / FINISHED_FOLDS)
    set_aside(attempt.folder, with_replies=not goes_on)


def _rerun(job: Job, predictor: Predictor, record: RunRecord, attempt: Attempt) -> None:
    """Run in a subfolder, so that the earlier result is replaced only if this run finishes."""
    folder = attempt.folder.parent
    try:
        _run_into(job, predictor, record, attempt)
    except BaseException:
        notify(f"The earlier result in {folder} stands. This attempt is in {folder / ATTEMPT}.")
        raise
    set_aside(folder)
    for path in (*prompting_files(attempt.folder), record.predictions_in(attempt.folder)):
        path.replace(folder / path.name)
    record.save(folder)
    shutil.rmtree(folder / ATTEMPT)


def _run_into(job: Job, predictor: Predictor, record: RunRecord, attempt: Attempt) -> None:
    gold, folder = job.tested, attempt.folder
    task = find_task(gold.task)
    format = task.prediction_format
    secrets = secrets_of(job, predictor)
    record.overlap = overlap_of_run(record, job.training.source, gold) if job.training else None
    if record.overlap:
        notify(f"{record.overlap:,} of the documents in {gold.label} are in the training data.")
    record.save(folder)
    started = time.monotonic()
    grids: list[Grid] = []
    folds = None
    if job.is_cross_validated:
        folds = CrossValidation(job, attempt, str(record.run_id), secrets)
    try:
        if folds:
            folds.predict_into(grids)
        else:
            if job.training and isinstance(predictor, Learns):
                predictor.fit(job.training.train, job.training.dev)
            predict_into(grids, job.predictor.name, predictor, gold)
        text = format.write(grids)
        write_atomically(folder / task.predictions_file, text)
        if gold.has_labels:
            record.scores = score(folder / task.predictions_file, gold).to_dict()
        record.status = "finished" if record.limit is None else "limited"
        record.sha256 = digest(text.encode())
    except BaseException as error:
        # Another library's message could contain an API key, so only the error's type is stored.
        record.error = type(error).__name__
        if isinstance(error, InputError):
            error.reword(secrets.hide)
            record.error = str(error)
        record.status = "partial" if grids else "failed"
        if grids:
            write_atomically(folder / f"{PARTIAL_PREDICTIONS}.{format.suffix}", format.write(grids))
        raise
    finally:
        record.seconds = round(time.monotonic() - started, 1)
        usage = folds.usage() if folds else billed_usage(predictor, attempt)
        record.unanswered = usage.pop(UNANSWERED, None)
        if record.unanswered is not None and grids:
            documents = (grid.document for grid in grids)
            usage["unanswered_percent"] = round(percent_of(record.unanswered, documents), 4)
        record.usage = secrets.hide(usage | _share_of_the_bill(usage, attempt))
        record.system_id = system_id(record, job.predictor.operational)
        record.versions, record.hardware = package_versions(), hardware()
        record.save(folder)
    if folds:
        folds.clean_up()


def _share_of_the_bill(usage: dict[str, Any], attempt: Attempt) -> dict[str, float]:
    """What the account has in this run's name, if that is not the price of its replies."""
    share = round(bills_in(attempt.store).get(attempt.payer, 0.0), 6)
    return {"capped_cost": share} if usage.get("cost", share) != share else {}


def preview_job(job: Job, experiment: Experiment) -> Preview:
    """What `run_job` would do. Nothing is sent, trained or written."""
    predictor = job.build()
    record = new_record(job, predictor, experiment.out)
    folder = experiment.folder_for(record)
    is_done = _finished(job, record, folder, experiment) is not None
    attempt = experiment.attempt_at(folder, is_dry=True)
    predictor = job.begin(attempt, predictor)
    first, *others = _inputs_of(job)
    text = predictor.estimate(*first) if isinstance(predictor, Estimates) else ""
    if text and job.is_cross_validated:
        text = f"In the first fold:\n{text}"
    if not isinstance(predictor, Forecasts):
        return Preview(job, is_done, None, text)
    forecast = predictor.forecast(*first)
    for inputs in others:
        untrained: Any = job.begin(attempt, job.build())
        forecast = forecast.followed_by(untrained.forecast(*inputs))
    return Preview(job, is_done, forecast._replace(requests={}) if is_done else forecast, text)


def _inputs_of(job: Job) -> list[tuple[Sequence[Document], Gold | None]]:
    """The documents to predict and the data to learn from: once, or for each fold."""
    if job.is_cross_validated:
        return [(fold.test.documents, fold.train) for fold in job.tested_folds().values()]
    return [(job.tested.documents, job.training.train if job.training else None)]
