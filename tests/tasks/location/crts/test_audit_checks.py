from dataclasses import replace

import pytest
from crts_examples import KILN, POND, paragraph, participants_of, save
from hypothesis import given
from hypothesis import strategies as st

from propara_eval.core.documents import Document
from propara_eval.tasks.location.crts import audit
from propara_eval.tasks.location.crts.audit import audit_grids, find_faults, mechanical_fixes
from propara_eval.tasks.location.crts.edits import apply_edit
from propara_eval.tasks.location.grids import LocationGrid, change_between

# For each check: the step that it should name, a paragraph at fault, and a near miss.
CASES = {
    audit.RECREATED: (2, ("a | b", "ice: ?, -, ?"), ("a | b", "ice: -, ?, -")),
    audit.DUPLICATE_NAME: (None, ("a", "ice: ?, -", "ice: -, ?"), ("a", "ice: ?, -", "ICE: -, ?")),
    audit.CASE_ONLY: (None, ("a", "Ice: ?, -", "ice: -, ?"), ("a", "ice: ?, -", "ice: -, ?")),
    audit.OVERLAP: (
        None,
        ("a", "ice; Hail: ?, -", "hail ; sleet: -, ?"),
        ("a", "ice: ?, -", "new ice: -, ?"),
    ),
    audit.PART_WHOLE: (
        1,
        ("Some of the wax drips.", "wax: ?, -"),
        ("Some heat softens the wax.", "wax: ?, -"),
    ),
    audit.CONDITIONAL: (
        1,
        ("If it is hot, the wax goes.", "wax: ?, -"),
        ("If it is hot, the wax shines.", "wax: ?, ?"),
    ),
    audit.TWO_EVENTS: (
        1,
        ("The wax falls and then melts.", "wax: ?, -"),
        ("The wax melts and becomes oil.", "wax: ?, -"),
    ),
    audit.REPEATED: (
        2,
        ("Bees make wax. | The wax is produced in glands.", "wax: -, ?, ?"),
        ("Bees make wax. | The wax produces a smell.", "wax: -, ?, ?"),
    ),
    audit.MISSING_CHANGE: (
        1,
        ("The grub becomes a beetle.", "grub: ?, ?", "beetle: -, ?"),
        ("The grub becomes a beetle.", "grub: ?, -", "beetle: -, ?"),
    ),
    audit.COARSE_LOCATION: (
        1,
        ("Silt sinks to the floor of the lake.", "silt: ?, lake"),
        ("Silt sinks to the floor of the lake.", "silt: ?, floor of the lake"),
    ),
    audit.FOREIGN_LOCATION: (
        1,
        ("Silt sinks in lakes.", "silt: ?, sea"),
        ("Silt sinks in lakes.", "silt: ?, the lake"),
    ),
    audit.TWO_CODINGS: (
        1,
        ("A fly dies. | A bee dies. | An ant dies.", "fly: ?, ?, ?, ?", "bee: ?, ?, -, -",
         "ant: ?, ?, ?, -"),
        ("A fly dies. | A bee dies. | An ant dies.", "fly: ?, -, -, -", "bee: ?, ?, -, -",
         "ant: ?, ?, ?, -"),
    ),
    audit.NO_PROCESS: (None, ("a | b", "liver: ?, ?, ?"), ("a | b", "liver: ?, ?, -")),
}  # fmt: skip


def steps_found(check, grid):
    return [finding.step for finding in audit_grids([grid]) if finding.check == check]


@pytest.mark.parametrize("check", CASES, ids=lambda check: check.name)
def test_a_check_finds_its_fault_and_spares_a_near_miss(check):
    step, faulty, sound = CASES[check]
    assert steps_found(check, paragraph(*faulty)) == [step]
    assert steps_found(check, paragraph(*sound)) == []


def test_a_move_that_is_not_coded_is_suspect_unless_it_is_there_already():
    text = "The sap flows into a bucket."
    assert steps_found(audit.MISSING_CHANGE, paragraph(text, "sap: tree, tree")) == [1]
    assert steps_found(audit.MISSING_CHANGE, paragraph(text, "sap: bucket, bucket")) == []


def test_a_broken_chain_is_certain_and_its_fix_trusts_the_location_after():
    broken = replace(KILN, tracks=((change_between("?", "kiln"), change_between("pit", "pit")),))
    assert steps_found(audit.BROKEN_CHAIN, broken) == [2]
    assert participants_of(fixed(broken)) == ["clay: ?, kiln, pit"]


def fixed(grid):
    for correction in mechanical_fixes(grid):
        for edit in correction.edits:
            grid = apply_edit(grid, edit)
    return grid


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (["ice: ?, -, pond"], ["ice: ?, -, -", "new ice: -, -, pond"]),
        (["ice: ?, ?, -", "Ice: ?, ?, -"], ["ice: ?, ?, -"]),
        (["ice: ?, ?, -", "ice: -, ?, ?"], ["ice: ?, ?, -", "second ice: -, ?, ?"]),
        (["ice: ?, ?, -", "hail; ice: -, ?, ?"], ["ice: ?, ?, -", "hail: -, ?, ?"]),
    ],
)
def test_mechanical_fixes(before, after):
    assert participants_of(fixed(paragraph("a | b", *before))) == after


PLACES = st.sampled_from(["-", "?", "pond"])
NAMES = st.sampled_from(["ice", "Ice", "ice; hail", "hail", "new ice", "second ice", ";", "ice#2"])
TRACKS = st.tuples(*[st.builds(change_between, PLACES, PLACES)] * 5)


@given(st.lists(st.tuples(NAMES, TRACKS), min_size=1, max_size=5))
def test_mechanical_fixes_leave_no_certain_fault(participants):
    names, tracks = zip(*participants, strict=True)
    grid = LocationGrid(Document("1", ("",) * 5, names), tracks)
    assert list(find_faults(fixed(grid))) == []


def test_the_command_shows_paragraph_step_and_evidence(cli, tmp_path):
    path = save(tmp_path / "corpus.jsonl", POND, KILN)
    (fault,) = [f for f in cli("audit", path, "--json").json["findings"] if f["certain"]]
    assert (fault["paragraph"], fault["step"], fault["participant"]) == ("1", 3, "ice")
    assert (fault["group"], fault["sentence"]) == ("Referent uniqueness", "Ice forms there.")
    assert "destroyed in step 2, and created in step 3" in cli("audit", path).out


def test_suspicions_are_listed_on_request_with_their_text_as_text(cli, tmp_path):
    path = save(tmp_path / "corpus.jsonl", paragraph("Some [red]wax\x1b drips.", "red wax: ?, -"))
    assert "drips" not in cli("audit", path).out
    assert r"Some [red]wax\x1b drips." in cli("audit", path, "--suspicions").out


def test_recipes_cannot_be_audited(cli):
    result = cli("audit", "sample-recipes")
    assert (result.code, "no locations" in result.err) == (2, True)


def test_the_certain_faults_of_propara(cli, real_data):
    record = cli("audit", "propara", "--json").json
    assert [own["created again"] for own in record["counts"].values()] == [15, 3, 5]

    def paragraphs(check):
        return [f["paragraph"] for f in record["findings"] if f["check"] == check.name]

    assert paragraphs(audit.DUPLICATE_NAME) == ["263", "893", "901", "1151"]
    assert paragraphs(audit.CASE_ONLY) == ["1204", "1207"]
