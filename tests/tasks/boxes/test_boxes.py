"""The boxes task: its generator, the authors' files, and every command on it."""

import csv
import hashlib
import io
import json
import re
from pathlib import Path
from random import Random

import pytest
from helpers import write
from support.boxes import interpret

from propara_eval import InputError, load_gold, score, write_predictions
from propara_eval.boards.scores import heading_of
from propara_eval.tasks.boxes.generator import NOUNS, Settings

pytestmark = pytest.mark.usefixtures("home", "workdir")


@pytest.mark.parametrize("move_contents", [False, True])
@pytest.mark.parametrize(("operations", "boxes"), [(1, 2), (12, 7), (60, 3), (25, 30)])
def test_the_sentences_lead_to_the_gold(operations, boxes, move_contents):
    said = ""
    for seed in range(12):
        for grid in (
            Settings(
                seed=seed,
                documents=4,
                operations=operations,
                boxes=boxes,
                move_contents=move_contents,
            )
            .generate("test")
            .grids
        ):
            states = [list(map(set, state)) for state in zip(*grid.tracks, strict=True)]
            assert list(interpret(grid.document.sentences)) == states
            assert (len(states), len(states[0])) == (operations + 1, boxes)
            assert all(len(box) <= 3 for state in states for box in state)
            assert sum(map(len, states[0])) == len(set().union(*states[0]))
            said += " ".join(grid.document.sentences)
    assert ("Move the contents of" in said) == move_contents


def test_a_seed_gives_the_same_bytes_everywhere(cli):
    assert len(set(NOUNS)) == 100
    assert cli("data", "generate", "boxes", "--seed", "0", "--out", "fresh").code == 0
    assert hashlib.sha256(Path("fresh/test.jsonl").read_bytes()).hexdigest()[:12] == "57a6b038862d"
    assert load_gold("fresh").data_hash == load_gold("boxes").data_hash


def test_seeds_and_splits_share_no_scenario():
    golds = [Settings(seed=seed).generate(split) for seed in (0, 1) for split in ("train", "test")]
    assert len({d.sentences[0] for gold in golds for d in gold.documents}) == 400


def test_scenarios_are_as_hard_as_the_authors():
    """Their generator gave these shares on 500 scenarios: changed lines, and numops 0 to 4."""
    lines = list(authors_lines(Settings(documents=500).generate("test")))
    changed = sum(line["is_changed"] for line in lines) / len(lines)
    numops = [sum(line["numops"] == n for line in lines) / len(lines) for n in range(5)]
    assert [changed, *numops] == pytest.approx([0.581, 0.392, 0.295, 0.182, 0.089, 0.03], abs=0.015)


def test_every_copy_says_how_it_was_generated(cli):
    options = ("--seed", 3, "--documents", 4, "--operations", 2, "--boxes", 3, "--move-contents")
    cli("data", "generate", "boxes", "--out", "fresh", *options)
    cli("data", "add", "mine", "fresh")
    Path("alone.jsonl").write_text(Path("fresh/test.jsonl").read_text())
    for gold in ("fresh", "mine", "alone.jsonl"):
        scores = cli("run", "--predictor", "no-change", "--gold", gold, "--json").json
        assert "|labels:generated-v1-seed3-ops2-boxes3-contents|" in scores["signature"]
        assert "not Kim and Schuster's data" in scores["caveat"]


def test_predictions_for_another_seed_are_refused(cli):
    write_predictions(load_gold("boxes").grids, "mine.jsonl", "boxes")
    cli("data", "generate", "boxes", "--out", "other", "--seed", 1)
    assert "it is for boxes test" in cli("score", "mine.jsonl", "--gold", "other").err


def test_too_much_is_refused_before_it_is_made(cli):
    refused = cli("data", "generate", "boxes", "--seed", "0", "--out", "huge", "--documents", 10**6)
    assert "the limit is" in refused.err
    assert not Path("huge").exists()


def phrase(objects):
    return "contains " + " and ".join(f"the {name}" for name in objects) if objects else "is empty"


def authors_lines(gold):
    for number, grid in enumerate(gold.grids):
        for step in range(grid.document.steps):
            story = " ".join(grid.document.sentences[: step + 1])
            for box, track in zip(grid.document.entities, grid.tracks, strict=True):
                yield {
                    "sentence": f"{story} {box} {phrase(track[step])}.",
                    "sentence_masked": f"{story} {box} <extra_id_0> .",
                    "masked_content": f"<extra_id_0> {phrase(track[step])}",
                    "sample_id": number,
                    "numops": sum(track[i] != track[i + 1] for i in range(step)),
                    "is_changed": track[step] != track[0],
                }


@pytest.fixture
def lines():
    found = list(authors_lines(Settings(seed=5, documents=8).generate("test")))
    write("test-t5.jsonl", "".join(json.dumps(line) + "\n" for line in found))
    return found


def noisy_rows(lines):
    random = Random(0).random
    targets = [line["masked_content"].removeprefix("<extra_id_0> ") for line in lines]
    rows = [["", "target", "prediction", "input"]]
    for index, (line, target) in enumerate(zip(lines, targets, strict=True)):
        reordered = "contains " + ", ".join(target.removeprefix("contains ").split(" and ")[::-1])
        choices = [target, target if target == "is empty" else reordered, targets[index - 7]]
        prediction = [*choices, target.upper(), f"{target}.", ""][int(6 * random() ** 3)]
        rows.append(
            [index, target, prediction, line["sentence_masked"].replace("<extra_id_0> ", "")]
        )
    return rows


def save(rows, delimiter="\t"):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows(rows)
    return write("output.tsv", text.getvalue())


@pytest.mark.parametrize("delimiter", ["\t", ",", ";"])
def test_the_authors_files_get_the_official_scripts_figures(lines, delimiter):
    rows = noisy_rows(lines)
    if delimiter != "\t":
        rows = [["My run"], [], [cell.title() for cell in rows[0]], *rows[1:], []]
    scores = score(save(rows, delimiter), "test-t5.jsonl")
    # The script printed these for the file with tabs.
    assert scores["boxes.accuracy"] == pytest.approx(100 * 558 / 728)
    assert scores["boxes.state_accuracy"] == pytest.approx(100 * 19 / 104)
    by_operations = [scores[f"boxes.by_operations.{n}"] for n in range(6)]
    assert by_operations == pytest.approx([77.1626, 77.2093, 74.7899, 71.875, 84.375, 77.7778])
    assert "wrong only in their spelling" in scores.notices[0]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda rows: rows[:9] + rows[10:], "output.tsv:10: its input does not end like"),
        (lambda rows: [["", "target", "output"], *rows[1:]], "the columns target, prediction"),
        (lambda rows: rows[:-1], "it ends in scenario 7"),
        (lambda rows: [*rows, rows[-1]], "more rows than the gold"),
        (lambda rows: [rows[0], [0, "the moon", *rows[1][2:]], *rows[2:]], "its target is 'the m"),
    ],
)
def test_rows_that_are_not_the_golds_are_refused(lines, spoil, message):
    with pytest.raises(InputError, match=message):
        score(save(spoil(noisy_rows(lines))), "test-t5.jsonl")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda lines: lines[:20] + lines[21:], "scenario 0 has 12 lines for Box 6"),
        (lambda lines: [*lines, lines[0]], "repeats or contradicts"),
        (lambda lines: [lines[0] | {"numops": 2}, *lines[1:]], "its numops is wrong"),
    ],
)
def test_damaged_gold_of_the_authors_is_refused(lines, spoil, message):
    write("damaged.jsonl", "".join(json.dumps(line) + "\n" for line in spoil(lines)))
    with pytest.raises(InputError, match=message):
        load_gold("damaged.jsonl")


def test_the_authors_folder_is_added_and_their_predictions_are_converted(lines, cli):
    Path("theirs").mkdir()
    Path("test-t5.jsonl").rename("theirs/test-t5.jsonl")
    assert cli("data", "add", "kim", "theirs").code == 0
    path = save(noisy_rows(lines))
    assert "--gold test-t5.jsonl" in cli("score", path, "--gold", "sample").err
    assert cli("convert", path, "--gold", "kim", "--out", "mine.jsonl").code == 0
    assert dict(score("mine.jsonl", "kim")) == dict(score(path, "theirs"))
    assert "Box 0 contains" not in Path("mine.jsonl").read_text()


def test_tracks_may_be_phrases_and_named_in_any_order():
    gold = load_gold("boxes").first(3)
    named = {
        grid.document.id: dict(
            reversed([(box, map(phrase, track)) for box, track in zip_boxes(grid)])
        )
        for grid in gold.grids
    }
    assert score(named, gold)["boxes.state_accuracy"] == 100


@pytest.mark.parametrize("joint", [",", ", "])
def test_spelling_never_costs_points_in_silence(joint):
    gold = load_gold("boxes").first(3)
    joined = {
        g.document.id: [list(map(joint.join, track)) for track in g.tracks] for g in gold.grids
    }
    scores = score(joined, gold)
    assert scores["boxes.accuracy"] < 100
    assert "wrong only in their spelling" in scores.notices[0]


def test_scenarios_with_one_id_are_shared_only_if_their_text_is(lines):
    other = authors_lines(Settings(seed=6, documents=8).generate("test"))
    write("other.jsonl", "".join(json.dumps(line) + "\n" for line in other))
    with pytest.raises(InputError, match="share no document"):
        score(save(noisy_rows(lines)), "test-t5.jsonl", shared_with="other.jsonl")


def zip_boxes(grid):
    return zip(grid.document.entities, grid.tracks, strict=True)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda r: r | {"contents": [track[1:] for track in r["contents"]]}, "each of 13 steps"),
        (lambda r: r | {"contents": r["contents"][1:]}, "each of 7 boxes"),
        (lambda r: r | {"contents": [[3] * 13] * 7}, "3 is neither a phrase nor a list"),
        (lambda r: r | {"entities": list("ABCDEFG")}, "the entities are A, B"),
        (lambda r: r | {"sentences": ["Other text."]}, "the sentences are not the gold's"),
        (lambda r: r | {"id": "other"}, "the gold has no 'other'"),
        (lambda r: r | {"predicted": [[]]}, "unclear which to score"),
    ],
)
def test_a_faulty_line_is_named(spoil, message):
    write_predictions(load_gold("boxes").grids, "mine.jsonl", "boxes")
    first, *rest = Path("mine.jsonl").read_text().splitlines()
    write("mine.jsonl", "\n".join([json.dumps(spoil(json.loads(first))), *rest]))
    with pytest.raises(InputError, match=message):
        score("mine.jsonl", "boxes")


def test_a_missing_scenario_is_refused_or_taken_as_unchanged():
    gold = load_gold("boxes").first(2)
    with pytest.raises(InputError, match="it lacks the document"):
        score(gold.grids[:1], gold)
    scores = score(gold.grids[:1], gold, allow_missing=True)
    assert scores["boxes.unchanged_accuracy"] == 100 > scores["boxes.changed_accuracy"]
    assert scores.signature.endswith("allow-missing:91")


def test_no_change_repeats_a_description_in_other_words(cli):
    sentences = [
        "The red cup and the key are in Container A, there is nothing in Container B, the map is "
        "in Container C.",
        "Take the map out of Container C.",
    ]
    contents = [[["red cup", "key"]] * 2, [[], []], [["map"], []]]
    entities = [f"Container {letter}" for letter in "ABC"]
    record = {"id": 1, "sentences": sentences, "entities": entities, "contents": contents}
    write("gold.jsonl", json.dumps(record))
    scores = cli("run", "--predictor", "no-change", "--gold", "gold.jsonl", "--json").json["boxes"]
    assert (scores["unchanged_accuracy"], scores["changed_accuracy"]) == (100, 0)
    assert scores["by_operations"] == {"0": 100, "1": 0}


def test_every_command_works_on_it(cli):
    cli("data", "generate", "boxes", "--seed", "0", "--out", "small", "--documents", 12)
    cli("run", "--predictor", "no-change", "--gold", "small", "--out", "results/floor")
    gold = load_gold("small")
    late = {grid.document.id: [t[:1] + t[:-1] for t in grid.tracks] for grid in gold.grids}
    write_predictions(late, "late.jsonl", gold)
    assert "valid" in cli("validate", "late.jsonl", "--gold", "small").out
    scored = cli("score", "late.jsonl", "--gold", "small", "--ci")
    assert re.search(r"boxes that have changed +\d+\.\d\d \[", scored.out)
    assert "–" not in scored.out
    (pair,) = cli("compare", "late.jsonl", "results/floor", "--json").json["pairs"]
    assert (pair["metric"], pair["p"] < 0.01) == ("boxes.changed_accuracy", True)
    assert "Changed" in cli("table", "late.jsonl", "results/floor", "--format", "latex").out
    explained = cli("explain", "late.jsonl", "--gold", "small").out
    assert re.search(r"out of date +[1-9]", explained)
    assert re.search(r"missing object +0", explained)
    cli("compare", "late.jsonl", "results/floor", "--by", "operations", "--out", "figure.svg")
    assert all(word in Path("figure.svg").read_text() for word in ("operations", "no-change"))
    assert "no-change" in cli("leaderboard", "--out", "-").out
    assert cli("leaderboard", "--format", "html", "--out", "page.html").code == 0


def test_the_leaderboard_tells_folders_with_one_name_apart(cli):
    for seed, folder in enumerate(["x/data", "y/data"]):
        cli("data", "generate", "boxes", "--out", folder, "--seed", seed, "--documents", 3)
    cli("run", "--predictor", "no-change", "--gold", "x/data", "y/data")
    page = cli("leaderboard", "--out", "-").out
    assert all(f"# {folder} test" in page for folder in ["x/data", "y/data"])


def test_a_large_difference_on_few_documents_is_not_called_too_small(cli):
    cli("data", "generate", "boxes", "--seed", "0", "--out", "five", "--documents", 5)
    cli("run", "--predictor", "no-change", "--gold", "five", "--out", "floor")
    grids = load_gold("five").grids
    late = {grid.document.id: [t[:1] + t[:-1] for t in grid.tracks] for grid in grids}
    write_predictions(late, "late.jsonl", "five")
    assert "too few of these 5 documents to rule" in cli("compare", "late.jsonl", "floor").out


def test_its_headings_do_not_replace_those_of_a_papers_table():
    assert (heading_of("boxes.accuracy"), heading_of("accuracy")) == ("All", "Acc")
