"""The `audit` command."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, cast

import typer

from ..core.console import notify
from ..core.errors import InputError
from ..core.gold import SPLITS, Gold
from ..data.catalog import load_gold, splits_of
from ..render.table import DASH, Cell, Figure, Table, count
from ..render.text import print_tables
from ..tasks.location.crts.agreement import compare_annotations
from ..tasks.location.crts.audit import CHECKS, GROUP_OF, audit_grids, mechanical_fixes
from ..tasks.location.crts.overlays import Overlay, write_overlay
from ..tasks.location.grids import LocationGrid
from . import options

_FINDING_COLUMNS = ("split", "paragraph", "step", "participant", "check", "evidence", "sentence")

# What --json prints. The tables are made from it.
_Report = dict[str, Any]


def audit(
    source: Annotated[
        str, typer.Argument(metavar="NAME|PATH", help="A data set, or a gold file or folder.")
    ],
    split: Annotated[str | None, typer.Option(help="Only this split: train, dev or test.")] = None,
    suspicions: Annotated[
        bool, typer.Option("--suspicions", help="List the suspicions too, and not only count them.")
    ] = False,
    against: Annotated[
        str | None, typer.Option(metavar="NAME|PATH", help="Compare with this annotation instead.")
    ] = None,
    fixes: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write a new overlay that mends the certain faults."),
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Check a corpus by ProPara-CRTS's rules, or against another."""
    if against is not None and (fixes or suspicions):
        raise InputError("--against only compares. Leave out --fixes and --suspicions.")
    golds = _load(source, split)
    if fixes:
        _write_fixes(source, golds, fixes)
        return
    if against is None:
        report = _audit_report(golds)
        tables = _audit_tables(report, lists_suspicions=suspicions)
    else:
        report = _agreement_report(golds, _load(against, split))
        tables = _agreement_tables(report)
    if as_json:
        options.emit_json(report)
    else:
        print_tables(tables)


def _load(source: str, split: str | None) -> list[Gold]:
    splits = [split] if split else list(splits_of(source))
    golds = [load_gold(source, name) for name in splits or ["test"]]
    if not splits and golds[0].split:  # One file holds all of the splits.
        golds = [load_gold(source, name) for name in SPLITS]
    if golds[0].task != "location":
        raise InputError(f"{source} has no locations to audit. Name a corpus shaped like ProPara.")
    return golds


def _write_fixes(source: str, golds: list[Gold], path: Path) -> None:
    if path.is_file():
        raise InputError(f"{path} exists, and may hold edits of yours. Name a new file.")
    hashes = {gold.split or "test": gold.data_hash for gold in golds}
    corrections = [fix for grid in _grids(*golds) for fix in mechanical_fixes(grid)]
    options.emit(write_overlay(Overlay(str(path), source, hashes, corrections)), path)
    notify(f"Corrections: {len(corrections)}. Use them with `propara-eval data add NAME {path}`.")


def _audit_report(golds: list[Gold]) -> _Report:
    counts, records = {}, []
    for gold in golds:
        if not all(any(document.sentences) for document in gold.documents):
            notify(f"{gold.label} has paragraphs with no text, which most suspicions need.")
        split, findings = gold.split or "all", audit_grids(_grids(gold))
        documents = {document.id: document for document in gold.documents}
        counts[split] = {check.name: sum(f.check == check for f in findings) for check in CHECKS}
        records += [{"split": split, **f.to_dict(documents[f.paragraph])} for f in findings]
    return _name_and_caveat(golds) | {"counts": counts, "findings": records}


def _audit_tables(report: _Report, *, lists_suspicions: bool) -> Iterator[Table]:
    for group in dict.fromkeys(GROUP_OF.values()):
        for is_certain in (True, False) if lists_suspicions else (True,):
            rows = [
                [_cell(finding[column]) for column in _FINDING_COLUMNS]
                for finding in report["findings"]
                if (finding["group"], finding["certain"]) == (group, is_certain)
            ]
            if rows:
                kind = "certain faults" if is_certain else "suspicions"
                yield Table(f"{group}: {kind}", _FINDING_COLUMNS, rows)
    summary: list[list[Cell]] = [
        [
            GROUP_OF[check.type],
            check.name,
            "certain" if check.is_certain else "suspicion",
            *(count(counts[check.name]) for counts in report["counts"].values()),
        ]
        for check in CHECKS
    ]
    certainties = [finding["certain"] for finding in report["findings"]]
    faults, suspicions = certainties.count(True), certainties.count(False)
    notes = [f"Certain faults: {faults}. Suspicions: {suspicions}."]
    if suspicions:
        notes.append("Suspicions are guesses from the wording, and many are innocent.")
        if not lists_suspicions:
            notes.append("--suspicions lists them.")
    columns = ["group", "check", "kind", *report["counts"]]
    yield Table(f"Audit of {report['name']}", columns, summary, notes + _caveats(report))


def _agreement_report(firsts: list[Gold], seconds: list[Gold]) -> _Report:
    for side in (firsts, seconds):
        if len(_ids(*side)) < len(_grids(*side)):
            raise InputError("The same paragraph ids recur in several splits. Compare one --split.")
    shared = _ids(*firsts) & _ids(*seconds)
    if not shared:
        raise InputError(
            f"{firsts[0].name} and {seconds[0].name} share no paragraph. "
            "Name two annotations of the same text."
        )
    for gold in (*firsts, *seconds):
        if not shared & _ids(gold):
            notify(f"{gold.label} is left out: the other side has none of its paragraphs.")
    firsts, seconds = ([gold for gold in side if shared & _ids(gold)] for side in (firsts, seconds))
    agreement = compare_annotations(_grids(*firsts), _grids(*seconds)).to_dict()
    return {"first": _name_and_caveat(firsts), "second": _name_and_caveat(seconds), **agreement}


def _agreement_tables(report: _Report) -> Iterator[Table]:
    names = report["first"]["name"], report["second"]["name"]
    if rows := [list(map(_cell, difference.values())) for difference in report["differences"]]:
        yield Table("Differences", ["paragraph", "in", "step", "participant", *names], rows)
    figures: list[list[Cell]] = [
        ["differences", count(len(rows))],
        ["paragraphs compared", count(report["paragraphs"])],
        ["participants compared", count(report["participants"])],
        ["states compared", count(report["states"])],
        ["Cohen's κ, states", Figure(report["state_kappa"])],
        ["F1, locations", Figure(report["location_f1"])],
    ]
    notes = ["κ and F1 cover the participants that both list, in paragraphs of equal length."]
    notes += _caveats(report["first"]) + _caveats(report["second"])
    yield Table("{} against {}".format(*names), ["measure", "value"], figures, notes, digits=3)


def _grids(*golds: Gold) -> list[LocationGrid]:
    return cast(list[LocationGrid], [grid for gold in golds for grid in gold.grids])


def _ids(*golds: Gold) -> set[str]:
    return {document.id for gold in golds for document in gold.documents}


def _name_and_caveat(golds: list[Gold]) -> _Report:
    caveat = next((gold.caveat for gold in golds if gold.caveat), None)
    return {"name": golds[0].name, "caveat": caveat}


def _caveats(side: _Report) -> list[str]:
    return [f"{side['name']}: {side['caveat']}"] if side["caveat"] else []


def _cell(value: str | int | None) -> Cell:
    return count(value) if isinstance(value, int) else value or DASH
