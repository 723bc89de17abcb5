"""Runs that differ only in the wording of their prompts, which count as one system."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..runs.record import RunRecord


def wordings_of(records: Sequence["RunRecord | None"]) -> list[str]:
    """The name of each one's wording, if they are one system in several with the same seeds."""
    prompted = [record for record in records if record and record.wording]
    seeds: dict[str, list[object]] = {}
    for record in prompted:
        seeds.setdefault(str(record.wording), []).append(record.seed)
    if len(seeds) < 2 or len(prompted) < len(records):
        return []
    is_one_system = len({(each.without_wording().system_id, each.train) for each in prompted}) == 1
    first, *others = seeds.values()
    if not is_one_system or any(other != first for other in others):
        return []
    # A folder is called by its last name, unless two end alike.
    names = {wording: Path(wording).name for wording in seeds}
    is_clear = len(set(names.values())) == len(names)
    return [names[each.wording] if is_clear else each.wording for each in prompted if each.wording]
