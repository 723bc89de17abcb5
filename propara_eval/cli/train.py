"""`train`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from ..core.console import printable
from .run import Assignments


def train(
    predictor: Annotated[str, typer.Option(metavar="NAME", help="A name or module:Class.")],
    source: Annotated[
        str, typer.Option("--train", metavar="NAME|PATH", help="The data set to learn from.")
    ],
    out: Annotated[
        Path | None,
        typer.Option(help="The checkpoint's folder. [default: where `run` looks]"),
    ] = None,
    seed: Annotated[int | None, typer.Option(help="The same as --set seed=...")] = None,
    model: Annotated[str | None, typer.Option(help="The same as --set model=...")] = None,
    assignments: Assignments = None,
) -> None:
    """Fine-tune a model, and print its checkpoint's folder. The same command resumes it."""
    from ..runs.settings import parse_assignments
    from ..runs.training import train_predictor

    settings = parse_assignments(assignments or (), seed=seed, model=model)
    folder = train_predictor(predictor, source, settings, out)
    if os.environ.get("RANK", "0") == "0":  # Under a launcher such as torchrun, print only once.
        print(printable(str(folder)))
