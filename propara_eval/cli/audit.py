"""The `audit` command."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, cast

import typer

from ..core.console import notify
from ..core.errors import InputError
from ..core.gold import Gold
from ..render.table import DASH, Cell, Figure, Table, count
from ..tasks.location.crts.agreement import Agreement
from ..tasks.location.crts.schema import CHECKS, GROUP_OF, Finding
from . import options

if TYPE_CHECKING:
    from ..core.gold import Gold
    from ..tasks.location.grids import LocationGrid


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
    """Check a corpus against the rules of ProPara-CRTS, or compare two annotations."""
    if against is not None and (fixes or suspicions):
        raise InputError("--against only compares. Leave out --fixes and --suspicions.")
    golds = _load(source, split)
    if against is not None:
        _compare(golds, _load(against, split), as_json)
    elif fixes:
        _write_fixes(source, golds, fixes)
    else:
        _check(golds, suspicions, as_json)


def _load(source: str, split: str | None) -> list["Gold"]:
    from ..core.gold import SPLITS
    from ..data.catalog import load_gold, splits_of

    splits = [split] if split else list(splits_of(source))
    golds = [load_gold(source, name) for name in splits or ["test"]]
    if not splits and golds[0].split:  # One file holds all of the splits.
        golds = [load_gold(source, name) for name in SPLITS]
    if golds[0].task != "location":
        raise InputError(f"{source} has no locations to audit. Name a corpus shaped like ProPara.")
    return golds


def _grids(*golds: "Gold") -> list["LocationGrid"]:
    return cast("list[LocationGrid]", [grid for gold in golds for grid in gold.grids])


def _check(golds: list["Gold"], lists_suspicions: bool, as_json: bool) -> None:
    from ..render.text import print_tables
    from ..tasks.location.crts.checks import audit_grids

    for gold in golds:
        if not all(any(document.sentences) for document in gold.documents):
            notify(f"{gold.label} has paragraphs with no text, which most suspicions need.")
    audited = [Audited(gold, audit_grids(_grids(gold))) for gold in golds]
    if as_json:
        options.emit_json(audit_record(audited))
    else:
        print_tables(audit_tables(audited, lists_suspicions=lists_suspicions))


def _compare(firsts: list["Gold"], seconds: list["Gold"], as_json: bool) -> None:
    from ..render.text import print_tables
    from ..tasks.location.crts.agreement import compare_annotations

    for side in (firsts, seconds):
        ids = [grid.document.id for grid in _grids(*side)]
        if len(set(ids)) < len(ids):
            raise InputError("The same paragraph ids recur in several splits. Compare one --split.")
    kept_firsts, kept_seconds = _overlapping(firsts, seconds), _overlapping(seconds, firsts)
    if not kept_firsts:
        raise InputError(
            f"{firsts[0].name} and {seconds[0].name} share no paragraph. "
            "Name two annotations of the same text."
        )
    for gold in (*firsts, *seconds):
        if not any(gold is kept for kept in (*kept_firsts, *kept_seconds)):
            notify(f"{gold.label} is left out: the other side has none of its paragraphs.")
    agreement = compare_annotations(_grids(*kept_firsts), _grids(*kept_seconds))
    record = agreement_record(kept_firsts, kept_seconds, agreement)
    if as_json:
        options.emit_json(record)
    else:
        print_tables(agreement_tables(record))


def _overlapping(golds: list["Gold"], others: list["Gold"]) -> list["Gold"]:
    ids = {document.id for other in others for document in other.documents}
    return [gold for gold in golds if any(document.id in ids for document in gold.documents)]


def _write_fixes(source: str, golds: list["Gold"], path: Path) -> None:
    from ..tasks.location.crts.fixes import mechanical_fixes
    from ..tasks.location.crts.overlays import Overlay, write_overlay

    if path.is_file():
        raise InputError(f"{path} exists, and may hold edits of yours. Name a new file.")
    hashes = {gold.split or "test": gold.data_hash for gold in golds}
    corrections = [fix for grid in _grids(*golds) for fix in mechanical_fixes(grid)]
    options.emit(write_overlay(Overlay(str(path), source, hashes, corrections)), path)
    notify(f"Corrections: {len(corrections)}. Use them with `propara-eval data add NAME {path}`.")


_FINDING_COLUMNS = ("split", "paragraph", "step", "participant", "check", "evidence", "sentence")


class Audited(NamedTuple):
    gold: Gold
    findings: Sequence[Finding]

    @property
    def split(self) -> str:
        return self.gold.split or "all"


def audit_record(audited: Sequence[Audited]) -> dict[str, Any]:
    return {
        **_name_and_caveat([gold for gold, _ in audited]),
        "counts": {
            part.split: {c.name: sum(f.check == c for f in part.findings) for c in CHECKS}
            for part in audited
        },
        "findings": [record for part in audited for record in _finding_records(part)],
    }


def audit_tables(audited: Sequence[Audited], *, lists_suspicions: bool) -> Iterator[Table]:
    record = audit_record(audited)
    listed_certainties = (True, False) if lists_suspicions else (True,)
    for group in dict.fromkeys(GROUP_OF.values()):
        for is_certain in listed_certainties:
            rows = [
                [_cell(finding[column]) for column in _FINDING_COLUMNS]
                for finding in record["findings"]
                if (finding["group"], finding["certain"]) == (group, is_certain)
            ]
            if rows:
                kind = "certain faults" if is_certain else "suspicions"
                yield Table(f"{group}: {kind}", _FINDING_COLUMNS, rows)
    counts = record["counts"]
    summary: list[list[Cell]] = [
        [
            GROUP_OF[check.type],
            check.name,
            "certain" if check.is_certain else "suspicion",
            *(count(split_counts[check.name]) for split_counts in counts.values()),
        ]
        for check in CHECKS
    ]
    certainties = [finding["certain"] for finding in record["findings"]]
    faults, suspicions = certainties.count(True), certainties.count(False)
    notes = [f"Certain faults: {faults}. Suspicions: {suspicions}."]
    if suspicions:
        notes.append("Suspicions are guesses from the wording, and many are innocent.")
        if not lists_suspicions:
            notes.append("--suspicions lists them.")
    columns = ["group", "check", "kind", *counts]
    yield Table(f"Audit of {record['name']}", columns, summary, notes + _caveats(record))


def agreement_record(
    firsts: Sequence[Gold], seconds: Sequence[Gold], agreement: Agreement
) -> dict[str, Any]:
    return {
        "first": _name_and_caveat(firsts),
        "second": _name_and_caveat(seconds),
        "paragraphs": agreement.paragraphs,
        "participants": agreement.participants,
        "states": agreement.label_pairs.total(),
        "state_kappa": agreement.kappa,
        "location_f1": agreement.location_f1,
        "differences": [difference._asdict() for difference in agreement.differences],
    }


def agreement_tables(record: dict[str, Any]) -> Iterator[Table]:
    names = record["first"]["name"], record["second"]["name"]
    if rows := [list(map(_cell, difference.values())) for difference in record["differences"]]:
        yield Table("Differences", ["paragraph", "in", "step", "participant", *names], rows)
    figures: list[list[Cell]] = [
        ["differences", count(len(rows))],
        ["paragraphs compared", count(record["paragraphs"])],
        ["participants compared", count(record["participants"])],
        ["states compared", count(record["states"])],
        ["Cohen's κ, states", Figure(record["state_kappa"])],
        ["F1, locations", Figure(record["location_f1"])],
    ]
    notes = ["κ and F1 cover the participants that both list, in paragraphs of equal length."]
    notes += _caveats(record["first"]) + _caveats(record["second"])
    yield Table("{} against {}".format(*names), ["measure", "value"], figures, notes, digits=3)


def _finding_records(part: Audited) -> Iterator[dict[str, Any]]:
    documents = {document.id: document for document in part.gold.documents}
    for check, paragraph, step, position, evidence in part.findings:
        document = documents[paragraph]
        yield {
            "split": part.split,
            "paragraph": paragraph,
            "step": step,
            "participant": None if position is None else document.entities[position],
            "group": GROUP_OF[check.type],
            "type": check.type.value,
            "check": check.name,
            "certain": check.is_certain,
            "evidence": evidence,
            "sentence": (document.sentences[step - 1] or None) if step else None,
        }


def _name_and_caveat(golds: Sequence[Gold]) -> dict[str, Any]:
    caveat = next((gold.caveat for gold in golds if gold.caveat), None)
    return {"name": golds[0].name, "caveat": caveat}


def _caveats(side: dict[str, Any]) -> list[str]:
    return [f"{side['name']}: {side['caveat']}"] if side["caveat"] else []


def _cell(value: str | int | None) -> Cell:
    return count(value) if isinstance(value, int) else value or DASH
