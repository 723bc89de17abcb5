"""From the command's lists of predictors, data sets and seeds to the single runs that they mean."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

from ..core.console import notify
from ..core.errors import InputError, listing, unknown_name
from ..core.gold import CROSS_VALIDATION, Gold
from ..data.catalog import canonical, load_corpus, load_gold, splits_of
from ..data.subsets import FOLDS, Fold, folds_of
from .protocol import Attempt, Context, Earlier, Predictor, Trains
from .registry import PredictorType, find_predictor, prepare
from .settings import resolve_settings
from .store import account_in

# With several models, one of these would put one model's name on another's predictions.
_OF_ONE_MODEL = ("served_as", "checkpoint", "adapter", "revision")


@dataclass(frozen=True)
class Training:
    source: str
    train: Gold
    dev: Gold | None


@dataclass(frozen=True)
class Job:
    predictor: PredictorType
    settings: dict[str, Any]
    source: str
    split: str
    gold: Gold
    training: Training | None
    limit: int | None
    folds: int = FOLDS
    repeats: Earlier | None = None

    @property
    def is_cross_validated(self) -> bool:
        """A predictor that does not learn needs no folds."""
        return self.training is not None and self.split == CROSS_VALIDATION

    @property
    def tested(self) -> Gold:
        return self.gold.first(self.limit)

    @property
    def label(self) -> str:
        """What tells it from the command's other jobs, except its gold."""
        model, seed = self.settings.get("model"), self.settings.get("seed")
        parts = [f"{self.predictor.name} ({model})" if model else self.predictor.name]
        if self.training and self.training.source != self.source:
            parts.append(f"trained on {self.training.source}")
        return ", ".join(parts + ([f"seed {seed}"] if seed else []))

    def tested_folds(self) -> dict[int, Fold]:
        """The folds that hold a tested document, by number. `--limit` leaves training whole."""
        tested = {document.id for document in self.tested.documents}
        folds = folds_of(self.gold, self.folds)
        limited = (fold._replace(test=fold.test.select(tested, "tested")) for fold in folds)
        return {number: fold for number, fold in enumerate(limited, 1) if fold.test.grids}

    @property
    def context(self) -> Context:
        wording = self.repeats.record.provenance.get("prompt_hash") if self.repeats else None
        return Context(self.gold.task, self.gold.families, self.repeats, prompt_hash=wording)

    def build(self) -> Predictor:
        return self.predictor.build(self.settings, self.context)

    def begin(self, attempt: Attempt, predictor: Predictor) -> Predictor:
        """The predictor, told of the attempt; or one whose `max_cost` is what is left of it."""
        if self.predictor.declared.keeps_replies:
            prepare(predictor, self.context._replace(attempt=attempt))
        elif self.cap is not None and (used := account_in(attempt.store).used):
            left = max(0.0, self.cap - used)
            return replace(self, settings=self.settings | {"max_cost": left}).build()
        return predictor

    @property
    def cap(self) -> float | None:
        return self.settings.get("max_cost")


def plan(
    predictors: Sequence[str],
    golds: Sequence[str],
    split: str,
    *,
    trains: Sequence[str] = (),
    models: Sequence[str] = (),
    seeds: Sequence[int] = (),
    settings: Mapping[str, object] | None = None,
    limit: int | None = None,
    folds: int = FOLDS,
) -> list[Job]:
    """Make a job for each combination of model, predictor, gold, training set and seed.

    A combination that cannot run is skipped with a notice. If none can, that is an error.
    """
    trains = list(map(canonical, trains))
    types = [find_predictor(name) for name in dict.fromkeys(predictors)]
    given = dict(settings or {})
    known = {name: None for kind in types for name in kind.settings}
    if len(set(models)) > 1 and (shared := [name for name in _OF_ONE_MODEL if given.get(name)]):
        raise InputError(f"{shared[0]} belongs to one model. Run each model with its own command.")
    if unknown := sorted({*given, *(["model"] if models else [])} - known.keys()):
        raise unknown_name(f"setting of {listing(predictors)} called", unknown.pop(), known)
    if seeds and "seed" not in known:
        notify(f"--seed has no effect on {listing(predictors)}.")
    if trains and not any(kind.learns(given) for kind in types):
        notify(f"--train has no effect on {listing(predictors)}.")
    tested = {source: _require_text(load_corpus(source, split)) for source in map(canonical, golds)}
    training_on = cache(load_training)
    jobs, skipped = [], []
    for kind, (source, gold) in product(types, tested.items()):
        learns = kind.learns(given)
        learns_elsewhere = learns and split != CROSS_VALIDATION
        named = list(map(training_on, trains)) if learns_elsewhere else []
        if why := _why_not(kind, source, gold, named if learns_elsewhere else None):
            skipped.append(f"{kind.name} cannot run on {source}: {why}.")
            continue
        trainings: list[Training | None] = [None]
        if learns and split == CROSS_VALIDATION:
            _check_cross_validation(gold, source, trains, given, folds)
            trainings = [Training(source, gold, None)]
        elif learns:
            loaded = map(training_on, dict.fromkeys(trains or [source]))
            trainings = [training for training in loaded if training.train.task == gold.task]
        for training, values in product(trainings, _variants(kind, given, models, seeds)):
            jobs.append(Job(kind, values, source, split, gold, training, limit, folds))
    if not jobs:
        raise InputError("Nothing here can run. Choose other predictors or data.", details=skipped)
    notify(*(f"Skipped: {why}" for why in skipped))
    # One model's runs go together, so that a cap or a stop leaves whole models finished.
    order = {model: index for index, model in enumerate(dict.fromkeys(models))}
    return sorted(jobs, key=lambda job: order.get(str(job.settings.get("model")), -1))


def _why_not(
    kind: PredictorType, source: str, gold: Gold, trainings: Sequence[Training] | None
) -> str | None:
    """`trainings` are those that --train names; or None, if the job needs none."""
    if gold.task not in kind.tasks:
        return f"it predicts {' or '.join(kind.tasks)}, and the labels there are {gold.task}"
    if trainings is None:
        return None
    if not trainings and "train" not in splits_of(source):
        or_none = ", or --set examples=0" if "examples" in kind.settings else ""
        return f"it learns, and {gold.name} has no train split. Pass --train{or_none}"
    if trainings and all(each.train.task != gold.task for each in trainings):
        return f"it learns, and no --train is labelled with {gold.task}. Add one"
    return None


def _variants(
    kind: PredictorType, given: Mapping[str, object], models: Sequence[str], seeds: Sequence[int]
) -> list[dict[str, Any]]:
    """Its settings with each model and seed, as far as it has those settings."""
    applicable = {name: value for name, value in given.items() if name in kind.settings}
    choices = [
        [(name, value) for value in dict.fromkeys(values)]
        for name, values in (("model", models), ("seed", seeds))
        if values and name in kind.settings
    ]
    return [kind.resolve(applicable | dict(choice)) for choice in product(*choices)]


def load_training(source: str) -> Training:
    train = _require_text(load_gold(source, "train"))
    dev = load_corpus(source, "dev") if "dev" in splits_of(source) else None
    return Training(source, train, dev if dev and dev.has_labels else None)


def _check_cross_validation(
    gold: Gold, source: str, trains: Sequence[str], settings: Mapping[str, object], folds: int
) -> None:
    if set(trains) - {source}:
        raise InputError("--split cv trains on the folds of the gold itself. Leave out --train.")
    if settings.get("checkpoint"):
        raise InputError("--split cv trains a model for each fold. Leave out --checkpoint.")
    if gold.split != CROSS_VALIDATION:
        raise InputError(f"{gold.name} has no train split to cut into folds. Give a data set.")
    folds_of(gold, folds)  # Too few documents are refused before any run starts.


def _require_text(gold: Gold) -> Gold:
    if not all(any(document.sentences) for document in gold.documents):
        raise InputError(
            f"{gold.label} has documents with no text, which a predictor needs. "
            "Use grids with their sentences, or put sentences.tsv beside answers.tsv."
        )
    return gold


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
