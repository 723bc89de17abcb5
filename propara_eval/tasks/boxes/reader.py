"""Reading our own files, and the authors' gold and predictions, with their line for each answer."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from propara_eval.core.documents import Grid
from propara_eval.core.errors import counted, listing, quote
from propara_eval.core.gold import Gold, Predictions
from propara_eval.data.json_lines import Entry, JsonLines
from propara_eval.data.records import (
    Misshapen,
    Record,
    as_text,
    is_json,
    read_records,
    required,
    share_of_keys,
)
from propara_eval.data.sheet import Sheet
from propara_eval.data.source import Source
from propara_eval.data.table import DELIMITERS, is_blank, pick, read_rows, sample_rows

from .scenarios import Contents, in_words, objects_in, operations_so_far, read_scenario

_MASK = "<extra_id_0>"
_GOLD_KEYS = ("sample_id", "sentence", "masked_content")
_GOLD_SHAPE = "Use the authors' file as it is, with a line for every scenario, step and box"
_COLUMNS = ("target", "prediction", "input")
_IN_ORDER = "Give this file's own gold, and keep one row for each of its lines, in their order"


class BoxesReader(JsonLines):
    def recognise(self, source: Source) -> float:
        if is_json(source):
            return max(super().recognise(source), share_of_keys(source, _GOLD_KEYS))
        return float(_find_header(source) is not None)

    def read_file(self, source: Source, gold: Gold | None, repair: bool) -> Sheet:
        if not is_json(source):
            if header := _find_header(source):
                return _read_authors_predictions(source, header, gold)
            what = f"it is neither JSON Lines nor a table with the columns {listing(_COLUMNS)}"
            raise source.findings.refuse(None, what, "See docs/boxes.md")
        if share_of_keys(source, _GOLD_KEYS):
            return _read_authors_gold(source)
        return super().read_file(source, gold, repair)

    def match(self, sheet: Sheet, gold: Gold, allow_missing: bool) -> Predictions:
        matched = super().match(sheet, gold, allow_missing)
        answers = zip(_all_answers(gold.grids), _all_answers(matched.grids), strict=True)
        if any(given != right and _plain(given) == _plain(right) for right, given in answers):
            sheet.findings.notice(
                "some answers are wrong only in their spelling, which counts in the official "
                "script too. Write 'the cup and the key', or 'nothing', in lower case"
            )
        return matched


READER = BoxesReader(
    "boxes",
    "contents",
    read_scenario,
    'A line holds a scenario\'s "id", and its "contents": for each box, its objects at each step',
)


def _all_answers(grids: Iterable[Grid]) -> Iterator[Contents]:
    return (contents for grid in grids for track in grid.tracks for contents in track)


@lru_cache(maxsize=4096)
def _plain(contents: Contents) -> Contents:
    """The answer as it was probably meant."""
    text = re.sub(r"\b(?:an?|the|contains)\b|[.()]", "", ",".join(contents).lower())
    names = {name.strip() for name in re.split(r",|\band\b", text)}
    return tuple(sorted(names - {"", "blank", "empty", "is empty", "none", "nothing"}))


class _Line(NamedTuple):
    contents: Contents
    numops: object
    line: int


@dataclass
class _Lines:
    """The authors' lines for one scenario."""

    # The description with the most operations that any of them has.
    story: str = ""
    # By box and by the number of operations so far.
    answers: dict[str, dict[int, _Line]] = field(default_factory=dict)


def _read_authors_gold(source: Source) -> Sheet:
    scenarios: dict[str, _Lines] = {}

    def add(record: Record, line: int) -> None:
        lines = scenarios.setdefault(as_text(required(record, "sample_id")), _Lines())
        story, _, last = as_text(required(record, "sentence")).rpartition(". ")
        box = re.match(r"(.+?) (?:contains|is empty)", last)
        if not (story and box):
            raise Misshapen("its sentence does not end with what one box holds")
        shorter, lines.story = sorted((story, lines.story), key=len)
        by_step, step = lines.answers.setdefault(box[1], {}), story.count(". ")
        if step in by_step or not lines.story.startswith(shorter):
            raise Misshapen("it repeats or contradicts an earlier line with its sample_id")
        answer = as_text(required(record, "masked_content")).removeprefix(_MASK)
        by_step[step] = _Line(objects_in(answer), record.get("numops"), line)

    read_records(source, _GOLD_KEYS, _GOLD_SHAPE, add)
    sheet = Sheet("boxes", "authors' gold", source.findings)
    for id, lines in scenarios.items():
        sheet.sentences[id] = tuple(f"{sentence}." for sentence in lines.story.split(". "))
        steps, tracks = len(sheet.sentences[id]), []
        for box, by_step in lines.answers.items():
            if len(by_step) != steps:
                what = f"scenario {id} has {len(by_step)} lines for {box}, and {steps} steps"
                raise source.findings.refuse(None, what, _GOLD_SHAPE)
            tracks.append(tuple(by_step[step].contents for step in range(steps)))
            for step, changes in enumerate(operations_so_far(tracks[-1])):
                if by_step[step].numops not in (None, changes):
                    what = f"its numops is wrong: the box has changed {counted(changes, 'time')}"
                    source.findings.problem(by_step[step].line, what, _GOLD_SHAPE)
        sheet.rows[id] = Entry(tracks, tuple(lines.answers))
    return sheet


class _Header(NamedTuple):
    delimiter: str
    line: int
    columns: list[int]


def _find_header(source: Source) -> _Header | None:
    if source.kind == "npy":
        return None
    for delimiter in DELIMITERS:
        for line, cells in sample_rows(source, delimiter)[:5]:
            names = [cell.strip().casefold() for cell in cells]
            with suppress(ValueError):
                return _Header(delimiter, line, list(map(names.index, _COLUMNS)))
    return None


def _read_authors_predictions(source: Source, header: _Header, gold: Gold | None) -> Sheet:
    findings = source.findings
    if gold is None:
        what = "it holds predictions for the boxes task, which only their gold can place"
        raise findings.refuse(None, what, "Name that with --gold, as in --gold test-t5.jsonl")
    rows = (
        (line, pick(cells, header.columns))
        for line, cells in read_rows(source, header.delimiter)
        if line > header.line and not is_blank(cells)
    )
    if gold.is_part:  # A part of a split is scored with a file for all of it.
        descriptions = tuple(document.sentences[0] for document in gold.documents)
        rows = ((line, cells) for line, cells in rows if cells[-1].startswith(descriptions))
    sheet = Sheet("boxes", "authors' predictions", findings)
    for grid in gold.grids:
        tracks: list[list[str]] = [[] for _ in grid.tracks]
        for box, question, right in _questions(grid):
            if (row := next(rows, None)) is None:
                raise findings.refuse(None, f"it ends in scenario {grid.document.id}", _IN_ORDER)
            line, (target, prediction, asked) = row
            asked = asked.rstrip(" .").removesuffix(f" {_MASK}").removesuffix(" contains")
            if not asked.endswith(question):
                what = f"its input does not end like the gold's: {quote(question[-60:])}"
                raise findings.refuse(line, what, _IN_ORDER)
            if objects_in(target) != right:
                what = f"its target is {quote(target)}, and the gold has {in_words(right)}"
                raise findings.refuse(line, what, _IN_ORDER)
            tracks[box].append(prediction)
        sheet.rows[grid.document.id] = Entry(tracks)
    if row := next(rows, None):
        raise findings.refuse(row[0], "it has more rows than the gold has lines", _IN_ORDER)
    return sheet


def _questions(grid: Grid) -> Iterator[tuple[int, str, Contents]]:
    """In the order of the authors' lines: the box's index, the text up to its name, the answer."""
    document = grid.document
    for step in range(document.steps):
        story = " ".join(document.sentences[: step + 1])
        for box, name in enumerate(document.entities):
            yield box, f"{story} {name}", grid.tracks[box][step]
