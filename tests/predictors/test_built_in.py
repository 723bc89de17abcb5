"""The built-in predictors that need no network."""

import itertools
import pickle

from hypothesis import given
from hypothesis import strategies as st
from propara_eval.predictors.lifecycle import FIRST, NEXT, best_tags

from propara_eval.runs.registry import find_predictor, predictor_names
from propara_eval.tasks.location.tags import Tag, tags_of, track_of


def test_logreg_learns_from_the_training_set(cli, workdir):
    def f1(predictor):
        arguments = ("--predictor", predictor, "--gold", "sample", "--split", "train", "--json")
        return cli("run", *arguments).json["document"]["f1"]

    assert f1("logreg") > f1("rules") > f1("no-change")


@given(st.lists(st.lists(st.integers(-9, 9), min_size=6, max_size=6), min_size=1, max_size=4))
def test_decoding_finds_the_best_valid_life(scores):
    def total(tags):
        return sum(step[tag] for step, tag in zip(scores, tags, strict=True))

    every = itertools.product(Tag, repeat=len(scores))
    valid = [
        t for t in every if t[0] in FIRST and all(b in NEXT[a] for a, b in itertools.pairwise(t))
    ]
    best = best_tags(scores)
    assert tuple(best) in valid
    assert total(best) == max(map(total, valid))
    assert tags_of(track_of(best, [None] * (len(best) + 1))) == best


def test_every_built_in_predictor_pickles():
    for name in predictor_names():
        kind = find_predictor(name)
        needs_a_model = name.startswith(("llm-", "qlora"))
        predictor = kind.factory(**{"model": "any"} if needs_a_model else {})
        copy = pickle.loads(pickle.dumps(predictor))
        assert type(copy) is kind.factory
        assert [getattr(copy, s) for s in kind.settings] == [
            getattr(predictor, s) for s in kind.settings
        ]
