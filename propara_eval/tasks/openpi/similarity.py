"""The three similarities of a predicted and a gold answer. A "habit" is part of the metric."""

import math
import string
from collections.abc import Hashable, Iterable
from itertools import pairwise

from propara_eval.tasks.words import porter

SIMILARITIES = ("exact", "bleu", "rouge")

# Habit: punctuation is deleted and not replaced by a space, so `in-bowl` is one word.
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_TEMPLATE_WORDS = frozenset({"and", "was", "is", "before", "afterwards", "after", "of"})
# Habit: because of these two, equal one-word answers have a BLEU of 0.001.
_TINY, _SMALL = 1e-15, 1e-9
# ROUGE-L's beta of 1.2, squared.
_RECALL_WEIGHT = 1.44


class Wording:
    """An answer's stemmed words, prepared once for the many comparisons that it takes part in."""

    __slots__ = ("bigrams", "positions", "unigrams", "words")

    def __init__(self, answer: str) -> None:
        words = answer.lower().translate(_NO_PUNCTUATION).split()
        self.words = [porter(word) for word in words if word not in _TEMPLATE_WORDS]
        self.unigrams, self.bigrams = _numbered(self.words), _numbered(pairwise(self.words))
        # For each word, a bit for each position at which it stands.
        self.positions: dict[str, int] = {}
        for position, word in enumerate(self.words):
            self.positions[word] = self.positions.get(word, 0) | 1 << position


def similarities(predicted: Wording, gold: Wording) -> tuple[float, float, float]:
    """In the order of `SIMILARITIES`. The gold is always the reference."""
    if not (predicted.words and gold.words):
        both_are_empty = float(predicted.words == gold.words)
        return both_are_empty, both_are_empty, both_are_empty
    return float(predicted.words == gold.words), _bleu(predicted, gold), _rouge(predicted, gold)


def _numbered(items: Iterable[Hashable]) -> set[tuple[Hashable, int]]:
    """Each item with its count so far, so that two such sets share the smaller of two counts."""
    counts: dict[Hashable, int] = {}
    numbered = set()
    for item in items:
        counts[item] = counts.get(item, 0) + 1
        numbered.add((item, counts[item]))
    return numbered


def _bleu(predicted: Wording, gold: Wording) -> float:
    length = len(predicted.words)
    unigram_precision = (len(predicted.unigrams & gold.unigrams) + _TINY) / (length + _SMALL)
    bigram_precision = (len(predicted.bigrams & gold.bigrams) + _TINY) / (length - 1 + _SMALL)
    score = math.sqrt(unigram_precision * bigram_precision)
    length_ratio = (length + _TINY) / (len(gold.words) + _SMALL)
    return score * math.exp(1 - 1 / length_ratio) if length_ratio < 1 else score


def _rouge(predicted: Wording, gold: Wording) -> float:
    common = _longest_common_subsequence(predicted, gold)
    if not common:
        return 0.0
    precision, recall = common / len(predicted.words), common / len(gold.words)
    return (1 + _RECALL_WEIGHT) * precision * recall / (recall + _RECALL_WEIGHT * precision)


def _longest_common_subsequence(first: Wording, second: Wording) -> int:
    """Its length, by the bit-vector method, which does a row of the usual table in one step.

    A zero bit in `row` marks a position of `second` at which the length grows by one.
    """
    all_ones = (1 << len(second.words)) - 1
    row = all_ones
    for word in first.words:
        if word in second.positions:
            matches = row & second.positions[word]
            row = (row + matches) | (row - matches)
    return len(second.words) - (row & all_ones).bit_count()
