"""Which tasks can be prompted, and how."""

from collections.abc import Callable, Collection, Iterator, Sequence

from propara_eval.data.catalog import conventions_of
from propara_eval.data.installed import all_tasks, find_task
from propara_eval.questions.kinds import Prompting


def prompting_of(task: str, families: Sequence[str], per_entity: bool = False) -> Prompting:
    """How the task is asked about in a chat, by the data set's conventions."""
    prompting = find_task(task).prompting
    assert prompting is not None
    return prompting.variant(conventions_of(task, families), per_entity)


def plain_prompting(task: str, families: Sequence[str], per_entity: bool) -> Prompting:
    """The same in plain text, for a base model."""
    plain = prompting_of(task, families).plain
    assert plain is not None
    return plain.variant(conventions_of(task, families), per_entity)


class PromptedTasks(Collection[str]):
    """The names of the tasks that suit a scaffold.

    They are looked up on use, since a task's package may import this one.
    """

    def __init__(self, suits: Callable[[Prompting], object] = lambda prompting: True) -> None:
        self._suits = suits

    def __iter__(self) -> Iterator[str]:
        return (task.name for task in all_tasks() if task.prompting and self._suits(task.prompting))

    def __contains__(self, name: object) -> bool:
        return any(name == each for each in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)
