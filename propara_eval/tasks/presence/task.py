"""The presence task, put together."""

from propara_eval.data.task import Explainer, Task
from propara_eval.tasks.samples import sample_dataset

from . import explanation, reader, sheet, writers
from .metrics import RECIPES
from .published import RECIPES_DATASET

TASK = Task(
    name="presence",
    formats=writers.FORMATS,
    families=(RECIPES,),
    datasets=(
        RECIPES_DATASET,
        sample_dataset("sample-recipes", "presence", {"train": 18, "dev": 6, "test": 6}),
    ),
    recognise=reader.recognise,
    read_file=reader.read_file,
    read_values=reader.read_values,
    as_gold=sheet.as_gold,
    match=sheet.match,
    convert=writers.converted_grids,
    explainers={
        RECIPES.name: Explainer(explanation.KINDS, explanation.explain, explanation.LEGEND)
    },
)
