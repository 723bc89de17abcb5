"""Setting a prompted run's predictor up again, to look at its replies."""

from collections.abc import Mapping
from pathlib import Path

from ..core.console import notify
from ..core.errors import InputError
from .plan import Job, plan_repeat
from .protocol import HasProvenance, KeepsWeights, Learns, Prompts
from .record import read_record
from .secrets import Secrets

# These provenance keys do not affect the prompts, so the stored replies survive a change in them.
_HARMLESS = ("reader_version", "note")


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
    now = predictor.provenance() if isinstance(predictor, HasProvenance) else {}
    now = Secrets(job.settings, now).hide(dict(now))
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
