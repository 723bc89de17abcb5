"""The OpenPI task, put together."""

from propara_eval.data.task import Explainer, Task
from propara_eval.tasks.samples import sample_dataset

from . import explanation, matching, reader
from .answers import ANSWERS, STEPS
from .metrics import OPENPI, OPENPI_CLUSTERS
from .published import DATASETS

TASK = Task(
    name="openpi",
    formats=(ANSWERS, STEPS),
    families=(OPENPI, OPENPI_CLUSTERS),
    datasets=(
        *DATASETS,
        sample_dataset("sample-openpi", "openpi", {"train": 6, "dev": 2, "test": 3}),
    ),
    recognise=reader.recognise,
    read_file=reader.read_file,
    read_values=reader.read_values,
    as_gold=matching.as_gold,
    match=matching.match,
    review=matching.review,
    explainers={OPENPI.name: Explainer(explanation.KINDS, explanation.explain, explanation.LEGEND)},
)
