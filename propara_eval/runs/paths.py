"""The paths in a run's record: spelt in one way, never absolute, and found again from anywhere."""

import os
import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..core.files import with_texts
from ..core.paths import ALIAS, aliased, shareable, without_aliases, without_paths
from ..data.catalog import is_named
from .record import RunRecord
from .redraw import redrawn

# The built-in predictors' settings that name a file or a folder.
_FILE_SETTINGS = ("cache", "prices", "checkpoint", "prompts", "adapter")
# These may be a path on a server, which does not exist here.
_MODEL_SETTINGS = ("model", "served_as")
_ABSOLUTE_PATH = re.compile(r"(?<![\w/:.~-])(?:/[\w.@+~-]+){2,}")


def with_shareable_paths(record: RunRecord, file_settings: Collection[str] = ()) -> RunRecord:
    """Until the result is saved, its `paths` say where the files really are."""
    paths: dict[str, str] = {}

    def shown(path: str) -> str:
        spelling = _unlike_a_name(shareable(path))
        if not ALIAS.match(path):
            paths[spelling] = os.path.abspath(path)  # noqa: PTH100 (`resolve` would follow links)
        return spelling

    def shown_in_text(found: re.Match[str]) -> str:
        if not os.path.lexists(found[0]):
            return found[0]
        paths[aliased(Path(found[0]))] = found[0]
        return aliased(Path(found[0]))

    name, settings = record.name, dict(record.settings)
    for key, value in record.settings.items():
        if isinstance(value, str) and value:
            is_path = key in (*_FILE_SETTINGS, *file_settings)
            is_path |= key in _MODEL_SETTINGS and Path(value).is_absolute()
            settings[key] = shown(value) if is_path else _ABSOLUTE_PATH.sub(shown_in_text, value)
            name = name.replace(f"{key}={value}", f"{key}={settings[key]}")
    provenance = dict(record.provenance)
    for key in _MODEL_SETTINGS:
        if typed := record.settings.get(key):
            name = name.replace(f"({typed}", f"({settings[key]}")
            if str(provenance.get("model")).startswith(str(typed)):
                provenance["model"] = provenance["model"].replace(typed, settings[key], 1)
    gold, *trains = (source if is_named(source) else shown(source) for source in record.sources)
    return replace(
        record,
        name=without_paths(name),
        settings=settings,
        provenance=with_texts(without_paths, provenance),
        gold=gold,
        train=next(iter(trains), None),
        paths=paths,
    )


def find(source: str, record: RunRecord, folder: Path) -> str:
    """Turn a name or path in the record of the run in `folder` into one that works from here."""
    if source not in record.paths and (is_named(source) or os.path.lexists(source)):
        return source
    folder = folder.resolve()
    candidates = [folder / without_aliases(record.paths[source])] if source in record.paths else []
    candidates.append(Path(without_aliases(source)))
    # Another machine knows no alias, so there the last part of the path must do.
    relative = Path(source).name if ALIAS.match(source) else source
    # It may also be relative to any folder above the run, if the run was started there.
    candidates += [Path(relative), *(parent / relative for parent in folder.parents)]
    found = next((os.path.relpath(path) for path in candidates if os.path.exists(path)), None)  # noqa: PTH110
    drawn_with = dict(zip(record.sources, record.drawn_with, strict=False)).get(source)
    if found is None and drawn_with and (copy := redrawn(drawn_with, Path(source).name)):
        found = os.path.relpath(copy)
    return source if found is None else _unlike_a_name(found)


def settings_from_here(record: RunRecord, folder: Path) -> dict[str, Any]:
    """Its settings, with paths that work from here as far as they can be found."""
    settings: dict[str, Any] = with_texts(without_aliases, record.settings)
    for key, value in record.settings.items():
        if not isinstance(value, str):
            continue
        if key in _MODEL_SETTINGS:
            # A server knows its model by the whole path, which need not exist here.
            if value in record.paths and not ALIAS.match(
                way := without_aliases(record.paths[value])
            ):
                settings[key] = os.path.abspath(folder / way)  # noqa: PTH100
        elif key in _FILE_SETTINGS or (value in record.paths and value not in record.sources):
            settings[key] = find(value, record, folder)
    return settings


def _unlike_a_name(path: str) -> str:
    return f"./{path}" if is_named(path) else path
