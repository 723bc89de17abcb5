"""`explain`."""

import shlex
import shutil
from typing import Annotated, Literal

import typer

from ..core.console import notify
from ..core.errors import InputError
from ..core.files import to_json
from . import options

_WIDTH_OF_A_FILE = 160


def explain(
    predictions: options.System,
    gold: options.OwnGold = None,
    split: options.OwnSplit = None,
    doc: Annotated[str | None, typer.Option(metavar="ID", help="Show only this document.")] = None,
    worst: Annotated[int, typer.Option(min=1, help="How many documents to list.")] = 10,
    as_json: options.AsJson = False,
    format: Annotated[
        Literal["text", "html", "csv", "latex", "pdf", "png", "svg"] | None,
        typer.Option(
            help="html shows every document, and those after it only the breakdown. "
            "[default: text, or by the suffix of --out]"
        ),
    ] = None,
    by: options.By = None,
    measures: options.Measures = None,
    out: options.OutFile = None,
    allow_missing: options.AllowMissing = False,
    shared_with: options.SharedWith = None,
    identical: options.Identical = False,
    resample_by: options.ResampleBy = None,
) -> None:
    """Show a system's kinds of error, and its grids beside the gold."""
    from ..boards.breakdown import FORMATS, as_file
    from ..boards.explanation import error_report, explain_system
    from ..render.text import print_tables, to_text
    from ..systems.loader import Loader

    chosen = "json" if as_json else format
    written_as = options.format_of(out, chosen, ("text", "json", "html", *FORMATS))
    if doc is not None and (by or measures or written_as in FORMATS):
        raise InputError("A breakdown is of all the documents. Leave out --doc.")
    system = Loader(gold, split, shared_with, identical, allow_missing).one(predictions)
    options.refuse_overwriting([out], *options.files_of([system]), gold, shared_with)
    by_seed, notices = explain_system(system)
    notify(*notices)
    report = error_report(system, by_seed, doc, by or (), measures or (), resample_by)
    for seed in system.seeds:
        if doc is not None and seed.folder and seed.record and "replies" in seed.record.usage:
            command = shlex.join(["propara-eval", "replies", str(seed.folder), "--doc", doc])
            notify(f"To see what the model was asked and what it replied: `{command} --wrong`")
    if written_as == "json":
        options.emit(to_json(report.to_dict()), out)
    elif report.breakdown and written_as in FORMATS:
        notes = [*system.caveats, *system.warnings]
        file = as_file(report.breakdown, written_as, [system.label], notes, [report.signature])
        options.emit(file, out)
    elif written_as == "html":
        from ..boards.page import report_page

        options.emit(report_page(report, worst, notices), out)
    elif out:
        options.emit(to_text(report.tables(worst, _WIDTH_OF_A_FILE)), out)
    else:
        width = shutil.get_terminal_size((_WIDTH_OF_A_FILE, 0)).columns
        print_tables(report.tables(worst, width), obeys_columns=True)
