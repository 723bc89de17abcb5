"""Time propara-eval beside reference commands. docs/benchmarks.md gives the method and figures."""

import argparse
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from propara_eval import load_gold, score
from propara_eval.data.conversion import convert
from propara_eval.data.installed import find_task
from propara_eval.data.predictions import load_predictions

OURS = str(Path(sys.executable).with_name("propara-eval"))


class Timing(NamedTuple):
    seconds: float
    megabytes: float


def run_once(command: Sequence[str]) -> Timing:
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"This command failed: {shlex.join(command)}")
    return Timing(time.perf_counter() - started, usage.ru_maxrss / 1024)


def side_by_side(commands: dict[str, list[str]], repeats: int) -> dict[str, float]:
    """Print and return median times. The commands take turns, after one round to warm up."""
    rounds = [[run_once(command) for command in commands.values()] for _ in range(repeats + 1)][1:]
    medians = {}
    for name, timings in zip(commands, zip(*rounds, strict=True), strict=True):
        medians[name] = statistics.median(timing.seconds for timing in timings)
        best, peak = min(timings), max(timing.megabytes for timing in timings)
        print(f"  {name:34}{medians[name]:7.3f} s (best {best.seconds:.3f}){peak:6.0f} MB")
    return medians


def write_copies(path: Path, grids: Sequence[Any], copies: int, task: str = "location") -> str:
    with path.open("w", encoding="utf-8") as file:
        for copy in range(copies):
            # The official evaluator takes only numbers as ids.
            renumbered = [
                replace(grid, document=replace(grid.document, id=str(10_000 * copy + number)))
                for number, grid in enumerate(grids, 1)
            ]
            file.write(find_task(task).prediction_format.write(renumbered))
    return str(path)


def fill(template: str, **paths: str) -> list[str]:
    return [word.format(**paths) for word in shlex.split(template)]


def time_openpi(predictions: str, reference: str | None, repeats: int) -> None:
    print("OpenPI test")
    commands = {"score": [OURS, "score", predictions, "--gold", "openpi"]}
    if reference:
        commands["reference"] = fill(reference, predictions=predictions)
    gold = load_gold("openpi")
    predicted = load_predictions(predictions, gold).grids
    with tempfile.TemporaryDirectory() as scratch:
        for copies in (1, 10):
            ours = write_copies(Path(scratch, f"predictions-{copies}"), predicted, copies, "openpi")
            answers = write_copies(Path(scratch, f"gold-{copies}"), gold.grids, copies, "openpi")
            commands[f"gold by path, × {copies}"] = [OURS, "score", ours, "--gold", answers]
        times = side_by_side(commands, max(1, repeats // 3))
    if reference:
        print(f"  {times['reference'] / times['score']:.1f} times as fast as the reference")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("predictions", help="an action file for ProPara test")
    parser.add_argument("--recipes", help="a presence file for RECIPES test")
    parser.add_argument("--results", help="a results folder")
    parser.add_argument("--document", help="a reference command, with {predictions} and {answers}")
    parser.add_argument("--sentence", help="a reference command, with {predictions}")
    parser.add_argument("--openpi", help="a prediction file for OpenPI test")
    parser.add_argument("--openpi-script", help="a reference command, with {predictions}")
    parser.add_argument("--repeats", type=int, default=15)
    options = parser.parse_args()
    gold = load_gold("propara", "test")
    predicted = load_predictions(options.predictions, gold).grids

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)

        def references(copies: int) -> tuple[str, str, dict[str, list[str]]]:
            ours = write_copies(folder / "predictions.tsv", predicted, copies)
            answers = write_copies(folder / "gold.tsv", gold.grids, copies)
            command = fill(options.document or "", predictions=ours, answers=answers)
            return ours, answers, {"reference, document level": command} if command else {}

        print("ProPara test, all three families")
        *_, others = references(1)
        if options.sentence:
            five_columns = folder / "sentence.tsv"
            five_columns.write_text(
                convert(options.predictions, "sentence", gold, repair=True).text
            )
            others["reference, sentence level"] = fill(
                options.sentence, predictions=str(five_columns)
            )
        plain = [OURS, "score", options.predictions]
        commands = {
            "score": plain,
            "score --json": [*plain, "--json"],
            "score --ci": [*plain, "--ci"],
        }
        times = side_by_side(commands | others, options.repeats)
        if others:
            print(f"  ratio: {times['score'] / sum(times[name] for name in others):.2f}")

        for copies in (25, 100):
            print(f"{copies} copies of ProPara test")
            ours, answers, others = references(copies)
            commands = {
                "score": [OURS, "score", ours, "--gold", answers],
                "official": [OURS, "official", "-p", ours, "-a", answers],
            }
            times = side_by_side(commands | others, options.repeats)
            for name in others:
                print(f"  ratio: {times['score'] / times[name]:.2f}")

    if options.recipes:
        print("RECIPES test")
        side_by_side(
            {"score": [OURS, "score", options.recipes, "--gold", "recipes"]}, options.repeats
        )
    if options.openpi:
        time_openpi(options.openpi, options.openpi_script, options.repeats)
    if options.results:
        print("The whole leaderboard")
        command = [OURS, "leaderboard", "--results", options.results, "--out", "-"]
        side_by_side({"leaderboard": command}, max(1, options.repeats // 3))
    calls = timeit.repeat(
        lambda: score(options.predictions, gold), "gc.enable()", number=1, repeat=500
    )
    print(f"In process, gold loaded: {1000 * statistics.median(calls):.1f} ms a file")


if __name__ == "__main__":
    main()
