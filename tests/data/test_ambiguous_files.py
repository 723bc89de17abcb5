"""Ordinary accidents that once gave a wrong score in silence. `faults/` has an example of each."""

import io
import json
import sqlite3
import unicodedata
from contextlib import closing

import openpyxl
import pandas as pd
import pytest
from helpers import FAULTS, rows_of, tsv, write, write_grids

from propara_eval import InputError, compare, load_gold, score

GOLD, PRESENCE_GOLD = FAULTS / "gold.jsonl", FAULTS / "presence-gold.jsonl"
CLEAN_F1 = pytest.approx(83.28, abs=0.01)
COLUMNS = ["para", "t", "who", "act", "src", "dst"]
CLEAN = pd.DataFrame(rows_of(FAULTS / "clean.tsv"), columns=COLUMNS)
RECORDS = [json.loads(line) for line in (FAULTS / "gold-echoed.jsonl").read_text().splitlines()]


def gold_frame(path, format, columns):
    lines = write_grids(load_gold(path).grids, format).splitlines()
    return pd.DataFrame([line.split("\t") for line in lines], columns=columns)


def workbook(frame, **options):
    frame.to_excel(file := io.BytesIO(), **options)
    return file.getvalue()


def records_with(change):
    return pd.DataFrame(map(change, RECORDS)).to_json(orient="records", lines=True)


def without(record, key):
    return {name: value for name, value in record.items() if name != key}


def gold_beside_locations():
    return gold_frame(GOLD, "action", COLUMNS).merge(CLEAN, on=COLUMNS[:3])


def gold_beside_presence():
    names = ["r", "t", "n", "what", "y"]
    predicted = pd.DataFrame(rows_of(FAULTS / "presence-clean.tsv"), columns=names)
    return gold_frame(PRESENCE_GOLD, "presence", names).merge(predicted, on=names[:4])


def five_columns(*names):
    return CLEAN.assign(tag=CLEAN.act.str[0], p=0.5)[[*COLUMNS[:3], *names]]


REFUSED = {
    "gold-echoed.jsonl": (None, ["'states'", "'top1_original'"]),
    "output by name": (
        lambda: records_with(
            lambda r: (
                without(r, "top1_original")
                | {"output": dict(zip(r["participants"], r["top1_original"], strict=True))}
            )
        ),
        ["'states'", "'output'"],
    ),
    "tags by step": (
        lambda: records_with(
            lambda r: (
                without(r, "top1_original") | {"tags": [["O", "O"]] * len(r["sentence_texts"])}
            )
        ),
        ["'states'", "'tags'"],
    ),
    "presence echoed": (
        lambda: json.dumps(json.loads(PRESENCE_GOLD.read_text()) | {"out": [[1, 0, 0]] * 3}),
        ["'gold'", "'out'"],
    ),
    "gold-beside.tsv": (None, ["'gold_action'", "'act'"]),
    "merged": (lambda: gold_beside_locations().to_csv(), ["'act_x'", "'act_y'"]),
    "merged, for one seed": (
        lambda: (
            gold_beside_locations()
            .add_suffix("_seed0")
            .rename(columns={"act_y_seed0": "pred_seed0"})
            .to_csv()
        ),
        ["'pred_seed0'"],
    ),
    "merged, no header": (
        lambda: gold_beside_locations().to_csv(sep="\t", header=False, index=False),
        ["column 4", "column 7"],
    ),
    "locations only, in a workbook": (
        lambda: workbook(gold_beside_locations().drop(columns=["act_y", "src_y"])),
        ["'dst_x'", "'dst_y'"],
    ),
    "presence-gold-beside.tsv": (None, ["'label'", "'y_hat'"]),
    "presence merged": (lambda: gold_beside_presence().to_csv(sep=";"), ["'y_x'", "'y_y'"]),
    "presence, no header": (
        lambda: gold_beside_presence().to_csv(header=False, index=False),
        ["column 5", "column 6"],
    ),
    "presence as booleans": (
        lambda: workbook(gold_beside_presence().assign(y_y=lambda f: f.y_y == "1"), index=False),
        ["'y_x'", "'y_y'"],
    ),
    "tags-and-step-0.tsv": (None, ["fit no format", "name, before, after"]),
    "location, then tag": (lambda: five_columns("dst", "tag").to_csv(), ["fit no format"]),
    "location and chance": (lambda: workbook(five_columns("dst", "p")), ["fit no format"]),
    "tag, then location": (lambda: five_columns("tag", "dst").to_csv(sep="\t"), ["fit no format"]),
    "one-json-array.json": (None, ["'id', 'entity', 'locations'", "'para_id', 'participants'"]),
    "rows as JSON": (lambda: CLEAN.to_json(orient="records"), ["'para', 't'", "'states'"]),
    "columns as JSON": (lambda: CLEAN.to_json(), ["'para', 't'", "'states'"]),
    "a table schema": (lambda: CLEAN.to_json(orient="table", indent=2), ["'schema', 'data'"]),
}


@pytest.mark.parametrize("name", REFUSED)
def test_an_ambiguous_file_gets_one_message(name, tmp_path):
    make, words = REFUSED[name]
    path = write(tmp_path / "file", make()) if make else FAULTS / name
    with pytest.raises(InputError) as refusal:
        score(path, PRESENCE_GOLD if name.startswith("presence") else GOLD)
    assert len(refusal.value.problems) == 1
    assert [word for word in words if word not in str(refusal.value)] == []


def test_columns_that_are_no_second_labels_change_nothing(tmp_path):
    plain = CLEAN.assign(confidence=0.5, note="-", sentence="It goes to the hill.")
    named = gold_beside_locations().iloc[:, [0, 1, 2, 6, 7, 8, 3, 4, 5]]
    named.columns = [*COLUMNS, "gold_act", "gold_src", "gold_dst"]
    for frame in (plain, named, CLEAN.assign(error="none", span=CLEAN.dst)):
        assert score(write(tmp_path / "file", frame.to_csv()), GOLD)["document.f1"] == CLEAN_F1


def test_settings_and_confidences_are_no_second_labels(tmp_path):
    presence = pd.DataFrame(rows_of(FAULTS / "presence-clean.tsv")).assign(t=0, sure=1.0)
    scores = score(write(tmp_path / "file", presence.to_csv(header=False)), PRESENCE_GOLD)
    assert scores["recipes.f1"] == pytest.approx(72.73, abs=0.01)
    records = records_with(
        lambda r: (
            without(r, "top1_original")
            | {"states": r["top1_original"], "p": [[0.9] * len(track) for track in r["states"]]}
        )
    )
    assert score(write(tmp_path / "file", records), GOLD)["document.f1"] == CLEAN_F1


def with_absent_as(marker):
    """A grid table, in which only the marker says where an entity is absent."""
    rows = []
    for record in RECORDS:
        rows.append([record["para_id"], "SID", "PARTICIPANTS", *record["participants"]])
        for number, states in enumerate(zip(*record["top1_original"], strict=True), 1):
            rows.append([record["para_id"], f"state{number}", "", *states])
    return pd.DataFrame(rows).replace({"-": marker})


def through_sqlite():
    with closing(sqlite3.connect(":memory:")) as database:
        with_absent_as(None).to_sql("grid", database, index=False)
        rows = database.execute("SELECT * FROM grid").fetchall()
    return tsv([[r"\N" if cell is None else cell for cell in row] for row in rows])


def retyped(old, new):
    book = openpyxl.Workbook()
    for row in CLEAN.replace(old, new, regex=True).itertuples(index=False):
        book.active.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def accented(encoding):
    return CLEAN.to_csv(index=False).encode(encoding)


NOTICED = {
    "absent-as-NA.jsonl": (None, [":1: 'NA'", "write -"]),
    "absent-as-minus-sign.jsonl": (None, ["'−'", "write -"]),
    "pandas' NA": (lambda: with_absent_as(None).to_csv(na_rep="<NA>"), ["'<NA>'", "write -"]),
    "SQL's null": (through_sqlite, [r"'\\N'", "write -"]),
    "a spreadsheet's dash": (lambda: workbook(with_absent_as("'-")), ['"\'-"', "write -"]),
    "curly-apostrophe.tsv": (None, [":2:", "U+2019"]),
    "decomposed-accent.tsv": (None, [":8:", "U+0301"]),
    "no-break space": (lambda: retyped("salt lake", "salt\u00a0lake"), [":14:", "U+00A0"]),
    "ligature and zero width": (lambda: retyped("hill", "hi\u200bll"), ["U+200B"]),
    "accent for apostrophe": (lambda: retyped("'", "\u00b4"), [":2:", "U+00B4"]),
    "one-stray-byte.tsv": (None, ["Windows-1252"]),
    "saved by Excel": (lambda: accented("cp1252"), ["Windows-1252"]),
    "saved as Latin-1": (lambda: accented("latin-1"), ["Windows-1252"]),
    "a pasted title": (lambda: "Résultat\n".encode("cp1252") + accented("utf-8"), ["Windows-1252"]),
}


@pytest.mark.parametrize("name", NOTICED)
def test_a_message_names_the_cause_and_repair_mends_it(name, cli, workdir):
    make, words = NOTICED[name]
    path = write("file", make()) if make else FAULTS / name
    code, _, said = cli("score", path, "--gold", GOLD)
    assert code == (2 if "write -" in words else 0)  # Another mark for absent is refused.
    assert [word for word in words if word not in said] == []
    with_gold = ["--gold", GOLD] if "--gold" in said else []
    assert cli("convert", path, "--repair", *with_gold, "--out", "mended.tsv").code == 0
    mended = score("mended.tsv", GOLD)
    assert (mended["document.f1"], mended.notices) == (CLEAN_F1, ())


@pytest.mark.parametrize(
    "marks", [{"-": "None"}, {"-": "0"}, {"-": "gone"}, {"-": "NA", "?": "NA"}], ids=str
)
def test_repair_keeps_the_events_of_a_file_with_other_marks(marks, cli, workdir):
    write("file", CLEAN.replace(marks).to_csv(sep="\t", index=False, header=False))
    assert "`convert --repair`" in cli("score", "file", "--gold", GOLD).err
    assert cli("convert", "file", "--repair").out == (FAULTS / "clean.tsv").read_text()


def test_any_other_word_for_absent_gets_a_notice(tmp_path):
    (notice,) = score(write(tmp_path / "file", with_absent_as("nowhere").to_csv()), GOLD).notices
    assert "no location is absent" in notice


def test_an_empty_value_is_the_mark_that_the_file_lacks(tmp_path):
    with pytest.raises(
        InputError, match=r"'NaN' is read as a place. If it means unknown, write \?"
    ):
        score(write(tmp_path / "file", CLEAN.replace({"?": "NaN"}).to_csv()), GOLD)


def test_spelling_that_agrees_with_the_text_gets_no_notice(tmp_path):
    decomposed = unicodedata.normalize("NFD", GOLD.read_text())
    gold = write(tmp_path / "gold.jsonl", decomposed)
    assert score(FAULTS / "decomposed-accent.tsv", gold).notices == ()
    assert "U+00E9" in score(FAULTS / "clean.tsv", gold).notices[0]


ECHO = """
from propara_eval import load_gold

class Echo:
    tasks = ("location",)

    def predict(self, documents):
        for grid in load_gold("gold.jsonl").grids:
            yield grid.tracks
"""


@pytest.mark.parametrize(
    "command",
    [
        "score gold.jsonl",
        "validate gold.jsonl",
        "explain gold.jsonl",
        "compare gold.jsonl gold.jsonl --resamples 9",
        "results add gold.jsonl --name mine",
        "run --predictor echo_gold:Echo",
    ],
)
def test_predictions_equal_to_the_gold_get_a_notice_on_every_route(
    command, cli, workdir, monkeypatch
):
    write("gold.jsonl", GOLD.read_text())
    write("echo_gold.py", ECHO)
    monkeypatch.syspath_prepend(workdir)
    for _ in range(2):  # The second time, `run` finds its work done.
        assert "every label equals the gold" in cli(*command.split(), "--gold", GOLD).err
    if command.startswith(("run", "results")):
        assert "every label equals the gold" in cli("leaderboard", "--resamples", 9).err


def test_tracks_in_memory_get_notices(capsys):
    states = {r["para_id"]: list(map(list, r["states"])) for r in RECORDS}
    states[RECORDS[0]["para_id"]][0][0] = "NA"
    changes = {
        grid.document.id: [[("NONE", "", "")] * len(track) for track in grid.tracks]
        for grid in load_gold(GOLD).grids
    }
    assert "'NA' is read as a place" in repr(score(states, GOLD))
    assert "read as unknown" in score(changes, GOLD).notices[0]
    compare({"a": states, "b": changes}, GOLD, resamples=9)
    assert "'NA' is read as a place" in capsys.readouterr().err


def test_the_size_limit_does_not_shut_out_what_was_stored(cli, home, workdir, monkeypatch):
    cli("data", "add", "mine", GOLD)
    cli("results", "add", FAULTS / "clean.tsv", "--name", "mine", "--gold", "mine")
    monkeypatch.setattr("propara_eval.data.source.MAX_BYTES", 100)
    assert "which is the limit" in cli("score", FAULTS / "clean.tsv", "--gold", "mine").err
    assert cli("leaderboard", "--check", "--resamples", 9).code == 0
