"""Reading predictions from a log of Inspect, the evaluation framework, which can run our tasks."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from ..core.errors import InputError, require
from ..core.files import PathLike

FORMAT_VERSION = 1
# The key of our details in the task's metadata, and the name of our scorer.
KEY = "propara_eval"
SCORER = "tracks"

# The parts of Inspect's configuration that change what a model replies.
_SAMPLING = {"temperature", "max_tokens", "top_p", "top_k", "reasoning_effort", "reasoning_tokens"}
# Those that Inspect leaves out for some models, with only a warning.
_DROPPABLE = ("temperature", "top_k", "top_p")
_JSON_LOG = re.compile(rb'\s*\{\s*"version":\s*\d+,\s*"status"')


class InspectLog(NamedTuple):
    # The text of a prediction file.
    predictions: str
    model: str
    details: dict[str, Any]
    # How many replies there were, and how many were faulty, under the keys of a run's usage.
    counts: dict[str, int]
    # As a run's record has them. None in a log that does not say.
    unanswered: dict[str, list[str]] | None
    documents: int
    # The planned settings that were not sent. None if the log shows no request.
    dropped: list[str] | None


def is_inspect_log(path: PathLike) -> bool:
    name = os.fspath(path).lower()
    if not (name.endswith((".eval", ".json")) and Path(path).is_file()):
        return False
    with Path(path).open("rb") as file:
        return name.endswith(".eval") or bool(_JSON_LOG.match(file.read(100)))


def read_inspect_log(path: PathLike) -> InspectLog:
    require("inspect", "inspect_ai")
    from inspect_ai.log import read_eval_log

    name = os.fspath(path)
    with _reading(name):
        log = read_eval_log(name, exclude_fields={"events", "store", "attachments"})
    if not (details := (log.eval.metadata or {}).get(KEY)):
        raise InputError(
            f"{name} is a log of the task {log.eval.task}. "
            "Give a log of a task whose name starts with propara_eval/."
        )
    if details["format_version"] > FORMAT_VERSION:
        raise InputError(f"{name} was written by a later release. Upgrade propara-eval.")
    samples = log.samples or []
    if log.status != "success" or any(sample.error for sample in samples):
        raise InputError(f"{name} is of a run that did not finish. Use `inspect eval-retry` on it.")
    # Each scored document's id, with what our scorer kept of it.
    scored = [
        (str(sample.id), sample.scores[SCORER].metadata or {})
        for sample in samples
        if sample.scores and SCORER in sample.scores
    ]
    if not scored:
        raise InputError(
            f"{name} holds no scored document. Run the task again, and let Inspect score it."
        )
    counts: Counter[str] = Counter()
    for _, kept in scored:
        counts.update(kept["counts"])
    predictions = "".join(kept["predictions"] for _, kept in scored)
    sampling = log.plan.config.model_dump(include=_SAMPLING, exclude_none=True)
    dropped = None
    if request := _first_request(name, samples[0].id):
        dropped = [key for key in _DROPPABLE if key in sampling and not _holds(request, key)]
        sampling = {key: value for key, value in sampling.items() if key not in dropped}
        # Each request is given a seed of its own, so the plan has none.
        dropped = sorted(dropped if _holds(request, "seed") else [*dropped, "seed"])
    details = details | {"settings": details["settings"] | sampling}
    unanswered = None
    if all("unanswered" in kept for _, kept in scored):
        unanswered = {id: kept["unanswered"] for id, kept in scored if kept["unanswered"]}
    return InspectLog(
        predictions, log.eval.model, details, dict(counts), unanswered, len(scored), dropped
    )


def _first_request(name: str, sample_id: int | str) -> dict[str, Any] | None:
    """A request as it was sent. By default Inspect keeps the first few of each sample."""
    from inspect_ai.log import read_eval_log_sample

    with _reading(name):
        events = read_eval_log_sample(name, sample_id).events
    calls = (event.call for event in events if event.event == "model")
    return next((call.request for call in calls if call and not call.error), None)


def _holds(request: dict[str, Any], setting: str) -> bool:
    """Providers nest their settings in different ways, and some write topP or random_seed."""
    spellings = (setting, setting.replace("_", ""), f"random_{setting}")
    return any(
        _holds(value, setting)
        if isinstance(value, dict)
        else key.lower() in spellings and value is not None
        for key, value in request.items()
    )


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # It may come from the archive, the JSON or their validation.
        raise InputError(
            f"Inspect cannot read {name} ({type(error).__name__}). Copy the log again."
        ) from None
