"""Choosing the grid with the best expected score against grids sampled from the networks."""

import random
from collections import Counter
from collections.abc import Hashable, Sequence
from functools import cache
from statistics import fmean

from propara_eval import Document, LocationGrid
from propara_eval.tasks.location.grids import NONE, Track
from propara_eval.tasks.location.metrics.document import SIMILARITIES, draw_tuples, precision_recall
from propara_eval.tasks.location.metrics.sentence import OUTCOMES, count_sentences
from propara_eval.tasks.location.tags import Tag, tags_of

from .decoding import Beliefs, Decoder

_LIKELY_PATHS = 8
_SWEEPS = 2
# The search takes time cubic in the number of participants: a few seconds at this limit.
_MOST_PARTICIPANTS = 20
# Sentence-level question 8 asks at which steps a participant moves. It is scored by F1, so its
# true negatives earn nothing.
_WHEN_MOVED_QUESTION = 8


def choose_tracks(
    document: Document, members: Sequence[Beliefs], decoder: Decoder, draws: int, weight: float
) -> list[Track]:
    """Improve the decoder's tracks against `draws` sampled grids.

    `members` are the networks of the ensemble. Each grid is sampled from a single member.
    """
    beliefs = Beliefs.mean(members)
    if not draws or len(document.entities) > _MOST_PARTICIPANTS:
        return decoder.tracks(beliefs)
    rng = random.Random(0)
    grids = []
    for turn, member in enumerate(members):
        member_draws = len(range(turn, draws, len(members)))
        grids += member.draw(member_draws, rng)
    options = []
    for participant, best_path in enumerate(decoder.paths(beliefs)):
        sampled_paths = Counter(tuple(tags_of(grid[participant])) for grid in grids)
        frequent_paths = [path for path, _ in sampled_paths.most_common(_LIKELY_PATHS)]
        without_moves = [Tag.EXIST if tag is Tag.MOVE else tag for tag in best_path]
        paths: list[Sequence[Tag]] = [best_path, without_moves, *frequent_paths]
        tracks = [decoder.place(beliefs, participant, path) for path in paths]
        options.append(list(dict.fromkeys(tracks)))
    return best_in_expectation(document, options, grids, weight)


def best_in_expectation(
    document: Document,
    options: Sequence[Sequence[Track]],
    grids: Sequence[Sequence[Track]],
    weight: float,
) -> list[Track]:
    """Pick a track for each participant, for the best mean score with each of `grids` as gold.

    The score is the mean of document-level precision and recall, from 0 to 1, plus `weight` for
    each right sentence-level answer. The document-level part depends on all tracks at once, so the
    search starts from each participant's first option and improves one participant at a time.
    """
    drawn = [draw_tuples(LocationGrid(document, tuple(tracks))) for tracks in grids]
    golds = [Counter(map(tuple, question)) for question in zip(*drawn, strict=True)]
    similarities = [cache(similarity) for similarity in SIMILARITIES]
    right_answers = [
        _right_answers(candidates, gold_tracks)
        for candidates, gold_tracks in zip(options, zip(*grids, strict=True), strict=True)
    ]

    @cache
    def credit(question: int, predicted: tuple[Hashable, ...]) -> float:
        similarity, counted = similarities[question], golds[question].items()
        total = sum(n * sum(precision_recall(similarity, gold, predicted)) for gold, n in counted)
        return total / (2 * len(grids))

    def expected(tracks: list[Track]) -> float:
        tuples: Sequence[Sequence[Hashable]] = draw_tuples(LocationGrid(document, tuple(tracks)))
        right = sum(by_track[track] for by_track, track in zip(right_answers, tracks, strict=True))
        credits = (credit(question, tuple(predicted)) for question, predicted in enumerate(tuples))
        return fmean(credits) + weight * right

    best = [candidates[0] for candidates in options]
    for _ in range(_SWEEPS):
        for participant, candidates in enumerate(options):
            earlier, later = best[:participant], best[participant + 1 :]
            best = max(([*earlier, track, *later] for track in candidates), key=expected)
    return best


def _right_answers(options: Sequence[Track], golds: Sequence[Track]) -> dict[Track, float]:
    """How many sentence-level answers each option gets right, on average."""
    # Each gold track acts as one annotator of a single participant, whose key is 0.
    annotators = [
        [(step, 0, *change) for step, change in enumerate(gold, 1) if change.action != NONE]
        for gold in golds
    ]
    right, size = {}, len(OUTCOMES)
    for track in options:
        counts = count_sentences(annotators, {0: track})
        outcomes = enumerate(zip(*(counts[i::size] for i in range(size)), strict=False), 1)
        right[track] = sum(
            tp - fp / 2 if question == _WHEN_MOVED_QUESTION else tp + tn
            for question, (tp, fp, tn, _) in outcomes
        ) / len(golds)
    return right
