"""The package as others get it: from a wheel or a git URL, outside the checkout, with a plug-in."""

import json
import shutil
import site
import subprocess
import sys
import venv
from pathlib import Path

import pytest
from helpers import ROOT, SAMPLE, code_block, write

from propara_eval import score

pytestmark = pytest.mark.slow

PLUG_IN = """
[project]
name = "my-tracker"
version = "1"
[project.entry-points."propara_eval.predictors"]
last-place = "my_tracker:LastPlace"
[tool.setuptools]
py-modules = ["my_tracker"]
"""


def call(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clone") / "propara-eval"
    ignored = shutil.ignore_patterns(
        ".*", "__pycache__", "*.egg-info", "build", "results", "*.html"
    )
    shutil.copytree(
        ROOT, folder, ignore=lambda at, names: ignored(at, names) if Path(at) == ROOT else ()
    )
    shutil.copy(ROOT / ".gitignore", folder)
    call("git", "init", cwd=folder)
    call("git", "add", ".", cwd=folder)
    call(
        "git",
        "-c",
        "user.name=t",
        "-c",
        "user.email=t@example.org",
        "commit",
        "-m",
        "t",
        cwd=folder,
    )
    return folder


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_scores_and_finds_a_plug_in(source, clone, workdir, real_data):
    # The new environment borrows our dependencies, but not our editable install's import hook.
    venv.create("env", symlinks=True)
    borrowed = [
        path for path in sys.path if path in site.getsitepackages() or "site-packages" in path
    ]
    write(next(Path("env").glob("lib/*/site-packages")) / "borrowed.pth", "\n".join(borrowed))
    pip, offline = (
        ("env/bin/python", "-m", "pip"),
        ("--no-deps", "--no-index", "--no-build-isolation"),
    )
    target = f"git+{clone.as_uri()}"
    if source == "wheel":
        call(*pip, "wheel", *offline, shutil.copytree(clone, workdir / "source"))
        (target,) = Path().glob("*.whl")
    Path("plug-in").mkdir()
    write("plug-in/pyproject.toml", PLUG_IN)
    write("plug-in/my_tracker.py", code_block("python", "class LastPlace"))
    call(*pip, "install", *offline, "--ignore-installed", target, "./plug-in")

    (package,) = Path("env").glob("lib/*/site-packages/propara_eval")
    assert not list(package.parent.glob("predictors")) + list(package.parent.glob("prompts"))
    for folder, installed in (
        (ROOT / "propara_eval", package),
        (ROOT / "predictors", package / "predictors"),
    ):
        files = (p.relative_to(folder) for p in folder.rglob("*.*") if p.suffix != ".pyc")
        assert [file for file in files if not (installed / file).exists()] == []
    command = "env/bin/propara-eval"
    scored = call(
        command,
        "score",
        package / "tasks/location/sample/predictions.tsv",
        "--gold",
        "sample",
        "--json",
    )
    assert json.loads(scored) == score(SAMPLE, "sample").to_dict()
    ran = call(
        command,
        "run",
        "--predictor",
        "rules",
        "last-place",
        "no-change",
        "--gold",
        "sample",
        "--json",
    )
    rules, plug_in, floor = (run["document"]["f1"] for run in json.loads(ran))
    assert min(rules, plug_in) > floor

    empty, command = workdir / "empty", workdir / command
    empty.mkdir()
    call(command, "run", "--predictor", "rules", cwd=empty)
    call(command, "leaderboard", cwd=empty)
    page = (empty / "leaderboard.md").read_text()
    assert page.index("| MeeT |") < page.index("| KOALA |") < page.index("| rules | 58.5")
