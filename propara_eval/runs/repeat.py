"""Setting a recorded run up again: to repeat it, or to look at its replies."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..core.console import notify
from ..core.errors import InputError, unknown_name
from ..core.paths import ALIAS
from ..data.subsets import FOLDS
from .folder import read_record, reply_archives, run_folders_in
from .identity import new_record
from .job import Job
from .paths import find, settings_from_here
from .plan import Model, plan
from .protocol import Earlier, HasProvenance, KeepsWeights, Learns, Prompts
from .record import RunRecord
from .registry import PredictorType, find_predictor
from .secrets import HIDDEN

# These provenance keys do not affect the prompts, so the stored replies survive a change in them.
_HARMLESS = ("reader_version", "note", "model")


def plan_repeat(
    path: Path,
    settings: Mapping[str, object],
    seeds: Sequence[int] = (),
    models: Sequence[str] = (),
    prompts: Sequence[str] = (),
) -> list[Job]:
    """The job of a recorded run, with any settings overridden."""
    settings = {**settings, "model": models[0]} if models else settings
    record = read_record(path)
    if record.predictor is None:
        raise InputError(f"{path} records predictions made elsewhere. Only a run can be repeated.")
    folder, kind = path if path.is_dir() else path.parent, find_predictor(record.predictor)
    is_replayed = bool(reply_archives(folder)) and _is_offline_as_it_was(kind, settings)
    inherited = _inherited_settings(record, folder, is_replayed=is_replayed)
    for name in inherited.keys() - settings.keys():
        if HIDDEN.search(str(inherited[name])) and not is_replayed:
            raise InputError(
                f"{path} leaves a secret out of its {name}. Give it again with --set {name}=VALUE."
            )
    gold, *trains = (find(source, record, folder) for source in record.sources)
    if lost := [Path(source).name for source in (gold, *trains) if ALIAS.match(source)]:
        raise InputError(
            f"{path} was run on data from another machine, called {lost[0]}. Put a copy or a link "
            "of that name in the current folder."
        )
    jobs = plan(
        [record.predictor],
        [gold],
        record.split,
        trains=trains,
        models=[Model.called(name) for name in dict.fromkeys(models)],
        prompts=prompts,
        seeds=seeds,
        settings={**kind.declared.implied, **inherited, **settings},
        limit=record.limit,
        folds=record.provenance.get("folds", FOLDS),
    )
    is_reworded = bool(prompts or {"prompts", "wording"} & settings.keys())
    earlier = Earlier(folder, record, is_replayed, keeps_templates=not is_reworded)
    model_name = None if "model" in settings else record.model_name
    jobs = [replace(job, repeats=earlier, model_name=model_name) for job in jobs]
    job = jobs[0]  # The jobs differ only by seed, model and wording.
    train_hash = job.training.train.data_hash if job.training else None
    if (job.gold.data_hash, train_hash) != (record.gold_hash, record.train_hash):
        notify(f"The data has changed since {path} was recorded.")
    revision = record.provenance.get("revision")
    if revision and not job.settings.get("revision"):
        predictor = job.build()
        now = predictor.provenance() if isinstance(predictor, HasProvenance) else record.provenance
        if now.get("revision") != revision:
            notify(f"The model has changed since {path} was recorded, at revision {revision}.")
        then = record.provenance.get("companion_revisions")
        if then != now.get("companion_revisions"):
            notify(f"The companions have changed since {path} was recorded, at revisions {then}.")
    return jobs


def finished_runs_in(source: Path, settings: Mapping[str, object]) -> list[tuple[Path, RunRecord]]:
    """Those of a folder of runs. Each setting must be one that some run has."""
    runs = []
    for folder in run_folders_in(source):
        record = read_record(folder)
        if record.has_ended:
            runs.append((folder, record))
        else:
            notify(f"{folder} is left out: its status is {record.status}.")
    if not runs:
        raise InputError(f"{source} holds no finished run. Give --from the --out of an experiment.")
    known = dict.fromkeys(["offline", *(name for _, record in runs for name in record.settings)])
    if unknown := sorted(settings.keys() - known.keys()):
        raise unknown_name("setting of these runs called", unknown[0], known)
    return runs


def settings_for(kind: PredictorType, settings: Mapping[str, object]) -> dict[str, object]:
    return {name: value for name, value in settings.items() if name in kind.settings}


def plan_repeats(source: Path, settings: Mapping[str, object]) -> list[Job]:
    """The jobs of all the runs in a folder."""
    jobs, runs = [], finished_runs_in(source, settings)
    # A cap is on the whole folder, and each run has the one that held when it ran.
    caps = [cap for _, run in runs if isinstance(cap := run.settings.get("max_cost"), int | float)]
    if caps and "max_cost" not in settings:
        settings = {**settings, "max_cost": max(caps)}
        notify(f"The cap is --max-cost {max(caps):g}, the highest that these runs had.")
    for folder, record in runs:
        if record.predictor:
            jobs += plan_repeat(folder, settings_for(find_predictor(record.predictor), settings))
        else:
            notify(f"{folder} is left out: its predictions were made elsewhere.")
    if not jobs:
        raise InputError(f"Nothing in {source} can run again. Add --set offline=true to score it.")
    return jobs


def _is_offline_as_it_was(kind: PredictorType, settings: Mapping[str, object]) -> bool:
    if "offline" not in kind.settings.keys() & settings.keys():
        return False
    is_offline = kind.settings["offline"].parse(settings["offline"])
    return is_offline and settings.keys() <= {*kind.operational}


def _inherited_settings(record: RunRecord, folder: Path, *, is_replayed: bool) -> dict[str, Any]:
    settings = settings_from_here(record, folder)
    # A record may be a stranger's, so it must not choose which of our variables a server is sent.
    settings.pop("api_key_env", None)
    for name in ("cache", "prices", "checkpoint") if is_replayed else ():
        if settings.get(name) and not Path(settings[name]).exists():
            del settings[name]
    return settings


def reopen(run: Path, settings: Mapping[str, str] | None = None) -> tuple[Job, Prompts]:
    record = read_record(run).without_secrets()
    if record.predictor is None:
        raise InputError(f"{run} holds predictions made elsewhere, so its replies are not here.")
    offline = {"offline": "true"} if "offline" in record.settings else {}
    (job,) = plan_repeat(run, {**(settings or {}), **offline})
    if job.is_cross_validated:
        raise InputError(f"Each fold of {run} had its own prompts. Look at a run on dev instead.")
    predictor = job.build()
    if not isinstance(predictor, Prompts):
        raise InputError(f"{job.predictor.name} prompts no model. Give a run of one that does.")
    now = new_record(job, predictor, run).provenance
    for name, value in now.items():
        then = record.provenance.get(name)
        if name not in _HARMLESS and value != then:
            raise InputError(f"The {name} of {run} was {then}, and is {value}. Restore it first.")
    if now.get("reader_version") != record.provenance.get("reader_version"):
        notify(
            f"{run} was scored with an earlier reader. "
            f"`run --from {run} --set offline=true` scores it with this one."
        )
    if job.training and isinstance(predictor, Learns):
        data = job.training.train, job.training.dev
        if isinstance(predictor, KeepsWeights) and not predictor.is_trained(*data):
            raise InputError(f"The adapter of {run} is gone. Restore its checkpoint first.")
        predictor.fit(*data)
    return job, predictor
