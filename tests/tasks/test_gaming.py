"""No score gains from a metric's own syntax, by any route. `official` keeps the script's figure."""

import json
from contextlib import suppress
from dataclasses import replace

import pytest
from helpers import gold_of, grid, write, write_grids
from hypothesis import given, settings
from hypothesis import strategies as st

from propara_eval import Change, Document, Gold, InputError, load_gold, run, score
from propara_eval.core.errors import Findings
from propara_eval.data.predictions import predicted_grid
from propara_eval.tasks.openpi.answers import Article

TEXT = ("Ice falls on sand or clay, over and over.", "It melts into water.")


def paragraph(tracks, text=TEXT):
    bare = grid(tracks)
    return replace(bare, document=replace(bare.document, sentences=text))


def melting_in(place, second=None):
    return paragraph({"ice": f"sky|{place}|-", "water": f"-|-|{second or place}"})


GOLD = gold_of(melting_in("sand"))
TRICKS = {
    "repeated": (melting_in("sand AND sand AND sand"), "AND and OR"),
    "hedged": (melting_in("sea OR sand OR clay"), "AND and OR"),
    "hedged with the text's own or": (melting_in("sand OR clay"), "AND and OR"),
    "repeated by the text": (melting_in("OVER AND OVER"), "AND and OR"),
    "unknown in disguise": (melting_in("sand", "the unk"), "others as unknown"),
    "two spellings": (melting_in("sand", "the sands"), "would be 133.3"),
}


@pytest.mark.parametrize("format", [None, "action", "grids", "grid-tsv", "grid-csv"])
@pytest.mark.parametrize("trick", TRICKS)
def test_a_trick_is_refused_in_every_format(trick, format, tmp_path):
    predicted, said = TRICKS[trick]
    given = write(tmp_path / "file", write_grids([predicted], format)) if format else [predicted]
    with pytest.raises(InputError, match=said) as refused:
        score(given, GOLD)
    assert bool(refused.value.problems[0].line) == bool(format)


@pytest.mark.parametrize("trick", TRICKS)
def test_only_official_scores_a_trick_and_repair_mends_it(trick, cli, workdir):
    write("gold.jsonl", write_grids(GOLD.grids, "grids"))
    write("file", write_grids([TRICKS[trick][0]], "action"))
    for command in ("score", "validate", "explain"):
        refused = cli(command, "file", "--gold", "gold.jsonl")
        assert (refused.code, "`convert --repair --gold GOLD`" in refused.err) == (2, True)
    official = cli("official", "-p", "file", "-a", "gold.jsonl")
    assert (official.code, "refuses this file" in official.err) == (0, True)
    assert cli("convert", "file", "--repair", "--gold", "gold.jsonl", "--out", "mended").code == 0
    assert score("mended", "gold.jsonl")["document.f1"] <= 100


def test_official_keeps_a_figure_above_one(cli, workdir):
    write("gold", write_grids(GOLD.grids, "action"))
    write("file", write_grids([TRICKS["repeated"][0]], "action"))
    cli("official", "-p", "file", "-a", "gold", "-o", "figures.json")
    assert json.loads((workdir / "figures.json").read_text())["f1"] == 1.333


def test_a_span_in_capitals_scores_as_in_the_official_script():
    assert score([melting_in("SAND OR CLAY")], GOLD)["document.f1"] == 100


@pytest.mark.parametrize("trick", TRICKS)
def test_any_gold_scores_against_itself(trick):
    gold = gold_of(TRICKS[trick][0])
    assert score(gold.grids, gold)["document.f1"] == 100
    assert predicted_grid(gold.grids[0], gold, Findings("")) == gold.grids[0]


def test_two_spellings_below_100_get_a_notice():
    predicted = paragraph({"ice": "sea|clay|-", "water": "-|-|the clay"})
    (notice,) = score([predicted], GOLD).notices
    assert "'clay', 'the clay' in paragraph 1" in notice


def test_metrics_without_that_syntax_refuse_nothing():
    recipes = replace(GOLD, families=("changes",))
    assert score([TRICKS["hedged"][0]], recipes)["changes.correct"] == 1


HEDGER = """
class Hedger:
    tasks = ("location",)

    def predict(self, documents):
        yield [["sky", "SAND OR CLAY", "-"], ["-", "-", "sand AND sand"]]
"""


def test_a_run_neither_fails_nor_gains(workdir, monkeypatch, capsys):
    write("gold.jsonl", write_grids(GOLD.grids, "grids"))
    write("hedger.py", HEDGER)
    monkeypatch.syspath_prepend(workdir)
    scores = run("hedger:Hedger", "gold.jsonl", out="run")
    assert "stored plainly" in capsys.readouterr().err
    plain = score([melting_in("sand or clay", "sand and sand")], GOLD)
    assert scores["document.f1"] == plain["document.f1"] < 90


PLACES = ["sand", "clay", "sky", "?"]
STATES = st.lists(st.sampled_from([*PLACES, "-", "-"]), min_size=3, max_size=3).map("|".join)
GRIDS = st.fixed_dictionaries(dict.fromkeys("abc", STATES)).map(
    lambda tracks: paragraph(tracks, ("One.", "Two."))
)
JOINED = st.lists(
    st.tuples(st.sampled_from([" AND ", " OR "]), st.sampled_from(["{}", "sand", "clay", "unk"])),
    max_size=3,
).map(lambda parts: "{0}" + "".join(map("".join, parts)).replace("{}", "{0}"))
RESPELT = st.sampled_from(["{}", "the {}", "a {}", "{}s", "This {}"])


def rewritten(honest, patterns):
    """Each track's locations are put into its own pattern."""

    def location(text, pattern):
        is_kept = text == "-" or pattern.format("") == ""
        return text if is_kept else pattern.format("unk" if text == "?" else text)

    tracks = tuple(
        tuple(Change(action, location(a, pattern), location(b, pattern)) for action, a, b in track)
        for track, pattern in zip(honest.tracks, patterns, strict=True)
    )
    return replace(honest, tracks=tracks)


def highest(scores):
    return max(value for name, value in scores.items() if name.startswith("document."))


@given(right=GRIDS, honest=GRIDS, patterns=st.tuples(JOINED, JOINED, JOINED))
def test_no_accepted_joining_raises_a_headline(right, honest, patterns):
    gold = gold_of(right)
    before = score([honest], gold)
    with suppress(InputError):
        after = score([rewritten(honest, patterns)], gold)
        assert all(after[family.headline] <= before[family.headline] for family in after.families)


@settings(max_examples=300)
@given(right=GRIDS, other=st.none() | GRIDS, patterns=st.tuples(*[RESPELT | JOINED] * 3))
def test_no_score_passes_100_and_a_run_is_never_refused(right, other, patterns):
    gold, predicted = gold_of(right), rewritten(other or right, patterns)
    with suppress(InputError):
        assert highest(score([predicted], gold)) <= 100
    assert highest(score([predicted_grid(predicted, gold, Findings(""))], gold)) <= 100


WET = "wetness of cup was dry before and wet afterwards"
GUESSES = [f"colour of cup was red before and shade{n} afterwards" for n in range(101)]


def article(answers, clusters=None):
    return Article(Document("cup", ("Wash it.",), ()), (tuple(answers),), clusters and (clusters,))


def openpi(*arguments):
    return Gold("toy", None, "openpi", (article(*arguments),))


@pytest.mark.parametrize(
    ("answers", "allowed", "said"),
    [
        ([WET, WET.upper(), f"{WET}.", f"of {WET}", WET.replace("cup", "cups")], 4, "4 spellings"),
        (GUESSES, 100, "over 100 distinct answers"),
    ],
)
def test_padded_answers_are_refused_but_not_from_gold_or_a_run(answers, allowed, said, tmp_path):
    gold = openpi([WET])
    file = write(tmp_path / "file", json.dumps({"id": "cup||1", "answers": answers}))
    for given_as in (file, {"cup||1": answers}):
        with pytest.raises(InputError, match=said):
            score(given_as, gold)
    stored = predicted_grid([answers], gold, Findings(""))
    assert stored.tracks == (tuple(answers[:allowed]),)
    assert score([stored], gold)["openpi.bleu_f1"] > 0
    assert score(file, openpi(answers))["openpi.exact_f1"] == 100


def test_exact_repeats_and_answers_without_words_earn_nothing():
    gold, honest = openpi([WET]), [WET, GUESSES[0]]
    assert score({"cup||1": honest + [WET] * 200}, gold)["openpi.exact_precision"] == 50
    empty = ["", " ", ".", "of", "was", "and!"]
    assert score({"cup||1": honest + empty}, gold)["openpi.exact_precision"] == 12.5


def test_a_cluster_of_unrelated_answers_gets_a_notice():
    gold, answers = openpi([WET], (0,)), [WET, "size of pan was big before and small afterwards"]
    assert "no word in common" in score([article(answers, (0, 0))], gold).notices[0]
    assert score([article(answers, (0, 1))], gold).notices == ()


@pytest.mark.parametrize("answer", ["{} or nothing", "{} and nothing and the zebra", "", "the"])
def test_a_hedged_or_empty_box_is_wrong(answer):
    gold = load_gold("boxes", "dev").first(2)
    predicted = {
        g.document.id: [[answer.format(" and ".join(c) or "nothing") for c in t] for t in g.tracks]
        for g in gold.grids
    }
    assert score(predicted, gold)["boxes.accuracy"] == 0
