"""OpenPI: each habit of its metrics worked by hand, its files, and its way through the commands."""

import gzip
import json
import math
from itertools import permutations
from pathlib import Path

import pandas as pd
import pytest
from helpers import DATA, SAMPLE, explored_in, write
from hypothesis import given
from hypothesis import strategies as st

from propara_eval import Document, Gold, InputError, compare, load_gold, score
from propara_eval.tasks.openpi.answers import Article
from propara_eval.tasks.openpi.clustering import cluster
from propara_eval.tasks.openpi.metrics import Wording, similarities

GOLD_FILE = DATA / "openpi/sample/test.jsonl"
STEPS = [json.loads(line) for line in GOLD_FILE.read_text().splitlines()]
PREDICTED = [{"id": step["id"], "answers": step["answers"][:1]} for step in STEPS]
NO_CHANGE = "There will be no change."


def similar(predicted, gold):
    return similarities(Wording(predicted), Wording(gold))


def article(steps, clusters=None):
    document = Document("a", ("",) * len(steps), ())
    return Article(document, tuple(map(tuple, steps)), clusters)


def exact(predicted, gold, family="openpi", clusters=(None, None)):
    """Precision, recall and F1, for the steps of one article."""
    wanted = Gold("toy", None, "openpi", (article(gold, clusters[1]),))
    scores = score([article(predicted, clusters[0])], wanted)
    return pytest.approx([scores[f"{family}.exact_{m}"] for m in ("precision", "recall", "f1")])


def jsonl(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def test_an_answers_words():
    answer = "Location OF the eggs\u00a0was in-bowl, before and cook\u2019s after."
    assert Wording(answer).words == ["locat", "the", "egg", "inbowl", "cook\u2019"]


def test_answers_without_words():
    assert similar("of, and!", "was") == (1, 1, 1)
    assert similar("of", "pan") == similar("pan", "of") == (0, 0, 0)


def test_equal_one_word_answers_have_a_bleu_of_a_thousandth():
    assert similar("pan", "pans") == pytest.approx((1, 0.001, 1))


def test_bleu_and_rouge_take_the_gold_as_the_reference():
    # Both words and the one bigram are right, but the answer is half as long.
    assert similar("x y", "x y z w") == pytest.approx((0, math.exp(-1), 2.44 * 0.5 / 1.94))
    # Two of four words and one of three bigrams.
    assert similar("x y z w", "x y") == pytest.approx((0, math.sqrt(1 / 6), 2.44 * 0.5 / 1.72))


def test_bleu_counts_a_word_at_most_as_often_as_the_gold_has_it():
    assert similar("x x x y", "x y z w")[1] == pytest.approx(math.sqrt(2 / 4 * 1 / 3))


@given(*[st.lists(st.sampled_from("wxyz"), min_size=1, max_size=12)] * 2)
def test_rouge_uses_the_longest_common_subsequence(first, second):
    lengths = [0] * (len(second) + 1)
    for word in first:
        above = lengths[:]
        for i, other in enumerate(second):
            lengths[i + 1] = above[i] + 1 if word == other else max(lengths[i], above[i + 1])
    p, r = lengths[-1] / len(first), lengths[-1] / len(second)
    rouge = 2.44 * p * r / (r + 1.44 * p) if p else 0
    assert similar(" ".join(first), " ".join(second))[2] == pytest.approx(rouge)


def test_empty_steps():
    assert exact([[]], [[]]) == [100, 100, 100]
    assert exact([["x"]], [[]]) == [0, 100, 0]
    assert exact([[]], [["x"]]) == [100, 0, 0]


def test_no_change_means_no_answers_only_when_it_stands_alone():
    assert exact([[f" {NO_CHANGE.upper()} Really."]], [[]]) == [100, 100, 100]
    assert exact([[NO_CHANGE, NO_CHANGE]], [[]]) == [0, 100, 0]
    assert exact([[NO_CHANGE, "x"]], [["x"]]) == [50, 100, 200 / 3]


def test_only_exact_repeats_are_dropped_and_only_from_predictions():
    assert exact([["x", "x", "y"]], [["x"]]) == [50, 100, 200 / 3]
    assert exact([["x", "x.", " x", "y"]], [["x"]]) == [75, 100, 600 / 7]
    assert exact([["x"]], [["x", "x", "y"]]) == [100, 200 / 3, 80]


def test_f1_is_a_mean_over_steps_and_may_be_below_precision_and_recall():
    assert exact([[], ["x"]], [["x"], []]) == [50, 50, 0]


def test_a_cluster_is_matched_once():
    predicted, gold = [["x", "x.", "y"]], [["x", "z"]]
    apart, together = ((0, 1, 2),), ((0, 0, 1),)
    assert exact(predicted, gold, "openpi_clusters", (apart, ((0, 1),))) == [100 / 3, 50, 40]
    assert exact(predicted, gold, "openpi_clusters", (together, ((0, 1),))) == [50, 50, 50]


def test_clusters_are_paired_for_the_best_sum_and_not_greedily():
    predicted, wanted = ["p q r s", "p q"], ["p q r s", "r s"]
    clusters = ((0, 1),)
    gold = Gold("toy", None, "openpi", (article([wanted], clusters),))
    sums = [
        sum(similar(p, g)[2] for p, g in zip(predicted, order, strict=True))
        for order in permutations(wanted)
    ]
    assert sums[0] == 1 < sums[1]  # The best single pair leaves nothing for the other.
    scores = score([article([predicted], clusters)], gold)
    assert scores["openpi_clusters.rouge_f1"] == pytest.approx(100 * sums[1] / 2)


def test_an_answer_joins_the_first_cluster_whose_every_member_is_close():
    close = {"ab", "bc", "cd", "bd"}

    def cosines(texts):
        return [[0.8 if {x + y, y + x} & close else 0.7 for y in texts] for x in texts]

    assert cluster(("d", "c", "b", "a", "a"), cosines) == (("a", "b", "c", "d"), (0, 0, 1, 1))
    assert cluster((), cosines) == ((), ())


def as_parts(answer):
    attribute, rest = answer.split(" of ", 1)
    entity, rest = rest.split(" was ")
    return [entity, attribute, *rest.removesuffix(" afterwards").split(" before and ")]


FRAME = pd.DataFrame(PREDICTED)
UNTIDY = {
    "reversed": jsonl(PREDICTED[::-1]),
    "one array": json.dumps(PREDICTED, indent=2),
    "from pandas": FRAME.reset_index().to_json(orient="records", lines=True),
    "UTF-16": jsonl(PREDICTED).encode("utf-16"),
    "BOM, CRLF and blank lines": "\ufeff\r\n" + jsonl(PREDICTED).replace("\n", "\r\n\r\n"),
    "gzip": gzip.compress(jsonl(PREDICTED).encode()),
    "capitals": FRAME.rename(columns=str.title).to_json(orient="records", lines=True),
    "ids as pairs": jsonl(r | {"id": r["id"].split("||")} for r in PREDICTED),
    "answers in parts": jsonl(r | {"answers": [*map(as_parts, r["answers"])]} for r in PREDICTED),
    "gold beside": jsonl(r | {"gold": s["answers"]} for r, s in zip(PREDICTED, STEPS, strict=True)),
}


@pytest.mark.parametrize("kind", UNTIDY)
def test_an_untidy_file_scores_as_the_clean_one(kind, tmp_path):
    clean = score(write(tmp_path / "clean", jsonl(PREDICTED)), "sample-openpi")
    untidy = score(write(tmp_path / "untidy", UNTIDY[kind]), "sample-openpi")
    assert (dict(untidy), untidy.notices) == (dict(clean), ())
    assert clean["openpi.exact_recall"] == pytest.approx(100 * 5 / 7)


def with_first(**changes):
    return jsonl([PREDICTED[0] | changes, *PREDICTED[1:]])


REFUSED = {
    "no article 'sample/Make-Ace'; the nearest is 'sample/Make-Ice'": with_first(
        id="sample/Make-Ace||1"
    ),
    "has a step 0, outside 1 to 3": with_first(id="sample/Make-Ice||0"),
    "is not an article, || and a step": with_first(id="sample/Make-Ice"),
    "has answers already, on line 1": jsonl([*PREDICTED, PREDICTED[0]]),
    "lacks step 1": jsonl(PREDICTED[1:]),
    "is not a list": with_first(answers="one sentence"),
    "'answers' is missing": with_first(answers=None),
    "is neither a sentence nor": with_first(answers=[3]),
    "more than 1,000 answers": with_first(answers=["x"] * 1001),
    "2 clusters for 1 answers": with_first(answer_clusters=[0, 1]),
    "are numbered 0, 2": with_first(answers=["x", "y"], answer_clusters=[0, 2]),
    "an answer with a cluster is repeated": with_first(answers=["x", "x"], answer_clusters=[0, 0]),
    "there is 'answers', and also 'output'": jsonl(s | {"output": ["x"]} for s in STEPS),
    "lack 'answers'": jsonl({"id": r["id"], "changes": r["answers"]} for r in PREDICTED),
    "is not JSON Lines": FRAME.to_csv(),
    "it is for sample-openpi dev": (DATA / "openpi/sample/dev.jsonl").read_text(),
    "it is for sample test": SAMPLE.read_text(),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_wrong_file_is_refused(message, cli, workdir):
    result = cli("score", write("file", REFUSED[message]), "--gold", "sample-openpi")
    assert (result.code, result.out) == (2, "")
    assert message in result.err


def test_a_missing_step_may_count_as_empty_and_an_unknown_one_never(workdir):
    short = score(write("short", jsonl(PREDICTED[1:])), "sample-openpi", allow_missing=True)
    assert dict(short) == dict(score(write("empty", with_first(answers=[])), "sample-openpi"))
    assert short.signature.endswith("allow-missing:1")
    with pytest.raises(InputError, match="has a step 4"):
        score(
            write("odd", with_first(id="sample/Make-Ice||4")), "sample-openpi", allow_missing=True
        )


def test_clusters_that_give_no_score_get_a_notice(workdir):
    (notice,) = score(write("some", with_first(answer_clusters=[0])), "sample-openpi").notices
    assert "only 1 of its 7 steps have answer_clusters" in notice
    every = jsonl(r | {"answer_clusters": [0] * len(r["answers"])} for r in PREDICTED)
    (notice,) = score(write("all", every), "sample-openpi").notices
    assert "sample-openpi test has no clusters" in notice


def test_predictions_in_memory(workdir):
    gold = load_gold("sample-openpi")
    by_step = {record["id"]: record["answers"] for record in PREDICTED}
    by_article = {a.document.id: [step[:1] for step in a.tracks] for a in gold.grids}
    expected = dict(score(write("file", jsonl(PREDICTED)), gold))
    assert dict(score(by_step, gold)) == dict(score(by_article, gold)) == expected
    assert compare({"all": gold.grids, "half": by_step}, gold).loc[0, "metric"] == "openpi.bleu_f1"
    with pytest.raises(InputError, match="is not a list"):
        score({id: ["a sentence"] * len(steps) for id, steps in by_article.items()}, gold)


def test_explain(cli, workdir):
    answers = ["fullness of tray was empty before and filled afterwards", "cats purr"]
    write("file", jsonl([STEPS[0] | {"answers": answers}, *STEPS[1:]]))
    worst = cli("explain", "file", "--gold", "sample-openpi", "--json").json["documents"][0]
    assert [tuple(error.values()) for error in worst["errors"]] == [
        ("other wording", "tray", 1), ("missed change", "water", 1),
        ("spurious change", "cats purr", 1),
    ]  # fmt: skip
    assert "(none) ≠ cats purr" in cli("explain", "file", "--gold", "sample-openpi").out


@pytest.mark.parametrize("format", ["steps", "answers"])
def test_from_export_to_the_leaderboard(format, cli, home, workdir):
    assert cli("data", "export", "sample-openpi", "-o", "copy", "--format", format).code == 0
    assert cli("data", "add", "mine", "copy").code == 0
    assert load_gold("mine").data_hash == load_gold("sample-openpi").data_hash
    floor, learnt = cli(
        "run", "--predictor", "no-change", "frequent-change", "--gold", "mine", "--json"
    ).json
    assert floor["openpi"]["exact_f1"] == pytest.approx(100 / 7, abs=1e-3)
    assert learnt["openpi"]["rouge_f1"] > 2 * floor["openpi"]["rouge_f1"]
    assert (
        "valid answers file"
        in cli("validate", Path(learnt["folder"], "predictions.jsonl"), "--gold", "mine").out
    )
    assert (
        cli(
            "results", "add", write("file", jsonl(PREDICTED)), "--gold", "mine", "--name", "half"
        ).code
        == 0
    )
    (table,) = cli("leaderboard", "--format", "json").json["tables"]
    assert [row["system"] for row in table["rows"]][::3] == ["half", "no change"]
    (explored,) = explored_in(cli("leaderboard", "--format", "html", "--out", "-").out)
    half = explored["systems"][0]
    cells = (cell for each in half["documents"] for track in each["cells"] for cell in track)
    assert {text for cell in cells for text, _ in cell} == {
        a for p in PREDICTED for a in p["answers"]
    }
    assert "missed change" in {kind for each in half["documents"] for kind, *_ in each["mistakes"]}


def test_a_rerun_keeps_the_earlier_predictions(cli, workdir):
    command = ("run", "--predictor", "no-change", "--gold", "sample-openpi", "--out", "run")
    assert cli(*command).code == cli(*command, "--force").code == 0
    assert [path.name for path in sorted(Path("run").rglob("predictions.*"))] == [
        "predictions.jsonl"
    ] * 2
    assert cli(*command, "--limit", "1").code == 0
    assert len(cli("explain", "run", "--json").json["documents"]) == 3
    assert len(cli("explain", "run/limit1", "--json").json["documents"]) == 1


@pytest.mark.parametrize("split", ["dev", "test"])
@pytest.mark.parametrize(("made_for", "gold"), list(permutations(["openpi", "openpi-c"])))
def test_the_two_benchmarks_are_never_mixed_up(real_data, cli, workdir, made_for, gold, split):
    cli("data", "export", made_for, "--split", split, "-o", "copy")
    result = cli(
        "score", f"copy/{split}.jsonl", "--gold", gold, "--split", split, "--allow-missing"
    )
    assert f"it is for {made_for} {split}" in result.err
    assert (result.code, result.out) == (2, "")


def test_a_step_without_a_query_gets_its_text_from_the_question(real_data):
    documents = load_gold("openpi", "dev").documents
    sentences = [sentence for document in documents for sentence in document.sentences]
    assert len(sentences) == 274
    assert all(sentences)
    assert not [s for s in sentences if "what happens?" in s]
    assert not [d for d in documents if any(s.startswith(d.sentences[0]) for s in d.sentences[1:])]
