"""Voting and repair."""

from collections import Counter
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from propara_eval.questions.kinds import commonest
from propara_eval.tasks.location.grids import states_of
from propara_eval.tasks.location.prompting import (
    PROMPTING,
    common_subsequence,
    vote_place,
    vote_state,
)
from propara_eval.tasks.location.tags import Tag

NOT_CREATED, CREATE, EXIST, MOVE, DESTROY, WAS_DESTROYED = Tag


@pytest.mark.parametrize(
    ("places", "winner", "counted"),
    [
        (["in the Soil", "the soil", "the wet soil", "?"], "the Soil", {}),
        (["the sea", "the sky", "the sky"], "the sky", {"no_common_words": 1}),
        (["sky", "sea"], "sea", {"no_common_words": 1}),
        (["?", "?", "sea"], "?", {}),
        (["-", "?"], "?", {"tied_votes": 1}),
    ],
)
def test_votes_on_places(places, winner, counted):
    counts = Counter()
    assert vote_place(places, counts) == winner
    assert +counts == counted
    assert vote_place(places[::-1], counts) == winner


def test_a_tie_goes_to_the_answer_that_claims_least():
    counts = Counter()
    assert vote_state([MOVE, MOVE, EXIST], counts) is MOVE
    assert vote_state([MOVE, EXIST], counts) is EXIST
    assert commonest([True, False], counts) is False
    assert counts == {"tied_votes": 2}


@given(st.lists(st.text("abc", max_size=6), min_size=1, max_size=4))
def test_the_common_subsequence_is_a_longest(phrases):
    shared = set.intersection(
        *({c for size in range(len(p) + 1) for c in combinations(p, size)} for p in phrases)
    )
    found = common_subsequence(phrases)
    assert found in shared
    assert len(found) == max(map(len, shared))


def test_the_answers_that_a_track_overrules_are_counted():
    counts = Counter()
    answers = {"state": [EXIST, DESTROY, EXIST, EXIST], "location": ["a", "-", "a", "b"]}
    assert states_of(PROMPTING.track_of(answers, counts)) == ("a",) * 5
    assert counts == {"repaired_states": 1, "repaired_locations": 2, "dropped_events": 1}
