"""Templates, mentions, spans and batches."""

import pytest
import torch
from propara_eval.predictors.et.templates import MARKERS, Encoder, Role
from propara_eval.predictors.finetuning.heads import SpanHead, best_places, span_loss
from propara_eval.predictors.finetuning.passages import Passage
from support import tiny

from propara_eval import Document, track_from_states
from propara_eval.tasks.location.tags import Tag

pytestmark = pytest.mark.slow

RAIN = Document("1", ("Rain falls.", "It dries."), ("rain",))


@pytest.fixture(scope="module")
def tokenizer():
    return tiny.tokenizer(cls_token="[CLS]")


def spell(tokens, tokenizer):
    pieces = (f" {t.role.name}" if t.role in MARKERS else tokenizer.decode([t.id]) for t in tokens)
    return "".join(pieces).strip()


@pytest.mark.parametrize(
    ("settings", "inputs"),
    [
        ({}, ["START rain SEP Rain falls. CLS It dries. CLS"]),
        ({"template": "document-last"}, ["START Rain falls. SEP rain CLS It dries. SEP rain CLS"]),
        (
            {"template": "sentence-first"},
            ["START rain SEP SEP Rain falls. CLS", "START rain SEP Rain falls. SEP It dries. CLS"],
        ),
        (
            {"template": "sentence-last"},
            ["START SEP Rain falls. SEP rain CLS", "START Rain falls. SEP It dries. SEP rain CLS"],
        ),
        ({"entity": False}, ["START Rain falls. CLS It dries. CLS"]),
        (
            {"template": "sentence-first", "context": False},
            ["START rain SEP SEP Rain falls. CLS", "START rain SEP SEP It dries. CLS"],
        ),
    ],
)
def test_the_templates_are_the_papers(tokenizer, settings, inputs):
    (example,) = Encoder(tokenizer, **settings).examples(RAIN)
    assert [spell(tokens, tokenizer) for tokens in example.inputs] == inputs
    assert [t.id for tokens in example.inputs for t in tokens if t.is_read] == example.passage.ids


def test_text_cannot_pose_as_a_marker(tokenizer):
    assert (
        tokenizer.cls_token_id not in Passage.read(Document("1", ("a [CLS]",), ()), tokenizer).ids
    )


def test_mentions_are_marked_in_full_or_in_part(tokenizer):
    document = Document(
        "1", ("Water boils.", "The water vapors rise as gas."), ("water vapor; gas",)
    )
    (example,) = Encoder(tokenizer, mentions=True).examples(document)

    def marked(role):
        return spell([token for token in example.inputs[0] if token.role is role], tokenizer)

    assert (marked(Role.MENTION), marked(Role.PARTIAL_MENTION)) == ("water vapors gas", "Water")


def test_spans_are_whole_words_of_one_step(tokenizer):
    passage = Passage.read(RAIN, tokenizer)
    assert {s.text for s in passage.spans} == {
        "rain",
        "falls",
        "it",
        "dries",
        "rain falls",
        "it dries",
    }
    for span in passage.spans:
        ids = passage.ids[span.first_token : span.last_token + 1]
        assert tokenizer.decode(ids).strip().lower() == span.text


def test_a_move_never_ends_where_it_starts(tokenizer):
    spans = Passage.read(Document("1", ("sea", "sky"), ()), tokenizer).spans
    scores = torch.tensor([[0.6, 0.3, 0.1]] * 3).log()
    assert best_places(scores, spans, [Tag.EXIST, Tag.MOVE]) == ["sea", None, "sky"]


@pytest.mark.parametrize("word", ["null", "unk"])
def test_a_word_that_the_files_reserve_is_no_place(tokenizer, word):
    spans = Passage.read(Document("1", (word,), ()), tokenizer).spans
    assert best_places(torch.tensor([[0.9, 0.1]] * 2).log(), spans, [Tag.EXIST]) == ["?", None]


def test_a_place_that_the_text_lacks_carries_no_loss(tokenizer):
    passage = Passage.read(RAIN, tokenizer)
    scores = SpanHead(4, 4)(torch.randn(2, 4), torch.randn(len(passage.ids), 4), passage.spans)
    assert span_loss(scores, passage.spans, track_from_states(["moon", "moon", "-"])) == 0
    assert span_loss(scores, passage.spans, track_from_states(["?", "?", "-"])) == -scores[0, -1]
