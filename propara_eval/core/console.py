"""Notices and progress bars. They go to standard error, which leaves standard output to results."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from .keywords import for_the_caller

if TYPE_CHECKING:
    from rich.progress import Progress

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_bars: list["Progress"] = []


def printable(text: str) -> str:
    """Escape control characters, so that text from a file cannot send commands to a terminal."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def notify(*notices: str) -> None:
    for notice in notices:
        print(printable(for_the_caller(notice)), file=sys.stderr)


@contextmanager
def progress_bar() -> Iterator["Progress"]:
    """A bar that shows only on a terminal, and leaves nothing behind."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    ) as bar:
        _bars.append(bar)
        try:
            yield bar
        finally:
            _bars.pop()


def report_progress(share: float | None, detail: str) -> None:
    """Set the innermost open bar to `share` (0 to 1), from code that has no reference to it."""
    if _bars:
        bar = _bars[-1]
        task = bar.tasks[-1]
        description = f"{task.description.partition(' | ')[0]} | {detail}"
        completed = None if share is None else share * (task.total or 0)
        bar.update(task.id, description=description, completed=completed)
