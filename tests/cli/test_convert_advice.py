"""The conversions in docs/formats.md work on a real run's output, and a refusal's advice works."""

import re

from conftest import ROOT
from helpers import grid, write, write_grids

from propara_eval import Change, run


def test_the_documented_conversions_take_the_output_of_rules(cli, workdir):
    run("rules", "sample", "train", out="run")
    text = (workdir / "run/predictions.tsv").read_text()
    assert "MOVE\t?\t?" in text
    write("predictions.tsv", text)
    page = (
        (ROOT / "docs/formats.md")
        .read_text()
        .replace("--gold propara", "--gold sample --split train")
    )
    commands = re.findall(r"^propara-eval (convert predictions.tsv [^#\n]*)", page, re.M)
    assert [cli(*command.split()).code for command in commands] == [0, 0, 0]


def test_losses_are_listed_by_repair_and_not_by_validate(cli, workdir):
    write("file", write_grids([grid({"ice": (Change("MOVE", "?", "?"),) * 9})], "action"))
    assert "4 more like these; --repair lists them" in cli("convert", "file", "--to", "grids").err
    assert cli("convert", "file", "--to", "grids", "--repair").err.count(" becomes ") == 9
