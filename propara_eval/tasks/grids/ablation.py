"""Taking the verbs or the other entities out of a text, to see what a predictor relies on."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from propara_eval.core.documents import Document
from propara_eval.tasks.words import porter

_WORD = re.compile(r"[^\W_]+")
# These words are never removed, since in a name such as "cream of tartar" they name no entity.
_JOINERS = frozenset({"a", "an", "and", "for", "in", "of", "on", "or", "the", "to", "with"})


class Ablation(NamedTuple):
    name: str
    # Whether to remove the verbs, and whether to remove the names of the other entities.
    verbs: bool = False
    others: bool = False


ABLATIONS = (
    Ablation("complete"),
    Ablation("without other entities", others=True),
    Ablation("without verbs", verbs=True),
    Ablation("without both", verbs=True, others=True),
)


def ablate(document: Document, ablation: Ablation) -> list[Document]:
    """Remove words from the document. Removing other entities makes one copy for each entity."""
    if ablation.verbs and document.verbs:
        steps = zip(document.sentences, document.verbs, strict=True)
        sentences = tuple(_without(sentence, _stems(verbs)) for sentence, verbs in steps)
        document = replace(document, sentences=sentences, verbs=((),) * document.steps)
    if not ablation.others:
        return [document]
    copies = []
    for number, entity in enumerate(document.entities, 1):
        others = _stems(document.entities) - _stems([entity])
        sentences = tuple(_without(sentence, others) for sentence in document.sentences)
        copies.append(Document(f"{document.id}#{number}", sentences, (entity,), document.verbs))
    return copies


def _stems(phrases: Sequence[str]) -> set[str]:
    words = (word for phrase in phrases for word in _WORD.findall(phrase.lower()))
    return {porter(word) for word in words if word not in _JOINERS}


def _without(sentence: str, stems: Collection[str]) -> str:
    kept = _WORD.sub(lambda word: "" if porter(word[0].lower()) in stems else word[0], sentence)
    return " ".join(kept.split())
