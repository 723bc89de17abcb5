"""The tracker's places, its decoding and its companions."""

import doctest
import json
import os
import random
import shutil
from collections import Counter
from dataclasses import replace
from itertools import pairwise, product
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from propara_eval.predictors.finetuning import questions
from propara_eval.predictors.finetuning.loop import Loop
from propara_eval.predictors.finetuning.passages import Passage
from propara_eval.predictors.tracker import Tracker
from propara_eval.predictors.tracker.decoding import (
    Beliefs,
    Decoder,
    best_in_expectation,
    choose_tracks,
    likeliest_changes,
)
from propara_eval.predictors.tracker.places import AFTER, BEFORE, Places, commonest_locations
from support import tiny
from support.tiny import GOLD, GRID, HARD, STEPS

from propara_eval import (
    Document,
    InputError,
    LocationGrid,
    load_gold,
    load_tracker,
    states_of,
    track_from_states,
)
from propara_eval.api import tracking
from propara_eval.tasks.location.tags import Tag

pytestmark = pytest.mark.slow

models, corpora = tiny.models, tiny.corpora
NOT_CREATED, CREATE, EXIST, MOVE, DESTROY, WAS_DESTROYED = Tag


def test_places_are_phrases_and_are_taught_on_both_sides_of_an_event():
    places = Places.read(Passage.read(GRID.document, tiny.tokenizer()))
    pond, sky = places.find("pond"), places.find("sky")
    assert places.find("in the Ponds") == pond
    assert places.find("sea") is None
    assert "a pond" not in places.texts
    assert places.labels(GRID.tracks[1]) == [(0, AFTER, pond), (1, BEFORE, pond), (1, AFTER, sky)]
    assert places.labels(track_from_states(["?", "sea", "sea"])) == [(0, BEFORE, 0)]


def beliefs(tags, places):
    tags = [[[step.get(tag, 0.0) for tag in Tag] for step in track] for track in tags]
    return Beliefs(np.array(tags), np.array(places, dtype=float), ["?", "pond", "sky"])


def test_an_event_spread_over_steps_is_still_predicted():
    spread = [{DESTROY: 0.2}, {DESTROY: 0.25}, {DESTROY: 0.2}]
    said = beliefs([spread], [[[[0, 1, 0]] * 2] * 3])
    assert states_of(*Decoder().tracks(said)) == ("pond", "pond", "-", "-")
    assert states_of(*Decoder(destroy_threshold=0.7).tracks(said)) == ("pond",) * 4


def test_a_stay_is_placed_by_both_its_ends_and_a_move_goes_elsewhere():
    unsure, pond = [0.4, 0.3, 0.3], [0, 0.9, 0.1]
    said = beliefs([[{CREATE: 1}, {MOVE: 1}]], [[[unsure, unsure], [pond, [0, 0.6, 0.4]]]])
    assert states_of(*Decoder().tracks(said)) == ("-", "pond", "sky")
    assert states_of(*Decoder(doubt_stays=True).tracks(said)) == ("-", "?", "?")


@given(st.integers(0, 2**32 - 1), st.integers(1, 5))
def test_any_beliefs_decode_to_valid_tracks(seed, steps):
    draw = np.random.default_rng(seed).dirichlet
    said = Beliefs(draw([0.3] * 6, (3, steps)), draw([0.3] * 3, (3, steps, 2)), ["?", "a", "b"])
    document = Document("1", ("It melts.",) * steps, ("ice", "wax", "tin"))
    for track in Decoder().tracks(said) + choose_tracks(document, [said], Decoder(), 5, 0.01):
        assert track == track_from_states(states_of(track))


@given(st.integers(0, 2**32 - 1), st.integers(1, 4), st.floats(0, 0.6))
def test_no_track_gains_more_than_the_likeliest_changes(seed, steps, threshold):
    draw = np.random.default_rng(seed).dirichlet
    said = Beliefs(draw([0.3] * 6, (1, steps)), draw([0.3] * 3, (1, steps, 2)), ["?", "a", "b"])

    def gain(states):
        total = 0
        for step, (before, after) in enumerate(pairwise(states)):
            if before != after:
                event = said.tags[0, step, CREATE] + said.tags[0, step, MOVE]
                total += event * said.places[0, step, AFTER, said.texts.index(after)] - threshold
        return total

    every_track = [
        ("-",) * (1 + absent) + rest
        for absent in range(steps + 1)
        for rest in product(said.texts, repeat=steps - absent)
    ]
    (track,) = likeliest_changes(said, threshold)
    assert gain(states_of(track)) == pytest.approx(max(map(gain, every_track)))


def test_drawn_tracks_are_as_frequent_as_they_are_likely():
    tags = [{EXIST: 0.5, DESTROY: 0.5}, {EXIST: 0.1, DESTROY: 0.4, WAS_DESTROYED: 0.5}]
    said = beliefs([tags], [[[[0, 0.75, 0.25]] * 2] * 2])
    drawn = [states_of(track) for (track,) in said.draw(4000, random.Random(0))]
    assert Counter(states.count("-") for states in drawn) == pytest.approx(
        {2: 2000, 1: 1600, 0: 400}, abs=100
    )
    assert Counter(states[0] for states in drawn) == pytest.approx(
        {"pond": 3000, "sky": 1000}, abs=100
    )


def test_members_are_averaged_by_the_text_of_their_places():
    first = beliefs([[{EXIST: 1}]], [[[[0, 1, 0]] * 2]])
    second = beliefs([[{DESTROY: 1}]], [[[[0.5, 0.5]] * 2]])._replace(texts=["?", "sky"])
    mean = Beliefs.mean([first, second])
    assert mean.tags[0, 0].tolist() == [0, 0, 0.5, 0, 0.5, 0]
    assert dict(zip(mean.texts, mean.places[0, 0, BEFORE], strict=True)) == {
        "?": 0.25, "pond": 0.5, "sky": 0.25,
    }  # fmt: skip


def test_the_weight_of_an_answer_decides_an_unlikely_move():
    document = Document("1", ("It rises.",), ("vapor",))
    stays, moves = (track_from_states(["pond", place]) for place in ("pond", "sky"))
    grids = [[moves]] * 2 + [[stays]] * 3
    # Moving loses (0.8 - 0.7) / 4 at document level, and has 3.6 right answers for 3.
    assert best_in_expectation(document, [[moves, stays]], grids, 0.041) == [stays]
    assert best_in_expectation(document, [[stays, moves]], grids, 0.042) == [moves]


def test_a_conversion_draws_its_two_parts_to_one_step():
    document = Document("1", ("It melts.",) * 3, ("ice", "water"))
    ice = [track_from_states(["pan"] * step + ["-"] * (4 - step)) for step in (1, 3)]
    water = [track_from_states(["-"] * step + ["pan"] * (4 - step)) for step in (1, 3)]
    for late in (False, True):
        grids = [*zip(ice, water, strict=True), (ice[late], water[late])]
        options = [[ice[late]], [water[not late], water[late]]]
        assert best_in_expectation(document, options, grids, 0) == [ice[late], water[late]]


def test_companions_are_trained_apart_and_outvote_the_model(models, tmp_path):
    bert, untrained = models["bert"], {"learning_rate": 1e-9, "companion_rate": 0.005}
    team = Tracker(model=bert, companions=f"{bert}, {bert}", **HARD | untrained, epochs=50)
    folder = team.train(GOLD, None, tmp_path / "team")
    assert team.provenance()["model"] == f"{bert} + {bert} + {bert}"
    assert [own["updates"] for own in team.usage()["companions"]] == [50, 50]
    weights = {path.read_bytes() for path in folder.rglob("model.safetensors")}
    assert len(weights) == 3
    assert load_tracker(folder)(STEPS, ["water", "vapor"]) == GRID
    assert load_tracker(folder / "companion-2")(STEPS, ["water", "vapor"]) == GRID
    with pytest.raises(InputError, match="Changing companions needs new weights"):
        load_tracker(folder, settings={"companions": ""})
    shutil.rmtree(folder / "companion-1")
    with pytest.raises(InputError, match="companion-1"):
        load_tracker(folder)


def test_a_checkpoint_and_a_run_that_lack_newer_settings_still_open(models, corpora, cli, workdir):
    corpus, alone = corpora["location"], ["--set", "epochs=1", "draws=0"]
    alone.append("bfloat16=false")
    common = ["--predictor", "tracker", "--model", models["bert"], "--train", corpus, *alone]
    trained = cli("train", *common, "--out", "model")
    assert trained.code == 0
    assert "keeps no decoding setting. Set draws when you predict." in trained.err
    assert cli("run", *common, "--gold", corpus, "--checkpoint", "model", "--out", "a").code == 0
    for path, key in (("model/checkpoint.json", "recipe"), ("a/run.json", "settings")):
        stored = json.loads(Path(path).read_text())
        stored[key] = {n: v for n, v in stored[key].items() if n not in Tracker.implied}
        Path(path).write_text(json.dumps(stored))
    assert cli("run", "--from", "a", "--out", "b").code == 0
    repeated = json.loads(Path("b/run.json").read_text())
    assert repeated["sha256"] == stored["sha256"]
    assert (repeated["settings"]["companions"], repeated["settings"]["draws"]) == ("", 0)
    assert load_tracker("model")(STEPS, ["water"]).document.steps == 2


def test_one_network_is_the_default_and_a_recorded_ensemble_is_repeated(
    models, corpora, cli, home, workdir
):
    bert = models["bert"]
    run = ["run", "--predictor", "tracker", "--model", bert, "--gold", corpora["location"]]
    assert cli(*run, "--out", "one", "--set", "epochs=1", "draws=0").code == 0
    assert not list(home.rglob("companion-*"))
    assert cli(*run, "--out", "two", "--set", "epochs=1", "draws=0", f"companions={bert}").code == 0
    assert cli("run", "--from", "two", "--out", "again").code == 0
    two, again = (json.loads(Path(name, "run.json").read_text()) for name in ("two", "again"))
    assert again["provenance"]["model"] == " + ".join([os.path.relpath(bert)] * 2)
    assert again["sha256"] == two["sha256"]


def test_a_known_location_is_predicted_though_the_text_lacks_it(models, tmp_path):
    states = [("pond", "-", "-"), ("-", "pond", "Cloud nine")]
    grid = LocationGrid(GRID.document, tuple(map(track_from_states, states)))
    gold = replace(GOLD, grids=(grid,))
    settings = HARD | {"epochs": 40, "known_locations": 5}
    Tracker(model=models["bert"], **settings).train(gold, None, tmp_path)
    assert load_tracker(tmp_path)(STEPS, ["water", "vapor"]).tracks == grid.tracks


def test_the_spellings_of_a_location_add_to_its_rank():
    states = ["-", "sky", "Pond", "sky", "ponds", "Pond", "sky", "the pond"]
    assert commonest_locations([track_from_states(states)], 1) == ["Pond"]


def test_known_locations_are_spelt_as_in_train():
    tracks = [track_from_states(["-", "Pond", "?", "sky", "Pond", "ponds", "lake", "sky", "Pond"])]
    assert commonest_locations(tracks, 2) == ["Pond", "sky"]
    places = Places.read(Passage.read(GRID.document, tiny.tokenizer()), ["Pond", "lake"])
    assert places.texts[:3] == ["?", "Pond", "lake"]
    assert (places.find("pond"), "pond" in places.texts) == (1, False)
    assert 1 in places.location_of_span


def test_the_example_of_load_tracker_runs_without_progress_bars(models, workdir, capfd):
    Tracker(model=models["bert"], epochs=1).train(GOLD, None, Path("runs/tracker"))
    capfd.readouterr()
    assert doctest.testmod(tracking) == (0, 3)
    assert capfd.readouterr().err == ""


def test_a_faulty_companion_is_named_before_any_training(models, tmp_path):
    short = tiny.save_model(tmp_path / "short", "bert", context=16)
    for faulty, cause in ((short, "makes an input of"), (str(tmp_path), "has no config.json")):
        team = Tracker(model=models["bert"], companions=f"{models['bert']},{faulty}")
        with pytest.raises(InputError, match=f"(?s){cause}.* {faulty} is one of --set companions"):
            team.train(GOLD, None, tmp_path / "team")
        assert not (tmp_path / "team").exists()


def test_a_companion_can_be_pinned_to_a_commit(tmp_path):
    (folder := tmp_path / "a@b").mkdir()
    members = Tracker(companions=f" lab/model@abc1 ,{folder},")._companions.values()
    assert [(own.model, own.revision) for own in members] == [
        ("lab/model", "abc1"), (str(folder), None),
    ]  # fmt: skip


def test_a_team_resumes_from_its_folder_and_notices_changes(
    models, corpora, cli, workdir, monkeypatch
):
    corpus, update = corpora["location"], Loop._update
    shutil.copytree(models["bert"], "base")
    settings = ["--model", models["bert"], "--set", "epochs=1", "companions=base,base"]
    common = ["--predictor", "tracker", "--train", corpus]
    monkeypatch.setattr(Loop, "_update", Mock(side_effect=KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        Tracker(model=models["bert"], epochs=1.0, companions="base,base").train(
            load_gold(corpus, "train"), load_gold(corpus, "dev"), Path("model")
        )
    with pytest.raises(InputError, match="unfinished"):
        load_tracker("model")
    monkeypatch.setattr(Loop, "_update", update)
    resume = ["run", *common, "--gold", corpus, "--checkpoint", "model"]
    assert cli(*resume, "--out", "a").code == 0
    assert "differs in companions" in cli(*resume, "--set", "companions=base,base,base").err
    assert cli("run", *common, *settings, "--gold", corpus, "--out", "b").code == 0
    assert Path("a/predictions.tsv").read_bytes() == Path("b/predictions.tsv").read_bytes()
    tiny.save_model(Path("base"), "bert", context=500)
    assert "The companions have changed" in cli("run", "--from", "b", "--out", "c").err


def test_averaged_weights_are_the_same_after_an_interruption(models, tmp_path):
    def train(folder, averaging):
        settings = HARD | {"epochs": 6, "save_seconds": 0}
        Tracker(model=models["bert"], averaging=averaging, **settings).train(GOLD, GOLD, folder)
        return (folder / "model.safetensors").read_bytes()

    with tiny.interrupted_at(3):
        train(tmp_path / "resumed", 0.5)
    whole = train(tmp_path / "whole", 0.5)
    assert train(tmp_path / "resumed", 0.5) == whole != train(tmp_path / "other", 0.4)


def test_many_participants_keep_the_first_guess():
    def chosen(count, draws):
        said = beliefs([[{EXIST: 0.55, MOVE: 0.45}]] * count, [[[[0, 1, 0], [0, 0, 1]]]] * count)
        document = Document("1", ("It rises.",), tuple(f"gas {n}" for n in range(count)))
        return choose_tracks(document, [said], Decoder(), draws, 1)

    assert chosen(20, 16) != chosen(20, 0)
    assert chosen(21, 16) == chosen(21, 0)


@pytest.mark.parametrize("is_native", [False, True])
def test_mixed_precision_is_used_only_where_it_is_native(models, monkeypatch, is_native):
    monkeypatch.setattr(questions, "has_bfloat16", lambda: is_native)
    teams = [Tracker(model=models["bert"], bfloat16=b) for b in (False, True)]
    networks = [team.build("location") for team in teams]
    for network in networks:
        network.eval()
    full, mixed = (n.beliefs(n.encode(GRID.document)).tags for n in networks)
    assert np.allclose(full, mixed, atol=0.01)
    assert np.array_equal(full, mixed) != is_native
