"""`table`."""

from typing import Annotated, Literal

import typer

from ..console import notify
from ..errors import InputError, listing
from . import options

_FORMATS: dict[str, Literal["latex", "csv"]] = {".tex": "latex", ".csv": "csv"}


def table(
    systems: options.Systems,
    gold: options.OwnGold = None,
    split: options.OwnSplit = None,
    format: Annotated[
        Literal["md", "latex", "csv"] | None,
        typer.Option(help="[default: md, unless --out ends in .tex or .csv]"),
    ] = None,
    metrics: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME...", help="The columns. [default: those that papers print]"),
    ] = None,
    ci: Annotated[bool, typer.Option("--ci", help="Add 95% confidence intervals.")] = False,
    against: Annotated[
        str | None,
        typer.Option(metavar="SYSTEM", help="Mark the scores that differ significantly from it."),
    ] = None,
    label: Annotated[str, typer.Option(help="LaTeX's label.", show_default=False)] = "",
    caption: Annotated[
        str | None, typer.Option(help="Plain text. The notes and the signature follow it.")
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
    """Print the benchmark's standard table, with your systems beside published ones."""
    from ..report import latex, markdown, paper, records, standard
    from ..results.resolving import Resolver
    from ..results.systems import by_gold, notices_about
    from ..scoring import resampler_for

    format = format or _FORMATS.get(out.suffix.lower() if out else "")
    if label and format != "latex":
        raise InputError("Only LaTeX has labels. Add --format latex, or leave out --label.")
    if resample_by == "prompt" and not (ci or against):
        raise InputError("--resample-by changes only intervals and tests. Add --ci or --against.")
    resolver = Resolver(gold, split, shared_with, identical, allow_missing)
    resolved, baseline = resolver.with_baseline(systems, against)
    options.refuse_overwriting([out], *options.files_of(resolved), gold, shared_with)
    paper.require_distinct(resolved)
    # Figures on different golds cannot be read down one column, so each gold gets a table.
    groups, tables = by_gold(resolved), []
    if len(groups) > 1 and (against or label):
        raise InputError(
            f"These systems are for {listing(rows[0].gold.label for rows in groups)}. --against "
            "and --label are for one table: give those of one data set, or name it with --gold."
        )
    if baseline is not None:
        paper.require_testable(resolved[baseline])
    for rows in groups:
        own, known = rows[0].gold, standard.metrics_of(rows)
        chosen = standard.chosen_columns(own, known, options.separated(metrics))
        columns = chosen or standard.standard_columns(own, known)
        resampler = resampler_for(own, resamples, seed, resample_by)
        built = paper.PaperTable(rows, columns, resampler, ci, baseline, digits)
        tables.append(built.as_data(caption) if format == "csv" else built.for_reading(caption))
    notify(*notices_about(resolved))
    if format == "csv":
        text = records.papers_to_csv(tables)
    elif format == "latex":
        text = latex.to_latex(tables, {}, label)
    else:
        text = "\n".join(map(markdown.to_aligned_markdown, tables))
    options.emit(text, out)
