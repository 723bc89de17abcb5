"""The scaffolds for any model, and the five for chat with the paper's two models filled in."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, make_dataclass
from types import SimpleNamespace
from typing import Annotated, Any, ClassVar

from annotated_types import Ge, Le

from propara_eval import Document, Gold, InputError
from propara_eval.core.unanswered import as_rows
from propara_eval.questions.chat import Reply, Sampling, as_stored
from propara_eval.questions.kinds import Prompting
from propara_eval.runs.protocol import Forecast, PlainQuestion

from .examples import NO_EXAMPLES, choose_examples
from .models import is_same_model
from .options import Model, Temperature
from .plain import Choosing, Completing
from .predictor import Prompter
from .scaffolds import Place, Scaffold, StepByStep
from .tasks import PromptedTasks, plain_prompting
from .whole_grid import WholeGrid

ExampleCount = Annotated[int, "Worked examples from train, chosen by the seed.", Ge(0), Le(100)]


@dataclass(kw_only=True)
class WithExamples(Prompter):
    """A prompter that can show worked examples from train."""

    learns_if: ClassVar = "examples"

    examples: ExampleCount = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        self.worked = NO_EXAMPLES

    def fit(self, train: Gold, dev: Gold | None) -> None:
        if self.examples:
            self.worked = choose_examples(train, self.prompting, self.examples, self.seed)

    def forecast(self, documents: Sequence[Document], train: Gold | None) -> Forecast:
        if train:
            self.fit(train, None)
        return super().forecast(documents, train)


@dataclass(kw_only=True)
class Direct(WithExamples):
    """Terse answers about each entity and step."""

    def scaffold(self) -> Scaffold:
        return StepByStep(self.task, self.templates, self.worked)


@dataclass(kw_only=True)
class ChainOfThought(WithExamples):
    """Reasoning before each answer."""

    reply_tokens: ClassVar = 150

    temperature: Temperature = 0.2

    def scaffold(self) -> Scaffold:
        return StepByStep(self.task, self.templates, self.worked, reasoning=True)


@dataclass(kw_only=True)
class SelfConsistency(ChainOfThought):
    """A vote among eight chains of thought."""

    tasks: ClassVar = PromptedTasks(lambda prompting: prompting.can_vote)

    temperature: Temperature = 0.7
    samples: Annotated[int, "The replies that vote on each question.", Ge(1)] = 8

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.samples > 1 and self.temperature == 0:
            raise InputError("At temperature 0 all samples are the same. Give a higher one.")

    @property
    def sample_count(self) -> int:
        return self.samples


@dataclass(kw_only=True)
class FewShot(Direct):
    """Terse answers after two worked examples from train."""

    examples: ExampleCount = 2


@dataclass(kw_only=True)
class Grid(WithExamples):
    """One request for a document's whole grid."""

    tasks: ClassVar = PromptedTasks(lambda prompting: prompting.grid_rows)
    note: ClassVar = "sees the whole paragraph at once"
    reply_tokens: ClassVar = 200
    first_limit: ClassVar = 4096

    def scaffold(self) -> Scaffold:
        return WholeGrid(self.task, self.templates, self.worked)


@dataclass(kw_only=True)
class Complete(WithExamples):
    """For base models: worked examples, and then a line to complete."""

    tasks: ClassVar = PromptedTasks(lambda prompting: prompting.plain)
    is_plain: ClassVar = True

    examples: ExampleCount = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        if for_chat := [name for name in ("batch", "structured") if getattr(self, name)]:
            raise InputError(f"{for_chat[0]} is only for chat scaffolds. Leave it out.")

    @property
    def prompting(self) -> Prompting:
        return plain_prompting(self.task, self.context.families, self.per_entity)

    @property
    def sampling(self) -> Sampling:
        return super().sampling._replace(max_tokens=self.max_tokens or self.prompting.line_tokens)

    def scaffold(self) -> Scaffold:
        limit = self.sampling.max_tokens
        return Completing(self.task, self.templates, self.worked.whole, self.examples, limit)

    def lines(self, document: Document) -> list[PlainQuestion]:
        limit, prompts = self.sampling.max_tokens, self.ask(document).values()
        return [PlainQuestion(each.context, each.options, each.stop, limit) for each in prompts]

    def tracks_from(
        self, document: Document, answers: Sequence[str | Sequence[float]]
    ) -> tuple[list[Any], list[str]]:
        scaffold, places = self.reader, set[Place]()
        replies = {
            question: [
                Reply(answer) if isinstance(answer, str) else Reply("", logprobs=as_stored(answer))
            ]
            for question, answer in zip(scaffold.questions(document), answers, strict=True)
        }
        tracks = scaffold.tracks(document, replies, Counter(), places)
        return tracks, as_rows(places, document) if places else []


@dataclass(kw_only=True)
class Choice(Complete):
    """For base models: the likeliest of each question's options."""

    tasks: ClassVar = PromptedTasks(lambda prompting: prompting.has_options)
    reply_tokens: ClassVar = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        unused = [
            name for name in ("temperature", "max_tokens", "per_entity") if getattr(self, name)
        ]
        if unused:
            raise InputError(f"{unused[0]} changes nothing in a choice. Leave it out.")

    @property
    def prompting(self) -> Prompting:
        return plain_prompting(self.task, self.context.families, per_entity=True)

    @property
    def sampling(self) -> Sampling:
        """Nothing is drawn, so all seeds share their replies to a prompt."""
        return Sampling(temperature=0.0, max_tokens=1, seed=0)

    def scaffold(self) -> Scaffold:
        return Choosing(self.task, self.templates, self.worked.whole, self.examples)


SCAFFOLDS: dict[str, type[WithExamples]] = {
    "direct": Direct,
    "cot": ChainOfThought,
    "selfcons": SelfConsistency,
    "fewshot": FewShot,
    "grid": Grid,
}


def _presets(group: str, default_model: str) -> SimpleNamespace:
    """Each scaffold with one of the paper's models filled in. Assign it to the name `group`."""

    def preset(scaffold: str, base: type[WithExamples]) -> type[WithExamples]:
        def listed_as(self: WithExamples) -> str | None:
            """With another model, the row gets the name of the scaffold for any model."""
            return None if is_same_model(default_model, self.real_model) else f"llm-{scaffold}"

        members = {"listed_as": listed_as, "__doc__": base.__doc__}
        fields = [("model", Model, default_model)]
        made = make_dataclass(base.__name__, fields, bases=(base,), namespace=members, kw_only=True)
        # Pickle and a run's code hash find a class by these.
        made.__module__, made.__qualname__ = __name__, f"{group}.{scaffold}"
        return made

    return SimpleNamespace(**{name: preset(name, base) for name, base in SCAFFOLDS.items()})


# Dated snapshots, since an alias may move while its replies stay cached.
GPT_4O = _presets("GPT_4O", "gpt-4o-2024-08-06")
MINI = _presets("MINI", "gpt-4o-mini-2024-07-18")
