"""The simple baselines, which mark the floor of each task."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Annotated, ClassVar

from annotated_types import Ge

from propara_eval import Document, Gold
from propara_eval.runs.protocol import Context
from propara_eval.runs.settings import SHARE
from propara_eval.tasks.boxes.mentions import as_last_mentioned
from propara_eval.tasks.boxes.operations import states_in
from propara_eval.tasks.boxes.scenarios import Track, all_empty, unchanged
from propara_eval.tasks.location.grids import ABSENT, UNKNOWN, states_of
from propara_eval.tasks.openpi.answers import StateChange, parse
from propara_eval.tasks.words import porter, word_stems

# A word that train lacks is often the name of a thing, so each word starts with these counts.
_PRIOR_CHANGED, _PRIOR_SEEN = 0.4, 2
# How many answers the attributes' overall shares count for, beside those about one thing.
_PRIOR_ANSWERS = 20


def mentions(document: Document) -> list[list[bool]]:
    """Per entity and step: whether a Porter-stemmed word of the name occurs in the step."""
    steps = [word_stems(sentence) for sentence in document.sentences]
    return [[bool(word_stems(name) & step) for step in steps] for name in document.entities]


class NoChange:
    """Nothing changes: locations stay unknown, boxes stay as described, or no answer is given."""

    tasks = ("location", "openpi", "boxes")
    task = "location"

    def prepare(self, context: Context) -> None:
        self.task = context.task

    def predict(self, documents: Sequence[Document]) -> Iterator[object]:
        for document in documents:
            if self.task == "boxes":
                yield unchanged(document)
            elif self.task == "openpi":
                yield [[] for _ in document.sentences]
            else:
                yield [[UNKNOWN] * (document.steps + 1) for _ in document.entities]


class AllEmpty:
    """Every box is empty."""

    tasks = ("boxes",)

    def predict(self, documents: Sequence[Document]) -> Iterator[tuple[Track, ...]]:
        return map(all_empty, documents)


class LastMention:
    """Each object is in the box where the last sentence that names it left it."""

    tasks = ("boxes",)

    def predict(self, documents: Sequence[Document]) -> Iterator[tuple[Track, ...]]:
        advice = "last-mention reads only the wordings in docs/boxes.md. Choose another predictor."
        return (as_last_mentioned(each, states_in(each, advice)) for each in documents)


class Majority:
    """Every cell gets the label that is most common in train."""

    tasks = ("presence",)

    def fit(self, train: Gold, dev: Gold | None) -> None:
        cells = [bool(cell) for grid in train.grids for track in grid.tracks for cell in track]
        self.label = 2 * sum(cells) > len(cells)

    def predict(self, documents: Sequence[Document]) -> Iterator[list[list[bool]]]:
        for document in documents:
            yield [[self.label] * document.steps for _ in document.entities]


class ExactMatch:
    """An ingredient is present in the steps that mention it."""

    tasks = ("presence",)

    def predict(self, documents: Sequence[Document]) -> Iterator[list[list[bool]]]:
        return map(mentions, documents)


class FirstOccurrence:
    """An ingredient is present from its first mention on."""

    tasks = ("presence",)

    def predict(self, documents: Sequence[Document]) -> Iterator[list[list[bool]]]:
        for document in documents:
            yield [list(accumulate(track, max)) for track in mentions(document)]


def locations_in(train: Gold) -> list[str]:
    tracks = (track for grid in train.grids for track in grid.tracks)
    return sorted({state for track in tracks for state in states_of(track)} - {ABSENT, UNKNOWN})


# For locations that come from a closed list of words, as in recipes.
class WordList:
    """From its first mention on, an entity goes to the last location of train in each step."""

    tasks = ("location",)

    def fit(self, train: Gold, dev: Gold | None) -> None:
        self.locations = set(locations_in(train))

    def predict(self, documents: Sequence[Document]) -> Iterator[list[list[str]]]:
        for document in documents:
            steps = [sentence.lower().split() for sentence in document.sentences]
            yield [self._states(name, steps) for name in document.entities]

    def _states(self, name: str, steps: Sequence[Sequence[str]]) -> list[str]:
        name_stems = set(map(porter, name.lower().split()))
        states: list[str] = [ABSENT]
        for words in steps:
            location = states[-1]
            if location == ABSENT and not name_stems.isdisjoint(map(porter, words)):
                location = UNKNOWN
            named = [word for word in words if word in self.locations]
            states.append(named[-1] if named and location != ABSENT else location)
        return states


@dataclass
class FrequentChange:
    """Gives the words that most often change in train their usual attribute and states."""

    tasks: ClassVar = ("openpi",)

    most: Annotated[int, "The most answers for a step; each is about another word.", Ge(1)] = 3
    threshold: Annotated[float, "The least chance that a word changes.", SHARE] = 0.1

    def fit(self, train: Gold, dev: Gold | None) -> None:
        # By stem: the steps that have the word, and those in which it names a thing that changes.
        self.seen, self.changed = Counter[str](), Counter[str]()
        self.attributes = Counter[str]()
        self.attributes_of: dict[str, Counter[str]] = defaultdict(Counter)
        # By attribute: its pairs of an old and a new state.
        self.states_of: dict[str, Counter[tuple[str, str]]] = defaultdict(Counter)
        for article in train.grids:
            for sentence, answers in zip(article.document.sentences, article.tracks, strict=True):
                self._count(sentence, [change for change in map(parse, answers) if change])
        self.typical_states = {name: _typical(pairs) for name, pairs in self.states_of.items()}

    def predict(self, documents: Sequence[Document]) -> Iterator[list[list[str]]]:
        for document in documents:
            yield [self._answers(sentence) for sentence in document.sentences]

    def _count(self, sentence: str, changes: Sequence[StateChange]) -> None:
        things = set()
        for entity, attribute, old, new in changes:
            thing = porter(entity.lower().rpartition(" ")[2])
            things.add(thing)
            self.attributes[attribute] += 1
            self.attributes_of[thing][attribute] += 1
            self.states_of[attribute][old, new] += 1
        for stem in _words_by_stem(sentence):
            self.seen[stem] += 1
            if stem in things:
                self.changed[stem] += 1

    def _answers(self, sentence: str) -> list[str]:
        words = _words_by_stem(sentence) if self.attributes else {}
        stems = sorted(words, key=self._chance_of_change, reverse=True)[: self.most]
        answers = []
        for stem in stems:
            if self._chance_of_change(stem) >= self.threshold:
                attribute = self._likeliest_attribute(stem)
                old, new = self.typical_states[attribute]
                answers.append(str(StateChange(words[stem], attribute, old, new)))
        return answers

    def _chance_of_change(self, stem: str) -> float:
        return (self.changed[stem] + _PRIOR_CHANGED) / (self.seen[stem] + _PRIOR_SEEN)

    def _likeliest_attribute(self, stem: str) -> str:
        seen_with_it, prior = self.attributes_of[stem], _PRIOR_ANSWERS / self.attributes.total()
        return max(self.attributes, key=lambda a: seen_with_it[a] + prior * self.attributes[a])


def _typical(pairs: Counter[tuple[str, str]]) -> tuple[str, str]:
    """Of the pairs of states that recur, the one whose word bigrams the others share most."""
    bigrams = {pair: set(pairwise(" ".join(pair).lower().split())) for pair in pairs}
    counts = Counter(bigram for pair in pairs.elements() for bigram in bigrams[pair])
    recurring = [pair for pair, count in pairs.items() if count > 1] or list(pairs)
    return max(recurring, key=lambda pair: sum(counts[bigram] for bigram in bigrams[pair]))


def _words_by_stem(sentence: str) -> dict[str, str]:
    return {porter(word): word for word in re.findall(r"[^\W\d_]+", sentence.lower())}
