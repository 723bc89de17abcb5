"""What a user typed for a system: its name, and its predictions with their records.

Once the loader has chosen its gold, a request becomes a `System`.
"""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ..core.documents import Grid
from ..core.errors import InputError, listing, quote
from ..core.files import PathLike
from ..core.gold import Gold, InMemory
from ..core.home import REPLIES
from ..data.catalog import is_named
from ..data.inspect_log import is_inspect_log
from ..data.installed import task_names
from ..data.predictions import run_folder_of, stored_predictions
from ..data.source import STANDARD_INPUT
from .key import Label, key_of
from .published import PublishedSystem, find_published, published_systems

if TYPE_CHECKING:
    from ..runs.record import RunRecord
    from .folders import Run

# The folders that a run may have inside its own.
_PART_OF_A_RUN = re.compile(r"attempt|limit\d+")
_LONGEST_LOGGED_LINE = 10_000_000

# A path, a published name, or predictions in memory; or a list of these, for a system's seeds.
Given = PathLike | InMemory | Sequence[PathLike | InMemory]


class GivenSeed(NamedTuple):
    """One seed's predictions, as they were given."""

    predictions: PathLike | InMemory | PublishedSystem
    record: "RunRecord | None" = None

    def hidden_system(self, gold: Gold) -> str | None:
        """The published system that its name would stand for, if it were not a path here."""
        if not isinstance(self.predictions, str) or published_by_name(self.predictions, gold):
            return None
        system = find_published(self.predictions, gold.task) if _is_bare(self.predictions) else None
        return system.name if system else None


class Request(NamedTuple):
    # What the user called it; or else its paths, as typed.
    name: str
    given_seeds: Sequence[GivenSeed]
    # Only if the user gave it a name.
    chosen_label: Label | None = None
    notices: Sequence[str] = ()

    @classmethod
    def of_runs(cls, runs: Sequence["Run"]) -> "Request":
        """They are the seeds of one system."""
        given_seeds = [GivenSeed(str(run.folder), run.record) for run in runs]
        return cls(",".join(str(run.folder) for run in runs), given_seeds)

    @property
    def records(self) -> list["RunRecord"]:
        return [seed.record for seed in self.given_seeds if seed.record]


class Scope(NamedTuple):
    """Which of a folder's runs are meant."""

    golds: Sequence[str] = ()
    split: str | None = None
    # Whether the command takes one system, so that a run's folder means that run alone.
    is_single: bool = False


def requests_of(systems: Iterable[Given] | Mapping[str, Given], scope: Scope) -> list[Request]:
    """One for each of the systems. A folder of runs gives one for each system in it."""
    named = systems.items() if isinstance(systems, Mapping) else ((None, each) for each in systems)
    requests = []
    for number, (name, given) in enumerate(named, 1):
        if _is_a_store(given):  # `runs/*` also matches the reply store, which is no system.
            continue
        typed_name, seeds = _name_and_seeds(given)
        name = name or typed_name
        if all(_is_folder_of_runs(seed, scope) for seed in seeds):
            requests += _requests_in(list(map(os.fspath, seeds)), name, scope)
            continue
        given_seeds = list(map(_given_seed, seeds))
        typed = os.fspath(given) if isinstance(given, str | os.PathLike) else None
        # Seeds that are runs of one system take its label. Any other list is shown as typed.
        ids = {seed.record and seed.record.system_id for seed in given_seeds}
        has_default_label = len(given_seeds) == 1 or (len(ids) == 1 and None not in ids)
        if typed and has_default_label and not name:
            requests.append(Request(typed, given_seeds))
        else:
            name = str(name or typed or f"system {number}")
            requests.append(Request(name, given_seeds, Label(name)))
    return requests


def has_record(path: PathLike) -> bool:
    return bool(run_folder_of(path)) or is_inspect_log(path) or _is_a_harness_log(path)


def published_by_name(given: object, gold: Gold) -> PublishedSystem | None:
    """A file or a run of that name comes first. Another folder, such as a clone, does not."""
    if isinstance(given, PublishedSystem):
        return given
    if not isinstance(given, str) or os.path.isfile(given) or run_folder_of(given):  # noqa: PTH113
        return None
    return find_published(given, gold.task)


def looks_like_a_system(word: str) -> bool:
    """As opposed to a data set's name or folder. Any file is taken for predictions."""
    if is_named(word):
        return False
    if any(find_published(word, task) for task in task_names()):
        return True
    if os.path.isdir(word):  # noqa: PTH112
        return bool(stored_predictions(Path(word))) or any(Path(word).rglob("run.json"))
    return os.path.lexists(word) or "=" in word or "," in word


def check_path(path: PathLike, gold: Gold) -> None:
    """Refuse a missing path that looks like a system's name. The reader reports any other."""
    if not isinstance(path, str) or not _is_bare(path) or os.path.lexists(path):
        return
    for task in task_names():
        if system := find_published(path, task):
            splits = listing([*system.predictions, *system.quotes])
            raise InputError(f"{system.name} is known only on {splits}. Use that gold.")
    if known := [system.name for system in published_systems(gold.task)]:
        raise InputError(
            f"There is no file or published system {quote(path)}. Check the path, or choose "
            f"from {listing(known, 30)}."
        )


def _is_bare(path: str) -> bool:
    """Whether it is one word, with no folder or suffix."""
    return path != STANDARD_INPUT and Path(path).stem == path


def _name_and_seeds(given: Any) -> tuple[str | None, list[Any]]:
    if isinstance(given, list | tuple):
        holds_seeds = bool(given) and not isinstance(given[0], Grid)
        return None, list(given) if holds_seeds else [given]
    # A file's name may hold = and commas too.
    if not isinstance(given, str) or os.path.lexists(given):
        return None, [given]
    name, listed = _split_at_name(given)
    seeds = [listed] if os.path.lexists(listed) else [each.strip() for each in listed.split(",")]
    if name == "" or not all(seeds):
        raise InputError(f"{quote(given)} names no system. Write its seeds as NAME=A,B,C.")
    return name, seeds


def _split_at_name(argument: str) -> tuple[str | None, str]:
    """From NAME=A,B,C: the name, if it has one, and the rest."""
    splits = [(argument[:i], argument[i + 1 :]) for i, sign in enumerate(argument) if sign == "="]
    # A name may hold = too, so prefer a split that a real file follows.
    for name, listed in splits:
        if os.path.lexists(listed.partition(",")[0].strip()):
            return name, listed
    return splits[0] if splits else (None, argument)


def _requests_in(folders: Sequence[str], name: str | None, scope: Scope) -> list[Request]:
    """If the folders hold several predictors or models, the name goes before each one's label."""
    from .folders import systems_in  # It is slow to import, and files do not need it.

    systems, notices = systems_in(folders, scope.golds, scope.split, pools=not scope.is_single)
    default_labels = [str(key_of(runs[0].record).short) for runs in systems]
    requests = []
    for runs, default_label in zip(systems, default_labels, strict=True):
        request = Request.of_runs(runs)._replace(notices=notices)
        if name:
            label = Label(name).plus(default_label) if len(set(default_labels)) > 1 else Label(name)
            request = request._replace(name=str(label), chosen_label=label)
        requests.append(request)
    return requests


def _is_folder_of_runs(given: object, scope: Scope) -> bool:
    if not (isinstance(given, str | os.PathLike) and os.path.isdir(given)):  # noqa: PTH112
        return False
    folder = Path(given)
    is_a_run = run_folder_of(folder) or stored_predictions(folder)
    if not is_a_run:
        return any(folder.rglob("run.json"))
    # A sweep may have been written into the folder of an earlier run.
    inner = (path.parent.name for path in folder.glob("*/run.json"))
    return not scope.is_single and any(not _PART_OF_A_RUN.fullmatch(name) for name in inner)


def _is_a_store(given: object) -> bool:
    """Whether it is an experiment's store of replies, which lies beside the runs."""
    if not (isinstance(given, str | Path) and Path(given).name.startswith(REPLIES)):
        return False
    return any(Path(given).parent.glob("*/run.json"))


def _given_seed(given: Any) -> GivenSeed:
    # The modules that read records are slow to import, and plain files do not need them.
    if not isinstance(given, str | os.PathLike):
        return GivenSeed(given)
    if _is_a_harness_log(given):
        from ..runs.harness import read_samples

        return GivenSeed(*read_samples(Path(given)))
    if has_record(given):
        from .folders import record_of

        return GivenSeed(given, record_of(Path(given)))
    return GivenSeed(given)


def _is_a_harness_log(path: PathLike) -> bool:
    """Whether lm-evaluation-harness wrote it, with --log_samples."""
    if not (os.fspath(path).lower().endswith(".jsonl") and os.path.isfile(path)):  # noqa: PTH113
        return False
    with suppress(OSError), Path(path).open("rb") as file:
        return b'"filtered_resps"' in file.readline(_LONGEST_LOGGED_LINE)
    return False
