"""Files as people save them score as the clean file does."""

import csv
import gzip
import io
import json
import random
import subprocess
import sys
from dataclasses import replace

import pandas as pd
import pytest
from helpers import (
    DATA,
    SAMPLE,
    SAMPLE_RECIPES,
    gold_of,
    grid,
    rows_of,
    tsv,
    workbook,
    write,
    write_grids,
)

from propara_eval import InputError, load_gold, score

HEADER = ["paragraph", "step", "participant", "action", "before", "after"]


def delimited(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def column(index, change):
    return lambda rows: [[*row[:index], change(row[index]), *row[index + 1 :]] for row in rows]


FOR_BOTH_TASKS = {
    "shuffled": lambda rows: random.Random(0).sample(rows, len(rows)),
    "crlf": lambda rows: tsv(rows).replace("\n", "\r\n"),
    "cr": lambda rows: tsv(rows).replace("\n", "\r"),
    "no last newline": lambda rows: tsv(rows).rstrip(),
    "bom": lambda rows: tsv(rows).encode("utf-8-sig"),
    "utf-16": lambda rows: tsv(rows).encode("utf-16"),
    "utf-32": lambda rows: tsv(rows).encode("utf-32"),
    "windows-1252": lambda rows: ("Résultats – final\n" + tsv(rows)).encode("cp1252"),
    "commas": delimited,
    "semicolons": lambda rows: delimited(rows, delimiter=";"),
    "all quoted": lambda rows: delimited(rows, quoting=csv.QUOTE_ALL),
    "tabs from a csv writer": lambda rows: delimited(rows, delimiter="\t"),
    "tabs, all quoted": lambda rows: delimited(rows, delimiter="\t", quoting=csv.QUOTE_ALL),
    "xlsx": lambda rows: workbook(rows, index=False, header=False),
    "xlsx with an index": workbook,
    "pandas index and numbers": lambda rows: pd.DataFrame(rows).to_csv(),
    "pandas numbers": lambda rows: pd.DataFrame(rows).to_csv(sep="\t", index=False),
    "title and header": lambda rows: [
        ["My system, run 2"],
        [],
        list("abcdef")[: len(rows[0])],
        *rows,
    ],
    "blank rows": lambda rows: [line for row in rows for line in (row, [], [""] * 5)],
    "padded": lambda rows: [[f" {cell}  " for cell in row] for row in rows],
    "decimal steps": column(1, lambda step: f"{step}.0"),
    "steps from 0": column(1, lambda step: int(step) - 1),
    "gzip": lambda rows: gzip.compress(tsv(rows).encode()),
    "every row twice": lambda rows: rows + rows,
    "another document": lambda rows: [*rows, ["77777", *rows[0][1:]]],
}
FOR_LOCATIONS = {
    "header": lambda rows: [HEADER, *rows],
    "header and index": lambda rows: pd.DataFrame(rows, columns=HEADER).to_csv(sep="\t"),
    "header repeated": lambda rows: [HEADER, *rows[:9], HEADER, *rows[9:]],
    "columns in another order": lambda rows: [row[::-1] for row in [HEADER, *rows]],
    "decimal ids": column(0, lambda id: f"{id}.0"),
    "upper-case names": column(2, str.upper),
    "alias spacing": column(2, lambda name: name.replace(";", " ;  ")),
    "no alias spacing": column(2, lambda name: ";".join(map(str.strip, name.split(";")))),
    "lower-case actions": column(3, str.lower),
    "null and unk": lambda rows: [
        [{"-": "null", "?": "unk"}.get(c, c) for c in row] for row in rows
    ],
    "empty for unknown": lambda rows: [r[:4] if r[3:] == ["NONE", "?", "?"] else r for r in rows],
}

WITH_A_NOTICE = ("windows-1252", "steps from 0", "another document", "empty for unknown")


def assert_same_scores(clean, name, variant, tmp_path):
    gold = load_gold(name)
    untidy = write(tmp_path / "untidy", (FOR_BOTH_TASKS | FOR_LOCATIONS)[variant](rows_of(clean)))
    assert untidy.read_bytes() != clean.read_bytes()
    ours, expected = score(untidy, gold), score(clean, gold)
    assert ours.to_dict() == expected.to_dict()
    notices = [notice for notice in ours.notices if "CSV quoting" not in notice]
    assert (len(notices) > len(expected.notices)) == (variant in WITH_A_NOTICE)


@pytest.mark.parametrize("variant", FOR_BOTH_TASKS | FOR_LOCATIONS)
def test_the_sample(variant, tmp_path):
    assert_same_scores(SAMPLE, "sample", variant, tmp_path)


@pytest.mark.parametrize("variant", FOR_BOTH_TASKS)
def test_the_sample_recipes(variant, tmp_path):
    assert_same_scores(SAMPLE_RECIPES, "sample-recipes", variant, tmp_path)


@pytest.mark.parametrize("variant", FOR_BOTH_TASKS | FOR_LOCATIONS)
@pytest.mark.slow
def test_meet(variant, published, tmp_path):
    assert_same_scores(published("predictions: MeeT (test)"), "propara", variant, tmp_path)


@pytest.mark.parametrize("variant", ["commas", "tabs from a csv writer"])
def test_recipes_whose_ids_hold_quotes(variant, recipes_predictions, tmp_path):
    assert_same_scores(recipes_predictions, "recipes", variant, tmp_path)


@pytest.mark.parametrize(
    "variant", [v for v in FOR_BOTH_TASKS if v not in ("every row twice", "another document")]
)
def test_gold_by_path(variant, tmp_path):
    gold = load_gold("sample")
    rows = [line.split("\t") for line in write_grids(gold.grids, "action").splitlines()]
    untidy = load_gold(write(tmp_path / "gold", FOR_BOTH_TASKS[variant](rows)))
    assert untidy.label_hash == gold.label_hash
    ours, clean = (score(SAMPLE, g, ci=True, resamples=50).to_dict() for g in (untidy, gold))
    assert [ours[key] for key in ("document", "sentence_grid", "ci")] == [
        clean[key] for key in ("document", "sentence_grid", "ci")
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("place", [";éé", "池塘", "пруд", "½ cup", "−😀"])
def test_a_short_unicode_file_is_never_taken_for_another_encoding(place, encoding, tmp_path):
    gold = load_gold(write(tmp_path / "gold", f"1\t1\t;\tDESTROY\t{place}\t-\n".encode(encoding)))
    assert gold.grids[0].tracks[0][0].before == place


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("place", ["pond", ";éé", "池塘"])
def test_utf_16_without_a_mark_is_refused_and_never_misread(place, encoding, tmp_path):
    path = write(tmp_path / "gold", f"1\t1\t;\tDESTROY\t{place}\t-\n".encode(encoding))
    with pytest.raises(InputError, match="UTF-16 with no byte order mark"):
        load_gold(path)


def test_standard_input():
    command = [sys.executable, "-m", "propara_eval", "score", "-", "--gold", "sample", "--json"]
    done = subprocess.run(
        command, input=gzip.compress(SAMPLE.read_bytes()), capture_output=True, check=True
    )
    assert json.loads(done.stdout) == score(SAMPLE, "sample").to_dict()


def test_grids_may_be_an_indented_array(tmp_path):
    records = list(map(json.loads, (DATA / "location/sample/test.jsonl").read_text().splitlines()))
    assert (
        score(write(tmp_path / "grids", json.dumps(records, indent=1)), "sample")["document.f1"]
        == 100
    )


@pytest.mark.parametrize(
    ("change", "notice"),
    [
        (FOR_BOTH_TASKS["steps from 0"], "numbered from 0"),
        (FOR_BOTH_TASKS["another document"], "1 other paragraphs are ignored (77777)"),
        (FOR_LOCATIONS["empty for unknown"], "read as unknown"),
        (lambda rows: [[*rows[0], "more"], *rows[1:]], "those cells are ignored"),
        (lambda rows: [row + row[3:] for row in rows], "the columns after number 6 are ignored"),
        (FOR_BOTH_TASKS["windows-1252"], "is read as Windows-1252"),
    ],
)
def test_what_is_assumed_is_said(change, notice, tmp_path):
    (said,) = score(write(tmp_path / "file", change(rows_of(SAMPLE))), "sample").notices
    assert notice in said


@pytest.mark.parametrize("other", ['"air"', '"air, high up"'])
def test_quotes_that_belong_to_a_place_are_kept(tmp_path, other):
    rows = [[1, 1, "a", "MOVE", other, '"soil"']]
    assert load_gold(write(tmp_path / "gold", rows)).grids[0].tracks[0][0][1:] == (other, '"soil"')


def test_names_match_exactly_before_they_match_by_case():
    gold = gold_of(grid({"Skin": "-|x", "skin": "x|-"}))
    assert score({"1": {"skin": ["x", "-"], "Skin": ["-", "x"]}}, gold)["document.f1"] == 100


def test_the_rows_of_a_twice_listed_participant_pair_up(tmp_path):
    first, second = grid({"a": "x|-|-"}).tracks[0], grid({"a": "-|-|y"}).tracks[0]
    rows = [
        [1, step, "a", *change] for track in (first, second) for step, change in enumerate(track, 1)
    ]
    for order in (rows, sorted(rows)):
        gold = load_gold(write(tmp_path / "gold", order))
        assert gold.grids[0].tracks == (first, second)
        assert "lists 'a' 2 times" in gold.notices[0]


@pytest.mark.parametrize("split", ["train", "dev", "test"])
@pytest.mark.parametrize("source", ["{}: answers", "{}: grids as json", "{}: grids as tsv", None])
def test_every_published_form_of_the_gold_agrees(source, split, published):
    what = (
        f"ProPara {source.format(split)}" if source else "ProPara, all splits: spreadsheet export"
    )
    by_path, named = load_gold(published(what), split), load_gold("propara", split)
    assert _tracks(by_path) == _tracks(named)
    assert by_path.label_hash == named.label_hash or split == "train"
    assert {d.id: d.sentences for d in by_path.documents} == {
        d.id: d.sentences for d in named.documents
    }


def _tracks(gold):
    return {
        g.document.id: sorted(zip(g.document.entities, g.tracks, strict=True)) for g in gold.grids
    }


def test_the_order_of_namesakes_is_part_of_the_signature():
    both = grid({"a": "x|-", "b": "-|y"})
    twins = replace(both, document=replace(both.document, entities=("a", "a")))
    assert (
        gold_of(twins).label_hash != gold_of(replace(twins, tracks=twins.tracks[::-1])).label_hash
    )


def test_the_seven_column_sample_is_matched_through_the_golds_aliases(published, tmp_path):
    path = published("predictions: sample, 7 columns (test)")
    gold = load_gold()
    tracks = {}
    for paragraph, *rest in rows_of(path):
        tracks.setdefault((paragraph, rest[1]), []).append(rest)
    renamed = [
        [id, step, name, before, after]
        for id, annotation in gold.annotations.items()
        for name, (_, alias) in annotation.vocabulary.items()
        for step, _, before, after, *_ in tracks.get((id, name)) or tracks[id, alias.lower()]
    ]
    assert dict(score(path, gold)) == dict(score(write(tmp_path / "renamed", renamed), gold))
