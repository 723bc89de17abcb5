"""The boxes task: its generator, the authors' files, and every command on it."""

import csv
import hashlib
import io
import json
import re
from pathlib import Path
from random import Random

import pytest
from helpers import FAULTS, write
from support.boxes import authors_lines, phrase, write_lines

from propara_eval import InputError, load_gold, score, write_predictions
from propara_eval.boards.scores import heading_of
from propara_eval.tasks.boxes.generator import Settings

pytestmark = pytest.mark.usefixtures("home", "workdir")


@pytest.mark.parametrize(
    ("name", "digest"), [("boxes", "57a6b038862d"), ("boxes-deep", "3592e52e2c7d")]
)
def test_a_seed_gives_the_same_bytes_everywhere(cli, name, digest):
    assert cli("data", "generate", name, "--seed", "0", "--out", "fresh").code == 0
    assert hashlib.sha256(Path("fresh/test.jsonl").read_bytes()).hexdigest()[:12] == digest
    assert load_gold("fresh").data_hash == load_gold(name).data_hash


def test_with_no_seed_a_new_one_is_drawn_printed_and_recorded(cli):
    seeds = []
    for folder in ("a", "b"):
        said = cli("data", "generate", "boxes", "--out", folder, "--documents", 2).err
        seeds += re.findall(r"Drew --seed (\d+)", said)
        gold = load_gold(folder)
        assert f"-seed{seeds[-1]}-" in score(gold.grids, gold).signature
    assert seeds[0] != seeds[1]
    again = cli("data", "generate", "boxes", "--out", "b", "--documents", 2, "--seed", seeds[1])
    assert (again.code, "Drew" in again.err) == (0, False)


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


@pytest.fixture
def lines():
    found = list(authors_lines(Settings(seed=5, documents=8).generate("test")))
    write_lines("test-t5.jsonl", found)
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
        (lambda rows: rows[:9] + rows[10:], "it lacks 1 row. The first is for scenario 0"),
        (lambda rows: [*rows, [0, "a", "a", "Box 9 ."]], "tsv:730: its input is not in the gold"),
        (lambda rows: [["", "target", "output"], *rows[1:]], "the columns target, prediction"),
        (lambda rows: [*rows, ["Done"]], "it has no input"),
        (lambda rows: [*rows, rows[-1]], "its input repeats an earlier row"),
        (lambda rows: [rows[0], [0, "the moon", *rows[1][2:]], *rows[2:]], "its target is 'the m"),
    ],
)
def test_rows_that_are_not_the_golds_are_refused(lines, spoil, message):
    with pytest.raises(InputError, match=message):
        score(save(spoil(noisy_rows(lines))), "test-t5.jsonl")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda lines: lines[:20] + lines[21:], "in scenario 0, Box 6 has no line after 2 op"),
        (lambda lines: lines[7:13], "Box 6 has no line"),
        (
            lambda lines: [
                x | {"sentence": x["sentence"].replace(". ", ". Shake. ", 1)} for x in lines[:7]
            ],
            "'Shake.' in 0 cannot be carried out",
        ),
        (lambda lines: [lines[7] | {"masked_content": "the moon"}, *lines[8:]], "not the moon"),
        (lambda lines: [lines[7] | {"numops": 2}, *lines[8:]], "its numops is wrong"),
        (lambda lines: [*lines, lines[0]], "repeats or contradicts"),
        (lambda lines: [lines[0] | {"numops": 2}, *lines[1:]], "its numops is wrong"),
    ],
)
def test_damaged_gold_of_the_authors_is_refused(lines, spoil, message):
    write_lines("damaged.jsonl", spoil(lines))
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


def test_capitals_and_full_stops_cost_nothing_on_our_own_data():
    gold = load_gold("boxes", "dev").first(3)
    for spell in (lambda c: [name.upper() for name in c], lambda c: f"{phrase(c).title()}."):
        answers = {g.document.id: [list(map(spell, t)) for t in g.tracks] for g in gold.grids}
        assert score(answers, gold)["boxes.accuracy"] == 100


@pytest.mark.parametrize("path", sorted(FAULTS.glob("boxes/*/[!g]*")), ids=lambda path: path.name)
def test_the_papers_layouts_get_the_official_scripts_figures(path):
    scores = score(path, path.with_name("gold.jsonl"))
    expected = [80, 92.86 if path.parent.name == "subsample" else 95.24]
    figures = [scores["boxes.changed_accuracy"], scores["boxes.accuracy"]]
    assert figures == pytest.approx(expected, abs=0.005)
    assert not [notice for notice in scores.notices if "spelling" in notice]


def test_scenarios_with_one_id_are_shared_only_if_their_text_is(lines):
    other = authors_lines(Settings(seed=6, documents=8).generate("test"))
    write_lines("other.jsonl", other)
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
        (lambda r: r | {"contents": [[None] * 13] * 7}, "null at step 1, which is scored"),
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
