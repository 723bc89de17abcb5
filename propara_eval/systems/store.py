"""The records of runs, as they are found on disk, and the check of their recorded scores."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from ..core.errors import InputError, listing
from ..data.catalog import canonical, load_gold
from ..data.inspect_log import read_inspect_log
from ..data.predictions import predictions_at, run_folder_of
from ..runs.identity import stored_system_id, system_id
from ..runs.overlap import overlap_with
from ..runs.record import ATTEMPT, RECORD, REPLACED, RunRecord, read_record


class Run(NamedTuple):
    folder: Path
    record: RunRecord


def find_runs(results: Path) -> tuple[list[Run], dict[Path, str]]:
    """The runs, and the folders whose records cannot be read, each with the reason."""
    if not results.is_dir():
        raise InputError(f"There is no folder {results}. Name your results folder with --results.")
    runs, unreadable = [], {}
    for path in sorted(results.rglob(RECORD)):
        is_attempt = path.parent.name == ATTEMPT and (path.parent.parent / RECORD).exists()
        if is_attempt or path.parent.parent.name == REPLACED:
            continue
        try:
            runs.append(Run(path.parent, _read(path.parent)))
        except InputError as error:
            unreadable[path.parent] = str(error)
    return runs, unreadable


def record_of(source: Path) -> RunRecord:
    """That of a run's folder, of the prediction file in one, or of an Inspect log."""
    if folder := run_folder_of(source):
        record, predictions = _read(folder), Path(predictions_at(source))
        if record.sha256 and not record.describes(predictions):
            record.faults.append(f"its predictions are not those that its {RECORD} describes")
    else:
        record = _from_inspect(source)
    if record.train and record.overlap is None:
        with suppress(InputError):  # The caller says what is wrong with the gold.
            tested = load_gold(record.gold, record.split).first(record.limit)
            record.overlap = overlap_with(record.train, tested, record.train_hash)
    return record


def _read(folder: Path) -> RunRecord:
    """With its id, and with paths to its data that work from here."""
    record = read_record(folder).without_secrets()
    gold = canonical(record.find(record.gold, folder))
    train = record.train and record.find(record.train, folder)
    return replace(record, gold=gold, train=train, paths={}, system_id=stored_system_id(record))


def _from_inspect(path: Path) -> RunRecord:
    _, model, details, counts, documents, dropped = read_inspect_log(path)
    doubt = "the log does not show whether the temperature was sent" if dropped is None else ""
    note = "; ".join(filter(None, [details["note"], f"{model}, run in Inspect", doubt]))
    provenance = {key: details[key] for key in ("prompt_hash", "reader_version")}
    record = RunRecord(
        f"{details['name']} ({model}, Inspect)",
        "finished",
        origin="added",
        provenance=provenance | {"model": model, "note": note},
        usage={**counts, "rejected_parameters": listing(dropped)} if dropped else counts,
        limit=documents,
        gold=canonical(details["gold"]),
        **{key: details[key] for key in ("split", "gold_hash", "seed", "train", "settings")},
    )
    return replace(record, system_id=system_id(record))


def differences(recorded: Any, recomputed: Any, name: str = "") -> Iterator[str]:
    """Where recorded scores differ. A later release may add scores, and has another signature."""
    if isinstance(recorded, Mapping) and isinstance(recomputed, Mapping) and recorded:
        for key in sorted(recorded.keys() - {"signature", "caveat"}):
            yield from differences(recorded[key], recomputed.get(key), f"{name}.{key}".lstrip("."))
    elif recorded != recomputed:
        yield (
            f"{name} is recorded as {recorded}, and is {recomputed}"
            if name
            else "no score is recorded"
        )
