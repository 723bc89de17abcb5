"""What users made is kept in the data folder, and moved there from the cache."""

import errno
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from helpers import DATA, write

from propara_eval import load_gold
from propara_eval.core import home

STORED = Path(__file__).parents[1] / "released/stored-ae9bc63"


@pytest.fixture
def folders(workdir, monkeypatch):
    """The cache folder as the earlier release left it, and the data folder."""
    cache, data = workdir / "cache", workdir / "data"
    monkeypatch.delenv("PROPARA_EVAL_HOME")
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: cache)
    monkeypatch.setattr("platformdirs.user_data_path", lambda name: data)
    shutil.copytree(STORED / "home", cache)
    shutil.copytree(STORED / "checkpoints", cache / "checkpoints")
    return cache, data


def replies_in(path):
    with closing(sqlite3.connect(path)) as database:
        return database.execute("SELECT count(*) FROM replies").fetchone()[0]


@pytest.mark.parametrize("is_another_disk", [False, True])
def test_all_survives_an_emptied_cache(is_another_disk, folders, cli, monkeypatch):
    cache, data = folders
    rename = Path.rename

    def rename_within_a_disk(source, target):
        if is_another_disk and source.is_relative_to(cache) != target.is_relative_to(cache):
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", rename_within_a_disk)
    assert cli("data", "add", "new", DATA / "location/sample").err.count("Moved") == 3
    assert (cache / "checkpoints/tracker/checkpoint.json").is_file()
    shutil.rmtree(cache)
    assert [len(load_gold(name).grids) for name in ("lines", "new")] == [2, 6]
    assert (data / "checkpoints/tracker/checkpoint.json").is_file()
    run = STORED / "results/direct-lines"
    again = cli("run", "--from", run, "--out", "again", "--set", "offline=true", "--json").json
    assert again["usage"]["from_cache"] == 4


def test_the_last_replies_of_a_killed_run_move_too(folders):
    cache, data = folders
    before = replies_in(cache / "replies.sqlite")
    killed = (
        "import os, sqlite3; db = sqlite3.connect('cache/replies.sqlite');"
        "db.execute('INSERT INTO replies VALUES (1, 2, 3, 4)'); db.commit(); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", killed], check=True)
    assert (cache / "replies.sqlite-wal").stat().st_size
    assert home.data_path(home.REPLIES) == data / "replies.sqlite"
    assert replies_in(data / "replies.sqlite") == before + 1


def test_replies_in_use_stay_where_they_are(folders, capsys):
    cache, _ = folders
    with closing(sqlite3.connect(cache / "replies.sqlite")) as database:
        database.execute("SELECT * FROM replies")
        assert home.data_path(home.REPLIES) == cache / "replies.sqlite"
    assert "another process is using it" in capsys.readouterr().err


def test_a_failed_copy_loses_nothing(folders, monkeypatch):
    def full_disk(*arguments, **keywords):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "rename", full_disk)
    assert len(load_gold("lines").grids) == 2
    assert list(folders[1].glob("*")) == []


def test_nothing_is_overwritten_where_both_folders_have_a_name(folders, capsys):
    cache, data = folders
    shutil.copytree(cache / "datasets/lines", cache / "datasets/other")
    shutil.copytree(cache / "datasets/lines", data / "datasets/lines")
    write(cache / "datasets/lines/mine.txt", "kept")
    assert len(load_gold("other").grids) == 2
    assert (cache / "datasets/lines/mine.txt").read_text() == "kept"
    assert "lines is not used" in capsys.readouterr().err


def test_the_variable_holds_everything(folders, workdir, monkeypatch):
    monkeypatch.setenv("PROPARA_EVAL_HOME", str(workdir / "all"))
    assert home.cache_folder() == home.data_path(home.CHECKPOINTS).parent == workdir / "all"
    assert not folders[1].exists()
