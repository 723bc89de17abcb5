"""Training a predictor into a checkpoint, apart from any run."""

from collections.abc import Mapping
from pathlib import Path

from ..core.console import notify
from ..core.errors import InputError, listing
from .plan import load_training
from .protocol import Trains
from .registry import find_predictor
from .settings import resolve_settings


def train_predictor(
    name: str, source: str, settings: Mapping[str, object], out: Path | None
) -> Path:
    kind = find_predictor(name)
    if not issubclass(kind.factory, Trains):
        raise InputError(f"{name} keeps no checkpoint. Use `propara-eval run --predictor {name}`.")
    if "checkpoint" in settings:
        raise InputError("train takes its folder from --out. Give the checkpoint there.")
    predictor: Trains = kind.factory(**resolve_settings(kind.settings, settings))
    training = load_training(source)
    if training.train.task not in kind.tasks:
        raise InputError(
            f"{name} predicts {' or '.join(kind.tasks)}, and {source} is labelled with "
            f"{training.train.task}. Choose another --train."
        )
    if decoding := [key for key in settings if key in kind.declared.decoding]:
        notify(f"A checkpoint keeps no decoding setting. Set {listing(decoding)} when you predict.")
    return predictor.train(training.train, training.dev, out)
