"""Finding out whether a server stops at the token limit. Only then can a cap count on it."""

from propara_eval.core.console import notify
from propara_eval.questions.chat import SMALLEST_LIMIT, Request, Response

from .backends.base import Backend, Refusal
from .budget import Budget
from .cashier import Cashier
from .stores import Stores

_KEPT, _IGNORED = "kept", "ignored"


def try_the_token_limit(
    like: Request, backend: Backend, cashier: Cashier, stores: Stores, budget: Budget
) -> None:
    """Ask for one token; or for 16, if that is refused. An experiment pays for this once."""
    subject, why = f"limit {stores.subject}", ""
    for limit in () if stores.own.notes(subject) else (1, SMALLEST_LIMIT):
        request = Request(like.prompt, like.sampling._replace(max_tokens=limit), range(1))
        try:
            if not (response := _response_to(request, backend, cashier)):
                return  # The cap has no room, and the run will say so.
        except Refusal as refusal:
            why = f" {refusal}"
            continue
        written = sum(reply.tokens.output for reply in response.replies.values())
        budget.see_length(written, max(like.sampling.max_tokens, SMALLEST_LIMIT))
        was_cut = any(reply.ending == "truncated" for reply in response.replies.values())
        # A reply may end by itself within 16 tokens, but a server that refused 1 reads the limit.
        is_kept = (was_cut or limit > 1) and written <= SMALLEST_LIMIT
        stores.own.set_notes(subject, [_KEPT if is_kept else _IGNORED])
        why = ""
        break
    budget.is_limit_kept = _KEPT in stores.own.notes(subject) and not budget.has_seen_a_long_reply
    if not budget.is_limit_kept:
        notify(
            "The server did not keep to a trial token limit. So that the cap holds, only as "
            f"many requests go at once as it could pay for if their replies never ended.{why}"
        )


def _response_to(request: Request, backend: Backend, cashier: Cashier) -> Response | None:
    while cashier.admit(request):
        # The back end may raise after its response, which must be settled first.
        for response in backend.generate(iter([request])):
            cashier.settle(response, keeps_replies=False)
        if response.replies or response.is_empty:
            return response
    return None
