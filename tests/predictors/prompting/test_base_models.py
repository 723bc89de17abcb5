"""Base models, by completion and by choice: a right model earns its score, and no other does."""

import json
import random
import re
from collections import Counter
from dataclasses import replace
from itertools import product

import pytest
from helpers import SHARED
from propara_eval.predictors.prompting import Question, Reply
from propara_eval.predictors.prompting.presets import Choice, Complete
from support.loopback import completion, error
from support.prompting import asking

from propara_eval import Document, InputError, load_gold, score
from propara_eval.data.catalog import open_dataset
from propara_eval.tasks.boxes.generator import Settings
from propara_eval.tasks.boxes.operations import states_in
from propara_eval.tasks.location.plain_prompting import likeliest_track
from propara_eval.tasks.location.tags import Tag, tags_of, track_from_tags

WORDS = dict(
    zip(Tag, ["pending", "created", "unchanged", "moved", "destroyed", "gone"], strict=True)
)


class RightBaseModel:
    """It reads a prompt's last text and line, and finishes that from the gold."""

    def __init__(self, gold):
        self.gold = gold

    def __call__(self, body):
        if not body.get("echo"):
            text = f" {self.answer(body['prompt'])}.\nText: and so on"
            return [{"text": text, "finish_reason": "stop"}]
        right = self.answer(body["prompt"][0], one_box=True)
        choices = []
        for index, text in enumerate(body["prompt"]):
            is_right = text.removeprefix(body["prompt"][0]).strip(" .") == right
            # As vLLM has it: the first token has no probability, and the last one was written.
            tokens = [*re.findall(r"\s*\S+", text), " more"]
            logprobs = [None, *[-0.01 if is_right else -5.0] * (len(tokens) - 2), -99.0]
            choices.append(
                {"index": index, "logprobs": {"tokens": tokens, "token_logprobs": logprobs}}
            )
        return choices[::-1]

    def answer(self, prompt, one_box=False):
        text, _, line = prompt.rpartition("Text: ")[2].rpartition("\n")
        text = " ".join(text.replace("Last step:", "").split())
        grid, step = next(
            (grid, step)
            for grid in self.gold.grids
            for step in range(1, grid.document.steps + 1)
            if " ".join(" ".join(grid.document.sentences[:step]).split()) == text
        )
        if self.gold.task == "openpi":
            return "; ".join(" ".join(each.split()) for each in grid.tracks[step - 1]) or "none"
        named = zip(grid.document.entities, grid.tracks, strict=True)
        tracks = {name.split(";")[0]: track for name, track in named}
        if self.gold.task == "boxes":
            held = {b: " and ".join(f"the {o}" for o in t[step - 1]) for b, t in tracks.items()}
            boxes = [re.search(r"Box \d", line)[0]] if one_box or "Box 0" not in line else tracks
            return ", ".join(f"{b} contains {held[b] or 'nothing'}" for b in boxes).split(" ", 3)[3]
        track = tracks[re.search(r"(?:for|of|use the) (.*)[:?]$", line)[1]]
        if self.gold.task == "presence":
            return "yes" if track[step - 1] else "no"
        if line.startswith("Event"):
            return WORDS[tags_of(track)[step - 1]]
        return {"-": "nowhere", "?": "unknown"}.get(track[step - 1].after, track[step - 1].after)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("predictor", "gold", "settings", "metric", "least"),
    [
        ("llm-choice", "boxes", [], "boxes.accuracy", 100),
        ("llm-complete", "boxes", [], "boxes.accuracy", 100),
        ("llm-complete", "boxes", ["per_entity=true"], "boxes.accuracy", 100),
        ("llm-choice", "sample", [], "sentence_grid.cat2", 100),
        ("llm-complete", "sample", ["examples=0"], "document.f1", 95),
        ("llm-choice", "sample-recipes", [], "recipes.f1", 100),
        ("llm-complete", "sample-recipes", ["examples=5"], "recipes.f1", 100),
        ("llm-complete", "sample-openpi", [], "openpi.exact_f1", 100),
    ],
)
def test_a_right_model_gets_its_score_and_replays_it(
    predictor, gold, settings, metric, least, server, run, cli, replies
):
    server.model = RightBaseModel(load_gold(gold, "dev"))
    family, name = metric.split(".")
    more = [word for each in settings for word in ("--set", each)]
    result = run(predictor, "--model", "base", *more, gold=gold).json
    assert (result[family][name] >= least, result["unanswered"]) == (True, 0)
    assert all("messages" not in body for body in server.bodies)
    server.shutdown()
    again = cli("run", "--from", "0", "--out", "again", "--set", "offline=true", "--json").json
    assert again[family] == result[family]
    first = replies("0")[0]
    assert [message["role"] for message in first["messages"]] == ["text"]
    if predictor == "llm-choice":
        assert max(first["options"].values()) > -1 > min(first["options"].values())
        assert re.search(r"\n +\d+\.\d% +-0\.0\d\d ", cli("replies", "0").out)


@pytest.mark.parametrize("seed", range(6))
def test_no_prompt_or_option_depends_on_the_labels_or_on_later_steps(seed):
    chance = random.Random(seed)
    name = chance.choice(["sample", "sample-recipes", "boxes"])
    gold, kind = load_gold(name, "dev"), chance.choice([Choice, Complete])
    predictor = asking(
        kind, gold, load_gold(name, "train"), examples=chance.randint(0, 3), seed=seed
    )
    document = chance.choice(gold.documents)
    step = chance.randint(1, document.steps)
    cut = predictor.lines(replace(document, sentences=document.sentences[:step]))
    assert cut == predictor.lines(document)[: len(cut)]
    assert all(line.context.count("\nText: ") == predictor.examples + 1 for line in cut)


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        Settings(documents=50),
        Settings(documents=50, move_contents=True),
        Settings(documents=20, operations=60, boxes=4),
        replace(open_dataset("boxes-deep").generator, documents=20),
    ],
)
def test_the_options_hold_a_boxs_contents_and_do_not_give_them_away(settings):
    gold = replace(settings, seed=3).generate("dev")
    predictor = asking(Choice, gold, examples=0)
    options = {d.id: [line.options for line in predictor.lines(d)] for d in gold.documents}

    def accuracy(rule):
        """Of a rule that sees the options alone, and gives each a score."""
        tracks = {
            d.id: predictor.tracks_from(d, list(map(rule, options[d.id])))[0]
            for d in gold.documents
        }
        scores = score(tracks, gold)
        return scores["boxes.changed_accuracy"], scores["boxes.accuracy"]

    def in_others(option, options):
        return sum(word in other for word in option.split()[1::3] for other in options)

    empty = accuracy(lambda options: [float(each == " nothing.") for each in options])
    rules = [
        lambda options: [-len(each) for each in options],
        lambda options: [len(each) for each in options],
        lambda options: [-index for index in range(len(options))],
        lambda options: list(range(len(options))),
        lambda options: [in_others(each, options) for each in options],
        lambda options: [0.0] * len(options),
    ]
    for rule in rules:
        assert all(own <= floor + 2 for own, floor in zip(accuracy(rule), empty, strict=True))
    for grid in gold.grids:
        assert tuple(zip(*states_in(grid.document, ""), strict=True)) == grid.tracks
    assert max(len(each) for own in options.values() for each in own) <= 1 + 3 * 7


def test_a_model_with_no_preference_does_not_always_get_the_first_option():
    gold = load_gold("sample-recipes", "dev")
    predictor = asking(Choice, gold, examples=0)
    tracks = (predictor.tracks_from(d, [[-1.0, -1.0]] * d.cells)[0] for d in gold.documents)
    answers = Counter(cell for own in tracks for track in own for cell in track)
    assert min(answers[True], answers[False]) > 0.35 * answers.total()


def test_the_authors_wordings_are_carried_out_and_any_other_is_refused():
    sentences = (
        "The red cup and the key are in Container A, there is nothing in Container B.",
        "Pick up the cup and the key in Container A and place them into Container B.",
        "Place the map inside Container A.",
        "Take the key out of Container B.",
    )
    document = Document("1", sentences, ("Container A", "Container B"))
    assert states_in(document, "")[-1] == (("map",), ("red cup",))
    for last in ("Take the key out of Container A.", "Shake Container A."):
        with pytest.raises(InputError, match="cannot be carried out"):
            states_in(replace(document, sentences=(*sentences, last)), "")
    with pytest.raises(InputError, match="cannot be carried out"):
        states_in(Document("1", ("Box 0 contains the key, the cup and the map.",), ("Box 0",)), "")
    for path in SHARED.glob("parity/cases/boxes-*.gold.jsonl.gz"):
        for grid in load_gold(path).grids:
            assert tuple(zip(*states_in(grid.document, ""), strict=True)) == grid.tracks


@pytest.mark.parametrize("seed", range(20))
def test_the_decoded_states_are_the_likeliest_valid_ones(seed):
    chance = random.Random(seed)
    states = [{tag: -5 * chance.random() for tag in Tag} for _ in range(3)]
    places = [dict.fromkeys(chance.sample(["-", "?", "pond", "sky"], 4), 0.0) for _ in states]
    track = likeliest_track({"state": states, "location": places}, Counter())
    valid = (t for t in product(Tag, repeat=3) if tags_of(track_from_tags(t, ["?"] * 4)) == list(t))
    best = max(valid, key=lambda tags: sum(each[t] for each, t in zip(states, tags, strict=True)))
    assert tags_of(track) == list(best)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" the key, Box 1 is empty, Box 2 contains the cup and the map.", "key||cup map"),
        (" the key, and Box 1 contains nothing. Box 0 contains the cup.", "key||?"),
        (" the key, the cup and Box 2 contains the moon, Box 3 contains", "cup key|?|moon"),
        (" the key, Box 1 contains the cup and the", "key|?|?"),
        (" the", "?|?|?"),
        ("the key, Box 1 contains nothing.", "key||?"),
    ],
)
def test_only_a_statements_finished_clauses_are_answers(text, expected):
    document = Document("1", ("Box 0 contains the key.",), ("Box 0", "Box 1", "Box 2"))
    scaffold = asking(Complete, load_gold("boxes", "dev")).reader
    state = scaffold.read(Question(document, "boxes", 0, 1), Reply(text, "truncated")) or {}
    assert "|".join(" ".join(state.get(box, "?")) for box in document.entities) == expected


@pytest.mark.parametrize(
    ("gold", "kind", "reply", "expected"),
    [
        ("boxes", "boxes", Reply(" the key"), {"Box 0": ("key",)}),
        ("sample", "location", Reply(" upper atmos", "truncated"), None),
        ("sample", "location", Reply(" Nowhere. And then", "truncated"), "-"),
        ("sample", "location", Reply(" pond.", "refused"), None),
        ("sample-openpi", "changes", Reply("Your input was flagged.", "refused"), None),
        ("sample-openpi", "changes", Reply(" ; ."), None),
        ("sample-openpi", "changes", Reply(" none."), ()),
    ],
)
def test_a_line_is_an_answer_only_if_it_says_one(gold, kind, reply, expected):
    gold = load_gold(gold, "dev")
    question = Question(gold.documents[0], kind, 0, 1)
    assert asking(Complete, gold).reader.read(question, reply) == expected


@pytest.mark.parametrize(
    "logprobs",
    [
        None,
        {"content": [{"token": " more", "logprob": -1.0}]},
        {"tokens": [" more"], "token_logprobs": [-1.0]},
        {"tokens": ["a", "b", "c"], "token_logprobs": [None, -1.0, -1.0]},
    ],
)
def test_a_server_that_does_not_echo_is_refused(logprobs, server, run):
    server.model = lambda body: [{"text": " more", "logprobs": logprobs} for _ in body["prompt"]]
    result = run("llm-choice", "--model", "base")
    assert (result.code, "does not echo" in result.err, len(server.bodies)) == (2, True, 1)


@pytest.mark.parametrize(
    ("arguments", "fault", "advice"),
    [
        (["llm-direct"], "so you must provide a chat template if the tokenizer", "llm-complete"),
        (["llm-complete"], "a chat model and not supported in the v1/completions", "llm-direct"),
        (["llm-complete", "--batch"], "", "only for chat"),
        (["llm-choice", "--set", "temperature=1"], "", "changes nothing"),
    ],
)
def test_a_predictor_that_does_not_suit_points_to_one_that_does(
    arguments, fault, advice, server, run
):
    server.fault = lambda body: error(400, fault)
    result = run(*arguments, "--model", "any")
    assert (result.code, advice in result.err) == (2, True)


@pytest.mark.parametrize("is_metered", [True, False])
def test_a_cap_allows_for_each_option_with_its_context(is_metered, server, run, workdir):
    model = RightBaseModel(load_gold("sample", "dev"))

    def billed(body):
        tokens = sum(map(len, body["prompt"])) // 3
        response = completion(*model(body), model="base")
        response.body["usage"] = {"prompt_tokens": tokens, "completion_tokens": len(body["prompt"])}
        response.body["usage"] = response.body["usage"] if is_metered else None
        spent.append((tokens + len(body["prompt"])) / 1e5)
        return response

    spent, server.fault = [], billed
    prices = {
        "format_version": 1,
        "date": "2027-01-01",
        "models": {"base": {"input": 10, "output": 10}},
    }
    (workdir / "prices.json").write_text(json.dumps(prices))
    more = ("--set", "prices=prices.json", "keep_going=true", "--max-cost", 1)
    assert "could pass --max-cost 1" in run("llm-choice", "--model", "base", *more).err
    assert 0.2 < sum(spent) <= 1
