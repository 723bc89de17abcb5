"""`data list`, `fetch`, `add` and `export`."""

from pathlib import Path
from typing import Annotated

import typer

from ..core.console import notify, printable
from . import options
from .generate import generate

data = typer.Typer(no_args_is_help=True, help="List, fetch, add, export and generate data sets.")
data.add_typer(generate, name="generate")

Name = Annotated[str, typer.Argument(metavar="NAME", help="The data set.")]
OneSplit = Annotated[str | None, typer.Option(help="Only this split: train, dev or test.")]


@data.command("list")
def list_datasets(as_json: options.AsJson = False) -> None:
    """Show each data set with its size, authors and licence."""
    from ..core.download import is_cached
    from ..core.gold import SPLITS
    from ..core.home import DATASETS, cache_folder, data_path
    from ..data.catalog import dataset_names, importers, open_dataset
    from ..render.table import Cell, Table, count
    from ..render.text import print_tables

    datasets = [open_dataset(name) for name in dataset_names()]
    is_ready = {dataset.name: all(map(is_cached, dataset.downloads)) for dataset in datasets}
    if as_json:
        keys = ("name", "task", "sizes", "credit", "caveat")
        options.emit_json(
            [{k: getattr(d, k) for k in keys} | {"ready": is_ready[d.name]} for d in datasets]
        )
        return
    rows: list[list[Cell]] = [
        [
            d.name,
            d.task,
            *(count(d.sizes.get(s)) for s in SPLITS),
            "ready" if is_ready[d.name] else "not fetched",
        ]
        for d in datasets
    ]
    notes = ["", *(f"{d.name}: {d.attribution}" for d in datasets)]
    notes += [f"Downloads: {cache_folder()}", f"Your data: {data_path(DATASETS).parent}"]
    for name, (task, _) in importers().items():
        if name not in is_ready:
            rows.append([name, task, *(count(None) for _ in SPLITS), "not added"])
    print_tables([Table("", ["name", "task", *SPLITS, "state"], rows, notes)])


@data.command(cls=options.ManyValues)
def fetch(
    names: Annotated[list[str], typer.Argument(metavar="NAME...", help="The data sets.")],
) -> None:
    """Download and verify data sets now, for later use without a network."""
    from ..core import download
    from ..data.catalog import importers, is_named, open_dataset

    for name, (_, importer) in importers().items():
        if name in names and not is_named(name):
            notify(*importer.fetch())
    for dataset in [open_dataset(name) for name in names]:
        for file in dataset.downloads:
            download.fetch(file)
        print(printable(f"{dataset.name} is ready. {dataset.attribution}"))


@data.command(cls=options.ManyValues)
def add(
    name: Name,
    path: Annotated[
        Path,
        typer.Argument(help="A folder with a file per split, one gold file, or an overlay."),
    ],
    split: OneSplit = None,
    replace: Annotated[bool, typer.Option("--replace", help="Replace one of that name.")] = False,
) -> None:
    """Add your own corpus, to use by name with --gold and --train."""
    from ..data.catalog import open_dataset
    from ..data.transfer import add_dataset

    notify(*add_dataset(name, path, split, replace=replace))
    dataset = open_dataset(name)
    notify(*filter(None, [dataset.caveat]))
    sizes = ", ".join(f"{size} in {part}" for part, size in dataset.sizes.items())
    print(f"Added {name}, for the {dataset.task} task. Documents: {sizes}.")


@data.command(cls=options.ManyValues)
def export(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The data set; for chat, any gold.")],
    out: Annotated[
        Path | None, typer.Option("--out", "-o", help="The folder. [default: NAME, or NAME-chat]")
    ] = None,
    format: Annotated[
        str | None,
        typer.Option(help="One of docs/formats.md, lm-eval or chat. [default: JSON Lines]"),
    ] = None,
    split: Annotated[
        str | None, typer.Option(help="Only train, dev or test; or cv, for a folder per fold.")
    ] = None,
    folds: options.Folds = 5,
    replace: Annotated[bool, typer.Option("--replace", help="Overwrite files there.")] = False,
) -> None:
    """Write a data set as gold files, as tasks for lm-evaluation-harness, or as chats."""
    from ..data.catalog import is_named, open_dataset
    from ..data.transfer import export_dataset

    kind = (format or "").lower().replace("_", "-")
    if kind == "lm-eval":
        from ..runs.harness import export_tasks

        paths = export_tasks(name, out or Path(name), split, replace=replace)
    elif kind == "chat":
        from ..runs.practice import export_chats

        paths = export_chats(name, out or Path(f"{Path(name).name}-chat"), split, replace=replace)
    else:
        paths = export_dataset(name, out or Path(name), format, split, folds=folds, replace=replace)
    for path in paths:
        print(printable(str(path)))
    if is_named(name):
        notify(*filter(None, [open_dataset(name).caveat]))
