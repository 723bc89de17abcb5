"""The boxes task, put together."""

from propara_eval.core.gold import SPLITS
from propara_eval.data.task import DataSet, Task

from .generator import CAVEAT, Settings
from .metrics import BOXES, EXPLAINER
from .reader import READER

TASK = Task(
    name="boxes",
    formats=READER.formats,
    families=(BOXES,),
    datasets=(
        DataSet(
            name="boxes",
            task="boxes",
            sizes=dict.fromkeys(SPLITS, Settings.documents),
            credit="The task is Kim and Schuster's (2023). This data is Apache-2.0.",
            read=Settings().generate,
            caveat=CAVEAT,
            title="Boxes",
            description="A system says what each of seven boxes holds, after each of twelve "
            "operations that put, remove or move objects.",
        ),
    ),
    ids_are_counters=True,
    reader=READER.reader,
    explainers={BOXES.name: EXPLAINER},
)
