"""Commands as Python functions: scoring, running a predictor, and writing a prediction file."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from ..core.console import notify
from ..core.errors import InputError, listing
from ..core.files import PathLike, write_text
from ..core.gold import Gold, InMemory
from ..core.keywords import for_the_caller
from ..data.catalog import load_corpus
from ..data.installed import DEFAULT_GOLD, find_task
from ..data.predictions import load_predictions
from ..scoring.scores import RESAMPLES, Scores, mean_of, resampler_for, with_intervals
from ..systems.loader import Loader
from ..systems.requests import Given
from ..systems.system import notices_about


def score(
    predictions: Given,
    gold: PathLike | Gold | None = None,
    split: str | None = None,
    *,
    allow_missing: bool = False,
    shared_with: PathLike | None = None,
    identical: bool = False,
    ci: bool = False,
    resamples: int = RESAMPLES,
    seed: int = 0,
    resample_by: str | None = None,
) -> Scores:
    """Score a system with every metric that applies, as `propara-eval score` does.

    Args:
        predictions: A prediction file, a run's folder, an Inspect log or a published system's
            name; or `{document id: one track per entity}`; or grids. A list of these holds a
            system's seeds, and gets their mean.
        gold: A data set's name, a path, or a loaded `Gold`. By default a run is scored on its own
            gold, and all else on ProPara.
        split: "train", "dev", "test" or "cv". By default a run's own, or else "test". A loaded
            `Gold` has its split already.
        allow_missing: Take missing rows as unchanged. Without it, they raise `InputError`.
        shared_with: Score only the documents that this data set has too.
        identical: Narrow `shared_with` to the documents with the same text and labels.
        ci: Add 95% confidence intervals, in `Scores.intervals`.
        resamples: The number of resamples for the intervals.
        seed: The seed for resampling.
        resample_by: "document", or "prompt" for whole topics. By default topics, if they are known.

    >>> from propara_eval import load_gold
    >>> gold = load_gold("sample")
    >>> no_change = {d.id: [["?"] * (d.steps + 1) for _ in d.entities] for d in gold.documents}
    >>> score(no_change, gold)["document.precision"]
    100.0
    """
    if resample_by not in (None, "document") and not ci:
        raise InputError("--resample-by changes only the intervals. Ask for them with --ci.")
    system = Loader(gold, split, shared_with, identical, allow_missing).one(predictions)
    seeds, notices = system.scores, notices_about([system])
    if ci:
        resampler = resampler_for(system.gold, resamples, seed, resample_by)
        scores = with_intervals(seeds, resampler)
        notices += resampler.warnings
    else:
        scores = mean_of(seeds)
    return replace(
        scores,
        notices=tuple(map(for_the_caller, notices)),
        warnings=tuple(system.run_warnings),
        unanswered=system.unanswered,
    )


def run(
    predictor: str,
    gold: PathLike = DEFAULT_GOLD,
    split: str = "test",
    *,
    train: PathLike | None = None,
    settings: Mapping[str, object] | None = None,
    limit: int | None = None,
    out: PathLike | None = None,
    force: bool = False,
) -> Scores:
    """Run a predictor as `propara-eval run` does, store the run, and return its scores.

    Args:
        predictor: Its name, or "module:Class".
        gold: The name or path of the data to test on. Text with no labels gets empty `Scores`.
        split: "train", "dev", "test", or "cv" to cross-validate.
        train: The data to learn from, if that is not `gold`.
        settings: The predictor's settings, as `--set` gives them.
        limit: Run only this many documents, from the first.
        out: The run's folder. By default, a new one under `results/`.
        force: Run again, even if the same run has already finished there.

    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     scores = run("rules", "sample", out=folder)
    >>> round(scores["document.f1"])
    39
    """
    from ..runs.experiment import Experiment
    from ..runs.plan import plan
    from ..runs.runner import run_job

    if limit is not None and limit < 1:
        raise InputError(f"The limit is {limit}. Give 1 or more, or None for every document.")
    if isinstance(gold, Gold) or isinstance(train, Gold):
        raise InputError('A run records where its data is. Give a name or path, as in "propara".')
    trains = [] if train is None else [str(train)]
    (job,) = plan([predictor], [str(gold)], split, trains=trains, settings=settings, limit=limit)
    experiment = Experiment.of([job], Path(out) if out else None, force=force)
    _, record, scores, _ = run_job(job, experiment)
    if why := "; ".join(record.warnings):
        notify(f"This run is not ranked: {why}.")
    return scores


def write_predictions(
    predictions: InMemory,
    path: PathLike,
    gold: PathLike | Gold = DEFAULT_GOLD,
    split: str = "test",
    *,
    format: str | None = None,
) -> None:
    """Check predictions as `score` does, and write them as a file that every command reads.

    Args:
        predictions: `{document id: one track per entity}`, or grids.
        path: The file to write. If it ends in .csv, commas take the place of tabs.
        gold: The data that they are for: a name, a path, or a loaded `Gold`.
        split: Its split, unless it is loaded already.
        format: One of those in docs/formats.md. By default the one that runs write, or JSON Lines
            if the path ends in .jsonl.

    >>> from tempfile import TemporaryDirectory
    >>> from propara_eval import load_gold, score
    >>> gold = load_gold("sample")
    >>> no_change = {d.id: [["?"] * (d.steps + 1) for _ in d.entities] for d in gold.documents}
    >>> with TemporaryDirectory() as folder:
    ...     write_predictions(no_change, f"{folder}/mine.tsv", gold)
    ...     score(f"{folder}/mine.tsv", gold)["document.precision"]
    100.0
    """
    from ..data.conversion import format_for

    loaded = gold if isinstance(gold, Gold) else load_corpus(gold, split)
    checked = load_predictions(predictions, loaded)
    chosen = format_for(find_task(loaded.task), format, Path(path))
    if altered := chosen.alterations(checked.grids):
        raise InputError(
            f"The {chosen.name} format would change these predictions: {listing(altered, 3)}. "
            "Choose another format."
        )
    notify(*checked.notices)
    write_text(Path(path), chosen.write(checked.grids))
