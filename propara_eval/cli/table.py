"""`table`."""

from typing import Annotated, Literal

import typer

from ..console import notify
from ..errors import InputError
from ..tasks import DEFAULT_GOLD
from . import options

_FORMATS: dict[str, Literal["latex", "csv"]] = {".tex": "latex", ".csv": "csv"}


def table(
    systems: options.Systems,
    gold: options.GoldName = DEFAULT_GOLD,
    split: options.Split = "test",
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
    from ..report import latex, markdown, paper, records
    from ..results.systems import warnings_about, with_baseline
    from ..scoring import resampler_for, resolve_gold
    from .explain import within_limits

    format = format or _FORMATS.get(out.suffix.lower() if out else "")
    if label and format != "latex":
        raise InputError("Only LaTeX has labels. Add --format latex, or leave out --label.")
    if resample_by == "prompt" and not (ci or against):
        raise InputError("--resample-by changes only intervals and tests. Add --ci or --against.")
    whole = resolve_gold(gold, split)
    named, baseline = with_baseline(systems, against, whole)
    sources = [source for system in named for source in system.sources]
    options.refuse_overwriting([out], *sources, gold, shared_with)
    loaded = within_limits(sources, whole, shared_with, identical)
    rows = paper.rows_of(named, loaded, allow_missing)
    if baseline is not None:
        paper.require_testable(rows[baseline])
    names = [name.strip() for listed in metrics or () for name in listed.split(",") if name.strip()]
    columns = paper.columns_of(loaded, rows, names)
    resampler = resampler_for(loaded, resamples, seed, resample_by)
    built = paper.PaperTable(loaded, rows, columns, resampler, ci, baseline, digits)
    remarks = warnings_about(named)
    # The user cannot fix a published file, so its notices are left out.
    notices = (n for row in rows if not row.published for s in row.seeds for n in s.notices)
    notify(*dict.fromkeys([*loaded.notices, *notices]), *remarks)
    if format == "csv":
        text = records.table_to_csv(built.as_data([*filter(None, [caption]), *remarks]))
    elif format == "latex":
        text = latex.to_latex([built.for_reading(caption, remarks)], {}, label)
    else:
        text = markdown.to_aligned_markdown(built.for_reading(caption, remarks))
    options.emit(text, out)
