"""From runs to leaderboard entries: one per system and data set, with its seeds, recomputed."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..core.console import notify
from ..core.errors import InputError, unknown_name
from ..core.gold import CROSS_VALIDATION, Gold
from ..data.catalog import canonical, dataset_names, is_named, load_gold, open_dataset
from ..runs.overlap import overlap_with
from ..runs.record import folder_name
from ..runs.secrets import HIDDEN
from ..scoring.scores import resolve_gold
from .field import Field, data_sets_of, every_published
from .folders import as_seeds
from .names import facts_of, listed_name, short_name, told_apart
from .published import published_as
from .store import Run, differences, find_runs
from .system import Seed, System, benchmark_of, by_gold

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


def load_results(
    folder: Path,
    golds: Sequence[str] = (),
    systems: Sequence[str] = (),
    shared_with: str | None = None,
    identical: bool = False,
) -> Results:
    """Recompute the folder's finished runs, and the published systems on the same data sets."""
    runs, unreadable = find_runs(folder) if folder.exists() or folder != RESULTS else ([], {})
    _require_known(
        "data set",
        map(canonical, golds),
        [*dataset_names(), *data_sets_of(every_published()), *(run.record.gold for run in runs)],
    )
    published = [s for s in every_published() if not systems or any(map(s.is_called, systems))]
    known = [name for run in runs for name in _names_of(run)]
    known += [name for s in every_published() for name in (s.name, s.short_name) if name]
    _require_known("system", systems, known)
    wanted = {canonical(gold).casefold() for gold in golds}
    runs = [run for run in runs if not golds or run.record.gold.casefold() in wanted]
    chosen = {name.casefold() for name in systems}
    runs = [
        r for r in runs if not systems or not chosen.isdisjoint(map(str.casefold, _names_of(r)))
    ]
    ranking = _Ranking(folder)
    for damaged, why in unreadable.items():
        ranking.leave_out(damaged, why, is_fault=True)
    for run in runs:
        ranking.add(run)
    results, own, others = ranking.results, ranking.entries(), Field(ranking.golds)
    # Without a choice or a run to go by, it shows every benchmark.
    results.data_sets = wanted or {run.record.gold for run in runs} or {*data_sets_of(published)}
    results.entries = list(_named([*own, *others.entries(published, results.data_sets, own)]))
    results.not_recomputed = [row for row, _ in others.missing]
    results.unranked += others.missing
    results.faults += others.notices
    results.notices += _split_by_training(results.entries)
    if shared_with is not None or identical:
        results.entries = _on_slice(results.entries, shared_with, identical)
    order = {name: index for index, name in enumerate(dataset_names())}
    # Sort by table (test splits first), then by row within a table.
    results.entries.sort(
        key=lambda e: (
            (e.gold.split != "test", e.gold.task, order.get(e.gold.name, len(order)), e.gold.label),
            (e.name, order.get(e.train, -1), e.train),
        )
    )
    results.unranked.sort()
    return results


class _Ranking:
    """Scores runs again and groups them by system, or says why they are left out."""

    def __init__(self, folder: Path) -> None:
        self._folder, self.results = folder, Results()
        self._runs: list[Run] = []
        self._seeds: dict[Path, Seed] = {}
        # Labels to show in place of folder names that may contain a secret, such as an API key.
        self._safe_labels: dict[Path, str] = {}
        self.golds: dict[tuple[str, str], Gold] = {}
        self._overlaps: dict[object, int | None] = {}

    def leave_out(self, run: Path, why: str, *, is_fault: bool = False) -> None:
        # Drop the folder from the message, so that tables do not depend on where results are kept.
        why = why.replace(f"{run}{os.sep}", "").rstrip(".")
        self.results.unranked.append((self._label(run), why))
        if is_fault:
            self.results.faults.append(f"{self._label(run)}: {why}")

    def add(self, run: Run) -> None:
        record = run.record
        if HIDDEN.search(record.name):
            self._safe_labels[run.folder] = folder_name(record)
        if why := _why_never_ranked(run):
            self.leave_out(run.folder, why)
            return
        if why := _load_gold_or_say_why_not(run, self.golds):
            self.leave_out(run.folder, why, is_fault=True)
            return
        gold = self.golds[record.gold, record.split]
        if record.train:
            self._complete_training_details(run, record.train, gold)
        if why := "; ".join(record.warnings):
            self.leave_out(run.folder, why)
            return
        try:
            seed = Seed(record.predictions_in(run.folder), gold, record, run.folder)
            scores = seed.scores
        except InputError as error:
            if record.address:
                raise  # A failed download must not silently drop a row.
            self.leave_out(run.folder, error.summary, is_fault=True)
            return
        label = self._label(run.folder)
        self.results.faults += [
            f"{label}: {d}" for d in differences(record.scores, scores.to_dict())
        ]
        if not record.address:  # The user cannot fix a published file, so skip its notices.
            self.results.notices += [n for n in scores.notices if n not in gold.notices]
        self._runs.append(run)
        self._seeds[run.folder] = seed

    def _complete_training_details(self, run: Run, source: str, gold: Gold) -> None:
        """Compute the train/test overlap if the record lacks it, and normalise a relative path."""
        record = run.record
        if record.overlap is None:
            key = (source, record.train_hash, id(gold))
            if key not in self._overlaps:
                self._overlaps[key] = overlap_with(source, gold, record.train_hash)
            record.overlap = self._overlaps[key]
        if not (is_named(source) or Path(source).is_absolute()) and os.path.lexists(source):
            record.train = os.path.relpath(source, self._folder.resolve().parent)

    def entries(self) -> list[System]:
        systems = as_seeds(self._runs, self.leave_out, self._label)
        return [_entry([self._seeds[run.folder] for run in runs]) for runs in systems]

    def _label(self, run: Path) -> str:
        return self._safe_labels.get(run) or run.relative_to(self._folder).as_posix()


def _names_of(run: Run) -> list[str]:
    return [run.record.name, listed_name(run.record), short_name(run.record)]


def _require_known(kind: str, names: Iterable[str], known: Sequence[str]) -> None:
    for name in names:
        if name.casefold() not in map(str.casefold, known):
            raise unknown_name(kind, name, dict.fromkeys(known))


def _why_never_ranked(run: Run) -> str | None:
    record = run.record
    if record.status != "finished":
        return f"its status is {record.status}"
    if record.predictor and record.scores is None:
        return "its text has no labels"
    if is_named(record.gold) and open_dataset(record.gold).is_sample:
        return "sample data is never ranked"
    return None


def _load_gold_or_say_why_not(run: Run, loaded: dict[tuple[str, str], Gold]) -> str | None:
    """Add the run's gold to `loaded`. Return a reason if the gold is missing or has changed."""
    record = run.record
    if (record.gold, record.split) not in loaded:
        try:
            loaded[record.gold, record.split] = load_gold(record.gold, record.split)
        except InputError:
            if is_named(record.gold) and open_dataset(record.gold).downloads:
                raise  # A failed download must not silently drop a row.
            return f"the data set {record.gold} is not available here"
    is_same = loaded[record.gold, record.split].data_hash == record.gold_hash
    return None if is_same else f"the data set {record.gold} has changed since the run"


def _split_by_training(entries: Sequence[System]) -> list[str]:
    """Notices of the systems that have seeds both with and without their training data."""
    trained = {(entry.name, entry.gold.label) for entry in entries if entry.train}
    return [
        f"Only some runs of {entry.name} name their training data, so they form separate rows. If "
        "they are seeds of one system, add each of them with the same training data."
        for entry in entries
        if not entry.train and (entry.name, entry.gold.label) in trained
    ]


def _entry(seeds: Sequence[Seed]) -> System:
    record, gold = seeds[0].record, seeds[0].gold
    assert record is not None
    published = published_as(record.address and record.sha256, gold.task)
    return System(listed_name(record), short_name(record), gold, seeds, published)


def _named(entries: Sequence[System]) -> Iterator[System]:
    """A system has one name in all the tables that it may share with another."""
    benchmarks = defaultdict(list)
    for entry in entries:
        benchmarks[benchmark_of(entry.gold)].append(entry)
    for group in benchmarks.values():
        records = [entry.records[0] for entry in group]
        # One system has two rows in a table if its training data changed between its runs.
        versions = Counter((e.records[0].system_id, id(e.gold), e.train) for e in group)
        facts = [dict(each) for each in facts_of(records)]
        for entry, record, each in zip(group, records, facts, strict=True):
            if versions[record.system_id, id(entry.gold), entry.train] > 1:
                each["train_hash"] = f"train_hash={record.train_hash}"
        namesakes = Counter(listed for listed, _ in {(e.name, e.records[0].name) for e in group})
        spelt_out = [e.records[0].name if namesakes[e.name] > 1 else e.name for e in group]
        names, labels = told_apart(spelt_out, facts), told_apart([e.label for e in group], facts)
        for entry, name, label in zip(group, names, labels, strict=True):
            yield replace(entry, name=name, label=label, row_name=name)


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
