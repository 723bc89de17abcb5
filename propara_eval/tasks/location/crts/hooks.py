"""How this package joins the task. Each part is loaded on first use, since `score` needs none."""

from dataclasses import replace
from pathlib import Path

from propara_eval.core.errors import InputError
from propara_eval.core.gold import Gold
from propara_eval.data.task import Importer

from ..datasets import PROPARA
from . import draft


def apply_edits(path: Path, split: str | None) -> dict[str, Gold] | None:
    from .edited import edited_splits
    from .overlays import is_overlay

    return edited_splits(path, split) if is_overlay(path) else None


def _read_draft(split: str) -> Gold:
    from .overlays import apply_overlay, read_overlay

    propara = replace(PROPARA.read(split), name=PROPARA.name, split=split)
    return apply_overlay(read_overlay(draft.OVERLAY), propara)


def _unavailable() -> InputError:
    from .importing import unavailable

    return unavailable()


def _add(path: Path, split: str | None, replace_existing: bool) -> list[str]:
    from .importing import add_crts

    return add_crts(path, split, replace_existing=replace_existing)


def _fetch() -> list[str]:
    from .importing import fetch_crts

    return fetch_crts()


IMPORTER = Importer(_unavailable, _add, _fetch, title="ProPara-CRTS")
DRAFT = replace(
    PROPARA,
    name=draft.NAME,
    credit="Edits by a language model for this project, Apache-2.0; for the rest, see propara.",
    read=_read_draft,
    caveat=draft.CAVEAT,
    title=draft.NAME,
    description="These are ProPara's paragraphs, with labels edited in the manner of ProPara-CRTS.",
)
