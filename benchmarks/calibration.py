"""Simulate how often our intervals and tests are right. docs/statistics.md gives the figures.

The population is the 434 paragraphs of ProPara cv, with the per-paragraph counts of two real runs.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import count, product
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from propara_eval import Gold, load_gold, run, score
from propara_eval.core.metrics import Interval, Tally, id_order
from propara_eval.scoring.resampling import FEWEST_UNITS, Array, Difference, Resampler
from propara_eval.tasks.location.metrics import no_change
from propara_eval.tasks.location.metrics.document import DOCUMENT

# As in ProPara test.
DOCUMENTS, TOPICS = 54, 18
RESAMPLES = 999

random = np.random.default_rng(0)


def f1(rows: Array) -> float:
    return float(DOCUMENT.formulas(list(rows.sum(0)))["f1"])


def resampler_for(rows: Array, topics: Sequence[str] | None) -> Resampler:
    return Resampler(len(rows), RESAMPLES, int(random.integers(2**32)), topics)


def compare(
    first: Sequence[Array], second: Sequence[Array], topics: Sequence[str] | None = None
) -> Difference:
    """Each system is given as the counts of each of its seeds."""
    systems = [[Tally(DOCUMENT, rows.tolist()) for rows in system] for system in (first, second)]
    return (
        resampler_for(first[0], topics).compare(systems, [(0, 1)], ["f1"]).differences[0, 1]["f1"]
    )


def covers(interval: Interval | None, truth: float) -> bool:
    return interval is not None and interval[0] <= truth <= interval[1]


def mixed(first: Array, second: Array, chance: Array | float) -> Array:
    """Each document's counts come from `first` with this chance, and else from `second`."""
    from_first = random.random(len(first)) < chance
    return np.where(from_first[:, None], first, second)


def report(label: str, trial: Callable[[], Difference], truth: float, trials: int) -> float:
    """Print the rates, and return the mean detectable difference."""
    results = [trial() for _ in range(trials)]
    given = [result for result in results if result.interval]
    covered = fmean(covers(result.interval, truth) for result in given)
    significant = fmean(result.p < 0.05 for result in results)
    detectable = fmean(result.detectable or 0 for result in given)
    rates = f"{covered:10.1%}{significant:13.1%}{detectable:12.2f}{len(given) / trials:13.1%}"
    print(f"{label:52}{truth:7.2f}{rates}")
    return detectable


def report_power(
    label: str,
    equal_systems: Callable[[], tuple[list[Array], list[Array]]],
    typical: Array,
    trials: int,
) -> None:
    """First with equal systems; then with one made better by the difference said to be detectable.

    `typical` has the counts that both systems get on average.
    """
    detectable = report(f"{label}: equal", lambda: compare(*equal_systems()), 0, trials)
    # Adding to every precision and recall raises F1 by nearly as much. The first count is a 1.
    shift = np.array([0] + [detectable / 100] * (typical.shape[1] - 1))
    shift *= detectable / (f1(typical + shift) - f1(typical))

    def trial() -> Difference:
        first, second = equal_systems()
        return compare([rows + shift for rows in first], second)

    report(f"{label}: one is better", trial, f1(typical + shift) - f1(typical), trials)


def one_seed(first: Array, second: Array, trials: int) -> None:
    def real_systems() -> Difference:
        drawn = random.integers(len(first), size=DOCUMENTS)
        return compare([first[drawn]], [second[drawn]])

    def equal_systems() -> tuple[list[Array], list[Array]]:
        drawn = random.integers(len(first), size=DOCUMENTS)
        one = mixed(first[drawn], second[drawn], 0.5)
        return [one], [first[drawn] + second[drawn] - one]

    report("the two runs", real_systems, f1(first) - f1(second), trials)
    report_power("one seed each", equal_systems, (first + second) / 2, trials)


def several_seeds(good: Array, bad: Array, seeds: int, noise: float, trials: int) -> None:
    """A seed gets each document from `good` with a chance that varies by seed and by document."""

    def system(drawn: Any) -> list[Array]:
        strengths = random.uniform(-0.2, 0.2, DOCUMENTS)
        qualities = random.normal(0.5, noise, seeds)
        return [mixed(good[drawn], bad[drawn], quality + strengths) for quality in qualities]

    def equal_systems() -> tuple[list[Array], list[Array]]:
        drawn = random.integers(len(good), size=DOCUMENTS)
        return system(drawn), system(drawn)

    spread = noise * (f1(good) - f1(bad))
    report_power(
        f"{seeds} seeds that vary by {spread:.1f}", equal_systems, (good + bad) / 2, trials
    )


def several_wordings(
    good: Array, bad: Array, shape: tuple[int, int], noise: float, shared: float, trials: int
) -> None:
    """Equal models in so many wordings and seeds. `shared` of a wording's effect is on both."""
    wordings, seeds = shape

    def system(drawn: Any, common: Array) -> list[Tally]:
        strengths = random.uniform(-0.2, 0.2, DOCUMENTS)
        own = random.normal(0, noise, wordings)
        qualities = 0.5 + shared**0.5 * common + (1 - shared) ** 0.5 * own
        luck = random.normal(0, noise / 2, seeds) if seeds > 1 else np.zeros(1)
        return [
            Tally(DOCUMENT, mixed(good[drawn], bad[drawn], chance).tolist(), f"wording {number}")
            for number, quality in enumerate(qualities)
            for chance in (quality + each + strengths for each in luck)
        ]

    def trial() -> Difference:
        drawn, common = (
            random.integers(len(good), size=DOCUMENTS),
            random.normal(0, noise, wordings),
        )
        systems = [system(drawn, common), system(drawn, common)]
        compared = resampler_for(good[drawn], None).compare(systems, [(0, 1)], ["f1"])
        return compared.differences[0, 1]["f1"]

    spread = noise * (f1(good) - f1(bad))
    label = f"{wordings} wordings by {spread:.1f}, {shared:.0%} shared, {seeds} seeds: equal"
    report(label, trial, 0, trials)


def whole_topics(
    first: Array, second: Array, groups: Sequence[list[int]], size: int, unit: str, trials: int
) -> None:
    """A test set is made by drawing `size` topics, as ProPara's was, and resampled by `unit`."""

    def test_set() -> tuple[list[int], list[int], list[str] | None]:
        """The documents, the number of each one's topic, and what the resampler is told."""
        chosen = [groups[index] for index in random.integers(len(groups), size=size)]
        numbers = [number for number, group in enumerate(chosen) for _ in group]
        keys = list(map(str, numbers)) if unit == "topic" else None
        return [index for group in chosen for index in group], numbers, keys

    def one_score() -> Interval | None:
        drawn, _, keys = test_set()
        tally = Tally(DOCUMENT, first[drawn].tolist())
        return resampler_for(first[drawn], keys).intervals([tally], ["f1"])["f1"]

    def real_systems() -> Difference:
        drawn, _, keys = test_set()
        return compare([first[drawn]], [second[drawn]], keys)

    def equal_systems() -> Difference:
        drawn, numbers, keys = test_set()
        # A coin gives each topic's answers to one system or the other.
        coins = random.integers(2, size=size).astype(np.float64)
        one = mixed(first[drawn], second[drawn], coins[numbers])
        return compare([one], [first[drawn] + second[drawn] - one], keys)

    label = f"{size} topics, by {unit}"
    covered = fmean(covers(one_score(), f1(first)) for _ in range(trials))
    print(f"{f'{label}: one score':52}{f1(first):7.2f}{covered:10.1%}")
    report(f"{label}: the two runs", real_systems, f1(first) - f1(second), trials)
    report(f"{label}: equal", equal_systems, 0, trials)


def corpora(predictor: str, splits: Sequence[str], trials: int) -> None:
    """The effect of a corpus: a system on crts-draft, less the same on ProPara."""
    first, second = (
        np.vstack([counts_of(predictor, name, split) for split in splits])
        for name in ("crts-draft", "propara")
    )
    groups = by_topic([load_gold("propara", split) for split in splits])

    def trial() -> Difference:
        chosen = [groups[index] for index in random.integers(len(groups), size=TOPICS)]
        drawn = [index for group in chosen for index in group]
        keys = [str(number) for number, group in enumerate(chosen) for _ in group]
        return compare([first[drawn]], [second[drawn]], keys)

    label = f"two corpora: {predictor}, {' and '.join(splits)}"
    report(label, trial, f1(first) - f1(second), trials)


def counts_of(predictor: str, gold: str, split: str) -> Array:
    with TemporaryDirectory() as folder:
        return np.array(run(predictor, gold, split, out=folder).tallies["document"].rows)


def by_topic(golds: Sequence[Gold]) -> list[list[int]]:
    """The indexes of each topic's documents, among the golds' counts."""
    groups, number = defaultdict(list), count()
    for gold in golds:
        for id in sorted((document.id for document in gold.documents), key=id_order):
            groups[gold.prompts[id]].append(next(number))
    return list(groups.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs=2, help="two runs on ProPara cv")
    parser.add_argument("--trials", type=int, default=5000)
    options = parser.parse_args()
    gold = load_gold("propara", "cv")
    first, second, floor = (
        np.array(score(predictions, gold).tallies["document"].rows)
        for predictions in (*options.runs, no_change(gold))
    )
    print(f"{'':52}{'truth':>7}{'covered':>10}{'significant':>13}{'detectable':>12}  has interval")
    one_seed(first, second, options.trials)
    for seeds in (2, 3, 5):
        for noise in (0.05, 0.15, 0.3):
            several_seeds(first, floor, seeds, noise, options.trials)
    for shape in ((2, 1), (3, 1), (3, 3)):
        for noise, shared in product((0.05, 0.15, 0.3), (0.0, 0.5)):
            several_wordings(first, floor, shape, noise, shared, options.trials)
    groups = by_topic([gold])
    for size, unit in ((TOPICS, "topic"), (TOPICS, "document"), (FEWEST_UNITS, "topic")):
        whole_topics(first, second, groups, size, unit, options.trials)
    for predictor in ("rules", "logreg"):
        corpora(predictor, ("dev", "test"), options.trials)
    # The draft edits few paragraphs of train, so here most test sets hardly differ.
    corpora("rules", ("train", "dev"), options.trials)


if __name__ == "__main__":
    main()
