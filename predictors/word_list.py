"""A baseline for locations that come from a closed list of words, as in recipes."""

from collections.abc import Iterator, Sequence

from propara_eval import Document, Gold
from propara_eval.tasks.location.grids import ABSENT, UNKNOWN, states_of
from propara_eval.tasks.words import porter


def locations_in(train: Gold) -> list[str]:
    tracks = (track for grid in train.grids for track in grid.tracks)
    return sorted({state for track in tracks for state in states_of(track)} - {ABSENT, UNKNOWN})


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
