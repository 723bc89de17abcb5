"""`compare`."""

from typing import Annotated

import typer

from ..console import notify
from ..tasks import DEFAULT_GOLD
from . import options


def compare(
    files: options.Systems,
    gold: options.GoldName = DEFAULT_GOLD,
    split: options.Split = "test",
    metric: Annotated[
        list[str] | None,
        typer.Option(
            help="As in `score --json`; may be repeated. [default: each family's headline]"
        ),
    ] = None,
    against: Annotated[
        str | None,
        typer.Option(metavar="SYSTEM", help="Test each system against this baseline alone."),
    ] = None,
    with_breakdown: Annotated[
        bool, typer.Option("--breakdown", help="Compare by kind of event, step position and more.")
    ] = False,
    as_json: options.AsJson = False,
    allow_missing: options.AllowMissing = False,
    shared_with: options.SharedWith = None,
    identical: options.Identical = False,
    resample_by: options.ResampleBy = None,
    resamples: options.Resamples = 10_000,
    seed: options.Seed = 0,
    digits: options.Digits = 2,
) -> None:
    """Test whether systems really differ, and say how small a difference could be detected."""
    from ..comparison import compare_predictions
    from ..explanation import break_down_systems
    from ..report.breakdown import breakdown_records, comparing_tables
    from ..report.comparison import comparison_tables, pair_records
    from ..report.terminal import print_tables
    from ..results.systems import row_names, warnings_about, with_baseline
    from ..scoring import resampler_for, resolve_gold, signature_of_all
    from .explain import within_limits

    whole = resolve_gold(gold, split)
    systems, baseline = with_baseline(files, against, whole)
    names = [system.name for system in systems]
    sources = [source for system in systems for source in system.sources]
    loaded = within_limits(sources, whole, shared_with, identical)
    seeds = [system.predictions(loaded) for system in systems]
    resampler = resampler_for(loaded, resamples, seed, resample_by)
    scored, comparison = compare_predictions(
        seeds, loaded, metric or (), resampler, baseline=baseline, allow_missing=allow_missing
    )
    every_seed = [scores for system in scored for scores in system]
    # The user cannot fix a published file, so its notices are left out.
    own = (seeds for each, seeds in zip(systems, scored, strict=True) if not each.published(loaded))
    notices = (notice for seeds in own for scores in seeds for notice in scores.notices)
    notify(*dict.fromkeys([*loaded.notices, *notices]))
    notify(*filter(None, [loaded.caveat]), *warnings_about(systems), *comparison.warnings)
    signature = signature_of_all(loaded, every_seed, *resampler.signature)
    breakdown = break_down_systems(scored, comparison.pairs, resampler) if with_breakdown else None
    if as_json:
        record = {"signature": signature, "pairs": pair_records(names, comparison)}
        more = {"breakdown": breakdown_records(breakdown, names)} if breakdown else {}
        options.emit_json(record | {"notes": comparison.notes} | more)
        return
    by_system, by_pair = comparison_tables(row_names(systems), comparison, signature, digits)
    print_tables([by_system, *(comparing_tables(breakdown) if breakdown else ()), by_pair])
