"""Scaffolds for base models: plain text, which the model completes or gives probabilities for."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from propara_eval import Document
from propara_eval.core.documents import Grid
from propara_eval.questions.chat import Prompt, Reply, digest
from propara_eval.questions.kinds import Chances, Prompting, Question
from propara_eval.questions.templates import Templates

from .scaffolds import Place, Replies, Scaffold
from .tasks import plain_prompting

# Every answer is one line.
_STOP = "\n"
# An example answers for at most this many entities.
_MOST_ENTITIES = 4
_NEARLY_ALL = 0.6


@dataclass(frozen=True)
class Completing(Scaffold):
    """Worked examples, the text up to a step, and the start of a line for the model to finish."""

    templates: Templates
    # Training documents, and how many to show. Any that is asked about gives way to the next.
    examples: Sequence[Grid] = ()
    shown: int = 0
    max_tokens: int = 1
    # The worked examples as the templates get them, by the indexes of their documents.
    _worked: dict[tuple[int, ...], list[dict[str, Any]]] = field(default_factory=dict, init=False)

    @property
    def prompting(self) -> Prompting:
        return plain_prompting(self.task, self.families, self.per_entity)

    def prompt(self, question: Question) -> Prompt:
        document = question.document
        sentences, examples = document.sentences[: question.step], self._examples_for(document)
        text = self.templates.render(self.templates.system, sentences=sentences, examples=examples)
        return Prompt(text, f"\n{self._opening(question)}", stop=_STOP)

    def read(self, question: Question, reply: Reply) -> Any:
        if reply.ending == "refused":
            return None
        # Other harnesses do not say how a line ended. So that their scores are ours, any line that
        # nearly fills the limit counts as cut off.
        guessed_tokens = max(len(re.findall(r"\w+|\S", reply.text)), len(reply.text) / 4)
        is_long = guessed_tokens >= _NEARLY_ALL * self.max_tokens
        return super().read(question, replace(reply, ending="truncated") if is_long else reply)

    def _opening(self, question: Question) -> str:
        """The start of the answer's line."""
        about = {"entity": question.entity, "entities": question.document.entities}
        about |= {"short_name": question.short_name, "which": question.which}
        return self.templates.render(f"plain-{question.kind}", **about)

    def _examples_for(self, document: Document) -> list[dict[str, Any]]:
        others = (
            index
            for index, grid in enumerate(self.examples)
            if grid.document.sentences != document.sentences
        )
        chosen = tuple(others)[: self.shown]
        if chosen not in self._worked:
            self._worked[chosen] = self._worked_examples([self.examples[index] for index in chosen])
        return self._worked[chosen]

    def _worked_examples(self, grids: Sequence[Grid]) -> list[dict[str, Any]]:
        """Each ends at the step that shows the most answers which no earlier example has."""
        worked, shown, ranges = [], set[str](), self.prompting.example_steps
        for number, grid in enumerate(grids):
            steps = (min(step, grid.document.steps) for step in ranges[number % len(ranges)])
            by_step = {step: self._answers_at(grid, step) for step in steps}
            step = max(by_step, key=lambda step: len(set(by_step[step].values()) - shown))
            shown.update(by_step[step].values())
            lines = [f"{self._opening(each)} {answer}." for each, answer in by_step[step].items()]
            worked.append({"sentences": grid.document.sentences[:step], "lines": lines})
        return worked

    def _answers_at(self, grid: Grid, step: int) -> dict[Question, str]:
        """The right answers about a few entities, which differ as far as they can."""
        kinds = self.prompting.kinds
        by_entity: dict[int, dict[Question, str]] = {}
        for position in self.prompting.positions_in(grid.document):
            questions = (Question(grid.document, kind, position, step) for kind in kinds)
            by_entity[position] = {
                each: kinds[each.kind].as_written(kinds[each.kind].right_answer(each, grid))
                for each in questions
            }
        answers = [list(each.values()) for each in by_entity.values()]
        # The first entity with each set of answers comes before any that repeats one.
        ranked = sorted(by_entity, key=lambda position: answers[position] in answers[:position])
        chosen = sorted(ranked[:_MOST_ENTITIES])
        return {each: text for position in chosen for each, text in by_entity[position].items()}


@dataclass(frozen=True)
class Choosing(Completing):
    """The same text, with options for the end of the line. The likeliest one is the answer."""

    @property
    def prompting(self) -> Prompting:
        return plain_prompting(self.task, self.families, per_entity=True)

    def prompt(self, question: Question) -> Prompt:
        kind = self.prompting.kinds[question.kind]
        options = (f" {kind.as_written(each)}{kind.option_end}" for each in self._options(question))
        return super().prompt(question)._replace(stop="", options=tuple(options))

    def shown_for(self, question: Question) -> object:
        return super().prompt(question).context

    def read(self, question: Question, reply: Reply) -> Any:
        chances = self._chances(question, reply)
        return max(chances, key=chances.__getitem__, default=None)

    def tracks(
        self, document: Document, replies: Replies, counts: Counter[str], unanswered: set[Place]
    ) -> list[Any]:
        track_of = self.prompting.track_of_chances
        if not track_of:
            return super().tracks(document, replies, counts, unanswered)
        tracks = []
        for position in self.prompting.positions_in(document):
            by_kind: dict[str, list[Chances]] = {kind: [] for kind in self.prompting.kinds}
            for kind, by_step in by_kind.items():
                for step in range(1, document.steps + 1):
                    question = Question(document, kind, position, step)
                    by_step.append(self._chances(question, replies[question][0]))
                    if not by_step[-1]:
                        unanswered.add((position, step))
            tracks.append(track_of(by_kind, counts))
        return tracks

    def _options(self, question: Question) -> Sequence[Any]:
        options = self.prompting.kinds[question.kind].options
        assert options is not None
        return options(question)

    def _chances(self, question: Question, reply: Reply) -> Chances:
        """Each answer's log-probability, the likeliest first. It is empty if the reply has none."""
        if not reply.logprobs or any(map(math.isnan, reply.logprobs)):
            return {}
        pairs = list(zip(self._options(question), reply.logprobs, strict=True))
        if len(set(reply.logprobs)) < len(pairs):
            # Ties are broken as if by lot, so that a model with no preference gets no free points.
            asked = [question.document.id, question.position, question.step]
            pairs.sort(key=lambda pair: digest([asked, str(pair[0])]))
        return dict(sorted(pairs, key=lambda pair: -pair[1]))
