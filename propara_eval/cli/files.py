"""`validate` and `convert`."""

import os
from typing import Annotated

import typer

from ..core.console import notify, printable
from ..core.errors import InputError
from . import options

Repair = Annotated[
    bool, typer.Option("--repair", help="Make inconsistent tracks valid, and list each change.")
]


def validate(
    predictions: options.System,
    gold: options.OwnGold = None,
    split: options.OwnSplit = None,
    allow_missing: options.AllowMissing = False,
) -> None:
    """List every problem in a prediction file, with its fix."""
    from ..data.predictions import load_predictions
    from ..data.source import source_name
    from ..systems.loader import Loader
    from ..systems.system import notices_about

    system = Loader(gold, split, needs_labels=False).one(predictions)
    notify(*notices_about([system], of_files=False))
    for seed in system.seeds:
        source = system.given_as if system.published else source_name(str(seed.predictions))
        try:
            loaded = load_predictions(seed.predictions, seed.gold, allow_missing=allow_missing)
        except InputError as error:
            if len(error.problems) < 2:
                raise
            lines = (problem.describe(source) for problem in error.problems)
            raise InputError(error.summary, details=lines) from None
        notify(*loaded.notices, *(f"{source}: {remark}" for remark in loaded.validation_notes()))
        print(printable(f"{source} is a valid {loaded.format} file for {seed.gold.label}."))


def convert(
    path: Annotated[
        str, typer.Argument(metavar="FILE", help="Predictions or gold, in any format.")
    ],
    to: Annotated[
        str | None,
        typer.Option(
            metavar="FORMAT", help="One of docs/formats.md. [default: the one runs write]"
        ),
    ] = None,
    out: options.OutFile = None,
    gold: Annotated[
        str | None,
        typer.Option(metavar="NAME|PATH", help="Check against this gold, and take its names."),
    ] = None,
    split: options.OwnSplit = None,
    repair: Repair = False,
    allow_missing: options.AllowMissing = False,
) -> None:
    """Rewrite a file in another format. Refuses to lose anything unless told to repair."""
    from ..data import conversion
    from ..data.source import STANDARD_INPUT
    from ..systems.loader import Loader
    from ..systems.requests import has_record
    from ..systems.system import notices_about

    loaded, inputs = None, [path]
    # A file alone needs no gold. Anything else knows its own.
    if gold or has_record(path) or not (path == STANDARD_INPUT or os.path.lexists(path)):
        system = Loader(gold, split, needs_labels=False).one(path)
        notify(*notices_about([system], of_files=False))
        loaded, inputs = system.gold, options.files_of([system])
        if isinstance(system.only_seed.predictions, dict):
            raise InputError(
                f"{path} is a log of answers. `propara-eval results add` makes it a file."
            )
        path = str(system.only_seed.predictions)
    elif allow_missing:
        raise InputError("Only the gold can tell what is missing. Name it with --gold.")
    options.refuse_overwriting([out], *inputs, gold)
    text, notices = conversion.convert(
        path, to, loaded, repair=repair, allow_missing=allow_missing, out=out
    )
    notify(*notices)
    options.emit(text, out)
