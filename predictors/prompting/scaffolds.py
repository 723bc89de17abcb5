"""Scaffolds: what to ask about a document, how to read the replies, and how they make tracks."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any, Self

from propara_eval import Document, InputError
from propara_eval.core.documents import Grid
from propara_eval.questions.chat import Prompt, Reply
from propara_eval.questions.kinds import WHOLE_GRID, Prompting, Question
from propara_eval.questions.templates import Templates

from .examples import NO_EXAMPLES, Examples
from .tasks import prompting_of

# For each of a document's questions, the reply of each sample.
Replies = Mapping[Question, Sequence[Reply]]
# An entity's position, and a step counted from 1.
Place = tuple[int, int]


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
    per_entity: bool = field(default=False, kw_only=True)

    def prompt(self, question: Question) -> Prompt:
        raise NotImplementedError

    @property
    def prompting(self) -> Prompting:
        return prompting_of(self.task, self.families, self.per_entity)

    def variant(self, families: Sequence[str], per_entity: bool) -> Self:
        changed = copy(self)  # `dataclasses.replace` would fail on a subclass with an `__init__`.
        object.__setattr__(changed, "families", families)
        object.__setattr__(changed, "per_entity", per_entity)
        return changed

    def questions(self, document: Document) -> list[Question]:
        return [
            Question(document, kind, position, step)
            for step in document.scored_steps
            for position in self.prompting.positions_in(document)
            for kind in self.prompting.kinds
        ]

    def shown_for(self, question: Question) -> object:
        """What the model gets to read."""
        return self.prompt(question).messages

    def about(self, question: Question) -> dict[str, Any]:
        """The variables of the template that asks again."""
        return {"kind": question.kind}

    def read(self, question: Question, reply: Reply) -> Any:
        """The answer in a reply, or None if it gives none."""
        return self.prompting.kinds[question.kind].read(reply, question, self.reasoning)

    def is_usable(self, question: Question, reply: Reply) -> bool:
        answer, kind = self.read(question, reply), self.prompting.kinds[question.kind]
        return answer is not None and not kind.left_out(answer, question)

    def unparsed(self, question: Question, replies: Sequence[Reply]) -> int:
        """How many replies give no answer, not counting those that were refused."""
        return sum(r.ending != "refused" and not self.is_usable(question, r) for r in replies)

    def tracks(
        self, document: Document, replies: Replies, counts: Counter[str], unanswered: set[Place]
    ) -> list[Any]:
        """One valid track per entity.

        What had to be repaired is added to `counts`, and each cell with no answer to `unanswered`.
        """
        kinds = self.prompting.kinds

        def agreed(question: Question) -> Any:
            kind = kinds[question.kind]
            if question.step in document.unscored_steps:
                return kind.no_answer
            readings = (self.read(question, reply) for reply in replies[question])
            if answers := [answer for answer in readings if answer is not None]:
                answer = kind.vote(answers, counts) if kind.vote else answers[0]
                positions = kind.left_out(answer, question)
            else:
                answer = kind.no_answer
                positions = kind.left_out(answer, question) or [question.position]
            unanswered.update((position, question.step) for position in positions)
            return answer

        steps, tracks = range(1, document.steps + 1), []
        for position in self.prompting.positions_in(document):
            answers = {
                kind: [agreed(Question(document, kind, position, step)) for step in steps]
                for kind in kinds
            }
            tracks.append(self.prompting.track_of(answers, counts))
        if self.prompting.asks_per_entity:
            return tracks
        return self.prompting.tracks_of_steps(document, tracks[0], counts)

    def right_reply(self, question: Question, grid: Grid) -> str:
        """The reply that a model is taught, in the form that the prompt asks for."""
        kind = self.prompting.kinds[question.kind]
        answer = kind.as_written(kind.right_answer(question, grid))
        if not self.reasoning:
            return answer
        assert self.prompting.reasoning is not None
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
    examples: Examples = NO_EXAMPLES

    def prompt(self, question: Question) -> Prompt:
        document = question.document
        shown = {
            "task": self.task, "sentences": document.sentences[: question.step],
            "step": question.step, "reasoning": self.reasoning,
            "examples": self.examples.short_for(document),
            "documents": list(map(self._worked, self.examples.whole_for(document))),
        }  # fmt: skip
        about = {"entity": question.entity, "which": question.which, "entities": document.entities}
        user = self.templates.render(question.kind, **shown, **about)
        return Prompt(self.templates.render(self.templates.system, **shown), user)

    def _worked(self, grid: Grid) -> dict[str, Any]:
        """A whole document, with each step's answer if one question covers a step."""
        kinds, questions = self.prompting.kinds, []
        if not self.prompting.asks_per_entity:
            questions = self.questions(grid.document)
        answers = [kinds[q.kind].as_written(kinds[q.kind].right_answer(q, grid)) for q in questions]
        return {"sentences": grid.document.sentences, "answers": answers}


def prompts_for(
    scaffold: Scaffold, document: Document, *, structured: bool
) -> dict[Question, Prompt]:
    prompts = {question: scaffold.prompt(question) for question in scaffold.questions(document)}
    if not structured:
        return prompts
    kinds = scaffold.prompting.kinds
    schemas = {name: _schema(name, kind.schema, scaffold.reasoning) for name, kind in kinds.items()}
    return {
        question: prompt._replace(schema=prompt.schema or schemas[question.kind])
        for question, prompt in prompts.items()
    }


def refuse_blind_prompts(scaffold: Scaffold, documents: Sequence[Document]) -> None:
    """A prompt must change with the text and with the entity, however it spells them."""
    questions = next(filter(None, map(scaffold.questions, documents)), [])
    last_of_kind = {question.kind: question for question in questions}
    for kind, question in last_of_kind.items():
        document = question.document
        others = {
            "the paragraph": replace(document, sentences=("Nothing happens.",) * document.steps),
            "the entity": replace(document, entities=("nothing",) * len(document.entities)),
        }
        shown = scaffold.shown_for(question)
        for part, other in others.items():
            is_unchanged = scaffold.shown_for(question._replace(document=other)) == shown
            if is_unchanged and other != document:
                variables = "keys" if kind == WHOLE_GRID else "entity"
                raise InputError(
                    f"The {kind} prompt leaves out {part}, so the model could only guess. "
                    f"Your templates must show both `sentences` and `{variables}`."
                )


def _schema(kind: str, answer: Mapping[str, Any], reasoning: bool) -> str:
    members = (
        {"reasoning": {"type": "string"}, "answer": answer} if reasoning else {"answer": answer}
    )
    schema = {
        "title": kind, "type": "object", "properties": members, "required": list(members),
        "additionalProperties": False,
    }  # fmt: skip
    return json.dumps(schema)
