"""Our draft re-annotation as a data set, and recognising its labels under any other name."""

import json
from dataclasses import replace
from functools import cache
from pathlib import Path

from propara_eval.core.documents import Grid
from propara_eval.core.gold import Gold
from propara_eval.tasks import deferred

from ..datasets import PROPARA

# This data set name is reserved for the authors' corpus, which the user adds or fetches.
CRTS = "crts"
NAME = "crts-draft"
CAVEAT = "These are model-labelled edits of ProPara, and not the authors' ProPara-CRTS corpus."
OVERLAY = Path(__file__).with_name(f"{NAME}.tsv")

DATASET = replace(
    PROPARA,
    name=NAME,
    credit="Edits by a language model for this project, Apache-2.0; for the rest, see propara.",
    read=deferred("location.crts.overlays:read_draft"),
    caveat=CAVEAT,
    title=NAME,
    description="These are ProPara's paragraphs, with labels edited in the manner of ProPara-CRTS.",
)


def marked_if_draft(gold: Gold) -> Gold:
    """Add the caveat if the gold has the draft's labels in most paragraphs that the draft edits."""
    known = edited_paragraphs()
    matches = [fingerprint(g) == known[g.document.id] for g in gold.grids if g.document.id in known]
    if matches.count(True) <= len(matches) / 2:
        return gold
    return replace(gold, caveat=CAVEAT, selection=(f"labels:{NAME}",))


def fingerprint(grid: Grid) -> str:
    return Gold("", None, "location", (grid,)).label_hash


@cache
def edited_paragraphs() -> dict[str, str]:
    """Each edited paragraph's fingerprint, stored so that recognising a copy needs no download."""
    return dict(json.loads(OVERLAY.with_suffix(".json").read_text(encoding="utf-8"))["paragraphs"])
