"""Worked examples from the training split: short ones, and whole documents."""

import random
from collections.abc import Sequence
from typing import NamedTuple

from propara_eval import Document, Gold, InputError
from propara_eval.core.documents import Grid
from propara_eval.questions.kinds import Prompting, Question

# A short example ends by this step.
_LAST_STEP = 3


class Example(NamedTuple):
    """The first steps of a document, and the answers about one entity at the last of them."""

    sentences: tuple[str, ...]
    entity: str
    # By kind of question.
    answers: dict[str, str]

    @property
    def label(self) -> str:
        return next(iter(self.answers.values()))


class Examples(NamedTuple):
    """Each list has one to spare, which replaces any that is from the document asked about."""

    shown: int
    short: Sequence[Example]
    whole: Sequence[Grid]

    def short_for(self, document: Document) -> list[Example]:
        sentences = document.sentences
        return [e for e in self.short if e.sentences != sentences[: len(e.sentences)]][: self.shown]

    def whole_for(self, document: Document) -> list[Grid]:
        return [g for g in self.whole if g.document.sentences != document.sentences][: self.shown]


NO_EXAMPLES = Examples(0, (), ())


def choose_examples(train: Gold, prompting: Prompting, shown: int, seed: int) -> Examples:
    if len(train.grids) < shown:
        raise InputError(
            f"{train.label} is too small to give {shown} examples. "
            "Lower examples, or pass another --train."
        )
    short = _short(train, prompting, shown + 1, seed)
    return Examples(shown, short, _whole(train, shown + 1, seed))


def _whole(train: Gold, wanted: int, seed: int) -> list[Grid]:
    """Those of a middling size first, and one on each topic before a second on any."""
    by_size = sorted(train.grids, key=lambda grid: grid.document.cells)
    quarter = len(by_size) // 4
    middling = {grid.document.id for grid in by_size[quarter : len(by_size) - quarter]}
    shuffled = random.Random(seed).sample(train.grids, len(train.grids))
    shuffled.sort(key=lambda grid: grid.document.id not in middling)
    firsts = {train.groups[grid.document.id]: grid.document.id for grid in reversed(shuffled)}
    shuffled.sort(key=lambda grid: firsts[train.groups[grid.document.id]] != grid.document.id)
    return shuffled[:wanted]


def _short(train: Gold, prompting: Prompting, wanted: int, seed: int) -> list[Example]:
    """Each from its own document; and if possible with another label than the one before."""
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
        if len(chosen) < wanted and id not in chosen and example.label != last_label:
            chosen[id], last_label = example, example.label
    for id, example in candidates:
        if len(chosen) < wanted - 1:
            chosen.setdefault(id, example)
    return list(chosen.values())


def _example(prompting: Prompting, grid: Grid, position: int, step: int) -> Example:
    answers = {}
    for name, kind in prompting.kinds.items():
        question = Question(grid.document, name, position, step)
        answers[name] = kind.as_written(kind.right_answer(question, grid))
    return Example(grid.document.sentences[:step], question.entity, answers)
