"""What a user typed for a system, taken apart: its name, its sources and their records."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ..core.documents import Grid
from ..core.errors import InputError, quote
from ..core.files import PathLike
from ..core.gold import Gold, InMemory
from ..data.catalog import is_named
from ..data.inspect_log import is_inspect_log
from ..data.predictions import run_folder_of, stored_predictions
from ..data.task import all_tasks
from .published import PublishedSystem, find_published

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
        from .folders import systems_in

        systems, notices = systems_in(list(map(os.fspath, sources)), scope.golds, scope.split)
        seeds = ([str(run.folder) for run in runs] for runs in systems)
        return [_request(name or ",".join(own), bool(name), own, notices) for own in seeds]
    if isinstance(given, Runs):
        return [_request(",".join(given), False, sources)]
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
