"""The replies that one run needs, and those that it has."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from propara_eval import InputError
from propara_eval.core.errors import listing, quote
from propara_eval.core.paths import without_folder

from .archive import Archive, request_key
from .chat import NO_REPLY, Prompt, Reply, Request
from .models import is_same_model
from .stores import Stores
from .weights import Weights

# Tokenizers give each of these at least one token.
_WORD_OR_MARKS = re.compile(r"\w+|[^\w\s]+")
# No context is so short, so a smaller count of a prompt's tokens means something else.
_SHORTEST_CONTEXT = 256


class Ledger:
    def __init__(self, weights: Weights, prompts: Iterable[Prompt], samples: int) -> None:
        self.weights, self._options, self._samples = weights, weights.options, samples
        self.keys = {prompt: weights.key(prompt) for prompt in prompts}
        self._replies: dict[Prompt, dict[int, Reply]] = {prompt: {} for prompt in self.keys}
        self._model = without_folder(self._options.real_model)
        # The names that the replies came under.
        self._answered_by: set[str] = set()
        # A stored reply to one of the prompts that came under another model's name.
        self._stray: Reply | None = None
        # Replies that came from the model in this attempt, and that were stored before it.
        self.received = self.reused = 0

    def replies(self, prompt: Prompt) -> dict[int, Reply]:
        return dict(sorted(self._replies[prompt].items()))

    def all_replies(self) -> list[Reply]:
        return [reply for known in self._replies.values() for reply in known.values()]

    def has(self, prompt: Prompt) -> bool:
        return len(self._replies[prompt]) == self._samples

    @property
    def share_done(self) -> float:
        return (self.reused + self.received) / max(len(self.keys) * self._samples, 1)

    def missing(self) -> list[Request]:
        sampling, samples = self._options.sampling, range(self._samples)
        wanted = (Request(prompt, sampling, samples) for prompt in self.keys)
        return [part for request in wanted for part in self.missing_from(request)]

    def missing_from(self, request: Request) -> list[Request]:
        known = self._replies[request.prompt]
        lacking = [n for n in request.samples if n < self._samples and n not in known]
        if len(lacking) == len(request.samples):
            return [request]
        return [request._replace(samples=range(sample, sample + 1)) for sample in lacking]

    def load(self, stores: Stores) -> None:
        for prompt, key in self.keys.items():
            for stored in () if self.has(prompt) else stores.replies(prompt, key):
                # Of one response's replies, only the first counts the prompt's tokens.
                if not any(_is_cut(prompt, reply) for _, reply in stored):
                    self.reused += self._keep(prompt, stored)

    def load_archive(self, archive: Archive, *, is_replayed: bool) -> None:
        """A replay takes the archive as it is. Another run takes it only if of its own weights."""
        for prompt, known in self._replies.items():
            stored = archive.replies.get(request_key(prompt, self._options.sampling), {}).items()
            if is_replayed:
                new = {n: reply for n, reply in stored if n < self._samples and n not in known}
                known.update(new)
                self.reused += len(new)
            elif archive.model == self.weights.public_name:
                real = [(n, r) for n, r in stored if r != NO_REPLY or self._options.offline]
                self.reused += self._keep(prompt, real)

    def as_archive(self) -> Archive:
        answered = (prompt for prompt, known in self._replies.items() if known)
        replies = {request_key(p, self._options.sampling): self.replies(p) for p in answered}
        return Archive(self.weights.public_name, replies)

    def to_store(self, prompt: Prompt, replies: Mapping[int, Reply]) -> dict[int, Reply]:
        """New replies as they are stored. Those to a prompt that was cut short are not."""
        if any(_is_cut(prompt, reply) for reply in replies.values()):
            return {}
        return {sample: self._without_path(reply) for sample, reply in replies.items()}

    def add(self, prompt: Prompt, replies: Mapping[int, Reply]) -> None:
        """Keep one response's replies, or raise if they cannot count."""
        for reply in replies.values():
            if _is_cut(prompt, reply):
                raise InputError(
                    f"The server read {reply.tokens.input:,} tokens of a prompt that has about "
                    f"{prompt.guessed_tokens:,}, so it has cut the text to fit its context. Make "
                    "that longer: for Ollama, set OLLAMA_CONTEXT_LENGTH where it is started."
                )
            if not self._is_by_the_model(self._without_path(reply)):
                raise self._wrong_model(reply)
        self.received += self._keep(prompt, replies.items())

    def refuse_a_known_alias(self) -> None:
        """Stop before paying for a batch, if the store shows that another model would answer."""
        if self._stray and not self._options.served_as:
            raise self._wrong_model(self._stray)

    def usage(self) -> dict[str, Any]:
        replies = self.all_replies()
        usage: dict[str, Any] = {"replies": len(replies), "from_cache": self.reused}
        usage["input_tokens"] = sum(reply.tokens.input for reply in replies)
        usage["output_tokens"] = sum(reply.tokens.output for reply in replies)
        if unmetered := sum(reply.is_unmetered for reply in replies):
            usage["without_token_counts"] = unmetered
        if models := {reply.model for reply in replies if reply.model}:
            usage["answered_by"] = listing(sorted(models))
        # A server may ignore a parameter in silence, so all that we know is what was sent.
        if sent := {name for reply in replies for name in reply.sent} - {"model", "service_tier"}:
            usage["sent_parameters"] = ", ".join(sorted(sent - {"messages"}))
        if rejected := {name for reply in replies for name in reply.rejected}:
            usage["rejected_parameters"] = listing(sorted(rejected))
        endings = [reply.ending for reply in replies]
        return usage | {ending: endings.count(ending) for ending in ("refused", "truncated")}

    def _keep(self, prompt: Prompt, replies: Iterable[tuple[int, Reply]]) -> int:
        """Keep those of the replies that the run still lacks, and count them."""
        known = self._replies[prompt]
        before = len(known)
        for sample, stored in replies:
            if not self._is_by_the_model(reply := self._without_path(stored)):
                self._stray = reply
            elif sample < self._samples and sample not in known:
                known[sample] = reply
                self._answered_by.add(reply.model or self._model)
        return len(known) - before

    def _without_path(self, reply: Reply) -> Reply:
        """A server that was started on a folder calls its model by that folder's path."""
        if reply.model and reply.model != without_folder(reply.model):
            is_ours = is_same_model(self._options.real_model, reply.model)
            reply = replace(reply, model=self._model if is_ours else without_folder(reply.model))
        return reply

    def _is_by_the_model(self, reply: Reply) -> bool:
        """Whether the model asked for gave the reply, and the snapshot that gave the others."""
        names = (self._model, *self._answered_by)
        return not reply.model or all(is_same_model(name, reply.model) for name in names)

    def _wrong_model(self, reply: Reply) -> InputError:
        model = self._options.real_model
        if is_same_model(model, reply.model or model):
            return InputError(
                f"The model changed during the run, from {listing(sorted(self._answered_by))} to "
                f"{quote(reply.model)}. Name one snapshot with --model; or, to go on with the new "
                f"one alone, add --set served_as={reply.model}."
            )
        return InputError(
            f"The server answered as {quote(reply.model)}, not {quote(model)}. Check --model; if "
            f"that is the model which you mean, add --set served_as={reply.model}."
        )


def _is_cut(prompt: Prompt, reply: Reply) -> bool:
    """Whether the server read far less than the prompt. Ollama keeps about half its context."""
    tokens, text = reply.tokens.input, f"{prompt.system} {prompt.user}"
    if not _SHORTEST_CONTEXT <= tokens < len(text) / 4:
        return False
    return tokens < 0.75 * len(_WORD_OR_MARKS.findall(text))
