"""Downloads, the cache, and users' own corpora."""

import hashlib
import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from helpers import DATA, SAMPLE, SAMPLE_RECIPES, gold_of, grid, write

from propara_eval import InputError, load_gold, score
from propara_eval.core.download import Pinned, fetch
from propara_eval.data.installed import installed_datasets
from propara_eval.data.subsets import shared_slice

CONTENT = b"the real file\n" * 100
FILE = Pinned("owner/repo/commit/a file (1).tsv", hashlib.sha256(CONTENT).hexdigest())


@pytest.fixture
def server(home, monkeypatch):
    """A loopback mirror whose `replies` are sent in turn."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            assert self.path == "/owner/repo/commit/a%20file%20%281%29.tsv"
            status, body = self.server.replies.pop(0)
            self.send_response(status)
            self.send_header("Content-Length", str(len(CONTENT)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("PROPARA_EVAL_MIRROR", f"http://127.0.0.1:{running.server_port}")
        yield running
        running.shutdown()


def test_a_file_is_downloaded_once_and_again_if_its_copy_is_altered(server):
    server.replies = [(200, CONTENT), (200, CONTENT)]
    assert fetch(FILE).read_bytes() == fetch(FILE).read_bytes() == CONTENT
    assert len(server.replies) == 1
    fetch(FILE).write_text("altered")
    assert fetch(FILE).read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ((200, CONTENT.upper()), "cut off or altered"),
        ((200, CONTENT[:99]), "Cannot get"),
        ((404, CONTENT), "HTTP 404"),
    ],
    ids=["altered", "cut off", "missing"],
)
def test_a_bad_download_is_never_kept(server, home, reply, message):
    server.replies = [reply] * 3
    with pytest.raises(InputError, match=message):
        fetch(FILE)
    assert list((home / "downloads").iterdir()) == []


def test_a_passing_fault_is_tried_again_and_a_missing_file_is_not(server):
    server.replies = [(404, CONTENT), (503, CONTENT), (200, CONTENT[:99]), (200, CONTENT)]
    with pytest.raises(InputError, match="HTTP 404"):
        fetch(FILE)
    assert fetch(FILE).read_bytes() == CONTENT


def test_with_no_network_the_message_says_what_to_do(cli, home, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("PROPARA_EVAL_MIRROR", f"http://127.0.0.1:{closed.getsockname()[1]}")
        result = cli("data", "fetch", "propara")
    assert result.code == 2
    assert "set PROPARA_EVAL_MIRROR to a folder or URL" in result.err


@pytest.mark.parametrize("dataset", list(installed_datasets()), ids=lambda dataset: dataset.name)
def test_the_listed_sizes_are_true(dataset, request):
    if dataset.downloads:
        request.getfixturevalue("real_data")
    splits = {split: load_gold(dataset.name, split).documents for split in dataset.sizes}
    assert {split: len(documents) for split, documents in splits.items()} == dataset.sizes
    assert len({d.id for documents in splits.values() for d in documents}) == sum(
        dataset.sizes.values()
    )


def test_the_recipes_test_split_is_the_papers(real_data):
    grids = load_gold("recipes").grids
    present = sum(sum(track) for grid in grids for track in grid.tracks)
    combined = sum(sum(track) for grid in grids for track in grid.combined)
    assert (present - combined, combined) == (2_077, 6_807)


def test_fetch_makes_a_data_set_ready_and_list_gives_its_credit(cli, home, real_data):
    def recipes():
        return next(
            each for each in cli("data", "list", "--json").json if each["name"] == "recipes"
        )

    assert not recipes()["ready"]
    cli("data", "fetch", "recipes")
    assert recipes()["ready"]
    assert "third party's copy" in cli("data", "list").out


@pytest.mark.parametrize(
    ("name", "format"),
    [("sample", format) for format in ("grids", "action", "sentence", "grid-tsv", "grid-csv")]
    + [("sample-recipes", "grids")],
)
@pytest.mark.slow
def test_a_corpus_can_be_exported_added_trained_on_and_scored(cli, home, workdir, name, format):
    cli("data", "export", name, "--format", format, "--out", "corpus")
    assert "18 in train, 6 in dev, 6 in test" in cli("data", "add", "mine", "corpus").out
    assert load_gold("mine").grids == load_gold(name).grids
    ours, theirs = (
        cli("run", "--predictor", "logreg", "--gold", gold, "--json").json
        for gold in ("mine", name)
    )
    family = "recipes" if name == "sample-recipes" else "document"
    assert ours[family] == theirs[family]


def test_a_presence_corpus_needs_only_four_keys(cli, home, workdir):
    records = map(json.loads, (DATA / "presence/sample/test.jsonl").read_text().splitlines())
    lines = [
        json.dumps({k: r[k] for k in ("id", "sentences", "ingredients", "gold")}) for r in records
    ]
    cli("data", "add", "plain", write("corpus.jsonl", "\n".join(lines)))
    scores = score(SAMPLE_RECIPES, "plain")
    assert (scores["recipes.f1"], scores["recipes.ur"]) == (
        score(SAMPLE_RECIPES, "sample-recipes")["recipes.f1"],
        None,
    )


def test_adding_never_loses_what_is_there(cli, home, workdir):
    cli("data", "add", "mine", DATA / "location/sample")
    assert "pass --replace" in cli("data", "add", "mine", SAMPLE).err
    assert cli("data", "add", "mine", write("bad.jsonl", '{"para_id": 1}'), "--replace").code == 2
    assert load_gold("mine", "train").grids == load_gold("sample", "train").grids
    assert cli("data", "add", "mine", SAMPLE, "--replace").code == 0
    assert score(SAMPLE, "mine")["document.f1"] == 100


@pytest.mark.parametrize("name", ["propara", "../outside", "a b", ".hidden"])
def test_a_name_that_cannot_be_added(cli, home, name):
    assert cli("data", "add", name, DATA / "location/sample").code == 2
    assert not (home / "datasets").exists()


def test_an_added_corpus_keeps_what_grids_cannot_hold(cli, home, workdir):
    cli("data", "add", "odd", write("odd.tsv", [[1, 1, "a", "MOVE", "?", "?"]]))
    assert load_gold("odd").grids[0].tracks[0][0].action == "MOVE"


def test_a_stored_corpus_of_version_1_opens_and_a_newer_or_altered_one_is_refused(home):
    folder = home / "datasets/old"
    folder.mkdir(parents=True)
    record = {
        "format_version": 1,
        "task": "location",
        "sizes": {"test": 1},
        "hashes": {"test": "1fdbf9554448"},
    }
    write(folder / "dataset.json", json.dumps(record))
    write(folder / "test.jsonl", '{"para_id": "1", "participants": ["a"], "states": [["x", "-"]]}')
    assert load_gold("old").grids == (grid({"a": "x|-"}),)
    write(folder / "test.jsonl", '{"para_id": "1", "participants": ["a"], "states": [["x", "y"]]}')
    with pytest.raises(InputError, match="not as it was added"):
        load_gold("old")
    write(folder / "dataset.json", json.dumps(record | {"format_version": 2}))
    with pytest.raises(InputError, match="Upgrade"):
        load_gold("old")


def test_the_shared_slice_needs_the_same_entities_and_steps():
    ours = gold_of(*(grid({"a": "x|y", "b": "x|x"}, id) for id in "12345"))
    theirs = gold_of(
        grid({"b": "x|x", "a": "x|y"}, "1"),
        grid({"a": "x|z", "b": "x|x"}, "2"),
        grid({"a": "x|y", "c": "x|x"}, "3"),
        grid({"a": "x|y|y", "b": "x|x|x"}, "4"),
    )
    shared, identical = (shared_slice(ours, theirs, identical=flag) for flag in (False, True))
    assert [[d.id for d in gold.documents] for gold in (shared, identical)] == [["1", "2"], ["1"]]
    scores = score(ours.grids, shared)
    assert "|shared-with:toy|" in scores.signature
    assert "the 2 of 5 documents" in scores.notices[0]


def test_splits_can_be_added_one_at_a_time(cli, home):
    for split in ("train", "test"):
        assert cli("data", "add", "mine", DATA / f"location/sample/{split}.jsonl").code == 0
    cli("data", "add", "mine", SAMPLE, "--replace")
    assert load_gold("mine", "train").grids == load_gold("sample", "train").grids
    assert score(SAMPLE, "mine")["document.f1"] == 100


def test_adding_one_split_of_a_whole_corpus_leaves_the_others(real_data, home, workdir, cli):
    cli("data", "export", "propara", "--out", "copy")
    whole = "".join((workdir / f"copy/{s}.jsonl").read_text() for s in ("train", "dev", "test"))
    (workdir / "all.jsonl").write_text(whole)
    assert "Documents: 43 in dev." in cli("data", "add", "mine", "all.jsonl", "--split", "dev").out
