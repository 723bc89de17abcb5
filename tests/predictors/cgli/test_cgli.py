"""What CGLI's network is given."""

import pytest
from propara_eval.predictors.cgli import Cgli
from support import tiny
from support.tiny import GRID

pytestmark = pytest.mark.slow

models = tiny.models


def test_cgli_marks_past_current_and_future(models):
    example, _ = Cgli(model=models["bert"]).build("location").encode(GRID.document)
    first, second = map(len, example.passage.steps)
    assert [marks for _, marks in example.inputs()] == [
        [3] * first + [3] * second,
        [2] * first + [3] * second,
        [1] * first + [2] * second,
    ]
