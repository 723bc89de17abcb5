"""A run's folder: the files in it, reading its record, and setting an earlier run aside."""

from contextlib import suppress
from itertools import count
from pathlib import Path

from ..core.console import notify
from ..core.errors import InputError
from ..core.files import parse_json, read_stored, read_versioned, to_json, write_atomically
from ..data.predictions import RUN_FORMAT_VERSION, stored_predictions
from .record import RECORD, RunRecord
from .upgrades import upgrade

PARTIAL_PREDICTIONS = "predictions.partial"
REPLACED = "replaced"
# A prompted run's replies, and the templates of its prompts.
REPLY_ARCHIVE = "replies{part}.jsonl.gz"
TEMPLATES = "templates.json"
# A rerun writes to this subfolder, and replaces the earlier result only when it has finished.
ATTEMPT = "attempt"


def read_record(path: Path) -> RunRecord:
    """Read a `run.json`, given it or its folder."""
    path = path / RECORD if path.is_dir() else path
    fix = "Restore it, or repeat the run"
    return upgrade(read_versioned(path, RUN_FORMAT_VERSION, RunRecord, fix))


def record_in(folder: Path) -> RunRecord | None:
    with suppress(InputError):
        return read_record(folder / RECORD)
    return None


def run_folders_in(folder: Path) -> list[Path]:
    """At any depth, but without a run's own attempts and the results that it has replaced."""
    return [
        run
        for run in (path.parent for path in sorted(folder.rglob(RECORD)))
        if run.parent.name != REPLACED
        if not (run.name == ATTEMPT and (run.parent / RECORD).exists())
    ]


def rename_model(folder: Path, name: str) -> None:
    """A name is no part of a run, so a new one must not make it run again."""
    stored = parse_json(read_stored(folder / RECORD))
    write_atomically(folder / RECORD, to_json(stored | {"model_name": name}))


def holds_a_result(folder: Path) -> bool:
    return stored_predictions(folder) is not None and (folder / RECORD).exists()


def reply_archives(folder: Path) -> list[Path]:
    return sorted(folder.glob(REPLY_ARCHIVE.format(part="*")))


def prompting_files(folder: Path) -> list[Path]:
    return [*reply_archives(folder), *folder.glob(TEMPLATES)]


def set_aside(folder: Path, *, with_replies: bool = True) -> None:
    """Move an earlier run's predictions and record out of the way, so that they are not lost."""
    names = [path.name for path in folder.glob(f"{PARTIAL_PREDICTIONS}.*")]
    if stored := stored_predictions(folder):
        plain = stored.name.removesuffix(".gz")
        names += [plain, f"{plain}.gz"]
    if with_replies:
        names += [path.name for path in prompting_files(folder)]
    if not names:
        return
    numbered = (folder / REPLACED / str(number) for number in count(1))
    target = next(path for path in numbered if not path.exists())
    target.mkdir(parents=True)
    for name in (RECORD, *names):
        with suppress(FileNotFoundError):
            (folder / name).rename(target / name)
    notify(f"The earlier run in {folder} is kept in {target}.")
