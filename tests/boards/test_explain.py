import html
import json

import pytest
from helpers import SAMPLE, explored_in, write

from propara_eval import document_scores, load_gold, write_predictions
from propara_eval.boards.explanation import score_text
from propara_eval.core.documents import Document
from propara_eval.core.mistakes import Explanation, Headline
from propara_eval.scoring.explanation import worst_first

SENTENCES = ["The seed sinks.", "It swells.", "The root grows.", "The stone rolls."]


def paragraph(*tracks):
    record = {"para_id": 1, "sentence_texts": SENTENCES, "participants": ["seed", "root", "stone"]}
    return json.dumps(record | {"states": [track.split() for track in tracks]})


def errors(cli):
    (document,) = cli("explain", "predicted", "--gold", "gold", "--json").json["documents"]
    return {tuple(error.values()) for error in document["errors"]}, document["tuples"]


def test_each_kind_of_location_error(cli, workdir):
    write("gold", paragraph("air soil soil - -", "- - - soil soil", "hill hill hill hill dale"))
    write(
        "predicted",
        paragraph("air mud mud mud mud", "- - soil soil air", "hill hill hill hill hill"),
    )
    kinds, tuples = errors(cli)
    assert kinds == {
        ("wrong place", "seed", 1),
        ("implicit mention", "seed", 3),
        ("wrong step", "root", 3),
        ("invented event", "root", 4),
        ("missed event", "stone", 4),
    }
    assert {"verdict": "missed", "question": "inputs", "value": "seed", "credit": 0} in tuples
    move = {"verdict": "invented", "question": "moves", "value": "step 1: seed from air to mud"}
    assert move | {"credit": 0.6667} in tuples
    shown = cli("explain", "predicted", "--gold", "gold", "--doc", "1").out
    assert "1. The seed sinks." in shown
    assert "MOVE soil ≠ MOVE mud" in shown


def test_the_breakdown_worked_by_hand(cli, workdir):
    write("gold", paragraph("air root root - -", "- - - ? ?", "hill hill hill hill dale"))
    write("predicted", paragraph("air mud mud mud mud", "- - - ? air", "hill hill hill hill hill"))
    rows = cli("explain", "predicted", "--gold", "gold", "--json").json["breakdown"]
    rates = {
        (row["by"], row["group"], row["measure"]): (system["cases"], system["rate"], system["ci"])
        for row in rows
        for system in row["systems"]
    }
    assert rates["event", "move", "recall"] == (2, 50, None)
    assert rates["event", "move", "recall with location"] == (2, 0, None)
    assert rates["event", "move", "precision"] == (2, 50, None)
    assert rates["event", "create", "recall with location"] == (1, 100, None)
    assert rates["step names the entity", "no", "recall"] == (1, 0, None)
    assert rates["text holds the location", "yes", "recall"] == (2, 50, None)
    assert rates["text holds the location", "no", "recall"] == (1, 0, None)
    assert rates["step position", "1st third", "recall"] == (1, 100, None)


def test_each_kind_of_presence_error(cli, workdir):
    recipe = {
        "id": "r",
        "sentences": ["Heat.", "Add pecans.", "Toast nuts.", "Stir.", "Wait."],
        "ingredients": ["pecan"],
    }
    write("gold", json.dumps(recipe | {"gold": [[0, 1, 1, 1, 0]], "combined": [[0, 0, 0, 1, 0]]}))
    write("predicted", json.dumps(recipe | {"gold": [[1, 0, 0, 0, 1]]}))
    kinds = ["too early", "missed use", "implicit mention", "missed in a mixture", "kept too long"]
    assert errors(cli)[0] == {(kind, "pecan", step) for step, kind in enumerate(kinds, 1)}


def test_the_worst_documents_come_first_and_the_kinds_add_up(cli):
    report = cli("explain", SAMPLE, "--gold", "sample", "--json").json
    scores = [document["f1"] for document in report["documents"]]
    assert scores == sorted(scores)
    assert sum(report["kinds"].values()) == sum(len(d["errors"]) for d in report["documents"]) > 0


def test_a_published_sentence_file_is_explained(cli, published):
    path = published("predictions: ET_BERT, 5 columns (dev)")
    assert len(cli("explain", path, "--split", "dev", "--json").json["documents"]) == 43


@pytest.mark.parametrize("width", [60, 100])
def test_the_grids_fit_the_terminal(cli, monkeypatch, width):
    monkeypatch.setenv("COLUMNS", str(width))
    lines = cli("explain", SAMPLE, "--gold", "sample").out.splitlines()
    assert width - 15 < max(len(line) for line in lines if "propara-eval:" not in line) <= width


def test_the_page_has_the_signature_the_notices_and_the_caveat(cli, workdir):
    first, *rows = SAMPLE.read_text().splitlines(keepends=True)
    write("part.tsv", "".join(row for row in rows if row.split()[0] != first.split()[0]))
    result = cli("explain", "part.tsv", "--gold", "sample", "--allow-missing", "--format", "html")
    notices = result.err.splitlines()
    assert len(notices) == 2
    assert "model-labelled" in notices[-1]
    assert all(notice in html.unescape(result.out) for notice in notices)
    assert "gold:82942fda538d|allow-missing" in result.out
    assert len(explored_in(result.out)[0]["documents"]) == 6


def test_a_published_system_has_its_caveat_and_no_notice_about_its_file(real_data, cli):
    caveat = "NCET (reimplemented): a third party's code, not the authors'."
    arguments = ["explain", "NCET (reimplemented)", "--doc", 37]
    assert caveat in cli(*arguments).out
    assert cli(*arguments, "--json").json["caveats"] == [caveat]
    assert cli("explain", "ET_BERT", "--doc", 37).err.splitlines() == [
        "The file has no document score: its aliases are merged for this view.",
        "The system predicts no locations, so wrong ones are not counted as errors.",
    ]


def test_an_event_that_only_starts_in_the_wrong_place_says_so(cli, workdir):
    write("gold", paragraph("air soil soil - -", "- - - ? ?", "hill hill hill hill -"))
    write("predicted", paragraph("mud soil soil - -", "- - - ? ?", "dale dale dale dale -"))
    shown = cli("explain", "predicted", "--gold", "gold", "--doc", "1").out
    assert "MOVE soil ≠ MOVE soil (from mud, not air)" in shown
    assert "DESTROY ≠ DESTROY (from dale, not hill)" in shown


@pytest.mark.parametrize(
    "arguments",
    [["--split", "dev"], ["--gold", "recipe-locations"]],
    ids=["propara", "recipe-locations"],
)
def test_every_error_points_at_a_shaded_cell_that_differs_from_the_gold(real_data, cli, arguments):
    (page,) = explored_in(cli("explain", "MeeT", *arguments, "--format", "html").out)
    kinds = set()
    for gold, predicted in zip(page["documents"], page["systems"][0]["documents"], strict=True):
        for kind, entity, step, track, row, *texts in predicted["mistakes"]:
            ((wanted, _),) = gold["cells"][track][row]
            ((given, is_shaded),) = predicted["cells"][track][row]
            assert gold["entities"][track] == entity
            assert gold["steps"][row].startswith(f"{step}. ")
            assert is_shaded
            assert wanted != given
            assert texts == [wanted, given]
            kinds.add(kind)
    assert kinds == set(page["kinds"])


def test_a_document_is_found_by_its_id_or_by_the_form_that_readers_see(cli, workdir):
    id, readable = "a&#x27;s?b=1&copy=2", "a's?b=1&copy=2"
    step = {"id": f"{id}||1", "answers": ["size of cat was small before and big afterwards"]}
    arguments = ["explain", write("gold.jsonl", json.dumps(step)), "--gold", "gold.jsonl", "--doc"]
    for doc in (id, readable):
        assert cli(*arguments, doc).out.startswith(f"{readable}: BLEU F1 100.0.")
        assert cli(*arguments, doc, "--json").json["documents"][0]["id"] == id


def explain_boxes(cli, *settings):
    """The report on fresh scenarios, for a system that is always one step late."""
    cli("data", "generate", "boxes", "--out", "fresh", "--seed", 0, *settings)
    gold = load_gold("fresh")
    late = {grid.document.id: [t[:1] + t[:-1] for t in grid.tracks] for grid in gold.grids}
    write_predictions(late, "late.jsonl", gold)
    return cli("explain", "late.jsonl", "--gold", "fresh", "--json").json


def test_boxes_are_ranked_by_their_accuracy_and_keep_their_f1(cli, workdir):
    report = explain_boxes(cli, "--documents", 8)
    scores = {document["id"]: document["score"] for document in report["documents"]}
    own = document_scores("late.jsonl", "fresh")[report["ranked_by"]]
    assert report["ranked_by"] == "boxes.changed_accuracy"
    assert scores == pytest.approx(dict(own), abs=1e-4)
    assert list(scores.values()) == sorted(scores.values())
    f1s = [document["f1"] for document in report["documents"]]
    assert f1s != sorted(f1s)


def test_a_scenario_in_which_no_box_changes_has_no_score_and_comes_last():
    def scored(value):
        return Explanation(Document("1", (), ()), Headline("accuracy", value), 0, [], [], [])

    ranked = worst_first(map(scored, [None, 100, 0]))
    assert list(map(score_text, ranked)) == ["0.0", "100.0", "–"]


@pytest.mark.parametrize(
    ("operations", "last"), [(70, ["61 to 66", "67 to 70"]), (13, ["11 to 12", "13"])]
)
def test_the_last_range_of_operations_ends_with_the_scenarios(cli, workdir, operations, last):
    rows = explain_boxes(cli, "--documents", 2, "--operations", operations)["breakdown"]
    groups = [row["group"] for row in rows if row["by"] == "operations on any box"]
    assert groups[-2:] == last
