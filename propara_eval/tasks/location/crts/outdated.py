"""Telling that predictions were made for ProPara, and no longer fit its re-annotation."""

from dataclasses import replace

from propara_eval.core.errors import Findings, InputError, listing
from propara_eval.core.gold import Gold
from propara_eval.data.catalog import is_at_hand, is_named, load_gold
from propara_eval.data.sheet import NoMatchingDocuments
from propara_eval.data.subsets import shared_slice
from propara_eval.tasks.grids.align import Aligner

from ..datasets import PARAGRAPHS, PROPARA
from ..sheet import LocationSheet


def refuse_if_outdated(sheet: LocationSheet, gold: Gold) -> None:
    """Refuse a sheet that fits ProPara, if the gold has changed some participants or steps."""
    ids = [document.id for document in gold.documents]
    split = next((name for name, known in PARAGRAPHS.items() if known.issuperset(ids)), None)
    if gold.name == "propara" or split is None or not _may_load_propara(gold):
        return
    try:
        propara = load_gold("propara", split).select(ids, "")
        Aligner(replace(sheet, findings=Findings(""))).grids(propara.documents)
    except (InputError, NoMatchingDocuments):
        return
    try:
        fitting = {d.id for d in shared_slice(gold, propara, identical=False).documents}
    except InputError:  # The gold and ProPara have no paragraph in common.
        fitting = set()
    if not (changed := [id for id in ids if id not in fitting]):
        return
    options = "--shared-with propara" + (f" --split {split}" if gold.split is None else "")
    offer = f", or score the other {len(fitting)} with `score {options}`" if fitting else ""
    raise InputError(
        f"{sheet.findings.source} was made for ProPara, and in {gold.label} "
        f"{len(changed)} of {len(ids)} paragraphs have other participants or steps: "
        f"{listing(changed, 60)}.",
        details=[f"Run the system on {gold.name}{offer}."],
    )


def _may_load_propara(gold: Gold) -> bool:
    """Someone who scores against files of their own must not wait for a download."""
    return is_named(gold.name) or is_at_hand(PROPARA)
