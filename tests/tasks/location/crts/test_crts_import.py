import io
import json
import shutil
import tarfile
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from crts_examples import KILN, POND, paragraph, save
from helpers import ROOT

from propara_eval import load_gold, score
from propara_eval.tasks.location.crts.importing import ARCHIVE, PAPER_PARAGRAPHS, REPOSITORY, unpack
from propara_eval.tasks.location.datasets import PARAGRAPHS

pytestmark = pytest.mark.usefixtures("home", "workdir")

PREDICTIONS = ROOT / "propara_eval/tasks/location/sample/predictions.tsv"


def numbered(*ids):
    return [paragraph("Wax melts.", "wax: ?, -", id=id) for id in ids]


def sizes(cli):
    return next(d["sizes"] for d in cli("data", "list", "--json").json if d["name"] == "crts")


def test_before_it_is_added_three_lines_say_why_how_and_what_else(cli):
    result = cli("score", PREDICTIONS, "--gold", "crts")
    why, how, draft = result.err.splitlines()
    assert result.code == 2
    assert "held no data" in why
    assert "data add crts PATH" in how
    assert "crts-draft: our model-labelled" in draft


@pytest.mark.parametrize("format", ["action", "sentence", "grids", "grid-tsv", "grid-csv"])
@pytest.mark.parametrize("packing", [None, "zip", "gztar"])
def test_an_export_added_as_crts_scores_as_its_source(cli, format, packing):
    cli("data", "export", "sample", "--format", format, "-o", "release/deep/data")
    path = shutil.make_archive("packed", packing, "release") if packing else "release"
    assert cli("data", "add", "crts", path).code == 0
    assert dict(score(PREDICTIONS, "crts")) == dict(score(PREDICTIONS, "sample"))
    assert load_gold("crts", "train").documents == load_gold("sample", "train").documents


def test_it_can_be_trained_on(cli, workdir):
    cli("data", "export", "sample", "-o", "release")
    cli("data", "add", "crts", "release")
    cli("run", "--predictor", "logreg", "--gold", "sample", "--train", "crts", "--out", "run")
    record = json.loads((workdir / "run/run.json").read_text())
    assert (record["train"], record["train_hash"]) == (
        "crts",
        load_gold("sample", "train").data_hash,
    )


def test_splits_are_found_by_paragraph_number_and_the_size_is_compared(cli, workdir):
    ids = sorted(frozenset().union(*PARAGRAPHS.values()))[:PAPER_PARAGRAPHS]
    result = cli("data", "add", "crts", save(workdir / "all.jsonl", *numbered(*ids)))
    assert "452 paragraphs, as the paper says" in result.err
    assert sizes(cli) == {s: len(own & set(ids)) for s, own in PARAGRAPHS.items()}
    assert load_gold("crts").caveat is None
    cli("data", "add", "crts", save(workdir / "all.jsonl", *numbered(*ids[1:])), "--replace")
    assert "451 paragraphs, and ProPara-CRTS has 452" in load_gold("crts").caveat


def test_a_repository_with_code_the_original_and_two_formats(cli, workdir):
    save(workdir / "repo/propara/test.jsonl", KILN)
    save(workdir / "repo/crts/test/answers.tsv", POND, format="action")
    save(workdir / "repo/crts/with-text.test.jsonl", POND)
    (workdir / "repo/crts/test_config.json").write_text('{"rate": 1}')
    result = cli("data", "add", "crts", "repo")
    assert load_gold("crts").grids == (POND,)
    assert "Passed over: repo/crts/test_config.json" in result.err
    assert "and not propara/test.jsonl" in result.err


@pytest.mark.parametrize(
    ("name", "grid", "cause"),
    [
        ("dev.jsonl", POND, "disagree on the split of paragraph 1"),
        ("test.v2.jsonl", numbered("1")[0], "disagree on the labels of paragraph 1"),
        ("more.jsonl", KILN, "names no split, and ProPara has no paragraph 2"),
    ],
)
def test_an_ambiguous_folder_is_refused(cli, workdir, name, grid, cause):
    save(workdir / "repo/test.jsonl", POND)
    save(workdir / "repo" / name, grid)
    assert cause in cli("data", "add", "crts", "repo").err


def test_a_damaged_split_is_not_passed_over(cli, workdir):
    save(workdir / "repo/test.jsonl", POND)
    path = save(workdir / "repo/dev.jsonl", KILN)
    path.write_text(path.read_text()[:-9])
    result = cli("data", "add", "crts", shutil.make_archive("packed", "zip", "repo"))
    assert (result.code, "packed.zip/dev.jsonl:1" in result.err) == (2, True)


@pytest.mark.parametrize("name", ["../test.jsonl", "/test.jsonl", "a\\..\\..\\x", "C:/x"])
def test_a_member_that_would_land_outside_is_refused(cli, name):
    with zipfile.ZipFile("packed.zip", "w") as archive:
        archive.writestr(name, "x")
    assert "would land outside" in cli("data", "add", "crts", "packed.zip").err


def test_links_are_not_unpacked(workdir):
    with tarfile.open("packed.tar", "w") as archive:
        link = tarfile.TarInfo("link")
        link.type, link.linkname = tarfile.SYMTYPE, str(workdir)
        archive.addfile(link)
        archive.addfile(tarfile.TarInfo("link/file"), io.BytesIO())
    unpack(workdir / "packed.tar", workdir / "out")
    assert (workdir / "out/link/file").is_file()
    assert not (workdir / "file").exists()


def test_an_archive_is_refused_by_the_size_that_it_states(cli, workdir):
    member = tarfile.TarInfo("test.jsonl")
    member.size = 600_000_000
    (workdir / "packed.tar").write_bytes(member.tobuf() + bytes(1024))
    assert "more than 500 MB" in cli("data", "add", "crts", "packed.tar").err


def test_what_would_unpack_in_memory_without_a_bound_is_refused(cli):
    with tarfile.open("packed.tgz", "w:gz") as archive:
        member = tarfile.TarInfo("test.jsonl")
        member.pax_headers = {"comment": "x" * 2_000_000}
        archive.addfile(member, io.BytesIO())
    with zipfile.ZipFile("packed.zip", "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("test.jsonl", "x")
    for name in ("packed.tgz", "packed.zip"):
        assert "cannot be unpacked" in cli("data", "add", "crts", name).err


@pytest.mark.parametrize("packing", ["zip", "gztar"])
def test_a_cut_off_archive_is_refused(cli, workdir, packing):
    cli("data", "export", "sample", "-o", "release")
    path = workdir / shutil.make_archive("packed", packing, "release")
    path.write_bytes(path.read_bytes()[:900])
    assert "cannot be unpacked" in cli("data", "add", "crts", path).err


@pytest.fixture(params=["folder", "checkout", "loopback"])
def publish(request, workdir, monkeypatch):
    """Puts the folder `repo` where a mirror keeps the authors' repository."""
    mirror = workdir / "mirror"
    (workdir / "repo").mkdir()
    (workdir / "repo/README.md").write_text("Soon.")
    monkeypatch.setenv("PROPARA_EVAL_MIRROR", str(mirror))
    if request.param == "checkout":
        yield partial(shutil.copytree, "repo", mirror / REPOSITORY / "main", dirs_exist_ok=True)
        return
    pack = partial(shutil.make_archive, str((mirror / ARCHIVE).with_suffix("")), "zip", ".", "repo")
    if request.param == "folder":
        yield pack
        return
    handler = partial(SimpleHTTPRequestHandler, directory=mirror)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        monkeypatch.setenv("PROPARA_EVAL_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield pack
        server.shutdown()


def test_fetch_imports_the_data_once_it_has_appeared(cli, workdir, publish):
    assert "cannot get" in cli("data", "fetch", "crts").err
    publish()
    result = cli("data", "fetch", "crts")
    assert (result.code, f"{REPOSITORY} holds no data" in result.err) == (2, True)
    save(workdir / "repo/data/grids.jsonl", *numbered("7", "4", "5"))
    publish()
    assert f"Fetched from {REPOSITORY}" in cli("data", "fetch", "crts").out
    assert sizes(cli) == {"train": 1, "dev": 2}


def test_training_paragraphs_never_slip_into_another_split(cli, workdir):
    train, dev = (sorted(PARAGRAPHS[split])[:2] for split in ("train", "dev"))
    corpus = save(workdir / "release/ProPara-CRTS-dev/corpus.jsonl", *numbered(*train, dev[0]))
    cli("data", "add", "crts", corpus, "--split", "dev")
    assert sizes(cli) == {"dev": 1}
    cli("data", "add", "crts", shutil.make_archive("packed", "zip", "release"), "--replace")
    assert sizes(cli) == {"train": 2, "dev": 1}


def test_splits_can_be_added_one_by_one(cli, workdir):
    cli("data", "add", "crts", save(workdir / "dev.jsonl", POND))
    assert cli("data", "add", "crts", save(workdir / "train.jsonl", KILN)).code == 0
    assert sizes(cli) == {"train": 1, "dev": 1}
    assert load_gold("crts", "dev").caveat.count("This copy has") == 1
    assert "This copy has 2 paragraphs" in load_gold("crts", "dev").caveat
    assert "--replace" in cli("data", "add", "crts", "train.jsonl").err


@pytest.mark.parametrize("unreadable", ["crts/answers.tsv", "crts.jsonl", "crts_stats.csv"])
def test_other_files_never_stand_in_for_unreadable_crts_files(cli, workdir, unreadable):
    save(workdir / "release/data/dev.jsonl", POND)
    (workdir / "release/crts").mkdir()
    (workdir / "release" / unreadable).write_text("kind,count\nedits,3\n")
    refused = cli("data", "add", "crts", "release")
    assert refused.code == 2
    assert unreadable in refused.err
    assert "not data/dev.jsonl" in " ".join(refused.err.split())
    assert cli("data", "add", "crts", "release/data").code == 0
    assert sizes(cli) == {"dev": 1}
