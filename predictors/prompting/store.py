"""Which replies one run needs, and which of them it already has."""

from collections.abc import Iterable, Mapping
from typing import Any

from propara_eval import InputError
from propara_eval.errors import quote
from propara_eval.home import REPLIES, data_path

from .cache import Cache
from .chat import Prompt, Reply, Request, digest
from .model_names import is_same_model
from .options import Options


class ReplyStore:
    def __init__(
        self, options: Options, identity: Mapping[str, Any], prompts: Iterable[Prompt], samples: int
    ) -> None:
        """`identity` is all that decides a reply besides the request, such as the endpoint."""
        self._options, self._identity, self._samples = options, identity, samples
        self.model = options.served_as or options.model
        self.cache = Cache(options.cache or data_path(REPLIES))
        self.keys = {prompt: self._key(prompt, options.max_tokens) for prompt in prompts}
        # The same for every attempt at this run.
        self.run_key = digest([identity, options.sampling])
        self._replies: dict[Prompt, dict[int, Reply]] = {prompt: {} for prompt in self.keys}
        # A reply to one of these prompts that was cached under another model's name.
        self._stray: Reply | None = None

    @property
    def wanted(self) -> int:
        return len(self.keys) * self._samples

    def all_replies(self) -> list[Reply]:
        return [reply for known in self._replies.values() for reply in known.values()]

    def replies(self, prompt: Prompt) -> dict[int, Reply]:
        return dict(sorted(self._replies[prompt].items()))

    def has(self, prompt: Prompt) -> bool:
        return len(self._replies[prompt]) == self._samples

    def missing(self) -> list[Request]:
        requests = []
        for prompt, known in self._replies.items():
            whole = Request(prompt, self._options.sampling, range(self._samples))
            if known:
                requests += [
                    single for single in whole.singly() if single.samples.start not in known
                ]
            else:
                requests.append(whole)
        return requests

    def load(self) -> dict[Prompt, list[Reply]]:
        """Take from the cache what is still missing, and return it."""
        lower_limits = self.cache.limits_below(self._options.max_tokens)
        loaded = {}
        for prompt, key in self.keys.items():
            found = self._keep(prompt, self.cache.replies(key))
            if not self.has(prompt):
                # A reply that ended within a lower limit would have ended within this one too.
                for limit in lower_limits:
                    stored = self.cache.replies(self._key(prompt, limit))
                    ended = ((n, reply) for n, reply in stored if reply.ending != "truncated")
                    if kept := self._keep(prompt, ended):
                        self.cache.store(key, kept)
                        found |= kept
            if found:
                loaded[prompt] = list(found.values())
        return loaded

    def add(self, prompt: Prompt, replies: Mapping[int, Reply]) -> int:
        """Cache a response's replies, and return how many of them were missing."""
        self.cache.store(self.keys[prompt], replies)
        for reply in replies.values():
            if not self._is_by_the_model(reply):
                raise self._wrong_model(reply)
        return len(self._keep(prompt, replies.items()))

    def refuse_a_known_alias(self) -> None:
        """Stop before paying for a batch, if the cache shows that another model would answer."""
        if self._stray and not self._options.served_as:
            raise self._wrong_model(self._stray)

    def _key(self, prompt: Prompt, max_tokens: int) -> str:
        sampling = self._options.sampling._replace(max_tokens=max_tokens)
        return digest([self._identity, prompt, sampling])

    def _keep(self, prompt: Prompt, replies: Iterable[tuple[int, Reply]]) -> dict[int, Reply]:
        """Keep those of the replies that the run still lacks, and return them."""
        known, kept = self._replies[prompt], {}
        for sample, reply in replies:
            if not self._is_by_the_model(reply):
                self._stray = reply
            elif sample < self._samples and sample not in known:
                known[sample] = kept[sample] = reply
        return kept

    def _wrong_model(self, reply: Reply) -> InputError:
        return InputError(
            f"The server answered as {quote(reply.model)}, not {quote(self.model)}. Check "
            "--model; if it is an alias, name the real model with --set served_as=NAME."
        )

    def _is_by_the_model(self, reply: Reply) -> bool:
        """Whether the model asked for gave the reply. Some servers accept any model name."""
        return not reply.model or is_same_model(self.model, reply.model)
