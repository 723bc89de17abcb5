"""`replies`."""

import json
import math
from collections.abc import Mapping
from pathlib import Path
from textwrap import indent
from typing import Annotated, Any

import typer

from ..core.console import notify, printable
from ..core.errors import InputError, unknown_name
from ..runs.protocol import Exchange
from . import options

_ENDINGS = {"truncated": "reply, cut off at max_tokens", "refused": "reply, refused"}


def replies(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A prompted run's folder.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print a line of JSON for each.")] = False,
    doc: Annotated[str | None, typer.Option(metavar="ID", help="Only this document's.")] = None,
    wrong: Annotated[bool, typer.Option("--wrong", help="Only those that miss the gold.")] = False,
    unparsed: Annotated[
        bool, typer.Option("--unparsed", help="Only those that gave no answer.")
    ] = False,
    assignments: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="A setting that is secret, or has moved."),
    ] = None,
) -> None:
    """Show a run's prompts and replies, and how we read them. Sends no request."""
    from ..runs.repeat import reopen
    from ..runs.settings import parse_assignments

    job, predictor = reopen(run, parse_assignments(assignments or ()))
    gold = job.tested
    if wrong and not gold.has_labels:
        raise InputError(f"{gold.label} has no labels, so no reply is wrong. Leave out --wrong.")
    if doc is not None:
        ids = [document.id for document in gold.documents]
        if doc not in ids:
            raise unknown_name(f"document in {run} called", doc, ids)
        gold = gold.select({doc}, f"doc:{doc}")
    total = shown = 0
    for exchange in predictor.review(gold):
        total += 1
        if not gold.has_labels:
            exchange = exchange._replace(gold=None, right=None)
        if (wrong and (exchange.right or exchange.asked_again)) or (unparsed and exchange.usable):
            continue
        shown += 1
        options.emit(f"{json.dumps(exchange._asdict())}\n" if as_json else _as_text(exchange))
    if not total:
        raise InputError(
            f"Neither {run} nor the cache holds these replies. Use the PROPARA_EVAL_HOME that it "
            "was made with, or name its cache with --set cache=FILE."
        )
    notify(f"{shown:,} of {total:,} replies shown.")


def _as_text(exchange: Exchange) -> str:
    about = [f"document {exchange.document}"]
    about += [f"step {exchange.step}"] if exchange.step else []
    about += [exchange.entity] if exchange.entity else []
    about += [exchange.question, f"sample {exchange.sample}"]
    if exchange.right:
        verdict = "right"
    elif exchange.usable:
        verdict = "answered" if exchange.right is None else "wrong"
    else:
        verdict = "asked again" if exchange.asked_again else "no answer"
    parts = [(message["role"], message["content"]) for message in exchange.messages]
    parts += [("thinking", exchange.reasoning)] if exchange.reasoning else []
    if exchange.options:
        parts.append(
            (
                "options, each with its share of their probability and its log-probability",
                _chances(exchange.options),
            )
        )
    else:
        parts.append((_ENDINGS.get(exchange.ending, "reply"), exchange.text or "(empty)"))
    parts.append(("read as", _answer(exchange.parsed)))
    parts += [] if exchange.right is None else [("gold", _answer(exchange.gold))]
    body = "".join(f"{title}:\n{indent(text, '    ')}\n" for title, text in parts)
    return printable(f"=== {', '.join(about)}: {verdict}\n{body}\n")


def _chances(logprobs: Mapping[str, float]) -> str:
    highest = max(logprobs.values())
    weights = {option: math.exp(logprob - highest) for option, logprob in logprobs.items()}
    return "\n".join(
        f"{weights[option] / sum(weights.values()):6.1%} {logprobs[option]:8.3f} {option}"
        for option in sorted(weights, key=weights.__getitem__, reverse=True)
    )


def _answer(answer: Any) -> str:
    if isinstance(answer, dict):
        return "\n".join(f"{key}: {_answer(row)}" for key, row in answer.items())
    if isinstance(answer, list):
        return json.dumps(answer, ensure_ascii=False)
    if isinstance(answer, bool):
        return "yes" if answer else "no"
    return "(unread)" if answer is None else str(answer)
