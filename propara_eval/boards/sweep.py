"""What `run` prints: what a dry run would do, and the results of several runs."""

from collections.abc import Sequence

from ..core.errors import counted
from ..render.table import NO_GROUP, Cell, Figure, Group, Table, count
from ..runs.command import capped_cost
from ..runs.plan import Job
from ..runs.protocol import Expected
from ..runs.runner import Outcome, Preview
from ..runs.sweep import Planned
from ..systems.across import ResolverAcross
from ..systems.requests import Runs
from ..systems.rows import Row, rows_of
from ..systems.system import caveats
from .board import Board, Resampling
from .columns import columns_across

_THINKING = "A reasoning model bills its thinking too, which only the higher figure allows for."


def describe(preview: Preview) -> str:
    """A dry run of one job, with one of its prompts."""
    job, is_done, forecast, text = preview
    gold = job.tested
    cells = sum(document.steps * (len(document.entities) or 1) for document in gold.documents)
    trained = f", trained on {job.training.source}" if job.training else ""
    size = f"{gold.label}, {len(gold.grids)} documents, {cells:,} cells"
    lines = ["; ".join([f"{job.predictor.name}{trained}: {size}", *_remarks(job, is_done)])]
    if forecast:
        total = Expected.total(forecast.requests.values())
        cost = f"no price is known for {job.settings.get('served_as') or job.settings['model']}"
        if forecast.prices:
            cost = f"about ${total.cost:,.2f}, at most ${total.worst_cost:,.2f}"
            cost += f" (prices: {forecast.prices})\n{_THINKING}"
        lines += [
            f"requests: {total.requests:,}, for {total.replies:,} replies; "
            f"{forecast.stored_replies:,} replies are cached",
            f"tokens: about {total.input_tokens:,} in and {total.output_tokens:,} out",
            f"cost: {cost}",
            *(f"\n--- {each['role']} ---\n{each['content']}" for each in forecast.example),
        ]
    return "\n".join(filter(None, [*lines, text]))


def dry_run_table(planned: Sequence[Planned]) -> Table:
    """A line for each run, and their total."""
    forecasts = [each.preview.forecast for each in planned if each.preview.forecast]
    is_priced = all(forecast.prices for forecast in forecasts)
    rows: list[list[Cell]] = []
    for (job, is_done, forecast, text), own, shared in planned:
        remarks = _remarks(job, is_done) + text.splitlines()
        remarks += [f"{shared:,} more are shared with a run above"] if shared else []
        figures = (
            _expected(own, is_priced=bool(forecast.prices)) if forecast else [Figure(None)] * 5
        )
        documents = count(len(job.tested.grids))
        rows.append(
            [
                job.label,
                job.gold.label,
                documents,
                *figures[: 5 * bool(forecasts)],
                "; ".join(remarks),
            ]
        )
    if not forecasts:
        return Table(
            "", ["run", "data", "documents", ""], rows, [f"{counted(len(rows), 'run')} in all."]
        )
    total = _expected(Expected.total(each.own for each in planned), is_priced=is_priced)
    rows.append(["total", counted(len(planned), "run"), "", *total, ""])
    notes = [f"Prices: {each}." for each in dict.fromkeys(f.prices for f in forecasts) if each]
    notes += [_THINKING] if notes else []
    notes += (
        [] if is_priced else ["A dash is a model with no known price; --set prices=FILE gives one."]
    )
    columns = ["requests", "tokens in", "tokens out", "about ($)", "at most ($)"]
    return Table("", ["run", "data", "documents", *columns, ""], rows, notes)


def dry_run_dict(planned: Planned) -> dict[str, object]:
    """A row of the dry run's table. The rows add up to its total."""
    (job, is_done, forecast, _), own, shared = planned
    size = {"run": job.label, "data": job.gold.label, "documents": len(job.tested.grids)}
    expected: dict[str, object] = {}
    if forecast:
        expected = {**own._asdict(), "shared_requests": shared}
        if not forecast.prices:
            expected.update(cost=None, worst_cost=None)
    return {**size, "done": is_done, **expected}


def results_table(outcomes: Sequence[Outcome], notes: Sequence[str]) -> Table:
    """The headline scores, as `table` would set them, with each row's cost."""
    by_system: dict[object, Runs] = {}
    for folder, record, *_ in outcomes:
        key = record.system_id, record.gold, record.train
        by_system.setdefault(key, Runs()).append(str(folder))
    resolver = ResolverAcross()
    systems = resolver.resolve(by_system.values())
    golds, rows = resolver.golds, rows_of(systems, resolver.golds)
    board = Board(rows, golds, columns_across(golds, systems, ()), Resampling(), digits=1)
    groups = [Group(golds[c.place].name, f"{golds[c.place].name}:") for c in board.columns]
    cells: list[list[Cell]] = [
        [row.label, *figures, Figure(_cost_of(row), digits=2)]
        for row, figures in zip(rows, board.figures(), strict=True)
    ]
    headings = ["system", *(column.full_heading for column in board.columns), "cost ($)"]
    if all(_cost_of(row) is None for row in rows):
        headings, cells = headings[:-1], [each[:-1] for each in cells]
    return Table(
        "",
        headings,
        cells,
        [*caveats(systems), *board.warnings, *notes],
        board.digits,
        groups=[NO_GROUP, *groups, NO_GROUP] if len(golds) > 1 else (),
        signatures=board.signatures(is_resampled=False),
    )


def _remarks(job: Job, is_done: bool) -> list[str]:
    remarks = [f"trained once for each of {job.folds} folds"] if job.is_cross_validated else []
    return remarks + (["already done"] if is_done else [])


def _expected(expected: Expected, *, is_priced: bool) -> list[Figure]:
    counts = (expected.requests, expected.input_tokens, expected.output_tokens)
    costs = (expected.cost, expected.worst_cost)
    return [*map(count, counts), *(Figure(cost if is_priced else None) for cost in costs)]


def _cost_of(row: Row) -> float | None:
    """Replies that runs share count for the first that asked, so the rows add up to the bill."""
    usages = [record.usage for system in row.systems for record in system.records]
    return sum(map(capped_cost, usages)) if any("cost" in usage for usage in usages) else None
