"""The back ends that load weights: `transformers` for real, `vllm` up to its engine."""

import json
import os
import shutil
import subprocess
import sys
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import torch
import transformers
from propara_eval.predictors.finetuning.pretrained import load_tokenizer
from propara_eval.predictors.prompting.backends import decoding
from propara_eval.predictors.prompting.backends.decoding import decode
from propara_eval.predictors.prompting.backends.local import load_model, prompt_tokens
from propara_eval.predictors.prompting.presets import Direct, Grid, SelfConsistency
from support import loopback
from support.prompting import SMALL_MODEL

from propara_eval import InputError, load_gold
from propara_eval.runs.protocol import Context

pytestmark = pytest.mark.slow

SIZES = {
    "hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4,
    "num_key_value_heads": 2, "initializer_range": 0.5,
}  # fmt: skip
DOCUMENTS = load_gold("sample", "dev").documents[:1]


def random_model(config):
    torch.manual_seed(0)
    return transformers.AutoModelForCausalLM.from_config(config).eval()


def generate(model, tokens, most, **more):
    ids = torch.tensor([tokens])
    written = model.generate(
        ids, attention_mask=torch.ones_like(ids), do_sample=False, max_new_tokens=most, **more
    )
    return written[0, len(tokens) :].tolist()


def replies(predictor, documents=DOCUMENTS):
    predictor.prepare(Context("location"))
    list(predictor.predict(documents))
    prompts = [prompt for document in documents for prompt in predictor.ask(document).values()]
    return [[r.text for r in predictor.ledger.replies(each).values()] for each in prompts]


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """A folder with random weights and a real chat tokenizer."""
    folder = tmp_path_factory.mktemp("tiny")
    tokenizer = transformers.AutoTokenizer.from_pretrained(SMALL_MODEL)
    tokenizer.save_pretrained(folder)
    config = transformers.LlamaConfig(vocab_size=len(tokenizer), **SIZES)
    random_model(config).save_pretrained(folder)
    return str(folder)


def test_a_real_model_answers_as_generate_does(one_cell_corpus):
    predictor = Direct(model=SMALL_MODEL, backend="transformers", max_tokens=6)
    (document,) = load_gold(one_cell_corpus, "dev").documents
    ours = replies(predictor, [document])
    model, tokenizer = predictor.engine.load()
    prompts = [prompt_tokens(tokenizer, p) for p in predictor.ask(document).values()]
    written = [generate(model, prompt, 6) for prompt in prompts]
    assert ours == [[tokenizer.decode(tokens, skip_special_tokens=True)] for tokens in written]
    assert len(predictor.provenance()["revision"]) == 40


def test_samples_differ_from_each_other_and_not_by_batch_size(tiny, workdir):
    common = {"model": tiny, "backend": "transformers", "max_tokens": 2, "samples": 2}
    common["keep_going"] = True
    small, large = (
        replies(SelfConsistency(**common, batch_size=size, cache=workdir / f"{size}.db"))
        for size in (7, 32)
    )
    assert small == large
    assert any(first != second for first, second in small)


@pytest.mark.parametrize(
    "error", [torch.OutOfMemoryError(), RuntimeError("MPS backend out of memory")]
)
def test_a_batch_that_does_not_fit_is_halved(error, tiny, workdir, monkeypatch):
    common = {"model": tiny, "backend": "transformers", "max_tokens": 2, "samples": 2}
    common["keep_going"] = True
    expected, sizes = replies(SelfConsistency(**common, cache=workdir / "roomy.db")), []

    def cramped(model, rows, *more):
        sizes.append(len(rows))
        ended = list(decode(model, rows, *more))
        if len(rows) > 8:
            yield from ended[1:6:2]
            raise error
        yield from ended

    monkeypatch.setattr(decoding, "decode", cramped)
    predictor = SelfConsistency(**common)
    assert replies(predictor) == expected
    # Three of the 96 replies end in each batch that fails.
    assert sizes == [32, 16, *[8] * 11, 2]
    assert predictor.usage()["requests"] == 96


@pytest.mark.parametrize(
    ("error", "raised", "said"),
    [
        (torch.OutOfMemoryError(), InputError, "single reply.* Lower max_tokens, set four_bit"),
        (RuntimeError("Shapes differ."), RuntimeError, "Shapes differ"),
    ],
)
def test_what_halving_cannot_mend(error, raised, said, tiny, monkeypatch):
    monkeypatch.setattr(decoding, "_choose", Mock(side_effect=error))
    with pytest.raises(raised, match=said):
        replies(Direct(model=tiny, backend="transformers", batch_size=3))


def test_an_adapter_is_loaded_and_replies_are_cached_by_its_content(tiny, workdir):
    import peft

    common = {"model": tiny, "backend": "transformers", "max_tokens": 4}
    seen = [replies(Grid(**common))]
    for seed in (1, 2):
        torch.manual_seed(seed)
        base = transformers.AutoModelForCausalLM.from_pretrained(tiny)
        config = peft.LoraConfig(target_modules="all-linear", init_lora_weights=False)
        tuned = peft.get_peft_model(base, config)
        tuned.save_pretrained(workdir / "adapter")
        answers = replies(predictor := Grid(**common, adapter=workdir / "adapter"))
        assert answers not in seen
        seen.append(answers)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny)
    tokens = prompt_tokens(tokenizer, *predictor.ask(DOCUMENTS[0]).values())
    assert answers == [[tokenizer.decode(generate(tuned.get_base_model(), tokens, 4))]]


@pytest.mark.parametrize(
    ("setting", "said"),
    [
        ("model=.", "has no config.json"),
        ("model=./no/such/folder", "Cannot get the model"),
        ("adapter=.", "peft LoRA adapter"),
        ('extra={"max_position_embeddings": 9}', "longer context"),
    ],
)
def test_bad_models(setting, said, tiny, cli):
    result = cli(
        "run", "--predictor", "llm-grid", "--gold", "sample", "--split", "dev",
        "--set", "backend=transformers", setting,
        *([] if setting.startswith("model") else ["--model", tiny]),
    )  # fmt: skip
    assert result.code == 2
    assert said in result.err


def test_vllm_gets_our_settings_and_its_outputs_become_replies(tiny, workdir, monkeypatch):
    """The engine needs a GPU, so a stand-in records the calls."""
    calls = []

    class Engine:
        def __init__(self, model, **arguments):
            calls.append(arguments)

        def get_tokenizer(self):
            return transformers.AutoTokenizer.from_pretrained(tiny)

        def chat(self, chats, parameters, *, use_tqdm, lora_request):
            calls.append((parameters, lora_request))
            return [
                SimpleNamespace(prompt_token_ids=[1] * 5, outputs=outputs(p)) for p in parameters
            ]

    def outputs(asked):
        return [
            SimpleNamespace(
                index=i, text=str(i), token_ids=[1], finish_reason=("stop", "length")[i]
            )
            for i in reversed(range(asked["n"]))
        ]

    vllm = SimpleNamespace(
        __spec__=ModuleSpec("vllm", None), LLM=Engine, SamplingParams=dict,
        StructuredOutputsParams=dict, LoRARequest=lambda *arguments: arguments,
    )  # fmt: skip
    for name in ("vllm", "vllm.lora.request", "vllm.sampling_params", "vllm_bnb_plugin"):
        monkeypatch.setitem(sys.modules, name, vllm)
    monkeypatch.setattr(os, "environ", dict(os.environ))
    (workdir / "adapter_config.json").write_text('{"r": 12}')
    voter = SelfConsistency(
        model=tiny, backend="vllm", samples=2, four_bit=True, adapter=workdir, tensor_parallel=2,
        max_tokens=1024,
    )  # fmt: skip
    assert replies(voter) == [["0", "1"]] * 48
    # The sample that is not cut off is no answer, and so gets a follow-up.
    assert (voter.usage()["truncated"], voter.usage()["input_tokens"]) == (48, 2 * 48 * 5)
    engine, (parameters, lora), *_ = calls
    wanted = {"tensor_parallel_size": 2, "enable_prefix_caching": True, "max_lora_rank": 16}
    assert wanted.items() <= engine.items()
    assert engine["quantization"] == "bitsandbytes"
    assert 1024 < engine["max_model_len"] <= 2048
    assert os.environ["VLLM_LOGGING_STREAM"] == "ext://sys.stderr"
    assert lora == ("adapter", 1, str(workdir))
    assert not any(each["skip_special_tokens"] for each in parameters)
    assert len({each["seed"] for each in parameters}) == 48
    replies(Grid(model=tiny, backend="vllm"))
    schema = json.loads(calls[-1][0][0]["structured_outputs"]["json"])
    assert schema["required"] == list(DOCUMENTS[0].entities)
    # As vLLM's MistralTokenizer, this has no chat_template.
    monkeypatch.setattr(Engine, "get_tokenizer", lambda self: SimpleNamespace(encode=str.split))
    assert replies(mistral := Grid(model=tiny, backend="vllm", seed=1)) == [["0"]]
    assert "rejected_parameters" not in mistral.usage()
    config = json.loads(Path(tiny, "config.json").read_text())
    config["quantization_config"] = {"quant_method": "bitsandbytes", "load_in_4bit": True}
    (workdir / "config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match="cannot spread the 4-bit weights"):
        replies(Grid(model=str(workdir), backend="vllm", tensor_parallel=2))


@pytest.mark.parametrize("on_system", ["{{ raise_exception('System role not supported') }}", ""])
def test_a_chat_template_without_a_system_role_still_gets_the_text(on_system, tiny, workdir):
    folder = shutil.copytree(tiny, workdir / "gemma")
    (folder / "chat_template.jinja").write_text(
        f"{{% for m in messages %}}{{% if m.role == 'system' %}}{on_system}"
        "{% else %}{{ m.content }}{% endif %}{% endfor %}"
    )
    predictor = Grid(model=str(folder), backend="transformers", max_tokens=1)
    replies(predictor)
    assert predictor.usage()["rejected_parameters"] == "system"
    (prompt,), tokenizer = predictor.ask(DOCUMENTS[0]).values(), predictor.engine.load()[1]
    assert tokenizer.decode(prompt_tokens(tokenizer, prompt)) == f"{prompt.system}\n\n{prompt.user}"


def test_a_local_model_that_is_cut_off_stops_after_one_batch(tiny):
    predictor = Direct(model=tiny, backend="transformers", max_tokens=1)
    with pytest.raises(InputError, match="16 of those were cut off"):
        replies(predictor)


def test_no_kernels_are_downloaded(tiny, monkeypatch):
    asked = {}
    monkeypatch.setattr(
        transformers.AutoModelForCausalLM, "from_pretrained", lambda _, **given: asked.update(given)
    )
    Direct(model=tiny, backend="transformers").engine.load()
    assert asked["use_kernels"] is False


@pytest.mark.parametrize("four_bit", [False, True])
def test_prediction_uses_apples_gpu_as_training_does(four_bit, tiny, monkeypatch):
    asked, mps = {}, torch.device("mps")
    monkeypatch.setattr(
        transformers.AutoModelForCausalLM, "from_pretrained", lambda _, **given: asked.update(given)
    )
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda check_available: mps)
    load_model(tiny, None, four_bit=four_bit)
    assert (asked["device_map"], asked["dtype"]) == ({"": mps}, torch.float32)


def test_mistrals_own_tokenizer_is_declined(tiny, monkeypatch):
    loader = Mock(wraps=transformers.AutoTokenizer.from_pretrained)
    monkeypatch.setattr(transformers.AutoTokenizer, "from_pretrained", loader)
    Direct(model=tiny, backend="transformers").engine.load()
    load_tokenizer(tiny, None)
    assert [call.kwargs.get("mistral_format") for call in loader.call_args_list] == [False, False]


def test_prediction_names_its_device(tiny, capsys):
    replies(Grid(model=tiny, backend="transformers", max_tokens=1))
    assert "Predicting on the CPU." in capsys.readouterr().err


def test_thinking_that_special_tokens_mark_is_not_read_as_the_answer(tiny, workdir, monkeypatch):
    folder = shutil.copytree(tiny, workdir / "gemma")
    plain = Direct(model=str(folder), backend="transformers").provenance()
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    tokenizer.add_tokens(["<|channel>", "<channel|>"], special_tokens=True)
    tokenizer.save_pretrained(folder)
    written = [*tokenizer.encode("<|channel>thought\nA pond?<channel|>sky"), tokenizer.eos_token_id]
    monkeypatch.setattr(decoding, "decode", lambda _, rows, *more: enumerate([written] * len(rows)))
    predictor = Direct(model=str(folder), backend="transformers", keep_going=True)
    replies(predictor)
    question, prompt = list(predictor.ask(DOCUMENTS[0]).items())[1]
    assert predictor.reader.read(question, predictor.ledger.replies(prompt)[0]) == "sky"
    # That is part of a reply's key, so those that were stored without the tokens are not found.
    assert predictor.provenance().keys() - plain.keys() == {"thinking_tokens"}


def test_a_models_folder_may_move(tiny, workdir):
    for name, stored in (("here", 0), ("there", 1)):
        model = str(shutil.copytree(tiny, workdir / name))
        replies(predictor := Grid(model=model, backend="transformers", max_tokens=1))
        assert predictor.usage()["from_cache"] == stored


def test_an_adapter_predicts_in_the_precision_that_it_was_trained_in(tiny, workdir):
    import peft

    base = transformers.AutoModelForCausalLM.from_pretrained(tiny, dtype=torch.bfloat16)
    tuned = peft.get_peft_model(base, peft.LoraConfig(target_modules="all-linear"))
    tuned.save_pretrained(workdir / "adapter")
    settings = {"adapter": workdir / "adapter", "extra": '{"dtype": "bfloat16"}'}
    model, _ = Grid(model=tiny, backend="transformers", **settings).engine.load()
    types = [[p.dtype for p in each.parameters()] for each in (model, tuned)]
    assert types[0] == types[1]
    assert set(types[0]) == {torch.bfloat16, torch.float32}


@pytest.mark.parametrize("predictor", ["llm-grid", "qlora"])
def test_offline_asks_no_hub(predictor, tiny, server, monkeypatch):
    calls = []
    monkeypatch.setattr(loopback._Handler, "parse_request", lambda handler: calls.append(handler))
    result = subprocess.run(
        [sys.executable, "-m", "propara_eval", "run", "--predictor", predictor, "--gold", "sample",
         "--model", SMALL_MODEL, "--set", "backend=transformers", "offline=true"],
        env=os.environ | {"HF_ENDPOINT": server.url}, capture_output=True, text=True,
    )  # fmt: skip
    assert ("Leave offline out" in result.stderr, calls) == (True, [])
