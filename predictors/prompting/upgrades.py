"""Bringing what earlier releases paid for into an experiment's store.

Until format version 2 of its record, a run kept its replies in a cache of its own while it ran,
then in its archive alone, and its cost in the record. Release 0.1 kept all in the data folder.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from propara_eval import InputError
from propara_eval.core.files import parse_json
from propara_eval.core.home import REPLIES
from propara_eval.runs.experiment import runs_in
from propara_eval.runs.paths import settings_from_here
from propara_eval.runs.record import ATTEMPT, RECORD, RunRecord, reply_archives
from propara_eval.runs.secrets import Secrets
from propara_eval.runs.store import Pending, Store, StoredReply

from .archive import Archive, request_key
from .chat import NO_REPLY, Prompt, Tokens, digest, reply_from_json
from .models import Price, price_of
from .weights import Weights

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
                _note(store, _UPGRADED, name)


class FormerKeys:
    """Where else a reply may be: as an old run's archive had it, or under its model's path."""

    def __init__(self, weights: Weights, store: Store, payer: str) -> None:
        self._weights = weights
        # A run's own archive comes first, since another's may hold other samples.
        self._runs = sorted(store.notes(weights.public_name), key=lambda run: (run != payer, run))

    def __call__(self, prompt: Prompt) -> Iterator[str]:
        weights, options = self._weights, self._weights.options
        for run in self._runs:
            yield f"{weights.public_name} {run} {request_key(prompt, options.sampling)}"
        if weights.description["model"] != options.model:
            as_typed = weights.description | {"model": options.model}
            yield digest([as_typed, prompt.key(), options.sampling])


def was_shared(weights: Weights, store: Store, repeated: Path | None) -> bool:
    """Whether release 0.1 asked these weights, for this experiment or for the run to repeat."""
    if repeated and _is_of_the_first_release(repeated):
        return True
    return _name(weights.identity, weights.options.model) in store.notes(_IN_THE_DATA_FOLDER)


def _bring_in(store: Store, folder: Path, record: RunRecord, out: Path) -> None:
    payer = (folder.parent if folder.name == ATTEMPT else folder).relative_to(out).as_posix()
    if _is_of_the_first_release(folder):
        _note(store, _IN_THE_DATA_FOLDER, _name(record.provenance, record.settings.get("model")))
    with closing(Store(folder / REPLIES, as_copy=True)) as cache:
        keys = cache.all_keys()
        replies = [reply for key in keys for reply in cache.replies(key)]
        pending = [request for key in keys for request in cache.pending(key)]
    store.add_replies(replies)
    store.add_pending(pending)
    # A stopped `--force` says that the weights have changed since the finished run.
    is_outdated = "forced" in _as_stored(folder / ATTEMPT).get("command_id", "")
    for path in [] if is_outdated else reply_archives(folder):
        with suppress(InputError):  # A damaged one must not stop the experiment's other runs.
            archive = Archive.read(path)
            store.add_replies(_rows_of(archive, payer))
            _note(store, archive.model, payer)
    cost = record.usage.get("capped_cost", record.usage.get("cost", 0.0))
    if price := _price_in(record, folder):
        store.reserve({each.reservation: _worst_cost(each, price) for each in pending}, None)
        # A killed run recorded no cost.
        tokens = (reply_from_json(json.loads(row.reply)).tokens for row in replies)
        cost = max(cost, sum(map(price.of, tokens)))
    store.bill(payer, cost)


def _rows_of(archive: Archive, run: str) -> Iterator[StoredReply]:
    for request, replies in archive.replies.items():
        for sample, reply in replies.items():
            if reply != NO_REPLY:
                key = f"{archive.model} {run} {request}"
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
    limit = request.sent.get("max_completion_tokens") or request.sent.get("max_tokens", 0)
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


def _name(identity: Mapping[str, Any], model: object) -> str:
    described = {"endpoint": identity.get("endpoint"), "model": model}
    return digest(Secrets(described).hide(described))


def _note(store: Store, subject: str, note: str) -> None:
    store.set_notes(subject, {*store.notes(subject), note})
