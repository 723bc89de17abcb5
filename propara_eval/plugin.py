"""The public names from which another package makes a task. CONTRIBUTING.md shows how."""

from .core.documents import Labelled
from .core.gold import Conventions
from .core.metrics import Family, per_document, ratio
from .data.generator import Generator
from .data.json_lines import JsonLines
from .data.records import Misshapen
from .data.task import DataSet, Task
from .questions.kinds import Kind, Prompting
from .questions.simple import one_of, prompting_from

__all__ = [
    "Conventions",
    "DataSet",
    "Family",
    "Generator",
    "JsonLines",
    "Kind",
    "Labelled",
    "Misshapen",
    "Prompting",
    "Task",
    "one_of",
    "per_document",
    "prompting_from",
    "ratio",
]
