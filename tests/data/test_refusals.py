"""What cannot be read with one meaning gets one clear message and exit status 2."""

import gzip
import io
import tracemalloc
import zipfile

import numpy as np
import pytest
from helpers import DATA, SAMPLE, SAMPLE_RECIPES, gold_of, grid, rows_of, tsv, write

from propara_eval import InputError, load_gold, score
from propara_eval.data import source, table

ROWS = rows_of(SAMPLE)
FIRST = ROWS[0]
HEAD = ["paragraph", "step", "participant"]


def with_first(*cells):
    return [list(cells), *ROWS[1:]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "it is empty"),
        ("Dear reader,\nno table here.\n", "its rows fit no format"),
        (b"\x89PNG\0\0\0\x01\x02", "not text, gzip or .xlsx"),
        (gzip.compress(SAMPLE.read_bytes())[:200], "damaged or cut off"),
        (b"PK\x03\x04 broken", "not a readable .xlsx"),
        (ROWS[1:], "'egg' of paragraph 9025 lacks step 1"),
        (ROWS[:-1], "lacks step"),
        ([row for row in ROWS if row[2] != "egg"], "'egg' of paragraph 9025 is missing"),
        ([row for row in ROWS if row[0] != "9026"], "paragraph 9026 is missing"),
        (
            with_first("9025", 1, "eggs", *FIRST[3:]),
            "file:1: paragraph 9025 has no 'eggs'; the nearest is 'egg'",
        ),
        (with_first("9025", "x", *FIRST[2:]), "file:1: the step 'x' is not a whole number"),
        (with_first("9025", 99, *FIRST[2:]), "has a step 99, outside 1 to"),
        (with_first("9025", 0, *FIRST[2:]), "has a step 0"),
        (with_first(*FIRST[:3], "JUMP", "x", "y"), "file:1: 'JUMP' is not an action"),
        (with_first(*FIRST[:3], "NONE", "x", "y"), "NONE from 'x' to 'y' contradicts itself"),
        (with_first(*FIRST[:3], "CREATE", "?", "y"), "CREATE goes from - to"),
        (with_first(*FIRST[:3], "MOVE", "x", "-"), "MOVE has a place or ? on both sides"),
        (with_first(*FIRST[:3], "MOVE", "x", ""), "MOVE has an empty location"),
        ([*ROWS, [*FIRST[:3], "NONE", "z", "z"]], "a different row for step 1 already, on line 1"),
        ([[*row[:3], row[3][0], *row[4:]] for row in ROWS], "'C' is not an action"),
        (tsv(with_first(*FIRST[:5], "pond, deep")).replace("\t", ","), "Put quotes around"),
        (
            [
                [*HEAD, "gold_action", "gold_before", "gold_after", "action", "before", "now"],
                *([*row, "NONE", "?", "?"] for row in ROWS),
            ],
            "unclear which to score",
        ),
        (
            [
                ["recipe", "step", "no", "name", "label", "prediction"],
                *([*row, 0] for row in rows_of(SAMPLE_RECIPES)),
            ],
            "also 'prediction'",
        ),
        ([[*HEAD, "what", "after", "before"], *ROWS], "Swap those two columns"),
        ("a\t" * 3_000 + "\n" + tsv(ROWS), "more than 2,000 cells"),
        ([[*row[:3], *row[4:]] for row in ROWS], "convert --to action"),
        (
            (DATA / "location/sample/dev.jsonl").read_text(),
            "it is for sample dev, not for sample test",
        ),
        (SAMPLE_RECIPES.read_text(), "Pass --gold sample-recipes --split test"),
        ([[1, 1, "a", "NONE", "-", "-"]], "it holds no document of sample test"),
        (
            '{"para_id": "9025", "participants": ["a"], "states": []}',
            "it has neither sentences nor tracks",
        ),
        ('{"para_id": "9025", "participants": [', "file:1: the JSON is broken"),
        (with_first("9025", 1001, *FIRST[2:]), "more than 1,000 steps"),
        (with_first(*FIRST[:5], "x" * 10_001), "more than 10,000 characters"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_wrong_file(cli, workdir, content, message):
    result = cli("score", write("file", content), "--gold", "sample", "--json")
    assert (result.code, result.out) == (2, "")
    assert message in result.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["score", "nowhere.tsv", "--gold", "sample"], "no such file"),
        (["score", ".", "--gold", "sample"], "it is a folder"),
        (["score", SAMPLE, "--gold", "smaple"], "The nearest is 'sample'"),
        (["score", SAMPLE, "--gold", "gold.tsv"], "gold.tsv: no such file"),
        (["score", SAMPLE, "--gold", "."], "holds no gold"),
        (["score", SAMPLE, "--gold", "sample", "--split", "val"], "There is no split 'val'"),
        (["score", SAMPLE, "--gold", "sample", "--identical"], "narrows --shared-with"),
        (["compare", SAMPLE, "--gold", "sample"], "two or more systems"),
        (["compare", SAMPLE, SAMPLE, "--gold", "sample", "--metric", "bleu"], "no metric"),
        (["explain", SAMPLE, "--gold", "sample", "--doc", "1"], "documents of sample test"),
        (["convert", SAMPLE, "--to", "presence"], "cannot hold the location task"),
        (["convert", SAMPLE, "--out", SAMPLE / "below-a-file"], "Cannot write"),
        (["official", "-p", SAMPLE_RECIPES, "-a", SAMPLE_RECIPES], "holds no ProPara grids"),
        (["leaderboard", "--results", "mine"], "There is no folder mine"),
        (["data", "fetch", "prop"], "The nearest is 'propara'"),
    ],
)
def test_a_wrong_argument(cli, workdir, arguments, message):
    result = cli(*arguments)
    assert (result.code, result.out) == (2, "")
    assert message in result.err


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        (4, "0.7", "'0.7' is neither 0 nor 1"),
        (2, "0", "has no ingredient 0"),
        (3, "lard", "not 'lard'"),
    ],
)
def test_a_wrong_presence_row(tmp_path, column, value, message):
    rows = rows_of(SAMPLE_RECIPES)
    rows[0][column] = value
    with pytest.raises(InputError, match=message):
        score(write(tmp_path / "file", rows), "sample-recipes")


def test_logits_of_the_wrong_shape(tmp_path):
    np.save(tmp_path / "logits.npy", np.zeros((5, 2)))
    with pytest.raises(InputError, match="not 282 × 2 numbers"):
        score(tmp_path / "logits.npy", "sample-recipes")


def test_a_name_that_only_case_could_tell_apart():
    with pytest.raises(InputError, match="could be 'Skin' or 'skin'"):
        score({"1": {"SKIN": ["x", "-"]}}, gold_of(grid({"Skin": "-|x", "skin": "x|-"})))


@pytest.mark.parametrize(
    ("predictions", "message"),
    [
        (7, "neither a path nor a mapping"),
        ({}, "no document of toy"),
        ({"1": []}, "0 tracks for 1 entities"),
        ({"1": ["xy"]}, "'xy' is not a track"),
        ({"1": [["x", 3]]}, "3 is not a location"),
        ({"1": [["x", "y", "z"]]}, "has a step 2"),
        ({"1": [[("CREATE", "x", "y")]]}, "contradicts itself"),
    ],
)
def test_wrong_values_in_memory(predictions, message):
    with pytest.raises(InputError, match=message):
        score(predictions, gold_of(grid({"a": "x|y"})))


def test_validate_lists_every_problem_where_score_lists_some_of_each_kind(cli, workdir):
    rows = [[*row[:3], "JUMP", *row[4:]] for row in ROWS[:30]] + ROWS[30:-1]
    listed, brief = (cli(c, write("file", rows), "--gold", "sample") for c in ("validate", "score"))
    assert (listed.code, brief.code) == (2, 2)
    assert all(f"file:{line}: 'JUMP'" in listed.err for line in range(1, 31))
    assert (brief.err.count("JUMP"), brief.err.count("lacks step")) == (5, 1)
    assert "31 problems" in brief.err
    assert cli("validate", SAMPLE, "--gold", "sample").code == 0


def test_allow_missing_takes_gaps_as_unchanged_and_signs_for_it(tmp_path):
    gold = gold_of(grid({"a": "x|x|y|y", "b": "?|?|?|?"}), grid({"c": "?|?"}, "2"))
    scores = score(
        write(tmp_path / "file", [[1, 2, "a", "MOVE", "x", "y"]]), gold, allow_missing=True
    )
    assert scores["document.f1"] == 100
    assert scores.signature.endswith("|allow-missing:6")


def test_incomplete_gold_is_not_offered_allow_missing(tmp_path):
    with pytest.raises(InputError, match=r"lacks step 1\. Add the rows\.$"):
        load_gold(write(tmp_path / "gold", ROWS[1:]))


@pytest.mark.parametrize("packing", ["plain", "gzip", "xlsx", "one cell", "one row"])
def test_input_past_a_limit_is_refused_in_little_memory(packing, tmp_path, monkeypatch):
    piece = {"one cell": b"x", "one row": b"x\t"}.get(packing, tsv([FIRST]).encode())
    data = piece * (31_000_000 // len(piece))
    if not packing.startswith("one"):
        for module in (source, table):
            monkeypatch.setattr(module, "MAX_BYTES", 30_000_000)
    if packing == "xlsx":
        with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("xl/sharedStrings.xml", data)
        data = packed.getvalue()
        import openpyxl  # noqa: F401  (its own memory is not the file's)
    path = write(tmp_path / "large", gzip.compress(data, 1) if packing == "gzip" else data)
    gold = load_gold("sample")
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="which is the limit"):
            score(path, gold)
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "command",
    [
        "convert run/predictions.tsv --out run/predictions.tsv",
        "convert run --to grids --out run/predictions.tsv",
        "submit run --gold gold.tsv --out ./gold.tsv",
        "explain run/predictions.tsv --gold gold.tsv --out run/predictions.tsv",
        "official -p run/predictions.tsv -a gold.tsv -o gold.tsv",
        "data export sample --format action --split test --out .",
    ],
)
def test_no_input_is_overwritten(cli, workdir, command):
    files = [workdir / name for name in ("run/predictions.tsv", "gold.tsv", "test/answers.tsv")]
    for file in files:
        file.parent.mkdir(exist_ok=True)
        write(file, ROWS)
    assert cli(*command.split()).code == 2
    assert [rows_of(file) for file in files] == [ROWS] * 3
