"""The scaffold that asks for a document's whole grid in one request."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from propara_eval import Document
from propara_eval.core.documents import Grid, fold
from propara_eval.questions.chat import Prompt, Reply
from propara_eval.questions.kinds import WHOLE_GRID, GridRows, Question
from propara_eval.questions.reading import STRING, read_answer, unquoted
from propara_eval.questions.templates import Templates
from propara_eval.tasks.words import aliases

from .examples import NO_EXAMPLES, Examples
from .scaffolds import Place, Replies, Scaffold

# Each entity's cells. None stands for a list or a cell that could not be read.
Rows = Mapping[str, Sequence[Any] | None]

# An entry is a name, a colon and a list.
_ENTRY = re.compile(
    rf"""({STRING}|'[^'\n]*+'|[^\n"{{}}\[\],:]{{1,200}}+)[*\s]*+:[*\s]*+"""
    rf"""\[((?:{STRING}|[^\[\]"])*+)\]"""
)
_ITEM = re.compile(rf"\s*({STRING}|'[^']*'|[^,\s][^,]*)")


@dataclass(frozen=True)
class WholeGrid(Scaffold):
    """The reply is a JSON object with a list of cells for each entity."""

    templates: Templates
    examples: Examples = NO_EXAMPLES

    def questions(self, document: Document) -> list[Question]:
        return [Question(document, WHOLE_GRID)]

    def prompt(self, question: Question) -> Prompt:
        document = question.document
        keys, length = grid_keys(document), self._length(document)
        row = {"type": "array", "items": self._rules.schema, "minItems": length, "maxItems": length}
        schema = {
            "type": "object", "properties": dict.fromkeys(keys, row), "required": keys,
            "additionalProperties": False,
        }  # fmt: skip
        shown = {"task": self.task, "sentences": document.sentences, "keys": keys, "length": length}
        worked = [
            {"sentences": grid.document.sentences, "reply": self.right_reply(question, grid)}
            for grid in self.examples.whole_for(document)
        ]
        system = self.templates.render(self.templates.grid_system, **shown, documents=worked)
        user = self.templates.render("grid", **shown)
        return Prompt(system, user, json.dumps(schema))

    def about(self, question: Question) -> dict[str, Any]:
        return {"kind": question.kind, "length": self._length(question.document)}

    def read(self, question: Question, reply: Reply) -> Rows | None:
        """Each entity's cells. A list of the wrong length is unread: its steps are unclear."""
        document, kind = question.document, self._rules.kind
        read_cell = self.prompting.kinds[kind].read
        rows = {}
        for position, (key, items) in enumerate(self._lists(document, reply).items()):
            cell_question = Question(document, kind, position)
            cells = [read_cell(Reply(item), cell_question, False) for item in items or ()]
            rows[key] = cells if len(cells) == self._length(document) else None
        return rows if _cells_read(rows) else None

    def is_usable(self, question: Question, reply: Reply) -> bool:
        cells = len(question.document.entities) * self._length(question.document)
        return _cells_read(self.read(question, reply) or {}) == cells

    def tracks(
        self, document: Document, replies: Replies, counts: Counter[str], unanswered: set[Place]
    ) -> list[Any]:
        question, blank = Question(document, WHOLE_GRID), [None] * self._length(document)
        (reply,) = replies[question]
        rows, tracks = self.read(question, reply) or {}, []
        for position, (name, items) in enumerate(self._lists(document, reply).items()):
            cells = rows.get(name) or blank
            counts["wrong_lengths"] += len(items or blank) != len(blank)
            # The state before step 1 counts with that step.
            steps = enumerate(cells, 1 - self._rules.extra_cells)
            unanswered.update((position, max(step, 1)) for step, cell in steps if cell is None)
            tracks.append(self._rules.track_of(cells, counts))
        return tracks

    def right_reply(self, question: Question, grid: Grid) -> str:
        rows = self._right_rows(grid)
        written = {key: list(map(self._rules.as_json, cells)) for key, cells in rows.items()}
        return json.dumps(written, ensure_ascii=False)

    def judge(self, question: Question, reply: Reply, grid: Grid) -> tuple[Any, Any, bool]:
        as_scored = self.prompting.kinds[self._rules.kind].as_scored

        def scored(rows: Rows) -> list[list[Any]]:
            return [[cell and as_scored(cell) for cell in row or ()] for row in rows.values()]

        answer, gold = self.read(question, reply), self._right_rows(grid)
        return answer, gold, answer is not None and scored(answer) == scored(gold)

    @property
    def _rules(self) -> GridRows:
        assert self.prompting.grid_rows is not None
        return self.prompting.grid_rows

    def _right_rows(self, grid: Grid) -> dict[str, list[Any]]:
        named = zip(grid_keys(grid.document), grid.tracks, strict=True)
        return {key: list(self._rules.cells_of(track)) for key, track in named}

    def _lists(self, document: Document, reply: Reply) -> dict[str, list[str] | None]:
        keys = grid_keys(document)

        def read(text: str) -> list[list[str] | None] | None:
            lists = read_rows(text, keys)
            return lists if any(lists) else None

        lists = read_answer(reply, read, str, reasoning=False) or [None] * len(keys)
        return dict(zip(keys, lists, strict=True))

    def _length(self, document: Document) -> int:
        return document.steps + self._rules.extra_cells


def _cells_read(rows: Rows) -> int:
    return sum(1 for row in rows.values() for cell in row or () if cell is not None)


def grid_keys(document: Document) -> list[str]:
    """The entities' names, numbered where they repeat."""
    keys: list[str] = []
    for entity in document.entities:
        key = name = entity.replace('"', "'").replace("\\", "/")
        repeats = 1
        while key in keys:
            repeats += 1
            key = f"{name} ({repeats})"
        keys.append(key)
    return keys


def read_rows(text: str, keys: Sequence[str]) -> list[list[str] | None]:
    """Each key's list, from JSON that may be wrapped in prose, or malformed.

    A key has no list if the reply leaves it out, or gives two that differ.
    """
    entries = _ENTRY.findall(text)
    # An explanation after the JSON may look like more entries, so quoted keys are preferred.
    entries = [(written, items) for written, items in entries if written.startswith('"')] or entries
    lists = defaultdict(set)
    for written, items in entries:
        name = unquoted(written)
        loose = fold(name.strip("-* "))
        near = [key for key in keys if loose in (fold(key), *aliases(fold(key)))]
        matching_keys = [name] if name in keys else near
        if len(matching_keys) == 1:
            lists[matching_keys[0]].add(tuple(map(unquoted, _ITEM.findall(items))))
    return [list(*lists[key]) if len(lists[key]) == 1 else None for key in keys]
