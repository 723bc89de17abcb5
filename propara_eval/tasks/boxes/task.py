"""The boxes task, put together."""

from propara_eval.data.task import DataSet, Task
from propara_eval.tasks import deferred

from .generator import Settings
from .metrics import BOXES, EXPLAINER
from .reader import READER

_CREDIT = "The task is Kim and Schuster's (2023). This data is Apache-2.0."

TASK = Task(
    name="boxes",
    formats=READER.formats,
    families=(BOXES,),
    datasets=(
        DataSet.generated(
            "boxes",
            Settings(),
            credit=_CREDIT,
            title="Boxes",
            description="A system says what each of seven boxes holds, after each of twelve "
            "operations that put, remove or move objects.",
            plotted_by="operations",
        ),
        DataSet.generated(
            "boxes-deep",
            Settings(operations=24, unnamed=0.8, put_back=0.5),
            credit=_CREDIT,
            title="Deep boxes",
            description="A system says what each of seven boxes holds, after each of 24 "
            "operations. Most of them swap or move contents, and name no object. An answer's depth "
            "is the number of those that have carried its objects since they were last named.",
            plotted_by="depth",
        ),
    ),
    reader=READER.reader,
    prompting=deferred("boxes.prompting:PROMPTING"),
    explainers={BOXES.name: EXPLAINER},
)
