"""The three kinds of table that hold locations: telling them apart, and reading their rows."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from enum import Enum, auto

from propara_eval.core.errors import Findings, listing, quote
from propara_eval.data.source import MAX_STEPS, too_many_steps
from propara_eval.data.table import Cells, is_blank, pick, whole_number
from propara_eval.tasks.grids.tables import (
    DOCUMENT_HEADER,
    NAME_HEADER,
    STEP_HEADER,
    LabelTest,
    Layout,
    RowFormat,
)

from .grids import (
    ABSENT,
    ACTIONS,
    CREATE,
    DESTROY,
    MOVE,
    NONE,
    UNKNOWN,
    Change,
    change_between,
    clean_location,
    is_consistent,
    mark_meant_by,
)
from .sheet import LOCATION_FIX, FormatName, LocationSheet
from .tags import TAG_NAMES, tag_name

_GRID_ROW = re.compile(r"sid|(state|event) ?([0-9]{1,12})")

_KEY_HEADERS = (DOCUMENT_HEADER, STEP_HEADER, NAME_HEADER)
_BEFORE_HEADER = r"(loc(ation)?)?(before|from)(loc(ation)?)?"
_AFTER_HEADER = r"(loc(ation)?)?(after|to)(loc(ation)?)?"
_RULES = {
    NONE: "NONE keeps its location",
    CREATE: "CREATE goes from - to a place or ?",
    MOVE: "MOVE has a place or ? on both sides",
    DESTROY: "DESTROY goes from a place or ? to -",
}
_GRID_SHAPE = "A grid has a SID row with the participants, then state1, event1, state2 and so on"
# A paragraph's rows by kind and number, each with its line and its cells from the third on.
_Block = dict[tuple[str, int], tuple[int, Cells]]


def _is_action_row(row: Cells) -> bool:
    _, step, _, action, _, after = row
    is_an_action = action.upper() in ACTIONS or (bool(after) and tag_name(action) in TAG_NAMES)
    return whole_number(step) is not None and is_an_action


def _is_grid_row(row: Cells) -> bool:
    _, kind, text = map(str.lower, row)
    return text == "participants" if kind == "sid" else bool(_GRID_ROW.fullmatch(kind))


def _is_sentence_row(row: Cells) -> bool:
    _, step, name, _, _ = row
    return whole_number(step) is not None and whole_number(name) is None and all(row)


def _may_be_labels(cells: Cells, scored: Sequence[Cells]) -> bool:
    """Whether most cells are actions, or are locations that the scored columns have too."""
    _, befores, afters = scored
    known = {ABSENT, UNKNOWN, *map(clean_location, befores + afters)}
    actions = sum(cell.upper() in ACTIONS for cell in cells)
    locations = sum(clean_location(cell) in known for cell in cells if cell)
    half = len(cells) / 2
    return actions > half or (locations > half and len(set(cells)) > 1)


def _are_actions(cells: Cells) -> bool:
    """A constant may be a setting and a location may be a note, so only varied actions count."""
    values = {cell.upper() for cell in cells}
    return len(values) > 1 and values <= set(ACTIONS)


def _misspelt_actions(rows: Sequence[Cells]) -> RowFormat | None:
    """Return the action format if these are action rows that only seem to be sentence rows.

    Rows with misspelt actions fit the sentence format, and would be scored wrongly in it. In an
    action row the fourth cell is the action, and the sixth is the location after the step.
    """
    pairs = [pick(cells, (3, 5)) for cells in rows]
    if any(fourth.upper() in ACTIONS and (sixth or fourth.isupper()) for fourth, sixth in pairs):
        return ACTION_ROWS
    marks = {ABSENT, UNKNOWN}
    fourth_holds_locations = any(clean_location(fourth) in marks for fourth, _ in pairs)
    sixth_holds_locations = any(clean_location(sixth) in marks for _, sixth in pairs)
    return ACTION_ROWS if sixth_holds_locations and not fourth_holds_locations else None


ACTION_ROWS = RowFormat(
    FormatName.ACTION,
    ("paragraph", "step", "participant", "action", "before", "after"),
    _is_action_row,
    headers=(*_KEY_HEADERS, r"action|event|change", _BEFORE_HEADER, _AFTER_HEADER),
    second_labels=LabelTest(_may_be_labels, _are_actions),
)
GRID_ROWS = RowFormat(FormatName.GRID_TSV, ("paragraph", "kind of row", "text"), _is_grid_row)
SENTENCE_ROWS = RowFormat(
    FormatName.SENTENCE,
    ("paragraph", "step", "name", "before", "after"),
    _is_sentence_row,
    headers=(*_KEY_HEADERS, _BEFORE_HEADER, _AFTER_HEADER),
    expects_extra_columns=True,
    is_last_resort=True,
    reconsider=_misspelt_actions,
)
ROW_FORMATS = (ACTION_ROWS, GRID_ROWS, SENTENCE_ROWS)


class Strictness(Enum):
    """What becomes of an action that contradicts its locations."""

    REFUSE = auto()
    # It is refused only if the official evaluator refuses it.
    EVALUATOR = auto()
    # It is let through, to be repaired; and so is any other tag.
    REPAIR = auto()


def read_change(
    cells: Cells, line: int | None, findings: Findings, strictness: Strictness
) -> Change | None:
    """Read an action and two locations. If they are invalid, note a problem and return None."""
    action, before, after = cells[0].upper(), clean_location(cells[1]), clean_location(cells[2])
    is_a_tag = tag_name(action) in TAG_NAMES
    if strictness is Strictness.REPAIR and is_a_tag:
        tag = TAG_NAMES[tag_name(action)]
        return Change(NONE if tag is None else tag.name, before or UNKNOWN, after or UNKNOWN)
    if action not in ACTIONS:
        fix = f"Use {', '.join(ACTIONS)}" + (f", or {_decoding(line)}" if is_a_tag else "")
        findings.problem(line, f"{quote(cells[0])} is not an action", fix)
        return None
    if strictness is Strictness.EVALUATOR and _evaluator_accepts(Change(action, *cells[1:])):
        return Change(action, before, after)
    if action == NONE and not (before and after):
        findings.notice("empty locations on NONE rows are read as unknown")
        before, after = before or UNKNOWN, after or UNKNOWN
    if not (before and after):
        findings.problem(line, f"{action} has an empty location", LOCATION_FIX)
        return None
    change = Change(action, before, after)
    if not is_consistent(change):
        what = f"{action} from {quote(before)} to {quote(after)} contradicts itself"
        markers = [quote(location) for location in (before, after) if mark_meant_by(location)]
        rule = f"Absent is written -, and not {markers[0]}" if markers else _RULES[action]
        findings.problem(line, what, f"{rule}; correct it, or {_decoding(line)}")
        return None
    return change


def read_locations(cells: Cells, line: int, findings: Findings) -> Change | None:
    """Read two locations, and derive the action from them."""
    if all(cells):
        return change_between(*map(clean_location, cells))
    findings.problem(line, "a location is empty", LOCATION_FIX)
    return None


def _decoding(line: int | None) -> str:
    """Tracks in memory have no lines, and cannot be converted."""
    return "run `convert --repair`" if line else "make the track with `track_from_tags`"


def _evaluator_accepts(as_written: Change) -> bool:
    """The evaluator checks a row before it reads `null` as absent, so `null` is a location here."""
    return is_consistent(as_written) and (as_written.action == NONE or all(as_written))


def read_grid_table(
    rows: Iterable[tuple[int, Cells]], layout: Layout, sheet: LocationSheet
) -> None:
    """Read ProPara's own grids: a row of participants, then state and event rows."""
    findings = sheet.findings
    blocks: dict[str, _Block] = defaultdict(dict)
    for line, cells in rows:
        if line < layout.first_line or is_blank(cells):
            continue
        trimmed = [cell.strip() for cell in cells[layout.columns[0] :]]
        paragraph, label, *rest = trimmed + [""] * 3  # The padding lets a short row unpack.
        if not label and rest[0].upper().startswith("PROMPT"):
            continue
        match = _GRID_ROW.fullmatch(label.lower())
        if not (match and paragraph):
            findings.problem(line, "this is not a row of a grid", _GRID_SHAPE)
            continue
        kind, number = match[1] or "sid", int(match[2] or 0)
        if number > MAX_STEPS + 1:
            raise too_many_steps(findings, line)
        _, first_seen = blocks[paragraph].setdefault((kind, number), (line, rest))
        if first_seen != rest:
            findings.problem(
                line, f"{quote(paragraph)} has two different {label} rows", _GRID_SHAPE
            )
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
        sheet.findings.problem(
            first_line, f"{quote(paragraph)} lacks {listing(missing)}", _GRID_SHAPE
        )
        return
    if ("state", 0) in block or ("event", 0) in block:
        sheet.findings.problem(first_line, f"{quote(paragraph)} counts from 0", _GRID_SHAPE)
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
            sheet.findings.problem(stray[0], "a location stands under no participant", _GRID_SHAPE)
