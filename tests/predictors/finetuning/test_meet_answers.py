"""MeeT generates its locations, so it may write any word."""

import pytest
from propara_eval.predictors.meet.network import place_in

pytestmark = pytest.mark.slow


def test_a_word_that_score_takes_for_a_mark_names_no_place():
    assert list(map(place_in, ["N/A", "Unknown", "none", "pond"])) == ["?", "?", "?", "pond"]
