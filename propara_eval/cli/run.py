"""`run`, `train` and `predictors`."""

import os
import shlex
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..core.console import notify, printable
from ..core.errors import InputError, counted
from ..data.installed import DEFAULT_GOLD
from . import options
from .score import print_scores

if TYPE_CHECKING:
    from ..runs.config import Config
    from ..runs.experiment import Experiment
    from ..runs.job import Job
    from ..runs.replay import Replayed
    from ..runs.runner import Preview, RunOutcome
    from ..runs.sweep import Sweep

# Of a run's usage.
_UNSHOWN = ("by_fold", "asked")


def run(
    predictor: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME...", help="Predictors, by name or module:Class."),
    ] = None,
    gold: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME...", help=f"Data sets to test on. [default: {DEFAULT_GOLD}]"),
    ] = None,
    split: Annotated[
        str | None, typer.Option(help="train, dev, test, or cv to cross-validate. [default: test]")
    ] = None,
    folds: Annotated[
        int | None, typer.Option(min=2, max=100, help="For --split cv. [default: 5]")
    ] = None,
    train: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME...", help="Data sets to learn from. [default: the one tested on]"
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(help="The run's folder, or the parent of several. [default: under results/]"),
    ] = None,
    seed: Annotated[
        list[int] | None, typer.Option(metavar="N...", min=0, help="A run for each.")
    ] = None,
    assignments: options.Assignments = None,
    limit: options.Limit = None,
    model: Annotated[
        list[str] | None, typer.Option(metavar="NAME...", help="Models; a run for each.")
    ] = None,
    base_url: options.BaseUrl = None,
    checkpoint: options.Checkpoint = None,
    prompts: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME|DIR...",
            help="Wordings: default, concise, formal, or a folder of templates; a run for each.",
        ),
    ] = None,
    max_cost: Annotated[
        str | None,
        typer.Option(metavar="USD", help="The most that all the runs in --out may cost together."),
    ] = None,
    batch: Annotated[bool, typer.Option("--batch", help="The same as --set batch=true")] = False,
    repeat: Annotated[
        Path | None,
        typer.Option("--from", metavar="PATH", help="Repeat a recorded run, or a folder of runs."),
    ] = None,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="An experiment in TOML. Flags override it.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only say what would be done.")
    ] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Run even what is done; ask a server anew.")
    ] = False,
    as_json: options.AsJson = False,
) -> None:
    """Run every combination of predictors, models, data and seeds. Skips what is already done."""
    from ..runs.config import Config
    from ..runs.config_file import read_config
    from ..runs.experiment import Experiment
    from ..runs.runner import preview_job, run_job
    from ..runs.settings import parse_assignments
    from ..runs.sweep import Sweep

    settings = parse_assignments(
        assignments or (), base_url=base_url, checkpoint=checkpoint, max_cost=max_cost,
        batch="true" if batch else None,
    )  # fmt: skip
    flags = Config(
        predictors=predictor or (), gold=gold or (), split=split, folds=folds, train=train or (),
        out=out, seeds=seed or (), limit=limit, prompts=prompts or (), model=model or (),
        settings=settings,
    )  # fmt: skip
    flags.refuse_repeated_settings()
    if repeat and (config or predictor or gold or split or train or limit or folds):
        raise InputError("--from brings its own predictor and data. Add only settings or seeds.")
    if repeat and _is_a_replay(repeat, flags) and not dry_run:
        _replay(repeat, flags, as_json=as_json)
        return
    chosen = read_config(config).overridden_by(flags) if config else flags
    jobs, out = _repeated(repeat, flags) if repeat else chosen.jobs(), chosen.out
    # Before the run, which may replace the record.
    checked = None if dry_run else _checked_alone(jobs, flags)
    experiment = Experiment.of(jobs, out, force=force)
    try:
        if len(jobs) > 1:
            _sweep(Sweep(jobs, experiment), is_dry=dry_run, as_json=as_json)
        elif dry_run:
            _preview(preview_job(jobs[0], experiment), as_json=as_json)
        else:
            _show(run_job(jobs[0], experiment), experiment, as_json=as_json)
    finally:
        with suppress(InputError):  # It must not hide why the run stopped.
            if (account := experiment.account()).used:
                notify(f"The experiment in {experiment.out} has cost {account}.")
    if checked:
        notify(
            f"{repeat} DIFFERS. {checked.fault}"
            if checked.fault
            else f"{repeat} matches its record."
        )
        if checked.fault and not checked.is_outdated:
            raise typer.Exit(1)


def _holds_runs(source: Path, flags: "Config") -> bool:
    """An experiment that began with one run has that at its top, and the others below."""
    from ..runs.folder import run_folders_in

    if not source.is_dir():
        return False
    if (source / "run.json").exists():
        return not flags.varies_runs and len(run_folders_in(source)) > 1
    if flags.varies_runs:
        raise InputError(
            "Each run in the folder has its own seed, model and wording. Name one run."
        )
    return True


def _is_a_replay(source: Path, flags: "Config") -> bool:
    from ..runs.settings import Setting

    offline = Setting("offline", bool, False, "").parse(flags.settings.get("offline", False))
    return offline and (_holds_runs(source, flags) or _prompted_no_model(source, flags))


def _prompted_no_model(source: Path, flags: "Config") -> bool:
    from ..runs.folder import read_record

    is_as_it_was = source.is_dir() and not flags.varies_runs
    return is_as_it_was and "offline" not in read_record(source).settings


def _checked_alone(jobs: list["Job"], flags: "Config") -> "Replayed | None":
    """One run that is read again as it was is checked too, as the runs in a folder are."""
    from ..runs.replay import replay_alone

    earlier = jobs[0].repeats
    if len(jobs) > 1 or flags.varies_runs or not (earlier and earlier.is_replayed):
        return None
    return replay_alone(earlier.folder, flags.settings) if earlier.record.has_ended else None


def _repeated(source: Path, flags: "Config") -> list["Job"]:
    from ..runs.repeat import plan_repeat, plan_repeats

    if _holds_runs(source, flags):
        return plan_repeats(source, flags.settings)
    return plan_repeat(source, flags.settings, flags.seeds, flags.model, flags.prompts)


def _replay(source: Path, flags: "Config", *, as_json: bool) -> None:
    from ..boards.replay import replay_record, replay_table
    from ..render.text import print_tables
    from ..runs.replay import replay

    runs = list(replay(source, flags.settings, flags.out))
    if as_json:
        options.emit_json(list(map(replay_record, runs)))
    else:
        print_tables([replay_table(runs)])
    if any(run.fault for run in runs):
        raise typer.Exit(1)


def _preview(preview: "Preview", *, as_json: bool) -> None:
    from ..boards.sweep import describe, dry_run_dict
    from ..runs.sweep import Planned

    planned = Planned.alone(preview)
    if as_json:
        options.emit_json(dry_run_dict(planned))
    else:
        print(printable(describe(planned)))


def _show(outcome: "RunOutcome", experiment: "Experiment", *, as_json: bool) -> None:
    folder, record, scores, _ = outcome
    _say_if_unranked(outcome)
    if as_json:
        options.emit_json(_as_dict(outcome, experiment))
        return
    print(printable(f"{record.name}, {record.status}: {folder}\n"))
    if scores:
        print_scores(scores)
    totals = (f"{key}: {value}" for key, value in record.usage.items() if key not in _UNSHOWN)
    print(printable(", ".join(totals)))


def _sweep(sweep: "Sweep", *, is_dry: bool, as_json: bool) -> None:
    from ..boards.sweep import dry_run_dict, dry_run_table, results_table
    from ..render.text import print_tables

    if is_dry and as_json:
        options.emit_json(list(map(dry_run_dict, sweep.dry_run())))
    elif is_dry:
        print_tables([dry_run_table(sweep.dry_run())])
    else:
        outcomes, experiment = sweep.run(), sweep.experiment
        for outcome in outcomes:
            _say_if_unranked(outcome)
        notes = [
            f"{counted(len(outcomes), 'run')} of {len(sweep.jobs)} finished, in {experiment.out}."
        ]
        if as_json:
            options.emit_json([_as_dict(outcome, experiment) for outcome in outcomes])
        elif scored := [outcome for outcome in outcomes if outcome.scores]:
            command = shlex.join(["propara-eval", "table", str(experiment.out)])
            notes.append(f"For a paper's table: `{command}`")
            print_tables([results_table(scored, experiment.bills(), notes)])
        else:
            print(printable(" ".join(notes)))
    if sweep.failures:
        failed = [f"  {job.label} on {job.gold.label}" for job, _ in sweep.failures]
        again = "" if is_dry else " Mend the cause, and the same command runs only these."
        notify(
            f"Error: {len(failed)} of {len(sweep.jobs)} runs failed, as said above.{again}", *failed
        )
        raise typer.Exit(sweep.exit_status)


def _say_if_unranked(outcome: "RunOutcome") -> None:
    folder, record = outcome.folder, outcome.record
    if why := "; ".join(record.warnings):
        hint = "" if record.overlap else f" See `propara-eval replies {folder} --unparsed`."
        notify(f"The run in {folder} is not ranked: {why}.{hint}")


def _as_dict(outcome: "RunOutcome", experiment: "Experiment") -> dict[str, object]:
    folder, record, scores, _ = outcome
    account = experiment.account()._asdict()
    return scores.to_dict() | {"folder": str(folder), "usage": record.usage, "account": account}


def predictors(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="Show this one's settings.")
    ] = None,
) -> None:
    """List the predictors, or one predictor's settings."""
    from ..render.table import Table
    from ..render.text import print_tables
    from ..runs.registry import find_predictor, predictor_names
    from ..runs.settings import REQUIRED

    if name:
        found = find_predictor(name)
        rows = [
            [s.name, s.type_name, "required" if s.default is REQUIRED else str(s.default), s.help]
            for s in found.settings.values()
        ]
        notes = [] if rows else ["It has no settings."]
        print_tables(
            [Table(f"{name}: {found.summary}", ["setting", "type", "default", ""], rows, notes)]
        )
        return
    rows = []
    for name in predictor_names():
        try:
            found = find_predictor(name)
        except Exception as error:  # Someone else's broken package must not hide the rest.
            notify(f"{name} does not load: {error}")
            continue
        rows.append(
            [name, ", ".join(found.tasks), "yes" if found.learns({}) else "", found.summary]
        )
    print_tables([Table("", ["predictor", "tasks", "learns", ""], rows)])


def train(
    predictor: options.OnePredictor,
    source: Annotated[
        str, typer.Option("--train", metavar="NAME|PATH", help="The data set to learn from.")
    ],
    out: Annotated[
        Path | None,
        typer.Option(help="The checkpoint's folder. [default: where `run` looks]"),
    ] = None,
    seed: Annotated[int | None, typer.Option(help="The same as --set seed=...")] = None,
    model: options.OneModel = None,
    assignments: options.Assignments = None,
) -> None:
    """Fine-tune a model, and print its checkpoint's folder. The same command resumes it."""
    from ..runs.plan import train_predictor
    from ..runs.settings import parse_assignments

    settings = parse_assignments(assignments or (), seed=seed, model=model)
    folder = train_predictor(predictor, source, settings, out)
    if os.environ.get("RANK", "0") == "0":  # Under a launcher such as torchrun, print only once.
        print(printable(str(folder)))
