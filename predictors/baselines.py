"""The simple baselines, which mark the floor of each task."""

from collections.abc import Iterator, Sequence
from itertools import accumulate

from propara_eval import Document, Gold
from propara_eval.tasks.location.grids import ABSENT, UNKNOWN, states_of
from propara_eval.tasks.words import porter, word_stems


def mentions(document: Document) -> list[list[bool]]:
    """Per entity and step: whether a Porter-stemmed word of the name occurs in the step."""
    steps = [word_stems(sentence) for sentence in document.sentences]
    return [[bool(word_stems(name) & step) for step in steps] for name in document.entities]


class NoChange:
    """Nothing changes: every participant stays at an unknown location, or no answer is given."""

    tasks = ("location", "openpi")
    task = "location"

    def set_task(self, task: str) -> None:
        self.task = task

    def predict(self, documents: Sequence[Document]) -> Iterator[list[list[str]]]:
        for document in documents:
            if self.task == "openpi":
                yield [[] for _ in document.sentences]
            else:
                yield [[UNKNOWN] * (document.steps + 1) for _ in document.entities]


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
