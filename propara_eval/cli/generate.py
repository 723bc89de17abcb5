"""`data generate`."""

from pathlib import Path
from typing import Annotated

import typer

from ..core.console import notify, printable
from ..core.errors import InputError

# It keeps a split's file under the limit on what is read.
_MOST_ANSWERS = 5_000_000

generate = typer.Typer(no_args_is_help=True, help="Write a fresh data set from a seed.")


@generate.command()
def boxes(
    out: Annotated[Path, typer.Option("--out", "-o", help="The folder, to use as --gold.")],
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same bytes.")] = 0,
    documents: Annotated[int, typer.Option(min=1, help="Scenarios in each split.")] = 100,
    operations: Annotated[int, typer.Option(min=1, max=999, help="In each scenario.")] = 12,
    boxes: Annotated[int, typer.Option(min=2, max=30, help="In each scenario.")] = 7,
    move_contents: Annotated[
        bool, typer.Option("--move-contents", help="Name no object where a move empties a box.")
    ] = False,
    replace: Annotated[bool, typer.Option("--replace", help="Overwrite files there.")] = False,
) -> None:
    """Write train, dev and test scenarios of the boxes task."""
    from ..core.gold import SPLITS
    from ..data.gold_files import write_splits
    from ..tasks.boxes.generator import CAVEAT, Settings
    from ..tasks.boxes.task import TASK

    if (answers := documents * (operations + 1) * boxes) > _MOST_ANSWERS:
        raise InputError(
            f"A split would hold {answers:,} answers, and the limit is {_MOST_ANSWERS:,}. "
            "Ask for fewer documents, operations or boxes."
        )
    splits = map(Settings(seed, documents, operations, boxes, move_contents).generate, SPLITS)
    for path in write_splits(splits, out, TASK.gold_format, replace=replace):
        print(printable(str(path)))
    notify(CAVEAT)
