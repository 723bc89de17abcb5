"""Bringing the records and folds of earlier releases up to date, as they are read."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from .record import PRETRAIN_HASH, PRETRAINED_ON, RunRecord, digest, system_id

# The settings that could not change a prediction, before records listed their own.
_OPERATIONAL = (
    "base_url", "served_as", "cache", "offline", "prices", "max_cost", "batch", "wait",
    "concurrency", "retries", "timeout", "tensor_parallel", "checkpoint", "save_seconds",
    "gradient_checkpointing", "max_length", "check_memory", "decode_batch_size",
    "api_key_env", "allow_slow",
)  # fmt: skip
# A user who adds CGLI's silver paragraphs under this name can train such a model again.
_SILVER = "cgli-silver"


def upgrade(record: RunRecord) -> RunRecord:
    """Make the record of an earlier release, or of a killed run, what this one would write."""
    record.provenance.pop("reader_hash", None)
    if record.predictor and record.listed_as is None:
        record.listed_as = record.name.partition(" (")[0]
        named = re.findall(r"(\w+)=", record.name)
        record.changed = [name for name in record.settings if name in named]
    if record.operational is None:
        record.operational = [name for name in _OPERATIONAL if name in record.settings]
    if record.system_id is None:
        # `batch_size` changes what training gives, but not what a prompted model replies.
        also_operational = ("batch_size",) if "concurrency" in record.settings else ()
        record.system_id = system_id(record.without_secrets(), (*_OPERATIONAL, *also_operational))
    if record.reader is None and "unparsed" in record.usage:
        record.usage["reader_version"] = 1
    if record.unanswered is None and record.usage.get("replies") and "unparsed" in record.usage:
        # Only its replies were counted, and not its cells.
        unusable = record.usage["unparsed"] + record.usage.get("refused", 0)
        record.usage.setdefault("unanswered_percent", 100 * unusable / record.usage["replies"])
    if (record.reader or 4) < 4 and record.predictor and "max_tokens=" not in record.name:
        # Its name would show a limit that the user had set, so this one was the default.
        record.settings["max_tokens"] = None
    if record.predictor == "tracker" and upgrade_silver(record.settings, record.provenance):
        others = [name for name in record.changed if name != "silver_epochs"]
        record.changed = [*others, "pretrain", "pretrain_epochs"]
    return record


def upgrade_silver(settings: dict[str, Any], provenance: dict[str, Any]) -> bool:
    """Say `tracker`'s `silver_epochs` in terms of `pretrain`. True if it had any such epoch."""
    if epochs := settings.pop("silver_epochs", 0):
        settings |= {"pretrain": _SILVER, "pretrain_epochs": epochs}
        provenance |= {PRETRAINED_ON: _SILVER, PRETRAIN_HASH: None}
        provenance.pop("note", None)
    return bool(epochs)


def upgrade_folds(record: RunRecord, folds: Path) -> None:
    """Rename the run's finished folds, if a release before the run's id left some."""
    inputs = [
        record.seed, record.code_hash, record.gold, record.split, record.gold_hash, record.train,
        record.train_hash, record.dev_hash, record.limit,
    ]  # fmt: skip
    system = system_id(record, record.operational or ())
    with suppress(OSError):
        (folds / digest(repr([system, inputs]).encode())[:12]).rename(folds / str(record.run_id))
