"""The versioned `run.json`, which says how a run's predictions came about."""

import hashlib
import json
import os
import platform
import re
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from importlib import metadata
from pathlib import Path
from typing import Any, Literal

from ..core import __version__
from ..core.download import Pinned, fetch
from ..core.errors import InputError
from ..core.files import read_stored, to_json, with_texts, write_atomically
from ..core.paths import ALIAS, remember_alias, shareable, without_paths
from ..data.predictions import RUN_FORMAT_VERSION, stored_predictions
from .secrets import Secrets

RECORD = "run.json"

# The key under which a predictor's usage gives the record's `unanswered`.
UNANSWERED = "unanswered"
# The key of a hash of all its prompts.
ASKED = "asked"
# The provenance's keys for the name and the hash of a data set that was learnt before `train`.
PRETRAINED_ON, PRETRAIN_HASH = "pretrained_on", "pretrain_hash"
DEFAULT_WORDING = "default"
_WORDING_SETTINGS = ("wording", "prompts")

Status = Literal["running", "finished", "limited", "partial", "failed"]

# The usage keys that tell systems apart, such as which model the server really used.
DECISIVE_USAGE = ("answered_by", "rejected_parameters", "reader_version")
# The percentage of unanswered cells above which a run is not ranked.
_MOST_UNANSWERED = 20
_IGNORED_PROVENANCE = ("note", "seed")
_PACKAGES = {
    "numpy": "numpy", "sklearn": "scikit-learn", "openai": "openai", "torch": "torch",
    "transformers": "transformers", "accelerate": "accelerate", "peft": "peft",
    "bitsandbytes": "bitsandbytes", "vllm": "vllm",
}  # fmt: skip


@dataclass
class RunRecord:
    # The row's name on the leaderboard. Runs that differ only by seed share it.
    name: str
    status: Status
    gold: str
    split: str
    gold_hash: str
    origin: Literal["run", "added", "published"] = "run"
    predictor: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    seed: int | str | None = None
    provenance: dict[str, Any] = field(default_factory=dict)
    code_hash: str | None = None
    train: str | None = None
    train_hash: str | None = None
    dev_hash: str | None = None
    limit: int | None = None
    # The hash of the uncompressed predictions. Published predictions are not stored in the
    # folder, but downloaded from `address`.
    sha256: str | None = None
    address: str | None = None
    versions: dict[str, str] = field(default_factory=dict)
    hardware: dict[str, Any] = field(default_factory=dict)
    started: str | None = None
    seconds: float | None = None
    usage: dict[str, Any] = field(default_factory=dict)
    error: str | None = None
    scores: dict[str, Any] | None = None
    predictor_version: str = "1"
    # The two parts of a predictor's `name`, apart from its model: what the predictor is called,
    # and which settings the user changed.
    listed_as: str | None = None
    changed: list[str] = field(default_factory=list)
    # What an experiment's file calls its model.
    model_name: str | None = None
    # For each of its `sources` that a generator drew: `Gold.drawn_with`.
    drawn_with: list[dict[str, Any] | None] = field(default_factory=list)
    # The settings that cannot change a prediction.
    operational: list[str] | None = None
    system_id: str | None = None
    # How many of the tested documents are also in the training data.
    overlap: int | None = None
    # Of the gold's metrics and folds, which its own hash leaves out.
    benchmark_hash: str | None = None
    # What was found wrong with it later, such as edited predictions. `results add` stores these.
    faults: list[str] = field(default_factory=list)
    # Why the leaderboard's summary should leave it to the details. Its owner writes this in.
    details_only: str | None = None
    # `identity.py` makes it. Two runs that share it give the same predictions.
    run_id: str | None = None
    # For a prompted model: the cells that it gave no answer for, as core/unanswered.py says.
    unanswered: dict[str, list[str]] | None = None
    # The runs that one `--force` makes again share this, so that it can be stopped and resumed.
    forced: str | None = None
    # For each path in the record, the way to it from the run's folder.
    paths: dict[str, str] = field(default_factory=dict)

    def save(self, folder: Path) -> None:
        stored = {"format_version": RUN_FORMAT_VERSION, **asdict(self), "paths": {}}
        for shown, path in self.paths.items():
            stored["paths"][shown] = shareable(path, folder)
            if ALIAS.match(shown) or ALIAS.match(shareable(path, folder)):
                remember_alias(Path(path))
        for key in ("provenance", "usage", "error", "scores"):
            stored[key] = with_texts(without_paths, stored[key])
        write_atomically(folder / RECORD, to_json(stored))

    @property
    def has_ended(self) -> bool:
        return self.status in ("finished", "limited")

    def without_secrets(self, declared: Collection[str] = ()) -> "RunRecord":
        secrets = Secrets(self.settings, self.provenance, declared=declared)
        shown = ("name", "settings", "provenance")
        return replace(self, **{key: secrets.hide(getattr(self, key)) for key in shown})

    @property
    def sources(self) -> list[str]:
        """The names or paths of its data."""
        return [self.gold, *filter(None, [self.train])]

    @property
    def pretrained_on(self) -> str:
        return str(self.provenance.get(PRETRAINED_ON) or "")

    @property
    def warnings(self) -> list[str]:
        """Why its figures may mislead. Any of these keeps a run off the leaderboard."""
        found = list(self.faults)
        if self.overlap:
            found.append(f"{self.overlap:,} of the tested documents are in its training data")
        if self.is_too_unanswered:
            share = f"{self.unanswered_percent:.1f}% of {self.what_is_unanswered}"
            found.append(f"{share}, which is over a fifth")
        return found

    @property
    def is_too_unanswered(self) -> bool:
        return (self.unanswered_percent or 0) > _MOST_UNANSWERED

    @property
    def unanswered_percent(self) -> float | None:
        """None unless it prompted a model."""
        percent = self.usage.get("unanswered_percent")
        return percent if isinstance(percent, int | float) else None

    @property
    def what_is_unanswered(self) -> str:
        """Earlier releases counted only replies."""
        return "its replies are unusable" if self.unanswered is None else "its cells are unanswered"

    @property
    def reader(self) -> int | None:
        """The version of the code that read its replies, if it has any."""
        version = self.provenance.get("reader_version", self.usage.get("reader_version"))
        return version if isinstance(version, int) else None

    @property
    def is_a_real_seed(self) -> bool:
        """We ran it with that seed, so it counts even if another seed gave the same predictions."""
        return self.origin == "run" or self.code_hash is not None

    @property
    def wording(self) -> str | None:
        """The name or the folder of its prompts' wording, if it prompted a model."""
        if "prompt_hash" not in self.provenance:
            return None
        given = (self.settings.get(name) for name in _WORDING_SETTINGS)
        return " + ".join(map(str, filter(None, given))) or DEFAULT_WORDING

    def without_wording(self) -> "RunRecord":
        """The runs of one system in several wordings then share a `system_id`."""
        record = replace(
            self,
            name=self.listed_as or self.name,
            settings={k: v for k, v in self.settings.items() if k not in _WORDING_SETTINGS},
            changed=[name for name in self.changed if name not in _WORDING_SETTINGS],
            provenance={k: v for k, v in self.provenance.items() if k != "prompt_hash"},
        )
        return replace(record, system_id=system_id(record, self.operational or ()))

    def deciding_settings(self) -> dict[str, Any]:
        """All that could tell its system from another, with the most telling first."""
        ignored = (*(self.operational or ()), "seed")
        settings = {k: v for k, v in self.settings.items() if k not in ignored}
        return {
            "model": self.provenance.get("model"),
            **{name: settings.get(name) for name in self.changed},
            **{k: v for k, v in self.provenance.items() if k not in _IGNORED_PROVENANCE},
            **{name: self.usage[name] for name in DECISIVE_USAGE if name in self.usage},
            "version": self.predictor_version,
            "origin": self.origin,
            **{k: v for k, v in settings.items() if k not in self.provenance},
        }

    @property
    def figures(self) -> dict[str, Any]:
        """Its recorded scores, by their paths."""
        return dict(_figures_in(self.scores or {}))

    def differences_from(self, scores: Mapping[str, Any]) -> Iterator[str]:
        """Where its scores are not these. A later release may add scores."""
        recorded, computed = self.figures, dict(_figures_in(scores))
        if not recorded and any("." in metric for metric in computed):
            yield "score is not recorded"
        for metric, value in recorded.items():
            if (found := computed.get(metric)) != value:
                yield f"{metric} is recorded as {value}, and is {found}"

    def describes(self, predictions: Path) -> bool:
        """Whether the file still has the recorded hash."""
        with suppress(InputError, OSError):
            data = predictions.read_bytes() if self.address else read_stored(predictions)
            return digest(data) == self.sha256
        return False

    def predictions_in(self, folder: Path) -> Path:
        """Return the path of the run's predictions, after checking them against `sha256`."""
        if self.address and self.sha256:
            return fetch(Pinned(self.address, self.sha256))
        path = stored_predictions(folder) or folder / "predictions"
        if self.describes(path):
            return path
        raise InputError(
            f"{path} is missing, or is not the file that {RECORD} describes. "
            "Restore it, or repeat the run."
        )


def system_id(record: RunRecord, operational: Collection[str] = ()) -> str:
    """Runs of one system share it: they differ only by seed and data."""
    # Empty and false settings are left out, so that adding an optional setting changes no id.
    settings = {k: v for k, v in record.settings.items() if v and k not in (*operational, "seed")}
    provenance = {k: v for k, v in record.provenance.items() if k not in _IGNORED_PROVENANCE}
    served = [record.usage.get(key) for key in DECISIVE_USAGE]
    parts = [record.name, record.origin, record.predictor_version, settings, provenance, served]
    return digest(json.dumps(parts, sort_keys=True).encode())[:12]


def folder_name(record: RunRecord) -> str:
    """A readable name that differs wherever the system, the data or the seed does."""
    system = "-".join(re.findall(r"[a-z0-9]+", record.name.lower()))[:60]
    sources = [record.train or "", record.gold]
    parts = [system, *(Path(source).name for source in sources), record.split]
    parts += [
        f"{key}{n}" for key, n in (("seed", record.seed), ("limit", record.limit)) if n is not None
    ]
    # Two servers may use one model name.
    if "://" in (endpoint := str(record.provenance.get("endpoint"))):
        sources.append(endpoint)
    # Add a hash if shortening lost part of the name or of a path, so that folders cannot collide.
    if system != record.name or any(Path(source).name != source for source in sources):
        parts.append(digest(repr((record.name, sources)).encode())[:6])
    return "_".join(filter(None, parts))


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def package_versions() -> dict[str, str]:
    """The versions of the libraries that the run loaded."""
    versions = {"propara-eval": __version__, "python": platform.python_version()}
    for module, package in _PACKAGES.items():
        if module in sys.modules:
            with suppress(metadata.PackageNotFoundError):
                versions[package] = metadata.version(package)
    return versions


def hardware() -> dict[str, Any]:
    found: dict[str, Any] = {"system": platform.system(), "machine": platform.machine()}
    found["cpus"] = os.cpu_count()
    if (torch := sys.modules.get("torch")) and torch.cuda.is_available():
        found["gpus"] = [torch.cuda.get_device_name(i) for i in range(torch.cuda.device_count())]
    return found


def _figures_in(scores: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in scores.items():
        if isinstance(value, dict) and value:
            yield from _figures_in(value, f"{prefix}{key}.")
        elif key not in ("signature", "caveat"):  # A later release may word these differently.
            yield prefix + key, value
