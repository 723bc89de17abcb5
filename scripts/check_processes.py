"""Check the format and rates of `processes`, and its overlap with ProPara's dev and test splits.

    python scripts/check_processes.py [--drop] [FILE...]

It prints no text of those splits, so whoever writes paragraphs may run it.
"""

import argparse
import re
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from propara_eval import Document, InputError, LocationGrid, load_gold
from propara_eval.core.download import Pinned, fetch
from propara_eval.tasks.location.grids import states_of
from propara_eval.tasks.location.processes import Paragraph, files, read_paragraphs
from propara_eval.tasks.words import word_stems

RUN_OF_WORDS = 7
# These rates must be within this share of train's.
MATCHED, TOLERANCE = ("moves", "destructions", "unknown %"), 0.15

# The only ProPara files that have the paragraphs' topics.
_GRIDS = "allenai/propara/51a3cccbedcbe5f92276f9925e0ce1e6ec4247bb/data/emnlp18/grids.v1.{}.tsv"
_HELD_OUT = {
    "dev": "af82a57198201053a08021a3a6f98e82064da9e41bbde116e0a2c2c046547147",
    "test": "253ddf4757f0392a4f623f113e6116fb50469a67fd7575ade6cc50b1c7765917",
}
# Words that any topic may have.
_FRAME = word_stems(
    "a an the of to in on for from into by with and or as at it its is are be do does did you your "
    "what how why when where describe explain happen process step stage during occur work form "
    "formation make made get use cause create produce life cycle"
)


def overlap(paragraph: Paragraph) -> str | None:
    """What it shares with dev or test, if anything."""
    topics, runs = _held_out()
    ours = word_stems(paragraph.topic) - _FRAME
    if any(theirs <= ours or 2 * len(ours & theirs) >= len(ours | theirs) for theirs in topics):
        return "its topic"
    return None if runs.isdisjoint(_runs(paragraph.grid.document)) else "a run of words"


@cache
def _held_out() -> tuple[set[frozenset[str]], set[tuple[str, ...]]]:
    topics, runs = set(), set()
    for split, sha256 in _HELD_OUT.items():
        grids = fetch(Pinned(_GRIDS.format(split), sha256)).read_text("utf-8")
        topics |= {word_stems(topic) - _FRAME for topic in re.findall(r"PROMPT: ([^\t]+)", grids)}
        for document in load_gold("propara", split).documents:
            runs |= _runs(document)
    return topics - {frozenset()}, runs


def _runs(document: Document) -> set[tuple[str, ...]]:
    words = re.findall(r"\w+", " ".join(document.sentences).lower())
    starts = range(len(words) - RUN_OF_WORDS + 1)
    return {tuple(words[start : start + RUN_OF_WORDS]) for start in starts}


def rates(grids: Iterable[LocationGrid]) -> dict[str, float]:
    """Means for a paragraph, and the share of all states that are unknown."""
    counts = Counter[str]()
    for grid in grids:
        counts.update(paragraphs=1, steps=grid.document.steps, participants=len(grid.tracks))
        for track in grid.tracks:
            counts.update(change.action for change in track)
            counts.update(states=len(track) + 1, unknown=states_of(track).count("?"))
    counted = {"steps": "steps", "participants": "participants"}
    counted |= {"creations": "CREATE", "moves": "MOVE", "destructions": "DESTROY"}
    means = {name: counts[key] / counts["paragraphs"] for name, key in counted.items()}
    return means | {"unknown %": 100 * counts["unknown"] / counts["states"]}


def train_rates() -> dict[str, float]:
    return rates(grid for grid in load_gold("propara", "train").grids if type(grid) is LocationGrid)


def check(paths: Sequence[Path], *, drop: bool) -> bool:
    kept, is_clean = list[Paragraph](), True
    for path in paths:
        paragraphs = read_paragraphs(path)
        shared = {paragraph: what for paragraph in paragraphs if (what := overlap(paragraph))}
        for paragraph, what in shared.items():
            print(
                f"{paragraph.grid.document.id} ({paragraph.topic}) shares {what} with dev or test"
            )
        clean = [paragraph for paragraph in paragraphs if paragraph not in shared]
        if shared and drop:
            path.write_text("\n\n".join(paragraph.text for paragraph in clean) + "\n", "utf-8")
        is_clean &= drop or not shared
        kept += clean
    print(f"{len(kept):,} paragraphs on {len({paragraph.topic for paragraph in kept}):,} topics")
    ours, train = rates(paragraph.grid for paragraph in kept), train_rates()
    for name, rate in ours.items():
        is_off = name in MATCHED and abs(rate / train[name] - 1) > TOLERANCE
        print(f"{name:14}{rate:6.2f}  train {train[name]:6.2f}{'  too far off' * is_off}")
        is_clean &= not is_off
    return is_clean


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, default=files())
    parser.add_argument("--drop", action="store_true", help="Delete the paragraphs that overlap.")
    arguments = parser.parse_args()
    try:
        sys.exit(0 if check(arguments.files, drop=arguments.drop) else 1)
    except InputError as error:
        sys.exit(str(error))
