"""The `probe` command."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.text import Text

from ..core.console import notify, printable, progress_bar
from ..core.documents import fold
from ..core.errors import InputError, unknown_name
from ..core.gold import Gold
from ..render.table import Cell, Figure, Table
from ..render.text import print_tables
from ..runs.job import Job
from ..runs.plan import plan
from ..runs.protocol import Attributes, Learns, Predictor
from ..runs.settings import parse_assignments
from ..scoring.scores import Scores, score
from ..tasks.grids.ablation import ABLATIONS, Ablation, ablate
from . import options

_HEAVIEST = 5


def probe(
    predictor: options.OnePredictor,
    gold: options.GoldName = "recipes",
    split: options.Split = "dev",
    train: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The data set to learn from. [default: the one probed]"),
    ] = None,
    assignments: options.Assignments = None,
    model: options.OneModel = None,
    base_url: options.BaseUrl = None,
    checkpoint: options.Checkpoint = None,
    limit: options.Limit = None,
    doc: Annotated[
        str | None, typer.Option(metavar="ID", help="Show the gradients in this document instead.")
    ] = None,
    entity: Annotated[
        str | None, typer.Option(metavar="NAME|N", help="With --doc. [default: the first]")
    ] = None,
    step: Annotated[int | None, typer.Option(min=1, help="With --doc. [default: the last]")] = None,
    as_json: options.AsJson = False,
) -> None:
    """Show which words a predictor relies on.

    It is scored with verbs or other entities taken out. --doc shows its gradients instead.
    """
    if doc is None and (entity or step):
        raise InputError("--entity and --step choose a cell of one document. Name it with --doc.")
    settings = parse_assignments(
        assignments or (), model=model, base_url=base_url, checkpoint=checkpoint
    )
    trains = [train] if train else []
    (job,) = plan([predictor], [gold], split, trains=trains, settings=settings, limit=limit)
    if doc is not None:
        pieces = _attribution(job, doc, entity or "1", step)
        if as_json:
            options.emit_json([{"text": text, "weight": weight} for text, weight in pieces])
        else:
            _print_attribution(pieces)
        return
    results = _ablation_scores(job, job.tested)
    notify(*dict.fromkeys(notice for scores in results.values() for notice in scores.notices))
    if as_json:
        options.emit_json({name: scores.to_dict() for name, scores in results.items()})
    else:
        print_tables([_ablation_table(f"{predictor} on {job.gold.label}", results)])


def _ablation_scores(job: Job, gold: Gold) -> dict[str, Scores]:
    """Fit the predictor once on the complete text, and score it under each ablation."""
    if not any(document.entities for document in gold.documents):
        raise InputError(f"{gold.label} lists no entities to take out. Pass another --gold.")
    has_verbs = any(document.verbs for document in gold.documents)
    if not has_verbs:
        notify(f"{gold.label} lists no verbs, so only other entities are taken out.")
    predictor = _fitted(job)
    return {
        ablation.name: score(_predict(predictor, gold, ablation), gold)
        for ablation in ABLATIONS
        if has_verbs or not ablation.verbs
    }


def _attribution(job: Job, id: str, entity: str, step: int | None) -> list[tuple[str, float]]:
    """Weigh each piece of the text by its effect on the prediction for one entity and step.

    `entity` is a name or a number from 1. Without `step`, the last step is used.
    """
    if not issubclass(job.predictor.factory, Attributes):
        raise InputError(f"{job.predictor.name} has no gradients to show. Leave out --doc.")
    grids = {grid.document.id: grid for grid in job.gold.grids}
    if id not in grids:
        raise unknown_name(f"document in {job.gold.label} called", id, grids)
    document = grids[id].document
    step = step or document.steps
    if step > document.steps:
        raise InputError(f"That document has {document.steps} steps. Give a --step up to that.")
    position = _position_of(entity, document.entities)
    predictor: Attributes = _fitted(job)
    return predictor.attribute(grids[id], position, step - 1)


def _fitted(job: Job) -> Any:
    if job.is_cross_validated:
        raise InputError("A probe fits one model, which would have seen cv. Pass --split dev.")
    job.gold.require_labels()
    predictor = job.build()
    if job.training and isinstance(predictor, Learns):
        predictor.fit(job.training.train, job.training.dev)
    return predictor


def _predict(predictor: Predictor, gold: Gold, ablation: Ablation) -> dict[str, list[Any]]:
    copies = {document.id: ablate(document, ablation) for document in gold.documents}
    all_copies = list(chain.from_iterable(copies.values()))
    answers: Iterator[Any] = iter(predictor.predict(all_copies))
    with progress_bar() as bar:
        return {
            id: [track for tracks in islice(answers, len(document_copies)) for track in tracks]
            for id, document_copies in bar.track(copies.items(), description=ablation.name)
        }


def _position_of(entity: str, entities: Sequence[str]) -> int:
    numbers = [str(number) for number in range(1, len(entities) + 1)]
    for spellings in (numbers, [fold(name) for name in entities]):
        if fold(entity) in spellings:
            return spellings.index(fold(entity))
    raise unknown_name("entity", entity, entities, "Or give its number, from 1.")


def _ablation_table(title: str, results: Mapping[str, Scores]) -> Table:
    first = next(iter(results.values()))
    headings = {
        f"{family.name}.{metric}": heading
        for family in first.families
        for metric, heading in family.key_figures.items()
    }
    rows: list[list[Cell]] = [
        [name, *(Figure(scores.attempted(metric)) for metric in headings)]
        for name, scores in results.items()
    ]
    return Table(title, ["input", *headings.values()], rows, [first.signature])


def _print_attribution(pieces: Sequence[tuple[str, float]]) -> None:
    """Print the text with heavier pieces redder, and a table for terminals without colour."""
    heaviest = sorted(pieces, key=lambda piece: -piece[1])[:_HEAVIEST]
    top_weight = max((weight for _, weight in pieces), default=0) or 1
    text = Text()
    for piece, weight in pieces:
        pale = round(255 - 195 * weight / top_weight)
        text.append(printable(piece), f"black on rgb(255,{pale},{pale})")
    Console(highlight=False).print(text, end="\n\n")
    rows: list[list[Cell]] = [[piece.strip(), Figure(100 * weight)] for piece, weight in heaviest]
    print_tables([Table("", ["heaviest tokens", "% of the gradient"], rows, digits=1)])
