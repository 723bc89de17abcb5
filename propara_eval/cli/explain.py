"""`explain`."""

import shlex
import shutil
from dataclasses import replace
from typing import Annotated, Literal

import typer

from ..core.console import notify
from ..core.errors import InputError, unknown_name
from ..core.files import to_json
from . import options

_WIDTH_OF_A_FILE = 160


def explain(
    predictions: options.System,
    gold: options.OwnGold = None,
    split: options.OwnSplit = None,
    doc: Annotated[str | None, typer.Option(metavar="ID", help="Show only this document.")] = None,
    worst: Annotated[int, typer.Option(min=1, help="How many documents to list.")] = 10,
    as_json: options.AsJson = False,
    format: Annotated[
        Literal["text", "html", "csv", "latex", "svg"] | None,
        typer.Option(
            help="html shows every document, and the last three only the breakdown. "
            "[default: text, or by the suffix of --out]"
        ),
    ] = None,
    by: options.By = None,
    out: options.OutFile = None,
    allow_missing: options.AllowMissing = False,
    shared_with: options.SharedWith = None,
    identical: options.Identical = False,
    resample_by: options.ResampleBy = None,
) -> None:
    """Show why a system lost points: its kinds of error, and its grids beside the gold."""
    from ..boards import explanation as report
    from ..boards.breakdown import FORMATS, as_file, breakdown_records, system_table
    from ..render.text import print_tables, to_text
    from ..scoring.breakdown import break_down
    from ..scoring.explanation import explainer_of, worst_first
    from ..scoring.scores import RESAMPLES, resampler_for, signature_of
    from ..systems.resolving import Resolver
    from ..systems.system import caveats

    written_as = format or options.format_of(out, ("html", *FORMATS))
    if doc is not None and (by or written_as in FORMATS):
        raise InputError("--by, CSV, LaTeX and SVG are for all the documents. Leave out --doc.")
    system = Resolver(gold, split, shared_with, identical, allow_missing).one(predictions)
    options.refuse_overwriting([out], *options.files_of([system]), gold, shared_with)
    loaded, kinds = system.gold, explainer_of(system.gold).kinds
    by_seed, notices = report.explain_system(system)
    notify(*notices)
    options_used = ["allow-missing"] if allow_missing else []
    if doc is not None:
        by_seed = [[each for each in seed if each.document.id == doc] for seed in by_seed]
        if not by_seed[0]:
            raise unknown_name(
                f"document in {loaded.label} called", doc, (d.id for d in loaded.documents)
            )
        for seed in system.seeds:
            if seed.folder and seed.record and "replies" in seed.record.usage:
                command = shlex.join(["propara-eval", "replies", str(seed.folder), "--doc", doc])
                notify(f"To see what the model was asked and what it replied: `{command} --wrong`")
    explanations = worst_first(each for seed in by_seed for each in seed)
    summary = []
    more: dict[str, object] = {"warnings": system.warnings} if system.warnings else {}
    if doc is None:
        resampler = resampler_for(loaded, RESAMPLES, 0, resample_by)
        options_used += resampler.signature
        breakdown = break_down([by_seed], [], resampler).by(by or ())
        if written_as in FORMATS and not as_json:
            notes, signed = (
                [*caveats([system]), *system.warnings],
                signature_of(loaded, *options_used),
            )
            options.emit(as_file(breakdown, str(written_as), [system.label], notes, [signed]), out)
            return
        by_kind, documents = report.summary_tables(explanations, kinds, worst)
        summary = [by_kind, *system_table(breakdown), documents]
        more["breakdown"] = breakdown_records(breakdown, [system.name])
    signature = signature_of(loaded, *options_used)
    if as_json:
        more |= {"signature": signature}
        options.emit(to_json(report.explanation_record(explanations, kinds) | more), out)
        return
    if written_as == "html":
        from ..boards.page import report_page

        options.emit(report_page(system, by_seed, summary, [*notices, signature]), out)
        return
    width = _WIDTH_OF_A_FILE if out else shutil.get_terminal_size((_WIDTH_OF_A_FILE, 0)).columns
    shown = explanations[:1] if doc is None else explanations
    *tables, last = summary + [t for each in shown for t in report.document_tables(each, width)]
    tables.append(replace(last, notes=[*last.notes, *system.warnings, signature]))
    if out:
        options.emit(to_text(tables), out)
    else:
        print_tables(tables, obeys_columns=True)
