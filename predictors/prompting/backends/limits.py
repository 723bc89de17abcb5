"""Finding out whether a server keeps to the token limit, and what its rate limit will cost."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from propara_eval.core.console import notify

from ..chat import Request
from ..ledger import Ledger
from . import responses
from .wire import Wire, unreachable

if TYPE_CHECKING:
    from openai import OpenAI

# Asked for one token, some servers raise the limit to this.
_SMALLEST_LIMIT = 16
_RETRIES = 4
_MINUTES_WORTH_A_NOTICE = 10
_TOKENS_A_MINUTE = re.compile(r"tokens per min\D*Limit:? ([\d,]+)")


def try_the_token_limit(client: "OpenAI", wire: Wire, ledger: Ledger, request: Request) -> None:
    """Ask for one token. Only a server that stops there lets a cap count on `max_tokens`."""
    status, body = _ask_for_one_token(client, wire, request)
    billed = responses.billed_tokens(body, batched=False)
    ledger.record_waste(ledger.store.overhead_key, billed)
    replies = map(responses.read_choice, responses.choices_in(body))
    ending = next((reply.ending for reply in replies if reply), responses.ending_in_error(body))
    ledger.budget.is_limit_kept = ending == "truncated" and billed.output <= _SMALLEST_LIMIT
    ledger.budget.see_length(billed.output)
    if responses.token_count(body, "completion_tokens") > _SMALLEST_LIMIT:
        wire.fall_back_to_max_tokens()
    if not ledger.budget.is_limit_kept:
        why = "" if status == 200 else f" ({wire.describe(status, body)})"
        notify(
            f"The server did not keep to a trial token limit{why}. So that --max-cost holds, only "
            "as many requests go at once as it could pay for if their replies never ended."
        )


def _ask_for_one_token(client: "OpenAI", wire: Wire, request: Request) -> tuple[int, Any]:
    import httpx2
    import openai

    shortest = Request(request.prompt, request.sampling._replace(max_tokens=1), range(1))
    sent = {"messages": shortest.prompt.messages, **wire.parameters(shortest)}
    for name in ("temperature", "response_format"):  # Some servers refuse these.
        sent.pop(name, None)
    try:
        patient = client.with_options(max_retries=_RETRIES)
        response = patient.post("/chat/completions", body=sent, cast_to=httpx2.Response)
    except openai.APIStatusError as error:
        response = error.response
    except openai.APIError:
        raise unreachable(client.base_url) from None
    body = responses.parse_body(response.text)
    is_refused = response.is_client_error and not responses.ending_in_error(body)
    if is_refused and "max_completion_tokens" in sent and "max_completion_tokens" in str(body):
        wire.fall_back_to_max_tokens()
        return _ask_for_one_token(client, wire, request)
    if is_refused:
        wire.stop_if_hopeless(response.status_code, body)
    return response.status_code, body


def tokens_a_minute(headers: Mapping[str, str], error: str) -> int | None:
    said = _TOKENS_A_MINUTE.search(error)
    limit = said[1].replace(",", "") if said else headers.get("x-ratelimit-limit-tokens", "")
    return int(limit) if limit.isdecimal() else None


def announce_a_long_wait(ledger: Ledger, limit: int) -> None:
    waiting = ledger.store.missing()
    reserved = sum(len(request.samples) * request.sampling.max_tokens for request in waiting)
    prompted = sum(ledger.budget.expected(request).input_tokens for request in waiting)
    minutes = max(reserved, prompted) / limit
    if minutes < _MINUTES_WORTH_A_NOTICE:
        return
    time_left = f"{minutes / 60:,.0f} hours" if minutes > 120 else f"{minutes:.0f} minutes"
    notify(
        f"The rate limit is {limit:,} tokens a minute, and counts each reply at max_tokens. That "
        f"allows about {len(waiting) / minutes:,.1f} requests a minute, so the {len(waiting):,} "
        f"that are left may take {time_left}. A lower max_tokens is faster, and --batch has a "
        "limit of its own."
    )
