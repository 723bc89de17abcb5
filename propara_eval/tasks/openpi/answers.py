"""An article with its answers, and its two formats. An answer tells one change of state."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from propara_eval.core.documents import Document
from propara_eval.data.records import Record, write_records
from propara_eval.data.task import Format

# One step's answers.
Answers = tuple[str, ...]

_SENTENCE = re.compile(
    r"(.{1,200}?) of (.{1,200}?) (?:was|were) "
    r"(.{0,300}?) ?before,? and (.{0,300}?) ?after(?:wards?)?\.?",
    re.I,
)
_AFTER_A_CHANGE = re.compile(r"(?<=afterwards)|(?<=\bafter)(?=[.;,|\n'\"])", re.I)
# What may stand between two changes: punctuation, a bullet or number, a separator token, "and".
_JOINT = re.compile(r"^(?:\[SEP\]|<\w+>|\d+[.)] |and |[^\w<])*", re.I)


class StateChange(NamedTuple):
    entity: str
    attribute: str
    old: str
    new: str

    def __str__(self) -> str:
        return f"{self.attribute} of {self.entity} was {self.old} before and {self.new} afterwards"


@dataclass(frozen=True, slots=True)
class Article:
    """`tracks` has each step's answers. `clusters` has each answer's cluster, where it is known."""

    document: Document
    tracks: tuple[Answers, ...]
    clusters: tuple[tuple[int, ...], ...] | None = None

    def labels_as_text(self) -> str:
        return f"{self.document.id}\n{(self.tracks, self.clusters)!r}"


def step_id(article: str, step: int) -> str:
    return f"{article}||{step}"


def parse(answer: str) -> StateChange | None:
    """The parts of an answer in the usual wording. No score depends on this."""
    found = _SENTENCE.fullmatch(answer.strip())
    if not found:
        return None
    attribute, entity, old, new = found.groups()
    return StateChange(entity, attribute, old, new)


def separated(answer: str) -> list[str]:
    """The changes in an answer that joins several; otherwise the answer itself."""
    if answer.lower().count("after") < 2:  # A shortcut: each change has this word.
        return [answer]
    pieces = (_JOINT.sub("", piece).strip() for piece in _AFTER_A_CHANGE.split(answer))
    parts = list(filter(None, pieces))
    is_joined = len(parts) > 1 and sum(bool(parse(part)) for part in parts) > 1
    return parts if is_joined else [answer]


def _records(articles: Sequence[Article], *, with_text: bool) -> Iterator[Record]:
    for article in articles:
        for index, answers in enumerate(article.tracks):
            text = article.document.sentences[index]
            yield {
                "id": step_id(article.document.id, index + 1),
                "query": text if with_text and text else None,
                "answers": answers,
                "answer_clusters": article.clusters[index] if article.clusters else None,
            }


ANSWERS = Format("answers", lambda grids: write_records(_records(grids, with_text=False)), "jsonl")
STEPS = Format(
    "steps",
    lambda grids: write_records(_records(grids, with_text=True)),
    "jsonl",
    holds_text=True,
    labels_key="answers",
)
