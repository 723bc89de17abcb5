"""From the command's lists of predictors, data sets and seeds to the single runs that they mean."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

from ..core.console import notify
from ..core.errors import InputError, listing, unknown_name
from ..core.gold import CROSS_VALIDATION, Gold
from ..data.catalog import canonical, load_corpus, load_gold, splits_of
from ..data.installed import all_tasks, find_task
from ..data.subsets import FOLDS, folds_of
from .job import Job, Training
from .protocol import Trains
from .record import DEFAULT_WORDING
from .registry import PredictorType, find_predictor
from .settings import resolve_settings

# With several models, one of these would put one model's name on another's predictions.
_OF_ONE_MODEL = ("served_as", "checkpoint", "adapter", "revision")


class Model(NamedTuple):
    """Its settings take the place of those that all the runs share."""

    settings: Mapping[str, object]
    # What tables call it, if not by the model's own name.
    name: str | None = None
    # By default, all of the experiment's that take a model.
    predictors: Sequence[str] = ()
    # By default, the experiment's. A large model may be too slow for all of the data.
    gold: Sequence[str] = ()
    limit: int | None = None

    @classmethod
    def called(cls, model: str) -> "Model":
        return cls({"model": model})


def plan(
    predictors: Sequence[str],
    golds: Sequence[str],
    split: str,
    *,
    trains: Sequence[str] = (),
    models: Sequence[Model] = (),
    seeds: Sequence[int] = (),
    prompts: Sequence[str] = (),
    settings: Mapping[str, object] | None = None,
    limit: int | None = None,
    folds: int = FOLDS,
) -> list[Job]:
    """Make a job for each combination of model, predictor, gold, training set, wording and seed.

    A combination that cannot run is skipped with a notice. If none can, that is an error.
    """
    trains = list(map(canonical, trains))
    shared, pairs = dict(settings or {}), list(_with_models(predictors, models))
    _check_settings(pairs, shared, has_several_models=len(models) > 1)
    known = {name for kind, _ in pairs for name in kind.settings}
    names = listing(dict.fromkeys(kind.name for kind, _ in pairs))
    if prompts and "prompts" not in known:
        raise InputError(f"--prompts has no effect on {names}. Leave it out.")
    if seeds and "seed" not in known:
        notify(f"--seed has no effect on {names}.")
    if trains and not any(kind.learns({**shared, **model.settings}) for kind, model in pairs):
        notify(f"--train has no effect on {names}.")
    triples = [
        (kind, model, source)
        for kind, model in pairs
        for source in dict.fromkeys(map(canonical, model.gold or golds))
    ]
    sources = dict.fromkeys(source for _, _, source in triples)
    tested = {source: _require_text(load_corpus(source, split)) for source in sources}
    training_on = cache(load_training)
    jobs, skipped = [], []
    for kind, model, source in triples:
        gold, given = tested[source], {**shared, **model.settings}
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
        variants = _variants(kind, model, shared, prompts, seeds)
        for training, values in product(trainings, variants):
            if why := _lack_of_wording(kind, values, gold):
                skipped.append(f"{kind.name} cannot run on {source}: {why}.")
                continue
            values = kind.resolve({k: v for k, v in values.items() if k in kind.settings})
            job = Job(kind, values, source, split, gold, training, model.limit or limit, folds)
            jobs.append(replace(job, model_name=model.name))
    skipped = list(dict.fromkeys(skipped))
    if not jobs:
        raise InputError("Nothing here can run. Choose other predictors or data.", details=skipped)
    _refuse_twins(jobs)
    notify(*(f"Skipped: {why}" for why in skipped))
    return jobs


def _with_models(
    predictors: Sequence[str], models: Sequence[Model]
) -> Iterator[tuple[PredictorType, Model]]:
    """One model's runs go together, so that a cap or a stop leaves whole models finished."""
    kinds = [find_predictor(name) for name in dict.fromkeys(predictors)]
    for_any = [model for model in models if not model.predictors]
    taking_a_model = [kind for kind in kinds if for_any and "model" in kind.settings]
    if for_any and not taking_a_model:
        known = {name: None for kind in kinds for name in kind.settings}
        raise unknown_name(f"setting of {listing(predictors)} called", "model", known)
    yield from ((kind, Model({})) for kind in kinds if kind not in taking_a_model)
    for model in models:
        own = [find_predictor(name) for name in dict.fromkeys(model.predictors)]
        yield from ((kind, model) for kind in own or taking_a_model)


def _check_settings(
    pairs: Sequence[tuple[PredictorType, Model]],
    shared: Mapping[str, object],
    *,
    has_several_models: bool,
) -> None:
    if has_several_models and (of_one := [name for name in _OF_ONE_MODEL if shared.get(name)]):
        raise InputError(
            f"{of_one[0]} belongs to one model. Run each model with its own command, or give it "
            "under [models.NAME] in a file for --config."
        )
    known = {name: None for kind, _ in pairs for name in kind.settings}
    if unknown := sorted(shared.keys() - known.keys()):
        names = listing(dict.fromkeys(kind.name for kind, _ in pairs))
        raise unknown_name(f"setting of {names} called", unknown.pop(), known)


def _refuse_twins(jobs: Sequence[Job]) -> None:
    """Two names for one system would share a folder, and the second would take the first's row."""
    names: dict[str, str | None] = {}
    for job in jobs:
        ignored = job.predictor.operational - {"base_url", "served_as", "checkpoint"}
        settings = {k: v for k, v in job.settings.items() if k not in ignored}
        system = repr((job.predictor.name, settings, job.source))
        if (first := names.setdefault(system, job.model_name)) != job.model_name:
            twins = " and ".join(name or str(settings["model"]) for name in (first, job.model_name))
            raise InputError(f"{twins} are the same model, with the same settings. Keep one.")


def settings_of_wording(given: str) -> dict[str, object]:
    """From a value of `--prompts`. A folder comes before a packaged wording of its name."""
    if os.path.isdir(given):  # noqa: PTH112 (Path.is_dir raises an error for a very long name)
        return {"wording": None, "prompts": given}
    if given == DEFAULT_WORDING:
        return {"wording": None, "prompts": None}
    known = dict.fromkeys(name for task in all_tasks() for name in _wordings_of(task.name))
    if given not in known:
        fix = "Or give a folder of templates."
        raise unknown_name("wording or folder", given, [DEFAULT_WORDING, *known], fix)
    return {"wording": given, "prompts": None}


def _wordings_of(task: str) -> list[str]:
    prompting = find_task(task).prompting
    return prompting.templates.wordings if prompting else []


def _lack_of_wording(kind: PredictorType, values: Mapping[str, object], gold: Gold) -> str | None:
    if not ((wording := values.get("wording")) and kind.declared.keeps_replies):
        return None
    if "wording" not in kind.settings:
        return f"it takes a folder of templates, and not the wording {wording}"
    return None if wording in _wordings_of(gold.task) else f"that task has no wording {wording}"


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
    kind: PredictorType,
    model: Model,
    shared: Mapping[str, object],
    prompts: Sequence[str],
    seeds: Sequence[int],
) -> list[dict[str, object]]:
    """The settings with each wording and seed, unless it takes none or the model has its own."""
    wordings: list[dict[str, object]] = [{}]
    if prompts and "prompts" in kind.settings and not {"prompts", "wording"} & {*model.settings}:
        distinct = {os.path.normpath(each): each for each in prompts}.values()
        # A predictor of the user's may mean something else by `prompts`.
        is_ours = kind.declared.keeps_replies
        wordings = [
            settings_of_wording(each) if is_ours else {"prompts": each} for each in distinct
        ]
    by_seed: list[dict[str, object]] = [{}]
    if seeds and "seed" in kind.settings and "seed" not in model.settings:
        by_seed = [{"seed": seed} for seed in dict.fromkeys(seeds)]
    combined = product(wordings, by_seed)
    variants = [{**shared, **wording, **seed, **model.settings} for wording, seed in combined]
    for settings in variants:
        if kind.declared.keeps_replies and settings.get("wording") == DEFAULT_WORDING:
            settings["wording"] = None
    return variants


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
