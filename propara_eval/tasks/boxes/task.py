"""The boxes task, put together."""

from propara_eval.data.task import DataSet, Task
from propara_eval.tasks import deferred

from .generator import Settings
from .metrics import BOXES, EXPLAINER
from .reader import READER

TASK = Task(
    name="boxes",
    formats=READER.formats,
    families=(BOXES,),
    datasets=(
        DataSet.generated(
            "boxes",
            Settings(),
            credit="The task is Kim and Schuster's (2023). This data is Apache-2.0.",
            title="Boxes",
            description="A system says what each of seven boxes holds, after each of twelve "
            "operations that put, remove or move objects.",
        ),
    ),
    reader=READER.reader,
    prompting=deferred("boxes.prompting:PROMPTING"),
    explainers={BOXES.name: EXPLAINER},
)
