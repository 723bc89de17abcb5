"""Runs as they are found on disk, and a folder of them as systems with their seeds."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import chain
from math import inf
from pathlib import Path
from typing import NamedTuple

from ..core.errors import InputError, counted, listing
from ..core.grouping import grouped
from ..data.catalog import canonical, dataset_names
from ..data.inspect_log import read_inspect_log
from ..data.predictions import predictions_at, run_folder_of
from ..runs.folder import read_record, run_folders_in
from ..runs.paths import find
from ..runs.record import ASKED, DEFAULT_WORDING, RECORD, RunRecord, system_id
from ..runs.upgrades import upgrade
from .key import key_of
from .wordings import wordings_of


class Run(NamedTuple):
    folder: Path
    record: RunRecord


class LeftOut(NamedTuple):
    folder: Path
    why: str
    # Whether something is wrong with the run, so that `leaderboard --check` fails.
    is_fault: bool = False


def find_runs(results: Path) -> tuple[list[Run], list[LeftOut]]:
    """The runs in a folder, and those whose records cannot be read."""
    if not results.is_dir():
        raise InputError(f"There is no folder {results}. Name your results folder with --results.")
    runs, unreadable = [], []
    for folder in run_folders_in(results):
        try:
            runs.append(Run(folder, _read(folder)))
        except InputError as error:
            unreadable.append(LeftOut(folder, str(error), is_fault=True))
    return runs, unreadable


def record_of(path: Path) -> RunRecord:
    """That of a run's folder, of the prediction file in one, or of an Inspect log."""
    folder = run_folder_of(path)
    return _checked(_read(folder), path) if folder else _from_inspect(path)


def why_it_has_no_scores(record: RunRecord) -> str | None:
    if not record.has_ended:
        return f"its status is {record.status}"
    return "its text has no labels" if record.predictor and record.scores is None else None


def _read(folder: Path) -> RunRecord:
    """With paths to its data that work from here."""
    record = read_record(folder).without_secrets()
    gold = canonical(find(record.gold, record, folder))
    train = record.train and find(record.train, record, folder)
    return replace(record, gold=gold, train=train, paths={})


def _checked(record: RunRecord, path: Path) -> RunRecord:
    """With a fault, if its predictions have been edited."""
    predictions = Path(predictions_at(path))
    if not record.sha256 or record.describes(predictions):
        return record
    fault = f"its predictions are not those that its {RECORD} describes"
    return replace(record, faults=[*record.faults, fault])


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
    runs: Iterable[Run], name_of: Callable[[Path], str] = str
) -> tuple[list[list[Run]], list[LeftOut]]:
    """For each system on each data set, the latest run of each seed; and the repeated runs."""
    systems: dict[object, dict[object, Run]] = {}
    repeats = []
    oldest_first = sorted(runs, key=lambda run: str(run.record.started))
    # Predictions from elsewhere name their training data, but lack its hash. They borrow one.
    hashes = {(r.system_id, r.train): r.train_hash for _, r in oldest_first if r.train_hash}
    for run in oldest_first:
        record = run.record
        train_hash = record.train_hash or hashes.get((record.system_id, record.train))
        data = (record.gold, record.split, record.train, train_hash)
        seeds = systems.setdefault((record.system_id, *data), {})
        if earlier := seeds.pop(record.seed, None):
            why = f"{name_of(run.folder)} is a later run of the same system and seed"
            repeats.append(LeftOut(earlier.folder, why))
        # Two seeds of a predictor may give equal predictions, but a file added twice is one seed.
        copies = [other for other in seeds.values() if other.record.sha256 == record.sha256]
        if copies and not record.is_a_real_seed:
            why = f"it holds the same predictions as {name_of(copies[0].folder)}"
            repeats.append(LeftOut(run.folder, f"{why}, so it does not count as another seed"))
        else:
            seeds[record.seed] = run
    by_seed = [[seeds[seed] for seed in sorted(seeds, key=str)] for seeds in systems.values()]
    return by_seed, repeats


def systems_in(
    folders: Sequence[str], golds: Sequence[str], split: str | None, *, pools: bool
) -> tuple[list[list[Run]], list[str]]:
    """The systems on these golds and this split, if any is named; and what is left out.

    `pools` is whether the wordings of a system count as one.
    """
    runs, left_out = [], []
    for folder in folders:
        found, unreadable = find_runs(Path(folder))
        runs += found
        left_out += unreadable
    named = set(map(canonical, golds))
    elsewhere, wanted = [], []
    for run in runs:
        record = run.record
        if (named and record.gold not in named) or (split and record.split != split):
            elsewhere.append(f"{record.gold} {record.split}")
        elif why := why_it_has_no_scores(record):
            left_out.append(LeftOut(run.folder, why))
        else:
            wanted.append(Run(run.folder, _checked(record, run.folder)))
    wanted, trials = without_trials(wanted)
    systems, repeats = as_seeds(wanted)
    if pools:
        systems, apart = _by_shared_wording(systems)
        systems, unpooled = _with_wordings_pooled(systems)
        systems, repeats = systems + apart, repeats + unpooled
    notices = [
        f"{each.folder} is left out: {each.why.rstrip('.')}."
        for each in left_out + trials + repeats
    ]
    if pools and apart:
        wordings = listing(sorted({str(seeds[0].record.wording) for seeds in apart}))
        notices.append(
            f"Not every system has the same templates for {wordings}, so those runs are in no mean."
        )
    if elsewhere:
        others = listing(sorted(set(elsewhere)))
        notices.append(f"Left out: {counted(len(elsewhere), 'run')} on {others}.")
    if not systems:
        fix = "Finish one with `propara-eval run`, or choose another --gold or --split."
        raise InputError(f"{listing(folders)} holds no run to score. {fix}", details=notices)
    return sorted(systems, key=_order), notices


def _by_shared_wording(systems: list[list[Run]]) -> tuple[list[list[Run]], list[list[Run]]]:
    """Those in a wording that all the prompted systems on their data have, and the others.

    Means over other wordings could reverse a ranking that holds under each shared one.
    """
    shared, apart = list[list[Run]](), list[list[Run]]()
    for on_one_gold in grouped(systems, lambda s: (s[0].record.gold, s[0].record.split)).values():
        # A model that was trained on a wording cannot be asked in the others.
        records = [seeds[0].record for seeds in on_one_gold]
        prompted = [each for each in records if each.wording and "checkpoint" not in each.settings]
        everyone = {each.without_wording().system_id for each in prompted}
        unshared = []
        for runs in grouped(prompted, lambda each: each.wording).values():
            # A folder of templates may have been edited between two runs.
            templates = {(each.listed_as, each.provenance["prompt_hash"]) for each in runs}
            is_edited = len(templates) > len({each.listed_as for each in runs})
            if is_edited or {each.without_wording().system_id for each in runs} != everyone:
                unshared += runs
        has_several = len({each.wording for each in prompted}) > 1
        for seeds in on_one_gold:
            (apart if has_several and seeds[0].record in unshared else shared).append(seeds)
    return shared, apart


def _with_wordings_pooled(systems: list[list[Run]]) -> tuple[list[list[Run]], list[LeftOut]]:
    """Each wording keeps the seeds that all of them have, so that all weigh the same."""
    groups: dict[object, list[list[Run]]] = {}
    for seeds in systems:
        record = seeds[0].record
        system = record.without_wording().system_id if record.wording else record.system_id
        key = system, record.gold, record.split, record.train, record.train_hash
        groups.setdefault(key, []).append(seeds)
    pooled, left_out = [], []
    for group in groups.values():
        group.sort(key=_default_wording_first)
        common = set.intersection(*({run.record.seed for run in seeds} for seeds in group))
        if not wordings_of([r.record for seeds in group for r in seeds if r.record.seed in common]):
            pooled += group
            continue
        kept: dict[object, Run] = {}
        for run in chain(*group):
            # The same prompts under another name would make the score look steadier than it is.
            same = kept.get(prompts := (run.record.usage.get(ASKED, run.folder), run.record.seed))
            if same:
                why = f"its wording gives the same prompts as that of {same.folder}"
                left_out.append(LeftOut(run.folder, why))
            elif run.record.seed not in common:
                left_out.append(LeftOut(run.folder, "another wording lacks its seed"))
            else:
                kept[prompts] = run
        pooled.append(list(kept.values()))
    return pooled, left_out


def _default_wording_first(seeds: Sequence[Run]) -> tuple[bool, str]:
    wording = seeds[0].record.wording
    return wording != DEFAULT_WORDING, str(wording)


def without_trials(runs: Sequence[Run]) -> tuple[list[Run], list[LeftOut]]:
    """All systems are scored on the same documents, so a short trial would cut the others short."""
    longest: dict[tuple[str, str], float] = {}
    for _, record in runs:
        data = record.gold, record.split
        longest[data] = max(longest.get(data, 0), record.limit or inf)
    kept, trials = [], []
    for run in runs:
        record = run.record
        if record.limit and record.limit < longest[record.gold, record.split]:
            why = f"it is limited to {counted(record.limit, 'document')}"
            trials.append(LeftOut(run.folder, why))
        else:
            kept.append(run)
    return kept, trials


def _order(seeds: Sequence[Run]) -> tuple[object, ...]:
    """By model and predictor; then by data set, in the order of `data list`."""
    record, names = seeds[0].record, dataset_names()
    sources = (record.train or "", record.gold)
    data = [(names.index(each) if each in names else len(names), each) for each in sources]
    model = str(record.provenance.get("model") or "")
    return model, key_of(record).full.name.casefold(), record.name, data, record.split
