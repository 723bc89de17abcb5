"""`table`."""

from typing import Annotated, Literal

import typer

from ..core.console import notify
from ..core.errors import InputError
from ..data.installed import DEFAULT_GOLD
from . import options


def table(
    systems: options.Systems,
    gold: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME|PATH...",
            help=f"The data sets. [default: the runs' own, or {DEFAULT_GOLD}]",
        ),
    ] = None,
    split: options.OwnSplit = None,
    format: Annotated[
        Literal["md", "latex", "csv"] | None,
        typer.Option(help="[default: md, unless --out ends in .tex or .csv]"),
    ] = None,
    metrics: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME...", help="The columns. [default: those that papers print]"),
    ] = None,
    rows: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[NEW=]ROW...", help="The rows to show, in order, by name or by predictor."
        ),
    ] = None,
    ci: options.Intervals = False,
    against: Annotated[
        str | None,
        typer.Option(metavar="SYSTEM", help="Mark the scores that differ significantly from it."),
    ] = None,
    label: Annotated[str, typer.Option(help="LaTeX's label.", show_default=False)] = "",
    caption: Annotated[str | None, typer.Option(help="Plain text.")] = None,
    out: options.OutFile = None,
    digits: options.Digits = 1,
    allow_missing: options.AllowMissing = False,
    shared_with: options.SharedWith = None,
    identical: options.Identical = False,
    resample_by: options.ResampleBy = None,
    resamples: options.Resamples = 10_000,
    seed: options.Seed = 0,
) -> None:
    """Print a paper's table of your systems and published ones.

    It may cover one data set or several.
    """
    from ..boards.board import Board, Resampling
    from ..boards.columns import paper_columns
    from ..boards.paper import PaperTable
    from ..scoring.comparison import pairs_against
    from ..systems.loader import Loader
    from ..systems.rows import load_rows, rows_of
    from ..systems.system import notices_about

    written_as = options.format_of(out, format, ("md", "latex", "csv"))
    if label and written_as != "latex":
        raise InputError("Only LaTeX has labels. Add --format latex, or leave out --label.")
    golds = gold or []
    # Every system is scored on a single gold. Among several, each run keeps its own.
    only, several = (golds[0], []) if len(golds) == 1 else (None, golds)
    loader = Loader(only, split, shared_with, identical, allow_missing, column_golds=several)
    chosen, baseline = load_rows(
        loader, systems, against, lambda loaded: rows_of(loaded, loader.parts), rows or ()
    )
    if baseline and baseline.is_quoted:
        raise InputError(
            f"We have only quoted figures for {baseline.label}, so nothing can be tested against "
            "it. Give --against a system that has predictions."
        )
    shown = [system for row in chosen for system in row.systems]
    options.refuse_overwriting([out], *options.files_of(shown), *golds, shared_with)
    columns = paper_columns(loader.parts, shown, options.separated(metrics))
    pairs = pairs_against(chosen.index(baseline), range(len(chosen))) if baseline else []
    resampling = Resampling(resamples, seed, resample_by)
    board = Board(chosen, loader.parts, columns, resampling, digits, pairs)
    paper = PaperTable(board, ci, baseline)
    if resample_by == "prompt" and not paper.is_resampled:
        raise InputError("--resample-by changes only intervals and tests. Add --ci or --against.")
    text = paper.written_as(written_as, caption, label)
    notify(*notices_about(shown), *paper.effects.notices())
    options.emit(text, out)
