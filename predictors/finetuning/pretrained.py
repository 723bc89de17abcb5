"""Loading a language model, and the one choice of the device that it runs on."""

from logging import ERROR
from typing import Any

import torch
import transformers
from accelerate.utils.memory import should_reduce_batch_size
from transformers.activations import NewGELUActivation

from propara_eval.core.console import notify
from propara_eval.core.errors import InputError, listing

from ..hub import NO_HUB_KERNELS, loading

# Where vLLM has brought mistral-common, Mistral's models would get a tokenizer with no template.
JINJA_CHAT: dict[str, Any] = {"mistral_format": False}


def load_tokenizer(name: str, revision: str | None) -> Any:
    with loading(name):
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            name, revision=revision, **JINJA_CHAT
        )
    if not tokenizer.is_fast or len(tokenizer) <= len(tokenizer.all_special_ids):
        raise InputError(f"{name} has no tokenizer.json. Add one, or choose another --model.")
    return tokenizer


def load_model(name: str, revision: str | None, *, masked: bool, pretrained: bool) -> Any:
    with loading(name):
        config = transformers.AutoConfig.from_pretrained(name, revision=revision)
    is_masked = type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING
    is_causal = type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING and not is_masked
    if config.is_encoder_decoder or not (is_masked if masked else is_causal):
        kind, example = ("masked", "roberta-base") if masked else ("causal", "gpt2")
        raise InputError(
            f"{name} is not a {kind} language model. Give a --model such as {example}."
        )
    config.use_cache = False
    auto: Any = transformers.AutoModelForMaskedLM if masked else transformers.AutoModelForCausalLM
    if pretrained:
        model = load_pretrained(auto, name, revision, config=config)
    else:
        with loading(name):
            model = auto.from_config(config, dtype=torch.float32)
    for module in list(model.modules()):
        if isinstance(getattr(module, "act", None), NewGELUActivation):
            module.act = torch.nn.GELU("tanh")  # GPT's function, in one kernel
    return model


def load_pretrained(
    auto: Any, name: str, revision: str | None, *, may_lack_head: bool = False, **options: Any
) -> Any:
    """Load a model's weights. Warn of missing ones, but not of spare ones, which do no harm."""
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity(ERROR)
    try:
        with loading(name):
            model, report = auto.from_pretrained(
                name,
                revision=revision,
                dtype=torch.float32,
                output_loading_info=True,
                **NO_HUB_KERNELS,
                **options,
            )
    finally:
        transformers.logging.set_verbosity(verbosity)
    needed = model.base_model_prefix if may_lack_head else ""
    if gaps := sorted(key for key in report["missing_keys"] if key.startswith(needed)):
        notify(f"{name} lacks the weights {listing(gaps, 3)}, which start at random.")
    return model


def context_of(config: Any, tokenizer: Any) -> int:
    """The most tokens in one input."""
    longest: int = tokenizer.model_max_length
    return min(longest, getattr(config.get_text_config(), "max_position_embeddings", longest))


def has_bfloat16() -> bool:
    """Whether the processor has native bfloat16. Emulated bfloat16 is slower than float32."""
    if torch.accelerator.is_available():
        return torch.cuda.is_available() and torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def chosen_device() -> torch.device:
    """The kind of GPU that torch can use, Apple's included, or else the CPU."""
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def name_of(device: torch.device) -> str:
    if device.type == "cuda":
        return f"{device} ({torch.cuda.get_device_name(device)})"
    return "the CPU" if device.type == "cpu" else str(device)


def why_the_cpu() -> str:
    """Why work runs on the CPU, and how to move it to a GPU."""
    if chosen_device().type != "cpu":
        return "Accelerate is set to use the CPU. Launch without its cpu option"
    if torch.accelerator.current_accelerator() is None:
        return f"torch {torch.__version__} has no GPU support. Install a build for your GPU"
    return "torch finds no GPU. Check the driver and CUDA_VISIBLE_DEVICES"


def is_out_of_memory(error: RuntimeError) -> bool:
    # Apple's GPUs and the CPU raise a plain RuntimeError, which Accelerate knows by its words.
    return isinstance(error, torch.OutOfMemoryError) or should_reduce_batch_size(error)
