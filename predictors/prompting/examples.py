"""Worked examples from the training split, for few-shot prompts."""

import random
from typing import NamedTuple

from propara_eval import Gold, InputError
from propara_eval.core.documents import Grid

from .questions import Prompting, Question
from .tasks import PROMPTING

_LAST_STEP = 3
_EXAMPLES = 3


class Example(NamedTuple):
    sentences: tuple[str, ...]
    entity: str
    # By kind of question.
    answers: dict[str, str]

    @property
    def label(self) -> str:
        return next(iter(self.answers.values()))


def choose_examples(train: Gold, seed: int) -> list[Example]:
    """Short examples, each from its own document, and with another label than the one before."""
    prompting = PROMPTING[train.task]
    candidates = [
        (grid.document.id, _example(prompting, grid, position, step))
        for grid in train.grids
        for position in prompting.positions_in(grid.document)
        for step in range(1, min(grid.document.steps, _LAST_STEP) + 1)
    ]

    def flaws(example: Example) -> tuple[bool, bool]:
        """An example teaches most if it has an earlier step, and answers that say something."""
        answers = example.answers.items()
        is_dull = any(answer in prompting.kinds[kind].dull_answers for kind, answer in answers)
        return len(example.sentences) == 1, is_dull

    random.Random(seed).shuffle(candidates)
    candidates.sort(key=lambda candidate: flaws(candidate[1]))
    chosen: dict[str, Example] = {}
    last_label = None
    for id, example in candidates:
        if id not in chosen and example.label != last_label:
            chosen[id], last_label = example, example.label
        if len(chosen) == _EXAMPLES:
            break
    if len(chosen) < 2:
        raise InputError(f"{train.label} is too small to give two examples. Pass another --train.")
    return list(chosen.values())


def _example(prompting: Prompting, grid: Grid, position: int, step: int) -> Example:
    answers = {}
    for name, kind in prompting.kinds.items():
        question = Question(grid.document, name, position, step)
        answers[name] = kind.as_written(kind.right_answer(question, grid))
    return Example(grid.document.sentences[:step], question.entity, answers)
