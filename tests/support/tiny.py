"""Tiny random models and corpora, made on the spot."""

from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest
import tokenizers
import torch
import transformers
from propara_eval.predictors.finetuning.loop import Loop

from propara_eval import Document, Gold, LocationGrid, load_gold, track_from_states
from propara_eval.data.gold_files import write_splits
from propara_eval.data.installed import find_task

SAMPLES = {"location": "sample", "presence": "sample-recipes"}
SHAPE = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
# As in Llama 3, a turn ends with another token than a text does.
TEMPLATE = (
    "{% for m in messages %}<start>{{ m.role }}\n{{ m.content }}<end>\n{% endfor %}"
    "{% if add_generation_prompt %}<start>assistant\n{% endif %}"
)

# One paragraph, and settings that overfit it.
STEPS = ("Water in a pond turns to vapor.", "The vapor rises to the sky.")
STATES = [("pond", "-", "-"), ("-", "pond", "sky")]
GRID = LocationGrid(Document("1", STEPS, ("water", "vapor")), tuple(map(track_from_states, STATES)))
GOLD = Gold("pond", "train", "location", (GRID,))
HARD = {"learning_rate": 0.005, "batch_size": 16, "accumulation": 1, "dropout": False}


@contextmanager
def interrupted_at(last):
    """The block must train, and is stopped as if by Ctrl-C just before this update."""
    update = Loop._update

    def dying(loop, batch, number):
        if number == last:
            raise KeyboardInterrupt
        return update(loop, batch, number)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Loop, "_update", dying)
        with pytest.raises(KeyboardInterrupt):
            yield


def few(task, documents=2):
    gold = load_gold(SAMPLES[task], "train")
    shortest = sorted(gold.documents, key=lambda d: len(d.entities) * len("".join(d.sentences)))
    return gold.select({d.id for d in shortest[:documents]}, "few")


def tokenizer(**special):
    documents = [d for name in SAMPLES.values() for d in load_gold(name, "train").documents]
    core = tokenizers.Tokenizer(tokenizers.models.BPE())
    core.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = tokenizers.decoders.ByteLevel()
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=1200,
        special_tokens=list(special.values()),
        initial_alphabet=tokenizers.pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    core.train_from_iterator((f" {s}" for d in documents for s in d.sentences), trainer)
    if {"cls_token", "sep_token"} <= special.keys():
        core.post_processor = tokenizers.processors.TemplateProcessing(
            single="[CLS] $A [SEP]",
            pair="[CLS] $A [SEP] $B:1 [SEP]:1",
            special_tokens=[(mark, core.token_to_id(mark)) for mark in ("[CLS]", "[SEP]")],
        )
    return transformers.PreTrainedTokenizerFast(tokenizer_object=core, **special)


def save_model(folder: Path, kind: str, context: int = 512) -> str:
    masked = kind == "bert"
    special = {"cls_token": "[CLS]", "sep_token": "[SEP]", "mask_token": "[MASK]"} if masked else {}
    words = tokenizer(**special)
    sizes = SHAPE | {"vocab_size": len(words), "max_position_embeddings": context}
    own = {"intermediate_size": 64} if masked else {"bos_token_id": None, "eos_token_id": None}
    config = transformers.AutoConfig.for_model(kind, **sizes, **own)
    torch.manual_seed(0)
    auto = transformers.AutoModelForMaskedLM if masked else transformers.AutoModelForCausalLM
    auto.from_config(config).save_pretrained(folder)
    words.save_pretrained(folder)
    return str(folder)


def save_t5(folder: Path) -> str:
    words = tokenizer(pad_token="<pad>", eos_token="</s>")
    config = transformers.T5Config(
        vocab_size=len(words), d_model=32, d_kv=8, d_ff=64, num_layers=2, num_decoder_layers=1,
        num_heads=4, decoder_start_token_id=words.pad_token_id,
    )  # fmt: skip
    torch.manual_seed(0)
    transformers.AutoModelForSeq2SeqLM.from_config(config).save_pretrained(folder)
    words.save_pretrained(folder)
    return str(folder)


def save_llama(folder: Path) -> str:
    words = tokenizer(eos_token="<eos>", bos_token="<start>", sep_token="<end>")
    words.chat_template = TEMPLATE
    words.save_pretrained(folder)
    config = transformers.LlamaConfig(
        vocab_size=len(words), hidden_size=64, intermediate_size=256, num_hidden_layers=1,
        num_attention_heads=2, max_position_embeddings=1024, initializer_range=0.1,
        bos_token_id=words.bos_token_id, eos_token_id=words.eos_token_id,
    )  # fmt: skip
    torch.manual_seed(0)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    return str(folder)


def save_corpus(folder: Path, task: str) -> str:
    splits = [replace(few(task), split=split) for split in ("train", "dev", "test")]
    write_splits(splits, folder, find_task(splits[0].task).gold_format)
    return str(folder)


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    """A folder for each architecture."""
    torch.set_num_threads(1)  # Such small products gain nothing from a second thread.
    kinds = ("gpt2", "bert", "openai-gpt")
    folders = {kind: save_model(tmp_path_factory.mktemp(kind), kind) for kind in kinds}
    return folders | {"t5": save_t5(tmp_path_factory.mktemp("t5"))}


@pytest.fixture(scope="session")
def corpora(tmp_path_factory):
    return {task: save_corpus(tmp_path_factory.mktemp(task), task) for task in SAMPLES}
