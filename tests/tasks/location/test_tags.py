"""Tags decide the events; spans only say where."""

import json
import random
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from helpers import FAULTS, code_block, write
from hypothesis import given
from hypothesis import strategies as st

from propara_eval import InputError, load_gold, score, states_of, track_from_states, track_from_tags
from propara_eval.tasks.location.grids import is_consistent
from propara_eval.tasks.location.tags import TAG_NAMES, tags_of

GOLD = FAULTS / "snow-gold.jsonl"
COLUMNS = ["para_id", "step", "participant", "action", "before", "after"]
LETTERS = dict(zip(range(6), ["O_C", "C", "E", "M", "D", "O_D"], strict=True))
SPANS = st.sampled_from([None, "?", "-", "", "null", "pond", "sea", " sky "])


@given(st.lists(st.tuples(st.sampled_from(list(TAG_NAMES)), SPANS), min_size=1, max_size=9), SPANS)
def test_any_tags_and_spans_give_a_valid_track_with_none_but_their_own_events(steps, start):
    tags, spans = zip(*steps, strict=True)
    track = track_from_tags(map(str.lower, tags), [start, *spans])
    assert all(map(is_consistent, track))
    assert all(first.after == second.before for first, second in pairwise(track))
    events = [getattr(TAG_NAMES[tag], "name", "") for tag in tags]
    events = [event if event in ("CREATE", "MOVE", "DESTROY") else "NONE" for event in events]
    assert all(row.action in (event, "NONE") for row, event in zip(track, events, strict=True))
    assert track.dropped == sum(r.action != e for r, e in zip(track, events, strict=True))
    assert track_from_tags([row.action for row in track], states_of(track)) == track


@pytest.mark.parametrize(
    ("tags", "spans", "states", "dropped"),
    [
        ("E E M", "? ? a b", "a a a b", 0),
        ("M D D", "? a - -", "? a - -", 1),
        ("C E E", "? - a b", "- a a a", 0),
        ("E M", "Pond ? pond.", "pond pond pond", 0),
        ("E M E", "unknown a N/A b", "a a b b", 0),
        ("C C", "? a b", "- a a", 1),
        ("E D E E", "? a - a a", "a a a a a", 1),
        ("O_C E E", "- - a a", "a a a a", 0),
        ("NONE NONE", "- - -", "- - -", 0),
        ("NONE NONE", "? ? ?", "? ? ?", 0),
        ("D O_D C D", "a ? ? b ?", "a - - b -", 0),
    ],
)
def test_what_is_kept(tags, spans, states, dropped):
    track = track_from_tags(tags.split(), spans.split())
    assert (" ".join(states_of(track)), track.dropped) == (states, dropped)


@pytest.mark.parametrize("split", ["train", "dev"])
def test_the_golds_own_tags_give_it_back(split, real_data):
    tracks = [track for grid in load_gold("propara", split).grids for track in grid.tracks]
    tracks = [track for track in tracks if "nil" not in states_of(track)]  # We take it for empty.
    assert [track_from_tags(tags_of(track), states_of(track)) for track in tracks] == tracks


def half_blanked(gold):
    """Action rows with every event right, and `?` on half of the other rows."""
    chance, rows = random.Random(0), []
    for grid in gold.grids:
        for name, track in zip(grid.document.entities, grid.tracks, strict=True):
            for step, (row, tag) in enumerate(zip(track, tags_of(track), strict=True), 1):
                is_blanked = row.action == "NONE" and chance.random() < 0.5
                locations = ("?", "?") if is_blanked else row[1:]
                rows.append([grid.document.id, step, name, row.action, *locations, tag])
    return pd.DataFrame(rows, columns=[*COLUMNS, "state"])


@pytest.mark.parametrize("tag_set", ["actions", "states", "letters"])
def test_gold_tags_with_half_of_the_other_locations_blanked(tag_set, real_data, cli, workdir):
    frame = half_blanked(load_gold("propara", "dev"))
    states = frame.pop("state")
    if tag_set == "states":
        frame["action"] = [list(TAG_NAMES)[tag + 1].lower() for tag in states]
    elif tag_set == "letters":
        frame["action"] = states.map(LETTERS)
    frame.replace("?", None).to_csv("model.csv", index=False)
    repaired = cli("convert", "model.csv", "--repair", "--out", "valid.tsv")
    assert "0 events left out" in repaired.err
    assert score("valid.tsv", "propara", "dev")["document.f1"] == 100

    def one_participant(rows):
        locations = [rows.before.iloc[0], *rows.after]
        return pd.Series({"tags": list(rows.action), "locations": locations})

    lines = frame.groupby(["para_id", "participant"]).apply(one_participant).reset_index()
    lines.to_json("model.jsonl", orient="records", lines=True)
    assert score("model.jsonl", "propara", "dev")["document.f1"] >= 99


def test_the_known_files(cli, workdir):
    assert score(FAULTS / "tags.jsonl", GOLD)["document.f1"] == 100
    assert "`convert --repair`" in cli("score", FAULTS / "tags-with-gaps.tsv", "--gold", GOLD).err
    cli("convert", FAULTS / "tags-with-gaps.tsv", "--repair", "--out", "valid.tsv")
    assert score("valid.tsv", GOLD)["document.f1"] == 100


def records(**changes):
    lines = (FAULTS / "tags.jsonl").read_text().splitlines()
    first, second = map(json.loads, lines)
    return [first, second | changes]


def test_dropped_events_are_counted_in_a_file_and_in_memory(tmp_path):
    changed = records(tags=["C", "C", "M", "C"], locations=[float("nan"), None, "hill", "lake", ""])
    tracks = {"1": [track_from_tags(np.array(r["tags"]), r["locations"]) for r in changed]}
    for predictions in (write(tmp_path / "file", json.dumps(changed, indent=2)), tracks):
        assert "left out 2 events" in score(predictions, GOLD).notices[0]


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"locations": ["?", "hill", "lake", "?"]}, "the location before step 1 too"),
        ({"tags": ["none", "born", "move", "none"]}, "'born' is not a tag"),
        ({"tags": [0, 1, 3, 2]}, "'0' is not a tag"),
        ({"locations": [[0, 1]] * 5}, "[0, 1] is not a location"),
        ({"tags": ["none"] * 3, "locations": ["?"] * 4}, "lacks step 4"),
        ({"pred_locations": [None, *"abcd"]}, "and also 'pred_locations'"),
        ({"refined_tags": ["E"] * 4}, "and also 'refined_tags'"),
        ({"predicted": ["E"] * 4}, "there is 'tags', and also 'predicted'"),
    ],
)
def test_bad_lines(changes, said, tmp_path):
    with pytest.raises(InputError) as refusal:
        score(write(tmp_path / "file", json.dumps(records(**changes))), GOLD)
    assert (len(refusal.value.problems), said in str(refusal.value)) == (1, True)


STATES = [[None, None, "-", "-", "-"], ["-", "-", None, "lake", "lake"]]
APART = [["hill", "hill", "-", "-", "-"], [None, None, "hill", "lake", "lake"]]
RECORD = {"para_id": "1", "participants": ["snow", "water"]}


@pytest.mark.parametrize(
    "make",
    [
        lambda: FAULTS / "null-beside-dash.jsonl",
        lambda: write("file", pd.DataFrame([RECORD | {"states": APART}]).to_json(orient="records")),
        lambda: write("file", json.dumps([RECORD | {"states": STATES}], indent=2)),
        lambda: {"1": STATES},
        lambda: {"1": APART},
        lambda: {"1": [track_from_states(states) for states in STATES]},
    ],
)
def test_null_beside_a_dash_is_refused(make, workdir):
    with pytest.raises(InputError, match=r"(?s)None\)? (stands )?beside -.*Write \? where"):
        score(make(), GOLD)


def test_nan_is_no_state(workdir):
    with pytest.raises(InputError, match="NaN is not a location"):
        score(write("file", json.dumps(RECORD | {"states": APART}).replace("null", "NaN")), GOLD)


def test_null_alone_is_absent_and_the_word_beside_a_dash_gets_a_notice(cli, workdir):
    alone = [[None if state == "-" else state for state in states] for states in APART]
    assert score({"1": alone}, GOLD)["document.f1"] == 100
    write("file", cli("convert", GOLD).out.replace("NONE\t-\t-", "NONE\tnull\tnull"))
    assert "file:3: it has null beside -" in score("file", GOLD).notices[0]


def test_the_trainer_recipe_for_locations():
    recipe, gold = {}, load_gold("sample", "dev")
    exec(code_block("python", "def metrics_on(gold, spans_of)"), recipe)
    tracks = {(g.document.id, n): t for g in gold.grids for n, t in enumerate(g.tracks)}
    labels = [recipe["TAGS"].index(row.action) for track in tracks.values() for row in track]
    compute_metrics = recipe["metrics_on"](gold, lambda d, n: states_of(tracks[d.id, n]))
    output = type("Output", (), {"predictions": np.eye(4)[labels]})
    assert compute_metrics(output) == {"f1": 100}
