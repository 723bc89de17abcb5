"""From the networks' probabilities to tracks.

`Decoder` makes a first guess for each participant, and `choose_tracks` improves the whole grid for
ProPara's metrics. On data that is scored by `changes`, `likeliest_changes` replaces both.

A stay is a run of states that a participant spends in one location. State 0 comes before the
first step, and state n after n steps. Steps are counted from 0.
"""

import random
from collections import Counter
from collections.abc import Hashable, Sequence
from functools import cache
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from propara_eval import Document, LocationGrid
from propara_eval.tasks.location.grids import ABSENT, NONE, Track, track_from_states
from propara_eval.tasks.location.metrics.document import (
    SIMILARITIES,
    extract_tuples,
    precision_recall,
)
from propara_eval.tasks.location.metrics.sentence import WHEN_MOVED, count_sentences, outcomes_of
from propara_eval.tasks.location.tags import Tag, tags_of, track_of

from ..lifecycle import FIRST, NEXT, best_tags, placed_states
from .places import AFTER, BEFORE, UNKNOWN_INDEX

_LIKELY_PATHS = 8
_SWEEPS = 2
# The search takes time cubic in the number of participants: a few seconds at this limit.
_MOST_PARTICIPANTS = 20

Chances = NDArray[np.float64]


class Beliefs(NamedTuple):
    """One network's probabilities for a paragraph."""

    # Indexed by participant, step and tag.
    tags: Chances
    # Indexed by participant, step, BEFORE or AFTER, and location.
    places: Chances
    # The text of each location.
    texts: Sequence[str]

    @classmethod
    def mean(cls, members: Sequence["Beliefs"]) -> "Beliefs":
        # Members may have different candidate locations, since a tokenizer may drop a word.
        texts = list(dict.fromkeys(text for member in members for text in member.texts))
        locations = np.zeros((*members[0].places.shape[:-1], len(texts)))
        for member in members:
            locations[..., [texts.index(text) for text in member.texts]] += member.places
        tags = np.mean([member.tags for member in members], 0)
        return cls(tags, locations / len(members), texts)

    def stay(self, participant: int, state: int, end: int | None) -> Chances:
        """Each location's probability for the stay that begins at `state` and ends at step `end`.

        The events at the two ends of a stay both predict its location, so they are averaged.
        """
        places = self.places[participant]
        at_start: Chances = places[state - 1, AFTER] if state else places[0, BEFORE]
        at_end: Chances = at_start if end is None else places[end, BEFORE]
        return (at_start + at_end) / 2

    def track(self, tags: Sequence[Tag], locations: Sequence[int]) -> Track:
        stays = zip(placed_states(tags), locations, strict=True)
        named = {state: self.texts[location] for state, location in stays}
        return track_of(tags, [named.get(state) for state in range(len(tags) + 1)])

    def draw(self, count: int, rng: random.Random) -> list[tuple[Track, ...]]:
        """Sample `count` grids from these probabilities."""

        @cache
        def cumulative(participant: int, state: int, end: int | None) -> list[float]:
            return list(self.stay(participant, state, end).cumsum().tolist())

        def track(participant: int, chances: list[list[float]]) -> Track:
            tags: list[Tag] = []
            for step in chances:
                allowed = NEXT[tags[-1]] if tags else FIRST
                tags += rng.choices(allowed, [step[tag] + 1e-12 for tag in allowed])
            stays = [cumulative(participant, *stay) for stay in _stays(tags)]
            indexes = range(len(self.texts))
            locations = [rng.choices(indexes, cum_weights=weights)[0] for weights in stays]
            return self.track(tags, locations)

        participants = list(enumerate(self.tags.tolist()))
        return [
            tuple(track(index, chances) for index, chances in participants) for _ in range(count)
        ]


class Decoder(NamedTuple):
    """Decodes each participant on its own. `Tracker`'s settings have the tuned values."""

    create_threshold: float = 0.5
    move_threshold: float = 0.5
    destroy_threshold: float = 0.5
    unknown_weight: float = 1.0
    # Discount a move whose two locations seem to be the same.
    doubt_stays: bool = False

    def tracks(self, beliefs: Beliefs) -> list[Track]:
        paths = enumerate(self.paths(beliefs))
        return [self.place(beliefs, participant, tags) for participant, tags in paths]

    def paths(self, beliefs: Beliefs) -> list[list[Tag]]:
        participants = zip(beliefs.tags, beliefs.places, strict=True)
        return [self._path(chances, places) for chances, places in participants]

    def place(self, beliefs: Beliefs, participant: int, tags: Sequence[Tag]) -> Track:
        """The track that has these tags and the likeliest locations."""
        stays = [beliefs.stay(participant, *stay) for stay in _stays(tags)]
        for chances in stays:
            chances[UNKNOWN_INDEX] *= self.unknown_weight
        return beliefs.track(tags, _distinct_neighbours(stays))

    def _path(self, chances: Chances, places: Chances) -> list[Tag]:
        """One participant's tags. Whether it is created or destroyed is decided apart from when.

        The likeliest path would drop an event that is certain but spread over several steps.
        """
        gains = np.zeros_like(chances)
        move_chances = chances[:, Tag.MOVE]
        if self.doubt_stays:
            known = places[..., UNKNOWN_INDEX + 1 :]
            same_location = (known[:, BEFORE] * known[:, AFTER]).sum(1)
            move_chances = move_chances * (1 - same_location)
        gains[:, Tag.MOVE] = move_chances - self.move_threshold
        once = {Tag.CREATE: self.create_threshold, Tag.DESTROY: self.destroy_threshold}
        for tag, threshold in once.items():
            # The likeliest step gains the event's total probability, minus the threshold.
            # Any other step gains less, by its gap to that one.
            by_step = chances[:, tag]
            gains[:, tag] = by_step - by_step.max() + by_step.sum() - threshold
        # Break the tie so that a participant that is never created exists from the start.
        gains[0, Tag.NOT_CREATED] = -1e-9
        return best_tags(gains.tolist())


def _stays(tags: Sequence[Tag]) -> list[tuple[int, int | None]]:
    """For each stay, its first state and the step that ends it (None if no step does)."""
    ends = [step for step, tag in enumerate(tags) if tag in (Tag.MOVE, Tag.DESTROY)]
    return list(zip(placed_states(tags), [*ends, None], strict=False))


def _distinct_neighbours(stays: Sequence[Chances]) -> list[int]:
    """The likeliest location for each stay, such that no move ends where it starts."""
    # Each entry is a total probability and the locations chosen so far.
    best: list[tuple[float, list[int]]] = [(0.0, [])]
    for chances in stays:
        extended = []
        # A stay's two neighbours rule out at most two locations, so its best three are enough.
        for location in np.argsort(-chances, kind="stable")[:3].tolist():
            candidates = []
            for total, path in best:
                penalty = 1 if path and path[-1] == location else 0
                candidates.append((total + chances[location] - penalty, [*path, location]))
            extended.append(max(candidates))
        best = extended
    _, locations = max(best)
    return locations


def choose_tracks(
    document: Document, members: Sequence[Beliefs], decoder: Decoder, draws: int, weight: float
) -> list[Track]:
    """Improve the decoder's tracks against `draws` sampled grids.

    `members` are the networks of the ensemble. Each grid is sampled from a single member.
    With too many participants for the search, the decoder's tracks are returned as they are.
    """
    beliefs = Beliefs.mean(members)
    if not draws or len(document.entities) > _MOST_PARTICIPANTS:
        return decoder.tracks(beliefs)
    rng = random.Random(0)
    grids = []
    for turn, member in enumerate(members):
        member_draws = draws // len(members) + (turn < draws % len(members))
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
    drawn = [extract_tuples(LocationGrid(document, tuple(tracks))) for tracks in grids]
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
        tuples: Sequence[Sequence[Hashable]] = extract_tuples(LocationGrid(document, tuple(tracks)))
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
    right = {}
    for track in options:
        counts, total = count_sentences(annotators, {0: track}), 0.0
        for question in range(1, 11):
            tp, fp, tn, _ = outcomes_of(counts, question)
            # WHEN_MOVED is scored by F1, so its true negatives earn nothing. As a stand-in
            # for F1, a false move costs half of what a right one earns.
            total += tp - fp / 2 if question == WHEN_MOVED else tp + tn
        right[track] = total / len(golds)
    return right


def likeliest_changes(beliefs: Beliefs, threshold: float) -> list[Track]:
    """The tracks with the most right changes in expectation, minus `threshold` for each one.

    The `changes` metric gives no credit for a change to the wrong location.
    As in the recipes' labels, a participant starts absent and is never destroyed.
    """
    event_chances = beliefs.tags[..., Tag.CREATE] + beliefs.tags[..., Tag.MOVE]
    change_chances = event_chances[..., None] * beliefs.places[:, :, AFTER]
    states = [ABSENT, *beliefs.texts]
    paths = (_best_changes(chances - threshold) for chances in change_chances)
    return [track_from_states([states[index] for index in path]) for path in paths]


def _best_changes(gains: Chances) -> list[int]:
    """Viterbi search, given the gain of changing to each location at each step.

    In the path, 0 means absent, and the locations are counted from 1.
    """
    totals = np.array([0.0, *[-np.inf] * gains.shape[1]])
    indexes = np.arange(len(totals))
    origins = []
    for step_gains in gains:
        # A change starts from the best state so far, other than the one that it leads to.
        best, runner_up = np.argsort(-totals, kind="stable")[:2]
        changed_from = np.where(indexes == best, runner_up, best)
        if_changed = totals[changed_from] + np.array([-np.inf, *step_gains])
        origins.append(np.where(if_changed > totals, changed_from, indexes))
        totals = np.maximum(if_changed, totals)
    path = [int(totals.argmax())]
    for origin in reversed(origins):
        path.append(int(origin[path[-1]]))
    return path[::-1]
