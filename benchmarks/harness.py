"""Time llm-choice and llm-complete beside lm-evaluation-harness, for docs/base-models.md."""

import argparse
import resource
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM

from propara_eval import Gold, load_gold
from propara_eval.runs.protocol import Context
from propara_eval.runs.registry import find_predictor
from propara_eval.tasks.boxes.generator import Settings

# The harness would take many minutes for one document's choices, so it gets this many questions,
# spread evenly. Its time is scaled up by the tokens that it reads, since it shares none of them.
SAMPLED_QUESTIONS = 4
BATCH_SIZES = (1, 4, 16)
Choice: Any = find_predictor("llm-choice").factory
Complete: Any = find_predictor("llm-complete").factory


class Timed(NamedTuple):
    seconds_per_question: float
    # Each question's prompt, and its completion or its options' log-probabilities.
    answers: dict[Any, Any]
    predictor: Any


def time_ours(kind: Any, name: str, loaded: Any, gold: Gold, train: Gold, **settings: Any) -> Timed:
    """All of `predict`, with its templates, tokenizing and store. The model is loaded already."""
    with tempfile.TemporaryDirectory() as folder:
        store = Path(folder, "replies.sqlite")
        predictor = kind(
            model=name, backend="transformers", cache=store, keep_going=True, **settings
        )
        predictor.prepare(Context(gold.task))
        predictor.fit(train, None)
        predictor.engine.load = lambda: loaded
        predictor.provenance()  # This asks the hub for the revision.
        started = time.perf_counter()
        list(predictor.predict(gold.documents))
        seconds = time.perf_counter() - started
    turns = predictor.ledger.all_turns()
    answers = {request.prompt: reply.logprobs or reply.text for request, reply in turns}
    return Timed(seconds / len(answers), answers, predictor)


def time_theirs(loaded: Any, prompts: list[Any], size: int, limit: int) -> tuple[float, list[Any]]:
    """Only its call of the model is timed."""
    harness = HFLM(loaded[0], tokenizer=loaded[1], batch_size=size)
    started = time.perf_counter()
    if prompts[0].options:
        pairs = [(prompt.context, option) for prompt in prompts for option in prompt.options]
        requests = [Instance("loglikelihood", {}, pair, 0) for pair in pairs]
        answers = [logprob for logprob, _ in harness.loglikelihood(requests, disable_tqdm=True)]
    else:
        settings = {"until": [prompts[0].stop], "max_gen_toks": limit, "do_sample": False}
        requests = [Instance("generate_until", {}, (each.context, settings), 0) for each in prompts]
        answers = harness.generate_until(requests, disable_tqdm=True)
    return time.perf_counter() - started, answers


def side_by_side(kind: Any, name: str, loaded: Any, source: str, documents: int) -> None:
    gold, train = load_gold(source, "dev").first(documents), load_gold(source, "train")
    ours = time_ours(kind, name, loaded, gold, train)
    prompts, share = list(ours.answers), 1.0
    if kind is Choice:
        # An odd stride meets both of ProPara's kinds of question.
        stride = len(prompts) // SAMPLED_QUESTIONS | 1
        sample = prompts[stride // 2 :: stride][:SAMPLED_QUESTIONS]
        share, prompts = tokens_read(sample, loaded[1]) / tokens_read(prompts, loaded[1]), sample
    limit = ours.predictor.sampling.max_tokens
    # Completions are so few that a batch of one cannot be the best.
    sizes = BATCH_SIZES if kind is Choice else BATCH_SIZES[1:]
    timings = {size: time_theirs(loaded, prompts, size, limit) for size in sizes}
    best = min(timings, key=lambda size: timings[size][0])
    seconds, answers = timings[best]
    if kind is Choice:
        expected = [logprob for prompt in prompts for logprob in ours.answers[prompt]]
        gap = max(abs(a - b) for a, b in zip(answers, expected, strict=True))
        agreement = f"log-probabilities within {gap:.5f}"
    else:
        same = sum(a == b for a, b in zip(answers, ours.answers.values(), strict=True))
        agreement = f"{same} of {len(answers)} completions equal"
    own, theirs = ours.seconds_per_question, seconds / share / len(ours.answers)
    times = f"ours {own:.3f} s a question, theirs {theirs:.3f} with batches of {best}"
    print(
        f"{kind.__name__} on {source}: {times}, {theirs / own:.1f} times; {agreement}", flush=True
    )


def tokens_read(prompts: list[Any], tokenizer: Any) -> int:
    """By the harness, in which options that differ only in their last token share a pass."""
    total = 0
    for prompt in prompts:
        encoded = tokenizer([prompt.context + option for option in prompt.options])["input_ids"]
        total += sum(map(len, {tuple(tokens[:-1]) for tokens in encoded}))
    return total


def growth(name: str, loaded: Any, operations: list[int]) -> None:
    nodes: list[int] = []
    loaded[0].register_forward_pre_hook(lambda _, inputs: nodes.append(inputs[0].numel()))
    for count in operations:
        nodes.clear()
        gold = Settings(seed=5, documents=1, operations=count).generate("dev")
        timed = time_ours(Choice, name, loaded, gold, load_gold("boxes", "train"))
        seconds = timed.seconds_per_question * len(timed.answers)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        each = f"{1000 * seconds / sum(nodes):.2f} ms each"
        print(f"{count} operations: {sum(nodes):,} nodes, {seconds:.1f} s, {each}, {peak:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument(
        "--operations", type=int, nargs="+", help="Time ours alone, at these lengths."
    )
    options = parser.parse_args()
    loaded = Choice(model=options.model, backend="transformers").engine.load()
    if options.operations:
        growth(options.model, loaded, options.operations)
        return
    side_by_side(Choice, options.model, loaded, "boxes", 2)
    side_by_side(Choice, options.model, loaded, "propara", 3)
    side_by_side(Complete, options.model, loaded, "boxes", 2)


if __name__ == "__main__":
    main()
