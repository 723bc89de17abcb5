"""Bringing what earlier releases paid for into an experiment's store.

Until format version 2 of its record, a run kept its replies in a cache of its own while it ran,
then in its archive alone, and its cost in the record. Release 0.1 kept all in the data folder.
"""

import json
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from propara_eval import InputError
from propara_eval.core.files import parse_json
from propara_eval.core.home import REPLIES
from propara_eval.questions.chat import NO_REPLY, Request, Tokens, digest, token_limit_in
from propara_eval.runs.experiment import runs_in
from propara_eval.runs.folder import ATTEMPT, reply_archives
from propara_eval.runs.paths import settings_from_here
from propara_eval.runs.record import RECORD, RunRecord
from propara_eval.runs.store import Pending, Store, StoredReply

from .archive import Archive, reply_from_json, request_key
from .models import Price, price_of
from .weights import Weights, name_of

# Subjects of notes: the runs that have been brought in, and the models that release 0.1 asked.
_UPGRADED, _IN_THE_DATA_FOLDER = "upgraded", "in the data folder"
# A pending request's prompt is not stored, so it is taken to be this long.
_PROMPT_TOKENS = 4000


def old_runs_in(out: Path) -> list[tuple[Path, RunRecord]]:
    return [
        (folder, record)
        for folder, record in runs_in(out)
        if not record.run_id and record.origin == "run" and "prompt_hash" in record.provenance
    ]


def upgrade(store: Store, out: Path) -> None:
    for folder, record in old_runs_in(out):
        name = f"{folder.relative_to(out).as_posix()} {record.started}"
        with store.transaction():
            if name not in store.notes(_UPGRADED):
                _bring_in(store, folder, record, out)
                store.add_note(_UPGRADED, name)


class FormerKeys:
    """Where else a reply may be: in an old run's cache or archive, or under its model's path."""

    def __init__(self, weights: Weights, store: Store, payer: str) -> None:
        self._weights = weights
        notes = map(json.loads, store.notes(f"runs of {weights.name}"))
        runs = sorted(notes, key=lambda run: (run[0], run[2]), reverse=True)
        # The newest comes first. Those before the last `--force` had other weights.
        last_force = next((mark for _, mark, _ in runs if mark), None)
        since = min((started for started, mark, _ in runs if mark == last_force), default="")
        others = [run for started, _, run in runs if started >= since]
        own = [run for _, _, run in runs if run == payer]
        self._runs = list(dict.fromkeys([*own, *others]))

    def __call__(self, request: Request, key: str) -> Iterator[str]:
        weights, prompt, sampling = self._weights, request.prompt, request.sampling
        for run in self._runs:
            yield f"{run} {key}"
            yield f"{run} {weights.public_name} {request_key(prompt, sampling)}"
        if weights.description["model"] != weights.options.model:
            as_typed = weights.description | {"model": weights.options.model}
            yield digest([as_typed, prompt.key(), sampling])


def was_shared(weights: Weights, store: Store, repeated: Path | None) -> bool:
    """Whether release 0.1 asked these weights, for this experiment or for the run to repeat."""
    if repeated and _is_of_the_first_release(repeated):
        return True
    return weights.name in store.notes(_IN_THE_DATA_FOLDER)


def is_in_no_account(request: Pending) -> bool:
    """Whether an earlier release submitted it, so that whoever collects it must pay."""
    return request.id.startswith(request.key[:40])


def _bring_in(store: Store, folder: Path, record: RunRecord, out: Path) -> None:
    payer = (folder.parent if folder.name == ATTEMPT else folder).relative_to(out).as_posix()
    name = name_of(record.provenance, record.settings.get("model"))
    store.add_note(f"runs of {name}", json.dumps([record.started or "", _force_in(folder), payer]))
    if _is_of_the_first_release(folder):
        store.add_note(_IN_THE_DATA_FOLDER, name)
    with closing(Store(folder / REPLIES, as_copy=True)) as cache:
        keys = cache.all_keys()
        replies = [row._replace(key=f"{payer} {key}") for key in keys for row in cache.replies(key)]
        pending = [request for key in keys for request in cache.pending(key)]
    # A stopped `--force` says that the weights have changed since the finished run.
    for path in [] if _force_in(folder / ATTEMPT) else reply_archives(folder):
        with suppress(InputError):  # A damaged one must not stop the experiment's other runs.
            replies += _rows_of(Archive.read(path), payer)
    store.add_replies(replies)
    store.add_pending(pending)
    price = _price_in(record, folder)
    if price:
        store.reserve({each.reservation: _worst_cost(each, price) for each in pending}, None)
    cost = record.usage.get("capped_cost", record.usage.get("cost", 0.0))
    if price and not record.usage:  # A killed run recorded none. Its two files may overlap.
        texts = {row.reply for row in replies}
        cost = sum(price.of(reply_from_json(json.loads(text)).tokens) for text in texts)
    store.bill(payer, cost)


def _force_in(folder: Path) -> str | None:
    """The mark of the `--force` that made the run in the folder, if any did."""
    command = _as_stored(folder).get("command_id", "")
    return command if "forced" in command else None


def _rows_of(archive: Archive, run: str) -> Iterator[StoredReply]:
    for request, replies in archive.replies.items():
        for sample, reply in replies.items():
            if reply != NO_REPLY:
                key = f"{run} {archive.model} {request}"
                yield StoredReply(key, sample, reply.model or "", json.dumps(vars(reply)))


def _price_in(record: RunRecord, folder: Path) -> Price | None:
    settings = settings_from_here(record, folder)
    prices = Path(settings["prices"]) if settings.get("prices") else None
    with suppress(InputError, KeyError):
        model = settings.get("served_as") or settings["model"]
        if "revision" not in record.provenance:
            return price_of(model, record.provenance["endpoint"], prices)
    return None


def _worst_cost(request: Pending, price: Price) -> float:
    limit = token_limit_in(request.sent) or 0
    return price.of(Tokens(_PROMPT_TOKENS, (request.stop - request.start) * limit, batched=True))


def _is_of_the_first_release(folder: Path) -> bool:
    stored = _as_stored(folder)
    return stored.get("format_version") == 1 and "job_id" not in stored


def _as_stored(folder: Path) -> dict[str, Any]:
    """A run's record, with the fields that today's no longer has."""
    with suppress(OSError, ValueError, AttributeError):
        stored = parse_json((folder / RECORD).read_bytes())
        return {key: value for key, value in stored.items() if value is not None}
    return {}
