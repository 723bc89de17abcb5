"""Our plain prompts and metrics as tasks of lm-evaluation-harness, and its logs as systems.

The exported files name the functions here, which that harness imports. A row of its data is one
question. Our metrics need whole documents, so each row's answer is kept until all are aggregated.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

from ..core.console import notify
from ..core.errors import Findings, InputError
from ..core.files import parse_json, read_stored, refuse_newer, write_text
from ..core.gold import Gold
from ..core.unanswered import percent_of
from ..data.catalog import canonical, open_dataset
from ..data.predictions import predicted_grid
from ..scoring.scores import score
from .job import Job
from .plan import plan
from .protocol import AsksInPlainText, Learns, PlainQuestion
from .record import RunRecord, digest, system_id
from .registry import find_predictor

FORMAT_VERSION = 1
# The key of our `Setup`, in a task's metadata and in each row.
KEY = "propara_eval"
_PREDICTORS = {"choice": "llm-choice", "complete": "llm-complete"}
# What the harness says of a model, and cannot change its answers.
_OPERATIONAL = ("pretrained", "model", "device", "batch_size", "parallelize", "trust_remote_code")
_TASK = """\
task: {name}
custom_dataset: !function {module}.questions
test_split: questions
doc_to_text: context
doc_to_target: {target}
{request}
process_results: !function {module}.answer
metric_list:
{metrics}
metadata:
  version: {version}
  {key}: {setup}
"""
_CHOICE = 'output_type: multiple_choice\ndoc_to_choice: options\ntarget_delimiter: ""'
_METRIC = (
    "  - {{metric: {metric}, aggregation: !function {module}.aggregate, higher_is_better: true}}"
)

# A completion, or each option's log-probability.
Answer = str | Sequence[float]


@dataclass(frozen=True)
class Setup:
    """All that decides a task's questions. Its user may edit this in the task's file."""

    gold: str
    split: str
    predictor: str
    examples: int
    seed: int = 0
    format_version: int = FORMAT_VERSION

    @cached_property
    def job(self) -> Job:
        settings = {"model": "", "examples": self.examples, "seed": self.seed}
        (job,) = plan([self.predictor], [self.gold], self.split, settings=settings)
        return job

    @cached_property
    def asker(self) -> AsksInPlainText:
        predictor = self.job.build()
        if isinstance(predictor, Learns) and (training := self.job.training):
            predictor.fit(training.train, None)
        assert isinstance(predictor, AsksInPlainText)
        return predictor

    @cached_property
    def metrics(self) -> list[str]:
        """The scores in its families' tables, if this gold has them."""
        scores = score(self.job.gold.grids, self.job.gold)
        return [
            f"{family.name}.{name}"
            for family in scores.families
            for name in family.columns
            if name in scores.tallies[family.name].metrics()
        ]


class Answered(NamedTuple):
    """The documents of which every question has an answer."""

    gold: Gold
    tracks: dict[str, Any]
    unanswered: dict[str, list[str]]


class LoggedTracks(dict[str, Any]):
    """Predictions that a message calls by the log that they come from."""

    def __init__(self, tracks: Mapping[str, Any], path: Path) -> None:
        super().__init__(tracks)
        self._path = path

    def __str__(self) -> str:
        return str(self._path)


def export_tasks(name: str, folder: Path, split: str | None, *, replace: bool) -> list[Path]:
    """A task for each protocol that suits the data set, and each split but train."""
    dataset, files = open_dataset(name), {}
    splits = [split] if split else [each for each in dataset.sizes if each != "train"]
    if split == "cv":
        raise InputError("Its examples would come from cv. Export dev or test.")
    for protocol, predictor in _PREDICTORS.items():
        kind = find_predictor(predictor)
        examples = kind.settings["examples"].default if "train" in dataset.sizes else 0
        for each in splits if dataset.task in kind.tasks else ():
            task = re.sub(r"\W", "_", f"{name}_{protocol}{'' if each == 'test' else f'_{each}'}")
            try:
                text = _task_file(task, Setup(name, each, predictor, examples))
            except InputError as error:
                notify(f"{task} is left out: {error}")
            else:
                files[folder / f"{task}.yaml"] = text
    if not files:
        raise InputError(
            f"{name} has no dev or test split to ask about in plain text. Use --split."
        )
    for path, text in files.items():
        if path.exists() and path.read_text(errors="replace") != text and not replace:
            raise InputError(f"{path} exists. Pass --replace, or choose another --out.")
    for path, text in files.items():
        write_text(path, text)
    return list(files)


def _task_file(name: str, setup: Setup) -> str:
    first = next(q for document in setup.job.gold.documents for q in setup.asker.lines(document))
    completion = (
        f"output_type: generate_until\ngeneration_kwargs: {json.dumps(_generation_for(first))}"
    )
    return _TASK.format(
        name=name,
        module=__name__,
        # The harness wants a target, but only our metrics see the gold.
        target="0" if first.options else '""',
        request=_CHOICE if first.options else completion,
        metrics="\n".join(_METRIC.format(metric=each, module=__name__) for each in setup.metrics),
        version=FORMAT_VERSION,
        key=KEY,
        setup=_as_text(setup),
    )


def _generation_for(question: PlainQuestion) -> dict[str, Any]:
    return {"until": [question.stop], "max_gen_toks": question.max_tokens, "do_sample": False}


def questions(**metadata: Any) -> dict[str, Any]:
    """The task's `custom_dataset`."""
    from datasets import Dataset

    text = json.dumps(metadata[KEY])
    setup = _setup_from(text)
    rows = [
        {
            KEY: text,
            "gold_hash": setup.job.gold.data_hash,
            "document": document.id,
            "index": index,
            "context": question.context,
            "options": list(question.options),
        }
        for document in setup.job.gold.documents
        for index, question in enumerate(setup.asker.lines(document))
    ]
    return {"questions": Dataset.from_list(rows)}


def answer(row: Mapping[str, Any], results: Sequence[Any]) -> dict[str, Any]:
    """The task's `process_results`. Each item names its metric, which `aggregate` is not told."""
    item = [row[KEY], row["document"], row["index"], _answer_in(row, results)]
    return {metric: [metric, *item] for metric in _setup_from(row[KEY]).metrics}


def aggregate(items: Sequence[Sequence[Any]]) -> float:
    """The task's `aggregation`, from 0 to 100."""
    metric, setup, *_ = items[0]
    try:
        answered = _answered(_setup_from(setup), (item[2:] for item in items))
    except InputError as error:  # An error here would lose the harness's log.
        notify(f"{metric} has no value: {error}")
        return float("nan")
    value = score(answered.tracks, answered.gold).attempted(metric)
    return float("nan") if value is None else value


def read_samples(path: Path) -> tuple[LoggedTracks, RunRecord]:
    """The predictions in a file that --log_samples wrote, and what is known of their system."""
    try:
        samples = [parse_json(line) for line in read_stored(path).splitlines() if line.strip()]
        rows = [sample["doc"] for sample in samples]
        (setup,) = {_setup_from(row[KEY]) for row in rows}
        answers = [_answer_in(each["doc"], each["filtered_resps"]) for each in samples]
        changes = _changes_to(setup, samples, path)
        places = [(row["document"], row["index"]) for row in rows]
    except (ValueError, LookupError, TypeError):
        raise InputError(
            f"{path} is not the whole log of one of our tasks. Give a samples file that "
            "`lm_eval --log_samples` wrote for a task from `data export --format lm-eval`."
        ) from None
    answered = _answered(
        setup, ((*place, each) for place, each in zip(places, answers, strict=True))
    )
    record = _record_of(path, setup, answered, changes)
    return LoggedTracks(answered.tracks, path), replace(record, gold_hash=rows[0]["gold_hash"])


def _record_of(path: Path, setup: Setup, answered: Answered, changes: dict[str, Any]) -> RunRecord:
    config = _config_beside(path)
    given = config["model_args"] if isinstance(config.get("model_args"), dict) else {}
    model = given.get("pretrained") or given.get("model") or "an unknown model"
    settings = {key: value for key, value in given.items() if key not in _OPERATIONAL} | changes
    if setup.examples != find_predictor(setup.predictor).settings["examples"].default:
        settings["examples"] = setup.examples
    note = "run in lm-evaluation-harness" + (", with other prompts or limits" if changes else "")
    provenance = {"model": model, "note": note}
    provenance |= {key: config[key] for key in ("model_sha", "model_dtype") if config.get(key)}
    if not given:  # Nothing shows that another log is of the same model.
        provenance["log"] = digest(read_stored(path))[:12]
    details = [model, "lm-eval", *(f"{key}={value}" for key, value in settings.items())]
    details += [f"log={provenance['log']}"] if "log" in provenance else []
    count, whole = len(answered.gold.grids), setup.job.gold
    record = RunRecord(
        f"{setup.predictor} ({', '.join(map(str, details))})",
        "finished",
        canonical(setup.gold),
        setup.split,
        whole.data_hash,
        origin="added",
        listed_as=f"{setup.predictor} in lm-eval",
        settings=settings,
        seed=setup.seed,
        provenance=provenance,
        train=setup.gold if setup.examples else None,
        limit=count if count < len(whole.grids) else None,
        usage={"unanswered_percent": percent_of(answered.unanswered, answered.gold.documents)},
        unanswered=answered.unanswered,
    ).without_secrets()
    return replace(record, system_id=system_id(record))


def _config_beside(samples: Path) -> dict[str, Any]:
    """The harness's own settings are in its results, whose name ends in the same time."""
    time = samples.stem.rpartition("_")[2]
    try:
        return dict(parse_json(next(samples.parent.glob(f"*_{time}.json")).read_bytes())["config"])
    except (StopIteration, OSError, ValueError, LookupError, TypeError):
        return {}


def _changes_to(setup: Setup, samples: Sequence[Any], path: Path) -> dict[str, Any]:
    """How the requests differed from today's, as settings. Other options cannot be read at all."""
    by_place = {(each["doc"]["document"], each["doc"]["index"]): each for each in samples}
    ids = {id for id, _ in by_place}
    today = {
        (document.id, index): question
        for document in setup.job.gold.documents
        if document.id in ids
        for index, question in enumerate(setup.asker.lines(document))
    }
    options = {place: tuple(sample["doc"]["options"]) for place, sample in by_place.items()}
    is_known = all(place in today and today[place].options == options[place] for place in options)
    if len(by_place) < len(samples) or not is_known:
        raise InputError(
            f"The questions in {path} are not those of {setup.job.gold.label} today. Export the "
            "task and run it again."
        )
    changes: dict[str, Any] = {}
    for place, sample in by_place.items():
        sent, question = sample["arguments"]["gen_args_0"], today[place]
        if sent["arg_0"] != question.context:
            changes.setdefault("prompts", digest(sent["arg_0"].encode())[:12])
        if question.stop:
            usual = _generation_for(question)
            changes |= {
                key: value for key, value in sent["arg_1"].items() if value != usual.get(key)
            }
    return changes


def _answer_in(row: Mapping[str, Any], results: Sequence[Any]) -> Answer:
    """A log has its numbers as text."""
    return [float(result[0]) for result in results] if row["options"] else str(results[0])


def _answered(setup: Setup, answers: Iterable[Sequence[Any]]) -> Answered:
    """From each question's document, index and answer. --limit may have cut the last document."""
    by_document: dict[str, dict[int, Answer]] = defaultdict(dict)
    for id, index, each in answers:
        by_document[id][index] = each
    tracks, unanswered = {}, {}
    for grid in setup.job.gold.grids:
        document = grid.document
        wanted = range(len(setup.asker.lines(document)))
        if by_document[document.id].keys() < set(wanted):
            break
        in_order = [by_document[document.id][index] for index in wanted]
        own, rows = setup.asker.tracks_from(document, in_order)
        alone = replace(setup.job.gold, grids=(grid,))
        tracks[document.id] = predicted_grid(own, alone, Findings("the model's answers")).tracks
        if rows:
            unanswered[document.id] = rows
    later = sum(bool(own) for id, own in by_document.items() if id not in tracks)
    if not tracks or later > 1:
        raise InputError(
            f"The document {document.id} has {len(wanted):,} questions, and not all were answered. "
            "Run the task again, on more of its questions or on all."
        )
    return Answered(setup.job.gold.first(len(tracks)), tracks, unanswered)


def _as_text(setup: Setup) -> str:
    return json.dumps(asdict(setup))


@cache
def _setup_from(text: str) -> Setup:
    values = parse_json(text)
    refuse_newer(Path("The task"), values["format_version"], FORMAT_VERSION)
    return Setup(**values)
