"""The predictor that joins a scaffold to a back end, through the reply cache."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

from propara_eval import Document, Gold, InputError
from propara_eval.core.console import notify
from propara_eval.core.documents import Grid
from propara_eval.runs.protocol import Attempt, Earlier, Exchange, Forecast

from . import asking, reading, review
from .backends import BACKENDS, Backend
from .budget import Budget
from .cache import Cache
from .chat import Prompt
from .claims import claimed
from .keeping import Keeping
from .ledger import Ledger
from .options import Options
from .questions import Prompting, Question
from .scaffolds import Scaffold
from .store import ReplyStore
from .tasks import PROMPTING
from .templates import Templates, as_recorded
from .watch import Watch

Asked = dict[Question, Prompt]

# The parts of a back end's identity, as a run records them.
_IDENTITY = ("endpoint", "revision", "four_bit", "adapter_hash")


@dataclass(kw_only=True)
class Prompter(Options):
    """A predictor that prompts a model. A subclass chooses the scaffold.

    >>> class Echo(Scaffold):
    ...     def prompt(self, question):
    ...         return Prompt("", f"{question.document.sentences} {question.entity}?")
    >>> class Mine(Prompter):
    ...     def scaffold(self):
    ...         return Echo(self.task)
    >>> len(Mine(model="any").ask(Document("1", ("Ice melts.",), ("ice",))))
    2
    """

    tasks: ClassVar = tuple(PROMPTING)
    # What a reader of the leaderboard must know about the scaffold.
    note: ClassVar[str | None] = None
    # A guess at a reply's length, for a dry run.
    reply_tokens: ClassVar = 4

    def __post_init__(self) -> None:
        super().__post_init__()
        self.task = next(iter(self.tasks))
        self._families: Sequence[str] = ()
        self._attempt: Attempt | None = None
        self._earlier: Earlier | None = None
        self._wording: str | None = None
        self._answer_key: dict[str, Grid] = {}
        self._ledger: Ledger | None = None
        self._counts = Counter(unparsed=0)

    def set_task(self, task: str) -> None:
        self.task = task
        vars(self).pop("templates", None)

    def set_families(self, families: Sequence[str]) -> None:
        self._families = families
        vars(self).pop("templates", None)

    def set_wording(self, prompt_hash: str | None) -> None:
        """Keep to the templates that have this hash, if they are an earlier release's."""
        self._wording = prompt_hash
        vars(self).pop("templates", None)

    def set_earlier(self, earlier: Earlier) -> None:
        self._earlier = earlier
        self.set_wording(earlier.record.provenance.get("prompt_hash"))

    def set_attempt(self, attempt: Attempt) -> None:
        self._attempt = attempt

    def set_answer_key(self, gold: Gold) -> None:
        self._answer_key = {grid.document.id: grid for grid in gold.grids}

    @cached_property
    def templates(self) -> Templates:
        return as_recorded(self._prompting.templates, self.prompts, self._wording)

    def scaffold(self) -> Scaffold:
        raise NotImplementedError

    @property
    def reader(self) -> Scaffold:
        """The scaffold, set to read answers by the data set's conventions."""
        return self.scaffold().for_families(self._families)

    @property
    def sample_count(self) -> int:
        return 1

    @cached_property
    def engine(self) -> Backend:
        return BACKENDS[self.backend](self)

    @property
    def identity(self) -> Mapping[str, Any]:
        """What decides a reply besides the request. A replayed run needs no back end to know it."""
        if self._earlier and self._earlier.is_replayed:
            record = self._earlier.record
            recorded = {
                "endpoint": self.backend,
                "four_bit": self.four_bit,
                **record.provenance,
                **record.usage,
            }
            return {name: recorded[name] for name in _IDENTITY if recorded.get(name)}
        return self.engine.identity

    def ask(self, document: Document) -> Asked:
        return asking.prompts_for(self.scaffold(), document, structured=self.structured)

    def predict(self, documents: Sequence[Document]) -> Iterator[list[Any]]:
        scaffold, counted = self.reader, set[Prompt]()
        asking.refuse_blind_prompts(scaffold, documents)
        asked = list(map(self.ask, documents))
        ledger = self._ledger = self._open(asked, to_write=not self.offline)
        self._counts = Counter(unparsed=0)
        stopped = None
        with closing(ledger.store.cache):
            try:
                self._fill(ledger)
            except InputError as error:
                stopped = error
            finally:
                self._keeping.save(ledger)
        # A run that stopped still yields its leading documents, up to the first gap.
        for document, prompts in zip(documents, asked, strict=True):
            if stopped and not all(map(ledger.store.has, prompts.values())):
                break
            replies = {
                question: list(ledger.store.replies(prompt).values())
                for question, prompt in prompts.items()
            }
            for question, prompt in prompts.items():
                if prompt not in counted:  # Two documents may begin alike, and share a reply.
                    counted.add(prompt)
                    self._counts["unparsed"] += scaffold.unparsed(question, replies[question])
            yield scaffold.tracks(
                document, replies, self._counts, self._answer_key.get(document.id)
            )
        if stopped:
            raise stopped

    def provenance(self) -> dict[str, Any]:
        return {
            **self.identity,
            "model": self.real_model,
            "prompt_hash": self.templates.hash,
            "reader_version": reading.VERSION,
            **({"note": self.note} if self.note else {}),
        }

    def usage(self) -> dict[str, Any]:
        return self._ledger.meter.usage() | self._counts if self._ledger else {}

    def forecast(self, documents: Sequence[Document], train: Gold | None) -> Forecast:
        asking.refuse_blind_prompts(self.scaffold(), documents)
        asked = list(map(self.ask, documents))
        ledger = self._open(asked)
        store, budget = ledger.store, ledger.budget
        store.cache.close()
        requests = {(store.keys[r.prompt], r.samples): budget.expected(r) for r in store.missing()}
        first_prompts = list(asked[0].values())
        example = first_prompts[len(first_prompts) // 2]
        prices = budget.price.source if budget.price else None
        return Forecast(requests, ledger.meter.reused, prices, example.messages)

    def review(self, gold: Gold) -> Iterator[Exchange]:
        scaffold, asked = self.reader, list(map(self.ask, gold.documents))
        store = self._open(asked).store
        store.cache.close()
        if missing := store.missing():
            notify(f"No replies are stored for {len(missing):,} requests.")
        for grid, prompts in zip(gold.grids, asked, strict=True):
            for question, prompt in prompts.items():
                for sample, reply in store.replies(prompt).items():
                    yield review.exchange(scaffold, grid, question, prompt, sample, reply)

    @property
    def _prompting(self) -> Prompting:
        return PROMPTING[self.task].for_families(self._families)

    @property
    def _keeping(self) -> Keeping:
        return Keeping(self, self.identity, self._attempt, self._earlier)

    def _open(self, asked: Sequence[Asked], *, to_write: bool = False) -> Ledger:
        """What is stored so far. No request is sent."""
        keeping = self._keeping
        identity = {**self.identity, "model": self.model, "extra": self.extra_values}
        questions = {prompt: question for prompts in asked for question, prompt in prompts.items()}
        reply_tokens = self.reply_tokens + self._prompting.long_answer_tokens
        cost_so_far = self._attempt.cost_so_far if self._attempt else 0.0
        budget = Budget(self, identity["endpoint"], reply_tokens, cost_so_far)
        archives = keeping.own_archives(), keeping.shared_archives()
        path = keeping.cache
        cache = Cache(path if path and (to_write or path.exists()) else None)
        store = ReplyStore(self, identity, cache, questions, self.sample_count)
        ledger = Ledger(self, store, budget, Watch(self, questions, self.reader.is_usable))
        ledger.take_stored(*archives)
        if not keeping.is_shared:
            # This command paid for them, though another snapshot's replies are of no use to it.
            for reply in store.strays.values():
                budget.add_bill(reply.tokens, is_new=False)
        return ledger

    def _fill(self, ledger: Ledger) -> None:
        store, is_shared = ledger.store, self._keeping.is_shared
        if not (missing := store.missing()):
            return
        if self.offline:
            raise InputError(
                f"What is stored lacks the replies to {len(missing):,} requests. Only a "
                "finished run, repeated with --from and its own settings, is sure to have them "
                "all. Leave offline out to ask for the rest."
            )
        if ledger.meter.reused and not is_shared:
            notify(
                f"Going on from {ledger.meter.reused:,} replies that this command has received. "
                "If the server has new weights since then, start in another --out."
            )
        keys = {store.keys[request.prompt] for request in missing}
        with claimed(store.cache.path, keys) if is_shared and store.cache.path else nullcontext():
            ledger.read_cache()  # Another run may have filled it while this one waited.
            if store.missing():
                ledger.watch.stop_if_not_working()
                store.cache.note_limit(self.max_tokens)
                self.engine.answer(ledger)
                store.cache.forget_rejected(store.run_key)
