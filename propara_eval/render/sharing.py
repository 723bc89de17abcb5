"""Keeping the author's folders out of what is made for sharing."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from .table import Cell, Group, Link, Table

# Where a path may start: not inside a word or a web address.
_START = r"(?<![^\s(='\":])(?!//)"
_PART = r"[^\s/\\]+"
# Its last two parts are kept, since they tell runs apart.
_ABSOLUTE = re.compile(rf"{_START}(?:[A-Z]:)?(?:[/\\]{_PART})*[/\\]({_PART}[/\\]{_PART})")


def without_paths(text: str) -> str:
    if os.sep not in text:
        return text
    for folder, stand_in in ((Path.cwd(), ""), (Path.home(), "~/")):
        if folder != folder.parent:
            text = re.sub(_START + re.escape(f"{folder}{os.sep}"), stand_in, text)
    for folder in _folders_with_spaces(text):
        text = text.replace(f"{folder}{os.sep}", f"…/{folder.name}/")
    return _ABSOLUTE.sub(r"…/\1", text)


def _folders_with_spaces(text: str) -> Iterator[Path]:
    """Only the disk can tell whether a space ends a path or belongs to it. Longest first."""
    for start in re.finditer(rf"{_START}(?:[A-Z]:)?[/\\]", text):
        for folder in Path(text[start.start() :]).parents:
            # Path.is_dir would raise on a sentence that is too long for a name.
            if " " in str(folder) and os.path.isdir(folder):  # noqa: PTH112
                yield folder


def for_sharing(table: Table) -> Table:
    def clean(cell: Cell) -> Cell:
        return without_paths(cell) if isinstance(cell, str) and not isinstance(cell, Link) else cell

    return replace(
        table,
        title=without_paths(table.title),
        section=without_paths(table.section),
        columns=list(map(without_paths, table.columns)),
        groups=[Group(*map(without_paths, group)) for group in table.groups],
        rows=[list(map(clean, row)) for row in table.rows],
        notes=list(map(without_paths, table.notes)),
        signatures=list(map(without_paths, table.signatures)),
        plot=[(without_paths(label), figure) for label, figure in table.plot],
    )
