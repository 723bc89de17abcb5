"""Explanations as tables and records."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from ..core.errors import InputError, unknown_name
from ..core.mistakes import Explanation
from ..render.table import Cell, Figure, Table, count
from ..scoring.breakdown import Breakdown, break_down
from ..scoring.explanation import explain_predictions, explainer_of, headline_metric, worst_first
from ..scoring.scores import RESAMPLES, resampler_for, rounded, signature_of
from ..systems.system import System, notices_about
from .breakdown import breakdown_records, system_table

_Column = tuple[str, Sequence[str]]
_GAP = 2


@dataclass(frozen=True)
class ErrorReport:
    """What `explain` shows of a system: all its documents with their breakdown, or just one."""

    system: System
    by_seed: Sequence[Sequence[Explanation]]
    breakdown: Breakdown | None
    signature: str

    @property
    def explanations(self) -> list[Explanation]:
        return worst_first(each for seed in self.by_seed for each in seed)

    def summary(self, worst: int) -> list[Table]:
        """The errors by kind and by case, and this many of the worst documents."""
        if self.breakdown is None:
            return []
        kinds, explanations = explainer_of(self.system.gold).kinds, self.explanations
        totals = _count_kinds(explanations, kinds)
        by_kind: list[list[Cell]] = [
            [kind, count(total), kinds[kind]] for kind, total in totals.most_common()
        ]
        by_document: list[list[Cell]] = []
        for each in explanations[:worst]:
            counts = map(count, _count_kinds([each], kinds).values())
            by_document.append([each.heading, Figure(each.headline.value), *counts])
        headings = ["document", explanations[0].headline.name, *kinds]
        return [
            Table("Kinds of error", ["kind", "count", "meaning"], by_kind),
            *system_table(self.breakdown),
            Table("Worst documents first", headings, by_document, digits=1),
        ]

    def tables(self, worst: int, width: int) -> list[Table]:
        """The summary with the worst document's grids; or else the one document's, by seed."""
        shown = self.explanations[:1] if self.breakdown else self.explanations
        grids = [table for each in shown for table in document_tables(each, width)]
        *tables, last = self.summary(worst) + grids
        notes = [*last.notes, *self.system.warnings, *self.system.caveats, self.signature]
        return [*tables, replace(last, notes=notes)]

    def to_dict(self) -> dict[str, Any]:
        system, explanations = self.system, self.explanations
        record: dict[str, Any] = {
            "kinds": _count_kinds(explanations, explainer_of(system.gold).kinds),
            "ranked_by": headline_metric(system.gold),
            "documents": list(map(_document_record, explanations)),
        }
        if system.warnings:
            record["warnings"] = system.warnings
        if system.caveats:
            record["caveats"] = system.caveats
        if self.breakdown:
            record["breakdown"] = breakdown_records(self.breakdown, [system.given_as])
        return record | {"signature": self.signature}


def error_report(
    system: System,
    by_seed: Sequence[Sequence[Explanation]],
    doc: str | None,
    by: Sequence[str],
    measures: Sequence[str],
    resample_by: str | None,
) -> ErrorReport:
    """On the document `doc`; or if that is None, on all, broken down by the dimensions in `by`."""
    gold = system.gold
    options = ["allow-missing"] if system.seeds[0].allow_missing else []
    if doc is None:
        resampler = resampler_for(gold, RESAMPLES, 0, resample_by)
        scores = []
        with suppress(InputError):  # A file that cannot be scored can still be explained.
            scores = [system.scores]
        breakdown = break_down([by_seed], scores, [], resampler).by(by, measures)
        signature = signature_of(gold, *options, *resampler.signature)
        return ErrorReport(system, by_seed, breakdown, signature)
    # The user may have copied the id from a file, or its readable form from a report.
    ids = {each.title: each.document.id for each in by_seed[0]}
    ids |= {document.id: document.id for document in gold.documents}
    if doc not in ids:
        fix = f"These are the documents of {gold.label}."
        raise unknown_name("document", doc, (document.id for document in gold.documents), fix)
    by_seed = [[each for each in seed if each.document.id == ids[doc]] for seed in by_seed]
    return ErrorReport(system, by_seed, None, signature_of(gold, *options))


def explain_system(system: System) -> tuple[list[list[Explanation]], list[str]]:
    """Each seed's explanations, and all that the user should be told."""
    has_seeds = len(system.seeds) > 1
    # Seeds are scored too, which refuses one that is given twice.
    by_seed, notices = [], notices_about([system], of_files=has_seeds)
    for seed, number in zip(system.seeds, system.seed_numbers, strict=True):
        explained = explain_predictions(
            seed.predictions, seed.gold, allow_missing=seed.allow_missing
        )
        found = seed.with_unanswered(explained.explanations)
        by_seed.append([each._replace(seed=number) for each in found] if has_seeds else found)
        if not system.published:  # The user cannot fix a published file.
            notices += explained.file_notices
        notices += explained.remarks
    if has_seeds:
        notices.append(f"Errors are added up over {len(by_seed)} seeds, and rates are their means.")
    return by_seed, list(dict.fromkeys([*notices, *system.caveats]))


def document_tables(explanation: Explanation, width: int | None = None) -> list[Table]:
    """The sentences beside both grids, in tables of this many characters; then the lost tuples."""
    title = f"{explanation.heading}: {explanation.headline.name} {score_text(explanation)}. "
    title += "Where the grids differ: gold ≠ predicted"
    tables: list[Table] = []
    for shown in _side_by_side(explanation, width):
        rows = list(zip(explanation.rows, *(cells for _, cells in shown), strict=True))
        tables.append(Table("" if tables else title, ["step", *(name for name, _ in shown)], rows))
    lost: list[list[Cell]] = [
        [verdict, question, value, Figure(credit)]
        for verdict, question, value, credit in explanation.tuples
    ]
    if lost:
        tables.append(Table("", ["tuple", "question", "what", "credit"], lost))
    return tables


def score_text(explanation: Explanation) -> str:
    return Figure(explanation.headline.value).number(digits=1)


def _side_by_side(explanation: Explanation, width: int | None) -> list[Sequence[_Column]]:
    """Put as many columns in each table as fit beside the sentences, which may take two fifths."""
    if width is None:
        return [explanation.columns]
    longest_sentence = max(map(len, explanation.rows), default=0)
    room = width - min(longest_sentence, 2 * width // 5)
    tables: list[list[_Column]] = [[]]
    used = 0
    for name, cells in explanation.columns:
        needed = max(map(len, [name, *cells])) + _GAP
        if tables[-1] and used + needed > room:
            tables.append([])
            used = 0
        tables[-1].append((name, cells))
        used += needed
    return list(tables)


def _document_record(explanation: Explanation) -> dict[str, Any]:
    tuples = [lost._asdict() | {"credit": rounded(lost.credit)} for lost in explanation.tuples]
    return {
        "id": explanation.document.id,
        **({"seed": explanation.seed} if explanation.seed else {}),
        "score": rounded(explanation.headline.value),
        "f1": rounded(explanation.f1),
        "errors": [mistake._asdict() for mistake in explanation.mistakes],
        "tuples": tuples,
    }


def _count_kinds(explanations: Sequence[Explanation], kinds: Mapping[str, str]) -> Counter[str]:
    totals = Counter(dict.fromkeys(kinds, 0))
    totals.update(mistake.kind for explanation in explanations for mistake in explanation.mistakes)
    return totals
