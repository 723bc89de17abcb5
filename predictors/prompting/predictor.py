"""The predictor that joins a scaffold to a back end, through the store of replies."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

from propara_eval import Document, Gold, InputError
from propara_eval.core.console import notify
from propara_eval.core.documents import Grid
from propara_eval.core.unanswered import as_rows
from propara_eval.questions import reading
from propara_eval.questions.chat import SYSTEM, Prompt, Request, digest
from propara_eval.questions.kinds import WHOLE_GRID, Prompting, Question
from propara_eval.questions.templates import Templates
from propara_eval.runs.folder import REPLY_ARCHIVE, TEMPLATES, reply_archives
from propara_eval.runs.protocol import Context, Exchange, Forecast
from propara_eval.runs.record import ASKED, UNANSWERED

from .archive import Archive
from .asking import Asker
from .backends import backend_for
from .backends.base import Backend
from .budget import Budget
from .cashier import Cashier
from .estimates import Estimates
from .ledger import Ledger, Turn
from .models import shutdown_of
from .options import Options
from .repeats import Repeats
from .scaffolds import Place, Scaffold, prompts_for, refuse_blind_prompts
from .stores import Stores, bring_in_old_runs
from .tasks import PromptedTasks, prompting_of
from .watch import Watch
from .weights import Weights

Asked = dict[Question, Prompt]

# The parts of a back end's identity, as a run records them.
_IDENTITY = ("endpoint", "revision", "four_bit", "adapter_hash", "thinking_tokens")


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

    tasks: ClassVar[Collection[str]] = PromptedTasks()
    # What a reader of the leaderboard must know about the scaffold.
    note: ClassVar[str | None] = None
    # A guess at a reply's length, for a dry run.
    reply_tokens: ClassVar = 4
    keeps_replies: ClassVar = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.task = next(iter(self.tasks))
        self.context = Context(self.task)
        # That of the latest `predict`.
        self.ledger: Ledger | None = None
        self._cashier: Cashier | None = None
        self._counts, self._unanswered = Counter(unparsed=0), dict[str, list[str]]()
        # With no experiment to keep the account, the cap holds for all the calls of `predict`.
        self._used = 0.0

    def prepare(self, context: Context) -> None:
        task = context.task
        if self.per_entity and not prompting_of(task, ()).per_entity:
            raise InputError(f"per_entity changes nothing in the {task} task. Leave it out.")
        self.task, self.context = task, context
        vars(self).pop("templates", None)
        if context.attempt:
            bring_in_old_runs(context.attempt)

    @cached_property
    def templates(self) -> Templates:
        defaults, earlier = self.prompting.templates, self.context.earlier
        if earlier and earlier.keeps_templates and (earlier.folder / TEMPLATES).exists():
            return Templates.read(defaults, earlier.folder / TEMPLATES)
        conventions, prompt_hash = self.context.conventions, self.context.prompt_hash
        return Templates.packaged(defaults, conventions, self.prompts, prompt_hash, self.wording)

    def scaffold(self) -> Scaffold:
        raise NotImplementedError

    @property
    def reader(self) -> Scaffold:
        """The scaffold, set to read answers by the data set's conventions."""
        return self.scaffold().variant(self.context.families, self.per_entity)

    @property
    def sample_count(self) -> int:
        return 1

    @cached_property
    def engine(self) -> Backend:
        return backend_for(self)

    @property
    def identity(self) -> Mapping[str, Any]:
        """What decides a reply besides the request. A replayed run needs no back end to know it."""
        earlier = self.context.earlier
        if earlier and earlier.is_replayed:
            record = earlier.record
            recorded = {
                "endpoint": self.backend,
                "four_bit": self.four_bit,
                **record.provenance,
                **record.usage,
            }
            return {name: recorded[name] for name in _IDENTITY if recorded.get(name)}
        return self.engine.identity

    def ask(self, document: Document) -> Asked:
        return prompts_for(self.reader, document, structured=self.structured)

    def predict(self, documents: Sequence[Document]) -> Iterator[list[Any]]:
        scaffold, counted = self.reader, set[Prompt]()
        refuse_blind_prompts(scaffold, documents)
        asked = list(map(self.ask, documents))
        ledger = self.ledger = self._ledger_for(asked)
        self._unanswered = {}
        self._cashier, self._counts, stopped = None, Counter(unparsed=0), None
        if attempt := self.context.attempt:
            self.templates.write(attempt.folder / TEMPLATES)
        try:
            self._complete(ledger)
        except InputError as error:
            stopped = error
        finally:
            if attempt and (archive := ledger.as_archive()).replies:
                archive.write(attempt.folder / REPLY_ARCHIVE.format(part=attempt.part))
        # A run that stopped still yields its leading documents, up to the first gap.
        for document, prompts in zip(documents, asked, strict=True):
            if stopped and not all(map(ledger.has, prompts.values())):
                break
            replies = {
                question: list(ledger.replies(prompt).values())
                for question, prompt in prompts.items()
            }
            for question, prompt in prompts.items():
                if prompt not in counted:  # Two documents may begin alike, and share a reply.
                    counted.add(prompt)
                    self._counts["unparsed"] += scaffold.unparsed(question, replies[question])
            places: set[Place] = set()
            tracks = scaffold.tracks(document, replies, self._counts, places)
            self._counts["unanswered_cells"] += len(places)
            if places:
                self._unanswered[document.id] = as_rows(places, document)
            yield tracks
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
        """`cost` is the price of all the replies, stored or new. `spent` is this attempt's bill."""
        if not self.ledger:
            return {}
        usage, cashier = self.ledger.usage(), self._cashier
        usage["requests"], usage["retries"] = (
            (cashier.requests, cashier.retries) if cashier else (0, 0)
        )
        with suppress(InputError):  # The run has stopped for want of a price.
            budget = Budget(self.ledger.weights, Estimates({}, 0))
            cost = budget.price_of(turn.reply for turn in self.ledger.all_turns())
            if budget.price:
                spent = cashier.spent if cashier else 0.0
                usage |= {"cost": round(cost, 6), "spent": round(spent, 6)}
                usage["prices"] = budget.price.source
        # Two wordings may differ only in templates that this scaffold does not use.
        usage[ASKED] = digest([prompt.key() for prompt in self.ledger.questions])[:12]
        return {**usage, **self._counts, UNANSWERED: self._unanswered}

    def forecast(self, documents: Sequence[Document], train: Gold | None) -> Forecast:
        refuse_blind_prompts(self.reader, documents)
        asked = list(map(self.ask, documents))
        ledger = self._ledger_for(asked)
        with closing(self._stores(ledger, is_dry=True)) as stores:
            ledger.load(stores)
            budget = self._budget_for(ledger, stores)
            submitted = {each.key for each in stores.outstanding(ledger.requests_by_key())}
        missing = ((ledger.key(request), request) for request in ledger.missing())
        requests = {(k, r.samples): budget.expected(r) for k, r in missing if k not in submitted}
        prompts = list(next(filter(None, asked), {}).values())
        return Forecast(
            requests,
            ledger.reused,
            prices=budget.price.source if budget.price else None,
            example=prompts[len(prompts) // 2].messages if prompts else [],
            learnt_from=budget.estimates.learnt_from,
            shutdown=shutdown_of(self.real_model),
        )

    def review(self, gold: Gold) -> Iterator[Exchange]:
        scaffold, asked = self.reader, list(map(self.ask, gold.documents))
        ledger = self._ledger_for(asked)
        self._load(ledger)
        if missing := [request for request in ledger.missing() if not request.is_repeat]:
            notify(f"No replies are stored for {len(missing):,} requests.")
        for grid, prompts in zip(gold.grids, asked, strict=True):
            for question, prompt in prompts.items():
                turns = ledger.turns(prompt)
                last = {turn.request.samples: turn for turn in turns}
                for turn in turns:
                    asked_again = turn is not last[turn.request.samples]
                    yield _exchange(scaffold, grid, question, turn, asked_again)

    @property
    def repeats(self) -> Repeats:
        return Repeats(self.reader, self.templates, has_fixed_limit=self.max_tokens is not None)

    @property
    def prompting(self) -> Prompting:
        return prompting_of(self.task, self.context.families, self.per_entity)

    def _ledger_for(self, asked: Sequence[Asked]) -> Ledger:
        """With what the run to be repeated has exported, if that may be used."""
        earlier = self.context.earlier
        is_replayed = bool(earlier and earlier.is_replayed)
        # A replayed run may lack its back end's library.
        is_identified = "revision" in self.identity if is_replayed else self.engine.is_identified
        weights = Weights(self, self.identity, is_identified)
        questions = {prompt: question for each in asked for question, prompt in each.items()}
        ledger = Ledger(weights, questions, self.sample_count, self.repeats)
        if earlier and (self.offline or (weights.is_identified and not self.cache)):
            for path in reply_archives(earlier.folder):
                ledger.load_archive(Archive.read(path), is_replayed=is_replayed)
        return ledger

    def _stores(self, ledger: Ledger, *, is_dry: bool) -> Stores:
        earlier = self.context.earlier
        repeated = earlier.folder if earlier and self.offline else None
        return Stores(ledger.weights, self.context.attempt, repeated, is_dry=is_dry)

    def _load(self, ledger: Ledger) -> None:
        """Take from the stores what is missing, and write nothing."""
        if ledger.missing():
            with closing(self._stores(ledger, is_dry=True)) as stores:
                ledger.load(stores)

    def _complete(self, ledger: Ledger) -> None:
        if self.offline:
            self._load(ledger)
            repeats = sum(request.is_repeat for request in ledger.missing())
            if missing := len(ledger.missing()) - repeats:
                raise InputError(
                    f"What is stored lacks the replies to {missing:,} requests. Only a "
                    "finished run, repeated with --from and its own settings, is sure to have them "
                    "all. Leave offline out to ask for the rest."
                )
            if repeats:
                notify(
                    f"{repeats:,} replies give no answer. Without offline, they are asked again."
                )
            return
        with closing(self._stores(ledger, is_dry=False)) as stores:
            ledger.load(stores)
            if ledger.reused and not (ledger.weights.is_identified or self.cache):
                notify(
                    f"Going on from {ledger.reused:,} replies that this experiment has received. "
                    "If the server has new weights since then, add --force."
                )
            # A question is claimed by its first request, whatever its repeats will be.
            firsts = ((each.prompt.opening, self.sampling) for each in ledger.missing())
            wanted = {ledger.key(Request(*first, range(1))) for first in firsts}
            wanted.update(each.key for each in stores.outstanding(ledger.requests_by_key()))
            if wanted:
                with stores.claimed(wanted):
                    ledger.load(stores)  # Another run may have filled them while this one waited.
                    self._ask_for_the_rest(ledger, stores)

    def _ask_for_the_rest(self, ledger: Ledger, stores: Stores) -> None:
        is_batched = self.batch or self.engine.is_batched
        watch = Watch(self, ledger.questions, self.reader.is_usable, is_batched=is_batched)
        for prompt in filter(ledger.has, ledger.questions):
            watch.see(prompt, ledger.replies(prompt).values())
        budget = self._budget_for(ledger, stores)
        asker = Asker(self.engine, ledger, stores, budget, watch)
        self._cashier = asker.cashier
        if not self.context.attempt:
            stores.own.bill(stores.payer, self._used)
        try:
            asker.complete()
        finally:
            self._used = stores.own.account().used
            stores.for_lessons.set_notes(self._series(stores), [budget.estimates.as_note()])

    def _budget_for(self, ledger: Ledger, stores: Stores) -> Budget:
        """It has learnt from this run's stored replies, and from any pilot on other documents."""
        kinds = {prompt: question.kind for prompt, question in ledger.questions.items()}
        estimates = Estimates(kinds, self.reply_tokens + self.prompting.long_answer_tokens)
        for note in stores.for_lessons.notes(self._series(stores)):
            estimates.take_note(note)
        budget = Budget(ledger.weights, estimates)
        budget.see(ledger.all_turns())
        for prompt in filter(ledger.has, ledger.questions):
            estimates.see(prompt, ledger.turns(prompt))
        return budget

    def _series(self, stores: Stores) -> str:
        """The same for the runs whose replies should be of like length."""
        scaffold = [type(self.reader).__name__, self.reader.reasoning, self.templates.hash]
        settings = [self.task, self.per_entity, self.structured, self.max_tokens]
        return f"tokens {stores.subject} {digest([scaffold, settings])}"


def _exchange(
    scaffold: Scaffold, grid: Grid, question: Question, turn: Turn, asked_again: bool
) -> Exchange:
    """A reply beside its prompt, our reading of it, and the gold."""
    prompt, reply = turn.request.prompt, turn.reply
    parsed, gold, is_right = scaffold.judge(question, reply, grid)
    is_cell = question.kind != WHOLE_GRID
    has_entity = is_cell and scaffold.prompting.asks_per_entity
    thinking, _ = reading.split_thinking(reply.text)
    return Exchange(
        document=grid.document.id,
        entity=question.entity if has_entity else None,
        step=question.step if is_cell else None,
        question=question.kind,
        sample=turn.request.samples.start,
        messages=(prompt.joined() if SYSTEM in reply.rejected else prompt).messages,
        text=reply.text,
        reasoning=reply.reasoning or thinking or None,
        ending=reply.ending,
        parsed=parsed,
        gold=gold,
        right=is_right,
        usable=scaffold.is_usable(question, reply),
        model=reply.model,
        tokens=reply.tokens._asdict(),
        sent=reply.for_sharing().sent,
        asked_again=asked_again,
        options=dict(zip(prompt.options, reply.logprobs, strict=False)) or None,
    )
