"""The arguments and helpers that several commands share."""

import gc
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer.core import TyperCommand

from ..core.console import notify
from ..core.errors import InputError, listing
from ..core.files import to_json, write_text
from ..data.installed import DEFAULT_GOLD

if TYPE_CHECKING:
    from ..systems.system import System as Loaded

_SYSTEM = (
    "A prediction file (- is standard input), a run's folder, a log of Inspect or lm-eval, a "
    "published system such as MeeT, or a name with its seeds: NAME=A,B,C."
)
_GOLD = "A data set, or a gold file or folder."
_SPLIT = "train, dev, test, or cv for train and dev together."

System = Annotated[str, typer.Argument(metavar="SYSTEM", help=_SYSTEM)]
Systems = Annotated[
    list[str],
    typer.Argument(metavar="SYSTEM...", help=f"{_SYSTEM} A folder of runs stands for all of them."),
]
GoldName = Annotated[str, typer.Option("--gold", metavar="NAME|PATH", help=_GOLD)]
Split = Annotated[str, typer.Option(help=_SPLIT)]
OwnGold = Annotated[
    str | None,
    typer.Option(metavar="NAME|PATH", help=f"{_GOLD} [default: a run's own, or {DEFAULT_GOLD}]"),
]
OwnSplit = Annotated[str | None, typer.Option(help=f"{_SPLIT} [default: a run's own, or test]")]
Folds = Annotated[int, typer.Option(min=2, max=100, help="The number of folds of --split cv.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]
Intervals = Annotated[bool, typer.Option("--ci", help="Add 95% confidence intervals.")]
AllowMissing = Annotated[
    bool, typer.Option("--allow-missing", help="Take missing rows as unchanged, and say so.")
]
SharedWith = Annotated[
    str | None,
    typer.Option(
        metavar="NAME|PATH",
        help="Use only the documents that this data set has too, with the same entities and steps.",
    ),
]
Identical = Annotated[
    bool, typer.Option("--identical", help="Narrow --shared-with to the same text and gold.")
]
ResampleBy = Annotated[
    Literal["document", "prompt"] | None,
    typer.Option(
        help="What intervals and tests resample. prompt means whole topics: the subjects that "
        "ProPara's authors were given. [default: prompt, where topics are known]"
    ),
]
Resamples = Annotated[int, typer.Option(min=1, max=1_000_000, help="The number of resamples.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="The seed for resampling.")]
Digits = Annotated[int, typer.Option(min=0, max=4, help="Decimals to show.")]
OutFile = Annotated[
    Path | None, typer.Option("--out", "-o", help="The file to write, in place of standard output.")
]
By = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME...", help="Break results down only by these, such as steps."),
]
Measures = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME...", help="Break down only these, such as recall."),
]
OnePredictor = Annotated[str, typer.Option(metavar="NAME", help="A name or module:Class.")]
Assignments = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE...", help="Settings; `predictors NAME` lists them."),
]
OneModel = Annotated[str | None, typer.Option(help="The same as --set model=...")]
BaseUrl = Annotated[str | None, typer.Option(help="The same as --set base_url=...")]
Checkpoint = Annotated[str | None, typer.Option(help="The same as --set checkpoint=...")]
Limit = Annotated[int | None, typer.Option(min=1, help="Only the first N documents.")]

_FORMAT_OF_SUFFIX = {
    ".tex": "latex", ".csv": "csv", ".json": "json", ".html": "html",
    ".pdf": "pdf", ".png": "png", ".svg": "svg",
}  # fmt: skip
# These suit any command's default format.
_PLAIN_SUFFIXES = ("", ".txt", ".md")
_BINARY_FORMATS = {"pdf", "png"}


class ManyValues(TyperCommand):
    """Reads `--seed 1 2` as `--seed 1 --seed 2`.

    In a command with positional arguments, it does so only where the help shows `VALUE...`.
    """

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        self._check_repeats(args)
        has_arguments = any(param.param_type_name == "argument" for param in self.params)
        repeatable = {
            flag
            for param in self.params
            if getattr(param, "multiple", False)
            if not has_arguments or str(param.metavar).endswith("...")
            for flag in param.opts[:1]
        }
        spread: list[str] = []
        option = None
        for argument in args:
            if argument.startswith("-"):
                option = argument if argument in repeatable else None
            elif option and spread[-1] != option:
                if has_arguments and option == "--gold" and _is_a_system(argument):
                    option = None
                else:
                    spread.append(option)
            spread.append(argument)
        try:
            return super().parse_args(ctx, spread)
        except typer.BadParameter as error:
            if has_arguments and repeatable.intersection(args):
                fix = f"Note that {listing(sorted(repeatable))} takes all the words after it."
                raise InputError(error.format_message(), details=[fix]) from None
            raise

    def _check_repeats(self, args: list[str]) -> None:
        """Warn if a flag that takes one value is given several, since only the last one counts."""
        words: list[str] = []
        for argument in args:
            words += argument.split("=", 1) if argument.startswith("--") else [argument]
        for param in self.params:
            values = {value for flag, value in pairwise(words) if flag in param.opts}
            takes_one = not (getattr(param, "multiple", False) or getattr(param, "is_flag", True))
            if takes_one and len(values) > 1:
                if param.name == "model":
                    raise InputError("--model is given twice. This command takes one: keep that.")
                notify(f"{param.opts[0]} is given more than once, and only the last one counts.")


def _is_a_system(word: str) -> bool:
    """Whether the word names a system, as `a.tsv` does in `table --gold propara a.tsv`."""
    from ..systems.requests import looks_like_a_system

    return looks_like_a_system(word)


@contextmanager
def no_garbage_collection() -> Iterator[None]:
    """Scoring builds many small tuples and no cycles, so looking for cycles only costs time."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def format_of(out: Path | None, chosen: str | None, formats: Sequence[str]) -> str:
    """The chosen format, or else the one that the suffix stands for, or else the first."""
    suffix = Path(out.name.lower().removesuffix(".gz")).suffix if out else ""
    implied = _FORMAT_OF_SUFFIX.get(suffix)
    if chosen:
        if implied not in (None, chosen) and {implied, chosen} & _BINARY_FORMATS:
            raise InputError(f"{out} would hold {chosen}, not {implied}. Change its suffix.")
        return chosen
    if suffix in _PLAIN_SUFFIXES:
        return formats[0]
    if implied is None or implied not in formats:
        known = [each for each, format in _FORMAT_OF_SUFFIX.items() if format in formats]
        raise InputError(
            f"This command cannot write a {suffix} file. End --out in one of "
            f"{listing([*_PLAIN_SUFFIXES[1:], *known], 12)}, or choose with --format."
        )
    return implied


def refuse_overwriting(outputs: Iterable[Path | None], *inputs: str | Path | None) -> None:
    """No output may replace a file that the command reads."""
    for out in outputs:
        if out and out.is_file():
            files = (file for source in inputs if source for file in _files_read_for(source))
            if out.resolve() in (file.resolve() for file in files):
                raise InputError(
                    f"{out} is among the inputs. Write elsewhere, so that it is not lost."
                )


def _files_read_for(source: str | Path) -> list[Path]:
    """Of a run's folder or a folder of gold, only the files that make it one."""
    from ..data.gold_files import find_splits, record_path, sentences_beside
    from ..data.predictions import run_folder_of, stored_predictions
    from ..runs.folder import prompting_files
    from ..runs.record import RECORD

    path = Path(source)
    if folder := run_folder_of(path):
        found = [path, folder / RECORD, stored_predictions(folder), *prompting_files(folder)]
    elif path.is_dir():
        splits = find_splits(path).values()
        found = [stored_predictions(path), *splits, *map(sentences_beside, splits)]
        found += map(record_path, splits)
    else:
        found = [path, sentences_beside(path), record_path(path)]
    return list(filter(None, found))


def separated(values: Iterable[str] | None) -> list[str]:
    """Names may be given with commas between them, too."""
    return [name.strip() for listed in values or () for name in listed.split(",") if name.strip()]


def files_of(systems: Iterable["Loaded"]) -> list[str]:
    return [str(seed.folder or seed.predictions) for system in systems for seed in system.seeds]


def emit(result: str | bytes, out: Path | None = None) -> None:
    """Text is written as UTF-8, whatever the terminal's encoding."""
    if out is not None and str(out) != "-":
        write_text(out, result)
        return
    if isinstance(result, str):
        result = result.encode(errors="backslashreplace")
    elif sys.stdout.isatty():
        raise InputError("A terminal cannot show a figure. Name a file with --out.")
    sys.stdout.flush()
    sys.stdout.buffer.write(result)
    sys.stdout.buffer.flush()


def emit_json(value: object) -> None:
    emit(to_json(value))
