"""Comparisons, the leaderboard and each document's results as pandas frames, for the Python API."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from ..comparison import compare_predictions
from ..console import notify
from ..documents import Grid
from ..errors import unknown_name
from ..explanation import explain_file, explain_scores
from ..files import PathLike
from ..formats.sheet import InMemory
from ..gold import Gold
from ..metrics.family import id_order
from ..results.entries import load_results
from ..results.reported import read_reported
from ..results.systems import predictions_of
from ..scoring import (
    JSON_DIGITS,
    RESAMPLES,
    Scores,
    resampler_for,
    resolve_gold,
    score,
    signature_of,
)
from ..tasks import DEFAULT_GOLD
from .comparison import pair_records
from .leaderboard import Leaderboard
from .records import records


def compare(
    systems: Mapping[str, PathLike | InMemory | Sequence[PathLike | InMemory]] | Sequence[PathLike],
    gold: PathLike | Gold = DEFAULT_GOLD,
    split: str = "test",
    *,
    metrics: Sequence[str] = (),
    resamples: int = RESAMPLES,
    seed: int = 0,
    against: str | None = None,
    resample_by: str | None = None,
) -> pd.DataFrame:
    """Paired tests between files, published systems or named predictions, by pair and metric.

    A named system may be a list of files or predictions, one for each seed. `against` names one of
    the systems, and then each other one is tested against that alone.

    >>> from propara_eval import load_gold
    >>> gold = load_gold("sample")
    >>> no_change = {d.id: [["?"] * (d.steps + 1) for _ in d.entities] for d in gold.documents}
    >>> tests = compare({"gold": gold.grids, "no change": no_change}, gold, metrics=["f1"])
    >>> tests.loc[0, ["a", "b", "metric"]].tolist(), bool(tests.loc[0, "p"] < 0.05)
    (['gold', 'no change', 'document.f1'], True)
    """
    names = [
        str(s) if isinstance(s, str | Path) else f"system {n}" for n, s in enumerate(systems, 1)
    ]
    metrics = [metrics] if isinstance(metrics, str) else metrics
    given = systems.values() if isinstance(systems, Mapping) else systems
    if against is not None and str(against) not in names:
        raise unknown_name("system", str(against), names)
    baseline = None if against is None else names.index(str(against))
    loaded = resolve_gold(gold, split)
    resampler = resampler_for(loaded, resamples, seed, resample_by)
    seeds = [[_found(each, loaded) for each in _seeds_of(system)] for system in given]
    scored, comparison = compare_predictions(seeds, loaded, metrics, resampler, baseline=baseline)
    notices = (notice for system in scored for scores in system for notice in scores.notices)
    notify(*dict.fromkeys(notices), *comparison.warnings)
    frame = pd.DataFrame(pair_records(names, comparison))
    frame.attrs = {"notes": list(comparison.notes)}
    return frame


def _seeds_of(system: Any) -> list[Any]:
    """A list holds seeds, unless it holds the grids of one set of predictions."""
    is_list = isinstance(system, list | tuple) and len(system) > 0
    return list(system) if is_list and not isinstance(system[0], Grid) else [system]


def _found(predictions: Any, gold: Gold) -> Any:
    """A string may be the name of a published system."""
    return predictions_of(predictions, gold) if isinstance(predictions, str) else predictions


def document_scores(
    predictions: PathLike | InMemory, gold: PathLike | Gold = DEFAULT_GOLD, split: str = "test"
) -> pd.DataFrame:
    """Each document's scores, as if it were the only one: a row for each id, a column per metric.

    A score is NaN where it has no denominator. The rows do not average to the overall score.

    >>> from propara_eval import load_gold
    >>> gold = load_gold("sample")
    >>> document_scores(gold.grids, gold)["document.f1"].tolist()
    [100.0, 100.0, 100.0, 100.0, 100.0, 100.0]
    """
    scores = _scored(predictions, gold, split)
    ids = [document.id for document in scores._gold.documents]
    by_id: dict[str, dict[str, float | None]] = {id: {} for id in ids}
    for name, (family, rows) in scores._tallies.items():
        for id, counts in zip(sorted(ids, key=id_order), rows, strict=True):
            for metric, value in family.report(counts).items():
                is_attempted = scores._predictions.is_attempted(f"{name}.{metric}")
                by_id[id][f"{name}.{metric}"] = value if is_attempted else None
    frame = pd.DataFrame.from_dict(by_id, orient="index", dtype=float).rename_axis("document")
    frame.attrs = {"signature": scores.signature}
    return frame


def document_errors(
    predictions: PathLike | InMemory, gold: PathLike | Gold = DEFAULT_GOLD, split: str = "test"
) -> pd.DataFrame:
    """The errors that `explain` counts, one to a row, each with the text of its step.

    >>> from propara_eval import load_gold
    >>> gold = load_gold("sample")
    >>> no_change = {d.id: [["?"] * (d.steps + 1) for _ in d.entities] for d in gold.documents}
    >>> document_errors(no_change, gold).columns.tolist()
    ['document', 'kind', 'entity', 'step', 'sentence']
    """
    loaded = resolve_gold(gold, split)
    if isinstance(predictions, str | os.PathLike):
        explanations, notices = explain_file(_found(predictions, loaded), loaded)
        notify(*notices, *filter(None, [loaded.caveat]))
    else:
        explanations = explain_scores(_scored(predictions, loaded, split))
    rows = [
        (each.document.id, kind, entity, step, each.document.sentences[step - 1])
        for each in explanations
        for kind, entity, step in each.mistakes
    ]
    frame = pd.DataFrame(rows, columns=["document", "kind", "entity", "step", "sentence"])
    frame.attrs = {"signature": signature_of(loaded)}
    return frame


def _scored(predictions: PathLike | InMemory, gold: PathLike | Gold, split: str) -> Scores:
    loaded = resolve_gold(gold, split)
    scores = score(_found(predictions, loaded), loaded)
    notify(*scores.notices, *filter(None, [loaded.caveat]))
    return scores


def leaderboard(results: PathLike = "results") -> dict[str, pd.DataFrame]:
    """Recompute the leaderboard, and return its tables by title. Their notes are in `attrs`.

    >>> tables = leaderboard("results")
    >>> tables["propara test: document level"].loc[0, "system"]
    'MeeT'
    """
    folder = Path(results)
    frames = {}
    loaded = load_results(folder)
    notify(*loaded.notices, *loaded.faults)
    for table in Leaderboard(loaded, read_reported(folder), digits=JSON_DIGITS).as_data():
        frames[table.title] = pd.DataFrame(records(table))
        frames[table.title].attrs = {"section": table.section, "notes": list(table.notes)}
    return frames
