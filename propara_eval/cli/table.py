"""`table`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ..core.console import notify
from ..core.errors import InputError, listing, quote
from ..data.task import DEFAULT_GOLD
from . import options

if TYPE_CHECKING:
    from ..systems.resolving import Resolver
    from ..systems.rows import Row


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
    ci: Annotated[bool, typer.Option("--ci", help="Add 95% confidence intervals.")] = False,
    against: Annotated[
        str | None,
        typer.Option(metavar="SYSTEM", help="Mark the scores that differ significantly from it."),
    ] = None,
    label: Annotated[str, typer.Option(help="LaTeX's label.", show_default=False)] = "",
    caption: Annotated[
        str | None, typer.Option(help="Plain text. The signatures follow it.")
    ] = None,
    out: options.OutFile = None,
    digits: options.Digits = 1,
    allow_missing: options.AllowMissing = False,
    shared_with: options.SharedWith = None,
    identical: options.Identical = False,
    resample_by: options.ResampleBy = None,
    resamples: options.Resamples = 10_000,
    seed: options.Seed = 0,
) -> None:
    """Print a paper's table: your systems beside published ones, on one data set or several."""
    from ..boards import columns
    from ..boards.board import Board, Resampling
    from ..boards.paper import PaperTable
    from ..render import latex, markdown, records
    from ..scoring.comparison import pairs_against
    from ..systems.across import ResolverAcross
    from ..systems.system import notices_about

    written_as = format or options.format_of(out, ("latex", "csv"))
    if label and written_as != "latex":
        raise InputError("Only LaTeX has labels. Add --format latex, or leave out --label.")
    only, several = (gold[0], ()) if gold and len(gold) == 1 else (None, gold or ())
    resolver = ResolverAcross(only, split, shared_with, identical, allow_missing, columns=several)
    chosen, baseline = _rows_and_baseline(resolver, systems, rows or (), against)
    shown = [system for row in chosen for system in row.systems]
    options.refuse_overwriting([out], *options.files_of(shown), *(gold or ()), shared_with)
    pairs = pairs_against(chosen.index(baseline), range(len(chosen))) if baseline else []
    board = Board(
        chosen,
        resolver.golds,
        columns.paper_columns(resolver.golds, shown, options.separated(metrics)),
        Resampling(resamples, seed, resample_by),
        digits,
        pairs,
    )
    paper = PaperTable(board, ci, baseline)
    if resample_by == "prompt" and not (ci or against or paper.effects):
        raise InputError("--resample-by changes only intervals and tests. Add --ci or --against.")
    if written_as == "csv":
        text = records.records_to_csv(paper.as_records(caption))
    elif written_as == "latex":
        text = latex.to_latex([paper.for_reading(caption)], {}, label)
    else:
        text = markdown.to_markdown([paper.for_reading(caption)], {}, is_aligned=True)
    notify(*notices_about(shown), *paper.effects.notices())
    options.emit(text, out)


def _rows_and_baseline(
    resolver: "Resolver", systems: Sequence[str], choices: Sequence[str], against: str | None
) -> tuple[list["Row"], "Row | None"]:
    from ..systems.rows import chosen_rows, rows_of

    every = rows_of(resolver.resolve(systems), resolver.golds)
    rows = chosen_rows(every, choices) if choices else every
    if against is None:
        return rows, None
    called = [row for row in rows if against in (row.name, row.label)]
    if not called:  # It may be a path, a name in other letters, or a further system.
        resolved, index = resolver.with_baseline(systems, against)
        every = rows_of(resolved, resolver.golds)
        rows = chosen_rows(every, choices) if choices else every
        baseline = resolved[index or 0]
        rows += [
            row
            for row in every
            if baseline in row.cells and all(baseline not in r.cells for r in rows)
        ]
        called = [row for row in rows if baseline in row.cells]
    if len(called) > 1:
        labels = listing(quote(row.label) for row in called)
        raise InputError(f"Several rows are called {against}. Give --against one of {labels}.")
    if all(system.quote for system in called[0].systems):
        raise InputError(
            f"We have only quoted figures for {called[0].label}, so nothing can be tested against "
            "it. Give --against a system that has predictions."
        )
    return rows, called[0]
