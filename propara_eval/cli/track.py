"""The `track` command."""

from pathlib import Path
from typing import Annotated

import typer

from ..data.installed import DEFAULT_GOLD
from . import options


def track(
    text: Annotated[
        str, typer.Argument(metavar="FILE", help="A paragraph, or - for standard input.")
    ],
    participants: Annotated[
        list[str],
        typer.Option("--participant", "-p", metavar="NAME", help="Once for each; a;b for aliases."),
    ],
    checkpoint: Annotated[Path | None, typer.Option(help="A folder that `train` wrote.")] = None,
    predictor: Annotated[
        str, typer.Option(metavar="NAME", help="Any that predicts locations.")
    ] = "tracker",
    model: options.OneModel = None,
    base_url: options.BaseUrl = None,
    train: Annotated[
        str, typer.Option(metavar="NAME", help="For one that learns now.")
    ] = DEFAULT_GOLD,
    assignments: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="A setting; once for each."),
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Track participants through your own text. Each line or sentence is a step."""
    from ..api.tracking import document_of, load_tracker
    from ..data.source import open_source
    from ..render.table import Table
    from ..render.text import print_tables
    from ..runs.settings import parse_assignments
    from ..tasks.location.explanation import table_rows
    from ..tasks.location.task import TASK

    with open_source(text) as source:
        if source.kind != "text":
            raise source.findings.refuse(None, "it is not text", "Save the paragraph as plain text")
        with source.text() as lines:
            document = document_of(lines.read(), participants)
    settings = parse_assignments(assignments or (), model=model, base_url=base_url)
    tracker = load_tracker(checkpoint, predictor, settings, train=train)
    grid = tracker(document.sentences, document.entities)
    if as_json:
        options.emit(TASK.gold_format.write([grid]))
    else:
        print_tables([Table("", ["step", *document.entities], table_rows(grid))])
