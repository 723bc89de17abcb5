"""Time the leaderboard with 30 and with 300 rows. docs/benchmarks.md gives the figures."""

import argparse
import random
import tempfile
from dataclasses import replace
from pathlib import Path

from speed import OURS, side_by_side

from propara_eval import load_gold, write_predictions
from propara_eval.data.predictions import load_predictions
from propara_eval.systems.adding import Stated, add_system
from propara_eval.systems.loader import Loader
from propara_eval.systems.published import published_systems

SIZES = (30, 300)


def enter_systems(folder: Path) -> None:
    """Make a folder of results for each size. Each system mixes the tracks of published ones."""
    gold = load_gold("propara")
    sources = [
        load_predictions(system.predictions_for(gold)[1], gold).grids
        for system in published_systems(gold.task)
        if system.name in ("MeeT", "CGLI", "ProStruct")
    ]
    chance, file = random.Random(0), folder / "predictions.tsv"
    for number in range(max(SIZES)):
        grids = []
        for versions in zip(*sources, strict=True):
            by_entity = zip(*(grid.tracks for grid in versions), strict=True)
            grids.append(replace(versions[0], tracks=tuple(map(chance.choice, by_entity))))
        write_predictions(grids, file, gold)
        system = Loader(gold).one(file)
        for size in SIZES:
            if number < size:
                add_system(system, folder / str(size), Stated(f"system {number}"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--format", default="md")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        enter_systems(Path(scratch))
        command = [OURS, "leaderboard", "--format", options.format, "--out", f"{scratch}/out"]
        commands = {f"{size} rows": [*command, "--results", f"{scratch}/{size}"] for size in SIZES}
        few, many = side_by_side(commands, options.repeats).values()
    print(f"  ratio: {many / few:.1f}")


if __name__ == "__main__":
    main()
