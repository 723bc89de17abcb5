"""The predictor that joins a scaffold to a back end, through the reply cache."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

from propara_eval import Document, Gold, InputError
from propara_eval.core.console import notify
from propara_eval.core.documents import Grid
from propara_eval.runs.protocol import Attempt, Earlier, Exchange, Forecast

from . import reading
from .backends import BACKENDS, Backend
from .budget import Budget
from .chat import SYSTEM, Prompt, Reply
from .keeping import Keeping
from .ledger import Ledger
from .options import Options
from .questions import WHOLE_GRID, Prompting, Question
from .scaffolds import Scaffold, prompts_for, refuse_blind_prompts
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
        # That of the latest `predict`.
        self.ledger: Ledger | None = None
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
        return self.scaffold().variant(self._families, self.per_entity)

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
        return prompts_for(self.reader, document, structured=self.structured)

    def predict(self, documents: Sequence[Document]) -> Iterator[list[Any]]:
        scaffold, counted = self.reader, set[Prompt]()
        refuse_blind_prompts(scaffold, documents)
        asked = list(map(self.ask, documents))
        ledger = self.ledger = self._open(asked, to_write=not self.offline)
        self._counts = Counter(unparsed=0)
        stopped = None
        try:
            # The back end is made only if it is needed: a replayed run may lack its library.
            ledger.complete(lambda: self.engine.answer(ledger))
        except InputError as error:
            stopped = error
        finally:
            ledger.save_and_close()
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
        return self.ledger.usage() | self._counts if self.ledger else {}

    def forecast(self, documents: Sequence[Document], train: Gold | None) -> Forecast:
        refuse_blind_prompts(self.reader, documents)
        asked = list(map(self.ask, documents))
        ledger = self._open(asked)
        ledger.cache.close()
        keys, budget = ledger.keys, ledger.budget
        requests = {(keys[r.prompt], r.samples): budget.expected(r) for r in ledger.missing()}
        first_prompts = list(asked[0].values())
        example = first_prompts[len(first_prompts) // 2]
        prices = budget.price.source if budget.price else None
        return Forecast(requests, ledger.reused, prices, example.messages)

    def review(self, gold: Gold) -> Iterator[Exchange]:
        scaffold, asked = self.reader, list(map(self.ask, gold.documents))
        ledger = self._open(asked)
        ledger.cache.close()
        if missing := ledger.missing():
            notify(f"No replies are stored for {len(missing):,} requests.")
        for grid, prompts in zip(gold.grids, asked, strict=True):
            for question, prompt in prompts.items():
                for sample, reply in ledger.replies(prompt).items():
                    yield _exchange(scaffold, grid, question, prompt, sample, reply)

    @property
    def _prompting(self) -> Prompting:
        return PROMPTING[self.task].variant(self._families, self.per_entity)

    def _open(self, asked: Sequence[Asked], *, to_write: bool = False) -> Ledger:
        """What is stored so far. No request is sent."""
        keeping = Keeping(self, self.identity, self._attempt, self._earlier)
        questions = {prompt: question for prompts in asked for question, prompt in prompts.items()}
        reply_tokens = self.reply_tokens + self._prompting.long_answer_tokens
        cost_so_far = self._attempt.cost_so_far if self._attempt else 0.0
        budget = Budget(self, keeping.identity["endpoint"], reply_tokens, cost_so_far)
        watch = Watch(self, questions, self.reader.is_usable)
        return Ledger(keeping, questions, self.sample_count, budget, watch, to_write=to_write)


def _exchange(
    scaffold: Scaffold, grid: Grid, question: Question, prompt: Prompt, sample: int, reply: Reply
) -> Exchange:
    """A reply beside its prompt, our reading of it, and the gold."""
    parsed, gold, is_right = scaffold.judge(question, reply, grid)
    is_cell = question.kind != WHOLE_GRID
    has_entity = is_cell and scaffold.prompting.asks_per_entity
    thinking, _ = reading.split_thinking(reply.text)
    return Exchange(
        document=grid.document.id,
        entity=question.entity if has_entity else None,
        step=question.step if is_cell else None,
        question=question.kind,
        sample=sample,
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
        sent=reply.without_the_prompt().sent,
    )
