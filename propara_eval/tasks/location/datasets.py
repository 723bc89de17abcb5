"""ProPara and the recipes' locations, from their pinned addresses.

ProPara also has each annotator's events, which are read as its sentence-level script reads them.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import product
from pathlib import Path

from propara_eval.core.documents import Document
from propara_eval.core.download import fetch, read_manifest
from propara_eval.core.gold import Gold
from propara_eval.data.gold_files import read_gold_file
from propara_eval.data.task import DataSet
from propara_eval.tasks.words import aliases, porter2

from . import conventions, recipe_locations
from .grids import Annotation, Event, clean_location

_MANIFEST = read_manifest(Path(__file__).with_name("manifest.json"))
# The paragraph numbers of each split.
PARAGRAPHS = {split: frozenset(ids.split()) for split, ids in _MANIFEST["paragraphs"].items()}
# A topic's key is the id of its first paragraph.
_BY_TOPIC = [group.split() for group in _MANIFEST["paragraphs_by_topic"].split(",")]

# A blank line ends one annotator's events, which belong to the paragraph that was named last.
_BLANK_LINE = re.compile(r"\n\t*(?=\n)")
MAX_EDITS = 2
# The official script's fixed table from annotators' names to vocabulary names.
_RENAMED = {
    "alternating current": "alternate current",
    "fixed nitrogen": "nitrogen",
    "living things": "live thing",
    "red giant star": "star",
    "refrigerent liquid": "liquid",
    "remains of living things": "remains of live thing",
    "retina's rods and cones": "retina 's rod and cone",
}


def read_annotations(
    events_text: str, vocabulary_text: str, documents: Sequence[Document]
) -> dict[str, Annotation]:
    """A paragraph's vocabulary is the participant names that the sentence-level metrics use."""
    vocabularies: dict[str, dict[str, None]] = {document.id: {} for document in documents}
    for line in vocabulary_text.splitlines():
        paragraph, _, name, _ = line.split("\t", 3)
        if paragraph in vocabularies:
            vocabularies[paragraph][name] = None
    annotators = _read_events(events_text, {id: tuple(v) for id, v in vocabularies.items()})
    annotations = {}
    for document in documents:
        vocabulary = {}
        for name in vocabularies[document.id]:
            if match := serving_alias(name, document.entities):
                vocabulary[name] = match
        annotations[document.id] = Annotation(tuple(annotators[document.id]), vocabulary)
    return annotations


def _read_events(
    text: str, vocabularies: dict[str, tuple[str, ...]]
) -> dict[str, list[tuple[Event, ...]]]:
    annotators: dict[str, list[tuple[Event, ...]]] = {paragraph: [] for paragraph in vocabularies}
    paragraph = ""
    parsed: dict[str, list[Event]] = {}  # Annotators often mark the very same row.
    _header, _, body = text.partition("\n")
    for block in _BLANK_LINE.split(body)[:-1]:
        _, _, last_row = block.rpartition("\n")
        paragraph = last_row.partition("\t")[0] or paragraph
        if paragraph in vocabularies:
            events: list[Event] = []
            for row in filter(None, block.split("\n")):
                if row not in parsed:
                    parsed[row] = _row_events(row, vocabularies[paragraph])
                events += parsed[row]
            annotators[paragraph].append(tuple(events))
    return annotators


def _row_events(row: str, vocabulary: tuple[str, ...]) -> list[Event]:
    _, step, _, names, action, before, after = row.split("\t")[:7]
    combinations = product(rename(names, vocabulary), _locations(before), _locations(after))
    return [Event(int(step), name, action.upper(), *locations) for name, *locations in combinations]


@lru_cache(maxsize=4096)
def rename(cell: str, vocabulary: tuple[str, ...]) -> tuple[str, ...]:
    """The vocabulary's names for a cell of participants."""
    names: list[str] = []
    has_renamed = False
    for name in aliases(cell.lower()):
        if name in vocabulary:
            names.append(name)
        elif near := [entry for entry in vocabulary if is_near(name, entry)]:
            names += near
            has_renamed = True
        # Quirk of the official script: after one near match, `_RENAMED` is no longer consulted.
        elif not has_renamed and name in _RENAMED:
            names.append(_RENAMED[name])
    return tuple(names)


@lru_cache(maxsize=4096)
def _locations(cell: str) -> tuple[str, ...]:
    return tuple(map(clean_location, cell.split(";")))


def is_near(first: str, second: str, edits: int = MAX_EDITS) -> bool:
    """Whether the Levenshtein distance is at most `edits`."""
    if first == second:
        return True
    if edits == 0 or abs(len(first) - len(second)) > edits:
        return False
    shared = 0
    while first[shared : shared + 1] == second[shared : shared + 1]:
        shared += 1
    return (
        is_near(first[shared + 1 :], second[shared + 1 :], edits - 1)
        or is_near(first[shared + 1 :], second[shared:], edits - 1)
        or is_near(first[shared:], second[shared + 1 :], edits - 1)
    )


def serving_alias(name: str, participants: Sequence[str]) -> tuple[int, str] | None:
    """Find the participant that a vocabulary name refers to: its position and the matching alias.

    The strictest test that finds a match decides, and among its matches the last one wins.
    """
    name = name.lower()
    candidates = [
        (position, alias)
        for position, participant in enumerate(participants)
        for alias in aliases(participant)
    ]
    for is_match in (str.__eq__, _same_stems, is_near):
        for position, alias in reversed(candidates):
            if is_match(alias.lower(), name):
                return position, alias
    return None


def _same_stems(first: str, second: str) -> bool:
    def stems(text: str) -> list[str]:
        return [porter2(run) for run in re.findall(r"[^\W_]+", text)]

    return stems(first) == stems(second)


def _file(key: str) -> Path:
    return fetch(_MANIFEST["files"][key])


def _read_propara(split: str) -> Gold:
    gold = read_gold_file(_file(f"{split}/answers"), _file(f"{split}/sentences"))
    if split == "train":
        return replace(gold, notices=())  # Its repeated participants are known: see docs/data.md.
    events = _file("events").read_text(encoding="utf-8")
    vocabulary = _file(f"{split}/vocabulary").read_text(encoding="utf-8")
    return replace(gold, annotations=read_annotations(events, vocabulary, gold.documents))


PROPARA = DataSet(
    name="propara",
    task="location",
    sizes={split: len(ids) for split, ids in PARAGRAPHS.items()},
    credit="Dalvi, Huang, Tandon, Yih and Clark (2018), Allen Institute for AI; Apache-2.0. The "
    "dev vocabulary is from Gupta and Durrett's repository, which states no licence.",
    read=_read_propara,
    downloads=tuple(_MANIFEST["files"].values()),
    topics={id: group[0] for group in _BY_TOPIC for id in group},
    fingerprints=Path(__file__).with_name("propara.fingerprints"),
    ids=PARAGRAPHS,
    conventions=conventions.PROPARA,
    title="ProPara",
    description="A paragraph describes a natural process, such as photosynthesis. A system says "
    "whether and where each participant exists after each step.",
    leaks={"flan": "its model was tuned on Flan, which holds the text of ProPara test paragraphs"},
)
RECIPE_LOCATIONS = DataSet(
    name="recipe-locations",
    task="location",
    sizes=recipe_locations.SIZES,
    credit="Kiddon et al. (2016) and Bosselut et al. (2018), in the split of MeeT (Singh, Bai and "
    "Wang, 2023). The recipes come from a third party's copy. Neither source states a licence.",
    read=recipe_locations.read_split,
    downloads=recipe_locations.DOWNLOADS,
    families=("changes", "changes_named"),
    fingerprints=Path(__file__).with_name("recipe-locations.fingerprints"),
    conventions=conventions.RECIPES,
    title="Recipe locations",
    description="A system says where each ingredient is after each step of a recipe.",
)
