"""What the tests of prompted predictors share."""

from propara_eval.runs.protocol import Context
from support.boxes import always_right
from support.loopback import Oracle

SCAFFOLDS = ["direct", "cot", "selfcons", "fewshot", "grid"]
SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"

MINE = ("llm-direct", "--model", "my-model")


def asking(kind, gold, train=None, **settings):
    predictor = kind(model="any", **settings)
    predictor.prepare(Context(*gold.benchmark))
    if train:
        predictor.fit(train, None)
    return predictor


def right_model(gold):
    return always_right if gold.task == "boxes" else Oracle(gold)


def stored_predictions(folder):
    (path,) = folder.glob("predictions.*")
    return path.read_text()
