"""QLoRA with real bitsandbytes and peft, on a tiny random Llama."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import bitsandbytes
import httpx2
import huggingface_hub
import peft
import pytest
import torch
import transformers
from propara_eval.predictors.finetuning.loop import Loop
from propara_eval.predictors.prompting.backends import decoding
from propara_eval.predictors.prompting.backends.local import load_model
from propara_eval.predictors.qlora import Qlora, adapter, workload
from propara_eval.predictors.qlora.adapter import Dialogue, ReplyLoss
from propara_eval.predictors.qlora.workload import needed_bytes, without_weights
from safetensors.torch import load_file
from support import tiny
from support.tiny import few, save_llama

from propara_eval import InputError, load_gold
from propara_eval.runs.protocol import Context
from propara_eval.tasks.location.grids import track_from_states
from propara_eval.tasks.location.prompting import location_reasoning
from propara_eval.tasks.presence.prompting import presence_reasoning

pytestmark = pytest.mark.slow

PROJECTIONS = {f"{name}_proj" for name in ("q", "k", "v", "o", "gate", "up", "down")}
QUICK = {"scaffold": "grid", "max_tokens": 6, "learning_rate": 0.01, "accumulation": 1}


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    return save_llama(tmp_path_factory.mktemp("llama"))


@pytest.fixture
def corpus(home, workdir):
    (folder := workdir / "corpus").mkdir()
    paragraphs = {
        "train": [("ice", ["-", "?", "sea", "sea"]), ("rain", ["?", "soil", "-", "-"])] * 2,
        "test": [("tea", ["?", "cup"])],
    }
    for split, rows in paragraphs.items():
        lines = [
            {
                "para_id": f"{name}{index}", "participants": [name], "states": [states],
                "sentence_texts": [f"The {name} goes on."] * (len(states) - 1),
            }
            for index, (name, states) in enumerate(rows)
        ]  # fmt: skip
        (folder / f"{split}.jsonl").write_text("\n".join(map(json.dumps, lines)))
    return str(folder)


@pytest.fixture
def loops(monkeypatch):
    """Each loop that runs, with the weights that it started from."""
    seen, run = [], Loop.run

    def spy(loop):
        seen.append((loop, {k: v.clone() for k, v in loop.model.state_dict().items()}))
        run(loop)

    monkeypatch.setattr(Loop, "run", spy)
    return seen


def texts(predictor, documents):
    list(predictor.predict(documents))
    return [turn.reply.text for turn in predictor.prompter.ledger.all_turns()]


def test_the_papers_preset_trains_adapters_alone_on_4_bit_layers(llama, corpus, cli, loops):
    result = cli("run", "--predictor", "llama31-qlora", "--model", llama, "--gold", corpus,
                 "--out", "run")  # fmt: skip
    assert result.code == 0, result.err
    assert "Training on the CPU." in result.err
    ((loop, before),) = loops
    model = loop.model.model
    layers = [m for m in model.modules() if isinstance(m, peft.tuners.lora.LoraLayer)]
    assert len(layers) == 7
    for layer in (layer.base_layer for layer in layers):
        assert isinstance(layer, bitsandbytes.nn.Linear4bit)
        assert layer.weight.quant_state.quant_type == "nf4"
        assert layer.weight.nbytes == layer.in_features * layer.out_features / 2
    changed = {k for k, v in loop.model.state_dict().items() if not torch.equal(v, before[k])}
    assert changed == {k for k in before if "lora_" in k}
    assert {name.split(".")[-4] for name in changed} == PROJECTIONS
    assert torch.uint8 in {state["state1"].dtype for state in loop.optimizer.state.values()}
    assert model.is_activation_checkpointing

    record = json.loads(Path("run/run.json").read_text())
    table_a1 = {
        "rank": 16, "alpha": 16, "lora_dropout": 0, "max_length": 2048, "batch_size": 2,
        "accumulation": 4, "warmup": 5, "epochs": 1, "learning_rate": 2e-4, "weight_decay": 0.01,
    }  # fmt: skip
    assert table_a1.items() <= record["settings"].items()
    assert record["name"] == f"qlora (../{Path(llama).name})"
    assert (record["usage"]["updates"], record["usage"]["replies"]) == (3, 2 * 8)
    words = transformers.AutoTokenizer.from_pretrained(llama)
    assert words.decode(loop.examples[2].reply) == (
        "Reasoning: At first, <ice> does not exist yet. Step [1] creates it in an unknown place. "
        "Step [2] moves it to sea.\nAnswer: MOVE<end>"
    )


def test_the_preset_trains_and_predicts_on_weights_that_come_in_4_bits(llama, corpus, cli, loops):
    """The preset's own model is stored like this one: NF4, to be computed in bfloat16."""
    stored = transformers.BitsAndBytesConfig(
        load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_use_double_quant=True,
        bnb_4bit_compute_dtype=torch.bfloat16,
    )  # fmt: skip
    transformers.AutoModelForCausalLM.from_pretrained(
        llama, quantization_config=stored, dtype=torch.bfloat16
    ).save_pretrained("quantised")
    transformers.AutoTokenizer.from_pretrained(llama).save_pretrained("quantised")
    result = cli("run", "--predictor", "llama31-qlora", "--model", "quantised", "--gold", corpus,
                 "--out", "run", "--set", "max_tokens=4")  # fmt: skip
    assert result.code == 0, result.err
    ((loop, before),) = loops
    layer = loop.model.model.get_base_model().model.layers[0].mlp.up_proj.base_layer
    on_disk = load_file("quantised/model.safetensors")["model.layers.0.mlp.up_proj.weight"]
    assert on_disk.dtype == torch.uint8
    assert torch.equal(layer.weight.data, on_disk)
    assert layer.compute_dtype == torch.float32
    changed = {k for k, v in loop.model.state_dict().items() if not torch.equal(v, before[k])}
    assert changed == {k for k in before if "lora_" in k} != set()
    usage = json.loads(Path("run/run.json").read_text())["usage"]
    assert (usage["updates"], usage["replies"]) == (3, 2 * 8)


def test_prompt_tokens_and_padding_carry_no_loss(llama):
    model = transformers.AutoModelForCausalLM.from_pretrained(llama)
    dialogues = [Dialogue([5, 6, 7, 8], [9, 10, 11]), Dialogue([12, 13], [14])]
    alone = [
        model(
            torch.tensor([d.prompt + d.reply]),
            labels=torch.tensor([[-100] * len(d.prompt) + d.reply]),
        ).loss
        for d in dialogues
    ]
    assert torch.allclose(ReplyLoss(model)(dialogues), torch.stack(alone).mean())


@pytest.mark.parametrize("scaffold", ["direct", "cot", "fewshot", "grid"])
def test_training_and_prediction_see_the_same_prompts(scaffold, llama, corpus, loops, monkeypatch):
    asked, decode = [], decoding.decode

    def spy(model, rows, *more):
        assert model.is_loaded_in_4bit
        asked.extend(row.prompt for row in rows)
        return decode(model, rows, *more)

    monkeypatch.setattr(decoding, "decode", spy)
    train = load_gold(corpus, "train")
    predictor = Qlora(model=llama, scaffold=scaffold, max_tokens=1, epochs=0.01)
    predictor.fit(train, None)
    list(predictor.predict(train.documents))
    assert set(map(tuple, asked)) == {tuple(d.prompt) for d in loops[0][0].examples}


@pytest.mark.parametrize("comes_quantised", [False, True])
def test_a_reloaded_adapter_gives_the_same_answers(comes_quantised, llama, corpus, loops, cli):
    if comes_quantised:
        shutil.copytree(llama, "quantised")
        load_model(llama, None, four_bit=True).save_pretrained(llama := "quantised")
    train = load_gold(corpus, "train")
    predictor = Qlora(model=llama, epochs=3, **QUICK)
    folder = predictor.train(train, None, Path("adapter"))
    assert {path.name for path in folder.iterdir()} == {
        "adapter_config.json", "adapter_model.safetensors", "checkpoint.json",
    }  # fmt: skip
    ((loop, _),) = loops
    ids = torch.tensor([loop.examples[0].prompt])
    trained = loop.model.model
    by_peft = peft.PeftModel.from_pretrained(load_model(llama, None, four_bit=True), folder)
    by_backend, words = predictor.prompter.engine.load()
    with torch.no_grad():
        logits = trained(ids).logits
        assert torch.allclose(by_peft(ids).logits, logits, atol=1e-5)
        assert torch.allclose(by_backend(ids).logits, logits, atol=1e-5)
        with trained.disable_adapter():
            assert not torch.allclose(trained(ids).logits, logits, atol=0.1)
    written = trained.generate(input_ids=ids, max_new_tokens=6, do_sample=False)[0, ids.shape[1] :]
    assert texts(predictor, train.documents[:1]) == [words.decode(written)]

    result = cli("run", "--predictor", "qlora", "--checkpoint", folder, "--gold", corpus,
                 "--split", "train", "--set", "max_tokens=6", "--out", "run")  # fmt: skip
    assert result.code == 0, result.err
    usage = json.loads(Path("run/run.json").read_text())["usage"]
    assert (len(loops), usage["from_cache"]) == (1, 1)


def test_it_learns_a_reply_and_stops_at_the_end_of_its_turn(llama, corpus):
    train = load_gold(corpus, "test")
    predictor = Qlora(model=llama, epochs=40, **QUICK | {"max_tokens": 30})
    predictor.fit(train, None)
    assert list(predictor.predict(train.documents)) == [list(train.grids[0].tracks)]
    assert predictor.usage()["truncated"] == 0
    first = predictor.usage()["adapter_hash"]
    predictor.fit(load_gold(corpus, "train").select({"ice0"}, "one"), None)
    assert texts(predictor, train.documents) != ['{"tea": ["?", "cup"]}']
    assert predictor.usage()["adapter_hash"] != first


def test_a_resumed_run_equals_an_unbroken_one(llama, corpus):
    train = load_gold(corpus, "train")
    predictor = Qlora(model=llama, epochs=2, save_seconds=0, **QUICK)
    predictor.train(train, None, Path("unbroken"))
    with tiny.interrupted_at(2):
        predictor.train(train, None, Path("broken"))
    assert Path("broken/resume.pt").exists()
    predictor.train(train, None, Path("broken"))
    first, second = (load_file(f"{n}/adapter_model.safetensors") for n in ("unbroken", "broken"))
    assert all(torch.equal(first[name], second[name]) for name in first)


def test_4_bit_layers_never_repack_themselves(llama, monkeypatch):
    monkeypatch.setattr(bitsandbytes.nn.modules, "has_avx512bf16", lambda: True)
    model = load_model(llama, None, four_bit=True)
    with torch.no_grad():
        model(torch.tensor([[5, 6]]))
    state = model.model.layers[0].mlp.up_proj.weight.quant_state
    assert not getattr(state, "packing_format_for_cpu", False)


def test_reasoning_is_made_from_gold(llama):
    track = track_from_states(["pond", "pond", "air", "-", "-"])
    assert location_reasoning("water", track) == (
        "At first, <water> is in pond. Step [2] moves it to air. Step [3] destroys it. "
        "Step [4] comes after its destruction."
    )
    assert presence_reasoning("egg", (True, False, True, False)) == (
        "<egg> was worked on in [1], [3]. Step [4] leaves it aside."
    )
    (grid,) = few("presence", 1).grids
    prompter = Qlora(model=llama).prompter
    prompter.prepare(Context("presence"))
    scaffold = prompter.scaffold()
    for question in scaffold.questions(grid.document):
        reply = scaffold.right_reply(question, grid)
        is_used = grid.tracks[question.position][question.step - 1]
        assert reply.endswith("works on it.\nAnswer: yes" if is_used else "Answer: no")
        assert reply[reply.index("<") : reply.index(">")] in scaffold.prompt(question).user


def test_the_memory_of_llama_8b_is_known_from_its_shape():
    config = transformers.LlamaConfig(
        vocab_size=128256, hidden_size=4096, intermediate_size=14336, num_hidden_layers=32,
        num_attention_heads=32, num_key_value_heads=8,
    )  # fmt: skip
    # 6.98 billion weights in 4 bits, 1.05 billion in float32, and 42 million in the adapters.
    model = without_weights(config)
    assert needed_bytes(model, 16, 0, 0, checkpointing=True) == pytest.approx(8.22e9, rel=0.01)
    with_it, without = (needed_bytes(model, 16, 900, 90, checkpointing=c) for c in (True, False))
    assert 8.5e9 < with_it < 10e9 < without


def test_what_cannot_work_is_refused_before_the_weights_are_needed(llama, corpus, monkeypatch):
    shutil.copytree(llama, "bare", ignore=shutil.ignore_patterns("*.safetensors"))
    train = load_gold(corpus, "train")

    def refusal(**settings):
        with pytest.raises(InputError) as caught:
            Qlora(**{"model": "bare", **settings}).fit(train, None)
        return str(caught.value)

    assert "'ice0' makes an example of" in refusal(max_length=50)
    assert "has no default model" in refusal(model="")
    assert "takes no samples" in refusal(scaffold="grid", samples=2)
    monkeypatch.setattr(workload, "free_bytes", lambda device: 1000)
    assert "Too little memory" in refusal()
    assert "Cannot load the model" in refusal(check_memory=False)
    assert "24 examples" in Qlora(model="bare").estimate(train.documents, train)
    config = json.loads(Path("bare/config.json").read_text())
    config["quantization_config"] = {"quant_method": "gptq"}
    Path("bare/config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match="quantised with gptq"):
        Qlora(model="bare").estimate(train.documents, train)


def test_a_long_job_on_a_cpu_is_refused_unless_the_user_insists(llama, corpus, cli, monkeypatch):
    shutil.copytree(llama, "large", ignore=shutil.ignore_patterns("*.safetensors"))
    config = json.loads(Path("large/config.json").read_text())
    config |= {"hidden_size": 4096, "intermediate_size": 14336, "num_hidden_layers": 32}
    Path("large/config.json").write_text(json.dumps(config))

    def run(model, *more):
        return cli("run", "--predictor", "llama31-qlora", "--model", model, "--gold", corpus,
                   "--set", "check_memory=false", *more)  # fmt: skip

    refused = run("large", "epochs=100")
    assert refused.code == 2
    assert re.search(r"the CPU, where two cores take about \d+ days: torch .*GPU", refused.err)
    assert "allow_slow=true" in refused.err
    planned = run("large", "epochs=100", "--dry-run").out
    assert re.search(r"device: the CPU, .* days; that is refused", planned)
    # The folder has no weights, so this error shows that a job was let through.
    assert "Cannot load the model" in run("large", "epochs=100", "allow_slow=true").err
    assert "Cannot load the model" in run("large", "epochs=1").err
    assert "refused" not in run(llama, "epochs=100", "--dry-run").out
    on_a_gpu = SimpleNamespace(device=torch.device("mps"), num_processes=1)
    monkeypatch.setattr(workload, "new_accelerator", lambda: on_a_gpu)
    monkeypatch.setattr(adapter, "train_adapter", Mock(side_effect=InputError("It began.")))
    assert "device: mps\n" in run("large", "epochs=100", "--dry-run").out
    assert "It began" in run("large", "epochs=100").err


def test_insisting_names_the_same_checkpoint(llama, corpus):
    train = load_gold(corpus, "train")
    usual, insisting = (Qlora(model=llama, allow_slow=value) for value in (False, True))
    assert usual.locate(train, None, None) == insisting.locate(train, None, None)


@pytest.mark.parametrize(
    ("status", "code", "said"),
    [(401, "GatedRepo", "is gated"), (404, "RepoNotFound", "has that name"), (0, "", "of reach")],
)
def test_a_model_that_the_hub_will_not_give(status, code, said, corpus, cli, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda seconds: None)  # The hub's client waits to retry.

    def hub(request):
        if not status:
            raise httpx2.ConnectError("no route")
        return httpx2.Response(status, headers={"X-Error-Code": code})

    default = huggingface_hub.utils._http.default_client_factory
    huggingface_hub.set_client_factory(lambda: httpx2.Client(transport=httpx2.MockTransport(hub)))
    try:
        result = cli("train", "--predictor", "qlora", "--model", "an/example", "--train", corpus)
    finally:
        huggingface_hub.set_client_factory(default)
    assert result.code == 2
    assert said in result.err


def test_no_folder_with_other_weights_is_trained_into(llama, corpus, cli):
    shutil.copytree(llama, "own")
    result = cli(
        "train", "--predictor", "qlora", "--model", "own", "--train", corpus, "--out", "own"
    )
    assert "is not a checkpoint, but holds config.json, model.safetensors" in result.err
    assert Path("own/model.safetensors").exists()


def test_a_runs_replies_need_neither_the_model_nor_the_adapter(llama, corpus, cli, home):
    shutil.copytree(llama, "model")
    first = cli("run", "--predictor", "qlora", "--model", "model", "--gold", corpus, "--out", "run",
        "--set", "scaffold=grid", "max_tokens=1", "--json").json  # fmt: skip
    shown = cli("replies", "run", "--json").json
    shutil.rmtree(home)
    shutil.move("model", "moved")
    assert cli("replies", "run", "--json").json == shown
    again = cli("run", "--from", "run", "--set", "offline=true", "--out", "again", "--json").json
    assert again["document"] == first["document"]
    assert again["usage"]["adapter_hash"] == first["usage"]["adapter_hash"]
    shutil.move("moved", "model")
    Path("run/replies.jsonl.gz").unlink()
    assert "is gone" in cli("replies", "run").err
    assert not (home / "checkpoints").exists()


def test_an_adapter_is_asked_in_the_wording_that_it_learnt(llama, corpus):
    train = replace(load_gold(corpus, "train"), families=("changes",))

    def wording():
        predictor = Qlora(model=str(llama), **QUICK)
        predictor.train(train, None, Path("adapter"))
        (prompt,) = predictor.prompter.ask(train.documents[0]).values()
        return prompt.system

    assert "one word, in the singular" in wording()
    assert "one word, in the singular" in wording()
    record = json.loads(Path("adapter/checkpoint.json").read_text())
    del record["prompt_hash"]  # as release 0.1 wrote it
    Path("adapter/checkpoint.json").write_text(json.dumps(record))
    assert "copied from the text" in wording()
