"""An experiment is an `--out` folder. Its runs share one store, and so their replies and a cap."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from uuid import uuid4

from ..core.home import REPLIES, RESULTS
from .folder import ATTEMPT, holds_a_result, record_in
from .identity import new_record
from .job import Job
from .protocol import Attempt
from .record import RECORD, RunRecord, folder_name
from .store import Account, account_in, bills_in

# The end of a run's folder name, which releases have made in different ways.
_HASH = re.compile(r"_[0-9a-f]{6}$")


@dataclass(frozen=True)
class Experiment:
    out: Path
    # Whether each run gets a folder of its own under `out`.
    in_subfolders: bool
    # The mark of the runs that this command's `--force` makes again.
    forced: str | None = None

    @classmethod
    def of(cls, jobs: Sequence[Job], out: Path | None, *, force: bool) -> "Experiment":
        is_sweep = out is None or len(jobs) > 1 or any(_swept_runs(out))
        experiment = cls(out or RESULTS, is_sweep)
        if not force:
            return experiment
        stopped = filter(None, map(experiment._stopped_force, jobs))
        return replace(experiment, forced=next(stopped, uuid4().hex[:8]))

    @property
    def store(self) -> Path:
        return self.out / REPLIES

    def account(self) -> Account:
        return account_in(self.store)

    def bills(self) -> dict[Path, float]:
        """By the folder of the run that asked."""
        return {self.out / payer: cost for payer, cost in bills_in(self.store).items()}

    def folder_for(self, record: RunRecord) -> Path:
        whole = record_in(self.out)
        if not self.in_subfolders:
            # A trial must not take the place of a whole run, even of one that is to be resumed.
            is_trial = record.limit and whole and whole.limit is None
            return self.out / f"limit{record.limit}" if is_trial else self.out
        named = self.out / folder_name(record)
        if (named / RECORD).exists():
            return named
        # It may have been run alone, or from another working folder.
        if whole and whole.run_id == record.run_id:
            return self.out
        swept = _swept_runs(self.out)
        return next((folder for folder, run in swept if run.run_id == record.run_id), named)

    def attempt_at(self, folder: Path, *, is_dry: bool) -> Attempt:
        place = folder / ATTEMPT if holds_a_result(folder) else folder
        payer = folder.relative_to(self.out).as_posix()
        return Attempt(place, self.store, payer, self.forced, is_dry)

    def _stopped_force(self, job: Job) -> str | None:
        """The mark of an earlier `--force` that has not finished the job's run."""
        with suppress(Exception):  # The run itself will say what is wrong.
            wanted = new_record(job, job.build(), self.out)
            stopped = record_in(self.attempt_at(self.folder_for(wanted), is_dry=True).folder)
            if stopped and not stopped.has_ended and stopped.run_id == wanted.run_id:
                return stopped.forced
        return None


def runs_in(out: Path) -> Iterator[tuple[Path, RunRecord]]:
    """An experiment's runs, trials and unfinished attempts."""
    folders = [out, *sorted(out.glob("limit*")), *(folder for folder, _ in _swept_runs(out))]
    for folder in dict.fromkeys(folders):
        for place in (folder, folder / ATTEMPT):
            if record := record_in(place):
                yield place, record


def _swept_runs(out: Path) -> Iterator[tuple[Path, RunRecord]]:
    """Those in the subfolders that a sweep gave them. Any other is an experiment of its own."""
    for path in sorted(out.glob(f"*/{RECORD}")):
        record = record_in(path.parent)
        if record and _HASH.sub("", path.parent.name) == _HASH.sub("", folder_name(record)):
            yield path.parent, record
