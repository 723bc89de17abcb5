"""Two annotations of the same paragraphs: where they differ, and how far they agree."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from propara_eval.core.documents import fold
from propara_eval.core.metrics import f1
from propara_eval.tasks.words import shared_aliases

from ..grids import ABSENT, NONE, UNKNOWN, Change, LocationGrid, Track, states_of
from ..metrics.document import normal_form


class Difference(NamedTuple):
    paragraph: str
    # One of: paragraph, steps, text, participant, name, state.
    kind: str
    step: int | None
    participant: str | None
    # What each side has; None where it has no such thing.
    first: str | None
    second: str | None


@dataclass
class Agreement:
    differences: list[Difference] = field(default_factory=list)
    # How many were compared. A paragraph is compared if both sides give it the same number of
    # steps, and a participant if both sides list it in such a paragraph.
    paragraphs: int = 0
    participants: int = 0
    label_pairs: Counter[tuple[str, str]] = field(default_factory=Counter)
    # The states that name a location. Two different locations count once for each side.
    locations_in_both: int = 0
    locations_only_in_first: int = 0
    locations_only_in_second: int = 0

    @property
    def kappa(self) -> float | None:
        """Cohen's κ. It is undefined (None) if there are no labels, or if all are the same."""
        first_counts: Counter[str] = Counter()
        second_counts: Counter[str] = Counter()
        for (first, second), cells in self.label_pairs.items():
            first_counts[first] += cells
            second_counts[second] += cells
        total = first_counts.total()
        # κ = (p_o - p_e) / (1 - p_e). Each term is multiplied by total² to keep it a whole number.
        agreed = total * sum(self.label_pairs[label, label] for label in first_counts)
        by_chance = sum(first_counts[label] * second_counts[label] for label in first_counts)
        return (agreed - by_chance) / (total**2 - by_chance) if total**2 > by_chance else None

    @property
    def location_f1(self) -> float | None:
        """F1 is symmetric, so it does not matter which side is taken as the gold."""
        tp = float(self.locations_in_both)
        fp, fn = float(self.locations_only_in_first), float(self.locations_only_in_second)
        return f1(tp, fp, fn) if tp + fp + fn else None

    def to_dict(self) -> dict[str, Any]:
        return {
            "paragraphs": self.paragraphs,
            "participants": self.participants,
            "states": self.label_pairs.total(),
            "state_kappa": self.kappa,
            "location_f1": self.location_f1,
            "differences": [difference._asdict() for difference in self.differences],
        }


def compare_annotations(
    first_grids: Sequence[LocationGrid], second_grids: Sequence[LocationGrid]
) -> Agreement:
    agreement = Agreement()
    first_by_id = {grid.document.id: grid for grid in first_grids}
    second_by_id = {grid.document.id: grid for grid in second_grids}
    for id in first_by_id | second_by_id:
        first, second = first_by_id.get(id), second_by_id.get(id)
        if first and second and first.document.steps == second.document.steps:
            agreement.paragraphs += 1
            agreement.differences += _text_differences(first, second)
            _compare_participants(first, second, agreement)
        else:
            sizes = [f"{grid.document.steps} steps" if grid else None for grid in (first, second)]
            kind = "steps" if first and second else "paragraph"
            agreement.differences.append(Difference(id, kind, None, None, sizes[0], sizes[1]))
    return agreement


def _text_differences(first: LocationGrid, second: LocationGrid) -> Iterator[Difference]:
    pairs = zip(first.document.sentences, second.document.sentences, strict=True)
    for step, (first_text, second_text) in enumerate(pairs, 1):
        if first_text and second_text and first_text != second_text:
            yield Difference(first.document.id, "text", step, None, first_text, second_text)


def _compare_participants(first: LocationGrid, second: LocationGrid, agreement: Agreement) -> None:
    id = first.document.id
    first_names, second_names = first.document.entities, second.document.entities
    partner = _pair_names(first_names, second_names)
    note = agreement.differences.append
    for position, name in enumerate(first_names):
        if position not in partner:
            note(Difference(id, "participant", None, name, "listed", None))
            continue
        second_name = second_names[partner[position]]
        if fold(name) != fold(second_name):
            note(Difference(id, "name", None, name, name, second_name))
        tracks = first.tracks[position], second.tracks[partner[position]]
        _tally(*tracks, agreement)
        for step, (first_change, second_change) in enumerate(zip(*tracks, strict=True), 1):
            if first_change != second_change:
                descriptions = _describe(first_change), _describe(second_change)
                note(Difference(id, "state", step, name, *descriptions))
    for position, name in enumerate(second_names):
        if position not in partner.values():
            note(Difference(id, "participant", None, name, None, "listed"))


def _pair_names(first_names: Sequence[str], second_names: Sequence[str]) -> dict[int, int]:
    """Map positions on the first side to positions on the second, using each at most once.

    Equal names are paired first, then names that differ in case or spacing, and then names that
    share an alias.
    """
    tests_from_strict_to_loose = (str.__eq__, lambda a, b: fold(a) == fold(b), shared_aliases)
    partner: dict[int, int] = {}
    for is_match in tests_from_strict_to_loose:
        for first_position, first_name in enumerate(first_names):
            for second_position, second_name in enumerate(second_names):
                are_free = first_position not in partner and second_position not in partner.values()
                if are_free and is_match(first_name, second_name):
                    partner[first_position] = second_position
    return partner


def _tally(first: Track, second: Track, agreement: Agreement) -> None:
    agreement.participants += 1
    agreement.label_pairs.update(zip(_state_labels(first), _state_labels(second), strict=True))
    for first_state, second_state in zip(states_of(first), states_of(second), strict=True):
        first_is_known = first_state not in (ABSENT, UNKNOWN)
        second_is_known = second_state not in (ABSENT, UNKNOWN)
        both_are_known = first_is_known and second_is_known
        if both_are_known and normal_form(first_state) == normal_form(second_state):
            agreement.locations_in_both += 1
        else:
            agreement.locations_only_in_first += first_is_known
            agreement.locations_only_in_second += second_is_known


def _state_labels(track: Track) -> Iterator[str]:
    """Each step's action, with NONE split into EXIST, WAS_DESTROYED and NOT_CREATED.

    These are the six labels of the ProPara-CRTS paper (Ye, Obiso, Tu and Pustejovsky 2025).
    """
    has_existed = False
    for action, before, _ in track:
        has_existed = has_existed or before != ABSENT
        if action != NONE:
            yield action
        elif before != ABSENT:
            yield "EXIST"
        else:
            yield "WAS_DESTROYED" if has_existed else "NOT_CREATED"


def _describe(change: Change) -> str:
    action, before, after = change
    return f"{action} {after}" if action == NONE else f"{action} {before} → {after}"
