"""Running a command's jobs in turn. One that fails does not stop the others."""

import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from ..core.console import notify
from ..core.errors import InputError, from_os_error
from .experiment import Experiment
from .job import Job
from .protocol import Expected, Forecasts
from .runner import Preview, RunOutcome, preview_job, run_job
from .store import dollars, enough_for

Result = TypeVar("Result")

# A request takes about as long as writing this many more tokens would.
_TOKENS_PER_REQUEST = 20


class Planned(NamedTuple):
    preview: Preview
    # Its requests, without those that an earlier run of the command sends.
    own: Expected
    # The number of those.
    shared: int

    @classmethod
    def alone(cls, preview: Preview) -> "Planned":
        return next(_without_repeats([preview]))


class _Timed(NamedTuple):
    job: Job
    work: float
    seconds: float


@dataclass
class Sweep:
    jobs: Sequence[Job]
    experiment: Experiment
    failures: list[tuple[Job, Exception]] = field(default_factory=list)

    @property
    def exit_status(self) -> int:
        if not self.failures:
            return 0
        return 2 if all(isinstance(error, InputError) for _, error in self.failures) else 1

    def dry_run(self) -> list[Planned]:
        previews = (self._tried(preview_job, job) for job in self.jobs)
        return list(_without_repeats(filter(None, previews)))

    def run(self) -> list[RunOutcome]:
        expected = self._expected()
        if advice := self._advice_on_the_cap(expected):
            notify(f"The last runs will likely stop unfinished. {advice}")
        work, timed, outcomes = self._work(expected), list[_Timed](), []
        for index, job in enumerate(self.jobs):
            left = _time_left(timed, list(zip(self.jobs, work, strict=True))[index:])
            notify(f"[{index + 1}/{len(self.jobs)}] {job.label} on {job.gold.label}{left}")
            started = time.monotonic()
            if outcome := self._tried(run_job, job):
                outcomes.append(outcome)
                if outcome.is_new and work[index]:
                    timed.append(_Timed(job, work[index], time.monotonic() - started))
        if self.failures and (advice := self._advice_on_the_cap(self._expected())):
            notify(advice)
        return outcomes

    def _expected(self) -> dict[int, Expected]:
        """What each prompted job has left to ask, by the job's `id`."""
        previews = []
        for job in filter(_prompts, self.jobs):
            with suppress(Exception):  # The run itself will say what is wrong.
                previews.append(preview_job(job, self.experiment))
        return {id(each.preview.job): each.own for each in _without_repeats(previews)}

    def _advice_on_the_cap(self, expected: Mapping[int, Expected]) -> str | None:
        left, used = Expected.total(expected.values()), self.experiment.account().used
        caps = [job.cap for job in self.jobs if job.cap is not None]
        if not (caps and left.cost and used + left.cost > min(caps)):
            return None
        dearest = max(
            each.worst_cost / each.requests for each in expected.values() if each.requests
        )
        enough = enough_for(used, left.cost, dearest)
        return (
            f"These runs need about {dollars(left.cost)} more, which is past --max-cost "
            f"{min(caps):.10g}. With --max-cost {enough:.10g} they would likely all finish."
        )

    def _work(self, expected: Mapping[int, Expected]) -> list[float]:
        """Each job's size, in tokens if it prompts."""
        sizes = {
            key: e.output_tokens + _TOKENS_PER_REQUEST * e.requests for key, e in expected.items()
        }
        return [
            sizes.get(id(job), 0 if _prompts(job) else len(job.tested.grids)) for job in self.jobs
        ]

    def _tried(self, action: Callable[[Job, Experiment], Result], job: Job) -> Result | None:
        try:
            return action(job, self.experiment)
        except Exception as raised:
            error = from_os_error(raised) or raised
            if not isinstance(error, InputError):
                traceback.print_exc()
            why = str(error) if isinstance(error, InputError) else type(error).__name__
            notify(f"Error in {job.label} on {job.gold.label}: {why}")
            self.failures.append((job, error))
            return None


def _without_repeats(previews: Iterable[Preview]) -> Iterator[Planned]:
    """A prompt that two data sets share is sent once."""
    seen: set[object] = set()
    for preview in previews:
        requests = preview.forecast.requests if preview.forecast else {}
        own = [expected for key, expected in requests.items() if key not in seen]
        seen.update(requests)
        yield Planned(preview, Expected.total(own), len(requests) - len(own))


def _prompts(job: Job) -> bool:
    return issubclass(job.predictor.factory, Forecasts)


def _time_left(timed: Sequence[_Timed], waiting: Sequence[tuple[Job, float]]) -> str:
    """By the pace of the same predictor so far; or else, if it prompts, of any that does."""
    known = []
    for job, work in waiting:
        alike = [each for each in timed if each.job.predictor is job.predictor]
        alike = alike or [each for each in timed if _prompts(each.job) and _prompts(job)]
        if alike:
            known.append(work * sum(t.seconds for t in alike) / sum(t.work for t in alike))
    if not known:
        return ""
    seconds = sum(known)
    length = f"{seconds:.0f} s" if seconds < 90 else f"{seconds / 60:,.0f} min"
    return f"; {'about' if len(known) == len(waiting) else 'at least'} {length} left in all"
