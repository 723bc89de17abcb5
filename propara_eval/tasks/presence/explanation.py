"""Why a grid of ingredients lost points."""

from collections.abc import Iterator, Sequence

from propara_eval.core.metrics import Tally
from propara_eval.core.mistakes import (
    Case,
    Evidence,
    Explanation,
    Headline,
    Mistake,
    merged_columns,
    numbered_steps,
    step_groups,
    track_pair,
)
from propara_eval.data.task import Explainer
from propara_eval.tasks.words import steps_naming_each_entity

from .grids import Presence, PresenceGrid
from .metrics import RECIPES, count_recipe

KINDS = {
    "missed use": "false negative: the step names the ingredient",
    "implicit mention": "false negative: the step uses it alone, without naming it",
    "missed in a mixture": "false negative: the step uses it combined",
    "too early": "false positive: it is predicted before its first use",
    "kept too long": "false positive: it is predicted in a later step that does not use it",
}
LEGEND = "A cell is 1 if the step uses the ingredient, and 0 if not."


def explain(gold: PresenceGrid, predicted: PresenceGrid) -> Explanation:
    document = gold.document
    is_named = steps_naming_each_entity(document)
    evidence, tracks = [], []
    cases: list[Case] = []
    for entity, name in enumerate(document.entities):
        truth, guess = gold.tracks[entity], predicted.tracks[entity]
        track = track_pair(name, list(map(_compared, truth, guess)))
        tracks.append(track)
        cases += (each._replace(entity=entity) for each in _cases(truth, guess, is_named[entity]))
        for step in range(document.steps):
            if truth[step] == guess[step]:
                continue
            if guess[step]:
                kind = "kept too long" if any(truth[:step]) else "too early"
            elif gold.combined and gold.combined[entity][step]:
                kind = "missed in a mixture"
            else:
                kind = "missed use" if is_named[entity][step] else "implicit mention"
            mistake = Mistake(kind, name, step + 1)
            evidence.append(Evidence(mistake, entity, step, *track.texts_at(step)))
    f1 = Tally(RECIPES, [count_recipe(gold, predicted)]).report()["f1"] or 0
    headline = Headline(RECIPES.key_figures["f1"], f1)
    rows, columns = numbered_steps(document), merged_columns(tracks)
    return Explanation(document, headline, f1, evidence, rows, columns, cases=cases, tracks=tracks)


def _cases(gold: Presence, predicted: Presence, is_named: Sequence[bool]) -> Iterator[Case]:
    for measure, track, other in (("recall", gold, predicted), ("precision", predicted, gold)):
        uses = [step for step, is_used in enumerate(track) if is_used]
        for step in uses:
            event = {"event": "first use" if step == uses[0] else "later use"}
            groups = event | step_groups(step, len(gold), is_named[step])
            yield Case(measure, other[step], groups, step)


def _compared(gold: bool, predicted: bool) -> tuple[str, str, bool]:
    return f"{gold:d}", f"{predicted:d}", gold == predicted


EXPLAINER = Explainer(KINDS, explain, LEGEND)
