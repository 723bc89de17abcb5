"""`explain`."""

import shlex
import shutil
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ..console import notify
from ..errors import unknown_name
from ..files import to_json
from ..tasks import DEFAULT_GOLD
from . import options

if TYPE_CHECKING:
    from ..gold import Gold


_WIDTH_OF_A_FILE = 160


def explain(
    predictions: Annotated[
        str,
        typer.Argument(
            metavar="SYSTEM", help="A prediction file, a run's folder, or a published system."
        ),
    ],
    gold: options.GoldName = DEFAULT_GOLD,
    split: options.Split = "test",
    doc: Annotated[str | None, typer.Option(metavar="ID", help="Show only this document.")] = None,
    worst: Annotated[int, typer.Option(min=1, help="How many documents to list.")] = 10,
    as_json: options.AsJson = False,
    format: Annotated[
        Literal["text", "html"], typer.Option(help="html shows every document.")
    ] = "text",
    out: options.OutFile = None,
    allow_missing: options.AllowMissing = False,
    shared_with: options.SharedWith = None,
    identical: options.Identical = False,
    resample_by: options.ResampleBy = None,
) -> None:
    """Show why a system lost points: its kinds of error, and its grids beside the gold."""
    from ..breakdown import break_down
    from ..explanation import explain_file, explainer_of
    from ..report.breakdown import breakdown_records, system_table
    from ..report.explanation import document_tables, explanation_record, summary_tables
    from ..report.terminal import print_tables
    from ..report.text import to_text
    from ..results.systems import predictions_of
    from ..runs.record import record_beside
    from ..scoring import RESAMPLES, resampler_for, resolve_gold, signature_of

    options.refuse_overwriting([out], predictions, gold, shared_with)
    loaded = within_limits([predictions], resolve_gold(gold, split), shared_with, identical)
    explainer = explainer_of(loaded)
    file = predictions_of(predictions, loaded)
    explanations, notices = explain_file(file, loaded, allow_missing=allow_missing)
    notices = [*loaded.notices, *notices, *filter(None, [loaded.caveat])]
    notify(*notices)
    options_used = ["allow-missing"] if allow_missing else []
    if doc is not None:
        explanations = [explained for explained in explanations if explained.document.id == doc]
        if not explanations:
            raise unknown_name(
                f"document in {loaded.label} called", doc, (d.id for d in loaded.documents)
            )
        record = record_beside(file)
        if record and "replies" in record.usage:
            run = Path(file) if Path(file).is_dir() else Path(file).parent
            command = shlex.join(["propara-eval", "replies", str(run), "--doc", doc, "--wrong"])
            notify(f"To see what the model was asked and what it replied: `{command}`")
    summary = []
    more: dict[str, object] = {}
    if doc is None:
        resampler = resampler_for(loaded, RESAMPLES, 0, resample_by)
        options_used += resampler.signature
        breakdown = break_down([[explanations]], [], resampler)
        kinds, documents = summary_tables(explanations, explainer.kinds, worst)
        summary = [kinds, *system_table(breakdown), documents]
        more = {"breakdown": breakdown_records(breakdown, [predictions])}
    signature = signature_of(loaded, *options_used)
    if as_json:
        more |= {"signature": signature}
        options.emit(to_json(explanation_record(explanations, explainer.kinds) | more), out)
        return
    if format == "html":
        from ..report.explorer import pack
        from ..report.page import Page, to_html

        name = Path(predictions).name or predictions
        explored = [pack(loaded, [(name, explanations)])]
        page = Page(f"{loaded.label}: {name}", [*notices, signature], summary, explored)
        options.emit(to_html(page), out)
        return
    width = shutil.get_terminal_size((_WIDTH_OF_A_FILE, 0)).columns
    *tables, last = summary + document_tables(explanations[0], _WIDTH_OF_A_FILE if out else width)
    tables.append(replace(last, notes=[*last.notes, signature]))
    if out:
        options.emit(to_text(tables), out)
    else:
        print_tables(tables, obeys_columns=True)


def within_limits(
    files: list[str], gold: "Gold", shared_with: str | None, identical: bool
) -> "Gold":
    """Cut the gold to the smallest --limit of these runs, then apply --shared-with."""
    from ..runs.record import record_beside
    from ..scoring import resolve_gold

    records = filter(None, map(record_beside, files))
    limits = [r.limit for r in records if r.limit and r.gold_hash == gold.data_hash]
    if limits:
        notify(f"Only the first {min(limits)} documents count, since a run was limited to them.")
    return resolve_gold(gold.first(min(limits, default=None)), "test", shared_with, identical)
