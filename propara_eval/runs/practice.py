"""A benchmark's train and dev questions as chats to learn from, and the reward for a reply."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Protocol, cast

from ..core.console import notify
from ..core.documents import Document, Grid
from ..core.errors import InputError, counted
from ..data.catalog import is_named
from ..data.gold_files import write_exported
from ..data.learnable import learnable_splits, without_test_documents
from ..data.records import Record, write_records
from ..questions.chat import Prompt, Reply
from ..questions.kinds import Question
from .plan import plan

_PREDICTOR = "llm-direct"


class _Scaffold(Protocol):
    def right_reply(self, question: Question, grid: Grid) -> str: ...

    def judge(self, question: Question, reply: Reply, grid: Grid) -> tuple[Any, Any, bool]: ...


class _Prompter(Protocol):
    @property
    def reader(self) -> _Scaffold: ...

    def ask(self, document: Document) -> Mapping[Question, Prompt]: ...


class Practice:
    """One split's questions, asked and judged by the predictor that `run` would use."""

    def __init__(self, source: str, split: str) -> None:
        (job,) = plan([_PREDICTOR], [source], split, settings={"model": ""})
        self.gold = without_test_documents(job.gold.require_labels(), source)
        # Other data may use the same ids, so each question's key starts with this.
        self._hash = job.gold.data_hash
        self._prompter = cast(_Prompter, job.build())
        self._scaffold = self._prompter.reader
        self._grids = {grid.document.id: grid for grid in job.gold.grids}

    def chats(self) -> Iterator[Record]:
        """Each is a prompt and a completion, with the key by which `is_right` finds the gold."""
        unreadable = 0
        for grid in self.gold.grids:
            for question, prompt in self._prompter.ask(grid.document).items():
                key, reply = self._key_of(question), self._scaffold.right_reply(question, grid)
                if self.is_right(key, Reply(reply)):
                    completion = [{"role": "assistant", "content": reply}]
                    yield {"prompt": prompt.messages, "completion": completion, "question": key}
                else:
                    unreadable += 1
        if unreadable:
            notify(
                f"Left out {counted(unreadable, 'question')} of {self.gold.label}, where `run` "
                "would not read the gold's own words as the right answer."
            )

    def has(self, key: str) -> bool:
        return key.startswith(f"{self._hash} ")

    def is_right(self, key: str, reply: Reply) -> bool:
        _, kind, position, step, id = key.split(" ", 4)
        grid = self._grids[id]
        question = Question(grid.document, kind, int(position), int(step))
        *_, is_right = self._scaffold.judge(question, reply, grid)
        return is_right

    def _key_of(self, question: Question) -> str:
        document, kind, position, step = question
        return f"{self._hash} {kind} {position} {step} {document.id}"


def export_chats(source: str, folder: Path, split: str | None, *, replace: bool) -> list[Path]:
    texts = {
        folder / f"{each}.jsonl": write_records(Practice(source, each).chats())
        for each in learnable_splits(source, split)
    }
    for path in texts:
        if not is_named(source) and path.resolve().is_relative_to(Path(source).resolve()):
            raise InputError(
                f"{path} would be taken for the gold. Choose an --out outside {source}."
            )
    write_exported(texts, replace=replace)
    return list(texts)
