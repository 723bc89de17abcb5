import json
from itertools import count

import pytest
from propara_eval.predictors.prompting.backends import sender
from support.loopback import Oracle, Server

from propara_eval import load_gold


@pytest.fixture(autouse=True)
def _isolated(home, workdir, monkeypatch):
    """Each test has its own reply cache, none of the user's credentials, and short retries."""
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    monkeypatch.setattr(sender, "FIRST_DELAY", 0.001)


@pytest.fixture
def server():
    """Its model errs by seed, so that a lost or misplaced sample changes the predictions."""
    with Server(Oracle(load_gold("sample", "dev"), noise=0.5)) as started:
        yield started
        started.shutdown()


@pytest.fixture
def run(cli, server, workdir):
    """Run against the server, each time into the next of the folders 0, 1, 2..."""
    folders = count()

    def run(predictor, *more, gold="sample", limit=2, out=None, as_json=True):
        return cli(
            "run", "--predictor", predictor, "--gold", gold, "--split", "dev", "--limit", limit,
            "--base-url", server.url, "--out", workdir / (out or str(next(folders))),
            *["--json"] * as_json, *more,
        )  # fmt: skip

    return run


@pytest.fixture
def predictions(workdir):
    return lambda number: (workdir / str(number) / "predictions.tsv").read_text()


@pytest.fixture
def record(workdir):
    return lambda number: json.loads((workdir / str(number) / "run.json").read_text())


@pytest.fixture
def replies(cli):
    def replies(*arguments):
        result = cli("replies", *arguments, "--json")
        assert result.code == 0, result.err
        return [json.loads(line) for line in result.out.splitlines()]

    return replies


@pytest.fixture
def one_cell_corpus(cli, workdir):
    """The least that every scaffold can run on, for real models."""
    (folder := workdir / "corpus").mkdir()
    paragraphs = {
        "train": [("Ice forms.", "ice", ["-", "?"]), ("Rain hits soil.", "rain", ["?", "soil"])],
        "dev": [("Tea is poured into a cup.", "tea", ["?", "cup"])],
    }
    for split, rows in paragraphs.items():
        lines = [
            {"para_id": name, "sentence_texts": [text], "participants": [name], "states": [states]}
            for text, name, states in rows
        ]
        (folder / f"{split}.jsonl").write_text("\n".join(map(json.dumps, lines)))
    assert cli("data", "add", "tiny", folder).code == 0
    return "tiny"
