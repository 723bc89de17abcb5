"""A quoted figure is doubted only by the rules of its own metric."""

from dataclasses import replace

import pytest

from propara_eval import load_gold
from propara_eval.boards import reported
from propara_eval.boards.scores import all_families
from propara_eval.core.metrics import Derivation
from propara_eval.systems.published import PublishedSystem, Quote

WRONG_F1 = {"document.precision": "50.0", "document.recall": "50.0", "document.f1": "60.0"}
RIGHT_F1 = {"changes.precision": "20.0", "changes.recall": "20.0", "changes.f1": "20.0"}


def add_family(monkeypatch, derivations):
    other = replace(all_families()[0], name="other", derivations=derivations)
    monkeypatch.setattr(reported, "all_families", lambda: [*all_families(), other])


def test_two_families_that_share_names_are_checked_apart():
    quote = Quote("A paper", WRONG_F1 | RIGHT_F1)
    assert reported.doubts_about(quote) == {"document.f1": pytest.approx(50)}
    gold = load_gold("sample")
    system = PublishedSystem("A", "B", 2020, quotes={gold.label: quote})
    (row,) = reported.reported_table(reported.quotes_as_table([system], gold)).rows
    assert [figure.mark for figure in row[2:]] == ["", "", "‡", "", "", ""]


def test_a_macro_f1_need_not_be_the_harmonic_mean(monkeypatch):
    add_family(monkeypatch, {})
    figures = {metric.replace("document", "other"): text for metric, text in WRONG_F1.items()}
    assert reported.doubts_about(Quote("A paper", figures)) == {}


def test_a_new_task_changes_no_mark_in_a_papers_table(monkeypatch, tmp_path):
    before = reported.reported_on(["propara"], tmp_path)
    add_family(monkeypatch, {"f1": Derivation(("precision", "recall"), min)})
    assert reported.reported_on(["propara"], tmp_path) == before
