"""What makes a run the run that it is: its inputs as its record has them, and their one id."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ..core.download import sha256_of
from ..core.files import as_json, parse_json
from ..core.gold import CROSS_VALIDATION
from ..data.catalog import is_named
from ..data.installed import module_of
from ..data.subsets import FOLDS, folds_of
from .code_hash import code_hash
from .job import Job
from .paths import settings_from_here, with_shareable_paths
from .protocol import HasProvenance, IsPreset, Predictor
from .record import RunRecord, digest
from .registry import PredictorType
from .secrets import Secrets

# Raise it whenever `run_id` is made in another way.
VERSION = 1


def new_record(job: Job, predictor: Predictor, out: Path) -> RunRecord:
    """The record of a run that is about to start in the experiment `out`."""
    provenance = _provenance(predictor)
    if job.is_cross_validated and job.folds != FOLDS:
        provenance["folds"] = job.folds
    if job.split == CROSS_VALIDATION and job.gold.name in job.predictor.declared.developed_on:
        caution = "written with these documents in view, so its score here is optimistic"
        provenance["note"] = "; ".join(filter(None, [provenance.get("note"), caution]))
    training, changed = job.training, _changed_settings(job)
    preset_name = predictor.listed_as() if isinstance(predictor, IsPreset) else None
    listed_as = preset_name or job.predictor.name
    record = RunRecord(
        name=_full_name(job, listed_as, changed, provenance),
        listed_as=listed_as,
        changed=changed,
        model_name=job.model_name,
        drawn_with=[gold.drawn_with for gold in (job.gold, training and training.train) if gold],
        operational=sorted(job.predictor.operational),
        status="running",
        gold=job.source,
        split=job.split,
        gold_hash=job.gold.data_hash,
        benchmark_hash=_benchmark_hash(job),
        predictor=job.predictor.name,
        settings=as_json(job.settings),
        seed=job.settings.get("seed"),
        provenance=provenance,
        code_hash=_code_hash_of(job),
        train=training.source if training else None,
        train_hash=training.train.data_hash if training else None,
        dev_hash=training.dev.data_hash if training and training.dev else None,
        limit=None if job.tested is job.gold else job.limit,
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        predictor_version=job.predictor.version,
    ).without_secrets(job.predictor.declared.secrets)
    record.run_id = _run_id(record, record.settings, job.predictor, out)
    return with_shareable_paths(record, job.predictor.path_settings)


def secrets_of(job: Job, predictor: Predictor) -> Secrets:
    declared = job.predictor.declared.secrets
    return Secrets(as_json(job.settings), _provenance(predictor), declared=declared)


def stored_run_id(record: RunRecord, kind: PredictorType, folder: Path, out: Path) -> str:
    """A record of format version 1 has no id, but has all that one is made of."""
    return record.run_id or _run_id(record, settings_from_here(record, folder), kind, out)


def _run_id(record: RunRecord, settings: Mapping[str, Any], kind: PredictorType, out: Path) -> str:
    """Nothing in it depends on how a path or a JSON value was typed."""
    decisive = {
        name: _as_input(value, out) if _is_path(name, value, kind) else _as_value(value)
        for name, value in settings.items()
        if name not in kind.operational
    }
    provenance = {key: value for key, value in record.provenance.items() if key != "note"}
    if provenance.get("model") == record.settings.get("model"):
        provenance.pop("model", None)
    system = [record.predictor, record.predictor_version, record.code_hash, decisive, provenance]
    names = [s if is_named(s) else f"./{Path(s).resolve().name}" for s in record.sources]
    hashes = [record.gold_hash, record.benchmark_hash, record.train_hash, record.dev_hash]
    parts = [system, names, hashes, record.split, record.limit, record.seed]
    return f"{VERSION}-{digest(json.dumps(parts, sort_keys=True).encode())[:12]}"


def _is_path(name: str, value: Any, kind: PredictorType) -> bool:
    may_be_one = name == "model" or name in kind.path_settings
    return may_be_one and isinstance(value, str) and os.path.lexists(value)


def _as_input(path: str, out: Path) -> str:
    """A file's content. A folder may be huge, so what matters in it belongs in the provenance."""
    target = Path(path).resolve()
    return sha256_of(target) if target.is_file() else os.path.relpath(target, out.resolve())


def _as_value(value: Any) -> Any:
    with suppress(ValueError):
        if isinstance(value, str) and value.lstrip().startswith("{"):
            return json.dumps(parse_json(value))
    return value


def _code_hash_of(job: Job) -> str:
    """A prompted model's replies are read by its task's code."""
    is_prompted = job.predictor.declared.keeps_replies
    return code_hash(job.predictor.factory, module_of(job.gold.task) if is_prompted else None)


def _provenance(predictor: Predictor) -> dict[str, Any]:
    return as_json(predictor.provenance()) if isinstance(predictor, HasProvenance) else {}


def _benchmark_hash(job: Job) -> str | None:
    folds = folds_of(job.gold, job.folds) if job.is_cross_validated else []
    parts = [*job.gold.families, *(fold.test.data_hash for fold in folds)]
    return digest(repr(parts).encode())[:12] if parts else None


def _changed_settings(job: Job) -> list[str]:
    unnamed = {"seed", "model", *job.predictor.operational}
    return [
        name
        for name, setting in job.predictor.settings.items()
        if name not in unnamed and job.settings[name] != setting.default
    ]


def _full_name(job: Job, listed_as: str, changed: list[str], provenance: dict[str, Any]) -> str:
    """The predictor, the model that really answered, and any setting that is not its default."""
    model = provenance.get("model") or job.settings.get("model")
    details = [str(model)] if model else []
    details += [f"{name}={job.settings[name]}" for name in changed]
    if job.is_cross_validated and "folds" in provenance:
        details.append(f"folds={job.folds}")
    return f"{listed_as} ({', '.join(details)})" if details else listed_as
