"""Time generating and scoring boxes as the data grows. docs/benchmarks.md gives the figures."""

import tempfile

from speed import OURS, side_by_side


def main() -> None:
    for documents, operations in ((250, 100), (1000, 25), (1000, 100)):
        print(f"{documents} scenarios of {operations} operations")
        with tempfile.TemporaryDirectory() as folder:
            sizes = ["--documents", str(documents), "--operations", str(operations)]
            commands = {
                "generate": [OURS, "data", "generate", "boxes", "--seed=0", "-o", folder, *sizes],
                "score": [OURS, "score", f"{folder}/test.jsonl", "--gold", folder],
            }
            side_by_side(commands, repeats=1)


if __name__ == "__main__":
    main()
