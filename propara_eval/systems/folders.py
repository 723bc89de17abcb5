"""A folder of runs as the systems in it, each with its seeds."""

from collections.abc import Callable, Iterable, Sequence
from math import inf
from pathlib import Path

from ..core.errors import InputError, counted, listing
from ..data.catalog import canonical, dataset_names
from .names import listed_name
from .store import Run, find_runs

# It is told a run's folder, and why the run is left out.
LeaveOut = Callable[[Path, str], None]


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
            leave_out(run.folder, f"{why}, and so is no further seed")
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
