"""The OpenPI task, with OpenPI and OpenPI-C from their pinned addresses."""

import html
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from propara_eval.core.documents import is_edition
from propara_eval.core.download import Pinned, fetch
from propara_eval.core.gold import Conventions, Gold
from propara_eval.data.gold_files import read_gold_file
from propara_eval.data.task import DataSet, Reader, Task
from propara_eval.tasks import deferred, sample_dataset

from . import matching, reader
from .answers import ANSWERS, STEPS, Article, step_id
from .metrics import OPENPI, OPENPI_CLUSTERS

_FILES: dict[str, Pinned] = matching.MANIFEST["files"]
_ENDING = "Now, what happens?"


def _by_id(key: str) -> dict[str, Any]:
    lines = fetch(_FILES[key]).read_bytes().splitlines()
    return {record["id"]: record for record in map(json.loads, lines)}


def _read_openpi(split: str) -> Gold:
    metadata = _by_id(f"openpi/{split}/metadata")
    texts = {id: record["question_metadata"].get("query") for id, record in metadata.items()}
    lacking = [id for id, text in texts.items() if not text]
    if lacking:
        questions = _by_id(f"openpi/{split}/questions")
        texts |= {id: _last_step_of(id, questions) for id in lacking}
    gold = read_gold_file(fetch(_FILES[f"openpi/{split}/answers"]))
    articles = []
    for article in gold.grids:
        document = article.document
        steps = (texts[step_id(document.id, n)] for n in range(1, document.steps + 1))
        sentences = tuple(" ".join(text.split()) for text in steps)
        articles.append(Article(replace(document, sentences=sentences), article.tracks))
    return replace(gold, grids=tuple(articles))


def _last_step_of(id: str, questions: dict[str, Any]) -> str:
    """A question holds all the steps so far, so a step is what it adds to the question before."""

    def text_so_far(id: str) -> str:
        question: str = questions[id]["question"] if id in questions else ""
        return question.strip().removesuffix(_ENDING).strip()

    article, _, number = id.rpartition("||")
    earlier = text_so_far(step_id(article, int(number) - 1))
    return html.unescape(text_so_far(id).removeprefix(earlier).strip())


def _read_openpi_c(split: str) -> Gold:
    gold = read_gold_file(fetch(_FILES[f"openpi-c/{split}"]))
    if split != "test":
        return gold
    # This file has the same answers with their clusters, but not the text.
    clustered: Any = read_gold_file(fetch(_FILES["openpi-c/clusters"])).grids
    documents = {document.id: document for document in gold.documents}
    articles = [replace(each, document=documents[each.document.id]) for each in clustered]
    return replace(gold, grids=tuple(articles))


def _downloads(name: str) -> tuple[Pinned, ...]:
    return tuple(file for key, file in _FILES.items() if key.startswith(f"{name}/"))


_CONVENTIONS = Conventions(
    rules=(
        "Several people each listed the plainest changes of a step, about seven in all.",
        "Most are of the things that the step names, and of its tools and containers.",
        "A thing is named in the step's own words, with no article.",
        "A state is a word or a short everyday phrase, such as `dirty` or `in bowl`.",
        "Nearly every step changes something, if only a person's knowledge.",
    ),
    labels_are="attributes",
    labels="location, state, temperature, cleanness, weight, moisture, composition, volume, "
    "shape, fullness, texture, wetness, knowledge, orientation, color, size, power, "
    "position, organization, ownership",
)

_DATASETS = (
    DataSet(
        name="openpi",
        task="openpi",
        sizes={"train": 644, "dev": 55, "test": 111},
        credit="Tandon, Sakaguchi, Dalvi, Rajagopal, Clark, Guerquin, Richardson and Hovy (2020); "
        "MIT. The text is from wikiHow.",
        read=_read_openpi,
        downloads=_downloads("openpi"),
        conventions=_CONVENTIONS,
        title="OpenPI",
        description="A system describes in free text how each step of a wikiHow article changes "
        "the things involved.",
    ),
    DataSet(
        name="openpi-c",
        task="openpi",
        sizes={"train": 539, "dev": 50, "test": 74},
        credit="Wu, Li and Ji (2023), who cleaned openpi; MIT. The text is from wikiHow.",
        read=_read_openpi_c,
        downloads=_downloads("openpi-c"),
        title="OpenPI-C",
        description="This is OpenPI without its unreliable articles, steps and answers.",
    ),
)


TASK = Task(
    name="openpi",
    formats=(ANSWERS, STEPS),
    families=(OPENPI, OPENPI_CLUSTERS),
    datasets=(
        *_DATASETS,
        sample_dataset("sample-openpi", "openpi", {"train": 6, "dev": 2, "test": 3}),
    ),
    reader=Reader(
        reader.recognise, reader.read_file, reader.read_values, matching.as_gold, matching.match
    ),
    review=matching.review,
    prompting=deferred("openpi.prompting:PROMPTING"),
    published=Path(__file__).with_name("published.toml"),
    is_same_document=is_edition,
    explainers={OPENPI.name: deferred("openpi.explanation:EXPLAINER")},
)
