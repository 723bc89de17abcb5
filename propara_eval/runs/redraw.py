"""Drawing a run's generated data again, on a machine that lacks it."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..core.gold import SPLITS
from ..core.home import cache_folder
from ..data.gold_files import write_splits
from ..data.installed import find_task, installed_datasets
from .record import digest
from .settings import resolve_settings, settings_of


def redrawn(drawn_with: Mapping[str, Any], name: str) -> Path | None:
    """A folder of that name in the cache. None if that version of the generator is not here."""
    generators = (type(each.generator) for each in installed_datasets() if each.generator)
    kind = next((each for each in generators if each.identity() == drawn_with.get("by")), None)
    settings = drawn_with.get("settings")
    if not (kind and isinstance(settings, dict)) or name in ("", ".."):
        return None
    key = digest(json.dumps(drawn_with, sort_keys=True).encode())[:12]
    folder = cache_folder() / "generated" / key / name
    finished = folder / ".finished"
    if not finished.exists():
        generator = kind(**resolve_settings(settings_of(kind), settings))
        write_splits(map(generator.generate, SPLITS), folder, find_task(kind.task).gold_format)
        finished.touch()
    return folder
