"""The leaderboard's entries: a folder's runs and the published systems, all scored again.

An entry is one system on one data set, with its seeds.
"""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ..core.console import notify
from ..core.download import DownloadError, fetch, is_cached
from ..core.errors import InputError, unknown_name
from ..core.gold import CROSS_VALIDATION, Gold
from ..data.catalog import (
    canonical,
    dataset_names,
    is_at_hand,
    is_named,
    load_gold,
    named_apart,
    open_dataset,
)
from ..data.task import TASKS, all_tasks
from ..runs.record import RunRecord, folder_name, system_id
from ..runs.secrets import HIDDEN
from ..scoring.scores import resolve_gold
from .names import listed_name, named_for_leaderboard, short_name
from .published import PublishedSystem, published_as, published_systems
from .store import Run, as_seeds, fill_in_overlap, find_runs
from .system import Seed, System, by_gold

RESULTS = Path("results")
_REPLY_COUNTS = ("replies", "refused", "truncated", "unparsed")


@dataclass
class Results:
    entries: list[System] = field(default_factory=list)
    # The runs that are left out, each with the reason.
    unranked: list[tuple[str, str]] = field(default_factory=list)
    # The reasons for which `leaderboard --check` fails.
    faults: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    # The names of the data sets that it is about, and the published rows that it had to do without.
    data_sets: set[str] = field(default_factory=set)
    not_recomputed: list[str] = field(default_factory=list)

    def with_short_names(self) -> "Results":
        entries = [replace(entry, name=entry.label, row_name=entry.label) for entry in self.entries]
        return replace(self, entries=entries)


def load_results(
    folder: Path,
    golds: Sequence[str] = (),
    systems: Sequence[str] = (),
    shared_with: str | None = None,
    identical: bool = False,
) -> Results:
    """Recompute the folder's finished runs, and the published systems on the same data sets."""
    runs, unreadable = find_runs(folder) if folder.exists() or folder != RESULTS else ([], {})
    runs, published = _chosen(runs, golds, systems)
    # Without a choice or a run to go by, it shows every benchmark.
    data_sets = {canonical(gold).casefold() for gold in golds} or {run.record.gold for run in runs}
    results = Results(data_sets=data_sets or set(_data_sets_of(published)))
    loader = _Loader(folder, results)
    for damaged, why in unreadable.items():
        loader.leave_out(damaged, why, is_fault=True)
    own = loader.entries_of_runs(runs)
    entries = list(named_for_leaderboard([*own, *loader.published_entries(published, own)]))
    results.notices += _split_by_training(entries)
    if shared_with is not None or identical:
        entries = _on_slice(entries, shared_with, identical)
    order = {name: index for index, name in enumerate(dataset_names())}
    # Sort by table (test splits first), then by row within a table.
    results.entries = sorted(
        entries,
        key=lambda e: (
            (e.gold.split != "test", list(TASKS).index(e.gold.task)),
            (order.get(e.gold.name, len(order)), e.gold.label),
            (e.name, order.get(e.train, -1), e.train),
        ),
    )
    results.unranked.sort()
    return results


def footnote(entry: System) -> str:
    """The run's full name, the user's note, what we could not check, and the reply counts."""
    records = entry.records
    record = records[0]
    parts = [] if record.name.startswith(entry.name) else [f"run as {record.name}"]
    user_notes = (str(each.provenance.get("note") or "").rstrip(".") for each in records)
    parts += filter(None, dict.fromkeys(user_notes))
    parts += filter(None, [record.details_only])
    if any(each.train_hash and each.overlap is None for each in records):
        parts.append("its training data has changed or is gone, so overlap is not checked")
    if entry.gold.split == CROSS_VALIDATION and record.origin != "run" and record.train:
        parts.append("we cannot check that each prediction came from a model that held it out")
    usages = [each.usage for each in records]
    rejections = (usage.get("rejected_parameters") for usage in usages)
    if rejected := sorted({str(parameters) for parameters in rejections if parameters}):
        parts.append(f"the server did not take {', '.join(rejected)}")
    if all(isinstance(usage.get(key), int) for usage in usages for key in _REPLY_COUNTS):
        total, *faulty = (f"{sum(u[key] for u in usages):,} {key}" for key in _REPLY_COUNTS)
        parts.append(f"of {total}: {', '.join(faulty)}")
    return "; ".join(parts)


def _chosen(
    runs: list[Run], golds: Sequence[str], systems: Sequence[str]
) -> tuple[list[Run], list[PublishedSystem]]:
    """The runs and the published systems that these names choose. No names choose all."""
    published = [system for task in all_tasks() for system in published_systems(task.name)]
    known = [*dataset_names(), *_data_sets_of(published), *(run.record.gold for run in runs)]
    wanted_golds = _folded("data set", map(canonical, golds), known)
    known = [name for run in runs for name in _names_of(run)]
    known += [name for each in published for name in (each.name, each.short_name) if name]
    wanted = _folded("system", systems, known)
    if golds:
        runs = [run for run in runs if run.record.gold.casefold() in wanted_golds]
    if systems:
        runs = [run for run in runs if not wanted.isdisjoint(map(str.casefold, _names_of(run)))]
        published = [each for each in published if any(map(each.is_called, systems))]
    return runs, published


def _folded(kind: str, names: Iterable[str], known: Sequence[str]) -> set[str]:
    """The names in lower case. Each must be a known one."""
    folded = set()
    for name in names:
        if name.casefold() not in map(str.casefold, known):
            raise unknown_name(kind, name, dict.fromkeys(known))
        folded.add(name.casefold())
    return folded


def _names_of(run: Run) -> list[str]:
    return [run.record.name, listed_name(run.record), short_name(run.record)]


def _data_sets_of(systems: Sequence[PublishedSystem]) -> list[str]:
    labels = (label for system in systems for label in (*system.predictions, *system.quotes))
    return list(dict.fromkeys(label.split()[0] for label in labels))


class _Loader:
    """Makes the entries, and notes in `results` what it leaves out and why."""

    def __init__(self, folder: Path, results: Results) -> None:
        self._folder, self._results = folder, results
        self._golds: dict[tuple[str, str], Gold] = {}
        self._sources: set[str] = set()
        self._overlaps: dict[object, int | None] = {}
        # Labels to show in place of folder names that may contain a secret, such as an API key.
        self._safe_labels: dict[Path, str] = {}

    def leave_out(self, run: Path, why: str, *, is_fault: bool = False) -> None:
        # Drop the folder from the message, so that tables do not depend on where results are kept.
        why = why.replace(f"{run}{os.sep}", "").rstrip(".")
        self._results.unranked.append((self._label(run), why))
        if is_fault:
            self._results.faults.append(f"{self._label(run)}: {why}")

    def entries_of_runs(self, runs: Sequence[Run]) -> list[System]:
        for folder, record in runs:
            self._sources.add(record.gold)
            if HIDDEN.search(record.name):
                self._safe_labels[folder] = folder_name(record)
        seeds = {run.folder: seed for run in runs if (seed := self._scored(run))}
        self._leave_out_earlier_readers(seeds)
        entries = []
        for own in as_seeds((r for r in runs if r.folder in seeds), self.leave_out, self._label):
            record, gold = own[0].record, seeds[own[0].folder].gold
            published = published_as(record.address and record.sha256, gold.task)
            names = listed_name(record), short_name(record)
            entries.append(System(*names, gold, [seeds[run.folder] for run in own], published))
        return entries

    def _leave_out_earlier_readers(self, seeds: dict[Path, Seed]) -> None:
        read = [
            (f, s.gold.task, s.record.reader)
            for f, s in seeds.items()
            if s.record and s.record.reader
        ]
        for folder, task, reader in read:
            if reader < (newest := max(each for _, other, each in read if other == task)):
                del seeds[folder]
                self.leave_out(folder, f"it was read by reader {reader}, and others by {newest}")

    def published_entries(
        self, systems: Sequence[PublishedSystem], own: Sequence[System]
    ) -> list[System]:
        """Unless `own` has the same predictions. What cannot be downloaded is listed as missing."""
        present = {(entry.gold.label, record.sha256) for entry in own for record in entry.records}
        results, entries, failure = self._results, [], ""
        for system in systems:
            for label, file in system.predictions.items():
                name, split = label.split()
                if name not in results.data_sets or (label, file.sha256) in present:
                    continue
                try:
                    if failure and not (is_cached(file) and self._is_at_hand(name, split)):
                        raise DownloadError(failure)  # Each further try would wait again.
                    gold, path = self._gold(name, split), fetch(file)
                except DownloadError as error:
                    failure = failure or error.cause
                    row = f"{system.name} on {label}"
                    results.not_recomputed.append(row)
                    why = "it could not be recomputed, since a download failed"
                    results.unranked.append((row, why))
                else:
                    # A data set that the user added may have the name of a built-in one.
                    if open_dataset(name).downloads:
                        entries.append(_published_entry(system, gold, path))
        if failure:
            results.faults.append(f"{failure}. Connect, or see docs/data.md for working offline.")
        return entries

    def _scored(self, run: Run) -> Seed | None:
        """None if it is left out."""
        folder, record = run
        if why := _why_never_ranked(record):
            self.leave_out(folder, why)
            return None
        if why := self._fault_of_gold(record):
            self.leave_out(folder, why, is_fault=True)
            return None
        gold = self._gold(record.gold, record.split)
        fill_in_overlap(record, gold, self._overlaps)
        if record.train and _is_relative_path(record.train):
            record.train = os.path.relpath(record.train, self._folder.resolve().parent)
        if why := "; ".join(record.warnings):
            self.leave_out(folder, why)
            return None
        try:
            seed = Seed(record.predictions_in(folder), gold, record, folder)
            scores = seed.scores
        except InputError as error:
            if record.address:
                raise  # A failed download must not silently drop a row.
            self.leave_out(folder, error.summary, is_fault=True)
            return None
        for difference in _differences(record.scores, scores.to_dict()):
            self._results.faults.append(f"{self._label(folder)}: {difference}")
        if not record.address:  # The user cannot fix a published file, so skip its notices.
            self._results.notices += [n for n in scores.notices if n not in gold.notices]
        return seed

    def _fault_of_gold(self, record: RunRecord) -> str | None:
        try:
            gold = self._gold(record.gold, record.split)
        except InputError:
            if is_named(record.gold) and open_dataset(record.gold).downloads:
                raise  # A failed download must not silently drop a row.
            return f"the data set {record.gold} is not available here"
        is_same = gold.data_hash == record.gold_hash
        return None if is_same else f"the data set {record.gold} has changed since the run"

    def _gold(self, source: str, split: str) -> Gold:
        if (source, split) not in self._golds:
            self._golds[source, split] = named_apart(
                load_gold(source, split), source, self._sources
            )
        return self._golds[source, split]

    def _is_at_hand(self, name: str, split: str) -> bool:
        return (name, split) in self._golds or is_at_hand(open_dataset(name))

    def _label(self, run: Path) -> str:
        return self._safe_labels.get(run) or run.relative_to(self._folder).as_posix()


def _why_never_ranked(record: RunRecord) -> str | None:
    if record.status != "finished":
        return f"its status is {record.status}"
    if record.predictor and record.scores is None:
        return "its text has no labels"
    if is_named(record.gold) and open_dataset(record.gold).is_sample:
        return "sample data is never ranked"
    return None


def _is_relative_path(source: str) -> bool:
    return not (is_named(source) or Path(source).is_absolute()) and os.path.lexists(source)


def _differences(recorded: Any, recomputed: Any, name: str = "") -> Iterator[str]:
    """Where recorded scores differ. A later release may add scores, and has another signature."""
    if isinstance(recorded, Mapping) and isinstance(recomputed, Mapping) and recorded:
        for key in sorted(recorded.keys() - {"signature", "caveat"}):
            yield from _differences(recorded[key], recomputed.get(key), f"{name}.{key}".lstrip("."))
    elif recorded != recomputed:
        yield (
            f"{name} is recorded as {recorded}, and is {recomputed}"
            if name
            else "no score is recorded"
        )


def _published_entry(system: PublishedSystem, gold: Gold, predictions: Path) -> System:
    file = system.predictions[gold.label]
    record = RunRecord(
        system.name,
        "finished",
        gold.name,
        str(gold.split),
        gold.data_hash,
        origin="published",
        provenance={"note": system.note} if system.note else {},
        train=gold.name,
        sha256=file.sha256,
        address=file.address,
    )
    record.system_id = system_id(record)
    return System(system.name, system.name, gold, [Seed(predictions, gold, record)], system)


def _split_by_training(entries: Sequence[System]) -> list[str]:
    """Notices of the systems that have seeds both with and without their training data."""
    trained = {(entry.name, entry.gold.label) for entry in entries if entry.train}
    return [
        f"Only some runs of {entry.name} name their training data, so they form separate rows. If "
        "they are seeds of one system, add each of them with the same training data."
        for entry in entries
        if not entry.train and (entry.name, entry.gold.label) in trained
    ]


def _on_slice(entries: Sequence[System], shared_with: str | None, identical: bool) -> list[System]:
    """Rescore each entry on the documents shared with `shared_with`. Drop those that share none."""
    sliced, refusals = [], []
    for group in by_gold(entries):
        try:
            gold = resolve_gold(group[0].gold, "test", shared_with, identical)
        except InputError as error:
            refusals.append((group[0].gold, error))
        else:
            sliced += [entry.on(gold) for entry in group]
    if refusals and not sliced:
        _, first_error = refusals[0]
        raise first_error
    notify(*(f"{gold.label} is left out: {error}" for gold, error in refusals))
    return sliced
