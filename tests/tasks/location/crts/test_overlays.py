import pytest
from crts_examples import KILN, POND, participants_of, save
from helpers import code_block
from openpyxl import Workbook

from propara_eval import load_gold
from propara_eval.tasks.location.crts.edits import Edit, apply_edit
from propara_eval.tasks.location.grids import Change, LocationGrid

WHY = "name-confusion\tA reason."


@pytest.fixture
def overlay(cli, home, workdir):
    """Writes an overlay on a small added corpus, given its rows."""
    cli("data", "add", "base", save(workdir / "test.jsonl", POND, KILN))
    head = f"overlay_version\t1\nbase\tbase\ntest\t{load_gold('base').data_hash}\n"
    head += "paragraph\tedit\tstep\tsubject\tvalue\ttype\treason\n"

    def write(*rows):
        (path := workdir / "edits.tsv").write_text(head + "".join(f"{row}\n" for row in rows))
        return path

    return write


def test_every_edit(cli, overlay):
    path = overlay(
        f"1\tsplit\t3\tice\tnew ice\t{WHY}",
        "1\treword\t3\tIce\tNew ice",
        "# The melting and the running are two events.",
        "1\tsplit-step\t2\t, and the\t. | The\tmultiple-transitions\tA reason.",
        "1\tset\t2\tice\t-",
        "1\tset\t2\twater\tpond",
        f"1\trename\t\twater\tmelt\t{WHY}",
        "1\tadd\t\tfrost\t?",
        "1\tset\t1..2\tfrost\tpond",
        "1\tset\t4..\tfrost\tnull",
        "1\tadd\t\tspare\t-",
        "1\tremove\t\tspare",
        "2\tdrop\t\t\t\tnon-process\tA reason.",
    )
    assert cli("data", "add", "mine", path).code == 0
    (grid,) = load_gold("mine").grids
    assert grid.document.sentences[1:] == (
        "The ice melts.",
        "The water runs to a ditch.",
        "New ice forms there.",
    )
    assert participants_of(grid) == [
        "ice: pond, pond, -, -, -",
        "new ice: -, -, -, -, ditch",
        "melt: -, -, pond, ditch, -",
        "frost: ?, pond, pond, ?, -",
    ]


def test_an_edit_keeps_a_move_between_unknown_places():
    track = (Change("MOVE", "?", "?"), Change("NONE", "?", "?"))
    edited = apply_edit(LocationGrid(KILN.document, (track,)), Edit("set", "2", "clay", "kiln"))
    assert edited.tracks == ((track[0], Change("MOVE", "?", "kiln")),)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (f"1\tpaint\t1\tice\tx\t{WHY}", "'paint' is not an edit"),
        (f"1\tset\t\tice\tx\t{WHY}", "Fill in step, subject, value"),
        (f"1\tset\t4\tice\tx\t{WHY}", "'4' is not a step from 0 to 3"),
        (f"1\tset\t3..2\tice\tx\t{WHY}", "'2' is not a step from 3 to 3"),
        (f"1\tset\t1\tsnow\tx\t{WHY}", "no participant 'snow'"),
        (f"1\trename\t\tice\twater\t{WHY}", "'water' is a participant already"),
        (f"1\treword\t2\tmelt\tx\t{WHY}", "has 'melt' 0 times"),
        (f"1\tsplit-step\t2\tand\tso\t{WHY}", "does not make two steps"),
        (f"2\tremove\t\tclay\t\t{WHY}", "its last participant"),
        (f"9\tset\t1\tice\tx\t{WHY}", "has no paragraph '9'"),
        ("1\tset\t1\tice\tx", "has no reason"),
        ("1\tset\t1\tice\tx\ttypo\tA reason.", "'typo' is not an error type"),
        (f"1\tset\t1\tice\tx\t{WHY}\tmore", "a cell too many"),
    ],
)
def test_a_bad_edit_is_refused_with_its_line(cli, overlay, home, row, cause):
    result = cli("data", "add", "mine", overlay(row))
    assert result.code == 2
    assert "edits.tsv:5: " in result.err
    assert cause in result.err
    assert not (home / "datasets/mine").exists()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("version\t1", "version\t2", "Upgrade propara-eval"),
        ("base\tbase\n", "", "no base"),
        ("\treason", "", "the column reason is missing"),
        ("base\tbase", "bass\tbase", "'bass' does not fit"),
    ],
)
def test_a_bad_head_is_refused(cli, overlay, old, new, cause):
    path = overlay()
    path.write_text(path.read_text().replace(old, new))
    assert cause in cli("data", "add", "mine", path).err


def test_another_base_is_refused_even_if_the_edits_would_fit(cli, overlay, workdir):
    path = overlay(f"1\tset\t1\tice\tx\t{WHY}")
    cli("data", "add", "base", save(workdir / "test.jsonl", POND), "--replace")
    result = cli("data", "add", "mine", path)
    assert (result.code, "written for another base test" in result.err) == (2, True)


def test_an_overlay_in_a_workbook(cli, overlay):
    book = Workbook()
    for line in overlay(f"2\tdrop\t\t\t\t{WHY}").read_text().splitlines():
        book.active.append(line.split("\t"))
    book.save("edits.xlsx")
    cli("data", "add", "mine", "edits.xlsx")
    assert load_gold("mine").grids == (POND,)


def test_an_overlay_as_a_spreadsheet_saves_it(cli, overlay):
    path = overlay('1\tset\t1.0\tice\t"reeds; mud"\tName-Confusion\tA reason.')
    text = "My edits\n\n" + path.read_text().replace("\t", ";").replace("base;base", "base;base;;")
    path.write_text(text, encoding="utf-16", newline="\r\n")
    assert cli("data", "add", "mine", path).code == 0
    assert participants_of(load_gold("mine").grids[0])[0] == "ice: pond, reeds; mud, -, ditch"


def test_columns_may_come_in_any_order_and_with_notes(cli, overlay):
    path = overlay(f"ask Sam\tdrop\t\t\t\t{WHY}\t2")
    text = path.read_text().replace("paragraph", "note").replace("\treason", "\treason\tParagraph")
    path.write_text(text)
    cli("data", "add", "mine", path)
    assert load_gold("mine").grids == (POND,)


def test_the_example_in_the_docs(cli, home, workdir):
    example = code_block("", "overlay_version")
    (workdir / "edits.tsv").write_text(example)
    assert cli("data", "add", "mine", "edits.tsv").code == 0
    assert "apple pulp" in load_gold("mine", "dev").documents[0].entities


def test_the_caveats_of_base_and_overlay_reach_the_result(cli, home, workdir):
    cli("audit", "sample", "--fixes", "edits.tsv")
    path = workdir / "edits.tsv"
    path.write_text(path.read_text().replace("base\t", "caveat\tMine.\nbase\t"))
    cli("data", "add", "mine", path)
    assert load_gold("mine", "dev").caveat == f"{load_gold('sample').caveat} Mine."


def test_written_fixes_mend_the_corpus_and_overwrite_nothing(cli, overlay):
    assert cli("audit", "base", "--fixes", "fixes.tsv").code == 0
    cli("data", "add", "mended", "fixes.tsv")
    assert cli("audit", "base", "--json").json["counts"]["test"]["created again"] == 1
    assert not any(f["certain"] for f in cli("audit", "mended", "--json").json["findings"])
    assert "exists" in cli("audit", "base", "--fixes", "fixes.tsv").err


def test_an_overlay_cannot_be_added_as_crts(cli, overlay):
    assert "not the authors' corpus" in cli("data", "add", "crts", overlay()).err


def test_an_id_that_recurs_across_splits_is_never_taken_for_one_paragraph(cli, home, workdir):
    for split in ("train", "dev"):
        save(workdir / f"corpus/{split}.jsonl", POND)
    cli("data", "add", "base", "corpus")
    assert "Compare one --split" in cli("audit", "base", "--against", "corpus").err
    cli("audit", "base", "--fixes", "both.tsv")
    assert (
        "several splits of base have a paragraph '1'" in cli("data", "add", "mine", "both.tsv").err
    )
    for split in ("train", "dev"):
        cli("audit", "base", "--split", split, "--fixes", f"{split}.tsv")
        assert cli("data", "add", "mine", f"{split}.tsv").code == 0
    assert load_gold("mine", "train").grids != load_gold("base", "train").grids
