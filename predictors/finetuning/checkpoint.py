"""A checkpoint's folder, and the versioned record in it that says how far training has come."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from propara_eval.core.download import sha256_of
from propara_eval.core.errors import InputError, listing
from propara_eval.core.files import read_versioned, to_json, write_atomically
from propara_eval.runs.record import PRETRAIN_HASH
from propara_eval.runs.upgrades import upgrade_silver

FORMAT_VERSION = 1
RECORD = "checkpoint.json"
WEIGHTS = "model.safetensors"
RESUME = "resume.pt"
# The subfolder of the training on `pretrain`.
PRETRAINING = "pretrain"

# Everything that decides the weights: settings, the model's revision, and hashes of the data.
Recipe = Mapping[str, Any]

_MODEL_FILES = (WEIGHTS, RESUME, "config.json", "adapter_*")
# Few predictors have these, so they are left out of a record when they are empty.
_OPTIONAL_KEYS = ("vocabulary", "families", "prompt_hash")


class Check(NamedTuple):
    """The mean training loss since the last check, and the dev score if there is a dev split."""

    update: int
    loss: float
    score: float | None


@dataclass
class Progress:
    """What training has done so far."""

    update: int
    seconds: float
    # Of the updates since the last check.
    losses: list[float]
    checks: list[Check]

    @property
    def best(self) -> Check:
        """The first check with the highest score; without dev scores, the last check."""
        return max(self.checks, key=lambda c: c.update if c.score is None else c.score)


@dataclass
class Record:
    """The content of `checkpoint.json`."""

    recipe: dict[str, Any]
    # None until training has finished.
    outcome: Progress | None
    # The SHA-256 of each file of weights. An earlier release's checkpoint may have none.
    checksums: dict[str, str] = field(default_factory=dict)
    # The names of the network's outputs, if they come from the training data.
    vocabulary: list[str] = field(default_factory=list)
    # The training data's metric families, if they decide how new text is decoded.
    families: list[str] = field(default_factory=list)
    # Of the templates that an adapter was trained on.
    prompt_hash: str = ""


@dataclass(kw_only=True)
class Checkpoint(Record):
    folder: Path

    @classmethod
    def read(cls, folder: Path) -> "Checkpoint":
        fix = "Restore it, or delete the folder and train again"
        record = read_versioned(folder / RECORD, FORMAT_VERSION, Record, fix)
        upgrade_silver(record.recipe, record.recipe.get("provenance", {}))
        return cls(**vars(record), folder=folder)

    @classmethod
    def open(
        cls, folder: Path, recipe: dict[str, Any], assumed: Recipe | None = None
    ) -> "Checkpoint":
        """The folder's checkpoint, or a new one. Another recipe's work is never overwritten."""
        if not (folder / RECORD).exists():
            paths = [path for pattern in _MODEL_FILES for path in folder.glob(pattern)]
            if found_files := sorted({path.name for path in paths}):
                raise InputError(
                    f"{folder} is not a checkpoint, but holds {listing(found_files)}, which "
                    "training could overwrite. Choose another folder."
                )
            return cls(recipe, outcome=None, folder=folder)
        found = cls.read(folder)
        if differing := found.differences(recipe, assumed or {}):
            raise InputError(
                f"{folder} holds a model that differs in {listing(differing)}. "
                "Give the settings and the --train that it was trained with (--train defaults to "
                "the data set being tested), or choose another folder."
            )
        return found

    def stage(self, name: str) -> "Checkpoint":
        """The checkpoint, in a subfolder, of a training that comes before this one."""
        return Checkpoint.open(self.folder / name, self.recipe)

    def training_seconds(self) -> float:
        """The time of this training and its stages, which are the subfolders with its recipe."""
        stages = [self]
        for record in self.folder.glob(f"*/{RECORD}"):
            # Finished weights do not need their stages, so a damaged one must not stop a run.
            with suppress(InputError):
                stages.append(Checkpoint.read(record.parent))
        return sum(s.outcome.seconds for s in stages if s.outcome and s.recipe == self.recipe)

    def differences(self, recipe: Recipe, assumed: Recipe) -> list[str]:
        """The names on which the two recipes differ. `assumed` fills in what either one lacks."""
        wanted, stored = {**assumed, **recipe}, {**assumed, **self.recipe}
        return [name for name in wanted | stored if wanted.get(name) != stored.get(name)]

    def seal(self) -> None:
        """Save the record, with checksums of the finished weights."""
        files = self.folder.glob("*model.safetensors")
        self.checksums = {path.name: sha256_of(path) for path in sorted(files)}
        self.save()

    def verify(self) -> None:
        """Refuse weights whose checksum is wrong.

        A file may be missing, since QLoRA replaces the loop's weights with an adapter.
        """
        for name, checksum in self.checksums.items():
            path = self.folder / name
            if path.exists() and sha256_of(path) != checksum:
                raise InputError(
                    f"{path} is damaged or another model's: it is not the file that training "
                    "wrote. Restore it, or delete the folder and train again."
                )

    @property
    def revision(self) -> str | None:
        revision: str | None = self.recipe.get("provenance", {}).get("revision")
        return revision

    @property
    def pretrain_hash(self) -> str | None:
        data_hash: str | None = self.recipe.get("provenance", {}).get(PRETRAIN_HASH)
        return data_hash

    def save(self) -> None:
        record = {"format_version": FORMAT_VERSION, **asdict(self)}
        del record["folder"]
        kept = {key: value for key, value in record.items() if value or key not in _OPTIONAL_KEYS}
        write_atomically(self.folder / RECORD, to_json(kept))
