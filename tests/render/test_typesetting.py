"""Δ columns never break up the scores, and what is said to fit does."""

from dataclasses import replace
from random import Random

import pytest
from helpers import overfull_boxes

from propara_eval.render.latex import to_latex
from propara_eval.render.table import NO_GROUP, Figure, Group, Table
from propara_eval.render.typesetting import lay_out

DIRECTION = Group("Δ: ProPara-CRTS minus ProPara", "")


def scores_and_deltas(metrics, names, has_intervals):
    score = Figure(60.5, (55.1, 65.9) if has_intervals else None, is_best=True)
    delta = Figure(-10.5, (-13.0, -8.1), is_difference=True, p=0.089)
    groups = [Group(name, "") for name in ("ProPara", "ProPara-CRTS") for _ in metrics]
    rows = [[*names, *[score] * len(groups)]] * 3
    headings = [*["System"] * len(names), *metrics, *metrics]
    scores = Table("T", headings, rows, digits=1, groups=[NO_GROUP] * len(names) + groups)
    return scores, replace(
        scores,
        columns=[*headings, *metrics],
        rows=[[*row, *[delta] * len(metrics)] for row in rows],
        groups=[*scores.groups, *[DIRECTION] * len(metrics)],
    )


@pytest.mark.slow
def test_the_scores_stay_together_and_nothing_overflows(workdir):
    random, tables = Random(0), []
    for _ in range(30):
        metrics = random.sample(["P", "R", "F1", "Cat-1", "Cat-2", "Doc. F1"], random.randint(1, 5))
        names = ["llm-selfcons (GPT-4o-mini)", "ProPara-CRTS"][: random.randint(1, 2)]
        scores, whole = scores_and_deltas(metrics, names, random.random() < 0.3)
        first, *others = lay_out(whole).parts
        if len(lay_out(scores).parts) == 1:
            assert len(first.columns) >= len(scores.columns)
        assert not others or len(metrics) > 2
        tables.append(whole)
    assert overfull_boxes(to_latex(tables, {})) == []


def test_precision_recall_and_f1_on_two_corpora_fit_with_their_differences():
    _, whole = scores_and_deltas(["P", "R", "F1"], ["llm-selfcons", "ProPara"], False)
    assert len(lay_out(whole).parts) == 1
