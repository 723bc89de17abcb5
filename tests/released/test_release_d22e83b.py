"""What release d22e83b stored still opens."""

import json
import shutil
from pathlib import Path

import pytest

from propara_eval import load_gold

STORED = Path(__file__).with_name("stored")
SCAFFOLDS = ("direct", "cot", "selfcons", "fewshot", "grid")
PROMPTED = [f"{scaffold}-{gold}" for scaffold in SCAFFOLDS for gold in ("kiln", "toast")]


@pytest.fixture(autouse=True)
def _in_a_copy(home, workdir):
    shutil.copytree(STORED, workdir, dirs_exist_ok=True)


def record_of(folder):
    return json.loads(Path(folder, "run.json").read_text())


@pytest.mark.parametrize("run", ["rules-kiln", "direct-toast"])
def test_an_added_data_set_has_the_same_labels(run):
    record = record_of(f"results/{run}")
    assert load_gold(record["gold"]).data_hash == record["gold_hash"]


def test_an_added_data_set_survives_a_new_built_in_one_of_its_name():
    Path("home/datasets/kiln").rename("home/datasets/openpi")
    gold = load_gold("openpi")
    assert gold.data_hash == record_of("results/rules-kiln")["gold_hash"]
    assert "that you added" in gold.notices[-1]


def test_every_run_is_ranked_with_its_stored_scores(cli):
    assert cli("leaderboard", "--out", "board.md").code == 0
    checked = cli("leaderboard", "--out", "board.md", "--check")
    assert checked.code == 0, checked.err
    page = Path("board.md").read_text() + Path("board-details.md").read_text()
    for name in ("rules", "mine", *(f"gpt4o-{scaffold}" for scaffold in SCAFFOLDS)):
        assert f"| {name}" in page.lower()
    assert "Runs that are not ranked" not in page
    assert "An invented paper" in page
    assert "53.3" in page


def test_an_overlay_makes_its_edits(cli):
    assert cli("data", "add", "corrected", "overlay.tsv").code == 0
    corrected = load_gold("corrected")
    (grid,) = [grid for grid in corrected.grids if grid.document.id == "4"]
    assert grid.tracks[grid.document.entities.index("vapor")][1].after == "cup"
    assert "An example." in corrected.caveat


@pytest.mark.parametrize("run", PROMPTED)
def test_the_cache_answers_a_rerun_with_no_request(cli, run):
    again = cli("run", "--from", f"results/{run}", "--out", "again", "--set", "offline=true")
    assert again.code == 0, again.err
    then, now = record_of(f"results/{run}"), record_of("again")
    assert now["usage"]["requests"] == 0
    assert now["usage"]["from_cache"] == then["usage"]["replies"]
    for key in ("sha256", "name"):
        assert now[key] == then[key]
    assert now["usage"]["cost"] == then["usage"]["cost"]
    assert now["usage"].keys() >= then["usage"].keys()
    assert now["provenance"].keys() >= then["provenance"].keys() - {"reader_hash"}
