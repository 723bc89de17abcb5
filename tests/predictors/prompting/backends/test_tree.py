"""However tokens are shared, every kind of model gives what it gives for each text alone."""

import random

import pytest
import torch
import transformers as hf
from propara_eval.predictors.prompting.backends import decoding, tree
from propara_eval.predictors.prompting.backends.decoding import BatchRow, decode
from propara_eval.predictors.prompting.backends.likelihoods import likelihoods
from propara_eval.predictors.prompting.backends.local import Choice
from support.random_models import logits_after, plain_logprob, random_model

pytestmark = pytest.mark.slow

WORDS = 12
SIZES = {
    "vocab_size": WORDS, "hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2,
    "num_attention_heads": 4, "initializer_range": 0.5, "pad_token_id": 0,
}  # fmt: skip
GROUPED = SIZES | {"num_key_value_heads": 2, "head_dim": 4}
BOTH = {"sliding_window": 6, "layer_types": ["sliding_attention", "full_attention"]}
IN_A_TREE = [
    hf.LlamaConfig(**GROUPED),
    hf.GPT2Config(vocab_size=WORDS, n_embd=16, n_layer=2, n_head=2, initializer_range=0.5),
    hf.GPTNeoXConfig(**SIZES),
    hf.PhiConfig(**SIZES),
    hf.OPTConfig(**SIZES, ffn_dim=32, init_std=0.5),
    hf.Olmo2Config(**SIZES),
    hf.MistralConfig(**GROUPED, sliding_window=6),
    hf.Qwen2Config(**GROUPED, **BOTH, use_sliding_window=True),
    hf.Gemma2Config(**GROUPED, **BOTH),
    hf.Gemma3TextConfig(**GROUPED, **BOTH),
]
ALONE = [
    hf.BloomConfig(vocab_size=WORDS, hidden_size=16, n_layer=2, n_head=2, initializer_range=0.5),
    hf.MambaConfig(vocab_size=WORDS, hidden_size=16, num_hidden_layers=2, initializer_range=0.5),
    hf.Lfm2Config(**SIZES, num_key_value_heads=2, layer_types=["conv", "full_attention"]),
    hf.T5Config(
        vocab_size=WORDS, d_model=16, d_kv=4, d_ff=32, num_layers=2, num_heads=2,
        decoder_start_token_id=0, initializer_factor=3.0,
    ),
]  # fmt: skip
every_model = pytest.mark.parametrize("config", IN_A_TREE + ALONE, ids=lambda c: c.model_type)


@pytest.fixture(autouse=True)
def _small_passes(monkeypatch):
    monkeypatch.setattr(tree, "_NODES_ON_A_CPU", 16)


def random_texts(chance, count, longest):
    """Many are copies, beginnings or branches of earlier ones."""
    texts = [[]]
    for _ in range(count):
        start = chance.choice(texts)[: chance.randint(0, 2 * longest)]
        more = chance.choices(range(3, WORDS), k=chance.choice([0, 1, chance.randint(1, longest)]))
        texts.append(start + more or [3])
    return texts[1:]


@every_model
def test_each_option_gets_the_log_probability_of_a_plain_pass(config):
    model, chance = random_model(config), random.Random(config.model_type)
    assert bool(tree.windows_of(model)) == (config in IN_A_TREE)
    contexts = random_texts(chance, 10, 30)
    choices = [Choice(each, random_texts(chance, chance.randint(1, 10), 4)) for each in contexts]
    found = list(likelihoods(model, choices))
    assert sorted(index for index, _ in found) == list(range(len(choices)))
    for index, logprobs in found:
        context, options = choices[index]
        expected = [plain_logprob(model, context, option) for option in options]
        assert logprobs == pytest.approx(expected, abs=1e-3)


@every_model
@pytest.mark.parametrize("least_saving", [0, 1000], ids=["one cache", "a cache each"])
def test_greedy_decoding_writes_what_plain_passes_would(config, least_saving, monkeypatch):
    monkeypatch.setattr(decoding, "_LEAST_SAVING", least_saving)
    model, chance = random_model(config), random.Random(config.model_type)
    prompts = [[3, 4, *text] for text in random_texts(chance, 7, 30)]
    rows = [BatchRow(prompt, chance.randint(1, 9), seed=0) for prompt in prompts]
    written = dict(decode(model, rows, 0, lambda tokens: tokens[-1] == 5))
    for index, (prompt, most, _) in enumerate(rows):
        tokens = written[index]
        assert logits_after(model, prompt, tokens[:-1]).argmax(-1).tolist() == tokens
        assert 5 not in tokens[:-1]
        assert tokens[-1] == 5 or len(tokens) == most


def test_each_shared_token_is_read_once_and_the_cache_holds_one_path():
    model, read, cached = random_model(IN_A_TREE[0]), [], []

    def count(_, arguments, keywords):
        read.append(arguments[0].numel())
        cached.append(keywords["cache"].get_seq_length())

    model.register_forward_pre_hook(count, with_kwargs=True)
    options = [[a, b, 3] for a in range(3, 9) for b in range(3, 9)]
    list(likelihoods(model, [Choice([3] * 50 + [last], options) for last in (5, 6, 7)]))
    assert sum(read) == 50 + 3 * (1 + 6 + 36)
    assert max(cached) <= 50 + 2
    read.clear()
    list(decode(model, [BatchRow([3] * 50 + [last, 4], 1, 0) for last in (5, 6, 7)], 0, bool))
    assert sum(read) == 50 + 3 * 2


def test_samples_follow_the_models_distribution():
    model = random_model(IN_A_TREE[0])
    rows = [BatchRow([3, 4, 5], 1, seed) for seed in range(1000)]
    drawn = torch.tensor([written[0] for _, written in decode(model, rows, 2.0, bool)])
    expected = (logits_after(model, [3, 4, 5], [])[0] / 2).softmax(-1)
    assert torch.allclose(drawn.bincount(minlength=WORDS) / 1000, expected, atol=0.04)
