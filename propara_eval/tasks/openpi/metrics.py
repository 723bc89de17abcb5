"""OpenPI's scores (Tandon et al. 2020), and OpenPI-C's scores by clusters (Wu et al. 2023).

The official scripts' quirks are part of the metrics.
"""

import math
import string
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise
from operator import add

from propara_eval.core.gold import Gold, InMemory, Predictions
from propara_eval.core.metrics import (
    ColumnGroup,
    Counts,
    Family,
    Number,
    Panel,
    harmonic_mean,
    per_document,
    scoring_order,
)
from propara_eval.tasks.words import porter

from .answers import Answers, Article

SIMILARITIES = ("exact", "bleu", "rouge")

# Quirk: punctuation is deleted and not replaced by a space, so `in-bowl` is one word.
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_TEMPLATE_WORDS = frozenset({"and", "was", "is", "before", "afterwards", "after", "of"})
# Quirk: because of these two, equal one-word answers have a BLEU of 0.001.
_TINY, _SMALL = 1e-15, 1e-9
# ROUGE-L's beta of 1.2, squared.
_RECALL_WEIGHT = 1.44

_MEASURES = {"precision": "P", "recall": "R", "f1": "F1"}
_NAMES = {"exact": "exact", "bleu": "BLEU", "rouge": "ROUGE"}
_METRICS = [f"{similarity}_{measure}" for similarity in SIMILARITIES for measure in _MEASURES]

# One similarity's values: a row for each predicted answer, and a column for each gold one.
Table = Sequence[Sequence[float]]

_TITLES = _NAMES | {"exact": "Exact"}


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


# A table of several systems compares each of them with the same gold answers.
wording_of = lru_cache(maxsize=8192)(Wording)


def as_scored(predicted: Answers) -> Answers:
    """The distinct answers. Quirk: only exact repeats are dropped, and only from predictions."""
    # Quirk: this sentence means "no answers" only if it stands alone.
    if len(predicted) == 1 and predicted[0].lower().strip().startswith("there will be no change"):
        return ()
    return tuple(dict.fromkeys(predicted))


def similarity_tables(predicted: Answers, gold: Answers) -> list[Table]:
    """A table for each of `SIMILARITIES`."""
    references = list(map(wording_of, gold))
    # For each predicted answer: one row of values for each similarity.
    rows = [
        zip(*[similarities(wording, reference) for reference in references], strict=True)
        for wording in map(wording_of, predicted)
    ]
    return list(zip(*rows, strict=True))


def count_article(gold: Article, predicted: Article) -> Counts:
    return _count_steps(gold, predicted, lambda table, step: _best_matches(table))


def count_clusters(gold: Article, predicted: Article) -> Counts:
    def match(table: Table, step: int) -> tuple[float, float]:
        assert gold.clusters is not None
        assert predicted.clusters is not None
        return _matched_clusters(table, predicted.clusters[step], gold.clusters[step])

    return _count_steps(gold, predicted, match)


def _count_steps(
    gold: Article, predicted: Article, match: Callable[[Table, int], tuple[float, float]]
) -> Counts:
    """The number of steps, then each of `_METRICS` summed over them.

    `match` takes a table and its step's index, and gives precision and recall.
    """
    sums = [0.0] * len(_METRICS)
    for step, wanted in enumerate(gold.tracks):
        given = as_scored(predicted.tracks[step])
        if wanted and given:
            pairs = [match(table, step) for table in similarity_tables(given, wanted)]
        else:  # An empty prediction has perfect precision, and empty gold has perfect recall.
            pairs = [(float(not given), float(not wanted))] * len(SIMILARITIES)
        scores = [score for pair in pairs for score in (*pair, harmonic_mean(*pair))]
        sums = list(map(add, sums, scores))
    return len(gold.tracks), *sums


def _best_matches(table: Table) -> tuple[float, float]:
    """Each answer gets its best match, and one answer may be the best for many."""
    columns = list(zip(*table, strict=True))
    return math.fsum(map(max, table)) / len(table), math.fsum(map(max, columns)) / len(columns)


def _matched_clusters(
    table: Table, predicted: Sequence[int], gold: Sequence[int]
) -> tuple[float, float]:
    """Clusters are paired one to one, so that the sum of their similarities is largest."""
    from scipy.optimize import linear_sum_assignment

    # Two clusters are as similar as their most similar answers.
    best = [[0.0] * (max(gold) + 1) for _ in range(max(predicted) + 1)]
    for row, values in zip(predicted, table, strict=True):
        for column, value in zip(gold, values, strict=True):
            best[row][column] = max(best[row][column], value)
    pairs = zip(*linear_sum_assignment(best, maximize=True), strict=True)
    total = math.fsum(best[row][column] for row, column in pairs)
    return total / len(best), total / len(best[0])


def _count_if_clustered(predictions: Predictions, gold: Gold) -> list[Counts]:
    pairs = scoring_order(predictions, gold)
    if any(article.clusters is None for pair in pairs for article in pair):
        return []
    return [count_clusters(*pair) for pair in pairs]


def _formulas(totals: Sequence[Number]) -> dict[str, Number]:
    # Quirk: F1 is averaged over the steps too, so it may be below both precision and recall.
    steps, *sums = totals
    return {metric: 100 * total / steps for metric, total in zip(_METRICS, sums, strict=True)}


def _nothing(gold: Gold) -> InMemory:
    return [Article(d, ((),) * d.steps, ((),) * d.steps) for d in gold.documents]


def _panel(heading: str) -> Panel:
    columns = {"precision": "precision", "recall": "recall", "f1": "F1"}
    return Panel(heading, _NAMES, columns, separator="_")


OPENPI = Family(
    name="openpi",
    count=per_document(count_article),
    formulas=_formulas,
    report=_formulas,
    title="state changes",
    columns=("bleu_f1", "exact_f1", "rouge_f1", "bleu_precision", "bleu_recall"),
    labels={
        f"{similarity}_{measure}": f"{name} {label}"
        for similarity, name in _NAMES.items()
        for measure, label in _MEASURES.items()
    },
    key_figures={"bleu_f1": "BLEU F1"},
    panels=[_panel("State changes")],
    standard_columns=[
        ColumnGroup(title, title, {f"{similarity}_{m}": label for m, label in _MEASURES.items()})
        for similarity, title in _TITLES.items()
    ],
    definition="Precision (P), recall (R) and F1 compare each predicted change with the nearest "
    "gold one, by exact match, BLEU or ROUGE.",
    references={"no change": _nothing},
)
OPENPI_CLUSTERS = replace(
    OPENPI,
    name="openpi_clusters",
    count=_count_if_clustered,
    title="state changes, by clusters of answers",
    key_figures={"bleu_f1": "BLEU F1, clusters"},
    panels=[_panel("By clusters")],
    standard_columns=[
        ColumnGroup("Cluster F1", "Cluster", {f"{s}_f1": title for s, title in _TITLES.items()})
    ],
    definition="Cluster F1 first groups the answers that mean the same, so repeats earn nothing.",
)
