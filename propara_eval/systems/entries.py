"""The leaderboard's entries: a folder's runs and the published systems, all scored again.

An entry is one system on one data set, with its seeds.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..core.console import notify
from ..core.download import DownloadError, is_cached
from ..core.errors import InputError, unknown_name
from ..core.gold import CROSS_VALIDATION
from ..core.grouping import grouped
from ..core.home import RESULTS
from ..data.catalog import canonical, dataset_names, is_at_hand, is_named, open_dataset
from ..data.installed import task_names
from ..runs.record import RunRecord, folder_name
from ..runs.secrets import HIDDEN
from ..scoring.scores import resolve_gold
from .folders import LeftOut, Run, as_seeds, find_runs, why_it_has_no_scores
from .key import key_of
from .labels import labelled, labels_of
from .loader import Loader
from .published import PublishedSystem, published_systems
from .requests import GivenSeed, Request
from .system import System, by_gold, read_by_earlier_readers

_REPLY_COUNTS = ("replies", "refused", "truncated", "unparsed")


@dataclass
class Results:
    entries: list[System] = field(default_factory=list)
    # The runs that are left out, each with the reason.
    unranked: list[tuple[str, str]] = field(default_factory=list)
    # The reasons for which `leaderboard --check` fails.
    faults: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    # The names of the data sets that it is about.
    data_sets: set[str] = field(default_factory=set)
    # The published rows whose predictions could not be downloaded.
    not_recomputed: list[str] = field(default_factory=list)


def load_results(
    folder: Path,
    golds: Sequence[str] = (),
    systems: Sequence[str] = (),
    shared_with: str | None = None,
    identical: bool = False,
) -> Results:
    """Recompute the folder's finished runs, and the published systems on the same data sets."""
    # Without results/, it shows the published systems. Any other folder must exist.
    has_no_runs = folder == RESULTS and not folder.exists()
    every_run, left_out = ([], []) if has_no_runs else find_runs(folder)
    # A leaderboard names the model that really answered.
    every_run = [run._replace(record=replace(run.record, model_name=None)) for run in every_run]
    runs, published = _chosen(every_run, golds, systems)
    data_sets = {canonical(gold).casefold() for gold in golds} or {run.record.gold for run in runs}
    results, loader = Results(data_sets=data_sets or set(_data_sets_of(published))), Loader()
    names = {run.folder: _name_of(run, folder) for run in every_run}
    entries = _entries_of_runs(runs, loader, names, left_out, results)
    entries = [_with_training_from(folder, entry) for entry in entries]
    entries = _with_labels(entries + _published_entries(published, entries, loader, results))
    for path, why, is_fault in left_out:
        # Without the folder in it, the table does not depend on where the results are kept.
        why = why.replace(f"{path}{os.sep}", "").rstrip(".")
        name = names.get(path) or path.relative_to(folder).as_posix()
        results.unranked.append((name, why))
        if is_fault:
            results.faults.append(f"{name}: {why}")
    results.unranked.sort()
    results.notices += _notices_on_training(entries)
    if shared_with is not None or identical:
        entries = _on_shared_documents(entries, shared_with, identical)
    results.entries = _in_order(entries)
    return results


def footnote(entry: System) -> str:
    """The run's full name, the user's note, what we could not check, and the reply counts."""
    records = entry.records
    if not records:
        return entry.paper_note
    first = records[0]
    parts = [] if first.name == entry.row_label.stem else [f"run as {first.name}"]
    user_notes = (str(record.provenance.get("note") or "").rstrip(".") for record in records)
    # `details_only` is the owner's reason for keeping a run out of the summary.
    parts += filter(None, [*dict.fromkeys(user_notes), first.details_only])
    if any(record.train_hash and record.overlap is None for record in records):
        parts.append("its training data has changed or is gone, so overlap is not checked")
    if entry.gold.split == CROSS_VALIDATION and first.origin != "run" and first.train:
        parts.append("we cannot check that each prediction came from a model that held it out")
    usages = [record.usage for record in records]
    rejections = (usage.get("rejected_parameters") for usage in usages)
    if rejected := sorted({str(parameters) for parameters in rejections if parameters}):
        parts.append(f"the server did not take {', '.join(rejected)}")
    if all(isinstance(usage.get(key), int) for usage in usages for key in _REPLY_COUNTS):
        total, *faulty = (f"{sum(usage[key] for usage in usages):,} {key}" for key in _REPLY_COUNTS)
        parts.append(f"of {total}: {', '.join(faulty)}")
    return "; ".join(parts)


def _chosen(
    runs: list[Run], golds: Sequence[str], systems: Sequence[str]
) -> tuple[list[Run], list[PublishedSystem]]:
    """The runs and the published systems that `--gold` and `--systems` leave."""
    published = [system for task in task_names() for system in published_systems(task)]
    known_golds = [*dataset_names(), *_data_sets_of(published), *(run.record.gold for run in runs)]
    known_systems = [name for run in runs for name in _names_for(run.record)]
    known_systems += [name for each in published for name in (each.name, each.short_name) if name]
    if golds:
        wanted = _checked_and_folded("data set", map(canonical, golds), known_golds)
        runs = [run for run in runs if run.record.gold.casefold() in wanted]
    if systems:
        wanted = _checked_and_folded("system", systems, known_systems)
        runs = [run for run in runs if wanted & set(map(str.casefold, _names_for(run.record)))]
        published = [system for system in published if any(map(system.is_called, systems))]
    return runs, published


def _checked_and_folded(kind: str, names: Iterable[str], known: Sequence[str]) -> set[str]:
    """The names in lower case. One that is not known is refused."""
    folded = set()
    for name in names:
        if name.casefold() not in map(str.casefold, known):
            raise unknown_name(kind, name, dict.fromkeys(known))
        folded.add(name.casefold())
    return folded


def _names_for(record: RunRecord) -> list[str]:
    key = key_of(record)
    return [record.name, str(key.full), str(key.short)]


def _name_of(run: Run, results: Path) -> str:
    """That of its folder, unless an early release may have put a secret into that."""
    if HIDDEN.search(run.record.name):
        return folder_name(run.record)
    return run.folder.relative_to(results).as_posix()


def _data_sets_of(systems: Sequence[PublishedSystem]) -> list[str]:
    splits = (split for system in systems for split in (*system.predictions, *system.quotes))
    return list(dict.fromkeys(split.split()[0] for split in splits))


def _entries_of_runs(
    runs: Sequence[Run],
    loader: Loader,
    names: Mapping[Path, str],
    left_out: list[LeftOut],
    results: Results,
) -> list[System]:
    loader.golds.expect((), (run.record for run in runs))
    scored: dict[Path, System] = {}
    for run in runs:
        system = _scored(run, loader)
        if isinstance(system, LeftOut):
            left_out.append(system)
            continue
        scored[run.folder] = system
        scores = system.only_seed.scores
        for difference in run.record.differences_from(scores.to_dict()):
            results.faults.append(f"{names[run.folder]}: its {difference}")
        # Only a published file has a download address, and the user cannot fix that file.
        if not run.record.address:
            results.notices += [each for each in scores.notices if each not in system.gold.notices]
    for seed, reader, newest in read_by_earlier_readers(scored.values()):
        why = f"it was read by version {reader} of the reply reader, and others by version {newest}"
        folder = Path(str(seed.folder))
        left_out.append(LeftOut(folder, why))
        del scored[folder]
    systems, repeats = as_seeds((run for run in runs if run.folder in scored), names.__getitem__)
    left_out += repeats
    return [
        replace(scored[seeds[0].folder], seeds=[scored[run.folder].only_seed for run in seeds])
        for seeds in systems
    ]


def _scored(run: Run, loader: Loader) -> System | LeftOut:
    """The run as a system of one seed, or why it is not ranked."""
    folder, record = run
    dataset = open_dataset(record.gold) if is_named(record.gold) else None
    if why := why_it_has_no_scores(record):
        return LeftOut(folder, why)
    if record.limit:
        return LeftOut(folder, "its status is limited")
    if dataset and dataset.is_sample:
        return LeftOut(folder, "sample data is never ranked")
    try:
        gold = loader.golds.of(record)
    except InputError:
        if dataset and dataset.downloads:
            raise  # A failed download must not silently drop a row.
        return LeftOut(folder, f"the data set {record.gold} is not available here", is_fault=True)
    has_changed = gold.data_hash != record.gold_hash
    try:
        record.predictions_in(folder)
        system = loader.system_of(Request.of_runs([run]), gold)
        if warnings := system.records[0].warnings:
            return LeftOut(folder, "; ".join(warnings), is_fault=has_changed)
        system.only_seed.scores  # noqa: B018 (reading the predictions may fail)
    except InputError as error:
        if record.address:
            raise  # Its download may have failed, which must not silently drop a row.
        return LeftOut(folder, error.summary, is_fault=True)
    return system


def _with_training_from(results: Path, entry: System) -> System:
    """Rewrite the training path in its records, relative to the parent of the results folder.

    The page is then the same from any directory.
    """
    if is_named(entry.train) or Path(entry.train).is_absolute() or not os.path.lexists(entry.train):
        return entry
    path = os.path.relpath(entry.train, results.resolve().parent)
    for record in entry.records:
        record.train = path
    return entry


def _published_entries(
    systems: Sequence[PublishedSystem],
    from_runs: Sequence[System],
    loader: Loader,
    results: Results,
) -> list[System]:
    """One for each file of predictions that the folder does not hold already."""
    present = {(entry.gold.label, record.sha256) for entry in from_runs for record in entry.records}
    entries, failure = [], ""
    for system in systems:
        for gold_label, file in system.predictions.items():
            name, split = gold_label.split()
            if name not in results.data_sets or (gold_label, file.sha256) in present:
                continue
            dataset = open_dataset(name)
            if not dataset.downloads:  # The user has added a data set of the same name.
                continue
            # After one download has failed, each further try would only wait again.
            if not failure or (is_cached(file) and is_at_hand(dataset)):
                try:
                    request = Request(system.name, [GivenSeed(system)])
                    entries.append(loader.system_of(request, loader.golds.load(name, split)))
                    continue
                except DownloadError as error:
                    failure = failure or error.cause
            row = f"{system.name} on {gold_label}"
            results.not_recomputed.append(row)
            results.unranked.append((row, "it could not be recomputed, since a download failed"))
    if failure:
        results.faults.append(f"{failure}. Connect, or see docs/data.md for working offline.")
    return entries


def _with_labels(entries: Sequence[System]) -> list[System]:
    """Only the entries of one benchmark can meet in a table, so only those are told apart."""
    named = []
    for group in grouped(entries, lambda entry: entry.gold.benchmark).values():
        in_full = labels_of(group, [entry.key.full for entry in group])
        pairs = zip(group, in_full, strict=True)
        named += labelled([replace(entry, given_as=str(label)) for entry, label in pairs])
    return named


def _notices_on_training(entries: Sequence[System]) -> list[str]:
    """For the systems that have seeds both with and without their training data."""
    trained = {(entry.given_as, entry.gold.key) for entry in entries if entry.train}
    return [
        f"Only some runs of {entry.given_as} name their training data, so they form separate rows. "
        "If they are seeds of one system, add each of them with the same training data."
        for entry in entries
        if not entry.train and (entry.given_as, entry.gold.key) in trained
    ]


def _on_shared_documents(
    entries: Sequence[System], shared_with: str | None, identical: bool
) -> list[System]:
    """The entries of a data set that shares no document are dropped, unless that drops all."""
    kept, refusals = [], {}
    for group in by_gold(entries):
        try:
            part = resolve_gold(group[0].gold, "test", shared_with, identical)
        except InputError as error:
            refusals[group[0].gold.label] = error
        else:
            kept += [entry.on(part) for entry in group]
    if refusals and not kept:
        raise next(iter(refusals.values()))
    notify(*(f"{gold_label} is left out: {error}" for gold_label, error in refusals.items()))
    return kept


def _in_order(entries: Sequence[System]) -> list[System]:
    """By table, with the test splits first; then by row."""
    positions = {name: position for position, name in enumerate(dataset_names())}

    def order(entry: System) -> tuple[object, ...]:
        gold = entry.gold
        table = (
            gold.split != "test",
            task_names().index(gold.task),
            positions.get(gold.name, len(positions)),
        )
        return *table, gold.label, entry.row_name, positions.get(entry.train, -1), entry.train

    return sorted(entries, key=order)
