"""The `transformers` back end: the model runs in this process."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache, partial
from heapq import nlargest
from itertools import islice
from typing import TYPE_CHECKING, Any

from propara_eval import InputError
from propara_eval.core.console import notify
from propara_eval.core.errors import require
from propara_eval.questions.chat import NO_ROOM, Prompt, Reply, Request, Response, Tokens

from ...hub import hub_commit, loading
from ..options import Options
from .base import Responses
from .local import LocalBackend, end_of_turn, load_model, lowered_limit, prompt_tokens

if TYPE_CHECKING:
    from .decoding import BatchRow

_BATCH_SIZE = 32
# The questions in one tree. Memory does not grow with it, and each reply is kept when it is known.
_CHOICES_AT_ONCE = 1024
# A stop is looked for in this many of the last tokens.
_TOKENS_IN_A_STOP = 8


class TransformersBackend(LocalBackend):
    def __init__(self, options: Options) -> None:
        needs = {"peft": options.adapter, "bitsandbytes": options.four_bit}
        optional = [package for package, is_needed in needs.items() if is_needed]
        require("train", "torch", "transformers", "accelerate", *optional)
        super().__init__(options)
        self.most_samples, self._size = 1, options.batch_size or _BATCH_SIZE
        # The most nodes in one pass, once memory has run out.
        self._nodes = 0

    def load(self) -> tuple[Any, Any]:
        """The model, with its adapter, and the tokenizer."""
        from transformers import AutoTokenizer

        from ...finetuning.pretrained import JINJA_CHAT

        options = self.options
        commit = hub_commit(self.name, self.identity["revision"])
        fix = "Give a language model that fits in memory, and check extra and adapter"
        with loading(options.model, fix):
            tokenizer = AutoTokenizer.from_pretrained(self.name, revision=commit, **JINJA_CHAT)
            model = load_model(self.name, commit, four_bit=options.four_bit, **options.extra_values)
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
        self.context = getattr(config, "max_position_embeddings", None) or sys.maxsize
        self._stops = {tokenizer.eos_token_id, *_as_list(model.generation_config.eos_token_id)}
        self.use_tokenizer(tokenizer, is_encoder_decoder=model.config.is_encoder_decoder)
        if not self.options.is_plain:
            self._stops.add(end_of_turn(tokenizer))
        self._tokens_of = lru_cache(4 * self._size)(self._tokenized)
        # The longest prompts are tried now, so that a run does not fail after hours.
        prompts = (request.prompt for request in requests if not request.is_repeat)
        for prompt in nlargest(_BATCH_SIZE, prompts, key=lambda prompt: len(prompt.context)):
            self._require_room(prompt)

    def score(self, requests: Iterator[Request]) -> Responses:
        """A pass that does not fit in memory is halved, and the rest of its batch handed back."""
        from .likelihoods import likelihoods
        from .tree import usual_size

        while batch := list(islice(requests, self.options.batch_size or _CHOICES_AT_ONCE)):
            choices = [self.plain.choice(request.prompt) for request in batch]
            self.refuse_past_the_context(max(choice.length for choice in choices) - 1)
            unanswered = dict.fromkeys(batch)
            with _unless_out_of_memory():
                for index, logprobs in likelihoods(self._model, choices, self._nodes):
                    del unanswered[batch[index]]
                    yield Response(batch[index], {0: choices[index].reply(logprobs)})
            if unanswered:
                self._nodes = (self._nodes or usual_size(self._model)) // 2
                if not self._nodes:
                    raise self._too_little_memory(max(len(each.context) for each in choices))
                notify(f"Out of memory. Going on with {self._nodes} tokens at once.")
                yield from map(Response, unanswered)

    def generate(self, requests: Iterator[Request]) -> Responses:
        """A batch that does not fit in memory is halved, and the rest of it handed back."""
        from .decoding import decode

        while batch := list(islice(requests, self._size)):
            full = [r for r in batch if len(self._tokens_of(r.prompt)) >= self.context]
            for request in full:
                if not request.is_repeat:
                    self._require_room(request.prompt)
                yield Response(request, {request.samples.start: NO_ROOM})
            if not (batch := [request for request in batch if request not in full]):
                continue
            rows, unanswered = list(map(self._row, batch)), dict.fromkeys(batch)
            is_whole = partial(self._is_whole, stop=batch[0].prompt.stop)
            with _unless_out_of_memory():
                for slot, written in decode(self._model, rows, self.options.temperature, is_whole):
                    del unanswered[batch[slot]]
                    yield self._response(batch[slot], rows[slot], written)
            if not unanswered:
                continue
            if len(batch) == 1:
                raise self._too_little_memory(len(rows[0].prompt))
            self._size = len(batch) // 2
            notify(f"Out of memory with {len(batch)} replies at once. Going on with {self._size}.")
            yield from map(Response, unanswered)

    def close(self) -> None:
        self._model = None

    def _tokenized(self, prompt: Prompt) -> list[int]:
        if prompt.is_plain:
            return self.plain.context(prompt)
        return prompt_tokens(self._tokenizer, prompt)

    def _require_room(self, prompt: Prompt) -> None:
        if prompt.options:
            self.refuse_past_the_context(self.plain.choice(prompt).length - 1)
        else:  # A reply needs room for one token at least.
            self.refuse_past_the_context(len(self._tokens_of(prompt)) + 1)

    def _is_whole(self, written: list[int], stop: str) -> bool:
        if written[-1] in self._stops:
            return True
        return bool(stop) and stop in self._tokenizer.decode(written[-_TOKENS_IN_A_STOP:])

    def _row(self, request: Request) -> "BatchRow":
        from .decoding import BatchRow

        tokens = self._tokens_of(request.prompt)
        most = min(self.context - len(tokens), request.sampling.max_tokens)
        return BatchRow(tokens, most, request.seed)

    def _response(self, request: Request, row: "BatchRow", written: list[int]) -> Response:
        sample, stop = request.samples.start, request.prompt.stop
        has_stopped = self._is_whole(written, stop)
        # In a chat, special tokens stay, since they may be all that marks the model's thinking.
        text = self._tokenizer.decode(
            written[:-1] if written[-1] in self._stops else written, skip_special_tokens=bool(stop)
        )
        reply = Reply(
            text.partition(stop)[0] if stop else text,
            "stop" if has_stopped else "truncated",
            # Only a prompt's first sample counts its input tokens.
            Tokens(0 if sample and not request.is_repeat else len(row.prompt), len(written)),
            sent=lowered_limit(request, len(written), has_stopped),
            rejected=self.rejected,
        )
        return Response(request, {sample: reply})

    def _too_little_memory(self, tokens: int) -> InputError:
        lower = "examples" if self.options.is_plain else "max_tokens"
        quantise = "" if self.options.four_bit else " set four_bit=true,"
        return InputError(
            f"{self.options.model} runs out of memory on a single reply, to a prompt of "
            f"{tokens:,} tokens. Lower {lower},{quantise} or use a smaller --model or "
            "a larger device. The replies so far are kept."
        )


@contextmanager
def _unless_out_of_memory() -> Iterator[None]:
    """If memory runs out, the block is left, and what it held is freed."""
    from accelerate.utils.memory import clear_device_cache

    from ...finetuning.pretrained import is_out_of_memory

    try:
        yield
        return
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        error.__traceback__ = None  # It holds the batch's tensors.
    clear_device_cache(garbage_collection=True)


def _as_list(ids: int | list[int] | None) -> list[int | None]:
    return [*ids] if isinstance(ids, list) else [ids]
