"""Predictions, from a file or from memory, matched to the gold that they answer."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..core.documents import Grid
from ..core.download import Pinned, fetch
from ..core.errors import MAX_PROBLEMS, Findings, InputError, has_flag, listing, quote
from ..core.files import PathLike, read_versioned
from ..core.gold import Gold, InMemory, Predictions
from .catalog import find_owner
from .gold_files import read_sheet
from .installed import all_tasks, find_task
from .sheet import Gameable, NoMatchingDocuments, Sheet

RUN_FORMAT_VERSION = 2
EQUALS_GOLD = "every label equals the gold. Check that these are a system's predictions"
_MADE_PLAIN = "that would gain from the metric's syntax are stored plainly: see docs/scoring.md"


def load_predictions(
    predictions: PathLike | InMemory, gold: Gold, *, allow_missing: bool = False
) -> Predictions:
    task = find_task(gold.task)
    if isinstance(predictions, str | os.PathLike):
        sheet = read_predictions(predictions, gold)
    else:
        sheet = task.reader.read_values(predictions, gold, Findings("predictions"))
    with refusing_other_documents(sheet, gold):
        matched = task.reader.match(sheet, gold, allow_missing)
    return with_notices(matched, sheet, gold)


def predicted_grid(tracks: Any, gold: Gold, findings: Findings) -> Grid:
    """A predictor's output for the gold's one document.

    A model may hit on a metric's syntax by accident. Its run must neither fail nor gain for that.
    """
    reader, (document,) = find_task(gold.task).reader, gold.documents
    matched = reader.match(reader.read_values({document.id: tracks}, gold, findings), gold, False)
    grids = matched.without_tricks(gold) if isinstance(matched, Gameable) else matched.grids
    if grids != matched.grids:
        findings.notice(f"answers in {quote(document.id)} {_MADE_PLAIN}")
    return grids[0]


def with_notices(
    predictions: Predictions, sheet: Sheet, gold: Gold, *, as_official: bool = False
) -> Predictions:
    """Add a notice for all that casts doubt on the score, and refuse what would falsify it.

    Predictions that equal the gold are refused if their file has a second set of labels.
    """
    if predictions.filled:
        sheet.findings.notice(f"{predictions.filled:,} missing cells are taken as unchanged")
    find_task(gold.task).review(sheet, gold)
    if isinstance(predictions, Gameable):
        predictions.note_tricks(sheet, gold)
    if sheet.refusals and as_official:
        line, what, _ = sheet.refusals[0]
        sheet.findings.notice(f"{what}. `propara-eval score` refuses this file", line)
    elif gold.has_labels:
        sheet.findings.problems += sheet.refusals[:MAX_PROBLEMS]
        sheet.findings.raise_problems()
    if gold.has_labels and predictions.equal(gold):
        _refuse_second_labels(sheet)
        sheet.findings.notice(EQUALS_GOLD)
    return replace(predictions, notices=tuple(sheet.findings.notices))


def read_predictions(path: PathLike, gold: Gold | None, *, repair: bool = False) -> Sheet:
    sheet = read_sheet(predictions_at(path), gold, repair=repair)
    require_predictions(sheet)
    if sheet.second_labels and sheet.second_labels.is_sure:
        _refuse_second_labels(sheet)
    return sheet


def require_predictions(sheet: Sheet) -> None:
    if not sheet.has_labels:
        key = find_task(sheet.task).gold_format.labels_key
        raise sheet.findings.refuse(None, "it has text but no labels", f"Give them as {key!r}")


def run_folder_of(source: PathLike) -> Path | None:
    """The run's folder, if `source` is one or is the prediction file in one."""
    path = Path(source)
    folder = path.parent if path.name.startswith("predictions.") else path
    return folder if os.path.isfile(folder / "run.json") else None  # noqa: PTH113


def predictions_at(path: PathLike) -> PathLike:
    """The path itself, unless it is a run's folder: that stands for the run's predictions."""
    if not Path(path).is_dir():
        return path
    stored = stored_predictions(Path(path))
    if not stored and Path(path, "run.json").exists():
        if published := _published_predictions(Path(path, "run.json")):
            return fetch(published)
        raise InputError(
            f"The run in {Path(path)} has not finished. Run it again to finish it; for a prompted "
            f"model, `propara-eval replies {Path(path)}` shows the replies so far."
        )
    return stored or path


@dataclass
class _Address:
    address: str | None = None
    sha256: str | None = None


def _published_predictions(record: Path) -> Pinned | None:
    """A run of someone else's predictions holds only their address."""
    stored = read_versioned(record, RUN_FORMAT_VERSION, _Address)
    return Pinned(stored.address, stored.sha256) if stored.address and stored.sha256 else None


def stored_predictions(folder: Path) -> Path | None:
    """The prediction file in a run's folder, which may have been packed with gzip."""
    for task in all_tasks():
        for name in (task.predictions_file, f"{task.predictions_file}.gz"):
            if (folder / name).exists():
                return folder / name
    return None


@contextmanager
def refusing_other_documents(sheet: Sheet, gold: Gold) -> Iterator[None]:
    """Refuse a sheet that is for another task or other documents, and say what it is for."""
    if sheet.task != gold.task:
        raise _other_documents(sheet, gold)
    try:
        yield
    except NoMatchingDocuments:
        raise _other_documents(sheet, gold) from None


def _refuse_second_labels(sheet: Sheet) -> None:
    if sheet.second_labels:
        sheet.findings.problems.clear()  # The other problems may come from this one.
        fix = "Keep the predictions, and remove the other labels"
        raise sheet.findings.refuse(None, sheet.second_labels.description, fix)


def _other_documents(sheet: Sheet, gold: Gold) -> InputError:
    if owner := find_owner(sheet.task, sheet.rows):
        name, split = owner
        what = f"it is for {name} {split}, not for {gold.label}"
        fix = f"Give the gold of {name} {split}"
        if has_flag("--gold"):
            fix = f"Pass --gold {name} --split {split}"
        return sheet.findings.refuse(None, what, fix)
    if sheet.task != gold.task:
        what = f"it is for the {sheet.task} task, and {gold.label} is for the {gold.task} task"
    else:
        what = f"it holds no document of {gold.label} (it has: {listing(sheet.rows, 3) or 'none'})"
    fix = "Name its data set with --gold and --split" if has_flag("--gold") else "Give its own gold"
    return sheet.findings.refuse(None, what, fix)
