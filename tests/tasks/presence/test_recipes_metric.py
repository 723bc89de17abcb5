import os
import pickle
from dataclasses import replace

import pytest
from helpers import gold_of

from propara_eval import Document, InputError, PresenceGrid, score
from propara_eval.tasks.recipe_records import unpickle

RECIPE = PresenceGrid(
    Document("r", ("Toast the nuts.", "Beat eggs.", "Mix it all."), ("pecan", "egg")),
    ((True, False, True), (False, True, True)),
    combined=((False, False, True), (False, False, True)),
)


def test_a_recipe_worked_out_by_hand():
    scores = score({"r": [[0, 1, 1], [0, 1, 1]]}, gold_of(RECIPE)).to_dict()["recipes"]
    bigrams = scores.pop("bigrams")
    assert scores == {
        "precision": 75, "recall": 75, "f1": 75, "accuracy": 66.6667, "ur": 50, "cr": 100,
        "cells": 6, "hypernym_cells": 1, "hypernym_recall": 0, "composition_accuracy": 0,
        "compositions": {"0->0": 0, "0->1": 0, "1->0": 0, "1->1": 1},
    }  # fmt: skip
    counted = {(gold, said) for gold, row in bigrams.items() for said, n in row.items() if n}
    assert counted == {("1->0", "0->1"), ("0->1", "1->1"), ("0->1", "0->1"), ("1->1", "1->1")}


def test_a_ratio_with_nothing_to_count_is_null_alone_and_zero_in_an_f1():
    scores = score({"r": [[0] * 3] * 2}, gold_of(RECIPE))
    assert (scores["recipes.precision"], scores["recipes.f1"]) == (None, 0)


def test_without_combined_labels_the_probes_are_null():
    scores = score([RECIPE], gold_of(replace(RECIPE, combined=None))).to_dict()["recipes"]
    assert scores["f1"] == 100
    assert {scores[key] for key in ("ur", "cr", "compositions", "hypernym_recall")} == {None}


def test_a_pickle_cannot_name_a_function():
    with pytest.raises(InputError, match="not plain data"):
        unpickle(pickle.dumps([os.getcwd]))
