"""MeeT's answers, and the weights of its steps."""

import pytest
import torch
from propara_eval.predictors.meet import Meet
from propara_eval.predictors.meet.network import lessons, place_in
from support import tiny
from support.tiny import GRID

from propara_eval.tasks.location.tags import Tag

pytestmark = pytest.mark.slow

models = tiny.models
NOT_CREATED, CREATE, EXIST, MOVE, DESTROY, WAS_DESTROYED = Tag


def test_a_word_that_score_takes_for_a_mark_names_no_place():
    assert list(map(place_in, ["N/A", "Unknown", "none", "pond"])) == ["?", "?", "?", "pond"]


def test_meet_weighs_steps_by_their_mentions(models):
    network = Meet(model=models["t5"]).build("location")
    encoded = network.encode(GRID.document)
    assert encoded.mentions == [[True, False], [True, True]]
    scores = torch.full((2, 2, len(Tag)), -9.0)
    scores[:, 0, DESTROY] = scores[:, 1, MOVE] = 0  # Only one of the two can be right.
    for weights, path in [([0.1, 1], [DESTROY, WAS_DESTROYED]), ([1, 0.1], [MOVE])]:
        network.mention_weights.data = torch.tensor(weights)
        assert network._paths(encoded, scores)[0][-len(path) :] == path
    assert [answer for _, answer in lessons(GRID, all_places=False)] == [
        "destroyed", "gone", "pond", "created", "moves", "pond", "sky",
    ]  # fmt: skip
