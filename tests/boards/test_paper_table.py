"""`table`, and the published systems that it can name."""

import shutil
import statistics
from pathlib import Path

import pytest
from helpers import DATA, SAMPLE, cells_of, overfull_boxes, records_of, write

from propara_eval import compare, document_errors, load_gold, score
from propara_eval.render.typesetting import GREEK
from propara_eval.systems.published import published_systems

GOLD = DATA / "location/sample/test.jsonl"


@pytest.fixture
def mine(real_data, workdir, cli):
    cli("run", "--predictor", "rules", "--out", "rules")
    return shutil.copy("rules/predictions.tsv", "mine.tsv")


def test_the_fields_table_has_the_rows_in_the_order_given(mine, cli):
    latex = cli("table", mine, "meet", "CGLI", "KOALA", "--format", "latex", "--label", "tab:a").out
    heading, *rows = (line for line in latex.splitlines() if line.count(" & ") == 8)
    assert heading == r"System & P & R & F1 & Cat-1 & Cat-2 & Cat-3 & macro & micro \\"
    assert [row.split()[0] for row in rows] == ["mine", "MeeT", "CGLI", r"KOALA$^\dagger$"]
    assert [row.split(" & ")[3] for row in rows] == ["58.5", r"\textbf{73.1}", "72.4", "70.4"]
    assert rows[3].count("--") == 7
    assert "Document level" in latex
    assert r"$^\dagger$~Quoted from" in latex
    assert "gold:4be9a2a2aecb" in latex
    assert r"\label{tab:a}" in latex


@pytest.mark.slow
def test_every_kind_of_table_fits_an_acl_page(mine, cli):
    seeds = f"Ours, with a rather long name (large)={mine},MeeT,CGLI"
    everyone = [s.name for s in published_systems("location") if "propara test" in s.quotes]
    commands = [
        [mine, "MeeT", "CGLI", "KOALA"],
        [seeds, *everyone, "LEMON", "--ci", "--against", "LEMON", "--resamples", 99],
        ["GPT-2", "--gold", "openpi", "--ci", "--resamples", 99],
        [f"{' '.join(GREEK)}=ET_GPT", "--gold", "recipes"],
        ["MeeT", "--gold", "recipe-locations"],
        [mine, "MeeT", "CGLI", "KOALA", "--metrics", "precision", "recall", "f1"],
    ]
    tables = [cli("table", *command, "--format", "latex").out for command in commands]
    assert all(r"\toprule" in table for table in tables)
    assert r"\begin{table*}" in tables[0]
    assert r"\begin{table}" in tables[-1]
    assert overfull_boxes("".join(tables)) == []
    assert overfull_boxes(tables[0].replace("table*", "table")) != []


def test_seeds_show_as_mean_and_deviation(cli):
    values = [score(SAMPLE, "sample")["document.f1"], 100]
    out = cli("table", f"Ours={SAMPLE},{GOLD}", "--gold", "sample", "--metrics", "f1").out
    ((name, figure),) = (row.values() for row in cells_of(out))
    mean, deviation = statistics.mean(values), statistics.stdev(values)
    assert (name, figure) == ("Ours", f"{mean:.1f} ± {deviation:.1f}")
    assert "over 2 seeds (Ours)" in out
    assert load_gold("sample").caveat in out


def test_against_marks_what_compare_finds_significant(mine, cli):
    arguments = (mine, "CGLI", "KOALA", "--against", "MeeT", "--metrics", "f1")
    figures = [list(row.values())[1] for row in cells_of(cli("table", *arguments).out)]
    assert figures == [r"58.5\*", "72.4", "70.4", "**73.1**"]
    tests = compare([mine, "CGLI", "MeeT"], metrics=["f1"], against="MeeT")
    assert list(tests["p_holm"] < 0.05) == [True, False]


def test_csv_says_where_each_row_comes_from(real_data, cli):
    meet, tslm = records_of(cli("table", "MeeT", "TSLM", "--format", "csv", "--digits", 2))
    assert (meet["source"], meet["citation"]) == ("recomputed", "Singh et al., 2023")
    assert tslm["source"].startswith("quoted from")
    assert (tslm["document.f1"], tslm["sentence_annotators.cat1"]) == ("68.6", "78.81")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["table", "MeeT", "--against", "KOALA"], "only quoted figures for KOALA"),
        (["compare", "MeeT", "KOALA"], "only quoted figures for KOALA"),
        (["explain", "koala"], "only quoted figures for KOALA"),
        (["table", "KOALA", "--split", "dev"], "only for all of propara test"),
        (["table", "GPT-2"], "known only on openpi"),
        (["table", "Meat"], "no file or published system"),
        (["table", "MeeT", "--metrics", "f2"], "f2"),
        (["table", "MeeT", "--label", "tab:a"], "Only LaTeX has labels"),
        (["table", "MeeT", "--format", "latex", "--label", "a}b"], "cannot take the label"),
    ],
)
def test_refusals(real_data, cli, workdir, arguments, message):
    result = cli(*arguments)
    assert (result.code, result.out) == (2, "")
    assert message in result.err


def test_a_file_comes_before_a_published_system_of_its_name(mine, cli):
    shutil.copy(mine, "MeeT")
    result = cli("table", "MeeT", "--format", "csv")
    assert records_of(result)[0]["document.f1"] == "58.5"
    assert "does not stand for the published MeeT" in result.err


def test_compare_and_explain_take_names_and_published_runs(real_data, cli, workdir):
    cli("results", "add", "MeeT")
    (folder,) = Path("results").iterdir()
    by_name, by_folder = (
        cli("compare", system, "cgli", "--metric", "f1", "--json").json["pairs"][0]
        for system in ("MeeT", folder)
    )
    assert by_name["difference"] == by_folder["difference"] == pytest.approx(0.74, abs=0.01)
    explained = [cli("explain", system, "--doc", 37, "--json").json for system in ("meet", folder)]
    assert explained[0] == explained[1]


def test_the_table_never_overwrites_its_input(mine, cli):
    before = Path(mine).read_bytes()
    assert cli("table", f"Ours={mine}", "--out", mine).code == 2
    assert Path(mine).read_bytes() == before


@pytest.mark.parametrize("against", ["CGLI", "cgli"])
def test_against_tells_a_file_from_its_published_namesake(mine, cli, against):
    shutil.copy(mine, "cgli.tsv")
    assert f"Differs from {against} " in cli("table", "cgli.tsv", "CGLI", "--against", against).out
    assert len(cells_of(cli("table", "cgli.tsv", "--against", "CGLI").out)) == 2


def test_the_caption_says_what_is_not_tested_and_what_is_filled_in(mine, cli):
    write("part.tsv", "".join(Path(mine).read_text().splitlines(keepends=True)[:-3]))
    out = cli("table", "part.tsv", "--allow-missing", "--against", "ProLocal").out
    assert "Not tested: P, R, F1. A test needs" in out
    assert "part: 3 missing cells are taken as unchanged." in out


def test_rows_have_names_that_tell_them_apart(cli, home, workdir):
    cli("data", "add", "mine", DATA / "location/sample")
    for seed, file in enumerate((SAMPLE, GOLD)):
        cli("results", "add", file, "--name", "A", "--gold", "mine", "--seed", seed)
    cli("results", "add", SAMPLE, "--name", "B", "--gold", "mine", "--train", "other")
    systems = (*sorted(Path("results").glob("?_*")), f"C (k=5)={SAMPLE}")
    records = records_of(cli("table", *systems, "--gold", "mine", "--format", "csv"))
    names = ["A, seed 0", "A, seed 1", "B, trained on other", "C (k=5)"]
    assert [record["system"] for record in records] == names
    twice = cli("table", f"A={SAMPLE}", f"A={GOLD}", "--gold", "mine")
    assert "Two rows would be called A" in twice.err


def test_compare_names_its_rows_as_table_does_and_keeps_paths_in_json(cli, home, workdir):
    cli("data", "add", "mine", DATA / "location/sample")
    cli("results", "add", SAMPLE, "--name", "Ours", "--gold", "mine")
    (folder,) = Path("results").glob("ours_*")
    command = ("compare", folder, f"org/model={GOLD}", "--gold", "mine")
    rows = cli(*command).out.splitlines()[2:4]
    assert [row.split()[:2] for row in rows] == [["a", "Ours"], ["b", "org/model"]]
    assert cli(*command, "--json").json["pairs"][0]["a"] == str(folder)


def test_a_tex_file_gets_latex_with_greek_letters(cli, workdir):
    cli("table", f"β→Λ={SAMPLE}", "--gold", "sample", "--out", "table.tex")
    assert r"$\beta$$\rightarrow$$\Lambda$ & " in Path("table.tex").read_text()


def test_a_system_without_locations_gets_none_wrong(real_data, cli):
    result = cli("explain", "ET_BERT", "--json")
    kinds = [error["kind"] for each in result.json["documents"] for error in each["errors"]]
    assert "wrong step" in kinds
    assert "wrong place" not in kinds
    assert "with location" not in result.out
    assert "predicts no locations" in result.err
    assert list(document_errors("ET_BERT")["kind"]) == kinds


def test_a_mark_has_room_of_its_own_and_the_digits_stay_in_line(mine, cli):
    latex = cli("table", mine, "CGLI", "--against", "MeeT", "--metrics", "f1", "--format", "latex")
    cells = [line.split(" & ")[1] for line in latex.out.splitlines() if " & " in line]
    assert cells[-3:-1] == [r"58.5$^*$ \\", r"72.4\phantom{$^*$} \\"]
    assert "Differs from" not in latex.out.partition(r"\caption")[2]
