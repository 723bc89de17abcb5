"""Which replies one run needs, and which of them it already has."""

from collections.abc import Iterable, Mapping
from typing import Any

from propara_eval import InputError
from propara_eval.core.errors import listing, quote

from .archive import Archive, request_key
from .cache import Cache
from .chat import NO_REPLY, Prompt, Reply, Request, digest
from .model_names import is_same_model
from .options import Options


class ReplyStore:
    def __init__(
        self,
        options: Options,
        identity: Mapping[str, Any],
        cache: Cache,
        prompts: Iterable[Prompt],
        samples: int,
    ) -> None:
        """`identity` is all that decides a reply besides the request, such as the endpoint."""
        self._options, self._identity, self._samples = options, identity, samples
        self.model = options.real_model
        self.cache = cache
        self.keys = {prompt: self._key(prompt, options.max_tokens) for prompt in prompts}
        # The same for every attempt at this run.
        self.run_key = digest([identity, options.sampling])
        # For the bills that no prompt is to blame for.
        self.overhead_key = digest(list(self.keys.values()))
        # The names that the kept replies came under.
        self._answered_by: set[str] = set()
        self._replies: dict[Prompt, dict[int, Reply]] = {prompt: {} for prompt in self.keys}
        # The replies to these prompts that are stored under another model's name.
        self.strays: dict[tuple[Prompt, int, str | None], Reply] = {}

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

    def by_request(self) -> dict[str, dict[int, Reply]]:
        """The replies, as an archive holds them."""
        answered = (prompt for prompt, known in self._replies.items() if known)
        return {request_key(each, self._options.sampling): self.replies(each) for each in answered}

    def load_archive(self, archive: Archive) -> dict[Prompt, list[Reply]]:
        """Take from an archive what is still missing, and return it."""
        loaded = {}
        for prompt in self.keys:
            stored = archive.replies.get(request_key(prompt, self._options.sampling), {}).items()
            real = [(n, reply) for n, reply in stored if reply != NO_REPLY or self._options.offline]
            if found := self.keep(prompt, real):
                loaded[prompt] = list(found.values())
        return loaded

    def load_cache(self) -> dict[Prompt, list[Reply]]:
        """Take from the cache what is still missing, and return it."""
        lower_limits = self.cache.limits_below(self._options.max_tokens)
        loaded = {}
        for prompt, key in self.keys.items():
            found = self.keep(prompt, self.cache.replies(key))
            if not self.has(prompt):
                # A reply that ended within a lower limit would have ended within this one too.
                for limit in lower_limits:
                    stored = self.cache.replies(self._key(prompt, limit))
                    ended = ((n, reply) for n, reply in stored if reply.ending != "truncated")
                    if kept := self.keep(prompt, ended):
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
        return len(self.keep(prompt, replies.items()))

    def refuse_a_known_alias(self) -> None:
        """Stop before paying for a batch, if the cache shows that another model would answer."""
        if self.strays and not self._options.served_as:
            raise self._wrong_model(next(iter(self.strays.values())))

    def _key(self, prompt: Prompt, max_tokens: int) -> str:
        sampling = self._options.sampling._replace(max_tokens=max_tokens)
        return digest([self._identity, prompt, sampling])

    def keep(self, prompt: Prompt, replies: Iterable[tuple[int, Reply]]) -> dict[int, Reply]:
        """Keep those of the replies that the run still lacks, and return them."""
        known, kept = self._replies[prompt], {}
        for sample, reply in replies:
            if not self._is_by_the_model(reply):
                self.strays[prompt, sample, reply.model] = reply
            elif sample < self._samples and sample not in known:
                known[sample] = kept[sample] = reply
                self._answered_by.add(reply.model or self.model)
        return kept

    def _wrong_model(self, reply: Reply) -> InputError:
        if is_same_model(self.model, reply.model or self.model):
            return InputError(
                f"The model changed during the run, from {listing(sorted(self._answered_by))} to "
                f"{quote(reply.model)}. Name one snapshot with --model; or, to go on with the new "
                f"one alone, add --set served_as={reply.model}."
            )
        return InputError(
            f"The server answered as {quote(reply.model)}, not {quote(self.model)}. Check "
            "--model; if it is an alias, name the real model with --set served_as=NAME."
        )

    def _is_by_the_model(self, reply: Reply) -> bool:
        """Whether the model asked for gave the reply, and the snapshot that gave the others."""
        names = (self.model, *self._answered_by)
        return not reply.model or all(is_same_model(name, reply.model) for name in names)
