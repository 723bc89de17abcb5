"""Gold that scores only some steps, as the file that most papers use does."""

from dataclasses import replace
from typing import Any

from propara_eval.core.documents import Document
from propara_eval.core.errors import InputError
from propara_eval.data.records import Misshapen

from .operations import states_in
from .scenarios import Scenario, answers_by_box, in_words, read_scenario

_ADVICE = "The steps that the gold leaves out are worked out from its text"


def read_gold(document: Document, labels: Any) -> Scenario:
    """A step at which every box has null is not scored.

    The metrics need each box's history all the same, so that is worked out from the text.
    """
    by_step = enumerate(zip(*answers_by_box(document, labels), strict=True), 1)
    unscored = frozenset(step for step, answers in by_step if all(a is None for a in answers))
    given = read_scenario(replace(document, unscored_steps=unscored), labels)
    if not unscored:
        return given
    if not given.document.scored_steps:
        raise Misshapen("no step has answers")
    try:
        history = tuple(zip(*states_in(document, _ADVICE), strict=True))
    except InputError as error:
        raise Misshapen(str(error)) from None
    for box, stated, worked_out in zip(document.entities, given.history, history, strict=True):
        for step in given.document.scored_steps:
            if stated[step - 1] != worked_out[step - 1]:
                ours, theirs = in_words(worked_out[step - 1]), in_words(stated[step - 1])
                raise Misshapen(f"the text leaves {ours} in {box} at step {step}, not {theirs}")
    return Scenario(given.document, history)
