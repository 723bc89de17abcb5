"""The `transformers` back end: the model runs in this process."""

from collections.abc import Collection, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from propara_eval import InputError
from propara_eval.core.console import notify
from propara_eval.core.errors import require

from ...hub import hub_commit, loading
from ..chat import SYSTEM, Reply, Tokens
from ..ledger import Ledger
from ..options import Options
from .local import end_of_turn, identify, load_causal, prompt_tokens, takes_system_message

if TYPE_CHECKING:
    from .decoding import Row

_BATCH_SIZE = 32


class TransformersBackend:
    def __init__(self, options: Options) -> None:
        needs = {"peft": options.adapter, "bitsandbytes": options.four_bit}
        optional = [package for package, is_needed in needs.items() if is_needed]
        require("train", "torch", "transformers", "accelerate", *optional)
        self._options = options
        self.identity = identify(options)

    def load(self) -> tuple[Any, Any]:
        """The model, with its adapter, and the tokenizer."""
        from transformers import AutoTokenizer

        from ...finetuning.pretrained import JINJA_CHAT

        options = self._options
        commit = hub_commit(options.model, self.identity["revision"])
        fix = "Give a causal language model that fits in memory, and check extra and adapter"
        with loading(options.model, fix):
            tokenizer = AutoTokenizer.from_pretrained(options.model, revision=commit, **JINJA_CHAT)
            model = load_causal(
                options.model, commit, four_bit=options.four_bit, **options.extra_values
            )
            if options.adapter:
                model.load_adapter(str(options.adapter))
        return model, tokenizer

    def answer(self, ledger: Ledger) -> None:
        from ...finetuning.pretrained import name_of
        from .decoding import Row

        model, tokenizer = self.load()
        notify(f"Predicting on {name_of(model.device)}.")
        sampling = self._options.sampling
        context = getattr(model.config.get_text_config(), "max_position_embeddings", None)
        stops = {tokenizer.eos_token_id, *_as_list(model.generation_config.eos_token_id)}
        stops.add(end_of_turn(tokenizer))
        rejected = () if takes_system_message(tokenizer) else (SYSTEM,)
        work = []
        for request in ledger.missing():
            tokens = prompt_tokens(tokenizer, request.prompt)
            room = context - len(tokens) if context else sampling.max_tokens
            if room < 1:
                raise InputError(
                    f"A prompt has {len(tokens):,} tokens, and {self._options.model} reads "
                    f"{context:,}. Choose a model with a longer context."
                )
            most = min(room, sampling.max_tokens)
            work += [(Row(tokens, most, single.seed), single) for single in request.singly()]
        work.sort(key=lambda pair: pair[0].prompt)  # Neighbours then share the longest prefixes.
        for index, written in self._decode(model, [row for row, _ in work], stops, ledger):
            row, request = work[index]
            sample, has_stopped = request.samples.start, written[-1] in stops
            text_tokens = written[:-1] if has_stopped else written
            # Only a prompt's first sample counts its input tokens.
            input_tokens = 0 if sample else len(row.prompt)
            reply = Reply(
                tokenizer.decode(text_tokens, skip_special_tokens=True),
                "stop" if has_stopped else "truncated",
                Tokens(input_tokens, len(written)),
                rejected=rejected,
            )
            ledger.record(request.prompt, {sample: reply})

    def _decode(
        self, model: Any, rows: Sequence["Row"], stops: Collection[int | None], ledger: Ledger
    ) -> Iterator[tuple[int, list[int]]]:
        """Yield each row's index and new tokens once. A batch that does not fit is halved."""
        from accelerate.utils.memory import clear_device_cache

        from .decoding import decode, is_out_of_memory

        size, temperature = self._options.batch_size or _BATCH_SIZE, self._options.temperature
        waiting = list(range(len(rows)))
        while waiting:
            ledger.watch.stop_if_not_working()
            batch = waiting[:size]
            try:
                for slot, written in decode(model, [rows[i] for i in batch], temperature, stops):
                    waiting.remove(batch[slot])
                    yield batch[slot], written
                continue
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
            # The error held the batch's tensors, so only now can they be freed.
            clear_device_cache(garbage_collection=True)
            if len(batch) == 1:
                raise self._too_little_memory(rows[batch[0]])
            size = len(batch) // 2
            notify(f"Out of memory with {len(batch)} replies at once. Going on with {size}.")

    def _too_little_memory(self, row: "Row") -> InputError:
        quantise = "" if self._options.four_bit else " set four_bit=true,"
        return InputError(
            f"{self._options.model} runs out of memory on a single reply, to a prompt of "
            f"{len(row.prompt):,} tokens. Lower max_tokens,{quantise} or use a smaller --model or "
            "a larger device. The replies so far are cached."
        )


def _as_list(ids: int | list[int] | None) -> list[int | None]:
    return [*ids] if isinstance(ids, list) else [ids]
