"""The `transformers` back end: the model runs in this process."""

import sys
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any

from propara_eval import InputError
from propara_eval.core.console import notify
from propara_eval.core.errors import require

from ...hub import hub_commit, loading
from ..chat import NO_ROOM, SYSTEM, Prompt, Reply, Request, Response, Tokens
from ..options import Options
from .base import Responses
from .local import (
    LocalBackend,
    end_of_turn,
    load_causal,
    lowered_limit,
    prompt_tokens,
    takes_system_message,
)

if TYPE_CHECKING:
    from .decoding import Row

_BATCH_SIZE = 32


class TransformersBackend(LocalBackend):
    def __init__(self, options: Options) -> None:
        needs = {"peft": options.adapter, "bitsandbytes": options.four_bit}
        optional = [package for package, is_needed in needs.items() if is_needed]
        require("train", "torch", "transformers", "accelerate", *optional)
        super().__init__(options)
        self.most_samples, self._size = 1, options.batch_size or _BATCH_SIZE

    def load(self) -> tuple[Any, Any]:
        """The model, with its adapter, and the tokenizer."""
        from transformers import AutoTokenizer

        from ...finetuning.pretrained import JINJA_CHAT

        options = self.options
        commit = hub_commit(options.model, self.identity["revision"])
        fix = "Give a causal language model that fits in memory, and check extra and adapter"
        with loading(options.model, fix):
            tokenizer = AutoTokenizer.from_pretrained(options.model, revision=commit, **JINJA_CHAT)
            model = load_causal(
                options.model, commit, four_bit=options.four_bit, **options.extra_values
            )
            if options.adapter:
                from peft import PeftModel

                # This keeps the adapter in float32, as in training, whatever the model's type.
                model = PeftModel.from_pretrained(model, str(options.adapter)).get_base_model()
        return model, tokenizer

    def prepare(self, requests: Sequence[Request]) -> None:
        from ...finetuning.pretrained import name_of

        model, tokenizer = self._model, self._tokenizer = self.load()
        notify(f"Predicting on {name_of(model.device)}.")
        config = model.config.get_text_config()
        self._context = getattr(config, "max_position_embeddings", None) or sys.maxsize
        self._stops = {tokenizer.eos_token_id, *_as_list(model.generation_config.eos_token_id)}
        self._stops.add(end_of_turn(tokenizer))
        self._rejected = () if takes_system_message(tokenizer) else (SYSTEM,)
        self._tokens: dict[Prompt, list[int]] = {}
        for request in requests:  # So that a prompt which is too long is refused at once.
            length = len(self._tokens_of(request.prompt))
            if length >= self._context and not request.is_repeat:
                raise InputError(
                    f"A prompt has {length:,} tokens, and {self.options.model} reads "
                    f"{self._context:,}. Choose a model with a longer context."
                )

    def generate(self, requests: Iterator[Request]) -> Responses:
        """A batch that does not fit in memory is halved, and the rest of it handed back."""
        from accelerate.utils.memory import clear_device_cache

        from ...finetuning.pretrained import is_out_of_memory
        from .decoding import decode

        while batch := list(islice(requests, self._size)):
            full = [r for r in batch if len(self._tokens_of(r.prompt)) >= self._context]
            yield from (Response(r, {r.samples.start: NO_ROOM}) for r in full)
            if not (batch := [request for request in batch if request not in full]):
                continue
            # Neighbours then share the longest prefixes.
            batch.sort(key=lambda request: self._row(request).prompt)
            rows, unanswered = list(map(self._row, batch)), dict.fromkeys(batch)
            try:
                for slot, written in decode(
                    self._model, rows, self.options.temperature, self._stops
                ):
                    del unanswered[batch[slot]]
                    yield self._response(batch[slot], rows[slot], written)
                continue
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
            # The error held the batch's tensors, so only now can they be freed.
            clear_device_cache(garbage_collection=True)
            if len(batch) == 1:
                raise self._too_little_memory(rows[0])
            self._size = len(batch) // 2
            notify(f"Out of memory with {len(batch)} replies at once. Going on with {self._size}.")
            yield from map(Response, unanswered)

    def close(self) -> None:
        self._model = None

    def _tokens_of(self, prompt: Prompt) -> list[int]:
        if prompt not in self._tokens:
            self._tokens[prompt] = prompt_tokens(self._tokenizer, prompt)
        return self._tokens[prompt]

    def _row(self, request: Request) -> "Row":
        from .decoding import Row

        tokens = self._tokens_of(request.prompt)
        most = min(self._context - len(tokens), request.sampling.max_tokens)
        return Row(tokens, most, request.seed)

    def _response(self, request: Request, row: "Row", written: list[int]) -> Response:
        sample, has_stopped = request.samples.start, written[-1] in self._stops
        reply = Reply(
            # Special tokens stay, since they may be all that marks the model's thinking.
            self._tokenizer.decode(written[:-1] if has_stopped else written),
            "stop" if has_stopped else "truncated",
            # Only a prompt's first sample counts its input tokens.
            Tokens(0 if sample and not request.is_repeat else len(row.prompt), len(written)),
            sent=lowered_limit(request, len(written), has_stopped),
            rejected=self._rejected,
        )
        return Response(request, {sample: reply})

    def _too_little_memory(self, row: "Row") -> InputError:
        quantise = "" if self.options.four_bit else " set four_bit=true,"
        return InputError(
            f"{self.options.model} runs out of memory on a single reply, to a prompt of "
            f"{len(row.prompt):,} tokens. Lower max_tokens,{quantise} or use a smaller --model or "
            "a larger device. The replies so far are kept."
        )


def _as_list(ids: int | list[int] | None) -> list[int | None]:
    return [*ids] if isinstance(ids, list) else [ids]
