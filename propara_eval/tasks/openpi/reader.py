"""From JSON Lines, or from Python values, to a sheet of steps."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from propara_eval.core.errors import Findings, listing, quote
from propara_eval.core.gold import Gold, InMemory
from propara_eval.data.records import (
    Misshapen,
    Record,
    as_list,
    as_text,
    first_keys,
    is_json,
    is_text_alone,
    read_records,
    required,
    share_of_keys,
)
from propara_eval.data.sheet import SecondLabels, Sheet, as_items, by_document, second_labels_in
from propara_eval.data.source import MAX_CELL, MAX_STEPS, Source, cell_too_long, too_many_steps
from propara_eval.data.table import whole_number

from .answers import Answers, Article, StateChange, parse, separated, step_id

# Scoring a step takes time in proportion to its predicted answers times its gold ones.
MAX_ANSWERS = 1_000

_KEYS = ("id", "answers")
_TEXT_KEYS = ("id", "query")
# Most of train's answers have one of these attributes, and hardly any has one as its entity.
_ATTRIBUTES = re.compile(
    r"location|state|temperature|clean(?:li)?ness|weight|moisture|composition|volume|shape"
    r"|fullness|texture|wetness|knowledge|orientation|colou?r|size|position|ownership|availability",
    re.I,
)
_RAW_NAME = re.compile(r"raw|orig|input|context|prev|example")
_SHAPE = 'A line holds one step: {"id": "ARTICLE||STEP", "answers": ["...", "..."]}'
_VALUES_SHAPE = "Give {article: [a list of answers for each step]}, or {step id: answers}"


class Step(NamedTuple):
    """A sheet's `rows` hold these, by article and then by the step's number."""

    answers: Answers
    clusters: tuple[int, ...] | None
    text: str
    line: int | None
    # The answers that were given in four parts.
    in_parts: Sequence[Sequence[str]] = ()


def recognise(source: Source) -> float:
    if not is_json(source):
        return 0.0
    is_by_step = any("||" in key for key in first_keys(source))
    return float(is_by_step) or max(share_of_keys(source, keys) for keys in (_KEYS, _TEXT_KEYS))


def read_file(source: Source, gold: Gold | None, repair: bool) -> Sheet:
    if not is_json(source):
        raise source.findings.refuse(None, "it is empty, or is not JSON Lines", _SHAPE)
    has_labels = not is_text_alone(source, _TEXT_KEYS, "answers")
    sheet = Sheet("openpi", "answers", source.findings, has_labels=has_labels)
    keys = _KEYS if has_labels else _TEXT_KEYS
    read_records(source, keys, _SHAPE, partial(_add_step, sheet), _steps_in)
    _check_the_order_of_parts(sheet)
    if repair:
        _separate_joined_answers(sheet)
    for article, steps in sheet.rows.items():
        if any(step.text for step in steps.values()):
            sheet.sentences[article] = tuple(steps[number].text for number in sorted(steps))
    return sheet


def read_values(predictions: InMemory, gold: Gold, findings: Findings) -> Sheet:
    sheet = Sheet("openpi", "answers", findings)
    for id, given in by_document(predictions, findings, _VALUES_SHAPE):
        try:
            for record in _as_records(id, given):
                _add_step(sheet, record, None)
        except Misshapen as error:
            findings.problem(None, f"in {quote(id)}, {error}", _VALUES_SHAPE)
    _check_the_order_of_parts(sheet)
    return sheet


def _steps_in(record: Record) -> list[Record]:
    """An object is one step, or else holds answers by step or by article, as Python's may."""
    is_by_step = any("||" in key for key in record)
    is_by_article = all(
        isinstance(steps, list) and steps and all(isinstance(step, list) for step in steps)
        for steps in record.values()
    )
    if not (record and (is_by_step or is_by_article)):
        return [record]
    if not is_by_step:
        return [step for id, steps in record.items() for step in _as_records(id, steps)]
    return [
        (value if isinstance(value, dict) else {"answers": value}) | {"id": id}
        for id, value in record.items()
    ]


def _check_the_order_of_parts(sheet: Sheet) -> None:
    """A sentence starts with its attribute, so that order is an easy mistake in a list."""
    steps = [step for article in sheet.rows.values() for step in article.values() if step.in_parts]
    answers = [parts for step in steps for parts in step.in_parts]
    hits = [sum(bool(_ATTRIBUTES.fullmatch(parts[at])) for parts in answers) for at in range(4)]
    if max(hits) > hits[1] and 4 * max(hits) > len(answers):
        where = "before the entity" if hits[0] == max(hits) else "after a state"
        what = f"its answers have the attribute {where}, as in {quote(answers[0])}"
        sheet.findings.problem(steps[0].line, what, "Give [entity, attribute, old, new]")


def _separate_joined_answers(sheet: Sheet) -> None:
    for steps in sheet.rows.values():
        for number, step in steps.items():
            answers = tuple(part for answer in step.answers for part in separated(answer))
            if answers != step.answers:
                # The old clusters do not fit the new answers.
                steps[number] = step._replace(answers=answers, clusters=None)
                sheet.findings.notice(f"its answers become {len(answers)}", step.line)


def _as_records(id: str, given: Any) -> list[Record]:
    if "||" in id:
        return [{"id": id, "answers": _as_lists(given)}]
    steps = as_items(given.tracks if isinstance(given, Article) else given)
    if not steps:
        raise Misshapen(f"{quote(given)} is not a list of steps")
    clusters = getattr(given, "clusters", None) or [None] * len(steps)
    return [
        {
            "id": step_id(id, index + 1),
            "answers": _as_lists(answers),
            "answer_clusters": _as_lists(clusters[index]),
        }
        for index, answers in enumerate(steps)
    ]


def _as_lists(value: Any) -> Any:
    """With lists in place of tuples and arrays, as in JSON."""
    items = as_items(value)
    return value if items is None else list(map(_as_lists, items))


def _add_step(sheet: Sheet, record: Record, line: int | None) -> None:
    findings = sheet.findings
    article, number = _split_id(required(record, "id"))
    if number > MAX_STEPS:
        raise too_many_steps(findings, line)
    steps = sheet.rows.setdefault(article, {})
    if number in steps:
        earlier = f", on line {steps[number].line}" if steps[number].line else ""
        what = f"the step {quote(step_id(article, number))} has answers already{earlier}"
        findings.problem(line, what, "Keep one line for each step")
        return
    # If the rest of the record is faulty, its step must not be reported as missing too.
    steps[number] = Step((), None, "", line)
    given = required(record, "answers") if sheet.has_labels else []
    answers = as_list(given, _as_answer)
    if len(answers) > MAX_ANSWERS:
        what = f"a step has more than {MAX_ANSWERS:,} answers, which is the limit"
        raise findings.refuse(line, what, "Give each step only its own answers")
    if any(len(answer) > MAX_CELL for answer in answers):
        raise cell_too_long(findings, line)
    if given and all(isinstance(answer, list) for answer in given):
        answers = tuple(dict.fromkeys(answers))  # as OpenPI-C's scorer reads its own files
    clusters = _read_clusters(record.get("answer_clusters"), answers, findings, line)
    in_parts = [answer for answer in given if isinstance(answer, list)]
    steps[number] = Step(answers, clusters, as_text(record.get("query") or ""), line, in_parts)
    if sheet.has_labels:
        sheet.note_second_labels(_other_answers(record))


def _split_id(id: Any) -> tuple[str, int]:
    """An id is `article||step`, or those two as a list."""
    parts = id if isinstance(id, list) else as_text(id).rsplit("||", 1)
    if len(parts) == 2:
        article, number = as_text(parts[0]), whole_number(as_text(parts[1]))
        if article and number is not None:
            return article, number
    raise Misshapen(f"the id {quote(id)} is not an article, || and a step's number")


def _as_answer(value: Any) -> str:
    """A sentence exactly as it is written, since repeats are told by their raw text."""
    is_parts = isinstance(value, list) and all(isinstance(part, str) for part in value)
    if is_parts and any(map(parse, value)):
        raise Misshapen(f"the sentences {quote(value)} are in a list within the list of answers")
    if is_parts and len(value) == len(StateChange._fields):
        value = str(StateChange(*value))
    if not isinstance(value, str):
        raise Misshapen(f"{quote(value)} is neither a sentence nor [entity, attribute, old, new]")
    if not value.isascii() and re.search("[\ud800-\udfff]", value):
        raise Misshapen(f"{quote(value)} is not valid text")
    return value


def _read_clusters(
    given: Any, answers: Answers, findings: Findings, line: int | None
) -> tuple[int, ...] | None:
    if given is None:
        return None
    fix = "Give each distinct answer one cluster, and number the clusters 0, 1, 2 and so on"
    if not (isinstance(given, list) and all(type(cluster) is int for cluster in given)):
        findings.problem(line, f"the clusters {quote(given)} are not a list of whole numbers", fix)
    elif len(given) != len(answers):
        findings.problem(line, f"there are {len(given)} clusters for {len(answers)} answers", fix)
    elif len(set(answers)) < len(answers):
        findings.problem(line, "an answer with a cluster is repeated", fix)
    elif set(given) != set(range(len(set(given)))):
        findings.problem(line, f"the clusters are numbered {listing(sorted(set(given)))}", fix)
    else:
        return tuple(given)
    return None


def _other_answers(record: Mapping[str, Any]) -> SecondLabels | None:
    """The other lists of text. Any may hold the predictions, if `answers` holds the gold."""
    others = {
        key: not _RAW_NAME.search(key) and any(isinstance(v, str) and parse(v) for v in value)
        for key, value in record.items()
        if isinstance(value, list) and value != record["answers"]
        if any(isinstance(item, str | list) for item in value)
    }
    return second_labels_in(record, "answers", _KEYS, others)
