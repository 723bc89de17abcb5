"""Every leaderboard ranks its runs among the published systems, and tells the truth about them."""

import re
import shutil
from pathlib import Path

import pytest
from helpers import DATA, SAMPLE, amend_record, cells_of, write

from propara_eval import score
from propara_eval.boards.reported import reported_on
from propara_eval.systems.published import published_systems


def section(page, title):
    """The rows of its first table, by their names."""
    table = re.search(rf"^## {title}\n.*?(^\|.*?\n)(\n|\Z)", page, re.DOTALL | re.MULTILINE)[1]
    return {next(iter(row.values())): row for row in cells_of(table)}


@pytest.fixture
def page(cli, real_data, home, workdir):
    def page(*arguments):
        result = cli("leaderboard", "--resamples", 500, "--out", "page.md", *arguments)
        assert result.code == 0, result.err
        return Path("page.md").read_text().replace("\\", "")

    return page


def test_kiest(real_data):
    scores = score("KIEST", "openpi")
    figures = [round(scores[f"openpi.{name}_f1"], 2) for name in ("exact", "bleu", "rouge")]
    assert figures == [7.71, 23.91, 39.17]


def test_the_summary_names_each_rows_source_and_leaves_out_the_draft(page, cli):
    cli("run", "--predictor", "rules", "--gold", "propara", "crts-draft")
    summary = page()
    assert "crts-draft" not in summary
    rows = section(summary, "ProPara test")
    assert list(rows["MeeT"]) == ["system", "Doc. F1", "Sent. micro", "source", "paper"]
    assert re.fullmatch(r"56\.7\S* \[[\d.]+,\s[\d.]+\]", rows["MeeT"]["Sent. micro"])
    kinds = [rows[name]["source"] for name in ("MeeT", "KOALA", "rules", "humans")]
    assert kinds == ["recomputed", "quoted", "our run", "reference, quoted"]
    assert rows["humans"]["Sent. micro"] == "79.7"
    assert "## ProPara-CRTS test\n\n### Quoted from Ye et al." in summary
    assert section(summary, "ProPara-CRTS test")["GPT-4o-mini"]["ProPara F1"] == "55.0‡"
    # Each system stands once, and the details have its variants and the long tail.
    assert len({name.partition(" (")[0] for name in rows}) == len(rows)
    details = Path("page-details.md").read_text().replace("\\", "")
    assert all(f"| {system.name} |" in details for system in published_systems("location"))


def test_boxes_have_floors_a_figure_and_the_best_quoted_models(page, cli):
    cli("run", "--predictor", "no-change", "last-mention", "--gold", "boxes")
    summary = page()
    rows = section(summary, "Boxes test")
    assert list(rows) == ["last-mention", "no-change", "every box empty", "the last mention"]
    assert "Not significantly above the floor, every box empty (34.3): no-change." in summary
    assert "![accuracy by operations](page-boxes.svg)" in summary
    assert "1: 100.0, 0.0, " in Path("page-boxes.svg").read_text()
    details = Path("page-details.md").read_text()
    assert ("CodeLlama-70b-Instruct-hf | 64.9 |" in summary, "phi-1" in summary) == (True, False)
    assert "| 5.1 | 90.48 | 1.42 | 11.17 |" in details


def test_a_row_that_does_not_beat_the_floor_is_named(page, cli):
    cli("run", "--predictor", "exact-match", "first-occurrence", "--gold", "recipes")
    assert "Not significantly above the floor, always present (59.9): exact-match. " in page()
    assert "above the floor" not in page("--metrics", "accuracy")


def test_the_quoted_rows_of_ye_et_al_are_those_of_their_tables(tmp_path):
    tables = [table for table in reported_on(["crts"], tmp_path) if table.source.startswith("Ye")]
    printed = [(row[1], table.figures_in(row).items()) for table in tables for row in table.rows]
    systems = [system for system in published_systems("location") if system.year == 2025]
    assert len(systems) == 8
    for system in systems:
        for label, data in (("propara test", "ProPara"), ("crts test", "ProPara-CRTS")):
            quoted = {
                m.removeprefix("document."): f for m, f in system.quotes[label].figures.items()
            }
            assert any(data == tested and quoted.items() <= figures for tested, figures in printed)


@pytest.mark.slow
def test_an_empty_folder_has_every_benchmark(page):
    text = page()
    assert all(
        f"## {name} test" in text for name in ("ProPara", "OpenPI", "RECIPES", "ProPara-CRTS")
    )
    assert "OpenPI test: KIEST leads" in text


def test_a_users_run_stands_among_the_published_and_rows_can_be_chosen(page, cli):
    cli("run", "--predictor", "rules", "--out", "run")
    cli("results", "add", "run", "--name", "Ours")
    cli("results", "add", "MeeT")
    text = page()
    assert {"Ours", "MeeT", "KOALA"} <= set(section(text, "ProPara test"))
    assert (text.count("| MeeT | **73.1"), "OpenPI" in text) == (1, False)
    chosen = section(page("--systems", "Ours", "cgli"), "ProPara test")
    assert list(chosen) == ["CGLI", "Ours", "everything created"]
    assert "the highest figure is the quoted 70.4 of KOALA" in page("--systems", "Ours", "KOALA")


def test_offline_it_says_which_rows_it_lacks(page, cli, monkeypatch):
    cli("run", "--predictor", "rules")
    cli("score", "LEMON")
    Path("nothing").mkdir()
    monkeypatch.setenv("PROPARA_EVAL_MIRROR", "nothing")
    text = page()
    assert re.search("could not be recomputed: .*MeeT on propara test", text)
    assert "leads" not in text
    assert {"rules", "LEMON", "KOALA"} <= set(section(text, "ProPara test"))
    assert cli("leaderboard", "--check").code == 1


def test_runs_on_crts_join_its_section(page, cli):
    cli("data", "export", "propara", "--out", "corpus")
    lines = Path("corpus/test.jsonl").read_text()
    write("corpus/test.jsonl", lines.replace('"soil"', '"loam"'))
    assert cli("data", "add", "crts", "corpus").code == 0
    cli("run", "--predictor", "rules", "--gold", "crts")
    text = page()
    assert text.count("## ProPara-CRTS test") == 1
    assert {"rules", "CGLI (Ye et al.'s run)"} <= set(section(text, "ProPara-CRTS test"))
    assert "| ProPara F1 |" in text


def test_a_model_that_was_tuned_on_flan_is_marked_on_propara_and_its_editions(
    real_data, cli, workdir
):
    for gold, is_marked in (("propara", True), ("crts-draft", True), ("sample", False)):
        cli("run", "--predictor", "rules", "--gold", gold, "--split", "dev", "--out", gold + "_")
        amend_record(gold + "_", provenance={"model": "x/FLAN-t5"})
        assert ("tuned on Flan" in cli("table", gold + "_").out) == is_marked


def test_a_doubtful_quote_is_marked_in_a_papers_table(real_data, cli):
    out = cli("table", "GPT-4o-mini", "humans", "MeeT", "--against", "MeeT").out
    mini, humans, _ = cells_of(out)
    assert (mini["Doc. F1"], humans["Sent. micro"]) == ("55.0‡", "79.7")
    assert "imply 54.2 for F1" in out


@pytest.mark.parametrize(("is_here", "lab"), [(True, "lab"), (False, "lab"), (False, "my lab")])
def test_nothing_for_sharing_holds_an_absolute_path(cli, home, workdir, monkeypatch, is_here, lab):
    corpus = shutil.copytree(DATA / "location/sample", workdir / lab / "deep/down/corpus")
    files = [
        shutil.copy(SAMPLE, corpus / "same.tsv"),
        shutil.copy(corpus / "test.jsonl", corpus.parent / "same.jsonl"),
    ]
    results = workdir / "results"
    cli(
        "run",
        "--predictor",
        "logreg",
        "rules",
        "--gold",
        corpus,
        "--train",
        corpus,
        "--out",
        results,
    )
    cli(
        "results",
        "add",
        files[0],
        "--name",
        "A",
        "--gold",
        corpus,
        "--train",
        corpus.parent,
        "--results",
        results,
    )
    if not is_here:
        (workdir / "elsewhere").mkdir()
        monkeypatch.chdir(workdir / "elsewhere")
    commands = [
        ("explain", files[1], "--gold", corpus, "--format", "html"),
        *(
            ("table", *files, results, "--gold", corpus, "--format", f)
            for f in ("md", "latex", "csv")
        ),
        *(
            ("compare", *files, "--gold", corpus, "--breakdown", "--format", f)
            for f in ("svg", "csv")
        ),
        *(
            ("leaderboard", "--results", results, "--format", f, "-o", "-")
            for f in ("md", "html", "json")
        ),
    ]
    for command in commands:
        result = cli(*command)
        assert result.code == 0, result.err
        assert str(workdir) not in re.sub(r"\\allowbreak{}|\\", "", result.out), command
