"""What must hold for any mix of the generator's settings, the authors' layouts and subsamples."""

import csv
import re
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path
from random import Random

import pytest
from helpers import cells_of
from propara_eval.predictors.baselines import LastMention
from support.boxes import (
    authors_lines,
    by_last_mention,
    depth_of,
    interpret,
    parse,
    random_settings,
    subsample,
    write_lines,
)

from propara_eval import load_gold, score, write_predictions
from propara_eval.runs.overlap import count_overlap
from propara_eval.tasks.boxes.generator import Settings
from propara_eval.tasks.boxes.mentions import depths
from propara_eval.tasks.boxes.operations import states_in
from propara_eval.tasks.boxes.wordings import NOUN_LISTS

pytestmark = pytest.mark.usefixtures("home", "workdir")


@pytest.mark.parametrize("seed", range(60))
def test_the_sentences_lead_to_the_gold_its_depths_and_the_last_mentions(seed):
    settings = random_settings(Random(seed))
    settings = replace(settings, boxes=30) if seed % 10 == 0 else settings
    for grid in settings.generate("dev").grids:
        document, sentences = grid.document, grid.document.sentences
        states = list(interpret(sentences))
        assert [list(map(set, state)) for state in zip(*grid.tracks, strict=True)] == states
        assert (len(states), len(states[0])) == (settings.operations + 1, settings.boxes)
        assert all(len(box) <= 3 for state in states for box in state)
        assert sum(map(len, states[0])) == len(set().union(*states[0]))
        assert states_in(document, "") == grid.states
        assert depths(document, grid.states) == [
            tuple(depth_of(sentences, states, step, box) for box in range(settings.boxes))
            for step in range(document.steps)
        ]
        assert list(LastMention().predict([document])) == [by_last_mention(sentences)]


def operations_of(**settings):
    documents = Settings(**settings).generate("dev").documents
    return [list(map(parse, document.sentences[1:])) for document in documents]


@pytest.mark.parametrize("rate", [0, 0.25, 0.9])
def test_operations_name_nothing_at_the_chosen_rate(rate):
    operations = [each for own in operations_of(unnamed=rate) for each in own]
    unnamed = Counter(verb for verb, objects, _ in operations if not objects)
    assert unnamed.total() / len(operations) == pytest.approx(rate, abs=0.03)
    assert unnamed.keys() == ({"Swap", "Move"} if rate else set())


@pytest.mark.parametrize("rate", [0, 0.5, 1])
def test_removed_objects_are_put_back_at_the_chosen_rate(rate):
    are_back = []
    for operations in operations_of(put_back=rate, documents=200):
        outside = set()
        for verb, objects, _ in operations:
            if verb == "Put" and outside:
                are_back.append(objects <= outside)
            outside = outside | objects if verb == "Remove" else outside - objects
    assert sum(are_back) / len(are_back) == pytest.approx(rate, abs=0.06)


def test_the_second_nouns_and_wording_share_no_content_word_with_the_first():
    def words(number):
        settings = Settings(nouns=number, wording=number, unnamed=0.5)
        return set(
            re.findall(
                "[a-z]+", str([d.sentences for d in settings.generate("dev").documents]).lower()
            )
        )

    assert words(1) & words(2) == {"the", "and", "from"}
    assert len({*NOUN_LISTS[0], *NOUN_LISTS[1]}) == 200


def test_other_settings_give_other_ids():
    every = {random_settings(Random(seed)) for seed in range(200)}
    every = {replace(settings, seed=0, documents=1) for settings in every}
    assert len({settings.generate("dev").documents[0].id for settings in every}) == len(every)


def test_long_scenarios_with_the_same_swaps_are_not_taken_for_copies():
    settings = Settings(documents=10, operations=80, boxes=3, unnamed=0.9)
    train, dev = settings.generate("train"), settings.generate("dev")
    assert (count_overlap(dev, [train]), count_overlap(dev, [train, dev])) == (0, 10)


def test_no_shortcut_works_on_the_deep_set(cli):
    gold = load_gold("boxes-deep", "dev")
    rules = ("--predictor", "all-empty", "last-mention")
    runs = cli("run", *rules, "--gold", "boxes-deep", "--split", "dev", "--json").json
    floors = [run["boxes"]["changed_accuracy"] for run in runs]
    never_back = {d.id: by_last_mention(d.sentences, removal_is_final=True) for d in gold.documents}
    assert max(*floors, score(never_back, gold)["boxes.changed_accuracy"]) <= 40

    page = cli("leaderboard", "--format", "md", "--out", "-").out
    table = cells_of(page.partition("### boxes-deep dev")[2].partition("\n#")[0])
    shown = {row["system"]: row["Changed"] for row in table}
    assert [shown["every box empty"], shown["the last mention"]] == [f"{f:.1f}" for f in floors]

    stayed = [
        name in mentioned[-1]
        for grid in gold.grids
        for track, mentioned in zip(
            grid.tracks, by_last_mention(grid.document.sentences), strict=True
        )
        for name in track[-1]
    ]
    assert sum(stayed) <= len(stayed) / 3

    folders = [run["folder"] for run in runs]
    groups = cli("compare", *folders, "--by", "depth", "--json").json["breakdown"]
    answers = [group["systems"][0]["cases"] for group in groups]
    assert min(answers[:6]) >= 300
    assert answers[0] < sum(answers) / 2
    for index, run in enumerate(runs):
        rates = {group["group"]: group["systems"][index]["rate"] for group in groups}
        assert rates == {k: v for k, v in run["boxes"]["by_depth"].items() if v is not None}


def test_a_table_gives_depth_on_the_data_that_has_it(cli):
    cli("run", "--predictor", "last-mention", "--gold", "boxes", "boxes-deep", "--limit", 6)
    table = cli("table", "results", "--metrics", "by_depth.2", "--format", "csv")
    assert "boxes.by_depth.2 on boxes-deep" in table.out
    alone = cli("table", "results", "--gold", "boxes-deep", "--metrics", "by_depth.2", "--ci")
    assert "no intervals" in alone.out


def test_depth_is_printed_and_plotted(cli):
    cli("data", "generate", "boxes-deep", "--out", "deep", "--seed", 1, "--documents", 6)
    cli("run", "--predictor", "all-empty", "last-mention", "--gold", "deep", "--out", "runs")
    folders = [path.parent for path in Path("runs").glob("*/run.json")]
    assert re.search(r"Depth +accuracy\n-+\n0 ", cli("score", folders[0]).out)
    cli("compare", *folders, "--by", "depth", "--out", "figure.svg")
    assert all(word in Path("figure.svg").read_text() for word in ("depth", "last-mention"))


def noisy_rows(lines, random, zero_shot):
    """Each has a target, a prediction and an input. Each line is told whether that is right."""
    opening, statement = random.choice([("", " "), ("Finish it. Description: ", " Statement: ")])
    for line in lines:
        target = line["masked_content"].removeprefix("<extra_id_0> ")
        prediction = random.choice([target, target, f"{target}.", target.upper(), "the moon", ""])
        line["is_right"] = prediction == target or (zero_shot and prediction == f"{target}.")
        story, _, last = line["sentence_masked"].replace("<extra_id_0> ", "").rpartition(". ")
        yield target, prediction, f"{opening}{story}.{statement}{last}"


def save_somehow(rows, random):
    columns = ("target", "prediction", "input")
    if random.random() < 0.25:
        return write_lines("output.jsonl", (dict(zip(columns, row, strict=True)) for row in rows))
    rows = [columns, *rows] if random.random() < 0.5 else rows
    if random.random() < 0.5:
        rows = [(index or "", *row) for index, row in enumerate(rows)]
    with Path("output.tsv").open("w", newline="") as file:
        csv.writer(file, delimiter=random.choice("\t,;")).writerows(rows)
    return "output.tsv"


def shares_by_line(lines):
    verdicts, states = defaultdict(list), defaultdict(list)
    for line in lines:
        sentences = line["sentence"].split(". ")[:-1]
        box = int(re.search(r"\d+", line["sentence"].split(". ")[-1])[0])
        depth = depth_of(sentences, list(interpret(sentences)), line["step"], box)
        share = "changed_accuracy" if line["is_changed"] else "unchanged_accuracy"
        for name in (share, "accuracy", f"by_operations.{line['numops']}", f"by_depth.{depth}"):
            verdicts[name].append(line["is_right"])
        states[line["sample_id"], line["step"]].append(line["is_right"])
    verdicts["state_accuracy"] = list(map(all, states.values()))
    if sum(name.startswith("by_depth") for name in verdicts) == 1:
        del verdicts["by_depth.0"]
    return {f"boxes.{name}": 100 * sum(each) / len(each) for name, each in verdicts.items()}


@pytest.mark.parametrize("seed", range(24))
def test_any_layout_and_any_copy_gets_the_share_of_its_right_lines(seed, cli):
    random = Random(seed)
    zero_shot, generated = random.random() < 0.5, random_settings(random).generate("dev")
    lines = list(authors_lines(generated, zero_shot))
    lines = subsample(lines, random) if seed % 3 else lines
    theirs = write_lines("theirs.jsonl", lines)
    output = save_somehow(list(noisy_rows(lines, random, zero_shot)), random)
    expected = shares_by_line(lines)

    assert cli("data", "add", "kim", theirs).code == 0
    assert cli("data", "export", "kim", "--out", "copy").code == 0
    assert cli("convert", output, "--gold", "copy", "--out", "ours.jsonl").code == 0
    for predictions, gold in [(output, theirs), (output, "kim"), ("ours.jsonl", "copy")]:
        scores = {k: v for k, v in score(predictions, gold).items() if v is not None}
        assert scores == pytest.approx(expected)

    report = cli("explain", output, "--gold", theirs, "--json").json
    assert sum(report["kinds"].values()) == sum(not line["is_right"] for line in lines)
    for by in ("depth", "operations", "operations on any box"):
        groups = [group for group in report["breakdown"] if group["by"] == by]
        assert sum(group["systems"][0]["cases"] for group in groups) == len(lines)


def test_a_subsample_is_told_from_its_whole_and_takes_every_command(cli):
    lines = list(authors_lines(Settings(documents=12, unnamed=0.5).generate("dev")))
    # With every last step, the two have the same text.
    some = [line for line in lines if line["step"] in (3, 12)]
    whole, part = (
        load_gold(write_lines("all.jsonl", lines)),
        load_gold(write_lines("some.jsonl", some)),
    )
    assert whole.label_hash != part.label_hash
    assert "only 24 of its steps are scored" in part.notices[0]

    # What a system says at the other steps changes nothing.
    write_predictions(whole.grids, "right.jsonl", whole)
    assert score("right.jsonl", part, ci=True)["boxes.state_accuracy"] == 100
    assert score(part.grids[1:], part, allow_missing=True).signature.endswith("allow-missing:14")
    assert "(not scored)" in cli("explain", "right.jsonl", "--gold", "some.jsonl", "--doc", 0).out

    rules = ("--predictor", "all-empty", "last-mention", "no-change")
    runs = cli("run", *rules, "--gold", "some.jsonl", "--json").json
    empty = sum(line["masked_content"].endswith("is empty") for line in some)
    assert runs[0]["boxes"]["accuracy"] == pytest.approx(100 * empty / len(some), abs=1e-3)
    assert runs[2]["boxes"]["unchanged_accuracy"] == 100
    (pair,) = cli("compare", "right.jsonl", runs[0]["folder"], "--json").json["pairs"]
    assert pair["difference"] == pytest.approx(100 - runs[0]["boxes"]["changed_accuracy"], abs=1e-3)
    assert cli("leaderboard", "--format", "html", "--out", "page.html").code == 0
    assert "null at step 1" in cli("score", runs[0]["folder"], "--gold", "all.jsonl").err
