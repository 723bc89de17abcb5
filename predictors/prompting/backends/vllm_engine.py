"""The `vllm` back end: vLLM's offline engine, on this machine's GPUs."""

import os
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any

from propara_eval import InputError
from propara_eval.core.errors import require
from propara_eval.questions.chat import NO_ROOM, Reply, Request, Response, Tokens

from ...hub import hub_commit, loading
from ..options import Options
from ..repeats import LIMITS
from .base import Responses
from .local import LocalBackend, adapter_rank, lowered_limit

if TYPE_CHECKING:
    from vllm import LLM, RequestOutput, SamplingParams

# This many requests keep the GPUs full, and a crash loses at most one batch.
_BATCH_SIZE = 1024
# Room for what a chat template adds to the messages.
_TEMPLATE_TOKENS, _LIKELY_TEMPLATE_TOKENS = 512, 100
_LORA_RANKS = (1, 8, 16, 32, 64, 128, 256, 320, 512)


class VllmBackend(LocalBackend):
    settings = (*LocalBackend.settings, "tensor_parallel", "structured")
    is_batched = True

    def __init__(self, options: Options) -> None:
        require("vllm", "vllm")
        super().__init__(options)

    def prepare(self, requests: Sequence[Request]) -> None:
        os.environ.setdefault("VLLM_NO_USAGE_STATS", "1")
        # Standard output is for results.
        os.environ.setdefault("VLLM_LOGGING_STREAM", "ext://sys.stderr")
        self._engine: Any = self._start(requests)
        self.use_tokenizer(self._engine.get_tokenizer())

    def generate(self, requests: Iterator[Request]) -> Responses:
        options, rejected, failed = self.options, self.rejected, 0
        while batch := list(islice(requests, options.batch_size or _BATCH_SIZE)):
            full = [request for request in batch if request.is_repeat and self._is_full(request)]
            yield from (Response(request, {request.samples.start: NO_ROOM}) for request in full)
            batch = [request for request in batch if request not in full]
            prompts, parameters = [each.prompt for each in batch], list(map(_parameters, batch))
            if options.is_plain:
                outputs = self._complete(list(map(self.plain.context, prompts)), parameters)
            else:
                chats = [(prompt.joined() if rejected else prompt).messages for prompt in prompts]
                outputs = self._engine.chat(
                    chats, parameters, use_tqdm=False, lora_request=self._adapter()
                )
            for request, output in zip(batch, outputs, strict=True):
                replies = _replies(request, output, rejected)
                failed += len(replies) < len(request.samples)
                yield Response(request, replies)
            if failed:
                raise InputError(f"vLLM gave up on {failed:,} requests. Run again to retry them.")

    def score(self, requests: Iterator[Request]) -> Responses:
        from vllm import SamplingParams

        while batch := list(islice(requests, self.options.batch_size or _BATCH_SIZE)):
            choices = [self.plain.choice(request.prompt) for request in batch]
            pairs = [(each.context, option) for each in choices for option in each.options]
            # Only an option's own tokens are scored, so its context may come from vLLM's cache.
            parameters = [
                SamplingParams(
                    max_tokens=1,
                    temperature=0,
                    detokenize=False,
                    prompt_logprobs=0,
                    prompt_logprob_start=len(context) - 1,
                    skip_reading_prefix_cache=False,
                )
                for context, _ in pairs
            ]
            outputs = iter(self._complete([[*a, *b] for a, b in pairs], parameters))
            for request, choice in zip(batch, choices, strict=True):
                logprobs = [_logprob_of(option, next(outputs)) for option in choice.options]
                yield Response(request, {0: choice.reply(logprobs)})

    def close(self) -> None:
        self._engine = None

    def _complete(
        self, prompts: Sequence[list[int]], parameters: Sequence["SamplingParams"]
    ) -> list["RequestOutput"]:
        # A reply needs room for one token at least.
        self.refuse_past_the_context(max(map(len, prompts)) + 1)
        inputs = [{"prompt_token_ids": tokens} for tokens in prompts]
        return list(
            self._engine.generate(inputs, parameters, use_tqdm=False, lora_request=self._adapter())
        )

    def _adapter(self) -> Any:
        from vllm.lora.request import LoRARequest

        adapter = self.options.adapter
        return LoRARequest("adapter", 1, str(adapter)) if adapter else None

    def _is_full(self, request: Request) -> bool:
        """vLLM would refuse the whole batch for one prompt that leaves no room."""
        tokens = self._engine.get_tokenizer().encode(request.prompt.text)
        return len(tokens) + _LIKELY_TEMPLATE_TOKENS >= self.context

    def _start(self, requests: Sequence[Request]) -> "LLM":
        from transformers import AutoConfig
        from vllm import LLM

        options = self.options
        commit = hub_commit(self.name, self.identity["revision"])
        with loading(options.model):
            config = AutoConfig.from_pretrained(self.name, revision=commit)
        if config.is_encoder_decoder:
            raise InputError(f"{options.model} is an encoder-decoder. Use backend=transformers.")
        stored = getattr(config, "quantization_config", None) or {}
        is_quantised = stored.get("quant_method") == "bitsandbytes"
        if is_quantised and options.tensor_parallel > 1:
            raise InputError(
                f"vLLM cannot spread the 4-bit weights of {options.model} over several GPUs. "
                "Leave tensor_parallel out, or give the --model that they were made from."
            )
        # Limit the context, or vLLM reserves memory for all of it. Bytes bound the token count.
        prompt_bytes = max(len(r.prompt.context.encode()) for r in requests)
        # A follow-up holds the first reply too.
        reply = options.sampling.max_tokens if options.is_plain else options.max_tokens or LIMITS[0]
        needed = prompt_bytes + _TEMPLATE_TOKENS + 2 * reply
        context = min(needed, getattr(config.get_text_config(), "max_position_embeddings", needed))
        arguments: dict[str, Any] = {"enable_prefix_caching": True, "max_model_len": context}
        self.context = int(options.extra_values.get("max_model_len", context))
        arguments |= self._lora_arguments()
        if options.four_bit or is_quantised:
            require("vllm", "vllm_bnb_plugin")
            arguments["quantization"] = "bitsandbytes"
        return LLM(
            self.name,
            revision=commit,
            tokenizer_revision=commit,
            tensor_parallel_size=options.tensor_parallel,
            **{**arguments, **options.extra_values},
        )

    def _lora_arguments(self) -> dict[str, Any]:
        if not self.options.adapter:
            return {}
        rank = adapter_rank(self.options.adapter)
        if rank > _LORA_RANKS[-1]:
            raise InputError(f"vLLM cannot load an adapter of rank {rank}. Use transformers.")
        return {"enable_lora": True, "max_lora_rank": min(r for r in _LORA_RANKS if r >= rank)}


def _parameters(request: Request) -> "SamplingParams":
    from vllm import SamplingParams
    from vllm.sampling_params import StructuredOutputsParams

    schema = request.prompt.schema
    return SamplingParams(
        n=len(request.samples),
        temperature=request.sampling.temperature,
        max_tokens=request.sampling.max_tokens,
        seed=request.seed,
        stop=request.prompt.stop or None,
        # In a chat, they may be all that marks the model's thinking.
        skip_special_tokens=request.prompt.is_plain,
        spaces_between_special_tokens=False,
        structured_outputs=StructuredOutputsParams(json=schema) if schema else None,
    )


def _logprob_of(option: Sequence[int], output: "RequestOutput") -> float:
    last = list(output.prompt_logprobs)[-len(option) :]
    return float(sum(found[token].logprob for token, found in zip(option, last, strict=True)))


def _replies(
    request: Request, output: "RequestOutput", rejected: tuple[str, ...]
) -> dict[int, Reply]:
    replies: dict[int, Reply] = {}
    for choice in output.outputs:
        if choice.finish_reason in ("stop", "length"):
            input_tokens = 0 if replies else len(output.prompt_token_ids or ())
            replies[request.samples[choice.index]] = Reply(
                choice.text,
                "truncated" if choice.finish_reason == "length" else "stop",
                Tokens(input_tokens, len(choice.token_ids)),
                sent=lowered_limit(request, len(choice.token_ids), choice.finish_reason == "stop"),
                rejected=rejected,
            )
    return replies
