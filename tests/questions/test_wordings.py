"""The wordings differ, but tell a model the same things and ask for the same answers."""

import re
from collections import Counter
from dataclasses import replace
from functools import cache
from itertools import combinations
from typing import NamedTuple

import pytest
from propara_eval.predictors.prompting.presets import SCAFFOLDS, Choice, Complete

from propara_eval import load_gold
from propara_eval.questions.chat import Reply
from propara_eval.runs.protocol import Context

# None is the default.
WORDINGS = (None, "concise", "formal")
PREDICTORS = {**SCAFFOLDS, "complete": Complete, "choice": Choice}
# With the other number of examples, these two ask as `direct` and `cot` do.
EXAMPLES = {"fewshot": (2,), "selfcons": (0,)}
# Each benchmark's data, and the metric families that choose its prompts.
BENCHMARKS = {
    "propara": ("sample", Context("location")),
    "recipe-locations": ("sample", Context("location", ["changes"])),
    "recipes": ("sample-recipes", Context("presence")),
    "openpi": ("sample-openpi", Context("openpi")),
    "boxes": ("boxes", Context("boxes")),
}
# A worked example's answer in the default's plain text.
PLAIN_ANSWER = re.compile(r"^(?:Event|Place|Does this|Changes|Statement).*?[:?] (.+\.)$", re.M)


class Case(NamedTuple):
    benchmark: str
    scaffold: str
    examples: int
    per_entity: bool

    @property
    def context(self):
        return BENCHMARKS[self.benchmark][1]

    @property
    def is_plain(self):
        return self.scaffold in ("complete", "choice")

    @property
    def grid(self):
        return first_grid(BENCHMARKS[self.benchmark][0])

    def __str__(self):
        return f"{self.benchmark}-{self.scaffold}-{self.examples}{'-per_entity' * self.per_entity}"


CASES = [
    Case(benchmark, scaffold, examples, per_entity)
    for benchmark, (_, context) in BENCHMARKS.items()
    for scaffold, kind in PREDICTORS.items()
    if context.task in kind.tasks
    for examples in EXAMPLES.get(scaffold, (0, 2))
    for per_entity in (False, True)
    if not per_entity or (benchmark == "boxes" and scaffold != "choice")
]


def for_cases(keep=lambda case: True):
    return pytest.mark.parametrize("case", list(filter(keep, CASES)), ids=str)


@cache
def first_grid(name):
    return load_gold(name, "dev").grids[0]


@cache
def train_of(name):
    train = load_gold(name, "train")
    return replace(train, grids=train.grids[:6])


@cache
def scaffold_of(case, wording):
    predictor = PREDICTORS[case.scaffold](
        model="any", wording=wording, examples=case.examples, per_entity=case.per_entity
    )
    predictor.prepare(case.context)
    predictor.fit(train_of(BENCHMARKS[case.benchmark][0]), None)
    return predictor.reader


def questions_of(case, document=None):
    """About the first and the last entity, at the first, second and last step."""
    document = document or case.grid.document
    return [
        question
        for question in scaffold_of(case, None).questions(document)
        if question.step in (0, 1, 2, document.steps)
        and question.position in (0, len(document.entities) - 1)
    ]


@cache
def texts(case, question):
    """The whole prompt in each wording."""
    prompts = (scaffold_of(case, wording).prompt(question) for wording in WORDINGS)
    return [f"{prompt.system}\n{prompt.user.lstrip()}" for prompt in prompts]


def worked_answers(case, question):
    scaffold, document = scaffold_of(case, None), question.document
    if case.is_plain:
        return PLAIN_ANSWER.findall(scaffold.prompt(question).system)
    whole = scaffold.examples.whole_for(document)
    if case.scaffold == "grid":
        return [scaffold.right_reply(question, grid) for grid in whole]
    if case.benchmark == "openpi":
        return [" ".join(each.split()) for grid in whole for step in grid.tracks for each in step]
    short = scaffold.examples.short_for(document)
    return [answer for example in short for answer in example.answers.values()]


@for_cases()
def test_both_messages_differ_and_the_form_of_the_answer_does_not(case):
    for question in questions_of(case):
        prompts = [scaffold_of(case, wording).prompt(question) for wording in WORDINGS]
        for one, other in combinations(prompts, 2):
            assert one.system != other.system
            assert one.user != other.user
            assert one._replace(system="", user="") == other._replace(system="", user="")


@for_cases()
def test_a_prompt_holds_the_sentences_so_far_in_order_and_no_later_one(case):
    for question in questions_of(case):
        document = question.document
        so_far = document.sentences[: question.step or None]
        for text in texts(case, question):
            assert re.search(".*".join(map(re.escape, so_far)), text, re.S)
        cut_short = question._replace(document=replace(document, sentences=so_far))
        assert texts(case, cut_short) == texts(case, question)


@for_cases(lambda case: case.benchmark != "openpi")
def test_a_question_names_its_entities(case):
    for question in questions_of(case):
        names = [question.short_name if case.is_plain else question.entity]
        if question.kind == "grid":
            names = question.document.entities
        elif question.kind == "boxes" and not case.is_plain:
            names.append(question.document.entities[-1])
        for wording in WORDINGS:
            assert all(name in scaffold_of(case, wording).prompt(question).user for name in names)


@for_cases(lambda case: case.context.task in ("location", "presence"))
def test_namesakes_are_told_apart_as_in_the_default(case):
    document = replace(case.grid.document, entities=("salt", "salt"))
    for question in questions_of(case, document):
        users = (scaffold_of(case, wording).prompt(question).user for wording in WORDINGS)
        marks = {tuple(re.findall(r"the (first|second) \W?salt|salt \((2)\)", u)) for u in users}
        assert len(marks) == 1


@for_cases(lambda case: case.examples)
def test_the_worked_examples_add_their_answers(case):
    question = questions_of(case)[-1]
    answers = Counter(worked_answers(case, question))
    assert answers.total() >= case.examples
    without = texts(case._replace(examples=0), question)
    for text, bare in zip(texts(case, question), without, strict=True):
        assert all(text.count(each) - bare.count(each) >= n for each, n in answers.items())


@for_cases()
def test_the_conventions_are_stated_where_the_default_states_them(case):
    conventions = case.context.conventions
    stated = [*conventions.rules, conventions.labels] if conventions.labels else conventions.rules
    is_due = not case.is_plain and (case.benchmark != "propara" or case.scaffold == "grid")
    for question in questions_of(case):
        for text in texts(case, question):
            assert all(text.count(each) == is_due for each in stated)


@for_cases()
def test_a_line_for_the_answer_is_asked_for_only_after_reasoning(case):
    has_reasoning = case.scaffold in ("cot", "selfcons")
    for question in questions_of(case):
        for text in texts(case, question):
            assert text.count("Answer:") == text.count("Reasoning:") == has_reasoning
            assert not has_reasoning or re.search(r"^Reasoning: .*\nAnswer:", text, re.M)


@for_cases(lambda case: not case.examples)
def test_the_words_that_the_readers_know_are_those_of_the_default(case):
    words = r'[A-Z_]{4,}|not_exist|unknown|"[-?]"|<attribute> of .* afterwards'
    words += r"|\b(?:yes|none)\b"
    if case.is_plain:
        words += r"|\b(?:pending|created|unchanged|moved|destroyed|gone|nowhere)\b"
    for question in questions_of(case):
        default, *others = (set(re.findall(words, text, re.M)) for text in texts(case, question))
        assert others == [default, default]


@for_cases(lambda case: case.benchmark == "boxes" and case.is_plain)
def test_a_plain_line_about_boxes_ends_where_the_reader_takes_over(case):
    for question in questions_of(case):
        assert all(text.endswith(f" {question.entity} contains") for text in texts(case, question))


@for_cases(lambda case: case.scaffold == "grid" and not case.examples)
@pytest.mark.parametrize("wording", WORDINGS)
def test_the_inline_example_of_a_grid_is_a_usable_reply(case, wording):
    scaffold, (question,) = scaffold_of(case, wording), questions_of(case)
    (reply,) = re.findall(r"\{.*\}", scaffold.prompt(question).system)
    steps = 2 if case.benchmark == "propara" else 3
    entities = tuple(re.findall(r'"(\w+)":', reply))
    document = replace(question.document, sentences=("Wait.",) * steps, entities=entities)
    assert scaffold.is_usable(question._replace(document=document), Reply(reply))


@for_cases(lambda case: case.scaffold != "grid")
def test_a_steps_questions_start_with_the_same_text(case):
    questions = [each for each in questions_of(case) if each.step == 2]
    for wording in WORDINGS:
        (shared,) = {scaffold_of(case, wording).prompt(each).system for each in questions}
        assert case.grid.document.sentences[1] in shared


@for_cases()
def test_there_is_no_stray_whitespace(case):
    for question in questions_of(case):
        _, *others = texts(case, question)
        assert not any(re.search(r"  | $|^ |\n{3}", text, re.M) for text in others)
