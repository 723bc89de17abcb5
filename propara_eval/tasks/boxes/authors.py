"""Reading the authors' gold and predictions, which have a line for each answer."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from propara_eval.core.documents import Document
from propara_eval.core.errors import Findings, counted, listing, quote
from propara_eval.core.gold import Gold
from propara_eval.data.json_lines import Entry
from propara_eval.data.records import Misshapen, Record, as_text, is_json, read_records, required
from propara_eval.data.sheet import Sheet
from propara_eval.data.source import Source
from propara_eval.data.table import DELIMITERS, Cells, is_blank, pick, read_rows, sample_rows

from .scenarios import Contents, in_words, objects_in, operations_so_far
from .subsamples import read_gold

GOLD_KEYS = ("sample_id", "sentence", "masked_content")
COLUMNS = ("target", "prediction", "input")

_MASK = "<extra_id_0>"
_GOLD_SHAPE = "Use the authors' file as it is, with a line for every box at each step that it has"
_ONE_FOR_EACH = "Give this file's own gold, and keep one row for each of its lines"
# A prompt may stand between the text and the name of the box.
_STATEMENT = re.compile(r"(?:\s|\\n)+Statement:")
_ENDS_WITH_A_BOX = re.compile(r"\. [A-Z]\w+ (?:\d+|[A-Z])(?: contains)?$")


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


def read_authors_gold(source: Source) -> Sheet:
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

    read_records(source, GOLD_KEYS, _GOLD_SHAPE, add)
    source.findings.raise_problems()
    sheet = Sheet("boxes", "authors' gold", source.findings)
    for id, lines in scenarios.items():
        sheet.sentences[id] = tuple(f"{sentence}." for sentence in lines.story.split(". "))
        document = Document(id, sheet.sentences[id], tuple(lines.answers))
        try:
            sheet.rows[id] = Entry(_checked(document, lines, source.findings), document.entities)
        except Misshapen as error:
            source.findings.problem(None, f"in scenario {id}, {error}", _GOLD_SHAPE)
    source.findings.raise_problems()
    return sheet


def _checked(document: Document, lines: _Lines, findings: Findings) -> object:
    """The scenario's tracks. Its lines must cover whole steps, and agree with their `numops`."""
    steps, tracks = set[int]().union(*lines.answers.values()), []
    noun = re.escape(document.entities[0].split()[0])
    described = re.findall(rf"\b{noun} \w+", document.sentences[0])
    if absent := [box for box in described if box not in lines.answers]:
        raise Misshapen(f"{absent[0]} has no line")
    for box, by_step in lines.answers.items():
        if missing := steps - by_step.keys():
            raise Misshapen(f"{box} has no line after {counted(min(missing), 'operation')}")
        tracks.append([by_step[s].contents if s in steps else None for s in range(document.steps)])
    history = read_gold(document, tracks).history
    for by_step, track in zip(lines.answers.values(), history, strict=True):
        changes = operations_so_far(track)
        for step, (_, numops, line) in by_step.items():
            if numops not in (None, changes[step], str(changes[step])):
                what = f"its numops is wrong: the box has changed {counted(changes[step], 'time')}"
                findings.problem(line, what, _GOLD_SHAPE)
    return tracks


class _Layout(NamedTuple):
    delimiter: str
    first_line: int
    # Where each of `COLUMNS` is.
    columns: list[int]


def find_layout(source: Source) -> _Layout | None:
    return None if source.kind == "npy" else _with_header(source) or _without_header(source)


def _with_header(source: Source) -> _Layout | None:
    for delimiter in DELIMITERS:
        for line, cells in sample_rows(source, delimiter)[:5]:
            names = [cell.strip().casefold() for cell in cells]
            with suppress(ValueError):
                return _Layout(delimiter, line + 1, list(map(names.index, COLUMNS)))
    return None


def _without_header(source: Source) -> _Layout | None:
    """The columns are then in their usual order, perhaps after an index."""
    for delimiter in "\t;,":  # Commas come last, since every input has some.
        rows = (row for row in sample_rows(source, delimiter) if not is_blank(row[1][2:]))
        line, cells = next(rows, (0, []))
        for last, cell in enumerate(cells[2:4], 2):
            if _ENDS_WITH_A_BOX.search(_question_in(cell)):
                return _Layout(delimiter, line, [last - 2, last - 1, last])
    return None


def _rows_of(source: Source) -> Iterable[tuple[int, Cells]]:
    """Each line's number, and its `COLUMNS`."""
    if is_json(source):
        rows = []

        def add(record: Record, line: int) -> None:
            rows.append((line, [as_text(required(record, key)) for key in COLUMNS]))

        read_records(source, COLUMNS, f"A line holds {listing(COLUMNS)}, each as text", add)
        source.findings.raise_problems()
        return rows
    if not (layout := find_layout(source)):
        what = f"it is neither JSON Lines nor a table with the columns {listing(COLUMNS)}"
        raise source.findings.refuse(None, what, "Name them in a header, as in docs/boxes.md")
    return (
        (line, pick(cells, layout.columns))
        for line, cells in read_rows(source, layout.delimiter)
        if line >= layout.first_line and not is_blank(cells)
    )


def _question_in(input: str) -> str:
    """Up to the box's name, or to the "contains" that follows it in the zero-shot variant."""
    return _STATEMENT.sub("", input).rstrip(' ."\n').removesuffix(f" {_MASK}")


class _Cell(NamedTuple):
    # The text that asks for it, up to the box's name.
    question: str
    id: str
    box: int
    # Counted from 1.
    step: int
    right: Contents


def _cells(gold: Gold) -> Iterator[_Cell]:
    for grid in gold.grids:
        document, tracks = grid.document, grid.tracks
        for step in document.scored_steps:
            story = " ".join(document.sentences[:step])
            for box, name in enumerate(document.entities):
                yield _Cell(f"{story} {name}", document.id, box, step, tracks[box][step - 1])


def _finder(cells: Sequence[_Cell]) -> Callable[[str], list[_Cell]]:
    """Finds the cells that a text asks for. A prompt may come first, so it goes by the end."""
    length, by_end = min(len(cell.question) for cell in cells), defaultdict(list)
    for cell in cells:
        by_end[cell.question[-length:]].append(cell)
    return lambda text: [cell for cell in by_end[text[-length:]] if text.endswith(cell.question)]


def read_authors_predictions(source: Source, gold: Gold | None) -> Sheet:
    """Each row is placed by its input, since a subsample's lines may be in any order."""
    findings, rows = source.findings, _rows_of(source)
    if gold is None:
        what = "it holds predictions for the boxes task, which only their gold can place"
        raise findings.refuse(None, what, "Name that with --gold, as in --gold test-t5.jsonl")
    cells, answers = list(_cells(gold)), dict[_Cell, str]()
    asked_by = _finder(cells)
    for line, (target, prediction, input) in rows:
        if not (question := _question_in(input)):
            raise findings.refuse(line, "it has no input", "Keep each row on a line of its own")
        asked = asked_by(question.removesuffix(" contains"))
        if not asked and gold.is_part:  # A part of a split is scored with a file for all of it.
            continue
        if not (cell := next((each for each in asked if each not in answers), None)):
            why = "repeats an earlier row's" if asked else "is not in the gold"
            what = f"its input {why}: it ends in {quote(question[-60:])}"
            raise findings.refuse(line, what, _ONE_FOR_EACH)
        if objects_in(target.strip(".")) != cell.right:
            what = f"its target is {quote(target)}, and the gold has {in_words(cell.right)}"
            raise findings.refuse(line, what, _ONE_FOR_EACH)
        # The official script drops full stops only in the zero-shot variant.
        answers[cell] = prediction.strip(".") if question.endswith(" contains") else prediction
    if missing := [cell for cell in cells if cell not in answers]:
        first = f"scenario {missing[0].id}, with the end {quote(missing[0].question[-60:])}"
        what = f"it lacks {counted(len(missing), 'row')}. The first is for {first}"
        raise findings.refuse(None, what, _ONE_FOR_EACH)
    entries = {d.id: Entry([[None] * d.steps for _ in d.entities]) for d in gold.documents}
    for cell, answer in answers.items():
        entries[cell.id].labels[cell.box][cell.step - 1] = answer
    return Sheet("boxes", "authors' predictions", findings, entries)
