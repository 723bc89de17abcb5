"""What a Python caller is told: keywords in place of flags, and never a wrong figure in silence."""

import pickle

import pytest
from helpers import gold_of, grid
from support.advice import FLAG, QUOTED
from support.source import messages

import propara_eval
from propara_eval import InputError, compare, load_gold, load_tracker, run, score, states_of
from propara_eval.core.keywords import for_the_caller, with_keywords

GOLD = load_gold("sample")
STATES = {g.document.id: [list(states_of(track)) for track in g.tracks] for g in GOLD.grids}
SOME = dict(list(STATES.items())[1:])


def with_mark(mark, word):
    return {
        id: [[word if state == mark else state for state in track] for track in tracks]
        for id, tracks in STATES.items()
    }


@pytest.mark.parametrize(
    ("mark", "word"),
    [("-", "None"), ("-", "NA"), ("-", "not_exist"), ("-", "nonexistent"), ("?", "unknown")],
)
def test_another_word_for_a_mark_is_refused(mark, word):
    with pytest.raises(InputError, match=rf"'{word}' is read as a place.* write \{mark}"):
        score(with_mark(mark, word), GOLD)


def test_a_rare_such_word_or_one_of_the_text_is_a_place():
    gold = gold_of(grid({"ice": "-|?|sea|sea"}))
    assert "'none' is read as" in score([grid({"ice": "-|?|sea|none"})], gold).notices[0]
    text = propara_eval.Document("1", ("None melts.",), ("ice",))
    gold = gold_of(propara_eval.LocationGrid(text, grid({"ice": "-|sea"}).tracks))
    assert score({"1": [["none", "sea"]]}, gold)["document.f1"] < 100


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (lambda: score(SOME, GOLD), "or pass allow_missing=True to"),
        (lambda: compare([SOME, STATES], GOLD), r"is missing\. Add the rows\.$"),
        (lambda: score(STATES, "sample", "dev"), "Pass gold='sample' split='test'"),
        (lambda: score(STATES, GOLD, identical=True), "identical=True narrows shared_with="),
        (lambda: run("logreg", "sample", "cv", train="boxes"), "split='cv' trains .* out train="),
        (lambda: load_tracker("folder", "rules"), "Leave out checkpoint="),
    ],
)
def test_an_error_names_the_keyword(call, said, workdir):
    with pytest.raises(InputError, match=said) as raised:
        call()
    assert "--" not in f"{raised.value}{raised.value.problems}"


def test_a_notice_names_the_keyword(workdir, capsys):
    run("rules", "sample", out="run")
    run("rules", "sample", out="run")
    assert "; force=True " in capsys.readouterr().err


reworded_for_run = with_keywords(for_the_caller, keywords_of=run)


@pytest.mark.parametrize(
    ("message", "reworded"),
    [
        ("Add --set served_as=gpt-4.1.", "Add settings={'served_as': 'gpt-4.1'}."),
        ("""Try --set 'extra={"a": 1}'.""", """Try settings={'extra': '{"a": 1}'}."""),
        ("Check --base-url, and --model.", "Check settings['base_url'], and settings['model']."),
        ("Name it with --gold and --split.", "Name it with gold= and split=."),
        ("Repeat it with --from and so on.", "Repeat it with the command's --from and so on."),
        ("`run --force` mends 'a --force b' in a--force.tsv.", None),
    ],
)
def test_each_kind_of_flag(message, reworded):
    assert reworded_for_run(message) == (reworded or message)
    assert for_the_caller(message) == message


def test_no_message_in_the_source_keeps_a_bare_flag():
    sentences = [m for m in messages() if ". " in m and "{" not in m and m.count("`") % 2 == 0]
    assert sum("--" in sentence for sentence in sentences) > 30
    for sentence in sentences:
        reworded = reworded_for_run(sentence).replace("the command's --", "")
        assert not FLAG.search(QUOTED.sub("", reworded)), reworded


def test_the_functions_can_be_sent_to_another_process():
    assert pickle.loads(pickle.dumps(score)) is propara_eval.score
