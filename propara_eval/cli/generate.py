"""`data generate`: a command for each generated data set, whose flags are its settings."""

import secrets
from dataclasses import replace
from inspect import Parameter, Signature
from pathlib import Path
from typing import Annotated, Any

import typer

from ..core.console import notify, printable
from ..core.gold import SPLITS
from ..data.generator import Generator
from ..data.gold_files import write_splits
from ..data.installed import find_task, installed_datasets
from ..runs.settings import Setting, settings_of

generate = typer.Typer(no_args_is_help=True, help="Write a fresh data set from a seed.")

_Out = Annotated[Path, typer.Option("--out", "-o", help="The folder, to use as --gold.")]
_Seed = Annotated[
    int | None, typer.Option(min=0, help="The same seed gives the same bytes. [default: a new one]")
]
_Replace = Annotated[bool, typer.Option("--replace", help="Overwrite files there.")]


def _write(generator: Generator, out: Path, seed: int | None, overwrite: bool) -> None:
    generator = replace(generator, seed=secrets.randbelow(10**9) if seed is None else seed)
    format = find_task(generator.task).gold_format
    for path in write_splits(map(generator.generate, SPLITS), out, format, replace=overwrite):
        print(printable(str(path)))
    if seed is None:
        notify(f"Drew --seed {generator.seed}. It is in each document's id, and in the signature.")
    notify(*filter(None, [generator.caveat]))


def _register(name: str, defaults: Generator) -> None:
    settings = {k: v for k, v in settings_of(type(defaults)).items() if k != "seed"}

    def command(out: Path, seed: int | None, overwrite: bool, **given: Any) -> None:
        values = {key: settings[key].parse(value) for key, value in given.items()}
        _write(replace(defaults, **values), out, seed, overwrite)

    flags = [
        _keyword("out", _Out, Parameter.empty),
        _keyword("seed", _Seed, None),
        *(_flag_for(each, getattr(defaults, each.name)) for each in settings.values()),
        _keyword("overwrite", _Replace, False),
    ]
    # Typer reads a command's flags from its signature.
    vars(command).update(__signature__=Signature(flags), __annotations__={})
    generate.command(name, help=f"Write train, dev and test splits like those of {name}.")(command)


def _flag_for(setting: Setting, default: object) -> Parameter:
    bounds = {
        name: getattr(limit, attribute)
        for limit in setting.limits
        for name, attribute in (("min", "ge"), ("max", "le"))
        if hasattr(limit, attribute)
    }
    option = typer.Option(help=setting.help, **bounds)
    return _keyword(setting.name, Annotated[setting.type, option], default)


def _keyword(name: str, annotation: object, default: object) -> Parameter:
    return Parameter(name, Parameter.KEYWORD_ONLY, annotation=annotation, default=default)


for _dataset in installed_datasets():
    if _dataset.generator:
        _register(_dataset.name, _dataset.generator)
