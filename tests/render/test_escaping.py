"""Users' text stays text in every format, and the LaTeX compiles."""

import csv
import io
import json
import shutil
import sys
from html import escape
from pathlib import Path
from xml.etree import ElementTree

import pytest
from helpers import DATA, SAMPLE, SAMPLE_RECIPES, explored_in, overfull_boxes, write
from markdown_it import MarkdownIt

from propara_eval.systems.published import STORE

NAME = "=a|b_c_ <b>x 5% [red] *y* \\z $& #1~^é中"
SENTENCE = "=1+1 </template><script>document.title='run'</script> | _a_ [bold]50%"


@pytest.fixture
def board(cli, home, workdir):
    lines = [
        json.loads(line) for line in (DATA / "location/sample/test.jsonl").read_text().splitlines()
    ]
    for record in lines:
        record["sentence_texts"][0] = SENTENCE
    cli("data", "add", "mine", write("test.jsonl", "\n".join(map(json.dumps, lines))))
    cli("data", "add", "dishes", DATA / "presence/sample")
    cli(
        "results", "add", SAMPLE, "--name", NAME, "--gold", "mine", "--train", "[x]", "--note", NAME
    )
    cli("results", "add", "test.jsonl", "--name", "perfect", "--gold", "mine")
    cli("results", "add", SAMPLE_RECIPES, "--name", "cook", "--gold", "dishes")
    Path("results/reported").mkdir()
    paper = (STORE / "gupta-durrett-2019.json").read_text()
    write("results/reported/paper.json", paper.replace("Gupta and Durrett", "Others"))
    return lambda *arguments: cli("leaderboard", *arguments).out


def test_markdown_and_its_plot(board):
    board()
    parser = MarkdownIt().enable(["table", "strikethrough"])
    summary = parser.render(Path("leaderboard.md").read_text())
    details = parser.render(Path("leaderboard-details.md").read_text())
    for html in (summary, details):
        assert f'<td style="text-align:left">{escape(NAME)}, trained on [x]</td>' in html
        assert "<strong>100.0</strong>" in html
    assert f"<li>{escape(NAME)}: {escape(NAME)}.</li>" in details
    drawn = ElementTree.parse("leaderboard.svg").findall(".//{*}text")
    assert NAME in " ".join(text.text for text in drawn)


def test_csv_cannot_hold_a_formula(board):
    rows = list(csv.DictReader(io.StringIO(board("--format", "csv"))))
    assert rows[1]["system"] == f"'{NAME}"
    assert rows[0]["F1"] == "100.0"


@pytest.mark.parametrize("is_terminal", [True, False])
def test_standard_output(board, cli, monkeypatch, is_terminal):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: is_terminal)
    monkeypatch.setenv("COLUMNS", "300")
    assert ("──" in cli("score", SAMPLE, "--gold", "mine").out) == is_terminal
    assert SENTENCE in cli("explain", SAMPLE, "--gold", "mine").out
    page = cli("explain", SAMPLE, "--gold", "mine", "--format", "html").out
    assert "document.title='run'" not in page
    assert f"1. {SENTENCE}" in explored_in(page)[0]["documents"][0]["steps"]
    odd = shutil.copy(SAMPLE, "[red]\x1b[2J:smile:")
    assert "[red]\\x1b[2J:smile:" in cli("compare", SAMPLE, odd, "--gold", "mine").out


@pytest.mark.slow
def test_latex_compiles_and_shows_the_name(board):
    body = board("--format", "latex")
    assert overfull_boxes(body) == []
    assert r"=a\textbar{}b\_c\_ \textless{}b\textgreater{}x" in body
    assert r"5\% {[}red{]}" in body
    assert r"\textbf{100.0}" in body
