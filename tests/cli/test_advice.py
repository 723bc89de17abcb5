"""Advice must work. The `cli` fixture also checks every message that any test brings about."""

import re

import pytest
from helpers import DATA, SAMPLE, rows_of, write
from support.advice import FLAG, QUOTED, assert_advice_exists, assert_commands_exist, flags_of
from support.source import messages

from propara_eval.cli import COMMANDS

GOLD = DATA / "location/sample/test.jsonl"
ROWS = rows_of(SAMPLE)
READERS = {
    "score": ["score", "file", "--gold", "sample"],
    "validate": ["validate", "file", "--gold", "sample"],
    "explain": ["explain", "file", "--gold", "sample"],
    "compare": ["compare", "file", SAMPLE, "--gold", "sample", "--resamples", 10],
    "convert": ["convert", "file", "--gold", "sample", "--to", "grids"],
    "submit": ["submit", "file", "--gold", "sample"],
    "official": ["official", "-p", "file", "-a", GOLD],
    "results add": ["results", "add", "file", "--name", "mine", "--gold", "sample"],
}
FAULTS = {
    "a participant missing": [row for row in ROWS if row[2] != "egg"],
    "another split": (DATA / "location/sample/dev.jsonl").read_text(),
    "a contradiction": [[*ROWS[0][:3], "CREATE", "?", "pond"], *ROWS[1:]],
    "None for absent": [[cell if cell != "-" else "None" for cell in row] for row in ROWS],
}


def test_every_flag_and_command_in_the_source_exists():
    groups = [["data", name] for name in ("add", "export")] + [["results", "add"]]
    known = set().union(*map(flags_of, [[], *groups, *([name] for name in COMMANDS)]))
    sentences = [m for m in messages() if re.search(r"\w \w", m)]
    assert sum("--" in sentence for sentence in sentences) > 50
    for sentence in sentences:
        assert_commands_exist(sentence)
        if sentence.count("`") % 2 == 0:
            assert set(FLAG.findall(QUOTED.sub("", sentence))) <= known, sentence


@pytest.mark.parametrize("advice", ["Pass --allow-missing.", "Run `score --repair`.", "`data get`"])
def test_the_check_can_fail(advice):
    with pytest.raises(AssertionError):
        assert_advice_exists(advice, ["official"])


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("reader", READERS)
@pytest.mark.slow
def test_following_the_advice_mends_the_input(reader, fault, cli, workdir):
    write("file", FAULTS[fault])
    command = READERS[reader]
    refused = cli(*command)
    assert refused.code == 2
    if "`convert --repair`" in refused.err:
        assert cli("convert", "file", "--repair", "--out", "mended").code == 0
        (workdir / "mended").replace("file")
    elif advice := re.search(r"[Pp]ass (--allow-missing|--gold \w+ --split \w+)", refused.err):
        command = [*command, *advice[1].split()]
        if reader == "compare" and "--split" in command:
            command[2] = "file"
    else:
        assert "--" not in refused.err
        return
    assert cli(*command).code == 0


def test_a_failed_fetch_does_not_suggest_itself(cli, home):
    failed = cli("data", "fetch", "crts")
    assert (failed.code, "data add crts" in failed.err) == (2, True)
    assert "data fetch" not in failed.err
