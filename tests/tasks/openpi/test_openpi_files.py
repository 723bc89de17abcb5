"""OpenPI predictions as users write them: read rightly, or refused with the cause."""

import json

import pandas as pd
import pytest
from helpers import FAULTS, write

from propara_eval import InputError, score
from propara_eval.tasks.openpi.answers import parse

GOLD = FAULTS / "openpi-gold.jsonl"
CLEAN, RIGHT = (pd.read_json(path, lines=True) for path in (FAULTS / "openpi-clean.jsonl", GOLD))
CLEAN_F1 = pytest.approx(62.5, abs=0.01)


def lines(frame):
    return frame.to_json(orient="records", lines=True)


def with_answers(change):
    return lines(CLEAN.assign(answers=CLEAN.answers.map(change)))


def path_of(name, cases, folder):
    make = cases[name][0] if isinstance(cases[name], tuple) else cases[name]
    return write(folder / "file", make()) if make else FAULTS / name


READ = {
    "openpi-clean.jsonl": None,
    "openpi-by-id.json": None,
    "a series": lambda: CLEAN.set_index("id").answers.to_json(),
    "by index": lambda: CLEAN.set_index("id").to_json(orient="index", indent=2),
    "by article": lambda: json.dumps({"Paint-a-Fence": list(CLEAN.answers)}),
    "in parts": lambda: with_answers(lambda answers: [parse(each) for each in answers]),
    "with the text retyped": lambda: lines(CLEAN.assign(query=RIGHT["query"].str.upper())),
    "with the text cut short": lambda: lines(CLEAN.assign(query=RIGHT["query"].str[:3])),
    "with token ids": lambda: lines(CLEAN.assign(pred_token_ids=[[[1, 2]]] * 2)),
    "with the gold named": lambda: lines(CLEAN.assign(gold=RIGHT.answers)),
}


@pytest.mark.parametrize("name", READ)
def test_the_clean_files_result(name, tmp_path):
    scores = score(path_of(name, READ, tmp_path), GOLD)
    assert (scores["openpi.bleu_f1"], scores.notices) == (CLEAN_F1, ())


def attribute_first(answers):
    return [(c.attribute, c.entity, c.old, c.new) for c in map(parse, answers)]


REFUSED = {
    "openpi-sorted-gold-beside.jsonl": (None, "there is 'answers', and also 'predictions'"),
    "gold in capitals beside": (
        lambda: lines(
            RIGHT.assign(
                answers=RIGHT.answers.map(lambda own: [each.capitalize() + "." for each in own]),
                output=CLEAN.answers,
            )
        ),
        "and also 'output'",
    ),
    "a part of the gold beside": (
        lambda: lines(RIGHT.assign(answers=RIGHT.answers.str[:1], pred=CLEAN.answers)),
        "and also 'pred'",
    ),
    "gold beside one string": (
        lambda: lines(RIGHT.assign(prediction=CLEAN.answers.str.join(", "))),
        "and also 'prediction'",
    ),
    "openpi-other-text.jsonl": (None, "its query is 'Rinse the brush.'"),
    "ids of a shuffled frame": (
        lambda: lines(RIGHT[::-1].assign(id=list(RIGHT.id))),
        "the gold's step is 'Paint the fence white.'",
    ),
    "another article's text": (
        lambda: lines(CLEAN.assign(query=["Boil an egg.", "Peel it."])),
        "its query is 'Peel it.'",
    ),
    "openpi-nested.jsonl": (None, "in a list within the list"),
    "wrapped twice": (lambda: with_answers(lambda answers: [answers]), "in a list within the list"),
    "each in a list": (
        lambda: json.dumps({id: [[a] for a in own] for id, own in CLEAN.to_numpy()}),
        "in a list within the list",
    ),
    "attribute first": (lambda: with_answers(attribute_first), "the attribute before the entity"),
    "attribute first, by id": (
        lambda: CLEAN.set_index("id").answers.map(attribute_first).to_json(),
        "the attribute before the entity",
    ),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_names_the_cause(name, tmp_path):
    with pytest.raises(InputError) as refusal:
        score(path_of(name, REFUSED, tmp_path), GOLD)
    assert REFUSED[name][1] in str(refusal.value)


def test_the_order_of_parts_is_checked_in_memory_too():
    with pytest.raises(InputError, match="the attribute before the entity"):
        score({id: attribute_first(answers) for id, answers in CLEAN.to_numpy()}, GOLD)


def test_the_parts_of_one_change_are_no_four_answers(tmp_path):
    flat = write(tmp_path / "file", with_answers(lambda answers: parse(answers[0])))
    assert "put those in a list of their own" in score(flat, GOLD).notices[0]


JOINED = {
    "openpi-joined.jsonl": None,
    "by lines": lambda: with_answers(lambda answers: ["\n".join(answers)]),
    "with a token": lambda: with_answers(lambda answers: [" [SEP] ".join(answers) + ","]),
    "as a printed list": lambda: with_answers(lambda answers: [str(answers)]),
    "numbered": lambda: with_answers(lambda answers: ["1. " + "\n2. ".join(answers)]),
    "as sentences": lambda: with_answers(lambda answers: [". ".join(answers)]),
}


@pytest.mark.parametrize("name", JOINED)
def test_joined_changes_get_the_official_figure_until_repaired(name, cli, workdir):
    path = path_of(name, JOINED, workdir)
    scores = score(path, GOLD)
    if name == "openpi-joined.jsonl":
        assert scores["openpi.bleu_f1"] == pytest.approx(26.8, abs=0.05)
    assert "several changes are joined in 2 answers" in scores.notices[0]
    cli("convert", path, "--repair", "--out", "apart.jsonl")
    mended = score("apart.jsonl", GOLD)
    assert (mended["openpi.bleu_f1"], mended.notices) == (CLEAN_F1, ())
