"""A reply beside its prompt, our reading of it, and the gold."""

from propara_eval.core.documents import Grid
from propara_eval.runs.protocol import Exchange

from .archive import without_the_prompt
from .chat import SYSTEM, Prompt, Reply
from .questions import WHOLE_GRID, Question
from .reading import split_thinking
from .scaffolds import Scaffold


def exchange(
    scaffold: Scaffold, grid: Grid, question: Question, prompt: Prompt, sample: int, reply: Reply
) -> Exchange:
    parsed, gold, is_right = scaffold.judge(question, reply, grid)
    is_cell = question.kind != WHOLE_GRID
    thinking, _ = split_thinking(reply.text)
    return Exchange(
        document=grid.document.id,
        entity=question.entity if is_cell and question.entity else None,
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
        sent=without_the_prompt(reply).sent,
    )
