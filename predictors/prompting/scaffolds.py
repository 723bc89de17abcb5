"""Scaffolds: what to ask about a document, how to read the replies, and how they make tracks."""

from collections import Counter
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from typing import Any, Self

from propara_eval import Document
from propara_eval.core.documents import Grid

from .chat import Prompt, Reply
from .examples import Example
from .questions import Prompting, Question
from .tasks import PROMPTING
from .templates import Templates

# For each of a document's questions, the reply of each sample.
Replies = Mapping[Question, Sequence[Reply]]


@dataclass(frozen=True)
class Scaffold:
    """Asks about each entity at each step. A subclass words the questions, in `prompt`.

    >>> class Brief(Scaffold):
    ...     def prompt(self, question):
    ...         text = " ".join(question.document.sentences[: question.step])
    ...         return Prompt("", f"{text} Give the {question.kind} of {question.entity}.")
    >>> scaffold = Brief("location")
    >>> for question in scaffold.questions(Document("1", ("Ice melts.",), ("ice",))):
    ...     print(scaffold.prompt(question).user)
    Ice melts. Give the state of ice.
    Ice melts. Give the location of ice.
    """

    task: str
    # Whether the prompts ask for reasoning, and then a line that starts with "Answer:".
    reasoning: bool = field(default=False, kw_only=True)
    # The data set's metric families, which imply how its answers are written.
    families: Sequence[str] = field(default=(), kw_only=True)

    def prompt(self, question: Question) -> Prompt:
        raise NotImplementedError

    @property
    def prompting(self) -> Prompting:
        return PROMPTING[self.task].for_families(self.families)

    def for_families(self, families: Sequence[str]) -> Self:
        changed = copy(self)  # `dataclasses.replace` would fail on a subclass with an `__init__`.
        object.__setattr__(changed, "families", families)
        return changed

    def questions(self, document: Document) -> list[Question]:
        return [
            Question(document, kind, position, step)
            for step in range(1, document.steps + 1)
            for position in self.prompting.positions_in(document)
            for kind in self.prompting.kinds
        ]

    def read(self, question: Question, reply: Reply) -> Any:
        """The answer in a reply, or None if it gives none."""
        return self.prompting.kinds[question.kind].read(reply, question, self.reasoning)

    def is_usable(self, question: Question, reply: Reply) -> bool:
        return self.read(question, reply) is not None

    def unparsed(self, question: Question, replies: Sequence[Reply]) -> int:
        """How many replies give no answer, not counting those that were refused."""
        return sum(r.ending != "refused" and not self.is_usable(question, r) for r in replies)

    def tracks(
        self, document: Document, replies: Replies, counts: Counter[str], key: Grid | None = None
    ) -> list[Any]:
        """One valid track per entity. What had to be filled in or repaired is added to `counts`.

        A question with no usable reply gets a wrong answer. `key` is the gold, and serves only
        to make sure that the answer is wrong.
        """
        kinds = self.prompting.kinds

        def agreed(question: Question) -> Any:
            kind = kinds[question.kind]
            readings = (self.read(question, reply) for reply in replies[question])
            answers = [answer for answer in readings if answer is not None]
            counts["unanswered_cells"] += not answers
            if not answers:
                return kind.wrong_answer(kind.right_answer(question, key) if key else None)
            return kind.vote(answers, counts) if kind.vote else answers[0]

        steps, tracks = range(1, document.steps + 1), []
        for position in self.prompting.positions_in(document):
            answers = {
                kind: [agreed(Question(document, kind, position, step)) for step in steps]
                for kind in kinds
            }
            tracks.append(self.prompting.track_of(answers, counts))
        return tracks if self.prompting.asks_per_entity else list(tracks[0])

    def right_reply(self, question: Question, grid: Grid) -> str:
        """The reply that a model is taught, in the form that the prompt asks for."""
        kind = self.prompting.kinds[question.kind]
        answer = kind.as_written(kind.right_answer(question, grid))
        if not self.reasoning:
            return answer
        return f"Reasoning: {self.prompting.reasoning(question, grid)}\nAnswer: {answer}"

    def judge(self, question: Question, reply: Reply, grid: Grid) -> tuple[Any, Any, bool]:
        """The reply's answer and the gold's, as JSON values, and whether they agree."""
        kind = self.prompting.kinds[question.kind]
        answer, gold = self.read(question, reply), kind.right_answer(question, grid)
        if answer is None:
            return None, kind.as_json(gold), False
        return (
            kind.as_json(answer),
            kind.as_json(gold),
            kind.as_scored(answer) == kind.as_scored(gold),
        )


@dataclass(frozen=True)
class StepByStep(Scaffold):
    """Our templates, with the text cut off after the step asked about."""

    templates: Templates
    # Two are shown. The third replaces one that is from the document being asked about.
    examples: Sequence[Example] = ()

    def prompt(self, question: Question) -> Prompt:
        sentences = question.document.sentences
        others = [e for e in self.examples if e.sentences != sentences[: len(e.sentences)]]
        shown = {
            "task": self.task, "sentences": sentences[: question.step], "step": question.step,
            "reasoning": self.reasoning, "examples": others[:2],
        }  # fmt: skip
        user = self.templates.render(question.kind, **shown, entity=question.entity)
        return Prompt(self.templates.render(self.templates.system, **shown), user)
