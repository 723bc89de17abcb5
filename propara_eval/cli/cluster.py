"""`cluster`."""

from typing import Annotated

import typer

from ..core.console import notify, progress_bar
from ..core.errors import InputError
from ..tasks.openpi import clustering
from ..tasks.openpi.answers import ANSWERS
from . import options


def cluster(
    predictions: options.System,
    out: options.OutFile = None,
    gold: Annotated[
        str | None, typer.Option(metavar="NAME|PATH", help="[default: a run's own, or openpi-c]")
    ] = None,
    split: options.OwnSplit = None,
    model: Annotated[
        str, typer.Option(help="A sentence-embedding model that uses mean pooling, or its folder.")
    ] = clustering.AUTHORS_MODEL,
    allow_missing: options.AllowMissing = False,
) -> None:
    """Add answer_clusters to OpenPI-C predictions. `score` then gives the scores by clusters."""
    from ..data.predictions import load_predictions
    from ..systems.loader import Loader
    from ..systems.system import notices_about

    system = Loader(gold, split, default_gold="openpi-c").one(predictions)
    options.refuse_overwriting([out], *options.files_of([system]), gold)
    if system.gold.task != "openpi":
        raise InputError(f"{system.gold.label} has no answers to cluster. Pass --gold openpi-c.")
    loaded = load_predictions(
        system.only_seed.predictions, system.gold, allow_missing=allow_missing
    )
    notify(*notices_about([system], of_files=False), *loaded.notices)
    if model != clustering.AUTHORS_MODEL:
        notify(f"Only clusters by {clustering.AUTHORS_MODEL} give scores that match the paper's.")
    cosines_of = clustering.load_cosines(model)
    with progress_bar() as bar:
        grids = bar.track(loaded.grids, description="Clustering")
        articles = [clustering.with_clusters(article, cosines_of) for article in grids]
    options.emit(ANSWERS.write(articles), out)
