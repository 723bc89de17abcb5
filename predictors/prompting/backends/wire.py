"""Completions on the wire: what to send, and what each kind of response means."""

import json
import re
from dataclasses import replace
from typing import Any, NamedTuple

from propara_eval import InputError
from propara_eval.core.console import notify
from propara_eval.core.errors import listing
from propara_eval.core.files import parse_json
from propara_eval.questions.chat import (
    NO_ROOM,
    SMALLEST_LIMIT,
    SYSTEM,
    Ending,
    Prompt,
    Reply,
    Request,
    Response,
    Tokens,
    shareable_parameters,
    token_limit_in,
)
from propara_eval.runs.secrets import Secrets

from ..models import is_closed
from .base import FOR_BASE_MODELS, Backend, Refusal
from .echo import option_logprobs, texts_to_echo

_RESERVED = {"model", "messages", "n", "seed", "temperature", "max_completion_tokens", "stream"}
_RESERVED_IF_PLAIN = {"prompt", "max_tokens", "echo", "logprobs", "stop"}
# Servers of open models fill these in from the model's own settings, unless they are sent.
_NEUTRAL = {"repetition_penalty": 1.0}
_NEUTRAL_IN_SAMPLING = {"top_p": 1.0, "top_k": -1, "min_p": 0.0}
# Parameters that a run can do without, each with a pattern for the error that refuses it.
_OPTIONAL = {
    **{name: name for name in (*_NEUTRAL, *_NEUTRAL_IN_SAMPLING)},
    "temperature": "temperature",
    "response_format": "response_format|json_schema",
    "max_completion_tokens": "max_completion_tokens",
    "seed": "seed",
}
# If an error names none of those, these go in turn, since servers word it in many ways.
_SUSPECTS = ("n", *reversed(_NEUTRAL_IN_SAMPLING), *_NEUTRAL)
_LIMITED = re.compile(r"temperature|max_\w*tokens")
_OUT_OF_RANGE = re.compile("above_max|below_min|between|range|[<>]=|less than|greater than|at most")
_NO_ROOM = re.compile(r"max_\w*tokens|context|request too large|too long", re.I)
# This lesson is followed by the most tokens that the server lets a reply have.
_ROOM = "room="
_NOT_FOR_CHAT = re.compile("only supported in v1/responses|not supported in the v1/chat")
_ONLY_FOR_CHAT = re.compile("not supported in the v1/completions")
_NO_CHAT_TEMPLATE = re.compile(r"must provide a chat template|chat_template is not set")
_NO_CREDIT = re.compile("insufficient_quota|billing_not_active|billing_hard_limit")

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


class Wire:
    """Learns what an endpoint accepts from its responses, never from the model's name."""

    def __init__(self, backend: Backend, key: Key) -> None:
        """What it learns goes into the back end's `lessons` and `most_samples`."""
        options = backend.options
        self._backend, self._key = backend, key
        self._model, self._extra = options.model, options.extra_values
        shown = json.loads(Secrets({"extra": options.extra}).hide(options.extra))
        self._stand_ins = {
            name: shown[name] for name in shown if shown[name] != self._extra.get(name)
        }
        self._is_open = not is_closed(options.real_model)
        if "n" in backend.lessons:
            backend.most_samples = 1
        reserved = _RESERVED | _RESERVED_IF_PLAIN if options.is_plain else _RESERVED
        if clashes := sorted(reserved & self._extra.keys()):
            raise InputError(f"extra cannot set {listing(clashes)}. Use the predictor's settings.")

    def parameters(self, request: Request) -> dict[str, Any]:
        """A request's body. It has the messages only if the system message had to be joined."""
        rejected = self._backend.lessons
        taken = {k: v for k, v in self._wanted(request).items() if k not in rejected}
        if "max_completion_tokens" not in taken:
            taken["max_tokens"] = self._limit_for(request)
        if SYSTEM in rejected and request.prompt.system and not request.prompt.is_plain:
            taken["messages"] = request.prompt.joined().messages
        return {"model": self._model, **taken, **self._extra}

    def as_recorded(self, sent: dict[str, Any]) -> dict[str, Any]:
        """The parameters with no secret, and no text of the prompt."""
        recorded = {**shareable_parameters(sent), **self._stand_ins}
        return recorded | {"messages": "joined"} if "messages" in sent else recorded

    def receive(
        self, request: Request, sent: dict[str, Any], status: int, body: Any, *, batched: bool
    ) -> tuple[Response, InputError | None]:
        """What a response holds; and why the run must stop, if trying again cannot help."""
        billed = _billed_tokens(body, batched=batched)
        if status == 200 and not _field(body, "error"):
            read = self._read_echoes if request.prompt.options else self._read_choices
            try:
                return read(request, sent, body, billed), None
            except InputError as error:
                return Response(request, wasted=billed), error
        if status in (200, 400, 403) and (ending := _ending_in_error(body)):
            text = self.scrubbed(_error_message(body)) if ending == "refused" else ""
            replies = dict.fromkeys(request.samples, Reply(text, ending))
            return self._answered(request, sent, replies, billed), None
        if request.is_repeat and status in (400, 413, 422, 429) and _NO_ROOM.search(str(body)):
            return self._with_less_room(request, sent), None
        try:
            fault = self._learn_from_error(request, sent, status, body)
        except InputError as error:
            return Response(request, wasted=billed), error
        return Response(request, wasted=billed, fault=fault), None

    def _learn_from_error(
        self, request: Request, sent: dict[str, Any], status: int, body: Any
    ) -> str | None:
        """The temporary fault; or None, if the request can be mended. Otherwise it raises."""
        # A chat template's refusal reaches us as a 400 from some servers, and a 500 from others.
        has_system = request.prompt.system and "messages" not in sent
        if has_system and _NO_SYSTEM_MESSAGE.search(str(body)):
            self._reject(SYSTEM, "takes no system message, so that is joined to the user's")
            return None
        self.stop_if_hopeless(status, body)
        if request.prompt.is_plain and status == 400 and "context length" in str(body):
            raise Refusal(
                f"A prompt is too long for the server ({self.describe(status, body)}). Lower "
                "examples, or give the server a longer context."
            )
        if status in (413, 429) and "request too large" in _error_message(body).lower():
            self._ask_for_fewer_samples(request, self.describe(status, body))
            return None
        if status in (200, 408, 409) or status >= 500 or is_throttling(status, body):
            return self.describe(status, body)
        blamed = str(_field(_field(body, "error") or body, "param") or _error_message(body))
        # A value that is out of range is the user's mistake, so it is never dropped.
        if not (_LIMITED.search(blamed) and _OUT_OF_RANGE.search(str(body))):
            named = (name for name, pattern in _OPTIONAL.items() if re.search(pattern, blamed))
            for name in (*named, *_SUSPECTS):
                if name in sent and name not in self._extra:
                    self._reject(name)
                    return None
            # The parameters that were left out may not have been to blame.
            self._backend.lessons.clear()
        raise Refusal(
            f"The server refuses a request ({self.describe(status, body)}). "
            "Check --model, temperature, max_tokens and extra."
        )

    def stop_if_hopeless(self, status: int, body: Any) -> None:
        if (status == 402 and not is_throttling(status, body)) or _NO_CREDIT.search(str(body)):
            cause, fix = "The account has no credit", "Add some, and run again to go on"
        elif status in (401, 403):
            cause, fix = self._key.refusal(self._model)
        elif _NOT_FOR_CHAT.search(_error_message(body)):
            cause = f"The model {self._model} is served by the Responses API only"
            fix = "Pass another --model, or run it through Inspect, which speaks that API"
        elif _ONLY_FOR_CHAT.search(_error_message(body)):
            cause = f"The model {self._model} completes no plain text"
            fix = "Use a predictor for chat, such as llm-direct"
        elif _NO_CHAT_TEMPLATE.search(_error_message(body)):
            cause, fix = f"The model {self._model} has no chat template", FOR_BASE_MODELS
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

    def _wanted(self, request: Request) -> dict[str, Any]:
        if request.prompt.options:
            # Some servers take a limit of 0 for none, so one token is written and then ignored.
            return {"temperature": 0.0, "max_tokens": 1, "echo": True, "logprobs": 1}
        temperature = request.sampling.temperature
        wanted: dict[str, Any] = {
            "temperature": temperature,
            "max_completion_tokens": self._limit_for(request),
            "seed": request.seed,
        }
        if request.prompt.stop:
            wanted["max_tokens"] = wanted.pop("max_completion_tokens")
            wanted["stop"] = [request.prompt.stop]
        if self._is_open:
            wanted |= _NEUTRAL | (_NEUTRAL_IN_SAMPLING if temperature else {})
        if len(request.samples) > 1:
            wanted["n"] = len(request.samples)
        if request.prompt.schema:
            schema = json.loads(request.prompt.schema)
            named = {"name": schema.get("title", "grid"), "strict": True, "schema": schema}
            wanted["response_format"] = {"type": "json_schema", "json_schema": named}
        return wanted

    def _limit_for(self, request: Request) -> int:
        lessons = self._backend.lessons if request.is_repeat else ()
        rooms = (int(each.removeprefix(_ROOM)) for each in lessons if each.startswith(_ROOM))
        return min([request.sampling.max_tokens, *rooms])

    def _with_less_room(self, request: Request, sent: dict[str, Any]) -> Response:
        """Halve a repeat's token limit, while that leaves more room than the first request had."""
        half = (token_limit_in(sent) or 0) // 2
        if half <= self._backend.options.sampling.max_tokens:
            return Response(request, dict.fromkeys(request.samples, NO_ROOM))
        self._backend.lessons.add(f"{_ROOM}{half}")
        return Response(request)

    def _ask_for_fewer_samples(self, request: Request, refusal: str) -> None:
        """A rate limit counts each sample's `max_tokens`, so waiting would never help."""
        if len(request.samples) == 1:
            raise InputError(
                f"One request is larger than the account's rate limit ({refusal}). "
                f"Lower max_tokens from {request.sampling.max_tokens}, or add --batch."
            )
        if (half := len(request.samples) // 2) < self._backend.most_samples:
            self._backend.most_samples = half
            notify(f"A request is too large for the rate limit, so each asks for {half} samples.")

    def _reject(self, name: str, how: str = "") -> None:
        if name == "n":
            self._backend.most_samples = 1
        if name not in self._backend.lessons:
            self._backend.lessons.add(name)
            notify(f"The server {how or f'does not take {name}, so it is left out'} from here on.")

    def _read_choices(
        self, request: Request, sent: dict[str, Any], body: Any, billed: Tokens
    ) -> Response:
        choices = _choices_in(body)[: len(request.samples)]
        if 0 < len(choices) < len(request.samples):
            self._reject("n")
        allowed = len(choices) * max(request.sampling.max_tokens, SMALLEST_LIMIT)
        if choices and _token_count(body, "completion_tokens") > allowed:
            how = "refuses or ignores max_completion_tokens, so max_tokens is sent"
            self._reject("max_completion_tokens", how)
        model = str(_field(body, "model") or "") or None
        read = zip(request.samples, map(read_choice, choices), strict=False)
        replies = {sample: replace(reply, model=model) for sample, reply in read if reply}
        if stop := request.prompt.stop:  # A server may ignore it, or keep it in the text.
            replies = {n: replace(r, text=r.text.partition(stop)[0]) for n, r in replies.items()}
        if not replies:
            fault, is_empty = "a response without content", _is_empty_answer(body)
            return Response(request, wasted=billed, fault=fault, is_empty=is_empty)
        if isinstance(tier := _field(body, "service_tier"), str):
            sent = {**sent, "service_tier": tier}
        return self._answered(request, sent, replies, billed)

    def _read_echoes(
        self, request: Request, sent: dict[str, Any], body: Any, billed: Tokens
    ) -> Response:
        choices = sorted(_choices_in(body), key=lambda choice: _field(choice, "index") or 0)
        logprobs = option_logprobs([_field(each, "logprobs") for each in choices], request.prompt)
        reply = Reply("", model=str(_field(body, "model") or "") or None, logprobs=logprobs)
        return self._answered(request, sent, {0: reply}, billed)

    def _answered(
        self, request: Request, sent: dict[str, Any], replies: dict[int, Reply], billed: Tokens
    ) -> Response:
        """Give each reply its share of the bill, and say what was sent for it."""
        left_out = {*self._wanted(request), *self._backend.lessons & {"n"}} - sent.keys()
        recorded = self.as_recorded(sent)
        if recorded.pop("messages", None):
            left_out.add(SYSTEM)
        rejected = tuple(sorted(left_out))
        share, rest = divmod(billed.output, len(replies))
        tokens = billed._replace(output=share + rest)
        shared_out = {}
        for sample, reply in replies.items():
            shared_out[sample] = replace(reply, tokens=tokens, sent=recorded, rejected=rejected)
            tokens = Tokens(0, share, 0, billed.batched)
        return Response(request, shared_out)


def prompt_field(prompt: Prompt) -> dict[str, Any]:
    if prompt.options:
        return {"prompt": texts_to_echo(prompt)}
    return {"prompt": prompt.context} if prompt.stop else {"messages": prompt.messages}


def is_throttling(status: int, body: Any) -> bool:
    """OpenRouter sends a 402 while the requests in flight could use up the credit."""
    return status == 429 or (status == 402 and "in_flight_budget_exhausted" in str(body))


def parse_body(text: str) -> Any:
    """Servers differ, so in what this returns any part may be missing or null."""
    try:
        body = parse_json(text)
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
    written = _token_count(body, "prompt_tokens_details", "cache_write_tokens")
    return Tokens(prompt, output, cached, batched, written)


def _choices_in(body: Any) -> list[Any]:
    choices = _field(body, "choices")
    return choices if isinstance(choices, list) else []


def _is_empty_answer(body: Any) -> bool:
    """Whether a response without content is the model's doing, and no failure of the server."""
    return isinstance(_field(body, "choices"), list) and not any(map(_has_failed, body["choices"]))


def read_choice(choice: Any) -> Reply | None:
    """The reply in one choice, or None if the server gave none and a retry may help."""
    message, reason = _field(choice, "message"), str(_field(choice, "finish_reason") or "").lower()
    content = _field(message, "content") if message else _field(choice, "text")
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
    message = _field(error, "message") or _field(error, "detail") or error or "no message"
    # OpenRouter says only that the provider failed, and puts the provider's own words here.
    cause = _field(error, "metadata", "raw")
    return f"{message}: {cause}" if cause else str(message)


def _ending_in_error(body: Any) -> Ending | None:
    return next((ending for ending, words in _ENDINGS.items() if words.search(str(body))), None)


def _text_of(content: Any, kind: str) -> str:
    """The text of content that is a string, or of its parts of one kind if it is a list."""
    if not isinstance(content, list):
        return content if isinstance(content, str) else ""
    parts = (_field(part, kind) for part in content if _field(part, "type") == kind)
    return "".join(_text_of(part, "text") for part in parts)
