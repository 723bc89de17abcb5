"""The tracker: an ensemble of a main network and its companions, each also a `Tracker`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from propara_eval import Document, Gold, InputError
from propara_eval.tasks.location.grids import Track

from ..finetuning.checkpoint import Checkpoint
from ..finetuning.supervised import Supervised
from .settings import TrackerSettings

if TYPE_CHECKING:
    from .system import TrackerSystem


@dataclass
class Tracker(TrackerSettings, Supervised):
    """Our own system: a few question-answering encoders, with all participants read together."""

    tasks: ClassVar = ("location",)
    decoding: ClassVar = (
        "create_threshold", "move_threshold", "destroy_threshold", "unknown_weight",
        "answer_weight", "doubt_stays", "draws", "change_threshold",
    )  # fmt: skip
    implied: ClassVar = {
        "companions": "", "companion_rate": 1e-4, "draws": 0, "bfloat16": False,
        "known_locations": 0, "silver_epochs": 0.0, "averaging": 0.0,
    }  # fmt: skip

    def __post_init__(self) -> None:
        super().__post_init__()
        self._families: Sequence[str] = ()

    def set_families(self, families: Sequence[str]) -> None:
        self._families = families

    def build(self, task: str) -> "TrackerSystem":
        from .system import TrackerSystem

        return TrackerSystem(self)

    def learn_parts(self, train: Gold, dev: Gold | None, checkpoint: Checkpoint) -> None:
        if self._companions and checkpoint.outcome is None:
            # Check that every member loads and can read the data, before any of them is trained.
            self.system.encode_all(train, dev)
            for companion in self._companions.values():
                with _as_companion(companion.model):
                    companion.build(train.task).encode_all(train, dev)
            self.system.begin(checkpoint)
        for folder, companion in self._companions.items():
            companion.train(train, dev, checkpoint.folder / folder)

    def restore(self, task: str) -> None:
        super().restore(task)
        assert self.checkpoint is not None
        # New text belongs to no data set, so it is decoded as the training data would be.
        self.set_families(Checkpoint.read(self.checkpoint).families)
        for companion in self._companions.values():
            companion.restore(task)

    def predict(self, documents: Sequence[Document]) -> Iterator[list[Track]]:
        systems: list[Any] = [member.system for member in (self, *self._companions.values())]
        encoded = [[system.encode(document) for system in systems] for document in documents]
        for document, examples in zip(documents, encoded, strict=True):
            pairs = zip(systems, examples, strict=True)
            beliefs = [system.beliefs(example) for system, example in pairs]
            yield systems[0].decide(document, beliefs, self._families)

    def provenance(self) -> Mapping[str, Any]:
        own = super().provenance()  # First, so that no companion is blamed for a missing library.
        if self.silver_epochs:
            own = {**own, "note": "It also learnt from silver paragraphs, which CGLI labelled"}
        if not (companions := self._companions.values()):
            return own
        revisions = []
        for companion in companions:
            with _as_companion(companion.model):
                revisions.append(companion.resolved_revision)
        return {
            **own,
            "model": " + ".join(member.model for member in (self, *companions)),
            "companion_revisions": revisions,
        }

    def usage(self) -> Mapping[str, Any]:
        usage = dict(super().usage())
        if usage and self._companions:
            usage["companions"] = [dict(member.usage()) for member in self._companions.values()]
            for companion_usage in usage["companions"]:
                usage["training_seconds"] += companion_usage.get("training_seconds", 0)
        return usage

    @cached_property
    def _companions(self) -> dict[Path, "Tracker"]:
        """The companions, keyed by their folders within the checkpoint."""
        companions = {}
        for number, name in enumerate(filter(None, self.companions.split(",")), 1):
            model, revision = name, ""
            if not Path(name).is_dir():
                model, _, revision = name.partition("@")
            folder = Path(f"companion-{number}")
            companions[folder] = replace(
                self,
                model=model,
                revision=revision or None,
                checkpoint=self.checkpoint and self.checkpoint / folder,
                seed=(self.seed + 1000 * number) % 2**32,
                learning_rate=self.companion_rate,
                companions="",
            )
        return companions


@contextmanager
def _as_companion(model: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        origin = f"{model} is one of --set companions=NAME,NAME."
        raise InputError(error.summary, details=[*error.details, origin]) from None
