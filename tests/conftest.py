import json
import os
import sys
from typing import NamedTuple

import pytest
from helpers import ROOT, SHARED
from hypothesis import settings
from support.advice import assert_advice_exists

from propara_eval import InputError, load_gold
from propara_eval.cli import main
from propara_eval.core import download
from propara_eval.data.conversion import convert

# The tests read published files from here. It is filled once, from the user's mirror or GitHub.
MIRROR = ROOT / ".pytest_cache/mirror"
ORIGIN = os.environ.get("PROPARA_EVAL_MIRROR") or (
    str(SHARED / "mirror") if SHARED.is_dir() else ""
)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="Fail the tests that would skip.")


def pytest_ignore_collect(collection_path, config):
    """A quick run does not even import the slow files, since most of them load torch."""
    if config.getoption("-m") == "not slow" and collection_path.match("test_*.py"):
        return "\npytestmark = pytest.mark.slow\n" in collection_path.read_text() or None
    return None


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"--no-skips: {report.longrepr[2]}"
    return report


@pytest.fixture(scope="session", autouse=True)
def _offline(tmp_path_factory):
    """No test downloads anything itself, or touches the user's own cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PROPARA_EVAL_MIRROR", str(MIRROR))
        patch.setenv("PROPARA_EVAL_HOME", str(tmp_path_factory.mktemp("home")))
        patch.setattr(download, "RETRY_SECONDS", (0, 0))
        yield


@pytest.fixture(scope="session", autouse=True)
def _quick_run_loads_no_torch(pytestconfig):
    yield
    if pytestconfig.getoption("-m") == "not slow":
        assert "torch" not in sys.modules, "Mark the test that loads torch as slow."


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An empty cache, for tests that add to it."""
    monkeypatch.setenv("PROPARA_EVAL_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def workdir(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(scope="session")
def real_data():
    """Fill the tests' mirror with the published files, through the product's own download."""
    files = {}
    for line in (ROOT / "tests/parity/published.tsv").read_text().splitlines()[1:]:
        what, address, sha256 = line.split("\t")
        files[what] = path = MIRROR / address
        if not (path.exists() and download.sha256_of(path) == sha256):
            with pytest.MonkeyPatch.context() as patch:
                patch.setenv("PROPARA_EVAL_MIRROR", ORIGIN)
                try:
                    download.download(download.Pinned(address, sha256), path)
                except InputError as error:
                    pytest.skip(f"needs the published data: {str(error).splitlines()[0]}")
    return files


@pytest.fixture(scope="session")
def published(real_data):
    """The path of a published file, by its description in published.tsv."""
    return real_data.__getitem__


@pytest.fixture(scope="session")
def recipes_predictions(published, tmp_path_factory):
    """ET_GPT's released logits, as a presence file."""
    logits = published("predictions: ET_GPT logits (RECIPES test)")
    path = tmp_path_factory.mktemp("recipes") / "predictions.tsv"
    path.write_text(convert(logits, None, load_gold("recipes")).text)
    return path


@pytest.fixture(scope="session")
def baseline_runs(real_data, tmp_path_factory):
    """Quick runs on the real benchmarks. Anyone may add to `results/`, so tests use these."""
    folder = tmp_path_factory.mktemp("baselines")
    for command in (
        "rules --gold propara crts-draft recipe-locations",
        "exact-match --gold recipes",
        "frequent-change --train openpi-c --gold openpi openpi-c",
    ):
        with pytest.raises(SystemExit, match="0"):
            main(["run", "--predictor", *command.split(), "--out", str(folder)])
    return folder


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    """Run the command in this process. A traceback, or advice that cannot work, fails the test."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        result = Result(stopped.value.code, *capsys.readouterr())
        assert_advice_exists(result.err, list(map(str, arguments)))
        return result

    return run
