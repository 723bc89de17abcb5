"""Logistic regression over word and mention features, for both tasks."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

from annotated_types import Gt

from propara_eval import Document, Gold, LocationGrid
from propara_eval.data.catalog import conventions_of
from propara_eval.tasks.location.grids import ABSENT, UNKNOWN, Track
from propara_eval.tasks.location.metrics.document import normal_form
from propara_eval.tasks.location.sentences import Phrase, Sentence, Span, read_sentence
from propara_eval.tasks.location.tags import EVENT_TAGS, Tag, tags_of, track_of
from propara_eval.tasks.words import word_stems

from .baselines import locations_in, mentions
from .lifecycle import best_tags
from .rules import event_in

_UNSEEN = math.log(1e-9)
_START = "start"

Features = dict[str, float]


class Participant:
    """One participant's mentions in a paragraph."""

    def __init__(self, document: Document, name: str) -> None:
        self.name = name
        self.sentences = [read_sentence(text) for text in document.sentences]
        self.mentions = [s.find(name) or s.find_head(name) for s in self.sentences]
        self.mentioned = [step for step, mention in enumerate(self.mentions) if mention]
        self.events = [
            m and event_in(s, m).name for s, m in zip(self.sentences, self.mentions, strict=True)
        ]

    def phase(self, step: int) -> str:
        """Where the step lies among the mentions."""
        if not self.mentioned:
            return "never"
        first, last = self.mentioned[0], self.mentioned[-1]
        if step < first:
            return f"before{min(first - step, 2)}"
        if step > last:
            return f"after{min(step - last, 2)}"
        return f"here:{step == first}:{step == last}" if self.mentions[step] else "between"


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
        takes_places_from_a_list = (
            train.task == "location" and conventions_of(*train.benchmark).has_label_set
        )
        self.vocabulary = [UNKNOWN, *locations_in(train)] if takes_places_from_a_list else []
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


def tag_features(participant: Participant, others: Iterable[Participant], step: int) -> Features:
    sentence, mention = participant.sentences[step], participant.mentions[step]
    phase, mentioned, events = participant.phase(step), participant.mentioned, participant.events
    names = [
        phase,
        f"{phase} start:{step == 0}",
        f"{phase} end:{step == len(events) - 1}",
        f"{phase} rule:{events[step]}",
        f"{phase} full:{bool(sentence.find(participant.name))}",
    ]
    if mentioned:
        first, last = mentioned[0], mentioned[-1]
        names += [
            f"{phase} first:{events[first]}",
            f"{phase} last:{events[last]}",
            f"{phase} first at:{min(first, 2)}",
            f"{phase} left:{min(len(events) - 1 - last, 2)}",
        ]
        edge = first if step < first else last
        if step < first or step > last:
            side = f"{phase[:-1]} "
            names += _around(participant.sentences[edge], participant.mentions[edge], side)
    for other in others:
        if other is not participant and other.mentions[step]:
            names.append(f"{phase} other:{other.phase(step)} {other.events[step]}")
    if mention:
        names += _around(sentence, mention, "")
    else:
        names += [f"{phase} has:{stem}" for stem in sentence.stems]
    return dict.fromkeys(names, 1.0)


def step_features(participant: Participant, step: int, role: str) -> Features:
    """For choosing a location from a list: the words of the step, and those of the step before."""
    names = [role, *(f"has:{stem}" for stem in participant.sentences[step].stems)]
    if step:
        names += [f"previous:{stem}" for stem in participant.sentences[step - 1].stems]
    return dict.fromkeys(names, 1.0)


def phrase_features(
    participant: Participant, step: int, phrase: Phrase | None, role: str
) -> Features:
    """How well a phrase of the step fits as the location in this `role`. None is unknown."""
    if phrase is None:
        return {f"{role} unknown": 1.0}
    sentence, mention = participant.sentences[step], participant.mentions[step]
    start, end = phrase.span
    side = "unmentioned"
    if mention:
        side = "left" if end <= mention.start else "right" if start >= mention.end else "same"
    names = [
        side,
        f"{role} {side}",
        f"{role} cue:{phrase.cue}",
        f"cue:{phrase.cue} {side}",
        f"head:{sentence.stems[end - 1]}",
        f"words:{end - start}",
        f"{role} last:{phrase is sentence.phrases[-1]}",
        f"cue:{phrase.cue} determiner:{phrase.has_determiner}",
        f"next:{sentence.words[end : end + 1]}",
    ]
    return dict.fromkeys(names, 1.0)


def presence_features(document: Document) -> list[list[Features]]:
    """Per ingredient and step."""
    named = mentions(document)
    stems = [word_stems(sentence) for sentence in document.sentences]
    named_at = [
        {i for i, track in enumerate(named) if track[step]} for step in range(document.steps)
    ]
    features = []
    for position, track in enumerate(named):
        last = None
        companions: set[int] = set()
        rows = []
        for step, others in enumerate(named_at):
            if track[step]:
                phase = "named again" if last is not None else "named"
                last = step
                companions |= others
            elif last is None:
                phase = "before" if any(track) else "never"
            else:
                phase = "waiting" if any(track[step:]) else "after"
            gap = -1 if last is None else min(step - last, 4)
            names = [
                f"{phase} gap:{gap}",
                f"{phase} others:{min(len(others), 3)}",
                f"{phase} companion:{bool(others & companions)}",
                f"{phase} at:{5 * step // document.steps}",
                f"{phase} left:{min(document.steps - step, 3)}",
                f"{phase} is:{document.entities[position]}",
            ]
            names += [f"{phase} has:{stem}" for stem in sorted(stems[step])]
            if last is not None and last < step:
                names += [f"previous:{stem}" for stem in sorted(stems[step - 1])]
                names.append(f"shared words:{min(len(stems[step] & stems[last]), 4)}")
            rows.append(dict.fromkeys(names, 1.0))
        features.append(rows)
    return features


def _around(sentence: Sentence, mention: Span | None, prefix: str) -> list[str]:
    if mention is None:
        return []
    left, right = sentence.stems[: mention.start], sentence.stems[mention.end :]
    names = [f"left:{stem}" for stem in left] + [f"right:{stem}" for stem in right]
    names += [f"near left:{stem}" for stem in left[-3:]]
    names += [f"near right:{stem}" for stem in right[:3]]
    names += [f"previous:{left[-1:]}", f"next:{right[:1]}", f"subject:{len(left) <= 1}"]
    return [prefix + name for name in names]
