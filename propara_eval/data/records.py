"""Reading JSON objects, whether they stand one to a line, are indented, or are in an array."""

import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from typing import Any, TypeVar

from ..core.errors import Findings, InputError, listing, quote
from .source import MAX_CELL, Source, cell_too_long

T = TypeVar("T")
Record = dict[str, Any]

_FIRST_RECORD = re.compile(r'^\[?\s*\{\s*"(?:[^"\\\n]|\\.)+"\s*:', re.MULTILINE)
_BETWEEN_RECORDS = re.compile(r"[\s,\[\]]*")


class Misshapen(Exception):
    """A record that is valid JSON, but not of the shape that the task needs."""


class _TooLong(Exception):
    pass


def is_json(source: Source) -> bool:
    if source.kind != "text":
        return False
    with source.text() as text:
        return bool(_FIRST_RECORD.search(text.read(4096).lstrip()))


def first_keys(source: Source) -> tuple[str, ...]:
    if source.first_keys is None:
        source.first_keys = ()
        with suppress(StopIteration, InputError):
            _, record = next(_objects(source, Findings("")))
            source.first_keys = tuple(record)
    return source.first_keys


def is_text_alone(source: Source, text_keys: Collection[str], labels_key: str) -> bool:
    """Whether the records have their text and no labels, under that key or as another list.

    A step's verbs are a list too, but belong to the text.
    """
    records = (_with_lower_case_keys(record) for _, record in _objects(source, Findings("")))
    with suppress(InputError):
        lacks_labels = all(
            value is None if key == labels_key else not isinstance(value, list)
            for record in records
            for key, value in record.items()
            if key not in text_keys and key != "verbs"
        )
        return lacks_labels and share_of_keys(source, text_keys) == 1
    return False


def share_of_keys(source: Source, keys: Collection[str]) -> float:
    """The share of `keys` that the file's first record has. Half or less counts as 0."""
    record = _with_lower_case_keys(dict.fromkeys(first_keys(source)))
    share = sum(key in record for key in keys) / len(keys)
    return share if share > 0.5 else 0.0


def read_records(
    source: Source,
    keys: Collection[str],
    shape: str,
    add: Callable[[Record, int], None],
    unpack: Callable[[Record], Iterable[Record]] = lambda record: [record],
) -> None:
    """Pass each record and its line to `add`, which may raise `Misshapen`.

    The first record must have all `keys`. `shape` describes a valid record, for error messages.
    `unpack` gives the records that one object stands for.
    """
    findings, is_first = source.findings, True
    objects = _objects(source, findings)
    records = ((line, _with_lower_case_keys(each)) for line, raw in objects for each in unpack(raw))
    for line, record in records:
        if is_first and any(key not in record for key in keys):
            missing = [quote(key) for key in keys if key not in record]
            found = listing(map(quote, record)) or "none"
            what = f"its records have the keys {found}, and lack {listing(missing)}"
            raise findings.refuse(line, what, shape)
        is_first = False
        try:
            add(record, line)
        except Misshapen as error:
            findings.problem(line, str(error), shape)
        except _TooLong:
            raise cell_too_long(findings, line) from None
    if is_first:
        raise findings.refuse(None, "it holds no record", shape)


def required(record: Record, key: str) -> Any:
    if record.get(key) is None:
        raise Misshapen(f"{key!r} is missing")
    return record[key]


def list_under(
    record: Record, key: str, read: Callable[[Any], T], optional: bool = False
) -> tuple[T, ...]:
    if optional and record.get(key) is None:
        return ()
    return as_list(required(record, key), read)


def as_list(values: Any, read: Callable[[Any], T]) -> tuple[T, ...]:
    if not isinstance(values, list):
        raise Misshapen(f"{quote(values)} is not a list")
    return tuple(map(read, values))


def as_text(value: Any) -> str:
    """A string or a number, as text that fits in one cell of a TSV file."""
    if type(value) not in (str, int, float):
        raise Misshapen(f"{quote(value)} is not text")
    text = str(value)
    if len(text) > MAX_CELL:
        raise _TooLong
    if not text.isprintable():
        if re.search("[\0\ud800-\udfff]", text):
            raise Misshapen(f"{quote(text)} is not valid text")
        text = re.sub(r"[\t\r\n]", " ", text)
    return text.strip()


def write_records(records: Iterable[Record]) -> str:
    """One object to a line, without the keys whose value is None."""
    kept = ({k: value for k, value in record.items() if value is not None} for record in records)
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in kept)


def _objects(source: Source, findings: Findings) -> Iterator[tuple[int, Record]]:
    with source.text() as stream:
        text = stream.read()
    decoder = json.JSONDecoder()
    position, start, line = 0, 0, 1
    while (gap := _BETWEEN_RECORDS.match(text, position)) and gap.end() < len(text):
        line += text.count("\n", start, gap.end())
        start = gap.end()
        try:
            record, position = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            record, reason = None, getattr(error, "msg", "too deep or too long")
        else:
            reason = "no object"
        if isinstance(record, dict):
            yield line, record
            continue
        findings.problem(line, f"the JSON is broken ({reason})", "Write one object a line")
        position = text.find("\n{", start)  # Go on at the next line that starts an object.
        if position < 0:
            return


def _with_lower_case_keys(record: Record) -> Record:
    """Unless two keys differ only in their letter case."""
    lowered = {key.lower(): value for key, value in record.items()}
    return lowered if len(lowered) == len(record) else record
