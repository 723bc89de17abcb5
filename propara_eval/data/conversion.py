"""Converting a file to another format without adding or silently dropping any label."""

from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any, NamedTuple

from ..core.errors import InputError
from ..core.files import PathLike, suffix_of
from ..core.gold import Gold
from .installed import find_task
from .predictions import read_predictions, refusing_other_documents, with_notices
from .table import unguarded, write_csv
from .task import Format, Task


class Converted(NamedTuple):
    text: str
    notices: list[str]


def format_for(task: Task, name: str | None, out: Path | None) -> Format:
    """The named one; by default JSON Lines if `out` says so, or else the one that runs write.

    If `out` ends in .csv, commas take the place of tabs.
    """
    suffix = suffix_of(out) if out else ""
    format = task.format_named(name) if name else task.prediction_format
    if not name and suffix in (".json", ".jsonl"):
        return next((each for each in task.formats if each.suffix == "jsonl"), format)
    if suffix != ".csv" or format.suffix == "csv":
        return format
    if format.suffix != "tsv":
        raise InputError(f"{out} would not be CSV: {format.name} is JSON Lines. Name it .jsonl.")

    def with_commas(grids: Sequence[Any]) -> str:
        rows = (line.split("\t") for line in format.write(grids).split("\n")[:-1])
        if format.holds_text:  # Such a table is for spreadsheets, so it is guarded already.
            rows = (list(map(unguarded, row)) for row in rows)
        return write_csv([cell.strip() for cell in row] for row in rows)

    return format._replace(write=with_commas, suffix="csv")


def convert(
    path: PathLike,
    to: str | None,
    gold: Gold | None = None,
    *,
    repair: bool = False,
    allow_missing: bool = False,
    out: Path | None = None,
) -> Converted:
    """Rewrite a file in the format `to`, or by default in the one that suits the path `out`.

    With `gold`, the result is checked for completeness and takes the gold's names and order.
    """
    sheet = read_predictions(path, gold, repair=repair)
    task = find_task(sheet.task)
    format = format_for(task, to, out)
    with refusing_other_documents(sheet, gold) if gold else nullcontext():
        if task.convert:
            grids = task.convert(sheet, format, gold, repair, allow_missing)
        elif gold:
            grids = with_notices(task.reader.match(sheet, gold, allow_missing), sheet, gold).grids
        else:
            grids = task.reader.as_gold(sheet).grids
    has_text = any(any(sentences) for sentences in sheet.sentences.values())
    if has_text and not format.holds_text:
        sheet.findings.notice(f"the {format.name} format has no place for the sentences")
    return Converted(format.write(grids), sheet.findings.notices)
