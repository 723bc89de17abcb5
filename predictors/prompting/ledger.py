"""One run's account: the replies that it needs, those that it has, and what they cost.

Back ends ask the ledger what is missing, and record each response in it. Every reply, new or
stored, is billed to its `Budget` and shown to its `Watch`, which may stop the run.
"""

import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from typing import Any

from propara_eval import InputError
from propara_eval.core.console import notify, report_progress
from propara_eval.core.errors import listing, quote

from .budget import Budget, is_unmetered
from .cache import Cache
from .chat import NO_REPLY, Prompt, Reply, Request, Tokens, digest
from .keeping import Archive, Keeping, request_key
from .models import is_same_model
from .watch import TRIAL_BATCH, Watch

# A prompt that gets this many responses without content counts as one unusable reply.
_TRIES_WITHOUT_CONTENT = 3


class Ledger:
    def __init__(
        self,
        keeping: Keeping,
        prompts: Iterable[Prompt],
        samples: int,
        budget: Budget,
        watch: Watch,
        *,
        to_write: bool,
    ) -> None:
        """Start from what is stored. No cache file is made unless it is `to_write`."""
        options = self.options = keeping.options
        self._keeping, self._samples, self.budget, self.watch = keeping, samples, budget, watch
        # All that decides a reply besides the request.
        self._identity = {**keeping.identity, "model": options.model, "extra": options.extra_values}
        self.keys = {prompt: self._key(prompt, options.max_tokens) for prompt in prompts}
        # The same for every attempt at this run.
        self.run_key = digest([self._identity, options.sampling])
        # For the bills that no prompt is to blame for.
        self._overhead_key = digest(list(self.keys.values()))

        self._replies: dict[Prompt, dict[int, Reply]] = {prompt: {} for prompt in self.keys}
        # The names that those replies came under.
        self._answered_by: set[str] = set()
        # The replies to these prompts that are stored under another model's name.
        self._strays: dict[tuple[Prompt, int, str | None], Reply] = {}
        # What was billed for responses that held no reply.
        self._wasted: list[Tokens] = []
        # Replies that came from the model in this attempt, and that were stored before it.
        self.received = self.reused = 0
        self.requests = self.retries = 0
        self._started, self._has_warned_of_a_cut = time.monotonic(), False

        own, shared, path = keeping.own_archives(), keeping.shared_archives(), keeping.cache
        self.cache = Cache(path if path and (to_write or path.exists()) else None)
        self._load(own, shared)

    def replies(self, prompt: Prompt) -> dict[int, Reply]:
        return dict(sorted(self._replies[prompt].items()))

    def all_replies(self) -> list[Reply]:
        return [reply for known in self._replies.values() for reply in known.values()]

    def has(self, prompt: Prompt) -> bool:
        return len(self._replies[prompt]) == self._samples

    def missing(self) -> list[Request]:
        requests, sampling = [], self.options.sampling
        for prompt, known in self._replies.items():
            whole = Request(prompt, sampling, range(self._samples))
            if not known:
                requests.append(whole)
            elif not self.has(prompt):
                requests += [each for each in whole.singly() if each.samples.start not in known]
        return requests

    def complete(self, answer: Callable[[], None]) -> None:
        """If any reply is missing, call `answer`, which has a back end record the rest."""
        if not (missing := self.missing()):
            return
        if self.options.offline:
            raise InputError(
                f"What is stored lacks the replies to {len(missing):,} requests. Only a "
                "finished run, repeated with --from and its own settings, is sure to have them "
                "all. Leave offline out to ask for the rest."
            )
        is_shared = self._keeping.is_shared
        if self.reused and not is_shared:
            notify(
                f"Going on from {self.reused:,} replies that this command has received. "
                "If the server has new weights since then, start in another --out."
            )
        keys = {self.keys[request.prompt] for request in missing}
        with self.cache.claimed(keys) if is_shared else nullcontext():
            self._load_cache()  # Another run may have filled it while this one waited.
            if self.missing():
                self.watch.stop_if_not_working()
                self.cache.note_limit(self.options.max_tokens)
                answer()
                self.cache.forget_rejected(self.run_key)

    def save_and_close(self) -> None:
        """Write the run's archive. Its own cache goes once that holds nothing more of use."""
        sampling, path = self.options.sampling, self.cache.path
        answered = [prompt for prompt, known in self._replies.items() if known]
        try:
            if not (answered and self._keeping.attempt):
                return
            replies = {request_key(prompt, sampling): self.replies(prompt) for prompt in answered}
            self._keeping.write_archive(replies, self._wasted)
            is_finished = self._keeping.is_own(path) and not self.missing()
            is_of_no_use = is_finished and self.cache.holds_only({*self.keys.values()})
        finally:
            self.cache.close()
        if path and is_of_no_use:
            path.unlink()

    def next_batch(self, requests: list[Request], size: int) -> list[Request]:
        """The requests to send in the next batch. A large run starts with a small trial batch."""
        self.watch.stop_if_not_working()
        if self.watch.wants_a_trial and len(requests) > 2 * TRIAL_BATCH:
            spread = (len(requests) * index // TRIAL_BATCH for index in range(TRIAL_BATCH))
            requests = [requests[index] for index in spread]
        return requests[:size]

    def record(self, prompt: Prompt, replies: Mapping[int, Reply]) -> None:
        """Keep one response's replies."""
        self.requests += 1
        try:
            self.cache.store(self.keys[prompt], replies)
            for reply in replies.values():
                if not self._is_by_the_model(reply):
                    raise self._wrong_model(reply)
            self.received += len(self._keep(prompt, replies.items()))
        finally:  # A reply from the wrong model is billed too.
            self.budget.add_replies(prompt, replies.values(), is_new=True)
        if not self._has_warned_of_a_cut and any(r.ending == "truncated" for r in replies.values()):
            self._has_warned_of_a_cut = True
            notify(f"A reply was cut off at max_tokens={self.options.max_tokens}.")
        self.watch.see(prompt, replies.values())
        self.show_progress()

    def record_waste(self, billed: Tokens, blamed: Prompt | None = None) -> None:
        """Keep the bill for a response that held no reply. `gives_up_on` counts the `blamed`."""
        self.cache.note_wasted(self.keys[blamed] if blamed else self._overhead_key, billed)
        self._wasted.append(billed)
        self.requests += 1
        self.budget.add_bill(billed, is_new=True)

    def gives_up_on(self, request: Request) -> bool:
        """Whether the server has come back empty so often that the request counts as answered."""
        tries = len(self.cache.wasted(self.keys[request.prompt]))
        if tries < min(_TRIES_WITHOUT_CONTENT, self.options.retries + 1):
            return False
        replies = dict.fromkeys(request.samples, NO_REPLY)
        self.received += len(self._keep(request.prompt, replies.items()))
        self.watch.see(request.prompt, replies.values())
        return True

    def refuse_a_known_alias(self) -> None:
        """Stop before paying for a batch, if the cache shows that another model would answer."""
        if self._strays and not self.options.served_as:
            raise self._wrong_model(next(iter(self._strays.values())))

    def show_progress(self, doing: str = "") -> None:
        budget = self.budget
        rate = self.requests / max(time.monotonic() - self._started, 1e-3)
        tokens = budget.input_tokens + budget.output_tokens
        parts = [doing or f"{rate:.1f} req/s", f"{tokens:,} tokens"]
        if budget.price:
            parts.append(f"${budget.cost:.2f}")
        if self.retries:
            parts.append(f"{self.retries:,} retries")
        wanted = max(len(self.keys) * self._samples, 1)
        report_progress((self.reused + self.received) / wanted, ", ".join(parts))

    def usage(self) -> dict[str, Any]:
        """The run's totals. Cost and tokens include stored replies, so resuming keeps them."""
        replies = self.all_replies()
        usage: dict[str, Any] = {
            "replies": len(replies),
            "from_cache": self.reused,
            "requests": self.requests,
            "retries": self.retries,
            **self.budget.usage(),
        }
        if unmetered := sum(map(is_unmetered, replies)):
            usage["without_token_counts"] = unmetered
        if models := {reply.model for reply in replies if reply.model}:
            usage["answered_by"] = listing(sorted(models))
        if rejected := {name for reply in replies for name in reply.rejected}:
            usage["rejected_parameters"] = listing(sorted(rejected))
        endings = [reply.ending for reply in replies]
        return usage | {ending: endings.count(ending) for ending in ("refused", "truncated")}

    def _load(self, own: list[Archive], shared: list[Archive]) -> None:
        """Take what earlier attempts, and the command's earlier runs, have received."""
        for archive in shared:
            self._load_archive(archive, is_shared=True)
        keys = (*self.keys.values(), self._overhead_key)
        self._wasted = [bill for key in keys for bill in self.cache.wasted(key)]
        for archive in own:
            if self._load_archive(archive, is_shared=False):
                self._wasted = self._wasted or list(archive.wasted)
        for bill in self._wasted:
            self.budget.add_bill(bill, is_new=False)
        self._load_cache()
        if not self._keeping.is_shared:
            # This command paid for them, though another snapshot's replies are of no use to it.
            for reply in self._strays.values():
                self.budget.add_bill(reply.tokens, is_new=False)

    def _load_archive(self, archive: Archive, *, is_shared: bool) -> bool:
        """Take from an archive what is still missing. Return whether it had any."""
        before = self.reused
        for prompt in self.keys:
            stored = archive.replies.get(request_key(prompt, self.options.sampling), {}).items()
            real = [(n, reply) for n, reply in stored if reply != NO_REPLY or self.options.offline]
            self._count_stored(prompt, self._keep(prompt, real), is_shared=is_shared)
        return self.reused > before

    def _load_cache(self) -> None:
        """Take from the cache what is still missing."""
        lower_limits = self.cache.limits_below(self.options.max_tokens)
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
            self._count_stored(prompt, found, is_shared=False)

    def _count_stored(self, prompt: Prompt, found: Mapping[int, Reply], *, is_shared: bool) -> None:
        if found:
            self.reused += len(found)
            self.budget.add_replies(prompt, found.values(), is_new=False, is_shared=is_shared)
            self.watch.see(prompt, found.values())

    def _keep(self, prompt: Prompt, replies: Iterable[tuple[int, Reply]]) -> dict[int, Reply]:
        """Keep those of the replies that the run still lacks, and return them."""
        known, kept = self._replies[prompt], {}
        for sample, reply in replies:
            if not self._is_by_the_model(reply):
                self._strays[prompt, sample, reply.model] = reply
            elif sample < self._samples and sample not in known:
                known[sample] = kept[sample] = reply
                self._answered_by.add(reply.model or self.options.real_model)
        return kept

    def _key(self, prompt: Prompt, max_tokens: int) -> str:
        sampling = self.options.sampling._replace(max_tokens=max_tokens)
        return digest([self._identity, prompt, sampling])

    def _is_by_the_model(self, reply: Reply) -> bool:
        """Whether the model asked for gave the reply, and the snapshot that gave the others."""
        names = (self.options.real_model, *self._answered_by)
        return not reply.model or all(is_same_model(name, reply.model) for name in names)

    def _wrong_model(self, reply: Reply) -> InputError:
        model = self.options.real_model
        if is_same_model(model, reply.model or model):
            return InputError(
                f"The model changed during the run, from {listing(sorted(self._answered_by))} to "
                f"{quote(reply.model)}. Name one snapshot with --model; or, to go on with the new "
                f"one alone, add --set served_as={reply.model}."
            )
        return InputError(
            f"The server answered as {quote(reply.model)}, not {quote(model)}. Check "
            "--model; if it is an alias, name the real model with --set served_as=NAME."
        )
