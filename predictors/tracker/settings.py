"""The tracker's settings."""

from dataclasses import dataclass
from typing import Annotated

from annotated_types import Ge, Gt, Le

from propara_eval.runs.settings import SHARE

from ..finetuning.settings import (
    BatchSize,
    Bfloat16,
    Dropout,
    Epochs,
    FreezeEmbeddings,
    LearningRate,
    Model,
    SupervisedSettings,
    Warmup,
)

# A prediction raises F1 if its chance of being right is above half of that F1, which is about 2/3.
CHANGE_THRESHOLD = 0.33


@dataclass
class TrackerSettings(SupervisedSettings):
    epochs: Epochs = 4.0
    batch_size: BatchSize = 2
    learning_rate: LearningRate = 4e-5
    warmup: Warmup = 0.1
    model: Model = "deepset/roberta-base-squad2"
    freeze_embeddings: FreezeEmbeddings = True
    dropout: Dropout = False
    bfloat16: Bfloat16 = True

    mentions: Annotated[bool, "Mark and read the participants' mentions."] = True
    joint: Annotated[bool, "Let each participant's steps see the others'."] = True

    create_threshold: Annotated[
        float, "The least chance of a creation in the first guess.", SHARE
    ] = 0.5
    move_threshold: Annotated[float, "The least chance of a move in the first guess.", SHARE] = 0.5
    destroy_threshold: Annotated[
        float, "The least chance of a destruction in the first guess.", SHARE
    ] = 0.5
    unknown_weight: Annotated[float, "Scales the chance that a location is unknown.", SHARE] = 0.1
    doubt_stays: Annotated[bool, "Discount a move whose two locations seem the same."] = True

    companions: Annotated[str, "Further models: NAME or NAME@COMMIT, with commas between."] = (
        "deepset/tinyroberta-squad2,sentence-transformers/all-MiniLM-L12-v2"
    )
    companion_rate: Annotated[float, "The companions' learning rate.", Gt(0)] = 1e-4
    draws: Annotated[
        int, "Random grids to improve the first guess against; 0 keeps it.", Ge(0), Le(100_000)
    ] = 128
    answer_weight: Annotated[
        float, "The weight of a sentence-level answer when improving the first guess.", SHARE
    ] = 0.0125

    known_locations: Annotated[
        int,
        "How many of train's commonest locations it may predict though the text lacks them.",
        Ge(0),
        Le(10_000),
    ] = 0
    change_threshold: Annotated[
        float, "The least chance that a change is right, on data scored by `changes`.", SHARE
    ] = CHANGE_THRESHOLD

    silver_epochs: Annotated[
        float,
        "Passes over CGLI's model-labelled paragraphs, before ProPara's own.",
        Ge(0),
        Le(1000),
    ] = 0.0
    averaging: Annotated[
        float, "Keep a moving average of the weights, over this share of the updates.", SHARE
    ] = 0.0

    def __post_init__(self) -> None:
        self.companions = ",".join(filter(None, map(str.strip, self.companions.split(","))))
