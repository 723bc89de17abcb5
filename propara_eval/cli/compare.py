"""`compare`."""

from typing import Annotated, Literal

import typer

from ..core.console import notify
from ..core.errors import InputError
from ..core.files import to_json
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
        bool, typer.Option("--breakdown", help="Compare by kind of event, length and more.")
    ] = False,
    by: options.By = None,
    measures: options.Measures = None,
    as_json: options.AsJson = False,
    format: Annotated[
        Literal["text", "csv", "latex", "pdf", "png", "svg"] | None,
        typer.Option(
            help="The last three are figures. csv and latex are for the breakdown. "
            "[default: text, or by the suffix of --out]"
        ),
    ] = None,
    out: options.OutFile = None,
    allow_missing: options.AllowMissing = False,
    shared_with: options.SharedWith = None,
    identical: options.Identical = False,
    resample_by: options.ResampleBy = None,
    resamples: options.Resamples = 10_000,
    seed: options.Seed = 0,
    digits: options.Digits = 2,
) -> None:
    """Test whether systems differ significantly.

    It also says how small a difference could be detected.
    """
    from ..boards import breakdown as by_kind
    from ..boards import comparison as report
    from ..boards.board import Resampling
    from ..render.text import print_tables, to_text
    from ..systems.loader import Loader
    from ..systems.system import caveats_of_data

    chosen = "json" if as_json else format
    written_as = options.format_of(out, chosen, ("text", "json", *by_kind.FORMATS))
    with_breakdown = with_breakdown or bool(by or measures)
    if written_as in ("csv", "latex") and not with_breakdown:
        raise InputError(
            "CSV and LaTeX are for the breakdown. Add --breakdown; for the scores themselves, use "
            "`propara-eval table`."
        )
    loader = Loader(gold, split, shared_with, identical, allow_missing)
    resampling = Resampling(resamples, seed, resample_by)
    board = report.comparison_board(
        loader, files, against, options.separated(metrics), resampling, digits
    )
    systems = board.systems
    options.refuse_overwriting([out], *options.files_of(systems), gold, shared_with)
    notify(*report.notices_on(board))
    signatures = board.signatures(is_resampled=True)
    breakdown = by_kind.breakdown_of(board).by(by or (), measures or ()) if with_breakdown else None
    if written_as == "json":
        record: dict[str, object] = {
            "signature": " and ".join(signatures),
            "pairs": report.pair_records(board),
            "notes": report.notes_on(board),
        }
        if breakdown:
            names = [system.given_as for system in systems]
            record["breakdown"] = by_kind.breakdown_records(breakdown, names)
        options.emit(to_json(record), out)
    elif breakdown and written_as != "text":
        labels = [row.row_name for row in board.rows]
        notes = [*caveats_of_data(systems), *board.warnings]
        options.emit(by_kind.as_file(breakdown, written_as, labels, notes, signatures), out)
    elif written_as != "text":
        from ..render.plot import draw_intervals

        plots = report.comparison_plot(board)
        options.emit(draw_intervals(plots, written_as, is_titled=False), out)
    else:
        by_system, by_pair = report.comparison_tables(board)
        tables = [by_system, *(by_kind.comparing_tables(breakdown) if breakdown else ()), by_pair]
        if out:
            options.emit(to_text(tables), out)
        else:
            print_tables(tables)
