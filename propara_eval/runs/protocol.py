"""What a predictor must implement (`Predictor`), and a protocol for each optional method."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Protocol, runtime_checkable

from ..core.documents import Document, Grid
from ..core.gold import Conventions, Gold
from ..data.catalog import conventions_of
from .record import RunRecord


class Predictor(Protocol):
    """Its constructor's typed keyword arguments, such as a dataclass's fields, are its settings.

    >>> class NoChange:
    ...     tasks = ("location",)
    ...
    ...     def predict(self, documents):
    ...         for document in documents:
    ...             yield [["?"] * (document.steps + 1) for _ in document.entities]
    >>> list(NoChange().predict([Document("1", ("Ice melts.",), ("ice",))]))
    [[['?', '?']]]
    """

    tasks: ClassVar[Collection[str]]

    def predict(self, documents: Sequence[Document]) -> Iterable[Any]:
        """Yield, for each document in order, one track per entity."""


class Declarations(NamedTuple):
    """A predictor's optional class attributes, with their defaults."""

    # Increase it when a code change alters predictions, so that new runs get a separate row.
    version: object = 1
    # The settings that cannot change a prediction.
    operational: Collection[str] = ()
    # The setting without which it does not learn, although it has `fit`.
    learns_if: str | None = None
    # The settings whose values must not be recorded.
    secrets: Collection[str] = ()
    # The settings that act only after training, and so are not kept in a checkpoint.
    decoding: Collection[str] = ()
    # The value to assume for a setting that a stored run or checkpoint does not record.
    implied: Mapping[str, object] = {}
    # The data sets whose train and dev documents its author looked at while writing it.
    developed_on: Collection[str] = ()
    # Whether it keeps its replies and its bills in the experiment's store. If so, `prepare` is
    # called a second time, once the attempt is known.
    keeps_replies: bool = False

    @classmethod
    def of(cls, factory: type) -> "Declarations":
        return cls(**{n: getattr(factory, n) for n in cls._fields if hasattr(factory, n)})


class Earlier(NamedTuple):
    """The recorded run that a job repeats."""

    folder: Path
    record: RunRecord
    # Whether the replies in its folder stand in for the model, which need not be on this machine.
    is_replayed: bool
    # Whether the templates in its folder are used, since no others were asked for.
    keeps_templates: bool


class Attempt(NamedTuple):
    """Where a run is being made."""

    folder: Path
    # The experiment's store, and the run's name in its account.
    store: Path
    payer: str
    # The mark of the `--force` that it is part of.
    forced: str | None
    # A dry run writes nothing.
    is_dry: bool
    # Tells the archives of a run's folds apart.
    part: str = ""


class Context(NamedTuple):
    """What `prepare` is told, since a document does not say what it is for."""

    task: str
    # The metric families that the data set chose, or none for the task's usual ones.
    families: Sequence[str] = ()
    # The rest is for a predictor that keeps replies.
    earlier: Earlier | None = None
    attempt: Attempt | None = None
    # Of the templates that a run or an adapter was made with, which may be an earlier release's.
    prompt_hash: str | None = None

    @property
    def conventions(self) -> Conventions:
        return conventions_of(self.task, self.families)


class Prepares(Protocol):
    def prepare(self, context: Context) -> None:
        """Called first. `set_task(task)` and `set_families(families)` each get one part of it."""


@runtime_checkable
class Learns(Protocol):
    def fit(self, train: Gold, dev: Gold | None) -> None:
        """Called once before `predict`. In a run, it is the only method that sees labels."""


@runtime_checkable
class HasProvenance(Protocol):
    def provenance(self) -> Mapping[str, Any]:
        """What decides the predictions besides the settings. If it changes, `run` runs again.

        The leaderboard reads `model`, `pretrained_on` and `note`; `revision` and `prompt_hash` are
        customary.
        """


@runtime_checkable
class HasUsage(Protocol):
    def usage(self) -> Mapping[str, Any]:
        """Counts to record and show after a run. The leaderboard reads `cost`, in US dollars.

        `UNANSWERED` in it goes into the record's field of that name.
        """


@runtime_checkable
class Estimates(Protocol):
    def estimate(self, documents: Sequence[Document], train: Gold | None) -> str:
        """Return the text that `--dry-run` prints, without making any paid request."""


class Expected(NamedTuple):
    """What some requests will likely take. Costs are in US dollars, and 0 without a price."""

    requests: int = 0
    replies: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float = 0.0
    worst_cost: float = 0.0

    @classmethod
    def total(cls, parts: Iterable["Expected"]) -> "Expected":
        return cls(*map(sum, zip(*parts, strict=True)))


class Forecast(NamedTuple):
    # Each request that is still to be sent. Two runs that would share it give it the same key.
    requests: Mapping[Any, Expected]
    stored_replies: int
    # Where the prices come from, if any are known.
    prices: str | None
    example: Sequence[Mapping[str, str]]
    # How many billed requests the estimate rests on. With none, it is a guess.
    learnt_from: int = 0
    # The date on which the model is due to be shut down.
    shutdown: str | None = None

    def followed_by(self, later: "Forecast") -> "Forecast":
        return self._replace(
            requests={**self.requests, **later.requests},
            stored_replies=self.stored_replies + later.stored_replies,
        )


@runtime_checkable
class Forecasts(Protocol):
    def forecast(self, documents: Sequence[Document], train: Gold | None) -> Forecast:
        """For a prompted model's dry run, and a sweep's time and cost. It sends no request."""


@runtime_checkable
class Trains(Protocol):
    def train(self, train: Gold, dev: Gold | None, folder: Path | None) -> Path:
        """For `train`: write a checkpoint to `folder` or a default folder, and return its path."""


@runtime_checkable
class StoresSettings(Protocol):
    @classmethod
    def stored_settings(cls, folder: Path) -> dict[str, Any]:
        """For `--checkpoint`: the settings that the checkpoint was trained with."""


@runtime_checkable
class Restores(StoresSettings, Protocol):
    def restore(self, task: str) -> None:
        """For `track`: get ready to predict from the checkpoint, without the training data."""


@runtime_checkable
class Attributes(Protocol):
    def attribute(self, grid: Grid, entity: int, step: int) -> list[tuple[str, float]]:
        """For `probe --doc`: each piece of the input, with its weight in one cell's prediction.

        `entity` and `step` count from 0.
        """


@runtime_checkable
class KeepsWeights(Protocol):
    def is_trained(self, train: Gold, dev: Gold | None) -> bool:
        """Whether trained weights for this data exist, so that `fit` would only load them."""


@runtime_checkable
class IsPreset(Protocol):
    def listed_as(self) -> str | None:
        """A name for the leaderboard if the preset's model was overridden; otherwise None."""


class Exchange(NamedTuple):
    """One reply of a prompted model. A reply for a whole grid has no entity or step."""

    document: str
    entity: str | None
    step: int | None
    question: str
    sample: int
    messages: list[dict[str, str]]
    text: str
    reasoning: str | None
    ending: str
    parsed: Any
    gold: Any
    # None if the text has no labels.
    right: bool | None
    usable: bool
    # As the server reported them, and the parameters that it was really sent.
    model: str | None = None
    tokens: Mapping[str, int] | None = None
    sent: Mapping[str, Any] | None = None
    # Whether the question was asked again after this reply.
    asked_again: bool = False
    # For a choice: each option's log-probability.
    options: Mapping[str, float] | None = None


class PlainQuestion(NamedTuple):
    """A text that a model completes up to `stop`, or after which it chooses among `options`."""

    context: str
    options: tuple[str, ...]
    stop: str
    max_tokens: int


@runtime_checkable
class AsksInPlainText(Protocol):
    """A predictor whose questions another harness can put to a model."""

    def lines(self, document: Document) -> list[PlainQuestion]: ...

    def tracks_from(
        self, document: Document, answers: Sequence[str | Sequence[float]]
    ) -> tuple[list[Any], list[str]]:
        """From each question's completion or log-probabilities: tracks, and unanswered cells."""


@runtime_checkable
class Prompts(Protocol):
    def review(self, gold: Gold) -> Iterable[Exchange]:
        """The stored replies, beside the gold. It sends no request, and no run calls it."""
