"""Our scaffolds and metrics as tasks for Inspect, which only carries the requests."""

import json
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.model import (
    ChatMessage,
    ChatMessageAssistant,
    ChatMessageSystem,
    ChatMessageUser,
    ContentText,
    GenerateConfig,
    ModelOutput,
    ResponseSchema,
    get_model,
)
from inspect_ai.scorer import Metric, SampleScore, Score, Scorer, Target, metric, scorer
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.util import JSONSchema, collect

from propara_eval import Gold, InputError, load_gold, score
from propara_eval.core.errors import Findings, unknown_name
from propara_eval.core.unanswered import as_rows
from propara_eval.data import inspect_log
from propara_eval.data.installed import all_tasks, find_task
from propara_eval.data.predictions import predicted_grid
from propara_eval.questions import reading
from propara_eval.questions.chat import Ending, Prompt, Reply, Request
from propara_eval.questions.kinds import Question
from propara_eval.runs.protocol import Context
from propara_eval.runs.settings import resolve_settings, settings_of
from propara_eval.scoring.scores import JSON_DIGITS

from .presets import SCAFFOLDS, WithExamples
from .repeats import Repeats
from .scaffolds import Place, refuse_blind_prompts

_ROLES: dict[str, Callable[..., ChatMessage]] = {
    "system": ChatMessageSystem,
    "user": ChatMessageUser,
    "assistant": ChatMessageAssistant,
}


class _Choices(NamedTuple):
    scaffold: str
    split: str
    gold: str
    seed: int
    samples: int | None
    prompts: str | None
    structured: bool
    examples: int | None = None


def _register(name: str) -> None:
    """Make the task `propara_eval/NAME`, whose default data set has the same name."""

    @task(name=name)
    def prompted(
        scaffold: str = "direct",
        split: str = "test",
        gold: str = name,
        seed: int = 0,
        samples: int | None = None,
        prompts: str | None = None,
        structured: bool = False,
        examples: int | None = None,
    ) -> Task:
        """Ask a scaffold's questions about each document. A sample is one document."""
        return _task(_Choices(scaffold, split, gold, seed, samples, prompts, structured, examples))


def _task(choices: _Choices) -> Task:
    prompter, gold = _prepare(choices)
    details = {
        "format_version": inspect_log.FORMAT_VERSION,
        "name": f"llm-{choices.scaffold}",
        "gold": choices.gold,
        "split": choices.split,
        "gold_hash": gold.data_hash,
        "train": choices.gold if prompter.examples else None,
        "seed": prompter.seed,
        "prompt_hash": prompter.templates.hash,
        "reader_version": reading.VERSION,
        "note": prompter.note,
        "settings": {
            "samples": prompter.sample_count,
            "structured": prompter.structured,
            "examples": prompter.examples,
        },
    }
    # Inspect writes these arguments into its log and builds from them again, so they are plain.
    plain = choices._asdict()
    return Task(
        dataset=[Sample("\n".join(d.sentences), id=d.id) for d in gold.documents],
        solver=ask_every_question(plain),
        scorer=tracks(plain),
        metrics=[benchmark(choices.gold, choices.split)],
        config=GenerateConfig(
            temperature=prompter.temperature, max_tokens=prompter.sampling.max_tokens
        ),
        metadata={inspect_log.KEY: details},
    )


def _prepare(choices: _Choices) -> tuple[WithExamples, Gold]:
    if choices.scaffold not in SCAFFOLDS:
        raise unknown_name("scaffold", choices.scaffold, SCAFFOLDS)
    given: dict[str, object] = {"model": "", "seed": choices.seed, "structured": choices.structured}
    if choices.samples is not None:
        if choices.scaffold != "selfcons":
            raise InputError(f"{choices.scaffold} takes no samples. Use -T scaffold=selfcons.")
        given["samples"] = choices.samples
    if choices.examples is not None:
        given["examples"] = choices.examples
    if choices.prompts:
        given["prompts"] = choices.prompts
    factory = SCAFFOLDS[choices.scaffold]
    prompter = factory(**resolve_settings(settings_of(factory), given))
    gold = load_gold(choices.gold, choices.split)
    if gold.task not in prompter.tasks:
        raise InputError(f"{choices.scaffold} does not suit {gold.name}. Use -T scaffold=direct.")
    prompter.prepare(Context(*gold.benchmark))
    if prompter.examples:
        if choices.split == "cv":
            raise InputError("Its examples would come from cv. Use `propara-eval run --split cv`.")
        prompter.fit(load_gold(choices.gold, "train"), None)
    refuse_blind_prompts(prompter.scaffold(), gold.documents)
    return prompter, gold


@solver
def ask_every_question(choices: dict[str, Any]) -> Solver:
    prompter, gold = _prepare(_Choices(**choices))
    by_id = {document.id: document for document in gold.documents}

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        if state.epoch > 1:
            raise InputError("A score is of one epoch. For another, run again with -T seed=N.")
        asked = prompter.ask(by_id[str(state.sample_id)])
        questions = {prompt: question for question, prompt in asked.items()}
        # Inspect does not say who set the limit, so only another than ours is known to be fixed.
        limit = get_model().config.max_tokens or prompter.sampling.max_tokens
        sampling = prompter.sampling._replace(max_tokens=limit)
        repeats = replace(prompter.repeats, has_fixed_limit=sampling != prompter.sampling)

        async def samples_of(prompt: Prompt) -> list[tuple[str, Ending]]:
            requests = Request(prompt, sampling, range(prompter.sample_count)).singly()
            return await collect(*(_final_reply(questions[prompt], r, repeats) for r in requests))

        replies = await collect(*map(samples_of, questions))
        state.store.set("replies", replies)
        return state

    return solve


async def _final_reply(question: Question, first: Request, repeats: Repeats) -> tuple[str, Ending]:
    request: Request | None = first
    replies = []
    while request:
        replies.append(await _reply_to(request))
        request = repeats.after(question, request, replies[-1])
    final = repeats.final(question, replies)
    return final.text, final.ending


async def _reply_to(request: Request) -> Reply:
    schema = request.prompt.schema
    messages = [_ROLES[each["role"]](content=each["content"]) for each in request.prompt.messages]
    config = GenerateConfig(seed=request.seed, max_tokens=request.sampling.max_tokens)
    if schema:
        shape = JSONSchema.model_validate(json.loads(schema))
        config.response_schema = ResponseSchema(name="answer", json_schema=shape, strict=True)
    output = await get_model().generate(messages, config=config)
    return Reply(output.completion, _ending_of(output, request.sampling.max_tokens))


def _ending_of(output: ModelOutput, max_tokens: int) -> Ending:
    is_refused = any(isinstance(p, ContentText) and p.refusal for p in output.message.content)
    if is_refused or output.stop_reason == "content_filter":
        return "refused"
    if "stop_reason" in output.choices[0].model_fields_set:
        # "unknown" stands for any reason that Inspect does not know, such as an overloaded server.
        is_whole = output.stop_reason == "stop"
    else:
        # Inspect's `hf` provider never gives a reason, so only the length can tell.
        is_whole = output.usage is not None and output.usage.output_tokens < max_tokens
    return "stop" if is_whole else "truncated"


@scorer(metrics=[], name=inspect_log.SCORER)
def tracks(choices: dict[str, Any]) -> Scorer:
    """A document's value is its own F1. The benchmark's score is not the mean of these."""
    prompter, gold = _prepare(_Choices(**choices))

    async def read(state: TaskState, target: Target) -> Score:
        alone = gold.select({str(state.sample_id)}, "sample")
        (document,), scaffold = alone.documents, prompter.reader
        asked = prompter.ask(document)
        stored = zip(dict.fromkeys(asked.values()), state.store.get("replies"), strict=True)
        by_prompt = {prompt: [Reply(*reply) for reply in samples] for prompt, samples in stored}
        counts = Counter(unparsed=0)
        for prompt, question in {prompt: question for question, prompt in asked.items()}.items():
            endings = [reply.ending for reply in by_prompt[prompt]]
            counts.update({ending: endings.count(ending) for ending in ("refused", "truncated")})
            counts.update(
                replies=len(endings), unparsed=scaffold.unparsed(question, by_prompt[prompt])
            )
        replies = {question: by_prompt[prompt] for question, prompt in asked.items()}
        places: set[Place] = set()
        predicted = scaffold.tracks(document, replies, counts, places)
        counts.update(cells=document.cells, unanswered_cells=len(places))
        grid = predicted_grid(predicted, alone, Findings("the model's answers"))
        text = find_task(gold.task).prediction_format.write([grid])
        f1 = next(iter(_figures({document.id: grid.tracks}, alone).values()))
        return Score(
            value=f1,
            metadata={
                "predictions": text,
                "tracks": grid.tracks,
                "counts": counts,
                "unanswered": as_rows(places, document) if places else [],
            },
        )

    return read


@metric(scores="unreduced")
def benchmark(source: str, split: str) -> Metric:
    gold = load_gold(source, split)

    def compute(scores: list[SampleScore]) -> dict[str, float]:
        if not scores:
            return {}
        kept = {str(each.sample_id): each.score.metadata or {} for each in scores}
        predicted = {id: metadata["tracks"] for id, metadata in kept.items()}
        counts = sum((Counter(metadata["counts"]) for metadata in kept.values()), Counter[str]())
        unusable = 100 * (counts["unparsed"] + counts["refused"]) / counts["replies"]
        return _figures(predicted, gold.select(kept, "inspect")) | {"unusable_percent": unusable}

    return compute


def _figures(predicted: dict[str, Any], gold: Gold) -> dict[str, float]:
    """Each family's main figures, under their names in `score --json`. The headline is first."""
    scores = score(predicted, gold)
    metrics = [f"{family.name}.{name}" for family in scores.families for name in family.columns]
    values = {metric: scores[metric] for metric in metrics}
    return {name: round(value, JSON_DIGITS) for name, value in values.items() if value is not None}


for _each in all_tasks():
    if _each.prompting and _each.datasets:
        _register(_each.datasets[0].name)
