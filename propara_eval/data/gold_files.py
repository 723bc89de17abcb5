"""Gold that is given by path: one file, or a folder with files for its splits."""

import json
import os
import re
import zlib
from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

from ..core.documents import Document
from ..core.errors import InputError, listing, quote, unknown_name
from ..core.files import PathLike, read_versioned, to_json, write_atomically
from ..core.gold import Gold
from .installed import all_tasks, find_task
from .records import write_records
from .sheet import Sheet
from .source import Source, open_source
from .table import is_blank, pick, read_rows, whole_number, write_tsv
from .task import Format, Task


def read_sheet(path: PathLike, gold: Gold | None = None, *, repair: bool = False) -> Sheet:
    with open_source(path) as source:
        task = task_of(source, gold.task if gold else None)
        is_for_the_gold = gold is not None and gold.task == task.name
        return task.reader.read_file(source, gold if is_for_the_gold else None, repair)


def task_of(source: Source, expected: str | None) -> Task:
    """The task that the file fits best. Ties go to `expected`, whose errors help the most."""
    others = (task for task in all_tasks() if task.name != expected)
    fits = []
    for task in chain([find_task(expected)] if expected else [], others):
        fit = task.reader.recognise(source)
        if fit == 1:
            return task
        fits.append((fit, task))
    _, best_task = max(fits, key=lambda pair: pair[0])
    return best_task


_SPLIT_WORDS = {
    "train": {"train", "training"},
    "dev": {"dev", "development", "val", "valid", "validation"},
    "test": {"test", "testing"},
}
_DATA_WORDS = {"tsv", "csv", "txt", "json", "jsonl", "xlsx"}
_PREDICTION_WORDS = {"prediction", "predictions", "pred", "preds"}


def read_gold_file(path: PathLike, sentences: Path | None = None) -> Gold:
    return gold_of_sheet(read_sheet(path), sentences)


def gold_of_sheet(sheet: Sheet, sentences: Path | None) -> Gold:
    if sentences is not None and not sheet.sentences:
        _add_sentences(sheet, sentences)
    task = find_task(sheet.task)
    gold = replace(task.reader.as_gold(sheet), has_labels=sheet.has_labels)
    if generator := next((each.generator for each in task.datasets if each.generator), None):
        gold = generator.marked(gold)
    task.review(sheet, None)
    path = Path(sheet.findings.source)
    return with_benchmark(replace(gold, name=path.name, notices=(*sheet.findings.notices,)), path)


def sentences_beside(path: Path) -> Path | None:
    """The text that goes with `answers.tsv` is in `sentences.tsv`."""
    beside = path.parent / path.name.replace("answers", "sentences").replace(".jsonl", ".tsv")
    return beside if "answers" in path.name and beside.is_file() else None


def split_named_by(path: Path) -> str | None:
    named = [split for split, words in _SPLIT_WORDS.items() if words & _words(path)]
    return named[0] if len(named) == 1 else None


def may_be_gold(path: Path) -> bool:
    words = _words(path)
    return bool(words & _DATA_WORDS) and not words & {"sentences", *_PREDICTION_WORDS}


def find_splits(folder: Path) -> dict[str, Path]:
    """Each split's gold: `test.jsonl`, `grids.test.tsv`, `test/answers.tsv` and the like."""
    found: dict[str, list[Path]] = {split: [] for split in _SPLIT_WORDS}
    for path in sorted([*folder.glob("[!.~]*"), *folder.glob("[!.]*/[!.~]*")]):
        inside = path.relative_to(folder)
        if may_be_gold(inside) and path.is_file() and (split := split_named_by(inside)):
            found[split].append(path)
    for split, paths in found.items():
        if len(paths) > 1:
            names = listing(path.relative_to(folder) for path in paths)
            raise InputError(
                f"{folder} has several files for the {split} split: {names}. "
                "Keep one of them there, or name the file itself."
            )
    return {split: paths[0] for split, paths in found.items() if paths}


def write_splits(
    splits: Iterable[Gold], folder: Path, format: Format, *, replace: bool = False
) -> list[Path]:
    """Write a folder that `find_splits` reads."""
    files = {}
    for gold in splits:
        if format.holds_text:
            name = f"{gold.split}.{format.suffix}"
        else:
            name = f"{gold.split}/answers.{format.suffix}"
            files[folder / f"{gold.split}/sentences.tsv"] = write_tsv(
                (document.id, step, sentence)
                for document in gold.documents
                for step, sentence in enumerate(document.sentences, 1)
            )
        files[folder / name] = (
            format.write(gold.grids) if gold.has_labels else _text_of(gold, format)
        )
        files[record_path(folder / name)] = record_of(gold)
        if gold.caveat:
            files[folder / "CAVEAT.md"] = f"{gold.caveat}\n"
    write_exported(files, replace=replace)
    return sorted(files)


def write_exported(files: Mapping[Path, str], *, replace: bool) -> None:
    """None is written if any would replace a file that differs."""
    for path, text in files.items():
        if not replace and path.is_file() and path.read_bytes() != text.encode():
            raise InputError(f"{path} exists and differs. Choose another --out, or pass --replace.")
    for path, text in files.items():
        write_atomically(path, text)


def _text_of(gold: Gold, format: Format) -> str:
    if format.labels_key is None:
        raise InputError(f"{gold.label} has no labels for {format.name}. Leave out --format.")
    records = map(json.loads, format.write(gold.grids).split("\n")[:-1])
    return write_records(record | {format.labels_key: None} for record in records)


def _words(path: Path) -> set[str]:
    return set(re.findall(r"[a-z]+", str(path).lower()))


def _add_sentences(sheet: Sheet, path: Path) -> None:
    for id, by_step in _read_sentences(path).items():
        if id in sheet.rows:
            if sorted(by_step) != list(range(1, len(by_step) + 1)):
                what = f"the steps of {quote(id)} in {path} are {listing(sorted(by_step))}"
                raise sheet.findings.refuse(None, what, "Number its sentences 1, 2, 3 and so on")
            sheet.sentences[id] = tuple(by_step[step] for step in sorted(by_step))


def _read_sentences(path: Path) -> dict[str, dict[int, str]]:
    sentences: dict[str, dict[int, str]] = {}
    with open_source(path) as source, closing(read_rows(source, "\t")) as rows:
        for line, cells in rows:
            paragraph, step, sentence = pick(cells, range(3))
            if (number := whole_number(step)) is not None:
                sentences.setdefault(paragraph, {})[number] = sentence
            elif sentences and not is_blank(cells):
                what = f"the step {quote(step)} is not a whole number"
                source.findings.problem(line, what, "A row holds: paragraph, step, sentence")
    source.findings.raise_problems()
    return sentences


FORMAT_VERSION = 1


@dataclass
class _Benchmark:
    """What a gold file cannot say of itself. A file that we write has this record beside it."""

    task: str
    metrics: tuple[str, ...]
    # Each document's topic.
    prompts: dict[str, str | int]
    caveat: str | None = None
    drawn_with: dict[str, Any] | None = None


def record_path(gold_file: Path) -> Path:
    """Its suffix is not .json, so that no loader of data sets takes it for data."""
    return gold_file.parent / f"{gold_file.stem}.benchmark"


def record_of(gold: Gold) -> str:
    record: dict[str, object] = {
        "format_version": FORMAT_VERSION,
        "task": gold.task,
        "metrics": gold.families,
        "prompts": gold.groups if gold.prompts else {},
        "caveat": gold.caveat,
    }
    if gold.drawn_with and not gold.is_part:
        record["drawn_with"] = gold.drawn_with
    return to_json(record)


def with_benchmark(gold: Gold, gold_file: Path) -> Gold:
    path = record_path(gold_file)
    if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises an error for a long name)
        return recognised(gold)
    record = read_versioned(path, FORMAT_VERSION, _Benchmark)
    if record.task != gold.task:
        raise InputError(
            f"{path} is for the {record.task} task, and {gold_file.name} is for the "
            f"{gold.task} task. Delete it, or export the data again."
        )
    known = [family.name for family in find_task(gold.task).families]
    for family in record.metrics:
        if family not in known:
            raise unknown_name("family of metrics", family, known, f"Correct {path}.")
    return replace(
        gold,
        families=record.metrics,
        prompts={id: str(topic) for id, topic in record.prompts.items()},
        caveat=record.caveat or gold.caveat,
        drawn_with=record.drawn_with,
    )


def recognised(gold: Gold) -> Gold:
    """Edits to labels, entities and wording do not hide where the documents come from."""
    own = list(map(fingerprint, gold.documents))
    for dataset in find_task(gold.task).datasets:
        if dataset.fingerprints:
            known = set(dataset.fingerprints.read_text(encoding="ascii").split())
            if 2 * sum(each in known for each in own) > len(own):
                return replace(gold, families=dataset.families, prompts=dataset.topics)
    return gold


def fingerprint(document: Document) -> str:
    return f"{zlib.crc32(ascii((document.id, document.steps)).encode()):08x}"
