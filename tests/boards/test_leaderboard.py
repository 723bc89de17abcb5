import json
import re
import statistics
from pathlib import Path

import pytest
from helpers import DATA, ROOT, SAMPLE, amend_record, cells_of, write

from propara_eval import InputError, leaderboard, score
from propara_eval.boards.reported import reported_on

GOLD = DATA / "location/sample/test.jsonl"
FLOORS = ["everything created", "no change"]


@pytest.fixture
def board(cli, home, workdir):
    """Enter systems on a corpus called mine, and get the tables by title."""
    cli("data", "add", "mine", DATA / "location/sample")

    def tables(*arguments):
        found = cli("leaderboard", "--format", "json", "--digits", 4, *arguments).json["tables"]
        return {table["title"]: table["rows"] for table in found}

    tables.add = lambda path, name, *more: cli(
        "results", "add", path, "--name", name, "--gold", "mine", *more
    )
    return tables


@pytest.mark.slow
def test_the_committed_leaderboard_is_what_its_predictions_give(cli, real_data, monkeypatch):
    monkeypatch.chdir(ROOT)
    result = cli("leaderboard", "--check")
    assert result.code == 0, result.err
    assert "leaderboard.md" in result.out


def test_rows_are_ranked_and_tested_and_references_are_not(board):
    board.add(SAMPLE, "flawed", "--cost", "1.5")
    board.add(GOLD, "perfect")
    rows = board()["mine test: sentence level, against the grid"]
    assert [(row["row"], row["system"]) for row in rows] == [
        ("a", "perfect"),
        ("b", "flawed"),
        ("", "no change"),
        ("", "the gold grid"),
    ]
    assert [row["micro beats"] for row in rows] == ["b", "", None, None]
    assert [row["cost ($)"] for row in rows] == [None, 1.5, None, None]
    assert rows[1]["micro low"] < rows[1]["micro"] < rows[1]["micro high"]
    assert leaderboard()["mine test: document level"]["F1"][0] == 100


def test_seeds_form_one_row_and_a_repeated_seed_counts_once(board):
    board.add(SAMPLE, "system", "--seed", 1)
    board.add(GOLD, "system", "--seed", 2)
    board.add(GOLD, "system", "--seed", 2, "--results", "results/again")
    row, *_ = board()["mine test: document level"]
    values = [score(SAMPLE, "mine")["document.f1"], 100]
    assert (row["F1"], row["F1 sd"], row["seeds"]) == pytest.approx(
        (statistics.mean(values), statistics.stdev(values), 2), abs=1e-4
    )


def test_users_choose_rows_columns_and_digits(board):
    for name in ("one", "two", "three"):
        board.add(SAMPLE, name)
    ((title, rows),) = board(
        "--systems", "one", "two", "--metrics", "moves.f1", "--digits", 0
    ).items()
    assert (title, [row["system"] for row in rows]) == (
        "mine test: document level",
        ["one", "two", *FLOORS],
    )
    assert rows[0]["moves F1"] == round(score(SAMPLE, "mine")["document.moves.f1"])


def test_sample_limited_and_outdated_runs_are_never_ranked(board, cli):
    cli("run", "--predictor", "rules", "--gold", "sample")
    cli("run", "--predictor", "rules", "--gold", "mine", "--limit", 2)
    board.add(SAMPLE, "old")
    cli("data", "add", "mine", SAMPLE, "--replace")
    ((title, rows),) = board().items()
    assert title == "Runs that are not ranked"
    assert [row["why"] for row in rows] == [
        "the data set mine has changed since the run",
        "its status is limited",
        "sample data is never ranked",
    ]
    assert cli("leaderboard", "--check").code == 1


@pytest.mark.parametrize(
    ("pattern", "old", "new", "message"),
    [
        ("results/*/run.json", '"precision": ', '"precision": 1', "precision is recorded as 1"),
        ("results/*/run.json", '_locations": true', '_locations": false', "is recorded as False"),
        ("results/*/predictions.tsv", "pond", "lake", "not the file that run.json describes"),
        ("leaderboard.md", "flawed", "superb", "leaderboard.md is not what the results give"),
        ("leaderboard-details.md", "flawed", "superb", "details.md is not what the results give"),
        ("leaderboard.svg", "flawed", "superb", "leaderboard.svg is not what the results give"),
    ],
)
def test_check_fails_on_any_difference(board, cli, pattern, old, new, message):
    board.add(SAMPLE, "flawed")
    board.add(GOLD, "perfect")
    cli("leaderboard")
    assert cli("leaderboard", "--check").code == 0
    path = min(Path().glob(pattern))
    write(path, path.read_text().replace(old, new, 1))
    result = cli("leaderboard", "--check")
    assert result.code != 0
    assert message in result.err


def test_a_sentence_file_can_be_entered_and_gets_dashes(cli, workdir, published, real_data):
    cli("results", "add", published("predictions: ProLocal, 5 columns (test)"), "--name", "local")
    cli("results", "add", published("predictions: ET_BERT, 5 columns (test)"), "--name", "bert")
    frame = leaderboard()["propara test: sentence level, against the annotators (official)"]
    own = frame.set_index("system").loc[["local", "bert"]]
    assert list(own["micro"].fillna(-1)) == [33.9624, -1]
    assert list(own["Cat-1"]) == [62.6506, 73.5475]


@pytest.mark.slow
def test_no_two_tables_share_a_title(baseline_runs, cli):
    options = ("--results", baseline_runs, "--format", "json", "--resamples", 10)
    tables = cli("leaderboard", *options).json["tables"]
    titles = [table["title"] for table in tables]
    assert len(set(titles)) == len(titles)


def test_cross_dataset_tables(board, cli):
    cli("data", "export", "sample", "--out", "edited")
    records = [json.loads(line) for line in GOLD.read_text().splitlines()]
    records[0]["participants"][0] = "renamed"
    records[1]["states"][0] = ["?"] * len(records[1]["states"][0])
    write("edited/test.jsonl", "\n".join(map(json.dumps, records)))
    write("edited/train.jsonl", (DATA / "location/sample/dev.jsonl").read_text())
    cli("data", "add", "other", "edited")
    runs = cli(
        "run",
        "--predictor",
        "logreg",
        "--gold",
        "mine",
        "other",
        "--train",
        "mine",
        "other",
        "--json",
    ).json
    board.add(SAMPLE, "elsewhere")
    tables = board()

    a, b, c, d = (run["document"]["f1"] for run in runs)  # by tested set, then by training set
    rows = tables["Trained on × tested on: test split"]
    assert [row["trained on"] for row in rows] == ["mine", "other", "Δ other"]
    figures = [row[key] for row in rows for key in ("F1 on mine", "F1 on other", "Δ F1")]
    assert figures == pytest.approx(
        [a, c, c - a, b, d, d - b, b - a, d - c, d - b - c + a], abs=3e-4
    )

    row = tables["Trained on × tested on: the 5 test documents that mine and other share"][0]
    on_slice = score(SAMPLE, "other", shared_with="mine")["document.f1"]
    assert (row["system"], row["F1 on other"]) == ("elsewhere", round(on_slice, 4))
    assert (
        cli(
            "score", SAMPLE, "--gold", "other", "--shared-with", "mine", "--identical", "--json"
        ).json["documents"]
        == 4
    )
    row = board("--gold", "mine", "--shared-with", "other", "--systems", "elsewhere")[
        "mine test: document level"
    ][0]
    assert row["F1"] == round(score(SAMPLE, "mine", shared_with="other")["document.f1"], 4)


def test_reported_figures_are_flagged_by_arithmetic(tmp_path):
    flagged = {
        (table.title.partition(":")[0], *row[: table.text_columns]): round(value, 1)
        for table in reported_on(["propara", "recipes"], tmp_path)
        for row, doubts in zip(table.rows, table.doubts, strict=True)
        for column, value in doubts.items()
        if column in ("f1", "composition_accuracy")
    }
    assert flagged == {
        ("Table 6", "ET_GPT, document level, entity first"): 50.1,
        ("Table 2", "self-consistency", "ProPara-CRTS"): 57.5,
        ("Table 3", "GPT-4o", "ProPara-CRTS"): 57.5,
        ("Table 3", "GPT-4o-mini", "ProPara-CRTS"): 51.9,
        ("Table 3", "GPT-4o-mini", "ProPara"): 54.2,
        ("Table A2", "GPT-4o", "ProPara-CRTS"): 57.5,
        ("Table A2", "GPT-4o-mini", "ProPara-CRTS"): 51.9,
        ("Table A2", "GPT-4o-mini", "ProPara"): 54.2,
    }


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"rows": [["A", "high"]]}, "'high'"),
        ({"rows": [["A", 50.0]]}, "valid string"),
        ({"rows": [["A"]]}, "one cell for each column"),
        ({"notes": "misspelt"}, "tables.0.notes"),
    ],
)
def test_a_misshapen_paper_is_refused(change, fault, tmp_path):
    table = {"title": "T", "datasets": [], "labels": 1, "columns": ["system", "f1"], "rows": []}
    paper = {"format_version": 1, "source": "S", "tables": [table | change]}
    (tmp_path / "reported").mkdir()
    (tmp_path / "reported/paper.json").write_text(json.dumps(paper))
    with pytest.raises(InputError, match=fault):
        reported_on([], tmp_path)


def test_a_choice_of_rows_is_printed_and_leaves_the_file_alone(board, cli):
    board.add(SAMPLE, "one")
    assert "| one |" in cli("leaderboard", "--systems", "one").out
    assert not Path("leaderboard.md").exists()


def test_two_spellings_of_a_gold_file_share_a_table(board, cli):
    write("gold.jsonl", GOLD.read_text())
    for name, path in (("one", "gold.jsonl"), ("two", "./gold.jsonl")):
        cli("results", "add", SAMPLE, "--name", name, "--gold", path)
    assert len(board()["gold.jsonl: document level"]) == 4


def test_a_slice_leaves_out_the_data_that_shares_nothing(board, cli):
    board.add(SAMPLE, "one")
    board.add(DATA / "location/sample/dev.jsonl", "one", "--split", "dev")
    assert [title[:9] for title in board("--shared-with", GOLD)] == ["mine test"] * 2


def test_a_damaged_record_is_named(board, cli):
    board.add(SAMPLE, "one")
    (folder,) = Path("results").iterdir()
    amend_record(folder, seed=[1])
    assert "has no valid 'seed'" in cli("leaderboard").err


def test_a_models_settings_and_faulty_replies_stand_under_the_table(board, cli):
    def enter(k):
        name = f"llm (m, k={k})"
        board.add(SAMPLE, name)
        (path,) = (p for p in Path().glob("results/*/run.json") if name in p.read_text())
        usage = {"replies": 90, "refused": 1, "truncated": 2, "unparsed": 3}
        run = {"predictor": "llm", "provenance": {"model": "m"}, "settings": {"k": k}}
        amend_record(path.parent, usage=usage, **run)

    enter(1)
    note = "llm (m): run as llm (m, k=1); of 90 replies: 1 refused, 2 truncated, 3 unparsed."
    assert note in cli("leaderboard", "--systems", "llm (m)").out
    enter(2)
    systems = [row["system"] for row in board()["mine test: document level"]]
    assert systems == ["llm (m), k=1", "llm (m), k=2", *FLOORS]


def test_one_mark_shows_who_cannot_be_told_from_the_best(board, cli):
    board.add(GOLD, "perfect")
    first, *others = map(json.loads, GOLD.read_text().splitlines())
    first["states"][0] = ["?"] * len(first["states"][0])
    board.add(write("close.jsonl", "\n".join(map(json.dumps, [first, *others]))), "close")
    cli("run", "--predictor", "no-change", "--gold", "mine")
    cli("leaderboard", "--metrics", "f1", "--out", "board.md")
    rows = [line for line in Path("board.md").read_text().splitlines() if line.startswith("| ")]
    assert [row.split()[1] for row in rows if "≈" in row] == ["close", "no-change"]
    cli("leaderboard", "--metrics", "f1", "--systems", "perfect", "no-change", "--out", "board.md")
    rows = [line for line in Path("board.md").read_text().splitlines() if line.startswith("| ")]
    assert [row for row in rows if "≈" in row] == []


def test_long_names_are_cut_and_kept_apart_and_the_details_spell_them_out(board, cli):
    names = [f"{'a very long name ' * 3}{number}" for number in (1, 2)]
    board.add(SAMPLE, names[0])
    board.add(GOLD, names[1])
    cli("leaderboard")
    shown = re.findall(r"^\| (a very[^|]*) \|", Path("leaderboard.md").read_text(), re.MULTILINE)
    assert len(set(shown)) == 2
    assert max(map(len, shown)) <= 40
    assert all(name in Path("leaderboard-details.md").read_text() for name in names)
    assert [row["system"] for row in board()["mine test: document level"][:2]] == names[::-1]


def test_a_filtered_page_has_a_file_of_its_own(board, cli):
    board.add(SAMPLE, "one")
    cli("leaderboard", "--format", "html", "--systems", "one")
    assert [path.name for path in Path().glob("*.html")] == ["leaderboard-selection.html"]


def test_a_system_that_learns_from_each_tested_set_has_one_full_row(board, cli):
    cli("data", "add", "other", DATA / "location/sample")
    board.add(SAMPLE, "few-shot", "--train", "mine")
    cli("results", "add", GOLD, "--name", "few-shot", "--gold", "other", "--train", "other")
    (row,) = board()["Trained on × tested on: test split"]
    assert (row["trained on"], row["F1 on other"]) == ("the one tested on", 100)
    assert row["F1 on mine"] == round(score(SAMPLE, "mine")["document.f1"], 4)


def test_seeds_with_and_without_training_data_are_told_apart(board, cli):
    board.add(SAMPLE, "Z", "--seed", 1, "--train", "mine")
    board.add(GOLD, "Z", "--seed", 2)
    result = cli("leaderboard", "--out", "-")
    assert "Only some runs of Z name their training data" in result.err
    assert "| Z, with no training data given | **100.0**" in result.out
    assert "| Z, trained on mine |" in result.out
    assert "Across data sets" not in result.out


def test_each_seeds_note_is_shown(board, cli):
    board.add(SAMPLE, "W", "--seed", 1, "--note", "first")
    board.add(GOLD, "W", "--seed", 2, "--note", "second")
    assert "W: first; second." in cli("leaderboard", "--out", "-").out


def overview(cli):
    """Our systems' rows in the table of systems by benchmarks."""
    cli("leaderboard")
    section = Path("leaderboard.md").read_text().partition("## Systems by benchmarks")[2]
    rows = cells_of(section.partition("\n## ")[0]) if section else []
    cells = [list(row.values()) for row in rows]
    return [row for row in cells if row[0] not in ("the best published system", "the floor")]


def test_a_second_model_on_one_benchmark_loses_no_score_from_the_overview(board, cli):
    def overview_after(predictions, model, gold):
        folder = Path("results", f"{model}-{gold}")
        name = f"llm ({model})"
        cli("results", "add", predictions, "--name", name, "--gold", gold, "--results", folder)
        amend_record(*folder.iterdir(), predictor="llm", provenance={"model": model})
        return overview(cli)

    cli("data", "add", "other", DATA / "location/sample")
    flawed = f"{score(SAMPLE, 'mine')['document.f1']:.1f}"
    assert overview_after(SAMPLE, "small", "mine") == []
    assert overview_after(SAMPLE, "small", "other") == [["llm", flawed, flawed]]
    assert overview_after(GOLD, "large", "mine") == [
        ["llm (large)", "100.0", "–"],
        ["llm (small)", flawed, flawed],
    ]


def test_a_row_without_the_headline_score_does_not_count_in_the_overview(board, cli, real_data):
    cli("run", "--predictor", "no-change", "--gold", "propara", "mine")
    (predictions,) = Path().glob("results/no-change_propara*/predictions.tsv")
    converted = cli("convert", predictions, "--to", "sentence", "--gold", "propara")
    added = cli("results", "add", write("sentence.tsv", converted.out), "--name", "partly")
    assert added.code == 0, added.err
    board.add(SAMPLE, "partly")
    assert [row[0] for row in overview(cli)] == ["no-change"]
