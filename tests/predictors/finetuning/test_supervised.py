"""meet, cgli and tracker: each learns, decodes as documented, and tracks new text."""

from pathlib import Path

import pytest
from propara_eval.predictors.cgli import Cgli
from propara_eval.predictors.meet import Meet
from propara_eval.predictors.tracker import Tracker
from support import tiny
from support.tiny import GOLD, GRID, HARD, STATES, STEPS

from propara_eval import InputError, load_tracker
from propara_eval.tasks.location.grids import is_consistent

pytestmark = pytest.mark.slow

models = tiny.models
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
