"""Where things are kept: downloads in the cache folder, and what users made in the data folder."""

import os
from pathlib import Path

from .upgrades import moved_out_of_the_cache

HOME_VARIABLE = "PROPARA_EVAL_HOME"
DATASETS, CHECKPOINTS, REPLIES = "datasets", "checkpoints", "replies.sqlite"
# What the aliases in runs' records stand for.
PLACES = "places"
# Where runs go by default, in the working folder.
RESULTS = Path("results")


def cache_folder() -> Path:
    """For what can be downloaded again. Cleaners empty this folder."""
    return _folders()[0]


def data_path(name: str) -> Path:
    """The place of `DATASETS`, `CHECKPOINTS`, `REPLIES` or `PLACES`."""
    cache_folder, data_folder = _folders()
    places = moved_out_of_the_cache(cache_folder, data_folder, (DATASETS, CHECKPOINTS, REPLIES))
    return places.get(name, data_folder / name)


def _folders() -> tuple[Path, Path]:
    if folder := os.environ.get(HOME_VARIABLE):
        return Path(folder).expanduser(), Path(folder).expanduser()
    from platformdirs import user_cache_path, user_data_path

    return user_cache_path("propara-eval"), user_data_path("propara-eval")
