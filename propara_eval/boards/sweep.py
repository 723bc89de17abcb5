"""What `run` prints: what a dry run would do, and the results of several runs."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..core.errors import counted
from ..core.grouping import grouped
from ..render.table import Cell, Figure, Table, count
from ..runs.job import Job
from ..runs.runner import RunOutcome
from ..runs.sweep import Planned
from ..systems.folders import Run, record_of, without_trials
from ..systems.loader import Loader
from ..systems.requests import Request
from ..systems.rows import Row, rows_of
from ..systems.system import caveats_of_data
from .board import Board, Resampling
from .columns import columns_across

_GUESS = (
    "The lower figure is a guess, which leaves out a reasoning model's thinking. After a pilot "
    "with --limit 1 and the same --out, it rests on the bills."
)
_FORECAST_COLUMNS = {
    "requests": "requests",
    "input_tokens": "tokens in",
    "output_tokens": "tokens out",
    "cost": "about ($)",
    "worst_cost": "at most ($)",
}


def describe(planned: Planned) -> str:
    """A dry run of one job, with one of its prompts."""
    job, is_done, forecast, text = planned.preview
    gold = job.tested
    cells = sum(document.cells for document in gold.documents)
    trained = f", trained on {job.training.source}" if job.training else ""
    size = f"{gold.label}, {len(gold.grids)} documents, {cells:,} cells"
    lines = ["; ".join([f"{job.predictor.name}{trained}: {size}", *_remarks(job, is_done)])]
    if forecast:
        unshared = planned.own
        cost = f"no price is known for {_model_of(job)}"
        if forecast.prices:
            cost = f"about ${unshared.cost:,.2f}, at most ${unshared.worst_cost:,.2f}"
            learnt = f"It rests on the bills for {counted(forecast.learnt_from, 'request')}."
            cost += f" (prices: {forecast.prices})\n{learnt if forecast.learnt_from else _GUESS}"
        lines += [
            f"requests: {unshared.requests:,}, for {unshared.replies:,} replies; "
            f"{forecast.stored_replies:,} replies are cached",
            f"tokens: about {unshared.input_tokens:,} in and {unshared.output_tokens:,} out",
            f"cost: {cost}",
            *_shutdown_notice(planned),
            *(f"\n--- {each['role']} ---\n{each['content']}" for each in forecast.example),
        ]
    return "\n".join(filter(None, [*lines, text]))


def dry_run_dict(planned: Planned) -> dict[str, Any]:
    """A row of the dry run's table. Its costs are None if the model has no known price."""
    job, is_done, forecast, _ = planned.preview
    row = {"run": job.label, "data": job.gold.label, "documents": len(job.tested.grids)}
    if not forecast:
        return {**row, "done": is_done}
    costs = {} if forecast.prices else {"cost": None, "worst_cost": None}
    expected = {**planned.own._asdict(), **costs, "shared_requests": planned.shared}
    return {
        **row,
        "done": is_done,
        **expected,
        "learnt_from": forecast.learnt_from,
        "shutdown": forecast.shutdown,
    }


def dry_run_table(planned: Sequence[Planned]) -> Table:
    """A line for each run, and the total of those that prompt a model."""
    records = list(map(dry_run_dict, planned))
    prompted = [record for record in records if "requests" in record]
    columns = _FORECAST_COLUMNS if prompted else {}
    rows: list[list[Cell]] = []
    for record, each in zip(records, planned, strict=True):
        job, is_done, _, text = each.preview
        remarks = _remarks(job, is_done) + text.splitlines()
        if each.shared:
            remarks.append(f"{each.shared:,} more are shared with a run above")
        figures = [_total(key, [record]) for key in ("documents", *columns)]
        rows.append([record["run"], record["data"], *figures, "; ".join(remarks)])
    headings = ["run", "data", "documents", *columns.values(), ""]
    runs = counted(len(planned), "run")
    if not prompted:
        return Table("", headings, rows, [f"{runs} in all."])
    rows.append(["total", runs, "", *(_total(key, prompted) for key in columns), ""])
    prices = [each.preview.forecast.prices for each in planned if each.preview.forecast]
    notes = [f"Prices: {source}." for source in dict.fromkeys(prices) if source]
    if any(each["cost"] and not each["learnt_from"] for each in prompted):
        notes.append(_GUESS)
    if not all(prices):
        notes.append("A dash is a model with no known price; --set prices=FILE gives one.")
    notes += dict.fromkeys(notice for each in planned for notice in _shutdown_notice(each))
    return Table("", headings, rows, notes)


def _shutdown_notice(planned: Planned) -> list[str]:
    job, _, forecast, _ = planned.preview
    if not (forecast and forecast.shutdown):
        return []
    return [
        f"OpenAI's date for shutting down {_model_of(job)} is {forecast.shutdown}. "
        f"For another model: `propara-eval run --predictor {job.predictor.name} --model NAME`"
    ]


def _model_of(job: Job) -> object:
    return job.settings.get("served_as") or job.settings["model"]


def _total(key: str, records: Sequence[dict[str, Any]]) -> Figure:
    if any(record.get(key) is None for record in records):
        return Figure(None)
    total = sum(record[key] for record in records)
    return Figure(total) if key.endswith("cost") else count(total)


def results_table(
    outcomes: Sequence[RunOutcome], bills: Mapping[Path, float], notes: Sequence[str]
) -> Table:
    """The headline scores, as `table` would set them, with each row's cost."""
    runs, trials = without_trials([Run(each.folder, record_of(each.folder)) for each in outcomes])
    by_system = grouped(runs, lambda run: (run.record.system_id, run.record.gold, run.record.train))
    loader = Loader(column_golds=())
    systems = loader.systems_of(list(map(Request.of_runs, by_system.values())))
    golds, rows = loader.parts, rows_of(systems, loader.parts)
    board = Board(rows, golds, columns_across(golds, systems, ()), Resampling(), digits=1)
    headings = ["system"]
    for column in board.columns:
        data_set = f"{golds[column.gold_index].name}: " if len(golds) > 1 else ""
        headings.append(data_set + column.full_heading)
    cells: list[list[Cell]] = [
        [row.label, *figures] for row, figures in zip(rows, board.figures(), strict=True)
    ]
    costs = [_cost_of(row, bills) for row in rows]
    if any(cost is not None for cost in costs):
        headings.append("cost ($)")
        for row_cells, cost in zip(cells, costs, strict=True):
            row_cells.append(Figure(cost, digits=2))
    left_out = [f"{trial.folder} is left out: {trial.why}." for trial in trials]
    notes = [*caveats_of_data(systems), *board.warnings, *left_out, *notes]
    signatures = board.signatures(is_resampled=False)
    return Table("", headings, cells, notes, board.digits, signatures=signatures)


def _remarks(job: Job, is_done: bool) -> list[str]:
    remarks = [f"trained once for each of {job.folds} folds"] if job.is_cross_validated else []
    return remarks + (["already done"] if is_done else [])


def _cost_of(row: Row, bills: Mapping[Path, float]) -> float | None:
    """Replies that runs share count for the first that asked, so the rows add up to the bill."""
    seeds = [seed for system in row.systems for seed in system.seeds]
    if not any(seed.record and "cost" in seed.record.usage for seed in seeds):
        return None
    return sum(bills.get(seed.folder, 0) for seed in seeds if seed.folder)
