"""`score`."""

from typing import TYPE_CHECKING

from ..core.console import notify
from . import options

if TYPE_CHECKING:
    from ..scoring.scores import Scores


def score(
    predictions: options.System,
    gold: options.OwnGold = None,
    split: options.OwnSplit = None,
    as_json: options.AsJson = False,
    ci: options.Intervals = False,
    allow_missing: options.AllowMissing = False,
    shared_with: options.SharedWith = None,
    identical: options.Identical = False,
    resample_by: options.ResampleBy = None,
    resamples: options.Resamples = 10_000,
    seed: options.Seed = 0,
    digits: options.Digits = 2,
) -> None:
    """Score a system with every metric that applies."""
    with options.no_garbage_collection():
        from ..api import commands as api

        scores = api.score(
            predictions,
            gold,
            split,
            allow_missing=allow_missing,
            shared_with=shared_with,
            identical=identical,
            ci=ci,
            resamples=resamples,
            seed=seed,
            resample_by=resample_by,
        )
        notify(*scores.notices)
        if as_json:
            options.emit_json(scores.to_dict())
        else:
            print_scores(scores, digits)


def print_scores(scores: "Scores", digits: int = 2) -> None:
    from ..boards.scores import score_tables
    from ..render.text import print_tables

    print_tables(score_tables(scores, digits))
