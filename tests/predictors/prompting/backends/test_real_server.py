"""Every scaffold against a real server with a real model, started by the documented command."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

import pytest
from helpers import ROOT
from support.prompting import SCAFFOLDS, SMALL_MODEL

pytestmark = pytest.mark.slow

SAMPLING_ON = r'extra={"generation_config": "{\"do_sample\": true}"}'


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    log = tmp_path_factory.mktemp("server") / "log"
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with log.open("w") as output:
        process = subprocess.Popen(
            [ROOT / "scripts/serve", SMALL_MODEL, str(port)], env=os.environ | {"PATH": path},
            stdout=output, stderr=output, start_new_session=True,
        )  # fmt: skip
    try:
        deadline = time.monotonic() + 600  # The first start downloads the model.
        while not is_listening(port):
            if process.poll() is not None or time.monotonic() > deadline:
                pytest.fail(f"The server did not start:\n{log.read_text()}")
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)  # The model has a process of its own.
        process.wait()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.mark.parametrize("scaffold", SCAFFOLDS)
def test_a_scaffold_runs_end_to_end(scaffold, address, cli, one_cell_corpus, record, replies):
    samples = ["samples=2", SAMPLING_ON] if scaffold == "selfcons" else []
    usage = cli(
        "run", "--predictor", f"llm-{scaffold}", "--model", SMALL_MODEL, "--base-url", address,
        "--gold", one_cell_corpus, "--split", "dev", "--out", "0", "--json",
        "--set", "max_tokens=6", *samples,
    ).json["usage"]  # fmt: skip
    assert usage["replies"] == {"grid": 1, "selfcons": 4}.get(scaffold, 2)
    assert usage["input_tokens"] > 100
    assert usage["replies"] <= usage["output_tokens"] <= 6 * usage["replies"]
    assert SMALL_MODEL in usage["answered_by"]
    assert record(0)["status"] == "finished"
    by_prompt = defaultdict(set)
    for line in replies("0"):
        by_prompt[str(line["messages"])].add(line["text"])
    variety = max(map(len, by_prompt.values()))
    assert variety == (2 if samples else 1)


def test_a_model_that_is_not_served(address, cli, one_cell_corpus):
    result = cli(
        "run", "--predictor", "gpt4o-grid", "--base-url", address, "--gold", one_cell_corpus,
        "--split", "dev",
    )  # fmt: skip
    assert result.code == 2
    assert "--model" in result.err
