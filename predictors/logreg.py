"""Logistic regression over word and mention features, for both tasks."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

from annotated_types import Gt

from propara_eval import Document, Gold, LocationGrid
from propara_eval.tasks.location.grids import ABSENT, UNKNOWN, Track
from propara_eval.tasks.location.metrics.document import normal_form
from propara_eval.tasks.location.tags import EVENT_TAGS, Tag, tags_of, track_of

from .features import (
    Features,
    Participant,
    phrase_features,
    presence_features,
    step_features,
    tag_features,
)
from .lifecycle import best_tags
from .sentences import Phrase
from .word_list import locations_in

_UNSEEN = math.log(1e-9)
_START = "start"


class _Classifier:
    """Log-probabilities of the labels 0 to `size` - 1, even where train lacks some of them."""

    def __init__(self, examples: Sequence[tuple[Features, int]], size: int, c: float) -> None:
        from sklearn.feature_extraction import DictVectorizer
        from sklearn.linear_model import LogisticRegression
        from sklearn.pipeline import make_pipeline
        from threadpoolctl import threadpool_limits

        self.size, self.labels = size, sorted({label for _, label in examples})
        regression = LogisticRegression(solver="lbfgs", max_iter=1000)
        # From scikit-learn 1.10 on, the strength is given as `alpha`, which is 1 / C.
        strength = {"alpha": 1 / c} if "alpha" in regression.get_params() else {"C": c}
        self.model = make_pipeline(DictVectorizer(), regression.set_params(**strength))
        if len(self.labels) > 1:
            # One thread is faster on so small a problem, and adds in the same order everywhere.
            with threadpool_limits(1):
                self.model.fit(*map(list, zip(*examples, strict=True)))

    def __call__(self, rows: Sequence[Features]) -> list[list[float]]:
        is_fitted = len(self.labels) > 1 and rows
        known = self.model.predict_log_proba(rows).tolist() if is_fitted else [[0.0]] * len(rows)
        by_label = (dict(zip(self.labels, row, strict=False)) for row in known)
        return [[row.get(label, _UNSEEN) for label in range(self.size)] for row in by_label]


@dataclass
class LogReg:
    """Logistic regression over word and mention features; learns in seconds."""

    tasks: ClassVar = ("location", "presence")
    # Its features build on those of `rules`, and its settings were chosen on dev.
    developed_on: ClassVar = ("propara", "crts-draft", "recipes")

    c: Annotated[float, "The inverse of the regularisation strength.", Gt(0)] = 0.3
    event_bonus: Annotated[float, "Added to an event's log-probability when decoding."] = 0.5

    def fit(self, train: Gold, dev: Gold | None) -> None:
        self.task = train.task
        cells: list[tuple[Features, int]] = []
        locations: list[tuple[Features, int]] = []
        # Recipes take their locations from a short list of words, which the text often lacks.
        self.vocabulary = [UNKNOWN, *locations_in(train)] if "changes" in train.families else []
        for grid in train.grids:
            if isinstance(grid, LocationGrid):
                participants = _participants(grid.document)
                for participant, track in zip(participants, grid.tracks, strict=True):
                    tags = enumerate(tags_of(track))
                    cells += [
                        (tag_features(participant, participants, step), tag) for step, tag in tags
                    ]
                    locations += self._location_examples(participant, track)
            else:
                for rows, used in zip(presence_features(grid.document), grid.tracks, strict=True):
                    cells += zip(rows, map(int, used), strict=True)
        self.classify = _Classifier(cells, len(Tag) if self.task == "location" else 2, self.c)
        self.rate_locations = _Classifier(locations, len(self.vocabulary) or 2, self.c)

    def predict(self, documents: Sequence[Document]) -> Iterator[list[Any]]:
        for document in documents:
            if self.task == "location":
                participants = _participants(document)
                yield [self._track(participant, participants) for participant in participants]
            else:
                scored = map(self.classify, presence_features(document))
                yield [[present > absent for absent, present in track] for track in scored]

    def _track(self, participant: Participant, everyone: Sequence[Participant]) -> Track:
        steps = range(len(participant.sentences))
        scores = self.classify([tag_features(participant, everyone, step) for step in steps])
        for step_scores in scores:
            for tag in EVENT_TAGS.values():
                step_scores[tag] += self.event_bonus
        tags = best_tags(scores)
        locations = [self._location(participant, _first_mention(participant), _START)]
        for step, tag in enumerate(tags):
            has_location = tag in (Tag.CREATE, Tag.MOVE)
            locations.append(self._location(participant, step, tag.name) if has_location else None)
        return track_of(tags, locations)

    def _location_examples(
        self, participant: Participant, track: Track
    ) -> Iterator[tuple[Features, int]]:
        for step, role, location in _locations_to_learn(participant, track):
            if self.vocabulary:
                yield step_features(participant, step, role), self.vocabulary.index(location)
                continue
            for phrase in _candidates(participant, step):
                is_right = normal_form(phrase.text if phrase else UNKNOWN) == normal_form(location)
                yield phrase_features(participant, step, phrase, role), int(is_right)

    def _location(self, participant: Participant, step: int, role: str) -> str | None:
        if self.vocabulary:
            (by_word,) = self.rate_locations([step_features(participant, step, role)])
            return self.vocabulary[by_word.index(max(by_word))]
        candidates = _candidates(participant, step)
        scores = self.rate_locations(
            [phrase_features(participant, step, c, role) for c in candidates]
        )
        best = candidates[max(range(len(candidates)), key=lambda index: scores[index][1])]
        return best.text if best else None


def _participants(document: Document) -> list[Participant]:
    return [Participant(document, name) for name in document.entities]


def _first_mention(participant: Participant) -> int:
    return participant.mentioned[0] if participant.mentioned else 0


def _candidates(participant: Participant, step: int) -> list[Phrase | None]:
    return [None, *participant.sentences[step].phrases]


def _locations_to_learn(participant: Participant, track: Track) -> list[tuple[int, str, str]]:
    """The step, role and location of the track's start, and of each creation and move."""
    targets = [(_first_mention(participant), _START, track[0].before)]
    targets += [(step, c.action, c.after) for step, c in enumerate(track) if c.action in EVENT_TAGS]
    return [(step, role, location) for step, role, location in targets if location != ABSENT]
