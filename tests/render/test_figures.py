"""Figures for a paper, and the files that commands write."""

import json
import re
from itertools import combinations
from pathlib import Path

import pytest
from helpers import DATA, SAMPLE, overfull_boxes, records_of, write

from propara_eval.render import plot

pytestmark = pytest.mark.slow

GOLD = DATA / "location/sample/test.jsonl"
BOTH = (f"a $x$ _b 中={SAMPLE}", f"{'a long name ' * 6}={GOLD}", "--gold", "sample")


@pytest.fixture
def drawn(monkeypatch):
    """The figures that were saved, as matplotlib laid them out."""
    figures, save = [], plot._saved

    def keep(figure, *arguments):
        saved = save(figure, *arguments)
        figure.draw_without_rendering()
        figures.append(figure)
        return saved

    monkeypatch.setattr(plot, "_saved", keep)
    return figures


def assert_legible(figure):
    texts = [*(text for legend in figure.legends for text in legend.get_texts())]
    for axes in figure.axes:
        texts += [*axes.texts, *axes.get_xticklabels(), axes.xaxis.label, axes.yaxis.label]
    boxes = [(text.get_text(), text.get_window_extent()) for text in texts if text.get_text()]
    assert min(text.get_fontsize() for text in texts) >= 7
    for text, box in boxes:
        assert figure.bbox.padded(1).contains(*box.min), text
        assert figure.bbox.padded(1).contains(*box.max), text
    assert not [(a, b) for (a, one), (b, other) in combinations(boxes, 2) if one.overlaps(other)]


@pytest.mark.parametrize("command", [["compare"], ["compare", "--by", "steps"]])
def test_a_figure_is_what_its_suffix_says_and_fits_a_column(command, cli, workdir, drawn):
    for name, start in {"a.pdf": b"%PDF", "a.PNG": b"\x89PNG", "a.svg": b"<?xml"}.items():
        assert cli(command[0], *BOTH, "--metrics", "f1", *command[1:], "--out", name).code == 0
        assert Path(name).read_bytes().startswith(start)
    assert b"/Type3" not in Path("a.pdf").read_bytes()
    svg = Path("a.svg").read_text()
    assert ">a $x$ _b 中<" in svg
    assert re.search("<dc:description>[^<]*propara-eval:", svg)
    assert not re.search("propara-eval[^<]*</text>", svg)
    for figure in drawn:
        assert figure.get_figwidth() * 2.54 <= 7.7
        assert_legible(figure)


def test_a_figure_has_the_figures_of_the_csv(cli, workdir, drawn):
    cli("compare", *BOTH, "--breakdown", "--out", "a.pdf")
    rows = records_of(cli("compare", *BOTH, "--breakdown", "--format", "csv"))
    (figure,) = drawn
    assert_legible(figure)
    assert figure.get_figheight() * 2.54 < 24
    for axes in figure.axes:
        panel = axes.get_xlabel(), axes.get_ylabel().replace("\n", " ")
        own = [row for row in rows if (row["by"], row["measure"]) == panel and not row["less"]]
        expected = [float(row[key]) for row in own for key in ("rate", "low", "high") if row[key]]
        values = [value for line in axes.lines for value in line.get_ydata()]
        assert sorted(values) == pytest.approx(sorted(expected), abs=1e-3)
    assert ("steps", "document F1") in [(a.get_xlabel(), a.get_ylabel()) for a in figure.axes]


def test_long_scenarios_stay_legible(cli, workdir, drawn):
    sizes = ("--documents", 8, "--operations", 70)
    cli("data", "generate", "boxes", "--seed", 0, "--out", "long", *sizes)
    cli("run", "--predictor", "no-change", "--gold", "long", "--out", "floor")
    command = ("compare", "floor", "long/test.jsonl", "--by", "operations", "operations on any box")
    for out in ("a.png", "a.tex"):
        assert cli(*command, "--out", out).code == 0
    assert_legible(*drawn)
    latex = Path("a.tex").read_text()
    assert overfull_boxes(latex) == []
    rows = records_of(cli(*command, "--format", "csv"))
    assert len(re.findall("^operations", latex, re.MULTILINE)) == len(rows) / 3


def test_latex_has_its_signature_in_a_comment(cli):
    latex = cli("table", SAMPLE, "--gold", "sample", "--format", "latex").out
    (line,) = (line for line in latex.splitlines() if "gold:" in line)
    assert line.startswith("% propara-eval:")
    assert "Scored with propara-eval" in latex


@pytest.mark.parametrize(
    "arguments",
    [
        ["compare", SAMPLE, GOLD, "--out", "a.jpg"],
        ["compare", SAMPLE, GOLD, "--json", "--out", "a.pdf"],
        ["explain", SAMPLE, "--out", "a.eps"],
        ["explain", SAMPLE, "--format", "pdf", "--out", "a.png"],
        ["table", SAMPLE, "--out", "a.pdf"],
        ["leaderboard", "--out", "a.docx"],
    ],
)
def test_a_suffix_that_would_mislead_is_refused(arguments, cli, workdir):
    result = cli(*arguments, "--gold", "sample")
    assert (result.code, Path(arguments[-1]).suffix in result.err) == (2, True)
    assert not list(workdir.iterdir())


@pytest.fixture
def results(cli, home, workdir):
    cli("data", "add", "mine", DATA / "location/sample")
    for name, file in (("flawed", SAMPLE), ("perfect", GOLD)):
        cli("results", "add", file, "--name", name, "--gold", "mine")


@pytest.mark.parametrize(
    "name", ["leaderboard.md", "leaderboard-details.md", "leaderboard.svg", "leaderboard.html"]
)
def test_the_leaderboard_replaces_only_its_own_files(name, results, cli, workdir):
    command = ("leaderboard", "--resamples", 9, "--format", "html" if "html" in name else "md")
    write(name, "# Leaderboard\n\nMy notes on `propara-eval leaderboard`.\n")
    assert "would be lost" in cli(*command).err
    assert [path.name for path in workdir.glob("leaderboard*")] == [name]
    assert "My notes" in Path(name).read_text()
    Path(name).unlink()
    assert [cli(*command).code, cli(*command).code] == [0, 0]


def test_check_passes_a_figure_that_another_matplotlib_drew(results, cli):
    cli("leaderboard")
    svg = Path("leaderboard.svg").read_text()
    write("leaderboard.svg", re.sub(r' d="[^"]*"', ' d="M 0 0"', svg))
    assert cli("leaderboard", "--check").code == 0
    write("leaderboard.svg", re.sub(r"(flawed: [\d.]+) \[", r"\1 [1", svg))
    assert cli("leaderboard", "--check").code == 1


@pytest.mark.parametrize("gold", ["sample", "./sample"])
def test_a_result_can_be_written_again_beside_its_inputs(gold, cli, workdir):
    cli("data", "export", "sample", "--out", "sample")
    cli("run", "--predictor", "rules", "--gold", gold, "--out", "run")
    for out in ("sample/table.md", "sample/table.csv", "run/table.tex") * 2:
        assert cli("table", "run", "--gold", gold, "--out", out).code == 0
    for out in ("run/run.json", "run/predictions.tsv"):
        assert "among the inputs" in cli("compare", "run", GOLD, "--json", "--out", out).err
    assert json.loads(Path("run/run.json").read_text())["status"] == "finished"
    result = cli("table", "run", "--gold", "./sample", "--format", "csv", "-o", "sample/test.jsonl")
    assert "among the inputs" in result.err
