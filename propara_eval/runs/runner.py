"""Running one job: fit, predict, check, write, score and record."""

import shutil
import time
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from ..core.console import notify
from ..core.documents import Document, Grid
from ..core.errors import InputError
from ..core.files import as_json, locked, write_atomically
from ..core.gold import CROSS_VALIDATION, Gold
from ..data.subsets import FOLDS, folds_of
from ..data.task import find_task
from ..scoring.scores import Scores, score, unscored
from .command import Command, job_id, stored_in
from .overlap import overlap_with
from .plan import Job
from .predicting import CrossValidation, predict_into, usage_of
from .protocol import (
    Attempt,
    Estimates,
    Forecast,
    Forecasts,
    HasProvenance,
    IsPreset,
    Learns,
    Predictor,
)
from .record import (
    ATTEMPT,
    PARTIAL_PREDICTIONS,
    RECORD,
    RunRecord,
    digest,
    hardware,
    holds_a_result,
    package_versions,
    read_record,
    reply_files,
    set_aside,
    system_id,
)
from .registry import code_hash
from .secrets import Secrets

# A run counts as already done if a stored run has the same system id and the same values here.
_INPUTS = (
    "seed",
    "code_hash",
    "gold",
    "split",
    "gold_hash",
    "train",
    "train_hash",
    "dev_hash",
    "limit",
)


class Outcome(NamedTuple):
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


def run_job(job: Job, command: Command) -> Outcome:
    """Run the job into its folder, unless the same run has already finished there."""
    predictor = job.build()
    record, secrets = _new_record(job, predictor, command)
    folder = command.folder_for(record)
    # A finished run is read without the lock, so that a read-only folder works.
    needs_lock = not _already_done(job, record, folder, command)
    with locked(folder) if needs_lock else nullcontext():
        # Check again, since another process may have finished the run while this one waited.
        if done := _already_done(job, record, folder, command):
            again = (
                "goes on with the stopped attempt"
                if stored_in(folder / ATTEMPT)
                else "runs it again"
            )
            notify(f"{folder} is up to date, as of {done.started}; --force {again}.")
            record = done
        else:
            attempt = _attempt_at(folder, record, command)
            _clear_for(record, attempt, command)
            run = _run_into if attempt.folder == folder else _rerun
            run(job, predictor, record, secrets, attempt)
        judge = score if job.gold.has_labels else unscored
        scores = judge(record.predictions_in(folder), job.tested)
    notify(*scores.notices)
    warnings = tuple(f"{record.name}: {why}." for why in record.warnings)
    return Outcome(folder, record, replace(scores, warnings=warnings), is_new=done is None)


def _attempt_at(folder: Path, record: RunRecord, command: Command) -> Attempt:
    if holds_a_result(folder):
        return command.attempt_in(folder / ATTEMPT, record, replaced=folder)
    return command.attempt_in(folder, record, replaced=None)


def _clear_for(record: RunRecord, attempt: Attempt, command: Command) -> None:
    """Set aside what an earlier attempt left, except the replies that this one goes on from."""
    stopped = stored_in(attempt.folder)
    goes_on = stopped is not None and command.may_reuse(stopped, record)
    cache = record.files.get("cache")
    if stopped and goes_on and cache in stopped.paths:
        then = (attempt.folder / stopped.paths[str(cache)]).resolve()
        if then.exists() and then != Path(str(cache)).resolve():
            raise InputError(
                f"This run began in another folder, where cache={cache} was {then}. "
                "Give that path, so that nothing is paid for twice."
            )
    if attempt.predates_archives:
        record.job_id = None  # Every further attempt must look in the shared cache too.
    set_aside(attempt.folder, with_replies=not goes_on)


def _rerun(
    job: Job, predictor: Predictor, record: RunRecord, secrets: Secrets, attempt: Attempt
) -> None:
    """Run in a subfolder, so that the earlier result is replaced only if this run finishes."""
    folder = attempt.folder.parent
    try:
        _run_into(job, predictor, record, secrets, attempt)
    except BaseException:
        notify(f"The earlier result in {folder} stands. This attempt is in {folder / ATTEMPT}.")
        raise
    set_aside(folder)
    for path in (*reply_files(attempt.folder), record.predictions_in(attempt.folder)):
        path.replace(folder / path.name)
    record.save(folder)
    shutil.rmtree(folder / ATTEMPT)


def _run_into(
    job: Job, predictor: Predictor, record: RunRecord, secrets: Secrets, attempt: Attempt
) -> None:
    gold, folder = job.tested, attempt.folder
    task = find_task(gold.task)
    format = task.prediction_format
    predictor = job.begin(attempt, predictor)
    record.overlap = (
        overlap_with(job.training.source, gold, folds=job.folds) if job.training else None
    )
    if record.overlap:
        notify(f"{record.overlap:,} of the documents in {gold.label} are in the training data.")
    record.save(folder)
    started = time.monotonic()
    grids: list[Grid] = []
    folds = None
    if job.is_cross_validated:
        folds = CrossValidation(job, attempt, _key_of(job, record), secrets)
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
        record.usage = secrets.hide(usage_of(folds or predictor))
        record.system_id = system_id(record, job.predictor.operational)
        record.versions, record.hardware = package_versions(), hardware()
        record.save(folder)
    if folds:
        folds.clean_up()


def _key_of(job: Job, record: RunRecord) -> str:
    """The same for every attempt at one run."""
    inputs = [getattr(record, key) for key in _INPUTS]
    return digest(repr([system_id(record, job.predictor.operational), inputs]).encode())[:12]


def preview_job(job: Job, command: Command) -> Preview:
    """What `run_job` would do. Nothing is sent, trained or written."""
    predictor = job.build()
    record, _ = _new_record(job, predictor, command)
    folder = command.folder_for(record)
    is_done = _already_done(job, record, folder, command) is not None
    attempt = _attempt_at(folder, record, command)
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


def _new_record(job: Job, predictor: Predictor, command: Command) -> tuple[RunRecord, Secrets]:
    provenance = as_json(predictor.provenance()) if isinstance(predictor, HasProvenance) else {}
    if job.is_cross_validated and job.folds != FOLDS:
        provenance["folds"] = job.folds
    if job.split == CROSS_VALIDATION and job.gold.name in job.predictor.declared.developed_on:
        caution = "written with these documents in view, so its score here is optimistic"
        provenance["note"] = "; ".join(filter(None, [provenance.get("note"), caution]))
    training = job.training
    record = RunRecord(
        name=_row_name(job, predictor, provenance),
        status="running",
        gold=job.source,
        split=job.split,
        gold_hash=job.gold.data_hash,
        benchmark_hash=_benchmark_hash(job),
        predictor=job.predictor.name,
        settings=as_json(job.settings),
        seed=job.settings.get("seed"),
        provenance=provenance,
        code_hash=code_hash(job.predictor.factory),
        train=training.source if training else None,
        train_hash=training.train.data_hash if training else None,
        dev_hash=training.dev.data_hash if training and training.dev else None,
        limit=None if job.tested is job.gold else job.limit,
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        predictor_version=job.predictor.version,
        command_id=command.id,
        job_id=job_id(job),
    )
    return record.without_secrets(), Secrets(record.settings, provenance)


def _benchmark_hash(job: Job) -> str | None:
    folds = folds_of(job.gold, job.folds) if job.is_cross_validated else []
    parts = [*job.gold.families, *(fold.test.data_hash for fold in folds)]
    return digest(repr(parts).encode())[:12] if parts else None


def _row_name(job: Job, predictor: Predictor, provenance: dict[str, Any]) -> str:
    """The predictor, the model that really answered, and any setting that is not its default."""
    unnamed = {"seed", "model", *job.predictor.operational}
    model = provenance.get("model") or job.settings.get("model")
    details = [model] if model else []
    for name, setting in job.predictor.settings.items():
        if name not in unnamed and job.settings[name] != setting.default:
            details.append(f"{name}={job.settings[name]}")
    if job.is_cross_validated and "folds" in provenance:
        details.append(f"folds={job.folds}")
    listed_as = predictor.listed_as() if isinstance(predictor, IsPreset) else None
    base_name = listed_as or job.predictor.name
    return f"{base_name} ({', '.join(map(str, details))})" if details else base_name


def _already_done(job: Job, wanted: RunRecord, folder: Path, command: Command) -> RunRecord | None:
    try:
        stored = read_record(folder / RECORD)
        # Which model a server uses is known only after a run, so borrow the stored run's usage.
        same_system = stored.system_id == system_id(
            replace(wanted, usage=stored.usage), job.predictor.operational
        )
        keys = (*_INPUTS, "benchmark_hash")
        same_inputs = all(getattr(stored, key) == getattr(wanted, key) for key in keys)
        if not (stored.has_ended and same_system and same_inputs and command.accepts(stored)):
            return None
        stored.predictions_in(folder)  # Raises if the predictions are missing or altered.
    except InputError:
        return None
    return stored
