"""The replies that one run has, and the requests that it still needs answered."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from propara_eval import InputError
from propara_eval.core.errors import listing, quote
from propara_eval.core.paths import without_folder
from propara_eval.questions.chat import NO_REPLY, NO_ROOM, Prompt, Reply, Request, Sampling
from propara_eval.questions.kinds import Question

from .archive import Archive, request_key
from .models import is_same_model
from .repeats import Repeats
from .stores import Stores
from .weights import Weights

# Tokenizers give each of these at least one token.
_WORD_OR_MARKS = re.compile(r"\w+|[^\w\s]+")
# No context is so short, so a smaller count of a prompt's tokens means something else.
_SHORTEST_CONTEXT = 256


class Turn(NamedTuple):
    """A request for one sample, and its reply."""

    request: Request
    reply: Reply


class Ledger:
    """Each sample of a question is a series of turns, which ends when no repeat is called for."""

    def __init__(
        self, weights: Weights, questions: Mapping[Prompt, Question], samples: int, repeats: Repeats
    ) -> None:
        self.weights, self.questions, self._repeats = weights, questions, repeats
        self._options, self._samples = weights.options, range(samples)
        self._turns: dict[Prompt, dict[int, list[Turn]]] = {prompt: {} for prompt in questions}
        # By opening prompt and sample: the next request, if there is one.
        self._wanted = {
            prompt: dict(enumerate(self._first_request(prompt).singly())) for prompt in questions
        }
        self._keys: dict[tuple[Prompt, Sampling], str] = {}
        self._model = without_folder(self._options.real_model)
        # The names that the replies came under.
        self._answered_by: set[str] = set()
        # A stored reply to one of the prompts that came under another model's name.
        self._stray: Reply | None = None
        # The replies that were stored before this attempt, and the samples that are done.
        self.reused = self._done = 0

    def key(self, request: Request) -> str:
        asked = request.prompt, request.sampling
        if asked not in self._keys:
            self._keys[asked] = self.weights.key(*asked)
        return self._keys[asked]

    def turns(self, prompt: Prompt) -> list[Turn]:
        return [turn for _, turns in sorted(self._turns[prompt].items()) for turn in turns]

    def replies(self, prompt: Prompt) -> dict[int, Reply]:
        """For each sample, the reply that counts."""
        question, samples = self.questions[prompt], sorted(self._turns[prompt].items())
        return {n: self._repeats.final(question, [t.reply for t in turns]) for n, turns in samples}

    def all_turns(self) -> list[Turn]:
        return [turn for prompt in self.questions for turn in self.turns(prompt)]

    def has(self, prompt: Prompt) -> bool:
        return not self._wanted[prompt]

    @property
    def share_done(self) -> float:
        return self._done / max(len(self.questions) * len(self._samples), 1)

    def missing(self) -> list[Request]:
        wanted = (prompt for prompt, requests in self._wanted.items() if requests)
        return [
            part for prompt in wanted for part in self.missing_from(self._first_request(prompt))
        ]

    def missing_from(self, request: Request) -> list[Request]:
        """What the request's samples need next."""
        prompt = request.prompt.opening
        wanted = [self._wanted[prompt][n] for n in request.samples if n in self._wanted[prompt]]
        is_untouched = len(wanted) == len(request.samples) and not any(r.is_repeat for r in wanted)
        return [request] if is_untouched else wanted

    def requests_by_key(self) -> dict[str, Request]:
        """One for each key that the run has used or needs."""
        requests = [turn.request for turn in self.all_turns()] + self.missing()
        return {self.key(request): request for request in requests}

    def load(self, stores: Stores, prompts: Iterable[Prompt] | None = None) -> None:
        def stored(request: Request) -> Iterator[tuple[int, Reply]]:
            for found in stores.replies(request, self.key(request)):
                # Of one response's replies, only the first counts the prompt's tokens.
                if not any(_is_cut(request.prompt, reply) for _, reply in found):
                    yield from self._by_the_model(found)

        self._load(stored, self.questions if prompts is None else prompts)

    def load_archive(self, archive: Archive, *, is_replayed: bool) -> None:
        """A replay takes the archive as it is. Another run takes it only if of its own weights."""

        def stored(request: Request) -> Iterable[tuple[int, Reply]]:
            found = archive.replies.get(request_key(request.prompt, request.sampling), {}).items()
            real = [(n, reply) for n, reply in found if reply != NO_REPLY or self._options.offline]
            return real if is_replayed else self._by_the_model(real)

        if is_replayed or archive.model == self.weights.public_name:
            self._load(stored, self.questions)

    def as_archive(self) -> Archive:
        replies: dict[str, dict[int, Reply]] = defaultdict(dict)
        for (prompt, sampling, samples, _), reply in self.all_turns():
            replies[request_key(prompt, sampling)][samples.start] = reply
        return Archive(self.weights.public_name, replies)

    def to_store(self, prompt: Prompt, replies: Mapping[int, Reply]) -> dict[int, Reply]:
        """New replies as they are stored. Those to a prompt that was cut short are not."""
        if any(_is_cut(prompt, reply) for reply in replies.values()):
            return {}
        return {sample: self._without_path(reply) for sample, reply in replies.items()}

    def add(self, request: Request, replies: Mapping[int, Reply]) -> None:
        """Keep one response's replies, or raise if they cannot count."""
        prompt = request.prompt
        for reply in replies.values():
            if _is_cut(prompt, reply):
                raise InputError(
                    f"The server read {reply.tokens.input:,} tokens of a prompt that has about "
                    f"{prompt.guessed_tokens:,}, so it has cut the text to fit its context. Make "
                    "that longer: for Ollama, set OLLAMA_CONTEXT_LENGTH where it is started."
                )
            if not self._is_by_the_model(self._without_path(reply)):
                raise self._wrong_model(reply)
        self._keep(request, self._by_the_model(replies.items()))

    def refuse_a_known_alias(self) -> None:
        """Stop before paying for a batch, if the store shows that another model would answer."""
        if self._stray and not self._options.served_as:
            raise self._wrong_model(self._stray)

    def usage(self) -> dict[str, Any]:
        """`replies` are those that count. The tokens are of all, repeated ones too."""
        turns = self.all_turns()
        replies = [turn.reply for turn in turns]
        final = [reply for prompt in self.questions for reply in self.replies(prompt).values()]
        usage: dict[str, Any] = {"replies": len(final), "from_cache": self.reused}
        usage["asked_again"] = sum(turn.request.is_repeat for turn in turns)
        if left := sum(request.is_repeat for request in self.missing()):
            usage["not_asked_again"] = left
        usage["input_tokens"] = sum(reply.tokens.input for reply in replies)
        usage["output_tokens"] = sum(reply.tokens.output for reply in replies)
        if unmetered := sum(reply.is_unmetered for reply in replies):
            usage["without_token_counts"] = unmetered
        if models := {reply.model for reply in replies if reply.model}:
            usage["answered_by"] = listing(sorted(models))
        # A server may ignore a parameter in silence, so all that we know is what was sent.
        if sent := {name for reply in replies if reply != NO_ROOM for name in reply.sent} - {
            "model",
            "service_tier",
        }:
            usage["sent_parameters"] = ", ".join(sorted(sent - {"messages"}))
        if rejected := {name for reply in replies for name in reply.rejected}:
            usage["rejected_parameters"] = listing(sorted(rejected))
        endings = [reply.ending for reply in final]
        return usage | {ending: endings.count(ending) for ending in ("refused", "truncated")}

    def _first_request(self, prompt: Prompt) -> Request:
        return Request(prompt, self._options.sampling, self._samples)

    def _load(
        self, stored: Callable[[Request], Iterable[tuple[int, Reply]]], prompts: Iterable[Prompt]
    ) -> None:
        """Follow each question's turns for as far as their replies are stored."""
        for prompt in prompts:
            while wanted := {(r.prompt, r.sampling): r for r in self._wanted[prompt].values()}:
                if not (kept := sum(self._keep(r, stored(r)) for r in wanted.values())):
                    break
                self.reused += kept

    def _keep(self, request: Request, replies: Iterable[tuple[int, Reply]]) -> int:
        """Keep those of the replies to the request that a sample waits for, and count them."""
        prompt, kept = request.prompt.opening, 0
        wanted = self._wanted[prompt]
        for sample, reply in replies:
            asked = wanted.get(sample)
            if not asked or (asked.prompt, asked.sampling) != (request.prompt, request.sampling):
                continue
            kept += 1
            self._turns[prompt].setdefault(sample, []).append(Turn(asked, reply))
            self._answered_by.add(reply.model or self._model)
            if repeat := self._repeats.after(self.questions[prompt], asked, reply):
                wanted[sample] = repeat
            else:
                del wanted[sample]
                self._done += 1
        return kept

    def _by_the_model(self, replies: Iterable[tuple[int, Reply]]) -> Iterator[tuple[int, Reply]]:
        for sample, stored in replies:
            if self._is_by_the_model(reply := self._without_path(stored)):
                yield sample, reply
            else:
                self._stray = reply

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
