"""`compare`."""

from typing import Annotated

import typer

from ..console import notify
from . import options


def compare(
    files: options.Systems,
    gold: options.OwnGold = None,
    split: options.OwnSplit = None,
    metrics: Annotated[
        list[str] | None,
        typer.Option(
            "--metrics",
            "--metric",
            metavar="NAME...",
            help="As `table` names them. [default: each family's headline]",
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
    from ..explanation import break_down_systems
    from ..report.breakdown import breakdown_records, comparing_tables
    from ..report.comparison import compare_systems, comparison_tables, pair_records
    from ..report.terminal import print_tables
    from ..results.resolving import Resolver, paired
    from ..results.systems import golds_of, notices_about
    from ..scoring import resampler_for, signature_of_all

    resolver = Resolver(gold, split, shared_with, identical, allow_missing)
    resolved, baseline = resolver.with_baseline(files, against)
    systems = paired(resolved)
    resampler = resampler_for(systems[0].gold, resamples, seed, resample_by)
    comparison = compare_systems(systems, options.separated(metrics), resampler, baseline)
    golds, scored = golds_of(systems), [system.scores for system in systems]
    notify(*notices_about(systems), *filter(None, (g.caveat for g in golds)), *comparison.warnings)
    every_seed = [scores for seeds in scored for scores in seeds]
    signature = " and ".join(signature_of_all(g, every_seed, *resampler.signature) for g in golds)
    breakdown = break_down_systems(scored, comparison.pairs, resampler) if with_breakdown else None
    if as_json:
        names = [system.name for system in systems]
        record = {"signature": signature, "pairs": pair_records(names, comparison)}
        more = {"breakdown": breakdown_records(breakdown, names)} if breakdown else {}
        options.emit_json(record | {"notes": comparison.notes} | more)
        return
    labels = [system.label for system in systems]
    by_system, by_pair = comparison_tables(labels, comparison, signature, digits)
    print_tables([by_system, *(comparing_tables(breakdown) if breakdown else ()), by_pair])
