"""What rows are called. Those that would share a name are told apart by what differs."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from ..published import published_systems
from ..tasks import all_tasks
from .systems import System

if TYPE_CHECKING:
    from ..runs.record import RunRecord

LONGEST = 40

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
            name = next((f"replica of {s.name.partition(' (')[0]}" for s in originals), name)
    if model:
        first, *others = (re.sub(r"^.*/(?=.)", "", each) for each in model.split(" + "))
        name += f" ({first} + {len(others)} more)" if others else f" ({first})"
    return _cut(name)


def told_apart(names: Sequence[str], facts: Sequence[Facts]) -> list[str]:
    """Add one fact after another to the names that are shared, as long as it splits them."""
    distinct = list(names)
    for key in dict.fromkeys(key for each in facts for key in each):
        namesakes = defaultdict(list)
        for index, name in enumerate(distinct):
            namesakes[name].append(index)
        for indexes in namesakes.values():
            if len({facts[index].get(key) for index in indexes}) > 1:
                for index in indexes:
                    distinct[index] += f", {facts[index][key]}" if key in facts[index] else ""
    return distinct


def labelled(systems: Sequence[System]) -> list[System]:
    """For the systems of one command. Where no fact tells two apart, they keep their paths."""
    facts = [{"gold": f"on {system.gold.label}", **_training_fact(system)} for system in systems]
    labels = told_apart([system.label for system in systems], facts)
    records = [system.records[0] if system.records else None for system in systems]
    if any(records):
        labels = told_apart(labels, facts_of(records))
        labels = told_apart(labels, [{"seed": f"seed {r.seed}"} if r else {} for r in records])
    return [
        replace(system, label=label if labels.count(label) == 1 else system.name)
        for system, label in zip(systems, labels, strict=True)
    ]


def distinct_labels(systems: Sequence[System]) -> list[str]:
    """For a view of the leaderboard that has no column for the training data."""
    return told_apart([system.name for system in systems], list(map(_training_fact, systems)))


def facts_of(records: Sequence["RunRecord | None"]) -> list[Facts]:
    """What makes each record's system another one. Runs of one system get the same facts."""
    from ..runs.identity import identity_of

    first = {record.system_id: record for record in reversed(records) if record}
    named = {key for r in first.values() for key in r.settings if f"{key}=" in r.name}
    return [identity_of(first[r.system_id], named) if r else {} for r in records]


def training_of(system: System) -> str:
    return f"trained on {system.train}" if system.train else "with no training data given"


def _training_fact(system: System) -> Facts:
    return {"train": training_of(system)} if system.records else {}


def _cut(name: str) -> str:
    """In the middle, since the names of a family of models differ at their ends."""
    half = LONGEST // 2
    return name if len(name) <= LONGEST else f"{name[: half - 1]}…{name[-half:]}"


def _model_of(record: "RunRecord") -> str:
    return str(record.provenance.get("model") or "") if record.predictor else ""
