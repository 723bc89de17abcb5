"""The input templates of Gupta and Durrett's Table 1."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Literal, NamedTuple

from propara_eval.core.documents import Document
from propara_eval.tasks.location.grids import Track
from propara_eval.tasks.presence.grids import Presence

from ..finetuning.passages import Passage, tokenize

Template = Literal["document-first", "document-last", "sentence-first", "sentence-last"]


class Role(IntEnum):
    """What a token is there for. All but TEXT add a learned vector to its embedding."""

    TEXT = 0
    START = 1
    SEP = 2
    CLS = 3
    MENTION = 4
    PARTIAL_MENTION = 5


MARKERS = (Role.START, Role.SEP, Role.CLS)


class Token(NamedTuple):
    id: int
    role: Role = Role.TEXT
    # Whether the heads read this occurrence. Each token of the passage is read exactly once.
    is_read: bool = False


@dataclass
class Example:
    """The inputs that give some entities' tracks: one input, or one for each step."""

    passage: Passage
    inputs: list[list[Token]]
    # Each entity's tokens.
    names: list[list[int]]
    gold: tuple[Track, ...] | tuple[Presence, ...] = ()

    def __len__(self) -> int:
        return sum(map(len, self.inputs))


@dataclass
class Encoder:
    tokenizer: Any
    template: Template = "document-first"
    entity: bool = True
    context: bool = True
    mentions: bool = False

    def __post_init__(self) -> None:
        # A marker that the model lacks starts from a punctuation mark's embedding.
        tokenizer = self.tokenizer
        self.start = self._marker(Role.START, "#", tokenizer.cls_token_id, tokenizer.bos_token_id)
        self.sep = self._marker(Role.SEP, ":", tokenizer.sep_token_id)
        self.cls = self._marker(Role.CLS, ";", tokenizer.cls_token_id)

    def examples(self, document: Document) -> list[Example]:
        """An example for each entity, or one for all entities if inputs leave the entity out."""
        passage = Passage.read(document, self.tokenizer)
        names = [tokenize(entity, self.tokenizer)[0] for entity in document.entities]
        if not self.entity:
            return [Example(passage, list(self._inputs(self._steps(passage, ""), [])), names)]
        return [
            Example(passage, list(self._inputs(self._steps(passage, entity), name)), [name])
            for entity, name in zip(document.entities, names, strict=True)
        ]

    def _steps(self, passage: Passage, entity: str) -> list[list[Token]]:
        full, partial = passage.mentions(entity) if self.mentions else ((), ())
        roles = dict.fromkeys(partial, Role.PARTIAL_MENTION) | dict.fromkeys(full, Role.MENTION)
        return [
            [Token(passage.ids[i], roles.get(i, Role.TEXT), is_read=True) for i in step]
            for step in passage.steps
        ]

    def _inputs(self, steps: list[list[Token]], name: list[int]) -> Iterator[list[Token]]:
        level, position = self.template.split("-")
        entity = [Token(id) for id in name]
        opening = [self.start, *entity, self.sep] if name and position == "first" else [self.start]
        closing = [self.sep, *entity, self.cls] if name and position == "last" else [self.cls]
        if level == "document":
            yield opening + [token for step in steps for token in step + closing]
            return
        earlier: list[Token] = []
        for step in steps:
            yield [*opening, *earlier, self.sep, *step, *closing]
            if self.context:
                earlier += [token._replace(is_read=False) for token in step]

    def _marker(self, role: Role, mark: str, *special_ids: int | None) -> Token:
        ids = [id for id in special_ids if id is not None] or tokenize(mark, self.tokenizer)[0]
        return Token(ids[0], role)
