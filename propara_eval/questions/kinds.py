"""A question about a document, and all that the scaffolds need to know about a task."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from ..core.documents import Document
from ..core.gold import Conventions
from .chat import Reply
from .templates import TemplateSet

# The kind of the question that asks for a document's whole grid.
WHOLE_GRID = "grid"
# An answer that matches no gold. It stands in the predictions where a question stayed unanswered.
UNUSABLE = "unusable_reply"

_ORDINALS = ("first", "second", "third", "fourth", "fifth")

T = TypeVar("T")
# The log-probability of each answer that was on offer, the likeliest first.
Chances = Mapping[Any, float]


class Question(NamedTuple):
    """What one request asks. A `grid` question covers the document, and has no entity or step.

    >>> paragraph = Document("1", ("Ice melts.",), ("ice", "water"))
    >>> Question(paragraph, "state", position=1, step=1).entity
    'water'
    """

    document: Document
    kind: str
    # The entity's index in the document, since names repeat.
    position: int = 0
    # Counted from 1.
    step: int = 0

    @property
    def entity(self) -> str:
        """Empty in a task whose documents list no entities."""
        return self.document.entities[self.position] if self.document.entities else ""

    @property
    def short_name(self) -> str:
        """The first of the entity's names, unless another entity's list starts with that too."""
        first = self.entity.partition(";")[0]
        namesakes = {each for each in self.document.entities if each.partition(";")[0] == first}
        return self.entity if len(namesakes) > 1 else first

    @property
    def which(self) -> str:
        """The words that tell the entity from a namesake, such as "the second "; usually none."""
        entities = self.document.entities
        if entities.count(self.entity) < 2:
            return ""
        before = entities[: self.position].count(self.entity)
        return (
            f"the {_ORDINALS[before]} " if before < len(_ORDINALS) else f"number {before + 1} of "
        )


def commonest(answers: Sequence[T], counts: Counter[str], order: Sequence[T] = ()) -> T:
    """The most frequent answer, whatever the order of the samples.

    A tie is counted. It goes to the answer that is first in `order`, or else that sorts first.
    """
    votes = Counter(answers)
    ranked = order or sorted(votes, key=str)
    winners = [answer for answer in ranked if votes[answer] == max(votes.values())]
    counts["tied_votes"] += 1 if len(winners) > 1 else 0
    return winners[0]


def _label_of_the_cell(question: Question, grid: Any) -> Any:
    return grid.tracks[question.position][question.step - 1]


class Kind(NamedTuple):
    """A kind of question about one step. Its template has the same name as it.

    The defaults suit an answer that is a string.
    """

    # The answer in a reply, or None. The flag says that the prompt asked for reasoning first.
    read: Callable[[Reply, Question, bool], Any]
    # One answer from those of several samples. It counts the ties. None if samples cannot vote.
    vote: Callable[[Sequence[Any], Counter[str]], Any] | None = commonest
    # From the gold grid.
    right_answer: Callable[[Question, Any], Any] = _label_of_the_cell
    # The answer that claims nothing. A question that stays unanswered gets it.
    no_answer: Any = UNUSABLE
    # An answer in the words that the prompt asks for.
    as_written: Callable[[Any], str] = str
    # The JSON schema of a written answer.
    schema: Mapping[str, Any] = {"type": "string"}
    # An answer as `replies --json` prints it, and as the metric compares it.
    as_json: Callable[[Any], Any] = lambda answer: answer
    as_scored: Callable[[Any], Any] = lambda answer: answer
    # Written answers that would make a poor worked example.
    dull_answers: Collection[str] = ()
    # For an answer about all the entities: the positions of those that it leaves out.
    left_out: Callable[[Any, Question], Sequence[int]] = lambda answer, question: ()
    # The answers that a model may choose among. They come from the text, and never from the gold.
    options: Callable[[Question], Sequence[Any]] | None = None
    # What closes an option, where one could otherwise be the start of another.
    option_end: str = ""


class GridRows(NamedTuple):
    """How a task's whole grid is asked for: as one list of cells for each entity."""

    # The kind of question that each cell answers, and the cell's JSON schema.
    kind: str
    schema: Mapping[str, Any]
    # A list has one cell for each step, and this many more.
    extra_cells: int
    # From a gold track to its cells, and from a cell to its JSON value.
    cells_of: Callable[[Any], Sequence[Any]]
    as_json: Callable[[Any], Any]
    # From cells to a valid track. An unanswered cell is None.
    track_of: Callable[[Sequence[Any], Counter[str]], Any]


def _only_answers(answers: Mapping[str, Sequence[Any]], counts: Counter[str]) -> tuple[Any, ...]:
    (of_the_one_kind,) = answers.values()
    return tuple(of_the_one_kind)


def _as_they_are(document: Document, answers: Any, counts: Counter[str]) -> list[Any]:
    return list(answers)


class Prompting(NamedTuple):
    """All that a task declares in order to be prompted."""

    templates: TemplateSet
    # The questions that are asked about each entity at each step, in order.
    kinds: Mapping[str, Kind]
    # From one entity's answers to its track. It takes each kind's answer for each step.
    # By default there is one kind, whose answers are the track.
    track_of: Callable[[Mapping[str, Sequence[Any]], Counter[str]], Any] = _only_answers
    # For QLoRA: reasoning that leads to the right answer, made from the gold grid.
    reasoning: Callable[[Question, Any], str] | None = None
    # For the `grid` scaffold.
    grid_rows: GridRows | None = None
    # What to use instead, under the names that data sets' conventions give as their `prompts`.
    variants: Mapping[str, "Prompting"] = {}
    # For a dry run: how many tokens an answer takes beyond a word or two.
    long_answer_tokens: int = 0
    # If not, each step is asked about once, and `tracks_of_steps` makes the document's prediction.
    asks_per_entity: bool = True
    tracks_of_steps: Callable[[Document, Any, Counter[str]], list[Any]] = _as_they_are
    # What the setting `per_entity` asks instead.
    per_entity: "Prompting | None" = None
    # How a base model is asked. The template of each of its kinds is called plain-KIND.
    plain: "Prompting | None" = None
    # In plain text: the steps at which each worked example in turn may end.
    example_steps: Sequence[Sequence[int]] = (range(2, 5),)
    # In plain text: the most tokens that a completion needs.
    line_tokens: int = 16
    # As `track_of`, but from all the options' chances. Without it, the likeliest options are taken.
    track_of_chances: Callable[[Mapping[str, Sequence[Chances]], Counter[str]], Any] | None = None

    @property
    def can_vote(self) -> bool:
        return all(kind.vote for kind in self.kinds.values())

    @property
    def has_options(self) -> bool:
        asked = self.plain and (self.plain.per_entity or self.plain)
        return asked is not None and all(kind.options for kind in asked.kinds.values())

    def variant(self, conventions: Conventions, per_entity: bool) -> "Prompting":
        if per_entity and self.per_entity:
            return self.per_entity
        return self.variants.get(conventions.prompts, self)

    def positions_in(self, document: Document) -> range:
        return range(len(document.entities) if self.asks_per_entity else 1)
