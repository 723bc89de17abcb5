"""What the runs of one command share: a cap on their cost, and their replies.

Each run's record names the command and the job that made it. So a command that is given again
finds its own work on the disk, and never takes another's for it.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from uuid import uuid4

from ..core.errors import InputError
from ..core.files import as_json
from .plan import Job
from .protocol import Attempt
from .record import (
    ATTEMPT,
    RECORD,
    RunRecord,
    capped_cost,
    digest,
    folder_name,
    read_record,
    reply_archives,
)
from .secrets import Secrets

_FORCED = "-forced-"


@dataclass(frozen=True)
class Command:
    id: str
    out: Path
    # Whether each run gets a folder of its own under `out`.
    in_subfolders: bool
    force: bool

    @classmethod
    def of(cls, jobs: Sequence[Job], out: Path | None, *, force: bool) -> "Command":
        """The id ignores operational settings. With `force` it is new, unless one was stopped."""
        id = digest(repr(sorted(map(job_id, jobs))).encode())[:12]
        command = cls(id, out or Path("results"), out is None or len(jobs) > 1, force)
        if not force:
            return command
        stopped = (record.command_id or "" for _, record in command._runs() if not record.has_ended)
        new_id = id + _FORCED + uuid4().hex[:8]
        return replace(command, id=next((i for i in stopped if i.startswith(id + _FORCED)), new_id))

    def folder_for(self, record: RunRecord) -> Path:
        if self.in_subfolders:
            return self.out / folder_name(record)
        # A trial must not take the place of a whole run, even of one that is still to be resumed.
        whole = stored_in(self.out)
        is_trial = record.limit and whole and whole.limit is None
        return self.out / f"limit{record.limit}" if is_trial else self.out

    def accepts(self, done: RunRecord) -> bool:
        """Whether a finished run need not be made again."""
        return not self.force or done.command_id == self.id

    def may_reuse(self, stored: RunRecord, wanted: RunRecord) -> bool:
        """Whether the stored run's replies are the wanted run's own."""
        if not self.accepts(stored):
            return False
        if stored.job_id:
            return stored.job_id == wanted.job_id
        return all(getattr(stored, k) == getattr(wanted, k) for k in ("name", "seed", "gold_hash"))

    def attempt_in(self, folder: Path, wanted: RunRecord, replaced: Path | None) -> Attempt:
        """`replaced` is the folder of a finished result that the attempt is to replace."""
        stored = {place: stored_in(place) for place in (folder, replaced) if place}
        own = {p: run for p, run in stored.items() if run and self.may_reuse(run, wanted)}
        others = [
            (place, record)
            for place, record in self._runs()
            if record.command_id == self.id and record.job_id not in (None, wanted.job_id)
        ]
        return Attempt(
            folder,
            own_archives=[path for place in own for path in reply_archives(place)],
            shared_archives=[a for p, run in others if run.has_ended for a in reply_archives(p)],
            cost_so_far=_cost_of(record for _, record in others),
            predates_archives=any(run.job_id is None for run in own.values()),
        )

    def cost(self) -> float:
        """Of all its runs so far, as the cap counts it. Those that failed count too."""
        return _cost_of(record for _, record in self._runs() if record.command_id == self.id)

    def _runs(self) -> Iterator[tuple[Path, RunRecord]]:
        """The runs in the folders that this command would write. A renamed copy is none."""
        subfolders = "*" if self.in_subfolders else "limit*"
        folders = sorted(path.parent for path in self.out.glob(f"{subfolders}/{RECORD}"))
        for folder in folders if self.in_subfolders else [self.out, *folders]:
            for place in (folder, folder / ATTEMPT):
                if (record := stored_in(place)) and self.folder_for(record) == folder:
                    yield place, record


def stored_in(folder: Path) -> RunRecord | None:
    with suppress(InputError):
        return read_record(folder / RECORD)
    return None


def _cost_of(records: Iterable[RunRecord]) -> float:
    # A run's unfinished attempt comes last, and takes the place of its earlier result.
    return sum({record.job_id: capped_cost(record.usage) for record in records}.values())


def job_id(job: Job) -> str:
    operational = job.predictor.operational
    settings = as_json({k: value for k, value in job.settings.items() if k not in operational})
    train_hash = job.training and job.training.train.data_hash
    data = (job.gold.name, job.gold.data_hash, train_hash, job.tested.selection, job.folds)
    summary = (job.predictor.name, Secrets(settings).hide(settings), data)
    return digest(repr(summary).encode())[:12]
