import pytest
from crts_examples import KILN, POND, paragraph, save
from sklearn.metrics import cohen_kappa_score

from propara_eval.tasks.location.crts.agreement import compare_annotations


def test_kappa_and_location_f1():
    first = paragraph("a | b | c", "ice: pond, pond, -, -", "water: -, -, pond, ditch")
    second = paragraph(
        "a | b | c", "Water: -, -, ?, sea", "ice: the ponds, the ponds, the ponds, -"
    )
    agreement = compare_annotations([first], [second])
    assert agreement.kappa == pytest.approx(
        cohen_kappa_score(
            ["EXIST", "DESTROY", "WAS_DESTROYED", "NOT_CREATED", "CREATE", "MOVE"],
            ["EXIST", "EXIST", "DESTROY", "NOT_CREATED", "CREATE", "MOVE"],
        )
    )
    assert agreement.location_f1 == 0.5  # Each side names four places, and two agree.


def test_agreement_is_undefined_with_nothing_to_agree_on():
    still = paragraph("a", "ice: ?, ?")
    agreement = compare_annotations([still], [still])
    assert (agreement.kappa, agreement.location_f1, agreement.differences) == (None, None, [])


def test_every_kind_of_difference_is_listed(cli, tmp_path):
    first = [
        paragraph("a | b", "ice: ?, ?, -", "fog: -, ?, ?"),
        KILN,
        paragraph("a", "x: ?, ?", id="3"),
    ]
    second = [
        paragraph("a | c", "ice; hail: ?, ?, ?", "dew: -, ?, ?"),
        paragraph("a", "clay: ?, ?", id="2"),
    ]
    files = save(tmp_path / "a.jsonl", *first), save(tmp_path / "b.jsonl", *second)
    record = cli("audit", files[0], "--against", files[1], "--json").json
    assert [tuple(difference.values()) for difference in record["differences"]] == [
        ("1", "text", 2, None, "b", "c"),
        ("1", "name", None, "ice", "ice", "ice; hail"),
        ("1", "state", 2, "ice", "DESTROY ? → -", "NONE ?"),
        ("1", "participant", None, "fog", "listed", None),
        ("1", "participant", None, "dew", None, "listed"),
        ("2", "steps", None, None, "2 steps", "1 steps"),
        ("3", "paragraph", None, None, "1 steps", None),
    ]
    assert "DESTROY ? → -" in cli("audit", files[0], "--against", files[1]).out


def test_one_file_is_compared_with_the_split_that_holds_its_paragraphs(cli, tmp_path):
    cli("data", "export", "sample", "-o", tmp_path)
    record = cli("audit", tmp_path / "dev.jsonl", "--against", "sample", "--json").json
    assert (record["paragraphs"], record["state_kappa"], record["differences"]) == (6, 1, [])


def test_annotations_of_different_texts_are_refused(cli, tmp_path):
    result = cli("audit", save(tmp_path / "a.jsonl", POND), "--against", "sample")
    assert (result.code, "share no paragraph" in result.err) == (2, True)
