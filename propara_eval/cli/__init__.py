"""The `propara-eval` command. Only the chosen command is loaded, which keeps start-up short."""

import sys
from contextlib import suppress
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from ..core import __version__
from ..core.console import notify
from ..core.errors import COMMAND_FLAGS, InputError, from_os_error
from .options import ManyValues

# The sections of --help. Each maps its commands to their modules, and a module has a function or a
# Typer group with the command's name.
_COMMANDS_BY_JOB = {
    "Score and compare": {
        "score": "score",
        "compare": "compare",
        "explain": "explain",
        "table": "table",
    },
    "Run and train": {
        "predictors": "run",
        "run": "run",
        "train": "run",
        "track": "track",
        "replies": "replies",
        "probe": "probe",
    },
    "Check and convert predictions": {
        "validate": "files",
        "convert": "files",
        "cluster": "cluster",
        "submit": "official",
        "official": "official",
    },
    "Manage data sets": {"data": "data", "audit": "audit"},
    "Rank": {"results": "leaderboard", "leaderboard": "leaderboard"},
}
COMMANDS = {name: module for job in _COMMANDS_BY_JOB.values() for name, module in job.items()}


class _WholeSummaries(TyperGroup):
    """Its help wraps a summary that Typer would cut off, and lists the main commands by job."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        sections = {"Commands": self.commands} if ctx.parent else _COMMANDS_BY_JOB
        width = max(map(len, self.commands))
        for heading, names in sections.items():
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(width), self._summary_of(name)) for name in names])

    def _summary_of(self, name: str) -> str:
        return self.commands[name].get_short_help_str(limit=sys.maxsize)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"propara-eval {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Score, run and rank entity state tracking systems."""


def _app(chosen: str | None) -> typer.Typer:
    app = typer.Typer(
        cls=_WholeSummaries,
        callback=_root,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in [chosen] if chosen in COMMANDS else COMMANDS:
        command = getattr(import_module(f"{__name__}.{COMMANDS[name]}"), name)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, cls=_WholeSummaries)
        else:
            app.command(cls=ManyValues)(command)
    return app


def _flags_of(command: Any, arguments: list[str]) -> frozenset[str]:
    for name in arguments[:2]:  # Go down to the subcommand, such as `results add`.
        command = getattr(command, "commands", {}).get(name, command)
    return frozenset(flag for parameter in command.params for flag in parameter.opts)


def main(arguments: list[str] | None = None) -> None:
    """Exit with 0 on success, 2 for input that the user can fix, and 1 for anything else."""
    arguments = sys.argv[1:] if arguments is None else arguments
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    command = typer.main.get_command(_app(arguments[0] if arguments else None))
    token = COMMAND_FLAGS.set(_flags_of(command, arguments))
    try:
        try:
            command(arguments, prog_name="propara-eval")
        finally:
            with suppress(BrokenPipeError):  # Its reader, such as `head`, has had enough.
                sys.stdout.flush()
    except InputError as error:
        notify(f"Error: {error}")
        sys.exit(2)
    except OSError as error:
        if not (fixable := from_os_error(error)):
            raise
        notify(f"Error: {fixable}")
        if error.filename is None:
            sys.stdout = None  # Otherwise Python would try to flush it again on exit.
        sys.exit(2)
    finally:
        COMMAND_FLAGS.reset(token)
