"""From systems' keys to their labels. Only those that differ just in their data share a label."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace

from ..core.grouping import grouped
from .key import VARIANT, WORDING, Label, Trait
from .system import System

# These two traits are not in the key, since they can differ between runs of one system.
_TRAIN_HASH, _SEED = "training data", "seed"


def labelled(systems: Sequence[System]) -> list[System]:
    """Give each system the label that it has beside these others."""
    labels = labels_of(systems, [system.key.short for system in systems])
    pairs = zip(systems, labels, strict=True)
    return with_training_shown([replace(each, label_among_others=label) for each, label in pairs])


def with_training_shown(systems: Sequence[System]) -> list[System]:
    """A label names the training data where a reader would otherwise be wrong or unsure."""
    namesakes = grouped(systems, lambda system: (system.row_name, system.gold.key))

    def needs_training(system: System) -> bool:
        trainings = {each.train for each in namesakes[system.row_name, system.gold.key]}
        is_unexpected = system.is_trained_elsewhere and not system.key.has_chosen_label
        return bool(system.records) and (len(trainings) > 1 or is_unexpected)

    return [replace(system, shows_training=needs_training(system)) for system in systems]


def labels_of(systems: Sequence[System], starting_labels: Sequence[Label]) -> list[Label]:
    """Where systems share a label, append each trait that tells them apart."""
    labels = dict(zip(systems, starting_labels, strict=True))
    traits = {system: _traits_of(system) for system in systems}

    def namesakes() -> list[list[System]]:
        return _groups(systems, lambda system: str(labels[system]))

    # A row that does not name its wording would be taken for one in the default wording.
    prompted = [each for each in systems if any(run.wording for run in each.records)]
    for name in ("wording", "prompts"):
        trait_by_system = {system: traits[system].get(name) for system in prompted}
        if len(set(map(_value_of, trait_by_system.values()))) > 1:
            for system, words in _words_for(trait_by_system).items():
                if not system.key.has_chosen_label:
                    labels[system] = labels[system].plus(words)
                    del traits[system][name]
    for name in _most_telling_first(traits.values()):
        for group in namesakes():
            trait_by_system = {system: traits[system].get(name) for system in group}
            if _tells_apart(name, trait_by_system):
                for system, words in _words_for(trait_by_system).items():
                    labels[system] = labels[system].plus(words)
    for group in namesakes():
        if _cannot_share_a_row(group):
            labels |= {system: Label(system.given_as) for system in group}
    return [labels[system] for system in systems]


def _traits_of(system: System) -> dict[str, Trait]:
    traits = dict(system.key.traits)
    if system.records:
        record = system.records[0]
        # It is numbered, and so reads `training data, version 2`.
        traits[_TRAIN_HASH] = Trait("training data, version", record.train_hash, None)
        if record.seed is not None:
            traits[_SEED] = Trait(_SEED, str(record.seed), f"seed {record.seed}")
    return traits


def _most_telling_first(traits: Iterable[Mapping[str, Trait]]) -> list[str]:
    """Traits with a readable value come first. Among them, follow the order of the keys."""
    # By trait: whether it lacks words, and its earliest position in any key.
    ranks: dict[str, tuple[bool, int]] = {}
    for system_traits in traits:
        for position, (name, trait) in enumerate(system_traits.items()):
            rank = trait.words is None, position
            ranks[name] = min(rank, ranks.get(name, rank))
    last = [VARIANT, _TRAIN_HASH, _SEED]
    # Ties go by name, so that no label depends on the order of the systems.
    return [*sorted(ranks.keys() - last, key=lambda name: (ranks[name], name)), *last]


def _tells_apart(name: str, traits: Mapping[System, Trait | None]) -> bool:
    """Whether it differs between two of these systems in a way that needs a row for each."""
    rivals = _groups(list(traits), lambda system: _scope_of(name, system))
    return any(len({_value_of(traits[system]) for system in group}) > 1 for group in rivals)


def _scope_of(name: str, system: System) -> Hashable:
    """A trait is compared only among systems with the same scope."""
    if name in (_TRAIN_HASH, _SEED):
        return system.gold.key, system.train
    # By choosing a label, the user has said that its runs on other data are the same system.
    if system.key.has_chosen_label:
        return system.gold.key
    if name in (WORDING, VARIANT):  # Each benchmark has its own wording.
        return system.gold.benchmark
    return "everywhere"


def _words_for(traits: Mapping[System, Trait | None]) -> dict[System, str]:
    """What each system's label says of a trait.

    If a value has no words, or two values have the same words, the values are numbered from the
    oldest run: `wording 1`, `wording 2`.
    """
    present = {system: trait for system, trait in traits.items() if trait}
    words = {trait.words for trait in present.values()}
    values = {trait.value for trait in present.values()}
    if None not in words and len(words) >= len(values):
        return {system: str(trait.words) for system, trait in present.items()}
    oldest_first = sorted(present, key=lambda system: str(system.records[0].started))
    numbered = list(dict.fromkeys(present[system].value for system in oldest_first))
    return {
        system: f"{trait.noun} {numbered.index(trait.value) + 1}"
        for system, trait in present.items()
    }


def _cannot_share_a_row(namesakes: Sequence[System]) -> bool:
    """Whether two would fill the same table cell, or one is an unnamed file.

    They are then labelled by their paths.
    """
    # Only records can show that two systems on one gold differ just in their training data.
    are_runs = all(system.records for system in namesakes)
    table_cells = {(system.gold.key, system.train if are_runs else "") for system in namesakes}
    # Nothing shows that two files of one name are one system.
    has_a_file = any(not (system.records or system.key.has_chosen_label) for system in namesakes)
    paths = {system.given_as for system in namesakes}
    return len(table_cells) < len(namesakes) or (has_a_file and len(paths) > 1)


def _value_of(trait: Trait | None) -> str | None:
    return trait.value if trait else None


def _groups(systems: Sequence[System], key: Callable[[System], Hashable]) -> list[list[System]]:
    """The groups of two or more systems that have the same key."""
    return [group for group in grouped(systems, key).values() if len(group) > 1]
