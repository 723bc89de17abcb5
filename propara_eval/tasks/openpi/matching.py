"""From a sheet of steps to gold, or to predictions for some gold."""

import hashlib
import html
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from propara_eval.core.documents import Document
from propara_eval.core.download import read_manifest
from propara_eval.core.errors import counted, has_flag, listing, nearest, quote
from propara_eval.core.gold import Gold, Predictions
from propara_eval.data.sheet import Gameable, NoMatchingDocuments, Sheet

from . import tricks
from .answers import Answers, Article, parse, separated, step_id
from .reader import Step

# Its `step_hashes` give the data set and split that each hash of a set of step ids stands for.
MANIFEST = read_manifest(Path(__file__).with_name("manifest.json"))

_NO_ANSWERS = Step((), (), "", None)
_MOST_SUGGESTIONS = 5


class ArticlePredictions(Gameable):
    def essence(self, track: Answers) -> object:
        return {tuple(_words(answer)) for answer in track}

    def note_tricks(self, sheet: Sheet, gold: Gold) -> None:
        tricks.note_tricks(sheet, self.beside(gold))

    def without_tricks(self, gold: Gold) -> tuple[Article, ...]:
        return tuple(tricks.without_tricks(*pair) for pair in self.beside(gold))


def as_gold(sheet: Sheet) -> Gold:
    articles = []
    for id, steps in sheet.rows.items():
        if sorted(steps) != list(range(1, len(steps) + 1)):
            what = f"the steps of {quote(id)} are {listing(sorted(steps))}"
            sheet.findings.problem(None, what, "Number an article's steps 1, 2, 3 and so on")
            continue
        sentences = sheet.sentences.get(id, ("",) * len(steps))
        if len(sentences) != len(steps):
            what = f"{quote(id)} has {len(sentences)} sentences for {len(steps)} steps"
            sheet.findings.problem(None, what, "Give each step one sentence")
            continue
        articles.append(_article(Document(id, sentences, ()), steps))
    sheet.findings.raise_problems()
    return Gold("", None, "openpi", tuple(articles))


def match(sheet: Sheet, gold: Gold, allow_missing: bool) -> Predictions:
    findings = sheet.findings
    lengths = {document.id: document.steps for document in gold.documents}
    if lengths.keys().isdisjoint(sheet.rows):
        findings.raise_problems()
        raise NoMatchingDocuments
    # A part of a split is scored with a file for all of it.
    articles = [id for id in sheet.rows if id in lengths or not gold.is_part]
    unknown = [
        (id, number)
        for id in articles
        for number in sheet.rows[id]
        if not 1 <= number <= lengths.get(id, 0)
    ]
    missing = {
        id: [number for number in range(1, length + 1) if number not in sheet.rows.get(id, ())]
        for id, length in lengths.items()
    }
    filled = sum(map(len, missing.values()))
    if unknown or filled:
        _refuse_another_benchmark(sheet, gold)
    _note_unknown(sheet, unknown, lengths)
    _note_other_text(sheet, gold)
    fix = "Add a line for each, with [] for no answers"
    if has_flag("--allow-missing"):
        fix += ", or pass --allow-missing to score them as that"
    for id, numbers in missing.items():
        if numbers and not allow_missing:
            findings.problem(None, f"{quote(id)} lacks step {listing(numbers)}", fix)
    findings.raise_problems()
    grids = tuple(_article(d, sheet.rows.get(d.id, {})) for d in gold.documents)
    return ArticlePredictions(sheet.format, grids, filled)


def review(sheet: Sheet, gold: Gold | None) -> None:
    """Name the answers that join several changes, and the clusters that lead to no score."""
    steps = [step for article in sheet.rows.values() for step in article.values()]
    if gold:
        _note_misshapen_answers(sheet, steps)
    with_clusters = sum(step.clusters is not None for step in steps)
    if 0 < with_clusters < len(steps):
        what = f"only {with_clusters:,} of its {len(steps):,} steps have answer_clusters"
        sheet.findings.notice(f"{what}, so there is no score by clusters")
    elif with_clusters and gold and any(getattr(g, "clusters", None) is None for g in gold.grids):
        sheet.findings.notice(f"{gold.label} has no clusters, so there is no score by clusters")


def _article(document: Document, steps: Mapping[int, Step]) -> Article:
    ordered = [steps.get(number, _NO_ANSWERS) for number in range(1, document.steps + 1)]
    clusters = tuple(step.clusters for step in ordered if step.clusters is not None)
    has_clusters = len(clusters) == len(ordered)
    return Article(document, tuple(s.answers for s in ordered), clusters if has_clusters else None)


def _refuse_another_benchmark(sheet: Sheet, gold: Gold) -> None:
    """OpenPI-C has a subset of OpenPI's ids, but some of them name other steps."""
    ids = (step_id(id, number) for id, steps in sheet.rows.items() for number in steps)
    digest = hashlib.sha256("\n".join(sorted(ids)).encode()).hexdigest()
    owner = MANIFEST["step_hashes"].get(digest[:12])
    if owner and owner != gold.label:
        name, split = owner.split()
        fix = f"Pass --gold {name} --split {split}" if has_flag("--gold") else "Give its own gold"
        what = f"it is for {owner}, whose steps are numbered otherwise than in {gold.label}"
        raise sheet.findings.refuse(None, what, fix)


def _note_misshapen_answers(sheet: Sheet, steps: Sequence[Step]) -> None:
    joined = [step for step in steps for answer in step.answers if len(separated(answer)) > 1]
    if joined:
        what = f"several changes are joined in {counted(len(joined), 'answer')}. Each is scored as "
        what += "one change, as the official script does. Give each change as an answer of its own"
        how = "; `convert --repair` does that" if joined[0].line else ""
        sheet.findings.notice(what + how, joined[0].line)
    answers = [answer for step in steps for answer in step.answers]
    if len(answers) > 3 and not any(map(parse, answers)):
        sheet.findings.notice(
            "none of its answers is a sentence such as the gold's. If they are the parts of one "
            "change, put those in a list of their own"
        )


def _note_other_text(sheet: Sheet, gold: Gold) -> None:
    """A step's text shows whether its id means what the gold's does. Small edits may differ."""
    for document in gold.documents:
        for number, step in sheet.rows.get(document.id, {}).items():
            own = document.sentences[number - 1] if 1 <= number <= document.steps else ""
            if not (step.text and own) or step.text == own:
                continue
            given, wanted = _words(step.text), _words(own)
            is_another_step = given != wanted and given in map(_words, document.sentences)
            is_shortened = " ".join(wanted).startswith(" ".join(given))
            is_alike = is_shortened or 2 * len(set(given) & set(wanted)) >= len(set(wanted))
            if is_another_step or not is_alike:
                what = f"its query is {quote(step.text)}, and the gold's step is {quote(own)}"
                sheet.findings.problem(step.line, what, "Give each step the id that the gold does")


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", html.unescape(text).casefold())


def _note_unknown(
    sheet: Sheet, unknown: Sequence[tuple[str, int]], lengths: Mapping[str, int]
) -> None:
    for index, (id, number) in enumerate(unknown):
        if id in lengths:
            what = f"{quote(id)} has a step {number}, outside 1 to {lengths[id]}"
            fix = "Use the gold's steps, which are numbered from 1"
        else:
            # Finding the nearest is slow, and only the first few problems are shown.
            hint = f"; the nearest is {nearest(id, lengths)!r}" if index < _MOST_SUGGESTIONS else ""
            what = f"the gold has no article {id!r}{hint}"
            fix = "Use the gold's ids as they are, with their HTML escapes"
        sheet.findings.problem(sheet.rows[id][number].line, what, fix)
