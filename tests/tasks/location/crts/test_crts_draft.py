import re
from dataclasses import replace

import pytest

from propara_eval import load_gold
from propara_eval.core.gold import SPLITS
from propara_eval.data.catalog import open_dataset
from propara_eval.tasks.location.crts import draft
from propara_eval.tasks.location.crts.audit import mechanical_fixes
from propara_eval.tasks.location.crts.overlays import read_overlay
from propara_eval.tasks.location.datasets import PARAGRAPHS

OVERLAY = read_overlay(draft.OVERLAY)


@pytest.fixture(scope="module")
def propara(real_data):
    return {split: load_gold("propara", split) for split in SPLITS}


@pytest.fixture(scope="module")
def drafted(real_data):
    return {split: load_gold("crts-draft", split) for split in SPLITS}


def corrections_of(split):
    return [c for c in OVERLAY.corrections if c.paragraph in PARAGRAPHS[split]]


def test_the_draft_has_no_certain_fault_and_its_audit_says_what_it_is(cli, real_data):
    record = cli("audit", "crts-draft", "--json").json
    assert sum(finding["certain"] for finding in record["findings"]) == 0
    assert record["caveat"] == draft.CAVEAT
    assert draft.CAVEAT in cli("audit", "crts-draft", "--split", "dev").out


def test_it_is_listed_as_model_labelled(cli):
    assert f"crts-draft: {draft.CAVEAT}" in cli("data", "list").out
    assert OVERLAY.caveat == draft.CAVEAT


def test_it_has_its_listed_sizes_and_none_of_the_annotators_events(drafted):
    assert {s: len(gold.grids) for s, gold in drafted.items()} == open_dataset("crts-draft").sizes
    assert not any(gold.annotations for gold in drafted.values())


def test_train_has_only_the_mechanical_fixes(propara):
    def without_lines(corrections):
        return [(*c[:3], [edit[:4] for edit in c.edits]) for c in corrections]

    fixes = [fix for grid in propara["train"].grids for fix in mechanical_fixes(grid)]
    assert without_lines(corrections_of("train")) == without_lines(fixes)


def test_the_overlay_holds_no_sentence_of_the_paragraphs_that_it_edits(propara):
    cells = {}
    for c in OVERLAY.corrections:
        cells.setdefault(c.paragraph, []).extend([c.reason, *(t for e in c.edits for t in e[2:4])])
    held = sum(
        sentence.rstrip(".") in cell
        for gold in propara.values()
        for document in gold.documents
        for sentence in document.sentences
        for cell in cells.get(document.id, ())
    )
    assert held == 0


def test_the_stored_fingerprints_are_those_of_the_edited_paragraphs(propara, drafted):
    original = {draft.fingerprint(grid) for gold in propara.values() for grid in gold.grids}
    own = {g.document.id: draft.fingerprint(g) for gold in drafted.values() for g in gold.grids}
    assert draft.edited_paragraphs() == {id: h for id, h in own.items() if h not in original}


@pytest.mark.parametrize("format", ["action", "sentence", "grids", "grid-tsv", "grid-csv"])
def test_a_copy_cannot_pass_for_the_authors_corpus(cli, real_data, home, workdir, format):
    cli("data", "export", "crts-draft", "--split", "dev", "--format", format, "-o", "copy")
    assert draft.CAVEAT in (workdir / "copy/CAVEAT.md").read_text()
    for record in (workdir / "copy/CAVEAT.md", *workdir.rglob("copy/**/*.benchmark")):
        record.unlink()
    assert load_gold("copy", "dev").caveat == draft.CAVEAT
    for name in ("crts", "mine"):
        assert draft.CAVEAT in cli("data", "add", name, "copy").err
        assert f"{name}: {draft.CAVEAT} Added by you.\n" in cli("data", "list").out
    answers = next(p for p in workdir.glob("copy/**/*.*") if p.name != "sentences.tsv")
    if format != "sentence":  # As predictions, that format needs the annotators' events.
        scores = cli("score", answers, "--gold", "crts", "--split", "dev", "--json").json
        assert scores["caveat"] == draft.CAVEAT
        assert "|labels:crts-draft|" in scores["signature"]


def test_a_copy_is_known_after_further_edits_and_propara_is_not_taken_for_one(propara, drafted):
    def mixed(original):
        grids = propara["dev"].grids[:original] + drafted["dev"].grids[original:]
        return draft.marked_if_draft(replace(propara["dev"], grids=grids))

    assert mixed(5).caveat == draft.CAVEAT
    assert mixed(38).caveat is None


@pytest.mark.parametrize("options", [[], ["--allow-missing"]])
def test_propara_made_predictions_are_told_what_no_longer_fits(cli, published, options):
    command = "score", published("ProPara dev: answers"), "--gold", "crts-draft", "--split", "dev"
    result = cli(*command, *options)
    changed, fitting = map(int, re.findall(r"(\d+) (?:of 43|with)", result.err))
    assert result.code == 2
    assert "446, 509" in result.err
    assert "--shared-with propara" in result.err
    assert cli(*command, "--shared-with", "propara", "--json").json["documents"] == fitting
    assert changed + fitting == 43


def test_a_faulty_file_for_the_draft_gets_its_own_message(cli, real_data, workdir):
    cli("data", "export", "crts-draft", "--split", "dev", "--format", "action", "-o", ".")
    path = workdir / "dev/answers.tsv"
    path.write_text(path.read_text().partition("\n")[2])
    assert "lacks step 1" in cli("score", path, "--gold", "crts-draft", "--split", "dev").err
