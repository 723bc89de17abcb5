"""Our own system for ProPara: a network, and any companions, each of which is a `Tracker` too."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from annotated_types import Ge, Gt, Le

from propara_eval import Document, Gold, InputError
from propara_eval.runs.protocol import Context
from propara_eval.runs.settings import SHARE
from propara_eval.tasks.location.grids import Track

from ..finetuning.base import Bfloat16
from ..finetuning.checkpoint import Checkpoint
from ..finetuning.supervised import Supervised
from .places import CHANGE_THRESHOLD

if TYPE_CHECKING:
    from .network import TrackerNetwork


@dataclass
class Tracker(Supervised["TrackerNetwork"]):
    """Our own system: a question-answering encoder, with all participants read together."""

    tasks: ClassVar = ("location",)
    decoding: ClassVar = (
        "create_threshold", "move_threshold", "destroy_threshold", "unknown_weight",
        "answer_weight", "doubt_stays", "draws", "change_threshold",
    )  # fmt: skip
    implied: ClassVar = {
        "companions": "", "companion_rate": 1e-4, "draws": 0, "bfloat16": False,
        "known_locations": 0, "averaging": 0.0,
    }  # fmt: skip

    epochs = 4.0
    batch_size = 2
    learning_rate = 4e-5
    warmup = 0.1
    model = "deepset/roberta-base-squad2"
    freeze_embeddings = True
    dropout = False

    bfloat16: Bfloat16 = True
    mentions: Annotated[bool, "Mark and read the participants' mentions."] = True
    joint: Annotated[bool, "Let each participant's steps see the others'."] = True

    create_threshold: Annotated[
        float, "The least chance of a creation in the first guess.", SHARE
    ] = 0.5
    move_threshold: Annotated[float, "The least chance of a move in the first guess.", SHARE] = 0.5
    destroy_threshold: Annotated[
        float, "The least chance of a destruction in the first guess.", SHARE
    ] = 0.5
    unknown_weight: Annotated[float, "Scales the chance that a location is unknown.", SHARE] = 0.1
    doubt_stays: Annotated[bool, "Discount a move whose two locations seem the same."] = True

    companions: Annotated[str, "Further models: NAME or NAME@COMMIT, with commas between."] = ""
    companion_rate: Annotated[float, "The companions' learning rate.", Gt(0)] = 1e-4
    draws: Annotated[
        int, "Random grids to improve the first guess against; 0 keeps it.", Ge(0), Le(100_000)
    ] = 128
    answer_weight: Annotated[
        float, "The weight of a sentence-level answer when improving the first guess.", SHARE
    ] = 0.0125

    known_locations: Annotated[
        int,
        "How many of train's commonest locations it may predict though the text lacks them.",
        Ge(0),
        Le(10_000),
    ] = 0
    change_threshold: Annotated[
        float, "The least chance that a change is right, on data scored by `changes`.", SHARE
    ] = CHANGE_THRESHOLD

    averaging: Annotated[
        float, "Keep a moving average of the weights, over this share of the updates.", SHARE
    ] = 0.0

    def __post_init__(self) -> None:
        self.companions = ",".join(filter(None, map(str.strip, self.companions.split(","))))
        self._context = Context("location")

    def prepare(self, context: Context) -> None:
        self._context = context

    def new_network(self, task: str) -> "TrackerNetwork":
        from .network import TrackerNetwork

        return TrackerNetwork(
            self, self.bfloat16, self.mentions, self.joint, self.known_locations, self.averaging
        )

    def learn(self, train: Gold, dev: Gold | None, checkpoint: Checkpoint) -> None:
        if self._companions and checkpoint.outcome is None:
            # Check that every member loads and can read the data, before any of them is trained.
            self._check_data(train, dev)
            for companion in self._companions.values():
                with _as_companion(companion.model):
                    companion._check_data(train, dev)
            from ..finetuning.loop import claim

            claim(checkpoint)
        for folder, companion in self._companions.items():
            companion.train(train, dev, checkpoint.folder / folder)
        super().learn(train, dev, checkpoint)

    def restore(self, task: str) -> None:
        super().restore(task)
        assert self.checkpoint is not None
        # New text belongs to no data set, so it is decoded as the training data would be.
        self.prepare(Context(task, Checkpoint.read(self.checkpoint).families))
        for companion in self._companions.values():
            companion.restore(task)

    def predict(self, documents: Sequence[Document]) -> Iterator[list[Track]]:
        from .decoding import Beliefs, Decoder, choose_tracks, likeliest_changes

        decoder = Decoder(*(getattr(self, name) for name in Decoder._fields))
        networks = [member.network for member in (self, *self._companions.values())]
        encoded = [[network.encode(document) for network in networks] for document in documents]
        for document, examples in zip(documents, encoded, strict=True):
            pairs = zip(networks, examples, strict=True)
            beliefs = [network.beliefs(example) for network, example in pairs]
            if self._context.conventions.has_label_set:
                yield likeliest_changes(Beliefs.mean(beliefs), self.change_threshold)
            else:
                yield choose_tracks(document, beliefs, decoder, self.draws, self.answer_weight)

    def provenance(self) -> Mapping[str, Any]:
        own = super().provenance()  # First, so that no companion is blamed for a missing library.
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

    def _check_data(self, train: Gold, dev: Gold | None) -> None:
        """Encode every document, so that one that is too long is refused."""
        network = self.build(train.task)
        for gold in (train, dev, self.pretraining_data(train)):
            for document in gold.documents if gold else ():
                network.encode(document)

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
