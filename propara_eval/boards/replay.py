"""What a replay prints: each run's recorded score, beside the one that it gets now."""

from collections.abc import Sequence
from typing import Any

from ..core.errors import counted
from ..render.table import Cell, Figure, Table
from ..runs.replay import Replayed
from ..scoring.scores import rounded
from ..systems.key import key_of

_SCORED_ONLY = (
    "A run that trained a network, or whose predictor could send a request, is not made again. "
    "Its stored predictions are scored."
)


def replay_record(run: Replayed) -> dict[str, Any]:
    metric = run.scores.families[0].headline if run.scores else None
    now = run.scores[metric] if run.scores and metric else None
    return {
        "folder": str(run.folder),
        "name": run.record.name,
        "metric": metric,
        "recorded": run.recorded(metric) if metric else None,
        "replayed": rounded(now),
        "made_again": run.is_made_again,
        "matches": run.fault is None,
        "fault": run.fault,
    }


def replay_table(runs: Sequence[Replayed]) -> Table:
    rows: list[list[Cell]] = []
    for run in runs:
        found, record = replay_record(run), run.record
        verdict = "matches" if run.is_made_again else "matches; only scored"
        rows.append(
            [
                str(key_of(record).short),
                record.wording or "",
                "" if record.seed is None else str(record.seed),
                f"{record.gold} {record.split}",
                found["metric"] or "",
                Figure(found["recorded"]),
                Figure(found["replayed"]),
                "DIFFERS" if run.fault else verdict,
            ]
        )
    faults = [f"{run.folder}: {run.fault}" for run in runs if run.fault]
    notes = [_SCORED_ONLY] if any(not (run.is_made_again or run.fault) for run in runs) else []
    total = f"{len(runs) - len(faults)} of {counted(len(runs), 'run')} match their records."
    headings = ["system", "wording", "seed", "data", "metric", "recorded", "replayed", ""]
    return Table("", headings, rows, [*notes, *faults, total])
