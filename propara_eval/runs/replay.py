"""Replaying a folder of runs with no request, and checking each against its record."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from uuid import uuid4

from ..core.errors import InputError
from ..data.catalog import load_corpus
from ..scoring.scores import Scores, score, unscored
from .experiment import Experiment
from .folder import read_record, set_aside
from .paths import find
from .protocol import Trains
from .record import RunRecord
from .registry import GROUP, PredictorType, find_predictor
from .repeat import finished_runs_in, plan_repeat, settings_for
from .runner import run_job


class Replayed(NamedTuple):
    folder: Path
    record: RunRecord
    # Whether its predictions were made again. If not, the stored ones were scored again.
    is_made_again: bool
    scores: Scores | None = None
    # How it differs from its record.
    fault: str | None = None
    # Whether our reader or its data has changed since, so that it may well differ.
    is_outdated: bool = False

    def recorded(self, metric: str) -> Any:
        return self.record.figures.get(metric)


def replay(source: Path, settings: Mapping[str, object], out: Path | None) -> Iterator[Replayed]:
    """Each run goes to the same subfolder of `out`. Without that, nothing is kept."""
    if out and source.resolve() in out.resolve().parents:
        raise InputError(f"{out} is inside {source}, which would hold each run twice. Move --out.")
    runs = finished_runs_in(source, settings)
    with ExitStack() as stack:
        out = out or Path(stack.enter_context(TemporaryDirectory()))
        for folder, record in runs:
            yield _replayed(folder, record, settings, out / folder.relative_to(source))


def replay_alone(folder: Path, settings: Mapping[str, object]) -> Replayed:
    with TemporaryDirectory() as target:
        return _replayed(folder, read_record(folder), settings, Path(target))


def _replayed(
    folder: Path, record: RunRecord, settings: Mapping[str, object], target: Path
) -> Replayed:
    try:
        return _made_again(folder, record, settings, target)
    except InputError as error:
        return Replayed(folder, record, is_made_again=False, fault=str(error))


def _made_again(
    folder: Path, record: RunRecord, settings: Mapping[str, object], target: Path
) -> Replayed:
    predictions = record.predictions_in(folder)
    kind = _safe_to_run(record)
    if kind:
        (job,) = plan_repeat(folder, settings_for(kind, settings))
        # An experiment of its own, and forced, so that no other result can stand in for it.
        experiment = Experiment(target, in_subfolders=False, forced=uuid4().hex[:8])
        _, now, scores, _ = run_job(job, experiment)
    else:
        whole = load_corpus(find(record.gold, record, folder), record.split)
        scores = (score if whole.has_labels else unscored)(predictions, whole.first(record.limit))
        now = replace(record, gold_hash=whole.data_hash)
        _copy(folder, target)
    fault = _difference(record, now, scores)
    is_outdated = (now.gold_hash, now.reader) != (record.gold_hash, record.reader)
    return Replayed(folder, record, kind is not None, scores, fault, is_outdated)


def _safe_to_run(record: RunRecord) -> PredictorType | None:
    """Its predictor, unless running that could send a request or train a network."""
    try:
        kind = find_predictor(record.predictor) if record.predictor else None
    except InputError:
        return None
    if kind is None or "offline" in kind.settings:
        return kind
    is_ours = kind.factory.__module__.startswith(f"{GROUP}.")
    return kind if is_ours and not issubclass(kind.factory, Trains) else None


def _copy(folder: Path, target: Path) -> None:
    if target.exists() and target.samefile(folder):
        return
    record = read_record(folder)
    paths = {shown: os.path.abspath(find(shown, record, folder)) for shown in record.paths}  # noqa: PTH100
    target.mkdir(parents=True, exist_ok=True)
    set_aside(target)
    if not record.address:
        shutil.copy(record.predictions_in(folder), target)
    replace(record, paths=paths).save(target)


def _difference(then: RunRecord, now: RunRecord, scores: Scores) -> str | None:
    if now.gold_hash != then.gold_hash:
        redraw = " Move it away, and it is generated again." if any(then.drawn_with) else ""
        return f"The data set {then.gold} is not as it was.{redraw}"
    if now.sha256 != then.sha256:
        if now.reader != then.reader:
            return f"Reader {now.reader} finds other answers than reader {then.reader} did."
        source = "replies give" if then.reader else "predictor gives"
        return f"Its {source} other predictions than the recorded ones."
    return next((f"Its {each}." for each in then.differences_from(scores.to_dict())), None)
