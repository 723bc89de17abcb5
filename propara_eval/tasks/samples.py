"""The small data sets that ship with the package, so that it can be tried without a download."""

from pathlib import Path

from propara_eval.data.gold_files import read_gold_file
from propara_eval.data.task import DataSet


def sample_dataset(name: str, task: str, sizes: dict[str, int]) -> DataSet:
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
