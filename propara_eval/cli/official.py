"""The `official` and `submit` commands."""

import json
from pathlib import Path
from typing import Annotated

import typer

from ..core.console import notify
from ..core.errors import InputError
from ..core.files import suffix_of
from ..data.installed import DEFAULT_GOLD
from . import options
from .files import Repair, convert


def official(
    predictions: Annotated[Path, typer.Option("--predictions", "-p", help="The prediction file.")],
    answers: Annotated[Path, typer.Option("--answers", "-a", help="The gold file.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The JSON to write.")
    ] = None,
    diagnostics: Annotated[
        Path | None, typer.Option("--diagnostics", "-d", help="Write what `explain` shows here.")
    ] = None,
    sentences: Annotated[
        Path | None, typer.Option("--sentences", "-s", help="The text, for the diagnostics.")
    ] = None,
) -> None:
    """Stand in for ProPara's official document-level evaluator. It has the same flags and JSON."""
    options.refuse_overwriting([output, diagnostics], predictions, answers, sentences)
    with options.no_garbage_collection():
        from ..scoring.scores import signature_of
        from ..tasks.location.metrics.document import QUESTIONS
        from ..tasks.location.official import evaluate

        gold, grids, fractions, notices = evaluate(predictions, answers, sentences)
    notify(*notices, *filter(None, [gold.caveat]))
    measures = {"precision": "Precision", "recall": "Recall", "f1": "F1"}
    # Scripts search the evaluator's output for these labels.
    print(f"{'Question':13}{'Avg. Precision':>14}{'Avg. Recall':>13}{'Avg. F1':>9}")
    for question in QUESTIONS:
        precision, recall, f1 = (fractions[f"{question}.{measure}"] for measure in measures)
        print(f"{question.title():13}{precision:14.3f}{recall:13.3f}{f1:9.3f}")
    for measure, label in measures.items():
        print(f"Overall {label:10}{fractions[measure]:.3f}")
    print(signature_of(gold))
    if diagnostics:
        from ..boards.explanation import document_tables
        from ..render.text import to_text
        from ..scoring.explanation import explain_grids

        # Grids of different lengths cannot stand side by side.
        steps = {document.id: document.steps for document in gold.documents}
        same_length = {g.document.id: g for g in grids if g.document.steps == steps[g.document.id]}
        explanations = explain_grids(
            gold.select(same_length, "diagnostics"), list(same_length.values())
        )
        tables = (table for explanation in explanations for table in document_tables(explanation))
        options.emit(to_text(tables), diagnostics)
    if output:
        options.emit(json.dumps({m: round(fractions[m], 3) for m in measures}), output)


def submit(
    predictions: options.System,
    out: options.OutFile = None,
    gold: options.OwnGold = None,
    split: options.OwnSplit = None,
    repair: Repair = False,
    allow_missing: options.AllowMissing = False,
) -> None:
    """Write the exact file that the official evaluator takes."""
    from ..systems.requests import has_record

    if out and suffix_of(out) == ".csv":
        raise InputError(f"The official evaluator needs tabs. Rename {out} to end in .tsv.")
    gold = gold or (None if has_record(predictions) else DEFAULT_GOLD)
    convert(predictions, "action", out, gold, split, repair, allow_missing)
