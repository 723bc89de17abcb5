"""Chat completions on the wire: what to send, and what each kind of response means."""

import json
import re
import sys
from dataclasses import replace
from typing import Any, NamedTuple

from propara_eval import InputError
from propara_eval.core.console import notify
from propara_eval.core.errors import listing
from propara_eval.runs.secrets import Secrets

from ..chat import SYSTEM, Reply, Request, Tokens
from ..ledger import Ledger
from ..options import Options
from . import responses
from .keys import Key
from .responses import error_message, field

_RESERVED = {"model", "messages", "n", "seed", "temperature", "max_completion_tokens", "stream"}
# Parameters that a run can do without, each with a pattern for the error that refuses it.
_OPTIONAL = {
    "temperature": "temperature",
    "response_format": "response_format|json_schema",
    "max_completion_tokens": "max_completion_tokens",
    "seed": "seed",
    "n": "",  # Any error matches: servers word this in many ways, and dropping n is harmless.
}
_OUT_OF_RANGE = re.compile("above_max|below_min|between|range|[<>]=|less than|greater than|at most")
_NOT_FOR_CHAT = re.compile("only supported in v1/responses|not supported in the v1/chat")
_NO_CREDIT = re.compile("insufficient_quota|billing_not_active|billing_hard_limit")


class Outcome(NamedTuple):
    """The requests to send in place of one, and the temporary fault that is to blame, if any."""

    again: list[Request]
    fault: str | None = None


class Wire:
    """Learns what an endpoint accepts from its responses, never from the model's name."""

    def __init__(self, options: Options, ledger: Ledger, key: Key) -> None:
        self._model, self._extra = options.model, options.extra_values
        shown = json.loads(Secrets({"extra": options.extra}).hide(options.extra))
        self._stand_ins = {
            name: shown[name] for name in shown if shown[name] != self._extra.get(name)
        }
        self._ledger, self._key = ledger, key
        self._rejected = ledger.store.cache.rejected(ledger.store.run_key)
        self._most_samples = sys.maxsize
        if clashes := sorted(_RESERVED & self._extra.keys()):
            raise InputError(f"extra cannot set {listing(clashes)}. Use the predictor's settings.")

    @property
    def lessons(self) -> object:
        """Changes whenever something is learnt about the endpoint."""
        return len(self._rejected), self._most_samples

    def split(self, request: Request) -> list[Request]:
        return request.in_parts(1 if "n" in self._rejected else self._most_samples)

    def parameters(self, request: Request) -> dict[str, Any]:
        """A request's body. It has the messages only if the system message had to be joined."""
        taken = {k: v for k, v in _wanted(request).items() if k not in self._rejected}
        if "max_completion_tokens" not in taken:
            taken["max_tokens"] = request.sampling.max_tokens
        if SYSTEM in self._rejected and request.prompt.system:
            taken["messages"] = request.prompt.joined().messages
        return {"model": self._model, **taken, **self._extra}

    def without_secrets(self, sent: dict[str, Any]) -> dict[str, Any]:
        """The parameters with their secrets hidden, for storing in the cache."""
        return {**sent, **self._stand_ins}

    def receive(
        self, request: Request, sent: dict[str, Any], status: int, body: Any, *, batched: bool
    ) -> Outcome:
        """Record a response's replies. Raise where trying again cannot help."""
        if status == 200 and not field(body, "error"):
            return self._read_choices(request, sent, body, batched)
        ending = responses.ending_in_error(body) if status in (200, 400, 403) else None
        if ending:
            text = self.scrubbed(error_message(body)) if ending == "refused" else ""
            replies = dict.fromkeys(request.samples, Reply(text, ending))
            self._record(request, sent, replies, responses.billed_tokens(body, batched=batched))
            return Outcome([])
        billed = responses.billed_tokens(body, batched=batched)
        if billed.input or billed.output:
            self._ledger.record_waste(self._ledger.store.overhead_key, billed)
        # A chat template's refusal reaches us as a 400 from some servers, and a 500 from others.
        has_system = request.prompt.system and "messages" not in sent
        if has_system and responses.refuses_system_message(body):
            self._reject(SYSTEM, "takes no system message, so that is joined to the user's")
            return Outcome([request])
        self.stop_if_hopeless(status, body)
        if status in (413, 429) and "request too large" in error_message(body).lower():
            return Outcome(self._in_smaller_parts(request, self.describe(status, body)))
        if status in (200, 408, 409, 429) or status >= 500:
            return Outcome([request], self.describe(status, body))
        error = field(body, "error") or body
        blamed = str(field(error, "param") or error_message(body))
        # A temperature that is out of range is the user's mistake, so it is never dropped.
        is_bad_temperature = "temperature" in blamed and _OUT_OF_RANGE.search(str(body))
        if not is_bad_temperature:
            for name, pattern in _OPTIONAL.items():
                if name in sent and name not in self._extra and re.search(pattern, blamed):
                    self._reject(name)
                    return Outcome(self.split(request))
        # The parameters that were left out may not have been to blame.
        self._ledger.store.cache.forget_rejected(self._ledger.store.run_key)
        raise InputError(
            f"The server refuses a request ({self.describe(status, body)}). "
            "Check --model, temperature, max_tokens and extra."
        )

    def stop_if_hopeless(self, status: int, body: Any) -> None:
        if status == 402 or _NO_CREDIT.search(str(body)):
            cause, fix = "The account has no credit", "Add some, and run again to go on"
        elif status in (401, 403):
            cause, fix = self._key.refusal(self._model)
        elif _NOT_FOR_CHAT.search(error_message(body)):
            cause = f"The model {self._model} is served by the Responses API only"
            fix = "Pass another --model, or run it through Inspect, which speaks that API"
        elif status == 404 or "model_not_found" in str(body):
            cause = f"The model {self._model} is not found; it may have been shut down"
            fix = "Pass another --model, or check --base-url, which usually ends in /v1"
        else:
            return
        raise InputError(f"{cause} ({self.describe(status, body)}). {fix}.")

    def describe(self, status: int, body: Any) -> str:
        return f"HTTP {status}: {self.scrubbed(error_message(body))}"

    def scrubbed(self, message: str) -> str:
        """A server's message, shortened and without the API key, which servers may quote."""
        message = re.sub(
            rf"(?<!\w){re.escape(self._key.value)}(?!\w)|\bsk-[\w*-]+", "[key]", message
        )
        return " ".join(message.split())[:300]

    def fall_back_to_max_tokens(self) -> None:
        how = "refuses or ignores max_completion_tokens, so max_tokens is sent"
        self._reject("max_completion_tokens", how)

    def _in_smaller_parts(self, request: Request, refusal: str) -> list[Request]:
        """A rate limit counts each sample's `max_tokens`, so waiting would never help."""
        if len(request.samples) == 1:
            raise InputError(
                f"One request is larger than the account's rate limit ({refusal}). "
                f"Lower max_tokens from {request.sampling.max_tokens}, or add --batch."
            )
        if (half := len(request.samples) // 2) < self._most_samples:
            self._most_samples = half
            notify(f"A request is too large for the rate limit, so each asks for {half} samples.")
        return self.split(request)

    def _reject(self, name: str, how: str = "") -> None:
        if name not in self._rejected:
            self._rejected.add(name)
            self._ledger.store.cache.note_rejected(self._ledger.store.run_key, name)
            notify(f"The server {how or f'does not take {name}, so it is left out'} from here on.")

    def _read_choices(
        self, request: Request, sent: dict[str, Any], body: Any, batched: bool
    ) -> Outcome:
        choices = responses.choices_in(body)[: len(request.samples)]
        if 0 < len(choices) < len(request.samples):
            self._reject("n")
        allowed = len(choices) * request.sampling.max_tokens
        if choices and responses.token_count(body, "completion_tokens") > allowed:
            self.fall_back_to_max_tokens()
        model = str(field(body, "model") or "") or None
        read = zip(request.samples, map(responses.read_choice, choices), strict=False)
        replies = {sample: replace(reply, model=model) for sample, reply in read if reply}
        billed = responses.billed_tokens(body, batched=batched)
        if not replies:
            store, is_empty = self._ledger.store, responses.is_empty_answer(body)
            key = store.keys[request.prompt] if is_empty else store.overhead_key
            self._ledger.record_waste(key, billed)
            if is_empty and self._ledger.gives_up_on(request):
                return Outcome([])
            return Outcome([request], "a response without content")
        if isinstance(tier := field(body, "service_tier"), str):
            sent = {**sent, "service_tier": tier}
        self._record(request, sent, replies, billed)
        singles = request.singly()
        return Outcome([single for single in singles if single.samples.start not in replies])

    def _record(
        self, request: Request, sent: dict[str, Any], replies: dict[int, Reply], billed: Tokens
    ) -> None:
        """Give each reply its share of the bill, and say what was sent for it."""
        left_out = {*self._rejected, *_wanted(request)} - {SYSTEM, *sent}
        if "messages" in sent:
            left_out.add(SYSTEM)
        rejected = tuple(sorted(left_out))
        sent = self.without_secrets(sent)
        share, rest = divmod(billed.output, len(replies))
        tokens = billed._replace(output=share + rest)
        recorded = {}
        for sample, reply in replies.items():
            recorded[sample] = replace(reply, tokens=tokens, sent=sent, rejected=rejected)
            tokens = Tokens(0, share, 0, billed.batched)
        self._ledger.record(request.prompt, recorded)


def unreachable(base_url: object) -> InputError:
    return InputError(f"Cannot reach {base_url}. Check --base-url, and that it is running.")


def _wanted(request: Request) -> dict[str, Any]:
    wanted: dict[str, Any] = {
        "temperature": request.sampling.temperature,
        "max_completion_tokens": request.sampling.max_tokens,
        "seed": request.seed,
    }
    if len(request.samples) > 1:
        wanted["n"] = len(request.samples)
    if request.prompt.schema:
        schema = json.loads(request.prompt.schema)
        named = {"name": schema.get("title", "grid"), "strict": True, "schema": schema}
        wanted["response_format"] = {"type": "json_schema", "json_schema": named}
    return wanted
