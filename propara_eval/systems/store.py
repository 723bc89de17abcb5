"""Runs as they are found on disk, and a folder of them as systems with their seeds."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from math import inf
from pathlib import Path
from typing import NamedTuple

from ..core.errors import InputError, counted, listing
from ..core.gold import Gold
from ..data.catalog import canonical, dataset_names, load_gold
from ..data.inspect_log import read_inspect_log
from ..data.predictions import predictions_at, run_folder_of
from ..runs.overlap import overlap_with
from ..runs.paths import find
from ..runs.record import ATTEMPT, RECORD, REPLACED, RunRecord, read_record, system_id, upgrade
from .names import listed_name

# It is told a run's folder, and why the run is left out.
LeaveOut = Callable[[Path, str], None]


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
            fill_in_overlap(record, load_gold(record.gold, record.split).first(record.limit), {})
    return record


def fill_in_overlap(record: RunRecord, tested: Gold, known: dict[object, int | None]) -> None:
    """Old records and Inspect logs do not say how many tested documents they were trained on.

    Counting them loads the training data, so `known` keeps each count for the next record.
    """
    if record.train and record.overlap is None:
        key = record.train, record.train_hash, tested.split, tested.data_hash
        if key not in known:
            known[key] = overlap_with(record.train, tested, record.train_hash)
        record.overlap = known[key]


def _read(folder: Path) -> RunRecord:
    """With paths to its data that work from here."""
    record = read_record(folder).without_secrets()
    gold = canonical(find(record.gold, record, folder))
    train = record.train and find(record.train, record, folder)
    return replace(record, gold=gold, train=train, paths={})


def _from_inspect(path: Path) -> RunRecord:
    _, model, details, counts, unanswered, documents, dropped = read_inspect_log(path)
    doubt = "the log does not show whether the temperature was sent" if dropped is None else ""
    note = "; ".join(filter(None, [details["note"], f"{model}, run in Inspect", doubt]))
    provenance = {key: details[key] for key in ("prompt_hash", "reader_version")}
    record = RunRecord(
        f"{details['name']} ({model}, Inspect)",
        "finished",
        origin="added",
        provenance=provenance | {"model": model, "note": note},
        usage={**counts, "rejected_parameters": listing(dropped)} if dropped else {**counts},
        unanswered=unanswered,
        limit=documents,
        gold=canonical(details["gold"]),
        **{key: details[key] for key in ("split", "gold_hash", "seed", "train", "settings")},
    )
    if unanswered is not None:
        record.usage["unanswered_percent"] = 100 * counts["unanswered_cells"] / counts["cells"]
    return upgrade(replace(record, system_id=system_id(record)))


def as_seeds(
    runs: Iterable[Run], leave_out: LeaveOut, label: Callable[[Path], str] = str
) -> list[list[Run]]:
    """For each system on each data set, the latest run of each seed."""
    systems: dict[object, dict[object, Run]] = {}
    ordered = sorted(runs, key=lambda run: str(run.record.started))
    # Predictions from elsewhere name their training data, but do not have its hash.
    hashes = {(r.system_id, r.train): r.train_hash for _, r in ordered if r.train_hash}
    for run in ordered:
        record = run.record
        train_hash = record.train_hash or hashes.get((record.system_id, record.train))
        data = (record.gold, record.split, record.train, train_hash)
        seeds = systems.setdefault((record.system_id, *data), {})
        if record.seed in seeds:
            why = f"{label(run.folder)} is a later run of the same system and seed"
            leave_out(seeds.pop(record.seed).folder, why)
        # Two seeds of a predictor may give equal predictions, but a file added twice is one seed.
        copies = [other for other in seeds.values() if other.record.sha256 == record.sha256]
        if copies and not record.is_a_real_seed:
            why = f"it holds the same predictions as {label(copies[0].folder)}"
            leave_out(run.folder, f"{why}, so it does not count as another seed")
        else:
            seeds[record.seed] = run
    return [[seeds[number] for number in sorted(seeds, key=str)] for seeds in systems.values()]


def systems_in(
    folders: Sequence[str], golds: Sequence[str], split: str | None
) -> tuple[list[list[Run]], list[str]]:
    """Those on these golds and this split, if any is named; and notices of what is left out."""
    notices: list[str] = []

    def leave_out(run: Path, why: str) -> None:
        notices.append(f"{run} is left out: {why.rstrip('.')}.")

    runs = []
    for folder in folders:
        found, unreadable = find_runs(Path(folder))
        runs += found
        for damaged, why in unreadable.items():
            leave_out(damaged, why)
    named = set(map(canonical, golds))
    elsewhere, wanted = [], []
    for run in runs:
        record = run.record
        if (named and record.gold not in named) or (split and record.split != split):
            elsewhere.append(f"{record.gold} {record.split}")
        elif not record.has_ended:
            leave_out(run.folder, f"its status is {record.status}")
        elif record.predictor and record.scores is None:
            leave_out(run.folder, "its text has no labels")
        else:
            wanted.append(run)
    if elsewhere:
        others = listing(sorted(set(elsewhere)))
        notices.append(f"Left out: {counted(len(elsewhere), 'run')} on {others}.")
    systems = as_seeds(_without_trials(wanted, leave_out), leave_out)
    if not systems:
        fix = "Finish one with `propara-eval run`, or choose another --gold or --split."
        raise InputError(f"{listing(folders)} holds no run to score. {fix}", details=notices)
    return sorted(systems, key=_order), notices


def _without_trials(runs: Sequence[Run], leave_out: LeaveOut) -> list[Run]:
    """All systems are scored on the same documents, so a trial would cut the others short."""
    most: dict[tuple[str, str], float] = {}
    for _, record in runs:
        data = record.gold, record.split
        most[data] = max(most.get(data, 0), record.limit or inf)
    kept = []
    for run in runs:
        record = run.record
        if record.limit and record.limit < most[record.gold, record.split]:
            leave_out(run.folder, f"it is limited to {counted(record.limit, 'document')}")
        else:
            kept.append(run)
    return kept


def _order(seeds: Sequence[Run]) -> tuple[object, ...]:
    """By model and predictor; then by data set, in the order of `data list`."""
    record, names = seeds[0].record, dataset_names()
    sources = (record.train or "", record.gold)
    data = [(names.index(each) if each in names else len(names), each) for each in sources]
    model = str(record.provenance.get("model") or "")
    return model, listed_name(record).casefold(), record.name, data, record.split
