"""`--help` shows each command with its whole summary."""

import re

import pytest

from propara_eval.cli import COMMANDS


@pytest.fixture(autouse=True)
def eighty_columns(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")


def test_each_command_has_one_whole_line_under_its_job(cli):
    _, _, _, *jobs = cli("--help").out.strip().split("\n\n")
    listed = []
    for job in jobs:
        heading, *lines = job.splitlines()
        assert heading.endswith(":")
        for line in lines:
            assert re.fullmatch(r"  \w+ +[A-Z].*\w\.", line), line
            assert len(line) <= 80
            listed.append(line.split()[0])
    assert listed == list(COMMANDS)
    assert len(jobs) > 1


@pytest.mark.parametrize("group", [[], ["data"], ["results"]])
def test_a_narrow_terminal_cuts_no_summary_off(cli, monkeypatch, group):
    monkeypatch.setenv("COLUMNS", "50")
    assert not re.search(r"[a-z,]\.\.\.$", cli(*group, "--help").out, re.MULTILINE)
