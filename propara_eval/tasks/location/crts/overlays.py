"""Reading, writing and applying overlays. An overlay is a table of edits to a base data set."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import islice, zip_longest
from pathlib import Path
from typing import NamedTuple

from propara_eval.core.documents import fold_id
from propara_eval.core.errors import Findings, InputError, listing, quote
from propara_eval.core.gold import SPLITS, Gold, join_caveats
from propara_eval.data.catalog import load_gold
from propara_eval.data.source import Source, open_source
from propara_eval.data.table import (
    Cells,
    delimiters_of,
    is_blank,
    pick,
    read_rows,
    whole_number,
    write_csv,
)

from ..datasets import PROPARA
from ..grids import LocationGrid
from . import ErrorType, draft
from .edits import DROP, OPERATIONS, Correction, Edit, Misfit, apply_edit

FORMAT_VERSION = 1
COLUMNS = ["paragraph", "edit", "step", "subject", "value", "type", "reason"]

_VERSION_KEY = "overlay_version"
_KEYS = (_VERSION_KEY, "base", "caveat", *SPLITS)
_START = "`propara-eval audit NAME --fixes FILE` writes an overlay to start from"
_ROWS_ABOVE_VERSION = 30


class Overlay(NamedTuple):
    source: str
    base: str
    # By split, the data hash that the base had when the overlay was written.
    hashes: Mapping[str, str]
    corrections: Sequence[Correction]
    caveat: str | None = None


def is_overlay(path: Path) -> bool:
    if not path.is_file():
        return False
    with open_source(path) as source:
        return _find_start(source) is not None


def read_overlay(path: Path) -> Overlay:
    with open_source(path) as source:
        findings = source.findings
        if (start := _find_start(source)) is None:
            raise findings.refuse(None, f"it has no {_VERSION_KEY} row", _START)
        delimiter, first_line = start
        with closing(read_rows(source, delimiter, is_guarded=True)) as numbered:
            rows = (
                (line, [cell.strip() for cell in cells] + [""] * (len(COLUMNS) - len(cells)))
                for line, cells in numbered
                if line >= first_line and not is_blank(cells) and not cells[0].startswith("#")
            )
            head, header = _read_head(rows, findings)
            corrections = _read_corrections(rows, header, findings)
    findings.raise_problems()
    hashes = {split: head[split] for split in SPLITS if split in head}
    return Overlay(findings.source, head["base"], hashes, corrections, head.get("caveat"))


def write_overlay(overlay: Overlay) -> str:
    head = {_VERSION_KEY: FORMAT_VERSION, "base": overlay.base, "caveat": overlay.caveat}
    head |= overlay.hashes
    rows: list[Sequence[object]] = [[key, value] for key, value in head.items() if value]
    rows += [[], COLUMNS]
    for paragraph, type, reason, (first, *others) in overlay.corrections:
        rows.append([paragraph, first.kind, first.step, first.subject, first.value, type, reason])
        rows += ([paragraph, edit.kind, edit.step, edit.subject, edit.value] for edit in others)
    return write_csv(rows, delimiter="\t")


def apply_overlay(overlay: Overlay, base: Gold) -> Gold:
    """One split of the base, edited. Corrections of its other splits are passed over."""
    findings = Findings(overlay.source)
    expected = overlay.hashes.get(str(base.split))
    if base.data_hash != expected:
        what = f"it was written for another {base.label} (hash {expected}, not {base.data_hash})"
        fix = "Restore that data; or check each edit against this, and then change the hash"
        raise findings.refuse(None, what, fix)
    grids = {fold_id(g.document.id): g for g in base.grids if isinstance(g, LocationGrid)}
    for correction in overlay.corrections:
        id = fold_id(correction.paragraph)
        for edit in correction.edits:
            if id not in grids:
                break
            try:
                if edit.kind == DROP:
                    del grids[id]
                else:
                    grids[id] = apply_edit(grids[id], edit)
            except Misfit as misfit:
                what = f"in paragraph {correction.paragraph}, {misfit.what}"
                findings.problem(edit.line, what, misfit.fix)
                del grids[id]  # Skip the paragraph's later edits, which may depend on this one.
    findings.raise_problems()
    if not grids:
        raise findings.refuse(None, f"it leaves no paragraph of {base.label}", "Remove that split")
    # The annotators' events are dropped, since they describe the unedited paragraphs.
    return replace(base, grids=tuple(grids.values()), annotations=None, notices=())


def edited_splits(path: Path, only_split: str | None) -> dict[str, Gold] | None:
    """The base's splits as a user's overlay leaves them, or None if the file is not an overlay."""
    if not is_overlay(path):
        return None
    overlay = read_overlay(path)
    if only_split is not None and only_split not in overlay.hashes:
        raise InputError(
            f"{path} has no {quote(only_split)} split. Choose from {listing(overlay.hashes)}."
        )
    bases = {
        split: replace(load_gold(overlay.base, split), split=split) for split in overlay.hashes
    }
    findings = Findings(overlay.source)
    if any(base.task != "location" for base in bases.values()):
        raise findings.refuse(None, f"{overlay.base} has no locations", "Name a base like ProPara")
    id_counts = Counter(
        fold_id(document.id) for base in bases.values() for document in base.documents
    )
    for correction in overlay.corrections:
        if id_counts[fold_id(correction.paragraph)] > 1:
            what = (
                f"several splits of {overlay.base} have a paragraph {quote(correction.paragraph)}"
            )
            fix = "Write an overlay for each split, and add them one by one under the same name"
            raise findings.refuse(correction.edits[0].line, what, fix)
    edited = {split: apply_overlay(overlay, base) for split, base in bases.items()}
    for correction in overlay.corrections:
        if fold_id(correction.paragraph) not in id_counts:
            what = f"{overlay.base} has no paragraph {quote(correction.paragraph)}"
            fix = f"Name one of its {listing(bases)} paragraphs"
            findings.problem(correction.edits[0].line, what, fix)
    findings.raise_problems()
    return {
        split: replace(gold, caveat=join_caveats([gold.caveat, overlay.caveat]))
        for split, gold in edited.items()
        if only_split in (None, split)
    }


def read_draft(split: str) -> Gold:
    propara = replace(PROPARA.read(split), name=PROPARA.name, split=split)
    return apply_overlay(read_overlay(draft.OVERLAY), propara)


def _find_start(source: Source) -> tuple[str, int] | None:
    """The separator, and the line of the version row. A title may stand above that."""
    for delimiter in delimiters_of(source):
        try:
            with closing(read_rows(source, delimiter)) as rows:
                for line, cells in islice(rows, _ROWS_ABOVE_VERSION):
                    if cells and cells[0].strip().lower() == _VERSION_KEY:
                        return delimiter, line
        except InputError:  # Under the wrong separator, a whole line is one long cell.
            source.findings.problems.clear()
    return None


def _read_head(
    rows: Iterable[tuple[int, Cells]], findings: Findings
) -> tuple[dict[str, str], Cells]:
    """The values above the table, and its column names."""
    head: dict[str, str] = {}
    for line, cells in rows:
        key, value = cells[0].lower(), cells[1]
        header = [cell.lower() for cell in cells]
        if key not in _KEYS and not set(header).isdisjoint(COLUMNS):
            if wrong := [column for column in COLUMNS if header.count(column) != 1]:
                what = f"the column {listing(wrong)} is missing or doubled"
                raise findings.refuse(line, what, f"Name the columns {listing(COLUMNS)}")
            if "base" in head and head.keys() & set(SPLITS):
                return head, header
            raise findings.refuse(line, "no base, or no split's hash, is named above", _START)
        if key not in _KEYS or key in head or not value or not is_blank(cells[2:]):
            fix = f"Give {listing(_KEYS)} once, with one value; then the row {listing(COLUMNS)}"
            raise findings.refuse(line, f"the row {quote(cells[0])} does not fit here", fix)
        if key == _VERSION_KEY and whole_number(value) != FORMAT_VERSION:
            what = f"its version is {quote(value)}, and this release reads {FORMAT_VERSION}"
            raise findings.refuse(line, what, "Upgrade propara-eval")
        head[key] = value
    raise findings.refuse(None, f"it lacks the row {listing(COLUMNS)}", _START)


def _read_corrections(
    rows: Iterable[tuple[int, Cells]], header: Cells, findings: Findings
) -> list[Correction]:
    columns = [header.index(column) for column in COLUMNS]
    corrections: list[Correction] = []
    dropped, previous_paragraph = set(), None
    for line, cells in rows:
        paragraph, kind, step, subject, value, type, reason = pick(cells, columns)
        unnamed = [cell for name, cell in zip_longest(header, cells) if cell and not name]
        edit = Edit(kind.lower(), step, subject, re.sub(r"[\t\r\n]+", " ", value), line)
        if unnamed or not paragraph:
            fix = f"A row holds: {listing(COLUMNS)}. Put quotes around a cell with the separator"
            findings.problem(line, "this row has a cell too many, or no paragraph", fix)
        elif problem := _shape_problem(edit):
            findings.problem(line, *problem)
        elif fold_id(paragraph) in dropped:
            findings.problem(line, f"paragraph {paragraph} is dropped above", "Remove either row")
        elif type.lower() in list(ErrorType) and reason:
            corrections.append(Correction(paragraph, ErrorType(type.lower()), reason, (edit,)))
        elif type or reason or paragraph != previous_paragraph:
            what = f"{quote(type)} is not an error type" if reason else "this edit has no reason"
            findings.problem(line, what, f"Give a reason, and one of {listing(ErrorType, 9)}")
        elif not findings.problems:  # A row with no type and no reason continues the correction.
            corrections[-1] = corrections[-1]._replace(edits=(*corrections[-1].edits, edit))
        previous_paragraph = paragraph
        if edit.kind == DROP:
            dropped.add(fold_id(paragraph))
    return corrections


def _shape_problem(edit: Edit) -> tuple[str, str] | None:
    if edit.kind not in (*OPERATIONS, DROP):
        return f"{quote(edit.kind)} is not an edit", f"Use {listing((*OPERATIONS, DROP))}"
    needed = () if edit.kind == DROP else OPERATIONS[edit.kind].cells
    filled = tuple(cell for cell in ("step", "subject", "value") if getattr(edit, cell))
    if filled == needed:
        return None
    what = f"of step, subject and value, this {edit.kind} has {listing(filled) or 'none'}"
    return what, f"Fill in {listing(needed) or 'none of them'}"
