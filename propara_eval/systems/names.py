"""What rows are called. Those that would share a name are told apart by what differs."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import TYPE_CHECKING

from ..data.task import all_tasks
from .published import published_systems
from .system import System, benchmark_of

if TYPE_CHECKING:
    from ..runs.record import RunRecord

LONGEST = 40
REPLICA = "replica of "
_BY_BENCHMARK = ("prompt_hash", "id")

# For each thing in which systems may differ, the words for it. The most telling comes first.
Facts = Mapping[str, str]


def listed_name(record: "RunRecord") -> str:
    """Its predictor and model, without the settings that its own name spells out."""
    model = _model_of(record)
    return f"{record.name.partition(' (')[0]} ({model})" if model else record.name


def short_name(record: "RunRecord") -> str:
    """A replica's name must not pass for the original's."""
    model = _model_of(record)
    name = record.name.partition(" (")[0] if model else record.name
    for task in all_tasks():
        if any(family.name in (record.scores or {}) for family in task.families):
            originals = (s for s in published_systems(task.name) if record.predictor in s.replicas)
            name = next((REPLICA + s.name.partition(" (")[0] for s in originals), name)
    if model:
        first, *others = (re.sub(r"^.*/(?=.)", "", each) for each in model.split(" + "))
        name += f" ({first} + {len(others)} more)" if others else f" ({first})"
    return _cut(name)


def _told_apart(names: Sequence[str], facts: Sequence[Facts]) -> list[str]:
    """Add one fact after another to the names that are shared, as long as it splits them."""
    distinct = list(names)
    for shared in _namesakes(names, range(len(names))):
        for key in dict.fromkeys(key for index in shared for key in facts[index]):
            for indexes in _namesakes(distinct, shared):
                if len({facts[index].get(key) for index in indexes}) > 1:
                    for index in indexes:
                        distinct[index] += f", {facts[index][key]}" if key in facts[index] else ""
    return distinct


def _namesakes(names: Sequence[str], indexes: Iterable[int]) -> list[list[int]]:
    by_name = defaultdict(list)
    for index in indexes:
        by_name[names[index]].append(index)
    return [group for group in by_name.values() if len(group) > 1]


def labelled(systems: Sequence[System]) -> list[System]:
    """For the systems of one command. Where no fact tells two apart, they keep their paths."""
    names = _row_names(systems)
    trainings = defaultdict(set)
    for name, system in zip(names, systems, strict=True):
        trainings[name, id(system.gold)].add(system.train)
    labelled = []
    for name, system in zip(names, systems, strict=True):
        has_rivals = bool(system.records) and len(trainings[name, id(system.gold)]) > 1
        needs_training = has_rivals or (system.is_trained_elsewhere and not system.is_named)
        label = f"{name}, {_training_of(system)}" if needs_training else name
        labelled.append(replace(system, row_name=name, label=label))
    return labelled


def _row_names(systems: Sequence[System]) -> list[str]:
    """Two systems keep one name only if they are one system on other data, or the user says so."""
    records = [system.records[0] if system.records else None for system in systems]
    identities = _facts_of(records) if any(records) else [{} for _ in systems]
    names = [system.label for system in systems]
    unnamed = [index for index, system in enumerate(systems) if not system.is_named]
    for benchmark in {benchmark_of(system.gold) for system in systems}:
        own = [index for index in unnamed if benchmark_of(systems[index].gold) == benchmark]
        names = _some_told_apart(names, identities, own)
    # Each benchmark has its own prompts, so those make no other system across benchmarks.
    common = [{k: v for k, v in each.items() if k not in _BY_BENCHMARK} for each in identities]
    names = _some_told_apart(names, common, unnamed)
    seeds = [{"seed": f"seed {record.seed}"} if record else {} for record in records]
    trained = [{"data": f"train_hash={record.train_hash}"} if record else {} for record in records]
    for facts in (identities, trained, seeds):
        names = _some_told_apart(names, facts, _clashing(names, systems))
    # Nothing shows that two files of one name are one system.
    sources = Counter(
        name for name, _ in {(n, s.name) for n, s in zip(names, systems, strict=True)}
    )
    files = [index for index in unnamed if not records[index] and sources[names[index]] > 1]
    as_typed = {*files, *_clashing(names, systems)}
    return [systems[index].name if index in as_typed else name for index, name in enumerate(names)]


def _some_told_apart(names: list[str], facts: Sequence[Facts], indexes: Sequence[int]) -> list[str]:
    distinct = _told_apart([names[index] for index in indexes], [facts[index] for index in indexes])
    changed = dict(zip(indexes, distinct, strict=True))
    return [changed.get(index, name) for index, name in enumerate(names)]


def _clashing(names: Sequence[str], systems: Sequence[System]) -> list[int]:
    """The indexes of the names that two systems have on the same data."""
    repeated = {
        name
        for (name, first), (other, second) in combinations(zip(names, systems, strict=True), 2)
        if name == other and first.gold is second.gold and not _is_retrained(first, second)
    }
    return [index for index, name in enumerate(names) if name in repeated]


def _is_retrained(first: System, second: System) -> bool:
    ids = [[record.system_id for record in each.records[:1]] for each in (first, second)]
    return first.train != second.train and ids[0] == ids[1]


def named_for_leaderboard(entries: Sequence[System]) -> Iterator[System]:
    """A system has one name in all the tables that it may share with another."""
    benchmarks = defaultdict(list)
    for entry in entries:
        benchmarks[benchmark_of(entry.gold)].append(entry)
    for group in benchmarks.values():
        records = [entry.records[0] for entry in group]
        # One system has two rows in a table if its training data changed between its runs.
        versions = Counter((e.records[0].system_id, id(e.gold), e.train) for e in group)
        facts = [dict(each) for each in _facts_of(records)]
        for entry, record, each in zip(group, records, facts, strict=True):
            if versions[record.system_id, id(entry.gold), entry.train] > 1:
                each["train_hash"] = f"train_hash={record.train_hash}"
        namesakes = Counter(listed for listed, _ in {(e.name, e.records[0].name) for e in group})
        spelt_out = [e.records[0].name if namesakes[e.name] > 1 else e.name for e in group]
        names, labels = _told_apart(spelt_out, facts), _told_apart([e.label for e in group], facts)
        for entry, name, label in zip(group, names, labels, strict=True):
            yield replace(entry, name=name, label=label, row_name=name)


def distinct_labels(systems: Sequence[System]) -> list[str]:
    """For a view of the leaderboard that has no column for the training data."""
    return _told_apart([system.name for system in systems], list(map(_training_fact, systems)))


def _facts_of(records: Sequence["RunRecord | None"]) -> list[Facts]:
    """What makes each record's system another one. Runs of one system get the same facts."""
    from ..runs.record import identity_of

    first = {record.system_id: record for record in reversed(records) if record}
    named = {key for r in first.values() for key in r.settings if f"{key}=" in r.name}
    return [identity_of(first[r.system_id], named) if r else {} for r in records]


def _training_of(system: System) -> str:
    return f"trained on {system.train}" if system.train else "with no training data given"


def _training_fact(system: System) -> Facts:
    return {"train": _training_of(system)} if system.records else {}


def _cut(name: str) -> str:
    """In the middle, since the names of a family of models differ at their ends."""
    half = LONGEST // 2
    return name if len(name) <= LONGEST else f"{name[: half - 1]}…{name[-half:]}"


def _model_of(record: "RunRecord") -> str:
    return str(record.provenance.get("model") or "") if record.predictor else ""
