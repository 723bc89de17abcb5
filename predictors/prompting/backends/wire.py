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

from ..chat import SYSTEM, Ending, Reply, Request, Tokens
from ..ledger import Ledger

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
# Asked for one token, some servers raise the limit to this.
_SMALLEST_LIMIT = 16
_TRIAL_RETRIES = 4

# Errors that are the model's answer to one prompt, so that asking again cannot help.
_ENDINGS: dict[Ending, re.Pattern[str]] = {
    "truncated": re.compile(r"could not finish the|max_\w*tokens.{0,40} was reached", re.I),
    "refused": re.compile(
        r"content_filter|content_policy_violation|content management policy"
        r"|flagged as potentially violating|your input was flagged",
        re.I,
    ),
}
# Any other `finish_reason` means that the reply was cut off. Some servers give none at all.
_WHOLE = ("", "stop", "eos", "eos_token", "end_turn", "stop_sequence", "complete")
_FILTERED = re.compile(
    r"content_filter|refusal|sensitive|safety|recitation|blocklist|prohibited|spii|guardrail"
)
_FAILED = re.compile(r"error|abort|insufficient_system_resource|malformed")
_NO_SYSTEM_MESSAGE = re.compile(
    r"system (?:role|message|prompt|instruction)s? (?:is |are )?(?:not |un)supported"
    r"|(?:not|n't) support (?:the )?\W{0,2}system|developer instruction is not enabled"
    r"|(?<!system message, )conversation roles must alternate|only user and assistant roles",
    re.I,
)


class Key(NamedTuple):
    """An API key, and the environment variable that it came from."""

    # The SDK needs some key, even for a server that takes none.
    value: str = "no-key"
    variable: str | None = None

    def refusal(self, model: str) -> tuple[str, str]:
        """The cause of a 401, and its fix."""
        if self.variable:
            return "The key is not accepted", f"Check {self.variable} can use {model}"
        return "The server wants a key, and was sent none", (
            "Export it as MY_KEY, and add --set api_key_env=MY_KEY. OPENAI_API_KEY goes only to "
            "OpenAI, and to the address in OPENAI_BASE_URL"
        )


class Outcome(NamedTuple):
    """The requests to send in place of one, and the temporary fault that is to blame, if any."""

    again: list[Request]
    fault: str | None = None


class Wire:
    """Learns what an endpoint accepts from its responses, never from the model's name."""

    def __init__(self, ledger: Ledger, key: Key) -> None:
        options = ledger.options
        self._ledger, self._key = ledger, key
        self._model, self._extra = options.model, options.extra_values
        shown = json.loads(Secrets({"extra": options.extra}).hide(options.extra))
        self._stand_ins = {
            name: shown[name] for name in shown if shown[name] != self._extra.get(name)
        }
        self._rejected = ledger.cache.rejected(ledger.run_key)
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
        if status == 200 and not _field(body, "error"):
            return self._read_choices(request, sent, body, batched)
        billed = _billed_tokens(body, batched=batched)
        if status in (200, 400, 403) and (ending := _ending_in_error(body)):
            text = self.scrubbed(_error_message(body)) if ending == "refused" else ""
            replies = dict.fromkeys(request.samples, Reply(text, ending))
            self._record(request, sent, replies, billed)
            return Outcome([])
        if billed.input or billed.output:
            self._ledger.record_waste(billed)
        # A chat template's refusal reaches us as a 400 from some servers, and a 500 from others.
        has_system = request.prompt.system and "messages" not in sent
        if has_system and _refuses_system_message(body):
            self._reject(SYSTEM, "takes no system message, so that is joined to the user's")
            return Outcome([request])
        self.stop_if_hopeless(status, body)
        if status in (413, 429) and "request too large" in _error_message(body).lower():
            return Outcome(self._in_smaller_parts(request, self.describe(status, body)))
        if status == 200 or _is_temporary(status):
            return Outcome([request], self.describe(status, body))
        error = _field(body, "error") or body
        blamed = str(_field(error, "param") or _error_message(body))
        # A temperature that is out of range is the user's mistake, so it is never dropped.
        is_bad_temperature = "temperature" in blamed and _OUT_OF_RANGE.search(str(body))
        if not is_bad_temperature:
            for name, pattern in _OPTIONAL.items():
                if name in sent and name not in self._extra and re.search(pattern, blamed):
                    self._reject(name)
                    return Outcome(self.split(request))
        # The parameters that were left out may not have been to blame.
        self._ledger.cache.forget_rejected(self._ledger.run_key)
        raise InputError(
            f"The server refuses a request ({self.describe(status, body)}). "
            "Check --model, temperature, max_tokens and extra."
        )

    def stop_if_hopeless(self, status: int, body: Any) -> None:
        if status == 402 or _NO_CREDIT.search(str(body)):
            cause, fix = "The account has no credit", "Add some, and run again to go on"
        elif status in (401, 403):
            cause, fix = self._key.refusal(self._model)
        elif _NOT_FOR_CHAT.search(_error_message(body)):
            cause = f"The model {self._model} is served by the Responses API only"
            fix = "Pass another --model, or run it through Inspect, which speaks that API"
        elif status == 404 or "model_not_found" in str(body):
            cause = f"The model {self._model} is not found; it may have been shut down"
            fix = "Pass another --model, or check --base-url, which usually ends in /v1"
        else:
            return
        raise InputError(f"{cause} ({self.describe(status, body)}). {fix}.")

    def describe(self, status: int, body: Any) -> str:
        return f"HTTP {status}: {self.scrubbed(_error_message(body))}"

    def scrubbed(self, message: str) -> str:
        """A server's message, shortened and without the API key, which servers may quote."""
        message = re.sub(
            rf"(?<!\w){re.escape(self._key.value)}(?!\w)|\bsk-[\w*-]+", "[key]", message
        )
        return " ".join(message.split())[:300]

    def _fall_back_to_max_tokens(self) -> None:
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
            self._ledger.cache.note_rejected(self._ledger.run_key, name)
            notify(f"The server {how or f'does not take {name}, so it is left out'} from here on.")

    def _read_choices(
        self, request: Request, sent: dict[str, Any], body: Any, batched: bool
    ) -> Outcome:
        choices = _choices_in(body)[: len(request.samples)]
        if 0 < len(choices) < len(request.samples):
            self._reject("n")
        allowed = len(choices) * request.sampling.max_tokens
        if choices and _token_count(body, "completion_tokens") > allowed:
            self._fall_back_to_max_tokens()
        model = str(_field(body, "model") or "") or None
        read = zip(request.samples, map(read_choice, choices), strict=False)
        replies = {sample: replace(reply, model=model) for sample, reply in read if reply}
        billed = _billed_tokens(body, batched=batched)
        if not replies:
            is_empty = _is_empty_answer(body)
            self._ledger.record_waste(billed, request.prompt if is_empty else None)
            if is_empty and self._ledger.gives_up_on(request):
                return Outcome([])
            return Outcome([request], "a response without content")
        if isinstance(tier := _field(body, "service_tier"), str):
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


class TokenTrial(Wire):
    """Asks for one token. Only a server that stops there lets a cap count on `max_tokens`."""

    _failures = 0

    def parameters(self, request: Request) -> dict[str, Any]:
        one_token = Request(request.prompt, request.sampling._replace(max_tokens=1), range(1))
        sent = super().parameters(one_token)
        # Some servers refuse these two, and the trial can do without them.
        return {k: v for k, v in sent.items() if k not in ("temperature", "response_format")}

    def receive(
        self, request: Request, sent: dict[str, Any], status: int, body: Any, *, batched: bool
    ) -> Outcome:
        if 400 <= status < 500 and not _ending_in_error(body):
            is_blamed = "max_completion_tokens" in sent and "max_completion_tokens" in str(body)
            if is_blamed and not _is_temporary(status):
                self._fall_back_to_max_tokens()
                return Outcome([request])
            self.stop_if_hopeless(status, body)
        # A trial that keeps failing does not stop the run. It only leaves the limit unproven.
        retries = min(_TRIAL_RETRIES, self._ledger.options.retries)
        if _is_temporary(status) and self._failures < retries:
            self._failures += 1
            return Outcome([request], self.describe(status, body))
        self._judge(status, body)
        return Outcome([])

    def _judge(self, status: int, body: Any) -> None:
        budget, billed = self._ledger.budget, _billed_tokens(body, batched=False)
        self._ledger.record_waste(billed)
        replies = map(read_choice, _choices_in(body))
        ending = next((reply.ending for reply in replies if reply), _ending_in_error(body))
        budget.is_limit_kept = ending == "truncated" and billed.output <= _SMALLEST_LIMIT
        budget.see_length(billed.output)
        if _token_count(body, "completion_tokens") > _SMALLEST_LIMIT:
            self._fall_back_to_max_tokens()
        if not budget.is_limit_kept:
            why = "" if status == 200 else f" ({self.describe(status, body)})"
            notify(
                f"The server did not keep to a trial token limit{why}. So that --max-cost holds, "
                "only as many requests go at once as it could pay for if their replies never ended."
            )


def _is_temporary(status: int) -> bool:
    return status in (408, 409, 429) or status >= 500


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


def parse_body(text: str) -> Any:
    """Servers differ, so in what this returns any part may be missing or null."""
    try:
        body = json.loads(text)
    except ValueError:
        return text
    return body[0] if isinstance(body, list) and body else body  # Gemini's error is in a list.


def _field(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _token_count(body: Any, *path: str) -> int:
    value = _field(body, "usage", *path)
    return value if isinstance(value, int) else 0


def _billed_tokens(body: Any, *, batched: bool) -> Tokens:
    prompt = _token_count(body, "prompt_tokens")
    # Gemini counts its thinking in the total alone.
    beyond_prompt = _token_count(body, "total_tokens") - prompt if prompt else 0
    output = max(_token_count(body, "completion_tokens"), beyond_prompt)
    cached = _token_count(body, "prompt_tokens_details", "cached_tokens")
    return Tokens(prompt, output, cached, batched)


def _choices_in(body: Any) -> list[Any]:
    choices = _field(body, "choices")
    return choices if isinstance(choices, list) else []


def _is_empty_answer(body: Any) -> bool:
    """Whether a response without content is the model's doing, and no failure of the server."""
    return isinstance(_field(body, "choices"), list) and not any(map(_has_failed, body["choices"]))


def read_choice(choice: Any) -> Reply | None:
    """The reply in one choice, or None if the server gave none and a retry may help."""
    message, reason = _field(choice, "message"), str(_field(choice, "finish_reason") or "").lower()
    content = _field(message, "content")
    text = _text_of(content, "text")
    reasoning = _field(message, "reasoning_content") or _field(message, "reasoning")
    thinking = _text_of(reasoning, "text")
    if isinstance(content, list):
        thinking += _text_of(content, "thinking")
    refusal = _field(message, "refusal")
    if refusal or _FILTERED.search(reason):
        return Reply(str(refusal or text), "refused", reasoning=thinking)
    if _has_failed(choice):
        return None
    if reason not in _WHOLE:
        return Reply(text, "truncated", reasoning=thinking)
    has_content = isinstance(content, str | list) or thinking
    return Reply(text, reasoning=thinking) if has_content else None


def _has_failed(choice: Any) -> bool:
    return bool(_FAILED.search(str(_field(choice, "finish_reason")).lower()))


def _error_message(body: Any) -> str:
    error = _field(body, "error") or body
    return str(_field(error, "message") or _field(error, "detail") or error or "no message")


def _ending_in_error(body: Any) -> Ending | None:
    return next((ending for ending, words in _ENDINGS.items() if words.search(str(body))), None)


def _refuses_system_message(error: object) -> bool:
    return bool(_NO_SYSTEM_MESSAGE.search(str(error)))


def _text_of(content: Any, kind: str) -> str:
    """The text of content that is a string, or of its parts of one kind if it is a list."""
    if not isinstance(content, list):
        return content if isinstance(content, str) else ""
    parts = (_field(part, kind) for part in content if _field(part, "type") == kind)
    return "".join(_text_of(part, "text") for part in parts)
