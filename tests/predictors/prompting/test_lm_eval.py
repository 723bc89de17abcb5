"""The same model gives the same score in every back end, and in lm-evaluation-harness."""

import json
import sys
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
import transformers as hf
from helpers import cells_of, write
from propara_eval.predictors.prompting.backends import local, tree
from propara_eval.predictors.prompting.backends.in_process import TransformersBackend
from propara_eval.predictors.prompting.presets import Choice
from support.prompting import SMALL_MODEL, asking
from support.random_models import plain_logprob, random_model

from propara_eval import load_gold, score

pytestmark = pytest.mark.slow

WORDS = 600


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """Folders with random weights. Their small tokenizers mark a text's start, or its end."""
    texts = [" ".join(d.sentences) for n in ("sample", "boxes") for d in load_gold(n).documents]
    real = hf.AutoTokenizer.from_pretrained(SMALL_MODEL)
    tokenizer = real.train_new_from_iterator(texts, WORDS)
    tokenizer.chat_template = None
    sizes = {"vocab_size": len(tokenizer), "eos_token_id": tokenizer.eos_token_id}
    configs = {
        "causal": hf.LlamaConfig(
            **sizes, hidden_size=16, intermediate_size=32, num_hidden_layers=1,
            num_attention_heads=2, initializer_range=0.5,
        ),
        "t5": hf.T5Config(
            **sizes, d_model=16, d_kv=8, d_ff=32, num_layers=1, num_heads=2,
            decoder_start_token_id=0, initializer_factor=2.0,
        ),
    }  # fmt: skip
    folders = {name: tmp_path_factory.mktemp(name) for name in configs}
    for name, config in configs.items():
        tokenizer.add_bos_token, tokenizer.add_eos_token = name == "causal", name == "t5"
        tokenizer.save_pretrained(folders[name])
        random_model(config).save_pretrained(folders[name])
    return folders


@pytest.fixture
def small_boxes(cli):
    cli(
        "data",
        "generate",
        "boxes",
        "--seed",
        "0",
        "-o",
        "b",
        "--documents",
        4,
        "--operations",
        2,
        "--boxes",
        3,
    )
    cli("data", "add", "few", "b")


def in_the_harness(model, task, *more):
    from lm_eval.__main__ import cli_evaluate

    arguments = ["--model_args", f"pretrained={model},dtype=float32", "--device", "cpu"]
    arguments += ["--include_path", "tasks", "--tasks", task, "--batch_size", "16"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "argv", ["lm_eval", *arguments, "--log_samples", "-o", task, *more])
        cli_evaluate()
    (results,), (samples,) = Path(task).rglob("results_*"), Path(task).rglob("samples_*")
    return json.loads(results.read_text())["results"][task], samples


@pytest.mark.parametrize(
    ("kind", "gold", "protocol", "documents"),
    [("causal", "few", "choice", 4), ("t5", "few", "choice", 4), ("causal", "sample", "choice", 1),
     ("causal", "few", "complete", 4)],
)  # fmt: skip
def test_the_harness_gives_our_scores(
    kind, gold, protocol, documents, models, small_boxes, cli, replies
):
    assert cli("data", "export", gold, "--format", "lm-eval", "--out", "tasks").code == 0
    task, first = f"{gold}_{protocol}_dev", load_gold(gold, "dev").documents[0]
    # It counts questions, and this cuts the second document short.
    limit = ["--limit", str(2 * first.cells + 1)] if documents == 1 else []
    theirs, samples = in_the_harness(models[kind], task, *limit)
    settings = ("--set", "backend=transformers", "keep_going=true", "--limit", documents)
    ran = cli(
        "run", "--predictor", f"llm-{protocol}", "--model", models[kind], "--gold", gold,
        "--split", "dev", *settings, "--out", "ours",
    )  # fmt: skip
    assert ran.code == 0, ran.err
    ours = score("ours")
    figures = {key.removesuffix(",none"): value for key, value in theirs.items() if "." in key}
    figures = {key: value for key, value in figures.items() if key in ours}
    assert ours.families[0].headline in figures
    assert figures == pytest.approx({key: ours[key] for key in figures})
    assert dict(score(samples)) == dict(ours)
    assert score(samples).unanswered == ours.unanswered

    logged = [json.loads(line)["filtered_resps"] for line in samples.read_text().splitlines()]
    for own, other in zip(replies("ours"), logged, strict=False):
        if protocol == "choice":
            expected = [float(logprob) for logprob, _ in other]
            assert list(own["options"].values()) == pytest.approx(expected, abs=1e-3)
        else:
            assert [own["text"]] == other
    labels = [row["System"] for row in cells_of(cli("table", "ours", samples).out)]
    assert labels[1].startswith(f"llm-{protocol} in lm-eval ({kind}")
    assert cli("compare", "ours", samples, "--json").json["pairs"][0]["difference"] == 0
    assert cli("results", "add", samples).code == cli("validate", samples).code == 0

    lines = samples.read_text().splitlines()
    reworded = write(
        samples.with_name(f"other_{samples.name}"), "\n".join(lines).replace("Text:", "T:")
    )
    alone = write("alone.jsonl", "\n".join(lines))
    for log in (reworded, alone):
        cli("results", "add", log)
    assert len({row["System"] for row in cells_of(cli("table", "results").out)}) == 3
    for damaged in (lines[1:], [*lines, lines[0]], [*lines[:-1], lines[-1][:200]]):
        assert cli("score", write("damaged.jsonl", "\n".join(damaged))).code == 2


def test_a_real_models_options_get_the_log_probabilities_of_whole_texts():
    gold = load_gold("sample", "dev")
    predictor = asking(Choice, gold, examples=0, backend="transformers")
    predictor.model = SMALL_MODEL
    (document,) = gold.first(1).documents
    document = type(document)("1", document.sentences[:1], document.entities[:1])
    list(predictor.predict([document]))
    model, tokenizer = predictor.engine.load()
    for request, reply in predictor.ledger.all_turns():
        context = tokenizer.encode(request.prompt.context)
        for option, logprob in list(zip(request.prompt.options, reply.logprobs, strict=True))[::3]:
            tokens = tokenizer.encode(request.prompt.context + option)[len(context) :]
            assert logprob == pytest.approx(plain_logprob(model, context, tokens), abs=1e-3)


def test_vllm_is_asked_for_what_transformers_computes(
    models, small_boxes, cli, replies, monkeypatch
):
    """The engine needs a GPU, so a stand-in answers in the shapes of vLLM 0.35."""
    model = hf.AutoModelForCausalLM.from_pretrained(models["causal"])
    tokenizer = hf.AutoTokenizer.from_pretrained(models["causal"])

    def output(tokens, asked):
        if "prompt_logprobs" not in asked:
            assert (asked["stop"], asked["max_tokens"]) == ("\n", 150)
            choice = SimpleNamespace(index=0, text=" nothing.", token_ids=[1], finish_reason="stop")
            return SimpleNamespace(prompt_token_ids=tokens, outputs=[choice])
        rows = model(torch.tensor([tokens])).logits[0].log_softmax(-1)
        scored = range(asked["prompt_logprob_start"] + 1, len(tokens))
        found = [
            {tokens[i]: SimpleNamespace(logprob=rows[i - 1, tokens[i]].item())} for i in scored
        ]
        return SimpleNamespace(prompt_logprobs=[None] * scored.start + found)

    engine = SimpleNamespace(
        get_tokenizer=lambda: tokenizer,
        generate=lambda prompts, parameters, use_tqdm, lora_request: [
            output(prompt["prompt_token_ids"], asked)
            for prompt, asked in zip(prompts, parameters, strict=True)
        ],
    )
    vllm = SimpleNamespace(
        __spec__=ModuleSpec("vllm", None), LLM=lambda *_, **__: engine, SamplingParams=dict,
        StructuredOutputsParams=dict, LoRARequest=None,
    )  # fmt: skip
    for name in ("vllm", "vllm.lora.request", "vllm.sampling_params"):
        monkeypatch.setitem(sys.modules, name, vllm)
    for variable in ("VLLM_NO_USAGE_STATS", "VLLM_LOGGING_STREAM"):
        monkeypatch.setenv(variable, "1")
    run = ("run", "--model", models["causal"], "--gold", "few", "--limit", 1, "--predictor")
    for backend in ("vllm", "transformers"):
        assert cli(*run, "llm-choice", "--set", f"backend={backend}", "--out", backend).code == 0
    for first, second in zip(replies("vllm"), replies("transformers"), strict=True):
        assert first["options"] == pytest.approx(second["options"], abs=1e-3)
    cli(*run, "llm-complete", "--set", "backend=vllm", "--out", "lines")
    assert replies("lines")[0]["parsed"] == {"Box 0": []}
    assert "llm-complete or llm-choice" in cli(*run, "llm-direct", "--set", "backend=vllm").err


@pytest.mark.parametrize("kind", ["causal", "t5"])
def test_a_chat_scaffold_on_a_base_model_points_to_the_plain_ones(kind, models, cli):
    run = ("run", "--model", models[kind], "--gold", "sample", "--set", "backend=transformers")
    assert "llm-complete or llm-choice" in cli(*run, "--predictor", "llm-direct").err


def test_a_sweep_takes_a_series_of_checkpoints(models, small_boxes, cli, monkeypatch):
    """The hub is stood in for by one folder."""
    asked = []

    def revision_of(name, revision, offline):
        asked.append((name, revision))
        return revision

    monkeypatch.setattr(local, "revision_of", revision_of)
    loaded = Choice(model=str(models["causal"]), backend="transformers").engine.load()
    asked.clear()
    monkeypatch.setattr(TransformersBackend, "load", lambda self: loaded)
    monkeypatch.setattr(local, "_has_thinking_tokens", lambda *_: False)
    series = ["owner/model@step1", "owner/model@step2"]
    settings = ("--gold", "few", "--limit", 1, "--set", "backend=transformers", "--out", "runs")
    assert cli("run", "--predictor", "llm-choice", "--model", *series, *settings).code == 0
    assert set(asked) == {("owner/model", step) for step in ("step1", "step2")}
    labels = [row["System"] for row in cells_of(cli("table", "runs").out)]
    assert [label.partition("@")[2] for label in labels] == ["step1)", "step2)"]
    folder = cli("run", "--predictor", "llm-choice", "--model", f"{models['causal']}@a", *settings)
    assert "has no revisions" in folder.err


def test_a_pass_that_does_not_fit_in_memory_is_halved(
    models, small_boxes, cli, replies, monkeypatch
):
    forward, room = tree.forward, 40

    def limited(model, tokens, *arguments):
        if len(tokens) > room:
            raise torch.OutOfMemoryError
        return forward(model, tokens, *arguments)

    run = (
        "run",
        "--predictor",
        "llm-choice",
        "--model",
        models["causal"],
        "--gold",
        "few",
        "--set",
    )
    cli(*run, "backend=transformers", "cache=a.db", "--out", "whole")
    monkeypatch.setattr(tree, "forward", limited)
    assert "32 tokens at once" in cli(*run, "backend=transformers", "--out", "halved").err
    for first, second in zip(replies("whole"), replies("halved"), strict=True):
        assert first["options"] == pytest.approx(second["options"], abs=1e-3)
    room = 0
    assert "runs out of memory" in cli(*run, "backend=transformers", "cache=b.db").err
