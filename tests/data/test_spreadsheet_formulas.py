"""What is written for a spreadsheet holds no formula, and reads back as it was."""

import csv
import io

import openpyxl
import pytest
from helpers import write, write_grids

from propara_eval import Document, LocationGrid, load_gold, track_from_states
from propara_eval.tasks.location.crts import ErrorType
from propara_eval.tasks.location.crts.edits import Correction, Edit
from propara_eval.tasks.location.crts.overlays import Overlay, read_overlay, write_overlay

TEXTS = ("=1+1", "+ salt", "-5 degrees", "@home", "'=1+1", "'tis")
GRID = LocationGrid(Document("1", TEXTS, ("=ice",)), (track_from_states(["-", *TEXTS]),))


def rows_in(text, delimiter):
    rows = list(csv.reader(io.StringIO(text), delimiter=delimiter))
    assert [c for row in rows for c in row if c != "-" and c.startswith(tuple("=+-@"))] == []
    return rows


@pytest.mark.parametrize(
    ("format", "out"),
    [("grid-csv", "a.csv"), ("grid-tsv", "a.tsv"), ("grid-tsv", "a.csv"), ("action", "a.csv")],
)
def test_a_table_has_no_formula_and_reads_back(format, out, cli, workdir):
    write("gold.jsonl", write_grids([GRID], "grids"))
    assert cli("convert", "gold.jsonl", "--to", format, "--out", out).code == 0
    rows = rows_in((workdir / out).read_text(), "," if out == "a.csv" else "\t")
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save("saved.xlsx")
    for path in (out, "saved.xlsx"):
        (back,) = load_gold(path).grids
        assert (back.tracks, back.document.entities) == (GRID.tracks, ("=ice",))
        assert format == "action" or back.document.sentences == TEXTS


def test_the_official_evaluator_gets_cells_as_they_are(tmp_path):
    text = write_grids([GRID], "action")
    assert text.startswith("1\t1\t=ice\tCREATE\t-\t=1+1\n")
    assert load_gold(write(tmp_path / "file", text)).grids[0].tracks == GRID.tracks


def test_an_overlay_has_no_formula_and_reads_back(tmp_path):
    edit = Edit("set", "1", "=ice", "-5 degrees")
    text = write_overlay(
        Overlay(
            "", "sample", {"test": "0"}, [Correction("1", next(iter(ErrorType)), "=1", (edit,))]
        )
    )
    rows_in(text, "\t")
    (correction,) = read_overlay(write(tmp_path / "overlay.tsv", text)).corrections
    assert (correction.reason, correction.edits[0][:4]) == ("=1", edit[:4])
