"""meet, cgli and tracker: each learns, decodes as documented, and tracks new text."""

from pathlib import Path

import pytest
import tiny
import torch
from propara_eval.predictors.cgli import Cgli
from propara_eval.predictors.meet import Meet
from propara_eval.predictors.meet.network import lessons
from propara_eval.predictors.tracker import Tracker
from tiny import GOLD, GRID, HARD, STATES, STEPS

from propara_eval import Document, InputError, load_tracker
from propara_eval.api.tracking import document_of
from propara_eval.tasks.location.grids import is_consistent
from propara_eval.tasks.location.tags import Tag

pytestmark = pytest.mark.slow

models = tiny.models
NOT_CREATED, CREATE, EXIST, MOVE, DESTROY, WAS_DESTROYED = Tag
KINDS = {
    "tracker": (Tracker, "bert"),
    "cgli": (Cgli, "bert"),
    "meet": (Meet, "t5"),
}


@pytest.fixture(scope="module")
def trained(models, tmp_path_factory):
    """Each kind's checkpoint, overfitted on the one paragraph."""
    folders = {}
    for name, (kind, model) in KINDS.items():
        own = {"epochs": 150, "learning_rate": 0.02, "all_places": False} if kind is Meet else {}
        predictor = kind(model=models[model], **{"epochs": 50, **HARD, **own})
        folders[name] = predictor.train(GOLD, None, tmp_path_factory.mktemp(name))
    return folders


@pytest.mark.parametrize("name", KINDS)
def test_a_checkpoint_alone_gives_back_what_it_learned(name, trained):
    track = load_tracker(trained[name], name)
    assert track(" ".join(STEPS), ["water", "vapor"]) == GRID
    for paragraph in (["..."], ["</s> [SEP] null", "the"]):
        (own,) = track(paragraph, ["salt; [CLS]"]).tracks
        assert len(own) == len(paragraph)
        assert all(map(is_consistent, own))
    track.args[1].network.context = 20
    with pytest.raises(InputError, match="makes an input of"):
        track(STEPS, ["water"])


@pytest.mark.parametrize("name", KINDS)
def test_dev_picks_the_weights(name, models, tmp_path):
    kind, model = KINDS[name]
    predictor = kind(model=models[model], epochs=2, **HARD)
    predictor.train(GOLD, GOLD, tmp_path)
    assert len(predictor.usage()["dev_scores"]) == 2
    with pytest.raises(InputError, match=r"Give a --model such as"):
        kind(model=models["gpt2"]).build("location")


def test_the_track_command(trained, cli, workdir):
    Path("text.txt").write_text("\r\n".join([*STEPS, ""]), encoding="utf-16")
    command = ["track", "text.txt", "-p", "water", "-p", "vapor", "--checkpoint"]
    assert cli(*command, trained["tracker"], "--json").json["states"] == list(map(list, STATES))
    assert "MOVE sky" in cli(*command, trained["tracker"]).out
    no_moves = cli(*command, trained["tracker"], "--set", "move_threshold=1", "--set", "draws=0")
    assert "MOVE" not in no_moves.out
    assert "CREATE" in no_moves.out
    for more, said in [
        ([trained["cgli"]], "holds a model of Cgli"),
        (["nowhere"], "Cannot read"),
        ([trained["tracker"], "--predictor", "rules"], "Leave out --checkpoint"),
        ([trained["tracker"], "-p", " "], "has no name"),
        ([trained["tracker"], "--set", "mentions=false"], "needs new weights"),
    ]:
        result = cli(*command, *more)
        assert (result.code, said in result.err) == (2, True), result.err


@pytest.mark.parametrize(
    ("text", "steps"),
    [
        ('Add 2.5 g, e.g. tea. "Stop!" Stir.', ["Add 2.5 g, e.g. tea.", '"Stop!"', "Stir."]),
        ("1. Dr. Lee counts to 3. 2. it melts.", ["1. Dr. Lee counts to 3.", "2. it melts."]),
        ("\nOne. Two.\n\n three\n", ["One. Two.", "three"]),
    ],
)  # fmt: skip
def test_a_step_is_a_line_or_else_a_sentence(text, steps):
    assert document_of(text, "ice") == Document("1", tuple(steps), ("ice",))


def test_cgli_marks_past_current_and_future(models):
    example, _ = Cgli(model=models["bert"]).build("location").encode(GRID.document)
    first, second = map(len, example.passage.steps)
    assert [marks for _, marks in example.inputs()] == [
        [3] * first + [3] * second,
        [2] * first + [3] * second,
        [1] * first + [2] * second,
    ]


def test_meet_weighs_steps_by_their_mentions(models):
    network = Meet(model=models["t5"]).build("location")
    encoded = network.encode(GRID.document)
    assert encoded.mentions == [[True, False], [True, True]]
    scores = torch.full((2, 2, len(Tag)), -9.0)
    scores[:, 0, DESTROY] = scores[:, 1, MOVE] = 0  # Only one of the two can be right.
    for weights, path in [([0.1, 1], [DESTROY, WAS_DESTROYED]), ([1, 0.1], [MOVE])]:
        network.mention_weights.data = torch.tensor(weights)
        assert network._paths(encoded, scores)[0][-len(path) :] == path
    assert [answer for _, answer in lessons(GRID, all_places=False)] == [
        "destroyed", "gone", "pond", "created", "moves", "pond", "sky",
    ]  # fmt: skip
