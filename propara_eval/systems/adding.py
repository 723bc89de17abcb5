"""Entering predictions made elsewhere in a results folder, with all that is known of them."""

import gzip
import math
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

from ..core.console import notify
from ..core.download import sha256_of
from ..core.errors import InputError
from ..core.files import locked, write_atomically
from ..data.added import added_names
from ..data.catalog import load_gold
from ..data.installed import DEFAULT_GOLD, find_task, installed_datasets
from ..runs.folder import TEMPLATES, prompting_files, set_aside
from ..runs.overlap import overlap_with
from ..runs.paths import with_shareable_paths
from ..runs.record import RunRecord, digest, folder_name, system_id
from ..scoring.scores import Scores
from .folders import Run
from .system import Seed, System

_GZIP_FROM_BYTES = 200_000


class Stated(NamedTuple):
    """What the user says of the predictions. The rest comes from their own record, if any."""

    name: str | None = None
    gold: str | None = None
    split: str | None = None
    train: str | None = None
    seed: int | None = None
    cost: float | None = None
    note: str | None = None
    address: str | None = None


def add_system(system: System, results: Path, stated: Stated) -> list[Run]:
    """Store each of its seeds as a run."""
    if stated.cost is not None and not math.isfinite(stated.cost):
        raise InputError("The cost is not a number. Give it in US dollars.")
    stated_by_seed = [stated]
    if len(system.seeds) > 1:
        if stated.seed is not None or stated.address:
            raise InputError("--seed and --address are for one file. Add the seeds one by one.")
        stated_by_seed = [stated._replace(seed=int(number)) for number in system.seed_numbers]
    records = [_record(system, *pair) for pair in zip(system.seeds, stated_by_seed, strict=True)]
    return [_store(*pair, results) for pair in zip(system.seeds, records, strict=True)]


def _record(system: System, seed: Seed, stated: Stated) -> RunRecord:
    known = seed.record or RunRecord("", "finished", DEFAULT_GOLD, "test", "", origin="added")
    # A seed without a record is for the same data as those with one.
    record_with_gold = next(iter(system.records), known)
    gold, split = stated.gold or record_with_gold.gold, stated.split or record_with_gold.split
    whole = load_gold(gold, split)
    limit = None if len(system.gold.grids) == len(whole.grids) else len(system.gold.grids)
    is_elsewhere = seed.record and (known.gold_hash, known.split) != (whole.data_hash, split)
    made_for = f"run on {known.gold} {known.split}" if is_elsewhere else None
    notes = "; ".join(filter(None, [stated.note, made_for, known.provenance.get("note")]))
    record = replace(
        known,
        status="limited" if limit else "finished",
        gold=gold,
        split=split,
        gold_hash=whole.data_hash,
        limit=limit,
        address=stated.address or _address_of(system, seed),
        seed=known.seed if stated.seed is None else stated.seed,
        provenance=known.provenance | ({"note": notes} if notes else {}),
        usage=known.usage | ({} if stated.cost is None else {"cost": stated.cost}),
        scores=seed.scores.to_dict(),
    )
    if stated.train and stated.train != known.train:
        found = (known.overlap, overlap_with(stated.train, system.gold))
        overlap = max((each for each in found if each is not None), default=None)
        record = replace(record, train=stated.train, train_hash=None, overlap=overlap)
    if record.seed != known.seed:
        record = replace(record, code_hash=None, origin=_origin_of(record))
    # It must not pass for a run on this data, or take the folder of one.
    name = f"{known.name}, {made_for}" if made_for else known.name
    if system.key.has_chosen_label:
        name = system.given_as
    return _renamed(record, (stated.name or "").strip() or name)


def _origin_of(record: RunRecord) -> Literal["added", "published"]:
    return "published" if record.address else "added"


def _renamed(record: RunRecord, name: str) -> RunRecord:
    """The record under this name, with the `system_id` that goes with it.

    A renamed run is identified by its new name alone. An Inspect log is identified by its name and
    its settings.
    """
    if not name:
        raise InputError("The system has no name. Give one with --name.")
    if name == record.name and (record.origin == "published" or not record.address):
        return record
    was_run = record.predictor is not None
    record = replace(record, name=name, predictor=None, listed_as=None, origin=_origin_of(record))
    name_only = replace(record, settings={}, provenance={}, usage={}, predictor_version="1")
    return replace(record, system_id=system_id(name_only if was_run else record))


def _address_of(system: System, seed: Seed) -> str | None:
    """Other people's predictions are not copied."""
    if seed.record:
        return seed.record.address
    if not system.published:
        return None
    files, sha256 = system.published.predictions.values(), sha256_of(Path(str(seed.predictions)))
    return next((file.address for file in files if file.sha256 == sha256), None)


def _store(seed: Seed, record: RunRecord, results: Path) -> Run:
    is_stored = not record.address
    data = _as_text(seed.scores).encode() if is_stored else Path(str(seed.predictions)).read_bytes()
    record = with_shareable_paths(replace(record, sha256=digest(data)))
    folder = results / folder_name(record)
    if not is_stored:
        record.predictions_in(folder)  # The address must lead to this very file.
    with locked(folder):
        # They are read first, since a run may be added to the folder that it is in.
        kept = {path.name: path.read_bytes() for path in _files_to_publish(seed, record)}
        set_aside(folder)
        for file_name, content in kept.items():
            write_atomically(folder / file_name, content)
        name = find_task(seed.gold.task).predictions_file
        if is_stored and len(data) < _GZIP_FROM_BYTES:
            write_atomically(folder / name, data)
        elif is_stored:
            write_atomically(folder / f"{name}.gz", gzip.compress(data, mtime=0))
        record.save(folder)
    return Run(folder, record)


def _files_to_publish(seed: Seed, record: RunRecord) -> list[Path]:
    """A model may quote the documents and the examples, so replies on private data stay behind."""
    if not (seed.folder and seed.record and record.predictor):
        return []
    files = prompting_files(seed.folder)
    public = {dataset.name for dataset in installed_datasets()} - set(added_names())
    private = [source for source in seed.record.sources if source not in public]
    if private and (templates := [path for path in files if path.name == TEMPLATES]) != files:
        notify(f"The replies stay in {seed.folder}, since they may quote your own {private[0]}.")
        return templates
    return files


def _as_text(scores: Scores) -> str:
    task, predictions = find_task(scores.gold.task), scores.predictions
    # Only their own format can hold predictions that list other entities than the gold does.
    keeps_format = not predictions.has_gold_entities
    format = task.format_named(predictions.format) if keeps_format else task.prediction_format
    return format.write(predictions.grids)
