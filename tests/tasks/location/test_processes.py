"""The model-written paragraphs are well formed, like ProPara's, and apart from its dev and test."""

from dataclasses import replace

import pytest
from check_processes import check, overlap

from propara_eval import InputError, load_gold
from propara_eval.tasks.location.processes import PROCESSES, files, read_paragraphs

FILES = files()


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_each_file_has_trains_rates_and_no_overlap(path, real_data):
    assert check([path], drop=False)


def test_no_paragraph_stands_twice():
    gold = load_gold("processes", "train")
    assert len({document.sentences for document in gold.documents}) == PROCESSES.sizes["train"]
    assert (len(gold.grids), len(set(gold.prompts.values()))) == (2016, 898)


def test_a_held_out_paragraph_is_caught(real_data):
    ours, theirs = read_paragraphs(FILES[0])[0], load_gold("propara", "dev").grids[0]
    assert overlap(ours._replace(grid=replace(ours.grid, document=theirs.document)))
    grids = real_data["ProPara dev: grids as tsv"].read_text()
    assert overlap(ours._replace(topic=grids.partition("PROMPT: ")[2].partition("\t")[0]))


def test_a_missing_state_is_refused(tmp_path):
    (path := tmp_path / "bad.txt").write_text("# Why?\n1. Ice melts.\n* ice = ?\n")
    with pytest.raises(InputError, match="needs 2 states"):
        read_paragraphs(path)
