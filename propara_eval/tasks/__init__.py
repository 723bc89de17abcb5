"""The built-in tasks, a folder each, and what their `task.py` modules share."""

from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

from propara_eval.data.gold_files import read_gold_file
from propara_eval.data.task import DataSet


def deferred(address: str) -> Any:
    """A stand-in for `module:name` in this package, for the parts that `score` does not need.

    The module is imported when the stand-in is first called, or asked for an attribute.
    """
    return _Deferred(address)


class _Deferred:
    def __init__(self, address: str) -> None:
        self._module, self._name = address.split(":")

    @cached_property
    def _target(self) -> Any:
        return getattr(import_module(f"{__name__}.{self._module}"), self._name)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self._target(*arguments, **keywords)

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("_"):  # Copying asks for such names before `__init__` has run.
            raise AttributeError(attribute)
        return getattr(self._target, attribute)


def sample_dataset(name: str, task: str, sizes: dict[str, int]) -> DataSet:
    """A small data set that ships with the package, so that it can be tried without a download."""
    folder = Path(__file__).parent / task / "sample"
    return DataSet(
        name=name,
        task=task,
        sizes=sizes,
        credit="Written and labelled by a language model for this project; Apache-2.0.",
        read=lambda split: read_gold_file(folder / f"{split}.jsonl"),
        caveat="Sample data is small and model-labelled: its scores are not for publication.",
        is_sample=True,
    )
