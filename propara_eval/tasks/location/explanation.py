"""Why a grid of locations lost points: its mistakes by kind, and the tuples that it got wrong."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from itertools import product
from typing import NamedTuple

from propara_eval.core.gold import Gold
from propara_eval.core.metrics import Counts, Family, Tally
from propara_eval.core.mistakes import (
    Case,
    Evidence,
    Explanation,
    Headline,
    LostTuple,
    Mistake,
    TrackPair,
    merged_columns,
    numbered_steps,
    step_groups,
    track_pair,
)
from propara_eval.data.predictions import with_notices
from propara_eval.data.task import Explainer
from propara_eval.tasks.words import steps_naming_each_entity, word_stems

from .conversion import aligned_grids
from .grids import CREATE, DESTROY, MOVE, NONE, UNKNOWN, Change, LocationGrid, Track
from .metrics.changes import CHANGES, count_changes
from .metrics.document import (
    DOCUMENT,
    QUESTIONS,
    SIMILARITIES,
    Conversion,
    Move,
    count_document,
    extract_tuples,
    normal_form,
)
from .predictions import LocationPredictions, any_location_in, has_a_track_per_alias
from .sheet import LocationSheet

KINDS = {
    "missed event": "false negative: the step names the participant",
    "implicit mention": "false negative: the step does not name the participant",
    "wrong step": "the event is predicted at another step",
    "wrong place": "the event is predicted at its step, but from or to another location",
    "invented event": "false positive: a predicted event is not in the gold",
}
LEGEND = (
    'A cell is the location after the step: "-" if the entity does not exist, and "?" if its '
    "location is unknown. CREATE, MOVE and DESTROY mark the step's events. Brackets show "
    "where an event starts, if only that is wrong."
)


class Metric(NamedTuple):
    """How a family of metrics reads a grid, so that only what costs points is called a mistake."""

    family: Family
    counts_of: Callable[[LocationGrid, LocationGrid], Counts]
    # The kind of event that a row counts as, or NONE.
    event: Callable[[Change], str]
    # The locations of an event that must match, and the form in which they are compared.
    places: Callable[[Change], Sequence[str]]
    spelling: Callable[[str], str]
    lost: Callable[[LocationGrid, LocationGrid], Iterable[LostTuple]]

    def is_same(self, gold: str, predicted: str) -> bool:
        return self.spelling(gold) == self.spelling(predicted)

    def has_same_places(self, gold: Change, predicted: Change) -> bool:
        return all(map(self.is_same, self.places(gold), self.places(predicted)))


def grids_to_explain(
    sheet: LocationSheet, gold: Gold, allow_missing: bool
) -> tuple[Sequence[LocationGrid], list[str]]:
    # A sentence file need not hold the participants that no annotator named.
    is_by_alias = has_a_track_per_alias(sheet, gold)
    grids = aligned_grids(sheet, gold, repair=True, allow_missing=allow_missing or is_by_alias)
    with_notices(LocationPredictions(sheet.format, grids), sheet, gold)
    remarks = []
    if is_by_alias:
        remarks.append("The file has no document score: its aliases are merged for this view.")
    if not any_location_in(grids) and CHANGES.name not in gold.families:
        remarks.append("The system predicts no locations, so wrong ones are not counted as errors.")
    return grids, remarks


def only_attempted(
    predicted: Sequence[LocationGrid], explanations: list[Explanation]
) -> list[Explanation]:
    """A system that predicts no locations gets none wrong."""
    if any_location_in(predicted):
        return explanations
    return [
        each._replace(
            evidence=[shown for shown in each.evidence if shown.mistake.kind != "wrong place"],
            cases=[case for case in each.cases if case.measure != "recall with location"],
        )
        for each in explanations
    ]


def explain(metric: Metric, gold: LocationGrid, predicted: LocationGrid) -> Explanation:
    document = gold.document
    evidence: list[Evidence] = []
    tracks: list[TrackPair] = []
    cases: list[Case] = []
    text_stems = word_stems(" ".join(document.sentences))
    is_named = steps_naming_each_entity(document)
    for entity, name in enumerate(document.entities):
        wanted, given = gold.tracks[entity], predicted.tracks[entity]
        cells = map(partial(_compared, metric), _with_start(wanted), _with_start(given))
        track = track_pair(name, list(cells))
        tracks.append(track)
        for kind, index in _mistakes(metric, wanted, given, is_named[entity]):
            step = row = index + 1  # Row 0 is the start.
            evidence.append(Evidence(Mistake(kind, name, step), entity, row, *track.texts_at(row)))
        own_cases = _cases(metric, wanted, given, is_named[entity], text_stems)
        cases += (case._replace(entity=entity) for case in own_cases)
    f1 = Tally(metric.family, [metric.counts_of(gold, predicted)]).report()["f1"] or 0
    headline = Headline(metric.family.key_figures["f1"], f1)
    rows, columns = _step_headings(gold), merged_columns(tracks)
    lost = list(metric.lost(gold, predicted))
    return Explanation(document, headline, f1, evidence, rows, columns, lost, cases, tracks)


def table_rows(grid: LocationGrid) -> list[tuple[str, ...]]:
    """One grid as `explain` would show it: each step's heading, then each participant's cell."""
    columns = [map(_cell_text, _with_start(track)) for track in grid.tracks]
    return list(zip(_step_headings(grid), *columns, strict=True))


def _step_headings(grid: LocationGrid) -> list[str]:
    return ["at the start", *numbered_steps(grid.document)]


def _with_start(track: Track) -> Track:
    """The track with a first row for its location before step 1."""
    return (Change(NONE, track[0].before, track[0].before), *track)


def _cell_text(change: Change) -> str:
    if change.action == NONE:
        return change.after
    return f"{change.action} {change.after}".removesuffix(" -")


def _compared(metric: Metric, gold: Change, predicted: Change) -> tuple[str, str, bool]:
    """The text of each cell, and whether the metric takes them for the same."""
    wanted, given = _cell_text(gold), _cell_text(predicted)
    ends_alike = metric.is_same(gold.after, predicted.after)
    is_same = ends_alike and metric.event(gold) == metric.event(predicted)
    if is_same and metric.event(gold) != NONE:
        is_same = metric.has_same_places(gold, predicted)
    looks_the_same = ends_alike and gold.action == predicted.action
    if looks_the_same and not is_same:
        # The gold's text stays as it is, since the page shows it beside two systems.
        given += f" (from {predicted.before}, not {gold.before})"
    return wanted, given, is_same


def _mistakes(
    metric: Metric, gold: Track, predicted: Track, is_named: Sequence[bool]
) -> Iterator[tuple[str, int]]:
    """Each mistake's kind, and the index of its step."""
    for action in (CREATE, MOVE, DESTROY):
        wanted = {step for step, change in enumerate(gold) if metric.event(change) == action}
        given = {step for step, change in enumerate(predicted) if metric.event(change) == action}
        for step in sorted(wanted & given):
            if not metric.has_same_places(gold[step], predicted[step]):
                yield "wrong place", step
        missed, spare = wanted - given, given - wanted
        # A missed event and a spare one make one mistake of timing. The nearest are paired first.
        pairs = [(abs(step - other), step, other) for step, other in product(missed, spare)]
        for _, step, other in sorted(pairs):
            if step in missed and other in spare:
                missed.remove(step)
                spare.remove(other)
                yield "wrong step", step
        for step in sorted(missed):
            yield "missed event" if is_named[step] else "implicit mention", step
        for step in sorted(spare):
            yield "invented event", step


def _cases(
    metric: Metric,
    gold: Track,
    predicted: Track,
    is_named: Sequence[bool],
    text_stems: Collection[str],
) -> Iterator[Case]:
    """An event is found if the other track has the same kind of event at the same step."""

    def groups(event: Change, index: int) -> dict[str, str]:
        location = _location_of(event)
        in_text = "yes" if all(stem in text_stems for stem in word_stems(location)) else "no"
        return {
            "event": event.action.lower(),
            "text holds the location": "it is unknown" if location == UNKNOWN else in_text,
            **step_groups(index, len(gold), is_named[index]),
        }

    for index, (wanted, given) in enumerate(zip(gold, predicted, strict=True)):
        is_found = metric.event(wanted) == metric.event(given)
        if metric.event(wanted) != NONE:
            is_located = is_found and metric.is_same(_location_of(wanted), _location_of(given))
            yield Case("recall", is_found, groups(wanted, index), index)
            yield Case("recall with location", is_located, groups(wanted, index), index)
        if metric.event(given) != NONE:
            yield Case("precision", is_found, groups(given, index), index)


def _location_of(event: Change) -> str:
    """Where it is destroyed, or else where it ends up."""
    return event.before if event.action == DESTROY else event.after


def _lost(gold: LocationGrid, predicted: LocationGrid) -> Iterator[LostTuple]:
    gold_tuples, predicted_tuples = extract_tuples(gold), extract_tuples(predicted)
    for index, (question, similarity) in enumerate(zip(QUESTIONS, SIMILARITIES, strict=True)):
        wanted, given = gold_tuples[index], predicted_tuples[index]
        for each in wanted:
            credit = max([0.0, *(similarity(each, other) for other in given)])
            if credit < 1:
                yield LostTuple("missed", question, _describe(each), credit)
        for each in given:
            credit = max([0.0, *(similarity(other, each) for other in wanted)])
            if credit < 1:
                yield LostTuple("invented", question, _describe(each), credit)


def _describe(value: object) -> str:
    if isinstance(value, Move):
        return f"step {value.step}: {value.participant} from {value.before} to {value.after}"
    if isinstance(value, Conversion):
        destroyed, created, places = (" + ".join(group) for group in value[:3])
        return f"step {value.step}: {destroyed} into {created}, at {places}"
    return str(value)


_TUPLES = Metric(
    DOCUMENT,
    count_document,
    event=lambda row: row.action,
    places=lambda row: (row.before, row.after),
    spelling=normal_form,
    lost=_lost,
)
_CHANGES = Metric(
    CHANGES,
    count_changes,
    event=lambda row: NONE if row.before == row.after else MOVE,
    places=lambda row: (row.after,),
    spelling=str,
    lost=lambda gold, predicted: (),
)
BY_TUPLE = Explainer(KINDS, partial(explain, _TUPLES), LEGEND, grids_to_explain, only_attempted)
BY_CHANGE = Explainer(KINDS, partial(explain, _CHANGES), LEGEND, grids_to_explain)
