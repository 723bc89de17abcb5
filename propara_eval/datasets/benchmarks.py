"""What a gold file cannot say of itself: its metrics, its prompts and its caveat.

A file that we write has a record of these beside it. Any other file gets those of the built-in
data set that most of its documents come from.
"""

import os
import zlib
from dataclasses import replace
from pathlib import Path

from ..documents import Document
from ..errors import InputError, unknown_name
from ..files import read_versioned, to_json
from ..gold import Gold
from ..tasks import find_task

FORMAT_VERSION = 1


def record_path(gold_file: Path) -> Path:
    """Its suffix is not .json, so that no loader of data sets takes it for data."""
    return gold_file.parent / f"{gold_file.stem}.benchmark"


def record_of(gold: Gold) -> str:
    record = {
        "format_version": FORMAT_VERSION,
        "task": gold.task,
        "metrics": gold.families,
        "prompts": gold.groups if gold.prompts else {},
        "caveat": gold.caveat,
    }
    return to_json(record)


def with_benchmark(gold: Gold, gold_file: Path) -> Gold:
    path = record_path(gold_file)
    if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises an error for a long name)
        return recognised(gold)
    record = read_versioned(path, FORMAT_VERSION, {"task": str, "metrics": list, "prompts": dict})
    if record["task"] != gold.task:
        raise InputError(
            f"{path} is for the {record['task']} task, and {gold_file.name} is for the "
            f"{gold.task} task. Delete it, or export the data again."
        )
    known = [family.name for family in find_task(gold.task).families]
    for family in record["metrics"]:
        if family not in known:
            raise unknown_name("family of metrics", str(family), known, f"Correct {path}.")
    return replace(
        gold,
        families=tuple(record["metrics"]),
        prompts={id: str(prompt) for id, prompt in record["prompts"].items()},
        caveat=str(record["caveat"]) if record.get("caveat") else gold.caveat,
    )


def recognised(gold: Gold) -> Gold:
    """Edits to labels, entities and wording do not hide where the documents come from."""
    own = list(map(fingerprint, gold.documents))
    for dataset in find_task(gold.task).datasets:
        if dataset.fingerprints:
            known = set(dataset.fingerprints.read_text(encoding="ascii").split())
            if 2 * sum(each in known for each in own) > len(own):
                return replace(gold, families=dataset.families, prompts=dataset.prompts)
    return gold


def fingerprint(document: Document) -> str:
    return f"{zlib.crc32(ascii((document.id, document.steps)).encode()):08x}"
