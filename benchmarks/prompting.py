"""Time prompting beside plain loops. docs/backends.md gives the method and figures."""

import argparse
import asyncio
import json
import multiprocessing
import socket
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from predictors.prompting.backends.in_process import TransformersBackend
from predictors.prompting.backends.local import prompt_tokens
from predictors.prompting.presets import Direct
from propara_eval import Document, load_gold
from propara_eval.runs.protocol import Attempt, Context

T = TypeVar("T")

LATENCY = 0.2
# A loop's rate does not depend on its length, so a part stands for the whole.
LOOP_REQUESTS = 20


def response_with(content: str) -> bytes:
    choice = {"message": {"content": content}, "finish_reason": "stop"}
    usage = {"prompt_tokens": 200, "completion_tokens": 2}
    body = json.dumps({"choices": [choice], "usage": usage})
    head = f"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    return f"{head}\r\n\r\n{body}".encode()


def serve_slowly(listener: socket.socket) -> None:
    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        while line := await reader.readline():
            if line.lower().startswith(b"content-length:"):
                length = int(line.partition(b":")[2])
            elif line == b"\r\n":
                request = await reader.readexactly(length)
                await asyncio.sleep(LATENCY)
                writer.write(response_with("pond" if b"Where is" in request else "EXIST"))

    async def serve() -> None:
        await (await asyncio.start_server(answer, sock=listener)).serve_forever()

    asyncio.run(serve())


def timed(work: Callable[[], T]) -> tuple[float, T]:
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


def report(loop_rate: float, our_rate: float) -> None:
    print(f"  plain loop {loop_rate:8.2f} requests/s")
    print(f"  ours       {our_rate:8.2f} requests/s, {our_rate / loop_rate:.1f} times as many")


def over_http(predictor: Callable[..., Direct], documents: Sequence[Document], out: Path) -> None:
    """Under a cap, so that each request is reserved and billed in the experiment's store."""
    from openai import OpenAI

    listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
    multiprocessing.Process(target=serve_slowly, args=(listener,), daemon=True).start()
    address = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
    ours = predictor(model="gpt-4o", base_url=address, max_cost=1000)
    attempt = Attempt(out, out / "replies.sqlite", ".", forced=None, is_dry=False)
    ours.prepare(Context("location", attempt=attempt))
    cpu_before = time.process_time()
    seconds, _ = timed(lambda: list(ours.predict(documents)))
    cpu_seconds, requests = time.process_time() - cpu_before, ours.usage()["requests"]
    prompts = [prompt for document in documents for prompt in ours.ask(document).values()]
    chats: list[Any] = [prompt.messages for prompt in prompts[:LOOP_REQUESTS]]
    create = OpenAI(api_key="none", base_url=address).chat.completions.create
    create(model="slow", messages=chats[0])  # to warm up
    loop_seconds, _ = timed(lambda: [create(model="slow", messages=chat) for chat in chats])
    print(f"{requests:,} requests to a server with {LATENCY} s of latency")
    report(len(chats) / loop_seconds, requests / seconds)
    print(f"  our CPU    {1000 * cpu_seconds / requests:8.2f} ms a request")


def in_process(ours: Direct, documents: Sequence[Document]) -> None:
    import torch

    ours.prepare(Context("location"))
    model, tokenizer = TransformersBackend(ours).load()
    prompts = [prompt for document in documents for prompt in ours.ask(document).values()]

    def generate(tokens: list[int]) -> str:
        ids = torch.tensor([tokens], device=model.device)
        written = model.generate(
            ids,
            attention_mask=torch.ones_like(ids),
            do_sample=False,
            max_new_tokens=ours.max_tokens,
        )
        return str(tokenizer.decode(written[0, len(tokens) :], skip_special_tokens=True))

    generate(prompt_tokens(tokenizer, prompts[0]))  # to warm up
    loop_seconds, theirs = timed(lambda: [generate(prompt_tokens(tokenizer, p)) for p in prompts])
    seconds, _ = timed(lambda: list(ours.predict(documents)))  # This loads the model again.
    assert ours.ledger is not None
    texts = [ours.ledger.turns(prompt)[0].reply.text for prompt in prompts]
    same = sum(a == b for a, b in zip(texts, theirs, strict=True))
    print(f"{len(prompts)} requests to {ours.model}; {same} replies are the same")
    print(f"  our time includes {ours.usage()['asked_again']} follow-ups")
    report(len(prompts) / loop_seconds, len(prompts) / seconds)
    if same < len(prompts):
        sys.exit("Some greedy replies differ.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backend", choices=["openai", "transformers"])
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--max-tokens", type=int, default=8)
    parser.add_argument("--limit", type=int, help="Only the first N paragraphs of ProPara dev.")
    parser.add_argument("--steps", type=int, help="Only the first N steps of each.")
    arguments = parser.parse_args()
    documents = [
        replace(document, sentences=document.sentences[: arguments.steps])
        for document in load_gold("propara", "dev").documents[: arguments.limit]
    ]
    with tempfile.TemporaryDirectory() as folder:
        cache, limit = Path(folder) / "cache", arguments.max_tokens
        predictor = partial(Direct, cache=cache, max_tokens=limit, keep_going=True)
        if arguments.backend == "openai":
            over_http(predictor, documents, Path(folder))
        else:
            in_process(predictor(model=arguments.model, backend="transformers"), documents)


if __name__ == "__main__":
    main()
