"""What a user typed for a system: its name, its sources and their records.

Once `resolving.py` has chosen its gold, a request becomes a `System`.
"""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ..core.documents import Grid
from ..core.errors import InputError, listing, quote
from ..core.files import PathLike
from ..core.gold import Gold, InMemory
from ..data.catalog import is_named
from ..data.inspect_log import is_inspect_log
from ..data.predictions import predictions_at, run_folder_of, stored_predictions
from ..data.source import STANDARD_INPUT
from ..data.task import all_tasks
from .names import short_name
from .published import PublishedSystem, find_published, published_as, published_systems
from .system import Seed, System

if TYPE_CHECKING:
    from ..runs.record import RunRecord

_PART_OF_A_RUN = re.compile(r"attempt|limit\d+")

Source = PathLike | InMemory
# One source, or a list of them for its seeds.
Given = Source | Sequence[Source]


class Runs(list[str]):
    """The folders of one system's seeds. Unlike a plain list, it takes its name from them."""


class Request(NamedTuple):
    name: str
    # Whether the user gave it that name. Otherwise the name is its source, as typed.
    is_named: bool
    sources: Sequence[Source]
    records: Sequence["RunRecord | None"]
    notices: Sequence[str] = ()

    def with_seeds(self, indexes: Sequence[int]) -> "Request":
        sources, records = [self.sources[i] for i in indexes], [self.records[i] for i in indexes]
        return self._replace(sources=sources, records=records)

    def system_on(self, gold: Gold, notices: Sequence[str], allow_missing: bool) -> System:
        seeds, published, notices = [], None, [*self.notices, *notices]
        for source, record in zip(self.sources, self.records, strict=True):
            predictions, folder = source, None
            if published := published_by_name(source, gold):
                if published.quote_for(gold) and len(self.sources) == 1:
                    break
                made_for, predictions = published.predictions_for(gold)
                if made_for != gold.label:
                    notices.append(f"The predictions of {published.name} were made for {made_for}.")
            elif isinstance(source, str | os.PathLike):
                notices += _check_path(source, gold)
                predictions, folder = predictions_at(source), run_folder_of(source)
            seeds.append(Seed(predictions, gold, record, folder, allow_missing))
        name = published.name if published and not self.is_named else self.name
        has_a_name = self.is_named or published is not None
        label = name if has_a_name else self._default_label()
        if len(seeds) > 1:
            published = None
        elif record := self.records[0]:
            published = published_as(record.address and record.sha256, gold.task)
        return System(name, label, gold, seeds, published, notices, has_a_name)

    def _default_label(self) -> str:
        if record := self.records[0]:
            return short_name(record)
        return Path(self.name.removesuffix(".gz")).stem or self.name


class Scope(NamedTuple):
    """Which of a folder's runs are meant."""

    golds: Sequence[str]
    split: str | None
    # Whether the command takes one system, so that a run's folder means that run alone.
    is_single: bool


def requests_of(given: Any, name: str | None, number: int, scope: Scope) -> list[Request]:
    """One, except for a folder of runs: that has one for each system in the scope."""
    # A list holds seeds, unless it holds the grids of one set of predictions.
    is_list = isinstance(given, list | tuple) and given and not isinstance(given[0], Grid)
    sources = list(given) if is_list else [given]
    # A file's name may hold = and commas too.
    if isinstance(given, str) and not os.path.lexists(given):
        own_name, sources = _name_and_sources(given)
        name = name or (None if sources == [given] else own_name)
    if all(_is_folder_of_runs(source, scope) for source in sources):
        return _requests_in(list(map(os.fspath, sources)), name, scope)
    if isinstance(given, Runs):
        return [_request(",".join(given), is_named=False, sources=sources)]
    is_path = isinstance(given, str | os.PathLike)
    shown = name or (os.fspath(given) if is_path else f"system {number}")
    return [_request(str(shown), bool(name) or not is_path, sources)]


def has_record(source: PathLike) -> bool:
    return bool(run_folder_of(source)) or is_inspect_log(source)


def published_by_name(source: Source, gold: Gold) -> PublishedSystem | None:
    """A file or a run of that name comes first. Another folder, such as a clone, does not."""
    if not isinstance(source, str) or os.path.isfile(source) or run_folder_of(source):  # noqa: PTH113
        return None
    return find_published(source, gold.task)


def looks_like_a_system(word: str) -> bool:
    """As opposed to a data set's name or folder. Any file is taken for predictions."""
    if is_named(word):
        return False
    if any(find_published(word, task.name) for task in all_tasks()):
        return True
    if os.path.isdir(word):  # noqa: PTH112
        return bool(stored_predictions(Path(word))) or any(Path(word).rglob("run.json"))
    return os.path.lexists(word) or bool(set("=,") & set(word))


def _request(
    name: str, is_named: bool, sources: Sequence[Source], notices: Sequence[str] = ()
) -> Request:
    return Request(name, is_named, sources, list(map(_record_of, sources)), notices)


def _requests_in(folders: Sequence[str], name: str | None, scope: Scope) -> list[Request]:
    """If the folders hold several predictors or models, the name goes before each one's own."""
    from .store import systems_in

    systems, notices = systems_in(folders, scope.golds, scope.split)
    own_names = [short_name(runs[0].record) for runs in systems]
    requests = []
    for runs, own_name in zip(systems, own_names, strict=True):
        seeds = [str(run.folder) for run in runs]
        shown = f"{name}, {own_name}" if name and len(set(own_names)) > 1 else name
        requests.append(_request(shown or ",".join(seeds), bool(name), seeds, notices))
    return requests


def _is_folder_of_runs(source: Source, scope: Scope) -> bool:
    if not (isinstance(source, str | os.PathLike) and os.path.isdir(source)):  # noqa: PTH112
        return False
    folder = Path(source)
    if not (run_folder_of(folder) or stored_predictions(folder)):
        return any(folder.rglob("run.json"))
    # A sweep may have been written beside an earlier run, which has folders of its own too.
    inner = (path.parent.name for path in folder.glob("*/run.json"))
    return not scope.is_single and any(not _PART_OF_A_RUN.fullmatch(name) for name in inner)


def _name_and_sources(argument: str) -> tuple[str, list[str]]:
    """A name may hold = too, so split before the first file that exists; else at the first =."""
    splits = [(argument[:i], argument[i + 1 :]) for i, sign in enumerate(argument) if sign == "="]
    existing = [split for split in splits if os.path.lexists(split[1].partition(",")[0].strip())]
    name, listed = next(iter(existing + splits), (argument, argument))
    sources = [listed] if os.path.lexists(listed) else [each.strip() for each in listed.split(",")]
    if not all(sources) or not name:
        raise InputError(f"{quote(argument)} names no system. Write its seeds as NAME=A,B,C.")
    return name, sources


def _record_of(source: Source) -> "RunRecord | None":
    if not (isinstance(source, str | os.PathLike) and has_record(source)):
        return None
    from .store import record_of

    return record_of(Path(source))


def _check_path(source: PathLike, gold: Gold) -> list[str]:
    """Refuse a missing path that looks like a system's name. The reader reports any other."""
    if not isinstance(source, str) or source == STANDARD_INPUT or Path(source).stem != source:
        return []
    if system := find_published(source, gold.task):
        return [f"{source} is a path here, so it does not stand for the published {system.name}."]
    if os.path.lexists(source):
        return []
    for task in all_tasks():
        if system := find_published(source, task.name):
            splits = listing([*system.predictions, *system.quotes])
            raise InputError(f"{system.name} is known only on {splits}. Use that gold.")
    if known := [system.name for system in published_systems(gold.task)]:
        raise InputError(
            f"There is no file or published system {quote(source)}. Check the path, or choose "
            f"from {listing(known, 30)}."
        )
    return []
