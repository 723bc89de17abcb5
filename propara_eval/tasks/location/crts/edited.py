"""Users' own overlays, applied to their base so that the result can be added as a data set."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from propara_eval.core.documents import fold_id
from propara_eval.core.errors import Findings, InputError, listing, quote
from propara_eval.core.gold import Gold, join_caveats
from propara_eval.data.catalog import load_gold

from .overlays import apply_overlay, read_overlay


def edited_splits(path: Path, only_split: str | None) -> dict[str, Gold]:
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
