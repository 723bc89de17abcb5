"""What the explanations of the grid tasks share."""

from collections.abc import Iterable, Sequence

from propara_eval.core.documents import Document
from propara_eval.core.mistakes import Mismatch, TrackPair
from propara_eval.tasks.words import word_stems


def steps_naming_each_entity(document: Document) -> list[list[bool]]:
    """For each entity and step, whether the step has a word of the entity's name.

    A step without text counts as naming every entity, so no mistake in it is called implicit.
    """
    step_words = [word_stems(sentence) for sentence in document.sentences]
    return [
        [not words or not words.isdisjoint(word_stems(name)) for words in step_words]
        for name in document.entities
    ]


def track_pair(name: str, cells: Sequence[tuple[str, str, bool]]) -> TrackPair:
    """From each step's gold text, its predicted text, and whether they mean the same."""
    predicted = [[text if is_same else Mismatch(text)] for _, text, is_same in cells]
    return TrackPair(name, [[text] for text, _, _ in cells], predicted)


def merged_columns(tracks: Iterable[TrackPair]) -> list[tuple[str, list[str]]]:
    """One column for each entity, which shows the prediction only where it is wrong."""

    def merged(gold: Sequence[str], predicted: Sequence[str]) -> str:
        (wanted,), (given,) = gold, predicted
        return Mismatch(f"{wanted} ≠ {given}") if isinstance(given, Mismatch) else wanted

    return [(name, list(map(merged, gold, predicted))) for name, gold, predicted in tracks]


def numbered_steps(document: Document) -> list[str]:
    return [f"{step}. {text}" for step, text in enumerate(document.sentences, 1)]
