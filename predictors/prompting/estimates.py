"""How many tokens a request will take: learnt from the bills so far, or else guessed."""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from propara_eval.questions.chat import Prompt, Request, Tokens

from .ledger import Turn

_OF_THE_INPUT = ("input", "cached", "cache_written")


class Estimates:
    def __init__(self, kinds: Mapping[Prompt, str], reply_tokens: int) -> None:
        """Each kind of question is estimated apart. `reply_tokens` is a guess at a reply."""
        self._kinds, self._reply_tokens = kinds, reply_tokens
        # By kind: the totals of this run's replies, and of a pilot's on other documents.
        self._own: dict[str, Counter[str]] = defaultdict(Counter)
        self._pilot: dict[str, Counter[str]] = defaultdict(Counter)

    def see(self, prompt: Prompt, turns: Sequence[Turn]) -> None:
        """Learn from a question that is done. What its repeats took counts as its own."""
        billed = [turn.reply.tokens for turn in turns]
        if any(tokens.input and tokens.output for tokens in billed):
            totals = self._own[self._kinds[prompt]]
            totals.update(requests=1, guessed=prompt.guessed_tokens)
            totals.update(replies=sum(not turn.request.is_repeat for turn in turns))
            for name in (*_OF_THE_INPUT, "output"):
                totals[name] += sum(getattr(tokens, name) for tokens in billed)

    def as_note(self) -> str:
        """For the next run of the same model and scaffold."""
        return json.dumps({kind: self._totals(kind) for kind in self._own | self._pilot})

    def take_note(self, note: str) -> None:
        self._pilot.update({kind: Counter(totals) for kind, totals in json.loads(note).items()})

    @property
    def learnt_from(self) -> int:
        """The number of requests."""
        return self._of_all_kinds()["requests"]

    def tokens(self, request: Request) -> Tokens:
        totals = self._totals(self._kinds[request.prompt.opening])
        totals = totals if totals["requests"] else self._of_all_kinds()
        guessed, samples = request.prompt.guessed_tokens, len(request.samples)
        if not totals["requests"]:
            return Tokens(guessed, samples * min(self._reply_tokens, request.sampling.max_tokens))
        scaled = {name: round(guessed * totals[name] / totals["guessed"]) for name in _OF_THE_INPUT}
        output = round(samples * totals["output"] / totals["replies"])
        return Tokens(scaled["input"], output, scaled["cached"], False, scaled["cache_written"])

    def _totals(self, kind: str) -> Counter[str]:
        return max(self._own[kind], self._pilot[kind], key=lambda totals: totals["requests"])

    def _of_all_kinds(self) -> Counter[str]:
        return sum(map(self._totals, [*self._own | self._pilot]), Counter[str]())
