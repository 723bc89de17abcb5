"""`track` tells a wrapped paragraph from one with a step on each line."""

import pytest

from propara_eval import Document, InputError
from propara_eval.api.tracking import document_of


@pytest.mark.parametrize(
    ("text", "steps"),
    [
        ("Snow falls on\na hill. It\nmelts.", ["Snow falls on a hill.", "It melts."]),
        ("Add tea, e.g.\ngreen tea.\nStir.", ["Add tea, e.g. green tea.", "Stir."]),
        ("1. Heat the\n   water.\n2. Stir.", ["1. Heat the water.", "2. Stir."]),
        ("Heat it. Stir.\nServe.", ["Heat it. Stir.", "Serve."]),
        ("Heat the water\nadd salt", ["Heat the water", "add salt"]),
        ("1. Heat the water\n2. Stir.", ["1. Heat the water", "2. Stir."]),
    ],
)
def test_the_steps(text, steps):
    assert list(document_of(text, "water").sentences) == steps


@pytest.mark.parametrize("text", ["Snow falls on\nEverest. It melts.", "heat it\nadd salt."])
def test_a_doubtful_break_is_refused(text):
    with pytest.raises(InputError, match="has no full stop"):
        document_of(text, "snow")


@pytest.mark.parametrize(
    ("text", "steps"),
    [
        ('Add 2.5 g, e.g. tea. "Stop!" Stir.', ["Add 2.5 g, e.g. tea.", '"Stop!"', "Stir."]),
        ("1. Dr. Lee counts to 3. 2. it melts.", ["1. Dr. Lee counts to 3.", "2. it melts."]),
        ("\nOne. Two.\n\n three\n", ["One. Two.", "three"]),
    ],
)  # fmt: skip
def test_a_step_is_a_line_or_else_a_sentence(text, steps):
    assert document_of(text, "ice") == Document("1", tuple(steps), ("ice",))
