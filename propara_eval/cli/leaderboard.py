"""`leaderboard` and `results add`."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, get_args

import typer

from ..core.console import notify, printable
from ..core.errors import InputError
from ..core.home import RESULTS
from . import options

if TYPE_CHECKING:
    from ..systems.entries import Results

Folder = Annotated[Path, typer.Option("--results", help="The folder of runs.")]

results = typer.Typer(no_args_is_help=True, help="Enter predictions on the leaderboard.")

Output = Literal["md", "latex", "csv", "json", "html", "pdf", "png", "svg"]


def leaderboard(
    folder: Folder = RESULTS,
    format: Annotated[
        Output | None,
        typer.Option(
            help="The last three give the figure. [default: md, or by the suffix of --out]"
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            "--out",
            "-o",
            help="[default: leaderboard.md or leaderboard.html; - is standard output]",
        ),
    ] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Write nothing; fail if a score or the file differs.")
    ] = False,
    gold: Annotated[
        list[str] | None, typer.Option(metavar="NAME...", help="Only these data sets.")
    ] = None,
    systems: Annotated[
        list[str] | None, typer.Option(metavar="NAME...", help="Only these rows.")
    ] = None,
    metrics: Annotated[
        list[str] | None, typer.Option(metavar="NAME...", help="These columns; the first ranks.")
    ] = None,
    digits: options.Digits = 1,
    shared_with: options.SharedWith = None,
    identical: options.Identical = False,
    resamples: options.Resamples = 10_000,
    seed: options.Seed = 0,
) -> None:
    """Recompute every score, and write the leaderboard."""
    from ..boards.board import Resampling
    from ..boards.leaderboard import Leaderboard, files_of, is_our_own
    from ..boards.reported import reported_on
    from ..systems.entries import load_results

    is_narrowed = bool(systems or metrics or shared_with)
    is_whole = not (gold or is_narrowed)
    written_as = options.format_of(out, format, get_args(Output))
    target = out or _usual_target(written_as, is_whole)
    with options.no_garbage_collection():
        loaded = load_results(folder, gold or (), systems or (), shared_with, identical)
        # Papers' tables cannot be cut down to some systems, metrics or documents.
        reported = [] if is_narrowed else reported_on(loaded.data_sets, folder)
        if gold:
            reported = [table for table in reported if set(gold) & set(table.datasets)]
        if not (loaded.entries or loaded.unranked or reported):
            quoted = " For a quoted system alone, use `propara-eval table`." if systems else ""
            raise InputError(
                f"{folder} holds no such run. Make one with `run` or `results add`.{quoted}"
            )
        columns, resampling = options.separated(metrics), Resampling(resamples, seed)
        board = Leaderboard(loaded, reported, columns, systems or (), digits, resampling)
        files = files_of(board, written_as, target)
    if check:
        should_compare_files = out or (is_whole and folder == RESULTS and target.exists())
        _check(loaded, files if should_compare_files else {})
        return
    for path in files:
        # The user has named `out`, and knows that it is replaced. The other names are our choice.
        if path != out and path.is_file() and not is_our_own(path):
            raise InputError(
                f"{path} was not written by this command, and would be lost. Move it, or choose "
                "another name with --out."
            )
    notify(
        *loaded.notices,
        *loaded.faults,
        *(f"{run} is not ranked: {why}." for run, why in loaded.unranked),
    )
    for path, content in files.items():
        options.emit(content, path)
        if str(path) != "-":
            notify(f"Wrote {path}.")


def _usual_target(format: str, is_whole: bool) -> Path:
    """A selection of rows or columns must not overwrite the whole leaderboard."""
    if format == "html":
        return Path("leaderboard.html" if is_whole else "leaderboard-selection.html")
    return Path("leaderboard.md" if format == "md" and is_whole else "-")


def _check(loaded: "Results", files: Mapping[Path, str | bytes]) -> None:
    from ..boards.leaderboard import says_the_same

    faults = list(loaded.faults)
    for path, content in files.items():
        if not says_the_same(path, content):
            faults.append(f"{path} is not what the results give. Write it again without --check.")
    if faults:
        notify(*faults)
        raise typer.Exit(1)
    runs = sum(seed.folder is not None for entry in loaded.entries for seed in entry.seeds)
    checked = ", ".join(["their scores", *map(str, files)])
    print(printable(f"Recomputed {runs} runs; no difference in {checked}."))


@results.command(cls=options.ManyValues)
def add(
    predictions: options.System,
    name: Annotated[
        str | None,
        typer.Option(help="The system's name, unless it has one. Its seeds form one row."),
    ] = None,
    gold: options.OwnGold = None,
    split: options.OwnSplit = None,
    train: Annotated[
        str | None, typer.Option(metavar="NAME", help="What it was trained on.")
    ] = None,
    seed: Annotated[int | None, typer.Option(help="The seed that it was trained with.")] = None,
    cost: Annotated[
        float | None, typer.Option(min=0, help="What the run cost, in US dollars.")
    ] = None,
    note: Annotated[str | None, typer.Option(help="A line to show under the table.")] = None,
    address: Annotated[
        str | None,
        typer.Option(help="Store only this OWNER/REPO/COMMIT/PATH, where the file is published."),
    ] = None,
    folder: Folder = RESULTS,
) -> None:
    """Score predictions made elsewhere, and store them as a run."""
    from ..systems.adding import Stated, add_system
    from ..systems.loader import Loader
    from ..systems.system import notices_about

    system = Loader(gold, split).one(predictions)
    notify(*notices_about([system]))
    stated = Stated(name, gold, split, train, seed, cost, note, address)
    for added in add_system(system, folder, stated):
        print(printable(f"Added {added.record.name} as {added.folder}."))
        limited = ["it is limited to part of the split"] if added.record.limit else []
        if why := "; ".join(limited + added.record.warnings):
            notify(f"It is not ranked: {why}.")
