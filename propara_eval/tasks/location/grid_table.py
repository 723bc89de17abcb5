"""Reading ProPara's own grid tables: a row of participants, then state and event rows."""

from collections import defaultdict
from collections.abc import Iterable

from propara_eval.core.errors import listing, quote
from propara_eval.data.source import MAX_STEPS, too_many_steps
from propara_eval.data.table import Cells, is_blank
from propara_eval.tasks.grids.layout import Layout

from .row_formats import GRID_ROW
from .sheet import LocationSheet

_SHAPE = "A grid has a SID row with the participants, then state1, event1, state2 and so on"

# A paragraph's rows by kind and number, each with its line and its cells from the third on.
_Block = dict[tuple[str, int], tuple[int, Cells]]


def read_grid_table(
    rows: Iterable[tuple[int, Cells]], layout: Layout, sheet: LocationSheet
) -> None:
    findings = sheet.findings
    blocks: dict[str, _Block] = defaultdict(dict)
    for line, cells in rows:
        if line < layout.first_line or is_blank(cells):
            continue
        trimmed = [cell.strip() for cell in cells[layout.columns[0] :]]
        paragraph, label, *rest = trimmed + [""] * 3  # The padding lets a short row unpack.
        if not label and rest[0].upper().startswith("PROMPT"):
            continue
        match = GRID_ROW.fullmatch(label.lower())
        if not (match and paragraph):
            findings.problem(line, "this is no row of a grid", _SHAPE)
            continue
        kind, number = match[1] or "sid", int(match[2] or 0)
        if number > MAX_STEPS + 1:
            raise too_many_steps(findings, line)
        _, first_seen = blocks[paragraph].setdefault((kind, number), (line, rest))
        if first_seen != rest:
            findings.problem(line, f"{quote(paragraph)} has two different {label} rows", _SHAPE)
    for paragraph, block in blocks.items():
        _add_block(sheet, paragraph, block)


def _add_block(sheet: LocationSheet, paragraph: str, block: _Block) -> None:
    # state1 comes before the first step, so there is one more state than there are steps.
    steps = max(1, *(number - 1 if kind == "state" else number for kind, number in block))
    states = [("state", number) for number in range(1, steps + 2)]
    first_line = min(line for line, _ in block.values())
    needed = [("sid", 0), *states]
    missing = [f"{kind}{number or ''}" for kind, number in needed if (kind, number) not in block]
    if missing:
        sheet.findings.problem(first_line, f"{quote(paragraph)} lacks {listing(missing)}", _SHAPE)
        return
    if ("state", 0) in block or ("event", 0) in block:
        sheet.findings.problem(first_line, f"{quote(paragraph)} counts from 0", _SHAPE)
        return
    events = (block.get(("event", step), (0, [""])) for step in range(1, steps + 1))
    sheet.sentences[paragraph] = tuple(cells[0] for _, cells in events)
    sheet.rows[paragraph] = {}
    _, names = block["sid", 0]
    state_rows = [block[key] for key in states]
    for column in range(1, max(len(names), *(len(cells) for _, cells in state_rows))):
        located = [("".join(cells[column : column + 1]), line) for line, cells in state_rows]
        if name := "".join(names[column : column + 1]):
            sheet.add_states(paragraph, name, list(located))
        elif stray := [line for state, line in located if state]:
            sheet.findings.problem(stray[0], "a location stands under no participant", _SHAPE)
