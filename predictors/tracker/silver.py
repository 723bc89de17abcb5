"""CGLI's silver paragraphs (Ma et al., 2022): more texts on ProPara's topics, model-labelled."""

import csv
import json
import re
from dataclasses import replace

from propara_eval import Gold, InputError, load_gold
from propara_eval.core.download import Pinned, fetch

_FOLDER = "Mayer123/CGLI/9c910debf7751980728ce80e9d8a5732d79fb96b/data"
SILVER = Pinned(
    f"{_FOLDER}/grids.data.predicted_silver_train.json",
    "e945043907e98aba1529de4dcab85b88301c0153acfaa67479e8226dec11a46f",
)
PROPARA_TOPICS = Pinned(
    f"{_FOLDER}/Paragraphs.csv", "100557b7acba30e322383b1af33a832084eeb57b3f07f93845ca07ec53383119"
)


def silver_for(train: Gold) -> Gold:
    """The silver paragraphs whose topic has no paragraph of ProPara outside `train`.

    The others describe the very processes on which a model is tested.
    """
    if not train.prompts:
        raise InputError(
            f"The silver paragraphs extend ProPara, and not {train.name}. "
            "Leave out silver_epochs, or pass --train propara."
        )
    trained_on = {document.id for document in train.documents}
    rows = csv.DictReader(fetch(PROPARA_TOPICS).read_text(encoding="utf-8").splitlines())
    held_out = {_key(row["Prompt"]) for row in rows if row["Paragraph ID"] not in trained_on}
    path = fetch(SILVER)
    records = map(json.loads, path.read_text(encoding="utf-8").splitlines())
    kept = {record["para_id"] for record in records if _key(record["prompt"]) not in held_out}
    return replace(load_gold(path), name="silver").select(kept, "topics of train")


def _key(topic: str) -> str:
    """The files spell some topics with other letter case or punctuation."""
    return re.sub(r"\W", "", topic.casefold())
