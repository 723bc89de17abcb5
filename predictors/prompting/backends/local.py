"""A model on this machine: which weights it has, how to load them, and its chat template."""

import json
from collections.abc import Collection, Sequence
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from propara_eval import InputError
from propara_eval.questions.chat import SYSTEM, Prompt, Reply, Request, Tokens, as_stored
from propara_eval.questions.reading import marks_thinking

from ...hub import NO_HUB_KERNELS, hash_files, hub_file, revision_of
from ..options import Options
from .base import FOR_BASE_MODELS, Backend

if TYPE_CHECKING:
    import torch

ADAPTER_CONFIG = "adapter_config.json"
_TOKENIZER = "tokenizer.json"
_STAND_IN = "<the message>"


class Choice(NamedTuple):
    """A prompt with options, as tokens."""

    context: list[int]
    options: list[list[int]]

    @property
    def length(self) -> int:
        return len(self.context) + max(map(len, self.options))

    def reply(self, logprobs: Sequence[float]) -> Reply:
        tokens = Tokens(len(self.context), sum(map(len, self.options)))
        return Reply("", tokens=tokens, logprobs=as_stored(logprobs))


class PlainTokenizer:
    """It splits a text as lm-evaluation-harness does, so that both give a model the same tokens."""

    def __init__(self, tokenizer: Any, *, is_encoder_decoder: bool = False) -> None:
        self._tokenizer, self._is_encoder_decoder = tokenizer, is_encoder_decoder
        self._option_tokens = lru_cache(1 << 16)(self._tokens_after)

    def context(self, prompt: Prompt) -> list[int]:
        """With any token that the model starts a text with. Only an encoder gets an end token."""
        tokens = list(self._tokenizer.encode(prompt.context, verbose=False))
        is_ended = tokens[-1] == self._tokenizer.eos_token_id and not self._is_encoder_decoder
        return tokens[:-1] if is_ended else tokens

    def choice(self, prompt: Prompt) -> Choice:
        # An option's tokens may depend on what it follows, but not on more than the last word.
        last_word = "" if self._is_encoder_decoder else prompt.context.rsplit(maxsplit=1)[-1]
        options = [self._option_tokens(last_word, option) for option in prompt.options]
        return Choice(self.context(prompt), options)

    def _tokens_after(self, word: str, option: str) -> list[int]:
        before = _plain_tokens(self._tokenizer, word)
        return _plain_tokens(self._tokenizer, word + option)[len(before) :]


class LocalBackend(Backend):
    settings: ClassVar[Collection[str]] = ("adapter", "revision", "four_bit", "max_cost")
    reads_plain_text = True
    # The most tokens that the model reads. `prepare` sets it.
    context: int

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        # The model without its revision. No name on the hub holds an @, but a folder's may.
        self.name, self._revision = options.model, options.revision
        if "@" in options.model and not Path(options.model).is_dir():
            if options.revision:
                raise InputError(f"{options.model} names a revision already. Leave revision out.")
            self.name, _, self._revision = options.model.partition("@")
            if Path(self.name).is_dir():
                raise InputError(
                    f"{self.name} is a folder, which has no revisions. Give the model's name on "
                    "the hub, or a folder for each checkpoint."
                )

    @cached_property
    def identity(self) -> dict[str, Any]:
        """What tells these weights apart, so that none are credited with the replies of others."""
        options = self.options
        revision = revision_of(self.name, self._revision, offline=options.offline)
        identity: dict[str, Any] = {"endpoint": options.backend, "revision": revision}
        if options.four_bit:
            identity["four_bit"] = True
        if options.adapter:
            adapter_rank(options.adapter)  # This raises if the folder holds no valid adapter.
            identity["adapter_hash"] = hash_files(options.adapter.glob("adapter_*"))
        # Replies that were stored without these tokens run thinking and answer together.
        if _has_thinking_tokens(self.name, revision, options.offline):
            identity["thinking_tokens"] = True
        return identity

    def use_tokenizer(self, tokenizer: Any, *, is_encoder_decoder: bool = False) -> None:
        self.plain = PlainTokenizer(tokenizer, is_encoder_decoder=is_encoder_decoder)
        # For `Reply.rejected`.
        self.rejected: tuple[str, ...] = ()
        if not self.options.is_plain:
            _require_chat_template(tokenizer)
            self.rejected = () if _takes_system_message(tokenizer) else (SYSTEM,)

    def refuse_past_the_context(self, tokens: int) -> None:
        if tokens > self.context:
            fewer = "Lower examples, or choose" if self.options.is_plain else "Choose"
            raise InputError(
                f"A prompt needs {tokens:,} tokens, and {self.options.model} reads "
                f"{self.context:,}. {fewer} a model with a longer context."
            )


@cache
def _has_thinking_tokens(model: str, revision: str, offline: bool) -> bool:
    """Whether special tokens mark its thinking. Loading the tokenizer would take seconds."""
    try:
        path = Path(model, _TOKENIZER)
        if not Path(model).is_dir():
            path = hub_file(model, _TOKENIZER, revision, offline=offline)
        added = json.loads(path.read_bytes())["added_tokens"]
    except (OSError, ValueError, KeyError):
        return False
    return any(token["special"] and marks_thinking(token["content"]) for token in added)


def lowered_limit(request: Request, written: int, has_stopped: bool) -> dict[str, Any]:
    """For `Reply.sent`: the limit that the context set, if that is what cut the reply off."""
    return {} if has_stopped or written >= request.sampling.max_tokens else {"max_tokens": written}


def adapter_rank(adapter: Path) -> int:
    try:
        config = json.loads((adapter / ADAPTER_CONFIG).read_bytes())
        return int(max([config["r"], *(config.get("rank_pattern") or {}).values()]))
    except (OSError, ValueError, KeyError, TypeError):
        raise InputError(
            f"{adapter} has no valid {ADAPTER_CONFIG}. Give the folder of a peft LoRA adapter."
        ) from None


def compute_type() -> "torch.dtype":
    """Half precision only where it is native: on a CPU it is several times slower."""
    import torch

    from ...finetuning.pretrained import has_bfloat16

    return torch.bfloat16 if torch.cuda.is_available() and has_bfloat16() else torch.float32


def load_model(name: str, commit: str | None, *, four_bit: bool, **arguments: Any) -> Any:
    """Load a model, in 4 bits or as stored, in the same way for training and prediction."""
    from transformers import (
        AutoConfig,
        AutoModelForCausalLM,
        AutoModelForSeq2SeqLM,
        BitsAndBytesConfig,
    )

    from ...finetuning.pretrained import chosen_device

    device = chosen_device()
    is_cuda = device.type == "cuda"
    # With CUDA, a large model is spread over all the GPUs.
    defaults = {"device_map": "auto" if is_cuda else {"": device}, **NO_HUB_KERNELS}
    if four_bit or not is_cuda:
        defaults["dtype"] = compute_type()
    trust = {key: value for key, value in arguments.items() if key == "trust_remote_code"}
    config = AutoConfig.from_pretrained(name, revision=commit, **trust)
    if four_bit and not comes_in_four_bits(config):
        defaults["quantization_config"] = BitsAndBytesConfig(  # type: ignore[no-untyped-call]
            load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_use_double_quant=True
        )
    kind = AutoModelForSeq2SeqLM if config.is_encoder_decoder else AutoModelForCausalLM
    model = kind.from_pretrained(name, **{"revision": commit, **defaults, **arguments})
    if getattr(model, "is_loaded_in_4bit", False):
        from bitsandbytes.nn.modules import Linear4bit

        for layer in model.modules():
            if isinstance(layer, Linear4bit):
                layer.compute_dtype = compute_type()
                # On some CPUs the layer would repack itself for bfloat16, changing its answers.
                layer.support_avx512bf16_for_cpu = False
    return model


def comes_in_four_bits(config: Any) -> bool:
    """Whether bitsandbytes has quantised the weights already. Other quantisations are refused."""
    stored = getattr(config, "quantization_config", None)
    if stored and not stored.get("load_in_4bit"):
        raise InputError(
            f"{config.name_or_path} is quantised with {stored.get('quant_method')}, and not to "
            "bitsandbytes' 4 bits. Give the --model that it was made from."
        )
    return bool(stored)


def prompt_tokens(tokenizer: Any, prompt: Prompt) -> list[int]:
    """The prompt's tokens in the chat template, up to where the reply begins."""
    messages = (prompt if _takes_system_message(tokenizer) else prompt.joined()).messages
    return _plain_tokens(tokenizer, _render(tokenizer, messages, add_generation_prompt=True))


def _require_chat_template(tokenizer: Any) -> None:
    if not getattr(tokenizer, "chat_template", "in code"):
        raise InputError(f"{tokenizer.name_or_path} has no chat template. {FOR_BASE_MODELS}.")


def _takes_system_message(tokenizer: Any) -> bool:
    """Whether the chat template keeps a system message. Some refuse it, and some drop it."""
    if not hasattr(tokenizer, "chat_template"):
        return True  # vLLM's tokenizer for Mistral's models has its format in code, and keeps it.
    try:
        return _STAND_IN in _render(tokenizer, Prompt(_STAND_IN, "?").messages)
    except InputError:
        return False


def reply_tokens(tokenizer: Any, reply: str) -> list[int]:
    """The reply's tokens, with no end of turn. A special token spelt out in it stays plain text."""
    return _plain_tokens(tokenizer, reply, split_special_tokens=True)


def end_of_turn(tokenizer: Any) -> int | None:
    """The marker that the template puts after a reply. It need not be the end-of-text token."""
    turns = [{"role": "user", "content": "?"}, {"role": "assistant", "content": _STAND_IN}]
    after = _plain_tokens(tokenizer, _render(tokenizer, turns).rpartition(_STAND_IN)[2])
    markers = {id for id, token in tokenizer.added_tokens_decoder.items() if token.special}
    return next((id for id in after if id in markers), tokenizer.eos_token_id)


def _plain_tokens(tokenizer: Any, text: str, **options: bool) -> list[int]:
    return list(tokenizer.encode(text, add_special_tokens=False, verbose=False, **options))


def _render(tokenizer: Any, messages: list[dict[str, str]], **options: bool) -> str:
    from jinja2 import TemplateError

    _require_chat_template(tokenizer)
    try:
        return str(tokenizer.apply_chat_template(messages, tokenize=False, **options))
    except TemplateError as error:
        raise InputError(
            f"The chat template of {tokenizer.name_or_path} refuses the prompt ({error}). "
            "Give another --model."
        ) from None
