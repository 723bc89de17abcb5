"""Answers that gain from the metrics' counting, and not from being right.

Precision is a mean over answers that differ as raw text. So copies of one good answer can drown
any number of guesses, which raise recall. A step's gold answers are never taken for tricks.
"""

from collections import Counter, defaultdict
from itertools import combinations

from propara_eval.core.errors import Problem, counted, quote
from propara_eval.data.sheet import Sheet

from .answers import Answers, Article, step_id
from .metrics import wording_of

# No gold or published step has over 26 distinct answers, or one answer in over two spellings.
MOST_ANSWERS = 100
MOST_SPELLINGS = 4


def note_tricks(sheet: Sheet, pairs: list[tuple[Article, Article]]) -> None:
    for gold, predicted in pairs:
        id = gold.document.id
        for number, (wanted, given) in enumerate(
            zip(gold.tracks, predicted.tracks, strict=True), 1
        ):
            if not (surplus := _surplus(wanted, given)):
                continue
            what = f"{quote(step_id(id, number))} has "
            if len(set(given)) > MOST_ANSWERS:
                what += f"over {MOST_ANSWERS} distinct answers"
            else:
                what += f"{quote(surplus[0])} in over {MOST_SPELLINGS} spellings that score alike"
            fix = "Give each change once, since rewordings inflate precision"
            sheet.refusals.append(Problem(sheet.rows[id][number].line, what, fix))
    if all(gold.clusters for gold, _ in pairs):
        _note_mixed_clusters(sheet, [predicted for _, predicted in pairs])


def without_tricks(gold: Article, predicted: Article) -> Article:
    """Without the answers that pass a limit."""
    surplus = [set(_surplus(*pair)) for pair in zip(gold.tracks, predicted.tracks, strict=True)]
    if not any(surplus):
        return predicted
    tracks = tuple(
        tuple(answer for answer in answers if answer not in dropped)
        for answers, dropped in zip(predicted.tracks, surplus, strict=True)
    )
    return Article(predicted.document, tracks)  # The old clusters do not fit the new answers.


def _surplus(wanted: Answers, given: Answers) -> list[str]:
    if len(given) <= MOST_SPELLINGS or set(given) <= set(wanted):
        return []
    spellings: Counter[tuple[str, ...]] = Counter()
    kept, surplus = 0, []
    for answer in dict.fromkeys(given):
        words = tuple(wording_of(answer).words)
        spellings[words] += bool(words)  # An answer with no words earns nothing.
        if spellings[words] > MOST_SPELLINGS or kept == MOST_ANSWERS:
            surplus.append(answer)
        else:
            kept += 1
    return surplus


def _note_mixed_clusters(sheet: Sheet, articles: list[Article]) -> None:
    """A cluster scores as its best answer, so one of unrelated answers is a list of guesses."""
    clusters = defaultdict(list)
    for article in articles:
        for step, numbers in enumerate(article.clusters or ()):
            for number, answer in zip(numbers, article.tracks[step], strict=True):
                clusters[article.document.id, step, number].append(set(wording_of(answer).words))
    joining = [cluster for cluster in clusters.values() if len(cluster) > 1]
    mixed = sum(any(a.isdisjoint(b) for a, b in combinations(each, 2)) for each in joining)
    if mixed > len(joining) / 20:  # The gold has two such clusters among hundreds.
        sheet.findings.notice(
            f"answers with no word in common are joined in {counted(mixed, 'cluster')}, which "
            "inflates the score by clusters. Make the clusters with `propara-eval cluster`"
        )
