"""Comparisons, the leaderboard and each document's results as pandas frames, for the Python API."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from ..boards.board import Resampling
from ..boards.comparison import comparison_board, notes_on, notices_on, pair_records
from ..boards.explanation import explain_system
from ..boards.leaderboard import Leaderboard
from ..boards.reported import reported_on
from ..core.console import notify
from ..core.files import PathLike
from ..core.gold import Gold
from ..core.metrics import id_order
from ..render.records import records
from ..scoring.explanation import worst_first
from ..scoring.scores import JSON_DIGITS, RESAMPLES, Scores, mean_of, signature_of
from ..systems.entries import load_results
from ..systems.loader import Loader
from ..systems.requests import Given
from ..systems.system import notices_about


def compare(
    systems: Mapping[str, Given] | Sequence[Given],
    gold: PathLike | Gold | None = None,
    split: str | None = None,
    *,
    metrics: Sequence[str] = (),
    resamples: int = RESAMPLES,
    seed: int = 0,
    against: str | None = None,
    resample_by: str | None = None,
) -> pd.DataFrame:
    """Test whether systems differ significantly, as `propara-eval compare` does.

    Args:
        systems: Two or more systems that `score` takes, as a list or by name. A system may itself
            be a list, with one file or set of predictions for each seed.
        gold: A data set's name, a path or a loaded `Gold`; by default a run's own, or ProPara.
        split: The split of `gold`; by default a run's own, or test.
        metrics: The metrics to test; by default the headline of each family.
        resamples: The number of resamples.
        seed: The seed for resampling.
        against: A baseline's name or path. Each other system is then tested against it alone.
        resample_by: "document", or "prompt" for whole topics; by default topics, if they are known.

    Returns:
        A row for each pair and metric, with the keys of `compare --json`. Notes are in `attrs`.

    >>> from propara_eval import load_gold
    >>> gold = load_gold("sample")
    >>> no_change = {d.id: [["?"] * (d.steps + 1) for _ in d.entities] for d in gold.documents}
    >>> tests = compare({"gold": gold.grids, "no change": no_change}, gold, metrics=["f1"])
    >>> tests.loc[0, ["a", "b", "metric"]].tolist(), bool(tests.loc[0, "p"] < 0.05)
    (['gold', 'no change', 'document.f1'], True)
    """
    given = systems if isinstance(systems, Mapping) else list(systems)
    loader = Loader(gold, split)
    baseline = None if against is None else str(against)  # It may be a Path.
    metrics = [metrics] if isinstance(metrics, str) else metrics
    resampling = Resampling(resamples, seed, resample_by)
    board = comparison_board(loader, given, baseline, metrics, resampling, JSON_DIGITS)
    notify(*notices_on(board))
    frame = pd.DataFrame(pair_records(board))
    frame.attrs = {"notes": notes_on(board)}
    return frame


def document_scores(
    predictions: Given, gold: PathLike | Gold | None = None, split: str | None = None
) -> pd.DataFrame:
    """Score each document as if it were the only one.

    The rows do not average to the overall score. Several seeds get their mean.

    Args:
        predictions: Any one system that `score` takes.
        gold: A data set's name, a path or a loaded `Gold`; by default a run's own, or ProPara.
        split: The split of `gold`; by default a run's own, or test.

    Returns:
        A row for each document id and a column for each metric, which is NaN where it has no
        denominator. The last two columns count the document's `steps` and `entities`.

    >>> from propara_eval import load_gold
    >>> gold = load_gold("sample")
    >>> document_scores(gold.grids, gold)["document.f1"].tolist()
    [100.0, 100.0, 100.0, 100.0, 100.0, 100.0]
    """
    system = Loader(gold, split).one(predictions)
    notify(*notices_about([system]), *filter(None, [system.gold.caveat]))
    first, *others = map(_by_document, system.scores)
    frame = sum(others, first) / len(system.seeds)
    frame["steps"] = [document.steps for document in system.gold.documents]
    frame["entities"] = [len(document.entities) for document in system.gold.documents]
    frame.attrs = {"signature": mean_of(system.scores).signature, "warnings": system.warnings}
    return frame


def _by_document(scores: Scores) -> pd.DataFrame:
    ids = [document.id for document in scores.gold.documents]
    by_id: dict[str, dict[str, float | None]] = {id: {} for id in ids}
    for name, (family, rows, _) in scores.tallies.items():
        for id, counts in zip(sorted(ids, key=id_order), rows, strict=True):
            for metric, value in family.reported(counts).items():
                is_attempted = scores.predictions.is_attempted(f"{name}.{metric}")
                by_id[id][f"{name}.{metric}"] = value if is_attempted else None
    return pd.DataFrame.from_dict(by_id, orient="index", dtype=float).rename_axis("document")


def document_errors(
    predictions: Given, gold: PathLike | Gold | None = None, split: str | None = None
) -> pd.DataFrame:
    """List the errors that `explain` counts.

    Args:
        predictions: Any one system that `score` takes.
        gold: A data set's name, a path or a loaded `Gold`; by default a run's own, or ProPara.
        split: The split of `gold`; by default a run's own, or test.

    Returns:
        A row for each error, with the text of its step, starting with the worst document. A system
        with several seeds gets a further column, `seed`.

    >>> from propara_eval import load_gold
    >>> gold = load_gold("sample")
    >>> no_change = {d.id: [["?"] * (d.steps + 1) for _ in d.entities] for d in gold.documents}
    >>> document_errors(no_change, gold).columns.tolist()
    ['document', 'kind', 'entity', 'step', 'sentence']
    """
    system = Loader(gold, split).one(predictions)
    by_seed, notices = explain_system(system)
    notify(*notices)
    rows = [
        (each.document.id, kind, entity, step, each.document.sentences[step - 1], each.seed)
        for each in worst_first(each for seed in by_seed for each in seed)
        for kind, entity, step in each.mistakes
    ]
    frame = pd.DataFrame(rows, columns=["document", "kind", "entity", "step", "sentence", "seed"])
    frame.attrs = {"signature": signature_of(system.gold), "warnings": system.warnings}
    return frame if len(by_seed) > 1 else frame.drop(columns="seed")


def leaderboard(results: PathLike = "results") -> dict[str, pd.DataFrame]:
    """Recompute the leaderboard.

    Args:
        results: The folder of runs to rank among the published systems.

    Returns:
        Its tables by title. Each has its section and notes in `attrs`.

    >>> tables = leaderboard("results")
    >>> "MeeT" in tables["propara test: document level"]["system"].tolist()
    True
    """
    folder = Path(results)
    frames = {}
    loaded = load_results(folder)
    notify(*loaded.notices, *loaded.faults)
    reported = reported_on(loaded.data_sets, folder)
    for table in Leaderboard(loaded, reported, digits=JSON_DIGITS).as_data():
        frames[table.title] = pd.DataFrame(records(table))
        frames[table.title].attrs = {"section": table.section, "notes": list(table.notes)}
    return frames
